"""Duplicate detection for tuners that avoid proposing a candidate twice."""

import math
from collections.abc import Hashable

import numpy as np

from hpopt.space import Space


class CandidateSet:
    def __init__(self, space: Space) -> None:
        self._space = space
        self._keys: set[Hashable] = set()

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, points: np.ndarray, limit: float = math.inf) -> np.ndarray:
        """Add up to `limit` new candidates that `points` decode to, and return their mask."""
        max_size = len(self._keys) + limit
        is_new = np.zeros(len(points), bool)
        for index, candidate in enumerate(self._space.decode(points)):
            if len(self._keys) >= max_size:
                break
            key = self._space.make_candidate_key(candidate)
            is_new[index] = key not in self._keys
            self._keys.add(key)
        return is_new
