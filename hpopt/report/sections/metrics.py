"""The chosen result's standard metrics, each with an interval."""

from collections.abc import Iterator
from typing import NamedTuple

from hpopt.metrics import get_scorer_info
from hpopt.report import inference
from hpopt.report.comparison import DatasetComparison, ScoredMethod, compute_mean
from hpopt.report.formats import Interval, format_significant
from hpopt.report.summary_text import describe_splits
from hpopt.report.table import INTERVAL_FIELDS, Column, Table

_CLASSIFICATION_METRICS = (
    "accuracy",
    "balanced_accuracy",
    "matthews_corrcoef",
    "f1_macro",
    "roc_auc",
)
_REGRESSION_METRICS = ("r2", "neg_root_mean_squared_error", "neg_mean_absolute_error")


class MetricEstimate(NamedTuple):
    score: float
    interval: Interval | None


def _compute_mean_score(
    comparison: DatasetComparison, method: ScoredMethod, scoring: str
) -> float | None:
    return compute_mean(inference.compute_split_scores(comparison, method, scoring).values())


def estimate_metrics(comparison: DatasetComparison) -> dict[str, MetricEstimate]:
    """Estimate the standard metrics that the chosen result's records define, by scorer name."""
    if (chosen := comparison.chosen) is None:
        return {}
    return {
        scoring: MetricEstimate(score, inference.compute_interval(comparison, chosen, scoring))
        for scoring in (_CLASSIFICATION_METRICS if comparison.data.classes else _REGRESSION_METRICS)
        if (score := _compute_mean_score(comparison, chosen, scoring)) is not None
    }


def build_section(comparison: DatasetComparison) -> Iterator[Table]:
    chosen = comparison.chosen
    if chosen is None or not (estimates := estimate_metrics(comparison)):
        return
    format_value = "{:z.3f}".format if comparison.data.classes else format_significant
    baselines = comparison.get_baselines(chosen)
    columns = [
        Column("Metric"),
        Column("Value", format_value),
        Column("95% interval", lambda ends: " to ".join(map(format_value, ends)), INTERVAL_FIELDS),
        *(Column(baseline.title, format_value) for baseline in baselines),
    ]
    rows = []
    for scoring, (score, interval) in estimates.items():
        sign = -1 if scoring.startswith("neg_") else 1
        baseline_scores = [_compute_mean_score(comparison, method, scoring) for method in baselines]
        rows.append(
            [
                get_scorer_info(scoring).label.removeprefix("negative "),
                sign * score,
                interval and tuple(sorted(sign * end for end in interval)),
                *(None if value is None else sign * value for value in baseline_scores),
            ]
        )
    caption = f"From {describe_splits(comparison, chosen.heldout)}."
    if "roc_auc" in estimates and len(comparison.data.classes) > 2:
        caption += " ROC AUC is the mean over the classes, each against the rest."
    table = Table("metrics", f"Held-out metrics of {chosen.label}", caption, columns, rows)
    yield table.drop_empty_columns()
