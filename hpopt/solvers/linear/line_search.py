"""The line search of Moré and Thuente (1994) for convex functions, as L-BFGS-B configures it.

A point is a tuple of the step length, the function's value and its slope along the direction.
"""

from typing import Any

import numpy as np

from hpopt.solvers.jit import jit

type Point = tuple[float, float, float]

ACCEPTED, CONTINUING, FAILED = range(3)
SEARCH_DTYPE = np.dtype(
    [
        ("step", float),
        ("origin", float, 3),
        ("best", float, 3),
        ("other", float, 3),  # the end of the bracket that is not `best`
        ("width", float),
        ("previous_width", float),
        ("is_bracketed", bool),
        ("is_first_stage", bool),
        ("evaluation_count", np.int64),
    ],
    align=True,
)
"""The state of one search. The caller evaluates the function at `step`."""

_SUFFICIENT_DECREASE = 1e-3
_CURVATURE = 0.9
_MIN_RELATIVE_WIDTH = 0.1
_MAX_STEP = 1e10
_MAX_EVALUATIONS = 50


@jit
def start_search(search: Any, value: float, slope: float, step: float) -> None:
    search.step = step
    for point in search.origin, search.best, search.other:
        _store_point(point, (0.0, value, slope))
    search.width, search.previous_width = _MAX_STEP, 2 * _MAX_STEP
    search.is_bracketed, search.is_first_stage = False, True
    search.evaluation_count = 0


@jit
def advance_search(search: Any, value: float, slope: float) -> int:
    """Accept `search.step`, replace it by the next step to evaluate, or fail."""
    step = search.step
    decrease_slope = _SUFFICIENT_DECREASE * search.origin[2]
    has_decreased = value <= search.origin[1] + step * decrease_slope
    if has_decreased and abs(slope) <= -_CURVATURE * search.origin[2]:
        return ACCEPTED
    if has_decreased and slope >= 0:
        search.is_first_stage = False
    # The first stage minimizes the function minus its sufficient decrease.
    is_modified = search.is_first_stage and value <= search.best[1] and not has_decreased
    shift = decrease_slope if is_modified else 0.0
    best = search.best[0], search.best[1] - search.best[0] * shift, search.best[2] - shift
    trial = step, value - step * shift, slope - shift

    if trial[1] > best[1]:
        next_step = _interpolate_higher_point(best, trial)
        _store_point(search.other, (step, value, slope))
        search.is_bracketed = True
    else:
        if trial[2] * best[2] < 0:
            cubic, secant = _minimize_cubic(trial, best), _solve_secant(trial, best)
            next_step = cubic if abs(cubic - step) > abs(secant - step) else secant
            _store_point(search.other, (search.best[0], search.best[1], search.best[2]))
            search.is_bracketed = True
        elif abs(trial[2]) < abs(best[2]):
            next_step = _extrapolate_step(search, best, trial)
        else:  # only rounding makes a convex function steeper
            return FAILED
        _store_point(search.best, (step, value, slope))

    if search.is_bracketed:
        low, high = min(search.best[0], search.other[0]), max(search.best[0], search.other[0])
        if high - low >= 0.66 * search.previous_width:
            next_step = (low + high) / 2
        search.previous_width, search.width = search.width, high - low
        if not low < next_step < high or high - low <= _MIN_RELATIVE_WIDTH * high:
            return FAILED
    search.step = next_step
    search.evaluation_count += 1
    is_valid = 0 < next_step < _MAX_STEP and search.evaluation_count < _MAX_EVALUATIONS
    return CONTINUING if is_valid else FAILED


@jit
def _interpolate_higher_point(best: Point, trial: Point) -> float:
    length = trial[0] - best[0]
    cubic = _minimize_cubic(best, trial)
    quadratic = best[0] + best[2] / ((best[1] - trial[1]) / length + best[2]) / 2 * length
    return cubic if abs(cubic - best[0]) <= abs(quadratic - best[0]) else (cubic + quadratic) / 2


@jit
def _extrapolate_step(search: Any, best: Point, trial: Point) -> float:
    step, length = trial[0], trial[0] - best[0]
    limit = search.other[0] if search.is_bracketed else step + 4 * length
    cubic, secant = _minimize_cubic(trial, best), _solve_secant(trial, best)
    if not (cubic - step) * length > 0:  # the cubic has no minimum beyond `step`
        cubic = limit
    is_cubic_nearer = abs(cubic - step) < abs(secant - step)
    if search.is_bracketed:
        next_step = cubic if is_cubic_nearer else secant
        limit = step + 0.66 * (limit - step)
        return min(limit, next_step) if length > 0 else max(limit, next_step)
    min_step = step + 1.1 * length if search.evaluation_count else 0.0
    return min(max(secant if is_cubic_nearer else cubic, min_step), limit)


@jit
def _minimize_cubic(start: Point, end: Point) -> float:
    """Return the minimizer of the cubic through two points, or NaN if it has none."""
    length = end[0] - start[0]
    theta = 3 * (start[1] - end[1]) / length + start[2] + end[2]
    gamma = np.copysign(np.sqrt(theta**2 - start[2] * end[2]), length)
    return start[0] + (gamma - start[2] + theta) / (2 * gamma - start[2] + end[2]) * length


@jit
def _solve_secant(start: Point, end: Point) -> float:
    return start[0] + start[2] / (start[2] - end[2]) * (end[0] - start[0])


@jit
def _store_point(destination: np.ndarray, point: Point) -> None:
    destination[0], destination[1], destination[2] = point
