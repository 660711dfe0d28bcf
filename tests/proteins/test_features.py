import subprocess
import sys

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from hpopt import NGram, Physicochemical
from hpopt.errors import HpoptError
from hpopt.proteins.features import describe_feature, make_features


def test_make_features_concatenates_in_order():
    sequences = ["MKVLA", "MEEWQP"]
    features = make_features(["ngram", {"physicochemical": {"coefficients": 3}}])
    parts = NGram(), Physicochemical(3)
    expected = np.hstack([part.transform(sequences) for part in parts])
    assert np.array_equal(features.transform(sequences), expected)
    names = [name for part in parts for name in part.get_feature_names_out()]
    assert features.get_feature_names_out().tolist() == names


def test_make_features_prefixes_repeated_descriptor():
    features = make_features(["ngram", {"ngram": {"n": 1}}])
    assert len(set(features.get_feature_names_out())) == features.transform(["MKV"]).shape[1] == 76


def test_make_features_works_in_pipeline():
    pipeline = make_pipeline(make_features(["ngram", "physicochemical"]), SVC())
    pipeline.fit(["MKKKRK", "MKRRKK", "MLLWIF", "MFFLIW"], ["basic", "basic", "apolar", "apolar"])
    assert pipeline.predict(["MLWFLI"]).tolist() == ["apolar"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("esm", "Did you mean 'esm2'"),
        ([], "features is empty"),
        ([3], "Unknown features 3"),
        ({"ngram": 2}, "must be a mapping"),
        ({"esm2": {"modle": "x"}}, "Did you mean 'model'"),
        ({"esm2": {"model": 8}}, "model must be a string"),
        ({"physicochemical": {"coefficients": 0}}, "from 1 to 1,000, got 0"),
    ],
)
def test_make_features_rejects_invalid_spec(spec, message):
    with pytest.raises(HpoptError, match=message):
        make_features(spec).transform(["MKVLA"])


def test_esm2_without_torch_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(HpoptError, match="pip install torch transformers"):
        make_features("esm2").transform(["MKVLA"])


def test_configure_embedding_does_not_import_torch():
    code = (
        "import sys, hpopt.proteins.esm as esm\n"
        "with esm.configure_embedding(print): print({'torch', 'transformers'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a1_V", "frequency of V"), ("e2_DE", "frequency of [STPAG][MILV]"), ("esm2_3", "esm2_3")],
)
def test_describe_feature_spells_out_ngrams(name, expected):
    assert describe_feature(name) == expected
