"""Cyclic coordinate descent for the elastic net, with the iterates of scikit-learn's solver.

It minimizes ½ ‖y - X w‖² + l1 ‖w‖₁ + ½ l2 ‖w‖² from w = 0, with scikit-learn's stopping rule and
gap safe screening (Ndiaye et al., 2017). A warm start would stop at a different point.
scikit-learn's own routine does not suit a thread: it emits warnings and cannot be cancelled.
"""

from typing import NamedTuple

import numpy as np

from hpopt.solvers.jit import jit

_EPSILON = float(np.finfo(float).eps)


class LeastSquaresData(NamedTuple):
    """The part of a problem that all penalties share.

    With `is_gram`, `basis` is XᵀX and the solver tracks Xᵀr for the residual r. Otherwise, `basis`
    is Xᵀ and it tracks r. In both cases, a step in w[j] subtracts a multiple of `basis[j]`.
    """

    is_gram: bool
    basis: np.ndarray
    initial_state: np.ndarray
    squared_norms: np.ndarray
    Xy: np.ndarray
    y_squared_norm: float


def prepare_data(X: np.ndarray, y: np.ndarray) -> LeastSquaresData:
    # A Gram update needs no dot product, so it is the faster one up to twice the length.
    is_gram = X.shape[1] <= 2 * len(X)
    Xy = y @ X
    basis, state = (X.T @ X, Xy) if is_gram else (X.T.copy(), y.copy())
    return LeastSquaresData(is_gram, basis, state, np.einsum("ij,ij->j", X, X), Xy, float(y @ y))


@jit
def solve_elastic_nets(
    data: LeastSquaresData,
    l1: np.ndarray,
    l2: np.ndarray,
    tol: float,
    max_iter: int,
    positive: bool,
    cancel_flag: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of shape (n_penalties, n_features), and which of them converged."""
    coefficients = np.zeros((len(l1), len(data.Xy)))
    converged = np.zeros(len(l1), np.bool_)
    for index in range(len(l1)):
        converged[index] = _solve_elastic_net(
            data, coefficients[index], l1[index], l2[index], tol, max_iter, positive, cancel_flag
        )
    return coefficients, converged


@jit
def _solve_elastic_net(
    data: LeastSquaresData,
    w: np.ndarray,
    l1: float,
    l2: float,
    tol: float,
    max_iter: int,
    positive: bool,
    cancel_flag: np.ndarray,
) -> bool:
    state = data.initial_state.copy()
    is_active = data.squared_norms > 0
    gradient = np.empty(len(w))
    max_step = max_weight = 0.0
    for iteration in range(max_iter + 1):
        if iteration > 0:
            max_step, max_weight = _update_coordinates(data, w, state, is_active, l1, l2, positive)
        is_stalled = max_weight == 0 or max_step <= tol * max_weight or is_active.sum() <= 1
        if is_stalled or iteration == max_iter:
            gap, dual_norm = _compute_duality_gap(data, w, state, gradient, l1, l2, positive)
            if gap <= tol * data.y_squared_norm:
                return True
            if l1 > 0:
                radius = np.sqrt(2 * (gap + 4 * _EPSILON * data.y_squared_norm)) / l1
                for j in range(len(w)):
                    margin = 1 - abs(gradient[j]) / max(l1, dual_norm)
                    if is_active[j] and margin > radius * np.sqrt(data.squared_norms[j] + l2):
                        is_active[j] = False
                        _set_coordinate(data.basis, w, state, j, 0.0)
        if cancel_flag[0]:
            break
    return False


@jit(fastmath={"reassoc", "contract"})
def _update_coordinates(
    data: LeastSquaresData,
    w: np.ndarray,
    state: np.ndarray,
    is_active: np.ndarray,
    l1: float,
    l2: float,
    positive: bool,
) -> tuple[float, float]:
    """Minimize over each active coordinate in turn. Return the largest step and weight."""
    basis, squared_norms = data.basis, data.squared_norms
    max_step = max_weight = 0.0
    for j in range(len(w)):
        if not is_active[j]:
            continue
        target = w[j] * squared_norms[j]
        if data.is_gram:
            target += state[j]
        else:
            for i in range(len(state)):
                target += basis[j, i] * state[i]
        value = np.copysign(max(abs(target) - l1, 0.0), target) / (squared_norms[j] + l2)
        if positive and target < 0:
            value = 0.0
        max_step = max(max_step, abs(value - w[j]))
        max_weight = max(max_weight, abs(value))
        _set_coordinate(basis, w, state, j, value)
    return max_step, max_weight


@jit(inline="always")
def _set_coordinate(
    basis: np.ndarray, w: np.ndarray, state: np.ndarray, j: int, value: float
) -> None:
    step = value - w[j]
    if step != 0:
        w[j] = value
        for i in range(len(state)):
            state[i] -= step * basis[j, i]


@jit
def _compute_duality_gap(
    data: LeastSquaresData,
    w: np.ndarray,
    state: np.ndarray,
    gradient: np.ndarray,
    l1: float,
    l2: float,
    positive: bool,
) -> tuple[float, float]:
    """Return the gap and the dual norm of `gradient`, which is set to Xᵀr - l2 w."""
    correlations = state if data.is_gram else data.basis @ state
    residual_dot_y = data.y_squared_norm - data.Xy @ w
    quadratic_term = residual_dot_y - correlations @ w + l2 * (w @ w)
    if l1 == 0:
        conjugate = (correlations @ correlations) / (2 * l2)
        return quadratic_term - l2 * (w @ w) / 2 - residual_dot_y + conjugate, 0.0
    dual_norm, l1_norm = -np.inf, 0.0
    for j in range(len(w)):
        gradient[j] = correlations[j] - l2 * w[j]
        dual_norm = max(dual_norm, gradient[j] if positive else abs(gradient[j]))
        l1_norm += abs(w[j])
    scale = l1 / dual_norm if dual_norm > l1 else 1.0
    gap = (1 + scale**2) * quadratic_term / 2 + l1 * l1_norm - scale * residual_dot_y
    return gap, dual_norm
