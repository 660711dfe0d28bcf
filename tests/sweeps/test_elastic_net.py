import numpy as np
import pytest
from sklearn.linear_model import ElasticNet, Lasso

from hpopt.sweeps.elastic_net import ElasticNetSweep
from hpopt.testing import check_sweep
from support.sweep_fits import assert_matches_estimator, fit_group, is_supported, make_fold

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (ElasticNet(), {"l1_ratio": [0, 0.1, 0.9]}),
        (Lasso(), {"positive": [True, False], "fit_intercept": [True, False]}),
        (Lasso(precompute=True, max_iter=3), {"tol": [1e-8, 0.1]}),
    ],
)
def test_sweep_matches_separate_fits(estimator, grid):
    grid = grid | {"alpha": [1e-4, 0.03, 10]}
    assert not any(check_sweep(ElasticNetSweep(), estimator, grid, atol=1e-9).values())


@pytest.mark.parametrize("seed", range(8))
def test_sweep_reproduces_iterates_on_correlated_features(seed):
    rng = np.random.default_rng(seed)
    fold = make_fold(n_train=int(rng.integers(5, 50)), n_features=40, seed=seed)
    for X in fold.X_train, fold.X_test:
        X[:] = X.cumsum(axis=1)
    grid = {"alpha": 10 ** rng.uniform(-3, 1, 4), "l1_ratio": [0.5, 1]}
    assert_matches_estimator(ElasticNetSweep(), ElasticNet(max_iter=200), grid, fold)


def test_sweep_reports_unconverged_fit():
    fold = make_fold(n_features=50)
    outputs = fit_group(ElasticNetSweep(), Lasso(max_iter=5), {"alpha": [1e-4, 10]}, fold)
    assert [output.converged for output in outputs] == [False, True]


def test_sweep_predicts_constant_target():
    fold = make_fold()
    fold.y_train[:] = 2
    assert_matches_estimator(ElasticNetSweep(), Lasso(), {"alpha": [0.1]}, fold)


def test_sweep_stops_when_cancelled():
    fold = make_fold()
    fold.cancel_flag[0] = 1
    with pytest.raises(InterruptedError):
        fit_group(ElasticNetSweep(), Lasso(), {}, fold)


@pytest.mark.parametrize(
    "params", [{"alpha": 0}, {"l1_ratio": 2}, {"selection": "random"}, {"precompute": np.eye(5)}]
)
def test_supports_rejects_other_problems(params):
    assert not is_supported(ElasticNetSweep(), ElasticNet(**params))
