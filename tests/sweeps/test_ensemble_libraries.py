import numpy as np
import pytest
import scipy.sparse
from lightgbm import LGBMClassifier, LGBMRegressor
from lightgbm.basic import _ConfigAliases
from xgboost import XGBClassifier, XGBRegressor

from hpopt.sweeps.ensemble_libraries import LightGBMSweep, XGBoostSweep
from hpopt.testing import check_sweep
from support.sweep_fits import assert_matches_estimator, is_supported, make_fold

SIZES = {"n_estimators": [4, 1, 2]}
XGBOOST_PARAMS = {"n_estimators": 1, "n_jobs": 1, "random_state": 0, "subsample": 0.7}
LIGHTGBM_PARAMS = XGBOOST_PARAMS | {"subsample_freq": 1, "min_child_samples": 5, "verbose": -1}
CASES = [
    (XGBoostSweep(), XGBClassifier(num_parallel_tree=2, **XGBOOST_PARAMS)),
    (XGBoostSweep(), XGBRegressor(colsample_bytree=0.5, **XGBOOST_PARAMS)),
    (LightGBMSweep(), LGBMClassifier(**LIGHTGBM_PARAMS)),
    (LightGBMSweep(), LGBMRegressor(colsample_bytree=0.5, **LIGHTGBM_PARAMS)),
]


@pytest.mark.parametrize(("sweep", "estimator"), CASES)
def test_sweep_matches_separate_fits(sweep, estimator):
    assert not any(check_sweep(sweep, estimator, SIZES, atol=0).values())


@pytest.mark.parametrize(("sweep", "estimator"), CASES[::2])
@pytest.mark.parametrize(
    "convert", [lambda X: np.where(X > 1, np.nan, X), lambda X: scipy.sparse.csr_array(X.clip(0))]
)
def test_sweep_accepts_missing_values_and_sparse_input(sweep, estimator, convert):
    fold = make_fold(3)
    fold.X_train, fold.X_test = convert(fold.X_train), convert(fold.X_test)
    assert_matches_estimator(sweep, estimator, SIZES, fold, "predict_proba", atol=0)


def test_lightgbm_sweep_counts_rounds_without_split():
    estimator = LGBMRegressor(colsample_bytree=0.2, min_split_gain=8, **LIGHTGBM_PARAMS)
    fold = make_fold()
    model = estimator.set_params(n_estimators=30).fit(fold.X_train, fold.y_train)
    assert 3 < model.booster_.current_iteration() < 25
    grid = {"n_estimators": range(1, 31)}
    assert_matches_estimator(LightGBMSweep(), estimator, grid, fold, atol=1e-14)


def test_lightgbm_supports_rejects_every_alias_of_excluded_parameters():
    aliases = _ConfigAliases.get("boosting", "num_iterations", "early_stopping_round")
    for alias in aliases - {"n_estimators"}:
        estimator = LGBMRegressor(**LIGHTGBM_PARAMS, **{alias: "dart" if "boost" in alias else 5})
        assert not is_supported(LightGBMSweep(), estimator), alias


@pytest.mark.parametrize(
    "estimator",
    [
        XGBRegressor(booster="dart", **XGBOOST_PARAMS),
        XGBRegressor(booster="gblinear", **XGBOOST_PARAMS),
        XGBRegressor(rate_drop=0.1, **XGBOOST_PARAMS),
        XGBRegressor(early_stopping_rounds=2, **XGBOOST_PARAMS),
        XGBRegressor(callbacks=[], **XGBOOST_PARAMS),
        XGBRegressor(objective=np.subtract, **XGBOOST_PARAMS),
    ],
)
def test_xgboost_supports_rejects_models_that_are_not_prefixes(estimator):
    assert not is_supported(XGBoostSweep(), estimator)


@pytest.mark.parametrize(
    ("estimator", "n_classes", "method"),
    [
        (LGBMClassifier(), 2, "predict"),
        (LGBMClassifier(), 2, "predict_proba"),
        (LGBMClassifier(), 3, "predict_proba"),
        (LGBMClassifier(), 3, "decision_function"),
        (LGBMClassifier(sigmoid=2), 2, "predict_proba"),
        (LGBMClassifier(objective="multiclassova"), 3, "predict_proba"),
        (LGBMRegressor(), 3, "predict"),
        (LGBMRegressor(objective="poisson"), 3, "predict"),
    ],
)
def test_lightgbm_sweep_sums_margins_for_any_link(estimator, n_classes, method):
    estimator.set_params(**LIGHTGBM_PARAMS)
    grid = {"n_estimators": [1, 2, 4, 7, 11]}
    assert_matches_estimator(
        LightGBMSweep(), estimator, grid, make_fold(n_classes), method, atol=1e-14
    )
