"""Permutation importance of the chosen result's features and feature sets."""

from collections import defaultdict
from collections.abc import Iterator

from hpopt.report.charts import Chart, Dot, DotPlot, Element
from hpopt.report.comparison import DatasetComparison, compute_mean_std
from hpopt.report.table import MEAN_STD_FIELDS, Column, Table

_MAX_PLOTTED_FEATURES = 15


def build_section(comparison: DatasetComparison) -> Iterator[Element]:
    records = comparison.importances
    by_feature = [record.by_feature for record in records]
    by_feature_set = [record.by_feature_set for record in records]
    elements = [
        *_build_elements(comparison, "importance", "feature", by_feature),
        *_build_elements(comparison, "importance-sets", "feature set", by_feature_set),
    ]
    yield from sorted(elements, key=lambda element: isinstance(element, Table))


def _build_elements(
    comparison: DatasetComparison, name: str, noun: str, decreases_by_split: list[dict[str, float]]
) -> Iterator[Element]:
    decreases = defaultdict(list)
    for split_decreases in decreases_by_split:
        for feature_name, decrease in split_decreases.items():
            decreases[feature_name].append(decrease)
    estimates = [(key, value) for key in decreases if (value := compute_mean_std(decreases[key]))]
    if not estimates:
        return
    estimates.sort(key=lambda estimate: -estimate[1].mean)
    formatter = comparison.formatter
    title = f"Permutation importance by {noun}"
    label = f"Decrease in {formatter.label}"
    caption = (
        f"The decrease in the held-out score when the {noun} is permuted. "
        "Correlated features can substitute for each other, which lowers their importance."
    )
    dots = [
        Dot(key, value.mean, (min(decreases[key]), max(decreases[key])))
        for key, value in estimates[:_MAX_PLOTTED_FEATURES]
    ]
    plot = DotPlot(label, dots, formatter.is_percentage)
    splits = f"{len(decreases_by_split)} {comparison.split_noun}s"
    range_note = f" Lines show the range over {splits}." if len(decreases_by_split) > 1 else ""
    if len(dots) > 1:
        yield Chart(name, title, caption + range_note, plot)
    columns = [Column(noun.capitalize()), Column(label, formatter.format_mean_std, MEAN_STD_FIELDS)]
    yield Table(name, title, caption, columns, [list(row) for row in estimates], "collapsed")
