"""A rename in Python must not alter a stored key. Never remove or change a key listed here.

After a rename, add the old name to hpopt/store/stored_names.py, or make it the field's alias.
"""

import json
import pkgutil
from dataclasses import MISSING, fields
from pathlib import Path
from zipfile import ZipFile

import pytest
from sklearn.base import clone

from hpopt import load_model
from hpopt.data.schema import Schema
from hpopt.store import records, stored_names
from hpopt.store.estimator_codec import Encoder, decode_value

FORMAT_1_MODELS = Path(__file__).parents[1] / "fixtures/format_1/models"
RECORD_KEYS = {
    records.DataRecord: "name sha256 protocol classes labels feature_names notes",
    records.SplitRecord: "data number repeat n_train test_rows final nearest_identity",
    records.HeldOutResult: "score predicted fit_seconds",
    records.SearchRecord: "data split model tuner trials best_params tuning_score seconds "
    "stop_reason method heldout error warnings",
    records.BaselineRecord: "data split model heldout",
    records.Variant: "name series position dimensions",
    records.RunRecord: "name spec scoring versions planned_searches models tuners data splits",
}
SCHEMA_KEYS = "sequence features columns decimal_mark indices sparse id label ec_level"


def check_stored_keys(fields_by_key, expected_keys):
    assert set(expected_keys) <= fields_by_key.keys()
    for key in fields_by_key.keys() - set(expected_keys):
        field = fields_by_key[key]
        assert (field.default, field.default_factory) != (MISSING, MISSING), (
            f"{key} needs a default"
        )


@pytest.mark.parametrize("record_type", RECORD_KEYS)
def test_record_keeps_stored_keys(record_type):
    fields_by_key = {f.metadata.get("alias", f.name): f for f in fields(record_type)}
    check_stored_keys(fields_by_key, RECORD_KEYS[record_type].split())


def test_schema_keeps_stored_keys():
    fields_by_name = {field.name: field for field in fields(Schema)}
    fields_by_key = stored_names.convert_to_stored_attributes(Schema, fields_by_name)
    check_stored_keys(fields_by_key, SCHEMA_KEYS.split())


@pytest.mark.parametrize(("stored", "current"), stored_names.CLASS_NAMES.items())
def test_class_table_names_current_definition(stored, current):
    assert stored_names.get_stored_name(pkgutil.resolve_name(current)) == stored


def find_stored_attributes(node):
    """Find the (class, attribute) pairs of hpopt's objects in an encoded value."""
    match node:
        case {"estimator": [name, state]} | {"object": [name, _, _, state, *_]} if "hpopt" in name:
            return {(name, key) for key, _ in state["dict"]} | find_stored_attributes(state)
        case dict():
            return find_stored_attributes(list(node.values()))
        case list():
            return set().union(*map(find_stored_attributes, node))
    return set()


@pytest.mark.parametrize(
    "name", ["bp", "elm", "op-elm", "v-elm", "vop-elm", "categories", "feature-selection"]
)
def test_fitted_model_keeps_stored_attributes(name):
    with ZipFile(FORMAT_1_MODELS / name / "model.zip") as archive:
        expected = find_stored_attributes(json.loads(archive.read("model.json"))["contents"])
    model = load_model(FORMAT_1_MODELS / name)
    data = json.loads((FORMAT_1_MODELS / name / "expected.json").read_bytes())
    pipeline = clone(model.pipeline).fit(model.features(data["data"]), data["classes"])
    assert expected
    assert expected <= find_stored_attributes(Encoder().encode(pipeline))


def test_codec_translates_renamed_attribute(monkeypatch):
    name = "hpopt.data.preparation:FillAndExpand"
    monkeypatch.setitem(stored_names.ATTRIBUTE_NAMES, name, {"old": "n_categories"})
    node = Encoder().encode(pkgutil.resolve_name(stored_names.CLASS_NAMES[name])((2,)))
    assert find_stored_attributes(node) == {(name, "old")}
    assert vars(decode_value(node, None, ())) == {"n_categories": (2,)}
