"""Ridge and Moore-Penrose least squares for every width of a layer, from one factorization.

Minimize |Hw - T|² + α|w|². With L Lᵀ = HᵀH + αI and Z = L⁻¹HᵀT, the solution for the first k
nodes alone is L[:k, :k]⁻ᵀ Z[:k]: the factor of a leading block is a leading block of the factor.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from hpopt.solvers.design import DesignMatrix, TrainingSet

_MIN_ALPHA_PER_SAMPLE = 1e-8  # a smaller alpha is comparable to the rounding error of HᵀH
_MAX_CONDITION_NUMBER = 1e9
_PANEL_SIZE = 32


@dataclass(frozen=True)
class CholeskyFactor:
    lower: np.ndarray
    """L, with shape (n_hidden, n_hidden). With alpha=0 it has at most n_samples columns."""
    rotated_targets: np.ndarray
    """Z = L⁻¹HᵀT."""
    n_independent: int
    """Size of the largest well-conditioned leading block."""
    n_samples: int

    def solve_prefix(self, width: int) -> np.ndarray:
        """Return the minimum-norm weights of the first `width` nodes, shape (width, n_outputs)."""
        upper = self.lower[:width, :width].T
        targets = self.rotated_targets[:width]
        if width <= self.n_independent:
            return solve_triangular(upper, targets, check_finite=False)
        cutoff = np.finfo(float).eps * max(self.n_samples, width)
        # Rows beyond the rank contain only rounding error. Dropping them shrinks the SVD.
        row_norms = np.linalg.norm(upper, axis=1)
        mask = row_norms >= 0.1 * cutoff * row_norms.max()
        return np.linalg.lstsq(upper[mask], targets[mask], rcond=cutoff)[0]


def can_use_cholesky(training_set: TrainingSet, alpha: float) -> bool:
    return bool(alpha > _MIN_ALPHA_PER_SAMPLE * training_set.loss_weight.sum())


def factorize_design(design: DesignMatrix, alpha: float) -> CholeskyFactor:
    """Factorize HᵀH + αI by Cholesky, or by QR if `alpha` is too small for that."""
    if can_use_cholesky(design.training_set, alpha):
        gram, moments = design.get_normal_equations()
        regularized = gram.copy()
        regularized.flat[:: len(gram) + 1] += alpha
        upper, info = lapack.dpotrf(regularized.T, overwrite_a=True)
        if info == 0:
            rotated_targets = solve_triangular(upper, moments, trans="T", check_finite=False)
            return CholeskyFactor(upper.T, rotated_targets, len(upper), len(design.training_set.X))
    return _factorize_by_qr(design, alpha)


def forward_substitute(lower: np.ndarray, rhs: np.ndarray) -> np.ndarray:
    """Overwrite `rhs` with L⁻¹ rhs. Uses matrix products, because SciPy's solver holds the GIL."""
    for start in range(0, len(lower), _PANEL_SIZE):
        panel = slice(start, start + _PANEL_SIZE)
        remainder = lower[panel, :start] @ rhs[:start]
        np.subtract(rhs[panel], remainder, out=remainder)
        np.matmul(lapack.dtrtri(lower[panel, panel], lower=True)[0], remainder, out=rhs[panel])
    return rhs


def _factorize_by_qr(design: DesignMatrix, alpha: float) -> CholeskyFactor:
    """Factorize [H T] by QR, which does not square the condition number as HᵀH does."""
    width = len(design.layer)
    upper = np.sqrt(alpha) * np.eye(width if alpha else 0, width + design.training_set.n_outputs)
    for hidden, targets, _ in design.iter_blocks():
        stacked = np.block([upper.T, np.vstack([hidden, targets])]).T
        upper = np.linalg.qr(stacked, mode="r")[:width]
    lower = np.ascontiguousarray(upper[:, :width].T)
    n_independent = len(upper)
    if _is_near_singular(lower, n_independent):
        widths = range(1, n_independent)
        n_independent = bisect_left(widths, True, key=lambda k: _is_near_singular(lower, k))
    return CholeskyFactor(lower, upper[:, width:].copy(), n_independent, len(design.training_set.X))


def _is_near_singular(lower: np.ndarray, width: int) -> bool:
    upper = lower[:width, :width].T
    reciprocal_condition_squared, _ = lapack.dpocon(upper, np.linalg.norm(upper) ** 2)
    return not reciprocal_condition_squared > _MAX_CONDITION_NUMBER**-2
