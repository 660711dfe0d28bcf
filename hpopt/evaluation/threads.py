"""Limits on native threads, so that cores are not oversubscribed and sums round identically."""

from contextlib import AbstractContextManager

from threadpoolctl import get_cached_controller


def limit_native_threads() -> AbstractContextManager[object]:
    """Limit BLAS (process-wide) and OpenMP (in this thread) to one thread until the exit."""
    return get_cached_controller().limit(limits=1)


def limit_openmp_threads() -> None:
    """Limit OpenMP for the rest of this thread's life."""
    for library in get_cached_controller().select(user_api="openmp").lib_controllers:
        library.set_num_threads(1)
