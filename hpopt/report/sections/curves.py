"""ROC, precision-recall and calibration curves of the chosen result, on held-out rows."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from hpopt.report.charts import MAX_LINES, Chart, Line, LinePlot
from hpopt.report.comparison import DatasetComparison, Result
from hpopt.report.statistics import compute_wilson_interval

_GRID = np.linspace(0, 1, 101)
_UNIT_LIMITS = (-0.03, 1.03)
_MAX_SPLITS = 10
_CALIBRATION_BIN_COUNT = 10


def build_section(comparison: DatasetComparison) -> Iterator[Chart]:
    if comparison.chosen and comparison.data.classes:
        yield from _build_ranking_charts(comparison, comparison.chosen)
        yield from _build_calibration_chart(comparison, comparison.chosen)


def compute_ranking_curves(is_positive: np.ndarray, decision_values: np.ndarray) -> np.ndarray:
    """Compute the true positive rate by false positive rate, and the precision by recall.

    The result has shape (2, 101), for steps of 0.01.
    """
    order = np.argsort(-decision_values)
    sorted_values = decision_values[order]
    predicted_counts = 1 + np.flatnonzero(np.r_[sorted_values[1:] != sorted_values[:-1], True])
    true_positives = np.cumsum(is_positive[order])[predicted_counts - 1]
    false_positives = predicted_counts - true_positives
    recalls = true_positives / true_positives[-1]
    roc = np.interp(_GRID, np.r_[0, false_positives / false_positives[-1]], np.r_[0, recalls])
    indices = np.searchsorted(recalls, np.maximum(_GRID, _GRID[1]))  # undefined at a recall of 0
    return np.array([roc, (true_positives / predicted_counts)[indices]])


def _build_ranking_charts(comparison: DatasetComparison, result: Result) -> Iterator[Chart]:
    classes = comparison.data.classes
    class_indices = [comparison.positive_class] if len(classes) == 2 else range(len(classes))
    curves_by_class = defaultdict(list)
    for number, heldout in list(result.heldout.items())[:_MAX_SPLITS]:
        if (values := comparison.get_response(heldout, "roc_auc")) is None:
            continue
        y_true = comparison.get_test_targets(number)
        for index in class_indices:
            if 0 < (is_positive := y_true == index).sum() < len(y_true):
                curves_by_class[index].append(compute_ranking_curves(is_positive, values[:, index]))
    if not curves_by_class:
        return
    # Each split has its own model and scale of decision values, so curves are averaged, not pooled.
    groups = {classes[index]: np.array(curves) for index, curves in sorted(curves_by_class.items())}
    caption = "Each class against the rest."
    if len(classes) == 2:
        caption = f"The positive class is {classes[comparison.positive_class]}."
    if (split_count := max(map(len, groups.values()))) > 1:
        caption += f" Means over {split_count} {comparison.split_noun}s."
    if len(groups) > MAX_LINES:
        groups = {"mean": np.array([curves.mean(axis=0) for curves in groups.values()])}
        caption += " The line is the mean over the classes; the band is their interquartile range."
    elif len(groups) == 1 and split_count > 1:
        caption += " The band is their interquartile range."
    for index, (name, title, x_label, y_label) in enumerate(
        [
            ("roc", "ROC curve", "False positive rate", "True positive rate"),
            ("precision-recall", "Precision-recall curve", "Recall", "Precision"),
        ]
    ):
        lines = []
        for label, curves in groups.items():
            low, high = np.quantile(curves[:, index], [0.25, 0.75], axis=0)
            band = (low, high) if len(groups) == 1 else None
            lines.append(Line(label, _GRID, curves[:, index].mean(axis=0), band))
        plot = LinePlot(
            x_label,
            y_label,
            lines,
            is_dense=True,
            has_diagonal=name == "roc",
            y_limits=_UNIT_LIMITS,
        )
        yield Chart(name, f"{title} of {result.label}", caption, plot)


def _build_calibration_chart(comparison: DatasetComparison, result: Result) -> Iterator[Chart]:
    arrays = [heldout.probabilities or [] for heldout in result.heldout.values()]
    if not arrays or not all(arrays):
        return
    probabilities = np.concatenate(arrays)
    y_true, y_pred = comparison.pool_predictions(result)
    if len(comparison.data.classes) == 2:
        confidences = probabilities[:, comparison.positive_class]
        outcomes = y_true == comparison.positive_class
        caption = f"For the class {comparison.data.classes[comparison.positive_class]}"
    else:
        confidences = probabilities[np.arange(len(y_pred)), y_pred]
        outcomes = y_true == y_pred
        caption = "For the predicted class"
    rows = comparison.pool_test_rows(result)
    bins = np.minimum(
        (confidences * _CALIBRATION_BIN_COUNT).astype(int), _CALIBRATION_BIN_COUNT - 1
    )
    masks = [bins == index for index in np.unique(bins)]
    predicted = np.array([confidences[mask].mean() for mask in masks])
    observed = np.array([outcomes[mask].mean() for mask in masks])
    sample_counts = [len(np.unique(rows[mask])) for mask in masks]
    low, high = np.array(list(map(compute_wilson_interval, observed, sample_counts, strict=True))).T
    error = np.average(np.abs(predicted - observed), weights=[mask.sum() for mask in masks])
    caption += (
        f", in {_CALIBRATION_BIN_COUNT} bins of equal width, with Wilson's 95% intervals over "
        f"rows. The expected calibration error is {error:.3f}."
    )
    lines = [Line(result.label, predicted, observed, (low, high))]
    plot = LinePlot(
        "Predicted probability",
        "Observed frequency",
        lines,
        has_diagonal=True,
        y_limits=_UNIT_LIMITS,
    )
    yield Chart("calibration", f"Calibration of {result.label}", caption, plot)
