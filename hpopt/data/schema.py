"""The encoding of a training file's rows as X, which applies to any later file."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from hpopt.data import column_names
from hpopt.data.columns import find_missing_sequences, find_sequence_columns
from hpopt.data.header_fields import parse_header_field
from hpopt.data.label_columns import find_label_column
from hpopt.data.label_files import LabelFile
from hpopt.data.labels import match_file_names, match_labels, truncate_ec_numbers
from hpopt.data.number_parsing import detect_decimal_mark, parse_number_column
from hpopt.data.table import FILE_CLASS_COLUMN, RawTable, normalize_name
from hpopt.errors import HpoptError
from hpopt.proteins.features import make_features
from hpopt.proteins.sequences import (
    RESIDUES,
    CleanedSequences,
    check_protein_alphabet,
    clean_sequence,
    clean_sequences,
)
from hpopt.utils.text import format_list


@dataclass
class EncodedTable:
    X: Any = None
    sequences: list[str] | None = None
    decimal_mark: str | None = None
    notes: list[str] = field(default_factory=list)  # on values that were not used


@dataclass
class Schema:
    """The columns of the training data. A saved model stores the fields as JSON.

    The features come from exactly one of `sequence`, `columns` and `indices`. No method
    modifies a field.
    """

    sequence: str | None = None
    features: Any = None  # the descriptors of `sequence`
    columns: dict[str, list[str] | None] = field(default_factory=dict)  # categories, or None
    decimal_mark: str | None = None
    indices: Sequence[int] | None = None  # the start and stop of a matrix's columns
    sparse: bool = False
    id: str | None = None
    label: str | None = None
    ec_level: int | None = None
    task: str = "classification"
    extra_sequences: list[str] = field(default_factory=list)  # columns beside `sequence`

    @cached_property
    def descriptors(self) -> Any:
        return make_features(self.features)

    @cached_property
    def feature_names(self) -> list[str]:
        if self.sequence:
            names = [str(name) for name in self.descriptors.get_feature_names_out()]
            if not self.extra_sequences:
                return names
            return [f"{column}:{name}" for column in self.sequence_columns for name in names]
        if self.indices:
            return [f"column {index}" for index in range(*self.indices)]
        return list(self.columns)

    @property
    def sequence_columns(self) -> list[str]:
        return [self.sequence, *self.extra_sequences] if self.sequence else []

    def align_indices(self, table: RawTable) -> Schema:
        """Return a copy for `table`, shifted if only one LIBSVM file counts features from 0."""
        if not (self.indices and sparse.issparse(table.matrix)):
            return replace(self)
        start, stop = self.indices
        n_zeros = np.count_nonzero(table.matrix.indices == 0)
        table_stop = table.matrix.shape[1]
        shift = 0
        # An occasional index 0 may be a rare feature that the training file happens to lack.
        if start == 1 and n_zeros and table_stop < stop:
            shift = -1 if table_stop == stop - 1 or n_zeros > len(table) / 20 else 0
        elif start == 0 and not n_zeros and table_stop == stop + 1:
            shift = 1
        if shift:
            table.notes.append(
                f"{table.name} counts features from {start + shift}, and the training file from "
                f"{start}. They were aligned."
            )
        return replace(self, indices=(start + shift, stop + shift))

    def get_ids(self, table: RawTable, offset: int = 0) -> list[str]:
        """Return the id column, or else row numbers from `offset` + 1."""
        unused = (name for name in table.columns if name != self.label and name not in self.columns)
        name = self.id and table.find_column(self.id)
        if name := name or next(filter(column_names.is_id_name, unused), None):
            return table.get_cells(name)
        return table.make_row_numbers(offset)

    def get_labels(
        self,
        table: RawTable,
        label_file: LabelFile | None,
        ids: list[str],
        classes: Collection[str] = (),
        offset: int = 0,
    ) -> list[str]:
        """Return each row's label, spelled as in `classes`, or "" if it has none."""
        if label_file is not None:
            labels = label_file.look_up_labels(ids, offset)
        elif not (name := self._find_label_column(table)):
            return [""] * len(table)
        elif name == FILE_CLASS_COLUMN:
            labels = match_file_names(table.get_cells(name), classes)
        elif table.headers and classes:
            labels = parse_header_field(table.headers, name, classes)
        else:
            labels = table.get_categories(name)
        if self.ec_level:
            return truncate_ec_numbers(table, labels, self.ec_level)
        return match_labels(labels, classes) if classes else labels

    def find_sequence_columns(self, table: RawTable) -> list[str]:
        """Return the columns of `table` that correspond to `sequence_columns`."""
        if self.extra_sequences:
            return list(self._match_columns(table, self.sequence_columns).values())
        if table.headers:
            return ["sequence"]
        if name := table.find_column(str(self.sequence)):
            return [name]
        names = find_sequence_columns(table, table.columns)
        if not names and table.matrix is None and len(table.columns) == 1:
            return list(table.columns)  # a list of peptides
        if len(names) != 1:
            raise HpoptError(
                f"{table.name} must have one column of protein sequences, as the training data "
                f"had, got {len(names)}. "
                f"Use a FASTA file, or a table with the column {self.sequence!r}."
            )
        return names

    def encode_table(self, table: RawTable, checks_alphabet: bool = True) -> EncodedTable:
        """Encode all rows. Invalid rows are recorded in `table.row_errors`, and not raised."""
        if self.sequence:
            columns = [
                self._clean_sequences(table, name, checks_alphabet)
                for name in self.find_sequence_columns(table)
            ]
            parts = [self.descriptors.transform(CleanedSequences(column)) for column in columns]
            return EncodedTable(np.hstack(parts) if len(parts) > 1 else parts[0], columns[0])
        if table.matrix is not None:
            return self._encode_matrix(table)
        return self._encode_columns(table)

    def _find_label_column(self, table: RawTable) -> str | None:
        if self.label and (name := table.find_column(self.label)):
            return name
        if FILE_CLASS_COLUMN in table.columns:
            return FILE_CLASS_COLUMN
        # Another format may use another conventional name, such as "label" for "class".
        conventional_names = {*column_names.LABEL_NAMES, FILE_CLASS_COLUMN}
        if self.ec_level or not self.label or normalize_name(self.label) in conventional_names:
            features = set(map(normalize_name, self.columns))
            names = [name for name in table.columns if normalize_name(name) not in features]
            return find_label_column(table, names, bool(self.ec_level))
        return None

    def _clean_sequences(self, table: RawTable, name: str, checks_alphabet: bool) -> list[str]:
        """Clean a column, with a placeholder for each unusable sequence."""
        cells = table.get_cells(name)
        for row in [] if table.headers else find_missing_sequences(cells):
            table.reject_row(row, f"the sequence in {name!r} is missing.")
        if not table.row_errors:
            with suppress(HpoptError):  # the loop below finds all errors and locates them
                return clean_sequences(cells)
        ids = table.columns.get(self.id or "id", table.columns.get("id"))
        sequences = []
        for row, cell in enumerate(cells):
            subject = "the sequence" if ids is None else f"the sequence {ids[row]!r}"
            try:
                sequences.append(clean_sequence(cell, subject))
            except HpoptError as error:
                table.reject_row(row, str(error))
                sequences.append(RESIDUES)
        usable = [text for row, text in enumerate(sequences) if row not in table.row_errors]
        if checks_alphabet and usable:
            check_protein_alphabet(usable, table.name)
        return sequences

    def _match_columns(self, table: RawTable, names: list[str]) -> dict[str, str]:
        matches = {name: table.find_column(name) or "" for name in names}
        missing_names = [
            name
            for name, match in matches.items()
            if not match or (match != name and match in matches)
        ]
        if missing_names:
            raise HpoptError(
                f"{table.name} lacks columns of the training data: {format_list(missing_names)}. "
                f"It has {format_list(table.columns)}."
            )
        return matches

    def _encode_columns(self, table: RawTable) -> EncodedTable:
        matches = self._match_columns(table, self.feature_names)
        numeric_names = [match for name, match in matches.items() if not self.columns.get(name)]
        mark = detect_decimal_mark(table, numeric_names, self.decimal_mark)
        notes: list[str] = []
        X = np.empty((len(table), len(matches)))
        for index, (name, match) in enumerate(matches.items()):
            if (categories := self.columns.get(name)) is None:
                X[:, index] = parse_number_column(table, match, mark)
            else:
                X[:, index] = _encode_categories(table, match, categories, notes)
        X = sparse.csr_matrix(np.nan_to_num(X)) if self.sparse else X
        return EncodedTable(X, decimal_mark=mark, notes=notes)

    def _encode_matrix(self, table: RawTable) -> EncodedTable:
        n_features = len(self.feature_names)
        X = table.matrix
        notes = []
        if sparse.issparse(X) and self.indices:
            start, stop = self.indices
            if ((X.indices < start) | (X.indices >= stop)).any():
                notes.append(
                    f"{table.name} has features outside the training file's {start} to "
                    f"{stop - 1}. They are not used."
                )
            X.resize(X.shape[0], stop)
            X = X[:, start:]
        elif sparse.issparse(X) or any(self.columns.values()):
            raise HpoptError(
                f"{table.name} has no column names, but the training data had: "
                f"{format_list(self.feature_names)}. Use a table with those columns."
            )
        elif X.shape[1] != n_features:
            raise HpoptError(
                f"{table.name} has {X.shape[1]} features, but the training data had {n_features}."
            )
        X = self._reject_nonfinite_rows(table, X)
        if self.sparse:
            return EncodedTable(sparse.csr_matrix(X), notes=notes)
        return EncodedTable(X.toarray() if sparse.issparse(X) else X, notes=notes)

    def _reject_nonfinite_rows(self, table: RawTable, X: Any) -> Any:
        def is_invalid(values: np.ndarray) -> np.ndarray:
            return ~np.isfinite(values) if self.sparse else np.isinf(values)

        if not is_invalid(X.data if sparse.issparse(X) else X).any():
            return X
        entries = sparse.coo_matrix(X, copy=True)
        for index in np.flatnonzero(is_invalid(entries.data)):
            name = self.feature_names[entries.col[index]]
            table.reject_row(
                int(entries.row[index]), f"{entries.data[index]} in {name} is not a finite number."
            )
            entries.data[index] = 0
        return entries


def _encode_categories(
    table: RawTable, name: str, categories: list[str], notes: list[str]
) -> list[float]:
    cells = table.get_categories(name)
    codes = {"": np.nan} | {category: code for code, category in enumerate(categories)}
    # Spreadsheets turn true into TRUE, so case is ignored unless that merges categories.
    normalized_codes = {normalize_name(category): code for code, category in enumerate(categories)}
    if len(normalized_codes) < len(categories):
        normalized_codes = {}
    inexact = sorted(set(cells) - codes.keys())
    if unseen := [cell for cell in inexact if normalize_name(cell) not in normalized_codes]:
        notes.append(
            f"{table.name}: the training data never had {format_list(unseen)} in {name!r}. "
            "Such cells are treated as missing."
        )
    codes |= {cell: normalized_codes.get(normalize_name(cell), np.nan) for cell in inexact}
    return [codes[cell] for cell in cells]
