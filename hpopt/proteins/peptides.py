"""Detection of point mutants among peptides, which are too short for a significant alignment."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from hpopt.splitting.folds import Indices

MAX_PEPTIDE_LENGTH = 30
MIN_MATCH_FRACTION = 0.6
MATCH_PROBABILITY = 0.06  # of two residues drawn from the composition of natural proteins
# Single linkage joins unrelated peptides into one cluster as this number approaches 1.
MAX_CHANCE_NEIGHBORS = 0.05
_BLOCK_SIZE = 2**21  # pairs


class PeptideIndex:
    """Finds the pairs of distinct peptides whose edit distance is too small to be chance."""

    def __init__(self, sequences: Sequence[str]) -> None:
        self._sequences = np.array(sequences, dtype=object)
        self._lengths = np.array([len(sequence) for sequence in sequences])

    def iter_mutant_pairs(
        self, queries: Indices, targets: Indices
    ) -> Iterator[tuple[Indices, Indices, NDArray[np.float64]]]:
        """Yield blocks of (queries, targets, identities), where no target is longer than its query.

        Identity is 1 - edit distance / length of the query.
        """
        query_lengths = self._lengths[queries]
        for length in np.unique(query_lengths[query_lengths <= MAX_PEPTIDE_LENGTH]).tolist():
            bucket = queries[query_lengths == length]
            shortfalls = length - self._lengths[targets]
            peer_count = max(len(bucket), int(np.sum(shortfalls == 0)))
            max_edits = _compute_max_edits(length, peer_count)
            peers = targets[(shortfalls >= 0) & (shortfalls <= max_edits)]
            if max_edits == 0 or len(peers) == 0:
                continue
            for block in np.array_split(bucket, math.ceil(len(bucket) * len(peers) / _BLOCK_SIZE)):
                edits = cdist(
                    self._sequences[block],
                    self._sequences[peers],
                    scorer=Levenshtein.distance,
                    score_cutoff=max_edits,
                    dtype=np.uint8,
                )
                rows, columns = np.nonzero(edits <= max_edits)
                yield block[rows], peers[columns], (length - edits[rows, columns]) / length


def _compute_max_edits(length: int, peer_count: int) -> int:
    """Compute the largest distance within which few of `peer_count` random peptides lie."""
    for edits in range(length - math.ceil(MIN_MATCH_FRACTION * length), 0, -1):
        # Beyond two edits, insertions and deletions about double the alignments per edit.
        alignment_count = math.comb(length, edits) * 2 ** max(edits - 2, 0)
        probability = alignment_count * MATCH_PROBABILITY ** (length - edits)
        if peer_count * probability <= MAX_CHANCE_NEIGHBORS:
            return edits
    return 0
