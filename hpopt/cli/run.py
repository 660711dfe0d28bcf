"""`hpopt run` and `hpopt tune`, which read an experiment from a file or from options."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from hpopt.cli.data_options import add_all_data_options
lazy from hpopt.cli.execution import execute_experiment
lazy from hpopt.experiment.errors import KeyPath
lazy from hpopt.experiment.loading import make_experiment, read_experiment
lazy from hpopt.experiment.spec import DEFAULT_MODEL

_OPTIONS_BY_KEY = {
    "class_weight": "--class-weight",
    "models": "--model",
    "tuners": "--tuner",
    "evaluations": "--evaluations",
    "folds": "--folds",
    "outer_folds": "--folds",
    "time": "--time",
    "scoring": "--scoring",
    "seed": "--seed",
}


def _add_runtime_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.option(
            "--out",
            "output_directory",
            type=click.Path(file_okay=False, path_type=Path),
            metavar="DIR",
            help="The run directory.  [default: results/NAME]",
        ),
        click.option("--jobs", default=-1, metavar="N", help="Workers.  [default: one per core]"),
        click.option(
            "--memory", metavar="SIZE", help="A limit, such as 4GiB.  [default: 75% of available]"
        ),
        click.option(
            "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
        ),
        click.option(
            "--seconds",
            type=float,
            metavar="N",
            help="A time limit for the whole command. Repeat with a larger one to continue.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command("run")
@click.argument(
    "path", metavar="EXPERIMENT", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@_add_runtime_options
def run_file(path: Path, **runtime_options: Any) -> None:
    """Run a YAML experiment, or resume or extend its stored run."""
    start_time = time.monotonic()
    execute_experiment(read_experiment(path), start_time=start_time, **runtime_options)


def _get_option_name(key_path: KeyPath) -> str:
    """Return the option of `tune` that sets the value at `key_path`, or "" if there is none."""
    return next((option for key, option in _OPTIONS_BY_KEY.items() if key in key_path), "")


@click.command("tune")
@click.argument("sources", metavar="DATA...", nargs=-1, required=True)
@add_all_data_options
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="NAME",
    help="auto, another built-in model such as svm, elm, linear, boosting or best-hit, or an "
    "estimator's import path. Repeat it to compare several.  [default: auto]",
)
@click.option(
    "--tuner",
    "tuners",
    multiple=True,
    metavar="NAME",
    help="auto, gp, grid, ga, pso, random, zoom, tpe or ga-pso. Repeatable.  [default: auto]",
)
@click.option("--evaluations", type=int, metavar="N", help="The limit on candidates per search.")
@click.option("--folds", type=int, metavar="N", help="Inner and outer folds.  [default: 5]")
@click.option(
    "--time", "time_column", metavar="NAME", help="A column of dates: test only on later rows."
)
@click.option("--scoring", metavar="NAME", help="A scikit-learn scorer.  [default: accuracy or r2]")
@click.option(
    "--class-weight",
    type=click.Choice(["balanced"]),
    help="Weight each class inversely to its frequency.",
)
@click.option("--seed", type=int, metavar="N", help="For the folds and the tuners.  [default: 0]")
@_add_runtime_options
def tune_models(
    sources: tuple[str, ...],
    data_options: dict[str, Any],
    models: tuple[str, ...],
    tuners: tuple[str, ...],
    evaluations: int | None,
    folds: int | None,
    time_column: str | None,
    scoring: str | None,
    class_weight: str | None,
    seed: int | None,
    **runtime_options: Any,
) -> None:
    """Tune a model on labeled data, and save it with a report.

    DATA is a file, one file per class, or a bundled set: enzymes or superfamilies.
    """
    start_time = time.monotonic()
    model_entries: list[Any] = list(models)
    if class_weight:
        names = models or [DEFAULT_MODEL]
        model_entries = [{name: {"class_weight": class_weight}} for name in names]
    fold_counts: dict[str, Any] = {} if folds is None else {"folds": folds, "outer_folds": folds}
    content = {
        "name": Path(Path(sources[0]).name.removesuffix(".gz")).stem or None,
        "data": {"train": sources[0] if len(sources) == 1 else list(sources), **data_options},
        "models": model_entries or None,
        "tuners": list(tuners) or None,
        "budget": {"evaluations": evaluations},
        "validation": {"time": time_column} | fold_counts,
        "scoring": scoring,
        "seed": seed,
    }
    experiment = make_experiment(content, Path(), _get_option_name)
    execute_experiment(experiment, start_time=start_time, **runtime_options)
