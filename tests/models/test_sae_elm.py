import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import differential_evolution
from scipy.special import expit
from sklearn.linear_model import RidgeClassifier

from hpopt import ELMClassifier, HpoptError, SaEELMClassifier
from support.elm_problems import ACTIVATIONS, make_problem, make_targets


def compute_rmse(model, X, y):
    return np.sqrt(np.mean((model.decision_function(X) - make_targets(y)) ** 2))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_output_weights_and_loss_match_scikit_learn_ridge(activation):
    X, y = make_problem()
    model = SaEELMClassifier(6, activation=activation, generations=5, random_state=0).fit(X, y)
    H = model.hidden_outputs(X)
    ridge = RidgeClassifier(model.alpha, fit_intercept=False).fit(H, y)
    assert_allclose(model.decision_function(X), ridge.decision_function(H), atol=1e-9)
    assert model.loss_curve_[-1] == pytest.approx(compute_rmse(ridge, H, y))


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_evolution_improves_on_the_elm_with_the_same_seed(activation):
    X, y = make_problem()
    params = {"n_hidden": 4, "activation": activation, "random_state": 0}
    losses = SaEELMClassifier(**params).fit(X, y).loss_curve_
    assert losses[-1] < losses[0] <= compute_rmse(ELMClassifier(**params).fit(X, y), X, y)
    assert (np.diff(losses) <= 0).all()


def test_small_network_reaches_the_optimum_of_scipy_differential_evolution():
    X = np.random.default_rng(0).normal(size=(80, 3))
    y = np.digitize(X @ [1.0, -2.0, 0.5], [-1, 1])
    model = SaEELMClassifier(2, generations=120, tol=0, random_state=0).fit(X, y)
    inputs, targets = model.layer_.make_inputs(X), make_targets(y)

    def compute_loss(weights):
        H = expit(inputs @ weights.reshape(2, 4).T)
        output_weights = np.linalg.solve(H.T @ H + model.alpha * np.eye(2), H.T @ targets)
        return np.sqrt(np.mean((H @ output_weights - targets) ** 2))

    bounds = 2 * [(-1.5, 1.5), (-1.5, 1.5), (-1.5, 1.5), (-1, 1)]
    optimum = differential_evolution(compute_loss, bounds, rng=0).fun
    assert model.loss_curve_[0] > 1.03 * optimum
    assert model.loss_curve_[-1] == pytest.approx(optimum, rel=0.01)


@pytest.mark.parametrize(
    "params",
    [{"population_size": 5}, {"generations": -1}, {"population_size": 1000, "n_hidden": 10_000}],
)
def test_fit_error_names_invalid_parameter(params):
    with pytest.raises(HpoptError, match=f"{next(iter(params))}.* must be"):
        SaEELMClassifier(**params).fit(*make_problem())
