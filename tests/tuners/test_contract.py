import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hpopt import (
    GeneticAlgorithm,
    Integer,
    ParticleSwarm,
    Subset,
    maximize,
    testing,
)
from hpopt.space import Space
from hpopt.tuners import BUILT_IN, make_tuner
from support.tuning import SPACE_2D, SVM_SPACE, compute_cone, get_candidates, start_tuner


@pytest.mark.parametrize("check", testing.CHECKS)
@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_tuner_passes_check(name, check):
    check(make_tuner(name))


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("values", [[1, 2, 3], Integer(1, 3)])
def test_tuner_exhausts_space_smaller_than_budget(name, values):
    space = {"a": values, "b": [50, 100, 400]}
    result = maximize(lambda p: p["a"] * p["b"], space, tuner=name, max_evals=50, random_state=1)
    assert (len(result.trials), result.best_score) == (9, 1200)
    assert result.stop_reason == "evaluated all 9 candidates"


@pytest.mark.parametrize("name", BUILT_IN)
def test_tuner_uses_entire_budget(name):
    assert len(maximize(lambda p: 0, SPACE_2D, tuner=name, max_evals=37).trials) == 37


@pytest.mark.parametrize("name", ["grid", "zoom"])
def test_tuner_accepts_more_alternatives_than_budget(name):
    assert len(get_candidates([{}, {"a": 1}, SVM_SPACE], name, max_evals=2)) == 2


@pytest.mark.parametrize("name", ["ga", "pso"])
def test_tuner_is_deterministic_in_threads(name):
    def run_search(seed):
        def objective(params):
            np.random.seed()
            return params["x"] * params["y"]

        result = maximize(objective, SPACE_2D, tuner=name, max_evals=500, random_state=seed)
        return [trial.params for trial in result.trials]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_search, range(4))) == list(map(run_search, range(4)))
    assert run_search(0) != run_search(1)


def test_tuner_imports_have_no_side_effects(tmp_path):
    script = """
import logging, sys, hpopt
hpopt.maximize(lambda p: 0, {"x": hpopt.Real(0, 1)})
assert not {"deap", "optuna", "scipy", "sklearn", "_hpopt_pyswarms"} & set(sys.modules)
logging.basicConfig(level=logging.DEBUG)
handlers = list(logging.root.handlers)
for name in ["ga", "pso", "tpe"]:
    hpopt.maximize(lambda p: p["x"], {"x": hpopt.Real(0, 1)}, tuner=name, max_evals=20)
assert logging.root.handlers == handlers and "pyswarms" not in sys.modules
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (process.returncode, process.stdout, process.stderr, [*tmp_path.iterdir()]) == (
        0,
        b"",
        b"",
        [],
    )


@pytest.mark.parametrize("name", ["ga", "pso", "zoom", "ga-pso"])
def test_tuner_beats_random_search(name):
    def compute_mean_distance(tuner):
        return -np.mean(
            [
                maximize(compute_cone, SVM_SPACE, tuner=tuner, random_state=s).best_score
                for s in range(8)
            ]
        )

    assert compute_mean_distance(name) < compute_mean_distance("random") / 2


@pytest.mark.parametrize("name", ["ga", "pso", "ga-pso"])
def test_tuner_finds_subset_and_parameters(name):
    def compute_score(params):
        return compute_cone(params) / 5 - len({3, 11, 17} ^ set(params["columns"]))

    result = maximize(
        compute_score, SVM_SPACE | {"columns": Subset(20)}, tuner=name, random_state=0
    )
    assert len({3, 11, 17} ^ set(result.best_params["columns"])) <= 1
    assert compute_cone(result.best_params) > -2


@pytest.mark.parametrize("tuner", [GeneticAlgorithm(20, 10, roulette="raw"), ParticleSwarm(20, 10)])
def test_tuner_stops_after_given_generations(tuner):
    batch_count = 0
    start_tuner(tuner, SVM_SPACE)
    while len(points := tuner.ask()):
        assert points.shape == (20, 2)
        tuner.tell(points.sum(axis=1))
        batch_count += 1
    assert batch_count == 11
    assert tuner.stop_reason in ("reached generations=10", "reached iterations=10")


@pytest.mark.parametrize("name", ["auto", "gp", "tpe", "ga", "pso", "zoom", "ga-pso"])
def test_observe_directs_search_to_best_trials(name):
    space = Space(SVM_SPACE)
    points = np.random.default_rng(0).random((40, 2))

    def compute_mean_coordinate(sign):
        tuner = start_tuner(make_tuner(name), space, evaluations=60)
        tuner.observe(points, 1 + sign * points.sum(axis=1))
        batches = []
        while sum(map(len, batches)) < 20:
            batches.append(tuner.ask().copy())
            tuner.tell(np.full(len(batches[-1]), -1.0))
        return np.concatenate(batches).mean()

    assert compute_mean_coordinate(1) > compute_mean_coordinate(-1) + 0.1


@pytest.mark.parametrize("n_trials", [1, 30])
@pytest.mark.parametrize("name", BUILT_IN)
def test_observe_accepts_failed_trials_in_conditional_space(name, n_trials):
    space = Space([{"subset": Subset(3), "kind": ["a", "b"]}, SVM_SPACE])
    tuner = start_tuner(make_tuner(name), space, evaluations=40)
    tuner.observe(
        np.random.default_rng(0).random((n_trials, space.width)), np.full(n_trials, -np.inf)
    )
    points = tuner.ask()
    tuner.tell(np.zeros(len(points)))
    assert len(points)
    assert ((points >= 0) & (points <= 1)).all()
