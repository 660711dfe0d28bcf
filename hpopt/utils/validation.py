"""Validation of parameter values, with one message format for the whole package."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

from hpopt.errors import HpoptError
from hpopt.utils.text import find_nearest_name

MAX_EVALUATIONS = 1_000_000
"""Limit on the trials of one search, because every trial is kept in memory."""


class InvalidParameterError(HpoptError):
    """An unknown parameter, or one with an invalid value.

    Attributes
    ----------
    parameter : str
        The parameter's name, with which a caller can locate it in a configuration file.
    """

    def __init__(self, message: str, parameter: str) -> None:
        super().__init__(message)
        self.parameter = parameter

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.parameter), vars(self)


def is_integer(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    """Return whether `value` is an integer in [`low`, `high`]. A bool is not an integer."""
    return isinstance(value, (int, Integral)) and is_real(value, low, high)


def is_real(value: Any, low: float = -math.inf, high: float = math.inf) -> bool:
    """Return whether `value` is a finite number in [`low`, `high`]. A bool is not a number."""
    # The abstract class is slow to test, and sweeps test every parameter of every candidate.
    is_number: bool = isinstance(value, (float, int, Real)) and not isinstance(value, bool)
    return is_number and bool(low <= value <= high) and abs(value) != math.inf


def check_parameter(name: str, value: Any, is_valid: bool, rule: str, remedy: str = "") -> None:
    """Raise "`name` must be `rule`, got `value`. `remedy`" unless `is_valid`."""
    if not is_valid:
        message = f"{name} must be {rule}, got {value!r:.200}. {remedy}"
        raise InvalidParameterError(message.rstrip(), name)


def check_integer(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    allow_none: bool = False,
) -> None:
    """Raise InvalidParameterError unless `value` is an integer in [`low`, `high`]."""
    is_valid = is_integer(value, low, high) or (allow_none and value is None)
    check_parameter(name, value, is_valid, "an integer" + _format_bounds(low, high))


def check_real(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    """Raise InvalidParameterError unless `value` is a finite number in [`low`, `high`]."""
    rule = "a finite number" + _format_bounds(low, high)
    check_parameter(name, value, is_real(value, low, high), rule)


def check_positive(name: str, value: Any, *, allow_none: bool = False) -> None:
    """Raise InvalidParameterError unless `value` is a finite number above 0."""
    is_valid = (is_real(value) and value > 0) or (allow_none and value is None)
    check_parameter(name, value, is_valid, "a finite number > 0")


def check_choice(name: str, value: Any, choices: Collection[str | bool | None]) -> None:
    """Raise InvalidParameterError unless `value` is in `choices`, and suggest the nearest one."""
    if any(isinstance(value, type(choice)) and value == choice for choice in choices):
        return
    names = [choice for choice in choices if isinstance(choice, str)]
    nearest = find_nearest_name(str(value), names)
    suggestion = f"Did you mean {nearest!r}?" if nearest else ""
    check_parameter(name, value, False, "one of " + ", ".join(map(repr, choices)), suggestion)


def _format_bounds(low: float, high: float) -> str:
    if high < math.inf:
        return f" from {low:,} to {high:,}"
    return f" >= {low:,}" if low > -math.inf else ""
