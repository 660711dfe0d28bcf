"""One search's trials in a database."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace

from hpopt.errors import HpoptError
from hpopt.store.database import Database
from hpopt.store.record_codec import decode_record
from hpopt.trials import PendingTrial, Trial
from hpopt.utils.json_conversion import to_json

_TRIAL_FIELDS = {
    "params": "params",
    "score": "score",
    "seconds": "seconds",
    "elapsed": "elapsed",
    "error": "error",
    "converged": "converged",
    "folds": "folds",
    "fit_path": "fit_path",
    "pruned_score": "pruned_score",
    "error_type": "error_type",
}
"""From stored keys, which never change, to the fields of `Trial`."""


type BudgetLimits = tuple[int | None, float | None, int | None]


@dataclass(frozen=True)
class Stage:
    """The part of a search that ran under one budget."""

    budget: BudgetLimits
    """max_evals, max_seconds and patience."""
    end: int | None = None
    """The number of the next stage's first trial, or None for the last stage."""


class TrialStorage:
    """A search resumes by proposing its candidates again and loading the finished ones."""

    def __init__(self, database: Database, search_index: int) -> None:
        self._database = database
        self._search_index = search_index
        self._stored = load_trials(database, search_index)
        self.stored_end = max(self._stored, default=-1) + 1
        """One more than the highest trial number that was stored when the search resumed."""
        self._format_1_identity = database.get_metadata("format_1_identity")
        self._stages_key = f"stages:{search_index}"
        self._stored_stages = self._load_stages() if self._stored else []

    @property
    def is_format_1(self) -> bool:
        """Whether the run began in format 1, and so is replayed with that release's defaults."""
        return self._format_1_identity is not None

    def update_stages(self, budget: BudgetLimits, max_evals: int) -> list[Stage]:
        """Return the stages to run, appending one if `budget` is not that of the stored search."""
        if len(self._stored) > max_evals:
            raise HpoptError(
                f"Cannot resume the search in '{self._database.directory}': it has "
                f"{len(self._stored):,} trials, and max_evals is {max_evals:,}. "
                "Raise max_evals, or use another directory."
            )
        stages = self._stored_stages
        if stages and stages[-1].budget == budget:
            return stages
        end = self.stored_end
        stages, last = stages[:-1], stages[-1:]
        if last and not (stages and stages[-1].end == end):  # it has trials of its own
            stages.append(replace(last[0], end=end))
        stages.append(Stage(budget))
        with self._open_database() as database:
            entries = [{"budget": stage.budget, "end": stage.end} for stage in stages]
            database.set_metadata(self._stages_key, entries)
        return stages

    def load_matching_trials(self, batch: Sequence[PendingTrial]) -> list[Trial]:
        """Return the stored trials of `batch`, or raise if one has other parameters."""
        trials = []
        for pending in batch:
            if (trial := self._stored.pop(pending.number, None)) is None:
                continue
            if to_json(trial.params) != to_json(pending.params):
                raise HpoptError(
                    f"Cannot resume the search in '{self._database.directory}': "
                    f"trial {trial.number} is stored with {trial.params}, but the tuner now "
                    f"proposes {pending.params}. The space, initial_params, the tuner or a library "
                    "has changed. Use another directory, or delete this one."
                )
            trials.append(replace(trial, params=pending.params))
        return trials

    def save_trials(self, trials: Sequence[Trial]) -> None:
        """Store all of `trials` or none."""
        rows = [(self._search_index, trial.number, _encode_trial(trial)) for trial in trials]
        with self._open_database() as database:
            database.write("INSERT INTO trials VALUES (?, ?, ?)", rows)

    def _open_database(self) -> AbstractContextManager[Database]:
        return nullcontext(self._database)

    def _load_stages(self) -> list[Stage]:
        entries = self._database.get_metadata(self._stages_key)
        with self._database.translate_decoding_errors("a search's budget"):
            if entries is None and (identity := self._format_1_identity):
                # An experiment's keys, or else those of SearchCV.
                limits = identity.get("budget") or {}
                max_evals = limits.get("evaluations", identity.get("max_evals"))
                max_seconds = limits.get("seconds", identity.get("max_seconds"))
                return [Stage((max_evals, max_seconds, (limits or identity).get("patience")))]
            return [decode_record(Stage, entry) for entry in entries or ()]


class DetachedTrialStorage(TrialStorage):
    """Locks its directory only during each write, for a caller that may never end its search."""

    def _open_database(self) -> AbstractContextManager[Database]:
        return Database(self._database.directory, write=True)


def load_trials(database: Database, search_index: int) -> dict[int, Trial]:
    """Return a search's stored trials by number, in order."""
    query = "SELECT number, json FROM trials WHERE search = ? ORDER BY number"
    rows = database.read(query, search_index)
    with database.translate_decoding_errors("a stored trial"):
        return {number: _decode_trial(number, text) for number, text in rows}


def _encode_trial(trial: Trial) -> str:
    return to_json({key: getattr(trial, name) for key, name in _TRIAL_FIELDS.items()})


def _decode_trial(number: int, text: str) -> Trial:
    stored = json.loads(text)
    fields = {name: stored[key] for key, name in _TRIAL_FIELDS.items() if key in stored}
    return decode_record(Trial, fields | {"number": number})
