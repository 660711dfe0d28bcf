"""The scores of all models and tuners, and the significance of their differences."""

from collections.abc import Iterator, Sequence
from typing import Any

from hpopt.report import inference
from hpopt.report.charts import MAX_DOTS, Chart, Dot, DotPlot, Element, needs_log_scale
from hpopt.report.comparison import (
    Baseline,
    Comparison,
    DatasetComparison,
    Result,
    ScoredMethod,
    compute_mean,
    select_top_results,
    to_finite_float,
)
from hpopt.report.formats import (
    Interval,
    ScoreFormatter,
    format_number,
    format_p_value,
    format_params,
    join_names,
)
from hpopt.report.statistics import SIGNIFICANCE_LEVEL
from hpopt.report.table import INTERVAL_FIELDS, MEAN_STD_FIELDS, Column, Layout, Table
from hpopt.utils.text import format_count

type Intervals = dict[ScoredMethod, Interval | None]

_MAX_EXPANDED_ROWS = 12
_MAX_PLOTTED_BASELINES = 10
_MAX_BASELINE_DISTANCE = 2  # in multiples of the range of the results


def build_section(comparison: DatasetComparison) -> Iterator[Element]:
    if not comparison.results:
        return
    methods: list[ScoredMethod] = [*comparison.results, *comparison.baselines]
    intervals = {method: inference.compute_interval(comparison, method) for method in methods}
    yield _build_results_table(comparison, intervals)
    yield from _build_score_chart(comparison, intervals)
    yield from _build_time_chart(comparison)
    if differences := inference.compute_differences(comparison):
        subject = "reference" if comparison.reference_results else "chosen result"
        title = f"The {subject} against each of the others"
        sentences = inference.describe_corrections(comparison)
        caption = " ".join([inference.describe_coverage(comparison), *sentences])
        yield build_differences_table(
            "differences", title, caption, differences, comparison.formatter
        )
    yield _build_splits_table(comparison)


def build_library_section(comparison: Comparison) -> Iterator[Table]:
    columns = [Column("Model"), Column("Tuner"), *_get_search_columns(comparison)]
    rows = [
        [
            None if comparison.is_objective else result.label,
            result.tuner.name,
            *_get_search_cells(result),
        ]
        for result in comparison.results
    ]
    caption = "If scores are noisy, the best of many trials is better than its true value."
    yield Table("results", "Selected candidate", caption, columns, rows).drop_empty_columns()


def build_differences_table(
    name: str,
    title: str,
    caption: str,
    differences: list[inference.Difference],
    formatter: ScoreFormatter,
) -> Table:
    columns = [
        Column("Method"),
        Column("Against"),
        Column(f"Difference in {formatter.label}", formatter.format_difference),
        Column("p", format_p_value),
        Column("Conclusion"),
    ]
    rows = [
        [d.first, d.second, d.mean_difference, d.p_value, _describe_test(d)] for d in differences
    ]
    caption += f" Tests are two-sided, at the level {SIGNIFICANCE_LEVEL}."
    layout: Layout = "full_width" if len(rows) <= _MAX_EXPANDED_ROWS else "collapsed"
    return Table(name, title, caption, columns, rows, layout)


def _describe_test(difference: inference.Difference) -> str:
    if not difference.is_significant:
        return "not significant"
    return "significantly better" if difference.mean_difference > 0 else "significantly worse"


def _get_search_columns(comparison: Comparison) -> list[Column]:
    return [
        Column(comparison.score_header, comparison.formatter.format_score),
        Column("Evaluations", "{:,.0f}".format),
        Column("Pruned", "{:,.0f}".format),
        Column("Search seconds", format_number),
        Column("Parameters"),
    ]


def _get_search_cells(result: Result) -> list[Any]:
    evaluation_count = compute_mean(len(search.trials) for search in result.searches)
    pruned_count = result.pruned_count / len(result.searches) or None
    costs = (
        [evaluation_count, pruned_count, result.search_seconds] if evaluation_count else [None] * 3
    )
    return [result.tuning_score, *costs, result.format_best_params() or None]


def _build_results_table(comparison: DatasetComparison, intervals: Intervals) -> Table:
    formatter = comparison.formatter
    split_counts_differ = len({len(method.scores) for method in intervals}) > 1
    has_mean_score = comparison.has_heldout or len(comparison.splits) > 1
    header = comparison.score_label if comparison.has_heldout else f"Mean tuning {formatter.label}"
    search_columns = _get_search_columns(comparison)
    columns = [
        Column("Model"),
        Column("Tuner"),
        Column(header, formatter.format_mean_std, MEAN_STD_FIELDS),
        Column("95% interval", formatter.format_interval, INTERVAL_FIELDS),
        Column("Splits", str),
        Column("Fit seconds", format_number),
        *search_columns,
    ]

    def get_score_cells(method: ScoredMethod) -> list[Any]:
        split_count = len(method.scores) if split_counts_differ else None
        return [method.score if has_mean_score else None, intervals[method], split_count]

    rows = []
    for result in comparison.results:
        names = [result.model.name, result.tuner_label if result.is_tuned else None]
        rows.append(
            [*names, *get_score_cells(result), result.fit_seconds, *_get_search_cells(result)]
        )
    for baseline in comparison.baselines:
        names = (
            [baseline.model_name, "untuned"]
            if baseline.model_name
            else [baseline.method, "baseline"]
        )
        fit_seconds = baseline.fit_seconds if baseline.model_name else None
        rows.append(
            [*names, *get_score_cells(baseline), fit_seconds, *[None] * len(search_columns)]
        )
    caption = ""
    if len(comparison.splits) > 1:
        caption = f"Means over the {comparison.split_noun}s; ± gives a standard deviation. "
    if any(result.tuning_score is not None for result in comparison.results):
        caption += (
            "The tuning score and the parameters are those of the final search, on all training "
            "rows. That score is the best on the inner folds, so it is biased upward."
        )
    if thinned := [result for result in comparison.results if result.full_grid_size]:
        sizes = join_names(f"{result.full_grid_size:,} for {result.label}" for result in thinned)
        caption += f" A thinned grid spans the same ranges as the full grid of points ({sizes})."
    chosen_index = comparison.results.index(comparison.chosen) if comparison.chosen else None
    table = Table(
        "results", "Models and tuners", caption.rstrip(), columns, rows, "full_width", chosen_index
    )
    return table.drop_empty_columns()


def _build_splits_table(comparison: DatasetComparison) -> Table:
    format_score = comparison.formatter.format_score
    columns = [
        Column("Method"),
        *(Column(name, format_count) for name in ("Split", "Repeat", "Training rows", "Test rows")),
        Column(f"Held-out {comparison.scorer.label}", format_score),
        Column("Tuning score", format_score),
        Column("Parameters"),
    ]

    def get_split_cells(method: ScoredMethod, number: int) -> list[Any]:
        split = comparison.splits[number]
        score = method.heldout[number].score if number in method.heldout else None
        return [method.label, number, split.repeat, split.n_train, len(split.test_indices), score]

    rows = [
        [
            *get_split_cells(result, search.split),
            to_finite_float(search.tuning_score),
            format_params(search.best_params, result.subset_names) or None,
        ]
        for result in comparison.results
        for search in result.searches
    ]
    for baseline in comparison.baselines:
        rows += [[*get_split_cells(baseline, number), None, None] for number in baseline.heldout]
    title = f"Scores on each {comparison.split_noun}"
    caption = "Splits and repeats are numbered from 0, as in trials.csv."
    return Table("splits", title, caption, columns, rows, "collapsed").drop_empty_columns()


def _build_score_chart(comparison: DatasetComparison, intervals: Intervals) -> Iterator[Chart]:
    def make_dots(methods: Sequence[ScoredMethod]) -> Iterator[Dot]:
        for method in methods:
            if method.score:
                score_range = min(method.scores.values()), max(method.scores.values())
                interval = intervals[method] if comparison.has_heldout else score_range
                yield Dot(method.label, method.score.mean, interval, isinstance(method, Baseline))

    results = select_top_results(comparison.results, MAX_DOTS)
    model_names = {None, *(result.model.name for result in results)}
    baselines = [b for b in comparison.baselines if b.model_name in model_names]
    dots = list(make_dots(results))
    baseline_dots = list(make_dots(baselines[-_MAX_PLOTTED_BASELINES:]))
    bars = "95% intervals" if comparison.has_heldout else "the range over the repeats"
    caption = f"Means, with {bars}.{_describe_omissions(comparison)}"
    if len(dots) > 1:
        # A distant baseline would compress the range in which the results differ.
        ends = [end for dot in dots for end in dot.interval or [dot.value]]
        min_value = min(ends) - _MAX_BASELINE_DISTANCE * (max(ends) - min(ends))
        if distant := [dot for dot in baseline_dots if dot.value < min_value]:
            format_score = comparison.formatter.format_score
            names = join_names(f"{dot.label} ({format_score(dot.value)})" for dot in distant)
            caption += f" Below the range of this axis: {names}."
            baseline_dots = [dot for dot in baseline_dots if dot not in distant]
    if len(dots := dots + baseline_dots) > 1:
        plot = DotPlot(comparison.score_label, dots, comparison.formatter.is_percentage)
        yield Chart("scores", comparison.score_label, caption, plot)


def _build_time_chart(comparison: DatasetComparison) -> Iterator[Chart]:
    dots = []
    for result in select_top_results(comparison.results, MAX_DOTS):
        if result.is_tuned and result.search_seconds:
            seconds = [search.seconds for search in result.searches]
            dots.append(Dot(result.label, result.search_seconds, (min(seconds), max(seconds))))
    if len(dots) > 1:
        plot = DotPlot("Seconds", dots, log_x=needs_log_scale([dot.value for dot in dots]))
        caption = f"Means, with the range over the {comparison.split_noun}s."
        caption += _describe_omissions(comparison)
        yield Chart("seconds", "Time for one search", caption, plot)


def _describe_omissions(comparison: DatasetComparison) -> str:
    if len(comparison.results) <= MAX_DOTS:
        return ""
    return " A series is represented by its best member by tuning score, or else by its first."
