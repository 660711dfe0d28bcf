"""Hash keys for parameter values, which need not be hashable themselves."""

from collections.abc import Hashable
from typing import Any

import numpy as np


def make_hash_key(value: Any) -> Hashable:
    """Return a key that is equal only for values that an estimator treats alike.

    1, 1.0 and True get different keys, because scikit-learn distinguishes them. An object other
    than a scalar, list, tuple or dict is keyed by identity, so its key is valid while it is alive.
    """
    if isinstance(value, float | str) or value is None:
        return value
    if isinstance(value, int):
        return type(value).__name__, value
    if isinstance(value, np.number | np.bool):
        return make_hash_key(float(value) if isinstance(value, np.floating) else value.item())
    if isinstance(value, list | tuple):
        return type(value).__name__, tuple(map(make_hash_key, value))
    if isinstance(value, dict):
        return "dict", frozenset((key, make_hash_key(item)) for key, item in value.items())
    return "object", id(value)
