"""Reading and writing an experiment's records in its database."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hpopt.errors import HpoptError
from hpopt.store.database import Database
from hpopt.store.record_codec import decode_record, encode_record, read_records
from hpopt.store.records import BaselineRecord, RunRecord, SearchRecord
from hpopt.store.trial_storage import load_trials
from hpopt.utils.json_conversion import to_json

type SearchKey = tuple[str, int, str, str]
"""The data set's name, the split's index, the model's name and the tuner's name."""


def load_run(directory: Path) -> RunRecord:
    """Load the finished part of a run, which may still be in progress."""
    with Database(directory, write=False) as database:
        return read_run(database)


def read_run(database: Database) -> RunRecord:
    plan = read_plan(database)
    if plan is None:
        raise HpoptError(
            f"{database.directory} contains no experiment: the run is still starting, or this is "
            "the store of a SearchCV."
        )
    searches = read_records(database, SearchRecord, "SELECT * FROM searches ORDER BY search")
    baselines = read_baselines(database, plan)
    # The store keeps the results of models and tuners that the current experiment omits.
    model_names = {model.name for model in plan.models}
    tuner_names = {tuner.name for tuner in plan.tuners}
    for number, (_, _, model_name, tuner_name) in enumerate(read_search_keys(database)):
        if model_name not in model_names or tuner_name not in tuner_names:
            searches.pop(number, None)
    with database.translate_decoding_errors("a record"):
        run = replace(
            plan,
            searches=[
                replace(search, trials=list(load_trials(database, number).values()))
                for number, search in searches.items()
            ],
            baselines=baselines,
        )
        _check_references(run)
    return replace(run, searches=_sort_searches(run))


def _sort_searches(run: RunRecord) -> list[SearchRecord]:
    """Restore the experiment's order, which differs from the stored one in an extended run."""
    data_ranks = {data.name: rank for rank, data in enumerate(run.data)}
    model_ranks = {model.name: rank for rank, model in enumerate(run.models)}
    tuner_ranks = {tuner.name: rank for rank, tuner in enumerate(run.tuners)}
    return sorted(
        run.searches,
        key=lambda s: (data_ranks[s.data], s.split, model_ranks[s.model], tuner_ranks[s.tuner]),
    )


def read_baselines(database: Database, plan: RunRecord) -> list[BaselineRecord]:
    """Return the stored baselines, except those of models that `plan` omits."""
    model_names = {None, *(model.name for model in plan.models)}
    records = read_records(database, BaselineRecord, "SELECT * FROM baselines ORDER BY baseline")
    return [record for record in records.values() if record.model in model_names]


def read_plan(database: Database) -> RunRecord | None:
    stored = database.get_metadata("plan")
    with database.translate_decoding_errors("the entry 'plan'"):
        return None if stored is None else decode_record(RunRecord, stored)


def _check_references(run: RunRecord) -> None:
    """Raise ValueError if a record refers to a row, class, split or variant that does not exist."""
    datasets = {dataset.name: dataset for dataset in run.data}
    splits = {(split.data, split.number): split for split in run.splits}
    for dataset in run.data:
        _check_indices(dataset.class_indices, len(dataset.classes), "class")
    for split in run.splits:
        dataset = datasets[split.data]
        _check_indices(split.test_indices, len(dataset.class_indices or dataset.targets), "row")
    results: list[SearchRecord | BaselineRecord] = [*run.searches, *run.baselines]
    for result in results:
        test_count = len(splits[result.data, result.split].test_indices)
        if result.heldout is not None and result.heldout.predicted:
            _check_indices(result.heldout.predicted, len(datasets[result.data].classes), "class")
            if len(result.heldout.predicted) != test_count:
                raise ValueError(f"expected {test_count} predictions for split {result.split}")
    unknown = {search.model for search in run.searches} - {model.name for model in run.models}
    unknown |= {search.tuner for search in run.searches} - {tuner.name for tuner in run.tuners}
    if unknown:
        raise ValueError(f"unknown model or tuner {min(unknown)!r}")


def _check_indices(indices: list[int] | list[float], count: int, noun: str) -> None:
    """Check that `indices` are below `count`. A count of 0 means that none was recorded."""
    if count and indices and not 0 <= min(indices) <= max(indices) < count:
        raise ValueError(f"a {noun} index is outside 0 to {count - 1}")


def write_plan(database: Database, plan: RunRecord) -> RunRecord:
    """Store and return a run without searches and baselines. Its splits must not have changed."""
    stored = read_plan(database) or plan
    if [split.test_indices for split in stored.splits] != [
        split.test_indices for split in plan.splits
    ]:
        raise HpoptError(
            f"Cannot resume the run in {database.directory}: its folds differ, probably because a "
            "library changed. Use another output directory, or delete this one."
        )
    # Stored results keep the library versions that produced them.
    versions = dict(stored.versions)
    for name, version in plan.versions.items():
        if version not in versions.setdefault(name, version).split(", "):
            versions[name] += f", {version}"
    plan = replace(plan, versions=versions, searches=[], baselines=[])
    database.set_metadata("plan", encode_record(plan))
    return plan


def read_search_keys(database: Database) -> list[SearchKey]:
    """Return the key of each search, by its number. Format 1 has none."""
    stored = database.get_metadata("search_keys") or []
    with database.translate_decoding_errors("the entry 'search_keys'"):
        return [(data, split, model, tuner) for data, split, model, tuner in stored]


def write_search_keys(database: Database, keys: list[SearchKey]) -> None:
    database.set_metadata("search_keys", keys)


def reopen_searches(database: Database, numbers: Iterable[int]) -> None:
    """Mark these searches as unfinished. Their trials are kept."""
    database.write("DELETE FROM searches WHERE search = ?", [(number,) for number in numbers])


def count_trials(database: Database, number: int) -> int:
    return database.read("SELECT count(*) FROM trials WHERE search = ?", number)[0][0]


def write_search(database: Database, number: int, search: SearchRecord) -> None:
    """Store a finished search without its trials, which `TrialStorage` has stored."""
    text = to_json(encode_record(replace(search, trials=[])))
    database.write("INSERT INTO searches VALUES (?, ?)", [(number, text)])


def write_baseline(database: Database, baseline: BaselineRecord) -> None:
    text = to_json(encode_record(baseline))
    database.write("INSERT INTO baselines VALUES (NULL, ?)", [(text,)])


def get_finished_searches(database: Database) -> set[int]:
    return {number for (number,) in database.read("SELECT search FROM searches")}


def get_finished_baselines(database: Database) -> set[tuple[str, int, str | None]]:
    """Return the data set, split index, and model or method of each stored baseline."""
    baselines = read_records(database, BaselineRecord, "SELECT * FROM baselines").values()
    return {(record.data, record.split, record.model or record.method) for record in baselines}
