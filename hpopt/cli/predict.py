"""The `hpopt predict` command."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import click
lazy import numpy as np
lazy from sklearn.metrics import (
    mean_absolute_error,
    precision_recall_fscore_support,
    r2_score,
    root_mean_squared_error,
)

from hpopt.cli.csv_output import open_csv_output, out_option
from hpopt.cli.data_options import add_data_options
from hpopt.errors import HpoptError
from hpopt.utils.csv_output import write_csv
from hpopt.utils.text import format_list, pluralize_noun
lazy from hpopt.data.number_parsing import parse_number
lazy from hpopt.data.schema import EncodedTable
lazy from hpopt.data.streaming import Block, stream_blocks
lazy from hpopt.prediction import Model, load_model
lazy from hpopt.prediction.novelty import FALSE_POSITIVE_RATE

_MAX_NOTE_COUNT = 20
_MAX_ERROR_COUNT = 5
_PROBABILITY_DECIMALS = 8
_PROGRESS_INTERVAL_SECONDS = 5


@click.command()
@click.argument("directory", metavar="DIR")
@click.argument("data", nargs=-1, required=True)
@add_data_options("label", "labels", "format")
@out_option
@click.option("--probabilities", is_flag=True, help="Add a column with each class's probability.")
@click.option(
    "--trust",
    metavar="NAME",
    multiple=True,
    help="A class or package outside scikit-learn and hpopt that the model may import and run.",
)
def predict(
    directory: str,
    data: tuple[str, ...],
    data_options: dict[str, Any],
    out: Path | None,
    probabilities: bool,
    trust: tuple[str, ...],
) -> None:
    """Predict the labels of DATA with the model in a run's output directory.

    Writes CSV with the columns id and prediction and, for a classifier, confidence (the calibrated
    probability of the prediction) and is_novel (true for a record unlike the training data). They
    are empty for an unusable record. If DATA has labels, scores go to standard error.
    """
    model = load_model(directory, trust=trust)
    if probabilities:
        model.check_has_probabilities()
    blocks = stream_blocks(
        data, model.schema, classes=model.classes, allows_errors=True, **data_options
    )
    predictor = _BlockPredictor(model, probabilities)
    first_rows = predictor.predict_block(next(blocks))  # raises most input errors before any output
    remaining_rows = chain.from_iterable(map(predictor.predict_block, blocks))
    with open_csv_output(out) as stream:
        write_csv(stream, ["id", *predictor.columns], chain(first_rows, remaining_rows))
        if not predictor.prediction_count:
            raise HpoptError("\n".join(predictor.format_errors()))
    for line in predictor.format_summary():
        click.echo(line, err=True)


class _BlockPredictor:
    """Predict blocks of rows, and accumulate the notes, errors and scores."""

    def __init__(self, model: Model, has_probabilities: bool) -> None:
        self._model = model
        self._has_probabilities = has_probabilities
        self.columns = ["prediction", "confidence", "is_novel"] if model.classes else ["prediction"]
        self.columns += [f"probability_{name}" for name in model.classes if has_probabilities]
        self._novel_count = 0
        self.prediction_count = 0
        self._error_count = 0
        self._first_errors: list[tuple[str, str]] = []  # (id, message)
        self._notes: dict[str, None] = {}
        self._pair_counts: Counter[tuple[str, Any]] = Counter()  # of (label, prediction)
        self._last_progress_time = time.monotonic()

    def predict_block(self, block: Block) -> Iterator[list[Any]]:
        """Return the id and the cells of `columns` for each row."""
        cells = np.full((len(block.ids), len(self.columns)), "", dtype=object)
        rows = [row for row in range(len(block.ids)) if row not in block.row_errors]
        if rows:
            X = block.X[rows] if block.row_errors else block.X
            sequences = block.sequences and [block.sequences[row] for row in rows]
            results = self._model.predict_block(EncodedTable(X, sequences))
            cells[rows, 0] = predictions = results.values.tolist()
            if results.confidence is not None:
                cells[rows, 1] = results.confidence.round(_PROBABILITY_DECIMALS)
            if results.is_novel is not None:
                cells[rows, 2] = np.where(results.is_novel, "true", "false")
                self._novel_count += int(results.is_novel.sum())
            if self._has_probabilities and results.probabilities is not None:
                cells[rows, 3:] = results.probabilities.round(_PROBABILITY_DECIMALS)
            pairs = zip(block.y[rows].tolist(), predictions, strict=True)
            self._pair_counts.update(pair for pair in pairs if pair[0])
        self.prediction_count += len(rows)
        self._error_count += len(block.row_errors)
        errors = sorted(block.row_errors.items())[: _MAX_ERROR_COUNT - len(self._first_errors)]
        self._first_errors += [(block.ids[row], message) for row, message in errors]
        if len(self._notes) < _MAX_NOTE_COUNT:
            self._notes.update(dict.fromkeys(block.notes))
        if time.monotonic() - self._last_progress_time >= _PROGRESS_INTERVAL_SECONDS:
            self._last_progress_time = time.monotonic()
            click.echo(f"Predicted {pluralize_noun(self.prediction_count, 'record')}.", err=True)
        return ([row_id, *row] for row_id, row in zip(block.ids, cells.tolist(), strict=True))

    def format_errors(self) -> list[str]:
        if not self._error_count:
            return []
        ids, messages = zip(*self._first_errors, strict=True)
        count = pluralize_noun(self._error_count, "unusable record")
        return [
            f"No prediction for {count}, starting with {format_list(ids)}:",
            *(f"  {message}" for message in messages),
        ]

    def format_summary(self) -> list[str]:
        if self._model.schema.task == "regression":
            scores = _format_regression_scores(self._pair_counts)
        else:
            scores = _format_classification_scores(self._pair_counts, self._model.classes)
        return [*self._notes, *self.format_errors(), *self._format_novelty(), *scores]

    def _format_novelty(self) -> list[str]:
        if self._model.novelty_detector is None:
            return []
        line = f"Novel: {self._novel_count:,} of {pluralize_noun(self.prediction_count, 'record')}."
        if self._novel_count:
            line += (
                " They are unlike the training data, so their confidence is unreliable. "
                f"About {FALSE_POSITIVE_RATE:.0%} of ordinary records are flagged by chance."
            )
        return [line]


def _format_regression_scores(counts: Counter[tuple[str, Any]]) -> list[str]:
    """Format scores from the count of each (label, prediction)."""
    pairs = []
    for label, prediction in counts.elements():
        target = parse_number(label)
        pairs.append((parse_number(label, ",") if target is None else target, prediction))
    values = np.array(pairs, dtype=float).reshape(-1, 2)
    y_true, y_pred = values[np.isfinite(values[:, 0])].T
    if len(y_true) < 2:
        return []
    return [
        f"R² {r2_score(y_true, y_pred):.4f}, RMSE {root_mean_squared_error(y_true, y_pred):.4g}, "
        f"MAE {mean_absolute_error(y_true, y_pred):.4g} ({len(y_true)} labeled rows)"
    ]


def _format_classification_scores(
    counts: Counter[tuple[str, Any]], classes: list[str]
) -> list[str]:
    """Format scores from the count of each (label, prediction)."""
    if not counts:
        return []
    y_true, y_pred = zip(*counts, strict=True)
    unknown_labels = sorted(set(y_true) - set(classes))
    if len(unknown_labels) == len(set(y_true)):
        return [
            f"No scores: the labels {format_list(unknown_labels)} are not classes of the model."
        ]
    row_count = sum(counts.values())
    correct_count = sum(counts.get((name, name), 0) for name in classes)
    precision, recall, f1, _ = precision_recall_fscore_support(
        y_true, y_pred, sample_weight=list(counts.values()), average="macro", zero_division=0
    )
    lines = [
        f"accuracy {correct_count / row_count:.4f} ({correct_count} of {row_count} labeled rows)",
        f"macro precision {precision:.4f}, recall {recall:.4f}, F-measure {f1:.4f}",
    ]
    if unknown_labels:
        lines.append(
            f"The model has no class {format_list(unknown_labels)}, so those rows count as errors."
        )
    return lines
