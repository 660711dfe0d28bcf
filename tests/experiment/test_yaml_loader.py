import math
from pathlib import Path

import pytest

from hpopt import HpoptError
from hpopt.experiment.yaml_loader import YamlDocument, to_yaml
from support.experiments import parse_yaml

pytestmark = pytest.mark.usefixtures("working_directory")


def load_content(text):
    Path("values.yaml").write_text(text, encoding="utf-8")
    return YamlDocument(Path("values.yaml"), lambda key_path: False).content


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1e-3", 0.001),
        ("[.5, 2.]", [0.5, 2.0]),
        ("010", 10),
        ("0x1F", 31),
        ("0o17", 15),
        ("-.INF", -math.inf),
        (".nan", math.nan),
        ("no", "no"),
        ("False", False),
        ("None", None),
        ("2027-01-01", "2027-01-01"),
        ("'010'", "010"),
        ("!!str 010", "010"),
        ("!!float 1", 1.0),
        ("!!int '7'", 7),
    ],
)
def test_yaml_document_reads_scalars_as_yaml_1_2(text, expected):
    assert repr(load_content(f"key: {text}")["key"]) == repr(expected)


def test_yaml_document_rejects_value_that_contradicts_its_tag():
    with pytest.raises(HpoptError, match=r"line 1: 'ten'.*!!int"):
        load_content("key: !!int ten")


def test_yaml_document_keeps_names_as_strings():
    (data,) = parse_yaml("data: {train: rows.csv, label: no, ignore: [01, 1e3]}").spec.data
    assert (data.label, data.ignore) == ("no", ["01", "1e3"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_document_reads_windows_encodings(encoding):
    text = "# γ\ndata: enzymes\nmodels:\n  svm: {C: [1, 2]}\n"
    assert parse_yaml(text.replace("\n", "\r\n"), encoding).spec == parse_yaml(text).spec


def test_yaml_document_applies_merge_keys():
    content = load_content("elm: &e {n_hidden: [5]}\nv-elm: {<<: *e, n_estimators: 3}")
    assert content["v-elm"] == {"n_hidden": [5], "n_estimators": 3}


def test_to_yaml_round_trips():
    strings = ["1e3", "010", "0o17", ".nan", "no", "None", "TRUE", "", " a: #b", "γ"]
    content = {"values": [*strings, 1e-9, 1e20, math.inf, None, 7]}
    assert load_content(to_yaml(content)) == content
