"""One module per file format.

Each defines `SUFFIXES`, `matches_format(source)` and `read_blocks(source)`, which yields tables
of a few thousand rows so that a large file can be streamed.
"""

from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from hpopt.data.formats import arff, delimited, excel, fasta, libsvm, npz, parquet, pir
from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.source import SourceFile, strip_compression_suffix
from hpopt.data.table import RawTable, concatenate_tables
from hpopt.errors import HpoptError
from hpopt.utils.text import format_suggestion

# In detection order. Binary formats come first, because the others decode the text.
FORMATS = {
    "npz": npz,
    "xlsx": excel,
    "parquet": parquet,
    "pir": pir,
    "fasta": fasta,
    "arff": arff,
    "libsvm": libsvm,
    "csv": delimited,
    "tsv": delimited,
    "whitespace": delimited,
}


def read_blocks(path: Path, format: str | None = None) -> Iterator[RawTable]:
    """Stream a file as tables of consecutive rows, with invalid rows in `row_errors`."""
    source = SourceFile(path, format=format)
    return _read_nonempty_blocks(source, _select_reader(source))


def read_table(
    path: Path, format: str | None = None, budget: MemoryBudget | None = None
) -> RawTable:
    """Read a whole file, unless it exceeds `budget` or has an invalid row."""
    source = SourceFile(path, budget, format)
    reader = _select_reader(source)
    if reader not in (npz, excel, parquet):  # these reserve their own memory, also when streamed
        source.reserve_text()
    blocks = []
    for block in _read_nonempty_blocks(source, reader):
        block.raise_first_error()
        blocks.append(block)
    return concatenate_tables(blocks)


def _read_nonempty_blocks(source: SourceFile, reader: ModuleType) -> Iterator[RawTable]:
    is_empty = True
    for table in filter(len, reader.read_blocks(source)):
        is_empty = False
        yield table
    if is_empty:
        raise HpoptError(f"{source.name} has no rows of data.")


def _select_reader(source: SourceFile) -> ModuleType:
    if (format := source.format) is not None:
        if format not in FORMATS:
            raise HpoptError(f"Unknown format {format!r}. {format_suggestion(format, FORMATS)}")
        return FORMATS[format]
    for reader in FORMATS.values():
        if reader.matches_format(source):
            return reader
    suffix = strip_compression_suffix(source.path).suffix.lower()
    return next((reader for reader in FORMATS.values() if suffix in reader.SUFFIXES), delimited)
