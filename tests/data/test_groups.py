import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import FASTA, make_peptides, write_columns, write_file


def test_load_dataset_reads_groups_from_cluster_file_or_header_field(tmp_path):
    fasta = write_file(tmp_path, FASTA.replace("=lyase", "=lyase OS=Homo sapiens OX=1"), "p.fasta")
    clusters = write_file(tmp_path, "p1\tp1\np1\tp3\np2\tp2\np4\tp4\n", "clusters.tsv")
    assert load_dataset(fasta, groups=clusters).groups.tolist() == [0, 1, 0, 2]
    assert load_dataset(fasta, groups="OS").groups.tolist() == [0, 1, 2, 2]
    with pytest.raises(HpoptError, match="does not list 4 of the 4"):
        load_dataset(fasta, groups=write_file(tmp_path, "q\tq\n", "other.tsv"))


SUBJECTS = np.repeat(np.arange(40), 8)
SUBJECT_LABELS = np.random.default_rng(0).choice(["a", "b"], 40)[SUBJECTS]
NOISE = np.random.default_rng(1).normal(size=320)


def write_subjects(directory, **columns):
    return write_columns(directory, {"a": NOISE, **columns, "class": SUBJECT_LABELS})


@pytest.mark.parametrize("name", ["subject", "patient_id", "Speaker Number", "subject#", "tank"])
@pytest.mark.parametrize("prefix", ["", "S"])
def test_load_dataset_infers_groups_from_subject_column(tmp_path, name, prefix):
    data = load_dataset(write_subjects(tmp_path, **{name: [f"{prefix}{i}" for i in SUBJECTS]}))
    assert (data.feature_names, data.groups.tolist()) == (["a"], SUBJECTS.tolist())
    assert data.has_inferred_groups


def test_load_dataset_infers_groups_when_labels_vary_within_subject(tmp_path):
    data = load_dataset(write_subjects(tmp_path, subject=np.arange(320) % 16))
    assert data.groups.tolist() == (np.arange(320) % 16).tolist()


def test_load_dataset_infers_groups_from_id_prefixes(tmp_path):
    path = write_subjects(tmp_path, id=[f"m{row // 8}_{row % 8}" for row in range(320)])
    data = load_dataset(path, test=path)
    assert data.groups.tolist() == data.test.groups.tolist() == SUBJECTS.tolist()


def test_load_dataset_infers_no_groups_from_prefixes_unrelated_to_label(tmp_path):
    path = write_subjects(tmp_path, id=[f"plate{row % 20}_{row // 20}" for row in range(320)])
    assert load_dataset(path).groups is None


def test_load_dataset_infers_no_groups_from_prefixes_that_name_classes(tmp_path):
    ids = [f"class{row // 8}_{row % 8}" for row in range(320)]
    assert (
        load_dataset(write_columns(tmp_path, {"id": ids, "a": NOISE, "class": SUBJECTS})).groups
        is None
    )


def test_load_dataset_infers_groups_from_runs_of_unequal_length(tmp_path):
    tanks = np.sort(np.random.default_rng(0).integers(0, 20, 320))
    data = load_dataset(write_columns(tmp_path, {"tank": tanks, "a": NOISE, "class": tanks < 10}))
    assert data.groups.tolist() == tanks.tolist()


def test_load_dataset_keeps_subject_column_on_request(tmp_path):
    data = load_dataset(write_subjects(tmp_path, subject=SUBJECTS), keep="subject")
    assert (data.feature_names, data.groups) == (["a", "subject"], None)


def test_load_dataset_selects_coarsest_nested_ids(tmp_path):
    path = write_subjects(tmp_path, sample_id=np.arange(320) // 2, patient_id=SUBJECTS)
    assert load_dataset(path).groups.tolist() == SUBJECTS.tolist()


def test_load_dataset_reports_crossed_ids(tmp_path):
    path = write_subjects(tmp_path, plate_id=np.arange(320) % 9, run_id=np.arange(320) % 11)
    with pytest.raises(HpoptError, match=r"'plate_id', 'run_id'. Set groups \(--groups"):
        load_dataset(path)
    assert not load_dataset(path, groups="run_id").has_inferred_groups


def test_load_dataset_keeps_integer_that_determines_label_by_threshold(tmp_path):
    ages = np.random.default_rng(0).integers(20, 60, 320)
    data = load_dataset(write_columns(tmp_path, {"v": ages, "a": NOISE, "class": ages > 40}))
    assert (data.feature_names, data.groups) == (["v", "a"], None)


def test_load_dataset_groups_sequences_by_repeated_id(tmp_path):
    columns = {"protein_id": SUBJECTS, "peptide": make_peptides(320), "label": SUBJECT_LABELS}
    assert load_dataset(write_columns(tmp_path, columns)).groups.tolist() == SUBJECTS.tolist()


def test_load_dataset_numbers_groups_of_both_files_together(tmp_path):
    train = write_file(tmp_path, "site,a,class\nu,1,x\nv,2,y\nu,3,y\n")
    test = write_file(tmp_path, "site,a,class\nw,1,x\nv,2,y\n,3,y\n", "test.csv")
    data = load_dataset(train, test=test, groups="site")
    assert (data.groups.tolist(), data.test.groups.tolist()) == ([0, 1, 0], [2, 1, 3])


@pytest.mark.parametrize(("test_line", "expected"), [("p3\tt1\n", [1]), ("", None)])
def test_load_dataset_matches_shortened_cluster_ids_in_both_files(tmp_path, test_line, expected):
    train = write_file(
        tmp_path, FASTA.replace(">", ">ref|").replace(" label", "| label"), "train.fa"
    )
    test = write_file(tmp_path, ">gb|t1| label=lyase\nMKVLA\n", "test.fa")
    clusters = write_file(tmp_path, "p1\tp1\np1\tp2\np3\tp3\np3\tp4\n" + test_line, "clusters.tsv")
    data = load_dataset(train, test=test, groups=clusters)
    assert data.groups.tolist() == [0, 0, 1, 1]
    np.testing.assert_equal(data.test.groups, expected)
