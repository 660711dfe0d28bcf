"""Sparse matrices of alignment hits, computed once and shared by all folds of a run.

A hit's significance is minus the natural logarithm of the pair's E-value.
"""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from hpopt.errors import HpoptError
from hpopt.proteins.alignment import Aligner, compute_significance
from hpopt.proteins.homology import check_sequence_count
from hpopt.proteins.prefilter import ScoringPrefilter
from hpopt.proteins.sequences import clean_sequences
from hpopt.proteins.threads import map_in_threads
from hpopt.splitting.folds import Indices
lazy from hpopt.proteins.smith_waterman import LANES, BatchAligner

MIN_SIGNIFICANCE = 2.0  # about a tenth of unrelated pairs exceed it
# Aligning all pairs within these limits takes about 20 seconds on one core.
MAX_EXHAUSTIVE_RESIDUES = 1_000_000
MAX_EXHAUSTIVE_SEQUENCES = 6000
CANDIDATE_COUNT = 200  # per query, above those limits
# These keep the prefilter's postings within 32 bits.
_PREFILTER_LENGTH = 8000
_QUERY_BLOCK_SIZE = 20_000

type _Entries = tuple[NDArray[np.float64], NDArray, NDArray]  # values, rows and columns


class HitTable:
    """The alignment hits among the sequences of a data set, computed on first use.

    Estimators refer to the sequences by index. `sklearn.base.clone` shares the table, and pickling
    fills it first, so that no fold or worker process aligns a pair again.

    Parameters
    ----------
    sequences : iterable of str
    groups : array-like of shape (n_sequences,)
        The groups that the folds keep whole. Pairs within a group are never aligned, so give all
        rows of a test set one extra group.
    n_jobs : int, default=1
        Number of threads.
    """

    def __init__(self, sequences: Iterable[str], groups: ArrayLike, n_jobs: int | None = 1) -> None:
        self.sequences = clean_sequences(sequences)
        self.groups = np.unique(np.asarray(groups), return_inverse=True)[1]
        if len(self.groups) != len(self.sequences):
            raise HpoptError(f"Got {len(self.sequences)} sequences but {len(self.groups)} groups.")
        check_sequence_count(self.sequences)
        self._n_jobs = n_jobs
        self._hits: sparse.csr_array | None = None
        self._lock = threading.Lock()

    def get_hits(self, queries: Indices, targets: Indices) -> sparse.csr_array:
        """Return the significances, of shape (n_queries, n_targets). Weaker pairs are absent."""
        return self._get_all_hits()[queries][:, targets]

    def _get_all_hits(self) -> sparse.csr_array:
        with self._lock:
            if self._hits is None:
                is_exhaustive = _is_exhaustive(self.sequences)
                align_pairs = _align_all_pairs if is_exhaustive else _align_candidate_pairs
                self._hits = align_pairs(self.sequences, self.groups, self._n_jobs)
            return self._hits

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_hits": self._get_all_hits(), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())


def find_hits(
    queries: Sequence[str], targets: Sequence[str], n_jobs: int | None = 1
) -> sparse.csr_array:
    """Align clean sequences, and return significances of shape (n_queries, n_targets)."""
    blocks = [
        _find_block_hits(queries[start : start + _QUERY_BLOCK_SIZE], targets, n_jobs)
        for start in range(0, len(queries), _QUERY_BLOCK_SIZE)
    ]
    return sparse.vstack([sparse.csr_array((0, len(targets))), *blocks], format="csr")


def _find_block_hits(
    queries: Sequence[str], targets: Sequence[str], n_jobs: int | None
) -> sparse.csr_array:
    sequences = [*targets, *queries]
    is_query = np.arange(len(sequences)) >= len(targets)
    if _is_exhaustive(targets):
        hits = _align_all_pairs(sequences, is_query.astype(np.intp), n_jobs)
    else:
        pairs = _select_candidates(sequences, is_query, np.flatnonzero(is_query), n_jobs)
        hits = _align_pairs(sequences, pairs, n_jobs)
    return hits[len(targets) :, : len(targets)]


def _is_exhaustive(sequences: Sequence[str]) -> bool:
    return (
        len(sequences) <= MAX_EXHAUSTIVE_SEQUENCES
        and sum(map(len, sequences)) <= MAX_EXHAUSTIVE_RESIDUES
    )


def _align_all_pairs(
    sequences: Sequence[str], groups: Indices, n_jobs: int | None
) -> sparse.csr_array:
    """Return the symmetric matrix of the hits between `groups`."""
    aligner = BatchAligner(sequences)
    lengths = aligner.lengths
    # A batch is padded to its longest target, so each pair's longer sequence is the query.
    order = np.argsort(lengths, kind="stable")
    ranks = np.argsort(order)
    # The largest group, such as a test set, has its own batches, which its members then skip.
    in_largest_group = groups[order] == np.bincount(groups).argmax()
    batches = [
        part[start : start + LANES]
        for part in (order[in_largest_group], order[~in_largest_group])
        for start in range(0, len(part), LANES)
    ]

    def align_batch(targets: Indices) -> _Entries:
        queries = order[ranks[targets[0]] :]
        pair_mask = ranks[queries, None] > ranks[targets]
        pair_mask &= groups[queries, None] != groups[targets]
        has_pair = pair_mask.any(axis=1)
        queries, pair_mask = queries[has_pair], pair_mask[has_pair]
        scores = aligner.compute_scores(queries, targets, pair_mask)
        significances = compute_significance(scores, lengths[queries, None] * lengths[targets])
        rows, columns = np.nonzero(pair_mask & (significances > MIN_SIGNIFICANCE))
        return significances[rows, columns], queries[rows], targets[columns]

    hits = _build_matrix(map_in_threads(align_batch, batches, n_jobs), len(sequences))
    return hits + hits.T


def _align_candidate_pairs(
    sequences: Sequence[str], groups: Indices, n_jobs: int | None
) -> sparse.csr_array:
    """Return the symmetric matrix of the hits between `groups` that the prefilter finds."""
    pairs = _select_candidates(sequences, groups, np.arange(len(sequences)), n_jobs)
    # A pair that both sequences select is aligned once, by the later one.
    hits = _align_pairs(sequences, sparse.tril(pairs + pairs.T, format="csr"), n_jobs)
    return hits + hits.T


def _select_candidates(
    sequences: Sequence[str], groups: NDArray, queries: Indices, n_jobs: int | None
) -> sparse.csr_array:
    """Return a matrix with a 1 for each query's top candidates in other `groups`."""
    prefilter = ScoringPrefilter([sequence[:_PREFILTER_LENGTH] for sequence in sequences])

    def select_targets(query: int) -> _Entries:
        targets = prefilter.find_top_candidates(query, groups != groups[query], CANDIDATE_COUNT)
        return np.ones(len(targets)), np.full(len(targets), query), targets

    return _build_matrix(map_in_threads(select_targets, queries.tolist(), n_jobs), len(sequences))


def _align_pairs(
    sequences: Sequence[str], pairs: sparse.csr_array, n_jobs: int | None
) -> sparse.csr_array:
    """Return the hits among the stored entries of `pairs`."""
    aligner = Aligner(sequences)

    def align_query(query: int) -> _Entries:
        targets = pairs.indices[pairs.indptr[query] : pairs.indptr[query + 1]]
        significances = aligner.compute_significances(query, targets)
        is_hit = significances > MIN_SIGNIFICANCE
        return significances[is_hit], np.full(is_hit.sum(), query), targets[is_hit]

    return _build_matrix(map_in_threads(align_query, range(len(sequences)), n_jobs), len(sequences))


def _build_matrix(parts: list[_Entries], size: int) -> sparse.csr_array:
    values, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=(size, size))
