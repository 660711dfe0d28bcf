"""Feed jobs to an executor, retrying those that fail and rerouting those that a sweep declines."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from queue import Empty, SimpleQueue

from hpopt.evaluation.executor import Executor
from hpopt.evaluation.jobs import (
    FastPath,
    Job,
    JobError,
    JobResult,
    JobTimeoutError,
    MemoryLimitError,
)
from hpopt.evaluation.memory import MiB

logger = logging.getLogger(__name__)

_QUEUED_JOBS_PER_WORKER = 4  # so that no worker waits for this thread
_POLL_SECONDS = 0.05


class JobScheduler:
    """Runs jobs on `executor`, allowing each candidate `trial_seconds` over all its jobs."""

    def __init__(self, executor: Executor, trial_seconds: float | None, raise_errors: bool) -> None:
        self._executor = executor
        self._trial_seconds = trial_seconds
        self._raise_errors = raise_errors
        self._logged_paths: set[FastPath] = set()

    def run_jobs(
        self,
        jobs: Iterable[Job],
        should_stop: Callable[[], bool],
        get_used_seconds: Callable[[int], float],
    ) -> Iterator[tuple[Job, JobResult]]:
        """Yield results as they finish. Each candidate of each job is in exactly one of them.

        `get_used_seconds` gives the time that a candidate has used, from its `batch_index`.
        """
        queued = deque(jobs)
        finished: SimpleQueue[tuple[Job, Future[JobResult]]] = SimpleQueue()
        running_count = 0
        # A timeout depends on the candidate's earlier folds, so such jobs are submitted late.
        depth = _QUEUED_JOBS_PER_WORKER if self._trial_seconds is None else 1
        while (queued or running_count) and not should_stop():
            while queued and running_count < depth * self._executor.concurrency:
                job = self._assign_limits(queued.popleft(), get_used_seconds)
                future = self._submit_job(job)
                future.add_done_callback(partial(_enqueue_result, finished, job))
                running_count += 1
                if future.done():
                    break
            try:
                job, future = finished.get(timeout=_POLL_SECONDS)
            except Empty:
                continue
            running_count -= 1
            try:
                result = future.result()
            except JobError as error:
                if retries := self._executor.policy.plan_retries(job, error):
                    queued.extendleft(retries)
                    continue
                result = self._describe_failure(job, error)
            if result.declined:
                self._log_sweep_defect(job, result)
                queued.extendleft(
                    Job(job.fold_index, [candidate])
                    for candidate in job.candidates
                    if candidate.batch_index in result.declined
                )
                fitted = [c for c in job.candidates if c.batch_index not in result.declined]
                job = replace(job, candidates=fitted)
            if job.candidates:
                yield job, result

    def _assign_limits(self, job: Job, get_used_seconds: Callable[[int], float]) -> Job:
        if self._trial_seconds is not None:
            used = min(get_used_seconds(candidate.batch_index) for candidate in job.candidates)
            job = replace(job, timeout=max(0.0, self._trial_seconds - used))
        return self._executor.policy.assign_limits(job)

    def _submit_job(self, job: Job) -> Future[JobResult]:
        future: Future[JobResult] = Future()
        if job.timeout == 0:
            future.set_exception(JobTimeoutError())
        elif job.fast_path is not None and job.required_bytes > job.memory_limit_bytes:
            future.set_result(JobResult(declined=frozenset(c.batch_index for c in job.candidates)))
        else:
            return self._executor.submit_job(job)
        return future

    def _describe_failure(self, job: Job, error: JobError) -> JobResult:
        if isinstance(error, JobTimeoutError):
            message = format_timeout_message(self._trial_seconds)
        elif isinstance(error, MemoryLimitError):
            message = f"The trial exceeded the memory limit of {job.memory_limit_bytes // MiB} MiB."
        else:
            message = f"The trial crashed its worker ({error})."
        if self._raise_errors:
            raise RuntimeError(message)
        return JobResult(
            {"fit_time": error.seconds}, error=message, error_type=type(error).__name__
        )

    def _log_sweep_defect(self, job: Job, result: JobResult) -> None:
        if result.sweep_traceback and job.fast_path and job.fast_path not in self._logged_paths:
            self._logged_paths.add(job.fast_path)
            logger.warning(
                "%s failed on fold %d, so the estimator itself is fitted, which is slower.\n%s",
                type(job.fast_path.sweep).__name__,
                job.fold_index,
                result.sweep_traceback,
            )


def format_timeout_message(trial_seconds: float | None) -> str:
    return f"The trial exceeded trial_seconds={trial_seconds:g}."


def _enqueue_result(queue: SimpleQueue, job: Job, future: Future[JobResult]) -> None:
    queue.put((job, future))
