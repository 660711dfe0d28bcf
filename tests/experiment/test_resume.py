"""Extension of a stored run."""

import shutil
from pathlib import Path

import pytest

from hpopt import load_model
from hpopt.store.runs import load_run
from support.experiments import (
    RUN_DIRECTORY,
    TWO_FOLDS,
    read_results,
    read_summary,
    read_table,
    read_trials,
    run_command,
    run_yaml,
)

pytestmark = pytest.mark.usefixtures("working_directory")

RELEASED_RUNS = Path(__file__).parents[1] / "fixtures/format_1"


def make_yaml(models="svm", tuners="random", budget="evaluations: 6"):
    return f"data: rows.csv\n{TWO_FOLDS}models: {models}\ntuners: {tuners}\nbudget: {{{budget}}}"


def read_trial_durations(directory=RUN_DIRECTORY):
    """Identify each trial by its measured duration, which changes if it is evaluated again."""
    return {
        (search.model, search.tuner, search.split, repr(trial.params), trial.seconds)
        for search in load_run(Path(directory)).searches
        for trial in search.trials
    }


@pytest.mark.parametrize(
    "changes", [{"models": "[elm, svm]"}, {"tuners": "[ga, random]"}], ids=["model", "tuner"]
)
def test_added_entry_gives_results_of_new_run(changes, searched_problems):
    run_yaml(make_yaml())
    durations = read_trial_durations()
    searched_problems.clear()
    assert run_yaml(make_yaml(**changes)).exit_code == 0
    assert len(searched_problems) == 3
    assert durations < read_trial_durations()
    run_yaml(make_yaml(**changes), "--out", "expected")
    assert read_results() == read_results("expected")
    assert read_trials() == read_trials("expected")
    assert len(read_summary()["baselines"]) == len(read_summary("expected")["baselines"])
    assert read_table(RUN_DIRECTORY / "predictions.csv") == read_table("expected/predictions.csv")


@pytest.mark.parametrize("tuner", ["auto", "random", "ga", "grid"])
def test_larger_budget_keeps_finished_trials(tuner):
    run_yaml(make_yaml(tuners=tuner))
    durations = read_trial_durations()
    assert run_yaml(make_yaml(tuners=tuner, budget="evaluations: 20")).exit_code == 0
    assert durations < read_trial_durations()
    (result,) = read_summary()["results"]
    assert 6 < result["evaluations"] <= 20
    assert result["tuning_score"] == max(
        float(row["score"]) for row in read_trials() if row["split"] == "0"
    )
    saved_params = load_model(RUN_DIRECTORY).pipeline[-1].get_params()
    assert result["best_params"].items() <= saved_params.items()


@pytest.mark.parametrize(
    "budget", ["evaluations: 5", "evaluations: 6, patience: 1", "evaluations: 9, trial_seconds: 9"]
)
def test_budget_that_is_not_an_extension_is_rejected(budget):
    run_yaml(make_yaml())
    assert "budget." in run_yaml(make_yaml(budget=budget)).stderr
    assert "already finished" in run_yaml(make_yaml()).stderr


def test_rejected_extension_changes_nothing():
    run_yaml(make_yaml())
    assert "seed" in run_yaml(make_yaml("[svm, elm]", budget="evaluations: 9") + "\nseed: 1").stderr
    assert len(load_run(RUN_DIRECTORY).searches) == 3
    assert "already finished" in run_yaml(make_yaml()).stderr


def test_omitted_model_is_hidden_and_reused(searched_problems):
    run_yaml(make_yaml())
    results = read_results()
    assert "omit svm by random" in run_yaml(make_yaml("elm")).stderr
    assert [result["model"] for result in read_results()] == ["elm"]
    assert type(load_model(RUN_DIRECTORY).pipeline[-1]).__name__ == "ELMClassifier"
    searched_problems.clear()
    run_yaml(make_yaml())
    assert not searched_problems
    assert read_results() == results
    assert type(load_model(RUN_DIRECTORY).pipeline[-1]).__name__ == "SVC"


def test_saved_experiment_resumes_its_own_run():
    run_yaml(make_yaml(tuners="[ga, pso, grid]"))
    result = run_command("run", RUN_DIRECTORY / "experiment.yaml", "--out", RUN_DIRECTORY)
    assert "already finished" in result.stderr


def test_released_unfinished_run_is_extended_with_another_tuner():
    shutil.copy(RELEASED_RUNS / "numeric.csv", ".")
    shutil.copytree(RELEASED_RUNS / "unfinished_run", RUN_DIRECTORY)
    durations = read_trial_durations()
    text = (RELEASED_RUNS / "run.yaml").read_text().replace("tuners:", "tuners:\n  random:")
    assert run_yaml(text).exit_code == 0
    assert durations < read_trial_durations()
    scores = {(r["model"], r["tuner"], r["heldout_score"]) for r in read_results()}
    released = read_results(RELEASED_RUNS / "finished_run")
    assert {(r["model"], r["tuner"], r["heldout_score"]) for r in released} < scores
