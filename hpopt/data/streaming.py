"""Read rows in blocks, with or without labels."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from hpopt.data import files
from hpopt.data.dataset import Dataset
from hpopt.data.formats import read_blocks, read_table
from hpopt.data.label_files import LabelFile, read_label_file
from hpopt.data.labels import match_file_names
from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.schema import Schema
from hpopt.data.schema_inference import ReadOptions, SchemaInference
from hpopt.data.table import FILE_CLASS_COLUMN, RawTable
from hpopt.data.transposition import has_names_in_rows, transpose_table
from hpopt.utils.text import pluralize_noun


@dataclass(eq=False, repr=False, kw_only=True)
class Block(Dataset):
    """Consecutive rows. `y` is always text, with "" for a row that has no label."""

    row_errors: dict[int, str]  # by row; those rows of X are arbitrary


def stream_blocks(
    source: Any,
    schema: Schema,
    *,
    label: str | None = None,
    labels: Any = None,
    format: str | None = None,
    classes: Collection[str] = (),
    allows_errors: bool = False,
) -> Iterator[Block]:
    """Yield the encoded rows in the files' order.

    Labels are respelled as in `classes`, and a file's name is a label only if it matches one.
    An unusable row raises HpoptError, unless `allows_errors`.
    """
    label_file: LabelFile | None = labels if isinstance(labels, LabelFile) else None
    offset = 0
    for file_class, path in files.list_files(source):
        for index, table in enumerate(_read_oriented_blocks(path, format, schema)):
            if labels is not None and label_file is None:
                label_file = read_label_file(
                    labels, label, bool(schema.ec_level), table, MemoryBudget()
                )
            if index == 0:
                file_schema = schema.align_indices(table)
                if label is not None and labels is None:
                    file_schema.label = table.require_column(label, "label")
            ids = file_schema.get_ids(table, offset)
            encoded = file_schema.encode_table(table, checks_alphabet=index == 0)
            if not allows_errors:
                table.raise_first_error()
            file_schema.decimal_mark = encoded.decimal_mark or file_schema.decimal_mark
            y = file_schema.get_labels(table, label_file, ids, classes, offset)
            if file_schema.label == FILE_CLASS_COLUMN and label_file is None:
                (name,) = match_file_names([file_class], classes)
                y = [name] * len(table) if name in classes or not classes else y
            yield Block(
                file_class,
                encoded.X,
                np.array(y),
                ids,
                schema.feature_names,
                encoded.sequences,
                notes=[*table.notes, *encoded.notes, *_describe_missing(table, encoded.X, schema)],
                schema=schema,
                row_errors=table.row_errors,
            )
            offset += len(table)
    if label_file:
        label_file.check_row_count(offset, "the data")


def stream_features(
    source: Any, *, format: str | None = None, **options: Any
) -> tuple[bool, Iterator[Block]]:
    """Return whether there are labels, and the X that `load_dataset` would give, in blocks."""
    budget = MemoryBudget()
    read_options = ReadOptions(**options)
    paths = [path for _, path in files.list_files(source)]
    table = next(read_blocks(paths[0], format))
    # A table's column types depend on all of its rows.
    if len(paths) > 1 or not table.headers or read_options.labels is not None:
        table = files.read_source(source, format, budget)
    inference = SchemaInference(table, read_options, budget)
    if not table.headers:
        inference.encode_rows()
    blocks = stream_blocks(source, inference.schema, labels=inference.label_file, format=format)
    first_block = next(blocks)
    first_block.notes += inference.format_notes()
    return inference.has_labels, chain([first_block], blocks)


def _read_oriented_blocks(path: Any, format: str | None, schema: Schema) -> Iterator[RawTable]:
    blocks = read_blocks(path, format)
    first_block = next(blocks)
    if has_names_in_rows(first_block, schema.columns):
        table = read_table(path, format)
        return iter([transpose_table(table, "the feature names are in its first column")])
    return chain([first_block], blocks)


def _describe_missing(table: RawTable, X: Any, schema: Schema) -> list[str]:
    if schema.sparse or schema.sequence:
        return []
    has_missing = np.isnan(X).any(axis=1)
    has_missing[list(table.row_errors)] = False
    if not has_missing.any():
        return []
    return [
        f"{pluralize_noun(int(has_missing.sum()), 'row')} with missing values, "
        f"starting at {table.format_location(int(has_missing.argmax()))}."
    ]
