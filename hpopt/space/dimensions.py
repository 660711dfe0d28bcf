"""The dimension types. Users' pickles refer to them by this module's name."""

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hpopt.errors import HpoptError
from hpopt.space.base import Dimension, compute_bin_indices
from hpopt.space.keys import make_hash_key
from hpopt.utils.json_conversion import to_json_value
from hpopt.utils.validation import (
    check_choice,
    check_integer,
    check_parameter,
    check_real,
    is_integer,
    is_real,
)

MAX_SUBSET_FEATURES = 100_000
_MAX_EXPONENT = 128
_SIGNIFICANT_DIGITS = 12
_MIN_QUANTILE = 1e-9  # Quantiles 0 and 1 may be infinite.


class _Range(Dimension):
    """An interval of numbers, on a linear or logarithmic scale."""

    low: float
    high: float
    log: bool

    def _check_bounds(self) -> None:
        check_parameter(
            "low", self.low, self.low <= self.high, f"<= high={self.high}", "Swap them."
        )
        check_choice("log", self.log, (True, False))
        check_parameter("low", self.low, self.low > 0 or not self.log, "> 0 with log=True")

    def __repr__(self) -> str:
        scale = ", log=True" if self.log else ""
        return f"{type(self).__name__}(low={self.low!r}, high={self.high!r}{scale})"

    def __getstate__(self) -> dict[str, Any]:
        # Stores of format 1 hold a hash of this state, which had no `log`.
        return {name: value for name, value in vars(self).items() if name != "log" or value}

    def _describe_scale(self) -> dict[str, Any]:
        return {"log": True} if self.log else {}


@dataclass(frozen=True, repr=False)
class Real(_Range):
    """Real numbers in a closed interval.

    Parameters
    ----------
    low, high : float
        The bounds, both included.
    log : bool, default=False
        Whether to search uniformly in the logarithm. Requires `low > 0`.
    """

    low: float
    high: float
    log: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for name, bound in (("low", self.low), ("high", self.high)):
            check_real(name, bound)
            check_real(name, bound, -1e300, 1e300)
        self._check_bounds()

    @property
    def size(self) -> float:
        return 1 if self.low == self.high else math.inf

    def decode(self, points: np.ndarray) -> list[Any]:
        # Values are rounded, so that a grid contains exactly 0.3, 1e-3 and 2 ** -3.
        if self.log:
            logarithms = np.interp(
                points[:, 0], (0, 1), np.log([float(self.low), float(self.high)])
            )
            values = np.array([float(f"{x:.{_SIGNIFICANT_DIGITS}g}") for x in np.exp(logarithms)])
        else:
            span = self.high - self.low
            values = self.low + points[:, 0] * span
            if span > 1e-280:
                values = values.round(_SIGNIFICANT_DIGITS - math.ceil(math.log10(span)))
        return values.clip(self.low, self.high).tolist()

    def encode(self, value: Any) -> float | None:
        if not is_real(value, self.low, self.high):
            return None
        scaled = np.array([value, self.low, self.high], float)
        if self.log:
            scaled = np.log(scaled)
        return float(np.interp(scaled[0], scaled[1:], (0, 1)))

    def describe(self) -> dict[str, Any]:
        bounds = {"low": float(self.low), "high": float(self.high)}
        return {"kind": "real"} | bounds | self._describe_scale()


@dataclass(frozen=True, repr=False)
class Log2(Real):
    """Real numbers from `2 ** low` to `2 ** high`, searched uniformly in the exponent.

    Parameters
    ----------
    low, high : float
        The bounds of the exponent, from -128 to 128. To give values, use `Real(..., log=True)`.
    """

    log: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        low, high = self.low, self.high
        check_real("low", low)
        check_real("high", high)
        remedy = "Log2 takes exponents: -5 means 2 ** -5."
        if 0 < low <= high:
            remedy += (
                f" For values from {low:g} to {high:g}, use Real({low:g}, {high:g}, log=True),"
                f" or {{log: [{low:g}, {high:g}]}} in YAML."
            )
        rule = f"an exponent from {-_MAX_EXPONENT} to {_MAX_EXPONENT}"
        for name, bound in (("low", low), ("high", high)):
            check_parameter(
                name, bound, is_real(bound, -_MAX_EXPONENT, _MAX_EXPONENT), rule, remedy
            )
        self._check_bounds()
        if _are_values(low, high):
            raise HpoptError(
                f"Log2({low:g}, {high:g}) would search from {2.0**low:.6g} to {2.0**high:.6g}. "
                + remedy
            )

    def decode(self, points: np.ndarray) -> list[Any]:
        return [2.0**exponent for exponent in super().decode(points)]

    def encode(self, value: Any) -> float | None:
        if not is_real(value) or value <= 0:
            return None
        exponent = math.log2(value)
        clipped = min(max(exponent, self.low), self.high)
        # A bound that is the logarithm of a value has a rounding error.
        return super().encode(clipped) if abs(exponent - clipped) < 1e-9 else None

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"kind": "log2"}


def _are_values(low: float, high: float) -> bool:
    """Return whether bounds, such as (1e-3, 10) or (1, 100), are implausible as exponents."""
    is_typed = all(float(f"{bound:.3g}") == bound for bound in (low, high))  # Not a math.log2.
    return is_typed and low > 0 and (low <= 0.1 or high >= 50)


@dataclass(frozen=True, repr=False)
class Integer(_Range):
    """Integers in a closed interval.

    Parameters
    ----------
    low, high : int
        The bounds, both included.
    log : bool, default=False
        Whether to search uniformly in the logarithm. Requires `low > 0`.
    """

    low: int
    high: int
    log: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        for name, bound in (("low", self.low), ("high", self.high)):
            check_integer(name, bound)
            check_integer(name, bound, -(10**15), 10**15)
        self._check_bounds()

    @property
    def size(self) -> int:
        return int(self.high) - int(self.low) + 1

    @property
    def cardinality(self) -> int:
        if not self.log:
            return self.size
        return math.ceil(self._log_span / math.log1p(1 / (self.high - 0.5)))

    @property
    def _log_span(self) -> float:
        """The length of [low - 0.5, high + 0.5], which rounds to the values, on the log scale."""
        return math.log1p(self.size / (self.low - 0.5))

    def compute_coordinates(self, values: np.ndarray) -> np.ndarray:
        """Return the coordinates in [0, 1] that decode to `values`."""
        offsets = values - self.low + 0.5
        if self.log:
            return np.log1p(offsets / (self.low - 0.5)) / self._log_span
        return offsets / self.size

    def decode(self, points: np.ndarray) -> list[Any]:
        return self._compute_values(points[:, 0]).tolist()

    def _compute_values(self, coordinates: np.ndarray) -> np.ndarray:
        if not self.log:
            return self.low + compute_bin_indices(coordinates, self.size)
        offsets = (self.low - 0.5) * np.expm1(coordinates * self._log_span)
        return self.low + np.minimum(offsets.astype(np.int64), self.size - 1)

    def encode(self, value: Any) -> np.ndarray | None:
        if not is_real(value, self.low, self.high) or value != int(value):
            return None
        return self.compute_coordinates(np.array([int(value)]))

    def snap_points(self, points: np.ndarray) -> np.ndarray:
        return self.compute_coordinates(self._compute_values(points))

    def describe(self) -> dict[str, Any]:
        bounds = {"low": int(self.low), "high": int(self.high)}
        return {"kind": "integer"} | bounds | self._describe_scale()


@dataclass(frozen=True)
class Subset(Dimension):
    """Non-empty subsets of features. A value is a sorted tuple of feature indices.

    Parameters
    ----------
    n : int
        The number of features, at most 100,000.
    """

    n: int
    is_ordinal = False

    def __post_init__(self) -> None:
        check_integer("n", self.n, 1, MAX_SUBSET_FEATURES)

    @property
    def width(self) -> int:
        return self.n if self.n > 1 else 0

    @property
    def size(self) -> int:
        return 2 ** int(self.n) - 1

    @property
    def cardinality(self) -> int:
        return 2

    def decode(self, points: np.ndarray) -> list[Any]:
        return [tuple(np.flatnonzero(mask).tolist()) for mask in self._compute_masks(points)]

    def encode(self, value: Any) -> np.ndarray | None:
        indices = list(value) if isinstance(value, Iterable) else []
        if not indices or not all(is_integer(index, 0, self.n - 1) for index in indices):
            return None
        return np.where(np.isin(np.arange(self.n), indices), 0.75, 0.25)

    def snap_points(self, points: np.ndarray) -> np.ndarray:
        return np.where(self._compute_masks(points), 0.75, 0.25)

    def _compute_masks(self, points: np.ndarray) -> np.ndarray:
        masks = points >= 0.5
        masks[np.arange(len(points)), points.argmax(axis=1)] = True  # Never empty.
        return masks

    def describe(self) -> dict[str, Any]:
        return {"kind": "subset", "n": int(self.n)}


def _reject_nested_dimension(value: Any) -> None:
    """Raise HpoptError if `value` is or contains a dimension, which would not be searched."""
    if isinstance(value, Dimension):
        raise HpoptError(
            f"{value!r} is inside a list or a dict, where it would not be searched. Make it a "
            "parameter of its own. For a conditional parameter, make the space a list of dicts."
        )
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            _reject_nested_dimension(item)


class Choice(Dimension):
    """A list of objects, which are decoded without being copied. Duplicates are dropped."""

    is_ordinal = False

    def __init__(self, values: Iterable[Any]) -> None:
        values_by_key: dict[Hashable, Any] = {}
        for value in values:
            _reject_nested_dimension(value)
            values_by_key.setdefault(make_hash_key(value), value)
        if not values_by_key:
            raise HpoptError("The list of values is empty. Give at least one.")
        self.values = list(values_by_key.values())

    def __repr__(self) -> str:
        return repr(self.values)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Choice):
            return False
        return make_hash_key(self.values) == make_hash_key(other.values)

    @property
    def size(self) -> int:
        return len(self.values)

    def decode(self, points: np.ndarray) -> list[Any]:
        indices = compute_bin_indices(points[:, 0], self.size)
        return [self.values[index] for index in indices.tolist()]

    def encode(self, value: Any) -> float | None:
        # Without an exact match, 1 matches 1.0, a list a tuple, and an object one with its repr.
        for make_key in (make_hash_key, to_json_value):
            key = make_key(value)
            for index, option in enumerate(self.values):
                if make_key(option) == key:
                    return (index + 0.5) / self.size
        return None

    def describe(self) -> dict[str, Any]:
        return {"kind": "choice", "choices": to_json_value(self.values)}


@dataclass(frozen=True)
class Distribution(Dimension):
    """A frozen SciPy distribution, searched uniformly in its quantiles."""

    frozen: Any

    def __repr__(self) -> str:
        low, high = self.decode(np.array([[0.0], [1.0]]))
        return f"Distribution(from {low:.6g} to {high:.6g})"

    def __post_init__(self) -> None:
        try:
            is_valid = np.isfinite(float(self.frozen.ppf(0.5)))
        except AttributeError, TypeError:
            is_valid = False
        if not is_valid:
            raise HpoptError(
                "A distribution must be univariate, with valid arguments and a ppf method, "
                "like scipy.stats.loguniform(0.01, 100)."
            )

    @property
    def _is_discrete(self) -> bool:
        return hasattr(self.frozen, "pmf")

    @property
    def size(self) -> float:
        if not self._is_discrete:
            return math.inf
        low, high = self.frozen.support()
        return math.ceil(high - low) + 1 if math.isfinite(high - low) else math.inf

    def decode(self, points: np.ndarray) -> list[Any]:
        values = self.frozen.ppf(points[:, 0].clip(_MIN_QUANTILE, 1 - _MIN_QUANTILE)).tolist()
        if self._is_discrete:
            return [int(value) if value == int(value) else value for value in values]
        return values

    def encode(self, value: Any) -> float | None:
        if not is_real(value, *self.frozen.support()):
            return None
        if not self._is_discrete:
            return float(self.frozen.cdf(value))
        mass = self.frozen.pmf(value)
        return float(self.frozen.cdf(value) - mass / 2) if mass > 0 else None

    def snap_points(self, points: np.ndarray) -> np.ndarray:
        if not self._is_discrete:
            return points
        values = self.frozen.ppf(points.clip(_MIN_QUANTILE, 1 - _MIN_QUANTILE))
        return self.frozen.cdf(values) - self.frozen.pmf(values) / 2

    def describe(self) -> dict[str, Any]:
        low, high = self.decode(np.array([[0.0], [1.0]]))
        return {"kind": "distribution", "low": low, "high": high}
