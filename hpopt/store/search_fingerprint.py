"""The fingerprint of a `SearchCV` store: everything that determines its trials but the budget."""

import logging
import pickle
from dataclasses import dataclass
from typing import Any

lazy import joblib

from hpopt.space import Space
from hpopt.store.database import Database
from hpopt.store.fingerprint import compute_fingerprint
from hpopt.store.fingerprint_comparison import DIGEST_PREFIX
from hpopt.trials import Params
from hpopt.tuners import make_tuner

logger = logging.getLogger(__name__)

_DEFAULTS = {"return_train_score": False}
_FORMAT_1_MARKER = "objects in the space"


@dataclass(frozen=True, kw_only=True)
class SearchInputs:
    """The arguments of a cross-validated search. `estimator` is an unfitted clone."""

    X: Any
    y: Any
    folds: Any
    fit_params: Params
    score_params: dict[str, Params]
    estimator: Any
    space: Space
    tuner: Any
    scoring: Any
    objective_metric: str | None
    error_score: Any
    trial_seconds: float | None
    return_train_score: bool
    seed: int


def check_search_fingerprint(database: Database, inputs: SearchInputs, **options: Any) -> None:
    """Raise HpoptError if `database` contains another search, and otherwise record this one.

    `options` are further JSON values to compare. Pass None for one that has its default value.
    """
    stored = database.get_metadata("identity") or {}
    fingerprint = _compute_search_fingerprint(inputs) | options
    if _FORMAT_1_MARKER in stored:
        _check_format_1_fingerprint(database, stored, inputs)
        database.set_metadata("identity", fingerprint)
    else:
        database.check_fingerprint(fingerprint, defaults=_DEFAULTS)


def _compute_search_fingerprint(inputs: SearchInputs) -> dict[str, Any]:
    values = {
        "data": {"X": inputs.X, "y": inputs.y},
        "fit_params": inputs.fit_params,
        "score_params": inputs.score_params,
        "estimator": inputs.estimator,
        "param_grid": inputs.space,
        "tuner": make_tuner(inputs.tuner),
        "scoring": inputs.scoring,
        "cv": inputs.folds,
    }
    # Without a named metric, the tuner follows the first one.
    has_metrics = isinstance(inputs.scoring, dict)
    first_metric = next(iter(inputs.scoring), None) if has_metrics else None
    return {name: compute_fingerprint(value) for name, value in values.items()} | {
        "refit": inputs.objective_metric or first_metric,
        "error_score": inputs.error_score,
        "trial_seconds": inputs.trial_seconds,
        "return_train_score": inputs.return_train_score,
        "seed": inputs.seed,
    }


def _check_format_1_fingerprint(
    database: Database, stored: dict[str, Any], inputs: SearchInputs
) -> None:
    """Compare the entries of a format-1 fingerprint that can still be recomputed.

    Format 1 has hashes of pickles. That of an estimator, a tuner or a scorer object changes with
    any release, so a mismatch proves nothing. `TrialStorage` still compares every candidate.
    """
    hashed_values = {
        "data": (inputs.X, inputs.y),
        "folds": inputs.folds,
        "fit parameters": (inputs.fit_params, inputs.score_params),
        "estimator": inputs.estimator,
        "tuner": inputs.tuner,
        "scoring": (inputs.scoring, inputs.objective_metric, inputs.error_score),
    }
    stable_names = {"data", "folds", "fit parameters"}
    stable_names |= {n for n in ("tuner", "scoring") if _has_only_names(getattr(inputs, n))}
    mismatches = [n for n, value in hashed_values.items() if _hash_pickle(value) != stored.get(n)]
    current = {
        "trial_seconds": inputs.trial_seconds,
        "return_train_score": inputs.return_train_score,
        "seed": inputs.seed,
        "space": inputs.space.describe(),
    }
    changed = {name: DIGEST_PREFIX for name in mismatches if name in stable_names}
    database.check_fingerprint(stored | current | changed)
    if unverified := sorted(set(mismatches) - stable_names):
        logger.warning(
            "The store %s was written by an earlier release, so its %s could not be verified.",
            database.directory,
            " and ".join(unverified),
        )


def _has_only_names(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    items = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(item, str | None) for item in items)


def _hash_pickle(value: Any) -> str | None:
    try:
        return str(joblib.hash(value))
    except pickle.PicklingError:  # a lambda
        return None
