"""The SIMD primitives, against NumPy."""

from typing import NamedTuple

import numpy as np
import pytest
from numba import njit

from hpopt.solvers.svm.simd import (
    LANES,
    PANEL,
    allocate_aligned,
    exp2,
    fma,
    get_lane_indices,
    load,
    load_wide,
    maximum,
    minimum,
    offset_pointer,
    pad_length,
    reduce_max,
    reduce_min,
    reduce_sum,
    store,
    to_float64x8,
    to_pointers,
    where,
)


class Operands(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    out: np.ndarray


@njit
def apply_lanewise_operations(arrays):
    operands = to_pointers(arrays)
    a, b = load(operands.a, 0), load(operands.b, 0)
    results = (a + b, a - 2.0, a * b, a / b, fma(a, b, a), maximum(a, b), minimum(a, 0.0))
    for index, result in enumerate((*results, where(a > b, a, 5.0), where(a < b, a, b))):
        store(offset_pointer(operands.out, index * LANES), 0, result)


@njit
def apply_reductions(values):
    vector, wide_vector = load(to_pointers(values), 0), load_wide(to_pointers(values), 0)
    return (
        (reduce_sum(vector), reduce_max(vector), reduce_min(vector)),
        (reduce_sum(wide_vector), reduce_max(wide_vector), reduce_min(wide_vector)),
    )


@njit
def apply_exp2(exponents):
    out = np.empty_like(exponents)
    for t in range(0, len(exponents), LANES):
        store(to_pointers(out), t, exp2(load(to_pointers(exponents), t)))
    return out


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanewise_operations_match_numpy(dtype):
    a, b = np.random.default_rng(0).integers(1, 64, (2, LANES)).astype(dtype) / 8 - dtype(4.0625)
    out = np.empty((9, LANES), dtype)
    apply_lanewise_operations(Operands(a, b, out))
    expected = [a + b, a - 2, a * b, a / b, a * b + a, np.maximum(a, b), np.minimum(a, 0)]
    np.testing.assert_array_equal(out, [*expected, np.where(a > b, a, 5), np.minimum(a, b)])


def test_reductions_include_every_lane():
    values = np.random.default_rng(0).permutation(PANEL) - 10.0
    for shift in range(PANEL):
        shifted = np.roll(values, shift)
        expected = tuple((v.sum(), v.max(), v.min()) for v in (shifted[:LANES], shifted))
        assert apply_reductions(shifted) == expected


def test_store_converts_precision_and_writes_only_its_lanes():
    @njit
    def store_thirds(out):
        store(to_pointers(out), 1, to_float64x8(get_lane_indices()) / 3.0)

    out = np.full(LANES + 2, -1, np.float32)
    store_thirds(out)
    np.testing.assert_array_equal(out, np.float32([-1, *np.arange(LANES) / 3, -1]))


def test_exp2_is_accurate_down_to_underflow():
    exponents = np.r_[np.linspace(-1100, 0, 8000), -np.logspace(-18, 1, 8000)]
    np.testing.assert_array_max_ulp(apply_exp2(exponents), np.exp2(exponents), maxulp=2)


def test_exp2_is_exact_for_integers():
    exponents = np.arange(-1095, 1)
    np.testing.assert_array_equal(apply_exp2(exponents / 1), np.ldexp(1.0, exponents))


def test_pad_length_rounds_up_to_whole_vectors():
    compute_length = njit(lambda length: pad_length(length))
    assert [compute_length(length) for length in (0, 1, 8, 9)] == [0, 8, 8, 16]


def test_allocate_aligned_starts_on_cache_line():
    arrays = [allocate_aligned((length, 3), np.float32) for length in range(1, 20)]
    assert {array.ctypes.data % 64 for array in arrays} == {0}
