import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn import ensemble

from hpopt.sweeps.base import FastPathUnsupportedError
from hpopt.sweeps.cache import Cache
from hpopt.sweeps.ensemble import GradientBoostingSweep, HistGradientBoostingSweep
from hpopt.sweeps.forest import ForestSweep
from hpopt.testing import check_sweep
from support.sweep_fits import assert_matches_estimator, fit_group, is_supported, make_fold

SIZES = {"n_estimators": [4, 1, 2]}
ITERATIONS = {"max_iter": [4, 1, 2]}
HISTOGRAM_PARAMS = {"min_samples_leaf": 8, "max_features": 0.5}


@pytest.mark.parametrize(
    ("sweep", "name", "params", "grid"),
    [
        (ForestSweep(), "RandomForestClassifier", {"class_weight": "balanced_subsample"}, SIZES),
        (ForestSweep(), "RandomForestRegressor", {"max_samples": 0.8}, SIZES),
        (ForestSweep(), "ExtraTreesClassifier", {}, SIZES),
        (ForestSweep(), "ExtraTreesRegressor", {}, SIZES),
        (GradientBoostingSweep(), "GradientBoostingClassifier", {"subsample": 0.7}, SIZES),
        (GradientBoostingSweep(), "GradientBoostingRegressor", {"loss": "huber"}, SIZES),
        (
            HistGradientBoostingSweep(),
            "HistGradientBoostingClassifier",
            HISTOGRAM_PARAMS,
            ITERATIONS,
        ),
        (
            HistGradientBoostingSweep(),
            "HistGradientBoostingRegressor",
            HISTOGRAM_PARAMS,
            ITERATIONS,
        ),
    ],
)
def test_sweep_matches_separate_fits(sweep, name, params, grid):
    estimator = getattr(ensemble, name)(random_state=0, **params)
    assert not any(check_sweep(sweep, estimator, grid, atol=0).values())


@pytest.mark.parametrize(
    ("sweep", "estimator"),
    [
        (GradientBoostingSweep(), ensemble.GradientBoostingRegressor()),
        (HistGradientBoostingSweep(), ensemble.HistGradientBoostingRegressor(early_stopping=True)),
    ],
)
def test_sweep_matches_early_stopping(sweep, estimator):
    estimator.set_params(n_iter_no_change=2, learning_rate=0.5, random_state=0)
    (size_parameter,) = sweep.free_parameters
    grid, fold = {size_parameter: [1, 2, 3, 5, 8, 50, 60]}, make_fold(n_train=150)
    assert_matches_estimator(sweep, estimator, grid, fold)
    *_, first, second = (o.responses["predict"] for o in fit_group(sweep, estimator, grid, fold))
    np.testing.assert_array_equal(first, second, "The fit did not stop early.")


@pytest.mark.parametrize(
    ("sweep", "estimator", "grid"),
    [
        (ForestSweep(), ensemble.RandomForestClassifier(), SIZES),
        (HistGradientBoostingSweep(), ensemble.HistGradientBoostingClassifier(), ITERATIONS),
    ],
)
def test_sweep_accepts_categories_and_missing_values(sweep, estimator, grid):
    fold = make_fold(2)
    fold.y_train = np.array(["no", "yes"])[fold.y_train]
    fold.X_train, fold.X_test = (
        pd.DataFrame(
            {
                "sign": pd.Categorical(np.where(X[:, 0] > 0, "high", "low")),
                "value": np.where(X[:, 1] > 1, np.nan, X[:, -1]),
            }
        )
        for X in (fold.X_train, fold.X_test)
    )
    estimator.set_params(categorical_features="from_dtype", random_state=0)
    for method in "predict", "predict_proba":
        assert_matches_estimator(sweep, estimator, grid, fold, method)


def test_sweep_leaves_sparse_input_unchanged():
    fold, estimator = make_fold(), ensemble.RandomForestRegressor(random_state=0)
    X = scipy.sparse.csc_array(fold.X_train.astype(np.float32))
    fold.X_train = scipy.sparse.csc_array((X.data, 59 - X.indices, X.indptr))
    fit_group(ForestSweep(), estimator, SIZES, fold)
    np.testing.assert_array_equal(fold.X_train.indices, 59 - X.indices)


@pytest.mark.parametrize(("capacity", "expected_sizes"), [(2**30, [4, 6]), (0, [4, 2, 6, 5])])
def test_sweep_reuses_larger_ensemble_while_cached(capacity, expected_sizes):
    fitted_sizes = []

    class RecordingSweep(ForestSweep):
        def fit_model(self, model, *inputs):
            fitted_sizes.append(model.n_estimators)
            super().fit_model(model, *inputs)

    fold, estimator = make_fold(), ensemble.ExtraTreesRegressor(random_state=0)
    fold.cache = Cache(capacity)
    for size in 4, 2, 6, 5:
        grid = {"n_estimators": [size]}
        assert_matches_estimator(RecordingSweep(), estimator, grid, fold, atol=0)
    assert fitted_sizes == expected_sizes


def test_sweep_declines_invalid_parameter():
    estimator = ensemble.RandomForestRegressor(max_depth=-1, random_state=0)
    with pytest.raises(FastPathUnsupportedError, match="max_depth"):
        fit_group(ForestSweep(), estimator, SIZES, make_fold())


def test_sweep_declines_invalid_test_samples():
    fold, estimator = make_fold(), ensemble.GradientBoostingRegressor(random_state=0)
    fold.X_test[0, 0] = np.inf
    with pytest.raises(FastPathUnsupportedError, match="infinity"):
        fit_group(GradientBoostingSweep(), estimator, SIZES, fold)


@pytest.mark.parametrize(
    "params", [{"oob_score": True}, {"random_state": np.random.RandomState(0)}, {"n_estimators": 0}]
)
def test_supports_rejects_other_problems(params):
    estimator = ensemble.RandomForestRegressor(random_state=0).set_params(**params)
    assert not is_supported(ForestSweep(), estimator)
