"""A differential test of the SVM fast path against `GridSearchCV`, on generated data sets."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

import hpopt
from benchmarks.harness import Options, format_status, print_row

DATA_KINDS = ("scaled", "unscaled", "wide", "counts", "large units", "offset")
_LOG2_RANGES = {"C": (-5, 16), "gamma": (-15, 3)}


class SearchCase(NamedTuple):
    estimator: Any
    grid: dict[str, np.ndarray]
    X: np.ndarray
    y: np.ndarray
    fit_params: dict[str, np.ndarray]
    cv: Any


def compute_tolerance(n_samples: int) -> float:
    """Return the documented limit on a difference in mean accuracy, in samples."""
    return max(3, 0.003 * n_samples)


def generate_features(kind: str, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Generate features whose distribution depends on the class indices `y`."""
    n_features = int(rng.integers(150, 400) if kind in ("wide", "counts") else rng.integers(2, 31))
    centers = rng.normal(size=(y.max() + 1, n_features)) * rng.uniform(0.5, 3) / n_features**0.5
    X = centers[y] + rng.normal(size=(len(y), n_features))
    match kind:
        case "unscaled":
            return (X + rng.normal(size=n_features)) * 10 ** rng.uniform(-2, 2, n_features)
        case "large units":
            return X * 100
        case "offset":
            return X + 1000
        case "counts":
            return minmax_scale(rng.poisson(np.exp(3 * centers[y] - 1)), (-1, 1))
    return minmax_scale(X, (-1, 1))


def generate_case(seed: int) -> SearchCase:
    """Generate a data set, weights, folds and a grid that spans the default C and gamma ranges."""
    rng = np.random.default_rng(seed)
    n_classes = int(rng.choice([2, 2, 3, 4]))
    n_folds = int(rng.choice([3, 5]))
    if rng.random() < 0.5:
        class_sizes = np.full(n_classes, n_folds * rng.integers(4, 13))
    else:
        class_sizes = rng.integers(8, 70, n_classes)
    y = rng.permutation(np.repeat(np.arange(n_classes), class_sizes))
    X = generate_features(DATA_KINDS[seed % len(DATA_KINDS)], y, rng)
    class_weights = [None, "balanced", dict(enumerate(rng.choice([0.5, 1.0, 3.0], n_classes)))]
    sample_weights = [None, None, rng.uniform(0.2, 3, len(y)), rng.integers(1, 4, len(y)) / 1.0]
    sample_weight = sample_weights[rng.integers(len(sample_weights))]
    grid = {}
    for name, (low, high) in _LOG2_RANGES.items():
        edges = np.linspace(low, high, 5)
        grid[name] = 2.0 ** np.r_[low, rng.uniform(edges[:-1], edges[1:]), high]
    return SearchCase(
        SVC(class_weight=class_weights[rng.integers(len(class_weights))]),
        grid,
        X,
        y,
        {} if sample_weight is None else {"sample_weight": sample_weight},
        StratifiedKFold(n_folds),
    )


def compute_score_difference(case: SearchCase, scoring: str | None = None) -> float:
    """Return the largest difference from `GridSearchCV` in any candidate's mean score."""
    scores = [
        search_class(case.estimator, case.grid, cv=case.cv, scoring=scoring, n_jobs=1, refit=False)
        .fit(case.X, case.y, **case.fit_params)
        .cv_results_["mean_test_score"]
        for search_class in (hpopt.SearchCV, GridSearchCV)
    ]
    return float(np.abs(scores[0] - scores[1]).max())


def compare_on_generated_data(options: Options) -> None:
    """Accuracy differences from GridSearchCV, with one generated data set per seed."""
    histogram: Counter[int] = Counter()
    failed_seeds = []
    for seed in options.seeds:
        case = generate_case(seed)
        difference = compute_score_difference(case) * len(case.y)
        histogram[round(difference)] += 1
        if difference > compute_tolerance(len(case.y)) + 1e-9:
            failed_seeds.append(seed)
    for difference, count in sorted(histogram.items()):
        print_row(f"Largest difference of {difference} samples", f"{count} data sets")
    status = format_status("none", not failed_seeds)
    print_row("Seeds outside the tolerance", failed_seeds, status)
