"""Render a scene as a matplotlib figure. A user's text is never parsed as mathtext."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis as MatplotlibAxis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from hpopt.report.drawing.scene import (
    BAND_OPACITY,
    FONT_SIZE,
    GRID_COLOR,
    WIDTH,
    Axis,
    Scene,
    Trace,
)
from hpopt.report.formats import truncate_text

_TEXT_STYLE: dict[str, Any] = {"parse_math": False, "usetex": False, "fontsize": FONT_SIZE}


def draw_figure(scene: Scene, title: str) -> Figure:
    """Draw a scene of a search, which has no annotations."""
    labels = [trace.label for trace in scene.traces if trace.label is not None]
    height = scene.axes_height + 65 + 14 * len(labels)
    figure = Figure((WIDTH / 72, height / 72), layout="constrained")
    figure.suptitle(truncate_text(title, 60), **_TEXT_STYLE)
    x_axis, y_axis = scene.x_axis, scene.y_axis
    x_scale, y_scale = ("log" if axis.is_log else "linear" for axis in (x_axis, y_axis))
    axes = figure.add_subplot(xscale=x_scale, yscale=y_scale, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    limits = x_axis.start, x_axis.end, y_axis.start, y_axis.end
    if heatmap := scene.heatmap:
        image = axes.imshow(
            heatmap.values, LinearSegmentedColormap.from_list("", heatmap.colors), aspect="auto",
            vmin=heatmap.scale.start, vmax=heatmap.scale.end, interpolation="none", extent=limits,
        )  # fmt: skip
        _format_axis(figure.colorbar(image).ax.yaxis, heatmap.scale)
    for x, low, high, color in scene.bands:
        axes.fill_between(x, low, high, color=color, alpha=BAND_OPACITY, linewidth=0)
    lines = [(trace.label, _draw_trace(axes, trace)) for trace in scene.traces]
    _format_axis(axes.xaxis, x_axis)
    _format_axis(axes.yaxis, y_axis)
    axes.axis(limits)
    if handles := [line for label, line in lines if label is not None]:
        # The labels are set afterward, because matplotlib omits one that starts with an underscore.
        legend = figure.legend(handles, [" "] * len(labels), loc="outside lower center")
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set(text=label, **_TEXT_STYLE)
    return figure


def _draw_trace(axes: Axes, trace: Trace) -> Line2D:
    style: dict[str, Any] = {"color": trace.color, "dashes": trace.dashes}
    if trace.color is None:
        style = {"linestyle": "none", "clip_on": False}
    if marker := trace.marker:
        style |= {"marker": marker.shape, "ms": marker.size, "markevery": trace.marked}
        style |= {"mfc": marker.fill_color, "mec": marker.edge_color, "mew": 0.5}
    return axes.plot(trace.x, trace.y, linewidth=trace.width, **style)[0]


def _format_axis(target: MatplotlibAxis, axis: Axis) -> None:
    target.set_label_text(axis.label, **_TEXT_STYLE)
    target.set_ticks(list(axis.ticks), list(axis.ticks.values()), **_TEXT_STYLE)
    target.set_minor_locator(NullLocator())
    if axis.has_grid:
        target.grid(color=GRID_COLOR)
