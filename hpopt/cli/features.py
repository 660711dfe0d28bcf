"""The `hpopt features` command."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

from hpopt.cli.csv_output import open_csv_output, out_option
from hpopt.cli.data_options import add_data_options
lazy from hpopt.data.streaming import stream_features
lazy from hpopt.utils.csv_output import write_csv


@click.command()
@click.argument("data", nargs=-1, required=True)
@add_data_options(
    "features", "label", "labels", "task", "ec_level", "ignore", "keep", "groups", "format"
)
@out_option
def features(data: tuple[str, ...], data_options: dict[str, Any], out: Path | None) -> None:
    """Write the feature table of DATA as CSV, unscaled.

    The columns are id, label if DATA has labels, and the features.
    """
    has_labels, blocks = stream_features(data, **data_options)
    first_block = next(blocks)  # most errors are raised here, before any output
    for note in first_block.notes:
        click.echo(note, err=True)
    header = ["id", *(["label"] if has_labels else []), *first_block.feature_names]
    rows = (
        [row_id, label, *values] if has_labels else [row_id, *values]
        for block in chain([first_block], blocks)
        for row_id, label, values in zip(
            block.ids, block.y.tolist(), block.iter_rows(), strict=True
        )
    )
    with open_csv_output(out) as output:
        write_csv(output, header, rows)
