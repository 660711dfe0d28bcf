"""The validation protocol: an experiment's outer splits, inner folds and groups."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from hpopt.errors import HpoptError
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.spec import ValidationSpec
from hpopt.splitting.folds import (
    Indices,
    describe_rare_classes,
    find_duplicate_groups,
    make_random_split,
    make_stratified_folds,
    merge_groups,
)
from hpopt.splitting.near_duplicates import find_near_duplicate_groups
from hpopt.store.records import SplitRecord, ValidationProtocol
from hpopt.utils.text import pluralize_noun
lazy from hpopt.proteins.homology import HomologyIndex
lazy from hpopt.splitting.time_series import (
    assign_time_blocks,
    estimate_dependence_range,
    is_unindexed_series,
    make_time_folds,
    make_time_split,
)

FOLDS_VERSION = 2
"""Stored with each run, which must resume on the same folds. Version 1 is release 0.1.0."""

_RESAMPLING_BLOCK_COUNT = 20
_CACHED_SPLIT_COUNT = 8
_NO_INDICES = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Split:
    record: SplitRecord
    train: np.ndarray
    test: np.ndarray
    seed: int
    """The seed of every model and tuner on this split."""


class Splitter:
    """Makes the splits of one data set, keeping dependent rows on one side of each.

    The pool is the rows that are split: all of them, except a test file that is held out.

    Attributes
    ----------
    notes : list of str
        How the folds were made.
    groups : ndarray of shape (pool size,), or None
        Rows with equal values share a fold. None if all rows are independent.
    """

    def __init__(
        self,
        data: ExperimentData,
        validation: ValidationSpec,
        seed: int,
        n_jobs: int,
        folds_version: int = FOLDS_VERSION,
    ) -> None:
        self._data = data
        self._validation = validation
        self._seed = seed
        self._is_format_1 = folds_version == 1
        self._is_forward = validation.time is not None
        self._is_classification = data.dataset.task == "classification"
        self.protocol = get_protocol(data, validation)
        pool_size = len(data.y) if self.protocol == "random splits" else len(data.dataset.y)
        self._pool = np.arange(pool_size)
        self._test_file = np.arange(pool_size, len(data.y))
        self.notes: list[str] = []
        self._pool_caveats: list[str] = []
        self._has_families = False
        self._homology_index = None
        if data.sequences is not None and validation.identity is not None:
            self._homology_index = HomologyIndex(data.sequences, n_jobs=n_jobs)
        self.make_inner_folds = lru_cache(_CACHED_SPLIT_COUNT)(self._make_inner_folds)
        self.groups = self._find_groups()
        self._gap = 0  # training rows to omit on each side of a test period
        self._times = self._select_times()
        if self._is_classification and (
            note := describe_rare_classes(data.y[self._pool], self.groups, validation.folds)
        ):
            self.notes.append(note)

    def make_splits(self) -> list[Split]:
        splits = []
        for number, (repeat, fold, train, test) in enumerate(self._iter_partitions()):
            nearest = None
            if self._homology_index is not None and len(test):
                identities = self._homology_index.compute_nearest_identities(test, train)
                nearest = identities.round(4).tolist()
            record = SplitRecord(
                self._data.name, number, repeat, len(train), test.tolist(), number == 0, nearest
            )
            splits.append(Split(record, train, test, self._derive_seed(repeat, fold)))
        return splits

    def _make_inner_folds(self, split: Split) -> list[tuple[Indices, Indices]]:
        return self._make_folds(split.train, self._validation.folds, split.seed)

    @property
    def time_order(self) -> Literal["forward", "periods"] | None:
        if self._times is None:
            return None
        return "forward" if self._is_forward else "periods"

    @cached_property
    def caveats(self) -> list[str]:
        """Sentences on the remaining dependence between training and test rows."""
        test, train = self._test_file, self._pool
        if len(test) == 0:
            return self._pool_caveats
        counts = {
            "share a group with": _count_shared(self._data.groups, test, train),
            "duplicate": _count_shared(self._all_duplicate_groups, test, train),
        }
        if self._homology_index is not None and (identity := self._validation.identity):
            identities = self._homology_index.compute_nearest_identities(test, train)
            counts[f"are at least {identity * 100:g}% identical to"] = int(
                np.sum(identities >= identity)
            )
        if self._times is not None and (test_times := self._data.parts[1].times) is not None:
            in_period = (test_times >= self._times.min()) & (test_times <= self._times.max())
            counts["are from the same period as"] = int(in_period.sum())
        clauses = [
            f"some test rows {relation} training rows ({count:,} of {len(test):,})."
            for relation, count in sorted(counts.items(), key=lambda item: -item[1])
            if count
        ]
        if not clauses:
            return self._pool_caveats
        overlap = "The score is optimistic for unrelated data: " + " Also, ".join(clauses)
        return [overlap, *self._pool_caveats]

    @cached_property
    def resampling_groups(self) -> Indices | None:
        """Each row's resampling unit for intervals and tests, or None if all are independent."""
        test = self._test_file
        pool_groups = _assign_resampling_blocks(self._times, self.groups, len(self._pool))
        test_groups = _NO_INDICES
        if len(test):
            duplicates = self._all_duplicate_groups
            data_groups = self._data.groups
            homologs = None
            if self._homology_index is not None and (identity := self._validation.identity):
                labels = self._data.y[test] if self._has_families else None
                homologs = self._homology_index.cluster_samples(test, labels, identity)
            merged = merge_groups(
                None if duplicates is None else duplicates[test],
                None if data_groups is None else data_groups[test],
                None if homologs is None else homologs.groups,
            )
            times = None if self._times is None else self._data.parts[1].times
            test_groups = _assign_resampling_blocks(times, merged, len(test))
        groups = np.concatenate([pool_groups, pool_groups.max() + 1 + test_groups])
        return groups if len(np.unique(groups)) < len(groups) else None

    def _iter_partitions(self) -> Iterator[tuple[int, int, Indices, Indices]]:
        """Yield (repeat, fold, train, test). The first partition trains on the whole pool."""
        validation = self._validation
        pool = self._pool
        if self.protocol in ("test set", "none"):
            yield from ((repeat, 0, pool, self._test_file) for repeat in range(validation.repeats))
            return
        yield 0, 0, pool, _NO_INDICES
        for repeat in range(validation.repeats):
            seed = self._derive_seed(repeat)
            if size := validation.train_size:
                parts = [self._make_split(round(size * len(pool) if size < 1 else size), seed)]
            else:
                parts = self._make_folds(pool, validation.outer_folds or 0, seed)
            yield from ((repeat, fold, *part) for fold, part in enumerate(parts, start=1))

    def _make_folds(
        self, indices: Indices, n_folds: int, seed: int
    ) -> list[tuple[Indices, Indices]]:
        groups = None if self.groups is None else self.groups[indices]
        if self._times is None:
            folds = make_stratified_folds(self._data.strata[indices], groups, n_folds, seed)
        else:
            folds = make_time_folds(
                self._times[indices], groups, n_folds, self._is_forward, self._gap
            )
        return [(indices[train], indices[test]) for train, test in folds]

    def _make_split(self, n_train: int, seed: int) -> tuple[Indices, Indices]:
        if self._times is None:
            return make_random_split(self._data.strata[self._pool], self.groups, n_train, seed)
        return make_time_split(self._times, self.groups, n_train, self._is_forward, seed, self._gap)

    def _derive_seed(self, *path: int) -> int:
        return int(np.random.SeedSequence(self._seed, spawn_key=path).generate_state(1)[0] >> 1)

    def _find_groups(self) -> np.ndarray | None:
        """Merge the data's own groups, the homology clusters and the duplicates in the pool."""
        data = self._data
        pool = self._pool
        groups = None
        if data.groups is not None:
            groups = data.groups[pool]
            self.notes.append(f"Each of the {len(set(groups)):,} groups stays in one fold.")
        needs_clusters = groups is None or data.dataset.has_inferred_groups
        if self._homology_index is not None and needs_clusters:
            clusters, (summary, *family_notes) = self._homology_index.cluster_samples(
                pool,
                data.y[pool] if self._is_classification else None,
                self._validation.identity or 1,
                as_released=self._is_format_1,
            )
            groups = clusters if groups is None else merge_groups(groups, clusters)
            self.notes.append(summary)
            self._pool_caveats += family_notes
            self._has_families = bool(family_notes)
        duplicates = self._find_duplicates(len(pool))
        if self._is_format_1 and self._all_duplicate_groups is not None:
            duplicates = self._all_duplicate_groups[pool]  # also renumbers the groups
        if duplicates is None:
            return groups
        if count := len(pool) - len(set(duplicates)):
            self.notes.append(f"Duplicate and near-duplicate rows share a fold ({count:,} found).")
        return merge_groups(groups, duplicates)

    def _find_duplicates(self, n_samples: int) -> Indices | None:
        """Group the duplicates among the first `n_samples` rows."""
        X = self._data.X[:n_samples]
        if self._is_format_1 or self._data.sequences is not None:  # clusters cover sequences
            return find_duplicate_groups(X)
        return find_near_duplicate_groups(X, self._data.strata[:n_samples])

    @cached_property
    def _all_duplicate_groups(self) -> Indices | None:
        return self._find_duplicates(len(self._data.y))

    def _select_times(self) -> np.ndarray | None:
        """Return the pool's times if the folds must be periods, or None to shuffle them."""
        data = self._data
        validation = self._validation
        parts = data.parts if len(self._test_file) == 0 else data.parts[:1]
        columns = [part.times for part in parts if part.times is not None]
        if len(columns) < len(parts) or self._is_format_1:
            if self._is_forward:
                raise HpoptError(f"validation.time: {data.name} has no column {validation.time!r}.")
            self._report_unindexed_series()
            return None
        times = np.concatenate(columns)
        if self._is_forward:
            self.notes.append(f"Each fold trains only on rows with an earlier {validation.time!r}.")
            self._report_recurring_groups(times)
            return times
        X, y = data.X[: len(times)], data.y[: len(times)]
        self._gap = estimate_dependence_range(X, y, times, self.groups, not self._is_classification)
        if self._gap == 0:
            return None
        time_count = len(np.unique(times))
        if time_count < 2 * max(validation.folds, validation.outer_folds or 0):
            self._pool_caveats.append(
                "The score applies only to these times. Rows with similar times are correlated, "
                f"but {pluralize_noun(time_count, 'time')} cannot be divided into folds. To test "
                "on other times, give the time column as `groups`, with fewer folds."
            )
            return None
        self.notes.append("Rows with similar times are correlated, so each fold is one period.")
        return times

    def _report_unindexed_series(self) -> None:
        X, y = self._data.X[: len(self._pool)], self._data.y[self._pool]
        if is_unindexed_series(X, y, self.groups, not self._is_classification):
            self._pool_caveats.append(
                "The score is too high if the rows are a time series. Consecutive rows are "
                "correlated, but no time column was found, so the folds are shuffled. Set "
                "`validation: {time: COLUMN}` (--time), or name the time column `time`."
            )

    def _report_recurring_groups(self, times: np.ndarray) -> None:
        if self.groups is None:
            return
        groups = merge_groups(self.groups)
        first_times = np.full(groups.max() + 1, np.inf)
        np.minimum.at(first_times, groups, times)
        if count := np.sum(times > first_times[groups]):
            self._pool_caveats.append(
                "The score applies to later rows of known groups. Folds in time order split "
                f"groups and duplicates ({count:,} of {len(times):,} rows recur later)."
            )


def get_protocol(data: ExperimentData, validation: ValidationSpec) -> ValidationProtocol:
    if validation.train_size:
        return "random splits"
    if data.dataset.test is not None:
        return "test set"
    return "outer folds" if validation.outer_folds else "none"


def count_splits(
    data: ExperimentData, validation: ValidationSpec, max_repeats: int | None = None
) -> int:
    protocol = get_protocol(data, validation)
    per_repeat = (validation.outer_folds or 1) if protocol == "outer folds" else 1
    repeats = min(validation.repeats, max_repeats or validation.repeats)
    return repeats * per_repeat + (protocol in ("outer folds", "random splits"))


def _count_shared(groups: np.ndarray | None, test: Indices, train: Indices) -> int:
    return 0 if groups is None else int(np.isin(groups[test], groups[train]).sum())


def _assign_resampling_blocks(
    times: np.ndarray | None, groups: np.ndarray | None, n_samples: int
) -> Indices:
    if times is not None:
        return assign_time_blocks(times, groups, _RESAMPLING_BLOCK_COUNT)
    return np.arange(n_samples) if groups is None else merge_groups(groups)
