"""Objectives on which tuners are compared, and a common way to run hpopt and Optuna on them."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np
lazy import cocoex
lazy import optuna

import hpopt
from hpopt.trials import Params

OPTUNA_SAMPLERS = {"TPE": "TPESampler", "GPSampler": "GPSampler"}

_cache = joblib.Memory(os.environ.get("HPOPT_BENCHMARK_CACHE"), verbose=0)


@dataclass(frozen=True)
class Problem:
    name: str
    space: dict[str, Any]
    objective: Callable[[Params], float]
    sorted_scores: np.ndarray | None = None
    """The scores of all candidates, if the problem is tabulated."""

    def compute_rarity(self, score: float) -> float:
        """Return N such that 1 in N of the candidates scores at least `score`."""
        assert self.sorted_scores is not None
        n_candidates = len(self.sorted_scores)
        return n_candidates / (n_candidates - int(np.searchsorted(self.sorted_scores, score)))


def load_tabulated_problem(path: Path) -> Problem:
    """Load an .npz file whose array `score` has one axis for each hyperparameter."""
    table = np.load(path)["score"]
    space = {
        f"x{axis}": [False, True] if length == 2 else hpopt.Integer(0, length - 1)
        for axis, length in enumerate(table.shape)
    }

    def get_score(params: Params) -> float:
        return float(table[tuple(int(params[name]) for name in space)])

    return Problem(path.stem, space, get_score, np.sort(table, axis=None))


def iter_bbob_problems(n_dimensions: int, instance: int) -> Iterator[Problem]:
    """Yield the 24 BBOB functions, negated."""
    space = {f"x{axis}": hpopt.Real(-5, 5) for axis in range(n_dimensions)}
    for index in range(1, 25):
        function = cocoex.BareProblem("bbob", index, n_dimensions, instance)

        def compute_score(params: Params, function: Any = function) -> float:
            return -float(function([params[name] for name in space]))

        yield Problem(f"f{index}-d{n_dimensions}-i{instance}", space, compute_score)


def run_study(
    sampler: str,
    space: dict[str, Any],
    objective: Callable[[Params], float],
    n_trials: int,
    seed: int,
) -> optuna.Study:
    """Maximize `objective` over an hpopt space, with one of `optuna.samplers`."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed)
    )
    study.optimize(
        lambda trial: objective({name: _suggest_value(trial, name, space[name]) for name in space}),
        n_trials,
    )
    return study


def _suggest_value(trial: optuna.Trial, name: str, dimension: Any) -> Any:
    match dimension:
        case hpopt.Log2(low=low, high=high):
            return trial.suggest_float(name, 2.0**low, 2.0**high, log=True)
        case hpopt.Real(low=low, high=high, log=log):
            return trial.suggest_float(name, low, high, log=log)
        case hpopt.Integer(low=low, high=high, log=log):
            return trial.suggest_int(name, low, high, log=log)
    return trial.suggest_categorical(name, dimension)


@_cache.cache(ignore=["problem"])
def _run_cached_study(
    problem_name: str, sampler: str, n_trials: int, seed: int, problem: Problem
) -> list[tuple[float, Params]]:
    study = run_study(sampler, problem.space, problem.objective, n_trials, seed)
    return [(trial.values[0], trial.params) for trial in study.trials]


def find_best_trials(
    problem: Problem, method: str, budgets: list[int], seed: int
) -> list[tuple[float, Params]]:
    """Return the best score and its parameters for each budget.

    Optuna's samplers ignore the budget, so prefixes of one study serve all budgets. Studies are
    cached in the directory HPOPT_BENCHMARK_CACHE, if that variable is set.
    """
    if method in OPTUNA_SAMPLERS:
        trials = _run_cached_study(
            problem.name, OPTUNA_SAMPLERS[method], max(budgets), seed, problem
        )
        return [max(trials[:budget], key=lambda trial: trial[0]) for budget in budgets]
    results = [
        hpopt.maximize(
            problem.objective, problem.space, tuner=method, max_evals=budget, random_state=seed
        )
        for budget in budgets
    ]
    return [(result.best_score, result.best_params) for result in results]


def format_mean_and_error(values: np.ndarray, digits: int = 2) -> str:
    """Format the mean of `values` and its standard error."""
    error = values.std(ddof=1) / np.sqrt(values.size)
    return f"{values.mean():+.{digits}f} ± {error:.{digits}f}"
