"""Distances and neighborhoods in a space with ranges, lists, subsets and alternatives."""

import math

import numpy as np

from hpopt.space import Choice, Dimension, Space
from hpopt.space.base import compute_bin_indices
from hpopt.utils.validation import is_real

_CATEGORY_DISTANCE = 0.5
_MAX_ONE_HOT_FEATURES = 64  # Beyond this, categories share features.
_MIN_MUTATION_SCALE = 0.01
_MAX_MUTATION_SCALE = 0.4


class Geometry:
    """Treats ranges and sorted lists of numbers as ordered, and other columns as categories.

    Attributes
    ----------
    is_ordered : ndarray of bool, shape (space.width,)
    feature_columns : ndarray of int, shape (n_features,)
        The column that each feature of `compute_features` encodes.
    range_feature_mask : ndarray of bool, shape (n_features,)
        Whether a feature is ordered and has values between its bounds.
    """

    def __init__(self, space: Space) -> None:
        self.is_ordered = space.ordinal_mask.copy()
        for _, dimension, columns in space.parameters:
            self.is_ordered[columns] |= _is_sorted_list(dimension)
        cardinalities = np.array(space.cardinalities, float)
        self._bin_widths = 1 / cardinalities
        is_one_hot = ~self.is_ordered & (cardinalities > 2)
        self._direct_columns = np.flatnonzero(~is_one_hot)
        self._category_counts = {
            column: int(cardinalities[column]) for column in np.flatnonzero(is_one_hot).tolist()
        }
        one_hot_columns = [
            np.full(min(count, _MAX_ONE_HOT_FEATURES), column)
            for column, count in self._category_counts.items()
        ]
        self.feature_columns = np.concatenate([self._direct_columns, *one_hot_columns])
        self.range_feature_mask = (self.is_ordered & (cardinalities > 2))[self.feature_columns]

    def compute_features(self, points: np.ndarray) -> np.ndarray:
        """Encode snapped points so that all categories of a column are equidistant."""
        blocks = [points[:, self._direct_columns]]
        for column, count in self._category_counts.items():
            n_features = min(count, _MAX_ONE_HOT_FEATURES)
            indices = compute_bin_indices(points[:, [column]], count) % n_features
            blocks.append((indices == np.arange(n_features)) * _CATEGORY_DISTANCE / math.sqrt(2))
        return np.hstack(blocks)

    def mutate_points(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a neighbor of each point, with a random step size and number of columns."""
        per_point = len(points), 1
        draws = rng.random(points.shape)
        is_mutated = draws <= np.maximum(rng.random(per_point) ** 2, draws.min(1, keepdims=True))
        low, high = math.log(_MIN_MUTATION_SCALE), math.log(_MAX_MUTATION_SCALE)
        log_scales = rng.uniform(low, high, per_point)
        steps = rng.normal(size=points.shape) * np.maximum(np.exp(log_scales), self._bin_widths)
        mutated = np.where(self.is_ordered, points + steps, rng.random(points.shape))
        return np.where(is_mutated, mutated, points).clip(0, 1)


def _is_sorted_list(dimension: Dimension) -> bool:
    if not isinstance(dimension, Choice) or not all(map(is_real, dimension.values)):
        return False
    return sorted(dimension.values) in (dimension.values, dimension.values[::-1])
