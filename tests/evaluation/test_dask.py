"""A original scheduler and worker processes, on this machine's loopback address only."""

import itertools
import json
import math
import os
import signal
import sys
import threading
import types
import uuid

import dask
import pytest
from click.testing import CliRunner
from distributed import Client, Future, LocalCluster
from sklearn.datasets import load_wine
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from hpopt import Log2, ParticleSwarm, SearchCV, maximize
from hpopt.cli import main
from hpopt.errors import HpoptError
from hpopt.evaluation.results import FoldResultAccumulator
from support.faulty_estimators import FaultyClassifier

X, y = load_wine(return_X_y=True)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        # Otherwise a worker that is down again 15 s after an earlier death is removed permanently.
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def wait_for_both_workers(client):
    # By address, so that the wait leaves the LocalCluster's own table of workers alone.
    with Client(client.scheduler.address, set_as_default=False) as second_client:
        second_client.wait_for_workers(2, timeout=60)


def kill_workers_during(client, call):
    """Suspend the workers first, so that the scheduler still lists them when `call` starts."""
    wait_for_both_workers(client)
    pids = list(client.run(os.getpid).values())
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    killer = threading.Timer(0.3, lambda: [os.kill(pid, signal.SIGKILL) for pid in pids])
    killer.start()
    try:
        return call()
    finally:
        killer.join()


def fit_and_get_scores(**options):
    search = SearchCV(SVC(), {"C": [1, 100], "gamma": [1e-5, 1e-3]}, cv=2, **options).fit(X, y)
    return [trial.score for trial in search.history_.trials]


def test_search_keeps_local_cluster_worker_table(client):
    """If it were replaced just as a worker died, closing the cluster would raise a KeyError."""
    table = client.cluster.scheduler_info
    SearchCV(SVC(), {"C": [1, 2]}, cv=2, client=client).fit(X, y)
    assert client.cluster.scheduler_info is table


def test_scheduler_without_workers_raises(monkeypatch):
    monkeypatch.setattr("hpopt.evaluation.dask_executor._WORKER_WAIT_SECONDS", 0.2)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster, set_as_default=False) as idle,
        pytest.raises(HpoptError, match="has no workers"),
    ):
        SearchCV(SVC(), {"C": [1, 2]}, cv=2, client=idle).fit(X, y)


@pytest.mark.parametrize("killed_count", [1, 2])
def test_killed_workers_do_not_change_trials(client, killed_count, monkeypatch):
    space = {"svc__C": Log2(-5, 16), "svc__gamma": Log2(-15, 3)}
    search = SearchCV(
        make_pipeline(MinMaxScaler(), SVC()), space, tuner="pso", max_evals=40, cv=3, random_state=0
    )
    local = [(t.params, t.score) for t in search.fit(X, y).history_.trials]
    wait_for_both_workers(client)
    pids, original_build_trials = (
        list(client.run(os.getpid).values())[:killed_count],
        FoldResultAccumulator.build_trials,
    )

    def kill_then_score(*args):
        while pids:
            os.kill(pids.pop(), signal.SIGKILL)
        return original_build_trials(*args)

    monkeypatch.setattr(FoldResultAccumulator, "build_trials", kill_then_score)
    search.set_params(client=client).fit(X, y)
    assert not pids
    assert [(t.params, t.score) for t in search.history_.trials] == local


@pytest.mark.parametrize("step", ["scatter", "submit"])
def test_search_survives_worker_death_at_any_step(client, step, monkeypatch):
    original, first_call = getattr(client, step), threading.Lock()

    def kill_on_first_call(*args, **options):
        if first_call.acquire(blocking=False):
            return kill_workers_during(client, lambda: original(*args, **options))
        return original(*args, **options)

    monkeypatch.setattr(client, step, kill_on_first_call)
    assert fit_and_get_scores(client=client) == fit_and_get_scores()
    assert first_call.locked()


def simulate_data_loss(client, monkeypatch, times):
    """Simulate a worker that receives the data and dies before the client gets the reply."""
    original_scatter, calls = client.scatter, itertools.count()

    def scatter_data(*args, **options):
        if next(calls) >= times:
            return original_scatter(*args, **options)
        lost = Future(f"lost-{uuid.uuid4()}", client)
        client.futures[lost.key].finish()
        return lost

    monkeypatch.setattr(client, "scatter", scatter_data)


def test_lost_data_is_sent_again(client, monkeypatch):
    simulate_data_loss(client, monkeypatch, times=1)
    assert fit_and_get_scores(client=client) == fit_and_get_scores()


def test_job_that_always_loses_workers_fails(client, monkeypatch):
    simulate_data_loss(client, monkeypatch, times=math.inf)
    with pytest.raises(RuntimeError, match="crashed its worker"):
        fit_and_get_scores(client=client, error_score="raise")


def test_unimportable_estimator_raises_with_cause(client, monkeypatch):
    module = types.ModuleType("only_here")
    module.Local = type("Local", (FaultyClassifier,), {"__module__": "only_here"})
    monkeypatch.setitem(sys.modules, "only_here", module)
    with pytest.raises(HpoptError, match=r"only_here.*user modules"):
        SearchCV(module.Local(), {"fault": ["none"]}, cv=2, client=client).fit(X, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning")
def test_trial_seconds_holds_on_cluster(client):
    grid = {"fault": ["none", "hang"]}
    search = SearchCV(FaultyClassifier(), grid, cv=2, trial_seconds=1, client=client).fit(X, y)
    assert [trial.error is None for trial in search.history_.trials] == [True, False]


def test_estimator_timeout_error_is_propagated(client):
    grid = {"fault": ["timeout error"]}
    with pytest.raises(TimeoutError, match="raised by the estimator"):
        SearchCV(FaultyClassifier(), grid, cv=2, error_score="raise", client=client).fit(X, y)


def test_run_command_sends_data_once(client, tmp_path, monkeypatch):
    path = tmp_path / "small.yaml"
    path.write_text(
        "data: enzymes\nmodels: svm\nbudget: {evaluations: 6}\n"
        "validation: {folds: 2, outer_folds: 2, identity: none}"
    )
    sent, original_scatter = [], Client.scatter

    def scatter_data(self, data, **options):
        sent.append(type(data.value).__name__)
        return original_scatter(self, data, **options)

    monkeypatch.setattr(Client, "scatter", scatter_data)
    wait_for_both_workers(client)
    results = []
    for name, flags in {"local": [], "cluster": ["--scheduler", client.scheduler.address]}.items():
        result_of_run = CliRunner().invoke(
            main, ["run", str(path), "--out", str(tmp_path / name), *flags]
        )
        assert result_of_run.exit_code == 0, result_of_run.output
        result = json.loads((tmp_path / name / "summary.json").read_text())["results"][0]
        results.append([result[key] for key in ("best_params", "tuning_score", "heldout_score")])
    assert results[0] == results[1]
    assert sorted(sent) == ["ndarray", "tuple", "tuple", "tuple"]


def test_memory_manager_does_not_cause_data_to_be_sent_again(client, monkeypatch):
    """The memory manager drops replicas of futures, here before every job."""
    wait_for_both_workers(client)
    original_submit, submits_with_data = client.submit, []

    def submit_job(function, request, **options):
        client.amm.run_once()
        submits_with_data.append("X" in options)
        return original_submit(function, request, **options)

    monkeypatch.setattr(client, "submit", submit_job)
    space = {"C": Log2(-5, 5)}
    SearchCV(SVC(), space, tuner=ParticleSwarm(particles=2), max_evals=20, cv=2, client=client).fit(
        X, y
    )
    assert len(submits_with_data) > 20
    assert not any(submits_with_data[len(submits_with_data) // 2 :])


def test_maximize_runs_on_cluster(client):
    options = {"tuner": "random", "max_evals": 6, "random_state": 0}
    remote = maximize(lambda p: os.getpid() + p["x"], {"x": Log2(-9, -1)}, client=client, **options)
    local = maximize(lambda p: p["x"], {"x": Log2(-9, -1)}, **options)
    assert [trial.params for trial in remote.trials] == [trial.params for trial in local.trials]
    assert int(remote.best_score) != os.getpid()
