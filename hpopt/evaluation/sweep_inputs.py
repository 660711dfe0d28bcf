"""Convert a preprocessed fold to the input that a sweep accepts."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.base import RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.multiclass import type_of_target

from hpopt.evaluation.jobs import FastPath
from hpopt.evaluation.preprocessing import PreprocessedFold
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.scoring import EncodedTargets
from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.trials import Params


class SweepInputs(NamedTuple):
    fold: Fold
    targets: dict[str, EncodedTargets]
    """For each scored split, in the order of `fold.X_test`."""


def build_sweep_inputs(
    problem: Problem,
    fold_index: int,
    preprocessed: PreprocessedFold,
    fit_params: Params,
    path: FastPath,
) -> SweepInputs:
    """Return the inputs of one fold, or raise if they do not meet the contract of `Fold`."""
    train = problem.folds[fold_index][0]
    y = np.asarray(problem.take_targets(train))
    X_train, X_scored = preprocessed.X_train, list(preprocessed.X_scored.values())
    if not path.sweep.accepts_raw_input:
        X_train = _to_dense_array(X_train)
        X_test = np.vstack([_to_dense_array(X) for X in X_scored])
    elif len(X_scored) == 1:
        X_test = X_scored[0]
    else:
        X_test = _stack_samples(X_scored)
    fold = Fold(X_train, y, X_test, _check_fit_params(problem.take_params(fit_params, train), y))
    if not path.sweep.accepts_raw_input:
        fold.is_single_precision = _is_single_precision(preprocessed.X_train)
    is_regression = issubclass(path.estimator_class, RegressorMixin)
    if y.ndim != 1 or not (_is_numeric_target(y) if is_regression else _has_several_classes(fold)):
        raise FastPathUnsupportedError("y must be finite numbers, or labels of several classes")
    classes = None if is_regression else fold.classes
    targets = {
        split: EncodedTargets(np.asarray(problem.take_targets(indices)), classes)
        for split, indices in problem.get_scored_indices(fold_index).items()
    }
    return SweepInputs(fold, targets)


def _is_single_precision(X: Any) -> bool:
    """Return whether X, which may be a DataFrame, becomes a float32 array."""
    return np.asarray(X[:1]).dtype == np.float32


def _to_dense_array(X: Any) -> np.ndarray:
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64 and X.size
    if is_plain and np.isfinite(X.sum()):  # check_array costs as much as many fast fits
        return np.ascontiguousarray(X)
    return check_array(X, dtype=np.float64, order="C")


def _stack_samples(parts: list[Any]) -> Any:
    if scipy.sparse.issparse(parts[0]):
        return scipy.sparse.vstack(parts, format="csr")
    if type(parts[0]) is np.ndarray:
        return np.vstack(parts)
    raise FastPathUnsupportedError(f"cannot stack a {type(parts[0]).__name__} for train scores")


def _check_fit_params(fit_params: Params, y: np.ndarray) -> Params:
    arrays = {
        name: np.asarray(value, dtype=np.float64)
        for name, value in fit_params.items()
        if value is not None
    }
    for name, weights in arrays.items():
        is_valid = weights.shape == y.shape and 0 <= weights.min() <= weights.max() < np.inf
        if name != "sample_weight" or not is_valid:
            raise FastPathUnsupportedError(f"{name} is not a finite, non-negative sample_weight")
    return arrays


def _is_numeric_target(y: np.ndarray) -> bool:
    return y.dtype.kind in "iuf" and bool(np.isfinite(y).all())


def _has_several_classes(fold: Fold) -> bool:
    classes = fold.classes
    is_discrete = classes.dtype.kind in "biuU" or type_of_target(classes) in (
        "binary",
        "multiclass",
    )
    return is_discrete and len(classes) > 1
