"""The SVM sweep returns the responses of `SVC` and `SVR`."""

import threading

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, SVR

import hpopt
from benchmarks.svm_parity import compute_score_difference, compute_tolerance, generate_case
from hpopt.sweeps import svm_training
from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.sweeps.svm import SVMSweep
from hpopt.testing import check_sweep
from support.svm_problems import make_split, make_undetermined_problems

SWEEP = SVMSweep()
KERNEL_GRIDS = {
    "rbf": {"gamma": [0.01, 0.3, "scale", "auto"]},
    "linear": {"kernel": ["linear"]},
    "poly": {"kernel": ["poly"], "degree": [0, 2, 3], "coef0": [0.0, 1.0], "gamma": [0.05, 0.3]},
    "sigmoid": {"kernel": ["sigmoid"], "coef0": [-1.0, 0.0], "gamma": [0.01, 0.3]},
}
UNDETERMINED_PROBLEMS = make_undetermined_problems()


def fit_grid(grid, fold, method):
    """Return (params, output) for every candidate of `grid`."""
    candidates = [SVC(**params).get_params() for params in ParameterGrid(grid)]
    assert all(SWEEP.supports(SVC, params, method) for params in candidates)
    results = []
    for indices in SWEEP.group_candidates(candidates, len(fold.X_train)):
        group = [candidates[index] for index in indices]
        results += zip(group, SWEEP.fit(SVC, group, fold, [method]), strict=True)
    return results


def assert_matches_svc(grid, fold, method):
    for params, output in fit_grid({"tol": [1e-7]} | grid, fold, method):
        svc = SVC(**params).fit(fold.X_train, fold.y_train, **fold.fit_params)
        expected = getattr(svc, method)(fold.X_test)
        response = output.responses[method]
        assert output.converged
        if method == "predict":
            np.testing.assert_array_equal(fold.classes[response], expected, str(params))
        else:
            np.testing.assert_allclose(response, expected, atol=1e-3, err_msg=str(params))


def compute_mean_scores(estimator, grid, X, y, **search_options):
    """Return the mean scores of `SearchCV` and of `GridSearchCV`."""
    return [
        search_class(estimator, grid, **search_options).fit(X, y).cv_results_["mean_test_score"]
        for search_class in (hpopt.SearchCV, GridSearchCV)
    ]


def load_enzymes():
    data = hpopt.load_dataset("enzymes")
    return data.X, data.y


@pytest.mark.parametrize("method", ["predict", "decision_function"])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("kernel", KERNEL_GRIDS)
def test_fit_matches_svc_for_each_kernel(kernel, n_classes, method):
    grid = KERNEL_GRIDS[kernel] | {"C": [0.1, 3, 50]}
    assert_matches_svc(grid, Fold(*make_split(n_classes)), method)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"b": 3.0, "q": 0.5}])
@pytest.mark.parametrize("has_sample_weight", [False, True])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
def test_fit_matches_svc_with_weights(kernel, has_sample_weight, class_weight):
    fold = Fold(*make_split(3, weights=[0.6, 0.3, 0.1]))
    if has_sample_weight:
        weights = np.random.default_rng(0).integers(0, 4, len(fold.y_train)) / 2
        fold.fit_params["sample_weight"] = weights
    # At tol=1e-7, LIBSVM takes millions of iterations for the linear kernel.
    grid = {"kernel": [kernel], "C": [0.5, 20], "class_weight": [class_weight], "tol": [1e-5]}
    assert_matches_svc(grid, fold, "decision_function")


@pytest.mark.parametrize("estimator", [SVC(tol=1e-6), SVR(tol=1e-6)], ids=["SVC", "SVR"])
def test_sweep_passes_contract_check(estimator):
    grid = {"C": [0.01, 1, 30], "gamma": ["scale", 0.01, 2]}
    check_sweep(SWEEP, estimator, grid, atol=1e-4)


@pytest.mark.parametrize("kernel", KERNEL_GRIDS)
def test_fit_matches_svr_for_each_kernel(kernel):
    grid = KERNEL_GRIDS[kernel] | {"C": [0.01, 1], "epsilon": [0, 0.3, 10]}
    declined_counts = check_sweep(
        SWEEP, SVR(tol=1e-6), grid, atol=1e-4, datasets=["plain", "weighted"]
    )
    assert declined_counts == {"plain": 0, "weighted": 0}


@pytest.mark.parametrize("target_scale", [1e-4, 0.01, 1])
def test_search_r2_is_within_tolerance_of_svr_for_any_target_scale(target_scale):
    X, y = load_diabetes(return_X_y=True)
    grid = {"C": 2.0 ** np.r_[-5, 1, 7], "gamma": [0.01, 1, 100], "epsilon": [0, 20 * target_scale]}
    targets = (y[:150] * target_scale).round(3)
    scores, expected = compute_mean_scores(SVR(), grid, X[:150], targets, cv=3, refit=False)
    np.testing.assert_allclose(scores, expected, atol=0.003)


def test_fit_resolves_tied_votes_like_svc():
    X, y, X_test = make_split(6, n_samples=600, class_sep=0.3)
    by_index, by_confidence = (
        SVC(kernel="linear", break_ties=break_ties).fit(X, y).predict(X_test)
        for break_ties in (False, True)
    )
    assert (by_index != by_confidence).any()
    grid = {"kernel": ["linear"], "C": [1, 10], "break_ties": [False, True]}
    assert_matches_svc(grid, Fold(X, y, X_test), "predict")


@pytest.mark.parametrize("class_sizes", [[5] * 60, [3, 4, 7, 9] * 15], ids=["equal", "unequal"])
def test_fit_predicts_like_svc_for_many_classes(class_sizes):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(60), class_sizes)
    centers = rng.normal(size=(60, 6))
    X, X_test = (centers[labels] + rng.normal(size=(len(labels), 6)) for labels in (y, y[::4]))
    grid = {"C": [0.1, 3, 100], "gamma": [0.01, 0.3]}
    assert_matches_svc(grid, Fold(X, y, X_test), "predict")


def test_fit_returns_one_vs_one_decision_values():
    grid = {"kernel": ["linear"], "C": [1, 10], "decision_function_shape": ["ovo"]}
    fold = Fold(*make_split(6, n_samples=600, class_sep=0.3))
    assert_matches_svc(grid, fold, "decision_function")


def test_fit_accepts_class_with_one_sample():
    X, y, X_test = make_split(3)
    y[0] = "k"
    assert_matches_svc({"C": [1, 100]}, Fold(X, y, X_test), "predict")


def test_fit_accepts_identical_samples():
    X, y, X_test = make_split(3)
    y[0] = "k"
    assert_matches_svc({"C": [1, 100]}, Fold(np.ones_like(X), y, X_test), "predict")


@pytest.mark.parametrize(
    "load_data",
    [
        load_enzymes,
        lambda: load_breast_cancer(return_X_y=True),
        lambda: load_wine(return_X_y=True),
        lambda: [array[:400] for array in load_digits(return_X_y=True)],
    ],
    ids=["enzymes", "breast cancer", "wine", "digits"],
)
def test_search_scores_are_within_tolerance_on_real_data(load_data):
    X, y = load_data()
    pipeline = make_pipeline(MinMaxScaler((-1, 1)), SVC())
    grid = {"svc__C": 2.0 ** np.arange(-5, 16, 4), "svc__gamma": 2.0 ** np.r_[-15, -11, -7, -3, 3]}
    scores, expected = compute_mean_scores(pipeline, grid, X, y, cv=3, refit=False)
    assert np.abs(scores - expected).max() * len(y) <= compute_tolerance(len(y)) + 1e-9


@pytest.mark.parametrize("seed", range(12))
def test_search_scores_are_within_tolerance_on_generated_data(seed):
    case = generate_case(seed)
    assert compute_score_difference(case) * len(case.y) <= compute_tolerance(len(case.y)) + 1e-9


@pytest.mark.parametrize("name", UNDETERMINED_PROBLEMS)
def test_search_scores_equal_libsvm_where_tol_does_not_determine_them(name):
    X, y, params = UNDETERMINED_PROBLEMS[name]
    np.testing.assert_allclose(*compute_mean_scores(SVC(**params), {"tol": [1e-3]}, X, y))


def test_search_auc_equals_libsvm_where_decision_values_are_nearly_constant():
    X, y, _ = make_split(2, weights=[0.7])
    grid = {"C": [2.0**-5, 1], "gamma": [2.0**-15]}
    np.testing.assert_allclose(*compute_mean_scores(SVC(), grid, X, y, scoring="roc_auc"))


@pytest.mark.parametrize("seed", range(6))
def test_find_exact_solutions_selects_only_solutions_of_libsvm(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(80) % 2
    X = (rng.normal(size=(80, 1 + seed)) + y[:, None] * seed / 3).round(1) / 3
    grid = ParameterGrid({"C": 2.0 ** rng.uniform(-5, 5, 5), "gamma": 2.0 ** np.r_[-13, -5, -1, 3]})
    group = [SVC(**params).get_params() for params in grid]
    model = svm_training.train_group(group, Fold(X, y, X))
    exact_indices = np.flatnonzero(svm_training.find_exact_solutions(model))
    assert len(exact_indices) >= 5
    for index in exact_indices:
        svc = SVC(**group[model.order[index]]).fit(X, y)
        coefficients, intercepts = model.get_libsvm_coefficients(index)
        np.testing.assert_allclose(coefficients, -svc.dual_coef_, rtol=1e-12)
        np.testing.assert_allclose(intercepts, -svc.intercept_, rtol=0, atol=1e-10)


def test_fit_declines_rounding_sensitive_candidate_if_libsvm_rounds_differently(monkeypatch):
    monkeypatch.setattr(svm_training, "has_libsvm_rounding", lambda: False)
    X, y, _ = UNDETERMINED_PROBLEMS["subnormal kernel"]
    grid = {"C": [10], "gamma": [1e-6, 1e-3]}
    (_, determined), (_, undetermined) = fit_grid(grid, Fold(X[:80], y[:80], X[80:]), "predict")
    assert determined.converged
    assert isinstance(undetermined, FastPathUnsupportedError)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_fit_does_not_depend_on_memory_limit(kernel):
    data = make_split(2, n_samples=3400)
    grid = {"kernel": [kernel], "C": [1e-5, 1, 30], "gamma": [0.5]}
    responses = []
    for memory_limit_bytes in (2**31, SWEEP.estimate_min_memory([{}] * 3, *data[0].shape)):
        fold = Fold(*data, memory_limit_bytes=memory_limit_bytes)
        results = fit_grid(grid, fold, "decision_function")
        responses.append([output.responses["decision_function"] for _, output in results])
    np.testing.assert_array_equal(*responses)


@pytest.mark.parametrize(
    ("grid", "transform"),
    [
        ({"kernel": ["poly"], "degree": [7], "gamma": [1e-3, 4000]}, lambda X: X + 5),
        ({"gamma": [0.1]}, lambda X: np.column_stack([X, np.full(len(X), 1.7e9)])),
        ({"gamma": ["scale"]}, lambda X: X * 1e-25),
    ],
    ids=["overflow", "timestamp", "underflow"],
)
@pytest.mark.filterwarnings("ignore")
def test_search_scores_equal_libsvm_outside_float32_range(grid, transform):
    X, y, _ = make_split(3, n_samples=80)
    np.testing.assert_array_equal(*compute_mean_scores(SVC(), grid, transform(X), y, cv=2))


def test_search_marks_unconverged_trial():
    X, y, _ = make_split(2)
    search = hpopt.SearchCV(SVC(C=100), {"tol": [1e-3, 1e-25]}, cv=2, refit=False)
    with pytest.warns(ConvergenceWarning, match="1 of 2"):
        search.fit(X, y)
    assert [trial.converged for trial in search.history_.trials] == [True, False]


def test_supports_every_parameter_of_svc_and_svr():
    assert SVC().get_params().keys() | SVR().get_params().keys() == set(SWEEP.rules)


@pytest.mark.parametrize("estimator", [SVC(), SVR()], ids=["SVC", "SVR"])
def test_rules_accept_every_default_value(estimator):
    assert all(SWEEP.rules[name](value) for name, value in estimator.get_params().items())


def test_supports_rejects_nonconvex_polynomial_kernel():
    assert not SWEEP.supports(SVC, SVC(kernel="poly", coef0=-1).get_params(), "predict")


def test_fit_declines_class_without_sample_weight():
    X, y, X_test = make_split(3)
    fold = Fold(X, y, X_test, {"sample_weight": np.where(y == "b", 0.0, 1.0)})
    with pytest.raises(FastPathUnsupportedError):
        fit_grid({"C": [1]}, fold, "predict")


def test_fit_stops_when_cancelled():
    fold = Fold(*make_split(2, n_samples=6000))
    fold.X_train *= 1000
    threading.Timer(0.2, fold.cancel_flag.fill, [1]).start()
    with pytest.raises(InterruptedError):
        fit_grid({"kernel": ["linear"], "C": 2.0 ** np.arange(15, 30)}, fold, "predict")
