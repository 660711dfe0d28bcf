"""Plots as plain data, which the drawing package converts to figures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hpopt.report.formats import Interval
from hpopt.report.table import Table

MAX_LINES = 8
MAX_DOTS = 40
MAX_MARKERS = 500


@dataclass(frozen=True)
class Line:
    label: str
    x: np.ndarray
    y: np.ndarray
    band: tuple[np.ndarray, np.ndarray] | None = None


@dataclass(frozen=True)
class LinePlot:
    x_label: str
    y_label: str
    lines: list[Line]
    is_percentage: bool = False
    is_step: bool = False
    """Whether each value holds until the next, as a running best does."""
    is_dense: bool = False
    """Whether the points sample a curve, so that only a few get a marker."""
    has_diagonal: bool = False
    log_x: bool = False
    log_y: bool = False
    y_limits: Interval | None = None
    pruned_x: Sequence[float] = ()
    """The x coordinates of pruned trials, which are marked along the axis."""
    reference_levels: dict[str, float] = field(default_factory=dict)
    """Horizontal lines, by label."""


@dataclass(frozen=True)
class Dot:
    label: str
    value: float
    interval: Interval | None = None
    is_hollow: bool = False


@dataclass(frozen=True)
class DotPlot:
    """One row for each labeled value."""

    x_label: str
    dots: list[Dot]
    is_percentage: bool = False
    log_x: bool = False
    included_values: Sequence[float] = ()
    """Values that the axis must reach, besides those of the dots."""
    linked_rows: Sequence[tuple[int, int]] = ()
    """The first and last row of each bar in the right margin."""


@dataclass(frozen=True)
class ScatterPlot:
    x_label: str
    y_label: str
    x: np.ndarray
    y: np.ndarray
    reference_slope: float
    """The slope of a dashed line through the origin."""


@dataclass(frozen=True)
class SurfacePlot:
    x_label: str
    y_label: str
    score_label: str
    extent: tuple[float, float, float, float]
    scores: np.ndarray
    """Shape (y, x), from the bottom left."""
    points: np.ndarray
    """The evaluated candidates, shape (n_points, 2)."""
    pruned_points: np.ndarray
    best_point: tuple[float, float]
    is_percentage: bool = False
    is_minimized: bool = False


@dataclass(frozen=True)
class ConfusionPlot:
    classes: list[str]
    counts: np.ndarray
    """Shape (true class, predicted class)."""


type Plot = LinePlot | DotPlot | ScatterPlot | SurfacePlot | ConfusionPlot


@dataclass(frozen=True)
class Chart:
    name: str
    title: str
    caption: str
    plot: Plot


type Element = Table | Chart


def needs_log_scale(values: np.ndarray | list[float], min_ratio: float = 30) -> bool:
    """Return whether `values` are positive and span more than `min_ratio`."""
    return bool(np.nanmin(values) > 0 and np.nanmax(values) > min_ratio * np.nanmin(values))


def subsample_markers[Markers: (list[float], np.ndarray)](markers: Markers) -> Markers:
    """Return evenly spaced items of `markers`, at most `MAX_MARKERS`."""
    return markers[:: max(1, math.ceil(len(markers) / MAX_MARKERS))]
