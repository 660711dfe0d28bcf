"""Runs in a subprocess that is killed, interrupted or loses its output stream."""

import os
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from hpopt.store.runs import load_run
from support.experiments import (
    COMMAND,
    SMALL_EXPERIMENT,
    read_results,
    read_summary,
    read_trials,
    run_command,
    run_yaml,
)

pytestmark = pytest.mark.usefixtures("working_directory")

LONG_EXPERIMENT = (
    "data: rows.csv\nmodels: [svm, elm]\ntuners: [grid, ga, pso, zoom]\n"
    "budget: {evaluations: 60}\nvalidation: {folds: 3, outer_folds: 2}"
)
INTERRUPT_DURING_WRITE = """
import os, signal, time
from hpopt.cli import main
from hpopt.experiment import tables

def interrupt_write(*arguments):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
tables.write_csv = interrupt_write
main()
"""


def start_run(directory, command=COMMAND, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | options
    arguments = [*command, "run", "trial.yaml", "--out", directory]
    return subprocess.Popen(arguments, text=True, **options)


def wait_for_trials(process, directory, trial_count):
    uri = f"file:{directory}/run.sqlite?mode=ro"
    while process.poll() is None:
        with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as connection:
            if connection.execute("SELECT count(*) FROM trials").fetchone()[0] >= trial_count:
                return
        time.sleep(0.005)
    pytest.fail(process.stderr.read())


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))


def restore_sigint():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_run_resumes_identically_after_full_disk_and_kills():
    run_yaml(LONG_EXPERIMENT, "--out", "expected")
    with start_run("resumed", preexec_fn=limit_file_size) as process:
        message = process.stderr.read()
    assert "free space" in message
    assert "Traceback" not in message
    for trial_count in sorted(random.Random(0).sample(range(100, 1000), 3)):
        with start_run("resumed") as process:
            wait_for_trials(process, "resumed", trial_count)
            process.kill()
    assert "Resuming" in run_yaml(LONG_EXPERIMENT, "--out", "resumed", "--jobs", 1).stderr
    assert read_trials("resumed") == read_trials("expected")
    assert read_results("resumed") == read_results("expected")


def test_interrupt_during_hung_fit_prints_best_trial_and_resume_command():
    Path("trial.yaml").write_text(
        "data: rows.csv\nmodels: [svm, "
        "{support.faulty_estimators.FaultyClassifier: {fault: [hang]}}]\ntuners: grid"
    )
    with start_run("out", preexec_fn=restore_sigint) as process:
        try:
            wait_for_trials(process, "out", 110)
            second_run = run_command("run", "trial.yaml", "--out", "out")
            assert "Another run is writing" in second_run.stderr
            while not load_run(Path("out")).searches:
                time.sleep(0.01)
            assert run_command("report", "out").exit_code == 0
            assert not read_summary("out")["finished"]
            process.send_signal(signal.SIGINT)
            message = process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == 130
    assert "gamma = " in message
    assert message.rstrip().endswith("hpopt run trial.yaml --out out")


def test_interrupt_during_write_leaves_no_temporary_file():
    Path("trial.yaml").write_text(SMALL_EXPERIMENT)
    with start_run("out", [sys.executable, "-c", INTERRUPT_DURING_WRITE]) as process:
        process.communicate(timeout=120)
    assert process.returncode == 130
    assert Path("out/summary.json").exists()
    assert [path.name for path in Path("out").iterdir() if "trials" in path.name] == []


def test_run_finishes_after_output_pipe_closes():
    Path("trial.yaml").write_text(SMALL_EXPERIMENT)
    read_end, write_end = os.pipe()
    os.close(read_end)
    with start_run("out", stdout=write_end, stderr=write_end) as process:
        os.close(write_end)
    assert process.returncode == 0
    assert read_summary("out")["finished"]
