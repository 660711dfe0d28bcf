"""The `Executor` interface, and its implementation for this machine."""

from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

from hpopt.evaluation.base import BaseProblem
from hpopt.evaluation.dispatch import run_job, start_processes
from hpopt.evaluation.jobs import FastPath, Job, JobResult, JobTimeoutError
from hpopt.evaluation.memory import MemorySemaphore, estimate_size_bytes
from hpopt.evaluation.policy import JobPolicy
from hpopt.evaluation.threads import limit_native_threads, limit_openmp_threads


class Executor(ABC):
    """Runs one problem's jobs, up to `concurrency` at a time, within the limits of `policy`."""

    def __init__(self, problem: BaseProblem, concurrency: int, policy: JobPolicy) -> None:
        self.concurrency = concurrency
        self.policy = policy
        self._problem = problem
        self._threads = ThreadPoolExecutor(concurrency, "hpopt", limit_openmp_threads)

    def submit_job(self, job: Job) -> Future[JobResult]:
        """Start `job`. The future raises a `JobError` if the job crashes or exceeds a limit."""
        return self._threads.submit(self._run_job, job)

    def warm_up(self, paths: set[FastPath | None], has_timeout: bool) -> None:  # noqa: B027
        """Start the workers for jobs on `paths`, in which None means no fast path."""

    def close(self, wait: bool) -> None:
        """Cancel all unfinished jobs."""
        self._cancel_running_jobs()
        self._threads.shutdown(wait, cancel_futures=True)

    @abstractmethod
    def _run_job(self, job: Job) -> JobResult: ...

    @abstractmethod
    def _cancel_running_jobs(self) -> None: ...


class LocalExecutor(Executor):
    """Runs sweeps in threads, and user code in worker processes or in the calling thread.

    With `keep_native_threads`, user code in the calling thread keeps its BLAS and OpenMP threads.
    """

    def __init__(
        self,
        problem: BaseProblem,
        worker_count: int,
        memory_bytes: int,
        isolate: bool,
        keep_native_threads: bool,
    ) -> None:
        data_bytes = estimate_size_bytes(problem.X)
        policy = JobPolicy(memory_bytes, worker_count, data_bytes, isolate or worker_count > 1)
        super().__init__(problem, worker_count, policy)
        self._worker = problem.create_worker(policy.cache_bytes)
        self._semaphore = MemorySemaphore(policy.max_job_bytes)
        self._keep_native_threads = keep_native_threads
        self._thread_limits: ExitStack | None = None

    def submit_job(self, job: Job) -> Future[JobResult]:
        if self._thread_limits is None and not (job.calls_user_code and self._keep_native_threads):
            self._thread_limits = ExitStack()
            self._thread_limits.enter_context(limit_native_threads())
        if job.is_isolated or not job.calls_user_code:
            return super().submit_job(job)
        # Estimators need not be thread-safe, and Ctrl-C only interrupts the calling thread.
        future: Future[JobResult] = Future()
        future.set_result(self._worker.run_job(job))
        return future

    def warm_up(self, paths: set[FastPath | None], has_timeout: bool) -> None:
        calls_user_code = any(path is None or path.sweep.calls_estimator for path in paths)
        if has_timeout or (calls_user_code and self.policy.isolate_user_code):
            max_processes = self.policy.max_job_bytes // self.policy.min_isolated_bytes
            fast_paths = [path for path in paths if path and has_timeout]
            start_processes(max(1, min(self.concurrency, max_processes)), self._problem, fast_paths)

    def close(self, wait: bool) -> None:
        try:
            super().close(wait)
        finally:
            if self._thread_limits is not None:
                self._thread_limits.close()

    def _run_job(self, job: Job) -> JobResult:
        with self._semaphore.acquire_bytes(job.memory_limit_bytes):
            if self._worker.is_cancelled():
                raise JobTimeoutError
            return run_job(self._worker, job)

    def _cancel_running_jobs(self) -> None:
        self._worker.cancel_jobs()
