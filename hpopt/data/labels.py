"""Normalize and validate labels, and decide between classification and regression."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import replace
from decimal import Decimal

import numpy as np

from hpopt.data.column_names import is_ec_name
from hpopt.data.number_parsing import (
    detect_decimal_mark,
    is_fractional,
    is_missing,
    is_number,
    parse_number_column,
)
from hpopt.data.table import RawTable, normalize_name
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list

_MAX_FRACTIONAL_CLASSES = 10
_MAX_INTEGER_CLASSES = 20

_EC_NUMBER = re.compile(r"(?:EC[ :]?)?([1-7](?:\.(?:n?\d+|-)){0,3})", re.IGNORECASE)
# Not 01, which may be a code, nor 1.10, which differs from 1.1 as an EC number.
_INTEGER = re.compile(r"[+-]?(?:0|[1-9]\d*)(?:\.0*)?|[+-]?\d(?:\.\d*)?[eE][+-]\d\d?")
_PADDED_INTEGER = re.compile(r"[+-]?\d+(?:\.0*)?")
_LETTER_PAIRS = ({"y", "n"}, {"t", "f"}, {"m", "f"})
_SPLIT_NAME = re.compile(r"(?<![a-z])(?:train|test|valid|validation|val|dev)(?:ing)?(?![a-z])")


def truncate_ec_numbers(table: RawTable, labels: list[str], level: int) -> list[str]:
    """Truncate EC numbers to `level` fields. An entry without a single such class gets ""."""
    truncated = {}
    for label in dict.fromkeys(labels):
        matches = [_EC_NUMBER.fullmatch(part.strip()) for part in re.split("[;,]", label) if part]
        if not all(matches):
            raise HpoptError(
                f"{table.format_location(labels.index(label))}: {label[:60]!r} is not an EC number "
                "such as 1.1.1.4. Set label (--label NAME) to the column of EC numbers, or omit "
                "ec_level (--ec-level)."
            )
        numbers = [match[1].split(".-")[0].split(".")[:level] for match in matches if match]
        longest = max(numbers, key=len, default=[])
        is_consistent = all(fields == longest[: len(fields)] for fields in numbers)
        truncated[label] = ".".join(longest) if is_consistent and len(longest) == level else ""
    return [truncated[label] for label in labels]


def merge_label_spellings(labels: list[str]) -> tuple[list[str], list[str]]:
    """Give each class its most frequent spelling. Return the labels and notes."""
    spellings = [label for label, _ in Counter(labels).most_common()]
    keys = {label: _make_label_key(label) for label in spellings}
    if set(keys.values()) not in _LETTER_PAIRS:
        # Case is significant in letters and genotypes, such as A and a, or AA and Aa.
        keys |= {
            label: _strip_punctuation(label)
            for label, key in keys.items()
            if re.fullmatch(r"([^\W\d])\1?", key)
        }
    spelling_by_key = {keys[label]: label for label in reversed(spellings)}
    canonical = {label: spelling_by_key[keys[label]] for label in spellings}
    changes = [f"{old!r} as {new!r}" for old, new in canonical.items() if old != new]
    if not changes:
        return labels, []
    note = f"Merged spellings of one class: read {format_list(changes, quoted=False)}."
    return [canonical[label] for label in labels], [note]


def match_labels(labels: list[str], classes: Collection[str]) -> list[str]:
    """Replace each label by the one class of which it is another spelling, if there is one."""
    return _match_by_key(labels, classes, lambda label: _make_label_key(label, unpad=True))


def match_file_names(names: list[str], classes: Collection[str]) -> list[str]:
    """Match file stems such as `pos.test` to classes such as `pos.train` or `pos`."""

    def make_key(name: str) -> str:
        return " ".join(re.findall(r"[^\W_]+|[+]", _SPLIT_NAME.sub("", name.lower())))

    return _match_by_key(match_labels(names, classes), classes, make_key)


def describe_similar_values(values: list[str], subject: str) -> list[str]:
    """Return a note on two distinct values that differ only in spelling, if there are any."""
    value_by_key: dict[str, str] = {}
    for value in values:
        other = value_by_key.setdefault(_make_label_key(value, unpad=True), value)
        if other != value:
            return [f"{subject} {format_list([other, value])} are similar, but are not merged."]
    return []


def infer_task(table: RawTable, labels: list[str], column: str) -> tuple[str, list[str]]:
    """Return "regression" for a continuous target, else "classification", and notes."""
    counts = Counter({label: n for label, n in Counter(labels).items() if not is_missing(label)})
    numbers = [label for label in counts if is_number(label)]
    # A few cells of text in a continuous target are errors, which parsing then locates.
    if column in table.nominal_columns or len(numbers) < max(3, 0.9 * len(counts)):
        return "classification", []
    n_rows, n_values = counts.total(), len(counts)
    name = normalize_name(column)
    if any(map(is_fractional, numbers)):
        is_continuous = n_values > min(_MAX_FRACTIONAL_CLASSES, n_rows / 2)
    else:
        is_balanced = min(counts.values()) == max(counts.values()) > 1
        has_rare_values = min(counts.values()) < 3 and not name.startswith(("class", "label"))
        is_continuous = (
            n_values > _MAX_INTEGER_CLASSES
            and not is_balanced
            and (n_values > n_rows / 5 or has_rare_values)
        )
    if not is_continuous:
        return "classification", [
            f"The {n_values} numeric labels are treated as classes. For a numeric target, set task "
            "(--task regression)."
        ]
    if name.startswith("class") or is_ec_name(column):
        raise HpoptError(
            f"{table.name}: {column!r} is named like a column of classes, but has {n_values:,} "
            f"different numbers in {n_rows:,} rows. Set task (--task classification or regression)."
        )
    return "regression", []


def parse_targets(table: RawTable, labels: list[str], column: str) -> np.ndarray:
    """Parse regression targets, with NaN for missing values. Record errors in `table`."""
    targets = replace(table, columns={column: labels})  # shares `row_errors`
    return parse_number_column(targets, column, detect_decimal_mark(targets, [column], None))


def check_labels(table: RawTable, y: np.ndarray, origin: str) -> None:
    """Reject a constant label, a row of totals, and classes that all have one row."""
    labels = y.tolist()
    counts = Counter(labels)
    is_regression = y.dtype.kind == "f"
    if len(counts) < 2:
        raise HpoptError(
            f"{table.name} has only one {'value' if is_regression else 'class'}, {labels[0]!r}, "
            f"in {origin}. At least two are needed."
        )
    first_column = table.get_cells(next(iter(table.columns))) if table.columns else []
    for cells in filter(None, [labels, first_column]):
        is_total = re.fullmatch("(grand )?totals?:?|sum", normalize_name(str(cells[-1])))
        if is_total and cells.count(cells[-1]) == 1:
            raise HpoptError(
                f"{table.format_location(len(table) - 1)} is a row of totals. Remove it."
            )
    if not is_regression and len(counts) == len(labels) > 10:
        is_ec_number = labels[0].count(".") == 3 and _EC_NUMBER.fullmatch(labels[0])
        remedy = (
            "ec_level (--ec-level 1)" if is_ec_number else "label (--label NAME) or task (--task)"
        )
        raise HpoptError(
            f"{table.name}: no two rows share a label in {origin}, so there are no classes to "
            f"learn. Set {remedy}."
        )


def _strip_punctuation(label: str) -> str:
    """Strip quotes and final punctuation, but not a prime, as in 5'."""
    stripped = label.rstrip(".,;:! ").strip('"“” ')
    return (stripped.strip("'‘’") if stripped.startswith(("'", "‘")) else stripped) or label


def _make_label_key(label: str, unpad: bool = False) -> str:
    text = normalize_name(_strip_punctuation(label))
    is_integer = _INTEGER.fullmatch(text) or (unpad and _PADDED_INTEGER.fullmatch(text))
    return f"{Decimal(text).normalize():f}" if is_integer else text


def _match_by_key(
    labels: list[str], classes: Collection[str], make_key: Callable[[str], str]
) -> list[str]:
    classes_by_key: dict[str, list[str]] = {}
    for name in classes:
        classes_by_key.setdefault(make_key(name), []).append(name)
    replacements = {}
    for label in set(labels) - {"", *classes}:
        if len(matches := classes_by_key.get(make_key(label), [])) == 1:
            replacements[label] = matches[0]
    return [replacements.get(label, label) for label in labels]
