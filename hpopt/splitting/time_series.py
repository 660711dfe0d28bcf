"""Folds of contiguous time blocks, and the test for serial dependence that selects them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, sparse
from scipy.special import ndtri

from hpopt.errors import HpoptError
from hpopt.splitting.folds import Indices
from hpopt.splitting.near_duplicates import sketch_rows
from hpopt.utils.validation import check_integer

# A panel with k entities per time step is autocorrelated at lag k, not at lag 1.
MAX_LAG = 1000
SIGNIFICANCE_LEVEL = 0.001
MAX_TESTED_CLASSES = 16
MAX_GAP_FRACTION = 0.07  # of the training rows, on each side of a test period
MIN_SERIES_FEATURES = 3
MAX_SERIES_STEP = 0.35  # relative to the root mean square distance between two rows

Times = NDArray[np.float64]


def estimate_dependence_range(
    X: Any, y: NDArray, times: Times, groups: Indices | None, is_regression: bool
) -> int:
    """Estimate the number of rows in time order over which the target is autocorrelated.

    The result is 0 unless the features are autocorrelated too, because only then do shuffled folds
    leak. Class means are removed from the features, so that classes collected one after another do
    not count. Each group is represented by one row.
    """
    rows = np.arange(len(y)) if groups is None else np.unique(groups, return_index=True)[1]
    rows = rows[np.lexsort((rows, times[rows]))]
    if len(rows) < 8:
        return 0
    features = sketch_rows(X)[rows]
    if is_regression:
        targets = y[rows, None].astype(np.float64)
    else:
        _, classes, sizes = np.unique(y[rows], return_inverse=True, return_counts=True)
        targets = (classes[:, None] == np.argsort(-sizes)[:MAX_TESTED_CLASSES]).astype(np.float64)
        class_sums = np.zeros((len(sizes), features.shape[1]))
        np.add.at(class_sums, classes, features)
        features -= (class_sums / sizes[:, None])[classes]
    lag = _find_max_correlated_lag(targets)
    return lag * len(y) // len(rows) if lag and _find_max_correlated_lag(features) else 0


def is_unindexed_series(X: Any, y: NDArray, groups: Indices | None, is_regression: bool) -> bool:
    """Return whether the rows, in file order, are a smooth series with an autocorrelated target.

    A sorted factorial design is smooth too, but few of its columns change from row to row.
    """
    if sparse.issparse(X) or X.shape[1] < MIN_SERIES_FEATURES or np.mean(X[1:] != X[:-1]) < 0.5:
        return False
    squared_steps = (np.diff(sketch_rows(X), axis=0) ** 2).sum(axis=1)
    if squared_steps.mean() > MAX_SERIES_STEP**2:
        return False
    return estimate_dependence_range(X, y, np.arange(float(len(y))), groups, is_regression) > 0


def assign_time_blocks(times: Times, groups: Indices | None, n_blocks: int) -> Indices:
    """Assign rows to `n_blocks` contiguous periods of about equal size, or to fewer if needed.

    Equal times share a block. A group is assigned by the mean time of its rows.
    """
    if groups is not None:
        _, first_rows, codes, sizes = np.unique_all(groups)
        origins = times[first_rows]  # offsets keep the mean of equal times exact
        times = (origins + np.bincount(codes, times - origins[codes]) / sizes)[codes]
    _, steps, step_sizes = np.unique(times, return_inverse=True, return_counts=True)
    n_blocks = min(n_blocks, len(step_sizes))
    midpoints = np.cumsum(step_sizes) - step_sizes / 2
    ranks = np.arange(1, n_blocks)
    starts = np.searchsorted(midpoints, ranks * len(times) / n_blocks)
    # Every block gets at least one time step.
    starts = np.maximum.accumulate(np.clip(starts - ranks, 0, len(step_sizes) - n_blocks)) + ranks
    return np.searchsorted(starts, steps, side="right")


def make_time_folds(
    times: Times, groups: Indices | None, n_folds: int, forward: bool, gap: int = 0
) -> list[tuple[Indices, Indices]]:
    """Return the (train, test) indices of folds that each test one period.

    With `forward`, each fold trains only on earlier rows, and `groups` is ignored. Otherwise it
    trains on both sides, except on the `gap` rows next to each end of the period.
    """
    n_blocks = n_folds + forward
    blocks = assign_time_blocks(times, None if forward else groups, n_blocks)
    if blocks.max() + 1 < n_blocks:
        raise HpoptError(
            f"{n_folds} folds in time order need at least {n_blocks} distinct times in their "
            f"rows, got {blocks.max() + 1}. Use fewer folds."
        )
    if forward:
        return [
            (np.flatnonzero(blocks < i), np.flatnonzero(blocks == i)) for i in range(1, n_blocks)
        ]
    steps = assign_time_blocks(times, groups, len(times))
    return [_split_period(steps, blocks == i, gap) for i in range(n_blocks)]


def make_time_split(
    times: Times, groups: Indices | None, n_train: int, forward: bool, seed: int, gap: int = 0
) -> tuple[Indices, Indices]:
    """Return (train, test) indices that test a random period, or with `forward` the last one."""
    check_integer("train_size", n_train, 1, len(times) - 1)
    steps = assign_time_blocks(times, None if forward else groups, len(times))
    ordered = np.sort(steps)
    start = n_train if forward else np.random.default_rng(seed).integers(n_train + 1)
    is_test = np.isin(steps, ordered[start : start + len(times) - n_train])
    if is_test.all():
        raise HpoptError(
            f"train_size={n_train} leaves no training period, because too many rows have "
            "equal times. Increase train_size."
        )
    return _split_period(steps, is_test, gap)


def _split_period(steps: Indices, is_test: NDArray[np.bool_], gap: int) -> tuple[Indices, Indices]:
    """Return (train, test), without the `gap` training rows on each side of the test period."""
    order = np.argsort(steps, kind="stable")
    ranks = np.flatnonzero(is_test[order])
    gap = min(gap, int(MAX_GAP_FRACTION * (len(order) - len(ranks))))
    train = np.concatenate([order[: max(ranks[0] - gap, 0)], order[ranks[-1] + 1 + gap :]])
    return np.sort(train), np.flatnonzero(is_test)


def _find_max_correlated_lag(series: NDArray[np.float64]) -> int:
    """Find the largest lag with significant positive autocorrelation in any column, or 0."""
    n_steps, n_columns = series.shape
    series = series - series.mean(axis=0)
    series[:, series.std(axis=0) < 1e-12 * np.abs(series).max()] = 0
    size = fft.next_fast_len(2 * n_steps, real=True)
    covariances = fft.irfft(np.abs(fft.rfft(series, size, axis=0)) ** 2, size, axis=0)
    lags = np.arange(1, min(n_steps // 4, MAX_LAG) + 1)
    # Lag 1 is the usual case, so it gets half of the Bonferroni-corrected level.
    levels = SIGNIFICANCE_LEVEL / 2 / n_columns / np.where(lags == 1, 1, len(lags))
    thresholds = -ndtri(levels)[:, None] * covariances[0] / np.sqrt(n_steps)
    # The margin stops a chance pair of outliers, or of rows of a rare class, from passing.
    thresholds += 2 * (series**2).max(axis=0)
    return int(lags.max(where=(covariances[lags] > thresholds).any(axis=1), initial=0))
