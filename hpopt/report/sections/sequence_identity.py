"""Held-out accuracy by each protein's identity to its nearest training sequence."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hpopt.report.charts import Chart, Dot, DotPlot, Element
from hpopt.report.comparison import DatasetComparison, ScoredMethod
from hpopt.report.formats import PERCENT_FORMATTER
from hpopt.report.inference import compute_accuracy_interval
from hpopt.report.statistics import compute_wilson_interval
from hpopt.report.table import INTERVAL_FIELDS, Column, Table
from hpopt.utils.text import format_count

_BIN_EDGES = (30, 40, 60, 80)
_BIN_LABELS = [
    "no alignment",
    f"under {_BIN_EDGES[0]}%",
    *(f"{low} to {high}%" for low, high in pairwise([*_BIN_EDGES, 100])),
]


def build_section(comparison: DatasetComparison) -> Iterator[Element]:
    chosen = comparison.chosen
    if not chosen or not comparison.data.classes or not (masks := _bin_rows(comparison, chosen)):
        return
    is_correct = np.equal(*comparison.pool_predictions(chosen))
    test_rows = comparison.pool_test_rows(chosen)
    groups = None if comparison.groups is None else comparison.groups[test_rows]
    columns = [
        Column("Nearest identity"),
        Column("Proteins", format_count),
        Column("Accuracy", PERCENT_FORMATTER.format_score),
        Column("95% interval", PERCENT_FORMATTER.format_interval, INTERVAL_FIELDS),
    ]
    rows = []
    dots = []
    for label, mask in masks.items():
        count = len(np.unique(test_rows[mask]))
        accuracy = float(is_correct[mask].mean())
        if groups is None or len(np.unique(groups[mask])) == count:
            interval = compute_wilson_interval(accuracy, count)
        else:
            interval = compute_accuracy_interval(is_correct[mask], groups[mask], count)
        rows.append([label, count, accuracy, interval])
        dots.append(Dot(f"{label} (n = {count:,})", accuracy, interval))
    for baseline in comparison.baselines:
        if baseline.model_name is None:
            baseline_masks = _bin_rows(comparison, baseline)
            is_correct = np.equal(*comparison.pool_predictions(baseline))
            accuracies = {
                key: float(is_correct[mask].mean()) for key, mask in baseline_masks.items()
            }
            columns.append(Column(baseline.title, PERCENT_FORMATTER.format_score))
            for label, row in zip(masks, rows, strict=True):
                row.append(accuracies.get(label))
    caption = (
        f"The accuracy of {chosen.label}, with each held-out protein binned by its identity to the "
        "nearest training sequence. Intervals are over "
        + ("proteins." if groups is None else "whole groups of proteins.")
    )
    title = "Accuracy by nearest training sequence"
    yield Table(
        "identity",
        title,
        caption,
        columns,
        rows,
        "half_width" if len(columns) < 6 else "full_width",
    )
    plot = DotPlot("Held-out accuracy", dots, is_percentage=True)
    yield Chart("identity", "Accuracy by identity", "With 95% intervals.", plot)


def _bin_rows(comparison: DatasetComparison, method: ScoredMethod) -> dict[str, np.ndarray]:
    """Return a mask of the pooled held-out rows for each nonempty bin."""
    splits = [comparison.splits[number] for number in method.heldout]
    if not splits or any(split.nearest_identity is None for split in splits):
        return {}
    identities = np.concatenate([split.nearest_identity or [] for split in splits])
    bins = np.where(identities > 0, 1 + np.digitize(identities, np.array(_BIN_EDGES) / 100), 0)
    return {_BIN_LABELS[index]: bins == index for index in np.unique(bins)}
