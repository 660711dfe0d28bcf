"""The command line. Commands import their dependencies lazily, so that `--help` is fast."""

from collections import Counter
from functools import partial
from typing import Any

import click

from hpopt import __version__
from hpopt.cli.features import features
from hpopt.cli.init import print_schema, write_template
from hpopt.cli.predict import predict
from hpopt.cli.report import rebuild_report
from hpopt.cli.run import run_file, tune_models
from hpopt.errors import HpoptError
lazy from hpopt.cli.embedding import show_embedding_progress


def _reject_repeated_options(command: click.Command, args: list[str]) -> None:
    """Raise UsageError where click would silently keep only an option's last value."""
    parser = command.make_parser(click.Context(command, resilient_parsing=True))
    for parameter, count in Counter(parser.parse_args(list(args))[2]).items():
        is_single_valued = isinstance(parameter, click.Option) and not parameter.multiple
        if count > 1 and is_single_valued and not getattr(parameter, "is_flag", False):
            raise click.UsageError(
                f"{parameter.opts[0]} takes one value, but is given {count} times."
            )


class _CommandGroup(click.Group):
    def resolve_command(self, context: click.Context, args: list[str]) -> Any:
        name, command, command_args = super().resolve_command(context, args)
        if command is not None:
            _reject_repeated_options(command, command_args)
        return name, command, command_args

    def invoke(self, context: click.Context) -> Any:
        """Show input errors and operating system errors as messages, without a traceback."""
        try:
            return super().invoke(context)
        except HpoptError as error:
            raise click.ClickException(str(error)) from None
        except BrokenPipeError:
            raise  # click exits silently
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{prefix}{error.strerror or error}.") from None


@click.group(
    cls=_CommandGroup,
    commands=[
        tune_models,
        predict,
        run_file,
        rebuild_report,
        write_template,
        features,
        print_schema,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="hpopt")
@click.pass_context
def main(context: click.Context) -> None:
    """Tune models quickly, and estimate their score on new data.

    To begin, try: hpopt tune enzymes
    """
    if context.invoked_subcommand in ("predict", "features", "init"):
        context.with_resource(show_embedding_progress(partial(click.echo, err=True)))
