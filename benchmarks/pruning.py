"""The default search, with its pruner, against Optuna and against itself without pruning."""

import math
import statistics
import time
import warnings
from typing import Any

import numpy as np
import optuna
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split

import hpopt
from benchmarks.harness import Options, format_status, print_row

_OPTUNA_TRIALS = 100
# Each range is (low, high, is_log). It is an integer range if its bounds are integers.
_MODELS: dict[str, tuple[Any, dict[str, tuple[float, float, bool]]]] = {
    "boosting": (
        LGBMClassifier(verbose=-1, n_jobs=1, random_state=0),
        {
            "n_estimators": (10, 150, True),
            "learning_rate": (0.01, 0.5, True),
            "num_leaves": (2, 64, True),
            "min_child_samples": (2, 60, True),
            "colsample_bytree": (0.2, 1.0, False),
        },
    ),
    "forest": (
        RandomForestClassifier(random_state=0),
        {
            "n_estimators": (5, 60, True),
            "max_depth": (2, 30, True),
            "min_samples_leaf": (1, 20, True),
            "max_features": (0.05, 0.6, False),
        },
    ),
}


def compare_with_optuna(options: Options) -> None:
    """Time for the default SearchCV to reach the score of 100 TPE trials, on one core each."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", UserWarning)
    print_row("Case", "Optuna", "Time to reach", "Tuning score", "Held-out score", "Unpruned")
    for model_name, (estimator, ranges) in _MODELS.items():
        rows = []
        for name, (X, y) in options.iter_datasets() if options.is_selected(model_name) else ():
            results = [
                _run_case(estimator, ranges, X, y, seed, options.is_selected("unpruned"))
                for seed in options.seeds
            ]
            _print_results(f"{model_name}, {name}", np.array(results))
            rows += results
        if rows:
            _print_results(f"{model_name}, all", np.array(rows))


def _run_case(
    estimator: Any, ranges: dict[str, Any], X: Any, y: Any, seed: int, run_unpruned: bool
) -> list[float]:
    """Return Optuna's seconds, our time ratio, and our score gains over Optuna and no pruning."""
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=1 / 3, stratify=y, random_state=seed
    )
    cv = StratifiedKFold(5, shuffle=True, random_state=seed)

    def score_trial(trial: optuna.Trial) -> float:
        params = {
            name: (trial.suggest_int if isinstance(low, int) else trial.suggest_float)(
                name, low, high, log=is_log
            )
            for name, (low, high, is_log) in ranges.items()
        }
        return cross_val_score(
            clone(estimator).set_params(**params), X_train, y_train, cv=cv
        ).mean()

    start = time.perf_counter()
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(score_trial, _OPTUNA_TRIALS)
    optuna_seconds = time.perf_counter() - start
    optuna_model = clone(estimator).set_params(**study.best_params).fit(X_train, y_train)

    space = {
        name: (hpopt.Integer if isinstance(low, int) else hpopt.Real)(low, high, log=is_log)
        for name, (low, high, is_log) in ranges.items()
    }
    search = hpopt.SearchCV(estimator, space, cv=cv, n_jobs=1, random_state=seed)
    trials = search.fit(X_train, y_train).history_.trials
    reached = [trial.elapsed for trial in trials if trial.score >= study.best_value - 1e-12]
    heldout_score = search.score(X_test, y_test)
    unpruned_score = math.nan
    if run_unpruned:
        unpruned = clone(search).set_params(pruner=None).fit(X_train, y_train)
        unpruned_score = unpruned.score(X_test, y_test)
    return [
        optuna_seconds,
        min(reached, default=math.inf) / optuna_seconds,
        search.best_score_ - study.best_value,
        heldout_score - optuna_model.score(X_test, y_test),
        heldout_score - unpruned_score,
        search.history_.seconds / optuna_seconds,
    ]


def _print_results(label: str, results: np.ndarray) -> None:
    seconds, ratios, *gains, total_ratios = results.T
    ratio = statistics.median(ratios)
    standard_errors = [100 * gain.std() / math.sqrt(max(len(gain) - 1, 1)) for gain in gains]
    print_row(
        label,
        f"{seconds.mean():.3g} s",
        f"median {ratio:.2f} of it ({format_status('0.25', ratio <= 0.25)}); reached in "
        f"{np.isfinite(ratios).sum()} of {len(ratios)}; whole search {total_ratios.mean():.2f}",
        *(f"{100 * g.mean():+.2f} ± {e:.2f}" for g, e in zip(gains, standard_errors, strict=True)),
    )
