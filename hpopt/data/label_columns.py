"""Find the label column of a table, from its name and the format's convention."""

from collections.abc import Collection

from hpopt.data import column_names
from hpopt.data.number_parsing import is_number
from hpopt.data.table import RawTable, normalize_name
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list

_MAX_CLASS_LIKE_VALUES = 20


def find_label_column(
    table: RawTable, names: Collection[str], uses_ec: bool, reports_conflicts: bool = False
) -> str | None:
    """Return the label column among `names`, or None if there is no single candidate."""
    if uses_ec:
        if table.headers is not None and (field := table.find_column("EC")):
            return field
        if len(ec_columns := list(filter(column_names.is_ec_name, names))) == 1:
            return ec_columns[0]
    if table.headers is not None:
        return table.find_column("label")
    candidates = _list_label_candidates(table, names)
    if len(candidates) > 1 and reports_conflicts:
        raise HpoptError(
            f"{table.name} has several candidates for the label column: {format_list(candidates)}. "
            "Set label (--label NAME) to one of them."
        )
    return candidates[0] if len(candidates) == 1 else None


def _list_label_candidates(table: RawTable, names: Collection[str]) -> list[str]:
    kmer_columns = column_names.find_kmer_columns(table.columns)
    named = [
        name for name in names if column_names.is_label_name(name) and name not in kmer_columns
    ]
    is_declared = table.label_column in names
    has_declared_classes = is_declared and table.label_column in table.nominal_columns
    if len(named) > 1 or has_declared_classes or "x" in map(normalize_name, names):
        named = [name for name in named if normalize_name(name) != "y"]  # probably a coordinate
    if not named:
        return [str(table.label_column)] if is_declared else []
    last = list(names)[-1]
    if len(named) > 1 or last in named or last != next(reversed(table.columns)):
        return named
    # Another column competes with a name that is also common for a feature.
    name = normalize_name(named[0])
    is_continuous = len(set(table.get_cells(named[0]))) > _MAX_CLASS_LIKE_VALUES
    if has_declared_classes or (name == "y" and is_continuous and _has_text_classes(table, last)):
        return [*named, last]
    is_feature_name = (name in ("y", "class") and named[0] != next(iter(table.columns))) or (
        name == "target" and _has_text_classes(table, named[0])  # such as a drug's target
    )
    return [*named, *filter(column_names.is_outcome_name, names)] if is_feature_name else named


def _has_text_classes(table: RawTable, name: str) -> bool:
    values = set(table.get_categories(name)) - {""}
    max_count = min(_MAX_CLASS_LIKE_VALUES, len(table) / 2)
    return 2 <= len(values) <= max_count and not any(map(is_number, values))
