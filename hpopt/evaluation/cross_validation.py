"""Evaluation of an estimator by cross-validation."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from hpopt.evaluation.evaluator import Batch, Evaluator
from hpopt.evaluation.grouping import CandidateGroup, group_candidates
from hpopt.evaluation.jobs import Job
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.results import FoldResultAccumulator
from hpopt.evaluation.scheduler import format_timeout_message
from hpopt.sweeps.base import Sweep
from hpopt.trials import Clock, Trial

_loaded_sweeps: set[Sweep] = set()  # compiled code is loaded once per process


class CrossValidationEvaluator(Evaluator):
    """Scores candidates on fixed folds.

    A group is evaluated and stored whole, because a warm start makes the last digits of a score
    depend on the group. A resumed search therefore repeats exactly the jobs that were unfinished.
    """

    def __init__(
        self,
        problem: Problem,
        resources: Resources,
        trial_seconds: float | None,
        on_compile: Callable[[], None],
    ) -> None:
        super().__init__(problem, resources, trial_seconds)
        self._problem = problem
        self._on_compile = on_compile

    def evaluate_batch(self, batch: Batch) -> Iterator[list[Trial]]:
        results = FoldResultAccumulator(self._problem, batch.trials)
        indices, fold_indices = range(len(batch.trials)), range(len(self._problem.folds))
        for finished in self._run_folds(batch, results, indices, fold_indices):
            yield self._build_trials(batch, results, finished)

    def _build_trials(
        self, batch: Batch, results: FoldResultAccumulator, indices: list[int]
    ) -> list[Trial]:
        trials = results.build_trials(indices, batch.clock.elapsed)
        return [self._enforce_trial_timeout(trial) for trial in trials]

    def _run_folds(
        self,
        batch: Batch,
        results: FoldResultAccumulator,
        indices: Sequence[int],
        fold_indices: Sequence[int],
    ) -> Iterator[list[int]]:
        """Add these candidates' results on these folds, yielding each finished group's indices."""
        if not fold_indices:
            yield list(indices)
            return
        n_samples = max(len(self._problem.folds[index][0]) for index in fold_indices)
        candidates = {index: batch.trials[index].params for index in indices}
        groups = group_candidates(self._problem, candidates, n_samples)
        groups = [group for group in groups if _get_pending_indices(group, batch)]
        self._warm_up_groups(groups, batch.clock)
        group_indices = {
            candidate.batch_index: group_index
            for group_index, group in enumerate(groups)
            for candidate in group.candidates
        }
        remaining_fits = [len(group.candidates) * len(fold_indices) for group in groups]
        jobs = (Job(fold_index, *group) for group in groups for fold_index in fold_indices)
        for job, result in self._scheduler.run_jobs(jobs, batch.should_stop, results.sum_seconds):
            self.warnings |= dict.fromkeys(result.warnings)
            results.add_result(job, result)
            group_index = group_indices[job.candidates[0].batch_index]
            remaining_fits[group_index] -= len(job.candidates)
            if not remaining_fits[group_index]:
                yield _get_pending_indices(groups[group_index], batch)

    def _warm_up_groups(self, groups: list[CandidateGroup], clock: Clock) -> None:
        paths = {group.fast_path for group in groups}
        for sweep in {path.sweep for path in paths if path} - _loaded_sweeps:
            with clock.pause_timing():
                sweep.warm_up(self._on_compile)
            _loaded_sweeps.add(sweep)
        self._warm_up_executor(clock, paths)

    def _enforce_trial_timeout(self, trial: Trial) -> Trial:
        """Fail a trial whose folds ran concurrently, and together exceeded `trial_seconds`."""
        if self._trial_seconds is None or trial.seconds <= self._trial_seconds:
            return trial
        folds = {
            name: values if name.endswith("_time") else [self._problem.error_score] * len(values)
            for name, values in trial.folds.items()
        }
        error = trial.error or format_timeout_message(self._trial_seconds)
        return replace(trial, score=math.nan, error=error, folds=folds)


def _get_pending_indices(group: CandidateGroup, batch: Batch) -> list[int]:
    indices = (candidate.batch_index for candidate in group.candidates)
    return [index for index in indices if batch.trials[index].number in batch.pending_numbers]
