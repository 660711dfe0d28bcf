"""Fit the `SVC` or `SVR` that a search selected, with hpopt's solver where LIBSVM is slow."""

import math
import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, SVR

from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.sweeps.cache import Cache
from hpopt.sweeps.fitting import LIBSVM_MAX_ITER
lazy from hpopt.solvers.svm.prediction import DecisionShape, PathPredictions
lazy from hpopt.solvers.svm.training import PathModel, estimate_min_memory
lazy from hpopt.sweeps.svm_training import reconcile_with_libsvm, train_group

LIBSVM_OPERATION_BUDGET = 3 * 10**8
"""Roughly a tenth of a second. LIBSVM fits what it can within this, and hpopt's solver the rest."""
# LIBSVM's approximate cost of one kernel value beyond its dot product, of one iteration per sample
# and of setting up one pair of classes, in units of one multiplication.
_KERNEL_VALUE_COST = 50
_ITERATION_COST = 10
_PAIR_COST = 50_000
_MIN_WIDE_FEATURE_COUNT = 100
_PROBE_SAMPLE_COUNT = 512


def refit_svm(svm: SVC | SVR, X: Any, y: Any, sample_weight: Any, memory_limit_bytes: int) -> None:
    """Fit `svm` in place. LIBSVM always starts, which validates X and sets the attributes."""
    n_pairs = math.comb(len(np.unique(np.asarray(y))), 2) if isinstance(svm, SVC) else 1
    _fit_with_libsvm(svm, X, y, sample_weight, _get_iteration_budget(X, n_pairs))
    if svm.fit_status_ and not scipy.sparse.issparse(X):
        with suppress(FastPathUnsupportedError):
            _assign_solution(svm, _train_model(svm, X, y, sample_weight, memory_limit_bytes))
    if svm.fit_status_ and svm.max_iter < LIBSVM_MAX_ITER:
        _fit_with_libsvm(svm, X, y, sample_weight, LIBSVM_MAX_ITER)
    if svm.fit_status_:
        warnings.warn(
            f"The refitted {type(svm).__name__} did not converge at C={svm.C:g}. "
            "Scale X or reduce C.",
            ConvergenceWarning,
            stacklevel=3,
        )


def _get_iteration_budget(X: Any, n_pairs: int) -> int:
    shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
    if scipy.sparse.issparse(X) or len(shape) != 2 or 0 in shape:
        return LIBSVM_MAX_ITER
    n_samples, n_features = shape
    kernel_cost = n_samples**2 * (n_features + _KERNEL_VALUE_COST)
    # Stopping LIBSVM does not save its setup of each pair, which dominates with many classes.
    budget = LIBSVM_OPERATION_BUDGET + _PAIR_COST * n_pairs
    max_iter = (budget - kernel_cost) // (_ITERATION_COST * n_samples)
    return min(max(max_iter, 1), LIBSVM_MAX_ITER)


def _fit_with_libsvm(svm: SVC | SVR, X: Any, y: Any, sample_weight: Any, max_iter: int) -> None:
    svm.max_iter = max_iter
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        type(svm).fit(svm, X, y, sample_weight)


def _train_model(
    svm: SVC | SVR, X: Any, y: Any, sample_weight: Any, memory_limit_bytes: int
) -> PathModel:
    X = np.ascontiguousarray(X, np.float64)
    y = np.asarray(y).ravel()
    n_samples, n_features = X.shape
    fit_params = {}
    if sample_weight is not None:
        fit_params["sample_weight"] = np.full(n_samples, sample_weight, np.float64)
    class_sizes = np.unique_counts(y).counts if isinstance(svm, SVC) else [n_samples]
    # One candidate reads each product once, so storing them helps only if X is wide.
    useful_bytes = 5 * int(np.sort(class_sizes)[-2:].sum()) ** 2
    if n_features >= _MIN_WIDE_FEATURE_COUNT:
        useful_bytes += 10 * n_samples**2
    min_bytes = estimate_min_memory(n_samples, n_features, n_candidates=1)
    memory_limit_bytes = min(max(memory_limit_bytes, min_bytes), min_bytes + useful_bytes)
    # Probes detect a solution that tol does not determine. Regression needs only the solution.
    probe_count = min(_PROBE_SAMPLE_COUNT, math.ceil(n_samples / 4)) if isinstance(svm, SVC) else 1
    probe_samples = X[np.random.default_rng(0).choice(n_samples, probe_count, replace=False)]
    fold = Fold(X, y, probe_samples, fit_params, memory_limit_bytes, Cache(0))
    model = train_group([svm.get_params()], fold)
    decision_shape: DecisionShape = "ovr" if model.data.n_classes > 2 else "ovo"
    predictions = PathPredictions(model, probe_samples, decision_shape, excludes_self=True)
    if not (reconcile_with_libsvm(model, predictions)[0] and model.converged[0]):
        raise FastPathUnsupportedError("The solver did not converge to LIBSVM's solution.")
    return model


def _assign_solution(svm: SVC | SVR, model: PathModel) -> None:
    coefficients, intercepts = model.get_libsvm_coefficients(0)
    samples = model.samples
    is_support = coefficients.any(axis=0)
    if isinstance(svm, SVC):
        svm._n_support = np.add.reduceat(is_support, samples.class_starts[:-1], dtype=np.int32)
        sign = -1 if len(svm.classes_) == 2 else 1  # of the public attributes
    else:
        svm._n_support = np.full(2, is_support.sum(), np.int32)
        sign = 1
    svm.support_ = samples.indices[is_support].astype(np.int32)
    svm.support_vectors_ = samples.X[is_support]
    svm._dual_coef_ = np.ascontiguousarray(coefficients[:, is_support])
    svm._intercept_ = intercepts
    svm.dual_coef_ = sign * svm._dual_coef_
    svm.intercept_ = sign * intercepts
    svm.fit_status_ = 0
