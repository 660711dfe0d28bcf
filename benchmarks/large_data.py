"""Whole `hpopt tune` commands on large, wide and many-class tables, and tuner timing."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification

from benchmarks.harness import Options, format_status, measure_process, print_row

# (n_samples, n_features, n_classes)
GENERATED_SHAPES = {
    "2,000 rows": (2_000, 20, 2),
    "20,000 rows": (20_000, 20, 2),
    "100,000 rows": (100_000, 20, 2),
    "300 classes": (3_000, 20, 300),
    "20,000 columns": (300, 20_000, 2),
}
MAX_TIME_RATIO = 25  # for a table given by --data
REFERENCE_FIT = """
import sys, time, hpopt
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC
data = hpopt.load_dataset(sys.argv[1])
X = minmax_scale(data.X, (-1, 1))
start = time.perf_counter()
SVC().fit(X, data.y)
print(time.perf_counter() - start)
"""
TWIN_EXPERIMENT = "data: enzymes\nmodels: svm\ntuners: {first: {use: grid}, second: {use: grid}}"
MAX_TWIN_RATIO = 1.5


def compare_with_one_fit(options: Options) -> None:
    """Time and peak memory of `hpopt tune --model svm`, against one fit of a default SVC."""
    print_row("Data", "Command", "One fit", "Time ratio", "", "Peak memory", "Held-out score")
    with tempfile.TemporaryDirectory() as directory:
        for index, (label, path) in enumerate(_iter_tables(options, Path(directory))):
            run_directory = Path(directory, f"run{index}")
            flags = "--model", "svm", "--jobs", options.n_jobs, "--out", run_directory
            seconds, peak_bytes, _ = measure_process("-m", "hpopt", "tune", path, *flags)
            _, fit_peak_bytes, output = measure_process("-c", REFERENCE_FIT, path)
            ratio = seconds / float(output)
            status = format_status(f"{MAX_TIME_RATIO}×", ratio <= MAX_TIME_RATIO)
            print_row(
                label,
                f"{seconds:.3g} s",
                f"{float(output):.3g} s",
                f"{ratio:.1f}×",
                status if options.data_paths else "",
                f"{peak_bytes / 2**20:,.0f} MiB, {peak_bytes / fit_peak_bytes:.1f}×",
                f"{_read_results(run_directory)[0]['heldout_score']:.4f}",
            )


def compare_identical_tuners(options: Options) -> None:
    """The first search of a command, against the same search by an identical tuner."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "twins.yaml")
        path.write_text(TWIN_EXPERIMENT + "\nvalidation: {outer_folds: none}", encoding="utf-8")
        run_directory = Path(directory, "run")
        measure_process(
            "-m", "hpopt", "run", path, "--jobs", options.n_jobs, "--out", run_directory
        )
        first, second = (result["seconds"] for result in _read_results(run_directory))
    status = format_status(f"{MAX_TWIN_RATIO}×", first / second <= MAX_TWIN_RATIO)
    print_row(
        "grid on enzymes", f"{first:.3g} s", f"{second:.3g} s", f"{first / second:.2f}×", status
    )


def _iter_tables(options: Options, directory: Path) -> Iterator[tuple[str, Path]]:
    """Yield the files of --data, or else the generated tables, as selected by --cases."""
    if options.data_paths:
        yield from ((p.name, p) for p in options.data_paths if options.is_selected(p.name))
        return
    for label, (n_samples, n_features, n_classes) in GENERATED_SHAPES.items():
        if options.is_selected(label):
            X, y = make_classification(
                n_samples,
                n_features,
                n_informative=15,
                n_classes=n_classes,
                random_state=options.seeds[0],
            )
            path = directory / "generated.npz"
            np.savez(path, X=X, y=np.strings.add("class ", y.astype(str)))
            yield label, path


def _read_results(run_directory: Path) -> list[dict[str, Any]]:
    return json.loads((run_directory / "summary.json").read_text(encoding="utf-8"))["results"]
