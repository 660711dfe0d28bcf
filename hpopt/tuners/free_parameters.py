"""Groups of candidates that one fit scores, because they differ only in free parameters."""

import math
from collections import defaultdict

import numpy as np

from hpopt.space import Space
from hpopt.tuners.geometry import Geometry

_MAX_GROUP_SIZE = 10


class FreeParameters:
    """The ordered parameters among `names`, for which one fit scores every smaller value."""

    def __init__(self, space: Space, names: frozenset[str]) -> None:
        self._space = space
        self._origins: dict[int, int] = {}  # each column's coordinate of its smallest value
        is_ordered = Geometry(space).is_ordered
        for name, dimension, columns in space.parameters:
            if name in names and is_ordered[columns].any():
                bounds = dimension.decode(np.array([[0.0], [1.0]]))
                self._origins[columns[0]] = int(np.argmin(bounds))
        value_count = math.prod(space.cardinalities[column] for column in self._origins)
        self.max_group_size = int(min(value_count, _MAX_GROUP_SIZE))
        self.mean_group_size = int(min((value_count + 1) / 2, _MAX_GROUP_SIZE))

    def sample_smaller_points(
        self, points: np.ndarray, copy_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return `copy_count` copies of each point, with stratified smaller free parameters."""
        copies = points.repeat(copy_count, axis=0)
        strata = np.tile(np.arange(copy_count), len(points))
        for column, origin in self._origins.items():
            fractions = (strata + rng.random(len(copies))) / copy_count
            # Denser near the original value, because a much smaller one rarely wins.
            copies[:, column] = origin + np.sqrt(fractions) * (copies[:, column] - origin)
        return self._space.snap_points(copies)

    def select_representatives(self, points: np.ndarray, scores: np.ndarray) -> list[int]:
        """Return the indices of each group's best and worst points."""
        groups = defaultdict(list)
        shared_coordinates = np.delete(points, list(self._origins), axis=1)
        for index in np.argsort(-scores, kind="stable").tolist():
            groups[shared_coordinates[index].tobytes()].append(index)
        return sorted({group[end] for group in groups.values() for end in (0, -1)})
