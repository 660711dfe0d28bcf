"""Bayesian optimization with a Gaussian process."""

import math
import threading
from dataclasses import dataclass

import numpy as np
lazy from threadpoolctl import get_cached_controller

from hpopt.errors import HpoptError
from hpopt.space import Space
from hpopt.tuners.base import Tuner
from hpopt.tuners.candidate_set import CandidateSet
from hpopt.tuners.free_parameters import FreeParameters
from hpopt.tuners.gaussian_process import (
    GaussianProcess,
    Posterior,
    compute_log_expected_improvement,
)
from hpopt.tuners.geometry import Geometry
from hpopt.tuners.initialization import sample_latin_hypercube
from hpopt.utils.validation import check_integer

MAX_GP_WIDTH = 1000
_MAX_TRAINING_POINTS = 120
_N_BEST_TRAINING_POINTS = 80
_MIN_STARTUP = 6
_WARP_QUANTILE = 0.2
_CONVERGENCE_SPAN = 0.05

_N_RANDOM_POINTS = 128
_N_PARENTS = 5
_N_NEIGHBORS_PER_PARENT = 28
_N_LOCAL_SEARCH_ROUNDS = 3

_MAX_DEFAULT_BATCH = 30
_DEFAULT_FIT_COUNT = 100
_MIN_FITS_PER_DIMENSION = 15

_BLAS_LIMIT_LOCK = threading.Lock()  # The limit is process-wide, so its scopes must not overlap.


@dataclass
class GP(Tuner):
    """Bayesian optimization with a Matérn 5/2 Gaussian process and log expected improvement.

    The model has a length scale for each parameter and a noise term, and is fitted to warped
    scores. It is trained on at most 120 trials, which bounds the cost of a proposal. No candidate
    is proposed twice.

    Parameters
    ----------
    batch : int, optional
        The number of candidates that need a fit of their own in each batch. By default it grows
        with the number of trials, from 2 to 30.
    startup : int, optional
        The number of trials, from a Latin hypercube, before the model is used. By default 6, or
        more with many parameters or alternatives.
    """

    batch: int | None = None
    startup: int | None = None
    method = "gp"

    def __post_init__(self) -> None:
        check_integer("batch", self.batch, 1, 256, allow_none=True)
        check_integer("startup", self.startup, 1, 100_000, allow_none=True)

    def plan(self, space: Space, evaluations: int | None) -> None:
        if space.width > MAX_GP_WIDTH:
            raise HpoptError(
                f"The tuner 'gp' supports up to {MAX_GP_WIDTH:,} parameters and subset features, "
                f"got {space.width:,}. Use 'ga' or 'auto'."
            )

    def get_default_budget(self, space: Space) -> int:
        free_parameters = FreeParameters(space, self.cost_model.free_parameters)
        return max(
            super().get_default_budget(space), _DEFAULT_FIT_COUNT * free_parameters.mean_group_size
        )

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        n_alternatives = len(space.alternatives)
        n_active = max(len(space.get_active_columns(index)) for index in range(n_alternatives))
        self._n_startup = self.startup or max(
            _MIN_STARTUP, min(max(n_active // 2, 2 * n_alternatives), 30)
        )
        self._geometry = Geometry(space)
        self._model = GaussianProcess(
            self._geometry.feature_columns, n_active, self._geometry.range_feature_mask
        )
        self._proposed = CandidateSet(space)
        self._points = np.empty((0, space.width))
        self._scores = np.empty(0)
        self._n_fits = 0
        self._baseline = -np.inf  # A good score of the initial design.
        self._is_exploring = False

        self._free_parameters = FreeParameters(space, self.cost_model.free_parameters)
        # Every candidate counts toward the budget, so a small budget is left to separate fits.
        affordable = (evaluations or math.inf) / (_MIN_FITS_PER_DIMENSION * max(n_active, 1))
        self._group_size = int(min(max(affordable, 1), self._free_parameters.max_group_size))

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._proposed.add(points)
        self._n_fits += math.ceil(len(points) / self._group_size)
        self._add_training_points(self.space.snap_points(points), scores)

    def ask(self) -> np.ndarray:
        if self._n_fits < self._n_startup:
            points = self._sample_new_points(self._n_startup - self._n_fits)
        else:
            batch_size = self._get_batch_size()
            # At a local optimum, every other batch checks the other regions.
            self._is_exploring = not self._is_exploring and self._has_converged()
            targets = warp_scores(self._scores, self._baseline if self._is_exploring else -np.inf)
            points = self._points[:0]
            if targets.any():
                # Threads make BLAS several times slower on matrices this small.
                with _BLAS_LIMIT_LOCK, get_cached_controller().limit(limits=1, user_api="blas"):
                    points = self._select_batch(targets, batch_size)
            if not len(points):
                points = self._sample_new_points(batch_size)
        if not len(points):
            self.stop_reason = "the tuner found only repeated candidates"
        self._n_fits += len(points)
        if self._group_size > 1:
            copies = self._free_parameters.sample_smaller_points(
                points, self._group_size - 1, self.rng
            )
            points = np.concatenate([points, copies[self._proposed.add(copies)]])
        self._batch = points
        return points

    def tell(self, scores: np.ndarray) -> None:
        self._add_training_points(self._batch, scores)

    def _get_best_points(self) -> np.ndarray:
        return self._points[np.argsort(-self._scores, kind="stable")[:_N_PARENTS]]

    def _has_converged(self) -> bool:
        return bool(np.ptp(self._get_best_points(), axis=0).max(initial=0) < _CONVERGENCE_SPAN)

    def _get_batch_size(self) -> int:
        if self.batch:
            return self.batch
        if self.cost_model.is_shared:
            return min(max(self._n_fits // 3, 2), _MAX_DEFAULT_BATCH)
        if self._n_fits < 24:
            return 2
        # 3 candidates on 5 folds are 15 jobs, which nearly fill 2, 4, 8 or 16 workers.
        return min(3 * math.ceil(self._n_fits / 50), _MAX_DEFAULT_BATCH)

    def _add_training_points(self, points: np.ndarray, scores: np.ndarray) -> None:
        """Extend the training set. Past its limit, keep the best and a sample of the others."""
        if self._group_size > 1:
            indices = self._free_parameters.select_representatives(points, scores)
            points, scores = points[indices], scores[indices]
        self._points = np.concatenate([self._points, points])
        self._scores = np.concatenate([self._scores, scores])
        if self._baseline == -np.inf and len(self._scores) >= self._n_startup:
            initial_scores = np.sort(self._scores[: max(self._n_startup, _MIN_STARTUP)])
            usable_scores = initial_scores[np.isfinite(initial_scores)]
            if len(usable_scores):
                self._baseline = usable_scores[len(usable_scores) * 2 // 3]
        if len(self._scores) > _MAX_TRAINING_POINTS:
            order = np.argsort(-self._scores, kind="stable")
            self.rng.shuffle(order[_N_BEST_TRAINING_POINTS:])
            self._points = self._points[order[:_MAX_TRAINING_POINTS]]
            self._scores = self._scores[order[:_MAX_TRAINING_POINTS]]

    def _sample_new_points(self, n_points: int) -> np.ndarray:
        """Return up to `n_points` new points, or none if the space appears to be exhausted."""
        sample_size = n_points
        while True:
            points = self.space.snap_points(
                sample_latin_hypercube(self.space, sample_size, self.rng)
            )
            is_new = self._proposed.add(points, limit=n_points)
            if is_new.any() or sample_size > 5000 + 20 * len(self._proposed):
                return points[is_new]
            sample_size *= 4

    def _select_batch(self, targets: np.ndarray, batch_size: int) -> np.ndarray:
        """Select points greedily, each as if the earlier ones had scored their predicted mean."""
        features = self._geometry.compute_features(self._points)
        self._model.fit(features, targets)
        # The best posterior mean, because the best score is inflated by noise.
        incumbent = self._model.predict(features).mean.max()
        points, posterior = self._search_acquisition(incumbent)
        acquisition = _compute_acquisition(posterior, incumbent)
        selected: list[int] = []
        while len(selected) < batch_size and acquisition.max(initial=-np.inf) > -np.inf:
            index = int(acquisition.argmax())
            acquisition[index] = -np.inf
            if self._proposed.add(points[[index]])[0]:
                selected.append(index)
                incumbent = max(incumbent, posterior.mean[index])
                posterior = self._model.condition_on_mean(posterior, index)
                is_available = acquisition > -np.inf
                acquisition[is_available] = _compute_acquisition(posterior, incumbent)[is_available]
        return points[selected]

    def _search_acquisition(self, incumbent: float) -> tuple[np.ndarray, Posterior]:
        """Return the distinct points, outside the training set, that a local search visits."""
        visited = {point.tobytes() for point in self._points}

        def visit_points(points: np.ndarray) -> tuple[np.ndarray, Posterior]:
            points = self.space.snap_points(points)
            indices = {point.tobytes(): index for index, point in enumerate(points)}
            points = points[[index for key, index in indices.items() if key not in visited]]
            visited.update(indices)
            return points, self._model.predict(self._geometry.compute_features(points))

        points, posterior = visit_points(self.rng.random((_N_RANDOM_POINTS, self.space.width)))
        parents = self._get_best_points()
        for _ in range(_N_LOCAL_SEARCH_ROUNDS):
            parents = parents.repeat(_N_NEIGHBORS_PER_PARENT, axis=0)
            neighbors, neighbor_posterior = visit_points(
                self._geometry.mutate_points(parents, self.rng)
            )
            points = np.concatenate([points, neighbors])
            posterior = posterior.concatenate(neighbor_posterior)
            acquisition = _compute_acquisition(posterior, incumbent)
            parents = points[np.argsort(-acquisition, kind="stable")[:_N_PARENTS]]
        return points, posterior


def warp_scores(scores: np.ndarray, baseline: float = -np.inf) -> np.ndarray:
    """Return standardized targets in which poor scores are compressed; zeros if all are equal.

    The target is -log(regret + c), where c is a low quantile of the positive regrets. A failed
    trial ranks below all others.

    As trials cluster at a local optimum, c collapses and all other regions look equally poor. To
    prevent that, c is at least the regret of the score `baseline`, if that is finite.
    """
    finite_scores = scores[np.isfinite(scores)]
    if not len(finite_scores):
        return np.zeros(len(scores))
    # Halving avoids overflow.
    regrets = finite_scores.max() / 2 - scores.clip(finite_scores.min(), finite_scores.max()) / 2
    targets = np.zeros(len(scores))
    if regrets.any():
        offset = np.quantile(regrets[regrets > 0], _WARP_QUANTILE)
        if math.isfinite(baseline):
            offset = max(offset, finite_scores.max() / 2 - baseline / 2)
        targets = -np.log(regrets / 2 + offset / 2)
    targets += np.where(np.isinf(scores), np.sign(scores), 0) * (targets.std() or 1)
    return (targets - targets.mean()) / (targets.std() or 1)


def _compute_acquisition(posterior: Posterior, incumbent: float) -> np.ndarray:
    # Rounded, so that a tie is broken alike on every machine.
    return compute_log_expected_improvement(posterior.mean, posterior.variance, incumbent).round(6)
