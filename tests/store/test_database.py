import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hpopt import HpoptError
from hpopt.store.database import FORMAT_VERSION, Database

FORMAT_1_RUN = Path(__file__).parents[1] / "fixtures/format_1/finished_run/run.sqlite"


def read_format_version(directory):
    with closing(sqlite3.connect(directory / "run.sqlite")) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.parametrize("write", [False, True])
def test_database_does_not_modify_format_1_file_without_writes(tmp_path, write):
    shutil.copy(FORMAT_1_RUN, tmp_path)
    with Database(tmp_path, write=write) as database:
        assert database.get_metadata("format_1_identity")["seed"] == 0
    assert (tmp_path / "run.sqlite").read_bytes() == FORMAT_1_RUN.read_bytes()


def test_database_migrates_format_1_file_on_first_write(tmp_path):
    shutil.copy(FORMAT_1_RUN, tmp_path)
    with Database(tmp_path, write=True) as database:
        database.set_metadata("identity", {"seed": 1})
        assert database.get_metadata("format_1_identity")["seed"] == 0
    assert read_format_version(tmp_path) == FORMAT_VERSION == 2


@pytest.fixture
def database(tmp_path):
    with Database(tmp_path / "a run #1?", write=True) as database:
        database.check_fingerprint({"models": {"a": 1, "b": 2}, "budget": {"evaluations": 6}})
        database.write("INSERT INTO trials VALUES (0, 0, '{}')")
        yield database


def test_check_fingerprint_accepts_new_options_at_their_defaults(database):
    current = {"task": "classification", "budget": {"new": None, "evaluations": 6}}
    current["models"] = {"a": 1, "b": 2}
    database.check_fingerprint(current, defaults={"task": "classification"})
    assert database.get_metadata("identity") == current


def test_check_fingerprint_skips_ignored_keys(database):
    current = {"models": {"a": 1, "b": 2}, "budget": {"evaluations": 7}}
    database.check_fingerprint(current, ignored=["budget.evaluations"])
    assert database.has_scores()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"task": "regression"}, 'task: stored "classification", current "regression"'),
        ({"budget": {"evaluations": 7}}, "budget.evaluations: stored 6, current 7"),
        ({"models": {"b": 2, "a": 1}}, "models: the stored order is a, b"),
        ({"models": {"a": 1, "b": 2, "c": 3}}, "models.c: stored not set, current 3"),
    ],
)
def test_check_fingerprint_names_the_difference(database, changes, expected):
    current = database.get_metadata("identity") | changes
    with pytest.raises(HpoptError, match=expected):
        database.check_fingerprint(current, defaults={"task": "classification"})


def test_check_fingerprint_discards_run_whose_trials_all_failed(database):
    fingerprint = database.get_metadata("identity")
    database.write("UPDATE trials SET json = ?", [('{"error": "ImportError"}',)])
    database.check_fingerprint(fingerprint)
    assert database.read("SELECT * FROM trials") == []
    assert database.get_metadata("identity") == fingerprint


@pytest.mark.parametrize("url", ["sqlite:///db.sqlite3", "mysql+pymysql://user@host/study"])
def test_database_rejects_url(tmp_path, monkeypatch, url):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(HpoptError, match="store must be a directory"):
        Database(Path(url), write=True)
    assert not list(tmp_path.iterdir())
