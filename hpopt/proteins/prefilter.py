"""Selection of the pairs to align, from spaced k-mers that two sequences share on a diagonal."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hpopt.proteins.alignment import SUBSTITUTION_SCORES
from hpopt.proteins.sequences import RESIDUES, encode_residues

# A k-mer over these groups is invariant to conservative substitutions.
REDUCED_ALPHABET = ("A", "ST", "C", "DN", "EQ", "KR", "FY", "W", "G", "H", "IV", "LM", "P")
# With a spaced pattern, one matching segment does not produce several overlapping hits.
KMER_OFFSETS = (0, 1, 3, 5, 6)
BAND_WIDTH = 16  # hits within this many diagonals are counted together, to allow short indels
# From each of these lengths of the shorter sequence, a pair needs one more hit in one band.
MIN_HIT_LENGTH_THRESHOLDS = (0, 60, 150)
# Only a very large family has more postings for a k-mer, and any of these leads to it.
MAX_POSTINGS = 1000
FIRST_PASS_POSTINGS = 16
TWO_PASS_HIT_THRESHOLD = 50_000
EXTENSION_LENGTH = 64
EXTENSION_LAMBDA = 0.318  # Karlin-Altschul λ of ungapped BLOSUM62 scores

_KMER_COUNT = len(REDUCED_ALPHABET) ** len(KMER_OFFSETS)
_LETTERS = {residue: letter for letter, group in enumerate(REDUCED_ALPHABET) for residue in group}
# A nonstandard residue makes the code of its k-mers negative.
_DIGITS = np.array([*map(_LETTERS.get, RESIDUES), -_KMER_COUNT])


class Prefilter:
    """An inverted index from k-mers to their positions in a list of sequences."""

    def __init__(self, sequences: Sequence[str]) -> None:
        self._lengths = np.array([len(sequence) for sequence in sequences])
        self._min_hits = np.searchsorted(MIN_HIT_LENGTH_THRESHOLDS, self._lengths, side="right")
        self._kmers, self._positions = zip(*map(_extract_kmers, sequences), strict=True)

        # A posting packs a sequence index above a position, with bits for a signed diagonal.
        self._max_length = int(self._lengths.max())
        self._position_bits = (2 * self._max_length + BAND_WIDTH).bit_length()
        posting_bits = self._position_bits + len(sequences).bit_length()
        entries = np.concatenate(self._kmers, dtype=np.int64)
        self._offsets = np.r_[0, np.cumsum(np.bincount(entries, minlength=_KMER_COUNT))]
        entries <<= posting_bits
        entries += np.concatenate(
            [(i << self._position_bits) + positions for i, positions in enumerate(self._positions)]
        )
        entries.sort()
        self._postings = (entries & (2**posting_bits - 1)).astype(np.int32)

    def get_posting_limits(self, query: int) -> list[int]:
        """Return `max_postings` for each pass. In a large family, a cheap pass finds a homolog."""
        needs_two_passes = self._count_postings(query).sum() > TWO_PASS_HIT_THRESHOLD
        return [FIRST_PASS_POSTINGS, MAX_POSTINGS] if needs_two_passes else [MAX_POSTINGS]

    def find_candidates(
        self,
        query: int,
        target_mask: NDArray[np.bool_],
        sensitive: bool,
        max_postings: int = MAX_POSTINGS,
    ) -> NDArray[np.intp]:
        """Find the possible homologs of `query` in `target_mask`, by decreasing hit density.

        `sensitive` finds more homologs below 35% identity, and many more false positives. Only
        the first `max_postings` postings of each k-mer are read.
        """
        if not target_mask.any():
            return np.empty(0, dtype=np.intp)
        targets, hit_counts = self._count_band_hits(query, target_mask, max_postings)
        min_hits = np.minimum(self._min_hits[query], self._min_hits[targets])
        passes = hit_counts >= (np.minimum(min_hits, 2) if sensitive else min_hits)
        targets = targets[passes]
        shorter_lengths = np.minimum(self._lengths[query], self._lengths[targets])
        densities = (hit_counts[passes] - 1) / shorter_lengths
        return targets[np.argsort(-densities, kind="stable")]

    def _count_postings(self, query: int) -> NDArray[np.intp]:
        return self._offsets[self._kmers[query] + 1] - self._offsets[self._kmers[query]]

    def _find_postings(self, query: int, max_postings: int) -> tuple[NDArray, NDArray]:
        """Return the postings of the query's k-mers, and the position in the query of each."""
        starts = self._offsets[self._kmers[query]]
        counts = np.minimum(self._count_postings(query), max_postings)
        shifts = np.repeat(starts + counts - np.cumsum(counts), counts)
        postings = self._postings[np.arange(counts.sum()) + shifts]
        return postings, np.repeat(self._positions[query], counts)

    def _count_band_hits(
        self, query: int, target_mask: NDArray, max_postings: int
    ) -> tuple[NDArray, NDArray]:
        """Return the targets that share a k-mer, and the hit count in the best band of each."""
        postings, query_positions = self._find_postings(query, max_postings)
        diagonals = postings + (self._max_length - query_positions)
        diagonals = diagonals[target_mask.take(postings >> self._position_bits)]
        diagonals.sort()
        hit_counts = np.searchsorted(diagonals, diagonals + BAND_WIDTH) - np.arange(len(diagonals))
        targets = diagonals >> self._position_bits
        run_starts = np.flatnonzero(np.diff(targets, prepend=-1))
        return targets[run_starts].astype(np.intp), np.maximum.reduceat(hit_counts, run_starts)


def _extract_kmers(sequence: str) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Return each distinct k-mer and its first position, so that a repeat adds no postings."""
    digits = _DIGITS[encode_residues(sequence)]
    count = max(len(digits) - KMER_OFFSETS[-1], 0)
    kmers = np.zeros(count, dtype=np.int64)
    for offset in KMER_OFFSETS:
        kmers = kmers * len(REDUCED_ALPHABET) + digits[offset : offset + count]
    kmers, positions = np.unique(kmers, return_index=True)
    is_standard = kmers >= 0
    return kmers[is_standard].astype(np.int32), positions[is_standard].astype(np.int32)


class ScoringPrefilter(Prefilter):
    """Ranks targets by ungapped extension of their k-mer hits, which finds remote homologs."""

    def __init__(self, sequences: Sequence[str]) -> None:
        super().__init__(sequences)
        padding = "X" * EXTENSION_LENGTH
        residues = encode_residues(padding + padding.join(sequences) + padding)
        self._segments = np.lib.stride_tricks.sliding_window_view(residues, EXTENSION_LENGTH)
        # The segment at this offset plus a k-mer's position is centered on the k-mer.
        ends = np.cumsum(self._lengths + EXTENSION_LENGTH)
        self._segment_offsets = ends - self._lengths - (EXTENSION_LENGTH - KMER_OFFSETS[-1]) // 2
        self._substitution_scores = SUBSTITUTION_SCORES.astype(np.int16).ravel()

    def find_top_candidates(
        self, query: int, target_mask: NDArray[np.bool_], count: int
    ) -> NDArray[np.intp]:
        """Find the `count` targets in `target_mask` that are likeliest to be homologs."""
        postings, query_positions = self._find_postings(query, MAX_POSTINGS)
        selected = np.flatnonzero(target_mask.take(postings >> self._position_bits))
        targets, positions = np.divmod(postings[selected], 1 << self._position_bits)
        query_segments = self._segments[self._segment_offsets[query] + query_positions[selected]]
        pair_codes = query_segments * np.int16(len(RESIDUES) + 1)
        pair_codes += self._segments[self._segment_offsets[targets] + positions]
        # Maximum subarray sum of every segment at once.
        running = np.zeros(len(targets), dtype=np.int16)
        best = running.copy()
        for column in self._substitution_scores.take(pair_codes.T):
            running += column
            np.maximum(running, 0, out=running)
            np.maximum(best, running, out=best)
        odds = np.bincount(targets, np.exp(EXTENSION_LAMBDA * best), len(target_mask))
        candidates = np.flatnonzero(odds)
        order = np.argsort(-odds[candidates] / self._lengths[candidates], kind="stable")
        return candidates[order[:count]]
