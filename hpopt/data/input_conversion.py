"""Convert in-memory input to the feature matrix of a schema."""

from collections.abc import Mapping
from typing import Any

from scipy import sparse

from hpopt.data.dataset import Dataset
from hpopt.data.schema import EncodedTable, Schema
from hpopt.data.table import RawTable, format_cell
from hpopt.errors import HpoptError
from hpopt.proteins.sequences import CleanedSequences, clean_sequences


def encode_objects(data: Any, schema: Schema) -> EncodedTable:
    """Encode a Dataset, a DataFrame, an array, or a list of sequences or of rows."""
    if isinstance(data, Dataset):
        return EncodedTable(_encode_dataset(data, schema), data.sequences)
    if hasattr(data, "columns"):
        columns = {str(name).strip(): _convert_frame_column(data[name]) for name in data.columns}
        return _encode_table(_make_table(columns), schema)
    if isinstance(data, str | bytes | Mapping) or not hasattr(data, "__iter__"):
        raise HpoptError(
            f"Cannot predict from a {type(data).__name__}. Give a list of sequences or rows, "
            "even for one sample, or a file as a Path."
        )
    if getattr(data, "ndim", 0) == 2 and data.dtype.kind in "biuf":
        if data.shape[1] != (n_features := len(schema.feature_names)):
            raise HpoptError(
                f"The array has {data.shape[1]} features, but the training data had {n_features}."
            )
        return EncodedTable(data.astype(float))
    rows = list(data)
    if not rows:
        raise HpoptError("There are no rows to predict.")
    if len(schema.sequence_columns) == 1 and all(isinstance(row, str) for row in rows):
        sequences = clean_sequences(rows)
        return EncodedTable(schema.descriptors.transform(CleanedSequences(sequences)), sequences)
    return _encode_table(_make_table(_convert_rows_to_columns(rows, schema)), schema)


def _encode_table(table: RawTable, schema: Schema) -> EncodedTable:
    encoded = schema.encode_table(table)
    table.raise_first_error()
    return encoded


def _encode_dataset(dataset: Dataset, schema: Schema) -> Any:
    if dataset.sequences is not None and schema.sequence:
        if schema.extra_sequences or dataset.schema.extra_sequences:
            if sorted(dataset.feature_names) != sorted(schema.feature_names):
                raise HpoptError(
                    f"The data set must have the sequence columns {schema.sequence_columns} and "
                    f"the features {schema.features!r}."
                )
            index_by_name = {name: index for index, name in enumerate(dataset.feature_names)}
            return dataset.X[:, [index_by_name[name] for name in schema.feature_names]]
        if dataset.schema.features == schema.features:
            return dataset.X
        return schema.descriptors.transform(dataset.sequences)
    if schema.indices and dataset.schema.indices:
        n_samples = dataset.X.shape[0]
        padding = sparse.csr_matrix((n_samples, dataset.schema.indices[0]))
        table = _make_table({"": [""] * n_samples})
        table.matrix = sparse.hstack([padding, sparse.csr_matrix(dataset.X)], format="csr")
        return _encode_table(table, schema).X
    # Category codes differ between files, so re-encode from the values.
    values = zip(*dataset.iter_rows(), strict=True)
    table = _make_table(dict(zip(dataset.feature_names, values, strict=True)))
    return _encode_table(table, schema).X


def _convert_rows_to_columns(rows: list[Any], schema: Schema) -> dict[str, list[Any]]:
    if all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return {str(key): [row.get(key) for row in rows] for key in keys}
    names = schema.sequence_columns or schema.feature_names
    for row_number, row in enumerate(rows, 1):
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != len(names):
            expected = (
                "a sequence" if names == [schema.sequence] else f"a list of {len(names)} values"
            )
            raise HpoptError(
                f"Row {row_number} must be {expected}, or a dict from column to value."
            )
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def _convert_frame_column(column: Any) -> list[Any]:
    if getattr(column, "ndim", 1) != 1:
        raise HpoptError(f"The data has several columns named {column.columns[0]!r}.")
    return column.to_numpy(object, na_value=None).tolist() if hasattr(column, "isna") else column


def _make_table(columns: Mapping[str, Any]) -> RawTable:
    cells = {
        name: [format_cell(value).strip() for value in values] for name, values in columns.items()
    }
    n_rows = len(next(iter(cells.values()), ()))
    if not n_rows:
        raise HpoptError("There are no rows to predict.")
    return RawTable(["The data"] * n_rows, list(range(1, n_rows + 1)), cells, row_unit="row")
