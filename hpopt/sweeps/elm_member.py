"""The test outputs of one random hidden layer on one fold, at many widths.

Cached values serve later batches. Each is a function of its key alone, down to its rounding, so
results do not depend on the order of the jobs.
"""

import math
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from hpopt.models.validation import check_sample_weight, resolve_class_weight
from hpopt.solvers.design import MAX_CACHED_BYTES, DesignMatrix, TrainingSet
from hpopt.solvers.hidden_layer import HiddenLayer
from hpopt.solvers.least_squares import (
    CholeskyFactor,
    can_use_cholesky,
    factorize_design,
    forward_substitute,
)
from hpopt.solvers.panel_cholesky import PANEL_SIZE, FactorPanel, PanelDesign, PanelFactor
from hpopt.space import make_hash_key
from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.trials import Params

# Lazy because it imports Numba, which only the pruned models need.
lazy from hpopt.solvers.pruning import prune_nodes


class Member:
    """One ELM, or one member of an ensemble. `widths` must be increasing."""

    def __init__(
        self, fold: Fold, training_set: TrainingSet, params: Params, seed: int, widths: list[int]
    ) -> None:
        self._fold = fold
        self._training_set = training_set
        self._activation = params["activation"]
        self._alpha = params["alpha"]
        self._seed = seed
        self._widths = widths
        self._n_panels = math.ceil(widths[-1] / PANEL_SIZE)
        self._key = "elm", self._activation, make_hash_key(params.get("class_weight")), seed

    def iter_outputs(self, is_pruned: bool) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each width with its outputs, of shape (n_test, n_outputs)."""
        n_samples = len(self._fold.X_train) + len(self._fold.X_test)
        fits_in_memory = 8 * self._n_panels * PANEL_SIZE * n_samples <= MAX_CACHED_BYTES
        if is_pruned:
            outputs = self._iter_pruned_outputs()
        elif fits_in_memory and can_use_cholesky(self._training_set, self._alpha):
            outputs = self._iter_panel_outputs()
        else:
            outputs = self._iter_factor_outputs()
        return zip(self._widths, outputs, strict=True)

    def _iter_panel_outputs(self) -> Iterator[np.ndarray]:
        """Factorize only the panels of nodes that no earlier job has cached."""
        n_outputs = self._training_set.n_outputs
        n_rhs = n_outputs + len(self._fold.X_test)
        factor = PanelFactor(self._n_panels, n_rhs)

        def compute_panel(index: int, size_bytes: int) -> FactorPanel:
            gram_panel = self._fold.get_or_compute(
                (self._key, "gram panel", index),
                size_bytes,
                lambda: self._panel_design.compute_gram_panel(index),
            )
            try:
                return factor.compute_next_panel(gram_panel, self._alpha)
            except np.linalg.LinAlgError as error:  # the estimator falls back to QR
                raise FastPathUnsupportedError(str(error)) from error

        for index in range(self._n_panels):
            self._fold.raise_if_cancelled()
            key = self._key, "factor panel", index, self._alpha
            size_bytes = 8 * PANEL_SIZE * ((index + 1) * PANEL_SIZE + n_rhs)
            compute = partial(compute_panel, index, size_bytes)
            factor.append_panel(self._fold.get_or_compute(key, size_bytes, compute))

        rotated_targets, test_basis = np.hsplit(factor.solution, [n_outputs])
        outputs = np.zeros((len(self._fold.X_test), n_outputs))
        for start, stop in zip([0, *self._widths], self._widths, strict=False):
            outputs = outputs + test_basis[start:stop].T @ rotated_targets[start:stop]
            yield outputs

    @cached_property
    def _panel_design(self) -> PanelDesign:
        layer = self._sample_layer(self._n_panels * PANEL_SIZE)
        return PanelDesign(self._training_set, layer, self._fold.X_test)

    def _iter_factor_outputs(self) -> Iterator[np.ndarray]:
        """Factorize the whole layer in blocks of samples, which also handles alpha=0."""
        layer_width = round_layer_width(self._widths[-1])

        def compute_factor() -> tuple[CholeskyFactor, np.ndarray, np.ndarray]:
            design, test_hidden = self._get_design(layer_width, cache_blocks=False)
            factor = factorize_design(design, self._alpha)
            rank = factor.n_independent
            test_basis = forward_substitute(factor.lower[:rank, :rank], test_hidden[:rank].copy())
            return factor, test_hidden, test_basis

        key = self._key, "factor", layer_width, self._alpha
        size_bytes = 8 * layer_width * (layer_width + 2 * len(self._fold.X_test))
        factor, test_hidden, test_basis = self._fold.get_or_compute(key, size_bytes, compute_factor)
        for width in self._widths:
            if width <= factor.n_independent:
                yield test_basis[:width].T @ factor.rotated_targets[:width]
            else:
                yield test_hidden[:width].T @ factor.solve_prefix(width)

    def _iter_pruned_outputs(self) -> Iterator[np.ndarray]:
        layer_width = round_layer_width(self._widths[-1])
        design, test_hidden = self._get_design(layer_width, cache_blocks=True)

        def compute_outputs(width: int) -> np.ndarray:
            pruning = prune_nodes(design, width, self._alpha)
            return test_hidden[pruning.selected_nodes].T @ pruning.output_weights

        size_bytes = 8 * len(self._fold.X_test) * self._training_set.n_outputs
        for width in self._widths:
            key = self._key, "pruned outputs", layer_width, self._alpha, width
            yield self._fold.get_or_compute(key, size_bytes, partial(compute_outputs, width))

    def _get_design(self, layer_width: int, cache_blocks: bool) -> tuple[DesignMatrix, np.ndarray]:
        """Return the design matrix, which all alphas share, and the hidden outputs of X_test."""
        fold = self._fold

        def compute_design() -> tuple[DesignMatrix, np.ndarray]:
            layer = self._sample_layer(layer_width)
            return DesignMatrix(self._training_set, layer, cache_blocks), layer(fold.X_test)

        size_bytes = 8 * layer_width * (layer_width + sum(fold.X_test.shape))
        if cache_blocks:
            size_bytes += min(8 * layer_width * len(fold.X_train), MAX_CACHED_BYTES)
        key = self._key, "design", layer_width, cache_blocks
        return fold.get_or_compute(key, size_bytes, compute_design)

    def _sample_layer(self, width: int) -> HiddenLayer:
        return self._training_set.layer_sampler.sample_layer(self._activation, width, self._seed)


def get_training_set(fold: Fold, params: Params) -> TrainingSet:
    """Return the fold's weighted samples. `params` without `class_weight` is a regressor's."""

    def make_training_set() -> TrainingSet:
        sample_weight = check_sample_weight(fold.fit_params.get("sample_weight"), len(fold.X_train))
        if "class_weight" not in params:
            return TrainingSet(fold.X_train, np.asarray(fold.y_train, float), None, sample_weight)
        class_weight = resolve_class_weight(
            params["class_weight"], fold.classes, fold.class_indices, sample_weight
        )
        return TrainingSet(fold.X_train, fold.class_indices, class_weight, sample_weight)

    key = "elm training set", make_hash_key(params.get("class_weight"))
    try:
        return fold.get_or_compute(key, fold.X_train.nbytes, make_training_set)
    except ValueError as error:  # all weights are zero, or class_weight has an unknown class
        raise FastPathUnsupportedError(str(error)) from error


def round_layer_width(width: int) -> int:
    """Round up to a power of two, or past 512 to a quarter octave, so that batches share layers."""
    power_of_two = max(32, 1 << (width - 1).bit_length())
    step = power_of_two if width <= 512 else min(power_of_two // 8, 512)
    return math.ceil(width / step) * step
