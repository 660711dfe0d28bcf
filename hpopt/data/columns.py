"""What a column's values suggest about its type: numbers, categories, sequences, dates or text."""

import re
from collections import Counter
from collections.abc import Collection
from statistics import median

import numpy as np

from hpopt.data import column_names
from hpopt.data.number_parsing import is_missing, is_number, parse_plain_column
from hpopt.data.table import RawTable
from hpopt.data.times import is_date
from hpopt.errors import HpoptError
from hpopt.proteins.sequences import RESIDUES

MAX_CATEGORIES = 200
MAX_FORCED_CATEGORIES = 1000
DATE_REASON = "dates or times"
_MAX_ORDINAL_LEVELS = 10
_SAMPLE_SIZE = 100

_QUANTITY = re.compile(r"([$€£<>≤≥~]?) ?[+-]?\d[\d.,]* ?([^\d\s]{0,8})")
_PROTEIN = re.compile(rf"[{RESIDUES}]{{8,}}|[A-Za-z*-]{{30,}}")
_LETTERS = re.compile(r"[A-Za-z*-]{2,}")


def infer_column_type(
    table: RawTable, name: str, is_forced: bool = False
) -> tuple[list[str] | None, str | None]:
    """Return a feature's categories (None if it is numeric), and any reason to exclude it."""
    is_nominal = name in table.nominal_columns
    values = None if is_nominal else parse_plain_column(table, name)
    if values is not None and not np.isnan(values).all():
        return None, None
    cells = table.get_categories(name)
    categories = sorted(set(cells) - {""})
    counts = Counter(cell for cell in cells if (cell if is_nominal else not is_missing(cell)))
    if not counts:
        return None, "no values"
    if is_nominal:
        has_value_per_row = len(counts) == counts.total() > _MAX_ORDINAL_LEVELS
        return categories, "text that never repeats" if has_value_per_row else None
    if len(set(cells)) == 1:
        return categories, "the same text in every row"
    if _is_numeric(counts):
        return None, None
    if is_forced and len(categories) > MAX_FORCED_CATEGORIES:
        raise HpoptError(
            f"{table.name}: cannot keep {name!r}. It has {len(categories):,} different text "
            f"values, and a feature may have at most {MAX_FORCED_CATEGORIES:,} categories."
        )
    return categories, None if is_forced else _get_exclusion_reason(table, name, counts)


def find_sequence_columns(table: RawTable, names: Collection[str]) -> list[str]:
    """Return the columns of protein sequences, the one with the most distinct values first."""
    samples = {}
    for name in names:
        if parse_plain_column(table, name) is None and not column_names.is_id_name(name):
            cells = [str(cell).strip() for cell in table.columns[name][:_SAMPLE_SIZE]]
            if (sample := [cell for cell in cells if cell]) and not is_number(sample[0]):
                samples[name] = sample
    named = list(filter(column_names.is_sequence_name, samples))
    detected = [name for name, sample in samples.items() if _has_protein_values(sample)]
    if not (candidates := named or detected):
        # Short peptides resemble codes, so they count only if nothing else can be a feature.
        others = [
            name
            for name in names
            if not (column_names.is_id_name(name) or column_names.is_label_name(name))
        ]
        return (
            others if len(others) == 1 and _has_peptide_values(samples.get(others[0], [])) else []
        )
    # Among nucleotide and protein columns, the protein columns are the features.
    columns = [name for name in candidates if _has_protein_letters(samples[name])] or candidates[:1]
    columns += [
        name
        for name, sample in samples.items()
        if name not in columns
        and (name in named or _is_additional_sequence_column(name, sample))
        and _has_protein_letters(sample, min_count=6)
        and sum(map(is_missing, table.get_cells(name))) <= len(table) / 10
    ]
    return sorted(columns, key=lambda name: -len(set(table.get_cells(name))))


def find_missing_sequences(cells: list[str]) -> list[int]:
    """Return the rows with a missing-value marker. Among other dipeptides, NA is a dipeptide."""
    markers = {cell for cell in set(cells) if len(cell) <= 4 and is_missing(cell)}
    if markers & {"NA", "NAN"}:
        length_counts = Counter(len(cell) for cell in set(cells) - markers)
        markers -= {cell for cell in ("NA", "NAN") if length_counts[len(cell)] >= 3}
    return [row for row, cell in enumerate(cells) if cell in markers] if markers else []


def _is_numeric(counts: Counter[str]) -> bool:
    """Return whether any text among the cells is a typing error in a column of numbers."""
    text_counts = {cell: count for cell, count in counts.items() if not is_number(cell)}
    if not text_counts:
        return True
    n_cells = counts.total()
    is_frequent = min(text_counts.values()) >= max(3, n_cells / 20)
    if len(counts) <= _MAX_ORDINAL_LEVELS and is_frequent:  # such as 2, 4 and "more"
        return False
    kinds = set(map(_get_error_kind, text_counts))
    if len(kinds) >= max(4, len(counts) / 10):  # such as ticket numbers, some with a prefix
        return False
    return sum(text_counts.values()) <= n_cells / 2 or len(text_counts) <= len(counts) / 2


def _get_error_kind(cell: str) -> object:
    """Return one key for all numbers in a notation, such as `<0.5` and `<0.1`."""
    has_letters = any(map(str.isalpha, cell))
    return _get_unit(cell) or (cell if has_letters else re.sub(r"[\d.,]+", "0", cell))


def _get_unit(cell: str) -> tuple[str, ...] | None:
    match = _QUANTITY.fullmatch(cell)
    return match.groups() if match else None


def _get_exclusion_reason(table: RawTable, name: str, counts: Counter[str]) -> str | None:
    if sum(map(is_date, counts)) > len(counts) / 2:
        return DATE_REASON
    if len(counts) > min(_MAX_ORDINAL_LEVELS, counts.total() / 2):
        units = set(map(_get_unit, counts))
        if len(units) == 1 and None not in units:
            example = next(iter(counts))
            raise HpoptError(
                f"{table.format_location(table.get_categories(name).index(example))}: the column "
                f"{name!r} contains numbers with a unit, such as {example!r}. Remove the unit, or "
                "exclude the column with ignore (--ignore NAME)."
            )
    if len(counts) == counts.total():
        return "text that never repeats"
    if len(counts) > min(MAX_CATEGORIES, max(_MAX_ORDINAL_LEVELS, counts.total() / 2)):
        return "text with too many different values to be categories"
    return None


def _has_protein_values(cells: list[str]) -> bool:
    return len(set(cells)) > len(cells) / 2 and _has_protein_syntax(cells)


def _has_peptide_values(cells: list[str]) -> bool:
    n_matches = sum(len(cell) > 1 and set(cell) <= set(RESIDUES) for cell in cells)
    return len(set(cells)) > len(cells) / 2 and n_matches >= 0.9 * len(cells)


def _has_protein_syntax(cells: list[str]) -> bool:
    n_matches = sum(bool(_PROTEIN.fullmatch(cell)) for cell in cells)
    return median(map(len, cells)) >= 8 and n_matches >= 0.8 * len(cells)


def _has_protein_letters(cells: list[str], min_count: int = 10) -> bool:
    """Distinguish proteins from nucleotides and secondary structure by the alphabet's size."""
    return len(set("".join(cells).upper()) & set(RESIDUES)) >= min_count


def _is_additional_sequence_column(name: str, cells: list[str]) -> bool:
    """Accept repeated values too, as in a column of a few epitopes beside one of receptors."""
    if column_names.is_possible_sequence_name(name):
        n_matches = sum(bool(_LETTERS.fullmatch(cell)) and cell.isupper() for cell in cells)
        return n_matches >= 0.8 * len(cells)
    return len(set(cells)) >= 5 and _has_protein_syntax(cells) and _has_protein_letters(cells)
