"""Execution of an experiment in its run directory, from scratch or from stored results."""

from dataclasses import replace
from pathlib import Path

import joblib

from hpopt.evaluation.resources import Resources
from hpopt.experiment import outputs
from hpopt.experiment.callbacks import RunCallback
from hpopt.experiment.compilation import compile_in_background, warm_up_sweeps
from hpopt.experiment.concurrency import count_threads
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.dataset_runner import DatasetRunner
from hpopt.experiment.deadline import (
    Deadline,
    is_deadline_extended,
    reopen_truncated_searches,
)
from hpopt.experiment.errors import ConfigError
from hpopt.experiment.final_fits import FinalFitter, count_final_fits
from hpopt.experiment.fingerprint import compute_run_fingerprint
from hpopt.experiment.forecast import ExpectedSearch
from hpopt.experiment.loading import Experiment, format_config_errors
from hpopt.experiment.output_state import OutputState
from hpopt.experiment.released_data import load_released_data
from hpopt.experiment.resume import (
    apply_larger_budget,
    assign_storage_indices,
    check_stored_run,
    read_folds_version,
)
from hpopt.experiment.run_record import build_run_record, collect_versions
from hpopt.experiment.schedule import PlannedSearch, list_searches
from hpopt.experiment.searches import SearchRunner
from hpopt.experiment.selection import mark_chosen_results
from hpopt.metrics import get_scorer_info
from hpopt.store import runs
from hpopt.store.database import Database
from hpopt.store.records import RunRecord
from hpopt.tasks import REGRESSION
from hpopt.utils.files import write_text
from hpopt.utils.text import format_list, make_slug


def run_experiment(
    experiment: Experiment,
    run_directory: Path,
    resources: Resources,
    callback: RunCallback,
    deadline: Deadline,
) -> RunRecord:
    """Do the part of `experiment` that `run_directory` lacks, and return all its records."""
    outputs.check_output_directory(run_directory, experiment.source)
    with format_config_errors(experiment.format_location):
        runner = _ExperimentRunner(experiment, run_directory, resources, callback, deadline)
        with Database(run_directory, write=True) as database:
            return runner.run(database)


def _load_datasets(
    experiment: Experiment,
    resources: Resources,
    released_directory: Path | None,
    callback: RunCallback,
) -> list[ExperimentData]:
    """Read the data sets. `released_directory` is the run's, if it began in format 1."""
    datasets: dict[str, ExperimentData] = {}
    spec = experiment.spec
    implied_task = get_scorer_info(spec.scoring).task if spec.scoring else None
    if implied_task == REGRESSION.name and not all(data.task for data in spec.data):
        callback.on_message(f"The task is regression, because the scorer is {spec.scoring}.")
    for index, data_spec in enumerate(spec.data):
        callback.on_stage("Reading the data")
        task_name = data_spec.task or implied_task
        options = {"task": task_name, "time": spec.validation.time, "memory": resources.memory}
        if released_directory is None:
            data = ExperimentData.load(data_spec, **options)
        else:
            data = load_released_data(data_spec, released_directory, **options)
        if (slug := make_slug(data.name).lower()) in datasets:
            raise ConfigError(("data", index), f"two data sets are named {data.name}. Add `name:`.")
        for note in data.dataset.notes:
            callback.on_message(note)
        datasets[slug] = data
        first = next(iter(datasets.values()))
        if data.task is not first.task:
            raise ConfigError(
                ("data", index),
                f"{data.name} is a {data.task.name} task, but {first.name} is a {first.task.name} "
                "task. Set `task:` for each, or use separate experiments.",
            )
    return list(datasets.values())


class _ExperimentRunner:
    def __init__(
        self,
        experiment: Experiment,
        run_directory: Path,
        resources: Resources,
        callback: RunCallback,
        deadline: Deadline,
    ) -> None:
        self._deadline = deadline
        self._experiment = experiment
        self._folds_version = version = read_folds_version(run_directory)
        released_directory = run_directory if version == 1 else None
        datasets = _load_datasets(experiment, resources, released_directory, callback)
        self._datasets = datasets
        self._directory = run_directory
        self._resources = resources
        self._callback = callback
        self._plan = experiment.create_plan(datasets[0].task, is_format_1=version == 1)
        self._thread_count = count_threads(self._plan, datasets, resources)
        self._runners = [
            DatasetRunner(data, self._plan, resources, version, self._thread_count)
            for data in datasets
        ]
        self._searches = list_searches(self._plan, self._runners)

    def run(self, database: Database) -> RunRecord:
        plan = self._plan
        fingerprint = compute_run_fingerprint(plan, self._datasets)
        check_stored_run(database, fingerprint, plan, self._searches, self._folds_version)
        configuration = [fingerprint, plan.spec.reference]
        if is_deadline_extended(database, self._deadline):
            OutputState(database, self._directory, configuration).mark_incomplete()
            reopen_truncated_searches(database)
        state = OutputState(database, self._directory, configuration)
        if state.is_complete:
            self._callback.on_message(f"The run in {self._directory} is already finished.")
            return mark_chosen_results(runs.read_run(database))
        if state.changed_files:
            names = format_list(state.changed_files, quoted=False)
            self._callback.on_message(f"Rebuilding missing or changed outputs: {names}.")

        searches = assign_storage_indices(database, self._searches)
        if state.changed_files and (stored_plan := runs.read_plan(database)):
            # Only the outputs are rebuilt, so no result changes.
            record = replace(self._build_run_record(), importances=stored_plan.importances)
        else:
            record = self._prepare_searches()
        self._report_omitted_results(database)
        runs.write_plan(database, record)
        state.mark_incomplete()
        if apply_larger_budget(database):
            self._callback.on_message("The budget is larger, so the stored searches are extended.")
        spec_path = self._directory / outputs.SPEC_FILE
        if not outputs.is_same_file(spec_path, self._experiment.source):
            write_text(spec_path, record.spec)
        preparation_seconds = self._deadline.get_elapsed_seconds()
        self._run_searches(database, searches)
        run = mark_chosen_results(runs.read_run(database))
        fitter = FinalFitter(run, plan, self._runners, database, self._deadline, self._callback)
        run = fitter.run_fits(self._directory, state, self._thread_count)
        versions = runs.write_plan(database, replace(run, versions=collect_versions(plan))).versions
        run = replace(run, versions=versions)
        self._callback.on_stage("Writing the report")
        outputs.write_outputs(run, self._directory)
        state.mark_complete()
        if self._deadline.get_remaining_seconds() < 0:
            self._callback.on_message(
                f"--seconds {self._deadline.seconds:g} is too short for these data: the run took "
                f"{self._deadline.get_elapsed_seconds():.0f} s. It cannot skip the preparation "
                f"({preparation_seconds:.0f} s), one candidate's folds, one held-out score, the "
                "final fit or the report. Use a larger limit, fewer folds or a faster model."
            )
        return run

    def _prepare_searches(self) -> RunRecord:
        """Do the work that the searches share: make the folds, align and compile."""
        callback = self._callback
        models = (model for model in self._plan.models if model.is_searched)
        sweeps = list({sweep: None for model in models for sweep in model.find_sweeps()})
        if self._resources.memory is not None:  # that limit reserves the compiler's memory itself
            sweeps = []
        # Only the preparation of sequences is worth overlapping. Otherwise, another sweep is.
        has_sequences = any(data.sequences is not None for data in self._datasets)
        foreground_count = 0 if has_sequences else 1
        if joblib.effective_n_jobs(self._resources.n_jobs) == 1:
            foreground_count = len(sweeps)
        with compile_in_background(sweeps[foreground_count:], callback.on_compile):
            record = self._build_run_record()
            for runner in self._runners:
                if runner.uses_alignment:
                    callback.on_stage(f"Aligning the sequences of {runner.data.name}")
                    runner.get_hit_table()
            callback.on_stage("Compiling or loading the solvers")
            warm_up_sweeps(sweeps[:foreground_count], callback.on_compile)
        warm_up_sweeps(sweeps[foreground_count:], callback.on_compile)
        return record

    def _build_run_record(self) -> RunRecord:
        self._callback.on_stage("Making the folds")
        record = build_run_record(
            self._experiment.name, self._plan, self._runners, len(self._searches), self._directory
        )
        messages = [note for runner in self._runners for note in runner.describe_validation()]
        limitations = (text for model in self._plan.models for text in model.describe_limitations())
        for message in [*messages, *dict.fromkeys(limitations)]:
            self._callback.on_message(message)
        return record

    def _report_omitted_results(self, database: Database) -> None:
        current_keys = {search.key for search in self._searches}
        omitted_keys = (key for key in runs.read_search_keys(database) if key not in current_keys)
        if names := dict.fromkeys(f"{model} by {tuner}" for _, _, model, tuner in omitted_keys):
            self._callback.on_message(
                f"The outputs omit {format_list(names, quoted=False)}. Those trials remain stored, "
                "and are reused when a run names them again."
            )

    def _run_searches(self, database: Database, searches: dict[int, PlannedSearch]) -> None:
        plan = self._plan
        finished = runs.get_finished_searches(database) & searches.keys()
        pending = {index: search for index, search in searches.items() if index not in finished}
        if finished and pending:
            self._callback.on_message(
                f"Resuming: {len(finished)} of {len(self._searches)} searches are finished."
            )
        expected = {index: ExpectedSearch(s.kind, s.trial_count) for index, s in pending.items()}
        final_fit_count = count_final_fits(plan, self._runners) / self._thread_count
        self._callback.on_plan(plan.scoring, expected, final_fit_count)
        # A search whose time is compared with another's, or is limited, gets all the workers.
        budget = plan.spec.budget
        is_timed = len(plan.models) * len(plan.tuners) > 1 or budget.seconds or budget.trial_seconds
        runner = SearchRunner(database, self._deadline, self._callback, len(self._runners) > 1)
        runner.run_searches(pending, self._resources, 1 if is_timed else self._thread_count)
