"""Execution of a run's pending searches, within its deadline."""

import math
import threading
import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import joblib

from hpopt.evaluation.memory import compute_search_memory, resolve_memory_limit
from hpopt.evaluation.resources import Resources
from hpopt.experiment.callbacks import RunCallback
from hpopt.experiment.concurrency import map_in_threads
from hpopt.experiment.deadline import Deadline, record_truncation
from hpopt.experiment.schedule import PlannedSearch
from hpopt.search import SearchCallback
from hpopt.store import runs
from hpopt.store.database import Database
from hpopt.store.records import SearchRecord
from hpopt.store.trial_storage import TrialStorage
from hpopt.trials import Trial, TrialState
from hpopt.utils.text import pluralize_noun

_MAX_REPORTED_WARNINGS = 10
_ASSUMED_OVERHEAD_FRACTION = 0.7  # of a search's time, until one of its kind has finished


class _SearchCost(NamedTuple):
    candidate_seconds: float
    """To cross-validate the best candidate."""
    overhead_seconds: float
    """From the request to stop until the held-out score."""


class _SearchMonitor(SearchCallback):
    """Forwards one search's progress, and stops it at `stop_time` or when `abort_event` is set."""

    def __init__(
        self,
        callback: RunCallback,
        search_index: int,
        stored_trial_count: int,
        stop_time: float,
        abort_event: threading.Event,
    ) -> None:
        self._callback = callback
        self._search_index = search_index
        self._unreplayed_count = stored_trial_count
        self._stop_time = stop_time
        self._abort_event = abort_event
        self.has_timed_out = False
        self.end_time = time.monotonic()
        """When the search was first asked to stop, or else when its last trial finished."""

    def on_compile(self) -> None:
        self._callback.on_compile()

    def on_trials(self, trials: list[Trial]) -> None:
        self._unreplayed_count -= len(trials)
        if not self.has_timed_out:
            self.end_time = time.monotonic()
        self._callback.on_trials(self._search_index, trials)

    def should_stop(self) -> bool:
        now = time.monotonic()
        if not self.has_timed_out and self._unreplayed_count <= 0 and now >= self._stop_time:
            self.has_timed_out = True
            self.end_time = now
        return self.has_timed_out or self._abort_event.is_set()


class SearchRunner:
    def __init__(
        self,
        database: Database,
        deadline: Deadline,
        callback: RunCallback,
        has_several_datasets: bool,
    ) -> None:
        self._database = database
        self._deadline = deadline
        self._callback = callback
        self._has_several_datasets = has_several_datasets
        self._abort_event = threading.Event()
        self._lock = threading.Lock()
        self._reported_warnings: set[str] = set()
        self._costs: dict[tuple[str, str, str], _SearchCost] = {}
        self._stopped_count = 0
        self._is_split_skipped: dict[tuple[str, int], bool] = {}

    def run_searches(
        self, pending: dict[int, PlannedSearch], resources: Resources, max_concurrency: int
    ) -> None:
        """Run and store `pending`, dividing the workers among up to `max_concurrency` at a time."""
        if resources.memory is not None and resources.cluster is None:
            resources = replace(resources, memory=compute_search_memory(resources.memory))
        indices = list(pending)
        if self._deadline.is_limited:
            indices.sort(key=lambda index: not pending[index].is_required)
        round_count = math.ceil(len(pending) / max_concurrency)
        items = [
            (index, pending[index], round_count - offset // max_concurrency)
            for offset, index in enumerate(indices)
        ]
        while items:
            # The searches that do not fill a last round get more workers each.
            concurrency = min(max_concurrency, len(items))
            count = len(items) - len(items) % concurrency
            run_search = partial(self._run_and_store, _divide_resources(resources, concurrency))
            list(map_in_threads(run_search, items[:count], concurrency))
            del items[:count]
        if self._stopped_count:
            self._callback.on_message(
                f"--seconds stopped {self._stopped_count} of {len(pending)} searches early. To "
                "continue them, repeat the command with a larger limit."
            )
        if skipped_count := sum(self._is_split_skipped.values()):
            record_truncation(self._database, self._deadline, [])
            self._callback.on_message(
                f"Skipped {pluralize_noun(skipped_count, 'held-out split')}, to stay within "
                "--seconds. The held-out score comes from the others."
            )

    def _run_and_store(self, resources: Resources, item: tuple[int, PlannedSearch, int]) -> None:
        index, search, remaining_rounds = item
        database = self._database
        if self._abort_event.is_set():
            return
        try:
            with self._lock:
                if self._should_skip_search(search):
                    self._callback.on_search_skip(index)
                    return
                stop_time = time.monotonic() + self._allocate_seconds(search, remaining_rounds)
            self._callback.on_search_start(index, self._format_label(search))
            stored_count = runs.count_trials(database, index)
            monitor = _SearchMonitor(
                self._callback, index, stored_count, stop_time, self._abort_event
            )
            record = _run_search(search, resources, TrialStorage(database, index), monitor)
            with self._lock:
                if self._abort_event.is_set():  # another search raised, so this one is incomplete
                    return
                if monitor.has_timed_out:
                    self._stopped_count += 1
                    record_truncation(database, self._deadline, [index])
                    reason = f"reached its part of --seconds {self._deadline.seconds:g}"
                    record = replace(record, stop_reason=reason)
                runs.write_search(database, index, record)
                self._record_cost(search, record, time.monotonic() - monitor.end_time)
                self._report_warnings(record)
            self._callback.on_search_end(index, record)
        except BaseException:
            self._abort_event.set()
            raise

    def _record_cost(self, search: PlannedSearch, record: SearchRecord, overhead: float) -> None:
        completed = (trial for trial in record.trials if trial.state is TrialState.COMPLETE)
        best = max(completed, key=lambda trial: trial.score, default=None)
        candidate_seconds = best.seconds if best else 0.0
        if not len(search.runner.splits[search.split_index].test):  # the fits are still to come
            overhead = max(overhead, candidate_seconds)
        previous = self._costs.get(search.kind, _SearchCost(0.0, 0.0))
        self._costs[search.kind] = _SearchCost(
            max(candidate_seconds, previous.candidate_seconds),
            max(overhead, previous.overhead_seconds),
        )

    def _get_available_seconds(self) -> float:
        """Return the time for all remaining searches, which excludes that of the final fit."""
        final_seconds = max((cost.overhead_seconds for cost in self._costs.values()), default=0.0)
        return self._deadline.get_search_seconds() - final_seconds

    def _should_skip_search(self, search: PlannedSearch) -> bool:
        """Decide once per split, so that all models and tuners have the same splits."""
        if search.is_required or not self._deadline.is_limited:
            return False
        data_name = search.runner.data.name
        min_seconds = sum(sum(cost) for kind, cost in self._costs.items() if kind[0] == data_name)
        is_too_late = min_seconds > self._get_available_seconds()
        return self._is_split_skipped.setdefault((data_name, search.split_index), is_too_late)

    def _allocate_seconds(self, search: PlannedSearch, remaining_rounds: int) -> float:
        """Return the time after which `search` must stop, for the later ones to get as much."""
        if (cost := self._costs.get(search.kind)) is None:
            return self._get_available_seconds() / (remaining_rounds + _ASSUMED_OVERHEAD_FRACTION)
        return self._get_available_seconds() / remaining_rounds - cost.overhead_seconds

    def _format_label(self, search: PlannedSearch) -> str:
        label = search.model.variant.name
        if self._has_several_datasets:
            label = f"{search.runner.data.name}: {label}"
        tuner_name = search.tuner.variant.name if search.tuner else None
        if tuner_name not in (None, "auto") and search.model.has_free_parameters:
            label += f" by {tuner_name}"
        splits = search.runner.splits
        if len(splits) == 1:
            return label
        if len(splits[0].test) == len(splits[-1].test):  # on a test file, or with no held-out rows
            return f"{label}, repeat {search.split_index + 1} of {len(splits)}"
        if search.split_index == 0:
            return f"{label}, all rows"
        return f"{label}, split {search.split_index} of {len(splits) - 1}"

    def _report_warnings(self, record: SearchRecord) -> None:
        reported = self._reported_warnings
        for warning in record.warnings:
            if warning not in reported and len(reported) < _MAX_REPORTED_WARNINGS:
                reported.add(warning)
                self._callback.on_message(f"{record.model}: {warning}")


def _run_search(
    search: PlannedSearch, resources: Resources, storage: TrialStorage, callback: SearchCallback
) -> SearchRecord:
    split = search.runner.splits[search.split_index]
    if search.tuner is None:
        return search.runner.evaluate_untuned(split, search.model)
    return search.runner.tune_model(split, search.model, search.tuner, resources, storage, callback)


def _divide_resources(resources: Resources, search_count: int) -> Resources:
    if search_count == 1:
        return resources
    n_jobs = math.ceil(joblib.effective_n_jobs(resources.n_jobs) / search_count)
    memory = resolve_memory_limit(None) // search_count
    return replace(resources, n_jobs=n_jobs, memory=memory, isolate=True)
