"""Load a labeled data set, and describe what was read."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from hpopt.data import files
from hpopt.data.column_names import is_ec_name
from hpopt.data.dataset import Dataset
from hpopt.data.groups import encode_groups, read_clusters, read_group_column
from hpopt.data.header_fields import split_header
from hpopt.data.identifiers import extract_subjects
from hpopt.data.labels import check_labels, describe_similar_values
from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.roles import ColumnRoles
from hpopt.data.schema import EncodedTable, Schema
from hpopt.data.schema_inference import (
    LabeledRows,
    ReadOptions,
    SchemaInference,
    encode_usable_rows,
)
from hpopt.data.table import FILE_CLASS_COLUMN, RawTable
from hpopt.data.times import read_times
from hpopt.data.transposition import has_names_in_rows, transpose_table
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list, pluralize_noun

_BUNDLED_NOTE = (
    "These are UniProtKB/Swiss-Prot sequences (CC BY 4.0), not the paper's own data set."
)


def load_dataset(
    source: Any,
    *,
    test: Any = None,
    label: str | int | None = None,
    labels: Any = None,
    features: Any = "ngram",
    groups: Any = None,
    time: str | None = None,
    task: str | None = None,
    ec_level: int | None = None,
    ignore: Iterable[str] | None = (),
    keep: Iterable[str] | None = (),
    format: str | None = None,
    memory: int | None = None,
) -> Dataset:
    """Read labeled sequences or rows.

    Parameters
    ----------
    source : str, path, list or dict
        "enzymes", "superfamilies" or a file. For one file per class: a directory or a list of
        files named after their classes, or a dict from class to file.
    test : like `source`, optional
        Held-out data, encoded with the same features.
    label : str or int, optional
        The label column, or the key or position of the label in FASTA headers.
    labels : path or dict, optional
        A separate table of ids and labels.
    features : str, dict or list, default="ngram"
        The descriptors to compute from sequences.
    groups : str, path or False, optional
        A column, or a CD-HIT or MMseqs2 cluster file, of rows to keep in one fold. By default,
        a column of repeated subject ids. False disables that inference.
    time : str, optional
        The column that orders the rows in time. By default, a column of dates.
    task : {"classification", "regression"}, optional
        By default, regression if the label is continuous.
    ec_level : {1, 2, 3, 4}, optional
        Truncate the labels, which are EC numbers, to this many fields.
    ignore : list of str, optional
        Columns to exclude.
    keep : list of str, optional
        Columns to use as features, whatever role would be inferred for them.
    format : str, optional
        fasta, pir, csv, tsv, whitespace, xlsx, parquet, libsvm, arff or npz. By default,
        detected from the content.
    memory : int, optional
        The limit in bytes for the parsed files. By default, the available memory.

    Returns
    -------
    dataset : Dataset

    Examples
    --------
    >>> load_dataset("enzymes").X.shape
    (492, 56)
    """
    options = ReadOptions(label, labels, features, groups, time, ec_level, task, ignore, keep)
    budget = MemoryBudget(memory)
    inference = SchemaInference(files.read_source(source, format, budget), options, budget)
    if not inference.has_labels:
        raise HpoptError(_format_missing_label_error(inference))
    rows, encoded, y = inference.encode_rows()
    check_labels(rows.table, y, inference.label_origin)
    if inference.schema.sequence and inference.roles.id != inference.roles.group:
        _check_record_ids(rows)
    dataset = _make_dataset(source, rows, encoded, y, inference.schema)
    dataset.warnings = inference.roles.warnings
    dataset.notes[:0] = [*_describe_dataset(dataset, source, inference), *inference.format_notes()]
    parts = [(dataset, rows.table)]
    if (test := files.get_bundled_test_path(source) if test is None else test) is not None:
        dataset.test, test_table = _load_test_set(test, format, budget, dataset, inference)
        dataset.notes += dataset.test.notes
        parts.append((dataset.test, test_table))
    _attach_groups(parts, inference.roles, groups, budget)
    _attach_times(parts, inference.roles.time, is_required=time is not None)
    dataset.notes += dataset.warnings
    return dataset


def _load_test_set(
    source: Any,
    format: str | None,
    budget: MemoryBudget,
    train: Dataset,
    inference: SchemaInference,
) -> tuple[Dataset, RawTable]:
    table = files.read_source(source, format, budget, train.schema.label == FILE_CLASS_COLUMN)
    if has_names_in_rows(table, train.schema.columns):
        table = transpose_table(table, "the feature names are in its first column")
    schema = train.schema.align_indices(table)
    classes = np.unique(train.y).tolist() if train.task == "classification" else []
    ids = schema.get_ids(table)
    label_file = inference.label_file
    if label_file and label_file.is_positional:  # those labels belong to the training rows
        label_file = None
    if label_file and inference.roles.group:
        label_file.copy_columns([inference.roles.group], table, ids)
    rows = LabeledRows(table, ids, schema.get_labels(table, label_file, ids, classes))
    inference.exclude_incomplete_rows(rows)
    encoded = encode_usable_rows(rows, schema)
    if classes and (unseen := sorted(set(rows.labels) - set(classes))):
        if len(unseen) == len(set(rows.labels)):
            raise HpoptError(
                f"{table.name} has none of the training classes: it has {format_list(unseen)}, "
                f"and the training data {format_list(classes)}."
            )
        rows.notes.append(
            f"No model can predict {format_list(unseen)}, found only in the test set."
        )
    dataset = _make_dataset(source, rows, encoded, inference.convert_labels(rows), train.schema)
    file_names = format_list(
        (Path(name).name for name in dict.fromkeys(table.file_names)), quoted=False
    )
    dataset.notes.insert(0, f"Read {_format_size(dataset)} for testing from {file_names}.")
    return dataset, rows.table


def _make_dataset(
    source: Any, rows: LabeledRows, encoded: EncodedTable, y: np.ndarray, schema: Schema
) -> Dataset:
    table = rows.table
    notes = [*table.notes, *rows.notes, *encoded.notes]
    if not (schema.sparse or schema.sequence) and (n_missing := int(np.isnan(encoded.X).sum())):
        notes.append(
            f"{table.name} has {pluralize_noun(n_missing, 'missing value')}, imputed in each fold."
        )
    if encoded.decimal_mark == ",":
        notes.append(f"Commas in the numbers of {table.name} are decimal marks.")
    return Dataset(
        files.make_dataset_name(source),
        encoded.X,
        y,
        rows.ids,
        schema.feature_names,
        encoded.sequences,
        notes=notes,
        schema=schema,
        task=schema.task,
    )


def _attach_groups(
    parts: list[tuple[Dataset, RawTable]], roles: ColumnRoles, groups: Any, budget: MemoryBudget
) -> None:
    origin = repr(roles.group) if roles.group else str(groups)
    if roles.group:
        names = [read_group_column(table, roles.group) for _, table in parts]
        if pattern := roles.group_pattern:
            names = [ids and extract_subjects(ids, pattern) for ids in names]
            origin = f"parts of the ids in {origin}"
    elif groups:
        names = read_clusters(Path(groups), [dataset.ids for dataset, _ in parts], budget)
    else:
        return
    numbers, note = encode_groups(names, origin)
    for (dataset, _), file_numbers in zip(parts, numbers, strict=True):
        dataset.groups = file_numbers
        dataset.has_inferred_groups = groups is None
    parts[0][0].notes.append(note)


def _attach_times(
    parts: list[tuple[Dataset, RawTable]], name: str | None, is_required: bool
) -> None:
    if name is None:
        return
    train = parts[0][0]
    for dataset, table in parts:
        try:
            dataset.times, notes = read_times(
                table, table.require_column(name, "time"), is_required
            )
        except HpoptError:
            if is_required:
                raise
            notes = [f"{table.name} has no usable times in {name!r}."]
        train.notes += notes


def _check_record_ids(rows: LabeledRows) -> None:
    """Reject an id that repeats within a file. Class files often each number their records."""
    table, ids = rows.table, rows.ids
    if len(set(ids)) == len(ids):
        return
    first_row_by_key: dict[tuple[str, str], int] = {}
    for row, row_id in enumerate(ids):
        first_row = first_row_by_key.setdefault((table.file_names[row], row_id), row)
        if first_row != row:
            raise HpoptError(
                f"{table.format_location(first_row)} and {table.format_location(row)}: two records "
                f"are named {row_id!r}. Rename or remove one."
            )


def _describe_dataset(dataset: Dataset, source: Any, inference: SchemaInference) -> list[str]:
    is_bundled = files.is_bundled(source)
    notes = [
        f"Read {_format_size(dataset)} from {source if is_bundled else inference.table.name}, with "
        f"{pluralize_noun(len(dataset.feature_names), 'feature')} and labels from "
        f"{inference.label_origin}."
    ]
    if dataset.task == "regression":
        notes.append(
            f"Regression: the target ranges from {dataset.y.min():g} to {dataset.y.max():g}."
        )
    else:
        counts = Counter(dataset.y.tolist())
        sizes = [f"{name} ({counts[name]:,})" for name in sorted(counts)]
        notes.append(
            f"{pluralize_noun(len(counts), 'class')}: {format_list(sizes, limit=12, quoted=False)}."
        )
        notes += describe_similar_values(list(counts), "The classes")
    return [*notes, _BUNDLED_NOTE] if is_bundled else notes


def _format_missing_label_error(inference: SchemaInference) -> str:
    table = inference.table
    if table.headers:
        rows = [split_header(header) for header in table.headers[:5000]]
        if len(set(map(len, rows))) > 1:  # a free-text description follows the id
            rows = [split_header(record_id) for record_id in table.get_cells("id")[:5000]]
        hints = [
            f" Field {position} has the values {format_list(sorted(values))}: to use it, set "
            f"label (--label {position})."
            for position, values in enumerate(map(set, zip(*rows, strict=False)), 1)
            if 2 <= len(values) <= len(rows) / 5
        ]
        return (
            f"{table.format_location(0)}: {table.get_cells('id')[0]!r} has no label. Put "
            "label=CLASS in each header, set labels (--labels FILE) to a table of ids and labels, "
            f"or use a directory with one file per class.{''.join(hints[:2])}"
        )
    names = inference.roles.list_unassigned(table)
    if not names:
        return (
            f"{table.name} has no labels. Set labels (--labels FILE) to a table of ids and labels."
        )
    # Among columns with equally few values, the label is more often on the right.
    names.reverse()
    candidates = sorted(names, key=lambda name: len(set(table.columns[name][:500])))
    has_ec = any(map(is_ec_name, names))
    hint = " For enzyme classes from its EC numbers, set ec_level (--ec-level 1)." if has_ec else ""
    return (
        f"{table.name} has no obvious label column. Set label (--label NAME) to one of: "
        f"{format_list(candidates, limit=12)}.{hint}"
    )


def _format_size(dataset: Dataset) -> str:
    return pluralize_noun(len(dataset.ids), "row" if dataset.sequences is None else "sequence")
