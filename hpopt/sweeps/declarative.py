"""A base class for sweeps that declare their estimators and parameters in tables."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hpopt.space import make_hash_key
from hpopt.sweeps.base import Sweep
from hpopt.trials import Params
from hpopt.utils.validation import is_integer, is_real

type Rule = Callable[[Any], bool]


class EstimatorSpec(NamedTuple):
    module: str
    """The module that exports the class. A sweep never imports it to match a class."""
    methods: tuple[str, ...] = ("predict",)


class DeclarativeSweep(Sweep):
    """Supports the candidates of `estimators` whose parameters all satisfy `rules`."""

    estimators: ClassVar[Mapping[str, EstimatorSpec]]
    """By class name."""
    rules: ClassVar[Mapping[str, Rule]]
    """For each parameter, a predicate that accepts the valid values that the sweep reproduces."""
    varying_parameters: ClassVar[frozenset[str]]
    """The parameters that may differ within a group."""

    def supports(self, estimator_class: type, params: Params, method: str) -> bool:
        name = estimator_class.__name__
        spec = self.estimators.get(name)
        return (
            spec is not None
            and method in spec.methods
            and getattr(sys.modules.get(spec.module), name, None) is estimator_class
            and self.supports_params(params)
        )

    def supports_params(self, params: Params) -> bool:
        """Apply `rules`. A parameter without a rule is unsupported, as its effect is unknown."""
        rules = self.rules
        return all(name in rules and rules[name](value) for name, value in params.items())

    def group_candidates(self, candidates: Sequence[Params], n_samples: int) -> list[list[int]]:
        groups: dict[Hashable, list[int]] = {}
        for index, params in enumerate(candidates):
            groups.setdefault(self.make_group_key(params), []).append(index)
        return list(groups.values())

    def make_group_key(self, params: Params) -> Hashable:
        """Return a key of the parameters that the candidates of a group have in common."""
        varying = self.varying_parameters
        return make_hash_key({name: value for name, value in params.items() if name not in varying})


def accept_any(value: Any) -> bool:
    return True


def make_choice_rule(*choices: str | bool | None) -> Rule:
    """Return a rule that accepts exactly `choices`."""
    return lambda value: isinstance(value, str | bool | None) and value in choices


def make_optional_rule(rule: Rule) -> Rule:
    """Return a rule that also accepts None."""
    return lambda value: value is None or rule(value)


def is_boolean(value: Any) -> bool:
    return isinstance(value, bool | np.bool)


def is_positive(value: Any) -> bool:
    return is_real(value) and value > 0


is_non_negative: Rule = partial(is_real, low=0)
is_positive_integer: Rule = partial(is_integer, low=1)
is_seed: Rule = partial(is_integer, low=0, high=2**32 - 1)
