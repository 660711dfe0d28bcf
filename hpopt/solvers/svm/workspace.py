"""Allocation of the solvers' arrays, and its size."""

import numpy as np

from hpopt.solvers.svm.dual import (
    MAX_UNDECOMPOSED_SIZE,
    DualState,
    Workspace,
    get_working_set_capacity,
)
from hpopt.solvers.svm.factor import Factor, compute_factor_size
from hpopt.solvers.svm.kernels import SCRATCH_ROW_COUNT, KernelCache
from hpopt.solvers.svm.newton import NewtonState, get_slot_capacity
from hpopt.solvers.svm.reference import ReferenceState
from hpopt.solvers.svm.simd import LANES, allocate_aligned, round_up
from hpopt.solvers.svm.smo import WorkingSet

_MIN_CACHED_ROW_COUNT = 64


def _get_padded_slot_count(n_variables: int) -> int:
    return round_up(get_slot_capacity(get_working_set_capacity(n_variables)), LANES) + LANES


def _get_working_rows_size(n_variables: int) -> int:
    return round_up(get_working_set_capacity(n_variables), LANES) ** 2


def _get_min_cache_size(n_variables: int) -> int:
    """Return a size that holds every row of a problem that is not decomposed."""
    undecomposed_size = compute_kernel_size(min(n_variables, MAX_UNDECOMPOSED_SIZE))
    return undecomposed_size + _MIN_CACHED_ROW_COUNT * n_variables


def estimate_workspace_bytes(n_variables: int) -> int:
    """Return the size of a workspace and of the smallest kernel cache."""
    kernel_bytes = 4 * (_get_working_rows_size(n_variables) + _get_min_cache_size(n_variables))
    factor_bytes = 8 * compute_factor_size(_get_padded_slot_count(n_variables))
    return kernel_bytes + factor_bytes + 300 * n_variables


def compute_kernel_size(n_variables: int) -> int:
    """Return the number of float32 values in a cache that holds every row."""
    return (n_variables + SCRATCH_ROW_COUNT) * (round_up(n_variables, LANES) + LANES)


def allocate_kernel_cache(
    n_variables: int, max_row_length: int, available_bytes: int
) -> KernelCache:
    """Allocate the smallest cache plus what is useful of `available_bytes`."""
    start = _get_working_rows_size(n_variables)
    max_size = _get_min_cache_size(n_variables) + max(available_bytes // 4, 0)
    end = start + min(compute_kernel_size(max_row_length), max_size)
    return KernelCache(
        values=allocate_aligned((end,), np.float32),
        row_offsets=np.empty(max_row_length + 1, np.int64),
        allocator_state=np.zeros(3, np.int64),
        start=start,
        end=end,
    )


def allocate_workspace(n_variables: int, cancel_flag: np.ndarray) -> Workspace:
    n_slots = _get_padded_slot_count(n_variables)
    length = round_up(max(n_variables, n_slots) + 2 * LANES, 2 * LANES)
    # One allocation per dtype costs less than one per array.
    int64s = iter(allocate_aligned((5, length), np.int64))
    float32s = iter(allocate_aligned((6, length), np.float32))
    float64s = iter(allocate_aligned((18, length)))
    dual = DualState(
        beta=next(float64s),
        linear_term=next(float64s),
        gradient=next(float64s),
        lower=next(float64s),
        upper=next(float64s),
        diagonal=next(float32s),
        violation=allocate_aligned((2 * length,), np.float32),
        pending_row_offsets=next(int64s),
        pending_deltas=next(float64s),
    )
    working_set = WorkingSet(
        variables=next(int64s),
        row_offsets=next(int64s),
        beta=next(float64s),
        lower=next(float64s),
        upper=next(float64s),
        gradient=next(float32s),
        half_diagonal=next(float32s),
        upper_bound_mask=next(float32s),
        lower_bound_mask=next(float32s),
    )
    newton_state = NewtonState(
        gradient=next(float64s),
        violation=next(float32s),
        slot_variables=next(int64s),
        max_delta=next(float64s),
        min_delta=next(float64s),
        delta=next(float64s),
        direction=next(float64s),
        step_limits=next(float64s),
        u=next(float64s),
        v=next(float64s),
        index_buffer=next(int64s),
        factor=Factor(
            U=allocate_aligned((compute_factor_size(n_slots),)),
            pivots=next(float64s),
            scratch=allocate_aligned((LANES * length,)),
        ),
        cancel_flag=cancel_flag,
    )
    return Workspace(dual, working_set, newton_state, cancel_flag)


def allocate_reference_state(
    n_variables: int, shrinking: bool, max_iter: int, cancel_flag: np.ndarray
) -> ReferenceState:
    length = round_up(n_variables, LANES) + LANES
    fields = [*allocate_aligned((10, length)), np.empty(length, np.int64)]
    return ReferenceState._make([*fields, shrinking, max_iter, cancel_flag])
