"""Synthetic run records for the report's tests."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.special import softmax

from hpopt.metrics.scorers import compute_score, get_scorer_info
from hpopt.report.comparison import build_comparisons
from hpopt.report.sections import build_dataset_sections
from hpopt.report.table import Table
from hpopt.store.records import (
    BaselineRecord,
    DataRecord,
    HeldOutResult,
    RunRecord,
    SearchRecord,
    SplitRecord,
    Variant,
)
from hpopt.trials import Trial

PROTOCOLS = ["outer folds", "random splits", "test set", "none"]
SVM = Variant(
    "svm",
    dimensions=[
        {"name": "C", "kind": "log2", "low": -5, "high": 16},
        {"name": "gamma", "kind": "log2", "low": -15, "high": 3},
    ],
)
ELM = Variant(
    "elm",
    dimensions=[
        {"name": "n_hidden", "kind": "integer", "low": 10, "high": 500},
        {"name": "activation", "kind": "choice", "choices": ["sigmoid", "gaussian"]},
    ],
)


def make_splits(data_name, protocol, n_samples, n_splits, rng):
    def make_split(number, test_rows, is_final):
        identities = rng.random(len(test_rows)) * (rng.random(len(test_rows)) > 0.3)
        repeat = 0 if protocol == "outer folds" else number % n_splits
        n_train = n_samples - len(test_rows)
        return SplitRecord(
            data_name, number, repeat, n_train, test_rows, is_final, identities.tolist() or None
        )

    if protocol in ("none", "test set"):
        test_rows = list(range(n_samples // 2, n_samples)) if protocol == "test set" else []
        return [make_split(number, test_rows, number == 0) for number in range(n_splits)]
    if protocol == "outer folds":
        test_sets = np.array_split(rng.permutation(n_samples), n_splits)
    else:
        test_sets = [rng.permutation(n_samples)[: n_samples // 3] for _ in range(n_splits)]
    splits = [make_split(number, rows.tolist(), False) for number, rows in enumerate(test_sets)]
    return [*splits, make_split(n_splits, [], True)]


def decode_value(dimension, unit):
    if dimension["kind"] == "choice":
        return dimension["choices"][int(unit * len(dimension["choices"]))]
    if dimension["kind"] == "subset":
        return sorted({0, int(unit * dimension["n"])})
    value = dimension["low"] + unit * (dimension["high"] - dimension["low"])
    return {"log2": 2**value, "integer": round(value), "real": value}[dimension["kind"]]


def make_trials(model, n_trials, max_score, rng):
    """Make random trials whose scores peak at the center of each range."""
    trials = []
    for index in range(n_trials if model.dimensions else 0):
        params = {}
        score = max_score - 0.01 * rng.random()
        for dimension in model.dimensions:
            unit = rng.random()
            params[dimension["name"]] = decode_value(dimension, unit)
            score -= 0.4 * (unit - 0.5) ** 2
        trials.append(Trial(params, score, seconds=0.01, elapsed=0.01 * (index + 1)))
    return trials


def make_heldout_result(y_true, n_classes, accuracy, rng):
    if not len(y_true):
        return None
    wrong_classes = (y_true + rng.integers(1, n_classes, len(y_true))) % n_classes
    y_pred = np.where(rng.random(len(y_true)) < accuracy, y_true, wrong_classes)
    fit_seconds = 0.05 + rng.random() / 99
    return HeldOutResult(float(np.mean(y_pred == y_true)), y_pred.tolist(), fit_seconds)


def make_search(split, model, tuner, trials, heldout):
    best = max(trials, key=lambda trial: trial.score, default=None)
    return SearchRecord(
        split.data,
        split.number,
        model.name,
        tuner.name,
        trials,
        best_params=best.params if best else {},
        tuning_score=best.score if best else None,
        seconds=0.01 * len(trials),
        stop_reason=f"reached max_evals={len(trials)}",
        method=tuner.name,
        heldout=heldout,
    )


def make_run(
    models=(SVM, ELM),
    tuners=("grid", "ga", "pso"),
    protocol="outer folds",
    classes=("a", "b", "c"),
    data_names=("toy",),
    feature_names=("f0", "f1", "f2", "f3"),
    n_samples=300,
    n_splits=5,
    n_trials=12,
    get_accuracy=lambda model, tuner: 0.8 if model.name == "svm" else 0.7,
    seed=0,
):
    """Make a finished run in which the first model and tuner are chosen."""
    rng = np.random.default_rng(seed)
    tuners = [Variant(tuner) if isinstance(tuner, str) else tuner for tuner in tuners]
    labels = np.arange(n_samples) % len(classes)
    datasets, splits, searches, baselines = [], [], [], []
    for name in data_names:
        notes = [f"Read {n_samples} rows of {name}."]
        datasets.append(
            DataRecord(
                name, "ab" * 32, protocol, [*classes], labels.tolist(), [*feature_names], notes
            )
        )
        splits += make_splits(name, protocol, n_samples, n_splits, rng)
    for split in splits:
        y_true = labels[split.test_indices]
        for model in models:
            for tuner in tuners:
                accuracy = get_accuracy(model, tuner)
                trials = make_trials(model, n_trials, accuracy, rng)
                heldout = make_heldout_result(y_true, len(classes), accuracy, rng)
                searches.append(make_search(split, model, tuner, trials, heldout))
            if model.dimensions and (
                untuned := make_heldout_result(y_true, len(classes), 0.6, rng)
            ):
                baselines.append(BaselineRecord(split.data, split.number, model.name, untuned))
        if len(y_true):
            majority = HeldOutResult(float(np.mean(y_true == 0)), [0] * len(y_true), 0.0)
            baselines.append(BaselineRecord(split.data, split.number, None, majority))
    return RunRecord(
        *("synthetic", "data: toy\n", "accuracy", {"hpopt": "0.1.0"}, len(searches)),
        *([*models], tuners, datasets, splits, searches, baselines),
        chosen=dict.fromkeys(data_names, (models[0].name, tuners[0].name)),
    )


def expand_series(name, dimensions=(), **values):
    """Make the variants that `each:` would make."""
    variants = []
    for combination in product(*values.values()):
        params = dict(zip(values, combination, strict=True))
        suffix = " ".join(f"{key}={value}" for key, value in params.items())
        variants.append(Variant(f"{name} {suffix}", name, params, [*dimensions]))
    return variants


def inject_failures(run):
    """Fail every trial of svm, and mark the first trial of any other model as unconverged."""

    def modify_search(search):
        if search.model != "svm":
            unconverged = [replace(trial, converged=False) for trial in search.trials[:1]]
            return replace(search, trials=unconverged + search.trials[1:])
        error = "C must be positive"
        trials = [replace(trial, score=math.nan, error=error) for trial in search.trials]
        return replace(
            search, trials=trials, error=error, best_params={}, tuning_score=None, heldout=None
        )

    other_names = [model.name for model in run.models if model.name != "svm"]
    chosen = {
        data.name: (name, run.tuners[0].name) for data in run.data for name in other_names[:1]
    }
    return replace(run, searches=[modify_search(search) for search in run.searches], chosen=chosen)


def replace_data(run, **changes):
    return replace(run, data=[replace(data, **changes) for data in run.data])


def replace_heldout_results(run, make_result):
    """Replace each held-out result by `make_result(record, test_rows)`."""
    test_rows = {(split.data, split.number): split.test_indices for split in run.splits}

    def update_record(record):
        rows = test_rows[record.data, record.split]
        return replace(record, heldout=record.heldout and make_result(record, rows))

    searches = [update_record(search) for search in run.searches]
    return replace(run, searches=searches, baselines=list(map(update_record, run.baselines)))


def make_probabilistic_run(scoring="accuracy", seed=0, **options):
    """Make a run with calibrated probabilities, in which svm has the strongest signal."""
    run = make_run(seed=seed, **options)
    rng = np.random.default_rng(seed)
    labels = np.array(run.data[0].class_indices)
    one_hot = np.eye(len(run.data[0].classes))

    def make_result(record, rows):
        signal = {"svm": 2.0, None: 0.0}.get(record.model, 1.0)
        observations = signal * one_hot[labels[rows]] + rng.normal(size=one_hot[labels[rows]].shape)
        probabilities = softmax(signal * observations, axis=1)
        y_pred = probabilities.argmax(axis=1)
        uses_predictions = get_scorer_info(scoring).response == "predictions"
        score = compute_score(scoring, labels[rows], y_pred if uses_predictions else probabilities)
        return HeldOutResult(score, y_pred.tolist(), 0.05, probabilities=probabilities.tolist())

    return replace(replace_heldout_results(run, make_result), scoring=scoring)


def make_regression_run(scoring="r2", scale=1.0, seed=0, **options):
    """Make a run whose models predict a standard normal target, times `scale`, with noise 0.5."""
    run = make_run(seed=seed, **options)
    rng = np.random.default_rng(seed)
    targets = scale * rng.normal(size=len(run.data[0].class_indices))

    def make_result(record, rows):
        y_pred = targets[rows] + 0.5 * scale * rng.normal(size=len(rows))
        y_pred = y_pred if record.model else np.zeros(len(rows))
        return HeldOutResult(compute_score(scoring, targets[rows], y_pred), y_pred.tolist(), 0.05)

    run = replace_data(run, classes=[], class_indices=[], targets=targets.tolist())
    return replace(replace_heldout_results(run, make_result), scoring=scoring, task="regression")


def prune_trials(run):
    """Prune the worse half of each search's trials, at a partial score above every full score."""

    def prune_search(search):
        median = np.median([trial.score for trial in search.trials])
        trials = [
            replace(trial, score=math.nan, pruned_score=1.0) if trial.score < median else trial
            for trial in search.trials
        ]
        return replace(search, trials=trials)

    return replace(run, searches=[prune_search(search) for search in run.searches])


def build_elements(run):
    """Return the tables and the plots of a run on one data set, each by name."""
    (comparison,) = build_comparisons(run)
    tables = {}
    plots = {}
    for section in build_dataset_sections(comparison).values():
        for element in section:
            if isinstance(element, Table):
                tables[element.name] = element
            else:
                plots[element.name] = element.plot
    return tables, plots


def get_heldout_results(run, model_name, tuner_name):
    return [
        search.heldout
        for search in run.searches
        if (search.model, search.tuner) == (model_name, tuner_name) and search.heldout
    ]


def pool_predictions(run, model_name, tuner_name):
    """Return the true and the predicted classes of all held-out rows."""
    rows = [row for split in run.splits for row in split.test_indices]
    results = get_heldout_results(run, model_name, tuner_name)
    y_pred = np.concatenate([result.predicted for result in results])
    return np.array(run.data[0].class_indices)[rows], y_pred
