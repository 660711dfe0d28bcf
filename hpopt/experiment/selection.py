"""Model selection: which result of a run is saved and gives the headline score."""

import math
from dataclasses import replace

from hpopt.store.records import RunRecord, SearchRecord


def select_search(run: RunRecord, data_name: str) -> SearchRecord | None:
    """Return the successful search with the best tuning score on the final split.

    Held-out scores are not used, because selecting by them would inflate them. A tie goes to the
    first search.
    """
    final_split = next(s.number for s in run.splits if s.data == data_name and s.is_final)
    candidates = [
        search
        for search in run.searches
        if search.data == data_name and search.split == final_split and not search.error
    ]
    return min(candidates, key=_compute_loss, default=None)


def _compute_loss(search: SearchRecord) -> float:
    score = search.tuning_score
    return -score if score is not None and math.isfinite(score) else math.inf


def mark_chosen_results(run: RunRecord) -> RunRecord:
    """Return `run` with `chosen` set for each data set that has a successful search."""
    searches = filter(None, (select_search(run, data.name) for data in run.data))
    return replace(run, chosen={search.data: (search.model, search.tuner) for search in searches})
