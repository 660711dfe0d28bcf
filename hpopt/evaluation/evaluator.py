"""The `Evaluator` interface, which turns batches of candidates into trials."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from hpopt.evaluation.base import BaseProblem
from hpopt.evaluation.jobs import FastPath
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.scheduler import JobScheduler
from hpopt.trials import Clock, PendingTrial, Trial


@dataclass(frozen=True)
class Batch:
    """Candidates that were proposed together, and the search's state for evaluating them."""

    trials: Sequence[PendingTrial]
    pending_numbers: Collection[int]
    """The others were loaded from storage."""
    clock: Clock
    should_stop: Callable[[], bool]
    is_stop_requested: Callable[[], bool]
    """Unlike `should_stop`, it may be True before the search has a score."""
    earlier_trials: Sequence[Trial]
    """Those of all earlier batches, in the order proposed."""


class Evaluator(ABC):
    """A context manager that evaluates one search's batches on an executor."""

    def __init__(
        self, problem: BaseProblem, resources: Resources, trial_seconds: float | None
    ) -> None:
        self.warnings: dict[tuple[type[Warning], str], None] = {}
        """The distinct warnings from user code, in order."""
        self._trial_seconds = trial_seconds
        self._executor = resources.create_executor(problem)
        self._scheduler = JobScheduler(self._executor, trial_seconds, problem.raise_errors)
        self._warmed_up_paths: set[FastPath | None] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        self._executor.close(wait=error_type is None)

    @abstractmethod
    def evaluate_batch(self, batch: Batch) -> Iterator[list[Trial]]:
        """Yield the pending trials as they finish, until all have or `batch.should_stop()`."""

    def _warm_up_executor(self, clock: Clock, paths: set[FastPath | None]) -> None:
        if new_paths := paths - self._warmed_up_paths:
            with clock.pause_timing():
                self._executor.warm_up(new_paths, has_timeout=self._trial_seconds is not None)
            self._warmed_up_paths |= new_paths
