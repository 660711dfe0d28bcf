import pickle

import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from sklearn.base import clone

from hpopt import BestHitClassifier
from hpopt.proteins import hits
from hpopt.proteins.alignment import Aligner
from hpopt.proteins.hits import HitTable, find_hits
from hpopt.proteins.smith_waterman import BatchAligner
from support.sequences import make_mutant, make_protein, make_superfamilies

SEQUENCES, LABELS, FAMILIES = make_superfamilies(np.random.default_rng(0), family_count=5)
INDICES = np.arange(len(SEQUENCES))


@pytest.fixture(scope="module")
def expected():
    """Return Biopython's significance of every pair, or 0 below the threshold."""
    matrix = substitution_matrices.load("BLOSUM62")
    aligner = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1
    )
    scores = np.array([[aligner.score(a, b) for b in SEQUENCES] for a in SEQUENCES])
    significances = -np.log(0.041 * 100 * 100 * np.exp(-0.267 * scores))
    return np.where(significances > 2, significances, 0)


@pytest.fixture(params=["exhaustive", "prefiltered"])
def mode(request, monkeypatch):
    if request.param == "prefiltered":
        monkeypatch.setattr(hits, "MAX_EXHAUSTIVE_SEQUENCES", 0)
        monkeypatch.setattr(hits, "CANDIDATE_COUNT", 12)
    return request.param


def test_find_hits_matches_biopython(expected):
    np.testing.assert_allclose(find_hits(SEQUENCES[:7], SEQUENCES).toarray(), expected[:7])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_hit_table_matches_biopython_between_groups(expected, n_jobs):
    actual = HitTable(SEQUENCES, FAMILIES, n_jobs).get_hits(INDICES, INDICES).toarray()
    np.testing.assert_allclose(actual, expected * (FAMILIES[:, None] != FAMILIES))


def test_hit_table_aligns_no_pair_twice(mode, monkeypatch):
    pairs = []
    compute_significances = Aligner.compute_significances
    compute_scores = BatchAligner.compute_scores

    def record_pairs(aligner, query, targets):
        pairs.extend(frozenset([query, target]) for target in targets)
        return compute_significances(aligner, query, targets)

    def record_batch(aligner, queries, targets, pair_mask):
        pairs.extend(frozenset([queries[q], targets[t]]) for q, t in np.argwhere(pair_mask))
        return compute_scores(aligner, queries, targets, pair_mask)

    monkeypatch.setattr(Aligner, "compute_significances", record_pairs)
    monkeypatch.setattr(BatchAligner, "compute_scores", record_batch)
    model = BestHitClassifier(HitTable(SEQUENCES, FAMILIES))
    for copy in [clone(model), clone(model), pickle.loads(pickle.dumps(model))]:
        copy.fit(INDICES[::2], LABELS[::2]).predict(INDICES[1::2])
    assert len(pairs) == len(set(pairs)) > 0
    assert (len(pairs) == 30 * 28 // 2) == (mode == "exhaustive")


def test_find_hits_finds_homologs_among_unrelated_targets(mode, monkeypatch):
    monkeypatch.setattr(hits, "_QUERY_BLOCK_SIZE", 4)
    rng = np.random.default_rng(0)
    targets = [make_protein(rng, length) for length in [2, 9000, *rng.integers(150, 300, 100)]]
    queries = [make_mutant(rng, target, 0.5) for target in targets[2:12]]
    best_targets = find_hits([*queries, "MK"], targets).toarray().argmax(axis=1)
    assert best_targets[:10].tolist() == list(range(2, 12))
