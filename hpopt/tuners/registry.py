"""Construction of tuners from names."""

import inspect
import pkgutil
from importlib.metadata import entry_points
from typing import Any

from hpopt.tuners.base import Tuner
from hpopt.utils.text import format_suggestion
from hpopt.utils.validation import InvalidParameterError, check_parameter

BUILT_IN = {
    "auto": "hpopt.tuners.auto.Auto",
    "gp": "hpopt.tuners.bayesian.GP",
    "grid": "hpopt.tuners.grid.Grid",
    "random": "hpopt.tuners.random_search.RandomSearch",
    "ga": "hpopt.tuners.genetic.GeneticAlgorithm",
    "pso": "hpopt.tuners.swarm.ParticleSwarm",
    "zoom": "hpopt.tuners.zoom.Zoom",
    "tpe": "hpopt.tuners.tpe.TPE",
    "ga-pso": "hpopt.tuners.genetic_swarm.GeneticSwarm",
}


def make_tuner(tuner: str | Tuner | type[Tuner], /, **options: Any) -> Tuner:
    """Create a tuner from its name or class.

    Parameters
    ----------
    tuner : str, Tuner or subclass of Tuner
        A built-in name, an entry point in the group `hpopt.tuners`, an import path or a class.
        An instance is returned unchanged.
    **options
        Arguments of the constructor.

    Returns
    -------
    Tuner

    Raises
    ------
    InvalidParameterError
        Its `parameter` is the invalid or unknown option, or "tuner" if `tuner` is invalid.
    """
    if isinstance(tuner, Tuner):
        if options:
            option = next(iter(options))
            raise InvalidParameterError(
                f"Pass {option} to the constructor of {type(tuner).__name__}.", option
            )
        return tuner
    cls = resolve_tuner_class(tuner) if isinstance(tuner, str) else tuner
    check_parameter("tuner", tuner, _is_tuner_class(cls), "a name or an hpopt.Tuner")
    name = tuner if isinstance(tuner, str) else cls.__name__
    if inspect.isabstract(cls):
        raise InvalidParameterError(f"Tuner {name!r} must define ask().", "tuner")
    _check_option_names(name, inspect.signature(cls), options)
    return cls(**options)


def resolve_tuner_class(name: str) -> type[Tuner]:
    """Import the class of a built-in name, an entry point or an import path."""
    path = BUILT_IN.get(name) or _get_plugin_path(name)
    try:
        cls = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InvalidParameterError(
            f"Tuner {name!r} could not be imported: {error}. "
            "Its module must be installed or on PYTHONPATH.",
            "tuner",
        ) from error
    if not _is_tuner_class(cls):
        raise InvalidParameterError(f"{name!r} is not a subclass of hpopt.Tuner.", "tuner")
    return cls


def _is_tuner_class(cls: Any) -> bool:
    return isinstance(cls, type) and issubclass(cls, Tuner)


def _get_plugin_path(name: str) -> str:
    plugins = {entry.name: entry.value for entry in entry_points(group="hpopt.tuners")}
    if name in plugins or "." in name or ":" in name:
        return plugins.get(name, name)
    suggestion = format_suggestion(name, [*BUILT_IN, *plugins])
    raise InvalidParameterError(f"Unknown tuner {name!r}. {suggestion}", "tuner")


def _check_option_names(name: str, signature: inspect.Signature, options: dict[str, Any]) -> None:
    try:
        signature.bind(**options)
    except TypeError as error:
        valid_names = signature.parameters
        unknown = next((option for option in options if option not in valid_names), None)
        if unknown is None:
            raise InvalidParameterError(
                f"Cannot create tuner {name!r}: {error}.", "tuner"
            ) from None
        suggestion = format_suggestion(unknown, valid_names) if valid_names else "It takes none."
        raise InvalidParameterError(
            f"Tuner {name!r} has no option {unknown!r}. {suggestion}", unknown
        ) from None
