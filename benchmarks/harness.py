"""Interleaved timing, and Markdown table rows that give each ratio beside its target."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from benchmarks import datasets


@dataclass(frozen=True)
class Options:
    """The command-line options, which every benchmark receives."""

    n_jobs: int
    """Cores, for hpopt and for the peers."""
    seeds: range
    data_paths: list[Path]
    """Files that replace the built-in data sets."""
    dataset_names: list[str] | None
    """The data sets to run. None selects all."""
    case_patterns: list[str] | None
    """Substrings of the labels of the cases to run. None selects all."""
    subsample_size: int | None
    fasta_path: Path | None
    """A labeled FASTA file of 10,000 proteins or more."""

    def iter_datasets(
        self, max_samples: int = 5000, *, regression: bool = False
    ) -> Iterator[tuple[str, datasets.Data]]:
        """Yield the name and (X, y) of each selected data set of one task.

        Data sets that exceed `max_samples` after subsampling are skipped.
        """
        loaders = {
            datasets.get_dataset_name(path): partial(datasets.load_file, path)
            for path in self.data_paths
        } or (datasets.REGRESSION if regression else datasets.ALL)
        for name, load_data in loaders.items():
            if self.dataset_names is None or name in self.dataset_names:
                X, y = datasets.subsample_data(load_data(), self.subsample_size)
                if len(y) <= max_samples and (y.dtype.kind == "f") == regression:
                    yield name, (X, y)

    def is_selected(self, label: str) -> bool:
        """Return whether `--cases` selects the case with this label."""
        return any(pattern.lower() in label.lower() for pattern in self.case_patterns or [""])


class Timing(NamedTuple):
    seconds: float
    result: Any


def time_interleaved(
    *functions: Callable[[], Any], rounds: int = 5, time_budget: float = 6.0
) -> list[Timing]:
    """Call the functions in turn, and return each one's median time and last result.

    A function is skipped once it has used `time_budget` seconds, because long runs vary little.
    """
    durations: list[list[float]] = [[] for _ in functions]
    results: list[Any] = [None] * len(functions)
    for _ in range(rounds):
        for index, function in enumerate(functions):
            if sum(durations[index]) < time_budget:
                start = time.perf_counter()
                results[index] = function()
                durations[index].append(time.perf_counter() - start)
    medians = map(statistics.median, durations)
    return list(map(Timing, medians, results, strict=True))


def measure_process(*arguments: object) -> tuple[float, int, str]:
    """Run Python, and return its seconds, the peak memory of its process tree, and its output."""
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=output, stderr=subprocess.DEVNULL)
        peak_bytes = 0
        while process.poll() is None:
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(p.memory_info().rss for p in processes))
            time.sleep(0.05)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return seconds, peak_bytes, output.read()


def print_row(*cells: object) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def format_status(target: str, is_met: bool) -> str:
    return f"{target} {'met' if is_met else 'MISSED'}"


def print_ratio(
    label: str, seconds: float, peer_seconds: float, target: float | None = None, note: str = ""
) -> float:
    """Print both times, the speedup over the peer and its target. Return the speedup."""
    ratio = peer_seconds / seconds
    status = "" if target is None else format_status(f"{target:g}×", ratio >= target)
    print_row(label, f"{seconds:.3g} s", f"{peer_seconds:.3g} s", f"{ratio:.3g}×", status, note)
    return ratio


def print_mean_ratio(label: str, ratios: list[float], target: float, note: str = "") -> None:
    """Print the geometric mean of `ratios`, unless the options selected no case."""
    if ratios:
        mean = statistics.geometric_mean(ratios)
        status = format_status(f"{target:g}×", mean >= target)
        print_row(f"{label}, geometric mean", "", "", f"{mean:.3g}×", status, note)
