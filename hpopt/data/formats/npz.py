"""NumPy's npz: a matrix X, labels y, and optionally ids, feature_names and other columns."""

import zlib
from collections.abc import Iterator
from zipfile import BadZipFile, ZipFile

import numpy as np

from hpopt.data.memory_budget import BYTES_PER_CELL
from hpopt.data.source import SourceFile
from hpopt.data.table import RawTable, format_cell, make_text_array
from hpopt.errors import HpoptError
from hpopt.utils.text import format_list

SUFFIXES = (".npz",)
_ALIASES = {"ids": "id", "sequences": "sequence"}


def matches_format(source: SourceFile) -> bool:
    return source.byte_prefix.startswith(b"PK\x03\x04") and b".npy" in source.byte_prefix[:200]


def read_blocks(source: SourceFile) -> Iterator[RawTable]:
    arrays = _read_arrays(source)
    names = [format_cell(name) for name in np.ravel(arrays.pop("feature_names", []))]
    summary = format_list((f"{name} {array.shape}" for name, array in arrays.items()), quoted=False)
    matrix_names = [name for name in arrays if name.lower() in ("x", "data", "features")] or [
        name for name, array in arrays.items() if array.ndim == 2 and array.shape[1] > 1
    ]
    X = arrays.pop(matrix_names[0]) if len(matrix_names) == 1 else None
    if X is None or X.ndim != 2 or X.dtype.kind not in "biuf":
        raise HpoptError(
            f"{source.name} must contain one 2-D array of numbers, X, with its labels y. "
            f"It contains: {summary}."
        )
    n_cells = len(X) * len(arrays) + (X.size if names else 0)
    source.budget.reserve_bytes(8 * X.size + BYTES_PER_CELL * n_cells, source.name)
    columns = {}
    for name, array in arrays.items():
        if array.shape in [(len(X),), (len(X), 1)]:
            columns[_ALIASES.get(name, name)] = [
                format_cell(cell).strip() for cell in array.ravel()
            ]
        elif name.lower() in ("y", "labels", "target", "ids"):
            raise HpoptError(f"{source.name}: {name} must have one value per row of X: {summary}.")
    table = RawTable([source.name] * len(X), list(range(1, len(X) + 1)), columns, row_unit="row")
    if not names:
        table.matrix = X.astype(float, copy=False)
    elif len(names) == len(set(names) - columns.keys()) == X.shape[1]:
        table.columns |= dict(zip(names, make_text_array(X.astype(float)).T, strict=True))
    else:
        raise HpoptError(f"{source.name}: feature_names must name each of X's columns once.")
    yield table


def _read_arrays(source: SourceFile) -> dict[str, np.ndarray]:
    content = source.read_bytes()
    try:
        with ZipFile(content) as archive:
            source.budget.reserve_archive(archive, source.name)
            _reject_pickles(archive, source.name)
        with np.lib.npyio.NpzFile(content, allow_pickle=False) as arrays:
            return {name: np.asarray(arrays[name]) for name in arrays.files}
    except HpoptError:
        raise
    except (ValueError, BadZipFile, EOFError, MemoryError, zlib.error) as error:
        raise HpoptError(f"{source.name} cannot be read as an npz file ({error}).") from None


def _reject_pickles(archive: ZipFile, file_name: str) -> None:
    for name in archive.namelist():
        with archive.open(name) as member:
            if b"'descr': '|O'" in member.read(128):
                raise HpoptError(
                    f"{file_name} contains pickled Python objects, and loading those could run "
                    "code. Save plain arrays, such as y.astype(str)."
                )
