"""The command-line options of `load_dataset`."""

import functools
from collections.abc import Callable
from typing import Any

import click
lazy import yaml


def _parse_features(context: Any, parameter: Any, texts: tuple[str, ...]) -> Any:
    if not texts:
        return None
    try:
        descriptors = [item for text in texts for item in yaml.safe_load(f"[{text.strip('[]')}]")]
    except yaml.YAMLError:
        raise click.BadParameter("expected names, or YAML such as 'ngram: {n: 2}'.") from None
    return descriptors[0] if len(descriptors) == 1 else descriptors


_OPTIONS: dict[str, dict[str, Any]] = {
    "test": {
        "metavar": "FILE",
        "multiple": True,
        "callback": lambda context, parameter, paths: (
            paths[0] if len(paths) == 1 else list(paths) or None
        ),
        "help": "Held-out data, for the final score. Repeat it for one file per class.",
    },
    "label": {
        "metavar": "NAME",
        "help": "The label column, or the key or position of the label in FASTA headers.",
    },
    "labels": {"metavar": "FILE", "help": "A separate table of ids and labels."},
    "features": {
        "metavar": "NAMES",
        "multiple": True,
        "callback": _parse_features,
        "help": "For sequences: ngram, physicochemical, composition, esm2 or alignment. Join "
        "several with commas, and give options as in 'ngram: {n: 2}'. By default ngram; the model "
        "auto uses all but esm2.",
    },
    "groups": {
        "metavar": "NAME|FILE",
        "help": "A column, or a CD-HIT or MMseqs2 cluster file, of rows to keep in one fold.",
    },
    "task": {
        "type": click.Choice(["classification", "regression"]),
        "help": "By default, regression if the label is continuous.",
    },
    "ec_level": {
        "type": click.IntRange(1, 4),
        "metavar": "1-4",
        "help": "Take the classes from EC numbers, truncated to this many fields.",
    },
    "ignore": {
        "metavar": "NAME",
        "multiple": True,
        "callback": lambda context, parameter, names: list(names) or None,
        "help": "A column to exclude. May be repeated.",
    },
    "keep": {
        "metavar": "NAME",
        "multiple": True,
        "callback": lambda context, parameter, names: list(names) or None,
        "help": "A column to use as a feature, whatever its inferred role. May be repeated.",
    },
    "format": {
        "metavar": "NAME",
        "help": "fasta, pir, csv, tsv, whitespace, xlsx, parquet, libsvm, arff or npz. By "
        "default, detected from the content.",
    },
}


def add_data_options(*names: str) -> Callable[[Callable[..., Any]], Any]:
    """Add the named options to a command, which receives them as the dict `data_options`."""

    def add_options(command: Callable[..., Any]) -> Any:
        @functools.wraps(command)
        def run_command(*args: Any, **kwargs: Any) -> Any:
            values = {name: kwargs.pop(name) for name in names}
            data_options = {name: value for name, value in values.items() if value is not None}
            return command(*args, data_options=data_options, **kwargs)

        for name in reversed(names):
            click.option(f"--{name.replace('_', '-')}", name, **_OPTIONS[name])(run_command)
        return run_command

    return add_options


add_all_data_options = add_data_options(*_OPTIONS)
