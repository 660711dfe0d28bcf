"""Progress output: a live bar on a terminal, and plain lines otherwise."""

import threading
import time
from dataclasses import dataclass
from datetime import timedelta
from typing import Self

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from hpopt.cli.console import PlainConsole, remove_control_characters
from hpopt.experiment.callbacks import RunCallback
from hpopt.experiment.deadline import Deadline
from hpopt.experiment.forecast import ExpectedSearch, Forecast
from hpopt.experiment.models import SUBSET_PARAMETER
from hpopt.report.formats import ScoreFormatter, format_params
from hpopt.store.records import SearchRecord
from hpopt.trials import Params, Trial, TrialState

HEARTBEAT_SECONDS = 10


@dataclass
class _SearchProgress:
    label: str
    planned_count: int
    completed_count: int = 0
    best_score: float | None = None


class ProgressDisplay(RunCallback):
    """Collects a run's state, which the main thread shows by polling `refresh_output`."""

    def __init__(self, console: PlainConsole, deadline: Deadline) -> None:
        self._console = console
        self._deadline = deadline
        self._bar = Progress(
            BarColumn(bar_width=12),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False, table_column=Column(overflow="fold")),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            refresh_per_second=4,
        )
        self._task_id = self._bar.add_task("Starting", total=None)
        self._lock = threading.RLock()
        self._stage = "Starting"
        self._last_output_time = time.monotonic()
        self._searches: dict[int, ExpectedSearch] = {}
        self._running: dict[int, _SearchProgress] = {}
        self._total_count = 0
        self._completed_count = 0
        self._best: tuple[Trial, str] | None = None
        self._forecast = Forecast({}, 0)
        self._is_fitting_finals = False
        self._has_reported_compilation = False

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bar.stop()

    def refresh_output(self) -> None:
        """Update the bar or, without a terminal, print a line if none has appeared for a while."""
        with self._lock:
            status = self._describe_status()
            if self._console.is_terminal:
                total = self._total_count if self._running else None
                description = remove_control_characters(status)
                self._bar.update(self._task_id, description=description)
                task = self._bar.tasks[0]
                task.total, task.completed = total, self._completed_count
            elif time.monotonic() - self._last_output_time >= HEARTBEAT_SECONDS:
                elapsed = _format_duration(self._deadline.get_elapsed_seconds())
                self.on_message(f"[{elapsed}] {status}")

    def on_message(self, text: str) -> None:
        self._last_output_time = time.monotonic()
        self._console.print_line(text)

    def on_stage(self, description: str) -> None:
        self._stage = description
        self._is_fitting_finals = False

    def on_compile(self) -> None:
        if not self._has_reported_compilation:
            self._has_reported_compilation = True
            self.on_message("Compiling the solvers, on the first run only.")

    def on_plan(
        self, scoring: str, searches: dict[int, ExpectedSearch], final_fit_count: float
    ) -> None:
        self._formatter = ScoreFormatter(scoring)
        self._searches = searches
        self._total_count = sum(search.trial_count for search in searches.values())
        self._forecast = Forecast(searches, final_fit_count)

    def on_search_skip(self, search_index: int) -> None:
        with self._lock:
            self._total_count -= self._searches[search_index].trial_count
            self._forecast.skip_search(search_index)

    def on_search_start(self, search_index: int, label: str) -> None:
        with self._lock:
            planned_count = self._searches[search_index].trial_count
            self._running[search_index] = _SearchProgress(label, planned_count)
            self._forecast.start_search(search_index)

    def on_trials(self, search_index: int, trials: list[Trial]) -> None:
        with self._lock:
            search = self._running[search_index]
            self._advance_search(search, len(trials))
            self._forecast.add_trials(search_index, len(trials))
            if completed := [trial for trial in trials if trial.state is TrialState.COMPLETE]:
                best = max(completed, key=lambda trial: trial.score)
                if search.best_score is None or best.score > search.best_score:
                    search.best_score = best.score
                if self._best is None or best.score > self._best[0].score:
                    self._best = best, search.label

    def on_search_end(self, search_index: int, record: SearchRecord) -> None:
        with self._lock:
            search = self._running.pop(search_index)
            if not record.trials:
                self._advance_search(search, 1)
            self._total_count -= search.planned_count - search.completed_count
            self._forecast.finish_search(search_index, record.heldout is not None)
            self._stage = f"{self._completed_count:,} of {self._total_count:,} trials"

    def on_final_fits(self, finished_count: int, job_count: int) -> None:
        with self._lock:
            if not finished_count and self._total_count and not self._console.is_terminal:
                self.on_message(
                    f"Finished {self._completed_count:,} of {self._total_count:,} trials."
                )
            self._stage = (
                f"Fitting the final model, baselines and importances: {finished_count} of "
                f"{job_count}"
            )
            self._is_fitting_finals = True
            self._forecast.advance_final_fits(finished_count / job_count)

    def describe_best_trial(self) -> str:
        if self._best is None:
            return "No trial has finished since the start of this command."
        trial, label = self._best
        score = self._formatter.format_score(trial.score)
        return (
            f"The best trial so far has a tuning score of {score}"
            f" ({label}): {format_candidate(trial.params)}."
        )

    def _advance_search(self, search: _SearchProgress, trial_count: int) -> None:
        search.completed_count += trial_count
        self._completed_count += trial_count
        excess = max(0, search.completed_count - search.planned_count)
        search.planned_count += excess
        self._total_count += excess

    def _describe_status(self) -> str:
        if not self._running:
            return self._stage + (self._describe_time() if self._is_fitting_finals else "")
        search = next(iter(self._running.values()))
        status = f"{self._completed_count:,} of {self._total_count:,} trials"
        status += f"{self._describe_time()}. {search.label}"
        if search.best_score is not None:
            status += f", best tuning score {self._formatter.format_score(search.best_score)}"
        return status

    def _describe_time(self) -> str:
        """Return a clause on the remaining time of the whole run, if it can be estimated."""
        limit = self._deadline.get_remaining_seconds()
        if limit <= 0:
            return ", past --seconds: finishing only the required fits"
        if (seconds := self._forecast.estimate_remaining_seconds()) is None:
            return ""
        # Trials alone omit the held-out fits, and pruning reports the fastest ones first.
        is_lower_bound = not self._forecast.has_finished_search and seconds < limit
        qualifier = "at least" if is_lower_bound else "about"
        return f", {qualifier} {_format_duration(min(seconds, limit))} left"


def _format_duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def format_candidate(params: Params) -> str:
    """Format `params`, with a feature subset abbreviated to its size."""
    has_subset = isinstance(params.get(SUBSET_PARAMETER), list | tuple)
    return format_params(params, [SUBSET_PARAMETER] if has_subset else [])
