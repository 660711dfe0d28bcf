import numpy as np
import pytest
from sklearn.callback import ScoringMonitor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from hpopt import SearchCV
from hpopt.sweeps import logistic
from hpopt.sweeps.logistic import LogisticSweep
from hpopt.testing import check_sweep
from support.sweep_fits import assert_matches_estimator, fit_group, is_supported, make_fold


@pytest.mark.parametrize(
    "params", [{}, {"class_weight": "balanced"}, {"fit_intercept": False}, {"max_iter": 1000}]
)
def test_sweep_matches_separate_fits(params):
    grid = {"alpha": [0, 1e-3, 1, 100]}
    declined_counts = check_sweep(LogisticSweep(), LogisticRegression(**params), grid)
    del declined_counts["unscaled"]
    assert not any(declined_counts.values())


@pytest.mark.parametrize("seed", range(12))
def test_sweep_reproduces_iterates_at_any_scale(seed):
    """Very small and large features need the line search to extrapolate and to bracket."""
    fold = make_fold(2 + seed % 3, n_train=300, seed=seed)
    for X in fold.X_train, fold.X_test:
        X *= 10.0 ** (seed // 2 - 2)
    estimator = LogisticRegression(fit_intercept=seed < 8)
    grid = {"alpha": [0.01, 1, 1e4]}
    assert_matches_estimator(LogisticSweep(), estimator, grid, fold, "predict_proba", atol=1e-5)


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_sweep_accepts_inverse_penalty():
    grid = {"C": [0.1, 10, np.inf]}
    fold = make_fold(2)
    assert all(
        assert_matches_estimator(LogisticSweep(), LogisticRegression(), grid, fold, "predict_proba")
    )


def test_sweep_declines_exactly_where_scikit_learn_reaches_max_iter():
    fold = make_fold(3)
    iteration_count = int(LogisticRegression().fit(fold.X_train, fold.y_train).n_iter_[0])
    for max_iter in iteration_count, iteration_count + 1:
        (output,) = fit_group(LogisticSweep(), LogisticRegression(max_iter=max_iter), {}, fold)
        assert isinstance(output, Exception) == (max_iter == iteration_count)


def test_sweep_declines_values_that_rounding_determines():
    fold = make_fold(3, n_train=200, n_features=8)
    for X in fold.X_train, fold.X_test:
        X *= np.logspace(0, 1.7, 8)
    estimator = LogisticRegression(alpha=0.01, max_iter=1000)
    first, second = (
        estimator.fit(fold.X_train[::order], fold.y_train[::order]).decision_function(fold.X_test)
        for order in (1, -1)
    )
    assert estimator.n_iter_[0] < 1000
    assert np.abs(first - second).max() > 1e-5
    (output,) = fit_group(LogisticSweep(), estimator, {}, fold, "decision_function")
    assert isinstance(output, Exception)


@pytest.mark.parametrize("seed", range(3))
def test_search_accuracy_is_within_three_samples_after_long_runs(seed):
    fold = make_fold(3, n_train=600, n_features=8, seed=seed)
    X, y = fold.X_train * np.logspace(0, 1.7, 8), fold.y_train
    estimator, grid = LogisticRegression(max_iter=2000), {"alpha": [1e-3, 0.1, 10]}
    actual, expected = (cls(estimator, grid).fit(X, y) for cls in (SearchCV, GridSearchCV))
    assert expected.best_estimator_.n_iter_[0] > 100
    scores = (search.cv_results_["mean_test_score"] for search in (actual, expected))
    np.testing.assert_allclose(*scores, rtol=0, atol=3.001 / len(y))


def test_compare_outputs_rejects_changed_predictions_and_unconverged_run():
    first = np.ones((3, 200, 1))
    second = first.copy()
    second[0, :2] = second[1, :3] = -1
    second[2] = np.nan
    assert logistic._compare_outputs(first, second, False).tolist() == [True, False, False]


def test_search_calls_estimator_callbacks():
    fold, monitor = make_fold(2), ScoringMonitor(scoring_train="accuracy")
    estimator = LogisticRegression(solver="lbfgs").set_callbacks(monitor)
    SearchCV(estimator, {"alpha": [1]}, cv=2, refit=False).fit(fold.X_train, fold.y_train)
    assert len(monitor.get_logs(select="all")) == 2


def test_sweep_declines_extreme_penalty():
    grid, fold = {"alpha": [1, 1e13]}, make_fold(2)
    is_fitted = assert_matches_estimator(LogisticSweep(), LogisticRegression(), grid, fold)
    assert is_fitted == [True, False]


def test_sweep_solves_large_group_in_batches(monkeypatch):
    monkeypatch.setattr(logistic, "_MAX_BATCH_COEFFICIENTS", 40)
    grid = {"alpha": [0.1, 1, 10]}
    fold = make_fold(3)
    assert all(
        assert_matches_estimator(LogisticSweep(), LogisticRegression(), grid, fold, "predict_proba")
    )


def test_sweep_stops_when_cancelled():
    fold = make_fold(2)
    fold.cancel_flag[0] = 1
    with pytest.raises(InterruptedError):
        fit_group(LogisticSweep(), LogisticRegression(), {}, fold)


@pytest.mark.parametrize(
    "params", [{"l1_ratio": 1}, {"solver": "saga"}, {"C": 2, "alpha": 2}, {"C": 0}, {"verbose": 1}]
)
def test_supports_rejects_other_problems(params):
    assert not is_supported(LogisticSweep(), LogisticRegression(**params))
