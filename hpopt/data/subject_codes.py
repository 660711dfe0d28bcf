"""Detect subject codes under any name, where a subject's rows may have different labels.

A subject has a random effect: its rows resemble each other, but not those of the subject with the
next number. The effect of a measurement, in contrast, is smooth in its value.
"""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
from scipy.special import fdtrc

_CODE = re.compile(r"(\D*)(\d{1,15})(?:\.0)?")
_MAX_PREFIXES = 3  # such as HC and PD, for two cohorts
_MIN_SUBJECTS = 10
_MAX_CATEGORIES = 20  # up to this many codes may be the levels of a treatment
# Of the largest subject to the median. Categories and sorted measurements are more skewed.
_MAX_SIZE_RATIO = 3
_MAX_CONTIGUOUS_SIZE_RATIO = 10
_MAX_TESTED_COLUMNS = 20
_MIN_MINORITY_ROWS = 20  # below this, the F distribution does not apply
_MIN_F_RATIO = 2
_MIN_ROUGHNESS = 0.5  # 1 minus the correlation between the means of consecutive codes
_SIGNIFICANCE_LEVEL = 0.001


def are_subject_codes(
    cells: list[str], y: np.ndarray, features: Iterable[np.ndarray | None]
) -> bool:
    """Return whether `cells` are repeated codes with a random effect on `y` or on most features.

    `features` has the values of each other column, or None for one that is not numeric.
    """
    matches = {cell: _CODE.fullmatch(cell) for cell in set(cells) - {""}}
    keys = {cell: (match[1], int(match[2])) for cell, match in matches.items() if match}
    prefixes = {prefix for prefix, _ in keys.values()}
    is_repeated = _MIN_SUBJECTS <= len(keys) <= len(cells) / 2
    if len(keys) < len(matches) or len(prefixes) > _MAX_PREFIXES or not is_repeated:
        return False
    index_by_cell = {cell: index for index, cell in enumerate(sorted(keys, key=keys.__getitem__))}
    rows = np.flatnonzero([cell != "" for cell in cells])
    subjects = np.array([index_by_cell[cell] for cell in cells if cell])
    sizes = np.bincount(subjects)
    is_numeric = not any(prefix[:1].isalpha() for prefix in prefixes)
    has_many_codes = len(sizes) > _MAX_CATEGORIES
    if np.count_nonzero(np.diff(subjects)) == len(sizes) - 1:
        max_size = _MAX_CONTIGUOUS_SIZE_RATIO * np.median(sizes)
    elif has_many_codes:
        # An integer covariate of subjects, such as age, has their random effects but unequal sizes.
        max_size = sizes.mean() if is_numeric else _MAX_SIZE_RATIO * np.median(sizes)
    else:
        return False
    if sizes.max() > max_size:
        return False
    if has_many_codes and _has_random_effect(subjects, _encode_target(y[rows]), is_numeric):
        return True
    columns = islice((values for values in features if values is not None), _MAX_TESTED_COLUMNS)
    ranks = [_compute_ranks(values[rows]) for values in columns]
    n_affected = sum(_has_random_effect(subjects, values, is_numeric) for values in ranks)
    return n_affected >= max(2, len(ranks) / 2)


def _compute_ranks(values: np.ndarray) -> np.ndarray:
    """Rank the distinct values, so that outliers do not dominate. Shape (n_samples, 1)."""
    return np.unique(values, return_inverse=True)[1][:, None].astype(float)


def _encode_target(y: np.ndarray) -> np.ndarray:
    """Return ranks for regression, or else indicators of the largest classes."""
    if y.dtype.kind == "f":
        return _compute_ranks(y)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return (codes[:, None] == np.argsort(-counts)[:_MAX_TESTED_COLUMNS]).astype(float)


def _has_random_effect(subjects: np.ndarray, values: np.ndarray, is_ordered: bool) -> bool:
    """Apply a one-way analysis of variance to `values`, pooled over its columns."""
    if np.count_nonzero(values != np.median(values, axis=0), axis=0).max() < _MIN_MINORITY_ROWS:
        return False
    sizes = np.bincount(subjects)[:, None]
    means = np.column_stack([np.bincount(subjects, column) for column in values.T]) / sizes
    between_df, within_df = len(sizes) - 1, len(subjects) - len(sizes)
    between = np.sum(sizes * (means - values.mean(axis=0)) ** 2) / between_df
    within = np.sum((values - means[subjects]) ** 2) / max(within_df, 1)
    if is_ordered:
        # Differences of consecutive means estimate the same variance, without any smooth trend.
        rough = np.sum(np.diff(means, axis=0) ** 2 / (1 / sizes[1:] + 1 / sizes[:-1])) / between_df
        if rough < _MIN_ROUGHNESS * between:
            return False
        between = min(between, rough)
    f_ratio = between / max(within, 1e-12)
    return bool(
        f_ratio >= _MIN_F_RATIO and fdtrc(between_df, within_df, f_ratio) < _SIGNIFICANCE_LEVEL
    )
