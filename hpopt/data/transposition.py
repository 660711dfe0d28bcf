"""Transpose a matrix that has features in rows and samples in columns."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from hpopt.data.table import RawTable, make_text_array
from hpopt.errors import HpoptError


def get_header_cells(table: RawTable) -> list[str]:
    """Return the first line. A header of numeric sample ids is parsed as a data row."""
    if table.has_header:
        return list(table.columns)
    return [str(column[0]).strip() for column in table.columns.values()]


def has_names_in_rows(table: RawTable, names: Collection[str]) -> bool:
    """Return whether some of `names` are in the first column, and none is a column's name."""
    if table.headers or table.matrix is not None or any(map(table.find_column, names)):
        return False
    first_cells = table.get_cells(next(iter(table.columns)))
    return len(table) > 1 and len(table.columns) > 1 and not set(names).isdisjoint(first_cells)


def transpose_table(table: RawTable, reason: str) -> RawTable:
    """Take the feature names from the first column, and the sample ids from the first line."""
    start = 0 if table.has_header else 1
    first_column, *sample_columns = table.columns
    names = table.get_cells(first_column)[start:]
    if not names:
        raise HpoptError(f"{table.name} has sample ids in its first line, but no rows of data.")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise HpoptError(
            f"{table.name} has features in rows, and {count} of them are named {name!r}. "
            "Rename or remove the duplicates."
        )
    cells = np.stack([make_text_array(table.columns[name])[start:] for name in sample_columns])
    id_column = "sample id" if "id" in map(str.lower, names) else "id"
    columns = {id_column: get_header_cells(table)[1:], **dict(zip(names, cells.T, strict=True))}
    n_samples = len(sample_columns)
    note = f"Transposed {table.name} to {n_samples:,} samples, because {reason}."
    return RawTable(
        [table.file_names[0]] * n_samples,
        list(range(2, n_samples + 2)),
        columns,
        row_unit="column",
        notes=[*table.notes, note],
    )
