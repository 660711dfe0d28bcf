"""Ordered dimensions as plot axes, and detection of a best value at the edge of its range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpopt.report.comparison import Result
from hpopt.report.formats import is_number
from hpopt.trials import Params, Trial

_MIN_LOG_RATIO = 100  # listed positive values that span this ratio get a logarithmic axis


@dataclass(frozen=True)
class ParameterAxis:
    """An ordered parameter. If `is_log`, the coordinates and bounds are base-2 exponents."""

    name: str
    is_log: bool
    low: float
    high: float

    @property
    def label(self) -> str:
        return f"log₂ {self.name}" if self.is_log else self.name

    def to_coordinate(self, params: Params) -> float:
        """Return NaN if the parameter is inactive or is not a finite number, such as "scale"."""
        value = params.get(self.name)
        if value is None or not is_number(value) or not math.isfinite(value):
            return math.nan
        if self.is_log:
            return math.log2(value) if value > 0 else math.nan
        return value

    def to_coordinates(self, trials: Sequence[Trial]) -> np.ndarray:
        return np.array([self.to_coordinate(trial.params) for trial in trials], dtype=float)


def make_axis(dimension: dict[str, Any], trials: Sequence[Trial]) -> ParameterAxis | None:
    """Return None if `dimension` is unordered or has fewer than three listed values."""
    name = dimension["name"]
    if dimension["kind"] in ("log2", "real", "integer"):
        low, high = dimension["low"], dimension["high"]
        if dimension.get("log"):
            low, high = math.log2(low), math.log2(high)
        is_log = dimension["kind"] == "log2" or bool(dimension.get("log"))
        return ParameterAxis(name, is_log, low, high) if low < high else None
    values = dimension.get("choices") or [trial.params.get(name) for trial in trials]
    numbers = {value for value in values if is_number(value) and math.isfinite(value)}
    if len(numbers) < 3:
        return None
    low, high = min(numbers), max(numbers)
    if low > 0 and high / low >= _MIN_LOG_RATIO:
        return ParameterAxis(name, True, math.log2(low), math.log2(high))
    return ParameterAxis(name, False, low, high)


def find_edge_params(result: Result) -> dict[str, str]:
    """Map each parameter whose best values all lie at one edge to "lower" or "upper"."""
    search = result.final_search
    if search is None:
        return {}
    best_trials = [trial for trial in search.trials if trial.score == result.tuning_score]
    if not best_trials:
        return {}
    edges = {}
    for dimension in result.model.dimensions:
        axis = make_axis(dimension, search.trials)
        if axis is None or dimension["kind"] == "distribution":
            continue
        best_coordinates = axis.to_coordinates(best_trials)
        if math.isnan(axis.to_coordinate(search.best_params)) or np.isnan(best_coordinates).any():
            continue
        coordinates = axis.to_coordinates(search.trials)
        span = axis.high - axis.low
        for side, bound in (("lower", axis.low), ("upper", axis.high)):
            distance = np.abs(best_coordinates - bound).max()
            # The last step of a grid can stop short of the bound.
            is_outermost = distance == np.nanmin(np.abs(coordinates - bound))
            if distance <= (0.1 if is_outermost else 0.01) * span:
                edges[axis.name] = side
    return edges
