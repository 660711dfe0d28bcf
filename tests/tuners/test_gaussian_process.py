import numpy as np
import pytest
from scipy import integrate, optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern

from hpopt.tuners.gaussian_process import GaussianProcess, compute_log_expected_improvement

INPUT_INDICES = np.array([0, 1, 1, 2])
X, X_TEST = np.random.default_rng(0).random((2, 30, 4))
Y = np.sin(6 * X[:, 0]) + X[:, 1] + np.random.default_rng(1).normal(0, 0.05, 30)


@pytest.fixture
def model():
    model = GaussianProcess(INPUT_INDICES, 3, np.zeros(4, bool))
    model.fit(X, Y)
    return model


def fit_reference(theta):
    signal, noise = np.exp(theta[-2:])
    kernel = ConstantKernel(signal) * Matern(np.exp(theta[INPUT_INDICES]), nu=2.5) + 1
    return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(X, Y)


def test_predict_matches_scikit_learn(model):
    mean, std = fit_reference(model.theta).predict(X_TEST, return_std=True)
    posterior = model.predict(X_TEST)
    assert posterior.mean == pytest.approx(mean)
    assert posterior.variance == pytest.approx(std**2)


def test_predict_interpolates_despite_prior_mean():
    model = GaussianProcess(INPUT_INDICES, 3, np.ones(4, bool))
    model.fit(X, Y)
    assert model.predict(X).mean == pytest.approx(Y, abs=0.1)


def test_condition_on_mean_gives_conditional_variance(model):
    _, covariance = fit_reference(model.theta).predict(X_TEST, return_cov=True)
    cross = covariance[:, [3, 7]]
    expected = np.diag(covariance - cross @ np.linalg.solve(cross[[3, 7]], cross.T))
    posterior = model.condition_on_mean(model.condition_on_mean(model.predict(X_TEST), 3), 7)
    assert posterior.variance == pytest.approx(expected, abs=1e-5)  # The jitter is 1e-6.


def test_loss_gradient_matches_finite_differences(model):
    theta = np.array([-1.0, 0.3, 0.5, 0.4, -3.0])
    expected = optimize.approx_fprime(theta, lambda t: model.compute_loss(t, X, Y)[0], 1e-6)
    assert model.compute_loss(theta, X, Y)[1] == pytest.approx(expected, rel=1e-4)


def test_fit_gives_irrelevant_input_longest_length_scale(model):
    assert model.theta[:3].argsort().tolist() == [0, 1, 2]


@pytest.mark.parametrize("mean", [-20, -3, 0, 0.5, 1, 4, 80])
def test_log_expected_improvement_matches_quadrature(mean):
    density = stats.norm(mean, 2).pdf
    expected, _ = integrate.quad(lambda f: (f - 1) * density(f), 1, max(mean, 1) + 20, epsabs=0)
    actual = compute_log_expected_improvement(np.array([mean]), np.array([4.0]), 1)
    assert actual.item() == pytest.approx(np.log(expected))


def test_log_expected_improvement_is_finite_and_increasing_in_far_tail():
    values = compute_log_expected_improvement(-np.geomspace(1e9, 1, 50), np.ones(50), 0)
    assert np.isfinite(values).all()
    assert (np.diff(values) > 0).all()
