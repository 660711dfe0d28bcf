"""Trials in the layout of `GridSearchCV.cv_results_`, and the warnings about them."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from hpopt.errors import HpoptError
from hpopt.evaluation.problem import Problem
from hpopt.search import History
from hpopt.trials import Trial, TrialState

_CALLER_STACK_LEVEL = 4  # above warn_about_trials, fit and the wrapper of with_callbacks


class InputTypeError(HpoptError, TypeError):
    """Every fit rejected the input's type, for which scikit-learn's API requires a TypeError."""


def build_cv_results(history: History, problem: Problem) -> dict[str, Any]:
    trials = history.trials
    n_folds = len(problem.folds)
    error_score = problem.error_score
    is_pruned = np.array([trial.state is TrialState.PRUNED for trial in trials])

    def build_table(name: str) -> np.ndarray:
        return np.array([trial.folds.get(name, [error_score] * n_folds) for trial in trials])

    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results |= _compute_mean_and_std(name, build_table(name))
    results |= _build_param_columns(trials)
    results["params"] = [trial.params for trial in trials]
    names = dict.fromkeys(name for trial in trials for name in trial.folds)
    metrics = [name.removeprefix("test_") for name in names if name.startswith("test_")]
    objective = problem.objective_metric if problem.objective_metric in metrics else metrics[0]
    for metric in metrics:
        for name in (f"test_{metric}", f"train_{metric}"):
            if name not in names:
                continue
            scores = build_table(name)
            results |= {f"split{fold}_{name}": scores[:, fold] for fold in range(n_folds)}
            results |= _compute_mean_and_std(name, scores)
            if name == f"test_{objective}":
                results[f"mean_{name}"][is_pruned] = _estimate_pruned_scores(history)
            if name.startswith("test_"):
                results[f"rank_{name}"] = _rank_trials(trials, results[f"mean_{name}"], error_score)
    if is_pruned.any():
        results["pruned"] = is_pruned
    return results


def _estimate_pruned_scores(history: History) -> np.ndarray:
    """Return the pruned trials' estimates, kept below the best score so that `argmax` is safe."""
    estimates = [trial.pruned_score for trial in history.trials if trial.pruned_score is not None]
    return np.minimum(estimates, np.nextafter(history.require_best().score, -np.inf))


def _rank_trials(trials: Sequence[Trial], means: np.ndarray, error_score: float) -> np.ndarray:
    means = np.nan_to_num(means, nan=-np.inf, neginf=-np.inf)
    if np.isfinite(error_score):  # it could otherwise rank a failed trial first
        means[[trial.state is TrialState.FAILED for trial in trials]] = -np.inf
    return rankdata(-means, method="min").astype(np.int32)


def _compute_mean_and_std(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    with np.errstate(invalid="ignore"):
        return {f"mean_{name}": table.mean(axis=1), f"std_{name}": table.std(axis=1)}


def _build_param_columns(trials: Sequence[Trial]) -> dict[str, np.ma.MaskedArray]:
    """Return one column per parameter, masked where a candidate lacks it."""
    columns = {}
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        values = {i: trial.params[name] for i, trial in enumerate(trials) if name in trial.params}
        is_numeric = all(isinstance(value, int | float | np.number) for value in values.values())
        data = np.zeros(len(trials), np.array([*values.values()]).dtype if is_numeric else object)
        mask = np.ones(len(trials), bool)
        for index, value in values.items():
            data[index] = value
            mask[index] = False
        columns[f"param_{name}"] = np.ma.MaskedArray(data, mask)
    return columns


def require_best_trial(history: History, fit_param_names: list[str]) -> None:
    try:
        history.require_best()
    except HpoptError as error:
        is_type_error = all(trial.error_type == "TypeError" for trial in history.trials)
        hint = f"\nfit also received: {', '.join(fit_param_names)}." if fit_param_names else ""
        raise (InputTypeError if is_type_error else HpoptError)(f"{error}{hint}") from None


def warn_about_trials(history: History) -> None:
    """Issue each estimator warning once, and one each for failed and for unconverged trials."""
    for category, text in history.warnings:
        warnings.warn(text, category, stacklevel=_CALLER_STACK_LEVEL)
    if message := history.describe_failures():
        warnings.warn(message, FitFailedWarning, stacklevel=_CALLER_STACK_LEVEL)
    if count := sum(not trial.converged for trial in history.trials):
        message = f"{count} of {len(history.trials)} trials did not converge: see history_.trials."
        warnings.warn(message, ConvergenceWarning, stacklevel=_CALLER_STACK_LEVEL)
