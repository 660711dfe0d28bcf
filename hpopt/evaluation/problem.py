"""A cross-validation problem: the estimator, the data, the folds and the scorers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse
import sklearn
from sklearn.base import is_classifier
from sklearn.utils import _safe_indexing

from hpopt.evaluation.base import BaseProblem, BaseWorker
from hpopt.evaluation.steps import PipelineSpec
from hpopt.trials import Params
lazy from hpopt.evaluation.worker import Worker


@dataclass
class Problem(BaseProblem):
    steps: PipelineSpec
    X: Any
    y: Any
    folds: list[tuple[np.ndarray, np.ndarray]]
    scorers: dict[str, Any]
    fit_params: Params = field(default_factory=dict)
    score_params: dict[str, Params] = field(default_factory=dict)
    """By scorer name."""
    is_pairwise: bool = False
    """Whether X is a square kernel or distance matrix."""
    return_train_score: bool = False
    raise_errors: bool = False
    error_score: float = np.nan
    objective_metric: str | None = None
    """The metric that gives a trial its score. By default, the first."""
    groups: Any = None
    """Each sample's group, which a subsample keeps whole."""
    subsample_fold_count: int = 0
    """The number of trailing `folds` that are subsamples for pruning."""
    sklearn_config: Params = field(default_factory=sklearn.get_config)

    @property
    def max_train_size(self) -> int:
        return max(len(train) for train, _ in self.folds)

    @property
    def class_labels(self) -> np.ndarray | None:
        """`y`, if it is one column of classes."""
        is_column = is_classifier(self.steps.final_step) and np.asarray(self.y).ndim == 1
        return np.asarray(self.y) if is_column else None

    def is_subsample_fold(self, fold_index: int) -> bool:
        return fold_index >= len(self.folds) - self.subsample_fold_count

    def create_worker(self, cache_bytes: int) -> BaseWorker:
        return Worker(self, cache_bytes)

    def get_scored_indices(self, fold_index: int) -> dict[str, np.ndarray]:
        """Return the samples to score, under "test" and, if requested, "train"."""
        train, test = self.folds[fold_index]
        return {"test": test, "train": train} if self.return_train_score else {"test": test}

    def take_inputs(self, indices: np.ndarray, fold_index: int) -> Any:
        X = _take_samples(self.X, indices)
        return _safe_indexing(X, self.folds[fold_index][0], axis=1) if self.is_pairwise else X

    def take_targets(self, indices: np.ndarray) -> Any:
        return None if self.y is None else _take_samples(self.y, indices)

    def take_params(self, params: Params, indices: np.ndarray) -> Params:
        """Index the parameters that have one value per sample, such as `sample_weight`."""
        return {
            name: _take_samples(value.tocsr() if scipy.sparse.issparse(value) else value, indices)
            if _get_length(value) == _get_length(self.X)
            else value
            for name, value in params.items()
        }


def _take_samples(data: Any, indices: np.ndarray) -> Any:
    return data[indices] if type(data) is np.ndarray else _safe_indexing(data, indices)


def _get_length(value: Any) -> int | None:
    if getattr(value, "shape", ()):
        return int(value.shape[0])
    return len(value) if isinstance(value, list | tuple) else None
