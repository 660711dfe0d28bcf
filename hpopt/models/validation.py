"""Validation of the networks' parameters and sample weights."""

from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from hpopt.errors import HpoptError
from hpopt.solvers.differential_evolution import MIN_POPULATION_SIZE
from hpopt.solvers.hidden_layer import ACTIVATIONS
from hpopt.utils.validation import (
    check_choice,
    check_integer,
    check_parameter,
    check_real,
    is_integer,
    is_real,
)

MAX_HIDDEN_NODES = 10_000
MAX_ESTIMATORS = 1_000
MAX_POPULATION_SIZE = 1_000


def is_class_weight(value: Any) -> bool:
    if isinstance(value, dict):
        return all(is_real(weight, 0) for weight in value.values())
    return value is None or (isinstance(value, str) and value == "balanced")


def _check_class_weight(name: str, value: Any) -> None:
    rule = "None, 'balanced' or a dict of weights >= 0"
    check_parameter(name, value, is_class_weight(value), rule)


def _check_random_state(name: str, value: Any) -> None:
    is_generator = isinstance(value, np.random.RandomState | np.random.Generator)
    is_valid = value is None or is_generator or is_integer(value, 0)
    check_parameter(name, value, is_valid, "None, an integer >= 0 or a NumPy generator")


_VALIDATORS: dict[str, Callable[[str, Any], None]] = {
    "n_hidden": partial(check_integer, low=1, high=MAX_HIDDEN_NODES),
    "n_estimators": partial(check_integer, low=1, high=MAX_ESTIMATORS),
    "activation": partial(check_choice, choices=ACTIVATIONS),
    "alpha": partial(check_real, low=0),
    "tol": partial(check_real, low=0),
    "population_size": partial(check_integer, low=MIN_POPULATION_SIZE, high=MAX_POPULATION_SIZE),
    "generations": partial(check_integer, low=0),
    "max_iter": partial(check_integer, low=1),
    "class_weight": _check_class_weight,
    "random_state": _check_random_state,
}


def check_params(params: Mapping[str, Any]) -> None:
    """Raise InvalidParameterError for the first invalid value. Other names are ignored."""
    for name, value in params.items():
        if name in _VALIDATORS:
            _VALIDATORS[name](name, value)


def resolve_seed(random_state: Any) -> int:
    """Convert `random_state` to a seed. None uses system entropy, not NumPy's global state."""
    if isinstance(random_state, Integral):
        return int(random_state)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    return int(np.random.default_rng(random_state).integers(2**31 - 1))


def check_sample_weight(sample_weight: Any, n_samples: int) -> np.ndarray:
    """Return `sample_weight` as a float array of shape (n_samples,). None gives ones."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.asarray(sample_weight, dtype=float)
    if weights.shape != (n_samples,):
        raise HpoptError(f"sample_weight must have shape ({n_samples},), got {weights.shape}.")
    invalid = weights[~(np.isfinite(weights) & (weights >= 0))]
    if invalid.size:
        raise HpoptError(f"sample_weight must be finite and >= 0, got {invalid[0]}.")
    if not weights.any():
        raise HpoptError("sample_weight is zero for every sample. At least one must be positive.")
    return weights


def resolve_class_weight(
    class_weight: Any, classes: np.ndarray, class_indices: np.ndarray, sample_weight: np.ndarray
) -> np.ndarray:
    """Convert `class_weight` to an array of shape (n_classes,)."""
    class_totals = np.bincount(class_indices, sample_weight, len(classes))
    weights = np.ones(len(classes))
    if class_weight == "balanced":
        is_present = class_totals > 0
        weights[is_present] = class_totals.sum() / is_present.sum() / class_totals[is_present]
    elif class_weight is not None:
        weights = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (weights * class_totals).any():
        raise HpoptError(
            "sample_weight * class_weight is zero for every sample. At least one must be positive."
        )
    return weights
