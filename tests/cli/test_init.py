import json
from pathlib import Path

import pytest

from support.experiments import read_summary, run_command

pytestmark = pytest.mark.usefixtures("working_directory")

SCHEMA_PATH = Path(__file__).parents[2] / "docs/experiment.schema.json"


def test_init_writes_runnable_experiment():
    assert run_command("init", "rows.csv", "--out", "plans/first.yaml").exit_code == 0
    assert run_command("run", "plans/first.yaml").exit_code == 0
    assert read_summary("results/first")["results"][0]["heldout_score"] > 0.6


def test_init_does_not_overwrite():
    Path("rows.yaml").write_text("mine")
    assert "exists" in run_command("init", "rows.csv").stderr
    assert Path("rows.yaml").read_text() == "mine"


def test_schema_equals_published_file():
    assert json.loads(run_command("schema").stdout) == json.loads(SCHEMA_PATH.read_text())
