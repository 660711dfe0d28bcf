"""The limits of a search, and the number of evaluations that they imply."""

import math
from dataclasses import dataclass

from hpopt.errors import HpoptError
from hpopt.space import Space
from hpopt.tuners import Tuner
from hpopt.utils.text import format_count
from hpopt.utils.validation import MAX_EVALUATIONS, check_integer, check_positive


@dataclass(frozen=True)
class Budget:
    """Limits on a search. The first one reached ends it."""

    max_evals: int | None = None
    """Distinct candidates."""
    max_seconds: float | None = None
    patience: int | None = None
    """Consecutive evaluations without a better score."""

    def __post_init__(self) -> None:
        check_integer("max_evals", self.max_evals, 1, allow_none=True)
        check_positive("max_seconds", self.max_seconds, allow_none=True)
        check_integer("patience", self.patience, 1, allow_none=True)


def resolve_max_evals(space: Space, tuner: Tuner, budget: Budget) -> int | None:
    """Return the evaluations that `tuner` should plan for, or None if they are not the limit."""
    if budget == Budget() and tuner.plan(space, None) is None:
        return tuner.get_default_budget(space)
    return budget.max_evals if (budget.max_evals or 0) <= MAX_EVALUATIONS else None


def check_search(space: Space, tuner: Tuner, budget: Budget) -> int | None:
    """Return the most evaluations that a search makes, or None if only time or patience ends it.

    Raise HpoptError, before any work, if the search is impossible or too large.
    """
    max_evals = resolve_max_evals(space, tuner, budget)
    bounds = [max_evals or budget.max_evals, tuner.plan(space, max_evals), space.size]
    planned = min(bound for bound in bounds if bound is not None)
    if planned <= MAX_EVALUATIONS:
        return int(planned)
    if planned == math.inf or budget.max_seconds or budget.patience:
        return None
    raise HpoptError(
        f"This search would make {format_count(int(planned))} evaluations, and the limit is "
        f"{MAX_EVALUATIONS:,}. Use a smaller budget, or a budget in seconds."
    )
