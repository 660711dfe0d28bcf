import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV

from hpopt import SearchCV
from hpopt.models.kernel_ridge import KernelRidgeClassifier
from hpopt.sweeps import ridge
from hpopt.sweeps.base import FastPathUnsupportedError
from hpopt.sweeps.ridge import KernelRidgeSweep, RidgeSweep
from hpopt.testing import check_sweep
from support.sweep_fits import assert_matches_estimator, fit_group, is_supported, make_fold

ALPHAS = [1e-3, 1, 100]


@pytest.mark.parametrize(
    ("sweep", "estimator", "grid"),
    [
        (RidgeSweep(), Ridge(), {"fit_intercept": [True, False], "solver": ["auto", "svd"]}),
        (RidgeSweep(), RidgeClassifier(), {"class_weight": [None, "balanced"]}),
        (KernelRidgeSweep(), KernelRidge(kernel="rbf"), {"gamma": [None, 0.01]}),
        (KernelRidgeSweep(), KernelRidge(), {"kernel": ["linear", "laplacian", "cosine"]}),
        (
            KernelRidgeSweep(),
            KernelRidgeClassifier(gamma=0.01),
            {"class_weight": [None, "balanced"]},
        ),
    ],
)
def test_sweep_matches_separate_fits(sweep, estimator, grid):
    declined_counts = check_sweep(sweep, estimator, grid | {"alpha": ALPHAS})
    assert not any(declined_counts.values())


def test_sweep_matches_polynomial_kernel():
    estimator = KernelRidge(kernel="poly", degree=2, coef0=0.5)
    assert all(assert_matches_estimator(KernelRidgeSweep(), estimator, {"alpha": [1]}, make_fold()))


def test_sweep_applies_class_weight_dict():
    estimator = RidgeClassifier(class_weight={0: 3, 2: 0.5})
    assert_matches_estimator(RidgeSweep(), estimator, {}, make_fold(3), "decision_function")


@pytest.mark.parametrize("n_features", [1, 2])
def test_sweep_solves_smallest_systems(n_features):
    fold = make_fold(n_features=n_features)
    assert all(assert_matches_estimator(RidgeSweep(), Ridge(), {"alpha": [0, 1]}, fold))


@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
def test_sweep_is_accurate_for_very_different_column_scales():
    fold = make_fold()
    for X in fold.X_train, fold.X_test:
        X *= [1e-3, 1e7, 1, 1e4, 1e-2]
    assert all(assert_matches_estimator(RidgeSweep(), Ridge(), {"alpha": [0, 1e-6, 1]}, fold))


def test_sweep_declines_only_singular_candidate():
    fold = make_fold()
    fold.X_train[:, 1] = fold.X_train[:, 0]
    assert assert_matches_estimator(RidgeSweep(), Ridge(), {"alpha": [0, 1]}, fold) == [False, True]


def test_sweep_matches_large_kernel_with_single_alpha():
    estimator = KernelRidge(kernel="rbf")
    assert_matches_estimator(KernelRidgeSweep(), estimator, {}, make_fold(n_train=450))


def test_sweep_reuses_reduction_in_later_batch(monkeypatch):
    sweep, estimator, fold = KernelRidgeSweep(), KernelRidge(kernel="rbf"), make_fold()
    (expected,) = fit_group(sweep, estimator, {"alpha": [2]}, make_fold())
    fit_group(sweep, estimator, {"alpha": ALPHAS}, fold)
    monkeypatch.delattr(ridge, "TridiagonalForm")
    (actual,) = fit_group(sweep, estimator, {"alpha": [2]}, fold)
    np.testing.assert_array_equal(actual.responses["predict"], expected.responses["predict"])


def test_sweep_declines_overflowing_kernel():
    estimator = KernelRidge(kernel="poly", degree=500, gamma=10)
    with pytest.raises(FastPathUnsupportedError, match="magnitude"):
        fit_group(KernelRidgeSweep(), estimator, {}, make_fold())


@pytest.mark.parametrize("convert", [np.asarray, pd.DataFrame])
@pytest.mark.parametrize("estimator", [Ridge(), KernelRidge()])
@pytest.mark.filterwarnings("ignore")
def test_search_scores_float32_input_in_float32(convert, estimator):
    fold = make_fold(n_features=20)
    X = convert((fold.X_train * np.logspace(0, -4, 20)).cumsum(axis=1).astype(np.float32))
    actual, expected = (
        cls(estimator, {"alpha": [1e-5]}).fit(X, fold.y_train) for cls in (SearchCV, GridSearchCV)
    )
    assert actual.best_score_ == pytest.approx(expected.best_score_, abs=1e-6)


def test_sweep_declines_zero_weights():
    fold = make_fold()
    fold.fit_params["sample_weight"] = np.zeros(60)
    with pytest.raises(FastPathUnsupportedError, match="zero"):
        fit_group(RidgeSweep(), Ridge(), {}, fold)


@pytest.mark.parametrize(
    "estimator",
    [
        Ridge(alpha=-1),
        Ridge(alpha=np.ones(1)),
        Ridge(positive=True),
        Ridge(solver="lsqr"),
        KernelRidge(kernel="sigmoid"),
        KernelRidge(kernel="precomputed"),
        KernelRidge(kernel="poly", coef0=-1),
        KernelRidgeClassifier(kernel="polynomial"),
    ],
    ids=repr,
)
def test_supports_rejects_other_problems(estimator):
    assert not is_supported(RidgeSweep(), estimator)
    assert not is_supported(KernelRidgeSweep(), estimator)
