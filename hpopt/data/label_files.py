"""Join a separate table of labels to the data on a shared key."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hpopt.data import column_names
from hpopt.data.formats import read_table
from hpopt.data.identifiers import MIN_GROUPS
from hpopt.data.label_columns import find_label_column
from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.number_parsing import parse_plain_column
from hpopt.data.table import RawTable, format_cell
from hpopt.data.transposition import get_header_cells, transpose_table
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list

_UNIPROT_ID = re.compile(r"(?:sp|tr)\|([^|]+)\|(.*)")


@dataclass
class LabelFile:
    """Labels by id. A file without ids has row numbers as ids, and `is_positional` set."""

    name: str
    label_by_id: dict[str, str]
    label_column: str = "label"
    key_column: str | None = None
    is_positional: bool = False
    annotations: dict[str, dict[str, str]] = field(default_factory=dict)  # other columns, by id

    def look_up_labels(self, ids: Sequence[str], offset: int = 0) -> list[str]:
        """Return each row's label, or "". `offset` is the number of preceding rows."""
        if self.is_positional:
            ids = [str(offset + row + 1) for row in range(len(ids))]
        return [self.label_by_id.get(self._resolve_id(row_id), "") for row_id in ids]

    def copy_columns(self, names: Iterable[str], table: RawTable, ids: Sequence[str]) -> list[str]:
        """Join the annotations among `names` that `table` lacks to it, and return their names."""
        copied = [name for name in names if name in self.annotations and name not in table.columns]
        for name in copied:
            cell_by_id = self.annotations[name]
            table.columns[name] = [cell_by_id.get(self._resolve_id(row_id), "") for row_id in ids]
        return copied

    def list_subject_columns(self) -> list[str]:
        """List the annotations that are named like subject ids, and have repeated values."""
        return [
            name
            for name, cell_by_id in self.annotations.items()
            if column_names.is_subject_name(name)
            and MIN_GROUPS <= len(set(cell_by_id.values())) < len(cell_by_id)
        ]

    def count_matches(self, ids: Sequence[str]) -> int:
        return sum(self._resolve_id(row_id) in self.label_by_id for row_id in ids)

    def check_row_count(self, n_rows: int, data_name: str) -> None:
        if self.is_positional and len(self.label_by_id) != n_rows:
            raise HpoptError(
                f"{self.name} has {len(self.label_by_id):,} labels and no ids, but {data_name} has "
                f"{n_rows:,} rows. Give both files a column of ids."
            )

    def _resolve_id(self, row_id: str) -> str:
        """Match `sp|P00750|TPA_HUMAN` also by its accession or its entry name."""
        if row_id in self.label_by_id or not (match := _UNIPROT_ID.match(row_id)):
            return row_id
        return next((alias for alias in match.groups() if alias in self.label_by_id), row_id)


def read_label_file(
    labels: Any, column: str | None, uses_ec: bool, data: RawTable, budget: MemoryBudget
) -> LabelFile:
    """Read a mapping or a table of labels. A column that `data` has too is the preferred key."""
    if isinstance(labels, Mapping):
        pairs = {format_cell(key): format_cell(label) for key, label in labels.items()}
        return LabelFile("the given labels", pairs)
    table = read_table(Path(labels).expanduser(), budget=budget)
    names = list(table.columns)
    if len(names) == 1:
        values = table.get_categories(names[0])
        numbered = {str(number): label for number, label in enumerate(values, 1)}
        return LabelFile(table.name, numbered, names[0], is_positional=True)
    label = (
        table.require_column(column, "label")
        if column
        else find_label_column(table, names, uses_ec)
    )
    key = _select_key_column(table, [name for name in names if name != label], data)
    others = [name for name in names if name != key and not _is_row_index(table, name)]
    if label is None and len(others) != 1:
        raise HpoptError(
            f"{table.name} has no obvious label column. Set label (--label NAME) to one of: "
            f"{format_list(others)}."
        )
    label = label or others[0]
    ids, values = table.get_cells(key), table.get_categories(label)
    first_row_by_id: dict[str, int] = {}
    for row, row_id in enumerate(ids):
        first_row = first_row_by_id.setdefault(row_id, row)
        if row_id and values[first_row] != values[row]:
            raise HpoptError(
                f"{table.format_location(row)}: {row_id!r} has the label {values[row]!r}, but "
                f"{values[first_row]!r} on {table.row_unit} {table.line_numbers[first_row]}."
            )
    # Two text columns may have no header, and then the presumed names are a pair like the rest.
    label_by_id = {key: label} | dict(zip(ids, values, strict=True))
    label_by_id.pop("", None)
    annotations = {
        name: dict(zip(ids, table.get_cells(name), strict=True)) for name in others if name != label
    }
    return LabelFile(table.name, label_by_id, label, key, annotations=annotations)


def find_join_column(table: RawTable, label_file: LabelFile) -> tuple[RawTable, str | None]:
    """Return the data, transposed if the ids are in its header, and its column of those ids."""
    label_file.check_row_count(len(table), table.name)
    if label_file.is_positional or table.headers:
        return table, None
    if label_file.key_column and table.has_header and not _is_generated(label_file.key_column):
        shared_column = table.find_column(label_file.key_column)
        if shared_column and label_file.count_matches(table.get_cells(shared_column)):
            return table, shared_column
    match_counts = {
        name: label_file.count_matches(list(set(table.get_cells(name))))
        for index, name in enumerate(table.columns)
        if _is_key_candidate(table, name, is_first=index == 0)
    }
    best_column = max(match_counts, key=match_counts.__getitem__, default=None)
    n_column_matches = match_counts.get(best_column or "", 0)
    header = get_header_cells(table)[1:]
    n_header_matches = label_file.count_matches(list(set(header)))
    if n_header_matches >= max(2, len(header) / 2) and n_header_matches > n_column_matches:
        transposed = transpose_table(table, f"the ids of {label_file.name} are in its header")
        return transposed, next(iter(transposed.columns))
    if n_column_matches:
        return table, best_column
    if label_file.key_column is None:  # the keys of a mapping may be row numbers
        return table, None
    example = list(label_file.label_by_id)[-1]
    raise HpoptError(
        f"No column of {table.name} has the ids of {label_file.name}, such as {example!r}. Give "
        "both files a column of ids with the same name. To match rows by position, remove the ids "
        "from the label file."
    )


def _is_generated(name: str) -> bool:
    return column_names.is_unnamed(name) or name.startswith("column ")


def _is_row_index(table: RawTable, name: str) -> bool:
    """Detect the index that pandas and R write, which is a position and not a key."""
    return column_names.is_unnamed(name) and len(table.columns) > 2 and _is_counter(table, name)


def _is_counter(table: RawTable, name: str) -> bool:
    cells = table.get_cells(name)
    return any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))


def _select_key_column(table: RawTable, names: list[str], data: RawTable) -> str:
    names = [name for name in names if not _is_row_index(table, name)] or names
    distinct_counts = {name: len(set(table.get_cells(name))) for name in names}
    max_count = max(distinct_counts.values())

    def rank_column(name: str) -> tuple[bool, bool, bool, int]:
        is_named = column_names.is_id_name(name)
        is_shared = not data.headers and not _is_generated(name) and bool(data.find_column(name))
        is_key = is_named or distinct_counts[name] == max_count
        is_shared_key = is_shared and is_key
        # Each file may number its own rows, so any other unique shared key is more reliable.
        is_reliable = (
            is_shared and distinct_counts[name] == max_count and not _is_counter(table, name)
        )
        return is_reliable, is_shared_key, is_shared_key or is_named, distinct_counts[name]

    return max(names, key=rank_column)


def _is_key_candidate(table: RawTable, name: str, is_first: bool) -> bool:
    """Exclude integer measurements, which match numeric ids by coincidence."""
    if _is_row_index(table, name):
        return False
    if column_names.is_id_name(name) or column_names.is_subject_name(name):
        return True
    if parse_plain_column(table, name) is None:
        return True
    return is_first and table.has_unique_cells(name)
