from pathlib import Path

import numpy as np
import pytest

from hpopt import load_dataset, load_model
from support.experiments import read_summary, read_trials, run_command

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.with_page
def test_tune_saves_the_model_that_gave_the_heldout_score():
    result = run_command("tune", "superfamilies", "--model", "svm", "--evaluations", 9)
    assert result.exit_code == 0
    assert "Held-out" in result.stdout
    assert "9 of 9 trials" in result.stderr
    directory = Path("results/superfamilies")
    (best,) = read_summary(directory)["results"]
    test = load_dataset("superfamilies").test
    accuracy = np.mean(load_model(directory).predict(test.sequences) == test.y)
    assert accuracy == best["heldout_score"] > 0.9
    assert max(float(row["score"]) for row in read_trials(directory)) == best["tuning_score"]


@pytest.mark.parametrize(("option", "value"), [("--folds", 1), ("--model", "smv"), ("--seed", -1)])
def test_tune_error_names_the_option(option, value):
    assert f"Error: {option}: " in run_command("tune", "rows.csv", option, value).stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["tune", "rows.csv", "--seed", 1, "--seed=2"],
        ["tune", "rows.csv", "--label", "a", "--label", "b"],
        ["predict", "results", "rows.csv", "--out", "a.csv", "--out", "b.csv"],
    ],
)
def test_repeated_single_valued_option_is_rejected(arguments):
    result = run_command(*arguments)
    assert result.exit_code == 2
    assert "2 times" in result.stderr


def test_class_weight_option_reaches_saved_model():
    options = ["--model", "svm", "--class-weight", "balanced", "--evaluations", 3, "--folds", 2]
    run_command("tune", "rows.csv", *options)
    assert load_model("results/rows").pipeline[-1].class_weight == "balanced"
    assert len(read_trials("results/rows")) == 9
