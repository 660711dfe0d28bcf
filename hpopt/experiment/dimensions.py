"""Conversion of a parameter's YAML value to a dimension of a search space."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from hpopt.errors import HpoptError
from hpopt.space import Integer, Log2, Real
from hpopt.utils.text import format_suggestion


def _make_log_range(low: float, high: float) -> Log2:
    if min(low, high) <= 0:
        raise HpoptError(f"log bounds must be > 0, got [{low}, {high}]. For exponents, use log2.")
    return Log2(math.log2(low), math.log2(high))


_RANGE_FACTORIES: dict[str, Callable[[Any, Any], Any]] = {
    "log2": Log2,
    "log": _make_log_range,
    "real": Real,
    "int": Integer,
    "log_int": partial(Integer, log=True),
}
_POWER_PATTERN = re.compile(r"[0-9]+ ?(\^|\*\*) ?-?[0-9]+")


def is_fixed(raw_value: Any) -> bool:
    """Return whether `raw_value` is a scalar or `{value: ...}`, and so not a range or a choice."""
    if isinstance(raw_value, dict):
        return list(raw_value) == ["value"]
    return not isinstance(raw_value, list)


def get_choices(raw_value: Any) -> list[Any]:
    """Return the explicit values in `raw_value`. A range has none."""
    if is_fixed(raw_value):
        return [raw_value["value"] if isinstance(raw_value, dict) else raw_value]
    return raw_value if isinstance(raw_value, list) else []


def parse_dimension(raw_value: Any) -> Any:
    """Convert a range, a list of choices or a fixed value to a dimension that `Space` accepts."""
    if raw_value == []:
        raise HpoptError("the list of choices is empty. Give at least one value.")
    choices = get_choices(raw_value)
    for choice in choices:
        if isinstance(choice, str) and _POWER_PATTERN.fullmatch(choice):
            raise HpoptError(
                f"{choice} is a string in YAML. Write the number, or {{log2: [low, high]}}."
            )
    return choices or _parse_range(raw_value)


def _parse_range(raw_value: dict[str, Any]) -> Any:
    kind = next(iter(raw_value), "")
    is_known = kind in _RANGE_FACTORIES
    if len(raw_value) != 1 or not is_known:
        suggestion = "" if is_known else format_suggestion(kind, [*_RANGE_FACTORIES, "value"])
        raise HpoptError(
            "write a range as {log2: [-5, 15]}, and a fixed mapping or list as {value: ...}. "
            + suggestion
        )
    match raw_value[kind]:
        case [low, high] if {type(low), type(high)} <= {int, float}:
            return _RANGE_FACTORIES[kind](low, high)
        case bounds:
            raise HpoptError(
                f"{kind} must be two numbers, as in {{{kind}: [1, 10]}}, got {bounds!r}."
            )
