"""Long and large searches: the cost of storage, the time per trial, and memory limits."""

import csv
import tempfile
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import GridSearchCV

from benchmarks import datasets
from benchmarks.harness import (
    Options,
    format_status,
    measure_process,
    print_ratio,
    print_row,
    time_interleaved,
)
from benchmarks.svm import SPACE, fit_search_cv, make_svc_pipeline
from benchmarks.tuners import run_maximize
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.loading import read_experiment
from hpopt.experiment.splits import Splitter

STORED_SEARCHES = [("enzymes", "auto", 200), ("digits", "auto", 200), ("enzymes", "pso", 1000)]
LARGE_DATA_GRID = {"C": [0.5, 4, 32], "gamma": [0.125, 0.5, 2]}


class CommandResult(NamedTuple):
    seconds: float
    peak_memory_bytes: int
    scores: np.ndarray


def _fit_with_store(parent_directory: str, *args: Any, **search_options: Any) -> None:
    store_directory = Path(tempfile.mkdtemp(dir=parent_directory), "run")
    fit_search_cv(SPACE, *args, store=store_directory, **search_options)


def measure_store_overhead(options: Options) -> None:
    """A search with a store, against the same search without one."""
    with tempfile.TemporaryDirectory() as directory:
        for name, tuner, n_trials in STORED_SEARCHES:
            label = f"{n_trials:,} trials by {tuner} on {name}, stored"
            if not options.is_selected(label):
                continue
            args = (datasets.ALL[name](), options.n_jobs)
            stored, unstored = time_interleaved(
                partial(_fit_with_store, directory, *args, tuner=tuner, max_evals=n_trials),
                partial(fit_search_cv, SPACE, *args, tuner=tuner, max_evals=n_trials),
                rounds=21,
                time_budget=15,
            )
            overhead = stored.seconds / unstored.seconds - 1
            times = f"{stored.seconds:.3g} s", f"{unstored.seconds:.3g} s"
            print_row(label, *times, f"{overhead:+.1%}", format_status("5%", overhead < 0.05), "")


def measure_long_searches(options: Options) -> None:
    """Microseconds per trial, by the number of trials."""
    trial_counts = [1000, 10_000, 100_000]
    X, y = datasets.ALL["iris"]()
    with tempfile.TemporaryDirectory() as directory:

        def run_stored_search(n_trials: int) -> None:
            data = (X[::5], y[::5])
            _fit_with_store(directory, data, options.n_jobs, 2, tuner="pso", max_evals=n_trials)

        searches: dict[str, Any] = {
            f"maximize, {tuner}": partial(run_maximize, tuner)
            for tuner in ("random", "zoom", "ga", "pso")
        }
        searches["SearchCV with a store, pso"] = run_stored_search
        print_row("Search", *(f"{count:,} trials" for count in trial_counts))
        for label, run_search in searches.items():
            if not options.is_selected(label):
                continue
            run_search(10)  # imports the tuner's library
            runs = [partial(run_search, count) for count in trial_counts]
            timings = zip(time_interleaved(*runs, time_budget=1), trial_counts, strict=True)
            print_row(label, *(f"{1e6 * timing.seconds / count:.0f}" for timing, count in timings))


def compare_memory_limits(options: Options) -> None:
    """A 3 × 3 grid on 3 folds of the --large file, by `hpopt run` under a memory limit."""
    assert options.fasta_path is not None
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "large.yaml")
        path.write_text(
            f"data: {options.fasta_path.absolute()}\nmodels: {{svm: {LARGE_DATA_GRID}}}\n"
            "validation: {folds: 3, outer_folds: none, identity: none}\n"
        )
        results = {gib: _run_with_memory_limit(path, gib, options.n_jobs) for gib in (4, 1)}
        spec = read_experiment(path).spec
    data = ExperimentData.load(spec.data[0])
    splitter = Splitter(data, spec.validation, spec.seed, 1)
    grid = {f"svc__{name}": values for name, values in LARGE_DATA_GRID.items()}
    folds = splitter.make_inner_folds(splitter.make_splits()[0])
    peer = GridSearchCV(make_svc_pipeline(), grid, cv=folds, n_jobs=options.n_jobs)
    (peer_timing,) = time_interleaved(partial(peer.fit, data.X, data.y), rounds=1)
    for gib, (seconds, peak_bytes, scores) in results.items():
        difference = np.abs(scores - peer.cv_results_["mean_test_score"]).max() * len(data.y)
        notes = [
            f"peak {peak_bytes / 2**30:.2f} GiB",
            format_status("limit", peak_bytes <= gib * 2**30),
            format_status("the 4 GiB scores", np.array_equal(scores, results[4].scores)),
            f"largest difference in samples: {difference:.0f}",
            f"the peer refits in {peer.refit_time_:.0f} s",
        ]
        label = f"{len(data.y):,} proteins under {gib} GiB"
        print_ratio(label, seconds, peer_timing.seconds, 5 if gib == 4 else None, "; ".join(notes))


def _run_with_memory_limit(experiment_path: Path, gib: int, n_jobs: int) -> CommandResult:
    output_directory = experiment_path.with_name(str(gib))
    flags = ["--jobs", str(n_jobs), "--memory", f"{gib}GiB", "--out", str(output_directory)]
    seconds, peak_bytes, _ = measure_process("-m", "hpopt", "run", experiment_path, *flags)
    with (output_directory / "trials.csv").open(encoding="utf-8") as file:
        scores = np.array([float(trial["score"]) for trial in csv.DictReader(file)])
    return CommandResult(seconds, peak_bytes, scores)
