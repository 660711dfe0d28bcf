import threading
import warnings

import pytest

from hpopt import HpoptError
from hpopt.experiment import dataset_runner
from hpopt.store.runs import load_run
from support.experiments import RUN_DIRECTORY, TWO_FOLDS, read_results, read_trials, run_yaml

pytestmark = pytest.mark.usefixtures("working_directory")

EXPERIMENT = f"data: rows.csv\n{TWO_FOLDS}models: svm\nbudget: {{evaluations: 12}}\n"


def record_worker_counts(monkeypatch):
    worker_counts = []
    run_search = dataset_runner.run_search

    def record_search(problem, space, options, *arguments):
        worker_counts.append(options.resources.n_jobs)
        return run_search(problem, space, options, *arguments)

    monkeypatch.setattr(dataset_runner, "run_search", record_search)
    return worker_counts


def test_concurrent_splits_give_serial_results(monkeypatch):
    run_yaml(EXPERIMENT, "--jobs", 1, "--out", "serial")
    worker_counts = record_worker_counts(monkeypatch)
    filters = list(warnings.filters)
    run_yaml(EXPERIMENT, "--jobs", 2)
    assert worker_counts == [1, 1, 2]
    assert read_trials() == read_trials("serial")
    assert read_results() == read_results("serial")
    assert warnings.filters == filters


def test_compared_tuners_each_get_all_workers(monkeypatch):
    worker_counts = record_worker_counts(monkeypatch)
    run_yaml(EXPERIMENT + "tuners: [random, grid]", "--jobs", 2)
    assert worker_counts == [2] * 6


def test_error_in_one_search_stores_no_partial_search(monkeypatch):
    run_search = dataset_runner.run_search
    barrier = threading.Barrier(2, timeout=60)

    def fail_first_search(problem, space, options, storage, callback):
        if barrier.wait() == 0:
            raise HpoptError("injected")
        while not callback.should_stop():
            threading.Event().wait(0.01)
        return run_search(problem, space, options, storage, callback)

    monkeypatch.setattr(dataset_runner, "run_search", fail_first_search)
    assert "injected" in run_yaml(EXPERIMENT, "--jobs", 2).stderr
    assert load_run(RUN_DIRECTORY).searches == []
