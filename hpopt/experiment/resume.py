"""Comparison of an experiment with the run that is stored in its directory.

An experiment may *extend* the stored run, with a larger budget or with other models and tuners.
The results of a model or tuner that it omits stay in the store, but not in the outputs.
"""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

from hpopt.errors import HpoptError
from hpopt.experiment.dataset_runner import UNTUNED
from hpopt.experiment.loading import ExperimentPlan
from hpopt.experiment.schedule import PlannedSearch
from hpopt.experiment.splits import FOLDS_VERSION
from hpopt.search import Budget
from hpopt.store import runs
from hpopt.store.database import Database
from hpopt.store.fingerprint_comparison import list_differences
from hpopt.store.records import RunRecord
from hpopt.utils.json_conversion import to_json

_FOLDS_VERSION_KEY = "folds_version"
_LARGER_BUDGET_KEY = "has_larger_budget"
_BUDGET_LIMITS = ("evaluations", "seconds", "patience")


def read_folds_version(run_directory: Path) -> int:
    """Return the version of the fold algorithm that the run in `run_directory` must use."""
    with suppress(HpoptError), Database(run_directory, write=False) as database:
        if database.has_scores():
            return database.get_metadata(_FOLDS_VERSION_KEY) or 1
    return FOLDS_VERSION


def check_stored_run(
    database: Database,
    fingerprint: dict[str, Any],
    plan: ExperimentPlan,
    searches: list[PlannedSearch],
    folds_version: int,
) -> None:
    """Record `fingerprint` if it equals or extends the stored one, or else raise HpoptError."""
    fingerprint = json.loads(to_json(fingerprint))
    stored = database.get_metadata("identity")
    defaults = {
        ".".join((*tuner.key_path, name)): value
        for tuner in plan.tuners
        for name, value in tuner.default_options.items()
    }
    ignored: list[str] = []
    if stored and database.has_scores():
        merged = {}
        for section in ("models", "tuners"):
            merged[section] = stored[section] | fingerprint[section]
            new_names = fingerprint[section].keys() - stored[section].keys()
            ignored += [f"{section}.{name}" for name in new_names]
        fingerprint = stored | fingerprint | merged
        stored_budget = Budget(*(stored["budget"].get(name) for name in _BUDGET_LIMITS))
        if _is_budget_extension(stored_budget, searches):
            ignored += [f"budget.{name}" for name in _BUDGET_LIMITS]
            # This precedes the new fingerprint, so that a kill cannot lose the extension.
            if not list_differences(stored, fingerprint, defaults, ignored):
                database.set_metadata(_LARGER_BUDGET_KEY, True)
    database.check_fingerprint(fingerprint, defaults, ignored)
    database.set_metadata(_FOLDS_VERSION_KEY, folds_version)


def apply_larger_budget(database: Database) -> bool:
    """Mark the searches as unfinished if the budget has grown, and return whether it has."""
    if not database.get_metadata(_LARGER_BUDGET_KEY):
        return False
    keys = runs.read_search_keys(database)
    runs.reopen_searches(database, (i for i, (*_, tuner) in enumerate(keys) if tuner != UNTUNED))
    database.set_metadata(_LARGER_BUDGET_KEY, False)
    return True


def _is_budget_extension(stored: Budget, searches: list[PlannedSearch]) -> bool:
    """Return whether the budget differs from `stored`, and ends no search earlier."""
    current = searches[0].runner.budget
    if current == stored:
        return False
    has_more_evaluations = False
    for search in searches:
        if search.tuner is not None and search.split_index == 0:
            stored_limit = _compute_evaluation_limit(search, stored)
            current_limit = _compute_evaluation_limit(search, current)
            if current_limit < stored_limit:
                return False
            has_more_evaluations |= current_limit > stored_limit
    # A new limit on seconds or patience may accompany more evaluations.
    limits = [(stored.max_seconds, current.max_seconds), (stored.patience, current.patience)]
    return all(
        new is None or (has_more_evaluations if old is None else new >= old) for old, new in limits
    )


def _compute_evaluation_limit(search: PlannedSearch, budget: Budget) -> float:
    assert search.tuner is not None
    space = search.model.build_space(search.runner.data.dataset)
    tuner = search.runner.bind_tuner(search.model, search.tuner.tuner)
    with suppress(HpoptError):  # too many evaluations
        return search.model.count_max_trials(space, tuner, budget) or math.inf
    return math.inf


def assign_storage_indices(
    database: Database, searches: list[PlannedSearch]
) -> dict[int, PlannedSearch]:
    """Map each search to its index in the store. A new search gets the next unused index."""
    keys = runs.read_search_keys(database)
    if not keys and (stored_plan := runs.read_plan(database)):
        keys = _list_format_1_keys(stored_plan, database.get_metadata("identity")["models"])
    indices = {key: index for index, key in enumerate(keys)}
    by_index = {indices.setdefault(search.key, len(indices)): search for search in searches}
    runs.write_search_keys(database, list(indices))
    return by_index


def _list_format_1_keys(run: RunRecord, entries: dict[str, Any]) -> list[runs.SearchKey]:
    """Reconstruct the order of the searches, which format 1 did not store."""
    tuner_names = [tuner.name for tuner in run.tuners if tuner.name != UNTUNED]
    keys = []
    for split in run.splits:
        for model in run.models:
            entry = entries[model.group_name or model.name]
            if split.repeat < (entry.get("repeats") or math.inf):
                names = tuner_names if entry.get("tune", True) else [UNTUNED]
                keys += [(split.data, split.number, model.name, name) for name in names]
    return keys
