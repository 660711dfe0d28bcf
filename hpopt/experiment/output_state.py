"""Detection of outputs that are missing, damaged, or from another configuration of a run."""

import hashlib
from pathlib import Path
from typing import Any

from hpopt.experiment.outputs import list_output_names
from hpopt.store.database import Database
from hpopt.utils.json_conversion import to_json

_METADATA_KEY = "outputs"


class OutputState:
    """Compares the output files with the digests that were stored when the run last finished.

    `configuration` is a JSON value that differs for experiments with different outputs.
    """

    def __init__(self, database: Database, run_directory: Path, configuration: Any) -> None:
        self._database = database
        self._directory = run_directory
        self._configuration = hashlib.sha256(to_json(configuration).encode()).hexdigest()
        stored = database.get_metadata(_METADATA_KEY) or {}
        self.has_finished_before = bool(stored)
        is_current = stored.get("configuration") == self._configuration
        stored_digests = stored["digests"] if is_current else {}
        digests = self._compute_digests() if is_current else {}
        self._intact_files = {name for name, _ in digests.items() & stored_digests.items()}
        self.changed_files = sorted(stored_digests.keys() - self._intact_files)
        self.is_complete = is_current and not self.changed_files

    def is_model_current(self, path: Path) -> bool:
        return self._get_name(path) in self._intact_files

    def mark_incomplete(self) -> None:
        self._database.set_metadata(_METADATA_KEY, None)

    def mark_complete(self) -> None:
        state = {"configuration": self._configuration, "digests": self._compute_digests()}
        self._database.set_metadata(_METADATA_KEY, state)

    def _compute_digests(self) -> dict[str, str]:
        digests = {}
        for name in list_output_names():
            paths = [self._directory / name, *self._directory.glob(f"{name}/**")]
            for path in filter(Path.is_file, paths):
                with path.open("rb") as file:
                    digests[self._get_name(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        return digests

    def _get_name(self, path: Path) -> str:
        return path.relative_to(self._directory).as_posix()
