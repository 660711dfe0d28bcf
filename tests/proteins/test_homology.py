import numpy as np
import pytest
from Bio.Align import PairwiseAligner, substitution_matrices
from scipy.sparse.csgraph import connected_components

import hpopt
from hpopt.errors import HpoptError
from hpopt.proteins import homology
from hpopt.proteins.alignment import Aligner
from hpopt.proteins.homology import HomologyIndex, homology_groups
from hpopt.splitting.folds import make_stratified_folds
from support.sequences import make_mutant, make_protein


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="module")
def superfamilies():
    return hpopt.load_dataset("superfamilies")


@pytest.fixture(scope="module")
def sample(superfamilies):
    """Return real protein families and their pairwise identities."""
    sequences = list(dict.fromkeys(superfamilies.test.sequences[:120]))
    aligner, indices = Aligner(sequences), np.arange(len(sequences))
    return sequences, np.array([aligner.compute_identities(query, indices) for query in indices])


def test_compute_identities_matches_biopython(sample):
    sequences, identities = sample
    matrix = substitution_matrices.load("BLOSUM62")
    peer = PairwiseAligner(
        mode="local", substitution_matrix=matrix, open_gap_score=-12, extend_gap_score=-1
    )
    differences = []
    for query, target in np.argwhere(np.tril(identities, -1))[::20]:
        alignment = peer.align(sequences[query], sequences[target])[0]
        expected = alignment.counts().identities / alignment.length
        differences.append(abs(expected - identities[query, target]))
    assert len(differences) > 30
    assert np.median(differences) == 0
    assert max(differences) < 0.03  # equally good alignments can differ a little


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("identity", [0.5, 0.7, 0.9])
def test_homology_groups_matches_all_pairs_clustering(sample, identity, n_jobs):
    sequences, identities = sample
    expected = connected_components(np.tril(identities) >= identity, directed=False)[1]
    groups = homology_groups(sequences, identity=identity, n_jobs=n_jobs).groups
    assert groups.tolist() == expected.tolist()


def test_compute_nearest_identities_matches_all_pairs(sample):
    sequences, identities = sample
    index = HomologyIndex(sequences)
    for train, test in make_stratified_folds(np.zeros(len(sequences)), None, 3, 0):
        expected = identities[np.ix_(test, train)].max(axis=1)
        actual = index.compute_nearest_identities(test, train)
        assert (actual <= expected).all()
        assert actual[expected > 0.5] == pytest.approx(expected[expected > 0.5], abs=0.02)


def test_cluster_samples_links_only_through_selected_samples(rng):
    left, right = make_protein(rng, 150), make_protein(rng, 150)
    index = HomologyIndex([left, right, left + right, make_protein(rng, 150)])
    assert index.cluster_samples([0, 1, 2, 3]).groups.tolist() == [0, 0, 0, 1]
    assert index.cluster_samples([0, 1, 3]).groups.tolist() == [0, 1, 2]


@pytest.mark.parametrize(("domain_length", "is_homologous"), [(70, False), (130, True)])
def test_homology_groups_requires_half_coverage(rng, domain_length, is_homologous):
    domain = make_protein(rng, domain_length)
    pair = [domain + make_protein(rng, 200 - domain_length), make_protein(rng, 400) + domain]
    assert (homology_groups(pair).groups.max() == 0) == is_homologous


def test_homology_groups_ignores_insignificant_alignments(rng):
    sequences = [make_protein(rng, length) for length in [2, 5, 8, 12, 20, 30, 900] * 15]
    assert homology_groups(sequences).groups.max() + 1 == len(set(sequences))


def test_homology_groups_joins_short_and_repetitive_duplicates():
    sequences = ["MK", "mk*", "Q" * 300, "Q" * 300, "MV"]
    assert homology_groups(sequences).groups.tolist() == [0, 0, 1, 1, 2]
    assert HomologyIndex(sequences).compute_nearest_identities([0, 4], [1, 2]).tolist() == [1, 0]
    assert homology_groups(["MK"]).groups.tolist() == [0]


def test_homology_groups_ignores_nonstandard_residues(rng):
    standard = make_protein(rng, 100)
    unknown = [make_protein(rng, 20) + "X" * 200 + make_protein(rng, 20) for _ in range(2)]
    sequences = [standard, standard[:50] + "BJOUXZ" + standard[56:], *unknown]
    assert homology_groups(sequences).groups.tolist() == [0, 0, 1, 2]


def test_homology_index_finds_homologs_of_very_long_protein(rng):
    titin = make_protein(rng, 35_000)
    sequences = [
        titin,
        make_protein(rng, 5000),
        make_mutant(rng, titin[-300:], 0.8),
        titin[:99] + titin,
    ]
    index = HomologyIndex(sequences)
    assert index.cluster_samples(range(4)).groups.tolist() == [0, 1, 0, 0]
    assert index.compute_nearest_identities([1, 2], [0]) == pytest.approx([0, 0.8], abs=0.02)


def test_homology_groups_splits_single_family_class(rng):
    ancestor, other = make_protein(rng, 120), make_protein(rng, 120)
    family = [make_mutant(rng, ancestor, 0.9) for _ in range(3)]
    mixed = [other, make_mutant(rng, other, 0.9), make_protein(rng, 120), make_protein(rng, 120)]
    labels = ["family"] * 4 + ["mixed"] * 4
    groups, notes = homology_groups([*family, family[0], *mixed], labels)
    assert groups[0] == groups[3]
    assert groups[4] == groups[5]
    assert len(set(groups)) == 6
    assert "family (85% identity)" in notes[1]
    assert "mixed" not in notes[1]


def test_homology_groups_keeps_every_class_in_training_folds(superfamilies):
    groups = homology_groups(superfamilies.sequences, superfamilies.y).groups
    for train, _ in make_stratified_folds(superfamilies.y, groups, 5, 0):
        assert set(superfamilies.y[train]) == set(superfamilies.y)


@pytest.mark.parametrize("identity", [0, 40, "high", True, float("nan")])
def test_homology_groups_rejects_invalid_identity(identity):
    with pytest.raises(HpoptError, match="identity must be a fraction"):
        homology_groups(["MKVLA"], identity=identity)


def test_homology_groups_rejects_invalid_sizes(monkeypatch):
    with pytest.raises(HpoptError, match="no sequences"):
        homology_groups([])
    with pytest.raises(HpoptError, match="1 sequences but 2 labels"):
        homology_groups(["MKVLA"], ["a", "b"])
    monkeypatch.setattr(homology, "MAX_RESIDUES", 9)
    with pytest.raises(HpoptError, match=r"too many to cluster.*MMseqs2"):
        homology_groups(["MKVLA", "MKVLE"])


def test_homology_groups_aligns_each_point_mutant_once(rng, monkeypatch):
    aligned, identities = [], Aligner.compute_identities
    monkeypatch.setattr(
        Aligner, "compute_identities", lambda *a: aligned.extend(a[2]) or identities(*a)
    )
    parent = make_protein(rng, 120)
    variants = [parent[:i] + new + parent[i + 1 :] for i in range(120) for new in "ADEGKLPSVW"]
    groups = homology_groups([*variants, make_protein(rng, 120)]).groups
    assert np.bincount(groups).tolist() == [1200, 1]
    assert len(aligned) < 1300


def test_homology_groups_reclusters_family_at_lowest_sufficient_identity(rng):
    ancestor = make_protein(rng, 200)
    parents = [make_mutant(rng, ancestor, 0.75) for _ in range(4)]
    sequences = [make_mutant(rng, parent, 0.95) for parent in parents for _ in range(5)]
    groups, notes = homology_groups(sequences, ["family"] * 20)
    aligner = Aligner(sequences)
    identities = np.array([aligner.compute_identities(i, np.arange(20)) for i in range(20)])
    percent = next(
        percent
        for percent in range(45, 100, 5)
        if np.bincount(connected_components(identities >= percent / 100)[1]).max() <= 10
    )
    assert f"family ({percent}% identity)" in notes[1]
    assert identities[groups[:, None] != groups].max() < percent / 100
    assert np.ptp(groups.reshape(4, 5), axis=1).max() == 0
