from collections import Counter

import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import BARE_FASTA, CASES, LABELS, SEQUENCES, write_file


def test_load_dataset_reads_bundled_datasets():
    enzymes, families = load_dataset("enzymes"), load_dataset("superfamilies")
    assert enzymes.X.shape == (492, 56)
    assert enzymes.test is None
    assert sorted(Counter(enzymes.y).values()) == [18, 57, 60, 76, 120, 161]
    assert (families.X.shape, families.test.X.shape) == ((906, 56), (496, 56))
    assert np.allclose(enzymes.X.sum(axis=1), 2)
    assert "not the paper's own data set" in " ".join(enzymes.notes)
    by_ec = load_dataset("enzymes", ec_level=1)
    assert set(by_ec.y[enzymes.y == "hydrolase"]) == {"3"}


def test_load_dataset_suggests_bundled_name():
    with pytest.raises(HpoptError, match="Did you mean 'enzymes'"):
        load_dataset("enzyme")


def test_load_dataset_reads_one_file_per_class(tmp_path):
    first, second = BARE_FASTA.split(">p3")
    paths = [
        write_file(tmp_path, first, "kinase.fa"),
        write_file(tmp_path, ">p3" + second, "lyase.fa"),
    ]
    for source in (paths, tmp_path):
        assert load_dataset(source).y.tolist() == LABELS
    data = load_dataset({"no": paths[0], "01": paths[1]}, test={"01": paths[1]})
    assert (data.y.tolist(), data.test.y.tolist()) == (["no", "no", "01", "01"], ["01", "01"])
    with pytest.raises(HpoptError, match=r"kinase.fa, line 1 and .*kinase.fa, line 1"):
        load_dataset({"a": paths[0], "b": paths[0]})


@pytest.mark.parametrize("names", [["neg", "pos"], ["pos"]])
def test_load_dataset_matches_test_files_to_classes(names):
    train = [CASES / "pos.train.fa", CASES / "neg.train.fa"]
    data = load_dataset(train, test=[CASES / f"{name}.test.fa" for name in names])
    assert data.test.y.tolist() == [f"{name}.train" for name in names for _ in range(10)]


def test_load_dataset_accepts_ids_numbered_per_class_file(tmp_path):
    paths = [
        write_file(tmp_path, f">1\n{SEQUENCES[i]}\n", f"{name}.fa") for i, name in enumerate("ab")
    ]
    assert load_dataset(paths).y.tolist() == ["a", "b"]
