"""The axes and marks of a figure, in data coordinates. Sizes are in points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hpopt.report.formats import Interval, truncate_text

TEXT_COLOR = "#24292f"
AXIS_COLOR = "#6e7781"
GRID_COLOR = "#e6e8eb"
FONT_SIZE = 9.0
WIDTH = 346  # legible both on a phone and in a journal column
BAND_OPACITY = 0.13
_MAX_STEP_COUNT = 6
_MAX_TICK_CHARACTERS = 40
_MAX_MAGNITUDE = 1e300  # so that a range does not overflow


@dataclass(frozen=True)
class Axis:
    """An axis from `start` at the left or bottom to `end`, with labels by tick value."""

    label: str
    start: float
    end: float
    ticks: dict[float, str]
    is_log: bool = False
    has_grid: bool = False
    font_size: float = FONT_SIZE
    is_rotated: bool = False

    def to_fractions(self, values: ArrayLike) -> np.ndarray:
        """Map `start` to 0 and `end` to 1."""
        array = np.clip(np.r_[self.start, self.end, values], -_MAX_MAGNITUDE, _MAX_MAGNITUDE)
        if self.is_log:
            array = np.log(np.maximum(array, 1 / _MAX_MAGNITUDE))
        return (array[2:] - array[0]) / (array[1] - array[0])


@dataclass(frozen=True)
class Marker:
    shape: str
    """One of matplotlib's "os^DvPX*"."""
    size: float
    fill_color: str
    edge_color: str = "none"
    opacity: float = 1.0


@dataclass(frozen=True)
class Trace:
    """Points, joined by a line if there is a `color`. One with a `label` is in the legend."""

    x: ArrayLike
    y: ArrayLike
    color: str | None = None
    width: float = 1.5
    dashes: tuple[float, ...] = ()
    marker: Marker | None = None
    marked: slice = slice(None)
    """The points that get the marker."""
    label: str | None = None


class Band(NamedTuple):
    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    color: str


class Annotation(NamedTuple):
    x: float
    y: float
    text: str
    size: float
    color: str


class Heatmap(NamedTuple):
    """Values that fill the axes, from the top left. `colors` are evenly spaced over `scale`."""

    values: np.ndarray
    colors: Sequence[str]
    scale: Axis
    has_colorbar: bool


@dataclass(frozen=True)
class Scene:
    x_axis: Axis
    y_axis: Axis
    axes_height: float
    traces: list[Trace] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    heatmap: Heatmap | None = None


def fit_limits(values: ArrayLike, is_log: bool = False, margin: float = 0.05) -> Interval:
    """Return the range of the finite `values`, extended at each end by the fraction `margin`."""
    array = np.asarray(values, dtype=float)
    array = array[np.isfinite(array) & ((array > 0) | (not is_log))]
    array = np.log10(array) if is_log else array.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE)
    low, high = (float(array.min()), float(array.max())) if len(array) else (0.0, 0.0)
    padding = margin * (high - low)
    if high - low <= 1e-9 * abs(high):
        padding = 0.05 * (abs(high) or 1)
    low, high = low - padding, high + padding
    return (10 ** max(low, -300), 10 ** min(high, 300)) if is_log else (low, high)


def make_numeric_axis(
    label: str,
    limits: Interval,
    *,
    is_log: bool = False,
    is_percentage: bool = False,
    is_integer: bool = False,
    has_grid: bool = False,
) -> Axis:
    factor = 100 if is_percentage else 1
    values = _list_log_ticks(*limits) if is_log else []
    if len(values) < 2:
        values = _list_linear_ticks(*limits, is_integer)
    ticks = {value: f"{value * factor:z,.10g}" for value in values}
    if len(ticks) * max(map(len, ticks.values()), default=0) > _MAX_TICK_CHARACTERS:
        ticks = dict(list(ticks.items())[::2])
    if is_percentage:
        ticks = {value: text for value, text in ticks.items() if value < 1 + 1e-9}
    label = truncate_text(label, 44) + (" (%)" if is_percentage else "")
    return Axis(label, *limits, ticks, is_log, has_grid)


def _list_linear_ticks(low: float, high: float, is_integer: bool) -> list[float]:
    min_step = max((high - low) / _MAX_STEP_COUNT, float(is_integer))
    unit = 10.0 ** math.floor(math.log10(min_step))
    step = next(multiple * unit for multiple in (1, 2, 5, 10) if multiple * unit >= min_step)
    indices = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
    return [index * step for index in indices]


def _list_log_ticks(low: float, high: float) -> list[float]:
    multiples = (1,) if high > 300 * low else (1, 3) if high > 10 * low else (1, 2, 5)
    exponents = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = (multiple * 10.0**exponent for exponent in exponents for multiple in multiples)
    ticks = [value for value in values if low <= value <= high]
    return ticks[:: 1 + len(ticks) // (_MAX_STEP_COUNT + 2)]
