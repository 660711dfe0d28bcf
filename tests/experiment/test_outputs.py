from pathlib import Path

import pytest

from hpopt import load_dataset, load_model
from hpopt.experiment import dataset_runner, model_fitter
from support.experiments import RUN_DIRECTORY, SMALL_EXPERIMENT, run_yaml

pytestmark = pytest.mark.usefixtures("working_directory")

DAMAGE_FUNCTIONS = [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])]


@pytest.mark.parametrize("damage_file", DAMAGE_FUNCTIONS, ids=["deleted", "truncated"])
@pytest.mark.parametrize("name", ["summary.json", "trials.csv", "experiment.yaml"])
def test_run_rebuilds_damaged_output_without_fitting(name, damage_file, monkeypatch):
    run_yaml(SMALL_EXPERIMENT)
    expected = (RUN_DIRECTORY / name).read_bytes()
    damage_file(RUN_DIRECTORY / name)
    monkeypatch.delattr(dataset_runner, "run_search")
    monkeypatch.delattr(model_fitter, "fit_pipeline")
    assert name in run_yaml(SMALL_EXPERIMENT).stderr
    assert (RUN_DIRECTORY / name).read_bytes() == expected


@pytest.mark.parametrize("damage_file", DAMAGE_FUNCTIONS, ids=["deleted", "truncated"])
def test_run_rebuilds_damaged_model(damage_file):
    run_yaml(SMALL_EXPERIMENT)
    X = load_dataset("rows.csv").X
    expected = load_model(RUN_DIRECTORY).predict(X).tolist()
    damage_file(RUN_DIRECTORY / "model.zip")
    run_yaml(SMALL_EXPERIMENT)
    assert load_model(RUN_DIRECTORY).predict(X).tolist() == expected


def test_run_rejects_output_directory_with_conflicting_files():
    Path("summary.json").write_text("mine")
    assert "would overwrite" in run_yaml(SMALL_EXPERIMENT, "--out", ".").stderr
    assert Path("summary.json").read_text() == "mine"


def test_run_keeps_its_source_file_in_output_directory():
    result = run_yaml(f"# my notes\n{SMALL_EXPERIMENT}", "--out", ".", name="experiment")
    assert result.exit_code == 0
    assert Path("experiment.yaml").read_text().startswith("# my notes")
