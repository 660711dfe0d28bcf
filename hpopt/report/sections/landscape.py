"""The tuning score over a model's search space, from the final searches."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
lazy from scipy.spatial import KDTree

from hpopt.report.charts import (
    Chart,
    Dot,
    DotPlot,
    Element,
    Line,
    LinePlot,
    SurfacePlot,
    subsample_markers,
)
from hpopt.report.comparison import Comparison, Result, select_top_results
from hpopt.report.formats import PERCENT_FORMATTER, format_param, format_params, join_names
from hpopt.report.parameter_axes import ParameterAxis, find_edge_params, make_axis
from hpopt.report.table import Column, Table
from hpopt.trials import Trial, TrialState
from hpopt.utils.text import pluralize_noun

_MAX_SURFACES = 6
_SURFACE_RESOLUTION = 96
_MAX_PROFILES = 6
_MAX_PROFILE_LINES = 4
_PROFILE_BIN_COUNT = 40
_MAX_CHOICES = 20
_MAX_CANDIDATES = 10


def build_section(comparison: Comparison) -> Iterator[Element]:
    for results in comparison.group_by_top_model().values():
        if scored_results := [result for result in results if comparison.get_scored_trials(result)]:
            yield from _build_model_charts(comparison, scored_results)
    if comparison.chosen and comparison.chosen.model.is_ensemble:
        yield from _build_members_table(comparison.chosen)
    if comparison.chosen and comparison.get_scored_trials(comparison.chosen):
        yield _build_candidates_table(comparison, comparison.chosen)


def _get_pruned_trials(*results: Result) -> list[Trial]:
    searches = [result.final_search for result in results if result.final_search]
    return [t for search in searches for t in search.trials if t.state is TrialState.PRUNED]


def _build_model_charts(comparison: Comparison, results: list[Result]) -> Iterator[Chart]:
    trials = comparison.get_scored_trials(*results)
    axes = []
    choice_names = []
    for dimension in results[0].model.dimensions:
        if dimension["kind"] == "subset":
            continue
        # Each numeric parameter of a portfolio belongs to a few trials of one family.
        if results[0].model.is_ensemble and dimension["name"] not in ("model", "features"):
            continue
        if axis := make_axis(dimension, trials):
            axes.append(axis)
        else:
            choice_names.append(dimension["name"])
    axes.sort(key=lambda axis: axis.name.rpartition("__")[2] not in ("C", "gamma"))
    if len(axes) > 1 and (
        surfaces := list(_build_surfaces(comparison, results, trials, *axes[:2]))
    ):
        yield from surfaces
        axes = axes[2:]
    for axis in axes[:_MAX_PROFILES]:
        yield from _build_profile(comparison, results, trials, axis, choice_names)
    for name in choice_names[:_MAX_PROFILES]:
        yield from _build_choice_chart(comparison, results[0].model.name, trials, name)


def _describe_edges(results: list[Result], *axes: ParameterAxis) -> str:
    tuner_names = defaultdict(list)
    for result in results:
        for name, side in find_edge_params(result).items():
            if any(axis.name == name for axis in axes):
                tuner_names[name, side].append(result.tuner.name)
    return "".join(
        f" The best {name} found by {join_names(names)} lies at the {side} edge of its range."
        for (name, side), names in tuner_names.items()
    )


def _find_distinct_points(
    trials: list[Trial], x_axis: ParameterAxis, y_axis: ParameterAxis
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct points (n_points, 2) of `trials`, and the first score at each."""
    points = np.column_stack([x_axis.to_coordinates(trials), y_axis.to_coordinates(trials)])
    indices = np.flatnonzero(np.isfinite(points).all(axis=1))
    indices = indices[np.sort(np.unique(points[indices], axis=0, return_index=True)[1])]
    return points[indices], np.array([trials[index].score for index in indices])


def _build_surfaces(
    comparison: Comparison,
    results: list[Result],
    trials: list[Trial],
    x_axis: ParameterAxis,
    y_axis: ParameterAxis,
) -> Iterator[Chart]:
    all_points, scores = _find_distinct_points(trials, x_axis, y_axis)
    if not len(all_points):
        return
    low = np.minimum([x_axis.low, y_axis.low], all_points.min(axis=0))
    high = np.maximum([x_axis.high, y_axis.high], all_points.max(axis=0))
    centers = (np.arange(_SURFACE_RESOLUTION) + 0.5) / _SURFACE_RESOLUTION
    pixels = np.stack(np.meshgrid(centers, centers), axis=-1)
    image = scores[KDTree((all_points - low) / (high - low)).query(pixels)[1]]
    for result in select_top_results(results, _MAX_SURFACES):
        points, _ = _find_distinct_points(comparison.get_scored_trials(result), x_axis, y_axis)
        if not len(points) or not result.final_search:
            continue
        pruned_points, _ = _find_distinct_points(_get_pruned_trials(result), x_axis, y_axis)
        shown_points = subsample_markers(points)
        best_params = result.final_search.best_params
        best_point = x_axis.to_coordinate(best_params), y_axis.to_coordinate(best_params)
        caption = "Dots are this tuner's candidates"
        if len(shown_points) < len(points):
            caption += f" ({len(shown_points):,} of {len(points):,})"
        caption += "." if np.isnan(best_point).any() else ", and the star is its best."
        if len(pruned_points):
            caption += " Crosses are pruned trials."
        caption += " The color is the nearest trial's score; the worst quarter has one color."
        caption += _describe_edges([result], x_axis, y_axis)
        plot = SurfacePlot(
            x_axis.label,
            y_axis.label,
            comparison.tuning_label,
            (low[0], high[0], low[1], high[1]),
            image,
            shown_points,
            subsample_markers(pruned_points),
            best_point,
            comparison.formatter.is_percentage,
            is_minimized=comparison.sign < 0,
        )
        name = f"landscape-{result.model.name}-{result.tuner.name}"
        yield Chart(name, result.label, caption, plot)


def _group_by_value(trials: list[Trial], name: str) -> dict[str, list[Trial]]:
    groups = defaultdict(list)
    for trial in trials:
        value = format_param(trial.params[name]) if name in trial.params else "inactive"
        groups[value].append(trial)
    return dict(sorted(groups.items()))


def _build_profile(
    comparison: Comparison,
    results: list[Result],
    trials: list[Trial],
    axis: ParameterAxis,
    choice_names: list[str],
) -> Iterator[Chart]:
    groups = {"complete": trials}
    if choice_names:
        by_value = _group_by_value(trials, choice_names[0])
        if len(by_value) <= _MAX_PROFILE_LINES:
            groups = {f"{choice_names[0]} = {value}": group for value, group in by_value.items()}
    envelopes = (_compute_envelope(label, group, axis) for label, group in groups.items())
    if lines := [line for line in envelopes if line]:
        model_name = results[0].model.name
        caption = "The best score near each value, over all values of the other parameters."
        caption += _describe_edges(results, axis)
        pruned_x = np.unique(axis.to_coordinates(_get_pruned_trials(*results)))
        plot = LinePlot(
            axis.label,
            comparison.tuning_label,
            lines,
            comparison.formatter.is_percentage,
            pruned_x=subsample_markers(pruned_x[np.isfinite(pruned_x)]).tolist(),
        )
        title = f"{model_name}, by {axis.name}"
        yield Chart(f"landscape-{model_name}-{axis.name}", title, caption, plot)


def _compute_envelope(label: str, trials: list[Trial], axis: ParameterAxis) -> Line | None:
    """Return the line through the first of `trials` in each bin of `axis`."""
    coordinates = axis.to_coordinates(trials)
    is_active = np.isfinite(coordinates)
    if not is_active.any():
        return None
    scores = np.array([trial.score for trial in trials])[is_active]
    bins = coordinates = coordinates[is_active]
    if len(np.unique(coordinates)) > _PROFILE_BIN_COUNT:
        bins = np.round((coordinates - axis.low) / (axis.high - axis.low) * _PROFILE_BIN_COUNT)
    best_indices = np.unique(bins, return_index=True)[1]
    return Line(label, coordinates[best_indices], scores[best_indices])


def _build_choice_chart(
    comparison: Comparison, model_name: str, trials: list[Trial], name: str
) -> Iterator[Chart]:
    dots = []
    for value, group in _group_by_value(trials, name).items():
        median = float(np.median([trial.score for trial in group]))
        dots.append(Dot(value, group[0].score, (median, group[0].score)))
    if len(dots) > 1:
        dots = sorted(dots, key=lambda dot: -comparison.sign * dot.value)[:_MAX_CHOICES]
        plot = DotPlot(comparison.tuning_label, dots, comparison.formatter.is_percentage)
        caption = "The best score with each value. Its line extends to the median."
        yield Chart(f"landscape-{model_name}-{name}", f"{model_name}, by {name}", caption, plot)


def _build_members_table(result: Result) -> Iterator[Table]:
    if result.final_search and not result.final_search.error:
        columns = [Column("Member"), Column("Weight", PERCENT_FORMATTER.format_score)]
        rows = [list(row) for row in result.final_search.best_params.items()]
        caption = "From the final search. The weights were fitted to out-of-fold predictions."
        yield Table("members", f"The ensemble of {result.label}", caption, columns, rows)


def _build_candidates_table(comparison: Comparison, result: Result) -> Table:
    columns = [
        Column(comparison.score_header, comparison.formatter.format_score),
        Column("Parameters"),
    ]
    rows = [
        [trial.score, format_params(trial.params, result.subset_names)]
        for trial in comparison.get_scored_trials(result)[:_MAX_CANDIDATES]
    ]
    title = f"The best candidates of {result.label}"
    caption = "From the final search."
    if pruned_count := len(_get_pruned_trials(result)):
        caption += f" It also has {pluralize_noun(pruned_count, 'pruned trial')}, which cannot win."
    return Table("candidates", title, caption, columns, rows, "collapsed")
