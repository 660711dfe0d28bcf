"""An adapter for Optuna's tree-structured Parzen estimator."""

import importlib.util
import logging
import uuid
from dataclasses import dataclass

import numpy as np
lazy import optuna

from hpopt.errors import HpoptError
from hpopt.space import Space
from hpopt.tuners.base import Tuner
from hpopt.tuners.candidate_set import CandidateSet
from hpopt.utils.validation import check_integer

_MAX_RANDOM_DRAWS = 100


@dataclass
class TPE(Tuner):
    """Optuna's `TPESampler` with its default parameters. Requires the package optuna.

    Parameters
    ----------
    batch : int, default=1
        The batch size. Larger batches share more work, but need more trials.
    startup : int, default=10
        The number of random trials before the model is used.
    """

    batch: int = 1
    startup: int = 10
    method = "tpe"

    def __post_init__(self) -> None:
        check_integer("batch", self.batch, 1, 10_000)
        check_integer("startup", self.startup, 0)

    def plan(self, space: Space, evaluations: int | None) -> None:
        if importlib.util.find_spec("optuna") is None:
            raise HpoptError("The tuner 'tpe' requires Optuna. Run: pip install optuna")

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        super().start(space, evaluations, rng)
        seed = int(rng.integers(2**32))
        sampler = optuna.samplers.TPESampler(n_startup_trials=self.startup, seed=seed)
        self._study = _create_study(sampler)
        self._proposed = CandidateSet(space)

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:
        self._proposed.add(points)
        for point, score in zip(points, scores, strict=True):
            trial = self._ask_fixed_trial(point)
            self._suggest_point(trial)  # Records the enqueued values in the trial.
            self._study.tell(trial, float(score))

    def ask(self) -> np.ndarray:
        self._trials = [self._ask_new_trial() for _ in range(self.batch)]
        return np.array([self._suggest_point(trial) for trial in self._trials])

    def tell(self, scores: np.ndarray) -> None:
        for trial, score in zip(self._trials, scores, strict=True):
            self._study.tell(trial, float(score))

    def _ask_new_trial(self) -> optuna.Trial:
        """Replace a duplicate by a random trial: over lists, TPE can repeat itself indefinitely."""
        trial = self._study.ask()
        if self._proposed.add(self._suggest_point(trial)[None]).any():
            return trial
        self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        for _ in range(_MAX_RANDOM_DRAWS):
            point = self.rng.random(self.space.width)
            if self._proposed.add(point[None]).any():
                break
        return self._ask_fixed_trial(point)

    def _ask_fixed_trial(self, point: np.ndarray) -> optuna.Trial:
        category_indices = self.space.compute_coordinates(point[None])[0]
        values = np.where(self.space.ordinal_mask, point, category_indices).tolist()
        self._study.enqueue_trial({str(column): value for column, value in enumerate(values)})
        return self._study.ask()

    def _suggest_point(self, trial: optuna.Trial) -> np.ndarray:
        space = self.space
        alternative = self._suggest_category(trial, 0) if len(space.alternatives) > 1 else 0
        point = space.get_center(alternative)
        for column in space.get_active_columns(alternative):
            if space.ordinal_mask[column]:
                point[column] = trial.suggest_float(str(column), 0, 1)
            else:
                category = self._suggest_category(trial, column)
                point[column] = (category + 0.5) / space.cardinalities[column]
        return point

    def _suggest_category(self, trial: optuna.Trial, column: int) -> int:
        categories = range(int(self.space.cardinalities[column]))
        return int(trial.suggest_categorical(str(column), categories))


def _create_study(sampler: optuna.samplers.BaseSampler) -> optuna.Study:
    """Create a study without a log message, and without changing Optuna's log level."""
    study_name = f"hpopt-{uuid.uuid4()}"
    logger = logging.getLogger(optuna.storages.InMemoryStorage.__module__)

    def is_unrelated(record: logging.LogRecord) -> bool:
        return study_name not in record.getMessage()

    logger.addFilter(is_unrelated)
    try:
        return optuna.create_study(direction="maximize", sampler=sampler, study_name=study_name)
    finally:
        logger.removeFilter(is_unrelated)
