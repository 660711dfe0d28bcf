"""Accumulate a batch's job results, fold by fold, into trials."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from hpopt.errors import HpoptError
from hpopt.evaluation.jobs import Job, JobResult
from hpopt.evaluation.problem import Problem
from hpopt.trials import PendingTrial, Trial
from hpopt.utils.text import format_suggestion

_TIME_METRICS = ("fit_time", "score_time")
_NO_FAILURE = JobResult()


class FoldResultAccumulator:
    """Holds one table per metric, of shape (n_candidates, len(problem.folds)).

    Subsample folds, which are for pruning, are not part of a trial's score.
    """

    def __init__(self, problem: Problem, batch: Sequence[PendingTrial]) -> None:
        self._n_folds = len(problem.folds) - problem.subsample_fold_count
        self.batch = batch
        self._problem = problem
        shape = len(batch), len(problem.folds)
        self._tables: dict[str, np.ndarray] = defaultdict(lambda: np.full(shape, np.nan))
        self._tables.update({name: np.zeros(shape) for name in _TIME_METRICS})
        self._is_failed = np.zeros(shape, bool)
        self._converged = np.ones(shape, bool)
        self._failures: dict[tuple[int, int], JobResult] = {}
        self._fit_paths: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(batch), bool))

    def add_result(self, job: Job, result: JobResult) -> None:
        indices = np.array([candidate.batch_index for candidate in job.candidates])
        for name, values in result.metrics.items():
            self._tables[name][indices, job.fold_index] = values
        self._converged[indices, job.fold_index] = result.converged
        path_name = type(job.fast_path.sweep).__name__ if job.fast_path else "estimator"
        self._fit_paths[path_name][indices] = True
        if result.error is not None and job.fold_index < self._n_folds:
            self._is_failed[indices, job.fold_index] = True
            for index in indices.tolist():
                self._failures[index, job.fold_index] = result

    def sum_seconds(self, index: int) -> float:
        return float(sum(self._tables[name][index].sum() for name in _TIME_METRICS))

    def discard_folds(self, indices: np.ndarray, folds: range) -> None:
        """Make it as if these candidates had not been evaluated on `folds`."""
        cells = np.ix_(indices, np.asarray(folds, int))
        for name, table in self._tables.items():
            table[cells] = 0 if name in _TIME_METRICS else np.nan
        self._is_failed[cells] = False
        self._converged[cells] = True

    def get_failure_mask(self, indices: np.ndarray, folds: range) -> np.ndarray:
        """Return whether each of these candidates has failed on any of `folds`."""
        return self._is_failed[np.ix_(indices, folds)].any(axis=1)

    def compute_mean_scores(self, indices: Sequence[int] | np.ndarray, folds: range) -> np.ndarray:
        """Return these candidates' mean objective scores on `folds`."""
        cells = np.ix_(np.asarray(indices, int), folds)
        name = self.get_objective_name()
        scores = np.nan if name is None else self._tables[name][cells]
        return np.where(self._is_failed[cells], self._problem.error_score, scores).mean(axis=1)

    def build_trials(self, indices: list[int], elapsed: float) -> list[Trial]:
        """Return the trials at `indices`, scored by the objective metric's mean over the folds."""
        is_failed = self._is_failed[indices, : self._n_folds]
        tables = {name: table[indices, : self._n_folds] for name, table in self._tables.items()}
        for name in tables.keys() - _TIME_METRICS:
            tables[name][is_failed] = self._problem.error_score
        metric = self.get_objective_name()
        means = np.nan if metric is None else tables[metric].mean(axis=1)
        scores = np.where(is_failed.all(axis=1), np.nan, means).tolist()
        seconds = (
            (self._tables["fit_time"][indices] + self._tables["score_time"][indices])
            .sum(axis=1)
            .tolist()
        )
        rows = {name: table.tolist() for name, table in tables.items()}
        fit_paths = sorted(self._fit_paths.items())
        has_failed = is_failed.any(axis=1).tolist()
        first_failures = is_failed.argmax(axis=1).tolist()
        converged = self._converged[indices, : self._n_folds].all(axis=1).tolist()
        trials = []
        for row, index in enumerate(indices):
            failure = self._failures[index, first_failures[row]] if has_failed[row] else _NO_FAILURE
            score, error = scores[row], failure.error
            if not math.isfinite(score):
                score, error = math.nan, error or f"The scorer returned {score}."
            trial = Trial(
                self.batch[index].params,
                score,
                seconds[row],
                elapsed,
                error,
                converged=converged[row],
                folds={name: values[row] for name, values in rows.items()},
                fit_path="+".join(name for name, is_used in fit_paths if is_used[index]),
                number=self.batch[index].number,
                error_type=failure.error_type,
            )
            trials.append(trial)
        return trials

    def get_objective_name(self) -> str | None:
        """Return the objective metric's table name, or None if no fit has been scored."""
        metrics = [name.removeprefix("test_") for name in self._tables if name.startswith("test_")]
        metric = self._problem.objective_metric
        if metric is None or len(metrics) <= 1:
            return f"test_{metrics[0]}" if metrics else None
        if metric not in metrics:
            raise HpoptError(
                f"refit={metric!r} is not a metric of the scorer. "
                f"{format_suggestion(metric, metrics)}"
            )
        return f"test_{metric}"
