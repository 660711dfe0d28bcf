"""Predict with a `PathModel`, and find the solutions that `tol` does not determine well enough."""

from functools import partial
from typing import Literal

import numpy as np

from hpopt.solvers.svm.decisions import DecisionArrays, PanelScratch, fill_decisions
from hpopt.solvers.svm.kernels import RBF, UNDERFLOW_EXPONENT, fill_products, pack_panels
from hpopt.solvers.svm.simd import PANEL, allocate_aligned, round_up
from hpopt.solvers.svm.training import PathModel

type DecisionShape = Literal["ovo", "ovr"] | None

# The limit on the expected number of predictions that differ from LIBSVM's on one fold. A single
# sample near the boundary is common and stays below it, unless the folds are small and many.
_MAX_FLIP_COUNT = 0.6
_MAX_FLIP_COUNT_OVER_ALL_FOLDS = 4.0
_MAX_FLIP_FRACTION = 0.002
_MIN_RANGE_IN_TOLERANCES = 200
"""`tol` affects the scores of decision values or targets that vary by less than this multiple."""


class PathPredictions:
    """The predictions of every candidate of `model` for `X`, in the order of its path.

    Parameters
    ----------
    model : PathModel
    X : ndarray of shape (n_test, n_features)
    decision_shape : {"ovo", "ovr"} or None
        The decision values to compute, if any.
    excludes_self : bool
        Whether `X` holds training samples that stand in for new ones. Their own RBF terms are then
        omitted.
    """

    def __init__(
        self,
        model: PathModel,
        X: np.ndarray,
        decision_shape: DecisionShape,
        excludes_self: bool = False,
    ) -> None:
        self._model = model
        self._X = X
        self._excludes_self = excludes_self
        n_pairs, n_candidates = shape = model.solutions.intercepts.shape
        n_classes = model.data.n_classes
        n_outputs = {None: 0, "ovo": n_pairs, "ovr": n_classes}[decision_shape]
        stride = round_up(len(X), PANEL)
        self._scratch = PanelScratch(
            allocate_aligned((len(model.samples.X) * PANEL,)),
            allocate_aligned((n_pairs * PANEL,)),
            np.empty(n_pairs, np.int64),
            np.empty(n_classes, np.uint8),
            *allocate_aligned((3, n_classes * PANEL)),
        )
        self._arrays = DecisionArrays(
            stride=stride,
            n_outputs=n_outputs,
            is_one_vs_rest=decision_shape == "ovr",
            decision_values=np.empty((n_candidates, n_outputs, stride)),
            class_indices=np.empty((n_candidates, stride)),
            flip_probabilities=np.empty((n_candidates, stride)),
            uncertainties=np.where(
                model.equals_libsvm, 0.0, model.solutions.intercept_radii + model.path.tol
            ),
            can_flip=np.zeros(shape, np.uint8),
            min_values=np.full(shape, np.inf),
            max_values=np.full(shape, -np.inf),
        )
        self._fill_arrays(np.arange(n_candidates))

    @property
    def class_indices(self) -> np.ndarray:
        """Shape (n_candidates, n_test)."""
        return self._arrays.class_indices[:, : len(self._X)].astype(np.intp)

    @property
    def decision_values(self) -> np.ndarray:
        """Shape (n_candidates, n_test, n_outputs)."""
        return self._arrays.decision_values[:, :, : len(self._X)].swapaxes(1, 2)

    @property
    def is_finite(self) -> np.ndarray:
        """Whether the intercepts and the decisive decision values of each candidate are finite."""
        intercept_sums = self._model.solutions.intercepts.sum(axis=0)
        return np.isfinite(self._arrays.flip_probabilities.sum(axis=1) + intercept_sums)

    def find_undetermined_solutions(self) -> tuple[np.ndarray, np.ndarray]:
        """Find the solutions with which LIBSVM may predict differently.

        Returns
        -------
        is_undetermined : ndarray of bool, shape (n_pairs, n_candidates)
        is_marginal : ndarray of bool, shape (n_pairs, n_candidates)
            The subset where so few samples are affected that they may be near the boundary by
            chance.
        """
        arrays, tol = self._arrays, self._model.path.tol
        samples = self._model.samples
        is_approximate = ~self._model.equals_libsvm
        has_interval = self._model.solutions.intercept_radii > tol
        affects_values = no_solutions = np.zeros_like(has_interval)
        min_range = _MIN_RANGE_IN_TOLERANCES * tol
        if samples.is_regression:
            return is_approximate & (has_interval | (samples.target_std < min_range)), no_solutions
        if arrays.n_outputs:
            is_nearly_constant = arrays.max_values - arrays.min_values < min_range
            affects_values = is_approximate & (has_interval | is_nearly_constant)
        n_test = len(self._X)
        fold_fraction = n_test / (n_test + len(samples.X))
        max_flip_count = max(
            min(_MAX_FLIP_COUNT, _MAX_FLIP_COUNT_OVER_ALL_FOLDS * fold_fraction),
            _MAX_FLIP_FRACTION * n_test,
        )
        flip_counts = arrays.flip_probabilities[:, :n_test].sum(axis=1)
        affects_classes = (arrays.can_flip > 0) & (flip_counts > max_flip_count)
        is_marginal = affects_classes & (flip_counts < max_flip_count + 1) & ~affects_values
        return affects_classes | affects_values, is_marginal

    def update_candidates(self, indices: np.ndarray) -> None:
        """Predict again for the elements `indices` of the path, whose solutions have changed."""
        self._arrays.uncertainties[:] = 0
        self._fill_arrays(indices)

    def _fill_arrays(self, indices: np.ndarray) -> None:
        model, X = self._model, self._X
        resources = model.resources
        path = model.path._replace(min_exponent=UNDERFLOW_EXPONENT)
        arrays = (model.data, path, model.solutions, self._scratch, self._arrays)
        n_train = len(model.samples.X)
        panel_bytes = 8 * PANEL * (n_train + 2 * X.shape[1])
        block_size = max(1, resources.test_block_bytes // panel_bytes) * PANEL
        for start in range(0, len(X), block_size):
            compute_products = partial(self._compute_products, X[start : start + block_size])
            if len(X) <= block_size:
                name = ("test products", path.degree == RBF)
                size_bytes = 8 * n_train * self._arrays.stride
                products = resources.get_or_compute(name, size_bytes, compute_products)
            else:
                products = compute_products()
            fill_decisions(arrays, indices, products, start, resources.cancel_flag)
            resources.raise_if_cancelled()

    def _compute_products(self, X: np.ndarray) -> np.ndarray:
        model = self._model
        is_rbf = model.path.degree == RBF
        panels = pack_panels(X)
        products = allocate_aligned((len(panels), len(model.samples.X), PANEL))
        by_training_sample = products.transpose(1, 0, 2)
        fill_products(
            model.samples.X, panels, is_rbf, False, by_training_sample, model.resources.cancel_flag
        )
        model.resources.raise_if_cancelled()
        if self._excludes_self and is_rbf:
            products[products == 0] = np.inf
        return products
