"""The callbacks that `SearchCV` attaches to its search."""

import warnings
from typing import Any, Self

from sklearn.exceptions import FitFailedWarning

from hpopt.search import SearchCallback
from hpopt.trials import Trial, TrialState

_FAILURE_WARNING_SECONDS = 5


class FailureWarningCallback(SearchCallback):
    """Warns once if a slow search has only failed trials, so that its user can stop it early."""

    def __init__(self) -> None:
        self._is_done = False

    def on_trials(self, trials: list[Trial]) -> None:
        self._is_done = self._is_done or any(t.state is not TrialState.FAILED for t in trials)
        if not self._is_done and trials[-1].elapsed > _FAILURE_WARNING_SECONDS:
            self._is_done = True
            message = f"Every trial so far has failed. The latest error: {trials[-1].error}"
            warnings.warn(message, FitFailedWarning, stacklevel=1)


class ContextCallback(SearchCallback):
    """A context manager for a "search" task with one "candidate-evaluation" subtask per trial.

    The search stops if a callback of `set_callbacks` returns True from `on_fit_task_end`.
    """

    def __init__(self, search: Any, parent_context: Any, planned_count: int | None) -> None:
        self._search = search
        self._context = parent_context.subcontext(task_name="search", max_subtasks=planned_count)
        self._has_callbacks = hasattr(search, "_skl_callbacks")
        self._is_stop_requested = False

    def __enter__(self) -> Self:
        self._context.call_on_fit_task_begin(estimator=self._search)
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if error_type is None:
            self._context.call_on_fit_task_end(estimator=self._search)

    def on_trials(self, trials: list[Trial]) -> None:
        for trial in trials if self._has_callbacks else ():
            context = self._context.subcontext(task_name="candidate-evaluation")
            context.trial = trial
            context.call_on_fit_task_begin(estimator=self._search)
            if context.call_on_fit_task_end(estimator=self._search):
                self._is_stop_requested = True

    def should_stop(self) -> bool:
        return self._is_stop_requested
