"""The files of a run directory that are derived from its records."""

import json
from pathlib import Path

from hpopt.errors import HpoptError
from hpopt.experiment.tables import write_predictions, write_trials
from hpopt.report import write_report
from hpopt.report.summary import build_summary
from hpopt.store.database import DATABASE_FILE_NAME
from hpopt.store.records import RunRecord
from hpopt.utils.files import write_text
from hpopt.utils.text import make_slug
lazy from hpopt.store.model_file import MODEL_FILE_NAME

SPEC_FILE = "experiment.yaml"
SUMMARY_FILE = "summary.json"
TRIALS_FILE = "trials.csv"
PREDICTIONS_FILE = "predictions.csv"
REPORT_FILE = "report.html"


def list_output_names() -> list[str]:
    files = [SPEC_FILE, SUMMARY_FILE, TRIALS_FILE, PREDICTIONS_FILE, REPORT_FILE, MODEL_FILE_NAME]
    return [*files, "tables", "figures", "models"]


def get_model_path(run: RunRecord, run_directory: Path, data_name: str) -> Path:
    if len(run.data) == 1:
        return run_directory / MODEL_FILE_NAME
    return run_directory / "models" / make_slug(data_name) / MODEL_FILE_NAME


def is_same_file(path: Path, other: Path | None) -> bool:
    return other is not None and path.exists() and path.samefile(other)


def check_output_directory(run_directory: Path, source: Path | None) -> None:
    """Raise HpoptError if a new run would overwrite files. `source` is the experiment's file."""
    paths = [run_directory / name for name in list_output_names()]
    conflicts = [path.name for path in paths if path.exists() and not is_same_file(path, source)]
    if conflicts and not (run_directory / DATABASE_FILE_NAME).exists():
        raise HpoptError(
            f"{run_directory} has no run to resume, but contains {', '.join(conflicts)}, which "
            "this run would overwrite. Choose another output directory with --out."
        )


def write_outputs(run: RunRecord, run_directory: Path) -> None:
    summary = json.dumps(build_summary(run), indent=2, ensure_ascii=False, allow_nan=False)
    write_text(run_directory / SUMMARY_FILE, summary + "\n")
    write_trials(run, run_directory / TRIALS_FILE)
    if not _is_predict_command_output(run_directory / PREDICTIONS_FILE):  # the user's own file
        write_predictions(run, run_directory / PREDICTIONS_FILE)
    write_report(run, run_directory)


def _is_predict_command_output(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(100).startswith(b"id,prediction")
