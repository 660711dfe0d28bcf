"""A run directory's SQLite database, with one writer and any number of concurrent readers."""

import json
import re
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from hpopt.errors import HpoptError
from hpopt.store import UPGRADE_REMEDY
from hpopt.store.fingerprint_comparison import list_differences
from hpopt.utils.json_conversion import to_json

DATABASE_FILE_NAME = "run.sqlite"
FORMAT_VERSION = 2
"""Format 2 has the tables of format 1. Its JSON values have optional keys and new fingerprints."""

_MAX_LISTED_DIFFERENCES = 8
_BUSY_TIMEOUT_SECONDS = 30
_CREATE_TABLES = """
CREATE TABLE facts (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE trials (search INTEGER, number INTEGER, json TEXT NOT NULL,
                     PRIMARY KEY (search, number)) WITHOUT ROWID;
CREATE TABLE searches (search INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE baselines (baseline INTEGER PRIMARY KEY, json TEXT NOT NULL);
"""
_MIGRATIONS = {
    0: _CREATE_TABLES,
    1: "INSERT INTO facts SELECT 'format_1_identity', json FROM facts WHERE name = 'identity';",
}


class Database:
    """A context manager. A writer locks the directory until it exits or is killed.

    A file of an earlier format is migrated by the first write, so that reading never modifies it.
    """

    def __init__(self, directory: Path, *, write: bool) -> None:
        if re.match(r"\w[\w+]+:/", directory.as_posix()):  # one letter is a Windows drive
            raise HpoptError(
                "store must be a directory, such as 'study', got a URL with the scheme "
                f"{directory.parts[0]!r}."
            )
        self.directory = directory
        self._path = directory / DATABASE_FILE_NAME
        self._has_written = False
        self._thread_lock = threading.Lock()
        with ExitStack() as connections, self._translate_sqlite_errors():
            if write:
                directory.mkdir(parents=True, exist_ok=True)
                self._acquire_lock(connections)
            elif not self._path.is_file():
                raise HpoptError(
                    f"{directory} contains no run: it has no {DATABASE_FILE_NAME}. "
                    "Pass the output directory of `hpopt run` or `hpopt tune`."
                )
            uri = f"{self._path.absolute().as_uri()}?mode={'rwc' if write else 'ro'}"
            self._connection = connections.enter_context(
                closing(
                    sqlite3.connect(
                        uri, timeout=_BUSY_TIMEOUT_SECONDS, uri=True, check_same_thread=False
                    )
                )
            )
            if not write:
                self._connection.execute("BEGIN")  # read one snapshot of a run in progress
            self._version = self._read_format_version()
            if self._version == 0 and not write:
                raise HpoptError(f"The run in {directory} has stored nothing yet.")
            if self._version == 0:
                self._prepare_for_writing()
            self._connections = connections.pop_all()

    def _acquire_lock(self, connections: ExitStack) -> None:
        """Lock the directory with SQLite, whose locks are portable and end with the process."""
        lock = connections.enter_context(
            closing(sqlite3.connect(self.directory / ".lock", timeout=0))
        )
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY":
                raise
            raise HpoptError(
                f"Another run is writing to {self.directory}. Wait, or use another directory."
            ) from None

    def _read_format_version(self) -> int:
        version: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise HpoptError(
                f"{self._path} has format {version}, from a later hpopt. {UPGRADE_REMEDY}"
            )
        if version < 0:
            raise self._make_damage_error(f"format {version}")
        return version

    def _prepare_for_writing(self) -> None:
        self._connection.execute("PRAGMA journal_mode = WAL")
        self._connection.execute("PRAGMA synchronous = NORMAL")  # with WAL, survives power loss
        self._has_written = True
        if self._version < FORMAT_VERSION:
            migration = _MIGRATIONS[self._version]
            self._connection.executescript(
                f"BEGIN; {migration} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
            )
            self._version = FORMAT_VERSION

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._connections, suppress(sqlite3.Error):
            if self._has_written:
                # Leave a single file, which can be copied, or read from a read-only directory.
                self._connection.execute("PRAGMA busy_timeout = 0")
                self._connection.execute("PRAGMA journal_mode = DELETE")

    def read(self, query: str, *parameters: Any) -> list[tuple[Any, ...]]:
        with self._thread_lock, self._translate_sqlite_errors():
            return self._connection.execute(query, parameters).fetchall()

    def write(self, statement: str, rows: Iterable[Sequence[Any]] = ((),)) -> None:
        """Execute `statement` for each of `rows`, in one transaction."""
        with self._thread_lock, self._translate_sqlite_errors():
            if not self._has_written:
                self._prepare_for_writing()
            with self._connection:
                self._connection.executemany(statement, rows)

    def get_metadata(self, name: str) -> Any:
        if name == "format_1_identity" and self._version == 1:
            name = "identity"
        rows = self.read("SELECT json FROM facts WHERE name = ?", name)
        with self.translate_decoding_errors(f"the entry {name!r}"):
            value = json.loads(rows[0][0]) if rows else None
            if name == "identity" and not isinstance(value, dict | None):
                raise TypeError("not a JSON object")
        return value

    def set_metadata(self, name: str, value: Any) -> None:
        self.write("REPLACE INTO facts VALUES (?, ?)", [(name, to_json(value))])

    def check_fingerprint(
        self,
        fingerprint: dict[str, Any],
        defaults: Mapping[str, Any] | None = None,
        ignored: Collection[str] = (),
    ) -> None:
        """Record `fingerprint`, or raise HpoptError if the stored run has a different one.

        A run without any score is always replaced, since the cause of its failures may be fixed.
        A key that either side lacks has the value in `defaults`, or else None, and a key in
        `ignored` is not compared. Both take dotted paths.
        """
        stored = self.get_metadata("identity")
        if stored and not self.has_scores():
            for table in ("trials", "searches", "baselines", "facts"):
                self.write(f"DELETE FROM {table}")
            stored = None
        current = json.loads(to_json(fingerprint))
        with self.translate_decoding_errors("the entry 'identity'"):
            differences = stored and list_differences(stored, current, defaults or {}, ignored)
        if differences:
            raise HpoptError(
                f"Cannot resume the run in {self.directory}: its configuration differs.\n"
                + "".join(f"  {line}\n" for line in differences[:_MAX_LISTED_DIFFERENCES])
                + "Use another output directory, or delete this one."
            )
        if to_json(stored) != to_json(current):
            self.set_metadata("identity", current)

    def has_scores(self) -> bool:
        with self.translate_decoding_errors("a search or a trial"):
            return any(
                json.loads(text).get("error") is None
                for table in ("searches", "trials")
                for (text,) in self.read(f"SELECT json FROM {table}")
            )

    @contextmanager
    def translate_decoding_errors(self, subject: str) -> Iterator[None]:
        """Report an error from decoding the stored `subject` as damage to the file."""
        try:
            yield
        except HpoptError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            raise self._make_damage_error(f"{subject} is invalid: {error}") from None

    @contextmanager
    def _translate_sqlite_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            # A missing table is a SQLITE_ERROR, and invalid UTF-8 has no error name.
            is_generic = getattr(error, "sqlite_errorname", "SQLITE_ERROR") == "SQLITE_ERROR"
            if is_generic or not isinstance(error, sqlite3.OperationalError):
                raise self._make_damage_error(str(error)) from None
            raise HpoptError(
                f"Cannot access {self._path}: {error}. Check the free space and the "
                "directory's permissions, then run again: finished trials are kept."
            ) from None

    def _make_damage_error(self, reason: str) -> HpoptError:
        return HpoptError(
            f"{self._path} is damaged or was not written by hpopt ({reason:.200}). "
            "Restore it from a backup, or use another output directory."
        )
