"""Run a job in this process, or in a worker process that can be killed."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import Any

from hpopt.evaluation.base import BaseProblem, BaseWorker
from hpopt.evaluation.jobs import FastPath, Job, JobError, JobResult
from hpopt.evaluation.policy import PROCESS_BYTES
from hpopt.evaluation.processes import WorkerProcess, acquire_process
from hpopt.evaluation.threads import limit_native_threads

_process_state: dict[str, BaseWorker] = {}  # in a worker process, the worker for its last problem


def run_job(worker: BaseWorker, job: Job) -> JobResult:
    """Run `job` on `worker`, or on a copy of it in a worker process if the job is isolated."""
    if not job.is_isolated:
        return worker.run_job(job)
    is_cancelled = worker.is_cancelled
    with acquire_process() as process:
        # Loading does not count toward the timeout.
        if process.problem_id != worker.problem.problem_id:
            cache_bytes = min(worker.cache_bytes, job.memory_limit_bytes // 4)
            process.call_function(_load_problem, worker.problem, cache_bytes, cancel=is_cancelled)
            process.problem_id = worker.problem.problem_id
        if job.fast_path is not None:
            process.call_function(_warm_up_sweep, job.fast_path, cancel=is_cancelled)
        limit = max(job.memory_limit_bytes, 2 * PROCESS_BYTES)
        return process.call_function(
            _run_in_process, job, timeout=job.timeout, memory_limit_bytes=limit, cancel=is_cancelled
        )


def start_processes(count: int, problem: BaseProblem, fast_paths: list[FastPath]) -> None:
    """Ensure `count` idle processes that have loaded the code of `problem` and `fast_paths`."""

    def load_code(process: WorkerProcess) -> None:
        process.call_function(id, (_run_in_process, problem.with_data(None)))
        for fast_path in fast_paths:
            process.call_function(_warm_up_sweep, fast_path)

    with ExitStack() as stack, ThreadPoolExecutor(count) as threads, suppress(JobError):
        processes = [stack.enter_context(acquire_process()) for _ in range(count)]
        list(threads.map(load_code, processes))


def call_with_timeout(timeout: float | None, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` on one core: here, or in a worker process if there is a `timeout`."""
    if timeout is None:
        with limit_native_threads():
            return function(*args)
    with acquire_process() as process:
        process.call_function(id, (function, args))  # unpickling imports their modules, untimed
        return process.call_function(function, *args, timeout=timeout)


def _load_problem(problem: BaseProblem, cache_bytes: int) -> None:
    _process_state["worker"] = problem.create_worker(cache_bytes)


def _warm_up_sweep(fast_path: FastPath) -> None:
    fast_path.sweep.warm_up(lambda: None)


def _run_in_process(job: Job) -> JobResult:
    return _process_state["worker"].run_job(job)
