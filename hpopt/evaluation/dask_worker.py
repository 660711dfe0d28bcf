"""The part of the Dask executor that runs on the cluster's workers."""

import multiprocessing
import threading
from collections import OrderedDict
from typing import Any

from hpopt.evaluation.dispatch import run_job
from hpopt.evaluation.jobs import JobResult
from hpopt.evaluation.threads import limit_native_threads

_IDLE_SECONDS = 300
_MAX_RESIDENT_VALUES = 4  # the data and the problem of two concurrent searches


class OpaquePayload:
    """Prevents Dask from searching lists and dataclasses for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _ResidentValues:
    """The data and workers that this process keeps between jobs, until it has been idle."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.values: OrderedDict[str, Any] = OrderedDict()
        self._timer = threading.Timer(0, self.values.clear)

    def mark_used(self, value_ids: list[str]) -> None:
        for value_id in value_ids:
            self.values.move_to_end(value_id)
        while len(self.values) > _MAX_RESIDENT_VALUES:
            self.values.popitem(last=False)
        self._timer.cancel()
        self._timer = threading.Timer(_IDLE_SECONDS, self._clear_values)
        self._timer.daemon = True
        self._timer.start()

    def _clear_values(self) -> None:
        with self.lock:
            self.values.clear()


_resident = _ResidentValues()


def run_remote_job(
    request: OpaquePayload, **payloads: OpaquePayload
) -> JobResult | Exception | list[str]:
    """Return a job's result or exception, or else the names of the payloads that it lacks.

    Exceptions are returned so that Dask does not log the expected ones.
    """
    job, ids = request.value
    with _resident.lock:
        values = _resident.values
        if missing := [slot for slot in ids if ids[slot] not in values and slot not in payloads]:
            return missing
        if ids["X"] not in values:
            values[ids["X"]] = payloads["X"].value
        if ids["problem"] not in values:
            problem, cache_bytes = payloads["problem"].value
            values[ids["problem"]] = problem.with_data(values[ids["X"]]).create_worker(cache_bytes)
        worker = values[ids["problem"]]
        _resident.mark_used(list(ids.values()))
    # Dask's workers are daemons, which may not start processes. Ours exit with their parent.
    multiprocessing.current_process().daemon = False
    try:
        with limit_native_threads():
            return run_job(worker, job)
    except Exception as error:
        return error
