"""Wall time of complete commands, including interpreter startup."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from itertools import count
from pathlib import Path

from benchmarks.harness import Options, format_status, print_row, time_interleaved

QUICKSTART = Path(__file__).parents[1] / "experiments" / "quickstart.yaml"


def time_commands(options: Options) -> None:
    """Time commands from start to exit."""
    with tempfile.TemporaryDirectory() as directory:
        run_numbers = count()

        def run_command(*arguments: object, **environment: str) -> None:
            subprocess.run(
                [sys.executable, "-m", "hpopt", *map(str, arguments)],
                check=True,
                capture_output=True,
                cwd=directory,
                env=os.environ | environment,
            )

        def start_run(*arguments: object, **environment: str) -> None:
            flags = "--jobs", options.n_jobs, "--out", next(run_numbers)
            run_command(*arguments, *flags, **environment)

        run_quickstart = partial(start_run, "run", QUICKSTART)
        run_uncompiled = partial(run_quickstart, NUMBA_CACHE_DIR=f"{directory}/numba")
        # `report` and `predict` read this run, whichever cases are selected.
        run_command("run", QUICKSTART, "--jobs", options.n_jobs, "--out", "finished")
        for label, command, max_seconds in [
            ("hpopt --help", partial(run_command, "--help"), 0.3),
            ("The quickstart, compilation included", run_uncompiled, 60),
            ("The quickstart", run_quickstart, None),
            *[
                (
                    f"hpopt tune {source} --model svm",
                    partial(start_run, "tune", source, "--model", "svm"),
                    None,
                )
                for source in [path.absolute() for path in options.data_paths] or ["superfamilies"]
            ],
            ("hpopt report, on the quickstart", partial(run_command, "report", "finished"), None),
            (
                "hpopt predict, 492 proteins",
                partial(run_command, "predict", "finished/models/enzymes", "enzymes"),
                None,
            ),
        ]:
            if not options.is_selected(label):
                continue
            [(seconds, _)] = time_interleaved(command, rounds=1 if command is run_uncompiled else 5)
            status = ""
            if max_seconds is not None:
                status = format_status(f"{max_seconds:g} s", seconds < max_seconds)
            print_row(label, f"{seconds:.3g} s", "", "", status, "")
