"""Small tables and experiments, run through the command line."""

import csv
import json
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import make_classification

from hpopt.cli import main
from hpopt.experiment import dataset_runner, outputs, runner
from hpopt.experiment.loading import read_experiment

COMMAND = [sys.executable, "-m", "hpopt"]
RUN_DIRECTORY = Path("results/trial")
SMALL_SETTINGS = (
    "data: rows.csv\nbudget: {evaluations: 6}\nvalidation: {folds: 2, outer_folds: none}\n"
)
SMALL_EXPERIMENT = SMALL_SETTINGS + "models: svm\n"
TWO_FOLDS = "validation: {folds: 2, outer_folds: 2}\n"


@pytest.fixture
def working_directory(request, tmp_path, monkeypatch):
    """Change to a directory with rows.csv. Skip the slow report, unless marked `with_page`."""
    monkeypatch.chdir(tmp_path)
    write_table("rows.csv")
    if not request.node.get_closest_marker("with_page"):
        monkeypatch.setattr(
            outputs, "write_report", lambda _, directory: (directory / outputs.REPORT_FILE).touch()
        )


@pytest.fixture
def searched_problems(monkeypatch):
    """Record the `Problem` of each search, in the order of the splits."""
    problems = []
    run_search = dataset_runner.run_search

    def record_problem(problem, *arguments):
        problems.append(problem)
        return run_search(problem, *arguments)

    monkeypatch.setattr(dataset_runner, "run_search", record_problem)
    monkeypatch.setattr(runner, "count_threads", lambda *arguments: 1)
    return problems


def write_table(path, X=None, y=None, **columns):
    if X is None:
        X, y = make_classification(80, 5, n_informative=3, flip_y=0.1, random_state=0)
        y = np.where(y, "yes", "no")
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*(f"x{index}" for index in range(X.shape[1])), *columns, "label"])
        writer.writerows(zip(*X.T.tolist(), *columns.values(), y, strict=True))
    return path


def run_command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def run_yaml(text, *options, name="trial"):
    """Write `text` to NAME.yaml in the working directory, and run it."""
    Path(f"{name}.yaml").write_text(text, encoding="utf-8")
    return run_command("run", f"{name}.yaml", *options)


def parse_yaml(text, encoding="utf-8"):
    Path("parsed.yaml").write_text(text, encoding=encoding, newline="")
    return read_experiment(Path("parsed.yaml"))


def read_summary(directory=RUN_DIRECTORY):
    return json.loads(Path(directory, outputs.SUMMARY_FILE).read_text(encoding="utf-8"))


def read_results(directory=RUN_DIRECTORY):
    """Return the results in summary.json, without timings."""
    keys = "model", "tuner", "chosen", "best_params", "tuning_score", "heldout_score", "stop_reason"
    return [{key: result[key] for key in keys} for result in read_summary(directory)["results"]]


def read_table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_trials(directory=RUN_DIRECTORY):
    """Return the rows of trials.csv, without timings."""
    return [row | {"seconds": None} for row in read_table(Path(directory, outputs.TRIALS_FILE))]
