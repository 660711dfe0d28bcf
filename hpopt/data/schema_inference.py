"""Infer the labels, column roles and schema of a training table."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from hpopt.data import column_names
from hpopt.data.columns import find_missing_sequences
from hpopt.data.groups import find_group_column
from hpopt.data.label_columns import find_label_column
from hpopt.data.label_files import LabelFile, find_join_column, read_label_file
from hpopt.data.labels import (
    describe_similar_values,
    infer_task,
    merge_label_spellings,
    parse_targets,
)
from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.number_parsing import is_missing, is_number
from hpopt.data.roles import (
    IGNORED_REASON,
    ColumnRoles,
    assign_key_roles,
    assign_remaining_roles,
    exclude_label_copies,
)
from hpopt.data.schema import EncodedTable, Schema
from hpopt.data.table import FILE_CLASS_COLUMN, RawTable
from hpopt.data.transposition import has_names_in_rows, transpose_table
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list, pluralize_noun
from hpopt.utils.validation import check_choice, check_integer

_MAX_UNUSABLE_FRACTION = 0.05  # more unusable sequences than this suggest a wrong file
_LABEL_ROW_NAMES = ("class", "Class", "label", "Label", "target", "Target")


@dataclass
class ReadOptions:
    """The options of `load_dataset` that affect the schema."""

    label: str | int | None = None
    labels: Any = None
    features: Any = "ngram"
    groups: Any = None
    time: str | None = None
    ec_level: int | None = None
    task: str | None = None
    ignore: Iterable[str] | None = ()
    keep: Iterable[str] | None = ()

    def __post_init__(self) -> None:
        check_integer("ec_level", self.ec_level, 1, 4, allow_none=True)
        check_choice("task", self.task, ("classification", "regression", None))
        if self.ec_level and self.task == "regression":
            raise HpoptError("ec_level gives classes, so task cannot be 'regression'.")


@dataclass
class LabeledRows:
    """The rows of a table that are used, with their ids and labels."""

    table: RawTable
    ids: list[str]
    labels: list[str]
    notes: list[str] = field(default_factory=list)

    def exclude_rows(self, rows: Collection[int], reason: str) -> np.ndarray:
        """Remove `rows`, add a note, and return the mask of the remaining ones."""
        mask = np.ones(len(self.table), dtype=bool)
        if not rows:
            return mask
        if len(rows) == len(self.table):
            raise HpoptError(f"{self.table.name} has only rows {reason}.")
        first = min(rows)
        self.notes.append(
            f"Excluded {pluralize_noun(len(rows), 'row')} {reason}; the first is "
            f"{self.ids[first]!r} ({self.table.format_location(first)})."
        )
        mask[list(rows)] = False
        self.table = self.table.filter_rows(mask.tolist())
        self.ids = [self.ids[row] for row in np.flatnonzero(mask)]
        self.labels = [self.labels[row] for row in np.flatnonzero(mask)]
        return mask


class SchemaInference:
    """Infer a schema in two steps: the constructor finds the labels, `encode_rows` the features."""

    def __init__(self, table: RawTable, options: ReadOptions, budget: MemoryBudget) -> None:
        self._options = options
        self.label_file: LabelFile | None = None
        key_column = None
        uses_ec = options.ec_level is not None
        if options.labels is not None:
            label = None if options.label is None else str(options.label)
            self.label_file = read_label_file(options.labels, label, uses_ec, table, budget)
            table, key_column = find_join_column(table, self.label_file)
        elif self._has_label_row(table):
            table = transpose_table(table, "its labels are in a row")
        self.table = table
        subject_columns = self._join_subject_columns(key_column)
        self.roles = self._resolve_column_options(key_column)
        self.roles.id_columns = subject_columns
        assign_key_roles(table, self.roles, uses_ec, self.label_file is not None)
        self.schema = Schema(id=self.roles.id, label=self.roles.label, ec_level=options.ec_level)
        if self.roles.sequences:
            self.schema.sequence, *self.schema.extra_sequences = self.roles.sequences
            self.schema.features = options.features
        elif options.features != "ngram":
            raise HpoptError(
                f"{table.name} has no protein sequences, so features (--features) does not apply."
            )

    @property
    def has_labels(self) -> bool:
        return bool(self.label_file or self.roles.label)

    @property
    def label_origin(self) -> str:
        """Where the labels are, for messages."""
        label = self.roles.label
        if self.label_file:
            return self.label_file.name
        if label == FILE_CLASS_COLUMN:
            return "the file names"
        if self.table.headers:
            return (
                f"field {label} of the headers"
                if str(label).isdecimal()
                else f"{label}= in the headers"
            )
        return f"the column {label!r}"

    def encode_rows(self) -> tuple[LabeledRows, EncodedTable, np.ndarray]:
        """Complete the schema. Return the usable rows, their encoding and their labels."""
        schema, roles = self.schema, self.roles
        ids = schema.get_ids(self.table) if roles.id else self.table.make_row_numbers()
        rows = LabeledRows(self.table, ids, schema.get_labels(self.table, self.label_file, ids))
        if self.has_labels:
            self._infer_task(rows)
        self.exclude_incomplete_rows(rows)
        y = self.convert_labels(rows)
        infers_groups = self._options.groups is None
        assign_remaining_roles(rows.table, roles, y if self.has_labels else None, infers_groups)
        if roles.id and roles.id != schema.id:
            schema.id, rows.ids = roles.id, rows.table.get_cells(roles.id)
        schema.columns = dict(roles.features)
        if rows.table.matrix is not None and not schema.sequence:
            _set_matrix_layout(rows.table.matrix, schema)
        self._check_has_features()
        encoded = encode_usable_rows(rows, schema)
        if len(y) != len(rows.ids):
            y = self.convert_labels(rows)
        schema.decimal_mark = encoded.decimal_mark
        if schema.columns and self.has_labels and len(set(rows.labels)) > 1:
            exclude_label_copies(rows.table, roles, encoded.X, y)
            if len(roles.features) < len(schema.columns):
                encoded.X = encoded.X[:, [name in roles.features for name in schema.columns]]
                self.schema = replace(schema, columns=dict(roles.features))
                self._check_has_features()
        return rows, encoded, y

    def exclude_incomplete_rows(self, rows: LabeledRows) -> None:
        """Exclude the rows that have no label, or no sequence in a table."""
        schema, table = self.schema, rows.table
        if schema.task == "regression":
            rows.labels = ["" if is_missing(label) else label for label in rows.labels]
        if self.has_labels and not all(rows.labels):
            self._exclude_unlabeled_rows(rows)
        if schema.sequence and not table.headers:
            for name in schema.find_sequence_columns(rows.table):
                missing_rows = find_missing_sequences(rows.table.get_cells(name))
                rows.exclude_rows(missing_rows, f"with a missing value in {name!r}")

    def convert_labels(self, rows: LabeledRows) -> np.ndarray:
        if self.schema.task == "classification":
            return np.array(rows.labels)
        y = parse_targets(rows.table, rows.labels, self._label_name)
        rows.table.raise_first_error()
        return y

    def format_notes(self) -> list[str]:
        notes = [] if self.table.headers or not self.table.columns else self.roles.format_notes()
        if self.label_file and self.roles.label and not self.table.headers:
            notes.append(
                f"Excluded {self.roles.label!r}: the labels come from {self.label_origin}."
            )
        for name, categories in self.schema.columns.items():
            notes += describe_similar_values(categories or [], f"In {name!r}, the categories")
        return notes

    @property
    def _label_name(self) -> str:
        return self.label_file.label_column if self.label_file else str(self.roles.label)

    def _has_label_row(self, table: RawTable) -> bool:
        label = self._options.label
        if label is not None:
            return not str(label).isdecimal() and has_names_in_rows(table, [str(label)])
        if not has_names_in_rows(table, _LABEL_ROW_NAMES):
            return False
        names = list(table.columns)
        has_label_name = any(map(column_names.is_label_name, names))
        return not (has_label_name or find_label_column(table, names, uses_ec=False))

    def _join_subject_columns(self, key_column: str | None) -> list[str]:
        """Copy from the label file the columns that may define groups, and return their names."""
        key_column = "id" if self.table.headers else key_column
        if self.label_file is None or key_column is None:
            return []
        groups = self._options.groups
        names = self.label_file.list_subject_columns() if groups is None else [str(groups)]
        return self.label_file.copy_columns(names, self.table, self.table.get_cells(key_column))

    def _resolve_column_options(self, key_column: str | None) -> ColumnRoles:
        table, options = self.table, self._options

        def resolve_names(names: Any, option: str) -> list[str]:
            names = [names] if isinstance(names, str | int) else names or ()
            return [table.require_column(name, option) for name in names]

        roles = ColumnRoles(id=key_column, group=find_group_column(table, options.groups))
        if options.label is not None and self.label_file is None:
            roles.label = table.require_column(options.label, "label")
        if options.time is not None:
            roles.time = table.require_column(options.time, "time")
        roles.excluded = dict.fromkeys(resolve_names(options.ignore, "ignore"), IGNORED_REASON)
        roles.forced_features = resolve_names(options.keep, "keep")
        for name in roles.forced_features:
            if name == roles.label or name in roles.excluded:
                other = "label" if name == roles.label else "ignore"
                raise HpoptError(
                    f"{name!r} is given for both keep and {other}. Remove one of them."
                )
        roles.excluded.pop(roles.label or "", None)
        return roles

    def _infer_task(self, rows: LabeledRows) -> None:
        task = self._options.task
        if self.schema.ec_level or (self.roles.label == FILE_CLASS_COLUMN and not self.label_file):
            self.schema.task = task or "classification"
            return
        notes: list[str] = []
        if task is None:
            task, notes = infer_task(rows.table, rows.labels, self._label_name)
        elif task == "regression" and any(rows.labels) and not any(map(is_number, rows.labels)):
            raise HpoptError(
                f"{rows.table.name}: task is 'regression', but {self.label_origin} has no numbers, "
                f"only text such as {max(rows.labels)[:60]!r}. Change task (--task) or label "
                "(--label NAME)."
            )
        self.schema.task = task
        rows.notes += notes
        if task == "classification":
            rows.labels, notes = merge_label_spellings(rows.labels)
            rows.notes += notes

    def _exclude_unlabeled_rows(self, rows: LabeledRows) -> None:
        table, level, label_file = rows.table, self.schema.ec_level, self.label_file
        expected = f"single EC class at level {level}" if level else "label"
        if not any(rows.labels):
            hint = f" Its ids must match the data's, such as {rows.ids[0]!r}." if label_file else ""
            raise HpoptError(f"{table.name}: no row has a {expected} in {self.label_origin}.{hint}")
        unlabeled_rows = [row for row, label in enumerate(rows.labels) if not label]
        first = unlabeled_rows[0]
        if table.headers and not (label_file or level or self.schema.task == "regression"):
            raise HpoptError(
                f"{table.format_location(first)}: {rows.ids[first]!r} has no label "
                f"({self.label_origin}), unlike other records. Add it, or remove the record."
            )
        n_unlisted = 0
        if label_file and not label_file.is_positional:
            n_unlisted = len(table) - label_file.count_matches(rows.ids)
        rows.exclude_rows(unlabeled_rows, f"with no {expected} in {self.label_origin}")
        if n_unlisted:
            rows.notes[-1] += f" That table does not list {n_unlisted:,} of their ids at all."

    def _check_has_features(self) -> None:
        schema = self.schema
        if not (schema.sequence or schema.indices or schema.columns):
            raise HpoptError(
                f"{self.table.name} has no column to use as a feature. "
                f"{' '.join(self.format_notes())} To force one, set keep (--keep NAME)."
            )


def encode_usable_rows(rows: LabeledRows, schema: Schema) -> EncodedTable:
    """Encode `rows`. Exclude a few unusable sequences, and raise on any other invalid row."""
    encoded = schema.encode_table(rows.table)
    errors = rows.table.row_errors
    if not schema.sequence or len(errors) > _MAX_UNUSABLE_FRACTION * len(rows.table):
        rows.table.raise_first_error()
    if errors and encoded.sequences:
        ids = format_list(rows.ids[row] for row in sorted(errors))
        mask = rows.exclude_rows(errors, f"with an unusable sequence ({ids})")
        rows.notes.append(errors[min(errors)])
        encoded.X = encoded.X[mask]
        encoded.sequences = [encoded.sequences[row] for row in np.flatnonzero(mask)]
    return encoded


def _set_matrix_layout(matrix: Any, schema: Schema) -> None:
    n_rows, n_columns = matrix.shape
    if not sparse.issparse(matrix):
        schema.indices = (1, n_columns + 1)
        return
    # LIBSVM counts from 1, but scikit-learn writes the same format from 0.
    schema.indices = (0 if (matrix.indices == 0).any() else 1, n_columns)
    is_large = n_columns > 1000 or n_rows * n_columns > 2**26
    schema.sparse = bool(is_large and matrix.nnz < n_rows * n_columns / 5)
