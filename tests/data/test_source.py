import bz2
import gzip
import lzma
import zipfile

import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import (
    CSV,
    FASTA,
    assert_matches_csv,
    write_file,
)


def test_source_file_decodes_utf8_after_ascii_prefix(tmp_path):
    long = ">p0 label=lyase\n" + "MKVLAAGIVG" * 450_000 + "\n"
    assert load_dataset(write_file(tmp_path, long + FASTA.replace("kinase", "é"))).y[1] == "é"


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_source_file_decompresses(tmp_path, compress):
    assert_matches_csv(load_dataset(write_file(tmp_path, compress(CSV.encode()), "data")))


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress])
def test_source_file_rejects_truncated_stream(tmp_path, compress):
    with pytest.raises(HpoptError, match="corrupt or truncated"):
        load_dataset(write_file(tmp_path, compress(CSV.encode())[:-30]))


def test_source_file_opens_zip_of_one_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "iris.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("iris/iris.csv", CSV)
        archive.writestr("__MACOSX/iris/._iris.csv", "metadata")
    data = load_dataset(path)
    assert_matches_csv(data)
    assert data.name == "iris"


def test_source_file_rejects_zip_of_several_files(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        archive.writestr("train.csv", CSV)
        archive.writestr("test.csv", CSV)
    with pytest.raises(HpoptError, match="several files, unpack it"):
        load_dataset(path)
