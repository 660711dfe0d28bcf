"""The weighted least-squares problem that a hidden layer defines on a training set."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpopt.solvers.hidden_layer import BLOCK_SIZE, HiddenLayer, HiddenLayerSampler

MAX_CACHED_BYTES = 2**26
"""Limit on the hidden outputs that a design matrix caches. Larger ones are recomputed."""


class TrainingSet:
    """Weighted samples. A sample weight is a repeat count, whereas a class weight is a cost.

    `y` holds indices into `class_weight`, or real-valued targets if `class_weight` is None.
    """

    def __init__(
        self,
        X: np.ndarray,
        y: np.ndarray,
        class_weight: np.ndarray | None,
        sample_weight: np.ndarray,
    ) -> None:
        mask = sample_weight > 0
        if not mask.all():
            X, y, sample_weight = X[mask], y[mask], sample_weight[mask]
        self.X = X
        self.y = y
        self.sample_weight = sample_weight
        self.layer_sampler = HiddenLayerSampler(X)
        self.target_mean: float | None = None
        if class_weight is None:
            self.n_outputs = 1
            self.loss_weight = sample_weight
            self.target_mean = float(np.average(y, weights=sample_weight))
        else:
            self.n_outputs = len(class_weight)
            self.loss_weight = sample_weight * class_weight[y]

    def make_targets(self, indices: slice | np.ndarray) -> np.ndarray:
        """Return centered values or one-vs-rest ±1, with shape (n_outputs, n_samples)."""
        if self.target_mean is not None:
            return np.subtract(self.y[None, indices], self.target_mean, dtype=float)
        return np.where(np.arange(self.n_outputs)[:, None] == self.y[indices], 1.0, -1.0)

    def apply_loss_weight(self, values: np.ndarray, indices: slice) -> np.ndarray:
        """Multiply each sample's column of `values` by the root of its loss weight, in place."""
        if (self.loss_weight[indices] != 1).any():
            values *= np.sqrt(self.loss_weight[indices])
        return values


class Block(NamedTuple):
    """Consecutive samples of H and T, each multiplied by the square root of its loss weight."""

    hidden: np.ndarray
    """Shape (n_hidden, n_samples)."""
    targets: np.ndarray
    """Shape (n_outputs, n_samples)."""
    sample_weight: np.ndarray


class DesignMatrix:
    """The hidden outputs H and the targets T, computed in blocks of samples."""

    def __init__(
        self, training_set: TrainingSet, layer: HiddenLayer, cache_blocks: bool = False
    ) -> None:
        self.training_set = training_set
        self.layer = layer
        self._normal_equations: tuple[np.ndarray, np.ndarray] | None = None
        self._cached_blocks = None
        if cache_blocks and 8 * len(layer) * len(training_set.X) <= MAX_CACHED_BYTES:
            self._cached_blocks = list(self._compute_blocks())

    def iter_blocks(self) -> Iterator[Block]:
        return iter(self._cached_blocks or self._compute_blocks())

    def get_normal_equations(self) -> tuple[np.ndarray, np.ndarray]:
        """Return HᵀH and HᵀT. They are cached, so the caller must not modify them."""
        if self._normal_equations is None:
            terms = ((hidden @ hidden.T, hidden @ T.T) for hidden, T, _ in self.iter_blocks())
            gram, moments = next(terms)
            for block_gram, block_moments in terms:
                gram += block_gram
                moments += block_moments
            self._normal_equations = gram, moments
        return self._normal_equations

    def _compute_blocks(self) -> Iterator[Block]:
        training_set = self.training_set
        for start in range(0, len(training_set.X), BLOCK_SIZE):
            indices = slice(start, start + BLOCK_SIZE)
            hidden = self.layer(training_set.X[indices])
            targets = training_set.make_targets(indices)
            yield Block(
                training_set.apply_loss_weight(hidden, indices),
                training_set.apply_loss_weight(targets, indices),
                training_set.sample_weight[indices],
            )
