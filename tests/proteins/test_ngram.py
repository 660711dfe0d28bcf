from collections import Counter

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from hpopt import HpoptError
from hpopt.proteins.ngram import NGram

GROUPS = {"A": "HRK", "B": "DENQ", "C": "C", "D": "STPAG", "E": "MILV", "F": "FYW"}


def compute_nonzero_features(sequence, **options):
    ngram = NGram(**options)
    pairs = zip(ngram.get_feature_names_out(), ngram.transform([sequence])[0], strict=True)
    return {name: value for name, value in pairs if value}


def test_ngram_matches_published_example():
    residues = {"a2_VA": 2 / 8, "a2_AA": 1 / 8, "a2_AG": 2 / 8, "a2_GT": 2 / 8, "a2_TV": 1 / 8}
    groups = {"e2_DE": 1 / 8, "e2_ED": 2 / 8, "e2_DD": 5 / 8}
    singles = {"a1_V": 2 / 9, "a1_A": 3 / 9, "a1_G": 2 / 9, "a1_T": 2 / 9}
    assert compute_nonzero_features("VAAGTVAGT", n=2) == residues
    assert compute_nonzero_features("VAAGTVAGT", alphabet="exchange") == groups
    assert compute_nonzero_features("VAAGTVAGT") == singles | groups
    assert len(NGram().get_feature_names_out()) == 56


@pytest.mark.parametrize(
    "options", [{}, {"n": 1}, {"n": 3}, {"alphabet": "exchange", "n": 4}], ids=str
)
def test_ngram_matches_naive_count_across_blocks(options):
    rng = np.random.default_rng(0)
    letters = list("ACDEFGHIKLMNPQRSTVWYXBU")
    sizes = [1, 2, 70_000, *rng.integers(1, 500, 60)]
    sequences = ["E" + "".join(rng.choice(letters, size)) for size in sizes]
    to_group = {residue: name for name, members in GROUPS.items() for residue in members}
    ngram = NGram(**options)
    names = ngram.get_feature_names_out()
    for sequence, row in zip(sequences, ngram.transform(sequences), strict=True):
        expected = Counter()
        for part in {name[:2] for name in names}:
            text = sequence if part[0] == "a" else "".join(to_group.get(r, "?") for r in sequence)
            windows = range(len(text) - int(part[1]) + 1)
            for gram, count in Counter(text[i : i + int(part[1])] for i in windows).items():
                expected[f"{part}_{gram}"] = count / len(windows)
        assert row.tolist() == [expected.get(name, 0) for name in names]


def test_ngram_skips_nonstandard_residues():
    assert compute_nonzero_features("AXC", n=2) == {}
    assert compute_nonzero_features("AXC") == {"a1_A": 1 / 3, "a1_C": 1 / 3}
    assert compute_nonzero_features("MKBZXUOA") == {
        "a1_M": 1 / 8,
        "a1_K": 1 / 8,
        "a1_A": 1 / 8,
        "e2_EA": 1 / 7,
    }


@pytest.mark.parametrize("options", [{"n": 0}, {"n": 9}, {"n": 1.5}, {"alphabet": "exchnage"}])
def test_ngram_rejects_invalid_options(options):
    with pytest.raises(HpoptError, match="ngram"):
        NGram(**options).fit()


def test_ngram_works_in_pipeline():
    model = make_pipeline(NGram(), SVC(random_state=0)).fit(["KKKRK", "DDEDE"], ["base", "acid"])
    assert model.predict(["KRKKK", "EEDDD"]).tolist() == ["base", "acid"]
