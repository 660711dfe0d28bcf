"""The fits that follow a run's searches: the saved models, the baselines and the importances."""

import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from scipy import sparse

from hpopt.automl.inputs import has_single_sequence
from hpopt.errors import HpoptError
from hpopt.evaluation.jobs import JobError
from hpopt.experiment.callbacks import RunCallback
from hpopt.experiment.concurrency import map_in_threads
from hpopt.experiment.dataset_runner import DatasetRunner
from hpopt.experiment.deadline import Deadline, record_truncation
from hpopt.experiment.estimators import BEST_HIT_MODEL
from hpopt.experiment.loading import ExperimentPlan
from hpopt.experiment.model_fitter import MAX_IMPORTANCE_SPLITS
from hpopt.experiment.models import ModelPlan
from hpopt.experiment.output_state import OutputState
from hpopt.experiment.outputs import get_model_path
from hpopt.experiment.selection import select_search
from hpopt.experiment.splits import Split
from hpopt.store import runs
from hpopt.store.database import Database
from hpopt.store.records import ImportanceRecord, RunRecord, SearchRecord
from hpopt.utils.text import format_list

_MAX_IMPORTANCE_PREDICTIONS = 30_000
_MAX_IMPORTANCE_CLASSES = 60  # with more, a prediction is slower, so there are fewer
_PROCESS_START_SECONDS = 2.0
_FITS_PER_SAVED_MODEL = 2  # it is also calibrated

type Job = Callable[[], None]


def count_final_fits(plan: ExperimentPlan, runners: list[DatasetRunner]) -> int:
    """Estimate the work of `FinalFitter`, in held-out evaluations."""
    count = 0
    for runner in runners:
        count += _FITS_PER_SAVED_MODEL + min(runner.count_splits(), MAX_IMPORTANCE_SPLITS)
        count += sum(runner.count_splits(model) for model in plan.models if model.has_baseline)
    return count


class FinalFitter:
    """Always saves the models and scores the constant baseline. `deadline` may skip the rest."""

    def __init__(
        self,
        run: RunRecord,
        plan: ExperimentPlan,
        runners: list[DatasetRunner],
        database: Database,
        deadline: Deadline,
        callback: RunCallback,
    ) -> None:
        self._run = run
        self._models = {model.variant.name: model for model in plan.models}
        self._runners = runners
        self._database = database
        self._deadline = deadline
        self._callback = callback
        self._finished_baselines = runs.get_finished_baselines(database)
        self._searched_splits = {(search.data, search.split) for search in run.searches}
        self._importances: dict[tuple[int, int], ImportanceRecord] = {}
        self._importance_error: ValueError | None = None
        self._skipped_stages: set[str] = set()

    def run_fits(self, run_directory: Path, state: OutputState, thread_count: int) -> RunRecord:
        """Return the run with its baselines and importances."""
        runners = self._runners
        jobs: list[Job] = [partial(self._save_model, r, run_directory, state) for r in runners]
        jobs += self._list_untuned_jobs(thread_count)
        jobs += [
            partial(self._evaluate_best_hits, runner)
            for runner in runners
            if runner.data.classes and has_single_sequence(runner.data.dataset.schema)
        ]
        if not self._run.importances:
            jobs += [job for runner in runners for job in self._list_importance_jobs(runner)]
        for job in self._list_baseline_jobs(None):  # too fast to count toward the progress
            job()
        finished_counts = itertools.count(1)

        def run_job(job: Job) -> None:
            job()
            self._callback.on_final_fits(next(finished_counts), len(jobs))

        self._callback.on_final_fits(0, len(jobs))
        list(map_in_threads(run_job, jobs, thread_count))
        if error := self._importance_error:
            self._callback.on_message(f"Feature importances are unavailable: {error}")
        if self._skipped_stages:
            record_truncation(self._database, self._deadline, [])
            stages = format_list(
                sorted(self._skipped_stages, reverse=True), quoted=False, last_separator=" and "
            )
            self._callback.on_message(f"Skipped {stages}, to stay within --seconds.")
        importances = [record for _, record in sorted(self._importances.items())]
        return replace(
            self._run,
            baselines=runs.read_baselines(self._database, self._run),
            importances=self._run.importances or importances,
        )

    def _save_model(self, runner: DatasetRunner, run_directory: Path, state: OutputState) -> None:
        search = select_search(self._run, runner.data.name)
        path = get_model_path(self._run, run_directory, runner.data.name)
        if search is None or state.is_model_current(path):
            return
        try:
            runner.save_final_model(self._models[search.model], search, path.parent)
        except ValueError as error:
            if state.has_finished_before:  # the file is damaged, or from another result
                path.unlink(missing_ok=True)
            self._callback.on_message(f"The best model could not be saved: {error}")

    def _list_pending_splits(
        self, runner: DatasetRunner, baseline_name: str | None, model: ModelPlan | None = None
    ) -> list[Split]:
        """List the held-out splits that have a search, but lack this baseline."""
        data_name = runner.data.name
        return [
            split
            for split in runner.splits[: runner.count_splits(model)]
            if len(split.test) and (data_name, split.record.number) in self._searched_splits
            if (data_name, split.record.number, baseline_name) not in self._finished_baselines
        ]

    def _list_baseline_jobs(self, model: ModelPlan | None) -> list[Job]:
        """List the fits of `model` with its defaults or, if it is None, of the task's baseline."""
        name = model.variant.name if model else None
        return [
            partial(self._evaluate_baseline, runner, split, model)
            for runner in self._runners
            for split in self._list_pending_splits(runner, name, model)
        ]

    def _list_untuned_jobs(self, thread_count: int) -> list[Job]:
        """List all the untuned models' baselines or, if they would end too late, none."""
        models = (model for model in self._models.values() if model.has_baseline)
        jobs = [job for model in models for job in self._list_baseline_jobs(model)]
        heldout_results = filter(None, (search.heldout for search in self._run.searches))
        fit_seconds = max((result.fit_seconds for result in heldout_results), default=0.0)
        fit_count = len(jobs) + _FITS_PER_SAVED_MODEL * len(self._runners)
        if jobs and fit_seconds * fit_count / thread_count > self._deadline.get_optional_seconds():
            self._skipped_stages.add("the untuned baselines")
            return []
        return jobs

    def _evaluate_baseline(
        self, runner: DatasetRunner, split: Split, model: ModelPlan | None
    ) -> None:
        try:
            record = runner.evaluate_baseline(split, model)
        except HpoptError:  # an estimator's defaults may fail on these data
            return
        runs.write_baseline(self._database, record)

    def _evaluate_best_hits(self, runner: DatasetRunner) -> None:
        if not (splits := self._list_pending_splits(runner, BEST_HIT_MODEL)):
            return
        timeout = self._deadline.get_optional_seconds() - _PROCESS_START_SECONDS
        try:
            if timeout <= 0 and not runner.uses_alignment:
                raise JobError
            runner.get_hit_table(timeout if self._deadline.is_limited else None)
            records = list(map(runner.evaluate_best_hit, splits))
        except JobError:
            self._skipped_stages.add("the best-hit baseline")
        except HpoptError:  # too many sequences to align
            return
        else:
            for record in records:
                runs.write_baseline(self._database, record)

    def _list_importance_jobs(self, runner: DatasetRunner) -> list[Job]:
        """List one job for each of the chosen result's first held-out splits."""
        data = runner.data
        if sparse.issparse(data.X):  # only data with too many features to permute are sparse
            return []
        searches = [
            search
            for search in self._run.searches
            if search.data == data.name and search.heldout
            if (search.model, search.tuner) == self._run.chosen.get(data.name)
        ]
        cost_factor = max(1, math.ceil(len(data.classes) / _MAX_IMPORTANCE_CLASSES))
        searches = searches[: math.ceil(MAX_IMPORTANCE_SPLITS / cost_factor)]
        max_predictions = _MAX_IMPORTANCE_PREDICTIONS // cost_factor // max(1, len(searches))
        return [partial(self._compute_importance, runner, s, max_predictions) for s in searches]

    def _compute_importance(
        self, runner: DatasetRunner, search: SearchRecord, max_predictions: int
    ) -> None:
        def check_timeout() -> None:
            if self._deadline.get_optional_seconds() <= 0:
                raise TimeoutError

        model = self._models[search.model]
        try:
            record = runner.compute_importance(model, search, max_predictions, check_timeout)
        except TimeoutError:
            self._skipped_stages.add("feature importances")
        except ValueError as error:  # an estimator may reject permuted samples
            self._importance_error = error
        else:
            self._importances[self._runners.index(runner), search.split] = record
