"""Parse numbers with missing-value markers, decimal commas and thousands separators."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np

from hpopt.data.table import EMPTY_CELLS, RawTable

_MISSING_MARKERS = {
    *EMPTY_CELLS,
    *("na", "n/a", "n.a.", "nan", "<na>", "#n/a", "null", "none", "-", "--", "–", "."),
}
_PATTERN_BY_MARK = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)?"
    )
    for mark, thousands in [(".", ","), (",", ".")]
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING_MARKERS


def parse_number(cell: str, mark: str = ".") -> float | None:
    """Return the cell's value with `mark` as the decimal mark, or None if it is not a number."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")
    if not _PATTERN_BY_MARK[mark].fullmatch(text):
        return None
    return float(re.sub(rf"[^\d{mark}eE+-]", "", text).replace(",", "."))


def is_number(cell: str) -> bool:
    return any(parse_number(cell, mark) is not None for mark in _PATTERN_BY_MARK)


def is_fractional(cell: str) -> bool:
    return bool((parse_number(cell) or parse_number(cell, ",") or 0) % 1)


def parse_plain_column(table: RawTable, name: str) -> np.ndarray | None:
    """Parse a column of float literals and empty cells (the fast path), or return None."""
    if name not in table.number_cache:
        cells = table.get_cells(name)
        try:
            values = np.array([cell if cell not in EMPTY_CELLS else "nan" for cell in cells], float)
        except ValueError:
            values = None
        # Python parses the code 1_2 as 12.
        table.number_cache[name] = None if values is None or "_" in "".join(cells) else values
    return table.number_cache[name]


def detect_decimal_mark(table: RawTable, names: Iterable[str], default: str | None) -> str | None:
    """Return the decimal mark of the numeric columns `names`, or None if they contain no comma.

    `default`, the mark of the training file or of earlier rows, resolves a cell such as 1,234.
    Rows that use the less frequent mark, or that remain ambiguous, are rejected.
    """
    names = list(names)
    text_names = (name for name in names if parse_plain_column(table, name) is None)
    if not any("," in "".join(table.get_cells(name)) for name in text_names):
        return None
    # Each cell's possible marks: ".", ",", both, or neither.
    marks_by_cell: dict[str, str] = {}
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for name in names:
        cells = table.get_cells(name)
        for cell, count in Counter(cells).items():
            if cell not in marks_by_cell:
                marks = (mark for mark in _PATTERN_BY_MARK if parse_number(cell, mark) is not None)
                marks_by_cell[cell] = "".join(marks)
            if len(mark := marks_by_cell[cell]) == 1:
                counts[mark] += count
                if mark not in examples:
                    examples[mark] = (
                        f"{table.format_location(cells.index(cell))} has {cell!r} in {name!r}"
                    )
    file_mark = counts.most_common(1)[0][0] if counts else default
    if len(counts) == 1 or (not counts and default):
        return file_mark
    for name in names:
        for row, cell in enumerate(table.get_cells(name)):
            if file_mark and marks_by_cell[cell] and file_mark not in marks_by_cell[cell]:
                table.reject_row(
                    row,
                    f"{cell!r} in {name!r} has a different decimal mark: {examples[file_mark]}. "
                    "Use one decimal mark throughout.",
                )
            elif not file_mark and marks_by_cell[cell] and "," in cell:
                table.reject_row(
                    row,
                    f"{cell!r} in {name!r} is ambiguous: the comma may be a decimal mark or a "
                    "thousands separator. Save the file with decimal points and no thousands "
                    "separators.",
                )
    return file_mark


def parse_number_column(table: RawTable, name: str, mark: str | None) -> np.ndarray:
    """Parse a numeric column, with NaN for missing values. Reject the rows of invalid cells."""
    values = None if mark == "," else parse_plain_column(table, name)
    if values is not None and not np.isinf(values).any():
        return values
    cells = table.get_cells(name)
    if values is None:
        parsed = {
            cell: np.nan if is_missing(cell) else parse_number(cell, mark or ".")
            for cell in set(cells)
        }
        values = np.array([parsed[cell] for cell in cells], dtype=float)
        for row in np.flatnonzero(np.isnan(values)).tolist():
            if parsed[cells[row]] is None and row not in table.row_errors:
                table.reject_row(
                    row,
                    f"{cells[row][:60]!r} in the column {name!r} is not a number. Correct the "
                    "cell, empty it to mark it as missing, or exclude the column from training "
                    "with ignore (--ignore NAME).",
                )
    for row in np.flatnonzero(np.isinf(values)).tolist():
        table.reject_row(
            row,
            f"{cells[row]!r} in the column {name!r} is not a finite number. Correct the cell, or "
            "empty it to mark it as missing.",
        )
    return np.where(np.isinf(values), np.nan, values)
