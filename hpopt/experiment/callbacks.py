"""Notifications from a running experiment."""

from hpopt.experiment.forecast import ExpectedSearch
from hpopt.store.records import SearchRecord
from hpopt.trials import Trial


class RunCallback:
    """No-op base class. Concurrent searches call these methods from several threads."""

    def on_message(self, text: str) -> None:
        """`text` is for the user, and should remain visible."""

    def on_stage(self, description: str) -> None:
        """A stage outside the searches has started or advanced."""

    def on_compile(self) -> None:
        """A fast path is about to be compiled."""

    def on_plan(
        self, scoring: str, searches: dict[int, ExpectedSearch], final_fit_count: float
    ) -> None:
        """The pending `searches` are known, by index.

        The stages after them take about as long as `final_fit_count` held-out scores.
        """

    def on_search_skip(self, search_index: int) -> None:
        """A pending search does not fit in the time limit."""

    def on_search_start(self, search_index: int, label: str) -> None:
        """A pending search has started."""

    def on_trials(self, search_index: int, trials: list[Trial]) -> None:
        """`trials` have finished, or were loaded from storage."""

    def on_search_end(self, search_index: int, record: SearchRecord) -> None:
        """A search has finished, and `record` is stored."""

    def on_final_fits(self, finished_count: int, job_count: int) -> None:
        """The fits that follow the searches have started or advanced."""
