import gzip
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from hpopt import HpoptError, load_dataset
from hpopt.data import source
from hpopt.data.streaming import stream_features
from support.data_files import CSV, FASTA, write_file

MEMORY_LIMIT = 64 * 2**20
LIMIT_MESSAGE = "needs more than the memory limit of 64 MiB"


def make_gzip(prefix, repeated, n_mebibytes):
    """Concatenate gzip members, which is much faster than compressing the whole text."""
    member = gzip.compress(repeated * (2**20 // len(repeated)))
    return gzip.compress(prefix) + member * n_mebibytes


@pytest.mark.parametrize(
    ("prefix", "repeated"), [(b"a,class\n", b"1,x\n"), (b">p label=a\n", b"MKVL")]
)
def test_load_dataset_refuses_expanding_gzip_in_bounded_memory(tmp_path, prefix, repeated):
    path = write_file(tmp_path, make_gzip(prefix, repeated, 2048))
    tracemalloc.start()
    try:
        with pytest.raises(HpoptError, match=LIMIT_MESSAGE):
            load_dataset(path, memory=MEMORY_LIMIT)
        assert tracemalloc.get_traced_memory()[1] < MEMORY_LIMIT
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("option", ["test", "labels", "groups"])
def test_load_dataset_applies_memory_limit_to_every_file(tmp_path, option):
    large_path = write_file(tmp_path, make_gzip(b"", b"p1\tp1\n", 100), "large.gz")
    with pytest.raises(HpoptError, match=f"large.gz {LIMIT_MESSAGE}"):
        load_dataset(write_file(tmp_path, FASTA), memory=MEMORY_LIMIT, **{option: large_path})


@pytest.mark.parametrize("dtype", [np.int8, np.float64])
def test_load_dataset_refuses_expanding_npz(tmp_path, dtype):
    np.savez_compressed(tmp_path / "data.npz", X=np.zeros((100, 80_000), dtype), y=[0, 1] * 50)
    with pytest.raises(HpoptError, match=LIMIT_MESSAGE):
        load_dataset(tmp_path / "data.npz", memory=MEMORY_LIMIT)


def test_load_dataset_refuses_workbook_with_huge_bounding_box(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["ZZ20000"] = 1
    workbook.save(tmp_path / "data.xlsx")
    with pytest.raises(HpoptError, match=LIMIT_MESSAGE):
        load_dataset(tmp_path / "data.xlsx", memory=MEMORY_LIMIT)


@pytest.mark.parametrize("prefix", [">p\n", "a,class\n", "1 1:1\n", "@relation r\n"])
def test_stream_features_refuses_unbounded_line(tmp_path, monkeypatch, prefix):
    monkeypatch.setattr(source, "MAX_LINE_LENGTH", 1000)
    with pytest.raises(HpoptError, match="line or record of more than 1,000 characters"):
        stream_features(write_file(tmp_path, prefix + "M" * 2**21))


def test_load_dataset_refuses_large_uncompressed_file(tmp_path):
    with pytest.raises(HpoptError, match=LIMIT_MESSAGE):
        load_dataset(write_file(tmp_path, "a,class\n" + "1,x\n" * 10**6), memory=MEMORY_LIMIT)


def test_load_dataset_rejects_invalid_memory(tmp_path):
    with pytest.raises(HpoptError, match=r"memory must be .*, got 0"):
        load_dataset(write_file(tmp_path, CSV), memory=0)


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_load_dataset_refuses_expanding_zip(tmp_path, method):
    with zipfile.ZipFile(tmp_path / "data.zip", "w", method) as archive:
        archive.writestr("data.csv", "a,class\n" + "," * 2**21)
    with pytest.raises(HpoptError, match=LIMIT_MESSAGE):
        load_dataset(tmp_path / "data.zip", memory=MEMORY_LIMIT)


def test_load_dataset_refuses_expanding_parquet(tmp_path):
    pd.DataFrame({"a": np.zeros(10**6), "class": True}).to_parquet(tmp_path / "data")
    with pytest.raises(HpoptError, match=LIMIT_MESSAGE):
        load_dataset(tmp_path / "data", memory=MEMORY_LIMIT)
