"""The destination of a command's CSV output."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from hpopt.utils.files import write_atomically

out_option = click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the CSV to this file instead of standard output.",
)


@contextmanager
def open_csv_output(path: Path | None) -> Iterator[TextIO]:
    """Open `path` atomically, or else standard output, as UTF-8. A broken pipe exits with 0."""
    if path is not None:
        with (
            write_atomically(path) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as stream,
        ):
            yield stream
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        yield sys.stdout
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes again as it exits, which would raise the error again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise click.exceptions.Exit(0) from None
