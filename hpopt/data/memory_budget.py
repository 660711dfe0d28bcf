"""The memory that the files of one data set may occupy once they are parsed."""

from typing import IO
from zipfile import ZipFile

from hpopt.errors import HpoptError
from hpopt.utils.memory import get_available_bytes
from hpopt.utils.validation import check_integer

# Peak memory of parsing: the decoded text, its cells and the feature matrix coexist.
BYTES_PER_CHARACTER = 3
BYTES_PER_CELL = 40
_SEPARATORS = b",;\t\n"
_CHUNK_BYTES = 2**22


class MemoryBudget:
    """Accumulate estimates, so that oversized input is refused before it is parsed."""

    def __init__(self, limit_bytes: int | None = None) -> None:
        check_integer("memory", limit_bytes, 1, allow_none=True)
        self._limit_bytes = limit_bytes or get_available_bytes()
        self._reserved_bytes = 0

    def reserve_bytes(self, n_bytes: int, file_name: str) -> None:
        self._reserved_bytes += n_bytes
        if self._reserved_bytes > self._limit_bytes:
            raise HpoptError(
                f"{file_name} needs more than the memory limit of "
                f"{self._limit_bytes / 2**20:,.0f} MiB once it is decompressed and parsed. "
                "Use fewer rows, or increase memory (--memory SIZE)."
            )

    def has_capacity_for_text(self, n_characters: int) -> bool:
        """Return whether text fits even if every character is a separator."""
        n_bytes = (BYTES_PER_CHARACTER + BYTES_PER_CELL) * n_characters
        return self._reserved_bytes + n_bytes <= self._limit_bytes

    def reserve_text(self, stream: IO[bytes], file_name: str) -> None:
        """Scan `stream` in constant memory, and stop as soon as the limit is exceeded."""
        while chunk := stream.read(_CHUNK_BYTES):
            n_cells = len(chunk) - len(chunk.translate(None, _SEPARATORS))
            n_bytes = BYTES_PER_CHARACTER * len(chunk) + BYTES_PER_CELL * n_cells
            self.reserve_bytes(n_bytes, file_name)

    def reserve_archive(self, archive: ZipFile, file_name: str) -> None:
        """Reserve the declared size of all members. `zipfile` never reads beyond that size."""
        n_bytes = sum(member.file_size for member in archive.infolist())
        self.reserve_bytes(BYTES_PER_CHARACTER * n_bytes, file_name)
