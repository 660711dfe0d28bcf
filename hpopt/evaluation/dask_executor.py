"""Run jobs on Dask. joblib's Dask backend is not used because it hangs when a worker is killed."""

import threading
import time
import uuid
from concurrent.futures import CancelledError
from typing import Any

lazy import distributed

from hpopt.errors import HpoptError
from hpopt.evaluation.base import BaseProblem
from hpopt.evaluation.dask_worker import OpaquePayload, run_remote_job
from hpopt.evaluation.executor import Executor
from hpopt.evaluation.jobs import Job, JobResult, JobTimeoutError, WorkerCrashedError
from hpopt.evaluation.memory import estimate_size_bytes, resolve_memory_limit
from hpopt.evaluation.policy import JobPolicy

_WORKER_WAIT_SECONDS = 60
_MAX_ATTEMPTS = 5


def connect_client(address: str) -> Any:
    """Return a Dask client for the scheduler at `address`."""
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise HpoptError('A scheduler needs Dask. Run: pip install "dask[distributed]"') from None
    except (OSError, ValueError) as error:
        raise HpoptError(
            f"Cannot connect to a Dask scheduler at {address} ({error}). "
            "Start one with `dask scheduler`, and use the address that it prints."
        ) from None


class _ScatterError(Exception):
    """Data did not reach a worker."""


class DaskConnection:
    """A Dask client, and the data sent through it, which successive searches share."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self._futures: dict[str, tuple[str, Any]] = {}
        self._data: tuple[object, str] = (object(), "")
        self._lock = threading.Lock()

    def get_data_id(self, X: Any) -> str:
        """Return an id that stays the same while successive searches use the same object."""
        if self._data[0] is not X:
            self._data = X, uuid.uuid4().hex
        return self._data[1]

    def wait_for_workers(self) -> dict[str, Any]:
        """Return each worker's information by address, once at least one worker is running."""
        # Client.wait_for_workers replaces a LocalCluster's worker table. If a worker has just
        # died, closing that cluster then raises a KeyError.
        deadline = time.monotonic() + _WORKER_WAIT_SECONDS
        while time.monotonic() < deadline:
            workers: dict[str, Any] = self.client.scheduler_info(n_workers=-1)["workers"]
            if any(worker["status"] == "running" for worker in workers.values()):
                return workers
            time.sleep(0.1)
        raise HpoptError(
            "The Dask scheduler has no workers. Start some with `dask worker ADDRESS`."
        )

    def scatter_once(self, slot: str, value_id: str, value: Any) -> Any:
        """Return a future of `value`, sending it unless the cluster still has it."""
        with self._lock:
            sent_id, future = self._futures.get(slot, ("", None))
            if future is None or sent_id != value_id or future.status != "finished":
                self.wait_for_workers()
                try:
                    future = self.client.scatter(OpaquePayload(value), hash=False, direct=False)
                except Exception as error:  # a dying worker gives OSError, KeyError or ValueError
                    raise _ScatterError(error) from error
                self._futures[slot] = value_id, future
            return future

    def drop_futures(self, lost: list[Any]) -> None:
        """Drop the futures in `lost`, but not those that another thread has sent since."""
        with self._lock:
            self._futures = {
                slot: entry for slot, entry in self._futures.items() if entry[1] not in lost
            }


class DaskExecutor(Executor):
    """Submits each job to a Dask worker from a thread that waits for the result."""

    def __init__(
        self, problem: BaseProblem, connection: DaskConnection, memory_bytes: int | None
    ) -> None:
        workers = connection.wait_for_workers()
        # Dask starts to spill at 60% of a worker's limit.
        thread_bytes = min(
            (worker["memory_limit"] // 2 or resolve_memory_limit(None)) // worker["nthreads"]
            for worker in workers.values()
        )
        memory_bytes = min(thread_bytes, memory_bytes or thread_bytes)
        policy = JobPolicy(memory_bytes, 1, estimate_size_bytes(problem.X), isolate_user_code=True)
        # Twice the threads, so that each worker's next job is already in transit.
        super().__init__(problem, 2 * sum(w["nthreads"] for w in workers.values()), policy)
        self._connection = connection
        self._addresses = sorted(workers)
        self._cancelled = threading.Event()
        self._ids = {"X": connection.get_data_id(problem.X), "problem": problem.problem_id}
        self._values = {"X": problem.X, "problem": (problem.with_data(None), policy.cache_bytes)}

    def _cancel_running_jobs(self) -> None:
        self._cancelled.set()

    def _run_job(self, job: Job) -> JobResult:
        for _ in range(_MAX_ATTEMPTS):
            try:
                return self._try_job(job)
            except (CancelledError, _ScatterError) as error:
                last_error = error
            if self._connection.client.status != "running":
                raise HpoptError("The Dask scheduler has stopped. Restart it, and then the search.")
            self._addresses = sorted(self._connection.wait_for_workers())
        if isinstance(last_error, CancelledError):
            raise WorkerCrashedError("on the cluster")
        raise HpoptError(
            f"Cannot send the data to the Dask workers in {_MAX_ATTEMPTS} attempts ({last_error}). "
            "Check that they have enough memory, and the same hpopt, libraries and user modules "
            "as this machine."
        )

    def _try_job(self, job: Job) -> JobResult:
        """Run `job`, passing data only to a worker that reports it missing.

        Dask's memory manager drops replicas of idle futures, so workers keep their own references.
        """
        futures: dict[str, Any] = {}
        try:
            while isinstance(reply := self._call_worker(job, futures), list):
                for slot in reply:
                    value_id, value = self._ids[slot], self._values[slot]
                    futures[slot] = self._connection.scatter_once(slot, value_id, value)
        except distributed.KilledWorker:
            raise WorkerCrashedError("on the cluster") from None
        except CancelledError:
            # The data were lost with a worker, which their futures do not always show.
            self._connection.drop_futures(list(futures.values()))
            raise
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _call_worker(self, job: Job, futures: dict[str, Any]) -> Any:
        # A fold returns to the worker that has cached its work, unless another worker is idle.
        addresses = self._addresses
        address = addresses[job.fold_index % len(addresses)]
        future = self._connection.client.submit(
            run_remote_job,
            OpaquePayload((job, self._ids)),
            **futures,
            workers=[address],
            allow_other_workers=True,
            pure=False,
        )
        while not self._cancelled.is_set():
            try:
                return future.result(timeout=0.5)
            except TimeoutError:
                # If all workers die, Dask never schedules a task that prefers one of them.
                if address not in self._connection.wait_for_workers():
                    raise CancelledError from None
        raise JobTimeoutError
