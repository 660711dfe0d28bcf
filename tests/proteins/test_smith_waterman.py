import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices

from hpopt.proteins.smith_waterman import LANES, BatchAligner
from support.sequences import make_mutant, make_protein

PEER = PairwiseAligner(
    mode="local",
    substitution_matrix=substitution_matrices.load("BLOSUM62"),
    open_gap_score=-12,
    extend_gap_score=-1,
)


def replace_segment(rng, sequence):
    """Replace up to 20 residues by up to 20 others, which can need two adjacent gaps."""
    start, removed_count, inserted_count = rng.integers(0, [len(sequence), 20, 20])
    return sequence[:start] + "P" * inserted_count + sequence[start + removed_count :]


@pytest.mark.parametrize("parent_length", [30, 60, 150])  # 8-bit scores overflow from about 50
def test_compute_scores_matches_biopython(parent_length):
    rng = np.random.default_rng(parent_length)
    parent = make_protein(rng, parent_length)
    sequences = [replace_segment(rng, make_mutant(rng, parent, 0.9)) for _ in range(24)]
    sequences += [make_protein(rng, length) for length in (2, 3, 5, 40, 200)]
    sequences += [parent[:9] + "XXX" + parent[9:], "W" * 30, "W" * 10 + "D" * 9 + "W" * 10]
    indices = np.arange(LANES)
    pair_mask = rng.random((LANES, LANES)) < 0.5
    scores = BatchAligner(sequences).compute_scores(indices, indices, pair_mask)
    expected = [PEER.score(sequences[q], sequences[t]) for q, t in np.argwhere(pair_mask)]
    assert scores[pair_mask].tolist() == expected


@pytest.mark.parametrize(
    ("sequence", "expected"),
    [("A" * 61 + "KK", 254), ("A" * 60 + "KKK", 255), ("A" * 64, 256), ("W" * 6000, 66_000)],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_compute_scores_is_exact_at_overflow(sequence, expected):
    indices = np.zeros(1, np.intp)
    scores = BatchAligner([sequence]).compute_scores(indices, indices, np.ones((1, 1), bool))
    assert scores.tolist() == [[expected]]
