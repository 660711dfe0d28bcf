import re

import openpyxl
import pytest

from hpopt import HpoptError, load_dataset
from support.data_files import CSV, assert_matches_csv, write_file


def test_load_dataset_reads_largest_sheet_and_locates_errors(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["About", "these data"])
    sheet = workbook.create_sheet("Samples")
    for row in [[], ["A title"], *(line.split(",") for line in CSV.splitlines())]:
        sheet.append([float(c) if re.fullmatch(r"-?(0\.|[1-9])[\d.]*", c) else c for c in row])
    workbook.save(path := tmp_path / "data.xlsx")
    assert_matches_csv(load_dataset(path))
    sheet["B5"] = "about 5"
    workbook.save(path)
    with pytest.raises(HpoptError, match="row 5: 'about 5' in the column 'length'"):
        load_dataset(path)
    with pytest.raises(HpoptError, match="cannot be read as a spreadsheet"):
        load_dataset(write_file(tmp_path, path.read_bytes()[:500], "cut.xlsx"))


def test_load_dataset_rejects_workbook_with_missing_bytes(tmp_path):
    openpyxl.Workbook().save(path := tmp_path / "data.xlsx")
    content = path.read_bytes()
    with pytest.raises(HpoptError, match="cannot be read as a spreadsheet"):
        load_dataset(write_file(tmp_path, content[:100] + content[105:]))


def test_load_dataset_skips_hidden_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    hidden = workbook.create_sheet("Old")
    hidden.sheet_state = "hidden"
    for line in CSV.splitlines():
        workbook.active.append(line.split(","))
        hidden.append(["old"] * 20)
    workbook.save(tmp_path / "data.xlsx")
    assert_matches_csv(load_dataset(tmp_path / "data.xlsx"))
