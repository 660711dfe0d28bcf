"""Files that release 0.1.0 wrote still open, resume and give the same results."""

import csv
import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import hpopt
from hpopt.cli import main

FIXTURES = Path(__file__).parent / "fixtures" / "format_1"
TRIAL_COLUMNS = ["data", "model", "tuner", "split", "trial", "score", "converged", "error"]
RESULT_KEYS = ["data", "model", "tuner", "chosen", "best_params", "tuning_score", "heldout_score"]
RESULT_KEYS += ["heldout_sd", "heldout_splits", "evaluations", "method", "failed_trials"]


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def read_results(directory, keys=RESULT_KEYS):
    results = read_json(directory / "summary.json")["results"]
    return [{key: result[key] for key in keys} for result in results]


def read_trials(directory, columns=None):
    with (directory / "trials.csv").open(encoding="utf-8-sig", newline="") as file:
        return [{name: row[name] for name in columns or row} for row in csv.DictReader(file)]


def run_command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("directory", sorted(FIXTURES.glob("models/*")), ids=lambda path: path.name)
def test_load_model_predicts_as_released(directory):
    expected = read_json(directory / "expected.json")
    assert hpopt.load_model(directory).predict(expected["data"]).tolist() == expected["classes"]


@pytest.mark.parametrize("name", ["finished_run", "reported_run"])
def test_report_command_reproduces_released_results(name, tmp_path):
    shutil.copy(FIXTURES / name / "run.sqlite", tmp_path)
    run_command("report", tmp_path)
    keys = [*RESULT_KEYS, "seconds", "stop_reason", "heldout_interval"]
    assert read_results(tmp_path, keys) == read_results(FIXTURES / name, keys)
    expected = read_trials(FIXTURES / name)
    assert read_trials(tmp_path, list(expected[0])) == expected


@pytest.mark.parametrize("name", ["finished_run", "unfinished_run"])
def test_run_command_finishes_released_run(name, tmp_path):
    directory = shutil.copytree(FIXTURES / name, tmp_path / name)
    stored_seconds = read_stored_trial_seconds(directory)
    run_command("run", FIXTURES / "run.yaml", "--out", directory)
    columns = [*TRIAL_COLUMNS, "C", "gamma", "n_hidden", "activation"]
    assert read_results(directory) == read_results(FIXTURES / "finished_run")
    assert read_trials(directory, columns) == read_trials(FIXTURES / "finished_run", columns)
    assert stored_seconds.items() <= read_stored_trial_seconds(directory).items()
    rows = hpopt.load_dataset(FIXTURES / "numeric.csv").X
    expected = hpopt.load_model(FIXTURES / "finished_run").predict(rows)
    assert hpopt.load_model(directory).predict(rows).tolist() == expected.tolist()


def read_stored_trial_seconds(directory):
    """Return each stored trial's duration, which would change if it were evaluated again."""
    with closing(sqlite3.connect(directory / "run.sqlite")) as connection:
        rows = connection.execute("SELECT search, number, json FROM trials").fetchall()
    return {(search, number): json.loads(text)["seconds"] for search, number, text in rows}


SEARCHES = {
    "tuner_object": hpopt.SearchCV(
        make_pipeline(MinMaxScaler(), SVC()),
        {"svc__C": hpopt.Log2(-3, 9), "svc__gamma": hpopt.Real(0.01, 2)},
        tuner=hpopt.GeneticAlgorithm(population=5),
        max_evals=20,
        cv=3,
        random_state=1,
    ),
    "tuner_name": hpopt.SearchCV(
        hpopt.ELMClassifier(),
        {"n_hidden": hpopt.Integer(5, 60), "activation": ["sigmoid", "gaussian"]},
        max_evals=20,
        scoring="f1_macro",
        cv=3,
    ),
}


@pytest.mark.parametrize("name", SEARCHES)
def test_search_cv_finishes_released_store(name, tmp_path):
    directory = shutil.copytree(FIXTURES / "search_cv_stores" / name, tmp_path / name)
    stored_seconds = read_stored_trial_seconds(directory)
    search = clone(SEARCHES[name]).set_params(store=directory).fit(*load_iris(return_X_y=True))
    expected = read_json(directory / "expected.json")
    assert search.cv_results_["params"] == expected["params"]
    assert search.cv_results_["mean_test_score"].tolist() == expected["scores"]
    assert stored_seconds.items() <= read_stored_trial_seconds(directory).items()


def test_pickled_search_cv_loads_and_refits():
    search = pickle.loads((FIXTURES / "search_cv.pickle").read_bytes())
    expected = read_json(FIXTURES / "search_cv_stores/tuner_object/expected.json")
    X, y = load_iris(return_X_y=True)
    assert search.score(X, y) > 0.9
    assert [trial.params for trial in search.history_.trials] == expected["params"]
    assert search.history_.best.params == search.best_params_
    assert "candidates" in hpopt.report.tables(search)
    assert search.set_params(store=None).fit(X, y).cv_results_["params"] == expected["params"]


SPACES = {
    "ranges": {
        "x": hpopt.Real(-1, 1),
        "c": hpopt.Log2(-3, 3),
        "n": hpopt.Integer(1, 9),
        "kind": ["a", "b"],
    },
    "conditional": [
        {"kind": "a", "x": hpopt.Real(-1, 1)},
        {"kind": "b", "x": hpopt.Real(-1, 1), "n": hpopt.Integer(1, 9)},
    ],
    "subset": {"columns": hpopt.Subset(6), "x": hpopt.Real(-1, 1)},
}


def compute_objective(params):
    score = -((params["x"] - 0.3) ** 2)
    score -= abs(params.get("c", 2) - 2) / 8
    score -= abs(params.get("n", 4) - 4) / 9
    score += 0.1 * (params.get("kind") == "b")
    return score + sum((-1) ** column for column in params.get("columns", ())) / 10


@pytest.mark.parametrize("case", read_json(FIXTURES / "tuner_trials.json"))
def test_tuner_proposes_released_candidates(case):
    """A stored search resumes by replaying its tuner, so the random streams are a stored format."""
    tuner, space = case.split()
    result = hpopt.maximize(
        compute_objective, SPACES[space], tuner=tuner, max_evals=40, random_state=7
    )
    candidates = json.loads(json.dumps([list(trial.params.values()) for trial in result.trials]))
    assert candidates == read_json(FIXTURES / "tuner_trials.json")[case]
