import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import Pipeline

from hpopt import HpoptError, load_dataset
from hpopt.data import preprocessing
from support.data_files import write_file

LIBSVM = "# made by hand\n+1 1:0.5 3:-2 # a remark\n\n-1 2:1.5\n1 1:2\n-1\n"


def test_load_dataset_pads_narrower_test_file(tmp_path):
    train = write_file(tmp_path, LIBSVM, "train")
    data = load_dataset(train, test=write_file(tmp_path, "1 2:4\n", "narrow"))
    assert data.X.tolist() == [[0.5, 0, -2], [0, 1.5, 0], [2, 0, 0], [0, 0, 0]]
    assert data.y.tolist() == ["+1", "-1", "+1", "-1"]
    assert (data.test.X.tolist(), data.test.y.tolist()) == ([[0, 4, 0]], ["+1"])


def test_load_dataset_truncates_wider_test_file(tmp_path):
    train = write_file(tmp_path, LIBSVM, "train")
    wide = load_dataset(train, test=write_file(tmp_path, "-1 1:1 9:4\n", "wide"))
    assert wide.test.X.tolist() == [[1, 0, 0]]
    assert "outside the training file's 1 to 3" in " ".join(wide.notes)


@pytest.mark.parametrize("zero_based", [True, False])
def test_load_dataset_keeps_wide_matrix_sparse(tmp_path, zero_based):
    matrix = sparse.random(20, 3000, 0.01, format="lil", random_state=0)
    matrix[0, [0, -1]] = 1
    dump_svmlight_file(matrix, np.arange(20) % 2, str(tmp_path / "wide"), zero_based=zero_based)
    data = load_dataset(tmp_path / "wide")
    np.testing.assert_allclose(data.X.toarray(), matrix.toarray())
    assert sparse.issparse(Pipeline(preprocessing(data)).fit_transform(data.X))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2000000000:1", "index is above"),
        ("1 99999999999999999999:1", "index is above"),
        ("1 3:1 2:1", "increasing indices"),
        ("1 1:x", "index:value"),
        ("1 1:", "index:value"),
        ("1,2 1:1", "several labels"),
        ("1 2:inf", "not a finite number"),
    ],
)
def test_load_dataset_rejects_invalid_libsvm_line(tmp_path, line, message):
    with pytest.raises(HpoptError, match=f"train, line 7: .*{message}"):
        load_dataset(write_file(tmp_path, f"{LIBSVM}{line}\n1 1:1\n", "train"))


@pytest.mark.parametrize("is_train_zero_based", [True, False])
def test_load_dataset_aligns_index_bases(tmp_path, is_train_zero_based):
    X = np.arange(1.0, 13).reshape(4, 3)
    for name, zero_based in [("train", is_train_zero_based), ("test", not is_train_zero_based)]:
        dump_svmlight_file(X, [0, 1, 0, 1], str(tmp_path / name), zero_based=zero_based)
    assert load_dataset(tmp_path / "train", test=tmp_path / "test").test.X.tolist() == X.tolist()


def test_load_dataset_reads_qid_as_groups(tmp_path):
    path = write_file(tmp_path, "1 qid:7 1:1\n0 qid:7 1:2\n1e+00 qid:3 2:1\n")
    data = load_dataset(path, groups="qid")
    assert (data.groups.tolist(), data.y.tolist()) == ([0, 0, 1], ["1", "0", "1"])
    assert data.X.tolist() == [[1, 0], [2, 0], [0, 1]]
