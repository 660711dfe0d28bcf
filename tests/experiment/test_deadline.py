import time
from pathlib import Path

import numpy as np
import pytest

from hpopt import load_dataset, load_model
from hpopt.experiment import dataset_runner
from hpopt.store.runs import load_run
from support.experiments import RUN_DIRECTORY, TWO_FOLDS, read_results, read_trials, run_yaml
from support.sequences import make_superfamilies

pytestmark = pytest.mark.usefixtures("working_directory")

EXPERIMENT = (
    f"data: rows.csv\n{TWO_FOLDS}models: svm\ntuners: {{ga: {{population: 4}}}}\n"
    "budget: {evaluations: 20}"
)


def test_expired_deadline_still_gives_heldout_score_and_model():
    result = run_yaml(EXPERIMENT, "--seconds", 0.001)
    (best,) = read_results()
    assert "--seconds" in best["stop_reason"]
    assert best["heldout_score"] > 0
    assert {row["split"] for row in read_trials()} == {"0", "1"}
    assert len(read_trials()) <= 2 * 4
    assert len(load_model(RUN_DIRECTORY).predict(load_dataset("rows.csv").X)) == 80
    assert "stopped 2 of 3 searches" in result.stderr
    assert "Skipped 1 held-out split" in result.stderr
    assert "Skipped the untuned baselines and feature importances" in result.stderr
    assert "--seconds 0.001 is too short" in result.stderr
    assert [baseline.model for baseline in load_run(RUN_DIRECTORY).baselines] == [None]


def test_same_deadline_does_not_extend_run():
    run_yaml(EXPERIMENT, "--seconds", 0.001)
    assert "already finished" in run_yaml(EXPERIMENT, "--seconds", 0.001).stderr


@pytest.mark.parametrize("options", [["--seconds", 3600], []])
def test_later_deadline_completes_run(options):
    run_yaml(EXPERIMENT, "--seconds", 0.001)
    run_yaml(EXPERIMENT, *options)
    run_yaml(EXPERIMENT, "--out", "expected")
    assert read_trials() == read_trials("expected")
    assert read_results() == read_results("expected")
    run = load_run(RUN_DIRECTORY)
    assert (len(run.baselines), len(run.importances)) == (4, 2)


@pytest.mark.parametrize(("limit", "has_all_splits"), [(1500, True), (700, False)])
def test_deadline_holds_with_slow_heldout_fits(limit, has_all_splits, monkeypatch):
    """On a simulated clock, a group of trials takes 10 s and its held-out fit 100 s."""
    delay = [0]
    get_time = time.monotonic

    def add_delay(owner, name, seconds):
        function = getattr(owner, name)

        def call_function(*arguments):
            delay[0] += seconds
            return function(*arguments)

        monkeypatch.setattr(owner, name, call_function)

    monkeypatch.setattr("time.monotonic", lambda: get_time() + delay[0])
    add_delay(dataset_runner.TrialStorage, "save_trials", 10)
    add_delay(dataset_runner.DatasetRunner, "_build_search_record", 100)
    add_delay(dataset_runner.DatasetRunner, "save_final_model", 100)
    experiment = EXPERIMENT.replace("outer_folds: 2", "outer_folds: 5").replace("20", "400")
    result = run_yaml(experiment, "--seconds", limit, "--jobs", 1)
    assert 0.6 * limit < delay[0] < limit
    assert "too short" not in result.stderr
    assert (len(load_run(RUN_DIRECTORY).searches) == 6) == has_all_splits


def test_best_hit_baseline_is_skipped_and_then_completed():
    sequences, classes, _ = make_superfamilies(np.random.default_rng(0))
    records = enumerate(zip(sequences, classes, strict=True))
    Path("rows.fasta").write_text(
        "".join(f">s{i} label=c{c}\n{text}\n" for i, (text, c) in records)
    )
    experiment = EXPERIMENT.replace("rows.csv", "rows.fasta")
    assert "the best-hit baseline" in run_yaml(experiment, "--seconds", 0.001).stderr
    run_yaml(experiment, "--seconds", 3600)
    methods = [baseline.method for baseline in load_run(RUN_DIRECTORY).baselines]
    assert methods.count("best-hit") == 2
