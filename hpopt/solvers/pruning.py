"""OP-ELM's pruning: rank the nodes by MRSR, then keep the prefix that minimizes the PRESS.

MRSR (multiresponse sparse regression) is LARS for several outputs. The fit moves toward the
least-squares fit on the ranked nodes until another node's correlations with the residuals are as
large, in the 2-norm, as theirs; that node is ranked next. It needs only HᵀH and HᵀT, and it is a
pivoted Cholesky factorization, whose factor then gives the PRESS error of every prefix.
"""

from dataclasses import dataclass

import numpy as np

from hpopt.solvers.design import DesignMatrix
from hpopt.solvers.jit import jit
from hpopt.solvers.least_squares import CholeskyFactor, forward_substitute

# Relative to a node's squared norm. A smaller pivot means linear dependence on the ranked nodes.
_MIN_PIVOT = 1e-10
# A sample with a smaller 1 - leverage cannot be predicted from the other samples.
_MIN_LEVERAGE_COMPLEMENT = 1e-6
_TILE_SIZE = 256  # samples whose residuals fit in the L1 cache


@dataclass(frozen=True)
class PruningResult:
    ranking: np.ndarray
    """All node indices, best first. Linearly dependent nodes come last."""
    loo_errors: np.ndarray
    """Mean squared leave-one-out error of the best 1, 2, ... independent nodes."""
    selected_nodes: np.ndarray
    output_weights: np.ndarray


def prune_nodes(design: DesignMatrix, width: int, alpha: float) -> PruningResult:
    """Prune the first `width` nodes of `design`."""
    gram, moments = design.get_normal_equations()
    ranking, factor = rank_nodes(gram[:width, :width], moments[:width], alpha)
    independent_nodes = ranking[: factor.n_independent]
    errors = np.zeros(len(independent_nodes))
    for hidden, targets, sample_weight in design.iter_blocks():
        basis = forward_substitute(factor.lower, hidden[independent_nodes])
        # Leave-one-out removes a single repeat of a weighted sample.
        leverage_scale = 1 / np.maximum(sample_weight, 1)
        _add_press(basis, factor.rotated_targets, targets, leverage_scale, errors)
    errors /= design.training_set.loss_weight.sum() * design.training_set.n_outputs
    n_selected = int(np.argmin(errors)) + 1
    return PruningResult(ranking, errors, ranking[:n_selected], factor.solve_prefix(n_selected))


def rank_nodes(
    gram: np.ndarray, moments: np.ndarray, alpha: float
) -> tuple[np.ndarray, CholeskyFactor]:
    """Return the MRSR ranking of the normalized nodes, and the independent nodes' factor."""
    width = len(gram)
    squared_norms = gram.diagonal() + alpha
    ranking = np.arange(width)
    lower = np.zeros((width, width))
    correlations = np.array(moments.T, order="C")
    rank = _run_mrsr(
        np.ascontiguousarray(gram),
        squared_norms,
        squared_norms.copy(),
        correlations.copy(),
        correlations,
        ranking,
        lower,
        np.empty((4, width)),
    )
    rotated_targets = np.array(correlations.T[:rank], order="C")
    return ranking, CholeskyFactor(lower[:rank, :rank], rotated_targets, rank, rank)


@jit(fastmath={"reassoc", "contract"})
def _run_mrsr(
    gram: np.ndarray,
    squared_norms: np.ndarray,
    pivots: np.ndarray,
    lars_correlations: np.ndarray,
    ols_correlations: np.ndarray,
    ranking: np.ndarray,
    lower: np.ndarray,
    workspace: np.ndarray,
) -> int:
    """Fill `ranking` and `lower`, store Zᵀ in `ols_correlations`, and return the rank.

    `lars_correlations` and `ols_correlations` have shape (n_outputs, width). They are the nodes'
    correlations c and f with the residuals of the MRSR estimate and of the least-squares fit.
    Step k sets c += t · f, which is the LARS step rescaled so that the ranked nodes' squared
    correlation stays `active_norm`. All arrays but `gram` are permuted into ranked order.
    """
    n_outputs, width = lars_correlations.shape
    active_norm = 0.0
    for k in range(width):
        cc, cf, ff = workspace[0, k:], workspace[1, k:], workspace[2, k:]  # dot products of c and f
        column = workspace[3, k + 1 :]
        for j in range(width - k):
            cc[j] = cf[j] = ff[j] = 0.0
        for output in range(n_outputs):
            c, f = lars_correlations[output, k:], ols_correlations[output, k:]
            for j in range(width - k):
                cc[j] += c[j] * c[j]
                cf[j] += c[j] * f[j]
                ff[j] += f[j] * f[j]

        best_index, step = -1, np.inf
        for j in range(width - k):
            if pivots[k + j] > _MIN_PIVOT * squared_norms[k + j]:
                if k == 0:
                    t = -cc[j] / squared_norms[j]
                else:  # the positive root of |c + t f|² = active_norm · |node|²
                    gap = max(active_norm * squared_norms[k + j] - cc[j], 0.0)
                    t = (np.sqrt(cf[j] ** 2 + ff[j] * gap) - cf[j]) / (ff[j] + 1e-300)
                if t < step or best_index < 0:
                    best_index, step = k + j, t
        if best_index < 0:
            return k
        if k == 0:
            active_norm = -step
            step = 0.0

        ranking[k], ranking[best_index] = ranking[best_index], ranking[k]
        pivots[k], pivots[best_index] = pivots[best_index], pivots[k]
        squared_norms[k], squared_norms[best_index] = squared_norms[best_index], squared_norms[k]
        for i in range(k):
            lower[k, i], lower[best_index, i] = lower[best_index, i], lower[k, i]

        lower[k, k] = diagonal = np.sqrt(pivots[k])
        for j in range(k + 1, width):
            dot_product = 0.0
            for i in range(k):
                dot_product += lower[j, i] * lower[k, i]
            entry = (gram[ranking[k], ranking[j]] - dot_product) / diagonal
            lower[j, k] = workspace[3, j] = entry
            pivots[j] -= entry * entry

        for output in range(n_outputs):
            c, f = lars_correlations[output], ols_correlations[output]
            c[k], c[best_index] = c[best_index], c[k]
            f[k], f[best_index] = f[best_index], f[k]
            f[k] = rotated = f[k] / diagonal
            c, f = c[k + 1 :], f[k + 1 :]
            for j in range(width - k - 1):
                c[j] += step * f[j]
                f[j] -= rotated * column[j]
    return width


@jit(fastmath={"reassoc", "contract"})
def _add_press(
    basis: np.ndarray,
    rotated_targets: np.ndarray,
    targets: np.ndarray,
    leverage_scale: np.ndarray,
    errors: np.ndarray,
) -> None:
    """Add Σ (residual / (1 - leverage))² over these samples to each prefix's error.

    The leave-one-out prediction of a sample with leverage 1 is taken to be 0.
    """
    n_outputs, n_samples = targets.shape
    workspace = np.empty((n_outputs + 3, _TILE_SIZE))
    leverage_complement = workspace[n_outputs]
    squared_residuals = workspace[n_outputs + 1]
    squared_targets = workspace[n_outputs + 2]
    for start in range(0, n_samples, _TILE_SIZE):
        size = min(_TILE_SIZE, n_samples - start)
        tile_scale = leverage_scale[start:]
        for i in range(size):
            leverage_complement[i] = 1.0
            squared_residuals[i] = squared_targets[i] = 0.0
            for output in range(n_outputs):
                workspace[output, i] = targets[output, start + i]
                squared_targets[i] += workspace[output, i] * workspace[output, i]
        for k in range(len(errors)):
            q = basis[k, start:]
            for output in range(n_outputs):
                residuals = workspace[output]
                rotated = rotated_targets[k, output]
                for i in range(size):
                    residual = residuals[i] - rotated * q[i]
                    residuals[i] = residual
                    squared_residuals[i] += residual * residual
            total = 0.0
            for i in range(size):
                complement = leverage_complement[i] - tile_scale[i] * q[i] * q[i]
                leverage_complement[i] = complement
                error = squared_residuals[i] / (complement * complement)
                fallback = squared_targets[i]
                total += error if complement > _MIN_LEVERAGE_COMPLEMENT else fallback
                squared_residuals[i] = 0.0
            errors[k] += total
