"""The default tuner, which delegates to one that suits the space and the budget."""

from dataclasses import dataclass

import numpy as np

from hpopt.space import Space
from hpopt.tuners.base import CostModel, Tuner, get_default_max_evals
from hpopt.tuners.bayesian import GP, MAX_GP_WIDTH
from hpopt.tuners.genetic import GeneticAlgorithm
from hpopt.tuners.grid import Grid
from hpopt.tuners.swarm import ParticleSwarm
from hpopt.tuners.zoom import Zoom

_MAX_GP_EVALUATIONS = 1000
_MAX_ZOOM_RANGES = 4
_ZOOM_EVALUATIONS_PER_RANGE = 50


def choose_tuner(space: Space, evaluations: int | None, cost_model: CostModel) -> Tuner:
    """Return `GP`, unless a tuner with large batches gives as good a result sooner."""
    n_ranges = _count_ranges(space)
    budget = evaluations or get_default_max_evals(space)
    is_exhaustive = space.size <= budget or (evaluations is None and not n_ranges)
    # A sweep shares most between the points of a grid, but a small budget allows too coarse a one.
    is_zoom_preferred = (
        cost_model.is_shared
        and 1 <= n_ranges <= _MAX_ZOOM_RANGES
        and budget >= _ZOOM_EVALUATIONS_PER_RANGE * max(n_ranges - 1, 1)
    )
    is_large = space.subset_mask.any() or space.width > MAX_GP_WIDTH or budget > _MAX_GP_EVALUATIONS
    if is_exhaustive or is_zoom_preferred or is_large:
        tuner = choose_format_1_tuner(space, evaluations)
    else:
        tuner = GP()
    tuner.cost_model = cost_model
    return tuner


def choose_format_1_tuner(space: Space, evaluations: int | None) -> Tuner:
    """Choose among the tuners with large batches.

    This is all that "auto" means in a search stored in format 1, so the choice must not change.
    """
    has_only_lists = not space.ordinal_mask.any() and not space.subset_mask.any()
    if has_only_lists and (evaluations is None or space.size <= evaluations):
        return Grid()
    if space.subset_mask.any() or has_only_lists:
        return GeneticAlgorithm()
    return Zoom() if _count_ranges(space) <= _MAX_ZOOM_RANGES else ParticleSwarm()


def _count_ranges(space: Space) -> int:
    """Return the largest number of ordinal columns in one alternative."""
    return max(
        int(space.ordinal_mask[space.get_active_columns(alternative)].sum())
        for alternative in range(len(space.alternatives))
    )


@dataclass
class Auto(Tuner):
    """Delegates to a tuner chosen by the space, the budget and `cost_model`. See `method`."""

    def plan(self, space: Space, evaluations: int | None) -> int | None:
        return choose_tuner(space, evaluations, self.cost_model).plan(space, evaluations)

    def get_default_budget(self, space: Space) -> int:
        default = get_default_max_evals(space)
        return choose_tuner(space, default, self.cost_model).get_default_budget(space)

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        self._delegate = choose_tuner(space, evaluations, self.cost_model)
        self._delegate.start(space, evaluations, rng)

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._delegate.observe(points, scores)

    def ask(self) -> np.ndarray:
        points = self._delegate.ask()
        self.stop_reason = self._delegate.stop_reason
        return points

    def tell(self, scores: np.ndarray) -> None:
        self._delegate.tell(scores)

    @property
    def method(self) -> str:
        return self._delegate.method
