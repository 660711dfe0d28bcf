"""Ranks, pairwise tests and regret across several data sets."""

from collections.abc import Iterator

import numpy as np

from hpopt.report.charts import (
    MAX_DOTS,
    MAX_LINES,
    Chart,
    Dot,
    DotPlot,
    Element,
    Line,
    LinePlot,
)
from hpopt.report.comparison import DatasetComparison
from hpopt.report.ranking import Ranking
from hpopt.report.sections.progress import (
    COST_UNITS,
    ProgressCurve,
    compute_progress_curve,
    find_y_limits,
)
from hpopt.report.sections.results import build_differences_table
from hpopt.report.statistics import SIGNIFICANCE_LEVEL, compute_ranks
from hpopt.report.table import Column, Layout, Table

type DatasetCurves = list[list[ProgressCurve]]
"""For each split of one data set, the curve of each method."""

_COST_COUNT = 60
_MAX_HALF_WIDTH_DATASETS = 3


def build_section(comparisons: list[DatasetComparison], ranking: Ranking) -> Iterator[Element]:
    formatter = comparisons[0].formatter
    scores_by_dataset = [comparison.mean_scores for comparison in comparisons]
    columns = [
        Column("Method"),
        Column("Mean rank", "{:.2f}".format),
        *(Column(comparison.data.name, formatter.format_score) for comparison in comparisons),
    ]
    rows = [
        [label, rank, *(scores.get(label) for scores in scores_by_dataset)]
        for label, rank in ranking.mean_ranks.items()
    ]
    caption = "Rank 1 is the best. A method that lacks a score on any data set is omitted."
    title = f"Mean {formatter.label} on each data set"
    layout: Layout = "half_width" if len(comparisons) <= _MAX_HALF_WIDTH_DATASETS else "full_width"
    yield Table("ranks", title, caption, columns, rows, layout)
    yield _build_rank_diagram(ranking)
    if ranking.differences:
        caption = "Wilcoxon's signed-rank test, with each data set as one sample."
        if comparisons[0].scorer.has_unit:
            caption += " It ranks relative differences, because the data sets differ in scale."
        caption += " The p-values were adjusted by Holm's method."
        yield build_differences_table(
            "pairs", "Pairwise tests", caption, ranking.differences, formatter
        )
    tuned_labels = [result.label for result in comparisons[0].results if result.is_tuned]
    top_labels = [label for label in ranking.mean_ranks if label in tuned_labels][:MAX_LINES]
    labels = [label for label in tuned_labels if label in top_labels]
    if len(labels) > 1:
        for unit in COST_UNITS:
            yield from _build_anytime_charts(comparisons, labels, unit)


def _build_rank_diagram(ranking: Ranking) -> Chart:
    labels = list(ranking.mean_ranks)[:MAX_DOTS]
    significant = [{d.first, d.second} for d in ranking.differences if d.is_significant]
    hollow_labels = set()
    linked_rows: list[tuple[int, int]] = []
    caption = "Rank 1 is the best."
    if (ranking.friedman_p_value or 0) >= SIGNIFICANCE_LEVEL:
        linked_rows = [(0, len(labels) - 1)]
        caption += " The bar joins all methods, because Friedman's test is not significant."
    elif ranking.differences and ranking.reference_labels:
        hollow_labels = set(labels).difference(ranking.reference_labels, *significant)
        caption += " A hollow dot does not differ significantly from the reference."
    elif ranking.differences:
        for first in range(len(labels)):
            end = first + 1
            while end < len(labels) and not any(
                p <= set(labels[first : end + 1]) for p in significant
            ):
                end += 1
            if end - first > 1 and (not linked_rows or end - 1 > linked_rows[-1][1]):
                linked_rows.append((first, end - 1))
        caption += " A bar joins methods among which no pair differs significantly."
    dots = [Dot(label, ranking.mean_ranks[label], None, label in hollow_labels) for label in labels]
    plot = DotPlot("Mean rank", dots, included_values=(1, len(labels)), linked_rows=linked_rows)
    return Chart("ranks", "Mean rank", caption, plot)


def _collect_curves(comparison: DatasetComparison, labels: list[str], unit: str) -> DatasetCurves:
    """Collect the curves of the splits on which every method has a score."""
    curves = {
        (result.label, search.split): compute_progress_curve(search, unit)
        for result in comparison.results
        if result.label in labels
        for search in result.searches
    }
    by_split = (
        [curve for label in labels if (curve := curves.get((label, number)))]
        for number in comparison.splits
    )
    return [split_curves for split_curves in by_split if len(split_curves) == len(labels)]


def compute_regrets(curves: list[ProgressCurve], costs: np.ndarray) -> np.ndarray:
    """Compute the regret (n_methods, n_costs) on one split: 0 at the best score, 1 at the worst.

    The worst score is the lowest of any trial. Before a method's first score, its regret is 1.
    """
    best_score = max(curve.best_scores[-1] for curve in curves)
    score_range = best_score - min(curve.worst_score for curve in curves)
    scores = [
        np.r_[np.nan, curve.best_scores][np.searchsorted(curve.costs, costs, "right")]
        for curve in curves
    ]
    return np.nan_to_num((best_score - np.array(scores)) / (score_range or 1), nan=1)


def _build_anytime_charts(
    comparisons: list[DatasetComparison], labels: list[str], unit: str
) -> Iterator[Chart]:
    datasets = [curves for c in comparisons if (curves := _collect_curves(c, labels, unit))]
    if len(datasets) < 2:
        return
    spent = np.concatenate([curve.costs for splits in datasets for s in splits for curve in s])
    if not (spent > 0).any():
        return
    costs = np.geomspace(spent[spent > 0].min(), spent.max(), _COST_COUNT)
    costs = np.unique(costs.round() if unit == "evaluations" else costs)
    # Rounded, so that equal scores tie. Each array has shape (n_splits, n_methods, n_costs).
    regrets = [
        np.array([compute_regrets(s, costs) for s in splits]).round(12) for splits in datasets
    ]
    ranks = [compute_ranks(-dataset_regrets) for dataset_regrets in regrets]
    for name, y_label, definition, arrays in (
        ("regret", "Normalized regret", "0 is the best trial of any method, 1 the worst", regrets),
        ("rank", "Mean rank", "rank 1 is the best", ranks),
    ):
        values = np.array([array.mean(axis=0) for array in arrays])
        means = values.mean(axis=0)
        errors = values.std(axis=0, ddof=1) / np.sqrt(len(values))
        lines = [
            Line(label, costs, mean, (mean - error, mean + error))
            for label, mean, error in zip(labels, means, errors, strict=True)
        ]
        y_limits = find_y_limits(lines) if name == "regret" else None
        plot = LinePlot(
            unit.capitalize(), y_label, lines, is_step=True, log_x=True, y_limits=y_limits
        )
        caption = (
            f"Of the best tuning score so far: {definition}. Lines are means over "
            f"{len(values)} data sets; bands are ± one standard error."
        )
        yield Chart(f"{name}-{unit}", f"{y_label}, by {unit}", caption, plot)
