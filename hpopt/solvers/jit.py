"""Numba compilation with an on-disk cache that is keyed by the content of the sources."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event


def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Apply `numba.njit` with `nogil` and caching. Use as `@jit` or `@jit(fastmath=...)`."""
    if function is None:
        return partial(jit, **options)
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        dispatcher = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no cache directory is writable
        return numba.njit(**options)(function)
    # Numba checks only the function's own file, so it would keep stale code for its callees.
    source_hash = _hash_sources(Path(function.__code__.co_filename).parent)
    cache_file = dispatcher._cache._cache_file
    cache_file._source_stamp = source_hash
    # Only the version is compared before unpickling, which fails if an argument's class is gone.
    cache_file._version = (numba.__version__, source_hash)
    return dispatcher


@cache
def _hash_sources(directory: Path) -> str:
    """Hash the modules in `directory` and this one, which sets the compiler options."""
    digest = hashlib.sha256()
    for path in [Path(__file__), *sorted(directory.glob("*.py"))]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


class _FirstCompilationListener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self._pending_callbacks = [callback]

    def on_start(self, _: Any) -> None:
        if self._pending_callbacks:
            self._pending_callbacks.pop()()

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def notify_on_compile(callback: Callable[[], None]) -> Iterator[None]:
    """Call `callback` once, when the block first needs code that is not in the cache."""
    with event.install_listener("numba:compile", _FirstCompilationListener(callback)):
        yield
