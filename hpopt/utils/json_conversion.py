"""Conversion of parameter values to JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


def _convert_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return getattr(value, "__qualname__", type(value).__qualname__)


to_json = json.JSONEncoder(default=_convert_value, separators=(",", ":"), skipkeys=True).encode
"""Encode a value compactly. An object with no JSON equivalent is represented by its name."""


def to_json_value(value: Any) -> Any:
    """Convert a value to lists, dicts and scalars that strict JSON can represent.

    A non-finite float becomes "inf", "-inf" or "nan", and any other object its `repr`.
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): to_json_value(item) for key, item in value.items()}
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    return value if value is None or isinstance(value, int | str) else repr(value)
