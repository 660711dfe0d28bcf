"""Solve (A + alpha I) x = b for many alphas, where A is symmetric positive semidefinite.

With A = Q T Qᵀ and T tridiagonal, each alpha costs O(n) for (T + alpha I) z = Qᵀ b, and O(n²) for
x = Q z. The reduction is the first step of an eigendecomposition, and about a third of its cost.
"""

import ctypes
import threading
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy.linalg import cython_lapack, lapack

MAX_CONDITION_NUMBER = 1e10
"""Above this, rounding errors may change the solution in its sixth digit."""
_LAPACK_BLOCK_SIZE = 64


class TridiagonalForm:
    """The reduction of `matrix`, which it overwrites, and the right-hand sides `rhs` (n, m)."""

    def __init__(self, matrix: np.ndarray, rhs: np.ndarray) -> None:
        size = len(matrix)
        self._reflectors = np.ascontiguousarray(matrix)
        # SciPy's dptsv needs one off-diagonal element even for a matrix of size 1.
        self._diagonal, self._off_diagonal = np.empty(size), np.zeros(max(1, size - 1))
        self._tau = np.empty(size)
        self._lock = threading.Lock()
        work = np.empty(_LAPACK_BLOCK_SIZE * size)
        outputs = self._diagonal, self._off_diagonal, self._tau
        _call_lapack("dsytrd", "L", size, self._reflectors, size, *outputs, work, len(work))
        self._norm_bound = self._diagonal.max() + 2 * np.abs(self._off_diagonal).max()
        self._rotated_rhs = self._apply_rotation("T", rhs.T.copy()).T

    def is_accurate(self, alphas: np.ndarray) -> np.ndarray:
        """Return which alphas bound the condition number by `MAX_CONDITION_NUMBER`."""
        return alphas * MAX_CONDITION_NUMBER > self._norm_bound

    def solve_systems(self, alphas: np.ndarray) -> np.ndarray:
        """Return solutions of shape (n_alphas, m, n), with NaN where a factorization fails."""
        solutions = np.empty((len(alphas), *self._rotated_rhs.T.shape))
        for index, alpha in enumerate(alphas):
            *_, solution, info = lapack.dptsv(
                self._diagonal + alpha, self._off_diagonal, self._rotated_rhs
            )
            solutions[index] = np.nan if info else solution.T
        return self._apply_rotation("N", solutions)

    def _apply_rotation(self, transpose: str, vectors: np.ndarray) -> np.ndarray:
        """Multiply each vector along the last axis by Q ("N") or by Qᵀ ("T"), in place."""
        size = len(self._diagonal)
        count = vectors.size // size
        work = np.empty(_LAPACK_BLOCK_SIZE * (count + 2 * _LAPACK_BLOCK_SIZE))
        # Some LAPACK versions modify the reflectors temporarily, and threads share this object.
        with self._lock:
            rotation = self._reflectors, size, self._tau
            arguments = "L", "L", transpose, size, count, *rotation, vectors, size, work, len(work)
            _call_lapack("dormtr", *arguments)
        return vectors


def solve_cholesky(matrix: np.ndarray, rhs: np.ndarray, alpha: float) -> np.ndarray:
    """Return the solutions for one alpha, of shape (m, n), or NaN if they would be inaccurate.

    Unlike the reduction, this stays accurate when the scales of the columns differ widely.
    """
    size = len(matrix)
    factor = matrix.copy()
    diagonal = factor.diagonal() + alpha
    np.fill_diagonal(factor, diagonal)
    info = _call_lapack("dpotrf", "L", size, factor, size)
    if info or (factor.diagonal() ** 2 * MAX_CONDITION_NUMBER < diagonal).any():
        return np.full(rhs.T.shape, np.nan)
    return lapack.dpotrs(factor.T, rhs, lower=True)[0].T


def _call_lapack(name: str, *arguments: str | int | np.ndarray) -> int:
    """Call a LAPACK routine and return its `info`. Unlike SciPy's wrappers, release the GIL."""
    info = ctypes.c_int()
    pointers = [*map(_make_pointer, arguments), ctypes.byref(info)]
    _load_lapack_routine(name, len(pointers))(*pointers)
    return info.value


def _make_pointer(argument: str | int | np.ndarray) -> Any:
    if isinstance(argument, np.ndarray):
        return argument.ctypes.data
    return argument.encode() if isinstance(argument, str) else ctypes.byref(ctypes.c_int(argument))


@cache
def _load_lapack_routine(name: str, argument_count: int) -> Callable[..., None]:
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
        ("PyCapsule_GetName", ctypes.pythonapi)
    )
    get_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    capsule = cython_lapack.__pyx_capi__[name]
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * argument_count)
    return prototype(get_address(capsule, get_name(capsule)))
