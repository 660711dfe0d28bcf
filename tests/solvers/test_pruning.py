import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from sklearn.linear_model import lars_path

from hpopt import ELMClassifier, OPELMClassifier
from hpopt.solvers.pruning import rank_nodes
from support.elm_problems import ACTIVATIONS, make_problem, make_targets


def compute_unpruned_outputs(model, X, y):
    return ELMClassifier(**model.get_params()).fit(X, y).hidden_outputs(X)


@pytest.mark.parametrize("seed", range(8))
def test_single_output_ranking_matches_lars(seed):
    rng = np.random.default_rng(seed)
    H = rng.normal(size=(200, 12)) * rng.uniform(0.1, 10, 12)
    t = H @ rng.normal(size=12) + 5 * rng.normal(size=200)
    _, order, path = lars_path(H / np.linalg.norm(H, axis=0), t, method="lar")
    # lars_path deviates from LARS if a coefficient changes sign, so check that none does.
    assert (path[:, 1:] * path[:, :-1] >= 0).all()
    assert_array_equal(rank_nodes(H.T @ H, H.T @ t[:, None], 0)[0], order)


def rank_by_root_finding(H, T):
    H = H / np.linalg.norm(H, axis=0)
    estimate = np.zeros_like(T)
    order = [np.linalg.norm(H.T @ T, axis=1).argmax()]

    def compute_correlation_gap(step, node):
        residuals = T - estimate - step * direction
        return np.linalg.norm(H[:, node] @ residuals) - np.linalg.norm(H[:, order[0]] @ residuals)

    while unranked := set(range(H.shape[1])) - set(order):
        direction = H[:, order] @ np.linalg.lstsq(H[:, order], T)[0] - estimate
        step, node = min(
            (brentq(compute_correlation_gap, 0, 1, args=(node,)), node) for node in unranked
        )
        estimate += step * direction
        order.append(node)
    return order


@pytest.mark.parametrize("activation", ["sigmoid", "gaussian"])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_multi_output_ranking_matches_mrsr_definition(activation, n_classes):
    X, y = make_problem(n_classes=n_classes)
    model = OPELMClassifier(25, activation=activation, alpha=0, random_state=0).fit(X, y)
    expected = rank_by_root_finding(compute_unpruned_outputs(model, X, y), make_targets(y))
    assert_array_equal(model.ranking_, expected)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize(("alpha", "costs"), [(0, [1, 1, 1]), (0.5, [3, 1, 0.5])])
def test_press_matches_explicit_leave_one_out(activation, alpha, costs):
    X, y = make_problem(40)
    model = OPELMClassifier(
        20, activation=activation, alpha=alpha, class_weight=dict(enumerate(costs)), random_state=0
    ).fit(X, y)
    sqrt_weight = np.sqrt(costs)[y, None]
    H, T = (
        sqrt_weight * compute_unpruned_outputs(model, X, y)[:, model.ranking_],
        sqrt_weight * make_targets(y),
    )

    def solve_ridge(width, mask):
        A = H[mask, :width]
        return np.linalg.solve(A.T @ A + alpha * np.eye(width), A.T @ T[mask])

    rank = 13 if (activation, alpha) == ("linear", 0) else 20
    expected = [
        sum(np.mean((T[i] - H[i, :k] @ solve_ridge(k, np.arange(40) != i)) ** 2) for i in range(40))
        for k in range(1, rank + 1)
    ]
    assert_allclose(model.loo_errors_, expected / np.sum(sqrt_weight**2), rtol=1e-7)
    n_selected = np.argmin(expected) + 1
    assert_array_equal(model.kept_nodes_, model.ranking_[:n_selected])
    assert_allclose(model.output_weights_, solve_ridge(n_selected, slice(None)), atol=1e-7)


def test_press_accumulates_over_blocks():
    X, y = make_problem(4500)
    model = OPELMClassifier(15, alpha=0, random_state=0).fit(X, y)
    Q, T = np.linalg.qr(model.hidden_outputs(X))[0], make_targets(y)
    residuals = (T - Q @ (Q.T @ T)) / (1 - np.sum(Q * Q, axis=1, keepdims=True))
    assert model.loo_errors_.min() == pytest.approx(np.mean(residuals**2), rel=1e-9)


@pytest.mark.parametrize("activation", ["sigmoid", "gaussian"])
def test_press_is_finite_at_unit_leverage(activation):
    X, y = make_problem(30)
    model = OPELMClassifier(200, activation=activation, alpha=0, random_state=0).fit(X, y)
    assert_array_equal(np.sort(model.ranking_), np.arange(200))
    assert len(model.loo_errors_) == 30
    assert model.loo_errors_[-1] == pytest.approx(1)
    assert np.isfinite(model.loo_errors_).all()
    assert len(model.kept_nodes_) < 30
