"""CSV output that is safe from formula injection in spreadsheets."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

_FORMULA_PREFIX = re.compile(r"\s*[=+@-]|[\t\r]")
# Labels such as -1, +1, + and - are not formulas, and must stay unchanged.
_SIGN_OR_NUMBER = re.compile(r"[+-]+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(stream: TextIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Stream `rows` as CSV. Text that would run as a formula gets a leading apostrophe."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_escape_cell, header))
    writer.writerows(map(_escape_cell, row) for row in rows)


def _escape_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if _FORMULA_PREFIX.match(cell) and not _SIGN_OR_NUMBER.fullmatch(cell):
        cell = f"'{cell}"
    return cell.replace("\r", "\n")  # csv would leave a lone CR unquoted, to start a new row
