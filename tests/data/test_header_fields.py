import re

import pytest

from hpopt import HpoptError, load_dataset
from hpopt.data.header_fields import parse_header_field
from support.data_files import CASES, write_file


@pytest.mark.parametrize(
    ("suffixes", "expected"),
    [
        (["protein kinase", "protein phosphatase"] * 2, None),
        (["protein kinase", "protein phosphatase", "lyase"] * 2, None),
        (
            ["protein kinase OS=Mus musculus", "lyase [Homo sapiens]"] * 2,
            ["protein kinase", "lyase"] * 2,
        ),
        (["a first protein", "a second", "b third", "b fourth"], ["a", "a", "b", "b"]),
        (["a reviewed", "b reviewed"] * 2, ["a", "b"] * 2),
        (["1 train", "0 train", "1 test", "0 test"] * 2, ["1", "0"] * 4),
    ],
)
def test_parse_header_field_separates_label_from_description(suffixes, expected):
    headers = [f"id label={suffix}" for suffix in suffixes]
    assert parse_header_field(headers, "label") == (expected or suffixes)


def test_parse_header_field_prefers_known_classes():
    headers = ["a label=protein kinase C", "b label=lyase of yeast", "c label=new class"]
    classes = ["protein kinase", "lyase"]
    assert parse_header_field(headers, "label", classes) == [*classes, "new"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [("s0|1|training", "1"), ("Q9H400 Cell.membrane-M test", "Cell.membrane-M"), ("s0", "")],
)
def test_parse_header_field_selects_position(header, expected):
    assert parse_header_field([header], "2") == [expected]


def test_load_dataset_reads_label_by_position():
    assert load_dataset(CASES / "positional_label.fasta", label=2).y[:2].tolist() == ["0", "1"]


def test_load_dataset_suggests_label_position():
    with pytest.raises(HpoptError, match=r"'0', '1'.*--label 2"):
        load_dataset(CASES / "positional_label.fasta")


@pytest.mark.parametrize(("description", "expected"), [("{}", ["2", "3"]), ("{} {}", ["2"])])
def test_load_dataset_suggests_only_structured_header_fields(tmp_path, description, expected):
    descriptions = ["kinase", description.format("lyase", "subunit")] * 10
    text = "".join(f">p{row}|{row % 2} {words}\nMKVLA\n" for row, words in enumerate(descriptions))
    with pytest.raises(HpoptError) as error:
        load_dataset(write_file(tmp_path, text, "p.fasta"))
    assert re.findall(r"--label (\d)", str(error.value)) == expected
