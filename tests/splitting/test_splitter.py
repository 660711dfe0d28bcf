"""Each dependence between rows, with random labels, must give an accuracy near 50%."""

import zlib

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from hpopt import Dataset, NGram
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.spec import ValidationSpec
from hpopt.experiment.splits import FOLDS_VERSION, Splitter
from support.sequences import make_mutant, make_point_mutants, make_protein


def make_dataset(X, y, **fields):
    names = [f"x{index}" for index in range(X.shape[1])]
    y = y if fields.get("task") == "regression" else np.asarray(y).astype(str)
    return Dataset("data", X, y, list(map(str, range(len(y)))), names, **fields)


def make_splitter(dataset, version=FOLDS_VERSION, **validation):
    return Splitter(ExperimentData("data", dataset), ValidationSpec(**validation), 0, 1, version)


def draw_labels(rng, count, repeats):
    return np.repeat(rng.permutation(count) % 2, repeats)


def make_sequence_dataset(sequences, y, **fields):
    return make_dataset(NGram().transform(sequences), y, sequences=sequences, **fields)


def make_replicates(rng):
    X = np.repeat(rng.normal(size=(100, 10)), 3, axis=0) + rng.normal(0, 0.001, (300, 10))
    return make_dataset(X, draw_labels(rng, 100, 3))


def make_peptide_mutants(rng):
    return make_sequence_dataset(make_point_mutants(rng, 60, 9), draw_labels(rng, 60, 5))


def make_random_walk(rng):
    X = rng.normal(size=(860, 10)).cumsum(axis=0)
    return make_dataset(X, draw_labels(rng, 43, 20), times=np.arange(860.0))


def make_orthologs(rng):
    ancestor = make_protein(rng, 60)
    parents = [make_mutant(rng, ancestor, 0.8) for _ in range(30)]
    sequences = [make_mutant(rng, parent, 0.98) for parent in parents for _ in range(3)]
    return make_sequence_dataset(sequences, draw_labels(rng, 30, 3))


def compute_accuracy(dataset, folds):
    X, y = dataset.X, dataset.y
    return np.mean(
        [KNeighborsClassifier(1).fit(X[a], y[a]).score(X[b], y[b]) for a, b in folds if len(b)]
    )


@pytest.mark.parametrize(
    ("generate", "seed_count"),
    [(make_replicates, 4), (make_peptide_mutants, 3), (make_random_walk, 12), (make_orthologs, 3)],
)
def test_splitter_gives_chance_accuracy_on_random_labels(generate, seed_count):
    scores = []
    for seed in range(seed_count):
        dataset = generate(np.random.default_rng(seed))
        splitter = make_splitter(dataset)
        splits = splitter.make_splits()
        outer = [(split.train, split.test) for split in splits]
        random = [(s.train, s.test) for s in make_splitter(dataset, train_size=0.7).make_splits()]
        released = [(split.train, split.test) for split in make_splitter(dataset, 1).make_splits()]
        all_folds = [outer, splitter.make_inner_folds(splits[0]), random, released]
        scores.append([compute_accuracy(dataset, folds) for folds in all_folds])
    *current_scores, released_score = np.mean(scores, axis=0)
    assert current_scores == pytest.approx([0.5] * 3, abs=0.12)
    assert released_score > 0.9


@pytest.mark.parametrize(
    ("generate", "expected"),
    [
        (make_replicates, 1462712419),
        (make_peptide_mutants, 1463460435),
        (make_random_walk, 3016048569),
        (make_orthologs, 3903456398),
    ],
)
def test_splitter_reproduces_released_folds(generate, expected):
    """The checksums were computed by release 0.1.0."""
    splitter = make_splitter(generate(np.random.default_rng(0)), version=1)
    test_indices = [
        [split.test.tolist(), *(test.tolist() for _, test in splitter.make_inner_folds(split))]
        for split in splitter.make_splits()
    ]
    assert zlib.crc32(str(test_indices).encode()) == expected


def test_splitter_keeps_orthologs_together_in_split_family():
    groups = make_splitter(make_orthologs(np.random.default_rng(0))).groups
    assert np.ptp(groups.reshape(30, 3), axis=1).max() == 0


def test_splitter_states_identity_of_split_family():
    (caveat,) = make_splitter(make_orthologs(np.random.default_rng(0))).caveats
    assert "mostly one family" in caveat
    assert "% identity" in caveat


def test_splitter_shuffles_independent_rows_with_times():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 5)), draw_labels(rng, 200, 1)
    splitter = make_splitter(make_dataset(X, y, times=np.arange(200.0)))
    assert (
        splitter.make_splits()[1].record
        == make_splitter(make_dataset(X, y), 1).make_splits()[1].record
    )
    assert splitter.resampling_groups is None
    assert splitter.caveats == []


def test_splitter_reports_correlated_times_too_few_to_split():
    dataset = make_random_walk(np.random.default_rng(0))
    dataset.times //= 300
    (caveat,) = make_splitter(dataset).caveats
    assert "3 times cannot be divided" in caveat


@pytest.mark.parametrize("validation", [{}, {"train_size": 0.8}])
def test_splitter_trains_only_on_earlier_rows_with_time_option(validation):
    rng = np.random.default_rng(0)
    times = rng.integers(60, size=300).astype(float)
    dataset = make_dataset(rng.normal(size=(300, 3)), draw_labels(rng, 300, 1), times=times)
    splitter = make_splitter(dataset, time="date", **validation)
    splits = splitter.make_splits()[1:]
    assert len(splits) == (1 if validation else 5)
    for split in splits:
        for train, test in [(split.train, split.test), *splitter.make_inner_folds(split)]:
            assert times[train].max() < times[test].min()


def test_splitter_reports_groups_that_forward_chaining_splits():
    dataset = make_random_walk(np.random.default_rng(0))
    dataset.groups = np.arange(860) % 10
    (caveat,) = make_splitter(dataset, time="date").caveats
    assert "850 of 860 rows recur later" in caveat


def test_splitter_keeps_groups_whole_for_regression():
    rng = np.random.default_rng(0)
    groups = np.arange(200) // 4
    X, y = rng.normal(size=(200, 3)), rng.normal(size=200)
    splitter = make_splitter(make_dataset(X, y, groups=groups, task="regression"))
    for split in splitter.make_splits()[1:]:
        assert len(split.test) == 40
        assert not set(groups[split.train]) & set(groups[split.test])
    assert not any("rare" in note for note in splitter.notes)


def test_splitter_reports_near_duplicates_in_test_file():
    full = make_replicates(np.random.default_rng(0))
    is_test = (np.arange(300) >= 240) | (np.arange(300) < 30) & (np.arange(300) % 3 == 0)
    test = make_dataset(full.X[is_test], full.y[is_test])
    splitter = make_splitter(make_dataset(full.X[~is_test], full.y[~is_test], test=test))
    (caveat,) = splitter.caveats
    assert "duplicate training rows (10 of 70)" in caveat
    assert (
        sorted(np.unique(splitter.resampling_groups[230:], return_counts=True)[1])
        == [1] * 10 + [3] * 20
    )


def test_splitter_reports_homologs_in_test_file():
    rng = np.random.default_rng(0)
    sequences = [make_protein(rng, 80) for _ in range(22)]
    queries = [make_mutant(rng, sequences[index], 0.8) for index in (0, 20, 20, 21)]
    test = make_sequence_dataset(queries, [0, 1, 1, 1])
    splitter = make_splitter(make_sequence_dataset(sequences[:20], np.arange(20) % 2, test=test))
    (caveat,) = splitter.caveats
    assert "at least 40% identical to training rows (1 of 4)" in caveat
    assert (splitter.resampling_groups[20:] - 20).tolist() == [0, 1, 1, 2]
