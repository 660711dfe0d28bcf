"""Locate the header and the data rows in a grid of cells, from a text file or a spreadsheet."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched, chain, islice, pairwise

from hpopt.data import column_names
from hpopt.data.number_parsing import is_missing, is_number
from hpopt.data.table import RawTable, make_text_array
from hpopt.errors import HpoptError
from hpopt.proteins.sequences import RESIDUES

NumberedRow = tuple[int, list[str]]  # the line or row number in the file, and the cells
_SAMPLE_ROW_COUNT = 200
_PROTEIN = re.compile(rf"[{RESIDUES}]{{12,}}|[A-Z*-]{{30,}}")
_PEPTIDE = re.compile(rf"[{RESIDUES}X]{{2,}}|[{RESIDUES.lower()}x]{{5,}}")


def parse_grid(
    file_name: str, row_unit: str, grid: Iterable[NumberedRow], notes: list[str]
) -> Iterator[RawTable]:
    """Yield the data rows in blocks, with column names from the header if there is one."""
    rows = (row for row in grid if any(map(str.strip, row[1])))
    first_rows = list(islice(rows, _SAMPLE_ROW_COUNT))
    if not first_rows:
        return
    sample = [[cell.strip() for cell in cells] for _, cells in first_rows]
    _uncomment_header(sample)
    start = _find_table_start(sample)
    if start:
        notes.append(f"{file_name}: skipped the text above {row_unit} {first_rows[start][0]}.")
    header: list[str] | None = None
    if _is_header(sample[start], sample[start + 1 :]):
        header_number, header = first_rows[start]
        location = f"{file_name}, {row_unit} {header_number}"
        names = _make_column_names(sample[start], sample[start + 1 :], location)
        start += 1
    else:
        n_columns = max(map(_count_cells, sample[start:]))
        names = [f"column {index + 1}" for index in range(n_columns)]
        notes.append(f"{file_name} has no header, so its columns are numbered from 1.")
    # Concatenated files repeat their header.
    rows = (row for row in chain(first_rows[start:], rows) if row[1] != header)
    for block in batched(rows, max(256, min(4096, 2**18 // len(names))), strict=False):
        line_numbers = [number for number, _ in block]
        table = RawTable(
            [file_name] * len(block),
            line_numbers,
            {},
            row_unit,
            notes=notes,
            has_header=header is not None,
        )
        cells = [_resize_row(table, row, cells, len(names)) for row, (_, cells) in enumerate(block)]
        table.columns = dict(zip(names, make_text_array(cells).T, strict=True))
        yield table


def _uncomment_header(sample: list[list[str]]) -> None:
    """Remove the "#" that `numpy.savetxt` writes before the names of a numeric table's columns."""
    for comment, cells in pairwise(sample):
        if comment[0].partition(" ")[0] != "#":
            return
        names = comment[1:] if comment[0] == "#" else [comment[0][2:].strip(), *comment[1:]]
        if len(names) == len(cells) > 1 and all(map(is_number, cells)):
            comment[:] = names


def _find_table_start(sample: list[list[str]]) -> int:
    """Skip titles, export metadata and rows of group names, none of which spans the table."""
    last_rows = sample[len(sample) // 2 :]
    used_indices = {index for cells in last_rows for index, cell in enumerate(cells) if cell}
    required_indices = used_indices - {min(used_indices)}  # the id column may have no name

    def is_full_width(cells: list[str]) -> bool:
        return all(index < len(cells) and cells[index] for index in required_indices)

    for start, cells in enumerate(sample[:-1]):
        if cells[0].startswith(("# ", "##")) or sum(map(bool, cells)) < len(used_indices) / 2:
            continue
        if is_full_width(cells):
            return start
        next_row = next(filter(is_full_width, sample[start + 1 : start + 10]), None)
        if not next_row or any(map(is_number, next_row)):
            return start
        if not _is_header(next_row, sample[sample.index(next_row) + 1 :]):
            return start
    return 0


def _is_header(cells: list[str], rows_below: list[list[str]]) -> bool:
    if len(cells) > 2 and cells[:-1] == [str(index) for index in range(len(cells) - 1)]:
        return True  # pandas' default column names
    if any(map(_PROTEIN.fullmatch, cells)):
        return False
    # A repeated line is the header of a concatenated file, or in a single column, a value.
    is_value_list = len(cells) == 1 and not _is_conventional_name(cells[0])
    rows = rows_below if is_value_list else [row for row in rows_below if row != cells]
    n_data_cells = 0
    for index, cell in enumerate(cells):
        counts = Counter(row[index] for row in rows if index < len(row))
        if is_number(cell) or (cell and cell in counts):
            n_data_cells += 1
        elif not is_missing(cell) and _is_column_name(cell, counts):
            return True
        elif _is_peptide(cell, counts):
            n_data_cells += 1
    return n_data_cells < max(1, sum(map(bool, cells)) / 2)


def _is_column_name(cell: str, counts: Counter[str]) -> bool:
    """Return whether text that does not recur in its column is a name, not an id or rare value."""
    has_only_repeats = min(counts.values(), default=1) > 1
    return _is_conventional_name(cell) or any(map(is_number, counts)) or has_only_repeats


def _is_conventional_name(cell: str) -> bool:
    return (
        column_names.is_id_name(cell)
        or column_names.is_label_name(cell)
        or column_names.is_possible_sequence_name(cell)
    )


def _is_peptide(cell: str, counts: Counter[str]) -> bool:
    """Return whether `cell` is a short sequence, like the cells below it."""
    n_alike = sum(other.isalpha() and other.isupper() == cell.isupper() for other in counts)
    return bool(_PEPTIDE.fullmatch(cell)) and n_alike >= 0.8 * len(counts)


def _make_column_names(header: list[str], rows_below: list[list[str]], location: str) -> list[str]:
    row_names = {row[0] for row in rows_below if len(row) == len(header) + 1 and row[-1]}
    if len(row_names) == len(rows_below) > 1:
        header = ["", *header]  # R writes no name above its row names
    row_widths = (min(_count_cells(row), len(header)) for row in rows_below)
    n_columns = max([_count_cells(header), *row_widths])
    names = [name or f"unnamed {index + 1}" for index, name in enumerate(header[:n_columns])]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        numbers = [str(index + 1) for index, other in enumerate(names) if other == name]
        raise HpoptError(
            f"{location}: columns {' and '.join(numbers)} are each named {name!r}. Rename one."
        )
    return names


def _count_cells(cells: list[str]) -> int:
    """Return the row's length without trailing empty cells."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1].strip()), 0)


def _resize_row(table: RawTable, row: int, cells: list[str], n_columns: int) -> list[str]:
    if len(cells) == n_columns:
        return cells
    if len(cells) < n_columns or _count_cells(cells) > n_columns:
        table.reject_row(
            row,
            f"expected {n_columns} cells, got {len(cells)}, starting with {cells[0][:40]!r}. "
            "Complete or remove the row, and quote any cell that contains the separator.",
        )
    return cells[:n_columns] + [""] * (n_columns - len(cells))
