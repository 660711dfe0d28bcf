"""Classification metrics on class indices. Leading axes of the predictions are batch axes."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn import metrics


class ClassCounts(NamedTuple):
    """Sample counts by class. The arrays broadcast to shape (..., n_classes)."""

    true_positives: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray


type CountMetric = Callable[[ClassCounts], np.ndarray]
type BatchMetric = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps y_true (n_samples,) and y_pred (n_candidates, n_samples) to scores (n_candidates,)."""


def count_by_class(y_true: np.ndarray, y_pred: np.ndarray, min_classes: int = 2) -> ClassCounts:
    """Count the samples of each class, for `y_pred` of shape (..., n_samples)."""
    n_classes = max(min_classes, int(y_true.max()) + 1, int(y_pred.max()) + 1)
    shape = (*y_pred.shape[:-1], n_classes)
    batch_size = y_pred.size // len(y_true)
    cells = y_pred + n_classes * np.arange(batch_size).reshape(*shape[:-1], 1)
    true_positives = np.bincount(cells[y_pred == y_true], minlength=batch_size * n_classes)
    predicted = np.bincount(cells.ravel(), minlength=batch_size * n_classes)
    actual = np.bincount(y_true, minlength=n_classes)
    return ClassCounts(true_positives.reshape(shape), actual, predicted.reshape(shape))


def _divide_or_zero(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    zeros = np.zeros(np.shape(numerator))
    return np.divide(numerator, denominator, out=zeros, where=denominator > 0)


def compute_class_precision(counts: ClassCounts) -> np.ndarray:
    return _divide_or_zero(counts.true_positives, counts.predicted)


def compute_class_recall(counts: ClassCounts) -> np.ndarray:
    return _divide_or_zero(counts.true_positives, counts.actual)


def compute_class_f1(counts: ClassCounts) -> np.ndarray:
    return _divide_or_zero(2 * counts.true_positives, counts.actual + counts.predicted)


def _compute_class_jaccard(counts: ClassCounts) -> np.ndarray:
    union = counts.actual + counts.predicted - counts.true_positives
    return _divide_or_zero(counts.true_positives, union)


def _compute_accuracy(counts: ClassCounts) -> np.ndarray:
    return counts.true_positives.sum(-1) / counts.actual.sum(-1)


def _compute_balanced_accuracy(counts: ClassCounts) -> np.ndarray:
    return compute_class_recall(counts).sum(-1) / (counts.actual > 0).sum(-1)


def _compute_matthews(counts: ClassCounts) -> np.ndarray:
    true_positives, actual, predicted = (array.astype(float) for array in counts)
    n_samples = actual.sum(-1)
    covariance = true_positives.sum(-1) * n_samples - (actual * predicted).sum(-1)
    actual_variance = n_samples**2 - (actual**2).sum(-1)
    predicted_variance = n_samples**2 - (predicted**2).sum(-1)
    return _divide_or_zero(covariance, np.sqrt(actual_variance * predicted_variance))


def _compute_macro_average(class_metric: CountMetric, counts: ClassCounts) -> np.ndarray:
    return class_metric(counts).sum(-1) / (counts.actual + counts.predicted > 0).sum(-1)


def _compute_weighted_average(class_metric: CountMetric, counts: ClassCounts) -> np.ndarray:
    return (class_metric(counts) * counts.actual).sum(-1) / counts.actual.sum(-1)


def _compute_micro_average(class_metric: CountMetric, counts: ClassCounts) -> np.ndarray:
    return class_metric(ClassCounts(*(array.sum(-1) for array in counts)))


_AVERAGES = {
    "macro": _compute_macro_average,
    "weighted": _compute_weighted_average,
    "micro": _compute_micro_average,
}
_OVERALL_METRICS: dict[str, CountMetric] = {
    "accuracy_score": _compute_accuracy,
    "balanced_accuracy_score": _compute_balanced_accuracy,
    "matthews_corrcoef": _compute_matthews,
}
_CLASS_METRICS: dict[str, CountMetric] = {
    "precision_score": compute_class_precision,
    "recall_score": compute_class_recall,
    "f1_score": compute_class_f1,
    "jaccard_score": _compute_class_jaccard,
}


def get_sklearn_metric_name(function: Any) -> str:
    """Return the name of `function` in `sklearn.metrics`, or "" if it is another callable."""
    name = getattr(function, "__name__", "")
    return name if getattr(metrics, name, None) is function else ""


def get_count_metric(
    name: str, options: dict[str, Any], classes: np.ndarray | None = None
) -> CountMetric | None:
    """Return the equivalent on `ClassCounts` of `sklearn.metrics.<name>`, if there is one."""
    if not options and name in _OVERALL_METRICS:
        return _OVERALL_METRICS[name]
    if name not in _CLASS_METRICS or not options.keys() <= {"average", "pos_label"}:
        return None
    class_metric = _CLASS_METRICS[name]
    average = options.get("average", "binary")
    if average in _AVERAGES:
        return partial(_AVERAGES[average], class_metric)
    labels = [] if classes is None else classes.tolist()
    positive_label = options.get("pos_label", 1)
    if average != "binary" or len(labels) != 2 or positive_label not in labels:
        return None
    positive_index = labels.index(positive_label)
    return lambda counts: class_metric(counts)[..., positive_index]


def get_batch_metric(
    function: Any, options: dict[str, Any], classes: np.ndarray | None = None
) -> BatchMetric | None:
    """Return the equivalent of a scikit-learn classification metric on class indices, if any.

    `classes` holds the label of every index in y_true and y_pred. Only `average="binary"` needs it.
    """
    if function is metrics.accuracy_score and not options:
        return lambda y_true, y_pred: (y_pred == y_true).sum(-1) / len(y_true)
    if (metric := get_count_metric(get_sklearn_metric_name(function), options, classes)) is None:
        return None
    return lambda y_true, y_pred: metric(count_by_class(y_true, y_pred))


def count_doubled_wins(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Count, for each of `values`, 2 for every lower one of `others` and 1 for every tie."""
    others = np.sort(others)
    return others.searchsorted(values, "left") + others.searchsorted(values, "right")


def compute_binary_auc(is_positive: np.ndarray, decision_values: np.ndarray) -> np.ndarray:
    """Compute the ROC AUC of each row of `decision_values` (n_candidates, n_samples)."""
    positives, negatives = decision_values[:, is_positive], decision_values[:, ~is_positive]
    doubled_u = [wins.sum() for wins in map(count_doubled_wins, positives, negatives, strict=True)]
    return np.array(doubled_u) / (2 * positives.shape[1] * negatives.shape[1])
