"""A thread-safe LRU cache with a limit in bytes."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any


class Cache:
    """Keeps the most recently used values, up to `capacity` bytes."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._key_locks: dict[Hashable, threading.Lock] = {}
        self._used_bytes = 0
        self._lock = threading.Lock()

    def get_or_compute[T](
        self, key: Hashable, compute: Callable[[], T], size_bytes: int | Callable[[T], int]
    ) -> T:
        """Return the value of `key`. Concurrent callers wait for one call of `compute`."""
        with self._lock:
            key_lock = self._key_locks.setdefault(key, threading.Lock())
        with key_lock:
            try:
                with self._lock:
                    if key in self._entries:
                        self._entries.move_to_end(key)
                        return self._entries[key][0]
                value = compute()
                size = size_bytes(value) if callable(size_bytes) else size_bytes
                self._insert_entry(key, value, size)
                return value
            finally:
                with self._lock:
                    self._key_locks.pop(key, None)

    def _insert_entry(self, key: Hashable, value: Any, size_bytes: int) -> None:
        with self._lock:
            if size_bytes > self.capacity or key in self._entries:
                return
            self._entries[key] = value, size_bytes
            self._used_bytes += size_bytes
            while self._used_bytes > self.capacity:
                _, (_, evicted_bytes) = self._entries.popitem(last=False)
                self._used_bytes -= evicted_bytes
