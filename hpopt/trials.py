"""Trials, and the clock of a search."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

Params = dict[str, Any]


class TrialState(StrEnum):
    """How a trial ended."""

    COMPLETE = "complete"
    FAILED = "failed"
    PRUNED = "pruned"


@dataclass(frozen=True, slots=True)
class Trial:
    """One evaluated candidate.

    Attributes
    ----------
    params : dict
    score : float
        NaN if the trial failed or was pruned.
    seconds : float
        The evaluation time, summed over the folds.
    elapsed : float
        The search's clock when the trial finished. Trials of one batch may finish in any order.
    error : str or None
        Why it failed.
    converged : bool
    folds : dict of str to list of float
        One value per fold for each of `test_score`, `fit_time` and so on.
    fit_path : str or None
        The name of the sweep that fitted it, "estimator" for the estimator's own `fit`, or both
        joined by "+". None if nothing was fitted, or if that was not recorded.
    pruned_score : float or None
        For a pruned trial, the estimate of its score from the evaluations that it received.
    number : int
        Its index in the order proposed.
    error_type : str or None
        The class name of the exception behind `error`.
    """

    params: Params
    score: float
    seconds: float = 0.0
    elapsed: float = 0.0
    error: str | None = None
    converged: bool = True
    folds: Mapping[str, Sequence[float]] = field(default_factory=dict)
    fit_path: str | None = None
    pruned_score: float | None = None
    number: int = 0
    error_type: str | None = None

    @property
    def state(self) -> TrialState:
        if self.pruned_score is not None:
            return TrialState.PRUNED
        return TrialState.FAILED if math.isnan(self.score) else TrialState.COMPLETE

    def __setstate__(self, values: list[Any]) -> None:
        # A pickle has only the leading fields if the others were added after it was written.
        Trial.__init__(self, *values)


@dataclass(frozen=True, slots=True)
class PendingTrial:
    """A proposed candidate that has no score yet."""

    number: int
    params: Params


class Clock:
    """The seconds that a search has run, including those before a resume."""

    def __init__(self) -> None:
        self._start = time.perf_counter()

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    def advance_to(self, seconds: float) -> None:
        self._start -= max(0.0, seconds - self.elapsed)

    @contextmanager
    def pause_timing(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._start += time.perf_counter() - start
