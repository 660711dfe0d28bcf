"""Sequential minimal optimization (SMO) on a working set, in float32.

Pairs are chosen by the second-order rule of Fan, Chen and Lin (2005). The float32 gradient only
guides the steps: the caller applies them to the float64 gradient and tests convergence.
"""

from typing import Any, NamedTuple

import numpy as np

from hpopt.solvers.svm.kernels import Kernel, get_row_offset
from hpopt.solvers.svm.linking import jit_helper
from hpopt.solvers.svm.simd import (
    LANES,
    Pointer,
    fma,
    get_lane_indices,
    load,
    maximum,
    offset_pointer,
    pad_length,
    reduce_max,
    store,
    to_float32x8,
    where,
)

MASK_PENALTY = 1e30
"""Added to or subtracted from a gradient to exclude a variable without a branch."""
_MIN_CURVATURE = 1e-18
"""Replaces a zero curvature, as between duplicate samples. LIBSVM calls it tau."""


class WorkingSet(NamedTuple):
    """A contiguous copy of some of the variables. The others are held fixed."""

    variables: Pointer
    """The index of each variable in the dual problem."""
    row_offsets: Pointer
    """The offset in the kernel cache of each row, restricted to the working set, or -1."""
    beta: Pointer
    lower: Pointer
    upper: Pointer
    gradient: Pointer
    """float32, like the fields below. The intercept is subtracted, which preserves precision."""
    half_diagonal: Pointer
    upper_bound_mask: Pointer
    """`MASK_PENALTY` for a variable at its upper bound (not in I_up), otherwise 0."""
    lower_bound_mask: Pointer
    """`MASK_PENALTY` for a variable at its lower bound (not in I_low), otherwise 0."""


@jit_helper
def set_beta(working_set: WorkingSet, t: int, beta: float) -> None:
    working_set.beta[t] = beta
    working_set.upper_bound_mask[t] = 0.0 if beta < working_set.upper[t] else MASK_PENALTY
    working_set.lower_bound_mask[t] = 0.0 if beta > working_set.lower[t] else MASK_PENALTY


@jit_helper
def _gather_row(kernel: Kernel, working_set: WorkingSet, size: int, t: int) -> int:
    row_offset = get_row_offset(kernel, working_set.variables[t])
    if size < kernel.n_variables:
        full_row = offset_pointer(kernel.cache.values, row_offset)
        row_offset = t * pad_length(size)
        row = offset_pointer(kernel.cache.values, row_offset)
        store(row, pad_length(size) - LANES, 0.0)
        for s in range(size):
            row[s] = full_row[working_set.variables[s]]
    working_set.row_offsets[t] = row_offset
    return row_offset


@jit_helper
def get_working_row(kernel: Kernel, working_set: WorkingSet, size: int, t: int) -> Pointer:
    """Return the kernel row of variable `t`, restricted to the working set."""
    row_offset = working_set.row_offsets[t]
    if row_offset < 0:
        row_offset = _gather_row(kernel, working_set, size, t)
    return offset_pointer(kernel.cache.values, row_offset)


@jit_helper
def reduce_argmax(maxima: Any, argmaxima: Any) -> int:
    """Combine per-lane maxima and their indices into the index of the overall maximum."""
    return int(reduce_max(where(maxima < reduce_max(maxima), to_float32x8(0.0), argmaxima)))


@jit_helper
def run_smo(kernel: Kernel, working_set: WorkingSet, size: int, tol: float, max_steps: int) -> int:
    """Take `max_steps` steps, or fewer if the KKT gap falls below `tol`. Return their count."""
    gradient = working_set.gradient
    half_diagonal = working_set.half_diagonal
    beta, lower, upper = working_set.beta, working_set.lower, working_set.upper
    row_i = row_j = half_diagonal  # any finite values will do, since the first step is 0
    step = 0.0
    step_count = 0
    while True:
        # Apply the previous step to the gradient, and select i.
        maxima = to_float32x8(-MASK_PENALTY)
        argmaxima = to_float32x8(0.0)
        indices = get_lane_indices()
        for t in range(0, size, LANES):
            updated = fma(load(row_j, t) - load(row_i, t), step, load(gradient, t))
            store(gradient, t, updated)
            masked = updated - load(working_set.upper_bound_mask, t)
            argmaxima = where(masked > maxima, indices, argmaxima)
            maxima = maximum(maxima, masked)
            indices = indices + LANES
        if step_count == max_steps:
            return step_count
        i = reduce_argmax(maxima, argmaxima)
        gradient_i = to_float32x8(reduce_max(maxima))
        row_i = get_working_row(kernel, working_set, size, i)

        # Select the j that increases the objective most.
        maxima = gaps = argmaxima = to_float32x8(0.0)
        indices = get_lane_indices()
        half_diagonal_i = half_diagonal[i]
        for t in range(0, size, LANES):
            slope = gradient_i - load(gradient, t) - load(working_set.lower_bound_mask, t)
            slope = maximum(slope, 0.0)
            half_curvature = load(half_diagonal, t) + half_diagonal_i - load(row_i, t)
            gain = slope * slope / maximum(half_curvature, _MIN_CURVATURE)
            argmaxima = where(gain > maxima, indices, argmaxima)
            maxima = maximum(maxima, gain)
            gaps = maximum(gaps, slope)
            indices = indices + LANES
        if not reduce_max(gaps) >= tol:
            return step_count
        j = reduce_argmax(maxima, argmaxima)
        row_j = get_working_row(kernel, working_set, size, j)

        curvature = 2 * max(
            np.float64(half_diagonal_i) + half_diagonal[j] - row_i[j], _MIN_CURVATURE
        )
        slack_i, slack_j = upper[i] - beta[i], beta[j] - lower[j]
        step = min((gradient[i] - gradient[j]) / curvature, min(slack_i, slack_j))
        set_beta(working_set, i, upper[i] if step == slack_i else beta[i] + step)
        set_beta(working_set, j, lower[j] if step == slack_j else beta[j] - step)
        step_count += 1
