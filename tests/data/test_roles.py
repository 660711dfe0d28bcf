import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import (
    CASES,
    CSV,
    add_column,
    assert_matches_csv,
    make_peptides,
    write_columns,
    write_file,
)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("patientID", [7, 7, 3, 3, 9, 1], "ids or row numbers"),
        ("n", range(1, 7), "ids or row numbers"),
        ("Sample no.", [40, 2, 31, 7, 9, 15], "ids or row numbers"),
        ("seen", ["2024-01-05", "05/01/2024"] * 3, "dates or times"),
        ("remark", [f"some words {letter}" for letter in "uvwxyz"], "text that never repeats"),
        ("source", ["lab"] * 6, "the same text in every row"),
        ("spare", ["", "NA"] * 3, "no values"),
    ],
)
def test_load_dataset_excludes_non_feature_column(tmp_path, name, cells, reason):
    data = load_dataset(write_file(tmp_path, add_column(name, cells)))
    assert_matches_csv(data)
    assert f"Excluded {name!r}: {reason}." in data.notes


def test_load_dataset_applies_column_options(tmp_path):
    path = write_file(tmp_path, CSV)
    data = load_dataset(path, label="COLOUR", ignore=["Mass"], groups="class")
    assert (data.feature_names, data.y[0]) == (["length"], "red")
    assert data.groups.tolist() == [0, 0, 1, 1, 2, 2]


def test_load_dataset_suggests_nearest_column(tmp_path):
    path = write_file(tmp_path, CSV)
    with pytest.raises(HpoptError, match="Did you mean 'colour'"):
        load_dataset(path, label="color")


def test_load_dataset_rejects_features_without_sequences(tmp_path):
    path = write_file(tmp_path, CSV)
    with pytest.raises(HpoptError, match=r"features .* does not apply"):
        load_dataset(path, features="physicochemical")


def test_load_dataset_keeps_measurement_with_id_like_name(tmp_path):
    rows = "".join(f"{7 * i},{40.5 + i},{'ab'[i % 2]}\n" for i in range(8))
    data = load_dataset(write_file(tmp_path, f"gene_id,percent_id,class\n{rows}", "hits.csv"))
    assert (data.feature_names, data.ids[:2]) == (["percent_id"], ["0", "7"])


def test_load_dataset_takes_last_arff_attribute_over_tyrosine():
    data = load_dataset(CASES / "composition.arff")
    assert (len(data.feature_names), set(data.y)) == (20, {"binder", "other"})


def test_load_dataset_does_not_take_tyrosine_as_label():
    with pytest.raises(HpoptError, match="one of: 'activity'"):
        load_dataset(CASES / "composition.csv")
    assert load_dataset(CASES / "composition.csv", label="activity").X.shape == (60, 20)


def test_load_dataset_does_not_take_dipeptide_as_id():
    data = load_dataset(CASES / "dipeptides.csv")
    assert (len(data.feature_names), data.ids[0]) == (16, "prot0")


def test_load_dataset_does_not_take_dipeptide_count_as_id(tmp_path):
    names = [first + second for first in "DIKL" for second in "DEK"]
    counts = np.random.default_rng(0).poisson(3, (12, 30))
    path = write_columns(tmp_path, {**dict(zip(names, counts, strict=True)), "y": [0, 1] * 15})
    assert load_dataset(path).feature_names == names


def test_load_dataset_takes_specimen_numbers_as_ids():
    data = load_dataset(CASES / "specimen_numbers.csv")
    assert (data.feature_names, data.ids[0]) == (["area", "width"], "701532")


@pytest.mark.parametrize("name", ["barcode", "v1"])
def test_load_dataset_takes_increasing_integers_as_ids(tmp_path, name):
    rng = np.random.default_rng(0)
    serial = np.cumsum(rng.integers(1, 900, 60))
    path = write_columns(
        tmp_path, {"a": rng.normal(size=60), name: serial, "class": np.arange(60) // 30}
    )
    assert load_dataset(path).feature_names == ["a"]
    assert load_dataset(path, keep=[name]).feature_names == ["a", name]


@pytest.mark.parametrize("name", ["ID score", "id_count", "percent_id", "price"])
def test_load_dataset_keeps_integer_quantity(tmp_path, name):
    values = np.random.default_rng(0).integers(10**4, 10**6, 40)
    path = write_columns(tmp_path, {name: values, "class": [0, 1] * 20})
    assert load_dataset(path).feature_names == [name]


@pytest.mark.parametrize("seed", range(10))
def test_load_dataset_keeps_all_columns_of_random_count_matrix(tmp_path, seed):
    rng = np.random.default_rng(seed)
    n_samples = int(rng.integers(12, 80))
    counts = (rng.lognormal(size=(100, n_samples)) * 10 ** rng.uniform(0, 6, (100, 1))).astype(int)
    columns = {f"g{index}": values for index, values in enumerate(counts)}
    data = load_dataset(write_columns(tmp_path, {**columns, "class": np.arange(n_samples) % 2}))
    assert (data.feature_names, data.groups) == (list(columns), None)


@pytest.mark.parametrize(
    ("columns", "candidates"),
    [
        ({"Y": np.arange(30) / 7, "species": ["u", "v"] * 15}, "'Y', 'species'"),
        ({"class": [1, 2, 3] * 10, "survived": [0, 1] * 15}, "'class', 'survived'"),
        ({"label": [1, 2, 3] * 10, "target": [0, 1] * 15}, "'label', 'target'"),
    ],
)
def test_load_dataset_reports_label_candidates(tmp_path, columns, candidates):
    with pytest.raises(HpoptError, match=rf"{candidates}. Set label \(--label NAME\)"):
        load_dataset(write_columns(tmp_path, {"a": np.arange(30) / 9, **columns}))


def test_load_dataset_excludes_mixed_text_column():
    data = load_dataset(CASES / "mixed_column.csv")
    assert data.feature_names == ["age"]
    assert "Excluded 'ticket': text" in " ".join(data.notes)


@pytest.mark.parametrize("notation", ["<{}", "({})", "{} kg"])
def test_load_dataset_rejects_numbers_in_unknown_notation(tmp_path, notation):
    cells = [notation.format(index) if index % 3 == 0 else index / 7 for index in range(1, 31)]
    with pytest.raises(HpoptError, match=r"line 4: '.*3.*' in the column 'a' is not a number"):
        load_dataset(write_columns(tmp_path, {"a": cells, "class": [0, 1] * 15}))


def test_load_dataset_uses_all_sequence_columns():
    data = load_dataset(CASES / "two_sequence_columns.csv", label="binder")
    assert (data.X.shape, data.sequences[0]) == ((120, 112), "YGNYKAAAYGLIPS")
    assert data.X[0, data.feature_names.index("CDR3b:a1_A")] == 3 / 14
    assert data.X[0, data.feature_names.index("peptide:a1_T")] == 3 / 9


def test_load_dataset_excludes_nucleotide_column_beside_proteins(tmp_path):
    genes = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (20, 27))]
    columns = {"cds": genes, "protein": make_peptides(20), "label": [0, 1] * 10}
    assert load_dataset(write_columns(tmp_path, columns)).schema.sequence_columns == ["protein"]


def test_load_dataset_detects_short_peptides_without_other_features(tmp_path):
    columns = {"Epitope": make_peptides(20, length=5), "label": [0, 1] * 10}
    assert load_dataset(write_columns(tmp_path, columns)).sequences == columns["Epitope"]


def test_load_dataset_excludes_missing_peptides():
    data = load_dataset(CASES / "missing_peptides.csv")
    assert {len(sequence) for sequence in data.sequences} == {9}
    assert "Excluded 4 rows with a missing value in 'peptide'" in " ".join(data.notes)


def test_load_dataset_reads_na_among_dipeptides(tmp_path):
    columns = {"peptide": ["NA", "KL", "WF", "LE"], "label": [0, 1] * 2}
    assert load_dataset(write_columns(tmp_path, columns)).sequences == columns["peptide"]


def test_load_dataset_notes_column_roles(tmp_path):
    roles = (
        "label 'class'; id 'id'; numeric features 'length', 'mass'; categorical features 'colour'"
    )
    assert f"Column roles: {roles}." in load_dataset(write_file(tmp_path, CSV)).notes


def test_load_dataset_rejects_keep_of_ignored_column(tmp_path):
    with pytest.raises(HpoptError, match="'mass' is given for both keep and ignore"):
        load_dataset(write_file(tmp_path, CSV), keep=["mass"], ignore=["mass"])


@pytest.mark.parametrize(
    "template",
    ["data/sub-{0:02}/run-{1}.nii", "TCGA-A{2}-{0:04}-0{1}A", "{0}{3}", "P{0}V{1}", "{1}_mouse{0}"],
)
def test_load_dataset_groups_rows_by_subject_inside_id(tmp_path, template):
    subjects = np.arange(90) // 3
    ids = [
        template.format(subject, row % 3, subject % 2, "abc"[row % 3])
        for row, subject in enumerate(subjects)
    ]
    labels = np.random.default_rng(0).integers(2, size=30)[subjects]
    path = write_columns(tmp_path, {"file": ids, "a": np.arange(90) / 7, "class": labels})
    assert load_dataset(path).groups.tolist() == subjects.tolist()


def test_load_dataset_keeps_category_that_determines_label(tmp_path):
    codes = np.random.default_rng(0).integers(12, size=200)
    odors = ["abcdefghijkl"[code] for code in codes]
    data = load_dataset(write_columns(tmp_path, {"odor": odors, "class": codes % 2}))
    assert (data.feature_names, data.groups) == (["odor"], None)
    assert "can be computed exactly from 'odor'" in data.warnings[0]


@pytest.mark.parametrize(
    ("name", "values"),
    [("dose", np.arange(60)), ("admission_type_id", np.arange(60) % 7), ("PAT", np.arange(60) % 7)],
)
def test_load_dataset_keeps_integer_feature_that_resembles_id(tmp_path, name, values):
    path = write_columns(tmp_path, {name: values, "class": [0, 1] * 30})
    assert load_dataset(path).feature_names == [name]


def test_load_dataset_takes_incomplete_serial_numbers_as_ids(tmp_path):
    columns = {"v1": ["", *range(1, 60)], "a": np.arange(60) % 9 / 7, "class": np.arange(60) // 30}
    data = load_dataset(write_columns(tmp_path, columns))
    assert data.feature_names == ["a"]
    assert "The values of 'v1' have the pattern of ids" in " ".join(data.notes)


def test_load_dataset_excludes_replicate_number(tmp_path):
    data = load_dataset(write_file(tmp_path, add_column("Replicate", [1, 2] * 3)))
    assert_matches_csv(data)


@pytest.mark.parametrize(
    "columns",
    [
        {"Survived": [0, 1] * 15, "class": [1, 2, 3] * 10, "age": np.arange(30) / 7},
        {"target": ["EGFR", "ABL1", "SRC"] * 10, "a": np.arange(30) / 7, "active": [0, 1] * 15},
    ],
)
def test_load_dataset_reports_outcome_beside_feature_with_label_name(tmp_path, columns):
    with pytest.raises(HpoptError, match="several candidates for the label column"):
        load_dataset(write_columns(tmp_path, columns))
