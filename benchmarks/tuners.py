"""Scores and overhead of the tuners on SVM searches."""

import time
from functools import partial
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import hpopt
from benchmarks.harness import Options, print_mean_ratio, print_ratio, print_row, time_interleaved
from benchmarks.tuners_problems import format_mean_and_error, run_study
from hpopt.trials import Params

MAX_SAMPLES = 1000
SPACE = {"svc__C": hpopt.Log2(-5, 16), "svc__gamma": hpopt.Log2(-15, 3)}
SPACE_2D = {"x": hpopt.Real(-1, 1), "y": hpopt.Real(-1, 1)}
N_INFORMATIVE, N_FEATURES = 4, 40


def _make_pipeline(*selectors: tuple[str, Any]) -> Pipeline:
    return Pipeline([("scale", MinMaxScaler((-1, 1))), *selectors, ("svc", SVC())])


def _make_folds(seed: int) -> StratifiedKFold:
    return StratifiedKFold(5, shuffle=True, random_state=seed)


def _fit_search_cv(X: np.ndarray, y: np.ndarray, seed: int, **search_options: Any) -> Any:
    search_options = {"estimator": _make_pipeline(), "param_grid": SPACE} | search_options
    return hpopt.SearchCV(**search_options, cv=_make_folds(seed), n_jobs=1, random_state=seed).fit(
        X, y
    )


def _fit_optuna(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[float, Pipeline]:
    def compute_score(params: Params) -> float:
        pipeline = _make_pipeline().set_params(**params)
        return cross_val_score(pipeline, X, y, cv=_make_folds(seed)).mean()

    study = run_study("TPESampler", SPACE, compute_score, 100, seed)
    return study.best_value, _make_pipeline().set_params(**study.best_params).fit(X, y)


def compare_with_optuna(options: Options) -> None:
    """The default SearchCV against 100 TPE trials, on one core and three quarters of a set."""
    runs, ratios = [], []
    for name, (X, y) in options.iter_datasets(MAX_SAMPLES):
        for seed in options.seeds:
            X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
            timing, peer_timing = time_interleaved(
                partial(_fit_search_cv, X_train, y_train, seed),
                partial(_fit_optuna, X_train, y_train, seed),
                rounds=1,
            )
            search = timing.result
            peer_score, peer_model = peer_timing.result
            scores = [search.best_score_, peer_score]
            scores += [search.score(X_test, y_test), peer_model.score(X_test, y_test)]
            runs.append([timing.seconds, peer_timing.seconds, *(100 * score for score in scores)])
        mean = np.mean(runs[-len(options.seeds) :], axis=0)
        note = "tuning {:.2f} against {:.2f}, held-out {:.2f} against {:.2f}".format(*mean[2:])
        ratios.append(print_ratio(f"Default search, {name}", mean[0], mean[1], None, note))
    table = np.array(runs)
    tuning_gain = format_mean_and_error(table[:, 2] - table[:, 3])
    heldout_gain = format_mean_and_error(table[:, 4] - table[:, 5])
    note = f"points gained: tuning {tuning_gain}, held-out {heldout_gain}"
    print_mean_ratio("Default search", ratios, 20, note)


def compare_with_random_search(options: Options) -> None:
    """Mean tuning scores at 200 evaluations."""
    tuners = ["random", "ga", "pso", "zoom", "gp"]
    print_row("Set", *tuners)
    runs = []
    for name, (X, y) in options.iter_datasets(MAX_SAMPLES):
        for seed in options.seeds:
            searches = [
                _fit_search_cv(X, y, seed, tuner=t, max_evals=200, refit=False) for t in tuners
            ]
            runs.append([100 * search.best_score_ for search in searches])
        means = np.mean(runs[-len(options.seeds) :], axis=0)
        print_row(name, *(f"{mean:.2f}" for mean in means))
    scores = np.array(runs).T
    gains = [format_mean_and_error(values - scores[0]) for values in scores[1:]]
    print_row("Points above random", "", *gains)


def compare_feature_selection(options: Options) -> None:
    """Four informative columns among 40, with 200 rows to tune on and 2,000 held out."""
    subset_options = {
        "estimator": _make_pipeline(("keep", hpopt.ColumnSelector())),
        "param_grid": SPACE | {"keep__columns": hpopt.Subset(N_FEATURES)},
    }
    cases = {
        "all columns": {},
        "auto": subset_options,
        "ga-pso": subset_options | {"tuner": "ga-pso"},
    }
    print_row("Search", "Held-out", "Informative columns kept", "Noisy ones kept", "Seconds")
    for label, search_options in cases.items():
        runs = []
        for seed in options.seeds:
            X, y = make_classification(
                2200,
                N_FEATURES,
                n_informative=N_INFORMATIVE,
                n_redundant=0,
                shuffle=False,  # the informative columns come first
                random_state=100 + seed,
            )
            order = np.random.default_rng(seed).permutation(N_FEATURES)
            X_train, X_test, y_train, y_test = train_test_split(
                X[:, order], y, train_size=200, stratify=y, random_state=seed
            )
            start = time.perf_counter()
            search = _fit_search_cv(X_train, y_train, seed, **search_options)
            seconds = time.perf_counter() - start
            selected = order[list(search.best_params_.get("keep__columns", range(N_FEATURES)))]
            counts = (selected < N_INFORMATIVE).sum(), (selected >= N_INFORMATIVE).sum()
            runs.append([100 * search.score(X_test, y_test), *counts, seconds])
        print_row(label, *(f"{mean:.1f}" for mean in np.mean(runs, axis=0)))


def _compute_product(params: Params) -> float:
    return params["x"] * params["y"]


def run_maximize(tuner: str, n_trials: int) -> None:
    result = hpopt.maximize(
        _compute_product, SPACE_2D, tuner=tuner, max_evals=n_trials, random_state=0
    )
    if len(result.trials) != n_trials:
        raise RuntimeError(f"{tuner} stopped early: {result.stop_reason}")


def measure_overhead(options: Options) -> None:
    """The overhead of 2,000 trials, against Optuna's random sampler."""

    tuners = ["random", "auto", "ga", "pso"]
    peer, *timings = time_interleaved(
        partial(run_study, "RandomSampler", SPACE_2D, _compute_product, 2000, 0),
        *(partial(run_maximize, tuner, 2000) for tuner in tuners),
    )
    for tuner, timing in zip(tuners, timings, strict=True):
        print_ratio(f"maximize, 2,000 trials, {tuner}", timing.seconds, peer.seconds, 2)
