"""The `tuners` section of an experiment."""

import inspect
from dataclasses import dataclass, replace
from typing import Any

from hpopt.errors import HpoptError
from hpopt.experiment.errors import ConfigError
from hpopt.experiment.variants import expand_variants, parse_entry
from hpopt.store.records import Variant
from hpopt.tuners import Tuner, make_tuner
from hpopt.utils.json_conversion import to_json_value
from hpopt.utils.validation import InvalidParameterError


@dataclass(frozen=True)
class TunerPlan:
    variant: Variant
    tuner: Tuner

    @property
    def key_path(self) -> tuple[str, str]:
        return "tuners", self.variant.group_name or self.variant.name

    @property
    def default_options(self) -> dict[str, Any]:
        return _get_default_options(self.tuner)


def _get_default_options(tuner: Tuner) -> dict[str, Any]:
    """Return the constructor's defaults that YAML can represent."""
    defaults = {}
    for name, parameter in inspect.signature(type(tuner)).parameters.items():
        value = to_json_value(parameter.default)
        if (tuple(value) if isinstance(value, list) else value) == parameter.default:
            defaults[name] = value
    return defaults


def add_default_options(entry: dict[str, Any], plan: TunerPlan) -> dict[str, Any]:
    """Return `entry` with each option that it omits set to its default."""
    explicit_keys = {*entry, *plan.variant.variant_params}
    defaults = plan.default_options.items()
    return entry | {key: value for key, value in defaults if key not in explicit_keys}


def plan_tuners(name: str, entry: Any) -> list[TunerPlan]:
    """Create the tuner of each variant of the entry `name`."""
    key_path = "tuners", name
    options = parse_entry(entry, key_path)
    tuner_name = options.pop("use", name)
    variants = expand_variants(name, options.pop("each", None), key_path)
    try:
        return [_plan_variant(variant, tuner_name, options) for variant in variants]
    except InvalidParameterError as error:
        key = "use" if error.parameter == "tuner" else error.parameter
        keys = [key] if key in options or key == "use" else ["each", key]
        raise ConfigError((*key_path, *keys), str(error)) from None
    except HpoptError as error:
        raise ConfigError((*key_path, "use"), str(error)) from None


def _plan_variant(variant: Variant, tuner_name: str, shared_options: dict[str, Any]) -> TunerPlan:
    options = shared_options | variant.variant_params
    tuner = make_tuner(tuner_name, **options)
    return TunerPlan(replace(variant, settings=_get_default_options(tuner) | options), tuner)
