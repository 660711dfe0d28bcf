"""The CSV files of a run directory: one row per trial, and one per held-out prediction."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hpopt.store.records import DataRecord, RunRecord
from hpopt.trials import TrialState
from hpopt.utils.csv_output import write_csv
from hpopt.utils.files import write_atomically

_TRIAL_COLUMNS = (
    *("data", "model", "tuner", "split", "trial", "score", "seconds", "converged", "error"),
    *("state", "fit_path"),
)
_PREDICTION_COLUMNS = ("data", "id", "split", "label", "prediction")


def write_trials(run: RunRecord, path: Path) -> None:
    trials = (trial for search in run.searches for trial in search.trials)
    param_names = list(dict.fromkeys(name for trial in trials for name in trial.params))
    rows = (
        [
            *(search.data, search.model, search.tuner, search.split, number),
            trial.score if trial.state is TrialState.COMPLETE else "",
            *(round(trial.seconds, 6), trial.converged, trial.error or ""),
            *(trial.state.value, trial.fit_path or ""),
            *(_format_cell(trial.params.get(name, "")) for name in param_names),
        ]
        for search in run.searches
        for number, trial in enumerate(search.trials)
    )
    param_columns = [f"param_{name}" if name in _TRIAL_COLUMNS else name for name in param_names]
    _write_table(path, [*_TRIAL_COLUMNS, *param_columns], rows)


def write_predictions(run: RunRecord, path: Path) -> None:
    """Write the held-out predictions of each data set's chosen result, in the data's row order."""
    rows = [row for data in run.data for row in _list_predictions(run, data)]
    header = list(dict.fromkeys([*_PREDICTION_COLUMNS, *(name for row in rows for name in row)]))
    _write_table(path, header, ([row.get(name, "") for name in header] for row in rows))


def _list_predictions(run: RunRecord, data: DataRecord) -> Iterator[dict[str, Any]]:
    def get_label(target: Any) -> Any:
        return data.classes[target] if data.classes else target

    test_indices = {s.number: s.test_indices for s in run.splits if s.data == data.name}
    results = {
        search.split: search.heldout
        for search in run.searches
        if search.heldout and search.heldout.predicted
        if search.data == data.name and (search.model, search.tuner) == run.chosen.get(data.name)
    }
    positions = sorted(
        (sample_index, split_index, offset)
        for split_index in results
        for offset, sample_index in enumerate(test_indices[split_index])
    )
    for sample_index, split_index, offset in positions:
        result = results[split_index]
        values = [
            data.name,
            data.ids[sample_index] if data.ids else sample_index + 1,
            split_index,
            get_label((data.targets or data.class_indices)[sample_index]),
            get_label(result.predicted[offset]),
        ]
        row = dict(zip(_PREDICTION_COLUMNS, values, strict=True))
        if class_scores := result.probabilities or result.decision_values:
            prefix = "probability" if result.probabilities else "decision"
            names = (f"{prefix}_{name}" for name in data.classes)
            row.update(zip(names, class_scores[offset], strict=True))
        yield row


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    with (
        write_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as stream,
    ):
        write_csv(stream, header, rows)


def _format_cell(value: object) -> object:
    return value if isinstance(value, str | int | float) else json.dumps(value)
