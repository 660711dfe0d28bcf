"""k-nearest neighbors for every k and weighting, from one query.

Which of several equidistant neighbors scikit-learn selects depends on k and on its search
algorithm. Where that choice affects a test sample's targets, the sample is queried again with k.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from sklearn import config_context
from sklearn.base import ClassifierMixin
from sklearn.utils.extmath import weighted_mode
lazy from sklearn.neighbors import NearestNeighbors

from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError, Fold, SweepOutputs
from hpopt.sweeps.declarative import (
    DeclarativeSweep,
    EstimatorSpec,
    Rule,
    is_positive_integer,
    make_choice_rule,
    make_optional_rule,
)
from hpopt.sweeps.linear_inputs import check_magnitude
from hpopt.trials import Params
from hpopt.utils.validation import is_integer, is_real

_TIE_TOLERANCE = 1e-12
"""Distances, or vote totals, whose relative difference is smaller may be ordered by rounding."""
_QUERY_WIDTH_STEP = 32
"""Queries are widened to a multiple of this, so that later batches can reuse them."""
_BLAS_METRICS = "euclidean", "l2", "cosine"
"""The rounding of a matrix product depends on its shape, so a repeated query needs all samples."""


class NeighborsSweep(DeclarativeSweep):
    estimators: ClassVar = {
        "KNeighborsClassifier": EstimatorSpec("sklearn.neighbors", ("predict", "predict_proba")),
        "KNeighborsRegressor": EstimatorSpec("sklearn.neighbors"),
    }
    rules: ClassVar[dict[str, Rule]] = {
        "algorithm": make_choice_rule("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": is_positive_integer,
        "metric": make_choice_rule(
            "minkowski", "euclidean", "l2", "manhattan", "cityblock", "l1", "chebyshev", "cosine"
        ),
        "metric_params": make_choice_rule(None),
        "n_jobs": make_optional_rule(lambda value: is_integer(value) and value != 0),
        "n_neighbors": is_positive_integer,
        "p": lambda value: is_real(value, 1) or (isinstance(value, float) and value == math.inf),
        "weights": make_choice_rule("uniform", "distance", None),
    }
    varying_parameters = frozenset({"n_neighbors", "weights"})
    free_parameters = frozenset({"n_neighbors"})

    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> SweepOutputs:
        if fold.fit_params:
            raise FastPathUnsupportedError("nearest neighbors do not accept sample_weight")
        n_train = len(fold.y_train)
        is_classifier = issubclass(estimator_class, ClassifierMixin)
        outputs: list[CandidateOutput | FastPathUnsupportedError]
        outputs = [FastPathUnsupportedError(f"n_neighbors exceeds {n_train} samples")] * len(group)
        # From n_train // 2 neighbors on, algorithm="auto" switches to brute force.
        for low, high in (1, n_train // 2 - 1), (n_train // 2, n_train):
            indices_by_k: dict[int, list[int]] = {}
            for index, params in enumerate(group):
                if low <= params["n_neighbors"] <= high:
                    indices_by_k.setdefault(int(params["n_neighbors"]), []).append(index)
            if not indices_by_k:
                continue
            width = min(n_train, (max(indices_by_k) // _QUERY_WIDTH_STEP + 1) * _QUERY_WIDTH_STEP)
            query = fold.get_or_compute(
                (self.make_group_key(group[0]), low, width),
                fold.X_train.nbytes + 48 * width * len(fold.X_test),
                partial(_Query, fold, group[0] | {"n_neighbors": low}, width, is_classifier),
            )
            for k, indices in indices_by_k.items():
                fold.raise_if_cancelled()
                weightings = [group[index]["weights"] == "distance" for index in indices]
                responses = query.compute_responses(k, weightings, methods)
                for index, response in zip(indices, responses, strict=True):
                    outputs[index] = CandidateOutput(response)
        return outputs

    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        width = min(n_samples, max(p["n_neighbors"] for p in group) + _QUERY_WIDTH_STEP)
        return 8 * n_samples * (4 * width + 2 * n_features + len(group))


class _Query:
    """The `width` nearest neighbors of each test sample."""

    def __init__(self, fold: Fold, params: Params, width: int, is_classifier: bool) -> None:
        check_magnitude(fold.X_train, fold.X_test)
        self._X_test = fold.X_test
        self._targets = fold.class_indices if is_classifier else fold.y_train.astype(float)
        self._n_classes = len(fold.classes) if is_classifier else 0
        names = "n_neighbors", "algorithm", "leaf_size", "metric", "p"
        try:
            with config_context(assume_finite=True, skip_parameter_validation=True):
                self._model = NearestNeighbors(**{n: params[n] for n in names}).fit(fold.X_train)
        except ValueError as error:  # the algorithm does not support the metric
            raise FastPathUnsupportedError(str(error)) from error
        self._neighbors = self._find_neighbors(fold.X_test, width)
        self._is_ambiguous = _find_ambiguous_ties(self._neighbors, width == len(fold.y_train))
        if self._model._tree is None and self._model.effective_metric_ in _BLAS_METRICS:
            self._is_ambiguous |= self._is_ambiguous.any(axis=1, keepdims=True)

    def compute_responses(
        self, k: int, weightings: list[bool], methods: Sequence[str]
    ) -> list[dict[str, np.ndarray]]:
        """Return the responses for each flag of `weightings`, which means weights="distance"."""
        results = [self._neighbors.compute_responses(k, flag, methods) for flag in weightings]
        tied_indices = np.flatnonzero(self._is_ambiguous[k - 1])
        if len(tied_indices):
            neighbors = self._find_neighbors(self._X_test[tied_indices], k)
            for flag, responses in zip(weightings, results, strict=True):
                for method, response in neighbors.compute_responses(k, flag, methods).items():
                    responses[method][tied_indices] = response
        return results

    def _find_neighbors(self, X: np.ndarray, k: int) -> _Neighbors:
        # `kneighbors` would wrap the tree's query in validation that outweighs a small query.
        tree = self._model._tree
        distances, indices = self._model.kneighbors(X, k) if tree is None else tree.query(X, k)
        return _Neighbors(distances.T.copy(), self._targets[indices.T.copy()], self._n_classes)


class _Neighbors:
    """Distances and targets of shape (n_neighbors, n_samples), nearest first.

    `n_classes` is 0 for regression.
    """

    def __init__(self, distances: np.ndarray, targets: np.ndarray, n_classes: int) -> None:
        self.distances = distances
        self.targets = targets
        self._n_classes = n_classes

    @cached_property
    def _inverse_distances(self) -> np.ndarray:
        """If a sample has neighbors at distance 0, they share all the weight."""
        with np.errstate(divide="ignore"):
            weights = 1 / self.distances
        is_exact = np.isinf(weights)
        return np.where(is_exact[0], is_exact, weights)

    @cached_property
    def _vote_indices(self) -> np.ndarray:
        """Indices in a flattened array of shape (n_samples, n_classes)."""
        return self.targets + self._n_classes * np.arange(self.targets.shape[1])

    def compute_responses(
        self, k: int, is_weighted: bool, methods: Sequence[str]
    ) -> dict[str, np.ndarray]:
        weights: Any = self._inverse_distances[:k] if is_weighted else None
        targets = self.targets[:k]
        if not self._n_classes:
            if is_weighted:
                return {"predict": (weights * targets).sum(axis=0) / weights.sum(axis=0)}
            return {"predict": targets.sum(axis=0) / k}
        votes = np.bincount(
            self._vote_indices[:k].ravel(),
            weights.ravel() if is_weighted else None,
            targets.shape[1] * self._n_classes,
        ).reshape(-1, self._n_classes)
        responses: dict[str, np.ndarray] = {}
        if "predict" in methods:
            responses["predict"] = votes.argmax(axis=1)
            if is_weighted:
                _resolve_tied_votes(responses["predict"], votes, targets, weights)
        if "predict_proba" in methods:
            responses["predict_proba"] = votes / votes.sum(axis=1, keepdims=True)
        return responses


def _resolve_tied_votes(
    predictions: np.ndarray, votes: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> None:
    """Recompute near ties in place, summing in the order of scikit-learn's `predict`."""
    maxima = votes[np.arange(len(votes)), predictions]
    is_maximal = votes >= (maxima * (1 - _TIE_TOLERANCE))[:, None]
    if np.count_nonzero(is_maximal) > len(votes):
        indices = np.flatnonzero(is_maximal.sum(axis=1) > 1)
        modes, _ = weighted_mode(targets.T[indices].copy(), weights.T[indices].copy(), axis=1)
        predictions[indices] = modes[:, 0]


def _find_ambiguous_ties(neighbors: _Neighbors, is_complete: bool) -> np.ndarray:
    """Return a mask whose row k - 1 marks where a tie makes the k nearest targets ambiguous.

    `is_complete` means that `neighbors` has every training sample.
    """
    distances, targets = neighbors.distances.T, neighbors.targets.T
    # Column j describes the neighbors j and j + 1. The neighbor after the last one is unknown.
    is_tied = np.zeros(distances.shape, bool)
    is_tied[:, :-1] = np.diff(distances) <= _TIE_TOLERANCE * distances[:, 1:]
    is_conflict = np.full(distances.shape, not is_complete)
    is_conflict[:, :-1] = is_tied[:, :-1] & (targets[:, 1:] != targets[:, :-1])
    run_indices = np.cumsum(~is_tied).reshape(distances.shape) - ~is_tied
    has_conflict = np.bincount(run_indices.ravel(), is_conflict.ravel()) > 0
    return (is_tied & has_conflict[run_indices]).T.copy()
