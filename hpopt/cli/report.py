"""`hpopt report`."""

from pathlib import Path

import click

lazy from hpopt.experiment.outputs import REPORT_FILE, write_outputs
lazy from hpopt.experiment.selection import mark_chosen_results
lazy from hpopt.store.runs import load_run


@click.command("report")
@click.argument(
    "run_directory", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
def rebuild_report(run_directory: Path) -> None:
    """Write a run's report again from its directory, even while it is running."""
    write_outputs(mark_chosen_results(load_run(run_directory)), run_directory)
    click.echo(run_directory / REPORT_FILE)
