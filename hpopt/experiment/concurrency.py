"""Use of several cores for work that is independent across splits."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import joblib

from hpopt.evaluation.memory import estimate_size_bytes, resolve_memory_limit
from hpopt.evaluation.policy import PROCESS_BYTES
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.threads import limit_native_threads, limit_openmp_threads
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.loading import ExperimentPlan

_DATA_COPIES_PER_THREAD = 20  # the preprocessed folds


def count_threads(
    plan: ExperimentPlan, datasets: list[ExperimentData], resources: Resources
) -> int:
    """Return how many splits may be processed at once."""
    is_thread_safe = all(model.is_built_in for model in plan.models)
    if not is_thread_safe or resources.memory is not None or resources.cluster is not None:
        return 1
    thread_bytes = PROCESS_BYTES + max(
        _DATA_COPIES_PER_THREAD * estimate_size_bytes(data.X)
        + max(model.estimate_fit_bytes(data.X) for model in plan.models)
        for data in datasets
    )
    core_count = joblib.effective_n_jobs(resources.n_jobs)
    return max(1, min(core_count, resolve_memory_limit(None) // thread_bytes))


def map_in_threads[T, R](
    function: Callable[[T], R], items: Sequence[T], thread_count: int
) -> Iterator[R]:
    """Yield `function(item)` for each of `items`, in order."""
    if min(thread_count, len(items)) <= 1:
        yield from map(function, items)
        return
    # The threads restore the process-wide warning filters and BLAS limit in any order. Setting
    # both here makes every order equivalent, and restores the caller's at the end.
    with (
        warnings.catch_warnings(record=True),
        limit_native_threads(),
        ThreadPoolExecutor(thread_count, "hpopt-split", limit_openmp_threads) as threads,
    ):
        yield from threads.map(function, items)
