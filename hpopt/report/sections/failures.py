"""Failed and unconverged trials, and failed searches."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from hpopt.report.comparison import Comparison
from hpopt.report.table import Column, Table
from hpopt.utils.text import format_count

_MAX_SEARCH_ERRORS = 3


def build_section(comparison: Comparison) -> Iterator[Table]:
    trial_rows: list[list[Any]] = []
    search_rows: list[list[Any]] = []
    for result in comparison.results:
        trials = result.trials
        errors = Counter(trial.error for trial in trials if trial.error is not None)
        unconverged_count = sum(not trial.converged for trial in trials)
        if errors or unconverged_count:
            error = errors.most_common(1)[0][0] if errors else None
            trial_rows.append([result.label, len(trials), errors.total(), unconverged_count, error])
        errors = Counter(search.error for search in result.searches if search.error)
        for error, count in errors.most_common(_MAX_SEARCH_ERRORS):
            search_rows.append([result.label, count, error])
    if trial_rows:
        counts = [Column(name, format_count) for name in ("Trials", "Failed", "Unconverged")]
        columns = [Column("Result"), *counts, Column("Most frequent error")]
        caption = "A failed trial ranks last. An unconverged trial keeps its score."
        yield Table("failed-trials", "Failed and unconverged trials", caption, columns, trial_rows)
    if search_rows:
        columns = [Column("Result"), Column("Searches", format_count), Column("Error")]
        caption = "Their splits are missing from that result's mean, which may bias it upward."
        yield Table("failed-searches", "Failed searches", caption, columns, search_rows)
