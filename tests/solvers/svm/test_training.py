"""The solver's solutions, checked against the KKT conditions and against LIBSVM."""

import platform

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC, SVR

import hpopt
from hpopt.solvers.svm.kernels import RBF
from hpopt.solvers.svm.training import Candidates, Resources, SortedSamples, train_path

TOL = 1e-3
RESOURCES = Resources(2**30, lambda name, size_bytes, compute: compute(), np.zeros(1, np.uint8))
requires_unfused_libsvm = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="LIBSVM may use fused multiply-add"
)


def make_noisy_data(n_samples, n_features, seed):
    X, y = make_classification(n_samples, n_features, n_redundant=0, flip_y=0.2, random_state=seed)
    return minmax_scale(X, (-1, 1)), y


def load_two_enzyme_classes():
    data = hpopt.load_dataset("enzymes")
    mask = np.isin(data.y, ["hydrolase", "transferase"])
    return minmax_scale(data.X[mask], (-1, 1)), (data.y[mask] == "transferase").astype(int)


def make_data_with_conflicting_duplicates():
    X, y = make_noisy_data(120, 4, 3)
    return np.vstack([X, X[:40]]), np.concatenate([y, y[:20], 1 - y[20:40]])


def compute_betas(samples, C, gamma, tol=TOL):
    """Return each candidate's beta = y * alpha, over the sorted samples."""
    model = train_path(samples, Candidates(C, gamma, tol=tol), RESOURCES)
    assert model.converged.all()
    return [model.get_libsvm_coefficients(index)[0][0] for index in np.argsort(model.order)]


def compute_kkt_gap(K, y, beta, bounds):
    gradient = y - K @ beta
    is_up, is_low = beta < np.maximum(y * bounds, 0), beta > np.minimum(y * bounds, 0)
    return gradient[is_up].max() - gradient[is_low].min()


def compute_objective(K, y, beta):
    return y @ beta - beta @ K @ beta / 2


def assert_optimal(X, class_indices, weights, C_values, gamma_values):
    samples = SortedSamples(X, class_indices, weights)
    y = np.where(class_indices[samples.indices] == 0, 1.0, -1.0)
    distances = cdist(samples.X, samples.X, "sqeuclidean")
    betas = compute_betas(samples, C_values, gamma_values)
    for C, gamma, beta in zip(C_values, gamma_values, betas, strict=True):
        K = np.exp(-gamma * distances)
        bounds = C * samples.weights
        assert (y * beta >= 0).all()
        assert (y * beta <= bounds).all()
        assert abs(beta.sum()) <= 1e-9 * bounds.max()
        svc = SVC(C=C, gamma=gamma, random_state=0).fit(samples.X, y, samples.weights)
        libsvm_beta = np.zeros(len(y))
        libsvm_beta[svc.support_] = svc.dual_coef_[0]
        # Both solvers round the kernel to float32, which changes a gradient by about this much.
        rounding_error = 2.0**-24 * np.linalg.norm(beta)
        assert compute_kkt_gap(K, y, beta, bounds) <= TOL + 8 * rounding_error, (C, gamma)
        libsvm_objective = compute_objective(K, y, libsvm_beta)
        assert compute_objective(K, y, beta) >= libsvm_objective * (1 - 1e-4), (C, gamma)


@pytest.mark.parametrize(
    "load_data",
    [
        load_two_enzyme_classes,
        lambda: make_noisy_data(300, 4, 0),
        lambda: make_noisy_data(400, 20, 1),
        make_data_with_conflicting_duplicates,
    ],
    ids=["enzymes", "few features", "many features", "duplicates"],
)
def test_train_path_is_optimal_at_large_c_and_small_gamma(load_data):
    X, class_indices = load_data()
    C, gamma = np.meshgrid(2.0 ** np.r_[3, 9, 13, 15], 2.0 ** np.r_[-15, -11, -7])
    assert_optimal(X, class_indices, np.ones(len(X)), C.ravel(), gamma.ravel())


@pytest.mark.parametrize("seed", range(25))
def test_train_path_is_optimal_for_random_candidates_and_weights(seed):
    rng = np.random.default_rng(seed)
    X, class_indices = make_noisy_data(int(rng.integers(8, 150)), int(rng.integers(2, 30)), seed)
    class_indices[:2] = 0, 1
    C, gamma = 2.0 ** rng.uniform(-5, 13, 12), 2.0 ** rng.uniform(-15, 3, 12)
    assert_optimal(X, class_indices, rng.uniform(0.2, 3, len(X)), C, gamma)


def test_train_path_is_optimal_when_free_variables_exceed_working_set():
    X, class_indices = make_noisy_data(2600, 20, 2)
    assert_optimal(X, class_indices, np.ones(len(X)), np.array([4.0]), np.array([2.0]))


def test_train_path_is_optimal_with_many_free_variables_at_large_c():
    X, class_indices = make_noisy_data(2400, 6, 4)
    samples = SortedSamples(X, class_indices, np.ones(len(X)))
    (beta,) = compute_betas(samples, np.array([2.0**11]), np.array([4.0]))
    assert np.count_nonzero((beta != 0) & (abs(beta) < 2.0**11)) > 700
    K = np.exp(-4 * cdist(samples.X, samples.X, "sqeuclidean")).astype(np.float32)
    y = np.where(class_indices[samples.indices] == 0, 1.0, -1.0)
    assert abs(beta.sum()) < 1e-6
    assert compute_kkt_gap(K, y, beta, np.full(len(y), 2.0**11)) <= 1.01 * TOL


@pytest.mark.parametrize("seed", range(15))
def test_train_path_satisfies_kkt_conditions_of_regression(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rng.integers(5, 400), rng.integers(1, 10)))
    y = np.sin(3 * X[:, 0]) + rng.normal(0, 0.3, len(X))
    weights = rng.uniform(0.2, 3, len(X))
    C, gamma = 2.0 ** rng.uniform([-5, -15], [13, 3], (12, 2)).T
    epsilon = rng.choice([0, 0.01, 0.3, 5], 12)
    candidates = Candidates(C, gamma, epsilon=epsilon)
    model = train_path(SortedSamples(X, y, weights), candidates, RESOURCES)
    assert model.converged.all()
    for path_index, index in enumerate(model.order):
        (beta,), _ = model.get_libsvm_coefficients(path_index)
        bounds = C[index] * weights
        K = np.exp(-gamma[index] * cdist(X, X, "sqeuclidean")).astype(np.float32)
        residuals = y - K @ beta
        up_gradient = residuals - np.where(beta >= 0, 1, -1) * epsilon[index]
        low_gradient = residuals - np.where(beta > 0, 1, -1) * epsilon[index]
        assert (abs(beta) <= bounds).all()
        assert abs(beta.sum()) <= 1e-9 * bounds.max()
        assert up_gradient[beta < bounds].max() - low_gradient[beta > -bounds].min() <= 1.01 * TOL


def test_kkt_check_detects_unconverged_solution():
    X, class_indices = load_two_enzyme_classes()
    samples = SortedSamples(X, class_indices, np.ones(len(X)))
    (beta,) = compute_betas(samples, np.array([2.0**9]), np.array([2.0**-7]), tol=0.5)
    K = np.exp(-(2.0**-7) * cdist(samples.X, samples.X, "sqeuclidean"))
    y = np.where(class_indices[samples.indices] == 0, 1.0, -1.0)
    assert compute_kkt_gap(K, y, beta, np.full(len(y), 2.0**9)) > 0.01


@requires_unfused_libsvm
@pytest.mark.parametrize("seed", range(40))
def test_reference_solutions_equal_libsvm_bit_for_bit(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(rng.integers(30, 200)) % rng.integers(2, 5)
    X = rng.normal(size=(len(y), 6)) / 3 + y[:, None] / 10
    weights = rng.uniform(0.1, 3, len(y)) if seed % 3 else np.ones(len(y))
    C, gamma = 2.0 ** rng.uniform([-5, -15], [10, 0 if seed % 4 == 0 else 7])
    kernel, degree, coef0 = ("poly", 3, 1.0) if seed % 4 == 0 else ("rbf", RBF, 0.0)
    shrinking = seed % 5 > 0
    svc = SVC(C=C, kernel=kernel, gamma=gamma, coef0=coef0, shrinking=shrinking)
    svc.set_params(class_weight="balanced", random_state=0).fit(X, y, weights)
    candidates = Candidates(
        np.array([C]), np.array([gamma]), degree, coef0, TOL, shrinking, svc.class_weight_
    )
    model = train_path(SortedSamples(X, y, weights), candidates, RESOURCES)
    model.replace_with_reference_solutions(np.ones((len(svc.intercept_), 1), bool), 10**7)
    coefficients, intercepts = model.get_libsvm_coefficients(0)
    np.testing.assert_array_equal(coefficients[:, coefficients.any(axis=0)], svc._dual_coef_)
    np.testing.assert_array_equal(intercepts, svc._intercept_)


@requires_unfused_libsvm
@pytest.mark.parametrize("seed", range(15))
def test_reference_regression_solutions_equal_libsvm_bit_for_bit(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(5, 150), 4))
    y = X[:, 0] + rng.normal(size=len(X))
    weights = rng.uniform(0.1, 3, len(y))
    C, gamma, epsilon = 2.0 ** rng.uniform([-5, -10, -8], [8, 3, 0])
    svr = SVR(C=C, gamma=gamma, epsilon=epsilon).fit(X, y, weights)
    candidates = Candidates(np.array([C]), np.array([gamma]), epsilon=np.array([epsilon]))
    model = train_path(SortedSamples(X, y, weights), candidates, RESOURCES)
    model.replace_with_reference_solutions(np.ones((1, 1), bool), 10**7)
    coefficients, intercepts = model.get_libsvm_coefficients(0)
    np.testing.assert_array_equal(coefficients[:, svr.support_], svr.dual_coef_)
    np.testing.assert_array_equal(intercepts, svr.intercept_)


def test_reference_solver_keeps_previous_solution_at_iteration_limit():
    X, y = make_noisy_data(100, 4, 0)
    candidates = Candidates(np.array([10.0]), np.array([1.0]))
    model = train_path(SortedSamples(X, y, np.ones(len(y))), candidates, RESOURCES)
    expected = model.get_libsvm_coefficients(0)[0]
    model.replace_with_reference_solutions(np.ones((1, 1), bool), max_iter=5)
    np.testing.assert_array_equal(model.get_libsvm_coefficients(0)[0], expected)
