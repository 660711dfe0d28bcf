"""Block-coordinate search: a genetic algorithm for the features, a swarm for the parameters."""

from dataclasses import dataclass

import numpy as np

from hpopt.space import Real, Space, Subset
from hpopt.tuners.base import Tuner, get_default_max_evals
from hpopt.tuners.candidate_set import CandidateSet
from hpopt.tuners.genetic import GeneticAlgorithm
from hpopt.tuners.swarm import ParticleSwarm


@dataclass
class _SubspaceTuner:
    """A tuner that varies `columns`, while the other columns stay at the best point."""

    tuner: Tuner
    columns: np.ndarray


@dataclass
class GeneticSwarm(Tuner):
    """Alternating PSO on the best subset and GA on the best parameters.

    The first two iterations are the swarm's, on all features. Without a `Subset` only the swarm
    runs, and with only a `Subset` only the GA.

    Parameters
    ----------
    population : int, optional
        The GA's population size. By default it grows with the budget.
    particles : int, optional
        The swarm's size. By default it grows with the budget.
    """

    population: int | None = None
    particles: int | None = None
    method = "ga-pso"

    def __post_init__(self) -> None:
        # The constructors validate the options.
        GeneticAlgorithm(self.population)
        ParticleSwarm(self.particles)

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        budget = evaluations or get_default_max_evals(space)
        feature_columns = np.flatnonzero(space.subset_mask)
        parameter_columns = np.flatnonzero(~space.subset_mask)
        self._subspaces = []
        if len(parameter_columns):
            swarm = ParticleSwarm(self.particles)
            unit_cube = Space({str(column): Real(0, 1) for column in parameter_columns})
            swarm.start(unit_cube, max(budget // 6, 1) if len(feature_columns) else budget, rng)
            self._subspaces.append(_SubspaceTuner(swarm, parameter_columns))
        if len(feature_columns):
            subset_tuner = GeneticAlgorithm(self.population)
            subset_tuner.start(Space({"features": Subset(len(feature_columns))}), budget, rng)
            self._subspaces.append(_SubspaceTuner(subset_tuner, feature_columns))
        self._best_point = np.ones(space.width)
        self._best_score = -np.inf
        self._proposed = CandidateSet(space)
        self._iteration = 0

    @property
    def _active_subspace(self) -> _SubspaceTuner:
        return self._subspaces[max(self._iteration - 1, 0) % len(self._subspaces)]

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._proposed.add(points)
        for subspace in self._subspaces:
            subspace.tuner.observe(points[:, subspace.columns], scores)
        if scores.max() > -np.inf:
            self._best_point = points[scores.argmax()]
            self._best_score = scores.max()

    def ask(self) -> np.ndarray:
        if not self._subspaces:
            return self._best_point[None]
        subspace_points = self._active_subspace.tuner.ask()
        self._n_subspace_points = len(subspace_points)
        self._batch = np.tile(self._best_point, (len(subspace_points), 1))
        self._batch[:, self._active_subspace.columns] = subspace_points
        if not self._proposed.add(self._batch).any():
            # Neither tuner can reach a point that differs from the best in both subspaces.
            self._batch = np.concatenate([self._batch, self.rng.random(self._batch.shape)])
        return self._batch

    def tell(self, scores: np.ndarray) -> None:
        self._active_subspace.tuner.tell(scores[: self._n_subspace_points])
        if scores.max() > self._best_score or self._best_score == -np.inf:
            self._best_point = self._batch[scores.argmax()]
            self._best_score = scores.max()
        self._iteration += 1
