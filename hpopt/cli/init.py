"""`hpopt init` and `hpopt schema`, which help with writing an experiment."""

import json
import shlex
from pathlib import Path
from typing import Any

import click

from hpopt.cli.data_options import add_all_data_options
from hpopt.errors import HpoptError
lazy from hpopt.cli.console import remove_control_characters
lazy from hpopt.experiment.data import ExperimentData
lazy from hpopt.experiment.loading import make_experiment
lazy from hpopt.experiment.paths import make_paths_relative
lazy from hpopt.experiment.spec import ExperimentSpec
lazy from hpopt.experiment.template import render_template
lazy from hpopt.utils.files import write_text
lazy from hpopt.utils.text import make_slug


@click.command("init")
@click.argument("sources", metavar="DATA...", nargs=-1, required=True)
@add_all_data_options
@click.option(
    "--out",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write.  [default: NAME.yaml]",
)
def write_template(
    sources: tuple[str, ...], data_options: dict[str, Any], output_path: Path | None
) -> None:
    """Write a short, commented experiment for a data set."""
    data_section = {"train": sources[0] if len(sources) == 1 else list(sources), **data_options}
    (data_spec,) = make_experiment({"data": data_section}, Path()).spec.data
    data = ExperimentData.load(data_spec)
    path = output_path or Path(f"{make_slug(data.name)}.yaml")
    if path.exists():
        raise HpoptError(f"{path} already exists. Choose another file with --out.")
    write_text(path, render_template(make_paths_relative(data_spec, path.parent), data.dataset))
    for note in data.dataset.notes:
        click.echo(remove_control_characters(note), err=True)
    click.echo(f"Wrote {path}. Edit it, then: hpopt run {shlex.quote(str(path))}")


@click.command("schema")
def print_schema() -> None:
    """Print the JSON Schema of experiment files, for editors."""
    click.echo(json.dumps(ExperimentSpec.model_json_schema(), indent=1))
