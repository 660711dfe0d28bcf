"""Decompress a file and decode its text."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import chardet

from hpopt.data.memory_budget import BYTES_PER_CHARACTER, MemoryBudget
from hpopt.errors import HpoptError

MAX_LINE_LENGTH = 2**25  # also of a sequence record; bounds the memory of streamed input
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_PREFIX_BYTES = 2**22
_COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_OPENER_BY_SIGNATURE: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(?:1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}


def strip_compression_suffix(path: Path) -> Path:
    """Return the file name without a final .gz, .bz2, .xz or .zip."""
    return Path(path.stem if path.suffix.lower() in _COMPRESSION_SUFFIXES else path.name)


class SourceFile:
    """An input file. Read errors are raised as HpoptError."""

    def __init__(
        self, path: Path, budget: MemoryBudget | None = None, format: str | None = None
    ) -> None:
        self.format = format and format.lower()
        self.path = path
        self.budget = budget or MemoryBudget()
        # The name appears in reports, so it omits the working directory.
        self.name = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
        if not path.is_file():
            problem = "is not a regular file" if path.exists() else "does not exist"
            raise HpoptError(f"{self.name} {problem}.")
        with self.open_binary() as stream:
            self.byte_prefix = stream.read(_PREFIX_BYTES)
        if not self.byte_prefix.strip():
            raise HpoptError(f"{self.name} is empty.")

    @contextmanager
    def open_binary(self) -> Iterator[Any]:
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context(self.path.open("rb"))
                # The suffix is unreliable: browsers decompress a download and keep its .gz.
                if stream.peek().startswith(b"PK\x03\x04"):
                    stream = _open_single_member(stream, stack)
                for signature, open_compressed in _OPENER_BY_SIGNATURE.items():
                    if re.match(signature, stream.peek(16)):
                        stream = stack.enter_context(open_compressed(stream))
                        break
                yield stream
        except (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile) as error:
            if getattr(error, "errno", None):
                raise HpoptError(f"Cannot read {self.name}: {error.args[1]}.") from None
            raise HpoptError(
                f"{self.name} is corrupt or truncated ({error}). Copy or download it again."
            ) from None

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Open the file as text with universal newlines."""
        with self.open_binary() as stream:
            try:
                yield io.TextIOWrapper(stream, self._encoding)
            except UnicodeError:
                raise HpoptError(
                    f"{self.name} is not valid {self._encoding} text. Save it again as UTF-8."
                ) from None

    def reserve_text(self) -> None:
        """Reserve the memory to parse the whole file as text."""
        with self.open_binary() as stream:
            size = self.path.stat().st_size
            is_uncompressed = isinstance(stream, io.BufferedReader)
            if is_uncompressed and self.budget.has_capacity_for_text(size):  # no need to scan it
                self.budget.reserve_bytes(BYTES_PER_CHARACTER * size, self.name)
            else:
                self.budget.reserve_text(stream, self.name)

    def read_bytes(self) -> io.BytesIO:
        """Read the decompressed file, for parsers that need random access."""
        content = io.BytesIO()
        with self.open_binary() as stream:
            while chunk := stream.read(_PREFIX_BYTES):
                self.budget.reserve_bytes(BYTES_PER_CHARACTER * len(chunk), self.name)
                content.write(chunk)
        content.seek(0)
        return content

    def iter_lines(self) -> Generator[str]:
        with self.open_text() as stream:
            while line := stream.readline(MAX_LINE_LENGTH + 1):
                self.check_line_length(len(line))
                yield line

    def check_line_length(self, length: int) -> None:
        if length > MAX_LINE_LENGTH:
            raise HpoptError(
                f"{self.name} has a line or record of more than {MAX_LINE_LENGTH:,} characters. "
                "Check that it is a table or a sequence file."
            )

    @cached_property
    def text_prefix(self) -> str:
        """The start of the text, for format detection."""
        with self.open_text() as stream:
            return stream.read(2**16)

    @cached_property
    def _encoding(self) -> str:
        prefix = self.byte_prefix
        if prefix.startswith(b">"):
            prefix = prefix.replace(b"\x01", b" ")  # NCBI's separator of titles
        detection = chardet.detect(prefix, max_bytes=_PREFIX_BYTES, include_encodings=_ENCODINGS)
        if (encoding := detection["encoding"]) is None:
            raise HpoptError(
                f"{self.name} is not plain text: it is binary, or contains control characters. "
                "Export it as CSV or FASTA."
            )
        return encoding.replace("ascii", "utf-8")  # only the prefix is known to be ASCII


def _open_single_member(stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """Open the only file of a zip archive. The readers open others, such as xlsx."""
    with suppress(BadZipFile, RuntimeError):  # the latter for encryption and unknown methods
        archive = stack.enter_context(ZipFile(stream))
        names = [
            member.filename
            for member in archive.infolist()
            if not member.is_dir() and not Path(member.filename).name.startswith(".")
        ]
        if len(names) == 1 and not names[0].endswith(".npy"):
            return stack.enter_context(archive.open(names[0]))
    stream.seek(0)
    return stream
