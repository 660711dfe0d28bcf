import gzip
import re

import numpy as np
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import CASES, CSV, assert_matches_csv, write_file

HEADER, BODY = CSV.split("\n", 1)
EUROPEAN = CSV.replace(",", ";").replace(".", ",")


VARIANTS = {
    "plain": CSV,
    "spaces as separator": CSV.replace(",", "   "),
    "padding tabs": CSV.replace(",", "\t").replace("b\t", "b\t\t"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16 with tabs": CSV.replace(",", "\t").encode("utf-16"),
    "windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "gzip": gzip.compress(CSV.encode()),
    "decomposed accent": CSV.replace("é", "e\u0301", 1),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CSV.replace("1234.5", '"1,234.5"'),
    "typographic minus": CSV.replace("-", "−"),
    "separator hint": "sep=;\n" + EUROPEAN,
    "title": "My samples, 2024\n\n" + CSV,
    "padded title": "My samples,,,,\nExported,today,,,\n" + CSV,
    "group names": ",Size,Size,Look,\n" + CSV,
    "units row": f"{HEADER}\n,cm,g,,\n{BODY}",
    "totals row": CSV + "Total,9.1,3767.125,,\n",
    "empty rows": CSV.replace("\nc,", "\n\n  \n,,,,\nc,") + ",,,,\n",
    "spaces": CSV.replace(",", " , ").replace("\n", " \n"),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CSV),
    "trailing separator": CSV.replace("\n", ",\n"),
    "capitals": f"{HEADER.upper()}\n{BODY}",
    "repeated header": CSV.replace("\nd,", f"\n{HEADER}\nd,"),
    "pandas index": "".join(f"{i - 1 if i else ''},{r}\n" for i, r in enumerate(CSV.splitlines())),
    "row names from R": CSV.removeprefix("id,"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_load_dataset_reads_csv_variant(tmp_path, variant):
    assert_matches_csv(load_dataset(write_file(tmp_path, VARIANTS[variant])))


def test_load_dataset_distinguishes_header_from_data_row(tmp_path):
    rows = "5.1,3,a\n4.9,8,a\n6,2,b\n7,1,b\n"
    assert load_dataset(write_file(tmp_path, rows), label="3").X[0].tolist() == [5.1, 3]
    spectra = load_dataset(write_file(tmp_path, "400,402,species\n" + rows), label="species")
    assert spectra.feature_names == ["400", "402"]


def test_load_dataset_keeps_rows_and_line_numbers_across_blocks(tmp_path):
    text = "a,class\n" + "".join(f"{i}.5,{i % 2}\n" for i in range(9000))
    assert load_dataset(write_file(tmp_path, text)).X[:, 0].tolist() == [
        i + 0.5 for i in range(9000)
    ]
    with pytest.raises(HpoptError, match="line 9002: 'oops'"):
        load_dataset(write_file(tmp_path, text + "oops,1\n"))


@pytest.mark.parametrize(
    "cell", ['"Big" protein', '"5 units', '"two\nlines"', "M" * 140_000], ids=range(4)
)
def test_load_dataset_reads_unusual_tsv_cell(tmp_path, cell):
    lines = [f"{line}\tnote {row}" for row, line in enumerate(CSV.replace(",", "\t").splitlines())]
    assert_matches_csv(load_dataset(write_file(tmp_path, "\n".join(lines).replace("note 4", cell))))


def test_load_dataset_uses_tab_separator_for_tsv_format(tmp_path):
    labels = write_file(tmp_path, "a, b\n" * 2 + "c, d\n" * 2)
    with pytest.raises(HpoptError, match=r"one of: 'column 1'"):
        load_dataset(labels, format="tsv")


def test_load_dataset_does_not_take_times_for_libsvm_pairs(tmp_path):
    path = write_file(tmp_path, "12:00 0.5 a\n12:01 0.7 b\n12:02 0.1 a\n12:03 0.2 b\n")
    assert load_dataset(path, label=3).X.tolist() == [[0.5], [0.7], [0.1], [0.2]]


def test_load_dataset_reads_whitespace_separated_table():
    data = load_dataset(CASES / "space_separated.data", label=5)
    assert (data.X.shape, data.ids[0], data.y[0]) == ((40, 3), "P0_TEST", "im")
    assert data.X[0].tolist() == [0.34, 0.95, 0.71]


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_load_dataset_reads_header_of_savetxt(tmp_path, separator):
    rows = np.c_[np.arange(8) / 7, np.arange(8) / 3, np.arange(8) % 2]
    header = separator.join(["a", "b", "class"])
    np.savetxt(tmp_path / "table.txt", rows, delimiter=separator, header=header)
    data = load_dataset(tmp_path / "table.txt")
    assert (data.feature_names, data.X.tolist()) == (["a", "b"], rows[:, :2].tolist())
