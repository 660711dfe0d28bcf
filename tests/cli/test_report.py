from pathlib import Path

import pytest

from hpopt.store.database import Database
from support.experiments import RUN_DIRECTORY, SMALL_EXPERIMENT, run_command, run_yaml

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.with_page
def test_report_rebuilds_page():
    run_yaml(SMALL_EXPERIMENT)
    (RUN_DIRECTORY / "report.html").unlink()
    assert run_command("report", RUN_DIRECTORY).exit_code == 0
    assert "svm" in (RUN_DIRECTORY / "report.html").read_text(encoding="utf-8")


def test_report_rejects_newer_format():
    with Database(Path("newer"), write=True) as database:
        database.read("PRAGMA user_version = 99")
    assert "format 99" in run_command("report", "newer").stderr


def test_report_rejects_damaged_database():
    Path("run.sqlite").write_text("longer than the header of an SQLite database" * 9)
    assert "damaged" in run_command("report", ".").stderr


def test_report_rejects_directory_without_run():
    assert "no run" in run_command("report", ".").stderr
