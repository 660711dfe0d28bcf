"""The fast paths for neighbors, linear models, kernel ridge and tree ensembles."""

import pkgutil
import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import LabelEncoder, scale

import hpopt
from benchmarks.datasets import Data, subsample_data
from benchmarks.harness import Options, print_mean_ratio, print_ratio, time_interleaved


class Case(NamedTuple):
    label: str
    module: str
    classifier: str | None
    regressor: str | None
    fixed_params: dict[str, Any]
    grid: dict[str, list[Any]]
    target: float
    max_samples: int
    """Larger data sets are subsampled, unless `--samples` is given."""
    dataset_stride: int = 1
    """Slow cases run on every n-th data set of each task, unless `--sets` is given."""


def _make_log_grid(low: int, high: int, count: int) -> list[float]:
    return np.logspace(low, high, count).tolist()


def _make_ensemble_case(
    label: str, module: str, prefix: str, size_parameter: str, fixed_params: dict[str, Any]
) -> Case:
    """The target is 90% of the sum of the sizes over the largest."""
    sizes = [25, 50, 75, 100]
    target = 0.9 * sum(sizes) / max(sizes)
    classes = f"{prefix}Classifier", f"{prefix}Regressor"
    fixed_params = fixed_params | {"random_state": 0}
    return Case(label, module, *classes, fixed_params, {size_parameter: sizes}, target, 400, 5)


CASES = [
    Case(
        "Neighbors",
        "sklearn.neighbors",
        "KNeighborsClassifier",
        "KNeighborsRegressor",
        {},
        {"n_neighbors": list(range(1, 31)), "weights": ["uniform", "distance"]},
        target=20,
        max_samples=1800,
    ),
    Case(
        "Ridge",
        "sklearn.linear_model",
        "RidgeClassifier",
        "Ridge",
        {},
        {"alpha": _make_log_grid(-3, 3, 50)},
        target=20,
        max_samples=2000,
    ),
    Case(
        "Elastic net",
        "sklearn.linear_model",
        None,
        "ElasticNet",
        {},
        {"alpha": _make_log_grid(-3, 1, 30), "l1_ratio": [0.1, 0.5, 0.9]},
        target=12,
        max_samples=2000,
    ),
    Case(
        "Logistic",
        "sklearn.linear_model",
        "LogisticRegression",
        None,
        {"max_iter": 1000},
        {"alpha": _make_log_grid(-3, 3, 30)},
        target=10,
        max_samples=2000,
    ),
    Case(
        "Kernel regression",
        "sklearn.kernel_ridge",
        None,
        "KernelRidge",
        {"kernel": "rbf"},
        {"alpha": _make_log_grid(-4, 1, 15), "gamma": _make_log_grid(-3, 0, 5)},
        target=3,
        max_samples=1000,
    ),
    _make_ensemble_case("Random forest", "sklearn.ensemble", "RandomForest", "n_estimators", {}),
    _make_ensemble_case("Extra trees", "sklearn.ensemble", "ExtraTrees", "n_estimators", {}),
    _make_ensemble_case(
        "Gradient boosting",
        "sklearn.ensemble",
        "GradientBoosting",
        "n_estimators",
        {"max_features": "sqrt"},
    ),
    _make_ensemble_case(
        "Histogram boosting", "sklearn.ensemble", "HistGradientBoosting", "max_iter", {}
    ),
    _make_ensemble_case("XGBoost", "xgboost", "XGB", "n_estimators", {"n_jobs": 1}),
    _make_ensemble_case(
        "LightGBM", "lightgbm", "LGBM", "n_estimators", {"n_jobs": 1, "verbose": -1}
    ),
]


def compare_with_grid_search(options: Options) -> None:
    """Compare each estimator family's fast path with GridSearchCV, on standardized features."""
    classification_sets = list(options.iter_datasets(100_000))
    regression_sets = list(options.iter_datasets(100_000, regression=True))
    for case in CASES:
        if not options.is_selected(case.label):
            continue
        stride = 1 if options.dataset_names else case.dataset_stride
        results = [
            _compare_searches(case, class_name, dataset_name, data, options)
            for class_name, datasets in (
                (case.classifier, classification_sets),
                (case.regressor, regression_sets),
            )
            if class_name
            for dataset_name, data in datasets[::stride]
        ]
        difference = max((difference for _, difference in results), default=0)
        note = f"scores differ by {difference:.1g}"
        print_mean_ratio(case.label, [ratio for ratio, _ in results], case.target, note)


def _compare_searches(
    case: Case, class_name: str, dataset_name: str, data: Data, options: Options
) -> tuple[float, float]:
    """Print one row. Return the speedup and the largest difference of the mean scores."""
    X, y = subsample_data(data, options.subsample_size or case.max_samples)
    X = scale(X)
    if class_name == case.classifier:
        y = LabelEncoder().fit_transform(y)  # XGBoost accepts only class indices
    estimator = pkgutil.resolve_name(f"{case.module}:{class_name}")(**case.fixed_params)
    folds = list(KFold(5, shuffle=True, random_state=0).split(X))

    def run_search(search_class: Any, grid: dict[str, list[Any]]) -> Any:
        search = search_class(estimator, grid, cv=folds, n_jobs=options.n_jobs, refit=False)
        with warnings.catch_warnings(action="ignore"):
            return search.fit(X, y)

    searches = hpopt.SearchCV, GridSearchCV
    for search_class in searches:  # load compiled code, and the workers' imports
        run_search(search_class, {name: [max(values)] for name, values in case.grid.items()})
    timing, peer_timing = time_interleaved(
        *(partial(run_search, search_class, case.grid) for search_class in searches),
        time_budget=0.5,
    )
    scores, peer_scores = (t.result.cv_results_["mean_test_score"] for t in (timing, peer_timing))
    difference = float(np.abs(scores - peer_scores).max())
    label = f"{class_name}, {dataset_name}, {X.shape[0]} × {X.shape[1]}"
    note = f"scores differ by {difference:.1g}"
    return print_ratio(label, timing.seconds, peer_timing.seconds, note=note), difference
