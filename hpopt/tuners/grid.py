"""Grid search."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hpopt.errors import HpoptError
from hpopt.space import Space
from hpopt.tuners.base import EMPTY_BATCH, Tuner
from hpopt.tuners.lattice import make_grid_lattices
from hpopt.utils.text import format_count
from hpopt.utils.validation import MAX_EVALUATIONS, check_integer, check_real

_BATCH_SIZE = 4096


@dataclass
class Grid(Tuner):
    """The Cartesian product of the parameters' values, in the order of `ParameterGrid`.

    A grid that exceeds the budget is subsampled, so that it still spans every range.

    Parameters
    ----------
    step : float, default=2
        The spacing of the exponents of a `Log2` dimension, starting at its `low`.
    points : int, default=11
        The number of values of any other range or distribution.
    """

    step: float = 2
    points: int = 11
    method = "grid"

    def __post_init__(self) -> None:
        check_real("step", self.step, 1e-15)
        check_integer("points", self.points, 2)

    def plan(self, space: Space, evaluations: int | None) -> int:
        size = sum(lattice.size for lattice in make_grid_lattices(space, self.step, self.points))
        if size > MAX_EVALUATIONS:
            raise HpoptError(
                f"The grid has {format_count(size)} points, and the limit is {MAX_EVALUATIONS:,}. "
                "Give it fewer values, or use the tuner 'auto' with a budget of evaluations."
            )
        return size

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        self._batches = self._iter_batches()

    def ask(self) -> np.ndarray:
        return next(self._batches, EMPTY_BATCH)

    def _iter_batches(self) -> Iterator[np.ndarray]:
        lattices = make_grid_lattices(self.space, self.step, self.points)
        sizes = [lattice.size for lattice in lattices]
        quotas = _allocate_budget(self.evaluations or sum(sizes), sizes)
        points = np.concatenate(
            [
                lattice.select_points(quota, self.rng)
                for lattice, quota in zip(lattices, quotas, strict=True)
                if quota
            ]
        )
        if quotas == sizes:
            self.stop_reason = "the grid was finished"
        else:
            self.stop_reason = (
                f"the budget allowed {len(points):,} of the grid's {sum(sizes):,} points, "
                "spread over its whole range"
            )
        for offset in range(0, len(points), _BATCH_SIZE):
            yield points[offset : offset + _BATCH_SIZE]


def _allocate_budget(budget: int, sizes: list[int]) -> list[int]:
    """Split `budget` as evenly as `sizes` allow, so that small alternatives are complete."""
    quotas = [0] * len(sizes)
    for rank, index in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        quotas[index] = min(sizes[index], budget // (len(sizes) - rank))
        budget -= quotas[index]
    return quotas
