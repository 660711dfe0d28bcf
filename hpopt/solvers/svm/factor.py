"""An LDL' factorization A = U' D U to which variables are added and removed in O(m²) each.

U is upper triangular with a unit diagonal, which is stored as 0. It is stored in strips of `LANES`
columns, each in row-major order, so that it grows at the end and every loop is vectorized. A *slot*
is the index of a variable in the factorization. An empty slot has a zero row and a zero pivot.
"""

from typing import NamedTuple

from hpopt.solvers.svm.linking import jit_helper
from hpopt.solvers.svm.simd import (
    LANES,
    Pointer,
    fma,
    get_lane_indices,
    load,
    offset_pointer,
    pad_length,
    reduce_sum,
    store,
    to_float64x8,
    where,
)


class Factor(NamedTuple):
    U: Pointer
    pivots: Pointer
    """The diagonal of D."""
    scratch: Pointer
    """`LANES` values per slot."""


def compute_factor_size(n_slots: int) -> int:
    """Return the number of elements of `Factor.U`."""
    return n_slots * (n_slots + LANES) // 2


@jit_helper
def _get_strip(factor: Factor, first_column: int) -> Pointer:
    return offset_pointer(factor.U, first_column * (first_column + LANES) >> 1)


@jit_helper
def append_strip(factor: Factor, first: int, count: int) -> bool:
    """Factorize `count` more variables from slot `first`. Return whether A is positive definite.

    On entry, `factor.scratch` holds rows 0 to first + LANES of their columns of A, row-major.
    """
    Z = factor.scratch  # becomes D U
    pivots = factor.pivots
    new_strip = _get_strip(factor, first)
    for r in range(0, first + LANES, 4):
        block = r & -LANES
        U = offset_pointer(_get_strip(factor, block), r - block)
        z0, z1 = load(Z, r * LANES), load(Z, (r + 1) * LANES)
        z2, z3 = load(Z, (r + 2) * LANES), load(Z, (r + 3) * LANES)
        z0, z1, z2, z3 = z0 * -1.0, z1 * -1.0, z2 * -1.0, z3 * -1.0
        for s in range(0, r * LANES, LANES):
            solved_row = load(Z, s)
            z0, z1 = fma(solved_row, U[s], z0), fma(solved_row, U[s + 1], z1)
            z2, z3 = fma(solved_row, U[s + 2], z2), fma(solved_row, U[s + 3], z3)
        for row in range(r, r + 4):
            z = z0 * -1.0
            offset = row * LANES
            store(Z, offset, z)
            if row >= first:
                pivots[row] = Z[offset + row - first] if row < first + count else 0.0
                if row < first + count and not pivots[row] > 0:
                    return False
            store(new_strip, offset, z * (1 / pivots[row] if pivots[row] > 0 else 0.0))
            for lane in range(row - first + 1):
                new_strip[offset + lane] = 0.0
            if row < r + 3:
                u = offset_pointer(U, offset + row - r)
                z0, z1, z2 = fma(z, u[1], z1), fma(z, u[2], z2), fma(z, u[3], z3)
    return True


@jit_helper
def solve_lower(factor: Factor, n_slots: int, u: Pointer, v: Pointer) -> None:
    """Multiply both `u` and `v` by D⁻¹ U'⁻¹, in place."""
    for first in range(0, n_slots, LANES):
        U = _get_strip(factor, first)
        u_sum = v_sum = to_float64x8(0.0)
        for s in range(first):
            row = load(U, s * LANES)
            u_sum, v_sum = fma(row, u[s], u_sum), fma(row, v[s], v_sum)
        store(u, first, load(u, first) - u_sum)
        store(v, first, load(v, first) - v_sum)
        for s in range(first, first + LANES):
            row = load(U, s * LANES)
            store(u, first, fma(row, -u[s], load(u, first)))
            store(v, first, fma(row, -v[s], load(v, first)))
    for s in range(pad_length(n_slots)):
        scale = 1 / factor.pivots[s] if factor.pivots[s] > 0 else 0.0
        u[s] *= scale
        v[s] *= scale


@jit_helper
def solve_upper(factor: Factor, n_slots: int, x: Pointer) -> None:
    """Multiply `x` by U⁻¹, in place."""
    end = pad_length(n_slots)
    for r in range(end - 4, -1, -4):
        block = r & -LANES
        s0 = s1 = s2 = s3 = to_float64x8(0.0)
        for first in range(end - LANES, block, -LANES):
            U = offset_pointer(_get_strip(factor, first), r * LANES)
            solved = load(x, first)
            s0, s1 = fma(load(U, 0), solved, s0), fma(load(U, LANES), solved, s1)
            s2, s3 = fma(load(U, 2 * LANES), solved, s2), fma(load(U, 3 * LANES), solved, s3)
        x0, x1 = x[r] - reduce_sum(s0), x[r + 1] - reduce_sum(s1)
        x2, x3 = x[r + 2] - reduce_sum(s2), x[r + 3] - reduce_sum(s3)
        U = offset_pointer(_get_strip(factor, block), r * LANES + r - block)
        for t in range(block + LANES - r - 1, 3, -1):
            x0, x1 = x0 - U[t] * x[r + t], x1 - U[LANES + t] * x[r + t]
            x2, x3 = x2 - U[2 * LANES + t] * x[r + t], x3 - U[3 * LANES + t] * x[r + t]
        x2 -= U[2 * LANES + 3] * x3
        x1 = x1 - U[LANES + 3] * x3 - U[LANES + 2] * x2
        x[r], x[r + 1], x[r + 2], x[r + 3] = x0 - U[3] * x3 - U[2] * x2 - U[1] * x1, x1, x2, x3


@jit_helper
def subtract_column(factor: Factor, slot: int, weight: float, u: Pointer) -> None:
    """Update `u`, a result of `solve_lower`, for subtracting weight * A[:, slot] from its input."""
    column = offset_pointer(_get_strip(factor, slot & -LANES), slot & (LANES - 1))
    for r in range(slot):
        u[r] -= weight * column[r * LANES]
    u[slot] -= weight


@jit_helper
def remove_slot(factor: Factor, n_slots: int, slot: int, u: Pointer, v: Pointer) -> None:
    """Empty `slot`, and update `u` and `v` to what `solve_lower` would now return.

    The later rows take a rank-one update: method C1 of Gill, Golub, Murray and Saunders (1974).
    """
    pivots = factor.pivots
    z = factor.scratch
    negated_p = offset_pointer(z, pad_length(n_slots))
    multipliers = offset_pointer(z, 2 * pad_length(n_slots))
    for first in range(slot & -LANES, n_slots, LANES):
        store(z, first, load(_get_strip(factor, first), slot * LANES))
        store(_get_strip(factor, first), slot * LANES, 0.0)
    inverse_pivot_sum = 1 / pivots[slot]
    u_residual, v_residual = u[slot], v[slot]
    pivots[slot] = u[slot] = v[slot] = 0.0
    for first in range(slot & -LANES, n_slots, LANES):
        U = _get_strip(factor, first)
        residual = load(z, first)
        for r in range(slot + 1, first + LANES):
            row = load(U, r * LANES)
            if r >= first:
                store(z, first, residual)
                p = z[r]
                pivot = pivots[r]
                negated_p[r] = multipliers[r] = 0.0
                if pivot == 0:
                    continue
                next_sum = inverse_pivot_sum + p * p / pivot
                negated_p[r] = -p
                multipliers[r] = p / (pivot * next_sum)
                pivots[r] = pivot * next_sum / inverse_pivot_sum
                inverse_pivot_sum = next_sum
                u_residual -= p * u[r]
                v_residual -= p * v[r]
                u[r] += multipliers[r] * u_residual
                v[r] += multipliers[r] * v_residual
                residual = where(get_lane_indices() > r - first, fma(row, -p, residual), 0.0)
            else:
                residual = fma(row, negated_p[r], residual)
            store(U, r * LANES, fma(residual, multipliers[r], row))
