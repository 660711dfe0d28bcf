"""Atomic file output."""

import secrets
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_temporary_paths: set[Path] = set()
_creation_lock = threading.Lock()


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write, and move it over `path` if the block succeeds.

    A symbolic link is followed, and an existing file keeps its mode. A FIFO or a device cannot be
    replaced, so it is yielded itself.
    """
    if path.exists() and not path.is_file():
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    mode = stat.S_IMODE(target.stat().st_mode) if target.exists() else None
    temporary_path = target.with_name(f".{secrets.token_hex(4)}.{target.name[-50:]}")
    try:
        with _creation_lock:
            _temporary_paths.add(temporary_path)
            temporary_path.touch(0o666 if mode is None else 0o600, exist_ok=False)
        yield temporary_path
        if mode is not None:
            temporary_path.chmod(mode)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
        _temporary_paths.discard(temporary_path)


def abort_writes() -> None:
    """Delete every thread's temporary files, and block new writes. Call it before `os._exit`."""
    _creation_lock.acquire()
    for path in list(_temporary_paths):
        with suppress(OSError):
            path.unlink()


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")
