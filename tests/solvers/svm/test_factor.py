"""The updatable factorization, against dense solves."""

import numpy as np
import pytest
from numba import njit

from hpopt.solvers.svm.factor import (
    Factor,
    append_strip,
    compute_factor_size,
    remove_slot,
    solve_lower,
    solve_upper,
    subtract_column,
)
from hpopt.solvers.svm.simd import LANES, round_up, to_pointers


@njit
def call_append_strip(factor, first, count):
    return append_strip(to_pointers(factor), first, count)


@njit
def remove_and_solve(factor, n_slots, removed_slots, u, v):
    pointers = to_pointers(factor)
    solve_lower(pointers, n_slots, to_pointers(u), to_pointers(v))
    for slot in removed_slots:
        remove_slot(pointers, n_slots, slot, to_pointers(u), to_pointers(v))
    for x in (u, v):
        solve_upper(pointers, n_slots, to_pointers(x))


def make_positive_definite_matrix(size):
    X = np.random.default_rng(size).normal(size=(size, size + 3))
    return X @ X.T


def allocate_factor(size):
    capacity = round_up(size, LANES)
    return Factor(
        np.full(compute_factor_size(capacity), np.nan),
        np.full(capacity, np.nan),
        np.full(capacity * LANES, np.nan),
    )


def append_columns(factor, matrix, start=0):
    """Return whether every strip from `start` was positive definite."""
    padded = np.pad(matrix, (0, len(factor.pivots) - len(matrix)))
    for first in range(start, len(matrix), LANES):
        factor.scratch[:] = padded[:, first : first + LANES].ravel()
        if not call_append_strip(factor, first, min(LANES, len(matrix) - first)):
            return False
    return True


def assert_solves_submatrix(factor, matrix, remove_now=(), removed_before=()):
    size = len(matrix)
    right_hand_sides = np.random.default_rng(0).normal(size=(2, len(factor.pivots)))
    solutions = right_hand_sides.copy()
    remove_and_solve(factor, size, np.array(remove_now, np.int64), *solutions)
    active = np.setdiff1d(np.arange(size), [*remove_now, *removed_before])
    expected = np.zeros_like(solutions)
    submatrix = matrix[np.ix_(active, active)]
    expected[:, active] = np.linalg.solve(submatrix, right_hand_sides[:, active].T).T
    np.testing.assert_allclose(solutions, expected, atol=1e-9)


@pytest.mark.parametrize("size", [1, 7, 8, 9, 37, 150])
def test_append_strip_factorizes_matrix(size):
    matrix, factor = make_positive_definite_matrix(size), allocate_factor(size)
    assert append_columns(factor, matrix)
    np.testing.assert_allclose(factor.pivots[:size], np.diag(np.linalg.cholesky(matrix)) ** 2)
    assert_solves_submatrix(factor, matrix)


def test_append_strip_rejects_indefinite_matrix():
    matrix = make_positive_definite_matrix(12)
    matrix[10, 10] = 0
    assert not append_columns(allocate_factor(12), matrix)


@pytest.mark.parametrize("slots", [[0], [36], [7, 8], [20, 3, 35, 21, 0], [*range(8, 16)]])
def test_remove_slot_matches_solving_submatrix(slots):
    matrix, factor = make_positive_definite_matrix(37), allocate_factor(37)
    append_columns(factor, matrix)
    assert_solves_submatrix(factor, matrix, remove_now=slots)
    assert_solves_submatrix(factor, matrix, removed_before=slots)


def test_subtract_column_shifts_one_element_of_solution():
    @njit
    def solve_with_column_subtracted(factor, slot, u, v):
        pointers = to_pointers(factor)
        solve_lower(pointers, 37, to_pointers(u), to_pointers(v))
        subtract_column(pointers, slot, 2.0, to_pointers(u))
        solve_upper(pointers, 37, to_pointers(u))

    slot = 13
    matrix, factor = make_positive_definite_matrix(37), allocate_factor(37)
    append_columns(factor, matrix)
    u, v = np.ones((2, 40))
    solve_with_column_subtracted(factor, slot, u, v)
    np.testing.assert_allclose(u[:37], np.linalg.solve(matrix, 1 - 2 * matrix[slot]), atol=1e-9)


def test_append_strip_extends_factor_with_empty_slots():
    matrix, factor = make_positive_definite_matrix(37), allocate_factor(37)
    append_columns(factor, matrix[:16, :16])
    remove_and_solve(factor, 16, np.array([2, 9]), *np.zeros((2, 40)))
    assert append_columns(factor, matrix, start=16)
    assert_solves_submatrix(factor, matrix, removed_before=[2, 9])
