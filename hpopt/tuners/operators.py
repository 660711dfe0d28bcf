"""DEAP's and pyswarms' operators, isolated from process-wide state.

Both libraries use a global random generator. Importing pyswarms also writes report.log and replaces
the root logger's handlers, so its backend modules are loaded under a private package name.
"""

import functools
import importlib.util
import logging
import random
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np
lazy from deap import tools

_PRIVATE_PACKAGE = "_hpopt_pyswarms"
_IMPORT_LOCK = threading.Lock()


def _replace_globals(function: Any, **overrides: Any) -> Callable[..., Any]:
    """Return a copy of `function` in which `overrides` replace its module's globals."""
    namespace = function.__globals__ | overrides
    return FunctionType(function.__code__, namespace, function.__name__, function.__defaults__)


def make_genetic_operators(rng: np.random.Generator) -> SimpleNamespace:
    """Return DEAP's roulette selection, one-point crossover and bit flip, seeded from `rng`."""
    generator = random.Random(int(rng.integers(2**63)))
    return SimpleNamespace(
        select=_replace_globals(tools.selRoulette, random=generator),
        mate=_replace_globals(tools.cxOnePoint, random=generator),
        mutate=_replace_globals(tools.mutFlipBit, random=generator),
    )


def make_swarm_operators(rng: np.random.Generator) -> SimpleNamespace:
    """Return pyswarms' swarm class, update functions and handlers, bound to `rng`."""
    with _IMPORT_LOCK:
        operators, handlers, swarms, star = _import_pyswarms_backend()
    numpy_stub = SimpleNamespace(random=rng)
    return SimpleNamespace(
        Swarm=swarms.Swarm,
        compute_personal_best=operators.compute_pbest,
        compute_global_best=star.Star().compute_gbest,
        compute_velocity=_replace_globals(operators.compute_velocity, np=numpy_stub),
        compute_position=operators.compute_position,
        velocity_handler=handlers.VelocityHandler("unmodified"),
        boundary_handler=handlers.BoundaryHandler("reflective"),
    )


class _NullReporter:
    """Replaces pyswarms' Reporter, whose constructor reconfigures logging."""

    def __init__(self, logger: logging.Logger) -> None:
        self.logger = logger

    def log(self, message: str, lvl: int = logging.INFO) -> None:
        """Discard the message."""


@functools.cache
def _import_pyswarms_backend() -> list[ModuleType]:
    spec = importlib.util.find_spec("pyswarms")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'pyswarms'", name="pyswarms")
    # Register empty packages, so that none of pyswarms' __init__.py files runs.
    for suffix in ("", ".utils", ".utils.reporter", ".backend", ".backend.topology"):
        package = sys.modules[_PRIVATE_PACKAGE + suffix] = ModuleType(_PRIVATE_PACKAGE + suffix)
        package.__path__ = [str(Path(spec.origin).parent.joinpath(*suffix.split(".")))]
    vars(sys.modules[f"{_PRIVATE_PACKAGE}.utils.reporter"])["Reporter"] = _NullReporter
    names = ("operators", "handlers", "swarms", "topology.star")
    return [importlib.import_module(f"{_PRIVATE_PACKAGE}.backend.{name}") for name in names]
