"""Errors that give the equivalent of an argument of `RandomizedSearchCV` or Optuna."""

from collections.abc import Callable
from functools import wraps

from hpopt.errors import HpoptError

_EQUIVALENTS = {
    "n_iter": "max_evals",
    "n_trials": "max_evals",
    "n_calls": "max_evals",
    "timeout": "max_seconds",
    "param_distributions": "the second positional argument, with the same distributions",
    "search_spaces": "the second positional argument",
    "sampler": 'tuner, such as tuner="gp" or tuner="tpe"',
    "seed": "random_state",
    "storage": "store, which is a directory",
    "study": "store, which is a directory",
    "study_name": "store, which is a directory for one search",
    "load_if_exists": "store, which always resumes",
    "callbacks": "patience to stop early, or your own loop with hpopt.Optimizer",
    "show_progress_bar": "verbose=1",
    "enable_pruning": 'pruner="auto"',
}


class ForeignArgumentError(HpoptError, TypeError):
    """An argument that belongs to another library."""


def reject_foreign_arguments[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Decorate `function` to name the equivalent of a foreign keyword argument."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        if names := [name for name in kwargs if name in _EQUIVALENTS]:
            advice = " ".join(f"In place of {name}, use {_EQUIVALENTS[name]}." for name in names)
            caller = function.__qualname__.removesuffix(".__init__")
            raise ForeignArgumentError(f"{caller} has no parameter {names[0]!r}. {advice}")
        return function(*args, **kwargs)

    return wrapper
