"""Fit a fold's preprocessing on its training samples, once for all candidates that share it."""

import copy
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from hpopt.evaluation.jobs import Candidate
from hpopt.evaluation.memory import MiB, estimate_size_bytes
from hpopt.evaluation.problem import Problem
from hpopt.sweeps.cache import Cache

# Tuned preprocessing, such as feature selection, may differ for every candidate. It has a small
# cache of its own, so that it neither accumulates nor evicts what all candidates share.
_TUNED_CACHE_BYTES = 128 * MiB


@dataclass(frozen=True)
class PreprocessedFold:
    """A fold after some steps. It is shared, so a step only ever receives a copy."""

    steps: list[tuple[str, Any]]
    X_train: Any
    X_scored: dict[str, Any]

    def estimate_size(self) -> int:
        return sum(map(estimate_size_bytes, [self.X_train, *self.X_scored.values()]))


class Preprocessor:
    def __init__(self, problem: Problem, cache_bytes: int) -> None:
        self._problem = problem
        self._fit_params = problem.steps.split_params(problem.fit_params)
        tuned_bytes = max(_TUNED_CACHE_BYTES, 20 * estimate_size_bytes(problem.X))
        tuned_bytes = min(tuned_bytes, cache_bytes // 2)
        self._tuned_cache = Cache(tuned_bytes)
        self._fixed_cache = Cache(cache_bytes - tuned_bytes)

    def get_cache(self, preprocessing_key: tuple[Hashable, ...]) -> Cache:
        return self._tuned_cache if any(preprocessing_key) else self._fixed_cache

    def preprocess_fold(
        self, fold_index: int, candidate: Candidate, step_count: int | None = None
    ) -> PreprocessedFold:
        """Apply the candidate's first `step_count` steps: by default, all but the last."""
        key = candidate.preprocessing_key[:step_count]
        return self.get_cache(key).get_or_compute(
            (fold_index, key),
            lambda: self._fit_steps(fold_index, candidate, len(key)),
            PreprocessedFold.estimate_size,
        )

    def _fit_steps(
        self, fold_index: int, candidate: Candidate, step_count: int
    ) -> PreprocessedFold:
        problem = self._problem
        train = problem.folds[fold_index][0]
        # The steps before the last tuned one are shared with other candidates.
        tuned_indices = [index for index in range(1, step_count) if candidate.step_params[index]]
        if tuned_indices:
            shared = self.preprocess_fold(fold_index, candidate, tuned_indices[-1])
            steps = list(shared.steps)
            X_train = copy_input(shared.X_train)
            X_scored = {split: copy_input(X) for split, X in shared.X_scored.items()}
        else:
            steps = []
            X_train = problem.take_inputs(train, fold_index)
            X_scored = {
                split: problem.take_inputs(indices, fold_index)
                for split, indices in problem.get_scored_indices(fold_index).items()
            }
        for index in range(len(steps), step_count):
            step = problem.steps.build_step(index, candidate.step_params[index])
            steps.append((problem.steps.names[index], step))
            if step is None:
                continue
            y = problem.take_targets(train)
            fit_params = problem.take_params(self._fit_params[index], train)
            if hasattr(step, "fit_transform"):
                X_train = step.fit_transform(X_train, y, **fit_params)
            else:
                X_train = step.fit(X_train, y, **fit_params).transform(X_train)
            X_scored = {split: step.transform(X) for split, X in X_scored.items()}
        return PreprocessedFold(steps, X_train, X_scored)


def copy_input(X: Any) -> Any:
    """Copy `X` for an estimator that may work in place, such as one with `copy=False`."""
    return X.copy() if hasattr(X, "copy") else copy.deepcopy(X)
