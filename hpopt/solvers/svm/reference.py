"""The reference solver: the iterates of LIBSVM's SMO, reproduced bit for bit in vectorized loops.

Where the dual problem does not determine the predictions to within `tol`, they depend on where the
solver stops. For example, if every alpha is at a bound, the optimal intercept is an interval.
LIBSVM returns its midpoint, or an endpoint if rounding has left one alpha 1e-14 inside its bound.
So this solver starts from zero, and selects, shrinks, breaks ties and rounds as LIBSVM does (Chang
and Lin, 2011, sections 4 and 5). No floating-point expression here may be reordered or fused.

Shrinking permutes LIBSVM's variables, and ties go to the last one. Here the variables are masked
instead of moved, and `ranks` records the permutation. Regression has two variables per sample.
"""

from typing import Any, NamedTuple

from hpopt.solvers.svm.kernels import (
    Kernel,
    apply_kernel_to_pair,
    clear_cache,
    get_row_offset,
    get_sample_index,
)
from hpopt.solvers.svm.linking import jit_entry_point, jit_helper
from hpopt.solvers.svm.path import (
    CONVERGED,
    EQUALS_LIBSVM,
    ROUNDING_SENSITIVE,
    CandidatePath,
    Solutions,
    TrainingData,
    compute_linear_term,
    has_same_kernel,
    make_kernel,
    store_solution,
)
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
    store,
    to_float64x8,
    to_pointers,
    where,
)
from hpopt.solvers.svm.smo import MASK_PENALTY

_TAU = 1e-12
_MAX_SHRINKING_INTERVAL = 1000


class ReferenceState(NamedTuple):
    """float64 arrays with one value per variable, except for the last four fields."""

    y: Pointer
    alpha: Pointer
    C: Pointer
    diagonal: Pointer
    linear_term: Pointer
    gradient: Pointer
    """With respect to beta, as in `dual`."""
    bounded_gradient: Pointer
    """The part of the gradient that is due to the variables with alpha = C."""
    up_mask: Pointer
    """0 for an active variable in I_up, otherwise `MASK_PENALTY`."""
    low_mask: Pointer
    ranks: Pointer
    order: Pointer
    """The inverse permutation of `ranks`. The active variables come first."""
    shrinking: bool
    max_iter: int
    cancel_flag: Pointer


@jit_helper
def _get_row(kernel: Kernel, i: int) -> Pointer:
    if kernel.first_negative == kernel.first_positive and i >= kernel.n_positive:
        i -= kernel.n_positive  # both variables of a regression sample have the same row
    return offset_pointer(kernel.cache.values, get_row_offset(kernel, i))


@jit_helper
def _is_free(state: ReferenceState, t: int) -> bool:
    return 0 < state.alpha[t] < state.C[t]


@jit_helper
def _update_masks(state: ReferenceState, t: int) -> None:
    at_zero = 0.0 if state.alpha[t] > 0 else MASK_PENALTY
    at_C = 0.0 if state.alpha[t] < state.C[t] else MASK_PENALTY
    state.up_mask[t], state.low_mask[t] = (at_C, at_zero) if state.y[t] > 0 else (at_zero, at_C)


@jit_helper
def _subtract_row(target: Pointer, n_variables: int, row: Pointer, weight: float) -> None:
    for t in range(0, n_variables, LANES):
        store(target, t, load(target, t) - to_float64x8(load(row, t)) * weight)


@jit_helper
def _update_argmax(maxima: Any, best_ranks: Any, values: Any, ranks: Any) -> tuple[Any, Any]:
    ranks = where(values > maxima, ranks, maximum(ranks, best_ranks))
    return maximum(maxima, values), where(values < maxima, best_ranks, ranks)


@jit_helper
def _reduce_last_argmax(state: ReferenceState, maxima: Any, best_ranks: Any) -> int:
    rank = reduce_max(where(maxima < reduce_max(maxima), to_float64x8(0.0), best_ranks))
    return state.order[int(rank)]


@jit_helper
def _update_gradient_and_select_i(
    state: ReferenceState,
    n_variables: int,
    row_i: Pointer,
    delta_i: float,
    row_j: Pointer,
    delta_j: float,
) -> int:
    maxima = to_float64x8(-MASK_PENALTY)
    best_ranks = to_float64x8(0.0)
    for t in range(0, n_variables, LANES):
        change = to_float64x8(load(row_i, t)) * delta_i + to_float64x8(load(row_j, t)) * delta_j
        gradient = load(state.gradient, t) - change
        store(state.gradient, t, gradient)
        masked = gradient - load(state.up_mask, t)
        maxima, best_ranks = _update_argmax(maxima, best_ranks, masked, load(state.ranks, t))
    return _reduce_last_argmax(state, maxima, best_ranks)


@jit_helper
def _select_i(kernel: Kernel, state: ReferenceState) -> int:
    row = _get_row(kernel, kernel.n_variables - 1)
    return _update_gradient_and_select_i(state, kernel.n_variables, row, 0.0, row, 0.0)


@jit_helper
def _select_j(kernel: Kernel, state: ReferenceState, i: int, tol: float) -> int:
    """Return the best partner for `i`, or -1 if the KKT gap of the active set is below `tol`."""
    row_i = _get_row(kernel, i)
    up_max = to_float64x8(state.gradient[i] - state.up_mask[i])
    diagonal_i = state.diagonal[i]
    maxima = best_ranks = gaps = to_float64x8(0.0)
    for t in range(0, kernel.n_variables, LANES):
        slope = maximum(up_max - load(state.gradient, t) - load(state.low_mask, t), 0.0)
        curvature = load(state.diagonal, t) + diagonal_i - to_float64x8(load(row_i, t)) * 2.0
        gain = slope * slope / where(curvature > 0.0, curvature, _TAU)
        maxima, best_ranks = _update_argmax(maxima, best_ranks, gain, load(state.ranks, t))
        gaps = maximum(gaps, slope)
    return _reduce_last_argmax(state, maxima, best_ranks) if reduce_max(gaps) >= tol else -1


@jit_helper
def _clip_to_corner(
    state: ReferenceState, i: int, j: int, invariant: float, corner_i: float, corner_j: float
) -> bool:
    """Clip (alpha_i, alpha_j) to the box at one corner, keeping alpha_i + y_i y_j alpha_j."""
    alpha = state.alpha
    sign = state.y[i] * state.y[j]
    if (invariant > corner_i + sign * corner_j) == (corner_i > 0):
        if alpha[i] > corner_i if corner_i > 0 else alpha[i] < 0:
            alpha[i], alpha[j] = corner_i, sign * (invariant - corner_i)
            return True
    elif alpha[j] > corner_j if corner_j > 0 else alpha[j] < 0:
        alpha[i], alpha[j] = invariant - sign * corner_j, corner_j
        return True
    return False


@jit_helper
def _take_step(kernel: Kernel, state: ReferenceState, i: int, j: int) -> tuple[int, bool]:
    """Optimize the pair (i, j). Return the next i, and whether a bound limited the step."""
    y, alpha, C = state.y, state.alpha, state.C
    row_i, row_j = _get_row(kernel, i), _get_row(kernel, j)
    old_i, old_j = alpha[i], alpha[j]
    curvature = state.diagonal[i] + state.diagonal[j] - 2.0 * row_i[j]
    step = (state.gradient[i] - state.gradient[j]) / (curvature if curvature > 0 else _TAU)
    invariant = old_i + y[i] * y[j] * old_j
    alpha[i] += y[i] * step
    alpha[j] -= y[j] * step
    first_corner_i, second_corner_i = (C[i], 0.0) if y[i] == y[j] else (0.0, C[i])
    is_clipped = _clip_to_corner(state, i, j, invariant, first_corner_i, 0.0)
    is_clipped |= _clip_to_corner(state, i, j, invariant, second_corner_i, C[j])
    for t, old_alpha, row in ((i, old_i, row_i), (j, old_j, row_j)):
        _update_masks(state, t)
        if (old_alpha >= C[t]) != (alpha[t] >= C[t]):
            weight = y[t] * (C[t] if alpha[t] >= C[t] else -C[t])
            _subtract_row(state.bounded_gradient, kernel.n_variables, row, weight)
    delta_i, delta_j = y[i] * (alpha[i] - old_i), y[j] * (alpha[j] - old_j)
    n_variables = kernel.n_variables
    next_i = _update_gradient_and_select_i(state, n_variables, row_i, delta_i, row_j, delta_j)
    return next_i, is_clipped


@jit_helper
def _find_extremes(state: ReferenceState, n_variables: int) -> tuple[float, float]:
    """Return max(g[I_up]) and min(g[I_low]) over the active set."""
    up_maxima = to_float64x8(-MASK_PENALTY)
    low_minima = to_float64x8(MASK_PENALTY)
    for t in range(0, n_variables, LANES):
        up_maxima = maximum(up_maxima, load(state.gradient, t) - load(state.up_mask, t))
        low_minima = minimum(low_minima, load(state.gradient, t) + load(state.low_mask, t))
    return reduce_max(up_maxima), reduce_min(low_minima)


@jit_helper
def _restore_active_set(kernel: Kernel, state: ReferenceState, active_size: int) -> None:
    """Reconstruct the gradient of the inactive variables, and reactivate them."""
    if active_size == kernel.n_variables:
        return
    for rank in range(active_size, kernel.n_variables):
        t = state.order[rank]
        state.gradient[t] = state.bounded_gradient[t] + state.linear_term[t]
        _update_masks(state, t)
    for active_rank in range(active_size):
        i = state.order[active_rank]
        if _is_free(state, i):
            row = _get_row(kernel, i)
            for rank in range(active_size, kernel.n_variables):
                t = state.order[rank]
                state.gradient[t] -= state.y[i] * state.alpha[i] * row[t]


@jit_helper
def _shrink_active_set(
    state: ReferenceState, active_size: int, up_max: float, low_min: float
) -> int:
    """Deactivate the bounded variables that violate no KKT condition. Return the active size."""
    order = state.order
    for rank in range(active_size):
        t = order[rank]
        if (state.up_mask[t] > 0 and state.gradient[t] > up_max) or (
            state.low_mask[t] > 0 and state.gradient[t] < low_min
        ):
            state.up_mask[t] = state.low_mask[t] = MASK_PENALTY
    rank = 0
    while rank < active_size:
        last = active_size - 1
        if min(state.up_mask[order[last]], state.low_mask[order[last]]) > 0:
            active_size = last
        elif min(state.up_mask[order[rank]], state.low_mask[order[rank]]) > 0:
            order[rank], order[last] = order[last], order[rank]
            state.ranks[order[rank]], state.ranks[order[last]] = rank, last
        else:
            rank += 1
    return active_size


@jit_helper
def _compute_intercept(state: ReferenceState, n_variables: int) -> float:
    gradient_sum = 0.0
    free_count = 0
    for rank in range(n_variables):
        if _is_free(state, state.order[rank]):
            gradient_sum += state.gradient[state.order[rank]]
            free_count += 1
    up_max, low_min = _find_extremes(state, n_variables)
    return gradient_sum / free_count if free_count else (up_max + low_min) / 2


@jit_helper
def _run_reference_smo(kernel: Kernel, state: ReferenceState, tol: float) -> int:
    """Solve one problem, and return its status flags."""
    n_variables = active_size = kernel.n_variables
    shrinking_interval = min(n_variables, _MAX_SHRINKING_INTERVAL)
    countdown = shrinking_interval + 1
    has_unshrunk = False
    status = CONVERGED | EQUALS_LIBSVM
    i = _select_i(kernel, state)
    for _ in range(state.max_iter):
        if state.cancel_flag[0]:
            break
        countdown -= 1
        if countdown == 0 and state.shrinking:
            countdown = shrinking_interval
            up_max, low_min = _find_extremes(state, n_variables)
            if not has_unshrunk and up_max - low_min <= tol * 10:
                has_unshrunk = True
                _restore_active_set(kernel, state, active_size)
                active_size = n_variables
            active_size = _shrink_active_set(state, active_size, up_max, low_min)
            i = _select_i(kernel, state)
        j = _select_j(kernel, state, i, tol)
        if j < 0:
            _restore_active_set(kernel, state, active_size)
            active_size = n_variables
            i = _select_i(kernel, state)
            j = _select_j(kernel, state, i, tol)
            if j < 0:
                return status
            countdown = 1
        i, is_clipped = _take_step(kernel, state, i, j)
        if not is_clipped:  # only such a step carries the gradient's rounding into alpha
            status |= ROUNDING_SENSITIVE
    return 0


@jit_helper
def _initialize_state(
    kernel: Kernel, data: TrainingData, state: ReferenceState, C: float, epsilon: float
) -> None:
    for t in range(pad_length(kernel.n_variables)):
        state.y[t] = 1.0 if t < kernel.n_positive else -1.0
        state.alpha[t] = state.C[t] = state.ranks[t] = 0.0
        state.gradient[t] = state.bounded_gradient[t] = 0.0
        if t < kernel.n_variables:
            sample = get_sample_index(kernel, t)
            state.C[t] = data.sample_weights[sample] * (C * data.class_weights[sample])
            state.linear_term[t] = compute_linear_term(data, sample, state.y[t], epsilon)
            state.gradient[t] = state.linear_term[t]
            state.ranks[t] = state.order[t] = t
        _update_masks(state, t)


@jit_helper
def _convert_to_beta(
    kernel: Kernel, data: TrainingData, state: ReferenceState, scale: float
) -> int:
    """Overwrite alpha with one scaled beta per sample, and return their count."""
    count = kernel.n_positive if data.is_regression else kernel.n_variables
    for t in range(count):
        negative_part = state.alpha[count + t] if data.is_regression else 0.0
        state.alpha[t] = (state.y[t] * state.alpha[t] - negative_part) * scale
    return count


@jit_entry_point
def solve_reference_path(
    arrays: tuple[TrainingData, CandidatePath, ReferenceState, Solutions],
    mask: Any,
    beta_scales: Any,
    free_offset: int,
) -> None:
    """Replace the solutions selected by `mask`, of shape (n_pairs, n_candidates).

    They are multiplied by `beta_scales` and stored from `free_offset`. Where `max_iter` is reached,
    the previous solution is kept.
    """
    data, path = to_pointers(arrays[0]), to_pointers(arrays[1])
    state, solutions = to_pointers(arrays[2]), to_pointers(arrays[3])
    pair = 0
    for a in range(data.n_classes):
        for b in range(a + 1, data.n_classes):
            previous = -1
            for candidate in range(path.n_candidates):
                if not mask[pair, candidate]:
                    continue
                kernel = make_kernel(data, path, a, a if data.is_regression else b, candidate)
                if not has_same_kernel(path, candidate, previous):
                    clear_cache(kernel)
                    apply_kernel_to_pair(kernel, data.self_products, state.diagonal)
                previous = candidate
                _initialize_state(kernel, data, state, path.C[candidate], path.epsilon[candidate])
                status = _run_reference_smo(kernel, state, path.tol)
                if status:
                    index = pair * path.n_candidates + candidate
                    solutions.status[index] = status
                    solutions.intercepts[index] = _compute_intercept(state, kernel.n_variables)
                    count = _convert_to_beta(kernel, data, state, beta_scales[candidate])
                    free_offset = store_solution(state.alpha, count, solutions, index, free_offset)
            pair += 1
