"""L-BFGS for many logistic regressions at once, with the iterates of scikit-learn's solver.

scikit-learn runs SciPy's L-BFGS-B from zero and stops at a loose tolerance, so its model is not the
optimum that a warm-started path would find. Without bounds, L-BFGS-B equals the two-loop recursion
(Nocedal, 1980). Here all penalties advance together and share each pass over the samples.
"""

import numpy as np

from hpopt.solvers.jit import jit
from hpopt.solvers.linear.line_search import (
    ACCEPTED,
    FAILED,
    SEARCH_DTYPE,
    advance_search,
    start_search,
)
from hpopt.solvers.linear.logistic_loss import LogisticData, compute_loss_gradients

_HISTORY_SIZE = 10
_MAX_EVALUATIONS = 15_000
_MIN_RELATIVE_DECREASE = 64 * float(np.finfo(float).eps)


@jit
def solve_logistic_regressions(
    data: LogisticData, penalties: np.ndarray, tol: float, max_iter: int, cancel_flag: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize the loss for each penalty.

    Returns
    -------
    points : ndarray of shape (n_models, n_outputs * n_columns)
    iteration_counts : ndarray of shape (n_models,)
        `max_iter` for a model that did not converge.
    """
    n_models, size = len(penalties), len(data.indicators) * data.X.shape[1]
    points, directions = np.zeros((n_models, size)), np.empty((n_models, size))
    # At zero, the loss does not depend on the penalty.
    initial_losses, initial_gradients = compute_loss_gradients(data, points[:1], penalties)
    gradients = np.empty((n_models, size))
    steps = np.empty((n_models, _HISTORY_SIZE, size))
    gradient_changes = np.empty((n_models, _HISTORY_SIZE, size))
    curvatures = np.empty((n_models, _HISTORY_SIZE))
    searches = np.empty(n_models, SEARCH_DTYPE)
    iteration_counts = np.zeros(n_models, np.int64)
    if _compute_max_norm(initial_gradients[0]) <= tol:
        return points, iteration_counts
    squared_norm = _compute_dot(initial_gradients[0], initial_gradients[0])
    for model in range(n_models):
        for j in range(size):
            gradients[model, j] = initial_gradients[0, j]
            directions[model, j] = -initial_gradients[0, j]
        start_search(searches[model], initial_losses[0], -squared_norm, squared_norm**-0.5)

    active, active_count = np.arange(n_models), n_models
    trials, trial_penalties = np.empty((n_models, size)), np.empty(n_models)
    for _ in range(_MAX_EVALUATIONS - 1):
        if active_count == 0 or cancel_flag[0]:
            break
        for index in range(active_count):
            model = active[index]
            trial_penalties[index], step = penalties[model], searches[model].step
            for j in range(size):
                trials[index, j] = points[model, j] + step * directions[model, j]
        losses, new_gradients = compute_loss_gradients(data, trials[:active_count], trial_penalties)
        active_count = 0
        for index, loss in enumerate(losses):
            model = active[index]
            search, gradient, direction = searches[model], new_gradients[index], directions[model]
            slope = _compute_dot(gradient, direction)
            status = advance_search(search, loss, slope)
            if status == FAILED:
                iteration_counts[model] = max_iter
                continue
            if status == ACCEPTED:
                slot = iteration_counts[model] % _HISTORY_SIZE
                iteration_counts[model] += 1
                count, previous_loss = iteration_counts[model], search.origin[1]
                curvatures[model, slot] = (slope - search.origin[2]) * search.step
                for j in range(size):
                    steps[model, slot, j] = search.step * direction[j]
                    gradient_changes[model, slot, j] = gradient[j] - gradients[model, j]
                    points[model, j], gradients[model, j] = trials[index, j], gradient[j]
                min_decrease = _MIN_RELATIVE_DECREASE * max(previous_loss, 1.0)
                is_stalled = previous_loss - loss <= min_decrease
                if count >= max_iter or is_stalled or _compute_max_norm(gradient) <= tol:
                    continue
                history = steps[model], gradient_changes[model], curvatures[model]
                _compute_direction(history, count, gradient, direction)
                start_search(search, loss, _compute_dot(gradient, direction), 1.0)
            active[active_count] = model
            active_count += 1
    for index in range(active_count):
        iteration_counts[active[index]] = max_iter
    return points, iteration_counts


@jit(fastmath={"contract"})
def _compute_direction(
    history: tuple[np.ndarray, np.ndarray, np.ndarray],
    iteration_count: int,
    gradient: np.ndarray,
    direction: np.ndarray,
) -> None:
    """Set `direction` by the two-loop recursion. `history` has ring buffers of s, y and sᵀy."""
    steps, changes, curvatures = history
    oldest = max(0, iteration_count - _HISTORY_SIZE)
    factors = np.empty(_HISTORY_SIZE)
    for j in range(len(direction)):
        direction[j] = -gradient[j]
    for iteration in range(iteration_count - 1, oldest - 1, -1):
        slot = iteration % _HISTORY_SIZE
        factor = factors[slot] = _compute_dot(steps[slot], direction) / curvatures[slot]
        for j in range(len(direction)):
            direction[j] -= factor * changes[slot, j]
    newest = (iteration_count - 1) % _HISTORY_SIZE
    scale = curvatures[newest] / _compute_dot(changes[newest], changes[newest])
    for j in range(len(direction)):
        direction[j] *= scale
    for iteration in range(oldest, iteration_count):
        slot = iteration % _HISTORY_SIZE
        factor = factors[slot] - _compute_dot(changes[slot], direction) / curvatures[slot]
        for j in range(len(direction)):
            direction[j] += factor * steps[slot, j]


@jit(fastmath={"reassoc", "contract"})
def _compute_dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for j in range(len(left)):
        total += left[j] * right[j]
    return total


@jit
def _compute_max_norm(vector: np.ndarray) -> float:
    norm = 0.0
    for value in vector:
        norm = max(norm, abs(value))
    return norm
