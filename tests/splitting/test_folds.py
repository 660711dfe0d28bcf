import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import StratifiedGroupKFold

from hpopt.errors import HpoptError
from hpopt.splitting.folds import (
    describe_rare_classes,
    find_duplicate_groups,
    make_random_split,
    make_stratified_folds,
    merge_groups,
)


def count_classes(y, folds):
    return np.array([np.bincount(y[test], minlength=y.max() + 1) for _, test in folds])


def make_grouped_labels(rng, n_groups):
    """Return labels and groups. Groups vary in size, and each has one dominant class."""
    groups = np.repeat(np.arange(n_groups), rng.geometric(0.25, n_groups))
    y = rng.choice(4, n_groups, p=[0.55, 0.3, 0.1, 0.05])[groups]
    return np.where(rng.random(len(y)) < 0.05, 0, y), groups


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix, sparse.csr_array])
def test_find_duplicate_groups_joins_equal_rows(container):
    X = np.array([[1, np.nan], [0, 2], [1, -np.nan], [-0.0, 2], [2, 0], [1, 0]])
    assert find_duplicate_groups(container(X)).tolist() == [0, 1, 0, 1, 2, 3]
    assert find_duplicate_groups(container(X[2:])) is None


def test_find_duplicate_groups_ignores_explicit_zeros():
    X = sparse.csr_array(([1.0, 0.0, 1.0], [0, 1, 0], [0, 2, 3]), shape=(2, 2))
    assert find_duplicate_groups(X).tolist() == [0, 0]
    assert X.nnz == 3


def test_merge_groups_is_transitive():
    assert merge_groups(None, None) is None
    merged = merge_groups(["a", "a", "b", "c", "d"], None, [0, 1, 1, 2, 3])
    assert merged.tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize("seed", range(20))
def test_make_stratified_folds_balances_ungrouped_samples(seed):
    rng = np.random.default_rng(seed)
    y = rng.geometric(0.3, rng.integers(10, 200))
    counts = count_classes(y, make_stratified_folds(y, None, int(rng.integers(2, 11)), seed))
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


@pytest.mark.parametrize("seed", range(30))
def test_make_stratified_folds_partitions_whole_groups(seed):
    y, groups = make_grouped_labels(np.random.default_rng(seed), n_groups=5 + seed)
    folds = make_stratified_folds(y, groups, 5, seed)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(y)))
    for train, test in folds:
        assert len(test) > 0
        assert len(train) + len(test) == len(y)
        assert not set(groups[train]) & set(groups[test])


def test_make_stratified_folds_is_as_balanced_as_scikit_learn():
    imbalance = peer_imbalance = 0
    for seed in range(5):
        y, groups = make_grouped_labels(np.random.default_rng(seed), n_groups=150)
        imbalance += count_classes(y, make_stratified_folds(y, groups, 5, seed)).std(axis=0).sum()
        peer_imbalance += (
            count_classes(y, StratifiedGroupKFold(5).split(y, y, groups)).std(axis=0).sum()
        )
    assert imbalance <= peer_imbalance


def test_make_stratified_folds_is_determined_by_seed():
    y, groups = make_grouped_labels(np.random.default_rng(0), n_groups=50)
    first, again, other = (make_stratified_folds(y, groups, 5, s)[0][1].tolist() for s in (1, 1, 2))
    assert first == again != other


def test_make_stratified_folds_rejects_too_few_groups():
    with pytest.raises(HpoptError, match=r"5 folds need at least 5 groups.* got 2"):
        make_stratified_folds([0, 1] * 5, [0] * 5 + [1] * 5, 5, 0)


@pytest.mark.parametrize("n_train", [10, 50, 70, 99])
def test_make_random_split_is_stratified_with_requested_size(n_train):
    y = np.repeat([0, 1, 2], [68, 30, 2])
    train, test = make_random_split(y, None, n_train, 0)
    assert sorted([*train, *test]) == list(range(100))
    assert len(train) == n_train
    assert set(y[train]) == {0, 1, 2}
    assert np.abs(np.bincount(y[train]) - np.bincount(y) * n_train / 100).max() <= 1


@pytest.mark.parametrize("seed", range(10))
def test_make_random_split_keeps_groups_whole(seed):
    y, groups = make_grouped_labels(np.random.default_rng(seed), n_groups=100)
    train, test = make_random_split(y, groups, 250, seed)
    assert not set(groups[train]) & set(groups[test])
    assert abs(len(train) - 250) <= np.bincount(groups).max() / 2


def test_describe_rare_classes_names_classes():
    y = ["common"] * 10 + ["rare"] * 2
    assert describe_rare_classes(y, None, 2) is None
    assert describe_rare_classes(y, None, 5).endswith("5 folds: rare (2 rows).")
    assert "rare (1 group). A class with one" in describe_rare_classes(y, [*range(11), 10], 5)
