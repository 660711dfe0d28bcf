"""The ask/tell interface to one search."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpopt.errors import HpoptError
from hpopt.search.budget import Budget
from hpopt.search.callbacks import SearchCallback
from hpopt.search.foreign_arguments import reject_foreign_arguments
from hpopt.search.result import Result
from hpopt.search.state import SearchState
from hpopt.space import Space
from hpopt.store.database import Database
from hpopt.store.fingerprint import compute_fingerprint
from hpopt.store.trial_storage import DetachedTrialStorage, TrialStorage
from hpopt.trials import Params, PendingTrial, Trial
from hpopt.tuners import Tuner, make_tuner
from hpopt.utils.validation import check_choice, check_parameter, is_integer


class Optimizer(SearchState):
    """A search whose caller evaluates the trials.

    Parameters
    ----------
    space : dict or list of dicts
        Each parameter's dimension, list, SciPy distribution or fixed value.
    direction : {"maximize", "minimize"}, default="maximize"
    tuner : str or Tuner, default="auto"
    max_evals, max_seconds, patience : optional
        As in `maximize`.
    initial_params : list of dict, optional
        Candidates to try first.
    random_state : int or numpy.random.Generator, optional
        With a `store`, the default is 0.
    store : path, optional
        A directory that stores each trial when it is told. An optimizer with the same arguments
        resumes from it, and one with a larger budget extends it.
    callback : SearchCallback, optional
        Receives the trials as they finish.

    Examples
    --------
    >>> optimizer = Optimizer({"x": [1, 2, 3]}, direction="minimize")
    >>> while trials := optimizer.ask():
    ...     for trial in trials:
    ...         optimizer.tell(trial.number, abs(trial.params["x"] - 2))
    >>> optimizer.get_result().best_params
    {'x': 2}
    """

    @reject_foreign_arguments
    def __init__(
        self,
        space: Any,
        direction: str = "maximize",
        *,
        tuner: str | Tuner = "auto",
        max_evals: int | None = None,
        max_seconds: float | None = None,
        patience: int | None = None,
        initial_params: Sequence[Params] | None = None,
        random_state: int | np.random.Generator | None = None,
        store: str | Path | TrialStorage | None = None,
        callback: SearchCallback | None = None,
    ) -> None:
        check_choice("direction", direction, ("maximize", "minimize"))
        space = space if isinstance(space, Space) else Space(space)
        tuner = make_tuner(tuner)
        budget = Budget(max_evals, max_seconds, patience)
        rng = create_rng(random_state, is_stored=store is not None)
        if store is not None and not isinstance(store, TrialStorage):
            with Database(Path(store), write=True) as database:
                database.check_fingerprint(
                    compute_objective_fingerprint(space, direction, tuner, rng)
                )
                store = DetachedTrialStorage(database, 0)
        self._direction = direction
        sign = 1 if direction == "maximize" else -1
        callback = callback or SearchCallback()
        super().__init__(space, tuner, budget, initial_params, rng, sign, store, callback)

    def ask(self) -> list[PendingTrial]:
        """Return the trials that need a score.

        They may be evaluated concurrently and told in any order. Until all are told, `ask` returns
        those that remain.

        Returns
        -------
        list of PendingTrial
            Each has a `number` and `params`. The list is empty once the search has ended.
        """
        pending = self.update_pending()
        if not pending and not self._is_finished:
            raise HpoptError(
                "This Optimizer cannot continue, because an earlier call of ask() was interrupted "
                "or raised. Its get_result() still works, and a new one resumes from its store."
            )
        return [PendingTrial(trial.number, dict(trial.params)) for trial in pending]

    def tell(self, number: int, score: float | None) -> None:
        """Record the score of a trial.

        Parameters
        ----------
        number : int
            The `number` of a trial from `ask`.
        score : float or None
            None or NaN marks the trial as failed.
        """
        if not is_integer(number) or number not in self._pending:
            raise HpoptError(
                f"number must be that of a pending trial (trial.number), got {number!r:.80}. "
                f"The pending numbers are {list(self._pending)!r:.80}."
            )
        try:
            value = math.nan if score is None else float(score)
        except TypeError, ValueError:
            check_parameter("score", score, False, "a number, or None for a failed trial")
        error = "The trial was told no score." if math.isnan(value) else None
        params = self._pending[number].params
        trial = Trial(params, value, elapsed=self.clock.elapsed, error=error, number=int(number))
        self.record_trials([trial])

    def get_result(self) -> Result:
        """Return the trials so far and the best of them.

        Returns
        -------
        Result
            As from `maximize`.
        """
        if not self._pending:
            self.update_pending()  # loads stored trials, and sets the stop reason at the end
        return Result.from_history(self.get_history(), self._space, self._direction)


def create_rng(random_state: Any, is_stored: bool) -> np.random.Generator:
    """Return a generator that is independent of the caller's."""
    if random_state is None and is_stored:
        random_state = 0  # a search resumes only with the seed that it started with
    try:
        return np.random.default_rng(copy.deepcopy(random_state))
    except TypeError, ValueError:
        check_parameter("random_state", random_state, False, "an integer >= 0 or a Generator")
        raise


def compute_objective_fingerprint(
    space: Space, direction: str, tuner: Tuner, rng: np.random.Generator
) -> dict[str, Any]:
    """Return what must not change for a stored search of a function to resume."""
    return {
        "space": compute_fingerprint(space),
        "direction": direction,
        "tuner": compute_fingerprint(tuner),
        "random_state": compute_fingerprint(copy.deepcopy(rng).integers(2**63, size=2)),
    }
