"""Render a scene as SVG, with labels as text in the viewer's fonts."""

import io
import math
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html import escape
from unicodedata import east_asian_width

import numpy as np
from numpy.typing import ArrayLike
lazy from PIL import Image

from hpopt.report.drawing.scene import (
    AXIS_COLOR,
    BAND_OPACITY,
    FONT_SIZE,
    GRID_COLOR,
    TEXT_COLOR,
    WIDTH,
    Heatmap,
    Marker,
    Scene,
    Trace,
)

_TOP = 8
_LINE_HEIGHT = 15
_TICK_GAP = 6
_COLORBAR_WIDTH = 9
_LEGEND_KEY_WIDTH = 24
_MAX_LABEL_WIDTH = 190
# Upper estimates for common sans-serif fonts, in ems.
_CHARACTER_WIDTHS = dict.fromkeys(" !'(),-./:;I[]fijlrt|", 0.38) | dict.fromkeys("%@MWmw…", 0.95)
# Each shape as a star polygon: its points, its inner radius, and its rotation in degrees.
_POLYGONS = {
    "s": (4, 0.71, 45),
    "^": (3, 0.5, 0),
    "D": (4, 0.71, 0),
    "v": (3, 0.5, 180),
    "P": (4, 0.35, 0),
    "X": (4, 0.35, 45),
    "*": (5, 0.42, 0),
}


def render_svg(scene: Scene) -> str:
    return "\n".join(_Renderer(scene).render_elements()) + "\n"


def _estimate_text_width(texts: Iterable[str], font_size: float = FONT_SIZE) -> float:
    """Estimate the width of the longest of `texts`."""

    def estimate_character_width(character: str) -> float:
        if east_asian_width(character) in "WF":
            return 1.0
        return _CHARACTER_WIDTHS.get(character, 0.72 if character.isupper() else 0.63)

    widths = (sum(map(estimate_character_width, text)) for text in texts)
    return font_size * max(widths, default=0.0)


def _render_text(
    x: float,
    y: float,
    text: str,
    anchor: str = "middle",
    size: float = FONT_SIZE,
    *,
    is_rotated: bool = False,
    color: str = TEXT_COLOR,
) -> str:
    """Render `text` with its vertical center at (x, y)."""
    transform = f"translate({x:.1f} {y:.1f}){' rotate(-90)' if is_rotated else ''}"
    return (
        f'<text transform="{transform}" y="{0.35 * size:.1f}" text-anchor="{anchor}" '
        f'font-size="{size:.1f}" fill="{color}">{escape(text)}</text>'
    )


def _format_points(points: ArrayLike) -> str:
    pairs = np.asarray(points, dtype=float).tolist()
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in pairs if math.isfinite(x + y))


def _render_line(
    points: ArrayLike, color: str, width: float = 0.8, dashes: Iterable[float] = ()
) -> str:
    return (
        f'<polyline points="{_format_points(points)}" stroke="{color}" stroke-width="{width}" '
        f'stroke-dasharray="{" ".join(map(str, dashes)) or "none"}"/>'
    )


def _render_marker(marker: Marker, element_id: str) -> str:
    style = (
        f'id="{element_id}" fill="{marker.fill_color}" stroke="{marker.edge_color}" '
        f'stroke-width="{min(0.9, marker.size / 6):.1f}" opacity="{marker.opacity:.2f}"'
    )
    if marker.shape == "o":
        return f'<circle {style} r="{marker.size / 2}"/>'
    point_count, inner_radius, rotation = _POLYGONS[marker.shape]
    angles = np.radians(rotation + np.arange(2 * point_count) * 180 / point_count)
    radii = 0.62 * marker.size * np.tile([1, inner_radius], point_count)
    vertices = np.column_stack([radii * np.sin(angles), -radii * np.cos(angles)])
    return f'<polygon {style} points="{_format_points(vertices)}"/>'


def _render_image(
    heatmap: Heatmap, values: np.ndarray, left: float, width: float, height: float
) -> str:
    stops = np.array([list(bytes.fromhex(color[1:])) for color in heatmap.colors])
    fractions = heatmap.scale.to_fractions(values.ravel()).reshape(values.shape)
    channels = [np.interp(fractions, np.linspace(0, 1, len(stops)), stop) for stop in stops.T]
    stream = io.BytesIO()
    Image.fromarray(np.dstack(channels).round().astype(np.uint8)).save(stream, "png")
    return (
        f'<image x="{left:.1f}" y="{_TOP}" width="{width:.1f}" height="{height}" '
        'preserveAspectRatio="none" image-rendering="optimizeSpeed" '
        'style="image-rendering:pixelated" '
        f'xlink:href="data:image/png;base64,{b64encode(stream.getvalue()).decode()}"/>'
    )


class _Renderer:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        x_axis, y_axis, heatmap = scene.x_axis, scene.y_axis, scene.heatmap
        y_tick_width = _estimate_text_width(y_axis.ticks.values(), y_axis.font_size)
        x_tick_width = _estimate_text_width(x_axis.ticks.values(), x_axis.font_size)
        label_width = _LINE_HEIGHT if y_axis.label else 2
        self._left = label_width + min(y_tick_width, _MAX_LABEL_WIDTH) + _TICK_GAP
        self._right = WIDTH - 16.0
        if heatmap and heatmap.has_colorbar:
            tick_width = _estimate_text_width(heatmap.scale.ticks.values())
            self._right = WIDTH - _LINE_HEIGHT - tick_width - 2 * _TICK_GAP - _COLORBAR_WIDTH
        self._bottom = _TOP + scene.axes_height
        x_tick_height = x_tick_width if x_axis.is_rotated else FONT_SIZE
        self._x_label_y = self._bottom + _TICK_GAP + x_tick_height + 10
        self._marker_ids: dict[Marker, str] = {}

    def render_elements(self) -> Iterator[str]:
        scene = self._scene
        labeled_traces = [trace for trace in scene.traces if trace.label is not None]
        labels = [trace.label or "" for trace in labeled_traces]
        entry_width = _LEGEND_KEY_WIDTH + _estimate_text_width(labels) + 10
        column_count = max(1, min(len(labels), int(WIDTH / entry_width)))
        height = round(self._x_label_y + 9 + _LINE_HEIGHT * math.ceil(len(labels) / column_count))
        yield (
            '<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" '
            f'width="{WIDTH}pt" height="{height}pt" viewBox="0 0 {WIDTH} {height}" fill="none" '
            'stroke-linejoin="round" font-family="Helvetica, Arial, Liberation Sans, sans-serif">'
            f'<rect width="{WIDTH}" height="{height}" fill="white"/>'
        )
        if scene.heatmap:
            yield from self._render_heatmap(scene.heatmap)
        yield from self._render_axes()
        yield from self._render_marks()
        for index, (trace, label) in enumerate(zip(labeled_traces, labels, strict=True)):
            row, column = divmod(index, column_count)
            x = max(0, WIDTH / 2 + (column - column_count / 2) * entry_width) + 5
            y = self._x_label_y + _LINE_HEIGHT * (row + 1)
            if trace.color:
                yield _render_line([(x, y), (x + 18, y)], trace.color, trace.width, trace.dashes)
            yield from self._render_markers(trace, np.array([(x + 9, y)]))
            yield _render_text(x + _LEGEND_KEY_WIDTH, y, label, "start")
        yield f"<defs>{''.join(_render_marker(*item) for item in self._marker_ids.items())}</defs>"
        yield "</svg>"

    def _to_x(self, values: ArrayLike) -> np.ndarray:
        fractions = self._scene.x_axis.to_fractions(values).clip(-100, 100)
        return self._left + (self._right - self._left) * fractions

    def _to_y(self, values: ArrayLike) -> np.ndarray:
        fractions = self._scene.y_axis.to_fractions(values).clip(-100, 100)
        return self._bottom - self._scene.axes_height * fractions

    def _to_points(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        return np.column_stack([self._to_x(x), self._to_y(y)])

    def _render_heatmap(self, heatmap: Heatmap) -> Iterator[str]:
        height, scale = self._scene.axes_height, heatmap.scale
        yield _render_image(heatmap, heatmap.values, self._left, self._right - self._left, height)
        if heatmap.has_colorbar:
            gradient = np.linspace(scale.end, scale.start, 128)[:, None]
            left = self._right + _TICK_GAP
            yield _render_image(heatmap, gradient, left, _COLORBAR_WIDTH, height)
            tick_y = self._bottom - height * scale.to_fractions(list(scale.ticks))
            for y, text in zip(tick_y, scale.ticks.values(), strict=True):
                yield _render_text(left + _COLORBAR_WIDTH + 4, y, text, "start")
            yield _render_text(WIDTH - 7, _TOP + height / 2, scale.label, is_rotated=True)

    def _render_axes(self) -> Iterator[str]:
        x_axis, y_axis = self._scene.x_axis, self._scene.y_axis
        left, right, bottom = self._left, self._right, self._bottom
        for x, text in zip(self._to_x(list(x_axis.ticks)), x_axis.ticks.values(), strict=True):
            if x_axis.has_grid:
                yield _render_line([(x, _TOP), (x, bottom)], GRID_COLOR)
            yield _render_line([(x, bottom), (x, bottom + 3)], AXIS_COLOR)
            anchor, gap = ("end", _TICK_GAP) if x_axis.is_rotated else ("middle", _TICK_GAP + 4)
            size = x_axis.font_size
            yield _render_text(x, bottom + gap, text, anchor, size, is_rotated=x_axis.is_rotated)
        for y, text in zip(self._to_y(list(y_axis.ticks)), y_axis.ticks.values(), strict=True):
            if y_axis.has_grid:
                yield _render_line([(left, y), (right, y)], GRID_COLOR)
            yield _render_line([(left - 3, y), (left, y)], AXIS_COLOR)
            yield _render_text(left - _TICK_GAP, y, text, "end", y_axis.font_size)
        yield _render_line([(left, _TOP), (left, bottom), (right, bottom)], AXIS_COLOR)
        # A label that is wider than the axes is moved to the left, to stay within the figure.
        label_x = min((left + right) / 2, WIDTH - _estimate_text_width([x_axis.label]) / 2)
        yield _render_text(label_x, self._x_label_y, x_axis.label)
        yield _render_text(7, (_TOP + bottom) / 2, y_axis.label, is_rotated=True)

    def _render_marks(self) -> Iterator[str]:
        scene = self._scene
        traces = [(trace, self._to_points(trace.x, trace.y)) for trace in scene.traces]
        yield (
            f'<clipPath id="axes"><rect x="{self._left:.1f}" y="{_TOP}" '
            f'width="{self._right - self._left:.1f}" height="{scene.axes_height}"/></clipPath>'
            '<g clip-path="url(#axes)">'
        )
        for x, low, high, color in scene.bands:
            outline = _format_points(self._to_points(np.r_[x, x[::-1]], np.r_[low, high[::-1]]))
            yield f'<polygon points="{outline}" fill="{color}" opacity="{BAND_OPACITY}"/>'
        for trace, points in traces:
            if trace.color:
                yield _render_line(points, trace.color, trace.width, trace.dashes)
        yield "</g>"
        # Markers are not clipped, so that one on the edge of the axes is whole.
        low, high = np.array([(self._left - 1, _TOP - 1), (self._right + 1, self._bottom + 1)])
        for trace, points in traces:
            marked = points[trace.marked]
            yield from self._render_markers(
                trace, marked[((marked > low) & (marked < high)).all(1)]
            )
        for note in scene.annotations:
            ((note_x, note_y),) = self._to_points(note.x, note.y)
            yield _render_text(note_x, note_y, note.text, size=note.size, color=note.color)

    def _render_markers(self, trace: Trace, points: np.ndarray) -> Iterator[str]:
        if trace.marker:
            element_id = self._marker_ids.setdefault(trace.marker, f"m{len(self._marker_ids)}")
            for x, y in points.tolist():
                yield f'<use xlink:href="#{element_id}" x="{x:.1f}" y="{y:.1f}"/>'
