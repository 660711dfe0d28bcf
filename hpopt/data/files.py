"""Resolve a data source (a bundled data set, a file, or one file per class) and read it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hpopt.data.formats import read_table
from hpopt.data.label_columns import find_label_column
from hpopt.data.memory_budget import MemoryBudget
from hpopt.data.source import strip_compression_suffix
from hpopt.data.table import FILE_CLASS_COLUMN, RawTable, concatenate_tables
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list, format_suggestion

BUNDLED_DATASETS = ("enzymes", "superfamilies")

_BUNDLED_DIRECTORY = Path(__file__).parent / "bundled"
_TRAIN_FILES = {"enzymes": "enzymes.fasta", "superfamilies": "superfamilies_train.fasta"}
_TEST_FILES = {"superfamilies": "superfamilies_test.fasta"}


def is_bundled(source: Any) -> bool:
    return isinstance(source, str) and source in BUNDLED_DATASETS


def get_bundled_test_path(source: Any) -> Path | None:
    has_test_file = is_bundled(source) and source in _TEST_FILES
    return _BUNDLED_DIRECTORY / _TEST_FILES[source] if has_test_file else None


def make_dataset_name(source: Any) -> str:
    paths = [path for _, path in list_files(source)]
    if isinstance(source, str | os.PathLike):
        return strip_compression_suffix(Path(source).absolute()).stem
    return "-".join(strip_compression_suffix(path).stem for path in paths[:3])


def read_source(
    source: Any, format: str | None, budget: MemoryBudget, has_class_files: bool = False
) -> RawTable:
    """Read all files of `source` into one table. Unlabeled files are named after their classes.

    That requires several files, a mapping, or `has_class_files`.
    """
    files = list_files(source)
    tables = [read_table(path, format, budget) for _, path in files]
    may_be_class_files = has_class_files or len(files) > 1
    are_class_files = isinstance(source, Mapping) or (
        may_be_class_files and not all(map(_has_labels, tables))
    )
    for (class_name, _), table in zip(files, tables, strict=True):
        if table.headers:  # header fields are parsed again, for all files together
            table.columns.pop("label", None)
        if are_class_files:
            table.columns[FILE_CLASS_COLUMN] = [class_name] * len(table)
    return concatenate_tables(tables)


def list_files(source: Any) -> list[tuple[str, Path]]:
    """Return the class name (the mapping key or the file's stem) and path of each file."""
    if isinstance(source, Mapping):
        files = [(str(name), _resolve_path(path)) for name, path in source.items()]
    else:
        items = source if isinstance(source, list | tuple) else [source]
        paths = [_resolve_path(item) for item in items]
        if len(paths) == 1 and paths[0].is_dir():
            entries = sorted(paths[0].iterdir())
            paths = [path for path in entries if path.is_file() and not path.name.startswith(".")]
        files = [(strip_compression_suffix(path).stem, path) for path in paths]
    if not files:
        raise HpoptError(f"The data source {source} contains no files.")
    return files


def _has_labels(table: RawTable) -> bool:
    return find_label_column(table, list(table.columns), uses_ec=False) is not None


def _resolve_path(item: Any) -> Path:
    if is_bundled(item):
        return _BUNDLED_DIRECTORY / _TRAIN_FILES[item]
    if not isinstance(item, str | os.PathLike):
        raise HpoptError(
            "source must be a path, a list or mapping of paths, or one of "
            f"{format_list(BUNDLED_DATASETS)}, got {type(item).__name__}."
        )
    path = Path(item).expanduser()
    if not path.exists() and path.stem == str(item):
        raise HpoptError(
            f"There is no file or bundled data set {path.stem!r}. "
            f"{format_suggestion(path.stem, BUNDLED_DATASETS)}"
        )
    return path
