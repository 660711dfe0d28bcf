"""Tests with the real 8M model, which is downloaded once."""

import json
import shutil

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from hpopt import ESM2, load_dataset, load_model
from hpopt.errors import HpoptError
from hpopt.prediction import persistence
from hpopt.proteins.esm import configure_embedding
from hpopt.proteins.esm_files import find_model
from hpopt.proteins.features import make_features, pin_features, restore_released_features
from support.sequences import make_protein

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

MODEL = "facebook/esm2_t6_8M_UR50D"
SEQUENCES = ["MKVLA", "MSFKFGQHLIKPSVVFLKTELSFALVNRKPVVPGHVLMCPLRPVERF", "MKBZXUOAL", "MKVLA"]


@pytest.fixture
def model_directory(tmp_path):
    return shutil.copytree(find_model(MODEL).directory, tmp_path / "model")


@pytest.fixture
def progress_calls(tmp_path, monkeypatch):
    monkeypatch.setenv("HPOPT_CACHE", str(tmp_path / "cache"))
    calls = []
    with configure_embedding(lambda *call: calls.append(call)):
        yield calls


def rewrite_weights(model_directory, modify_weights):
    path = model_directory / "model.safetensors"
    weights = {name: tensor.clone() for name, tensor in safetensors.load_file(path).items()}
    modify_weights(weights)
    safetensors.save_file(weights, path, metadata={"format": "pt"})


def test_esm2_matches_unbatched_transformers():
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForMaskedLM.from_pretrained(MODEL).esm.eval()
    with torch.no_grad():
        states = [model(**tokenizer(s, return_tensors="pt")).last_hidden_state for s in SEQUENCES]
    features = ESM2(layers="last").transform(SEQUENCES)
    assert features.dtype == np.float64
    assert features.shape == (4, len(ESM2().get_feature_names_out()))
    np.testing.assert_allclose(
        features, [state[0, 1:-1].mean(0).numpy() for state in states], atol=1e-4
    )


def test_esm2_averages_windows_of_long_sequence():
    sequence = make_protein(np.random.default_rng(0), 1101)
    whole, head, tail = ESM2(layers="last").transform([sequence, sequence[:551], sequence[551:]])
    np.testing.assert_allclose(whole, (551 * head + 550 * tail) / 1101, atol=1e-4)


def test_esm2_embeds_only_uncached_sequences(progress_calls):
    first = ESM2().transform(SEQUENCES)
    assert progress_calls == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert np.array_equal(ESM2().transform(SEQUENCES), first)
    assert np.array_equal(ESM2().transform(["MEEWJ", "mkvla*"])[1], first[0])
    assert progress_calls[4:] == [(0, 1), (1, 1)]


def test_esm2_has_no_side_effects_outside_cache(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HPOPT_CACHE", str(tmp_path / "default"))
    monkeypatch.chdir(tmp_path)
    ESM2().transform(["MKVLA"])
    ESM2(cache="explicit").transform(["MKVLA"])
    assert [path.name for path in tmp_path.iterdir()] == ["explicit"]
    assert capfd.readouterr() == ("", "")


def test_esm2_cache_key_depends_on_weights(model_directory, progress_calls):
    before = ESM2(model_directory).transform(["MKVLA"])
    rewrite_weights(model_directory, lambda w: w["esm.encoder.layer.3.output.dense.weight"].zero_())
    assert not np.allclose(ESM2(model_directory).transform(["MKVLA"]), before)


def test_pin_features_rejects_changed_weights(model_directory):
    spec = pin_features(["ngram", {"esm2": {"model": str(model_directory)}}])
    assert make_features(spec).transform(["MKVLA"]).shape == (1, 56 + 320)
    rewrite_weights(model_directory, lambda w: w["esm.encoder.layer.3.output.dense.weight"].zero_())
    with pytest.raises(HpoptError, match="have changed: expected sha256="):
        make_features(spec).transform(["MKVLA"])


@pytest.mark.parametrize(
    "name",
    [
        "embeddings.word_embeddings.weight",
        "encoder.layer.5.output.dense.weight",
        "encoder.emb_layer_norm_after.weight",
    ],
)
def test_esm2_rejects_missing_tensor(model_directory, name):
    rewrite_weights(model_directory, lambda w: w.pop(f"esm.{name}"))
    with pytest.raises(HpoptError, match="lacks weights"):
        ESM2(model_directory).transform(["MKVLA"])


def test_esm2_rejects_pickled_weights(model_directory):
    (model_directory / "model.safetensors").rename(model_directory / "pytorch_model.bin")
    with pytest.raises(HpoptError, match=r"has no \*.safetensors"):
        ESM2(model_directory).transform(["MKVLA"])


def test_esm2_rejects_other_model_type(model_directory):
    (model_directory / "config.json").write_text(
        json.dumps({"model_type": "bert", "hidden_size": 8, "num_hidden_layers": 1})
    )
    with pytest.raises(HpoptError, match="model_type='bert', expected 'esm'"):
        ESM2(model_directory).transform(["MKVLA"])


def test_esm2_reports_missing_directory(tmp_path):
    with pytest.raises(HpoptError, match="absent' is not a directory"):
        ESM2(tmp_path / "absent").transform(["MKVLA"])


def test_esm2_reports_corrupt_cache(tmp_path):
    (tmp_path / "embeddings-1.sqlite").write_text("not a database, but long enough to be read")
    with pytest.raises(HpoptError, match=r"embeddings-1\.sqlite.*Delete it"):
        ESM2(cache=tmp_path).transform(["MKVLA"])


@pytest.mark.parametrize(("layers", "expected_layers"), [("middle", [4, 5]), ([2], [2]), (3, [3])])
def test_esm2_averages_standardized_layers(layers, expected_layers):
    tokens = transformers.AutoTokenizer.from_pretrained(MODEL)(SEQUENCES[1], return_tensors="pt")
    model = transformers.AutoModelForMaskedLM.from_pretrained(MODEL).eval()
    with torch.no_grad():
        states = model(**tokens, output_hidden_states=True).hidden_states
    means = [states[layer][0, 1:-1].mean(0).numpy() for layer in expected_layers]
    expected = np.mean([(mean - mean.mean()) / mean.std() for mean in means], axis=0)
    np.testing.assert_allclose(ESM2(layers=layers).transform(SEQUENCES)[1], expected, atol=1e-4)


def test_esm2_cache_key_depends_on_layers(tmp_path):
    for layers in ["last", "middle", [2]]:
        cached = ESM2(cache=tmp_path, layers=layers).transform(["MKVLA"])
        assert np.array_equal(cached, ESM2(layers=layers).transform(["MKVLA"]))


@pytest.mark.parametrize("layers", ["midle", [], [0], [7], [1.5], None])
def test_esm2_rejects_invalid_layers(layers):
    with pytest.raises(HpoptError, match=r"esm2\.layers must be"):
        ESM2(layers=layers).fit()


def test_restore_released_features_keeps_last_layer_only_if_unpinned():
    assert make_features(restore_released_features("esm2")).layers == "last"
    assert make_features(restore_released_features(pin_features("esm2"))).layers == "middle"


@pytest.mark.parametrize("layers", ["middle", "last"])
def test_load_model_embeds_with_saved_layers(layers, tmp_path, monkeypatch):
    path = tmp_path / "peptides.csv"
    path.write_text("sequence,label\nMKKRKL,a\nMRKRRL,a\nMEEDEL,b\nMDDEDL,b\n")
    dataset = load_dataset(
        path, features="esm2" if layers == "middle" else {"esm2": {"layers": layers}}
    )
    if layers == "last":  # release 0.1.0 stored no options
        monkeypatch.setattr(persistence, "pin_features", lambda spec: "esm2")
    persistence.save_model(tmp_path, make_pipeline(SVC()).fit(dataset.X, dataset.y), dataset)
    np.testing.assert_allclose(load_model(tmp_path).features(dataset.sequences), dataset.X)
