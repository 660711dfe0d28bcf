import gzip
import re
from pathlib import Path

import numpy as np
import pytest

from hpopt.evaluation.resources import Resources
from hpopt.experiment import dataset_runner, model_fitter
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.schedule import list_searches
from hpopt.experiment.splits import FOLDS_VERSION
from hpopt.store.runs import load_run
from support.experiments import (
    RUN_DIRECTORY,
    SMALL_EXPERIMENT,
    SMALL_SETTINGS,
    TWO_FOLDS,
    parse_yaml,
    read_trials,
    run_command,
    run_yaml,
    write_table,
)

pytestmark = pytest.mark.usefixtures("working_directory")

INVALID_C_EXPERIMENT = SMALL_SETTINGS + "models: {svm: {C: [-1, -2]}}"


def test_saved_experiment_reproduces_trials_with_other_worker_count():
    Path("sub").mkdir()
    Path("sub/trial.yaml").write_text(
        f"data: ../rows.csv\ntuners: [ga, pso]\n{TWO_FOLDS}budget: {{evaluations: 8}}\n"
        "models: [svm, {sklearn.tree.ExtraTreeClassifier: {max_depth: [1, 9]}}]"
    )
    run_command("run", "sub/trial.yaml", "--jobs", 1)
    result = run_command("run", RUN_DIRECTORY / "experiment.yaml", "--out", "again", "--jobs", 2)
    assert result.exit_code == 0
    assert read_trials() == read_trials("again")
    assert len(read_trials()) == 3 * 2 * (8 + 2)


def test_finished_run_is_not_recomputed(monkeypatch):
    first = run_yaml(SMALL_EXPERIMENT)
    monkeypatch.delattr(dataset_runner, "run_search")
    monkeypatch.delattr(model_fitter, "fit_pipeline")
    second = run_yaml(SMALL_EXPERIMENT)
    assert "already finished" in second.stderr
    assert second.stdout == re.sub(r"Work: +12 fits in .* s\n", "", first.stdout) != first.stdout


def test_run_reports_rare_class_once():
    X = np.random.default_rng(0).normal(size=(12, 3))
    write_table("rows.csv", X, ["many"] * 10 + ["few"] * 2)
    result = run_yaml("data: rows.csv\nbudget: {evaluations: 4}")
    assert result.exit_code == 0
    assert result.output.count("few (2 ") == 1


def test_run_reports_each_estimator_warning_once():
    model = "sklearn.neural_network.MLPClassifier: {batch_size: [500, 600], max_iter: 2}"
    result = run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: {{{model}}}", "--jobs", 1)
    warnings = [search.warnings for search in load_run(RUN_DIRECTORY).searches]
    assert all(any("batch_size" in warning for warning in texts) for texts in warnings)
    assert [result.stderr.count(warning) for warning in warnings[0]] == [1] * len(warnings[0])


def test_run_without_result_reports_cause():
    result = run_yaml(INVALID_C_EXPERIMENT)
    assert result.exit_code == 1
    assert "'C' parameter" in result.stderr


def test_run_without_result_can_be_replaced():
    run_yaml(INVALID_C_EXPERIMENT)
    assert run_yaml(INVALID_C_EXPERIMENT.replace("-2", "2")).exit_code == 0
    assert [bool(row["error"]) for row in read_trials()] == [True, False]


def test_memory_limit_applies_to_reading():
    with gzip.open("large.csv.gz", "wb", compresslevel=1) as file:
        file.write(b"a,b,label\n" + b"1,2,x\n" * 2**24)
    result = run_command("tune", "large.csv.gz", "--memory", "64MiB")
    assert result.exit_code == 1
    assert "large.csv.gz" in result.stderr
    assert "memory" in result.stderr


@pytest.mark.parametrize(("name", "expected"), [("n_estimators", 1000), ("max_depth", 200)])
def test_planned_trial_count_follows_free_parameters(name, expected):
    space = f"{{{name}: {{int: [1, 300]}}, max_features: {{real: [0.1, 1]}}}}"
    experiment = parse_yaml(f"data: rows.csv\ntuners: gp\nmodels: {{extra-trees: {space}}}")
    data = ExperimentData.load(experiment.spec.data[0])
    plan = experiment.create_plan(data.task)
    runner = dataset_runner.DatasetRunner(data, plan, Resources(), FOLDS_VERSION, 1)
    assert list_searches(plan, [runner])[0].trial_count == expected
