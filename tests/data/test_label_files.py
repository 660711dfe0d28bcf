import numpy as np
import pandas as pd
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import BARE_FASTA, CASES, LABELS, write_columns, write_file


def test_load_dataset_joins_on_shared_column():
    data = load_dataset(CASES / "isolates.csv", labels=CASES / "isolates_labels.csv")
    expected = pd.read_csv(CASES / "isolates.csv").merge(pd.read_csv(CASES / "isolates_labels.csv"))
    assert (data.feature_names, data.y.tolist()) == (["f1"], expected["label"].tolist())


def test_load_dataset_joins_on_differently_named_key(tmp_path):
    path = write_file(tmp_path, "a,strain\n0.1,u\n0.2,w\n0.3,v\n")
    labels = write_file(tmp_path, ",code,kind\n0,v,x\n1,u,x\n2,w,y\n", "labels.csv")
    data = load_dataset(path, labels=labels)
    assert (data.ids, data.y.tolist(), data.feature_names) == (list("uwv"), list("xyx"), ["a"])


def test_load_dataset_never_joins_ids_by_position(tmp_path):
    labels = write_file(tmp_path, "id,label\n1,x\n2,y\n3,x\n", "labels.csv")
    with pytest.raises(HpoptError, match=r"No column of .* has the ids"):
        load_dataset(write_file(tmp_path, "a,b\n0.1,1\n0.2,2\n0.3,2\n"), labels=labels)


def test_load_dataset_joins_labels_without_ids_by_position(tmp_path):
    labels = write_file(tmp_path, "\n".join(LABELS), "labels.txt")
    assert load_dataset(write_file(tmp_path, BARE_FASTA), labels=labels).y.tolist() == LABELS


def test_load_dataset_rejects_wrong_count_of_positional_labels(tmp_path):
    labels = write_file(tmp_path, "label\na\nb\nb\n", "labels.txt")
    with pytest.raises(HpoptError, match=r"3 labels and no ids, but .* has 4 rows"):
        load_dataset(write_file(tmp_path, BARE_FASTA), labels=labels)


def test_load_dataset_groups_rows_by_repeated_key(tmp_path):
    path = write_columns(tmp_path, {"tag": np.repeat(list("uvwxyz"), 2), "a": np.arange(12) / 7})
    labels = write_columns(tmp_path, {"tag": list("zyxwvu"), "label": list("aaabbb")}, "labels.csv")
    data = load_dataset(path, labels=labels)
    assert (data.y.tolist(), data.groups.tolist()) == (
        list("bbbbbbaaaaaa"),
        [i // 2 for i in range(12)],
    )


def test_load_dataset_transposes_matrix_with_ids_in_header():
    path = CASES / "genes_in_rows.csv"
    data = load_dataset(path, labels=CASES / "genes_in_rows_labels.csv", test=path)
    expected = pd.read_csv(path, index_col=0).T
    assert (data.ids, data.feature_names) == (list(expected.index), list(expected.columns))
    assert data.X.tolist() == data.test.X.tolist() == expected.to_numpy().tolist()
    assert "Transposed" in " ".join(data.notes)


def test_load_dataset_transposes_matrix_with_label_row(tmp_path):
    data = load_dataset(write_file(tmp_path, "gene,s1,s2,s3\nclass,a,b,a\ng1,1,5,3\ng2,0.5,2,4\n"))
    assert (data.ids, data.y.tolist()) == (["s1", "s2", "s3"], list("aba"))
    assert data.X.tolist() == [[1, 0.5], [5, 2], [3, 4]]


def test_load_dataset_prefers_shared_key_to_row_numbers(tmp_path):
    path = write_file(tmp_path, "id,strain,a\n1,u,0.1\n2,v,0.2\n3,w,0.3\n")
    labels = write_file(tmp_path, "id,strain,label\n1,w,y\n2,u,x\n3,v,x\n", "labels.csv")
    assert load_dataset(path, labels=labels).y.tolist() == list("xxy")


@pytest.mark.parametrize(("name", "groups"), [("patient", None), ("litter", "litter")])
@pytest.mark.parametrize("is_fasta", [False, True])
def test_load_dataset_reads_groups_from_label_file(tmp_path, name, groups, is_fasta):
    def write_rows(rows, file_name):
        if is_fasta:
            return write_file(
                tmp_path, "".join(f">s{row}\nMKVLAAGIWE\n" for row in rows), file_name
            )
        columns = {"id": [f"s{row}" for row in rows], "a": np.array(rows) / 7}
        return write_columns(tmp_path, columns, file_name)

    rows = np.arange(14)[::-1]
    sheet = {"id": [f"s{row}" for row in rows], name: rows // 2 + 50, "label": rows % 2}
    data = load_dataset(
        write_rows(range(11), "train"),
        test=write_rows(range(11, 14), "test"),
        labels=write_columns(tmp_path, sheet, "labels.csv"),
        groups=groups,
    )
    assert [*data.groups, *data.test.groups] == [row // 2 for row in range(14)]
    assert name not in data.feature_names
