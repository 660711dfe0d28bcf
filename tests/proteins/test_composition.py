import numpy as np
import pytest

from hpopt import Composition, HpoptError


def compute_features(sequence, **options):
    descriptor = Composition(**options)
    row = descriptor.transform([sequence])[0]
    return dict(zip(descriptor.get_feature_names_out(), row, strict=True))


def test_composition_matches_worked_example():
    row = compute_features("KKXAID")
    assert row["log_length"] == pytest.approx(np.log(6))
    assert np.expm1([row[f"log_count_{residue}"] for residue in "KAW"]) == pytest.approx([2, 1, 0])
    assert [row[f"{position}_charge"] for position in ("n1", "n3", "c1", "c2")] == [1, 0, -1, 0]
    assert row["c2_hydropathy"] == 4.5


def test_composition_pads_short_sequence_with_mean_properties():
    assert compute_features("KD")["n3_volume"] == compute_features("KDX")["n3_volume"]


def test_composition_omits_termini_on_request():
    assert len(compute_features("KD", terminal_residues=0)) == 21


def test_composition_rejects_invalid_terminal_residues():
    with pytest.raises(HpoptError, match=r"composition\.terminal_residues must be an integer"):
        Composition(-1).fit()
