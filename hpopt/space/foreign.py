"""Errors for other libraries' dimension objects, which would otherwise pass as fixed values."""

from typing import Any

from hpopt.errors import HpoptError

_MODULE_PREFIXES = (
    "optuna.distributions",
    "skopt.space",
    "sklearn_genetic.space",
    "ray.tune.search",
    "flaml.tune",
    "hyperopt.pyll",
    "ConfigSpace.",
    "nevergrad.parametrization",
)
_GENERAL_REMEDY = "hpopt.Real(low, high), hpopt.Integer(low, high) or a list of values"


def reject_foreign_dimension(value: Any) -> None:
    """Raise HpoptError, with the equivalent, if `value` is another library's dimension."""
    cls = type(value)
    if cls.__module__.startswith(_MODULE_PREFIXES):
        library = cls.__module__.partition(".")[0]
        raise HpoptError(
            f"{library}'s {cls.__name__} is not supported. Use {_format_equivalent(value)}."
        )


def _format_equivalent(value: Any) -> str:
    choices = _get_first_attribute(value, "choices", "categories")
    if choices is not None:
        return repr(list(choices))
    low = _get_first_attribute(value, "low", "lower")
    high = _get_first_attribute(value, "high", "upper")
    is_quantized = hasattr(getattr(value, "sampler", None), "q")
    if low is None or high is None or is_quantized:
        return _GENERAL_REMEDY
    is_integer = "Int" in type(value).__name__
    if is_integer and type(value).__module__.startswith(("ray.", "flaml.")):
        high -= 1  # Their upper bound is exclusive.
    step = getattr(value, "step", None)
    if is_integer and step not in (None, 1):
        return f"range({low}, {high + 1}, {step})"
    if step and not is_integer:
        return f"numpy.linspace({low}, {high}, {round((high - low) / step) + 1})"
    scale = _get_first_attribute(value, "log", "prior", "distribution", "sampler")
    is_log = scale is True or "log" in str(scale).lower()
    arguments = f"{low}, {high}, log=True" if is_log else f"{low}, {high}"
    return f"hpopt.{'Integer' if is_integer else 'Real'}({arguments})"


def _get_first_attribute(value: Any, *names: str) -> Any:
    return next((getattr(value, name) for name in names if hasattr(value, name)), None)
