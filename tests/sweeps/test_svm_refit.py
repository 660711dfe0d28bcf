"""The refitted `SVC` is the model that the sweep scored."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, SVR

import hpopt
from hpopt.evaluation.refit import refit_estimator
from hpopt.sweeps import svm_refit
from support.svm_problems import make_split, make_undetermined_problems

UNDETERMINED_PROBLEMS = make_undetermined_problems()


class NoisyFitScaler(MinMaxScaler):
    """Like a target encoder, its `fit_transform` differs from its `transform`."""

    def fit_transform(self, X, y=None):
        return super().fit_transform(X) + np.random.default_rng(0).normal(0, 0.1, X.shape)


@pytest.fixture
def prefer_own_solver(monkeypatch):
    monkeypatch.setattr(svm_refit, "LIBSVM_OPERATION_BUDGET", 0)


def assert_same_decision_values(model, expected_model, X):
    expected = expected_model.decision_function(X)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_refit_returns_scored_model_when_libsvm_does_not_converge():
    X, y = make_classification(100, 4, flip_y=0.4, random_state=0)
    search = hpopt.SearchCV(SVC(kernel="linear"), {"C": [2.0**15]}).fit(100 * X, y)
    # This problem differs only in a smaller C, which is already too large to matter.
    expected = SVC(kernel="linear", C=1000).fit(X, y).score(X, y)
    assert search.score(100 * X, y) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize(
    ("limit", "n_iter"), [("LIBSVM_MAX_ITER", 2), ("LIBSVM_OPERATION_BUDGET", 1)]
)
def test_refit_assigns_complete_solution_to_truncated_svc(
    kernel, n_classes, limit, n_iter, monkeypatch
):
    X, y, X_test = make_split(n_classes)
    fit_params = {"svc__sample_weight": np.linspace(0.5, 2, len(y))}
    params = {"kernel": kernel, "C": 5, "coef0": 1, "tol": 1e-7, "class_weight": "balanced"}
    pipeline, expected_pipeline = (
        make_pipeline(MinMaxScaler((-1, 1)), SVC(gamma=0.3, **params)) for _ in range(2)
    )
    monkeypatch.setattr(svm_refit, limit, 2)
    svc = refit_estimator(pipeline, X, y, fit_params, memory_limit_bytes=0)[-1]
    expected = expected_pipeline.fit(X, y, **fit_params)[-1]
    assert svc.n_iter_.max() == n_iter
    assert svc.get_params() == expected.get_params()
    assert vars(svc).keys() == vars(expected).keys()
    np.testing.assert_array_equal(svc.support_, expected.support_)
    np.testing.assert_allclose(svc.intercept_, expected.intercept_, atol=1e-3)
    np.testing.assert_allclose(svc.dual_coef_, expected.dual_coef_, atol=0.05)
    assert_same_decision_values(pipeline, expected_pipeline, X_test)


@pytest.mark.usefixtures("prefer_own_solver")
@pytest.mark.parametrize("name", UNDETERMINED_PROBLEMS)
def test_refit_predicts_like_libsvm_where_tol_does_not_determine_solution(name):
    X, y, params = UNDETERMINED_PROBLEMS[name]
    for test_size in (20, 22, 24):
        X_train, y_train = X[test_size:], y[test_size:]
        svc = refit_estimator(SVC(**params), X_train, y_train, {}, 2**30)
        expected = SVC(**params).fit(X_train, y_train)
        np.testing.assert_array_equal(svc.predict(X), expected.predict(X))


@pytest.mark.usefixtures("prefer_own_solver")
@pytest.mark.parametrize("C", [0.001, 10])
def test_refit_assigns_complete_solution_to_svr(C):
    X, _, X_test = make_split(2)
    y = np.sin(3 * X[:, 0]) + X[:, 1]
    weights = np.linspace(0.5, 2, len(y))
    svr = refit_estimator(SVR(C=C, tol=1e-7), X, y, {"sample_weight": weights}, 2**30)
    expected = SVR(C=C, tol=1e-7).fit(X, y, weights)
    assert svr.n_iter_ == 1
    assert vars(svr).keys() == vars(expected).keys()
    np.testing.assert_array_equal(svr.support_, expected.support_)
    np.testing.assert_array_equal(svr.n_support_, expected.n_support_)
    np.testing.assert_allclose(svr.dual_coef_, expected.dual_coef_, atol=1e-3)
    np.testing.assert_allclose(svr.predict(X_test), expected.predict(X_test), atol=1e-5)


def test_refit_uses_own_solver_for_wide_data():
    y = np.arange(420) % 3
    X = np.random.default_rng(0).normal(size=(420, 6500)) + 0.1 * y[:, None]
    svc = refit_estimator(SVC(tol=1e-6), X[20:], y[20:], {}, 2**30)
    assert svc.n_iter_.max() == 1
    assert_same_decision_values(svc, SVC(tol=1e-6).fit(X[20:], y[20:]), X[:20])


def test_refit_equals_plain_fit_for_small_data():
    X, y, _ = make_split(3)
    svc = refit_estimator(SVC(), X, y, {}, 2**30)
    np.testing.assert_array_equal(svc.dual_coef_, SVC().fit(X, y).dual_coef_)


@pytest.mark.usefixtures("prefer_own_solver")
def test_refit_equals_plain_fit_for_many_small_classes():
    X, y = np.random.default_rng(0).normal(size=(200, 4)), np.arange(200) % 40
    svc = refit_estimator(SVC(), X, y, {}, 2**30)
    np.testing.assert_array_equal(svc.n_iter_, SVC().fit(X, y).n_iter_)


@pytest.mark.usefixtures("prefer_own_solver")
def test_refit_uses_output_of_fit_transform():
    X, y, X_test = make_split(2)
    pipeline, expected = (make_pipeline(NoisyFitScaler(), SVC(tol=1e-7)) for _ in range(2))
    refit_estimator(pipeline, X, y, {}, memory_limit_bytes=2**30)
    assert_same_decision_values(pipeline, expected.fit(X, y), X_test)


@pytest.mark.usefixtures("prefer_own_solver")
def test_refit_uses_libsvm_when_solver_declines():
    X, y, _ = make_split(3)
    svc = refit_estimator(SVC(), X * 1e-25, y, {}, 0)
    np.testing.assert_array_equal(svc.dual_coef_, SVC().fit(X * 1e-25, y).dual_coef_)
