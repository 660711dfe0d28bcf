"""Threads for alignment, which releases the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

from joblib import effective_n_jobs


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], n_jobs: int | None
) -> list[R]:
    with ThreadPoolExecutor(effective_n_jobs(n_jobs)) as executor:
        return list(executor.map(function, items))
