"""Execution of an experiment from a command: progress, Ctrl-C and the final output."""

import math
import multiprocessing
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NoReturn

import psutil

from hpopt.cli.console import PlainConsole
from hpopt.cli.embedding import show_embedding_progress
from hpopt.cli.progress import ProgressDisplay
from hpopt.cli.results import print_results
from hpopt.errors import HpoptError
from hpopt.evaluation.dask_executor import DaskConnection, connect_client
from hpopt.evaluation.memory import resolve_memory_limit
from hpopt.evaluation.resources import Resources
from hpopt.experiment.deadline import Deadline
from hpopt.experiment.loading import Experiment
from hpopt.experiment.runner import run_experiment
from hpopt.store.database import DATABASE_FILE_NAME as DATABASE_FILE
from hpopt.store.records import RunRecord
from hpopt.utils.files import abort_writes
from hpopt.utils.text import make_slug
from hpopt.utils.validation import check_positive

_INTERRUPTED_EXIT_CODE = 130  # 128 + SIGINT


def execute_experiment(
    experiment: Experiment,
    output_directory: Path | None,
    jobs: int,
    memory: str | None,
    scheduler: str | None,
    seconds: float | None,
    start_time: float,
) -> None:
    if jobs == 0:
        raise HpoptError("--jobs must be >= 1, or -1 for one worker per core, got 0.")
    run_directory = output_directory or Path("results", make_slug(experiment.name))
    memory_limit_bytes = None if memory is None else resolve_memory_limit(memory)
    if seconds is not None:
        check_positive("--seconds", seconds)
    deadline = Deadline(seconds or math.inf, start_time)
    progress = ProgressDisplay(PlainConsole(stderr=True), deadline)
    is_new_run = not (run_directory / DATABASE_FILE).exists()

    def run_with_resources() -> RunRecord:
        with ExitStack() as stack:
            stack.enter_context(show_embedding_progress(progress.on_stage))
            cluster = None
            if scheduler:
                cluster = DaskConnection(stack.enter_context(connect_client(scheduler)))
            resources = Resources(jobs, memory_limit_bytes, cluster, isolate=True)
            return run_experiment(experiment, run_directory, resources, progress, deadline)

    try:
        with progress:
            run = _run_in_thread(run_with_resources, progress.refresh_output)
    except KeyboardInterrupt:
        _exit_on_interrupt(progress, run_directory)
    if all(search.error for search in run.searches):
        raise HpoptError(f"Every search failed. {run.searches[0].error}")
    print_results(run, run_directory, time.monotonic() - start_time if is_new_run else None)


def _run_in_thread(function: Callable[[], RunRecord], on_poll: Callable[[], None]) -> RunRecord:
    """Keep the main thread free, because Python handles SIGINT only between native calls."""
    future: Future[RunRecord] = Future()

    def complete_future() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=complete_future, daemon=True).start()
    while not future.done():
        wait([future], timeout=0.2)
        on_poll()
    return future.result()


def _exit_on_interrupt(progress: ProgressDisplay, run_directory: Path) -> NoReturn:
    """Exit without waiting for running fits. Finished trials are already committed."""
    try:
        progress.on_message(f"Interrupted. {progress.describe_best_trial()}")
        progress.on_message(
            f"Finished trials are stored in {run_directory}. To resume, run the same command:\n"
            f"  {shlex.join(['hpopt', *sys.argv[1:]])}"
        )
        for worker in multiprocessing.active_children():
            with suppress(psutil.Error):
                psutil.Process(worker.pid).kill()
    finally:
        abort_writes()
        os._exit(_INTERRUPTED_EXIT_CODE)
