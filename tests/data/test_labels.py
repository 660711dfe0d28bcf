import re

import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from hpopt.data.labels import merge_label_spellings
from support.data_files import (
    BARE_FASTA,
    FASTA,
    LABELS,
    PROTEINS,
    make_peptides,
    write_columns,
    write_file,
)


@pytest.mark.parametrize(
    "table",
    [
        "id,label\np4,lyase\np3,lyase\np2,kinase\np1,kinase\np9,other\n",
        "p1\tkinase\np2\tkinase\np3\tlyase\np4\tlyase\n",
        "p9,rare\np1,kinase\np2,kinase\np3,lyase\np4,lyase\n",
        "Class;Note;Accession\nkinase;a;p1\nkinase;b;p2\nlyase;c;p3\nlyase;d;p4\n",
    ],
)
def test_load_dataset_joins_label_file_by_id(tmp_path, table):
    fasta = write_file(tmp_path, re.sub(r">(\w+)", r">sp|\1|X_\1", BARE_FASTA), "p.fasta")
    assert load_dataset(fasta, labels=write_file(tmp_path, table)).y.tolist() == LABELS


def test_load_dataset_excludes_rows_without_label(tmp_path):
    fasta = write_file(tmp_path, BARE_FASTA, "p.fasta")
    data = load_dataset(fasta, labels={"p1": 1, "p3": 2, "p4": 2})
    assert (data.ids, data.y.tolist()) == (["p1", "p3", "p4"], ["1", "2", "2"])
    assert "Excluded 1 row with no label" in " ".join(data.notes)


def test_load_dataset_rejects_labels_with_no_matching_id(tmp_path):
    fasta = write_file(tmp_path, BARE_FASTA, "p.fasta")
    with pytest.raises(HpoptError, match="ids must match the data's, such as 'p1'"):
        load_dataset(fasta, labels={"q1": "a"})


def test_load_dataset_rejects_conflicting_labels(tmp_path):
    fasta = write_file(tmp_path, BARE_FASTA, "p.fasta")
    with pytest.raises(HpoptError, match="line 3: 'p1' has the label 'b', but 'a' on line 2"):
        load_dataset(fasta, labels=write_file(tmp_path, "id,label\np1,a\np1,b\n"))


UNIPROT = """\
Entry\tEntry Name\tProtein names\tLength\tEC number\tSequence
P1\tA_HUMAN\tOne (EC 1.1.1.4), "long"; form\t5\t1.1.1.4\tMKVLA
P2\tB_HUMAN\tTwo\t5\t1.1.1.1; 1.2.1.3\tMKVLC
P3\tC_HUMAN\tThree\t5\t2.7.-.-\tMKVLD
P4\tD_HUMAN\tFour\t5\t2.7.11.n1; 2.-.-.-\tMKVLE
P5\tE_HUMAN\tFive\t5\t2.7.1.1; 3.1.3.2\tMKVLF
P6\tF_HUMAN\tSix\t0\t\t
"""


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        (1, {"P1": "1", "P2": "1", "P3": "2", "P4": "2"}),
        (2, {"P1": "1.1", "P3": "2.7", "P4": "2.7"}),
        (4, {"P1": "1.1.1.4", "P4": "2.7.11.n1"}),
    ],
)
def test_load_dataset_truncates_ec_numbers(tmp_path, level, expected):
    data = load_dataset(write_file(tmp_path, UNIPROT, "u.tsv"), ec_level=level)
    assert dict(zip(data.ids, data.y, strict=True)) == expected
    assert data.X.shape[1] == 56
    notes = " ".join(data.notes)
    assert f"Excluded {6 - len(expected)} rows" in notes
    assert "Excluded 'Entry Name', 'Protein names', 'Length'" in notes


def test_load_dataset_requires_ec_column_for_uniprot_export(tmp_path):
    path = write_file(tmp_path, UNIPROT, "u.tsv")
    with pytest.raises(HpoptError, match=r"--label NAME.*--ec-level 1"):
        load_dataset(path)
    with pytest.raises(HpoptError, match="line 2: 'A_HUMAN' is not an EC number"):
        load_dataset(path, label="entry name", ec_level=1)


def test_load_dataset_counts_ids_absent_from_labels(tmp_path):
    labels = dict(zip(PROTEINS, ["1.1.1.1", "2.1.1.1", "1.1.1.1; 2.1.1.1"], strict=False))
    notes = " ".join(
        load_dataset(write_file(tmp_path, FASTA, "a"), labels=labels, ec_level=1).notes
    )
    assert "Excluded 2 rows" in notes
    assert "does not list 1 of their ids" in notes


@pytest.mark.parametrize(
    ("label", "variant"),
    [
        ("1", "1.0"),
        ("1", "+1"),
        ("10", "1e+01"),
        ("Yes", "yes"),
        ("no", "No"),
        ("yes", "'yes'"),
        (">50K", ">50K."),
    ],
)
def test_merge_label_spellings_uses_most_frequent(label, variant):
    labels, notes = merge_label_spellings([variant, label, label, "other"])
    assert labels == [label, label, label, "other"]
    assert repr(variant) in notes[0]


@pytest.mark.parametrize(
    "labels",
    [
        ["1.1", "1.10"],
        ["01", "1"],
        ["AA", "Aa", "aa"],
        ["A", "a"],
        ["+", "-"],
        ["B", "B'"],
        ["ER+", "ER-"],
    ],
)
def test_merge_label_spellings_keeps_distinct_classes(labels):
    assert merge_label_spellings(labels) == (labels, [])


def test_load_dataset_matches_test_label_spelling(tmp_path):
    train = write_file(tmp_path, "a,class\n1,<=50K\n2,Yes\n")
    test = write_file(tmp_path, "a,class\n1,<=50K.\n2,YES\n", "test.csv")
    assert load_dataset(train, test=test).test.y.tolist() == ["<=50K", "Yes"]


@pytest.mark.parametrize(
    ("values", "task", "expected"),
    [
        (np.arange(200) / 8, None, "regression"),
        (np.arange(200) * 7 % 90, None, "regression"),
        (np.minimum(np.arange(200), 25), None, "regression"),
        (np.arange(208) % 26, None, "classification"),
        (np.arange(200) % 5, None, "classification"),
        (np.arange(200) % 5, "regression", "regression"),
        (np.arange(200) % 20 / 8, "classification", "classification"),
    ],
)
def test_load_dataset_infers_task(tmp_path, values, task, expected):
    noise = np.random.default_rng(0).normal(size=len(values))
    data = load_dataset(write_columns(tmp_path, {"a": noise, "target": values}), task=task)
    assert data.task == data.schema.task == expected
    assert data.y.dtype.kind == ("f" if expected == "regression" else "U")
    assert data.y.astype(float).tolist() == values.tolist()


def test_load_dataset_rejects_regression_on_text(tmp_path):
    with pytest.raises(HpoptError, match="task is 'regression', but the column 'class' has no num"):
        load_dataset(write_file(tmp_path, "a,class\n1,x\n2,y\n"), task="regression")


def test_load_dataset_notes_integer_classes(tmp_path):
    path = write_columns(tmp_path, {"a": np.arange(9) / 7, "target": [1, 2, 3] * 3})
    assert "--task regression" in " ".join(load_dataset(path).notes)


def test_load_dataset_reads_sequence_regression_with_missing_target(tmp_path):
    targets = [*(np.arange(29) / 4), "NA"]
    records = [f">p{i} label={targets[i]}\n{text}\n" for i, text in enumerate(make_peptides(30))]
    path = write_file(tmp_path, "".join(records))
    data = load_dataset(path, test=path)
    assert data.y.tolist() == data.test.y.tolist() == targets[:-1]
    assert "Excluded 1 row with no label" in " ".join(data.notes)


def test_load_dataset_parses_target_with_decimal_commas(tmp_path):
    data = load_dataset(
        write_file(tmp_path, "a;y\n" + "".join(f"{i % 3};{i},5\n" for i in range(30)))
    )
    assert data.y[:2].tolist() == [0.5, 1.5]
