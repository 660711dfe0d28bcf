"""The memory, isolation and retry policy for jobs on any executor."""

from dataclasses import replace

from hpopt.evaluation.jobs import Job, JobError, MemoryLimitError, WorkerCrashedError
from hpopt.evaluation.memory import MiB

PROCESS_BYTES = 250 * MiB  # an interpreter with scikit-learn and Numba loaded


class JobPolicy:
    """Divides `memory_bytes` between the cache and the `worker_count` jobs that share it."""

    def __init__(
        self, memory_bytes: int, worker_count: int, data_bytes: int, isolate_user_code: bool
    ) -> None:
        self.cache_bytes = memory_bytes // 4
        self.max_job_bytes = memory_bytes - self.cache_bytes
        self.min_isolated_bytes = 2 * (PROCESS_BYTES + 4 * data_bytes)
        self.isolate_user_code = isolate_user_code
        self._default_job_bytes = self.max_job_bytes // worker_count
        self._observed_required_bytes = 0

    def assign_limits(self, job: Job) -> Job:
        """Return `job` with its memory limit and its isolation set."""
        is_isolated = job.timeout is not None or (job.calls_user_code and self.isolate_user_code)
        limit = max(
            job.required_bytes,
            self._default_job_bytes,
            self._observed_required_bytes if job.calls_user_code else 0,
            self.min_isolated_bytes if is_isolated else 0,
        )
        limit = min(limit, self.max_job_bytes)
        return replace(job, is_isolated=is_isolated, memory_limit_bytes=limit)

    def plan_retries(self, job: Job, error: JobError) -> list[Job]:
        """Return the jobs that replace a failed one, so that only the faulty candidate fails."""
        if isinstance(error, WorkerCrashedError) and not job.is_retry:
            return [replace(job, is_retry=True)]  # it may have been killed from outside
        if isinstance(error, MemoryLimitError) and job.memory_limit_bytes < self.max_job_bytes:
            required_bytes = 2 * job.memory_limit_bytes
            self._observed_required_bytes = max(self._observed_required_bytes, required_bytes)
            return [replace(job, required_bytes=required_bytes)]
        if len(job.candidates) == 1:
            return []
        return [replace(job, candidates=[candidate]) for candidate in job.candidates]
