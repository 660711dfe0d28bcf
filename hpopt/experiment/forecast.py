"""Estimation of a run's remaining time, from the parts of it that have finished."""

import time
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from hpopt.experiment.deadline import REPORT_SECONDS

_MIN_REMAINING_FRACTION = 0.1  # of its elapsed time, for work that takes longer than expected
_HELDOUT_FRACTION = 0.5  # of the time after a search's last trial; the rest is calibration


class ExpectedSearch(NamedTuple):
    kind: Hashable
    """Equal for searches that differ only in their split."""
    trial_count: int


@dataclass
class _RunningSearch:
    start_time: float
    last_trial_time: float
    completed_count: int = 0


class Forecast:
    """Expects a search to last as long as the finished ones of its kind, held-out fit included.

    Trial counts serve only until then, because pruning makes the time per trial very uneven.
    """

    def __init__(self, searches: Mapping[int, ExpectedSearch], final_fit_count: float) -> None:
        """The stages after `searches` take about as long as `final_fit_count` held-out scores."""
        self._searches = searches
        self._unstarted_counts = Counter(searches.values())
        self._running: dict[int, _RunningSearch] = {}
        self._finished_counts: Counter[ExpectedSearch] = Counter()
        self._finished_seconds: dict[ExpectedSearch, float] = defaultdict(float)
        self._concurrency = 1
        self._final_fit_count = final_fit_count
        self._heldout_seconds: list[float] = []
        self._final_start_time: float | None = None
        self._final_fraction = 0.0

    @property
    def has_finished_search(self) -> bool:
        return bool(self._finished_counts)

    def skip_search(self, index: int) -> None:
        self._unstarted_counts[self._searches[index]] -= 1

    def start_search(self, index: int) -> None:
        self._unstarted_counts[self._searches[index]] -= 1
        now = time.monotonic()
        self._running[index] = _RunningSearch(now, now)
        self._concurrency = max(self._concurrency, len(self._running))

    def add_trials(self, index: int, trial_count: int) -> None:
        self._running[index].completed_count += trial_count
        self._running[index].last_trial_time = time.monotonic()

    def finish_search(self, index: int, has_heldout_score: bool) -> None:
        search, running = self._searches[index], self._running.pop(index)
        now = time.monotonic()
        self._finished_counts[search] += 1
        self._finished_seconds[search] += now - running.start_time
        if has_heldout_score:
            self._heldout_seconds.append(_HELDOUT_FRACTION * (now - running.last_trial_time))

    def advance_final_fits(self, finished_fraction: float) -> None:
        if self._final_start_time is None:
            self._final_start_time = time.monotonic()
        self._final_fraction = finished_fraction

    def estimate_remaining_seconds(self) -> float | None:
        """Return the time until the report is written, or None if nothing indicates it yet."""
        seconds_per_trial = self._estimate_seconds_per_trial()
        if seconds_per_trial is None and self._final_start_time is None:
            return None

        def estimate_duration(search: ExpectedSearch) -> float:
            if count := self._finished_counts[search]:
                return self._finished_seconds[search] / count
            return search.trial_count * (seconds_per_trial or 0.0)

        seconds = sum(estimate_duration(s) * count for s, count in self._unstarted_counts.items())
        for index, running in self._running.items():
            elapsed = time.monotonic() - running.start_time
            remaining = estimate_duration(self._searches[index]) - elapsed
            seconds += max(remaining, _MIN_REMAINING_FRACTION * elapsed)
        return seconds / self._concurrency + self._estimate_final_seconds() + REPORT_SECONDS

    def _estimate_seconds_per_trial(self) -> float | None:
        if self._finished_counts:
            trial_count = sum(s.trial_count * count for s, count in self._finished_counts.items())
            return sum(self._finished_seconds.values()) / trial_count
        now = time.monotonic()
        rates = (
            (now - running.start_time) / count
            for index, running in self._running.items()
            if (count := min(running.completed_count, self._searches[index].trial_count))
        )
        return min(rates, default=None)

    def _estimate_final_seconds(self) -> float:
        seconds = self._final_fit_count * fmean(self._heldout_seconds or [0.0])
        if self._final_start_time is None:
            return seconds
        elapsed = time.monotonic() - self._final_start_time
        if self._final_fraction:
            seconds = elapsed / self._final_fraction
        return max(seconds - elapsed, _MIN_REMAINING_FRACTION * elapsed)
