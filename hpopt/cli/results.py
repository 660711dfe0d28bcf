"""The few lines that are printed at the end of a run."""

import math
import shlex
from pathlib import Path

from hpopt.cli.console import PlainConsole, remove_control_characters
from hpopt.experiment.outputs import REPORT_FILE, get_model_path
from hpopt.report.comparison import build_comparisons
from hpopt.report.ranking import rank_methods
from hpopt.report.summary_text import describe_ranking, summarize_dataset
from hpopt.store.records import RunRecord

_MIN_RANKED_DATASETS = 3  # ranks on two add nothing to the scores


def print_results(run: RunRecord, run_directory: Path, elapsed_seconds: float | None) -> None:
    """Print the results. `elapsed_seconds` is None if an earlier command did part of the work."""
    console = PlainConsole()
    comparisons = build_comparisons(run)
    for comparison in comparisons:
        heading, *lines = summarize_dataset(comparison)
        console.print(f"\n{remove_control_characters(heading)}", style="bold", soft_wrap=True)
        for line in lines:
            console.print_line(f"  {line}")
    console.print()
    if len(comparisons) >= _MIN_RANKED_DATASETS:
        for sentence in describe_ranking(rank_methods(comparisons)):
            console.print_line(sentence)
    if elapsed_seconds is not None and (fit_count := _count_fits(run)):
        console.print_line(f"Work:    {fit_count:,} fits in {elapsed_seconds:,.1f} s")
    console.print_line(f"Report:  {run_directory / REPORT_FILE}")
    model_paths = (get_model_path(run, run_directory, data.name) for data in run.data)
    if path := next(filter(Path.exists, model_paths), None):
        console.print_line(f"Next:    hpopt predict {shlex.quote(str(path.parent))} NEW_DATA")


def _count_fits(run: RunRecord) -> int:
    """Count the (candidate, fold) pairs that have a score, and the fits of untuned models."""
    trials = (trial for search in run.searches for trial in search.trials)
    scores = (score for trial in trials for score in trial.folds.get("test_score", ()))
    untuned_count = sum(search.heldout is not None for search in run.searches if not search.trials)
    return untuned_count + sum(not math.isnan(score) for score in scores)
