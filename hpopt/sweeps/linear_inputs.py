"""Loss weights, centering and class predictions, as scikit-learn's linear models define them."""

from typing import Any, NamedTuple

import numpy as np

from hpopt.models.validation import resolve_class_weight
from hpopt.sweeps.base import FastPathUnsupportedError, Fold

MAX_MAGNITUDE = 1e50
"""Products of larger inputs may overflow, which the estimator must report."""


class CenteredProblem(NamedTuple):
    """A least-squares problem without intercept or weights. Add `y_offset` to its predictions."""

    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_offset: np.ndarray


def check_magnitude(*arrays: np.ndarray) -> None:
    """Decline if a value exceeds `MAX_MAGNITUDE`."""
    if not all(-MAX_MAGNITUDE < array.min() <= array.max() < MAX_MAGNITUDE for array in arrays):
        raise FastPathUnsupportedError(f"an input exceeds {MAX_MAGNITUDE:g} in magnitude")


def check_precision(fold: Fold) -> None:
    """Decline float32 input, which scikit-learn fits in float32, with far larger errors."""
    if fold.is_single_precision:
        raise FastPathUnsupportedError("X has the dtype float32")


def compute_loss_weights(
    fold: Fold, class_weight: Any = None, *, balance_counts: bool = False
) -> np.ndarray:
    """Return the product of each training sample's sample weight and class weight.

    "balanced" equalizes the classes' total sample weights or, with `balance_counts`, their counts.
    """
    weights = fold.fit_params.get("sample_weight", np.ones(len(fold.y_train)))
    if class_weight is not None:
        counts = np.ones(len(weights)) if balance_counts else weights
        if class_weight == "balanced" and not np.bincount(fold.class_indices, counts).all():
            raise FastPathUnsupportedError("sample_weight is zero for a whole class")
        try:
            class_weights = resolve_class_weight(
                class_weight, fold.classes, fold.class_indices, counts
            )
        except ValueError as error:
            raise FastPathUnsupportedError(str(error)) from error
        weights = weights * class_weights[fold.class_indices]
    if not weights.any():
        raise FastPathUnsupportedError("the weight of every sample is zero")
    check_magnitude(weights)
    return weights


def center_problem(
    fold: Fold, targets: np.ndarray, weights: np.ndarray, fit_intercept: bool
) -> CenteredProblem:
    """Subtract the weighted means, and scale each sample by the square root of its weight.

    `targets` has shape (n_train, n_targets).
    """
    check_precision(fold)
    check_magnitude(fold.X_train, targets, fold.X_test)
    X_offset, y_offset = np.zeros(fold.X_train.shape[1]), np.zeros(targets.shape[1])
    if fit_intercept:
        X_offset = weights @ fold.X_train / weights.sum()
        y_offset = weights @ targets / weights.sum()
    X, y = fold.X_train - X_offset, targets - y_offset
    if (weights != 1).any():
        scale = np.sqrt(weights)[:, None]
        X *= scale
        y *= scale
    return CenteredProblem(X, y, fold.X_test - X_offset, y_offset)


def encode_targets(fold: Fold) -> np.ndarray:
    """Return ±1 one-vs-rest targets. Two classes need only the column of the second."""
    n_classes = len(fold.classes)
    columns = np.arange(n_classes) if n_classes > 2 else np.array([1])
    return np.where(fold.class_indices[:, None] == columns, 1.0, -1.0)


def compute_class_responses(outputs: np.ndarray) -> dict[str, np.ndarray]:
    """Convert outputs of shape (n_candidates, n_test, n_targets) to responses by method."""
    if outputs.shape[2] == 1:
        values = outputs[:, :, 0]
        return {"decision_function": values, "predict": (values > 0).astype(np.intp)}
    return {"decision_function": outputs, "predict": outputs.argmax(axis=2)}
