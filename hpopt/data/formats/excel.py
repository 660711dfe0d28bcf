"""Spreadsheets: xlsx, and also xls and ods. The largest visible sheet is read."""

import io
import re
import zlib
from collections.abc import Iterator
from zipfile import BadZipFile, ZipFile

lazy from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from hpopt.data.formats.grid import parse_grid
from hpopt.data.memory_budget import BYTES_PER_CELL
from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable, format_cell
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_CELL_REFERENCE = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Z]{1,3})(\d{1,9})""")


def matches_format(source: SourceFile) -> bool:
    return source.byte_prefix.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    content = source.read_bytes()
    try:
        if source.byte_prefix.startswith(b"PK"):
            _reserve_workbook(content, source)
        workbook = CalamineWorkbook.from_filelike(content)
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in workbook.sheet_names
        ]
    except HpoptError:
        raise
    except (CalamineError, BadZipFile, zlib.error, RuntimeError, ValueError, EOFError) as error:
        raise HpoptError(
            f"{source.name} cannot be read as a spreadsheet ({error}). Save it again as xlsx, "
            "with no password. If it is a zip archive of several files, unpack it."
        ) from None
    visible_names = {
        metadata.name
        for metadata in workbook.sheets_metadata
        if metadata.visible == SheetVisibleEnum.Visible
    }
    sheet = max(sheets, key=lambda sheet: (sheet.name in visible_names, sheet.height * sheet.width))
    other_names = [other.name for other in sheets if other is not sheet and other.height]
    notes = [
        f"{source.name}: read the largest visible sheet, {sheet.name!r}, not "
        f"{format_list(other_names)}."
    ]
    first_row = sheet.start[0] + 1 if sheet.start else 1
    rows = enumerate((list(map(format_cell, cells)) for cells in sheet.to_python()), first_row)
    yield from parse_grid(source.name, "row", rows, notes if other_names else [])


def _reserve_workbook(content: io.BytesIO, source: SourceFile) -> None:
    """Reserve the archive and each sheet's bounding box, which the parser stores densely."""
    with ZipFile(content) as archive:
        source.budget.reserve_archive(archive, source.name)
        for member in archive.infolist():
            letters, n_rows = {b"A"}, 0
            for match in _CELL_REFERENCE.finditer(archive.read(member)):
                letters.add(match[1])
                n_rows = max(n_rows, int(match[2]))
            n_columns = max(map(_parse_column_letters, letters))
            source.budget.reserve_bytes(BYTES_PER_CELL * n_rows * n_columns, source.name)
    content.seek(0)


def _parse_column_letters(letters: bytes) -> int:
    """Convert a column reference to its number: A is 1, and AA is 27."""
    return sum((code - ord("A") + 1) * 26**power for power, code in enumerate(letters[::-1]))
