"""The `SVC` and `SVR` parameters that the sweep supports, and their conversion for the solver."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from hpopt.space import make_hash_key
from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.sweeps.declarative import (
    Rule,
    is_boolean,
    is_non_negative,
    is_positive,
    is_seed,
    make_choice_rule,
)
from hpopt.trials import Params
from hpopt.utils.validation import is_integer, is_real

_MAX_DEGREE = 32


def _is_gamma(value: Any) -> bool:
    return value in ("scale", "auto") if isinstance(value, str) else is_positive(value)


def _is_positive_class_weight(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(is_positive, value.values()))
    return value is None or (isinstance(value, str) and value == "balanced")


def _is_random_state(value: Any) -> bool:
    return value is None or is_seed(value) or isinstance(value, np.random.RandomState)


RULES: dict[str, Rule] = {
    "C": lambda value: is_positive(value) or (isinstance(value, float) and value == math.inf),
    "break_ties": is_boolean,
    "cache_size": is_positive,
    "class_weight": _is_positive_class_weight,
    "coef0": is_real,
    "decision_function_shape": make_choice_rule("ovr", "ovo"),
    "degree": lambda value: is_integer(value, 0, _MAX_DEGREE),
    "epsilon": is_non_negative,
    "gamma": _is_gamma,
    "kernel": make_choice_rule("rbf", "linear", "poly", "sigmoid"),
    "max_iter": lambda value: is_integer(value, -1, -1),
    "probability": make_choice_rule(False, "deprecated"),
    "random_state": _is_random_state,
    "shrinking": is_boolean,
    "tol": is_positive,
    "verbose": lambda value: value is False or is_integer(value, 0, 0),
}


def make_group_key(params: Params) -> Hashable:
    """Return the parameters that affect the responses, except for C, gamma and epsilon."""
    kernel = params["kernel"]
    return (
        kernel,
        params["degree"] if kernel == "poly" else None,
        params["coef0"] if kernel in ("poly", "sigmoid") else None,
        make_hash_key(params.get("class_weight")),
        params["tol"],
        params["shrinking"],
        params.get("decision_function_shape"),
        params.get("break_ties"),
    )


def resolve_gammas(group: Sequence[Params], fold: Fold) -> np.ndarray:
    """Return each candidate's gamma as a number. It is 1 for the linear kernel."""
    if group[0]["kernel"] == "linear":
        return np.ones(len(group))
    X = fold.X_train

    def resolve_gamma(gamma: str | float) -> float:
        if not isinstance(gamma, str):
            return gamma
        variance = fold.get_or_compute("variance", 8, X.var) if gamma == "scale" else 1.0
        return 1 / (X.shape[1] * variance) if variance else 1.0

    return np.array([resolve_gamma(params["gamma"]) for params in group], float)


def resolve_class_weights(class_weight: Any, fold: Fold) -> np.ndarray | None:
    """Return the weight of each class in `fold.classes`, or None if `class_weight` is None."""
    if class_weight is None:
        return None
    try:
        return fold.get_or_compute(
            ("class weights", make_hash_key(class_weight)),
            8 * len(fold.classes),
            lambda: compute_class_weight(class_weight, classes=fold.classes, y=fold.y_train),
        )
    except ValueError as error:  # class_weight names a class that is not in the fold
        raise FastPathUnsupportedError(str(error)) from error
