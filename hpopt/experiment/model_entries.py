"""Conversion of the entries in the `models` section of an experiment to plans."""

import copy
from typing import Any

from hpopt.experiment.dimensions import get_choices, is_fixed, parse_dimension
from hpopt.experiment.errors import ConfigError, KeyPath, locate_errors
from hpopt.experiment.estimators import (
    check_parameter_name,
    check_parameter_value,
    create_estimator,
)
from hpopt.experiment.models import ModelPlan
from hpopt.experiment.variants import expand_variants, parse_entry
from hpopt.models.catalog import get_models
from hpopt.tasks import Task
from hpopt.trials import Params
from hpopt.utils.validation import check_choice, check_integer, check_parameter

_RESERVED_KEYS = ("use", "each", "one_of", "tune", "repeats", "initial_params")


def normalize_model_entry(name: str, entry: Any, task: Task) -> dict[str, Any]:
    """Return the long form of `entry`, with a built-in model's default space if it has none."""
    entry = parse_entry({"one_of": entry} if isinstance(entry, list) else entry, ("models", name))
    model = get_models(task.name).get(entry.get("use", name))
    params = _get_estimator_params(entry)
    has_space = "one_of" in entry or not all(map(is_fixed, params.values()))
    if model is None or has_space or entry.get("tune") is False:
        return entry
    fixed_names = set(params)
    if isinstance(entry.get("each"), dict):
        fixed_names.update(entry["each"])
    if params.get("kernel") == "linear":
        fixed_names.add("gamma")
    if "C" in fixed_names:  # in LogisticRegression, C and alpha set the same penalty
        fixed_names.add("alpha")
    default_space = {key: value for key, value in model.space.items() if key not in fixed_names}
    return entry | copy.deepcopy(default_space)


def plan_models(
    name: str, entry: dict[str, Any], task: Task, select_features: bool
) -> list[ModelPlan]:
    """Validate a normalized entry, and create the plan of each of its variants."""
    key_path = "models", name
    model_name = entry.get("use", name)
    is_searched = entry.get("tune", True)
    with locate_errors(*key_path, "use"):
        estimator = create_estimator(model_name, task)
    with locate_errors(*key_path, "tune"):
        check_choice("tune", is_searched, [True, False])
    with locate_errors(*key_path, "repeats"):
        check_integer("repeats", entry.get("repeats"), 1, allow_none=True)
    initial_params = entry.get("initial_params")
    with locate_errors(*key_path, "initial_params"):
        is_valid = initial_params is None or (is_searched and isinstance(initial_params, list))
        rule = "a list of candidates, for a model that is tuned"
        check_parameter("initial_params", initial_params, is_valid, rule)

    params = _get_estimator_params(entry)
    dimensions = _parse_dimensions(estimator, params, key_path)
    branches = _parse_branches(estimator, entry.get("one_of", [{}]), (*key_path, "one_of"))
    fixed_params = {key: dimensions[key][0] for key, value in params.items() if is_fixed(value)}
    if not is_searched and ("one_of" in entry or len(fixed_params) < len(params)):
        raise ConfigError((*key_path, "tune"), "`tune: false` requires one value per parameter.")
    variants = expand_variants(name, entry.get("each"), key_path)
    _parse_dimensions(estimator, entry.get("each") or {}, (*key_path, "each"))

    plans = []
    for variant in variants:
        variant_dimensions = {key: [value] for key, value in variant.variant_params.items()}
        plan = ModelPlan(
            variant,
            estimator,
            alternatives=[dimensions | branch | variant_dimensions for branch in branches],
            fixed_params=fixed_params | variant.variant_params,
            is_searched=is_searched,
            is_built_in="." not in model_name,
            selects_features=select_features and is_searched,
            max_repeats=entry.get("repeats"),
            initial_params=initial_params,
        )
        plans.append(plan)
    return plans


def _get_estimator_params(entry: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entry.items() if key not in _RESERVED_KEYS}


def _parse_branches(estimator: Any, one_of: Any, key_path: KeyPath) -> list[Params]:
    if not (isinstance(one_of, list) and one_of and all(isinstance(b, dict) for b in one_of)):
        raise ConfigError(
            key_path, f"one_of must be a list of `parameter: values` mappings, got {one_of!r}."
        )
    return [
        _parse_dimensions(estimator, branch, (*key_path, index))
        for index, branch in enumerate(one_of)
    ]


def _parse_dimensions(estimator: Any, raw_values: dict[str, Any], key_path: KeyPath) -> Params:
    dimensions = {}
    for name, raw_value in raw_values.items():
        with locate_errors(*key_path, name):
            check_parameter_name(estimator, name, _RESERVED_KEYS)
            dimensions[name] = parse_dimension(raw_value)
            # In a list, an invalid number is only a failed trial, but an invalid string is a typo.
            for choice in get_choices(raw_value):
                if is_fixed(raw_value) or isinstance(choice, str):
                    check_parameter_value(estimator, name, choice)
    return dimensions
