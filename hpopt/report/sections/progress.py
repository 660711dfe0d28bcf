"""The best score so far, against evaluations and against seconds."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hpopt.report.charts import MAX_LINES, Chart, Line, LinePlot, needs_log_scale, subsample_markers
from hpopt.report.comparison import Comparison, Result, Search, select_top_results
from hpopt.report.formats import Interval
from hpopt.trials import TrialState

COST_UNITS = ("evaluations", "seconds")
_MAX_POINTS = 80


class ProgressCurve(NamedTuple):
    costs: np.ndarray
    """The evaluations or seconds spent when each trial finished, in ascending order."""
    best_scores: np.ndarray
    """The best score at that cost, or NaN before the first score."""
    worst_score: float


def build_section(comparison: Comparison) -> Iterator[Chart]:
    groups = comparison.group_by_top_model()
    if len(groups) > 1 and all(len(results) == 1 for results in groups.values()):
        groups = {"Models": [results[0] for results in groups.values()]}
    for name, results in groups.items():
        for unit in COST_UNITS:
            if plot := _build_plot(comparison, select_top_results(results, MAX_LINES), unit):
                caption = "The best score so far."
                if any(line.band for line in plot.lines):
                    caption += (
                        f" Lines are means over the {comparison.split_noun}s; "
                        "bands are interquartile ranges."
                    )
                if any(result.pruned_count for result in results):
                    caption += " Pruned trials add to the cost, and never to the score."
                yield Chart(f"progress-{name}-{unit}", f"{name}, by {unit}", caption, plot)


def _build_plot(comparison: Comparison, results: list[Result], unit: str) -> LinePlot | None:
    has_one_model = len({result.model.name for result in results}) == 1
    lines = []
    for result in results:
        curves = [compute_progress_curve(s, unit, comparison.sign) for s in result.searches]
        if scored_curves := [curve for curve in curves if curve]:
            label = result.tuner_label if has_one_model else result.label
            lines.append(_average_curves(label, scored_curves))
    if not lines:
        return None
    pruned_costs = []
    if len(results) == len(results[0].searches) == 1:
        search = results[0].searches[0]
        is_pruned = [trial.state is TrialState.PRUNED for trial in search.trials]
        pruned_costs = _get_costs(search, unit)[is_pruned].tolist()
    log_x = needs_log_scale([line.x[-1] for line in lines]) and all(line.x[0] > 0 for line in lines)
    return LinePlot(
        unit.capitalize(),
        f"Best {comparison.tuning_label[0].lower()}{comparison.tuning_label[1:]}",
        lines,
        comparison.formatter.is_percentage,
        is_step=True,
        log_x=log_x,
        y_limits=find_y_limits(lines) if len(lines) > 1 else None,
        pruned_x=subsample_markers(pruned_costs),
    )


def find_y_limits(lines: list[Line]) -> Interval | None:
    """Find the range after the first tenth of each line, whose poor scores would compress it."""
    values = np.concatenate(
        [
            y[line.x >= line.x[0] + 0.1 * (line.x[-1] - line.x[0])]
            for line in lines
            for y in (line.y, *(line.band or ()))
        ]
    )
    margin = 0.1 * np.ptp(values)
    return (values.min() - margin, values.max() + margin) if margin > 1e-12 else None


def _get_costs(search: Search, unit: str) -> np.ndarray:
    if unit == "seconds":
        return np.array([trial.elapsed for trial in search.trials])
    return np.arange(1.0, len(search.trials) + 1)


def compute_progress_curve(search: Search, unit: str, sign: int = 1) -> ProgressCurve | None:
    """Return None if no trial of `search` has a finite score."""
    scores = sign * np.array([trial.score for trial in search.trials])
    if not (is_finite := np.isfinite(scores)).any():
        return None
    costs = _get_costs(search, unit)
    order = np.argsort(costs, kind="stable")
    best_scores = np.fmax.accumulate(np.where(is_finite, scores, np.nan)[order])
    return ProgressCurve(costs[order], sign * best_scores, sign * scores[is_finite].min())


def _average_curves(label: str, curves: list[ProgressCurve]) -> Line:
    """Average by trial index, so that one slow search does not delay the whole line.

    The line starts when every search has a score. A finished search keeps its last point.
    """
    first_index = max(int(np.isfinite(curve.best_scores).argmax()) for curve in curves)
    last_index = max(len(curve.costs) for curve in curves) - 1
    fractions = np.linspace(0, 1, _MAX_POINTS) ** 2  # densest where the score changes most
    indices = np.unique(np.round(first_index + fractions * (last_index - first_index)).astype(int))
    costs = np.array([curve.costs.take(indices, mode="clip") for curve in curves])
    scores = np.array([curve.best_scores.take(indices, mode="clip") for curve in curves])
    low, high = np.quantile(scores, [0.25, 0.75], axis=0)
    band = (low, high) if len(curves) > 1 else None
    return Line(label, costs.mean(axis=0), scores.mean(axis=0), band)
