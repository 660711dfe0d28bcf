"""Particle swarm optimization on pyswarms' operators."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpopt.space import Space
from hpopt.tuners.base import EMPTY_BATCH, Tuner, get_default_max_evals
from hpopt.tuners.candidate_set import CandidateSet
from hpopt.tuners.initialization import sample_initial_points
from hpopt.tuners.operators import make_swarm_operators
from hpopt.utils.validation import check_integer, check_parameter, check_real

_MAX_STAGNANT_ITERATIONS = 5


@dataclass
class ParticleSwarm(Tuner):
    """Global-best PSO with decreasing inertia, velocity clamping and reflecting bounds.

    Parameters
    ----------
    particles : int, optional
        The swarm's size. By default it grows with the budget.
    iterations : int, optional
        The number of updates after the initial positions. By default the budget ends the search,
        and the swarm restarts whenever it has converged.
    inertia : float or (float, float), default=(1.4, 0.4)
        The inertia weight, at the first iteration and at the last.
    c1, c2 : float, default=2.0
        The cognitive and social coefficients: the attraction to the personal and global best.
    max_velocity : float, default=0.2
        The maximum step, as a fraction of each range.
    """

    particles: int | None = None
    iterations: int | None = None
    inertia: float | Sequence[float] = (1.4, 0.4)
    c1: float = 2.0
    c2: float = 2.0
    max_velocity: float = 0.2
    method = "pso"

    def __post_init__(self) -> None:
        check_integer("particles", self.particles, 1, 2000, allow_none=True)
        check_integer("iterations", self.iterations, 0, allow_none=True)
        check_parameter("inertia", self.inertia, len(self._inertia_range) == 2, "one number or two")
        for inertia in self._inertia_range:
            check_real("inertia", inertia, 0, 100)
        check_real("c1", self.c1, 0, 100)
        check_real("c2", self.c2, 0, 100)
        check_real("max_velocity", self.max_velocity, 1e-6, 1)

    @property
    def _inertia_range(self) -> Sequence[float]:
        return self.inertia if isinstance(self.inertia, Sequence) else (self.inertia, self.inertia)

    def _get_swarm_size(self, space: Space, evaluations: int | None) -> int:
        if self.particles:
            return self.particles
        evaluations = evaluations or get_default_max_evals(space)
        if self.iterations is None:
            size = round(math.sqrt(evaluations))
        else:
            size = math.ceil(evaluations / (self.iterations + 1))
        return max(min(size, 100), 4)

    def plan(self, space: Space, evaluations: int | None) -> int | None:
        if self.iterations is None:
            return None
        return self._get_swarm_size(space, evaluations) * (self.iterations + 1)

    def resolve_options(self, space: Space, evaluations: int | None) -> dict[str, Any]:
        return {"particles": self._get_swarm_size(space, evaluations)}

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        self._operators = make_swarm_operators(rng)
        self._proposed = CandidateSet(space)
        self._n_particles = self._get_swarm_size(space, evaluations)
        budget = evaluations or get_default_max_evals(space)
        self._n_iterations = math.ceil(budget / self._n_particles) - 1
        if self.iterations is not None and (
            not evaluations or self.iterations < self._n_iterations
        ):
            self._n_iterations = self.iterations
        self._initialize_swarm()

    def _initialize_swarm(self) -> None:
        positions = sample_initial_points(self.space, self._n_particles, self.rng)
        self._swarm = self._operators.Swarm(
            position=positions,
            velocity=self.rng.uniform(-0.5, 0.5, positions.shape) * self.max_velocity,
            pbest_cost=np.full(len(positions), np.inf),
            best_pos=positions[0],
        )
        self._iteration = 0
        self._stagnant_iterations = 0

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        # The best trials become personal bests, and the starting positions of their particles.
        best_indices = np.argsort(-scores, kind="stable")[: self._n_particles]
        best_indices = best_indices[scores[best_indices] > -np.inf]
        swarm, count = self._swarm, len(best_indices)
        swarm.pbest_pos = swarm.position.copy()
        swarm.pbest_pos[:count] = points[best_indices]
        swarm.pbest_cost[:count] = -scores[best_indices]
        swarm.position[:count] = (points[best_indices] + swarm.velocity[:count]).clip(0, 1)
        self._iteration = min(len(points) // self._n_particles, self._n_iterations)

    def ask(self) -> np.ndarray:
        if self.iterations is not None and self._iteration > self.iterations:
            self.stop_reason = f"reached iterations={self.iterations}"
            return EMPTY_BATCH
        return self._swarm.position

    def tell(self, scores: np.ndarray) -> None:
        swarm = self._swarm
        swarm.current_cost = -scores
        swarm.pbest_pos, swarm.pbest_cost = self._operators.compute_personal_best(swarm)
        swarm.best_pos, swarm.best_cost = self._operators.compute_global_best(swarm)
        if self.iterations is None:
            has_new_candidate = self._proposed.add(swarm.position).any()
            self._stagnant_iterations = 0 if has_new_candidate else self._stagnant_iterations + 1
            if self._has_converged() or swarm.best_cost == np.inf:
                self._initialize_swarm()
                return
        self._update_positions()

    def _has_converged(self) -> bool:
        return (
            self._stagnant_iterations == _MAX_STAGNANT_ITERATIONS
            or self._iteration > 2 * self._n_iterations + _MAX_STAGNANT_ITERATIONS
        )

    def _update_positions(self) -> None:
        swarm, operators = self._swarm, self._operators
        last_iteration = max(self._n_iterations - 1, 1)
        inertia = np.interp(self._iteration, [0, last_iteration], self._inertia_range)
        swarm.options = {"w": inertia, "c1": self.c1, "c2": self.c2}
        clamp = -self.max_velocity, self.max_velocity
        swarm.velocity = operators.compute_velocity(swarm, clamp, operators.velocity_handler)
        bounds = np.zeros(swarm.dimensions), np.ones(swarm.dimensions)
        swarm.position = operators.compute_position(swarm, bounds, operators.boundary_handler)
        self._iteration += 1
