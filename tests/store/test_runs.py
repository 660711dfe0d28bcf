import math
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from hpopt import HpoptError
from hpopt.store.database import Database
from hpopt.store.runs import load_run, write_plan, write_search

FORMAT_1_RUN = Path(__file__).parents[1] / "fixtures/format_1/finished_run"


def load_edited_run(directory, statement):
    shutil.copy(FORMAT_1_RUN / "run.sqlite", directory)
    with closing(sqlite3.connect(directory / "run.sqlite", autocommit=True)) as connection:
        connection.execute(statement)
    return load_run(directory)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE facts SET json = '{' WHERE name = 'plan'",
        "UPDATE facts SET json = '[]' WHERE name = 'plan'",
        "UPDATE facts SET json = json_set(json, '$.data[0].labels[0]', 99) WHERE name = 'plan'",
        "UPDATE searches SET json = json_set(json, '$.seconds', 'text')",
        "UPDATE searches SET json = json_remove(json, '$.model')",
        "UPDATE searches SET json = json_set(json, '$.model', 'unknown')",
        "UPDATE searches SET json = json_set(json, '$.split', 99)",
        "UPDATE baselines SET json = json_remove(json, '$.heldout.predicted[0]')",
        "UPDATE baselines SET json = CAST(x'ff' AS TEXT)",
        "UPDATE trials SET json = 'null'",
        "DROP TABLE searches",
    ],
)
def test_load_run_reports_corrupt_value(tmp_path, statement):
    with pytest.raises(HpoptError, match=r"run\.sqlite is damaged"):
        load_edited_run(tmp_path, statement)


def test_load_run_requests_upgrade_for_unknown_field(tmp_path):
    with pytest.raises(HpoptError, match=r"'future'.* Upgrade hpopt"):
        load_edited_run(tmp_path, "UPDATE searches SET json = json_set(json, '$.future', 1)")


def test_load_run_restores_written_records_with_infinite_parameters(tmp_path):
    run = load_run(FORMAT_1_RUN)
    plan = replace(run, searches=[], baselines=[])
    search = replace(run.searches[0], trials=[], best_params={"C": math.inf})
    with Database(tmp_path, write=True) as database:
        write_plan(database, plan)
        write_search(database, 0, search)
    assert load_run(tmp_path) == replace(plan, searches=[search])
