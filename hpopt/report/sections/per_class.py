"""Precision, recall and F1 by class, and the confusion matrix, on held-out rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hpopt.metrics.classification import (
    compute_class_f1,
    compute_class_precision,
    compute_class_recall,
    count_by_class,
)
from hpopt.report.charts import Chart, ConfusionPlot, Element
from hpopt.report.comparison import DatasetComparison, Result, select_top_results
from hpopt.report.formats import PERCENT_FORMATTER
from hpopt.report.table import Column, Layout, Table
from hpopt.utils.text import format_count

_MAX_SAVED_RESULTS = 40
_MAX_COMPARED_RESULTS = 8
_MAX_CONFUSION_CLASSES = 300
_MAX_CONFUSION_CLASSES_ON_PAGE = 50
_METRICS = {
    "Precision": compute_class_precision,
    "Recall": compute_class_recall,
    "F-measure": compute_class_f1,
}
_CAPTION = (
    "From the pooled held-out predictions of all splits, so a row counts each time it is held "
    "out. A class that is never predicted has a precision of 0."
)


def build_section(comparison: DatasetComparison) -> Iterator[Element]:
    if not comparison.data.classes:
        return
    chosen = comparison.chosen
    if chosen and chosen.heldout:
        yield _build_class_table(comparison, chosen)
        if len(comparison.data.classes) <= _MAX_CONFUSION_CLASSES:
            yield from _build_confusion_elements(comparison, chosen)
    results = [result for result in comparison.results if result.heldout]
    if len(results) > 1:
        yield _build_combined_table(comparison, select_top_results(results, _MAX_COMPARED_RESULTS))
        for result in select_top_results(results, _MAX_SAVED_RESULTS):
            table = _build_class_table(comparison, result)
            yield replace(table, name=f"classes-{result.label}", layout="file_only")


def _build_rows(comparison: DatasetComparison, result: Result) -> list[list[Any]]:
    """Build one row per class, without scores if it never occurs, and a row of macro averages."""
    classes = comparison.data.classes
    counts = count_by_class(*comparison.pool_predictions(result), len(classes))
    scores = np.column_stack([metric(counts) for metric in _METRICS.values()])
    is_present = counts.actual + counts.predicted > 0
    missing_scores = [None] * len(_METRICS)
    rows = [
        [name, int(counts.actual[i]), *(scores[i].tolist() if is_present[i] else missing_scores)]
        for i, name in enumerate(classes)
    ]
    return [*rows, ["Macro average", None, *scores[is_present].mean(axis=0).tolist()]]


def _build_class_table(comparison: DatasetComparison, result: Result) -> Table:
    columns = [Column("Class"), Column("Rows", format_count)]
    columns += [Column(name, PERCENT_FORMATTER.format_score) for name in _METRICS]
    rows = _build_rows(comparison, result)
    return Table("classes", f"{result.label}, by class", _CAPTION, columns, rows, "half_width")


def _format_scores(scores: tuple[float, ...]) -> str:
    return " / ".join(map(PERCENT_FORMATTER.format_value, scores))


def _build_combined_table(comparison: DatasetComparison, results: list[Result]) -> Table:
    fields = tuple(name.lower() for name in _METRICS)
    columns = [Column("Class")]
    columns += [Column(result.label, _format_scores, fields) for result in results]
    rows = [
        [class_rows[0][0], *(None if row[2] is None else tuple(row[2:]) for row in class_rows)]
        for class_rows in zip(*(_build_rows(comparison, result) for result in results), strict=True)
    ]
    title = "Precision / recall / F-measure (%) of each result"
    return Table("classes-compared", title, _CAPTION, columns, rows, "collapsed")


def _build_confusion_elements(comparison: DatasetComparison, result: Result) -> Iterator[Element]:
    classes = comparison.data.classes
    counts = np.zeros((len(classes), len(classes)), dtype=int)
    np.add.at(counts, comparison.pool_predictions(result), 1)
    title = f"Confusion matrix of {result.label}"
    caption = "Held-out rows. The shade is the fraction of the true class."
    yield Chart("confusion", title, caption, ConfusionPlot(classes, counts))
    columns = [Column("True class"), *(Column(name, str) for name in classes)]
    rows = [[name, *row] for name, row in zip(classes, counts.tolist(), strict=True)]
    layout: Layout = "collapsed" if len(classes) <= _MAX_CONFUSION_CLASSES_ON_PAGE else "file_only"
    caption = "Columns are predicted classes."
    yield Table("confusion", f"{title}, as counts", caption, columns, rows, layout)
