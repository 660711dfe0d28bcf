"""The scene of each type of plot."""

from dataclasses import replace

import numpy as np

from hpopt.report.charts import ConfusionPlot, DotPlot, LinePlot, Plot, ScatterPlot, SurfacePlot
from hpopt.report.drawing.scene import (
    AXIS_COLOR,
    FONT_SIZE,
    TEXT_COLOR,
    Annotation,
    Axis,
    Band,
    Heatmap,
    Marker,
    Scene,
    Trace,
    fit_limits,
    make_numeric_axis,
)
from hpopt.report.formats import truncate_text

# Okabe and Ito's palette is distinguishable with color blindness, and the shapes in print.
_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8c8c8c"]
_SHAPES = "os^DvPX*"
_DASHES = [(4, 2), (1, 2), (6, 2, 1, 2), (8, 2, 1, 2, 1, 2)]
_CIVIDIS = ["#00224e", "#434e6c", "#7d7c78", "#bcae6c", "#fee838"]
_BLUES = ["#f7fbff", "#6baed6", "#08306b"]
_MAX_ANNOTATED_CLASSES = 14
_MIN_FONT_SIZE = 4


def build_scene(plot: Plot) -> Scene:
    match plot:
        case LinePlot():
            return _build_line_scene(plot)
        case DotPlot():
            return _build_dot_scene(plot)
        case ScatterPlot():
            return _build_scatter_scene(plot)
        case SurfacePlot():
            return _build_surface_scene(plot)
        case ConfusionPlot():
            return _build_confusion_scene(plot)


def _build_line_scene(plot: LinePlot) -> Scene:
    traces: list[Trace] = []
    bands = []
    for line, color, shape in zip(plot.lines, _COLORS, _SHAPES, strict=False):
        x_indices = y_indices = np.arange(len(line.x))
        if plot.is_step:
            x_indices, y_indices = x_indices.repeat(2)[1:], y_indices.repeat(2)[:-1]
        x = line.x[x_indices]
        stride = max(1, len(x) // 5) if plot.is_step or plot.is_dense else 1
        marked = slice(stride * len(traces) // len(_COLORS), None, stride)
        marker, label = Marker(shape, 4.5, color), truncate_text(line.label, 56)
        traces.append(Trace(x, line.y[y_indices], color, marker=marker, marked=marked, label=label))
        if line.band:
            bands.append(Band(x, line.band[0][y_indices], line.band[1][y_indices], color))
    x_values = np.concatenate([line.x for line in plot.lines])
    diagonal = [0, 1] if plot.has_diagonal else []
    x_axis = make_numeric_axis(
        plot.x_label,
        fit_limits(np.r_[x_values, plot.pruned_x, diagonal], plot.log_x),
        is_log=plot.log_x,
        is_integer=not plot.has_diagonal and not (x_values % 1).any(),
    )
    y_values = [y for line in plot.lines for y in (line.y, *(line.band or ()))]
    levels = plot.reference_levels
    y_limits = plot.y_limits or fit_limits(np.r_[*y_values, list(levels.values())], plot.log_y)
    y_axis = make_numeric_axis(
        plot.y_label, y_limits, is_log=plot.log_y, is_percentage=plot.is_percentage, has_grid=True
    )
    for (name, level), dashes in zip(levels.items(), _DASHES, strict=False):
        ends, label = [x_axis.start, x_axis.end], truncate_text(name, 56)
        traces.append(Trace(ends, [level, level], AXIS_COLOR, 1, dashes, label=label))
    if diagonal:
        traces.append(Trace(diagonal, diagonal, AXIS_COLOR, 1, _DASHES[0]))
    if len(plot.pruned_x):
        y = np.full(len(plot.pruned_x), 0.97 * y_axis.start + 0.03 * y_axis.end)
        traces.append(Trace(plot.pruned_x, y, marker=Marker("X", 4.5, AXIS_COLOR), label="pruned"))
    if sum(trace.label is not None for trace in traces) == 1:
        traces = [replace(trace, label=None) for trace in traces]
    return Scene(x_axis, y_axis, 187, traces, bands)


def _make_category_ticks(names: list[str], max_length: int) -> dict[float, str]:
    return {index: truncate_text(name, max_length) for index, name in enumerate(names)}


def _build_dot_scene(plot: DotPlot) -> Scene:
    traces = []
    for row, dot in enumerate(plot.dots):
        color = AXIS_COLOR if dot.is_hollow else _COLORS[0]
        marker = Marker("o", 5.5, "white" if dot.is_hollow else color, color)
        low, high = dot.interval or (dot.value, dot.value)
        x = [low, dot.value, high]
        traces.append(Trace(x, [row] * 3, color, marker=marker, marked=slice(1, 2)))
    low, high = fit_limits(np.r_[plot.included_values, *(t.x for t in traces)], plot.log_x)
    x_axis = make_numeric_axis(
        plot.x_label,
        (low, high),
        is_log=plot.log_x,
        is_percentage=plot.is_percentage,
        has_grid=True,
    )
    gap = 0.035 * (high - low)
    for first_row, last_row in plot.linked_rows:
        x_axis = replace(x_axis, end=x_axis.end + gap)
        x = [x_axis.end - gap / 2] * 2
        traces.append(Trace(x, [first_row - 0.2, last_row + 0.2], TEXT_COLOR, 2.5))
    labels = _make_category_ticks([dot.label for dot in plot.dots], 38)
    y_axis = Axis("", len(labels) - 0.4, -0.6, labels, has_grid=True)
    return Scene(x_axis, y_axis, 11 + 16 * len(labels), traces)


def _build_scatter_scene(plot: ScatterPlot) -> Scene:
    x_axis = make_numeric_axis(plot.x_label, fit_limits(plot.x), has_grid=True)
    y_limits = fit_limits(np.r_[plot.y, plot.reference_slope * plot.x])
    y_axis = make_numeric_axis(plot.y_label, y_limits, has_grid=True)
    marker = Marker("o", 3, _COLORS[0], opacity=min(0.7, max(0.15, 200 / len(plot.x))))
    ends = np.array([x_axis.start, x_axis.end])
    reference = Trace(ends, plot.reference_slope * ends, AXIS_COLOR, 1, _DASHES[0])
    return Scene(x_axis, y_axis, 216, [Trace(plot.x, plot.y, marker=marker), reference])


def _build_surface_scene(plot: SurfacePlot) -> Scene:
    # The worst quarter has one color, so that the others resolve the differences near the best.
    ends = np.quantile(plot.scores, [0, 0.75] if plot.is_minimized else [0.25, 1])
    limits = fit_limits(ends, margin=0)
    scale = make_numeric_axis(plot.score_label, limits, is_percentage=plot.is_percentage)
    colors = _CIVIDIS[::-1] if plot.is_minimized else _CIVIDIS
    markers = [
        (plot.pruned_points, Marker("X", 4.5, _COLORS[3])),
        (plot.points, Marker("o", 3, "white", TEXT_COLOR)),
        (np.array([plot.best_point]), Marker("*", 13, _COLORS[1], "white")),
    ]
    return Scene(
        make_numeric_axis(plot.x_label, plot.extent[:2]),
        make_numeric_axis(plot.y_label, plot.extent[2:]),
        216,
        [Trace(points[:, 0], points[:, 1], marker=marker) for points, marker in markers],
        heatmap=Heatmap(plot.scores[::-1], colors, scale, has_colorbar=True),
    )


def _build_confusion_scene(plot: ConfusionPlot) -> Scene:
    n_classes = len(plot.classes)
    fractions = plot.counts / np.maximum(1, plot.counts.sum(axis=1, keepdims=True))
    font_size = min(FONT_SIZE, 200 / n_classes)
    labels = _make_category_ticks(plot.classes, 18) if font_size >= _MIN_FONT_SIZE else {}
    annotations = []
    if n_classes <= _MAX_ANNOTATED_CLASSES:
        size = min(FONT_SIZE, 300 / n_classes / len(str(plot.counts.max())))
        for row, column in np.argwhere(plot.counts):
            color = "white" if fractions[row, column] > 0.6 else TEXT_COLOR
            annotations.append(Annotation(column, row, str(plot.counts[row, column]), size, color))
    is_rotated = n_classes * max(map(len, plot.classes)) > 36
    end = n_classes - 0.5
    return Scene(
        Axis("Predicted class", -0.5, end, labels, font_size=font_size, is_rotated=is_rotated),
        Axis("True class", end, -0.5, labels, font_size=font_size),
        min(260, 108 + 18 * n_classes),
        annotations=annotations,
        heatmap=Heatmap(fractions, _BLUES, Axis("", 0, 1, {}), has_colorbar=False),
    )
