"""The interface of a dimension, and equal-width binning of the unit interval."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np


def compute_bin_indices(coordinates: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the index of each coordinate's bin, among `n_bins` equal bins of [0, 1]."""
    return np.minimum((coordinates * n_bins).astype(np.int64), n_bins - 1)


def compute_bin_centers(n_bins: int) -> np.ndarray:
    """Return the centers of `n_bins` equal bins of [0, 1]."""
    return (np.arange(n_bins) + 0.5) / n_bins


class Dimension(ABC):
    """A map from columns of the unit cube to the values of one parameter."""

    is_ordinal = True
    """Whether nearby points decode to nearby values."""

    @property
    def width(self) -> int:
        """The number of columns, which is 0 if there is only one value."""
        return int(self.size > 1)

    @property
    @abstractmethod
    def size(self) -> float:
        """The number of values: an int, or infinity."""

    @property
    def cardinality(self) -> float:
        """The number of equal bins of a column that separates all values; may be infinite."""
        return self.size

    @abstractmethod
    def decode(self, points: np.ndarray) -> list[Any]:
        """Return a value for each row of `points`, of shape (n_points, max(width, 1))."""

    @abstractmethod
    def encode(self, value: Any) -> float | np.ndarray | None:
        """Return coordinates that decode to `value`, or None if it is not in the dimension."""

    def snap_points(self, points: np.ndarray) -> np.ndarray:
        """Move `points` to the encoding of their values, so that equal values coincide."""
        if self.size == math.inf:
            return points
        return (compute_bin_indices(points, int(self.size)) + 0.5) / self.size

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Return the kind and the extent, as JSON values."""
