import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from hpopt.evaluation.threads import limit_native_threads
from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.sweeps.neighbors import NeighborsSweep
from hpopt.testing import check_sweep
from support.sweep_fits import assert_matches_estimator, fit_group, is_supported, make_fold

WEIGHTS = {"weights": ["uniform", "distance"]}


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), KNeighborsRegressor(p=1)])
def test_sweep_matches_separate_fits(estimator):
    grid = WEIGHTS | {"n_neighbors": [1, 2, 9, 29, 30, 60]}
    assert not any(check_sweep(NeighborsSweep(), estimator, grid, atol=1e-12).values())


@pytest.mark.parametrize(
    "params",
    [
        {"algorithm": "kd_tree", "leaf_size": 4},
        {"algorithm": "ball_tree", "p": 3},
        {"algorithm": "brute"},
        {"algorithm": "brute", "p": 1},
        {"p": np.inf},
        {"metric": "cosine"},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_sweep_breaks_distance_ties_as_estimator_does(params, method):
    fold = make_fold(3, n_train=300, n_features=3)
    for X in fold.X_train, fold.X_test:
        X[:] = X.round() * 0.3 + 0.1
    grid = WEIGHTS | {"n_neighbors": [1, 2, 5, 12, 31, 40]}
    # Jobs run on one thread. With more, scikit-learn's own choice among ties changes.
    with limit_native_threads():
        estimator = KNeighborsClassifier(**params)
        assert_matches_estimator(NeighborsSweep(), estimator, grid, fold, method)


@pytest.mark.parametrize("metric", ["minkowski", "cosine"])
@pytest.mark.parametrize("seed", range(4))
def test_sweep_matches_ties_that_matrix_product_rounds(metric, seed):
    rng = np.random.default_rng(seed)
    X = (rng.random((700, 21)) < 0.15) * 0.37 + 0.11
    fold = Fold(X[:501], rng.integers(0, 3, 501), X[501:])
    estimator, grid = KNeighborsClassifier(metric=metric), {"n_neighbors": [1, 2, 3, 5, 8, 13]}
    assert_matches_estimator(NeighborsSweep(), estimator, grid, fold, "predict_proba")


def test_sweep_declines_only_candidates_with_too_many_neighbors():
    grid = {"n_neighbors": [60, 61]}
    is_fitted = assert_matches_estimator(NeighborsSweep(), KNeighborsRegressor(), grid, make_fold())
    assert is_fitted == [True, False]


def test_sweep_reuses_query_in_later_batch(monkeypatch):
    sweep, estimator, fold = NeighborsSweep(), KNeighborsRegressor(), make_fold()
    fit_group(sweep, estimator, {"n_neighbors": [3]}, fold)
    monkeypatch.setattr("hpopt.sweeps.neighbors._Query._find_neighbors", None)
    assert_matches_estimator(sweep, estimator, {"n_neighbors": [1, 20]}, fold)


def test_sweep_declines_metric_that_algorithm_lacks():
    estimator = KNeighborsRegressor(algorithm="kd_tree", metric="cosine")
    with pytest.raises(FastPathUnsupportedError, match="cosine"):
        fit_group(NeighborsSweep(), estimator, {}, make_fold())


@pytest.mark.parametrize(
    "params", [{"weights": np.exp}, {"metric": "precomputed"}, {"p": 0.5}, {"n_neighbors": 2.0}]
)
def test_supports_rejects_other_problems(params):
    assert not is_supported(NeighborsSweep(), KNeighborsClassifier(**params))
