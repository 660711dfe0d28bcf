"""The dual problem of a support vector machine, solved by decomposition.

With kernel matrix K, signs y = ±1 and beta = y * alpha, the problem is

    maximize  p' beta - beta' K beta / 2
    subject to  sum(beta) = 0,  lower <= beta <= upper,

where each variable's bounds are 0 and y * C * weight. For a pair of classes, y is the label and
p = y. For epsilon-insensitive regression, p = target - y * epsilon, and y may change where beta is
0. That takes one variable per sample, where LIBSVM has one for each sign.

The gradient is g = p - K beta. In the terms of Fan, Chen and Lin (2005), I_up holds the variables
that can increase and I_low those that can decrease. The KKT gap is max(g[I_up]) - min(g[I_low]). As
in LIBSVM, the problem is solved once that gap is below `tol`.

Each outer iteration optimizes a working set and then updates g in float64. Cost is measured in
operations (roughly CPU cycles), never in time or cache misses, so that results are reproducible.
"""

from typing import Any, NamedTuple

import numpy as np

from hpopt.solvers.svm.kernels import SCRATCH_ROW_COUNT, Kernel, get_row_offset, subtract_rows
from hpopt.solvers.svm.linking import jit_helper
from hpopt.solvers.svm.newton import NewtonState, run_newton
from hpopt.solvers.svm.simd import (
    LANES,
    Pointer,
    load,
    maximum,
    minimum,
    offset_pointer,
    pad_length,
    reduce_max,
    reduce_min,
    reduce_sum,
    store,
    to_float32x8,
    to_float64x8,
    where,
)
from hpopt.solvers.svm.smo import MASK_PENALTY, WorkingSet, run_smo, set_beta

MAX_UNDECOMPOSED_SIZE = 2048
"""The largest problem whose working set may hold every variable."""
_MAX_WORKING_SET_SIZE = 8192
_MIN_OPERATIONS_PER_ITERATION = 200_000_000
_GAP_REDUCTION_PER_ITERATION = 0.05  # below this, the variables outside the working set dominate
# Newton steps begin when the cost of SMO so far, divided by their estimated cost, reaches 1.
_COST_RATIO_IF_NEWTON_PREFERRED = 0.7
_COST_RATIO_AFTER_NEWTON = 0.5


class DualState(NamedTuple):
    """The variables of the dual problem. Padding variables have both bounds at 0."""

    beta: Pointer
    linear_term: Pointer
    gradient: Pointer
    lower: Pointer
    upper: Pointer
    diagonal: Pointer
    violation: Pointer
    """Scratch: the KKT violation of each variable in I_up, then of each in I_low."""
    pending_row_offsets: Pointer
    pending_deltas: Pointer
    """With `pending_row_offsets`, the kernel rows not yet subtracted from the gradient."""


class Workspace(NamedTuple):
    dual: DualState
    working_set: WorkingSet
    newton_state: NewtonState
    cancel_flag: Pointer


@jit_helper
def get_working_set_capacity(n_variables: int) -> int:
    """Return the size limit. Convergence is slow unless all free variables fit within it."""
    capacity = min(max(2 * n_variables // 5, MAX_UNDECOMPOSED_SIZE), _MAX_WORKING_SET_SIZE)
    return min(n_variables, capacity)


@jit_helper
def update_gradient(
    kernel: Kernel, dual: DualState, variables: Pointer, deltas: Pointer, count: int
) -> None:
    """Update the gradient for a change of `deltas` in beta at the indices `variables`."""
    row_offsets, weights = dual.pending_row_offsets, dual.pending_deltas
    pending_count = 0
    for t in range(count):
        if deltas[t] != 0:
            variable: Any = np.int64(variables[t])  # int32 would compile the callees again
            row_offsets[pending_count] = get_row_offset(kernel, variable)
            weights[pending_count] = deltas[t]
            pending_count += 1
        if pending_count == SCRATCH_ROW_COUNT or (pending_count > 0 and t == count - 1):
            for unused in range(pending_count, SCRATCH_ROW_COUNT):
                row_offsets[unused] = row_offsets[0]
                weights[unused] = 0.0
            values = kernel.cache.values
            subtract_rows(dual.gradient, kernel.n_variables, values, row_offsets, weights)
            pending_count = 0


@jit_helper
def _compute_kkt_gap(
    dual: DualState, n_variables: int, sign_change_cost: float, bound_tolerance: float
) -> tuple[float, float, int]:
    """Compute the maximal KKT violation of the dual problem.

    Variables within `bound_tolerance` of a bound are treated as bounded.

    Returns
    -------
    gap : float
        max(g[I_up]) - min(g[I_low]).
    intercept : float
        Mean gradient of the free variables, or the midpoint of the gap if there are none.
    free_count : int
    """
    up_maxima = to_float64x8(-MASK_PENALTY)
    low_minima = to_float64x8(MASK_PENALTY)
    free_sums = free_counts = zeros = to_float64x8(0.0)
    for t in range(0, n_variables, LANES):
        beta, gradient = load(dual.beta, t), load(dual.gradient, t)
        lower, upper = load(dual.lower, t), load(dual.upper, t)
        upper_slack, lower_slack = upper - beta, beta - lower
        up_cost = where(lower < 0.0, zeros + sign_change_cost, MASK_PENALTY)
        low_cost = where(upper > 0.0, zeros + sign_change_cost, MASK_PENALTY)
        up_values = gradient - where(upper_slack > bound_tolerance, zeros, up_cost)
        low_values = gradient + where(lower_slack > bound_tolerance, zeros, low_cost)
        up_maxima, low_minima = maximum(up_values, up_maxima), minimum(low_values, low_minima)
        is_free = where(minimum(upper_slack, lower_slack) > bound_tolerance, to_float64x8(1.0), 0.0)
        free_sums = free_sums + is_free * gradient
        free_counts = free_counts + is_free
    up_max, low_min = reduce_max(up_maxima), reduce_min(low_minima)
    free_sum, free_count = reduce_sum(free_sums), reduce_sum(free_counts)
    # Without free variables, free_sum is 0, or NaN if the gradient is not finite.
    intercept = free_sum / free_count if free_count else (up_max + low_min) / 2 + free_sum
    return up_max - low_min, intercept, int(free_count)


@jit_helper
def _update_signs(
    dual: DualState, n_variables: int, sign_change_cost: float, intercept: float
) -> None:
    """Give each regression variable at 0 the sign of its residual."""
    for t in range(0, n_variables, LANES):
        beta, gradient = load(dual.beta, t), load(dual.gradient, t)
        lower, upper = load(dual.lower, t), load(dual.upper, t)
        signs = where(upper > 0.0, to_float64x8(1.0), -1.0)
        signed_residuals = (gradient - intercept) * signs + sign_change_cost / 2
        is_flipped = where(beta * signs > 0.0, to_float64x8(0.0), signed_residuals) < 0.0
        change = where(is_flipped, signs * sign_change_cost, 0.0)
        store(dual.gradient, t, gradient + change)
        store(dual.linear_term, t, load(dual.linear_term, t) + change)
        store(dual.lower, t, where(is_flipped, upper * -1.0, lower))
        store(dual.upper, t, where(is_flipped, lower * -1.0, upper))


@jit_helper
def _mark_top_violators(violation: Pointer, n_variables: int, quota: int, gap: float) -> None:
    """Set about `quota` of the largest violations, including the maximum, to `MASK_PENALTY`."""
    low, high = -4 * gap, 2 * gap
    marked_count = 0
    for _ in range(20):
        threshold = np.float64(np.float32((low + high) / 2))
        counts = to_float32x8(0.0)
        for t in range(0, n_variables, LANES):
            counts = counts + where(load(violation, t) > threshold, to_float32x8(1.0), 0.0)
        if reduce_sum(counts) > quota:
            low = threshold
        else:
            high = threshold
            marked_count = int(reduce_sum(counts))
            if marked_count > 0.8 * quota:
                break
    for t in range(n_variables):
        if violation[t] > low and (violation[t] > high or marked_count < quota):
            marked_count += violation[t] <= high
            violation[t] = MASK_PENALTY


@jit_helper
def _select_working_set(
    workspace: Workspace,
    n_variables: int,
    gap: float,
    intercept: float,
    free_count: int,
) -> int:
    """List the free variables and the top violators in the working set. Return their count."""
    dual, selected = workspace.dual, workspace.working_set.variables
    capacity = get_working_set_capacity(n_variables)
    quota = 32 + free_count // 4
    if n_variables <= min(capacity, 1.5 * (free_count + 2 * quota)):
        for t in range(n_variables):
            selected[t] = t
        return n_variables
    # If they do not all fit, free variables are selected by their violation like the others.
    exceeds_capacity = free_count + 64 > capacity
    free_slack = np.inf if exceeds_capacity else 0.0
    up_violation = dual.violation
    low_violation = offset_pointer(dual.violation, pad_length(n_variables))
    zeros = to_float64x8(0.0)
    for t in range(0, n_variables, LANES):
        beta = load(dual.beta, t)
        gradient = load(dual.gradient, t) - intercept
        upper_slack, lower_slack = load(dual.upper, t) - beta, beta - load(dual.lower, t)
        is_up = where(lower_slack > free_slack, zeros, upper_slack) > 0.0
        is_low = where(upper_slack > free_slack, zeros, lower_slack) > 0.0
        store(up_violation, t, where(is_up, gradient, -MASK_PENALTY))
        store(low_violation, t, where(is_low, gradient * -1, -MASK_PENALTY))
    quota = capacity // 4 if exceeds_capacity else min(quota, (capacity - free_count) // 2)
    for violation in (up_violation, low_violation):
        _mark_top_violators(violation, n_variables, quota, gap)
    size = 0
    for t in range(n_variables):
        selected[size] = t
        is_free = min(dual.upper[t] - dual.beta[t], dual.beta[t] - dual.lower[t]) > free_slack
        size += is_free | (max(up_violation[t], low_violation[t]) > MASK_PENALTY / 2)
    return size


@jit_helper
def _gather_working_set(
    kernel: Kernel, dual: DualState, working_set: WorkingSet, size: int, intercept: float
) -> None:
    is_complete = size == kernel.n_variables
    for s in range(pad_length(size)):
        t = working_set.variables[s] if s < size else kernel.n_variables
        working_set.lower[s], working_set.upper[s] = dual.lower[t], dual.upper[t]
        working_set.gradient[s] = dual.gradient[t] - intercept
        working_set.half_diagonal[s] = dual.diagonal[t] / 2
        working_set.row_offsets[s] = kernel.cache.row_offsets[t] if is_complete else -1
        set_beta(working_set, s, dual.beta[t])


@jit_helper
def _scatter_working_set(
    kernel: Kernel, dual: DualState, working_set: WorkingSet, size: int
) -> None:
    deltas = working_set.lower  # no longer needed
    for s in range(size):
        t = working_set.variables[s]
        deltas[s] = working_set.beta[s] - dual.beta[t]
        dual.beta[t] = working_set.beta[s]
    update_gradient(kernel, dual, working_set.variables, deltas, size)


@jit_helper
def _estimate_newton_cost(working_set: WorkingSet, size: int) -> float:
    free_counts = to_float32x8(0.0)
    for t in range(0, size, LANES):
        masks = load(working_set.upper_bound_mask, t) + load(working_set.lower_bound_mask, t)
        free_counts = free_counts + where(masks > 0.0, to_float32x8(0.0), 1.0)
    free_count = np.float64(reduce_sum(free_counts))
    return free_count * free_count * (free_count + 100) / 16 + 40 * size + 4000


@jit_helper
def solve_dual(
    kernel: Kernel, workspace: Workspace, sign_change_cost: float, tol: float, prefer_newton: bool
) -> tuple[float, float, bool, bool]:
    """Solve the dual problem, starting from the beta and the gradient in `workspace.dual`.

    `sign_change_cost` is the jump in the gradient at beta = 0: 2 * epsilon for regression, and
    `MASK_PENALTY` for classification.

    Returns
    -------
    intercept : float
    intercept_radius : float
        Without free variables, every intercept within this distance is optimal.
    converged : bool
    used_newton : bool
        Pass it as `prefer_newton` for a similar problem, to switch to Newton steps sooner.
    """
    dual, working_set = workspace.dual, workspace.working_set
    n_variables = kernel.n_variables
    operation_count = 0
    max_operations = 200_000_000 + 3000 * n_variables * n_variables
    is_regression = sign_change_cost < MASK_PENALTY
    used_newton = is_monotone = False
    smo_cost_ratio = _COST_RATIO_IF_NEWTON_PREFERRED if prefer_newton else 0.0
    while True:
        gap, intercept, free_count = _compute_kkt_gap(dual, n_variables, sign_change_cost, 0.0)
        if not gap >= tol or operation_count > max_operations or workspace.cancel_flag[0]:
            break
        if is_regression:
            _update_signs(dual, n_variables, sign_change_cost, intercept)
        size = _select_working_set(workspace, n_variables, gap, intercept, free_count)
        _gather_working_set(kernel, dual, working_set, size, intercept)
        is_whole_problem = size == n_variables and not is_regression
        reduction = 1e-5 if is_whole_problem else _GAP_REDUCTION_PER_ITERATION
        inner_tol = max(0.9 * tol, gap * reduction)
        step_cost = 100 + size + size * size // 2048  # long rows miss the CPU cache
        max_steps = 8 + size // 8
        iteration_limit = operation_count + _MIN_OPERATIONS_PER_ITERATION + size**3
        while operation_count < iteration_limit and not workspace.cancel_flag[0]:
            step_count = run_smo(kernel, working_set, size, inner_tol, max_steps)
            operation_count += step_count * step_cost
            if step_count < max_steps:
                break
            smo_cost_ratio += step_count * step_cost / _estimate_newton_cost(working_set, size)
            if smo_cost_ratio >= 1:
                remaining = iteration_limit - operation_count
                newton_operations, is_monotone = run_newton(
                    kernel,
                    working_set,
                    size,
                    workspace.newton_state,
                    inner_tol,
                    remaining,
                    is_monotone,
                )
                operation_count += newton_operations
                smo_cost_ratio = _COST_RATIO_AFTER_NEWTON
                used_newton = True
        _scatter_working_set(kernel, dual, working_set, size)
        operation_count += (size + 100) * n_variables // 4
    # Rounding can leave a variable just inside its bound, and it must not set the intercept.
    max_squares = to_float64x8(0.0)
    for t in range(0, n_variables, LANES):
        max_squares = maximum(max_squares, load(dual.beta, t) * load(dual.beta, t))
    bound_tolerance = 1e-9 * np.sqrt(reduce_max(max_squares))
    final_gap, intercept, _ = _compute_kkt_gap(dual, n_variables, sign_change_cost, bound_tolerance)
    converged = gap < tol and abs(intercept) < MASK_PENALTY / 4
    return intercept, max(-final_gap / 2, 0.0), converged, used_newton
