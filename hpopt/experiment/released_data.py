"""Read the data of a run that release 0.1.0 began, with that release's defaults."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from hpopt.errors import HpoptError
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.data_spec import DataSpec
from hpopt.proteins.features import restore_released_features
from hpopt.store import runs
from hpopt.store.database import Database
from hpopt.tasks import CLASSIFICATION

_LEAKAGE_WARNING = (
    "This run began with release 0.1.0, which did not detect the subject ids or label copies in "
    "these data, so its score may be too high. For a corrected score, use another output directory."
)


def load_released_data(spec: DataSpec, run_directory: Path, **options: Any) -> ExperimentData:
    """Load the data with the stored run's features, and without inferred groups."""
    options["task"] = options.get("task") or CLASSIFICATION.name
    options["features"] = restore_released_features(spec.features)
    data = ExperimentData.load(spec, **options)
    excluded = _list_excluded_features(data, run_directory)
    if excluded or data.dataset.has_inferred_groups:
        options |= {"keep": [*spec.keep, *excluded], "groups": spec.groups or False}
        with suppress(HpoptError):  # the file has changed, which the fingerprint reports
            data = ExperimentData.load(spec, **options)
            data.dataset.notes.append(_LEAKAGE_WARNING)
            data.dataset.warnings.append(_LEAKAGE_WARNING)
    return data


def _list_excluded_features(data: ExperimentData, run_directory: Path) -> list[str]:
    """List the columns that are features in the stored run, but not in `data`."""
    with Database(run_directory, write=False) as database:
        plan = runs.read_plan(database)
    stored_names = {record.name: record.feature_names for record in plan.data} if plan else {}
    current = set(data.dataset.feature_names)
    # The one-hot columns of a categorical feature are stored as NAME=CATEGORY.
    columns = (
        name.partition("=")[0] for name in stored_names.get(data.name, ()) if name not in current
    )
    return [name for name in dict.fromkeys(columns) if name not in current]
