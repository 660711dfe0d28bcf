"""Kernel values, computed from *products*: squared distances for RBF, dot products otherwise.

As in LIBSVM, training kernel values are rounded to float32 and test kernel values are float64. One
routine computes every product, so a value is the same whether it is stored or computed on demand.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hpopt.solvers.svm.linking import jit_entry_point, jit_helper
from hpopt.solvers.svm.simd import (
    LANES,
    PANEL,
    Pointer,
    allocate_aligned,
    exp2,
    fma,
    load,
    load_wide,
    maximum,
    offset_pointer,
    pad_length,
    prefetch,
    store,
    to_float64x8,
    to_float64x32,
    to_pointers,
)

RBF = -1
"""The `degree` that denotes the RBF kernel."""
SCRATCH_ROW_COUNT = 4
"""The number of uncached rows that are valid at the same time when the cache is full."""
UNDERFLOW_EXPONENT = -1100.0
"""A `min_exponent` that changes no kernel value."""
_LOG2_E = math.log2(math.e)
_FEATURE_BLOCK_SIZE = 64  # this part of a panel stays in the L1 cache


class KernelInput(NamedTuple):
    """The training samples, sorted by class, and their products."""

    X: Pointer
    panels: Pointer
    n_features: int
    products: Pointer
    """float64: one row per sample, or a buffer for one row if `stride` is 0."""
    stride: int


class KernelCache(NamedTuple):
    values: Pointer
    """float32. Rows of the working set come first, then cached rows, then scratch rows."""
    row_offsets: Pointer
    """The offset of each row in `values`, or -1."""
    allocator_state: Pointer
    """The next free offset, the offset of the scratch rows, and the count of scratch row uses."""
    start: int
    end: int
    """The range of `values` for cached rows and scratch rows."""


class Kernel(NamedTuple):
    """The kernel matrix of one pair of classes. Its rows are computed on first use."""

    samples: KernelInput
    first_positive: int
    n_positive: int
    first_negative: int
    n_variables: int
    gamma: float
    coef0: float
    degree: int
    min_exponent: float
    """RBF values are at least 2**min_exponent."""
    cache: KernelCache


def pack_panels(X: np.ndarray) -> np.ndarray:
    """Transpose blocks of samples into shape (n_panels, n_features, PANEL), repeating the last."""
    n_samples, n_features = X.shape
    full_count, remainder = divmod(n_samples, PANEL)
    panels = allocate_aligned((math.ceil(n_samples / PANEL), n_features, PANEL))
    rows = panels.transpose(0, 2, 1)
    rows[:full_count] = X[: n_samples - remainder].reshape(full_count, PANEL, n_features)
    rows[full_count:, :remainder] = X[n_samples - remainder :]
    rows[full_count:, remainder:] = X[-1]
    return panels


@jit_helper
def _add_panel_products(
    sums: Any, x: Pointer, panel: Pointer, n_features: int, is_rbf: bool
) -> Any:
    if is_rbf:
        for feature in range(n_features):
            difference = load_wide(panel, feature * PANEL) - x[feature]
            sums = fma(difference, difference, sums)
    else:
        for feature in range(n_features):
            sums = fma(load_wide(panel, feature * PANEL), x[feature], sums)
    return sums


def fill_products(
    X: Any, panels: Any, is_rbf: bool, is_symmetric: bool, out: Any, cancel_flag: Any
) -> None:
    """Fill `out`, of shape (n_samples, n_panels, PANEL) and either order of its first two axes.

    `is_symmetric` states that `panels` is the packed `X`, so that half the products are copies.
    """
    # Numba would compile each layout of `out` separately.
    strides = out.strides[0] // out.itemsize, out.strides[1] // out.itemsize
    _fill_flat_products(X, panels, is_rbf, is_symmetric, out.ravel("K"), strides, cancel_flag)


@jit_entry_point
def _fill_flat_products(
    X: Any, panels: Any, is_rbf: bool, is_symmetric: bool, out: Any, strides: Any, cancel_flag: Any
) -> None:
    n_samples, n_features = X.shape
    row_stride, panel_stride = strides
    target = to_pointers(out)
    for first_row in range(0, n_samples, PANEL):
        row_panel = first_row // PANEL
        rows = range(first_row, min(first_row + PANEL, n_samples))
        for p in range(row_panel if is_symmetric else 0, panels.shape[0]):
            if cancel_flag[0]:
                return
            for start in range(0, n_features, _FEATURE_BLOCK_SIZE):
                count = min(_FEATURE_BLOCK_SIZE, n_features - start)
                panel = offset_pointer(to_pointers(panels), (p * n_features + start) * PANEL)
                for row in rows:
                    x = offset_pointer(to_pointers(X), row * n_features + start)
                    if start + count < n_features:  # each row fetches its part of the next block
                        for feature in range(count, 2 * count, LANES):
                            prefetch(x, feature)
                            prefetch(panel, count * (PANEL - 1 + row - first_row) + feature)
                    offset = row * row_stride + p * panel_stride
                    sums = load_wide(target, offset) if start else to_float64x32(0.0)
                    store(target, offset, _add_panel_products(sums, x, panel, count, is_rbf))
            if is_symmetric and p > row_panel:
                for column in range(p * PANEL, min((p + 1) * PANEL, n_samples)):
                    source = offset_pointer(target, p * panel_stride + column - p * PANEL)
                    copy = offset_pointer(target, column * row_stride + row_panel * panel_stride)
                    for row in rows:
                        copy[row - first_row] = source[row * row_stride]


@jit_helper
def apply_kernel(kernel: Kernel, products: Pointer, count: int, out: Pointer) -> None:
    """Compute exp(-gamma product) or (gamma product + coef0)^degree, in whole vectors."""
    if kernel.degree == RBF:
        scale = -kernel.gamma * _LOG2_E
        for t in range(0, count, LANES):
            store(out, t, exp2(maximum(load(products, t) * scale, kernel.min_exponent)))
    else:
        for t in range(0, count, LANES):
            base = load(products, t) * kernel.gamma + kernel.coef0
            power = to_float64x8(1.0)
            exponent = kernel.degree
            while exponent:  # binary exponentiation, which rounds as LIBSVM does
                if exponent & 1:
                    power = power * base
                base = base * base
                exponent >>= 1
            store(out, t, power)


@jit_helper
def get_sample_index(kernel: Kernel, variable: int) -> int:
    if variable < kernel.n_positive:
        return kernel.first_positive + variable
    return kernel.first_negative + variable - kernel.n_positive


@jit_helper
def apply_kernel_to_pair(kernel: Kernel, products: Pointer, out: Pointer) -> None:
    """Compute one kernel value per variable from one product per sample."""
    start, end = 0, kernel.n_positive
    while start < kernel.n_variables:
        source = offset_pointer(products, get_sample_index(kernel, start))
        apply_kernel(kernel, source, end - start, offset_pointer(out, start))
        start, end = end, kernel.n_variables
    store(out, kernel.n_variables, 0.0)


@jit_helper
def clear_cache(kernel: Kernel) -> None:
    cache = kernel.cache
    row_size = pad_length(kernel.n_variables) + LANES
    cache.allocator_state[0] = cache.start
    cache.allocator_state[1] = cache.end - SCRATCH_ROW_COUNT * row_size
    for t in range(kernel.n_variables + 1):
        cache.row_offsets[t] = -1


@jit_helper
def _compute_row(kernel: Kernel, i: int) -> int:
    """Compute the uncached row `i` and return its offset.

    A full cache evicts nothing: the solver cycles through its rows, so LRU eviction would always
    evict the next row needed.
    """
    samples = kernel.samples
    state = kernel.cache.allocator_state
    row_size = pad_length(kernel.n_variables) + LANES
    row_offset = state[0]
    if row_offset + row_size <= state[1]:
        kernel.cache.row_offsets[i] = row_offset
        state[0] += row_size
    else:
        row_offset = state[1] + (state[2] & (SCRATCH_ROW_COUNT - 1)) * row_size
        state[2] += 1
    sample = get_sample_index(kernel, i)
    if samples.stride == 0:
        n_features = samples.n_features
        x = offset_pointer(samples.X, sample * n_features)
        end = get_sample_index(kernel, kernel.n_variables - 1) + 1
        for t in range(kernel.first_positive & -PANEL, end, PANEL):
            if t < kernel.first_positive + kernel.n_positive or t + PANEL > kernel.first_negative:
                panel = offset_pointer(samples.panels, t * n_features)
                sums = _add_panel_products(
                    to_float64x32(0.0), x, panel, n_features, kernel.degree == RBF
                )
                store(samples.products, t, sums)
    products = offset_pointer(samples.products, sample * samples.stride)
    apply_kernel_to_pair(kernel, products, offset_pointer(kernel.cache.values, row_offset))
    return row_offset


@jit_helper
def get_row_offset(kernel: Kernel, i: int) -> int:
    """Return the offset of row `i` in the cache, computing the row if necessary."""
    row_offset = kernel.cache.row_offsets[i]
    return row_offset if row_offset >= 0 else _compute_row(kernel, i)


@jit_helper
def subtract_rows(
    gradient: Pointer, length: int, values: Pointer, row_offsets: Pointer, weights: Pointer
) -> None:
    """Subtract `SCRATCH_ROW_COUNT` weighted rows from `gradient`, in float64."""
    r0, r1 = offset_pointer(values, row_offsets[0]), offset_pointer(values, row_offsets[1])
    r2, r3 = offset_pointer(values, row_offsets[2]), offset_pointer(values, row_offsets[3])
    w0, w1, w2, w3 = -weights[0], -weights[1], -weights[2], -weights[3]
    for t in range(0, length, LANES):
        partial_sum = fma(load(r1, t), w1, fma(load(r0, t), w0, load(gradient, t)))
        store(gradient, t, fma(load(r3, t), w3, fma(load(r2, t), w2, partial_sum)))
