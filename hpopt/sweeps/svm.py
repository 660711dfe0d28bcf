"""The sweep for `sklearn.svm.SVC` and `SVR`."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
from sklearn.svm import SVC, SVR

from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError, Fold, SweepOutputs
from hpopt.sweeps.declarative import DeclarativeSweep, EstimatorSpec
from hpopt.sweeps.sigmoid import fit_sigmoid_group
from hpopt.sweeps.svm_params import RULES, make_group_key
from hpopt.trials import Params

# These modules import Numba, which searches of other estimators do not need.
lazy from hpopt.solvers.jit import notify_on_compile
lazy from hpopt.solvers.svm.prediction import DecisionShape, PathPredictions
lazy from hpopt.solvers.svm.training import PathModel, estimate_min_memory
lazy from hpopt.sweeps.svm_refit import refit_svm
lazy from hpopt.sweeps.svm_training import has_libsvm_rounding, reconcile_with_libsvm, train_group

_DEFAULT_PARAMS = SVC().get_params()
_MAX_GROUP_SIZE = 64
_MAX_KERNEL_VALUES_PER_GROUP = 40_000_000


class SVMSweep(DeclarativeSweep):
    """Shares distances across a fold, kernels across C, and warm starts across a group."""

    has_superlinear_cost = True
    estimators: ClassVar = {
        "SVC": EstimatorSpec("sklearn.svm", ("predict", "decision_function")),
        "SVR": EstimatorSpec("sklearn.svm"),
    }
    rules = RULES

    def supports_params(self, params: Params) -> bool:
        # Defaults are valid, and checking them would take a tenth of a small search.
        changed = {
            name: value
            for name, value in params.items()
            if name not in _DEFAULT_PARAMS or value is not _DEFAULT_PARAMS[name]
        }
        return (
            super().supports_params(changed)
            # That kernel is not convex, so its rounding would select among the optima.
            and not (params["kernel"] == "poly" and params["coef0"] < 0)
            and not (params.get("break_ties") and params["decision_function_shape"] == "ovo")
        )

    def make_group_key(self, params: Params) -> Hashable:
        return make_group_key(params)

    def group_candidates(self, candidates: Sequence[Params], n_samples: int) -> list[list[int]]:
        groups = []
        for indices in super().group_candidates(candidates, n_samples):
            entries = [(_get_sort_gamma(candidates[i]), candidates[i]["C"], i) for i in indices]
            groups += _split_group(sorted(entries), n_samples)
        return groups

    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> SweepOutputs:
        params = group[0]
        if params["kernel"] == "sigmoid":
            return fit_sigmoid_group(estimator_class, group, fold, methods)
        model = train_group(group, fold)
        if estimator_class is SVR:
            predictions = PathPredictions(model, fold.X_test, "ovo")
            is_reproduced = reconcile_with_libsvm(model, predictions)
            responses = {"predict": predictions.decision_values[:, :, 0]}
        else:
            responses, is_reproduced = _compute_classifier_responses(model, params, fold, methods)
        converged = model.converged.tolist()
        return [
            CandidateOutput({name: responses[name][index] for name in methods}, converged[index])
            if is_reproduced[index]
            else FastPathUnsupportedError("The result depends on LIBSVM's rounding or overflows.")
            for index in np.argsort(model.order).tolist()
        ]

    def refit(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any, memory_limit_bytes: int
    ) -> None:
        if estimator.kernel == "sigmoid":
            raise FastPathUnsupportedError("kernel='sigmoid' is fitted by LIBSVM.")
        refit_svm(estimator, X, y, sample_weight, memory_limit_bytes)

    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        return estimate_min_memory(n_samples, n_features, len(group))

    def warm_up(self, on_compile: Callable[[], None]) -> None:
        X = np.eye(2)
        with notify_on_compile(on_compile):
            self.fit(SVC, [SVC().get_params()], Fold(X, np.arange(2), X), ["predict"])
            has_libsvm_rounding()


def _compute_classifier_responses(
    model: PathModel, params: Params, fold: Fold, methods: Sequence[str]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the responses by method, and whether each candidate reproduces LIBSVM's."""
    is_binary = len(fold.classes) == 2
    breaks_ties = params["break_ties"] and not is_binary
    decision_shape: DecisionShape = None
    if "decision_function" in methods or breaks_ties:
        decision_shape = "ovo" if is_binary else params["decision_function_shape"]
    predictions = PathPredictions(model, fold.X_test, decision_shape)
    is_reproduced = reconcile_with_libsvm(model, predictions)
    values = predictions.decision_values
    responses = {
        "predict": values.argmax(axis=-1) if breaks_ties else predictions.class_indices,
        "decision_function": -values[:, :, 0] if is_binary and decision_shape else values,
    }
    return responses, is_reproduced


def _get_sort_gamma(params: Params) -> float:
    gamma = params["gamma"]
    return 0.0 if isinstance(gamma, str) or params["kernel"] == "linear" else gamma


def _split_group(entries: list[tuple[float, float, int]], n_samples: int) -> list[list[int]]:
    """Split sorted (gamma, C, index) entries evenly, between values of gamma where possible.

    Larger groups have better warm starts; smaller ones balance workers and respect time limits.
    """
    max_size = min(_MAX_GROUP_SIZE, max(1, _MAX_KERNEL_VALUES_PER_GROUP // n_samples**2))
    group_count = math.ceil(len(entries) / max_size)
    if len(entries) > 16:
        group_count += group_count % 2
    groups: dict[tuple[int, int], list[int]] = defaultdict(list)
    assigned_count = 0
    for _, same_gamma in groupby(entries, key=lambda entry: entry[0]):
        indices = [index for _, _, index in same_gamma]
        group_index = (assigned_count + len(indices) // 2) * group_count // len(entries)
        for rank, index in enumerate(indices):
            groups[group_index, rank // _MAX_GROUP_SIZE].append(index)
        assigned_count += len(indices)
    return list(groups.values())
