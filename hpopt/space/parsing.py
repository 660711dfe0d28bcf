"""Conversion of a user's dicts of lists, ranges and distributions to dimensions."""

from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np

from hpopt.errors import HpoptError
from hpopt.space.base import Dimension
from hpopt.space.dimensions import Choice, Distribution
from hpopt.space.foreign import reject_foreign_dimension
from hpopt.utils.validation import InvalidParameterError

_MAX_RANGE_LENGTH = 10**6


def parse_alternatives(spec: Any) -> list[dict[str, Dimension]]:
    """Return the dimensions of each alternative of a dict or a list of dicts."""
    alternatives = spec if isinstance(spec, list | tuple) else [spec]
    if not alternatives or not all(isinstance(item, Mapping) for item in alternatives):
        raise HpoptError(
            "A space must be a dict from parameter names to values, or a list of such dicts, "
            f"got {spec!r:.80}."
        )
    return [
        {name: _parse_parameter(name, value) for name, value in alternative.items()}
        for alternative in alternatives
    ]


def _parse_parameter(name: Any, value: Any) -> Dimension:
    if not isinstance(name, str):
        raise HpoptError(f"A parameter name must be a string, got {name!r}.")
    try:
        return _parse_dimension(value)
    except HpoptError as error:
        raise InvalidParameterError(f"Parameter {name!r}: {error}", name) from None


def _parse_dimension(value: Any) -> Dimension:
    if isinstance(value, Dimension):
        return value
    reject_foreign_dimension(value)
    if hasattr(value, "ppf") or hasattr(value, "rvs") or hasattr(value, "icdf"):
        return Distribution(value)
    if isinstance(value, Set | Iterator):
        raise HpoptError(f"A {type(value).__name__} has no reproducible order. Give a list.")
    if isinstance(value, range) and len(value) > _MAX_RANGE_LENGTH:
        raise HpoptError(f"{value} has {len(value):,} values. Use hpopt.Integer.")
    if hasattr(value, "__array__"):
        return Choice(np.atleast_1d(value))
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return Choice(value)
    return Choice([value])
