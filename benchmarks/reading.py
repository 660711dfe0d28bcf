"""Benchmarks of reading data files."""

import subprocess
import sys
import tempfile
import textwrap
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from Bio import SeqIO

import hpopt
from benchmarks.harness import Options, print_ratio, print_row, time_interleaved
from hpopt.data.formats import read_table
from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.schema_inference import ReadOptions, SchemaInference
from hpopt.data.streaming import stream_features
from hpopt.proteins.ngram import ALPHABETS
from hpopt.proteins.sequences import RESIDUES

N_SEQUENCES = 100_000


def write_fasta(path: Path, data: Any, n_sequences: int) -> None:
    """Wrap lines at 60 residues, as UniProt writes it."""
    bodies = ["\n".join(textwrap.wrap(sequence, 60)) for sequence in data.sequences]
    records = islice(cycle(zip(data.y, bodies, strict=True)), n_sequences)
    with path.open("w") as stream:
        stream.writelines(f">s{i} label={y}\n{body}\n" for i, (y, body) in enumerate(records))


def compute_features_with_biopython(path: Path) -> np.ndarray:
    column = {residue: i for i, residue in enumerate(RESIDUES)}
    group = {r: i for i, members in enumerate(ALPHABETS["exchange"].values()) for r in members}
    rows = []
    for record in SeqIO.parse(path, "fasta"):
        sequence = str(record.seq)
        singles, pairs = [0] * 20, [0] * 36
        previous_group = None
        for residue in sequence:
            singles[column[residue]] += 1
            current_group = group[residue]
            if previous_group is not None:
                pairs[6 * previous_group + current_group] += 1
            previous_group = current_group
        rows.append([n / len(sequence) for n in singles] + [n / (len(sequence) - 1) for n in pairs])
    return np.array(rows)


def measure_memory(function: Callable[[], Any]) -> tuple[float, float]:
    """Return the MiB that the result retains, and the peak MiB."""
    tracemalloc.start()
    result = function()
    retained, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    del result
    return retained / 2**20, peak / 2**20


def benchmark_sequences(options: Options) -> None:
    """Compute the 56 features of 100,000 sequences, against Biopython and a loop."""
    data = hpopt.load_dataset(options.fasta_path or "enzymes")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "sequences.fasta"
        write_fasta(path, data, N_SEQUENCES)
        timing, peer_timing = time_interleaved(
            lambda: hpopt.load_dataset(path).X,
            lambda: compute_features_with_biopython(path),
            time_budget=8,
        )
        np.testing.assert_array_equal(timing.result, peer_timing.result)
        retained, peak = measure_memory(lambda: hpopt.load_dataset(path))
        _, streamed = measure_memory(
            lambda: sum(len(block.ids) for block in stream_features(path)[1])
        )
    note = (
        f"the result retains {retained:.0f} MiB, peak {peak:.0f} MiB; streamed, {streamed:.0f} MiB"
    )
    print_ratio(
        f"{N_SEQUENCES:,} sequences to 56 features", timing.seconds, peer_timing.seconds, 10, note
    )


def write_table(path: Path, n_samples: int, n_features: int) -> None:
    """Write ids, subjects and dates, then features of which half are counts."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_samples, n_features)).round(4)
    y = X[:, 0] + rng.normal(size=n_samples) > 0
    X[:, 1::2] = rng.poisson(50, X[:, 1::2].shape)
    dates = np.datetime64("1970-01-01") + rng.permutation(n_samples)
    names = ",".join(f"g{index}" for index in range(n_features))
    with path.open("w") as stream:
        stream.write(f"id,subject,date,{names},class\n")
        for row, values in enumerate(X.tolist()):
            stream.write(f"r{row},s{row // 4},{dates[row]},{','.join(map(str, values))},{y[row]}\n")


def time_inference(path: Path) -> float:
    """Time role inference and encoding, with the numbers already parsed."""
    table = read_table(path)
    (timing,) = time_interleaved(
        lambda: SchemaInference(table, ReadOptions(), MemoryBudget()).encode_rows(), rounds=3
    )
    return timing.seconds


def benchmark_roles(options: Options) -> None:
    """Infer column roles at 20,000 rows and columns: growth, and fraction of a default run."""
    shapes = {"rows": [(2_000, 20), (20_000, 20)], "columns": [(200, 2_000), (200, 20_000)]}
    for axis, (small_shape, large_shape) in shapes.items():
        labels = [f"20,000 {axis}, growth from 2,000", f"20,000 {axis}, against hpopt tune"]
        if not any(map(options.is_selected, labels)):
            continue
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "table.csv"
            write_table(path, *small_shape)
            small_seconds = time_inference(path)
            write_table(path, *large_shape)
            seconds = time_inference(path)
            growth = f"{seconds / small_seconds:.3g}×"
            print_row(
                labels[0], f"{seconds:.3g} s", f"{small_seconds:.3g} s", growth, "", "10× is linear"
            )
            if options.is_selected(labels[1]):
                command = [sys.executable, "-m", "hpopt", "tune", str(path), "--model", "svm"]
                command += ["--jobs", str(options.n_jobs), "--out", f"{directory}/run"]
                (run_timing,) = time_interleaved(
                    partial(subprocess.run, command, check=True, capture_output=True), rounds=1
                )
                print_ratio(labels[1], seconds, run_timing.seconds, 10)
