"""Compilation of a run's sweeps before its searches, concurrently with its preparation."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from hpopt.evaluation.jobs import JobError
from hpopt.evaluation.processes import acquire_process
from hpopt.sweeps.base import Sweep


class _CacheMissError(Exception):
    """A sweep's compiled code is not in the disk cache."""


@contextmanager
def compile_in_background(sweeps: list[Sweep], on_compile: Callable[[], None]) -> Iterator[None]:
    """Fill the disk cache of `sweeps` during the block, and wait for that at its end.

    The compiler holds the GIL and a process-wide lock, so it runs in a worker process.
    """
    cancel_event = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        if uncached := [sweep for sweep in sweeps if not _load_from_cache(sweep)]:
            on_compile()
            executor.submit(_compile_in_process, uncached, cancel_event)
        try:
            yield
        except BaseException:
            cancel_event.set()
            raise


def warm_up_sweeps(sweeps: list[Sweep], on_compile: Callable[[], None] = lambda: None) -> None:
    for sweep in sweeps:
        sweep.warm_up(on_compile)


def _load_from_cache(sweep: Sweep) -> bool:
    def raise_cache_miss() -> None:
        raise _CacheMissError

    with suppress(_CacheMissError):
        sweep.warm_up(raise_cache_miss)
        return True
    return False


def _compile_in_process(sweeps: list[Sweep], cancel_event: threading.Event) -> None:
    # After a failure, this process compiles the sweeps when it first needs them.
    with suppress(JobError), acquire_process() as process:
        process.call_function(warm_up_sweeps, sweeps, cancel=cancel_event.is_set)
