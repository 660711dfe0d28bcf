import numpy as np
import pytest

from hpopt.errors import HpoptError
from hpopt.splitting.time_series import (
    assign_time_blocks,
    estimate_dependence_range,
    is_unindexed_series,
    make_time_folds,
    make_time_split,
)

TIMES = np.arange(400.0)


@pytest.mark.parametrize("entity_count", [1, 4])
@pytest.mark.parametrize("is_regression", [False, True])
def test_estimate_dependence_range_detects_random_walks(entity_count, is_regression):
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(entity_count, 400, 6)).cumsum(axis=1).reshape(-1, 6)
    y = walks[:, 0] if is_regression else np.repeat(rng.integers(2, size=20 * entity_count), 20)
    times = np.tile(TIMES, entity_count)
    assert estimate_dependence_range(walks[:, 1:], y, times, None, is_regression) >= 10


@pytest.mark.parametrize("seed", range(20))
def test_estimate_dependence_range_rejects_independent_rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.lognormal(size=(400, 10))
    assert not estimate_dependence_range(X, rng.geometric(0.6, 400), TIMES, None, False)


def test_estimate_dependence_range_rejects_classes_collected_in_turn():
    y = np.repeat([0, 1], 200)
    X = np.random.default_rng(0).normal(size=(400, 5)) + 3 * y[:, None]
    assert not estimate_dependence_range(X, y, TIMES, None, False)


@pytest.mark.parametrize("seed", range(20))
def test_assign_time_blocks_gives_nonempty_ordered_periods(seed):
    times = np.random.default_rng(seed).geometric(0.5, 100).astype(float)
    blocks = assign_time_blocks(times, None, 4)
    assert set(blocks) == {0, 1, 2, 3}
    assert all(times[blocks == i].max() < times[blocks == i + 1].min() for i in range(3))


def test_make_time_folds_keeps_groups_whole():
    groups = np.arange(400) // 7
    for train, test in make_time_folds(TIMES, groups, 5, forward=False):
        assert not set(groups[train]) & set(groups[test])
        assert np.ptp(test) + 1 == len(test) == pytest.approx(80, abs=7)


def test_make_time_folds_rejects_too_few_times():
    with pytest.raises(HpoptError, match="at least 6 distinct times in their rows, got 4"):
        make_time_folds(TIMES // 100, None, 5, forward=True)


@pytest.mark.parametrize("forward", [False, True])
def test_make_time_split_tests_one_period(forward):
    train, test = make_time_split(TIMES, None, 300, forward, seed=1)
    assert (len(train), np.ptp(test) + 1) == (300, 100)
    assert (test.min() == 300) == forward


def test_make_time_folds_omits_training_rows_next_to_test_period():
    train, test = make_time_folds(TIMES, None, 5, forward=False, gap=15)[1]
    assert test.tolist() == list(range(80, 160))
    assert train.tolist() == [*range(65), *range(175, 400)]


def test_is_unindexed_series_detects_random_walk_only_in_order():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 5)).cumsum(axis=0), np.repeat(rng.integers(2, size=20), 20)
    order = rng.permutation(400)
    assert is_unindexed_series(X, y, None, False)
    assert not is_unindexed_series(X[order], y[order], None, False)


def test_is_unindexed_series_ignores_sorted_factorial_design():
    X = np.indices((9, 9, 9), dtype=float).reshape(3, -1).T
    assert not is_unindexed_series(X, X.sum(axis=1), None, True)
