"""Local alignment with BLAST's scoring, and the definition of sequence identity.

Identity is the fraction of alignment columns, gaps included, that are matches. It is 0 if the
alignment has too low a coverage of both sequences, or is not statistically significant.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopal
from numpy.typing import NDArray

from hpopt.proteins.sequences import RESIDUES
from hpopt.splitting.folds import Indices

MIN_COVERAGE = 0.5
# Without this limit, any short protein is 40% identical to a segment of some long protein.
_MIN_SIGNIFICANCE = -math.log(1e-6)
GAP_OPEN = 12  # includes the cost of the gap's first column
GAP_EXTEND = 1
# Karlin-Altschul parameters of E = K m n exp(-λ score), for BLOSUM62 and these gap costs.
LAMBDA = 0.267
K = 0.041
SIMD_BATCH_SIZE = 8  # Opal aligns this many targets in about the time of one

_OPAL = pyopal.Aligner("BLOSUM62", gap_open=GAP_OPEN, gap_extend=GAP_EXTEND)
SUBSTITUTION_SCORES = np.array(_OPAL.scoring_matrix.shuffle(RESIDUES + "X")).astype(np.int8)
"""Indexed by two codes of `encode_residues`."""


class Aligner:
    """Aligns pairs of sequences from one list, which are referred to by index."""

    def __init__(self, sequences: Sequence[str]) -> None:
        self._sequences = [re.sub(f"[^{RESIDUES}]", "X", sequence) for sequence in sequences]
        self._lengths = np.array([len(sequence) for sequence in sequences])
        self._database = pyopal.Database(self._sequences, _OPAL.alphabet)

    def compute_identities(self, query: int, targets: Indices) -> NDArray[np.float64]:
        """Compute the identity of `query` to each of `targets`."""
        identities = np.zeros(len(targets))
        selected = np.arange(len(targets))
        if len(targets) > SIMD_BATCH_SIZE:  # scores need no traceback, and exclude most pairs
            selected = selected[self.compute_significances(query, targets) >= _MIN_SIGNIFICANCE]
        hits = self._align_targets(query, targets[selected], "full")
        identities[selected] = [_compute_identity(hit) for hit in hits]
        return identities

    def compute_significances(self, query: int, targets: Indices) -> NDArray[np.float64]:
        """Compute the significance of the alignment of `query` with each of `targets`."""
        scores = np.array([hit.score for hit in self._align_targets(query, targets, "score")])
        return compute_significance(scores, self._lengths[query] * self._lengths[targets])

    def _align_targets(self, query: int, targets: Indices, mode: Any) -> Sequence[Any]:
        if len(targets) == 0:
            return []
        database = self._database.extract(targets.tolist())
        # With its default `overflow`, pyopal 0.7.3 leaks memory on every high-scoring pair.
        return _OPAL.align(
            self._sequences[query], database, mode=mode, algorithm="sw", overflow="simple"
        )


def compute_significance(score: Any, length_product: Any) -> Any:
    """Compute minus the natural logarithm of an alignment's E-value."""
    return LAMBDA * score - np.log(K * length_product)


def _compute_identity(hit: pyopal.FullResult) -> float:
    coverage = max(
        (hit.query_end - hit.query_start + 1) / hit.query_length,
        (hit.target_end - hit.target_start + 1) / hit.target_length,
    )
    significance = compute_significance(hit.score, hit.query_length * hit.target_length)
    if coverage < MIN_COVERAGE or significance < _MIN_SIGNIFICANCE:
        return 0.0
    columns = hit.alignment
    return columns.count("M") / len(columns)
