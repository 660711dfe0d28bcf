import numpy as np
import pytest
import yaml

from hpopt.store.runs import load_run
from support.experiments import RUN_DIRECTORY, SMALL_EXPERIMENT, TWO_FOLDS, run_yaml, write_table

pytestmark = pytest.mark.usefixtures("working_directory")


def test_saved_experiment_has_default_tuner_options():
    run_yaml(SMALL_EXPERIMENT + "tuners: {ga: {crossover: 0.5}, grid: {each: {step: [1, 4]}}}")
    tuners = yaml.safe_load((RUN_DIRECTORY / "experiment.yaml").read_text())["tuners"]
    assert (tuners["ga"]["crossover"], tuners["ga"]["bits"]) == (0.5, 16)
    assert tuners["grid"] == {"each": {"step": [1, 4]}, "points": 11}
    assert load_run(RUN_DIRECTORY).tuners[2].settings == {"step": 4, "points": 11}


def test_saved_experiment_states_derived_tuner_options():
    run_yaml(SMALL_EXPERIMENT + "tuners: pso")
    particle_count = load_run(RUN_DIRECTORY).tuners[0].settings["particles"]
    assert f"particles={particle_count:d}" in (RUN_DIRECTORY / "experiment.yaml").read_text()


def test_thinned_grid_records_its_full_size():
    run_yaml(SMALL_EXPERIMENT + "tuners: {grid: {}, coarse: {use: grid, step: 20}}")
    searches = load_run(RUN_DIRECTORY).searches
    assert [search.planned_evaluations for search in searches] == [110, None]


def test_run_records_reference():
    run_yaml(SMALL_EXPERIMENT + "tuners: [grid, pso]\nreference: pso")
    assert load_run(RUN_DIRECTORY).reference == "pso"


def test_importances_identify_informative_feature():
    X = np.random.default_rng(0).normal(size=(120, 4))
    write_table("rows.csv", X, np.where(X[:, 2] + 0.2 * X[:, 0] > 0, "yes", "no"))
    run_yaml(f"data: rows.csv\n{TWO_FOLDS}models: {{svm: {{C: [1, 9]}}}}")
    importances = load_run(RUN_DIRECTORY).importances
    assert [max(r.by_feature, key=r.by_feature.get) for r in importances] == ["x2", "x2"]


def test_validation_time_tests_on_later_rows():
    rng = np.random.default_rng(0)
    order = rng.permutation(80)
    write_table("rows.csv", rng.normal(size=(80, 3)), ["a", "b"] * 40, step=order)
    run_yaml(
        "data: rows.csv\nmodels: svm\nbudget: {evaluations: 2}\nvalidation: {folds: 2, time: step}"
    )
    splits = [split for split in load_run(RUN_DIRECTORY).splits if split.test_indices]
    assert len(splits) == 5
    assert all(order[split.test_indices].min() >= split.n_train > 0 for split in splits)
