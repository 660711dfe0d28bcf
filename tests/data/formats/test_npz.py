import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import write_file


def test_load_dataset_reads_npz_matrix(tmp_path):
    path = tmp_path / "data.npz"
    values = np.random.default_rng(0).normal(size=(4, 2))
    np.savez(path, X=values, y=[0.0, 1.0, 0.0, 1.0])
    data = load_dataset(path)
    assert (data.X.tolist(), data.y.tolist()) == (values.tolist(), ["0", "1", "0", "1"])


def test_load_dataset_reads_npz_ids_and_feature_names(tmp_path):
    path = tmp_path / "data.npz"
    values = np.random.default_rng(0).normal(size=(4, 2))
    np.savez(path, X=values, y=list("abab"), ids=list("wxyz"), feature_names=["u", "v"])
    data = load_dataset(path)
    assert (data.X.tolist(), data.ids) == (values.tolist(), list("wxyz"))
    assert data.feature_names == ["u", "v"]


def test_load_dataset_rejects_invalid_npz(tmp_path):
    path = tmp_path / "data.npz"
    values = np.random.default_rng(0).normal(size=(4, 2))
    for arrays, message in [
        ({"X": values, "y": np.array(list("abab"), dtype=object)}, "pickled"),
        ({"X": values, "y": [0, 1]}, "one value per row"),
        ({"y": [0, 1]}, "must contain one 2-D array"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(HpoptError, match=message):
            load_dataset(path)
    with pytest.raises(HpoptError, match="cannot be read"):
        load_dataset(write_file(tmp_path, path.read_bytes()[:100], "cut.npz"))
