import numpy as np
import pytest

from hpopt import homology_groups
from hpopt.proteins.homology import HomologyIndex
from support.sequences import make_point_mutants, make_protein


@pytest.mark.parametrize("length", [7, 9, 12, 16, 25, 31])
def test_homology_groups_joins_exactly_mutants_of_one_parent(length):
    groups = homology_groups(make_point_mutants(np.random.default_rng(0), 60, length)).groups
    assert np.ptp(groups.reshape(60, 5), axis=1).max() == 0
    assert groups.max() + 1 >= 58


def test_homology_groups_joins_truncated_and_shifted_peptides():
    peptides = ["SIINFEKLT", "IINFEKL", "ESIINFEKL", "GILGFVFTL"]
    assert homology_groups(peptides).groups.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("length", [3, 5, 6, 9])
def test_homology_groups_does_not_chain_random_peptides(length):
    rng = np.random.default_rng(0)
    peptides = list({make_protein(rng, length) for _ in range(1500)})
    assert np.bincount(homology_groups(sorted(peptides)).groups).max() <= 5


def test_homology_groups_applies_identity_to_peptides():
    assert homology_groups(["SIINFEKLT", "SIINFEKAT"], identity=0.9).groups.tolist() == [0, 1]


def test_compute_nearest_identities_includes_point_mutants():
    index = HomologyIndex(["SIINFEKLT", "SIINFEKAT", "SIINFEKL", "SIINFEKLTW", "GILGFVFTL"])
    actual = index.compute_nearest_identities([1, 2, 3, 4], [0])
    assert actual == pytest.approx([8 / 9, 8 / 9, 9 / 10, 0])
