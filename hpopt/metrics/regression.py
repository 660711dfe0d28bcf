"""Regression metrics for one target. Leading axes of the predictions are batch axes."""

from typing import Any

import numpy as np

from hpopt.metrics.classification import BatchMetric, get_sklearn_metric_name


def _compute_mse(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    return np.square(y_true - y_pred).mean(-1)


def _compute_explained_fraction(residual_variance: np.ndarray, y_true: np.ndarray) -> np.ndarray:
    """Compute 1 - residual / total variance. For a constant target, return 1 if exact, else 0."""
    if (total_variance := y_true.var()) == 0:
        return np.where(np.isnan(residual_variance), np.nan, residual_variance == 0)
    return 1 - residual_variance / total_variance


def _compute_r2(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    if len(y_true) < 2:
        return np.full(y_pred.shape[:-1], np.nan)
    return _compute_explained_fraction(_compute_mse(y_true, y_pred), y_true)


def _compute_explained_variance(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    return _compute_explained_fraction((y_true - y_pred).var(-1), y_true)


def _compute_mape(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
    return (np.abs(y_true - y_pred) / np.maximum(np.abs(y_true), np.finfo(float).eps)).mean(-1)


REGRESSION_METRICS: dict[str, BatchMetric] = {
    "r2_score": _compute_r2,
    "explained_variance_score": _compute_explained_variance,
    "mean_squared_error": _compute_mse,
    "root_mean_squared_error": lambda y_true, y_pred: np.sqrt(_compute_mse(y_true, y_pred)),
    "mean_absolute_error": lambda y_true, y_pred: np.abs(y_true - y_pred).mean(-1),
    "median_absolute_error": lambda y_true, y_pred: np.median(np.abs(y_true - y_pred), axis=-1),
    "max_error": lambda y_true, y_pred: np.abs(y_true - y_pred).max(-1),
    "mean_absolute_percentage_error": _compute_mape,
}


def get_regression_metric(function: Any, options: dict[str, Any]) -> BatchMetric | None:
    """Return the equivalent of a scikit-learn regression metric on one float target, if any.

    A non-finite prediction gives a non-finite score, where scikit-learn raises a ValueError.
    """
    return None if options else REGRESSION_METRICS.get(get_sklearn_metric_name(function))
