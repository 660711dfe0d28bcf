"""The unparsed table that every reader returns: text cells, and each row's location."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy import sparse

from hpopt.data.header_fields import parse_header_field
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list, format_suggestion

EMPTY_CELLS = ("", "?")  # missing in a column of any type
FILE_CLASS_COLUMN = "class of the file"  # added if each class has a file; stored in saved models


@dataclass
class RawTable:
    """Consecutive rows of one file, or the concatenated rows of several."""

    file_names: list[str]
    line_numbers: list[int]
    columns: dict[str, Any]  # each a list of stripped strings, or an array of strings
    row_unit: str = "line"
    matrix: Any = None  # unnamed features; a sparse matrix keeps the file's column indices
    headers: list[str] | None = None  # of sequence records; their fields act as columns
    label_column: str | None = None  # by the format's convention
    nominal_columns: frozenset[str] = frozenset()  # declared as categorical
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    row_errors: dict[int, str] = field(default_factory=dict)  # the first error of each invalid row
    number_cache: dict[str, np.ndarray | None] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.line_numbers)

    @property
    def name(self) -> str:
        return format_list(dict.fromkeys(self.file_names), quoted=False)

    def format_location(self, row: int) -> str:
        return f"{self.file_names[row]}, {self.row_unit} {self.line_numbers[row]}"

    def reject_row(self, row: int, problem: str) -> None:
        """Record an error. Training raises it, and prediction skips the row."""
        self.row_errors.setdefault(row, f"{self.format_location(row)}: {problem}")

    def raise_first_error(self) -> None:
        if self.row_errors:
            raise HpoptError(self.row_errors[min(self.row_errors)])

    def make_row_numbers(self, offset: int = 0) -> list[str]:
        return list(map(str, range(offset + 1, offset + len(self) + 1)))

    def get_cells(self, name: str) -> list[str]:
        column = self.columns[name]
        return column if isinstance(column, list) else np.strings.strip(column).tolist()

    def has_unique_cells(self, name: str) -> bool:
        return len(set(self.get_cells(name))) == len(self)

    def get_categories(self, name: str) -> list[str]:
        """Return the cells in Unicode NFC, with "" for a missing value."""
        cells = self.get_cells(name)
        normalized = {cell: unicodedata.normalize("NFC", cell) for cell in set(cells)}
        normalized |= dict.fromkeys(EMPTY_CELLS, "")
        return [normalized[cell] for cell in cells]

    def find_column(self, name: str) -> str | None:
        """Return the column that `name` denotes, ignoring case. Parse header fields on demand."""
        if name in self.columns:
            return name
        if column := self._columns_by_normalized_name.get(normalize_name(name)):
            return column
        if self.headers is not None and any(values := parse_header_field(self.headers, name)):
            self.columns[name] = values
            return name
        return None

    def require_column(self, name: object, option: str) -> str:
        """Return the column that the user passed as `option`, by name or by number."""
        if column := self.find_column(str(name)) or self.find_column(f"column {name}"):
            return column
        if self.headers is not None:
            raise HpoptError(
                f"{self.name}: no header has a field {name!r} for {option} (--{option})."
            )
        suggestion = format_suggestion(str(name), self.columns) if self.columns else ""
        raise HpoptError(
            f"{self.name} has no column {name!r} for {option} (--{option}). {suggestion[:300]}"
        )

    def filter_rows(self, mask: Sequence[bool]) -> RawTable:
        def select_rows(values: Any) -> Any:
            if isinstance(values, list):
                return list(compress(values, mask))
            return None if values is None else values[mask_array]

        mask_array = np.array(mask)
        new_rows = np.cumsum(mask_array) - 1
        return replace(
            self,
            file_names=select_rows(self.file_names),
            line_numbers=select_rows(self.line_numbers),
            columns={name: select_rows(column) for name, column in self.columns.items()},
            matrix=select_rows(self.matrix),
            headers=select_rows(self.headers),
            row_errors={
                int(new_rows[row]): error for row, error in self.row_errors.items() if mask[row]
            },
        )

    @cached_property
    def _columns_by_normalized_name(self) -> dict[str, str | None]:
        """An ambiguous name maps to None."""
        columns: dict[str, str | None] = {}
        for name in self.columns:
            key = normalize_name(name)
            columns[key] = None if key in columns else name
        return columns


def concatenate_tables(tables: Sequence[RawTable]) -> RawTable:
    """Concatenate tables that have no invalid rows, matching columns by name."""
    first = tables[0]
    if len(tables) == 1:
        return first
    parts_by_name: dict[str, list[Any]] = {name: [] for name in first.columns}
    for table in tables:
        names = [table.find_column(name) for name in parts_by_name]
        if None in names or _get_layout(table) != _get_layout(first):
            raise HpoptError(f"{table.name} does not have the same columns as {first.name}.")
        for parts, name in zip(parts_by_name.values(), names, strict=True):
            parts.append(table.columns[str(name)])
    return replace(
        first,
        file_names=_concatenate_parts([table.file_names for table in tables]),
        line_numbers=_concatenate_parts([table.line_numbers for table in tables]),
        columns={name: _concatenate_parts(parts) for name, parts in parts_by_name.items()},
        matrix=_concatenate_parts([table.matrix for table in tables]),
        headers=_concatenate_parts([table.headers for table in tables]),
        notes=list(dict.fromkeys(note for table in tables for note in table.notes)),
    )


def stack_sparse_rows(matrices: list[Any]) -> Any:
    """Stack sparse matrices, widening them in place to the widest."""
    n_columns = max(matrix.shape[1] for matrix in matrices)
    for matrix in matrices:
        matrix.resize(matrix.shape[0], n_columns)
    return sparse.vstack(matrices, format="csr")


def make_text_array(cells: Any) -> np.ndarray:
    """Store strings at 16 bytes per cell, a quarter of the size of a list of them."""
    return np.array(cells, dtype=np.dtypes.StringDType())


def format_cell(value: Any) -> str:
    """Format a typed value as a spreadsheet displays it."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None else str(value)


@lru_cache(maxsize=2**15)  # each column's name is matched against many patterns
def normalize_name(name: str) -> str:
    """Fold case, and replace underscores and runs of whitespace by one space."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _get_layout(table: RawTable) -> tuple[Any, ...]:
    dense_width = table.matrix.shape[1] if isinstance(table.matrix, np.ndarray) else None
    return len(table.columns), type(table.matrix), dense_width, table.headers is None


def _concatenate_parts(parts: list[Any]) -> Any:
    if parts[0] is None:
        return None
    if sparse.issparse(parts[0]):
        return stack_sparse_rows(parts)
    if any(isinstance(part, list) for part in parts):
        return list(chain.from_iterable(parts))
    return np.concatenate(parts)
