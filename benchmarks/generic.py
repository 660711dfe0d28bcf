"""Estimators without a fast path, which are fitted once per candidate."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import hpopt
from benchmarks.harness import Options, print_ratio, time_interleaved

# Label, default data set, estimator, grid and target speedup.
CASES = [
    (
        "Bagging",
        "superfamilies",
        BaggingClassifier(random_state=0),
        {"max_features": [0.1, 0.3, 0.5], "max_samples": [0.4, 0.7, 1.0]},
        1,
    ),
    (
        "A small tree",
        "wine",
        DecisionTreeClassifier(random_state=0),
        {"max_depth": list(range(1, 11)), "min_samples_leaf": list(range(1, 11))},
        1,
    ),
    (
        "Naive Bayes after PCA",
        "enzyme dipeptides",
        make_pipeline(PCA(30, svd_solver="full"), GaussianNB()),
        {"gaussiannb__var_smoothing": np.logspace(-9, 0, 20).tolist()},
        2,
    ),
]


def compare_with_grid_search(options: Options) -> None:
    """Compare searches over other scikit-learn estimators with GridSearchCV."""

    def compute_scores(search_class: Any, estimator: Any, grid: Any, data: Any) -> np.ndarray:
        search = search_class(estimator, grid, n_jobs=options.n_jobs, refit=False)
        return search.fit(*data).cv_results_["mean_test_score"]

    for name, data in options.iter_datasets():
        for label, default_name, estimator, grid, target in CASES:
            is_requested = name == default_name or options.data_paths or options.dataset_names
            has_enough_features = data[0].shape[1] >= estimator.get_params().get(
                "pca__n_components", 1
            )
            if not (is_requested and has_enough_features and options.is_selected(label)):
                continue
            timing, peer_timing = time_interleaved(
                partial(compute_scores, hpopt.SearchCV, estimator, grid, data),
                partial(compute_scores, GridSearchCV, estimator, grid, data),
                time_budget=10,
            )
            note = f"scores differ by {abs(timing.result - peer_timing.result).max():.1g}"
            print_ratio(f"{label}, {name}", timing.seconds, peer_timing.seconds, target, note)
