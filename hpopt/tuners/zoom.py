"""Multi-resolution grid search."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from hpopt.space import Space
from hpopt.tuners.base import Tuner, get_default_max_evals
from hpopt.tuners.candidate_set import CandidateSet
from hpopt.tuners.grid import Grid
from hpopt.tuners.lattice import Axis, Lattice, make_grid_lattices

_COARSE_GRID_FRACTION = 0.4
_MAX_REFINEMENT_LEVEL = 20
_MAX_NEIGHBORS = 26  # The full neighborhood in up to three dimensions.


@dataclass
class Zoom(Tuner):
    """A coarse grid, then repeated halving of its step around the best points.

    Points lie on common grid lines, so a batch has few distinct values of each parameter.
    """

    method = "zoom"

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        self._points = np.empty((0, space.width))
        self._scores = np.empty(0)
        self._start_coarse_grid()

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._points = points
        self._scores = scores
        self._start_coarse_grid()

    def _start_coarse_grid(self) -> None:
        space, rng = self.space, self.rng
        budget = max((self.evaluations or get_default_max_evals(space)) - len(self._points), 1)
        coarse_grids = self._plan_coarse_grids(budget)
        grid_points = [lattice.select_points(quota, rng) for lattice, quota in coarse_grids]
        # A list is refined only if the coarse grid is subsampled.
        self._axes_by_alternative = [
            [axis for axis in grid.axes if space.ordinal_mask[axis.column] or quota < grid.size]
            for grid, quota in coarse_grids
        ]
        # Shuffled, so that a search that stops early still samples the whole space.
        self._batch = rng.permutation(np.concatenate(grid_points))
        self._proposed = CandidateSet(space)
        self._proposed.add(np.concatenate([self._points, self._batch]))
        self._level = 0

        remaining = max(budget - len(self._batch), 1)
        n_rounds = max(round(math.sqrt(remaining) / 2), 1)
        self._min_batch_size = math.ceil(remaining / n_rounds)

    def _plan_coarse_grids(self, budget: int) -> list[tuple[Lattice, int]]:
        """Return a lattice for each alternative, with the number of its points to evaluate."""
        default_lattices = make_grid_lattices(self.space, Grid.step, Grid.points)
        sizes = [lattice.size for lattice in default_lattices]
        # Use the default grid if it suits the budget, so that the result is at least as good.
        if _COARSE_GRID_FRACTION * budget <= sum(sizes) <= (1 - _COARSE_GRID_FRACTION) * budget:
            return list(zip(default_lattices, sizes, strict=True))
        n_points = max(round(_COARSE_GRID_FRACTION * budget), min(budget, 9))
        # An alternative with more dimensions gets a larger quota.
        weights = [math.sqrt(min(size, 10_000)) for size in sizes]
        quotas = [math.ceil(n_points * (weight / sum(weights))) for weight in weights]
        return [(self._make_lattice(index, quota), quota) for index, quota in enumerate(quotas)]

    def _make_lattice(self, alternative: int, n_points: int) -> Lattice:
        """Return the finest lattice of about `n_points` points, with at least 3 per range."""
        space = self.space
        limits = {col: space.cardinalities[col] for col in space.get_active_columns(alternative)}
        counts = {
            column: int(min(limit, 3) if space.ordinal_mask[column] else limit)
            for column, limit in limits.items()
        }
        size = math.prod(counts.values())
        while refinable := [column for column in counts if counts[column] < limits[column]]:
            column = min(refinable, key=counts.__getitem__)
            size += size // counts[column]
            if size > n_points:
                break
            counts[column] += 1
        axes = [Axis.from_bin_centers(column, count) for column, count in counts.items()]
        return Lattice(space.get_center(alternative), axes)

    def ask(self) -> np.ndarray:
        return self._batch

    def tell(self, scores: np.ndarray) -> None:
        self._points = np.concatenate([self._points, self._batch])
        self._scores = np.concatenate([self._scores, scores])
        self._level = self._level % _MAX_REFINEMENT_LEVEL + 1
        # Each round sorts the history, so batches grow with it.
        batch_size = max(self._min_batch_size, len(self._points) // 20)
        batch: list[np.ndarray] = []
        ranked = self._points[np.argsort(-self._scores, kind="stable")[: 4 * batch_size]]
        while len(ranked) and len(batch) < batch_size:
            centers, ranked = np.split(ranked, [1 + (batch_size - len(batch)) // _MAX_NEIGHBORS])
            neighbors = self._compute_neighbors(centers)
            batch.extend(neighbors[self._proposed.add(neighbors)])
        if len(batch) < batch_size / 2:  # The neighborhoods of the best points are exhausted.
            random_points = self.rng.random((batch_size, self.space.width))
            self._proposed.add(random_points)
            batch.extend(random_points)
        self._batch = np.array(batch)

    def _compute_neighbors(self, centers: np.ndarray) -> np.ndarray:
        alternatives = self.space.get_alternative_indices(centers).tolist()
        offsets = {
            index: self._compute_offsets(self._axes_by_alternative[index])
            for index in sorted(set(alternatives))
        }
        neighborhoods = [
            center + offsets[index] for center, index in zip(centers, alternatives, strict=True)
        ]
        return np.concatenate(neighborhoods).clip(0, 1)

    def _compute_offsets(self, axes: list[Axis]) -> np.ndarray:
        if 3 ** len(axes) - 1 <= _MAX_NEIGHBORS:
            directions = np.array(list(itertools.product((0, -1, 1), repeat=len(axes))))[1:]
        else:
            shape = _MAX_NEIGHBORS, len(axes)
            directions = self.rng.choice((-1, 1), shape) * (self.rng.random(shape) < 2 / len(axes))
        steps = [
            max(min(axis.spacing, 1) / 2**self._level, 1 / self.space.cardinalities[axis.column])
            for axis in axes
        ]
        offsets = np.zeros((len(directions), self.space.width))
        offsets[:, [axis.column for axis in axes]] = directions * steps
        return offsets
