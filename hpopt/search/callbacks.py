"""Notifications from a running search."""

from hpopt.trials import Trial


class SearchCallback:
    """No-op base class. `run_search` calls these methods in the caller's thread."""

    def on_compile(self) -> None:
        """A fast path is about to be compiled."""

    def on_trials(self, trials: list[Trial]) -> None:
        """`trials` have finished, or were loaded from storage."""

    def should_stop(self) -> bool:
        """Return True to end the search, once it has a score."""
        return False


class CallbackList(SearchCallback):
    """Forwards each notification to several callbacks."""

    def __init__(self, *callbacks: SearchCallback) -> None:
        self._callbacks = callbacks

    def on_compile(self) -> None:
        for callback in self._callbacks:
            callback.on_compile()

    def on_trials(self, trials: list[Trial]) -> None:
        for callback in self._callbacks:
            callback.on_trials(trials)

    def should_stop(self) -> bool:
        for callback in self._callbacks:  # noqa: SIM110, a generator is slower and this runs per trial
            if callback.should_stop():
                return True
        return False
