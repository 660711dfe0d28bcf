import shutil
from pathlib import Path

import pandas as pd
import pytest

from hpopt.experiment.data_spec import DataSpec
from hpopt.experiment.released_data import load_released_data
from hpopt.store.database import Database

FIXTURES = Path(__file__).parents[1] / "fixtures/format_1"


@pytest.fixture
def run_directory(tmp_path):
    """Copy a released run, and give its data a column of subjects."""
    table = pd.read_csv(FIXTURES / "numeric.csv", dtype=str)
    table.assign(patient_id=table.index // 3).to_csv(tmp_path / "numeric.csv", index=False)
    return shutil.copytree(FIXTURES / "unfinished_run", tmp_path / "run")


def load_data(run_directory):
    return load_released_data(
        DataSpec(train=str(run_directory.parent / "numeric.csv")), run_directory
    )


def test_load_released_data_infers_no_groups(run_directory):
    data = load_data(run_directory)
    with Database(run_directory, write=False) as database:
        assert data.sha256 == database.get_metadata("identity")["data"]["numeric"]["contents"]
    assert "its score may be too high" in data.dataset.warnings[-1]


def test_load_released_data_keeps_stored_features(run_directory):
    with Database(run_directory, write=True) as database:
        plan = database.get_metadata("plan")
        plan["data"][0]["feature_names"].append("patient_id")
        database.set_metadata("plan", plan)
    assert load_data(run_directory).dataset.feature_names[-1] == "patient_id"
