"""Clustering and classification by alignment, against aligning every pair."""

import math
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyopal
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.model_selection import cross_val_score

from benchmarks.harness import Options, print_ratio, print_row, time_interleaved
from hpopt import AlignmentClassifier, BestHitClassifier, homology_groups, load_dataset
from hpopt.proteins import hits
from hpopt.proteins.features import make_features
from hpopt.proteins.prefilter import Prefilter
from hpopt.splitting.folds import make_stratified_folds

IDENTITY = 0.4


def find_all_homologous_pairs(sequences: list[str]) -> list[tuple[int, int]]:
    """Apply the documented rule to every pair, independently of hpopt."""
    aligner = pyopal.Aligner("BLOSUM62", gap_open=12, gap_extend=1)
    database = pyopal.Database(sequences, aligner.alphabet)
    return [
        (query, hit.target_index)
        for query, sequence in enumerate(sequences)
        for hit in aligner.align(sequence, database, mode="full", end=query)
        if 0.041 * hit.query_length * hit.target_length * math.exp(-0.267 * hit.score) <= 1e-6
        and hit.alignment.count("M") / len(hit.alignment) >= IDENTITY
        and (
            2 * (hit.query_end - hit.query_start + 1) >= hit.query_length
            or 2 * (hit.target_end - hit.target_start + 1) >= hit.target_length
        )
    ]


def describe_recall(sequences: list[str], pairs: list[tuple[int, int]], groups: np.ndarray) -> str:
    prefilter, target_mask = Prefilter(sequences), np.ones(len(sequences), dtype=bool)
    found_count = sum(
        t in prefilter.find_candidates(q, target_mask, sensitive=False) for q, t in pairs
    )
    queries, targets = np.transpose(pairs)
    graph = sparse.coo_array((np.ones(len(pairs)), (queries, targets)), shape=[len(sequences)] * 2)
    return (
        f"the prefilter finds {found_count / len(pairs):.1%} of {len(pairs):,} pairs "
        "(target: 98%); "
        f"{np.sum(groups[queries] != groups[targets])} are in different clusters; "
        f"{groups.max() + 1:,} clusters "
        f"against {connected_components(graph, directed=False)[0]:,}"
    )


def cluster_all(sequences: list[str], n_jobs: int) -> str:
    start = time.perf_counter()
    note = homology_groups(sequences, n_jobs=n_jobs).notes[0]
    seconds = time.perf_counter() - start
    # getrusage would give the parent's peak.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return f"{note} {seconds:.3g} s, peak memory {peak / 2**20:.2f} GiB (target: 2)."


def compare_with_all_pairs(options: Options) -> None:
    """Cluster a FASTA file, then its first 2,000 proteins against aligning every pair."""
    sequences = load_dataset(options.fasta_path).sequences
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:  # isolates peak memory
        print(executor.submit(cluster_all, sequences, options.n_jobs).result(), flush=True)
    subset = sequences[:2000]
    timing, peer = time_interleaved(
        lambda: homology_groups(subset).groups, lambda: find_all_homologous_pairs(subset)
    )
    note = describe_recall(subset, peer.result, timing.result)
    print_ratio(
        f"Cluster {len(subset):,} proteins, one core", timing.seconds, peer.seconds, 10, note
    )


def count_hits_with_opal(sequences: list[str]) -> int:
    """Score every pair in the order that suits Opal best: long queries, and sorted targets."""
    aligner = pyopal.Aligner("BLOSUM62", gap_open=12, gap_extend=1)
    sequences = sorted(sequences, key=len, reverse=True)
    lengths = np.array([len(sequence) for sequence in sequences])
    database = pyopal.Database(sequences, aligner.alphabet)
    count = 0
    for start, sequence in enumerate(sequences[:-1], start=1):
        results = aligner.align(sequence, database, overflow="simple", start=start)
        scores = np.array([result.score for result in results])
        significances = 0.267 * scores - np.log(0.041 * len(sequence) * lengths[start:])
        count += int(np.sum(significances > hits.MIN_SIGNIFICANCE))
    return count


def count_hits(sequences: list[str]) -> int:
    indices = np.arange(len(sequences))
    return hits.HitTable(sequences, indices).get_hits(indices, indices).nnz // 2


def compare_with_opal(options: Options) -> None:
    """Align all pairs of the FASTA files in --data on one core, against Opal."""
    for source in options.data_paths or ["enzymes", "superfamilies"]:
        dataset = load_dataset(source)
        if dataset.sequences is None:
            continue
        sequences = list(dataset.sequences[: options.subsample_size])
        timing, peer = time_interleaved(
            partial(count_hits, sequences), partial(count_hits_with_opal, sequences)
        )
        note = f"{timing.result:,} hits against {peer.result:,}"
        print_ratio(f"Align all pairs of {dataset.name}", timing.seconds, peer.seconds, note=note)


def compare_alignment_models(options: Options) -> None:
    """Accuracy on homology-aware folds of the FASTA files in --data, with and without prefilter."""
    print_row("Data", "Pairs", "Aligning", "Hits kept at E < 1e-6", "Best hit", "Alignment model")
    print_row(*["---"] * 6)
    for source in options.data_paths or ["enzymes"]:
        dataset = load_dataset(source)
        if dataset.sequences is None:
            continue
        sequences = dataset.sequences[: options.subsample_size]
        y = dataset.y[: options.subsample_size]
        indices = np.arange(len(y))
        descriptors = make_features(["ngram", "physicochemical", "composition"])
        X = np.c_[indices, descriptors.transform(sequences)]
        groups = homology_groups(sequences, y, n_jobs=options.n_jobs).groups
        folds = [
            fold for seed in options.seeds for fold in make_stratified_folds(y, groups, 5, seed)
        ]
        hit_counts = []
        for mode, limit in [("all", math.inf), ("prefiltered", 0)]:
            table = hits.HitTable(sequences, groups, options.n_jobs)
            start = time.perf_counter()
            with patch.multiple(
                hits, MAX_EXHAUSTIVE_SEQUENCES=limit, MAX_EXHAUSTIVE_RESIDUES=limit
            ):
                hit_counts.append(np.sum(table.get_hits(indices, indices).data > math.log(1e6)))
            seconds = time.perf_counter() - start
            models = [BestHitClassifier(table), AlignmentClassifier(table)]
            scores = [f"{cross_val_score(model, X, y, cv=folds).mean():.1%}" for model in models]
            recall = f"{hit_counts[-1] / max(hit_counts[0], 1):.1%}"
            print_row(dataset.name, mode, f"{seconds:.3g} s", recall, *scores)
