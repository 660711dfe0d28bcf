"""Assign each column of a training table a role, from its name, its values and its neighbors.

The roles are label, id, group, time, sequence, feature and excluded. `assign_key_roles` finds
the columns from which the labels are read, and `assign_remaining_roles` then uses the labels.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hpopt.data import column_names, identifiers, leakage
from hpopt.data.columns import DATE_REASON, find_sequence_columns, infer_column_type
from hpopt.data.label_columns import find_label_column
from hpopt.data.number_parsing import parse_plain_column
from hpopt.data.subject_codes import are_subject_codes
from hpopt.data.table import FILE_CLASS_COLUMN, RawTable, normalize_name
from hpopt.data.times import is_sorted, parse_time_column
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list

IGNORED_REASON = "as requested"
_ID_REASON = "ids or row numbers"
_MIN_TIME_POINTS = 10
_MIN_TIMESTAMP = 10**7  # YYYYMMDD and POSIX seconds are larger
_MAX_REPLICATES = 20
_OUTER_COLUMN_COUNT = 10


@dataclass
class ColumnRoles:
    """The roles of a table's columns. An id or time column may have a second role."""

    label: str | None = None
    id: str | None = None
    group: str | None = None
    group_pattern: re.Pattern[str] | None = None  # the part of `group`'s cells that is the group
    time: str | None = None
    sequences: list[str] = field(default_factory=list)
    features: dict[str, list[str] | None] = field(default_factory=dict)  # categories, or None
    excluded: dict[str, str] = field(default_factory=dict)  # the reason for each
    forced_features: Sequence[str] = ()
    id_columns: list[str] = field(default_factory=list)
    inferred_from_values: list[str] = field(default_factory=list)  # id and group columns
    warnings: list[str] = field(default_factory=list)

    def list_unassigned(self, table: RawTable) -> list[str]:
        assigned = {self.label, self.id, self.group, self.time, FILE_CLASS_COLUMN}
        assigned |= {*self.sequences, *self.excluded, *self.id_columns}
        return [
            name for name in table.columns if name not in assigned or name in self.forced_features
        ]

    def format_notes(self) -> list[str]:
        columns_by_role: dict[str, Sequence[str | None]] = {
            "label": [None if self.label == FILE_CLASS_COLUMN else self.label],
            "id": [self.id],
            "group": [self.group],
            "time": [self.time],
            "sequences": self.sequences,
            "numeric features": [name for name, values in self.features.items() if not values],
            "categorical features": [name for name, values in self.features.items() if values],
        }
        parts = [
            f"{role} {format_list(map(str, names))}"
            for role, names in columns_by_role.items()
            if any(names)
        ]
        notes = [f"Column roles: {'; '.join(parts)}."] if len(parts) > 1 else []
        if names := list(filter(column_names.is_neutral_name, self.inferred_from_values)):
            notes.append(
                f"The values of {format_list(names)} have the pattern of ids. If they are "
                "measurements or categories, make them features with keep (--keep NAME)."
            )
        for reason in dict.fromkeys(self.excluded.values()):
            names = [name for name, other in self.excluded.items() if other == reason]
            notes.append(f"Excluded {format_list(names, limit=12)}: {reason}.")
        return notes


def assign_key_roles(
    table: RawTable, roles: ColumnRoles, uses_ec: bool, has_label_file: bool
) -> None:
    """Complete the sequence, label and id columns of `roles`, which has the user's choices."""
    if FILE_CLASS_COLUMN in table.columns:
        roles.label = roles.label or FILE_CLASS_COLUMN

    def list_candidates() -> list[str]:
        return [name for name in roles.list_unassigned(table) if name not in roles.forced_features]

    if table.headers:
        roles.id, roles.sequences = "id", ["sequence"]
    else:
        roles.sequences = find_sequence_columns(table, list_candidates())
    if roles.label is None:
        roles.label = find_label_column(table, list_candidates(), uses_ec, not has_label_file)
    roles.id_columns[:0] = identifiers.find_id_columns(table, list_candidates())
    if roles.id and not table.headers:  # the key of the label file
        roles.id_columns.insert(0, roles.id)
    others = list_candidates()
    is_labeled = has_label_file or roles.label
    if not is_labeled and roles.sequences and roles.id_columns and len(others) == 1:
        roles.label = others[0]
    if roles.id is None:
        roles.id = _select_id_column(table, roles)


def assign_remaining_roles(
    table: RawTable, roles: ColumnRoles, y: np.ndarray | None, infers_groups: bool
) -> None:
    """Assign the group, time and feature columns of the labeled rows, and exclude the others."""
    has_column_features = not roles.sequences and table.matrix is None
    if roles.forced_features and not has_column_features:
        raise HpoptError(
            f"{table.name}: keep (--keep) applies only to a table without sequences or a matrix, "
            f"got {format_list(roles.forced_features)}."
        )
    for name in roles.list_unassigned(table):
        if not has_column_features:
            origin = "sequences" if roles.sequences else "matrix"
            roles.excluded[name] = f"the features come from the {origin}"
            continue
        is_forced = name in roles.forced_features
        categories, reason = infer_column_type(table, name, is_forced)
        if not is_forced and _is_replicate_number(table, name):
            roles.excluded[name] = "a replicate number"
        elif reason and not (is_forced and categories):
            roles.excluded[name] = reason
        else:
            roles.features[name] = categories
    roles.excluded |= dict.fromkeys(roles.id_columns, _ID_REASON)
    if roles.time is None:
        roles.time = _select_time_column(table, roles)
    first_column = next(iter(table.columns), "")
    is_first_text = first_column in roles.excluded and first_column != roles.time
    if roles.id is None and is_first_text and table.has_unique_cells(first_column):
        roles.id = first_column
    if infers_groups and y is not None:
        roles.group = _select_group_column(table, roles, y)
        if roles.group is None and has_column_features:
            roles.group, roles.group_pattern = _find_subjects(table, roles, y)
    if has_column_features:
        roles.inferred_from_values = [
            name
            for name in roles.id_columns
            if name != roles.time and parse_plain_column(table, name) is not None
        ]
        if infers_groups and roles.group in roles.features:
            roles.inferred_from_values.append(str(roles.group))
    if roles.group not in roles.forced_features:
        roles.features.pop(roles.group or "", None)
    for name in filter(None, (roles.id, roles.group, roles.time)):
        roles.excluded.pop(name, None)


def exclude_label_copies(table: RawTable, roles: ColumnRoles, X: np.ndarray, y: np.ndarray) -> None:
    """Exclude features that copy the label. X has one column for each of `roles.features`."""
    names = list(roles.features)
    is_regression = y.dtype.kind == "f"
    if is_regression:
        errors = leakage.compute_target_copy_errors(X, y)
    else:
        errors = leakage.compute_label_copy_errors(X, y)
    is_copy = errors <= leakage.MAX_COPY_ERROR
    copies = np.flatnonzero(is_copy).tolist()
    composite = [] if is_regression else leakage.find_composite_columns(X, y, is_copy)
    composite_names = [names[index] for index in sorted(composite)]
    if composite and not set(composite_names) & set(roles.forced_features):
        raise HpoptError(
            f"{table.name}: the label is a combination of the columns "
            f"{format_list(composite_names, limit=12)}, so any model would score 100%. Exclude "
            "each with ignore (--ignore NAME), or train on them with keep (--keep NAME)."
        )
    for name in (names[index] for index in copies):
        if name not in roles.forced_features:
            del roles.features[name]
            roles.excluded[name] = "a copy of the label (keep or --keep NAME overrides this)"
    if is_regression:
        determining = [] if copies else leakage.find_linear_terms(X, y)
    else:
        categorical = [index for index, name in enumerate(names) if roles.features.get(name)]
        determining = leakage.find_separating_columns(X, y)
        determining += leakage.find_subclass_columns(X, y, categorical)
    exact = {*np.flatnonzero(errors == 0).tolist(), *composite, *determining}
    inexact = set(np.flatnonzero(errors <= leakage.MAX_SUSPECT_ERROR).tolist()) - exact
    for indices, adverb in [(exact, "exactly"), (inexact, "almost exactly")]:
        if suspects := [names[i] for i in sorted(indices) if names[i] in roles.features]:
            roles.warnings.append(
                f"The label can be computed {adverb} from {format_list(suspects)}. If it was "
                "derived from them, the score is meaningless: exclude them with ignore "
                "(--ignore NAME)."
            )


def _is_replicate_number(table: RawTable, name: str) -> bool:
    return (
        column_names.is_replicate_name(name) and len(set(table.get_cells(name))) <= _MAX_REPLICATES
    )


def _select_id_column(table: RawTable, roles: ColumnRoles) -> str | None:
    candidates = roles.id_columns
    named = [name for name in candidates if not column_names.is_unnamed(name)]
    if unique := [name for name in named or candidates if table.has_unique_cells(name)]:
        return unique[0]
    if not roles.sequences:
        return next(iter(candidates), None)
    # A record id must be unique, but `patient_id` or `protein_id` may repeat.
    record_ids = {"id", "entry", "accession", "identifier"}
    if repeated := [name for name in candidates if normalize_name(name) in record_ids]:
        return repeated[0]
    first_column = next(iter(table.columns))
    is_available = first_column in candidates or first_column in roles.list_unassigned(table)
    return first_column if is_available and table.has_unique_cells(first_column) else None


def _select_time_column(table: RawTable, roles: ColumnRoles) -> str | None:
    """Prefer a column by which the file is sorted, then one that is named as a time."""
    rank_by_name = {}
    for name in [*roles.excluded, *roles.features]:
        is_named = column_names.is_time_name(name)
        reason = roles.excluded.get(name)
        if not (is_named or reason == DATE_REASON) or column_names.is_birth_date_name(name):
            continue
        if name in roles.forced_features or reason == IGNORED_REASON or roles.features.get(name):
            continue
        try:
            times = parse_time_column(table, name)
        except HpoptError as error:
            if reason == DATE_REASON and len(set(table.get_cells(name))) >= _MIN_TIME_POINTS:
                roles.warnings.append(f"{error} The folds do not account for this column.")
            continue
        known_times = times[np.isfinite(times)]
        if len(known_times) < 0.9 * len(times) or len(np.unique(known_times)) < _MIN_TIME_POINTS:
            continue
        if column_names.is_timestamp_name(name) and known_times.min() >= _MIN_TIMESTAMP:
            roles.features.pop(name, None)
            roles.excluded[name] = DATE_REASON
        # An unsorted numeric `time` or `day` is a duration or a day of the month.
        if name in roles.excluded or is_sorted(times):
            rank_by_name[name] = (is_sorted(times), name in roles.excluded, is_named)
    return max(rank_by_name, key=rank_by_name.__getitem__, default=None)


def _select_group_column(table: RawTable, roles: ColumnRoles, y: np.ndarray) -> str | None:
    """Prefer subject ids, then ids that determine the label, then the coarsest of nested ids."""
    is_regression = y.dtype.kind == "f"
    labels, targets = np.unique(y, return_inverse=True)
    candidates = [name for name in roles.id_columns if identifiers.has_repeated_values(table, name)]
    if not roles.sequences and table.matrix is None:
        candidates += [
            name
            for name in _list_unnamed_group_candidates(roles)
            if name not in candidates
            and identifiers.is_unnamed_group_column(table, name, targets, is_regression)
        ]
    rank_by_name = {}
    for name in candidates:
        n_groups = len(identifiers.count_ids(table, name))
        determines_label = _is_function_of(targets.tolist(), table.get_categories(name))
        has_one_group_per_class = (
            determines_label and not is_regression and n_groups < 2 * len(labels)
        )
        if n_groups >= identifiers.MIN_GROUPS and not has_one_group_per_class:
            is_named = name in roles.id_columns
            rank_by_name[name] = (column_names.is_subject_name(name), determines_label, is_named)
        elif column_names.is_subject_name(name):
            roles.warnings.append(
                f"{name!r} has only {n_groups} values, too few for grouped folds, so the score "
                "does not apply to new ones."
            )
    if not rank_by_name:
        return None
    best_rank = max(rank_by_name.values())
    cells_by_name = {
        name: table.get_categories(name) for name, rank in rank_by_name.items() if rank == best_rank
    }
    coarsest = min(cells_by_name, key=lambda name: len(set(cells_by_name[name])))
    crossed = [
        name
        for name, cells in cells_by_name.items()
        if not _is_function_of(cells_by_name[coarsest], cells)
    ]
    if crossed:
        raise HpoptError(
            f"{table.name} has several candidates for the group column, whose rows stay in one "
            f"fold: {format_list([coarsest, *crossed])}. Set groups (--groups NAME) to one of "
            "them, or use them as features with keep (--keep NAME)."
        )
    return coarsest


def _list_unnamed_group_candidates(roles: ColumnRoles) -> list[str]:
    excluded = [name for name, reason in roles.excluded.items() if reason != IGNORED_REASON]
    reserved = {*roles.forced_features, roles.time}
    return [name for name in [*roles.features, *excluded] if name not in reserved]


def _find_subjects(
    table: RawTable, roles: ColumnRoles, y: np.ndarray
) -> tuple[str | None, re.Pattern[str] | None]:
    """Return a column whose values reveal subjects, and the subject's pattern if it has row ids."""
    if roles.id and (pattern := identifiers.find_subject_pattern(table, roles.id, y)):
        return roles.id, pattern
    # Codes precede or follow the measurements, of which there may be thousands.
    names = list(table.columns)
    outer_names = {*names[:_OUTER_COLUMN_COUNT], *names[-_OUTER_COLUMN_COUNT:]}
    for name in filter(outer_names.__contains__, _list_unnamed_group_candidates(roles)):
        if column_names.is_quantity_name(name) or column_names.is_time_name(name):
            continue
        codes, pattern = table.get_categories(name), None
        if name == roles.id:
            pattern = identifiers.FIRST_NUMBER_PATTERN
            codes = identifiers.extract_subjects(codes, pattern)
        features = (parse_plain_column(table, other) for other in roles.features if other != name)
        if are_subject_codes(codes, y, features):
            return name, pattern
    return None, None


def _is_function_of(values: Sequence[object], keys: Sequence[str]) -> bool:
    pairs = {(key, value) for key, value in zip(keys, values, strict=True) if key}
    return len(pairs) == len({key for key, _ in pairs})
