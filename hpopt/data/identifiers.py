"""Detect the columns that identify rows, or groups of rows, and measure nothing."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from hpopt.data import column_names
from hpopt.data.leakage import is_constant_within_groups
from hpopt.data.number_parsing import is_fractional, is_missing, is_number, parse_plain_column
from hpopt.data.table import RawTable, make_text_array

MIN_GROUPS = 5
_MIN_UNNAMED_GROUPS = 10
_MIN_ROWS = 20  # below this, measurements have the patterns of serial numbers by chance
_MIN_EXPECTED_COLLISIONS = 15  # then random integers are all distinct with probability 3e-7
_MIN_DISTINCT_FRACTION = 0.9
_MAX_WORD_CATEGORIES = 20
FIRST_NUMBER_PATTERN = re.compile(r"^\D*\d+")  # the start of 17b, P3V2 or data/sub-04/run-1
# The part of a row id that may be a subject's id.
_SUBJECT_PATTERNS = (
    FIRST_NUMBER_PATTERN,
    re.compile(r"^.+(?=[\W_][^\W_]+$)"),  # all but the last field: wild_type_7_rep2
    re.compile(r"(?<=[\W_]).+"),  # all but the first field: 2_mouse7
    *(re.compile(rf"^(?:[^\W_]*[\W_]+){{{count}}}[^\W_]+") for count in range(5)),  # leading fields
)


def find_id_columns(table: RawTable, names: Collection[str]) -> list[str]:
    """Return the columns of row ids and subject ids, with those that are named so first."""
    kmer_columns = column_names.find_kmer_columns(table.columns)
    first_column = next(iter(table.columns))
    named, serial, distinct_integers = [], [], []
    for name in names:
        is_kmer = name in kmer_columns and name != first_column
        if not is_kmer and _is_named_id(table, name, name == first_column):
            named.append(name)
        elif (values := _get_distinct_integers(table, name)) is not None:
            is_counter = name.lower() == "count" and _is_consecutive(values)
            if column_names.is_quantity_name(name) and not is_counter:
                continue
            if _is_consecutive(values) or _is_serial(values):
                serial.append(name)
            else:
                distinct_integers.append((name, values))
    if len(distinct_integers) <= 2:  # among many such columns, as in a count matrix, none is an id
        serial += [
            name for name, values in distinct_integers if _is_code(values, name == first_column)
        ]
    return sorted(named, key=column_names.is_unnamed) + serial


def count_ids(table: RawTable, name: str) -> Counter[str]:
    return Counter(cell for cell in table.get_cells(name) if not is_missing(cell))


def has_repeated_values(table: RawTable, name: str) -> bool:
    counts = count_ids(table, name)
    return len(counts) < counts.total()


def is_unnamed_group_column(
    table: RawTable, name: str, targets: np.ndarray, is_regression: bool
) -> bool:
    """Return whether a column's many repeated values each have one label, as subjects do.

    `targets` are the rows' label codes. A measurement or a category can determine the label too,
    but then its values differ in frequency and their rows are not consecutive. Moreover, a
    category is one of a few words, and neighboring measurements have the same label.
    """
    numbers = parse_plain_column(table, name)
    if numbers is not None and (np.rint(numbers) != numbers).any():
        return False
    values = make_text_array(table.get_cells(name)) if numbers is None else numbers
    if not _is_label_constant_per_value(values, targets, len(table.columns)):
        return False
    distinct, first_rows, sizes = np.unique(values, return_index=True, return_counts=True)
    is_balanced = sizes.min() == sizes.max()
    is_contiguous = np.count_nonzero(values[1:] != values[:-1]) == len(sizes) - 1
    if numbers is None:
        if all(map(is_number, distinct)):
            return False
        are_codes = len(sizes) > _MAX_WORD_CATEGORIES or _are_numbered(distinct)
    elif column_names.is_quantity_name(name):
        return False
    else:
        n_label_changes = np.count_nonzero(np.diff(targets[first_rows]))
        min_changes = max(len(sizes) / 4, targets.max() + 2)
        are_codes = not is_regression and bool(n_label_changes >= min_changes)
    return bool(are_codes or is_balanced or is_contiguous)


def extract_subjects(ids: list[str], pattern: re.Pattern[str]) -> list[str]:
    """Reduce ids such as `mouse7_1` and `mouse7_2` to their subject, `mouse7`."""
    return [match[0] if (match := pattern.search(row_id)) else row_id for row_id in ids]


def find_subject_pattern(table: RawTable, name: str, y: np.ndarray) -> re.Pattern[str] | None:
    """Return the pattern of the coarsest part of the ids that repeats with a constant label."""
    if parse_plain_column(table, name) is not None:
        return None
    ids = table.get_cells(name)
    labels, targets = np.unique(y, return_inverse=True)
    min_count = 0 if y.dtype.kind == "f" else 2 * len(labels)  # setosa_1 names a class
    count_by_pattern = {}
    for pattern in _SUBJECT_PATTERNS:
        subjects = extract_subjects(ids, pattern)
        if (count := len(set(subjects))) >= min_count and _is_label_constant_per_value(
            make_text_array(subjects), targets, len(_SUBJECT_PATTERNS)
        ):
            count_by_pattern[pattern] = count
    return min(count_by_pattern, key=count_by_pattern.__getitem__, default=None)


def _are_numbered(cells: Iterable[str]) -> bool:
    return all(re.search(r"\d", cell) for cell in cells if cell)


def _is_label_constant_per_value(values: np.ndarray, targets: np.ndarray, n_tests: int) -> bool:
    if (targets[values == values[0]] != targets[0]).any():  # rejects most columns without sorting
        return False
    _, first_rows, codes = np.unique(values, return_index=True, return_inverse=True)
    is_repeated = _MIN_UNNAMED_GROUPS <= len(first_rows) <= len(values) / 2
    return is_repeated and is_constant_within_groups(targets, codes, first_rows, n_tests)


def _is_named_id(table: RawTable, name: str, is_first: bool) -> bool:
    if column_names.is_id_name(name):
        return (is_first and name.lower() == "id") or not _has_fractional_values(table, name)
    if not column_names.is_possible_id_name(name) or _has_fractional_values(table, name):
        return False
    counts = count_ids(table, name)
    if len(counts) == len(table):
        return True
    # A few words under the name "subject" or "sample" are categories.
    min_count = MIN_GROUPS if _are_numbered(counts) else _MIN_UNNAMED_GROUPS
    return column_names.is_subject_name(name) and len(counts) >= min_count


def _has_fractional_values(table: RawTable, name: str) -> bool:
    return any(map(is_fractional, table.get_cells(name)[:200]))


def _get_distinct_integers(table: RawTable, name: str) -> np.ndarray | None:
    """Return the column's values if they are integers and nearly all present and distinct."""
    values = None if name in table.nominal_columns else parse_plain_column(table, name)
    if values is None or (np.rint(values := values[np.isfinite(values)]) != values).any():
        return None
    is_distinct = len(values) and _count_distinct(values) >= _MIN_DISTINCT_FRACTION * len(table)
    return values if is_distinct else None


def _count_distinct(values: np.ndarray) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(values))))


def _is_consecutive(values: np.ndarray) -> bool:
    n_rows = len(values)
    if n_rows >= 5 and (np.diff(values) == 1).all():
        return True
    return n_rows >= _MIN_ROWS and np.ptp(values) + 1 == n_rows == _count_distinct(values)


def _is_serial(values: np.ndarray) -> bool:
    """Return whether distinct integers are nearly sorted, or too dense to be distinct by chance."""
    n_rows = len(values)
    if n_rows < _MIN_ROWS or _count_distinct(values) < n_rows:
        return False
    n_increases = np.count_nonzero(np.diff(values) > 0)
    if min(n_increases, n_rows - 1 - n_increases) <= n_rows / 20:
        return True
    expected_collisions = n_rows * (n_rows - 1) / 2 / (np.ptp(values) + 1)
    return bool(expected_collisions >= _MIN_EXPECTED_COLLISIONS)


def _is_code(values: np.ndarray, is_first: bool) -> bool:
    """Return whether integers look like specimen numbers: long, or with a common prefix."""
    low, high = values.min(), values.max()
    if len(values) < _MIN_ROWS or low < 0:
        return False
    if is_first and np.median(values) >= 10_000:
        return True
    if _count_distinct(values) < len(values):
        return False
    if is_first:
        return bool(low >= 100) and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(low >= 10_000 and high - low <= low / 10)
