"""Trial efficiency and cost of the default tuner, against Optuna's samplers and random search."""

import importlib.util
import time
from collections.abc import Iterable
from functools import partial
from itertools import product
from typing import Any

import joblib
import numpy as np
from sklearn.model_selection import StratifiedKFold, train_test_split
lazy import lightgbm

import hpopt
from benchmarks.harness import Options, format_status, print_ratio, print_row
from benchmarks.tuners_problems import (
    Problem,
    find_best_trials,
    format_mean_and_error,
    iter_bbob_problems,
    load_tabulated_problem,
    run_study,
)
from hpopt.trials import Params

BOOSTING_SPACE = {
    "learning_rate": hpopt.Real(0.01, 1, log=True),
    "num_leaves": hpopt.Integer(2, 64, log=True),
    "min_child_samples": hpopt.Integer(2, 100, log=True),
    "colsample_bytree": hpopt.Real(0.1, 1),
    "reg_lambda": hpopt.Real(1e-3, 100, log=True),
}
BOOSTING_ROUNDS = 50
BOOSTING_TRAIN_SIZE = 600


def _has_gp_sampler() -> bool:
    return importlib.util.find_spec("torch") is not None


def _load_tabulated_problems(options: Options) -> list[Problem]:
    problems = [
        load_tabulated_problem(path) for path in options.data_paths if path.suffix == ".npz"
    ]
    return [problem for problem in problems if options.is_selected(problem.name)]


def _compute_best_scores(
    problem: Problem, method: str, budgets: list[int], seeds: Iterable[int]
) -> np.ndarray:
    """Return the best scores, of shape (n_seeds, n_budgets)."""
    trials = [find_best_trials(problem, method, budgets, seed) for seed in seeds]
    return np.array([[score for score, _ in seed_trials] for seed_trials in trials])


def compare_on_tables(options: Options) -> None:
    """Rank of the best trial, as "1 in N", on the tabulated searches (.npz) in --data."""
    problems = _load_tabulated_problems(options)
    if not problems:
        print("Skipped: --data has no .npz file.")
        return
    budgets = {"auto": [17, 25, 33, 50], "TPE": [25, 50, 100], "random": [25, 50]}
    if _has_gp_sampler():
        budgets["GPSampler"] = [25, 50]
    log_ranks: dict[tuple[str, int], np.ndarray] = {}
    print_row("Method", "Trials", *(problem.name for problem in problems), "Geometric mean")
    for method, method_budgets in budgets.items():
        ranks = [
            np.vectorize(problem.compute_rarity)(
                _compute_best_scores(problem, method, method_budgets, options.seeds)
            )
            for problem in problems
        ]
        for index, budget in enumerate(method_budgets):
            values = log_ranks[method, budget] = np.log(ranks)[:, :, index]
            means = np.exp([*values.mean(axis=1), values.mean()])
            print_row(method, budget, *(f"{mean:,.0f}" for mean in means))
    for budget, peer, peer_budget in [
        (25, "TPE", 50),
        (50, "TPE", 100),
        (25, "GPSampler", 25),
        (50, "GPSampler", 50),
    ]:
        if peer in budgets:
            differences = log_ranks["auto", budget] - log_ranks[peer, peer_budget]
            ratio = np.exp(differences.mean())
            error = np.exp(differences.std(ddof=1) / np.sqrt(differences.size))
            label = f"auto at {budget} over {peer} at {peer_budget}"
            note = f"standard error: a factor of {error:.2f}"
            print_row(label, f"{ratio:.2f}×", format_status("1×", ratio >= 1), note)


def _list_bbob_runs(n_dimensions: int, seeds: range) -> list[tuple[Problem, int]]:
    """Pair each seed with its own instance of every fifth function, in rotation."""
    return [
        (problem, seed)
        for seed in seeds
        for problem in list(iter_bbob_problems(n_dimensions, instance=11 + seed))[seed % 5 :: 5]
    ]


def compare_on_bbob(options: Options) -> None:
    """Percentage of BBOB runs in which auto ends better than TPE. A tie counts half."""
    cases = [(25, 25), (50, 50), (25, 50), (50, 100)]
    print_row("Dimensions", *(f"auto at {ours}, TPE at {peer}" for ours, peer in cases))
    for n_dimensions in (3, 5, 10):
        if not options.is_selected(f"{n_dimensions}-D"):
            continue
        wins = []
        for problem, seed in _list_bbob_runs(n_dimensions, options.seeds):
            scores = {}
            for method, budgets in (("auto", [25, 50]), ("TPE", [25, 50, 100])):
                trials = find_best_trials(problem, method, budgets, seed)
                for budget, (score, _) in zip(budgets, trials, strict=True):
                    scores[method, budget] = score
            wins.append(
                [np.sign(scores["auto", ours] - scores["TPE", peer]) for ours, peer in cases]
            )
        print_row(n_dimensions, *(f"{50 + 50 * mean:.0f}%" for mean in np.mean(wins, axis=0)))


def compare_across_budgets(options: Options) -> None:
    """Percentage of runs in which auto ends better than random search. A tie counts half."""
    budgets = [10, 15, 25, 50, 100, 200]
    suites = {f"BBOB {n}-D": _list_bbob_runs(n, options.seeds) for n in (2, 4, 10)}
    suites["Tables"] = list(product(_load_tabulated_problems(options), options.seeds))
    print_row("Problems", *budgets, "")
    for name, runs in suites.items():
        if runs and options.is_selected(name):
            differences = [
                _compute_best_scores(problem, "auto", budgets, [seed])
                - _compute_best_scores(problem, "random", budgets, [seed])
                for problem, seed in runs
            ]
            percentages = 50 + 50 * np.sign(differences).mean(axis=(0, 1))
            status = format_status("50%", percentages.min() >= 50)
            print_row(name, *(f"{percentage:.0f}%" for percentage in percentages), status)


def _score_booster(
    X: np.ndarray, y: np.ndarray, splits: list[Any], params: Params
) -> tuple[float, float]:
    """Return LightGBM's mean negative log loss and accuracy over `splits`, for a binary target."""
    params = params | {"objective": "binary", "num_threads": 1, "verbose": -1, "max_bin": 63}
    scores = []
    for train, test in splits:
        booster = lightgbm.train(params, lightgbm.Dataset(X[train], y[train]), BOOSTING_ROUNDS)
        probabilities = np.asarray(booster.predict(X[test])).clip(1e-9, 1 - 1e-9)
        likelihoods = np.where(y[test], probabilities, 1 - probabilities)
        scores.append([np.log(likelihoods).mean(), (likelihoods > 0.5).mean()])
    negative_log_loss, accuracy = np.mean(scores, axis=0)
    return negative_log_loss, accuracy


def _make_boosting_problem(X: np.ndarray, y: np.ndarray, seed: int) -> Problem:
    folds = list(StratifiedKFold(3, shuffle=True, random_state=seed).split(X, y))
    name = f"lightgbm-{joblib.hash((X, y, folds, BOOSTING_SPACE, BOOSTING_ROUNDS))}"
    return Problem(name, BOOSTING_SPACE, lambda params: _score_booster(X, y, folds, params)[0])


def compare_on_boosting(options: Options) -> None:
    """LightGBM with five ranges, tuned for log loss on up to 600 samples of each binary set."""
    budgets = {"auto": [25, 50], "TPE": [25, 50, 100]}
    print_row("Set", "Method", "Trials", "Tuning loss", "Held-out loss", "Held-out accuracy")
    for name, (X, labels) in options.iter_datasets(max_samples=20_000):
        classes, y = np.unique(labels, return_inverse=True)
        if len(classes) != 2:
            continue
        results: dict[tuple[str, int], list[list[float]]] = {}
        for seed, method in product(options.seeds, budgets):
            train_size = min(BOOSTING_TRAIN_SIZE, len(y) // 2)
            train, test = train_test_split(
                np.arange(len(y)), train_size=train_size, stratify=y, random_state=seed
            )
            problem = _make_boosting_problem(X[train], y[train], seed)
            trials = find_best_trials(problem, method, budgets[method], seed)
            for budget, (score, params) in zip(budgets[method], trials, strict=True):
                test_score, accuracy = _score_booster(X, y, [(train, test)], params)
                results.setdefault((method, budget), []).append([-score, -test_score, accuracy])
        for (method, budget), rows in results.items():
            print_row(name, method, budget, *(f"{mean:.4f}" for mean in np.mean(rows, axis=0)))
        for budget in budgets["auto"]:
            differences = np.subtract(results["auto", budget], results["TPE", 2 * budget])
            cells = map(partial(format_mean_and_error, digits=4), differences.T)
            print_row(name, "auto minus TPE", f"{budget} and {2 * budget}", *cells)


def measure_gp_cost(options: Options) -> None:
    """Time per trial on a 5-D function, against GPSampler and as the search grows."""
    problem = list(iter_bbob_problems(5, instance=1))[14]  # Rotated Rastrigin.

    def time_gp(n_trials: int) -> float:
        start = time.perf_counter()
        hpopt.maximize(
            problem.objective, problem.space, tuner="gp", max_evals=n_trials, random_state=0
        )
        return (time.perf_counter() - start) / n_trials

    time_gp(20)  # Imports SciPy.
    if _has_gp_sampler():
        run_study("GPSampler", problem.space, problem.objective, 12, 0)  # Imports PyTorch.
        start = time.perf_counter()
        run_study("GPSampler", problem.space, problem.objective, 100, 0)
        peer_seconds = (time.perf_counter() - start) / 100
        print_ratio("gp against GPSampler, per trial of 100", time_gp(100), peer_seconds, 3)
    for n_trials in (100, 200, 500, 1000, 2000):
        print_row(f"gp, per trial of {n_trials:,}", f"{1000 * time_gp(n_trials):.2f} ms")
