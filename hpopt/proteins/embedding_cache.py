"""An on-disk cache of embeddings, keyed by model and sequence."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hpopt.errors import HpoptError

FILE_NAME = "embeddings-1.sqlite"  # increment when windowing or pooling changes


class EmbeddingCache:
    """One model's vectors. Each is committed separately, so that an interruption loses none."""

    def __init__(self, database: sqlite3.Connection, model_digest: str) -> None:
        self._database = database
        self._model_digest = model_digest
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")

    def get_vector(self, sequence: str) -> NDArray[np.float32] | None:
        query = "SELECT vector FROM vectors WHERE key = ?"
        row = self._database.execute(query, [self._make_key(sequence)]).fetchone()
        return None if row is None else np.frombuffer(row[0], dtype="<f4")

    def put_vector(self, sequence: str, vector: NDArray[np.float32]) -> None:
        row = self._make_key(sequence), vector.astype("<f4").tobytes()
        self._database.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", row)

    def _make_key(self, sequence: str) -> bytes:
        return hashlib.sha256(f"{self._model_digest} {sequence}".encode()).digest()


@contextmanager
def open_cache(directory: Path | None, model_digest: str) -> Iterator[EmbeddingCache]:
    """Open the cache in `directory`, or an in-memory cache if it is None."""
    path = ":memory:" if directory is None else directory / FILE_NAME
    try:
        if directory is not None:
            directory.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            yield EmbeddingCache(database, model_digest)
    except (OSError, sqlite3.Error) as error:
        raise HpoptError(
            f"Cannot use the embedding cache {path}: {error}. Delete it if it is corrupt, or set "
            "another directory in esm2.cache or, on the command line, in HPOPT_CACHE."
        ) from error
