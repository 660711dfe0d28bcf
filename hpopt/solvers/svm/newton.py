"""An active-set method on a working set, for large C and small gamma, where SMO converges slowly.

It takes Newton steps on the free variables. A variable that reaches a bound leaves the
factorization, and after each full step the worst violators of the KKT conditions enter it.
"""

import math
from typing import NamedTuple

from hpopt.solvers.svm.factor import (
    Factor,
    append_strip,
    remove_slot,
    solve_lower,
    solve_upper,
    subtract_column,
)
from hpopt.solvers.svm.kernels import SCRATCH_ROW_COUNT, Kernel, subtract_rows
from hpopt.solvers.svm.linking import jit_helper
from hpopt.solvers.svm.simd import (
    LANES,
    Pointer,
    fma,
    get_lane_indices,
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
from hpopt.solvers.svm.smo import MASK_PENALTY, WorkingSet, get_working_row, reduce_argmax, set_beta

_FLOAT32_ROUNDOFF = 2.0**-24
_SORT_RESOLUTION = 16
# A step moves one extra variable to its bound per this many blocking and factorized variables.
_BLOCKING_PER_EXTRA = 2
_ACTIVE_PER_EXTRA = 16


class NewtonState(NamedTuple):
    """`gradient` and `violation` are indexed like the working set, the other arrays by slot."""

    gradient: Pointer
    violation: Pointer
    slot_variables: Pointer
    """The index in the working set of each slot's variable."""
    max_delta: Pointer
    min_delta: Pointer
    delta: Pointer
    """The change in beta."""
    direction: Pointer
    step_limits: Pointer
    u: Pointer
    v: Pointer
    index_buffer: Pointer
    factor: Factor
    cancel_flag: Pointer


@jit_helper
def _factorize_slots(
    kernel: Kernel,
    working_set: WorkingSet,
    size: int,
    state: NewtonState,
    start: int,
    n_slots: int,
    ridge: float,
) -> bool:
    """Factorize the slots from `start`. Return whether the matrix is positive definite."""
    columns = state.factor.scratch
    for first in range(start, n_slots, LANES):
        count = min(LANES, n_slots - first)
        for r in range(first + LANES):
            store(columns, r * LANES, 0.0)
        for lane in range(count):
            row = get_working_row(kernel, working_set, size, state.slot_variables[first + lane])
            for r in range(first + count):
                columns[r * LANES + lane] = row[state.slot_variables[r]]
            diagonal = (first + lane) * LANES + lane
            columns[diagonal] += ridge * (columns[diagonal] + 1e-20)
        if state.cancel_flag[0] or not append_strip(state.factor, first, count):
            return False
    return True


@jit_helper
def _compute_direction(state: NewtonState, n_slots: int, imbalance: float) -> int:
    """Solve K x = g - λ with sum(x) = -imbalance. Return the number of variables in the factor.

    `state.u` and `state.v` are the forward substitutions of g and of 1.
    """
    u, v, x = state.u, state.v, state.direction
    pivots = state.factor.pivots
    uv = vv = active_counts = sums = to_float64x8(0.0)
    for t in range(0, n_slots, LANES):
        weighted = load(v, t) * load(pivots, t)
        uv, vv = fma(weighted, load(u, t), uv), fma(weighted, load(v, t), vv)
        active_counts = active_counts + where(load(pivots, t) > 0.0, to_float64x8(1.0), 0.0)
    active_count = reduce_sum(active_counts)
    if active_count >= 2:
        multiplier = (reduce_sum(uv) + imbalance) / reduce_sum(vv)
        for t in range(0, n_slots, LANES):
            store(u, t, fma(load(v, t), -multiplier, load(u, t)))
            store(x, t, load(u, t))
        solve_upper(state.factor, n_slots, x)
        for t in range(0, n_slots, LANES):
            sums = sums + load(x, t)
        rounding_error = (reduce_sum(sums) + imbalance) / active_count
        for t in range(0, n_slots, LANES):
            store(x, t, where(load(pivots, t) > 0.0, load(x, t) - rounding_error, 0.0))
    return int(active_count)


@jit_helper
def _compute_step_limits(state: NewtonState, n_slots: int) -> int:
    """Compute the step at which each variable reaches a bound. Return how many are below 1."""
    counts = to_float64x8(0.0)
    for t in range(0, n_slots, LANES):
        direction = load(state.direction, t)
        bound = where(direction > 0.0, load(state.max_delta, t), load(state.min_delta, t))
        slack = bound - load(state.delta, t)
        limits = where(direction * direction > 0.0, maximum(slack / direction, 0.0), 1.0)
        store(state.step_limits, t, limits)
        counts = counts + where(limits < 1.0, to_float64x8(1.0), 0.0)
    return int(reduce_sum(counts))


@jit_helper
def _pop_blocking_slot(state: NewtonState, n_slots: int) -> tuple[int, float]:
    """Return the slot with the smallest step limit and that limit, or (-1, 1) for a full step."""
    minima = to_float64x8(1.0)
    argminima = to_float64x8(-1.0)
    for t in range(0, n_slots, LANES):
        limits = load(state.step_limits, t)
        argminima = where(limits < minima, to_float64x8(get_lane_indices()) + t, argminima)
        minima = minimum(limits, minima)
    step = reduce_min(minima)
    slot = int(reduce_max(where(minima > step, to_float64x8(-1.0), argminima)))
    state.step_limits[max(slot, 0)] = 1.0
    return slot, step


@jit_helper
def _compute_delta(state: NewtonState, n_slots: int, is_monotone: bool) -> tuple[int, bool]:
    """Compute the `delta` that is optimal for the variables that it leaves free.

    Each step ends at the first bound. Unless `is_monotone`, the variables that would reach theirs
    next are moved there too, which saves most back substitutions but may lower the objective.

    Return the operation count, and whether sum(delta) = 0 was reached.
    """
    u, x, delta = state.u, state.direction, state.delta
    operation_count = 0
    imbalance = 0.0
    solve_lower(state.factor, n_slots, u, state.v)
    while not state.cancel_flag[0]:
        active_count = _compute_direction(state, n_slots, imbalance)
        if active_count < 2:
            break
        blocking_count = _compute_step_limits(state, n_slots)
        slot, step = _pop_blocking_slot(state, n_slots)
        for t in range(0, n_slots, LANES):
            store(delta, t, fma(load(x, t), step, load(delta, t)))
            store(u, t, load(u, t) * (1 - step))
        imbalance *= 1 - step
        operation_count += n_slots * (n_slots + 200) // 4
        if slot < 0:
            break
        extra_count = min(blocking_count // _BLOCKING_PER_EXTRA, active_count // _ACTIVE_PER_EXTRA)
        for index in range(1 if is_monotone else 1 + extra_count):
            if index > 0:
                slot, _ = _pop_blocking_slot(state, n_slots)
            bound = state.max_delta[slot] if x[slot] > 0 else state.min_delta[slot]
            if index > 0:
                subtract_column(state.factor, slot, bound - delta[slot], u)
                imbalance += bound - delta[slot]
                operation_count += (n_slots - slot) ** 2 // 4
            delta[slot] = bound
            remove_slot(state.factor, n_slots, slot, u, state.v)
    return operation_count, imbalance == 0


@jit_helper
def _apply_delta(
    kernel: Kernel, working_set: WorkingSet, size: int, state: NewtonState, n_slots: int
) -> tuple[int, float]:
    """Return the number of variables that changed, and the increase of the objective."""
    beta, lower, upper = working_set.beta, working_set.lower, working_set.upper
    row_offsets, weights = state.index_buffer, state.direction
    changed_count = 0
    gain = 0.0
    for slot in range(n_slots):
        t = state.slot_variables[slot]
        delta = state.delta[slot]
        if delta != 0:
            new_beta = upper[t] if delta >= state.max_delta[slot] else beta[t] + delta
            new_beta = lower[t] if delta <= state.min_delta[slot] else new_beta
            row_offsets[changed_count] = working_set.row_offsets[t]
            weights[changed_count] = new_beta - beta[t]
            set_beta(working_set, t, new_beta)
            changed_count += 1
            gain += delta * state.gradient[t] / 2
    for index in range(changed_count, changed_count + SCRATCH_ROW_COUNT):
        row_offsets[index] = row_offsets[0]
        weights[index] = 0.0
    for index in range(0, changed_count, SCRATCH_ROW_COUNT):
        offsets, block_weights = offset_pointer(row_offsets, index), offset_pointer(weights, index)
        subtract_rows(state.gradient, size, kernel.cache.values, offsets, block_weights)
    for slot in range(n_slots):
        gain += state.delta[slot] * state.gradient[state.slot_variables[slot]] / 2
    return changed_count, gain


@jit_helper
def _gather_slots(working_set: WorkingSet, state: NewtonState, n_slots: int) -> None:
    for slot in range(pad_length(n_slots)):
        t = state.slot_variables[slot if slot < n_slots else 0]
        is_active = state.factor.pivots[slot] > 0
        state.u[slot] = state.gradient[t]
        state.v[slot] = 1.0
        state.delta[slot] = 0.0
        state.max_delta[slot] = working_set.upper[t] - working_set.beta[t] if is_active else 0.0
        state.min_delta[slot] = working_set.lower[t] - working_set.beta[t] if is_active else 0.0


@jit_helper
def _list_free_variables(working_set: WorkingSet, size: int, state: NewtonState) -> int:
    """Give each free variable a slot, and return their count.

    Those nearest to a bound come last, where their removal from the factor costs least.
    """
    variables, slacks = state.slot_variables, state.delta
    count = 0
    for t in range(size):
        beta = working_set.beta[t]
        variables[count] = t
        slacks[count] = min(working_set.upper[t] - beta, beta - working_set.lower[t])
        count += slacks[count] > 0
    stride = count // 3
    while stride >= _SORT_RESOLUTION:  # an incomplete Shell sort
        for slot in range(stride, count):
            while slot >= stride and slacks[slot - stride] < slacks[slot]:
                previous = slot - stride
                slacks[previous], slacks[slot] = slacks[slot], slacks[previous]
                variables[previous], variables[slot] = variables[slot], variables[previous]
                slot = previous
        stride //= 3
    return count


@jit_helper
def _select_violators(
    working_set: WorkingSet, size: int, state: NewtonState, n_slots: int, tol: float
) -> int:
    """Refresh the float32 gradient, and list the worst violators in `state.index_buffer`.

    Return their count, or -1 if the KKT gap is below `tol`.
    """
    upper_mask, lower_mask = working_set.upper_bound_mask, working_set.lower_bound_mask
    up_maxima = to_float64x8(-MASK_PENALTY)
    low_minima = to_float64x8(MASK_PENALTY)
    for t in range(0, size, LANES):
        up_maxima = maximum(up_maxima, load(state.gradient, t) - load(upper_mask, t))
        low_minima = minimum(low_minima, load(state.gradient, t) + load(lower_mask, t))
    up_max, low_min = reduce_max(up_maxima), reduce_min(low_minima)
    gradient_sum = 0.0
    active_count = 0
    for slot in range(n_slots):
        if state.factor.pivots[slot] > 0:
            gradient_sum += state.gradient[state.slot_variables[slot]]
            active_count += 1
    intercept = gradient_sum / active_count if active_count else (up_max + low_min) / 2
    for t in range(0, size, LANES):
        gradient = load(state.gradient, t) - intercept
        store(working_set.gradient, t, gradient)
        violation = maximum(gradient - load(upper_mask, t), (gradient + load(lower_mask, t)) * -1)
        store(state.violation, t, violation)
    if not up_max - low_min >= tol:
        return -1
    for slot in range(n_slots):
        if state.factor.pivots[slot] > 0:
            state.violation[state.slot_variables[slot]] = 0.0
    count = 0
    min_violation = tol / 4
    while count < LANES + active_count // 8:
        maxima = argmaxima = to_float32x8(0.0)
        indices = get_lane_indices()
        for t in range(0, size, LANES):
            argmaxima = where(load(state.violation, t) > maxima, indices, argmaxima)
            maxima = maximum(maxima, load(state.violation, t))
            indices = indices + LANES
        if not reduce_max(maxima) > min_violation:
            break
        # A variable with a small violation would soon return to its bound.
        min_violation = max(min_violation, reduce_max(maxima) / 10)
        state.index_buffer[count] = reduce_argmax(maxima, argmaxima)
        state.violation[state.index_buffer[count]] = 0.0
        count += 1
    return count


@jit_helper
def get_slot_capacity(working_set_size: int) -> int:
    return working_set_size + min(working_set_size // 2 + LANES, 1024)


@jit_helper
def _compact_slots(state: NewtonState, n_slots: int, is_full: bool) -> tuple[int, int]:
    """Compact all slots if `is_full`, else the longest suffix that is a third empty.

    Return the first slot that must be factorized again, and the new `n_slots`.
    """
    slot_variables, pivots = state.slot_variables, state.factor.pivots
    start = 0 if is_full else n_slots & -LANES
    empty_count = 0
    for slot in range(n_slots - 1, -1, -1):
        empty_count += pivots[slot] == 0
        if slot % LANES == 0 and 3 * empty_count >= n_slots - slot:
            start = min(start, slot)
    end = start
    for slot in range(start, n_slots):
        slot_variables[end] = slot_variables[slot]
        end += pivots[slot] > 0
    return start, end


@jit_helper
def run_newton(
    kernel: Kernel,
    working_set: WorkingSet,
    size: int,
    state: NewtonState,
    tol: float,
    max_operations: int,
    is_monotone: bool,
) -> tuple[int, bool]:
    """Iterate until the KKT gap is below `tol`, no variable changes or `max_operations` is reached.

    Return the operation count, and `is_monotone` for the next call on this problem. It is set once
    a step has lowered the objective, which guarantees convergence.
    """
    start = operation_count = 0
    violator_count = -1
    for t in range(0, size, LANES):
        store(state.gradient, t, load(working_set.gradient, t))
    n_slots = _list_free_variables(working_set, size, state)
    # Rounding the kernel to float32 perturbs its eigenvalues by about this much, even below 0.
    ridge = _FLOAT32_ROUNDOFF * (2 + math.sqrt(n_slots))
    while True:
        while not _factorize_slots(kernel, working_set, size, state, start, n_slots, ridge):
            start = 0
            ridge *= 4
            if ridge > 1 or state.cancel_flag[0]:
                return operation_count, is_monotone
        operation_count += (n_slots - start) * n_slots * (n_slots + 100) // 32
        _gather_slots(working_set, state, n_slots)
        step_operations, is_feasible = _compute_delta(state, n_slots, is_monotone)
        operation_count += step_operations + 8 * size
        if not is_feasible:
            return operation_count, True
        changed_count, gain = _apply_delta(kernel, working_set, size, state, n_slots)
        operation_count += changed_count * size // 4
        is_monotone |= gain < 0
        has_stalled = changed_count == 0 and violator_count >= 0
        violator_count = _select_violators(working_set, size, state, n_slots, tol)
        if violator_count < 0 or has_stalled or operation_count > max_operations:
            return operation_count, is_monotone
        is_full = n_slots + violator_count > get_slot_capacity(size)
        start, n_slots = _compact_slots(state, n_slots, is_full)
        for index in range(violator_count):
            state.slot_variables[n_slots + index] = state.index_buffer[index]
        n_slots += violator_count
