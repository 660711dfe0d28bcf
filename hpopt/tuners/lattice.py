"""Regular grids over one alternative of a space."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hpopt.space import Dimension, Integer, Log2, Real, Space, Subset
from hpopt.utils.validation import MAX_EVALUATIONS


@dataclass(frozen=True)
class Axis:
    """Evenly spaced coordinates on one column, stored in O(1) memory."""

    column: int
    start: float
    spacing: float
    count: int
    coordinates: np.ndarray | None = None
    """Replaces the evenly spaced coordinates, for integers on a log scale."""

    @classmethod
    def from_bin_centers(cls, column: int, count: int) -> Self:
        return cls(column, 0.5 / count, 1 / count, count)

    def get_coordinates(self, indices: np.ndarray) -> np.ndarray:
        if self.coordinates is not None:
            return self.coordinates[indices]
        return self.start + self.spacing * indices


@dataclass(frozen=True)
class Lattice:
    """The product of `axes`. Other columns have the coordinates of `center`."""

    center: np.ndarray
    axes: list[Axis]

    @property
    def size(self) -> int:
        return math.prod(axis.count for axis in self.axes)

    def select_points(self, limit: int, rng: np.random.Generator) -> np.ndarray:
        """Return all points in row-major order, or `limit` points that span every axis."""
        if limit >= self.size:
            indices = self._unravel_indices(np.arange(self.size))
        else:
            indices = self._sample_latin_hypercube(limit, rng)
        points = np.tile(self.center, (len(indices), 1))
        for axis, axis_indices in zip(self.axes, indices.T, strict=True):
            points[:, axis.column] = axis.get_coordinates(axis_indices)
        return points.clip(0, 1)

    def _sample_latin_hypercube(self, n_points: int, rng: np.random.Generator) -> np.ndarray:
        """Return the indices of a Latin hypercube, with duplicates replaced at random."""
        strata = [np.linspace(0, axis.count - 1e-6, n_points).astype(int) for axis in self.axes]
        indices = np.column_stack([rng.permutation(axis_strata) for axis_strata in strata])
        if self.size > MAX_EVALUATIONS:
            return indices
        shape = [axis.count for axis in self.axes]
        selected = np.unique(np.ravel_multi_index(tuple(indices.T), shape))
        unselected = np.setdiff1d(np.arange(self.size), selected, assume_unique=True)
        replacements = rng.choice(unselected, n_points - len(selected), replace=False)
        return self._unravel_indices(np.union1d(selected, replacements))

    def _unravel_indices(self, flat_indices: np.ndarray) -> np.ndarray:
        if not self.axes:
            return np.empty((len(flat_indices), 0), int)
        return np.column_stack(np.unravel_index(flat_indices, [axis.count for axis in self.axes]))


def make_grid_lattices(space: Space, step: float, n_values: int) -> list[Lattice]:
    """Return a lattice for each alternative, with axes sorted by name as in `ParameterGrid`."""
    lattices = []
    for alternative, parameters in enumerate(space.alternatives):
        axes = [
            _make_grid_axis(column, dimension, step, n_values)
            for _, dimension, columns in sorted(parameters, key=lambda parameter: parameter.name)
            for column in columns
        ]
        lattices.append(Lattice(space.get_center(alternative), axes))
    return lattices


def _make_grid_axis(column: int, dimension: Dimension, step: float, n_values: int) -> Axis:
    if isinstance(dimension, Log2):
        span = dimension.high - dimension.low
        return Axis(column, 0, step / span, math.floor(span / step + 1e-9) + 1)
    if isinstance(dimension, Subset):
        return Axis.from_bin_centers(column, 2)
    if isinstance(dimension, Integer) and dimension.log:
        return _make_log_integer_axis(column, dimension, min(n_values, MAX_EVALUATIONS + 1))
    if not dimension.is_ordinal or dimension.size <= n_values:
        return Axis.from_bin_centers(column, int(dimension.size))
    if isinstance(dimension, Real | Integer):
        inset = 0.5 / dimension.size  # The center of the first value's bin.
        return Axis(column, inset, (1 - 2 * inset) / (n_values - 1), n_values)
    return Axis.from_bin_centers(column, n_values)  # A distribution's bounds may be infinite.


def _make_log_integer_axis(column: int, dimension: Integer, n_values: int) -> Axis:
    count = min(n_values, dimension.size)
    values = np.geomspace(dimension.low, dimension.high, count).round()
    # Rounding merges the first values, so raise each to at least its predecessor plus 1.
    ranks = np.arange(count)
    values = np.maximum.accumulate(values - ranks) + ranks
    return Axis(column, 0, 1 / (count - 1), count, dimension.compute_coordinates(values))
