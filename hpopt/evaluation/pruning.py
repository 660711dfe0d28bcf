"""Pruning in synchronous rungs: successive halving on subsamples, then racing over the folds.

Each decision depends only on the earlier batches and on a finished rung, never on which job
finishes first. A resumed search therefore repeats an unfinished batch's decisions.
"""

import math
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hpopt.evaluation.cross_validation import CrossValidationEvaluator
from hpopt.evaluation.evaluator import Batch
from hpopt.evaluation.grouping import group_candidates
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.pruning_rules import (
    compute_min_noise,
    compute_racing_offset,
    compute_racing_threshold,
    select_promoted,
)
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.results import FoldResultAccumulator
from hpopt.evaluation.subsampling import select_subsample
from hpopt.space import Space
from hpopt.trials import Trial, TrialState

SUBSAMPLE_SCORES = "subsample_score"
"""The entry of `Trial.folds` with one mean score per halving rung that the trial reached."""

_SAMPLE_RATIO = 4
_MIN_RUNG_SAMPLES = 500
_MIN_SAMPLES_PER_CLASS = 10
_SUBSAMPLE_FOLD_COUNT = 2
_MIN_TEST_SAMPLES = 3000


class PruningEvaluator(CrossValidationEvaluator):
    """Races each batch over the folds, after halving it on subsamples if `use_halving`."""

    def __init__(
        self,
        problem: Problem,
        resources: Resources,
        trial_seconds: float | None,
        on_compile: Callable[[], None],
        space: Space,
        use_halving: bool,
        rng: np.random.Generator,
    ) -> None:
        self._n_folds = len(problem.folds)
        self._space = space
        self._subsample_rungs: list[range] = []
        folds = list(problem.folds)
        for rung_folds in _make_subsample_folds(problem, rng) if use_halving else ():
            self._subsample_rungs.append(range(len(folds), len(folds) + len(rung_folds)))
            folds += rung_folds
        problem = replace(problem, folds=folds, subsample_fold_count=len(folds) - self._n_folds)
        super().__init__(problem, resources, trial_seconds, on_compile)

    def evaluate_batch(self, batch: Batch) -> Iterator[list[Trial]]:
        results = FoldResultAccumulator(self._problem, batch.trials)
        completed = [t for t in batch.earlier_trials if t.state is TrialState.COMPLETE]
        # Every candidate takes part in the decisions, including those that are already stored.
        whole_batch = replace(batch, pending_numbers={trial.number for trial in batch.trials})
        for trials in self._run_rungs(whole_batch, results, completed):
            if pending := [trial for trial in trials if trial.number in batch.pending_numbers]:
                yield pending

    def _run_rungs(
        self, batch: Batch, results: FoldResultAccumulator, completed: list[Trial]
    ) -> Iterator[list[Trial]]:
        indices = np.arange(len(batch.trials))
        # The rungs may stop before the search has a score, because the leader then gives it one.
        stoppable_batch = replace(batch, should_stop=batch.is_stop_requested)
        for rung, folds in enumerate(self._subsample_rungs):
            # The smallest subsample is cheap, and a leader cannot be chosen without it.
            if not self._run_rung(stoppable_batch if rung else batch, results, indices, folds):
                previous = self._subsample_rungs[max(rung - 1, 0)]
                yield from self._ensure_incumbent(batch, results, indices, previous, 0, completed)
                return
            indices = yield from self._halve_candidates(batch, results, indices, rung, completed)
        start = 0
        for stop in _list_racing_fold_counts(self._n_folds):
            folds = self._plan_racing_rung(batch, indices, start, stop)
            is_finished = self._run_rung(stoppable_batch, results, indices, folds)
            start = folds.stop if is_finished else start
            indices = yield from self._ensure_incumbent(
                batch, results, indices, range(stop), start, completed
            )
            if not is_finished:
                return
            indices = yield from self._race_candidates(batch, results, indices, stop, completed)
        yield from self._finish_trials(batch, results, indices, start)

    def _plan_racing_rung(self, batch: Batch, indices: np.ndarray, start: int, stop: int) -> range:
        """Return the folds from `start` to `stop`, and later ones for otherwise idle workers."""
        worker_count = self._executor.concurrency
        # A later fold must have no effect on a candidate that is then pruned.
        has_side_effects = self._problem.raise_errors or self._trial_seconds is not None
        if start >= stop or worker_count == 1 or has_side_effects or not len(indices):
            return range(start, max(start, stop))
        candidates = {index: batch.trials[index].params for index in indices.tolist()}
        groups = group_candidates(self._problem, candidates, self._problem.max_train_size)
        if any(group.fast_path and not group.fast_path.sweep.calls_estimator for group in groups):
            return range(start, stop)  # a warm start makes a score depend on its group
        return range(start, min(max(stop, start + worker_count // len(groups)), self._n_folds))

    def _ensure_incumbent(
        self,
        batch: Batch,
        results: FoldResultAccumulator,
        indices: np.ndarray,
        ranking_folds: range,
        first_fold: int,
        completed: list[Trial],
    ) -> Generator[list[Trial], None, np.ndarray]:
        """Until a trial is complete, give the leader all folds. Return the other candidates."""
        while not completed and len(indices):
            means = results.compute_mean_scores(indices, ranking_folds)
            leader = indices[[np.nan_to_num(means, nan=-np.inf).argmax()]]
            indices = np.setdiff1d(indices, leader)
            for trials in self._finish_trials(batch, results, leader, first_fold):
                completed += [trial for trial in trials if trial.state is TrialState.COMPLETE]
                yield trials
        return indices

    def _halve_candidates(
        self,
        batch: Batch,
        results: FoldResultAccumulator,
        indices: np.ndarray,
        rung: int,
        completed: list[Trial],
    ) -> Generator[list[Trial], None, np.ndarray]:
        """Yield the candidates that a subsample rung prunes, and return the others."""
        scores = results.compute_mean_scores(indices, self._subsample_rungs[rung])
        threshold = None
        offset = 0.0
        if completed:
            incumbent = max(completed, key=lambda trial: trial.score)
            incumbent_score = incumbent.folds[SUBSAMPLE_SCORES][rung]
            offset = np.nan_to_num(incumbent.score - incumbent_score)
            fold_scores = incumbent.folds[_get_objective_name(results, incumbent)]
            threshold = incumbent_score + compute_min_noise(np.array(fold_scores))
        points = self._space.encode([batch.trials[index].params for index in indices])
        is_promoted = select_promoted(
            scores,
            self._space.compute_coordinates(points),
            neighbor_count=2 * int(self._space.ordinal_mask.sum()),
            remaining_rungs=len(self._subsample_rungs) - rung,
            threshold=threshold,
        )
        yield self._prune_trials(
            batch, results, indices[~is_promoted], scores[~is_promoted] + offset
        )
        return indices[is_promoted]

    def _race_candidates(
        self,
        batch: Batch,
        results: FoldResultAccumulator,
        indices: np.ndarray,
        fold_count: int,
        completed: list[Trial],
    ) -> Generator[list[Trial], None, np.ndarray]:
        """Yield the candidates that are clearly behind the incumbent, and return the others."""
        if not len(indices):
            return indices
        name = _get_objective_name(results, completed[0])
        fold_scores = np.array([trial.folds[name] for trial in completed])
        folds = range(fold_count)
        offset = compute_racing_offset(fold_scores, fold_count)
        estimates = results.compute_mean_scores(indices, folds) - offset
        is_failed = ~np.isfinite(estimates)
        is_behind = ~is_failed & (estimates < compute_racing_threshold(fold_scores, fold_count))
        is_behind &= ~results.get_failure_mask(indices, folds)  # so that its error is reported
        results.discard_folds(indices[is_failed | is_behind], range(fold_count, self._n_folds))
        yield self._build_trials(batch, results, indices[is_failed].tolist())
        yield self._prune_trials(batch, results, indices[is_behind], estimates[is_behind])
        return indices[~(is_failed | is_behind)]

    def _run_rung(
        self, batch: Batch, results: FoldResultAccumulator, indices: np.ndarray, folds: range
    ) -> bool:
        """Evaluate a rung, and return whether it finished before the search had to stop."""
        finished = self._run_folds(batch, results, indices.tolist(), folds)
        return sum(map(len, finished)) == len(indices)

    def _finish_trials(
        self, batch: Batch, results: FoldResultAccumulator, indices: np.ndarray, first_fold: int
    ) -> Iterator[list[Trial]]:
        fold_indices = range(first_fold, self._n_folds)
        for finished in self._run_folds(batch, results, indices.tolist(), fold_indices):
            yield self._build_trials(batch, results, finished)

    def _prune_trials(
        self,
        batch: Batch,
        results: FoldResultAccumulator,
        indices: np.ndarray,
        estimates: np.ndarray,
    ) -> list[Trial]:
        trials = self._build_trials(batch, results, indices.tolist())
        return [
            replace(trial, score=math.nan, error=None, error_type=None, pruned_score=estimate)
            for trial, estimate in zip(trials, estimates.tolist(), strict=True)
        ]

    def _build_trials(
        self, batch: Batch, results: FoldResultAccumulator, indices: list[int]
    ) -> list[Trial]:
        trials = super()._build_trials(batch, results, indices)
        if not self._subsample_rungs:
            return trials
        by_rung = [results.compute_mean_scores(indices, rung) for rung in self._subsample_rungs]
        return [
            replace(trial, folds={**trial.folds, SUBSAMPLE_SCORES: scores})
            for trial, scores in zip(trials, np.transpose(by_rung).tolist(), strict=True)
        ]


def _get_objective_name(results: FoldResultAccumulator, completed: Trial) -> str:
    """Return the objective's key in `Trial.folds`, even if every fit of the batch has failed."""
    return results.get_objective_name() or next(n for n in completed.folds if n.startswith("test_"))


def _list_racing_fold_counts(n_folds: int) -> list[int]:
    """Return 1, 2, 3, 5, 8 and so on, while pruning would save at least two folds."""
    counts = [1]
    while (count := math.ceil(1.5 * counts[-1])) <= n_folds - 2:
        counts.append(count)
    return counts if n_folds > 1 else []


def _make_subsample_folds(
    problem: Problem, rng: np.random.Generator
) -> Iterator[Sequence[tuple[np.ndarray, np.ndarray]]]:
    """Yield the folds of each halving rung, from the smallest training size to the largest."""
    labels = problem.class_labels
    groups = None if problem.groups is None else np.asarray(problem.groups)
    n_samples = problem.max_train_size
    class_count = 2 if labels is None else len(np.unique(labels))
    min_size = max(
        min(_MIN_RUNG_SAMPLES, n_samples / _SAMPLE_RATIO), _MIN_SAMPLES_PER_CLASS * class_count
    )
    rung_count = math.floor(math.log(n_samples / min_size, _SAMPLE_RATIO) + 1e-9)
    seed = int(rng.integers(2**31))
    for exponent in range(rung_count, 0, -1):
        fraction = _SAMPLE_RATIO**-exponent
        test_size = max(fraction * n_samples, _MIN_TEST_SAMPLES)
        yield [
            (
                select_subsample(train, fraction, labels, groups, seed + index),
                select_subsample(test, test_size / len(test), labels, groups, seed + index),
            )
            for index, (train, test) in enumerate(problem.folds[:_SUBSAMPLE_FOLD_COUNT])
        ]
