"""Out-of-fold responses of the few pipelines that a finished search selects.

Trials store only scores, so the responses are computed by fitting those pipelines again.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from hpopt.errors import HpoptError
from hpopt.evaluation.dispatch import call_with_timeout
from hpopt.evaluation.jobs import JobError
from hpopt.evaluation.refit import refit_estimator
from hpopt.evaluation.threads import limit_openmp_threads
from hpopt.prediction.calibration import compute_class_scores
from hpopt.sweeps.fitting import capture_warnings


@dataclass(frozen=True)
class OutOfFoldResponses:
    pipeline_indices: list[int]
    """The pipelines that succeeded."""
    responses: np.ndarray
    """Of shape (n_succeeded, n_samples), or with class scores (..., n_classes)."""
    y: np.ndarray
    fold_ends: np.ndarray
    """The offset in `y` at which each fold's samples end."""


@dataclass(frozen=True)
class OutOfFoldProblem:
    X: Any
    y: np.ndarray
    """Encoded targets. The `n_classes` training classes are numbered from 0."""
    folds: list[tuple[np.ndarray, np.ndarray]]
    n_classes: int
    """0 for regression."""
    memory_limit_bytes: int
    thread_count: int = 1
    fit_timeout: float | None = None

    def predict_responses(self, pipelines: list[Any]) -> OutOfFoldResponses:
        """Keep the pipelines that succeed on the most folds, and the folds where all of those do.

        Raise HpoptError if there are none.
        """
        timeout = self.fit_timeout and self.fit_timeout * len(pipelines) * len(self.folds)
        try:
            results = call_with_timeout(timeout, self._fit_all_folds, pipelines)
        except JobError:
            raise HpoptError(
                f"The out-of-fold fits crashed or exceeded trial_seconds={self.fit_timeout}."
            ) from None
        is_valid = np.array([[not isinstance(r, str) for r in row] for row in results])
        counts = is_valid.sum(axis=1)
        indices = np.flatnonzero(counts == counts.max()).tolist()
        fold_indices = np.flatnonzero(is_valid[indices].all(axis=0))
        if not len(fold_indices):
            error = next(result for row in results for result in row if isinstance(result, str))
            raise HpoptError(f"The out-of-fold fits failed: {error}")
        responses = [np.concatenate([results[i][fold] for fold in fold_indices]) for i in indices]
        targets = [self.y[self.folds[fold][1]] for fold in fold_indices]
        fold_ends = np.cumsum(list(map(len, targets)))
        return OutOfFoldResponses(indices, np.array(responses), np.concatenate(targets), fold_ends)

    def _fit_all_folds(self, pipelines: list[Any]) -> list[list[Any]]:
        executor = ThreadPoolExecutor(self.thread_count, initializer=limit_openmp_threads)
        with capture_warnings():  # the search has already reported them
            try:
                futures = [
                    [executor.submit(self._fit_fold, pipeline, *fold) for fold in self.folds]
                    for pipeline in pipelines
                ]
                return [[future.result() for future in row] for row in futures]
            finally:
                executor.shutdown(cancel_futures=True)

    def _fit_fold(self, pipeline: Any, train: np.ndarray, test: np.ndarray) -> np.ndarray | str:
        """Return the responses for `test`, or an error message."""
        memory_limit = self.memory_limit_bytes // self.thread_count
        classes = np.unique(self.y[train])
        try:
            model = refit_estimator(clone(pipeline), self.X[train], self.y[train], {}, memory_limit)
            if not self.n_classes:
                return np.asarray_chkfinite(np.ravel(model.predict(self.X[test])))
            _, scores = compute_class_scores(model, self.X[test])
            # A class that the fold's training samples lack gets the lowest score of its row.
            all_scores = np.repeat(scores.min(axis=1, keepdims=True), self.n_classes, axis=1)
            all_scores[:, classes] = scores
        except Exception as error:
            return f"{type(error).__name__}: {error}"
        return all_scores
