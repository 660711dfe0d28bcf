"""Held-out quality of the default model, measured through the command line."""

import csv
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import matthews_corrcoef
from sklearn.model_selection import train_test_split
lazy from flaml import AutoML

import hpopt
from benchmarks import datasets
from benchmarks.harness import Options, format_status, print_row

ACCURACY_TARGETS = {"enzymes": 0.55, "scope40_19_superfamilies": 0.87}
MAX_CALIBRATION_ERROR = 0.05
MIN_CALIBRATION_SAMPLES = 2000
# FLAML's logistic models fail with scikit-learn 1.10.
FLAML_ESTIMATORS = ["lgbm", "rf", "xgboost", "extra_tree", "xgb_limitdepth"]


class Run(NamedTuple):
    directory: Path
    seconds: float
    """The command's wall time, with its start-up, baselines and report."""
    summary: dict[str, Any]
    predictions: pd.DataFrame

    @property
    def score(self) -> float:
        return next(r["heldout_score"] for r in self.summary["results"] if r["chosen"])


@contextmanager
def run_tune(options: Options, *arguments: object) -> Iterator[Run]:
    """Run `hpopt tune` in a temporary directory."""
    with TemporaryDirectory() as name:
        directory = Path(name)
        flags = "--out", directory, "--jobs", options.n_jobs, "--seed", options.seeds[0]
        command = [sys.executable, "-m", "hpopt", "tune", *map(str, (*arguments, *flags))]
        start = time.perf_counter()
        process = subprocess.run(command, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise RuntimeError(process.stderr)
        summary = json.loads((directory / "summary.json").read_text(encoding="utf-8"))
        text_columns = {"label": str, "prediction": str}
        predictions = pd.read_csv(directory / "predictions.csv", dtype=text_columns)
        yield Run(directory, seconds, summary, predictions)


def compute_calibration_error(predictions: pd.DataFrame, bin_count: int = 15) -> float:
    """Compute the expected calibration error of the most probable class, in equal-width bins."""
    confidence = predictions.filter(like="probability_").max(axis=1).to_numpy()
    is_correct = (predictions["label"] == predictions["prediction"]).to_numpy()
    bins = np.minimum((confidence * bin_count).astype(int), bin_count - 1)
    return float(np.abs(np.bincount(bins, confidence - is_correct)).sum() / len(bins))


def describe_calibration(run: Run, n_samples: int) -> str:
    error = compute_calibration_error(run.predictions)
    status = format_status(f"{MAX_CALIBRATION_ERROR}", error < MAX_CALIBRATION_ERROR)
    return f"{error:.3f}" + (f" ({status})" if n_samples >= MIN_CALIBRATION_SAMPLES else "")


def select_paths(options: Options, suffix: str) -> dict[str, Path]:
    """Return the selected files of --data whose names contain `suffix`, by the part before it."""
    paths = {p.name.partition(suffix)[0]: p for p in options.data_paths if suffix in p.name}
    return {name: path for name, path in paths.items() if options.is_selected(name)}


def compare_with_best_hit(options: Options) -> None:
    """Accuracy on proteins, against the best alignment hit. --data adds labeled FASTA files."""
    bundled = {name: name for name in ("enzymes", "superfamilies") if options.is_selected(name)}
    print_row("data", "auto", "best hit", "target", "calibration error")
    for name, source in (bundled | select_paths(options, ".fasta")).items():
        with run_tune(options, source) as run:
            baselines = run.summary["baselines"]
            best_hit = next(b["heldout_score"] for b in baselines if b["method"] == "best-hit")
            target = ACCURACY_TARGETS.get(name)
            status = format_status(f"{target:.0%}", run.score >= target) if target else ""
            calibration = describe_calibration(run, len(run.predictions))
            print_row(name, f"{run.score:.1%}", f"{best_hit:.1%}", status, calibration)


def compare_run_times(options: Options) -> None:
    """The time of a default run on enzymes, against that of --model svm."""
    with run_tune(options, "enzymes", "--model", "svm") as svm, run_tune(options, "enzymes") as run:
        ratio = run.seconds / svm.seconds
        status = format_status("at most 6×", ratio <= 6)
        print_row(
            "enzymes", f"{run.seconds:.3g} s", f"{svm.seconds:.3g} s", f"{ratio:.2g}×", status
        )


def measure_peptides(options: Options) -> None:
    """Test MCC on the NAME.train.csv and NAME.test.csv of --data, with columns sequence and Y."""
    print_row("data", "MCC", "without duplicates of training rows", "calibration error")
    scores = []
    for name, path in select_paths(options, ".train.csv").items():
        train, test = (
            pd.read_csv(file, keep_default_na=False)
            for file in (path, path.with_name(f"{name}.test.csv"))
        )
        with TemporaryDirectory() as directory:
            paths = Path(directory, "train.csv"), Path(directory, "test.csv")
            train, test = map(_write_valid_peptides, (train, test), paths, strict=True)
            arguments = "--test", paths[1], "--label", "Y", "--scoring", "matthews_corrcoef"
            with run_tune(options, paths[0], *arguments) as run:
                unseen = run.predictions[~test["sequence"].isin(train["sequence"]).to_numpy()]
                scores.append((run.score, matthews_corrcoef(unseen["label"], unseen["prediction"])))
                calibration = describe_calibration(run, len(train) + len(test))
        print_row(name, *(f"{score:.3f}" for score in scores[-1]), calibration)
    if scores:
        means = np.mean(scores, axis=0)
        print_row(
            "mean", *(f"{mean:.3f}" for mean in means), format_status("0.47", means[0] >= 0.47)
        )


def _write_valid_peptides(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    table = table[table["sequence"].str.fullmatch("[A-Za-z]+")]
    table[["sequence", "Y"]].to_csv(path, index=False)
    return table


def compare_with_flaml(options: Options) -> None:
    """Test accuracy on a random 30% of each table, against FLAML with the command's wall time."""
    print_row("data", "auto", "FLAML", "seconds", "calibration error")
    scores = []
    for name, (X, y) in options.iter_datasets(max_samples=100_000):
        split = train_test_split(X, y, test_size=0.3, stratify=y, random_state=options.seeds[0])
        X_train, X_test, y_train, y_test = split
        with TemporaryDirectory() as directory:
            train_path = _write_table(Path(directory, "train.csv"), X_train, y_train)
            test_path = _write_table(Path(directory, "test.csv"), X_test, y_test)
            arguments = "--test", test_path, "--task", "classification"
            with run_tune(options, train_path, *arguments) as run:
                calibration = describe_calibration(run, len(y))
        peer = AutoML(
            time_budget=run.seconds,
            metric="accuracy",
            estimator_list=FLAML_ESTIMATORS,
            n_jobs=options.n_jobs,
            seed=options.seeds[0],
            verbose=0,
        )
        peer.fit(X_train, y_train, task="classification")
        scores.append((run.score, np.mean(peer.predict(X_test) == y_test)))
        print_row(name, *(f"{s:.1%}" for s in scores[-1]), f"{run.seconds:.3g}", calibration)
    if scores:
        means = np.mean(scores, axis=0)
        status = format_status("1 point above", means[0] >= means[1] + 0.01)
        print_row("mean", *(f"{mean:.1%}" for mean in means), status)


def _write_table(path: Path, X: np.ndarray, y: np.ndarray) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow([*(f"x{index}" for index in range(X.shape[1])), "label"])
        writer.writerows([*row, label] for row, label in zip(X.tolist(), y, strict=True))
    return path


def measure_novelty(options: Options) -> None:
    """Records that the superfamilies model flags: its test set, and enzymes (--large, if given)."""
    enzymes = hpopt.load_dataset(options.fasta_path or "enzymes")
    unrelated, _ = datasets.subsample_data(
        (np.array(enzymes.sequences, object), enzymes.y), options.subsample_size
    )
    test_set = hpopt.load_dataset("superfamilies").test
    print_row("model", "unrelated enzymes", "own test set")
    for name in filter(options.is_selected, ("auto", "svm")):
        with run_tune(options, "superfamilies", "--model", name) as run:
            model = hpopt.load_model(run.directory)
        detected = model.detect_novelty(list(unrelated)).mean()
        false_positives = model.detect_novelty(test_set).mean()
        print_row(
            name,
            f"{detected:.1%} ({format_status('at least 90%', detected >= 0.9)})",
            f"{false_positives:.1%} ({format_status('at most 10%', false_positives <= 0.1)})",
        )
