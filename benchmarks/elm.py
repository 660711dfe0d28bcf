"""The ELM family's speed against GridSearchCV, pinv and hpelm, and its memory."""

import contextlib
import io
import statistics
import time
import tracemalloc
from collections.abc import Iterator
from functools import partial
from itertools import count, product
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.preprocessing import MinMaxScaler, minmax_scale
from threadpoolctl import threadpool_limits
lazy import hpelm

import hpopt
from benchmarks.datasets import Data, make_synthetic, subsample_data
from benchmarks.harness import (
    Options,
    format_status,
    print_mean_ratio,
    print_ratio,
    print_row,
    time_interleaved,
)

WIDTHS = list(range(10, 501, 10))
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
GridSearch = partial(hpopt.SearchCV, tuner="grid")


def load_superfamilies() -> tuple[Data, Data]:
    """Return the training and test sets, scaled to [-1, 1]."""
    data = hpopt.load_dataset("superfamilies", features="ngram")
    scaler = MinMaxScaler((-1, 1)).fit(data.X)
    return (scaler.transform(data.X), data.y), (scaler.transform(data.test.X), data.test.y)


def iter_training_sets(options: Options) -> Iterator[tuple[str, Data]]:
    """Yield the requested data sets, or else superfamilies, scaled to [-1, 1]."""
    for name, (X, y) in options.iter_datasets():
        if name == "superfamilies" or options.data_paths or options.dataset_names:
            yield name, (minmax_scale(X, (-1, 1)), y)


def score_widths(search_class: Any, estimator: Any, data: Data, n_jobs: int) -> np.ndarray:
    search = search_class(estimator, {"n_hidden": WIDTHS}, cv=FOLDS, n_jobs=n_jobs, refit=False)
    return search.fit(*data).cv_results_["mean_test_score"]


def format_difference(scores: np.ndarray, peer_scores: np.ndarray) -> str:
    return f"scores differ by {np.abs(scores - peer_scores).max():.1g}"


def compare_with_grid_search(options: Options) -> None:
    """Compare 50 widths by 5 folds with GridSearchCV over the same estimator."""
    for name, data in iter_training_sets(options):
        for model_name, estimator_class, target in [
            ("ELM", hpopt.ELMClassifier, 10),
            ("V-ELM", hpopt.VELMClassifier, 10),
            ("OP-ELM", hpopt.OPELMClassifier, 2),
            ("VOP-ELM", hpopt.VOPELMClassifier, 2),
        ]:
            label = f"{model_name}, 50 widths, {name}"
            if not options.is_selected(label):
                continue
            estimator_class().fit(*data)  # compile before timing
            arguments = estimator_class(random_state=0), data, options.n_jobs
            timing, peer_timing = time_interleaved(
                partial(score_widths, GridSearch, *arguments),
                partial(score_widths, GridSearchCV, *arguments),
                time_budget=4,
            )
            note = format_difference(timing.result, peer_timing.result)
            print_ratio(label, timing.seconds, peer_timing.seconds, target, note)


def compare_on_one_core(options: Options) -> None:
    """Compare widths up to 600 by 5 folds with GridSearchCV, on 600 samples and one core."""
    classification_sets = dict(options.iter_datasets(max_samples=10**6))
    regression_sets = dict(options.iter_datasets(max_samples=10**6, regression=True))
    if not (options.data_paths or options.dataset_names):
        data = make_classification(600, 36, n_informative=12, n_classes=6, random_state=0)
        classification_sets = {"synthetic": data}
    folds = KFold(5, shuffle=True, random_state=0)

    def compute_scores(search_class: Any, estimator: Any, step: int, data: Data) -> np.ndarray:
        grid = {"n_hidden": list(range(step, 601, step))}
        with threadpool_limits(1):
            search = search_class(estimator, grid, cv=folds, n_jobs=1, refit=False)
            return search.fit(*data).cv_results_["mean_test_score"]

    models = [
        (hpopt.ELMClassifier, classification_sets),
        (hpopt.VELMClassifier, classification_sets),
        (hpopt.ELMRegressor, regression_sets),
    ]
    # The sweep's cost hardly depends on the number of widths, so the speedup is proportional to it.
    for (estimator_class, datasets), step in product(models, [10, 20]):
        model_name = f"{estimator_class.__name__}, {600 // step} widths"
        ratios = []
        for name, data in datasets.items():
            X, y = subsample_data(data, 600)
            label = f"{model_name}, {name}, {len(X)} × {X.shape[1]}"
            if not options.is_selected(label):
                continue
            arguments = estimator_class(random_state=0), step, (minmax_scale(X, (-1, 1)), y)
            timing, peer_timing = time_interleaved(
                partial(compute_scores, GridSearch, *arguments),
                partial(compute_scores, GridSearchCV, *arguments),
                time_budget=2,
            )
            note = format_difference(timing.result, peer_timing.result)
            ratios.append(print_ratio(label, timing.seconds, peer_timing.seconds, None, note))
        print_mean_ratio(model_name, ratios, 10)


def compare_with_pinv(options: Options) -> None:
    """Compare 50 widths by 5 folds with one pinv per fit."""
    for name, data in iter_training_sets(options):
        _compare_with_pinv(name, data, options.n_jobs)


def _compare_with_pinv(name: str, data: Data, n_jobs: int) -> None:
    X, y = data
    classes, class_indices = np.unique(y, return_inverse=True)
    targets = 2 * np.eye(len(classes))[class_indices] - 1
    # The peer receives the same hidden outputs, and their computation is not timed.
    widest = hpopt.ELMClassifier(max(WIDTHS), random_state=0)
    folds = [
        (train, test, widest.fit(X[train], y[train]).hidden_outputs(X))
        for train, test in FOLDS.split(X, y)
    ]

    def compute_accuracy(train: np.ndarray, test: np.ndarray, H: np.ndarray, width: int) -> float:
        outputs = H[test, :width] @ (np.linalg.pinv(H[train, :width]) @ targets[train])
        return np.mean(outputs.argmax(axis=1) == class_indices[test])

    def score_with_pinv() -> list[float]:
        return [np.mean([compute_accuracy(*fold, width) for fold in folds]) for width in WIDTHS]

    score_with_hpopt = partial(score_widths, GridSearch, data=data, n_jobs=n_jobs)
    ridge, unpenalized, peer = time_interleaved(
        partial(score_with_hpopt, hpopt.ELMClassifier(random_state=0)),
        partial(score_with_hpopt, hpopt.ELMClassifier(alpha=0, random_state=0)),
        score_with_pinv,
        time_budget=4,
    )
    print_ratio(f"ELM, 50 widths, {name}", ridge.seconds, peer.seconds, 60)
    note = format_difference(unpenalized.result, peer.result)
    print_ratio(f"ELM with alpha=0, 50 widths, {name}", unpenalized.seconds, peer.seconds, 60, note)


def compare_with_hpelm(options: Options) -> None:
    """Compare single fits on superfamilies with hpelm."""
    (X, y), (X_test, y_test) = load_superfamilies()
    hpopt.OPELMClassifier().fit(X, y)  # compile before timing
    classes, class_indices = np.unique(y, return_inverse=True)

    def fit_hpopt(estimator_class: Any, width: int, seeds: Any, models: list[Any]) -> None:
        models.append(estimator_class(width, random_state=next(seeds)).fit(X, y))

    def fit_hpelm(flags: list[str], width: int, seeds: Any, models: list[Any]) -> None:
        np.random.seed(next(seeds))  # noqa: NPY002 (hpelm draws from the global generator)
        with contextlib.redirect_stdout(io.StringIO()):
            model = hpelm.ELM(X.shape[1], len(classes))
            model.add_neurons(width, "sigm")
            model.train(X, np.eye(len(classes))[class_indices], "c", *flags)
        models.append(model)

    for model_name, estimator_class, flags, width, target in [
        *[("OP-ELM", hpopt.OPELMClassifier, ["LOO", "OP"], width, 10) for width in (100, 200, 500)],
        ("ELM", hpopt.ELMClassifier, [], 500, 1),
    ]:
        label = f"{model_name}, {width} nodes, hpelm"
        if not options.is_selected(label):
            continue
        models: list[Any] = []
        peer_models: list[Any] = []
        timing, peer_timing = time_interleaved(
            partial(fit_hpopt, estimator_class, width, count(), models),
            partial(fit_hpelm, flags, width, count(), peer_models),
            rounds=20,
            time_budget=20,
        )
        accuracy = statistics.mean(model.score(X_test, y_test) for model in models)
        peer_accuracy = np.mean(
            [classes[model.predict(X_test).argmax(axis=1)] == y_test for model in peer_models]
        )
        note = f"test accuracy {accuracy:.1%} against {peer_accuracy:.1%}"
        print_ratio(label, timing.seconds, peer_timing.seconds, target, note)


def measure_memory(options: Options) -> None:
    """Measure the peak memory of the largest fits, excluding LAPACK's workspace."""
    for label, estimator, data, limit_gib in [
        ("BP, 200 nodes", hpopt.LMNetworkClassifier(200), load_superfamilies()[0], 2),
        ("ELM, 2,000 nodes, 200,000 rows", hpopt.ELMClassifier(2000), make_synthetic(200_000), 1),
    ]:
        if not options.is_selected(label):
            continue
        tracemalloc.start()
        start = time.perf_counter()
        estimator.set_params(random_state=0).fit(*data)
        seconds = time.perf_counter() - start
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        status = format_status(f"{limit_gib} GiB", peak_bytes <= limit_gib * 2**30)
        note = f"{peak_bytes / 2**20:.0f} MiB beyond the data"
        print_row(label, f"{seconds:.3g} s", "", "", status, note)
