"""The workers and memory that a search may use."""

from dataclasses import dataclass

lazy import joblib

from hpopt.evaluation.base import BaseProblem
from hpopt.evaluation.dask_executor import DaskConnection, DaskExecutor
from hpopt.evaluation.executor import Executor, LocalExecutor
from hpopt.evaluation.memory import resolve_memory_limit
from hpopt.utils.validation import check_parameter, is_integer


@dataclass(frozen=True)
class Resources:
    """Where a search runs. No field changes a trial.

    Attributes
    ----------
    n_jobs : int, optional
        The number of local workers, as in joblib.
    memory : int, optional
        The limit for workers and caches, in bytes.
    cluster : DaskConnection, optional
    isolate : bool
        Run estimators without a fast path in a worker process even if there is one worker.
    """

    n_jobs: int | None = None
    memory: int | None = None
    cluster: DaskConnection | None = None
    isolate: bool = False

    def __post_init__(self) -> None:
        is_valid = self.n_jobs is None or (is_integer(self.n_jobs) and self.n_jobs != 0)
        check_parameter("n_jobs", self.n_jobs, is_valid, "a positive integer, or -1 for all cores")

    def create_executor(self, problem: BaseProblem) -> Executor:
        if self.cluster is not None:
            return DaskExecutor(problem, self.cluster, self.memory)
        worker_count = joblib.effective_n_jobs(self.n_jobs)
        if worker_count > 1:
            worker_count = min(worker_count, joblib.cpu_count())
        memory_bytes = self.memory or resolve_memory_limit(None)
        keep_native_threads = self.n_jobs is None and worker_count == 1 and not self.isolate
        return LocalExecutor(problem, worker_count, memory_bytes, self.isolate, keep_native_threads)
