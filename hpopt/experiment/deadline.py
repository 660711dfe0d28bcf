"""The time limit of a whole command, and the stored record of the work that it cut short."""

import math
import time
from dataclasses import dataclass, field

from hpopt.store import runs
from hpopt.store.database import Database

REPORT_SECONDS = 2.0
_METADATA_KEY = "time_limit"
_SEARCH_FRACTION = 0.85
_OPTIONAL_STAGE_FRACTION = 0.95


@dataclass(frozen=True)
class Deadline:
    """A limit of `seconds` from `start`, a value of `time.monotonic`."""

    seconds: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def is_limited(self) -> bool:
        return self.seconds < math.inf

    def get_elapsed_seconds(self) -> float:
        return time.monotonic() - self.start

    def get_remaining_seconds(self, fraction: float = 1.0) -> float:
        """Return the time until `fraction` of the limit has passed."""
        return fraction * self.seconds - self.get_elapsed_seconds()

    def get_search_seconds(self) -> float:
        """Return the time that remains for the searches, their held-out fits and the final fit."""
        return self.get_remaining_seconds(_SEARCH_FRACTION) - REPORT_SECONDS

    def get_optional_seconds(self) -> float:
        """Return the time that remains for the baselines and the importances."""
        return self.get_remaining_seconds(_OPTIONAL_STAGE_FRACTION) - REPORT_SECONDS


def record_truncation(database: Database, deadline: Deadline, search_indices: list[int]) -> None:
    """Record that `deadline` stopped these searches or, if there are none, skipped a stage."""
    stored = database.get_metadata(_METADATA_KEY) or {"searches": []}
    indices = sorted({*stored["searches"], *search_indices})
    database.set_metadata(_METADATA_KEY, {"seconds": deadline.seconds, "searches": indices})


def is_deadline_extended(database: Database, deadline: Deadline) -> bool:
    """Return whether a shorter time limit than `deadline` left work undone."""
    stored = database.get_metadata(_METADATA_KEY)
    return bool(stored) and deadline.seconds > stored["seconds"]


def reopen_truncated_searches(database: Database) -> None:
    runs.reopen_searches(database, database.get_metadata(_METADATA_KEY)["searches"])
    database.set_metadata(_METADATA_KEY, None)
