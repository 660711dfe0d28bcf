"""Optimization of any function."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from hpopt.errors import HpoptError
from hpopt.evaluation.dask_executor import DaskConnection
from hpopt.evaluation.objective import ObjectiveProblem
from hpopt.evaluation.resources import Resources
from hpopt.search import Budget, SearchCallback, SearchOptions, check_search, run_search
from hpopt.search.callbacks import CallbackList
from hpopt.search.foreign_arguments import reject_foreign_arguments
from hpopt.search.optimizer import compute_objective_fingerprint, create_rng
from hpopt.search.progress import ProgressBar
from hpopt.search.result import Result
from hpopt.space import Space
from hpopt.store.database import Database
from hpopt.store.fingerprint import compute_fingerprint
from hpopt.store.trial_storage import TrialStorage
from hpopt.trials import Params, Trial
from hpopt.tuners import Tuner, make_tuner
from hpopt.utils.validation import check_parameter

Objective = Callable[[Params], float]

_PROGRAMMING_ERRORS = {
    "AttributeError",
    "ImportError",
    "KeyError",
    "ModuleNotFoundError",
    "NameError",
    "TypeError",
    "UnboundLocalError",
}
_MAX_INITIAL_PROGRAMMING_ERRORS = 8
_MAX_INITIAL_FAILURES = 25  # higher, because part of a space may be infeasible


@reject_foreign_arguments
def maximize(
    objective: Objective,
    space: Any,
    *,
    tuner: str | Tuner = "auto",
    max_evals: int | None = None,
    max_seconds: float | None = None,
    patience: int | None = None,
    initial_params: Sequence[Params] | None = None,
    random_state: int | np.random.Generator | None = None,
    n_jobs: int | None = None,
    trial_seconds: float | None = None,
    store: str | Path | None = None,
    client: Any = None,
    verbose: int = 0,
) -> Result:
    """Search for the parameters that give `objective` its highest value.

    Parameters
    ----------
    objective : callable
        Takes a dict of parameters and returns a number. A call that raises or returns NaN is a
        failed trial, and there is one warning for all of them.
    space : dict or list of dicts
        Each parameter's dimension, list, SciPy distribution or fixed value.
    tuner : str or Tuner, default="auto"
    max_evals : int, optional
        The most distinct candidates to evaluate.
    max_seconds : float, optional
        No call starts after this time, but one that is running is not interrupted.
    patience : int, optional
        Stop after this many consecutive evaluations without a better value.
    initial_params : list of dict, optional
        Candidates to try first.
    random_state : int or numpy.random.Generator, optional
        With a `store`, the default is 0.
    n_jobs : int, optional
        The number of worker processes, or -1 for one per core. It does not change the trials.
    trial_seconds : float, optional
        Kill a call that takes longer than this, and fail its trial.
    store : path, optional
        A directory that stores trials as they finish. The same call resumes from it, and one with
        a larger budget extends it.
    client : distributed.Client, optional
        Run on a Dask cluster.
    verbose : int, default=0
        1 shows a progress bar, and 2 adds a line per trial.

    Returns
    -------
    Result
        With `best_params`, `best_score`, `trials`, `method` and `stop_reason`.

    Raises
    ------
    HpoptError
        If all trials fail, or if the first few all raise the same exception.
    KeyboardInterrupt
        On Ctrl-C. Its `history` attribute has the trials that had finished.

    Examples
    --------
    >>> maximize(lambda p: -abs(p["x"] - 2), {"x": [1, 2, 3]}).best_params
    {'x': 2}
    """
    return _optimize_objective("maximize", SimpleNamespace(**locals()))


@reject_foreign_arguments
def minimize(
    objective: Objective,
    space: Any,
    *,
    tuner: str | Tuner = "auto",
    max_evals: int | None = None,
    max_seconds: float | None = None,
    patience: int | None = None,
    initial_params: Sequence[Params] | None = None,
    random_state: int | np.random.Generator | None = None,
    n_jobs: int | None = None,
    trial_seconds: float | None = None,
    store: str | Path | None = None,
    client: Any = None,
    verbose: int = 0,
) -> Result:
    """Search for the parameters that give `objective` its lowest value. See `maximize`."""
    return _optimize_objective("minimize", SimpleNamespace(**locals()))


def _optimize_objective(direction: str, args: SimpleNamespace) -> Result:
    """Run the search that `args`, the arguments of `maximize` or `minimize`, describe."""
    objective, store = args.objective, args.store
    check_parameter("objective", objective, callable(objective), "a function")
    space = Space(args.space)
    cluster = None if args.client is None else DaskConnection(args.client)
    rng = create_rng(args.random_state, is_stored=store is not None)
    options = SearchOptions(
        make_tuner(args.tuner),
        Budget(args.max_evals, args.max_seconds, args.patience),
        rng,
        Resources(args.n_jobs, cluster=cluster),
        args.trial_seconds,
        direction,
        args.initial_params,
    )
    planned_count = check_search(space, options.tuner, options.budget)
    sign = 1 if direction == "maximize" else -1
    with ExitStack() as stack:
        storage = None
        if store is not None:
            database = stack.enter_context(Database(Path(store), write=True))
            fingerprint = compute_objective_fingerprint(space, direction, options.tuner, rng)
            fingerprint["objective"] = compute_fingerprint(objective)
            database.check_fingerprint(fingerprint | {"trial_seconds": options.trial_seconds})
            storage = TrialStorage(database, 0)
        progress = ProgressBar(args.verbose, planned_count, args.max_seconds, sign)
        callback = CallbackList(stack.enter_context(progress), _FailureMonitor())
        history = run_search(ObjectiveProblem(objective), space, options, storage, callback)
    result = Result.from_history(history, space, direction)
    if message := history.describe_failures():
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return result


class _FailureMonitor(SearchCallback):
    """Ends a search whose first trials all raise the same exception with the same message."""

    def __init__(self) -> None:
        self._errors: set[str | None] = set()
        self._count = 0

    def on_trials(self, trials: list[Trial]) -> None:
        if None in self._errors or len(self._errors) > 1:
            return
        self._errors.update(trial.error if trial.error_type else None for trial in trials)
        self._count += len(trials)
        is_programming_error = trials[0].error_type in _PROGRAMMING_ERRORS
        limit = _MAX_INITIAL_PROGRAMMING_ERRORS if is_programming_error else _MAX_INITIAL_FAILURES
        if self._count >= limit and len(self._errors) == 1 and None not in self._errors:
            remedy = (
                "It receives one dict of parameters, and must return one number."
                if is_programming_error
                else "If those candidates are infeasible, return NaN for them."
            )
            raise HpoptError(
                f"The first {self._count} calls of the objective all raised {trials[0].error}\n"
                f"{remedy} For the traceback, call it with {trials[0].params!r:.300}."
            )
