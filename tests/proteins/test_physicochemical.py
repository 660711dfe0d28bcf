import numpy as np
import pytest
from Bio.SeqUtils.ProtParam import ProteinAnalysis

from hpopt import Physicochemical
from hpopt.proteins.physicochemical import ATTRIBUTES
from support.sequences import RESIDUES, make_protein


def compute_features(sequence, **options):
    descriptor = Physicochemical(**options)
    names, row = descriptor.get_feature_names_out(), descriptor.transform([sequence])[0]
    return dict(zip(names, row, strict=True))


def test_physicochemical_ctd_matches_worked_example():
    #      group: 1 1 3 2 1 3 3 1 2 2
    row = compute_features("KRDAKDEKAA")
    assert [row[f"composition_charge_{g}"] for g in (1, 2, 3)] == [0.4, 0.3, 0.3]
    assert [row[f"transition_charge_{g}"] for g in (12, 13, 23)] == [2 / 9, 3 / 9, 1 / 9]
    positions = [row[f"distribution_charge_1_{p}"] for p in (0, 25, 50, 75, 100)]
    assert positions == [0.1, 0.1, 0.2, 0.5, 0.8]
    assert row["distribution_hydrophobicity_3_50"] == 0  # no residue is of that group


def test_attributes_partition_residues():
    for groups in ATTRIBUTES.values():
        assert sorted("".join(groups)) == RESIDUES


def test_physicochemical_spectrum_matches_dct_of_biopython_profile():
    sequence = make_protein(np.random.default_rng(0), 200)
    profile = np.array([ProteinAnalysis(residue).gravy() for residue in sequence])
    position = (np.arange(200) + 0.5) / 200
    row = compute_features(sequence, coefficients=12)
    for k in range(12):
        expected = np.mean(profile * np.cos(np.pi * k * position))
        assert row[f"dct_hydropathy_{k}"] == pytest.approx(expected)


def test_physicochemical_handles_short_and_nonstandard_sequences():
    assert np.isfinite(Physicochemical().transform(["MK", "MKBZXUOA", "XXL"])).all()
    assert compute_features("mkv*") == compute_features("MKV")
    assert compute_features("KXD")["transition_charge_13"] == 0
    assert compute_features("MK")["dct_volume_5"] == 0
