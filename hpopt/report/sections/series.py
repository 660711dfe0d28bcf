"""Score and time along a series: the variants that `each:` makes of one model or tuner."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hpopt.report.charts import MAX_LINES, Chart, Element, Line, LinePlot, needs_log_scale
from hpopt.report.comparison import DatasetComparison, Result, compute_mean_std
from hpopt.report.formats import MeanStd, format_number, format_param, format_params, is_number
from hpopt.report.table import MEAN_STD_FIELDS, Column, Table
from hpopt.store.records import Variant

type ValueGetter = Callable[[Result], MeanStd | None]

_MAX_REFERENCE_LEVELS = 4


@dataclass(frozen=True)
class _Series:
    name: str
    varies_model: bool
    """Whether the variants are models. Otherwise they are tuners."""
    results: list[Result]

    def get_variant(self, result: Result) -> Variant:
        return result.model if self.varies_model else result.tuner

    def get_paired_name(self, result: Result) -> str:
        """Return the tuner's name in a series of models, and the model's in one of tuners."""
        return result.tuner.name if self.varies_model else result.model.name

    @cached_property
    def paired_names(self) -> set[str]:
        return set(map(self.get_paired_name, self.results))

    @property
    def param_names(self) -> list[str]:
        return list(self.get_variant(self.results[0]).variant_params)

    @cached_property
    def x_param(self) -> str | None:
        """The numeric parameter with the most values."""
        value_counts = {}
        for name in self.param_names:
            values = [self.get_variant(result).variant_params[name] for result in self.results]
            if all(map(is_number, values)) and len(set(values)) > 1:
                value_counts[name] = len(set(values))
        return max(value_counts, key=value_counts.__getitem__, default=None)

    @property
    def seconds_label(self) -> str:
        return "Fit seconds" if self.varies_model else "Search seconds"

    def compute_seconds(self, result: Result) -> MeanStd | None:
        if self.varies_model:
            return compute_mean_std(heldout.fit_seconds for heldout in result.heldout.values())
        return compute_mean_std(search.seconds for search in result.searches)

    def group_by_line(self, x_param: str) -> dict[str, dict[float, Result]]:
        """Group the results by line label, and then by their value of `x_param`."""
        lines: dict[str, dict[float, Result]] = defaultdict(dict)
        for result in self.results:
            other_params = dict(self.get_variant(result).variant_params)
            x = other_params.pop(x_param)
            paired_name = self.get_paired_name(result) if len(self.paired_names) > 1 else ""
            lines[_join_labels(paired_name, format_params(other_params))][x] = result
        return lines


def _join_labels(*labels: str) -> str:
    return ", ".join(label for label in labels if label)


def build_section(comparison: DatasetComparison) -> Iterator[Element]:
    all_series = _collect_series(comparison)
    categorical = [series for series in all_series if series.varies_model and not series.x_param]
    yield from _build_cross_tables(comparison, categorical)
    groups = defaultdict(list)
    for series in all_series:
        if series.x_param:
            groups[series.varies_model, series.x_param].append(series)
    for (_, x_param), group in groups.items():
        line_count = sum(len(series.group_by_line(x_param)) for series in group)
        if len(group) > 1 and line_count <= MAX_LINES:
            yield from _build_charts(comparison, group, x_param)
        for series in group:
            yield from _build_charts(comparison, [series], x_param)
    for series in all_series:
        yield _build_table(comparison, series)


def _collect_series(comparison: DatasetComparison) -> list[_Series]:
    members = defaultdict(list)
    for result in comparison.results:
        for varies_model, variant in ((True, result.model), (False, result.tuner)):
            if variant.group_name and variant.variant_params:
                members[variant.group_name, varies_model].append(result)
    return [_Series(*key, results) for key, results in members.items()]


def _format_seconds(seconds: MeanStd) -> str:
    if seconds.std is None:
        return format_number(seconds.mean)
    std = f"{seconds.std:.2g}" if seconds.std < 10 else f"{seconds.std:,.0f}"
    return f"{format_number(seconds.mean)} ± {std}"


def _describe_cells(comparison: DatasetComparison) -> str:
    return f"Mean ± standard deviation over the {comparison.split_noun}s."


def _build_table(comparison: DatasetComparison, series: _Series) -> Table:
    columns = [
        *(Column(name, format_param) for name in series.param_names),
        Column("Tuner" if series.varies_model else "Model"),
        Column(comparison.score_label, comparison.formatter.format_mean_std, MEAN_STD_FIELDS),
        Column(series.seconds_label, _format_seconds, MEAN_STD_FIELDS),
    ]
    rows = [
        [
            *(series.get_variant(result).variant_params[name] for name in series.param_names),
            series.get_paired_name(result) if len(series.paired_names) > 1 else None,
            result.score,
            series.compute_seconds(result),
        ]
        for result in series.results
    ]
    title = f"{series.name}, by {' and '.join(series.param_names)}"
    table = Table(
        f"series-{series.name}", title, _describe_cells(comparison), columns, rows, "collapsed"
    )
    return table.drop_empty_columns()


def _build_charts(
    comparison: DatasetComparison, group: list[_Series], x_param: str
) -> Iterator[Chart]:
    names = [series.name for series in group]
    points_by_label = {
        _join_labels(series.name if len(group) > 1 else "", label) or series.name: points
        for series in group
        for label, points in series.group_by_line(x_param).items()
    }
    caption = f"Means over the {comparison.split_noun}s; bands are ± one standard deviation."
    if len(points_by_label) > MAX_LINES:
        caption += f" The first {MAX_LINES} of {len(points_by_label)} lines are drawn."
    references = _find_reference_results(comparison, group)
    quantities: list[tuple[str, str, ValueGetter]] = [
        ("score", comparison.score_label, lambda result: result.score),
        ("seconds", group[0].seconds_label, group[0].compute_seconds),
    ]
    for quantity, y_label, get_value in quantities:
        lines = [
            line
            for label, points in points_by_label.items()
            if (line := _build_line(label, points, get_value))
        ][:MAX_LINES]
        if not lines:
            continue
        levels = {
            label: value.mean
            for label, result in references.items()
            if (value := get_value(result))
        }
        y_values = np.concatenate([*(line.y for line in lines), list(levels.values())])
        plot = LinePlot(
            x_param,
            y_label,
            lines,
            is_percentage=quantity == "score" and comparison.formatter.is_percentage,
            log_x=needs_log_scale(np.concatenate([line.x for line in lines]), 100),
            log_y=quantity == "seconds" and needs_log_scale(y_values),
            reference_levels=levels,
        )
        title = f"{', '.join(names)}: {quantity} by {x_param}"
        yield Chart(f"series-{'-'.join(names)}-{quantity}", title, caption, plot)


def _find_reference_results(
    comparison: DatasetComparison, group: list[_Series]
) -> dict[str, Result]:
    """Find results to draw as horizontal lines: those in no series, or in a much shorter one."""
    first_series = group[0]
    members = {result for series in group for result in series.results}
    paired_names = {first_series.get_paired_name(result) for result in members}
    results_by_series = defaultdict(list)
    for result in comparison.results:
        if result not in members and first_series.get_paired_name(result) in paired_names:
            results_by_series[first_series.get_variant(result).group_name].append(result)
    references = [
        result
        for series_name, results in results_by_series.items()
        if series_name is None or 2 * len(results) <= len(first_series.results)
        for result in results
    ]
    if len(references) > _MAX_REFERENCE_LEVELS:
        return {}
    if len(paired_names) > 1:
        return {result.label: result for result in references}
    return {first_series.get_variant(result).name: result for result in references}


def _build_line(label: str, points: dict[float, Result], get_value: ValueGetter) -> Line | None:
    rows = [
        (x, value.mean, value.std or 0)
        for x in sorted(points)
        if np.isfinite(x) and (value := get_value(points[x]))
    ]
    if not rows:
        return None
    x, mean, std = np.array(rows, dtype=float).T
    return Line(label, x, mean, (mean - std, mean + std) if std.any() else None)


def _format_speedup(cell: tuple[float, float]) -> str:
    seconds, speedup = cell
    return f"{format_number(seconds)} ({format_number(speedup)}×)"


def _build_cross_tables(
    comparison: DatasetComparison, all_series: list[_Series]
) -> Iterator[Table]:
    """Tabulate models against a categorical parameter, such as the activation."""
    results_by_row: dict[str, dict[str, Result]] = defaultdict(dict)
    for series in all_series:
        for result in series.results:
            label = series.name
            if len(series.paired_names) > 1:
                label += f" / {result.tuner.name}"
            value = ", ".join(map(format_param, result.model.variant_params.values()))
            # An SVM's rbf kernel shares a column with an ELM's gaussian activation.
            results_by_row[label]["gaussian" if value == "rbf" else value] = result
    if len(results_by_row) < 2:
        return
    values = list(dict.fromkeys(value for row in results_by_row.values() for value in row))
    grid = {label: list(map(row.get, values)) for label, row in results_by_row.items()}
    names = " or ".join(dict.fromkeys(name for series in all_series for name in series.param_names))

    format_score = comparison.formatter.format_mean_std
    columns = [Column("Model"), *(Column(value, format_score, MEAN_STD_FIELDS) for value in values)]
    rows = [[label, *(result and result.score for result in row)] for label, row in grid.items()]
    title = f"{comparison.score_label}, by {names}"
    yield Table("crossed-score", title, _describe_cells(comparison), columns, rows)

    seconds = {label: [r and r.fit_seconds for r in row] for label, row in grid.items()}
    if slowest := max((cell for row in seconds.values() for cell in row if cell), default=None):
        fields = ("seconds", "speed-up")
        columns = [Column("Model"), *(Column(value, _format_speedup, fields) for value in values)]
        timing_rows = [
            [label, *((cell, slowest / cell) if cell else None for cell in row)]
            for label, row in seconds.items()
        ]
        caption = (
            "One fit with the best parameters, and its speed-up over the slowest in the table."
        )
        yield Table("crossed-seconds", f"Fit seconds, by {names}", caption, columns, timing_rows)
