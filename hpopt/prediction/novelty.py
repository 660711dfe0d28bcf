"""Detection of samples that are unlike the training samples of their predicted class.

A sample's novelty score is its mean squared distance, in standardized features, to the nearest
prototype of that class. A prototype is the mean of several similar training samples, so that the
saved model contains no training row. For sequences, the logarithm of the length counts as much as
all the features together, and a sequence with a clear homolog in the training set scores 0.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin_min

from hpopt.models.inputs import compute_column_scales

FALSE_POSITIVE_RATE = 0.05
_MIN_PROTOTYPE_SIZE = 4
_MAX_PROTOTYPE_COUNT = 2000
_MAX_DIMENSIONS = 512  # wider data are hashed to this many, which nearly preserves distances
_MAX_THRESHOLD_SAMPLES = 5000
_MAX_HOMOLOG_E_VALUE = 1e-3  # for a search of the whole training set


@dataclass(frozen=True, eq=False)
class NoveltyInputs:
    """The properties of samples on which their novelty depends."""

    X: Any
    """Imputed and encoded numeric features."""
    lengths: np.ndarray | None = None
    has_homolog: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Saved models store the fields by name."""

    projection: Any
    """Sparse, of shape (n_features, n_dimensions)."""
    length_scale: float | None
    prototypes: np.ndarray
    prototype_classes: np.ndarray
    threshold: float

    def detect_novelty(self, inputs: NoveltyInputs, class_indices: np.ndarray) -> np.ndarray:
        """Return whether each sample is novel, given its predicted class."""
        scores = self._compute_distances(self._project_inputs(inputs), class_indices)
        return (scores > self.threshold) & ~_get_homolog_mask(inputs.has_homolog, len(scores))

    def _project_inputs(self, inputs: NoveltyInputs) -> np.ndarray:
        points = inputs.X @ self.projection
        points = points.toarray() if sparse.issparse(points) else np.asarray(points)
        if self.length_scale is None or inputs.lengths is None:
            return points
        return np.column_stack([points, np.log(inputs.lengths) / self.length_scale])

    def _compute_distances(self, points: np.ndarray, class_indices: np.ndarray) -> np.ndarray:
        distances = np.empty(len(points))
        for index in np.unique(class_indices):
            rows = class_indices == index
            is_same_class = self.prototype_classes == index
            prototypes = self.prototypes[is_same_class] if is_same_class.any() else self.prototypes
            distances[rows] = pairwise_distances_argmin_min(points[rows], prototypes)[1]
        return distances

    def _fit_prototypes(self, points: np.ndarray, y: np.ndarray) -> NoveltyDetector:
        size = max(_MIN_PROTOTYPE_SIZE, len(y) // _MAX_PROTOTYPE_COUNT)
        prototypes = [points.mean(axis=0)]  # of no class, in case all of them are too small
        classes = [-1]
        for index in np.flatnonzero(np.bincount(y) >= size):
            means = list(_iter_cluster_means(points[y == index], size))
            prototypes += means
            classes += [int(index)] * len(means)
        return replace(self, prototypes=np.array(prototypes), prototype_classes=np.array(classes))


def fit_novelty_detector(
    inputs: NoveltyInputs, y: np.ndarray, folds: Sequence[tuple[np.ndarray, np.ndarray]]
) -> NoveltyDetector:
    """Fit a detector that flags `FALSE_POSITIVE_RATE` of the test samples of `folds`.

    `y` has class indices, and `inputs.has_homolog` must exclude each sample's own group.
    """
    length_scale = None
    if inputs.lengths is not None:
        length_scale = max(float(np.log(inputs.lengths).std()), 0.1)
    empty = np.empty(0)
    detector = NoveltyDetector(_make_projection(inputs.X), length_scale, empty, empty, 0.0)
    points = detector._project_inputs(inputs)
    has_homolog = _get_homolog_mask(inputs.has_homolog, len(y))
    scores: list[float] = []
    for train, test in folds:
        if len(scores) < _MAX_THRESHOLD_SAMPLES:
            fitted = detector._fit_prototypes(points[train], y[train])
            scores += list(fitted._compute_distances(points[test], y[test]) * ~has_homolog[test])
    threshold = float(np.quantile(scores, 1 - FALSE_POSITIVE_RATE, method="higher"))
    # The margin allows for rounding error, for discrete features with many equal distances.
    return replace(detector._fit_prototypes(points, y), threshold=threshold + 1e-5)


def find_homolog_mask(hits: sparse.csr_array) -> np.ndarray:
    """Return whether each row of significances has a hit within `_MAX_HOMOLOG_E_VALUE`."""
    min_significance = np.log(hits.shape[1] / _MAX_HOMOLOG_E_VALUE)
    return np.asarray((hits > min_significance).sum(axis=1)) > 0


def _get_homolog_mask(has_homolog: np.ndarray | None, n_samples: int) -> np.ndarray:
    return np.zeros(n_samples, bool) if has_homolog is None else has_homolog


def _make_projection(X: Any) -> sparse.csr_array:
    n_features = X.shape[1]
    rng = np.random.default_rng(0)
    factors = rng.choice([-1, 1], n_features) / compute_column_scales(X)[2] / np.sqrt(n_features)
    columns = rng.permutation(n_features) % _MAX_DIMENSIONS
    return sparse.csr_array((factors, (np.arange(n_features), columns)))


def _iter_cluster_means(points: np.ndarray, min_size: int) -> Iterator[np.ndarray]:
    """Bisect `points` between their extremes, until a cluster has under 2 * `min_size` points."""
    mean = points.mean(axis=0)
    if len(points) < 2 * min_size:
        yield mean
        return
    centered = points - mean
    direction = centered[np.argmax(np.sum(centered**2, axis=1))]
    for _ in range(3):  # power iterations toward the first principal component
        direction = centered.T @ (centered @ direction)
        direction /= np.linalg.norm(direction) or 1.0
    for half in np.array_split(np.argsort(centered @ direction, kind="stable"), 2):
        yield from _iter_cluster_means(points[half], min_size)
