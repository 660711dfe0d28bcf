"""The memory limit of a search, and a semaphore that shares it between jobs."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
lazy from pydantic import ByteSize, TypeAdapter

from hpopt.errors import HpoptError
from hpopt.utils.memory import get_available_bytes
from hpopt.utils.validation import check_parameter

MiB = 2**20
_DEFAULT_FRACTION = 0.75
_MIN_LIMIT_BYTES = 64 * MiB
_COMPILER_BYTES = 100 * MiB  # Numba, which loads with the first sweep


def resolve_memory_limit(memory: int | str | None) -> int:
    """Convert a size such as "4GiB" to bytes. None gives most of the available memory."""
    if memory is None:
        return max(_MIN_LIMIT_BYTES, int(_DEFAULT_FRACTION * get_available_bytes()))
    size_bytes = 0
    with suppress(ValueError):
        size_bytes = int(TypeAdapter(ByteSize).validate_python(memory))
    rule = "a size of at least 64MiB, such as 4GiB"
    check_parameter("memory", memory, size_bytes >= _MIN_LIMIT_BYTES, rule)
    return size_bytes


def compute_search_memory(process_limit_bytes: int) -> int:
    """Return the bytes that a limit on this whole process leaves for a search."""
    used_bytes = get_resident_bytes() + _COMPILER_BYTES
    if process_limit_bytes - used_bytes < _MIN_LIMIT_BYTES:
        raise HpoptError(
            f"A memory limit of {process_limit_bytes // MiB} MiB is too small: the program and its "
            f"data use {used_bytes // MiB} MiB. "
            f"Allow at least {(used_bytes + _MIN_LIMIT_BYTES) // MiB + 1}MiB."
        )
    return process_limit_bytes - used_bytes


def get_resident_bytes(pid: int | None = None) -> int:
    return psutil.Process(pid).memory_info().rss


def estimate_size_bytes(data: Any) -> int:
    """Estimate the size of an array, a sparse matrix, a table or a list of samples."""
    if hasattr(data, "nnz"):
        return 12 * data.nnz
    return 0 if data is None else 8 * math.prod(getattr(data, "shape", None) or [len(data)])


class MemorySemaphore:
    """Lets jobs run concurrently only while their limits sum to at most `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._used_bytes = 0
        self._condition = threading.Condition()

    @contextmanager
    def acquire_bytes(self, size: int) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(
                lambda: not self._used_bytes or self._used_bytes + size <= self._capacity
            )
            self._used_bytes += size
        try:
            yield
        finally:
            with self._condition:
                self._used_bytes -= size
                self._condition.notify_all()
