"""Apache Parquet."""

from collections.abc import Iterator

lazy import pyarrow
lazy from pyarrow.parquet import ParquetFile

from hpopt.data.memory_budget import BYTES_PER_CELL, BYTES_PER_CHARACTER
from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable, format_cell, make_text_array
from hpopt.errors import HpoptError

SUFFIXES = (".parquet", ".pq")
_PANDAS_INDEX = "__index_level_0__"


def matches_format(source: SourceFile) -> bool:
    return source.byte_prefix.startswith(b"PAR1\x15")  # a column named PAR1 starts text too


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    content = source.read_bytes()
    try:
        file = ParquetFile(content)
        metadata = file.metadata
        n_bytes = sum(
            metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)
        )
        source.budget.reserve_bytes(
            n_bytes + BYTES_PER_CELL * metadata.num_rows * metadata.num_columns, source.name
        )
        offset = 0
        for batch in file.iter_batches(batch_size=4096):
            # Dictionary encoding hides the size of repeated text from the metadata.
            source.budget.reserve_bytes(BYTES_PER_CHARACTER * batch.nbytes, source.name)
            names = ["unnamed 1" if name == _PANDAS_INDEX else name for name in batch.schema.names]
            if len(set(names)) < len(names):
                raise HpoptError(f"{source.name} has columns with the same name. Rename them.")
            columns = {
                name: make_text_array(list(map(format_cell, column.to_pylist())))
                for name, column in zip(names, batch.columns, strict=True)
            }
            row_numbers = list(range(offset + 1, offset + len(batch) + 1))
            yield RawTable([source.name] * len(batch), row_numbers, columns, row_unit="row")
            offset += len(batch)
    except (pyarrow.ArrowException, OSError) as error:
        raise HpoptError(f"{source.name} cannot be read as a Parquet file ({error}).") from None
