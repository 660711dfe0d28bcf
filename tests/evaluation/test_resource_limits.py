"""A candidate that hangs, crashes or exhausts memory fails only its own trial."""

import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.svm import SVC

from hpopt import HpoptError, SearchCV
from hpopt.evaluation.memory import MemorySemaphore, resolve_memory_limit
from hpopt.sweeps import fitting
from hpopt.utils.memory import read_cgroup_limit
from support.faulty_estimators import FaultyClassifier

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
X, y = load_iris(return_X_y=True)


def fit_and_get_errors(fault, marker=None, **options):
    search = SearchCV(
        FaultyClassifier(marker=marker), {"fault": [fault, "none"]}, cv=2, refit=False
    )
    return [trial.error for trial in search.set_params(**options).fit(X, y).history_.trials]


def test_trial_seconds_kills_native_code():
    assert fit_and_get_errors("hang", trial_seconds=1) == [
        "The trial exceeded trial_seconds=1.",
        None,
    ]


def test_trial_seconds_counts_all_folds():
    assert "trial_seconds" in fit_and_get_errors("slow", trial_seconds=1, cv=8, n_jobs=2)[0]


def test_trial_seconds_does_not_change_sweep_scores():
    unlimited, limited = (
        SearchCV(SVC(), {"C": [0.1, 1, 10]}, trial_seconds=seconds).fit(X, y).cv_results_
        for seconds in (None, 60)
    )
    np.testing.assert_array_equal(unlimited["mean_test_score"], limited["mean_test_score"])


def test_worker_crash_fails_only_its_trial():
    crashed, other = fit_and_get_errors(
        "crash", trial_seconds=60, cv=[(np.arange(99), np.arange(99, 150))]
    )
    assert "crashed" in crashed
    assert other is None


def test_externally_killed_worker_is_retried(tmp_path):
    assert fit_and_get_errors("killed once", str(tmp_path / "killed"), trial_seconds=60) == [
        None,
        None,
    ]


def test_memory_limit_fails_only_its_trial():
    exceeded, other = fit_and_get_errors(
        "allocate", trial_seconds=60, memory="700MiB", cv=[(np.arange(99), np.arange(99, 150))]
    )
    assert "exceeded the memory limit" in exceeded
    assert other is None


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_fit_with_iteration_limit_bounds_libsvm(monkeypatch):
    monkeypatch.setattr(fitting, "LIBSVM_MAX_ITER", 3)
    fitted = fitting.fit_with_iteration_limit(SVC(), X, y, {})
    assert (fitted.n_iter_.max(), fitted.max_iter) == (3, -1)


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/jobs/7\n", {"jobs/memory.max": "5000", "jobs/7/memory.max": "max"}),
        ("4:memory:/docker/abc\n1:cpu:/\n", {"memory/memory.limit_in_bytes": "5000\n"}),
    ],
)
def test_read_cgroup_limit_finds_lowest_limit(groups, files, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_cgroup_limit(tmp_path) == 5000


def test_resolve_memory_limit_parses_sizes():
    assert [resolve_memory_limit(size) for size in ("4GiB", "1.5 GB", 2**30)] == [
        2**32,
        1.5e9,
        2**30,
    ]
    for size in ("4", "lots", -1):
        with pytest.raises(HpoptError, match="such as 4GiB"):
            resolve_memory_limit(size)


def test_memory_semaphore_limits_concurrent_jobs():
    semaphore, running, running_counts = MemorySemaphore(10), [], []

    def run_job():
        with semaphore.acquire_bytes(4):
            running.append(1)
            time.sleep(0.02)
            running_counts.append(len(running))
            running.pop()

    threads = [threading.Thread(target=run_job) for _ in range(6)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len(running_counts) == 6
    assert max(running_counts) <= 2


def test_worker_crash_is_charged_its_measured_time():
    search = SearchCV(FaultyClassifier(), {"fault": ["crash", "none"]}, cv=2, trial_seconds=600)
    crashed = search.fit(X, y).history_.trials[0]
    assert "crashed" in crashed.error
    assert crashed.seconds < 300


def test_default_memory_limit_respects_address_space_limit():
    program = """
import psutil, resource
from hpopt.evaluation.memory import resolve_memory_limit
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**29, -1))
print(resolve_memory_limit(None))
"""
    output = subprocess.check_output([sys.executable, "-c", program])
    assert 2**28 < int(output) < 2**29
