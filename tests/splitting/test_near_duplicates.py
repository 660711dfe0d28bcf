import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets

from hpopt.splitting.folds import find_duplicate_groups
from hpopt.splitting.near_duplicates import find_near_duplicate_groups


def make_copies(rows, copy_count, noise):
    X = np.repeat(rows, copy_count, axis=0)
    return X + np.random.default_rng(1).normal(0, noise, X.shape)


def assert_groups_are_copies(X, copy_count, min_fraction=0.99):
    groups = find_near_duplicate_groups(X, np.zeros(X.shape[0])).reshape(-1, copy_count)
    assert np.mean(np.ptp(groups, axis=1) == 0) >= min_fraction
    assert len(np.unique(groups)) >= 0.9 * len(groups)


@pytest.mark.parametrize(
    ("shape", "copy_count", "noise"),
    [
        ((100, 10), 3, 0.001),
        ((100, 2), 2, 0.001),
        ((200, 5), 2, 0.03),
        ((30, 10), 30, 0.01),
        ((20, 10), 50, 0.01),
        ((8, 5), 200, 0.01),
        ((60, 3000), 3, 0.1),
        ((100, 50), 3, 0.3),
        ((1000, 10), 3, 0.01),
    ],
)
def test_find_near_duplicate_groups_recovers_copies(shape, copy_count, noise):
    rows = np.random.default_rng(0).normal(size=shape)
    assert_groups_are_copies(make_copies(rows, copy_count, noise), copy_count)


def test_find_near_duplicate_groups_ignores_noise_in_constant_columns():
    assert_groups_are_copies(make_copies(datasets.load_digits().data[:200], 3, 0.001), 3)


def test_find_near_duplicate_groups_handles_missing_values():
    rows = np.random.default_rng(0).normal(size=(100, 10))
    rows[rows > 1.5] = np.nan
    assert_groups_are_copies(make_copies(np.c_[rows, np.full(100, np.nan)], 3, 0.001), 3)


def test_find_near_duplicate_groups_handles_sparse_rows():
    rng = np.random.default_rng(0)
    X = sparse.random_array((100, 5000), density=0.01, rng=rng, format="csr")[np.arange(300) // 3]
    X.data *= rng.normal(1, 0.001, X.nnz)
    assert_groups_are_copies(sparse.csr_matrix(X), 3)


def test_find_near_duplicate_groups_finds_copies_of_few_rows():
    rows = np.random.default_rng(0).normal(size=(300, 10))
    groups = find_near_duplicate_groups(np.r_[rows, make_copies(rows[:20], 1, 0.01)], np.zeros(320))
    assert groups.tolist() == [*range(300), *range(20)]


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_find_near_duplicate_groups_adds_nothing_on_real_tables(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert np.array_equal(find_near_duplicate_groups(X, y), find_duplicate_groups(X))


@pytest.mark.parametrize("n_features", [1, 2, 5, 200])
@pytest.mark.parametrize("distribution", ["normal", "uniform", "lognormal"])
def test_find_near_duplicate_groups_ignores_independent_rows(distribution, n_features):
    X = getattr(np.random.default_rng(0), distribution)(size=(600, n_features))
    assert find_near_duplicate_groups(X, np.zeros(600)) is None


def test_find_near_duplicate_groups_keeps_well_separated_classes_splittable():
    X, y = datasets.make_blobs(200, 10, centers=20, cluster_std=0.01, random_state=0)
    assert find_near_duplicate_groups(X, y % 10) is None


@pytest.mark.parametrize(("n_samples", "category_count"), [(3000, 20), (3000, 50), (1200, 20)])
def test_find_near_duplicate_groups_ignores_one_hot_categories(n_samples, category_count):
    rng = np.random.default_rng(0)
    one_hot = np.eye(category_count)[rng.integers(category_count, size=n_samples)]
    X = np.c_[one_hot, rng.normal(size=n_samples)]
    assert find_near_duplicate_groups(X, np.zeros(n_samples)) is None
