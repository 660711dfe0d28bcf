"""Worker processes that can be killed individually, which joblib's pools do not allow.

They start as joblib's do, without importing the user's script again, and later searches reuse them.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil
lazy import cloudpickle
lazy from joblib.externals.loky.backend.context import get_context

from hpopt.evaluation.jobs import JobError, JobTimeoutError, MemoryLimitError, WorkerCrashedError
from hpopt.evaluation.memory import get_resident_bytes

_IDLE_SECONDS = 300
_POLL_SECONDS = 0.05
_SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
}
_idle_processes: list[WorkerProcess] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle_processes.clear)


class WorkerProcess:
    def __init__(self) -> None:
        context = get_context("loky")
        self._pipe, child_pipe = context.Pipe()
        self._process = context.Process(
            target=_run_server, args=(child_pipe,), daemon=True, env=_SINGLE_THREAD_ENVIRONMENT
        )
        self._process.start()
        child_pipe.close()
        self.problem_id: str | None = None
        """The problem that it has loaded."""

    def call_function(
        self,
        function: Callable[..., Any],
        *args: Any,
        timeout: float | None = None,
        memory_limit_bytes: int | None = None,
        cancel: Callable[[], bool] = lambda: False,
    ) -> Any:
        """Call `function` in the process. Past a limit, kill the process and raise a `JobError`."""
        message = cloudpickle.dumps((function, args))
        start = time.perf_counter()
        try:
            self._pipe.send_bytes(message)
            while not self._pipe.poll(_POLL_SECONDS):
                if cancel() or (timeout is not None and time.perf_counter() - start > timeout):
                    raise JobTimeoutError
                if (
                    memory_limit_bytes
                    and get_resident_bytes(self._process.pid) > memory_limit_bytes
                ):
                    raise MemoryLimitError
            reply = self._pipe.recv_bytes()
        except BaseException as error:
            seconds = time.perf_counter() - start
            self._kill_process()
            if isinstance(error, EOFError | OSError | psutil.Error):
                error = WorkerCrashedError(f"exit code {self._process.exitcode}")
            if isinstance(error, JobError):
                error.seconds = seconds
            raise error from None
        value, is_exception = cloudpickle.loads(reply)
        if is_exception:
            raise value
        return value

    def is_alive(self) -> bool:
        return not self._pipe.closed and self._process.is_alive()

    def _kill_process(self) -> None:
        _kill_process_tree(self._process.pid)
        self._process.join()
        self._pipe.close()


@contextmanager
def acquire_process() -> Iterator[WorkerProcess]:
    """Provide an idle process, or else a new one."""
    process = _pop_idle_process() or WorkerProcess()
    try:
        yield process
    finally:
        if process.is_alive():
            _idle_processes.append(process)


def _pop_idle_process() -> WorkerProcess | None:
    with suppress(IndexError):  # another thread may take the last one
        while not (process := _idle_processes.pop()).is_alive():
            pass
        return process
    return None


def _kill_process_tree(pid: int) -> None:
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()


def _run_server(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    # An estimator may start processes, which fails in a daemon and with loky as the start method.
    multiprocessing.current_process().daemon = False
    multiprocessing.set_start_method(None, force=True)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with suppress(EOFError, OSError):
        while pipe.poll(_IDLE_SECONDS):
            message = pipe.recv_bytes()
            try:
                function, args = cloudpickle.loads(message)
                del message
                reply = cloudpickle.dumps((function(*args), False))
            except Exception as error:
                reply = cloudpickle.dumps((error, True))
            pipe.send_bytes(reply)


def _exit_with_parent() -> None:
    parent = psutil.Process().parent()
    while parent is not None and parent.is_running() and os.getppid() == parent.pid:
        time.sleep(0.2)
    _kill_process_tree(os.getpid())
