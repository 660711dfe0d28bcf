"""Detect features that are the label under another name."""

import numpy as np
from scipy.special import bdtr

# A column's mismatches with the label, as a fraction of a constant column's: 0.06 is 3% of the rows
# of two equal classes. Strong real features reach about 0.1, so they get only a warning.
MAX_COPY_ERROR = 0.06
MAX_SUSPECT_ERROR = 0.2
_MIN_ROWS_PER_CLASS = 5
_MIN_REGRESSION_ROWS = 20
_MAX_COMPOSITE_SIZE = 3
_MAX_LINEAR_COLUMNS = 200  # least squares is quadratic in the columns
_SIGNIFICANCE_LEVEL = 0.01  # over all columns together


def is_constant_within_groups(
    values: np.ndarray, group_codes: np.ndarray, first_rows: np.ndarray, n_tests: int
) -> bool:
    """Return whether `values` is a function of `group_codes`, and not by chance.

    `first_rows` has one row of each group, and `n_tests` is the Bonferroni correction.
    """
    if (values[first_rows][group_codes] != values).any():
        return False
    frequencies = np.unique(values, return_counts=True)[1] / len(values)
    p_value = np.sum(frequencies**2) ** (len(values) - len(first_rows))
    return bool(p_value * n_tests < _SIGNIFICANCE_LEVEL)


def compute_label_copy_errors(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each column's error as a one-to-one copy of the classes `y`, or inf if it is none.

    NaN may be a gap in the copy, one of its values, or the only indicator of one of two classes.
    """
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(y) < _MIN_ROWS_PER_CLASS * len(counts):
        return np.full(X.shape[1], np.inf)
    errors = _compute_mismatch_ratios(X, codes, X.shape[1])
    is_incomplete = np.isnan(X).any(axis=0)
    incomplete = X[:, is_incomplete]
    for values in (np.nan_to_num(incomplete, nan=np.inf), np.isnan(incomplete).astype(float)):
        ratios = _compute_mismatch_ratios(values, codes, X.shape[1])
        errors[is_incomplete] = np.minimum(errors[is_incomplete], ratios)
    # A mistyped label is a tiny class that has another class's value, so count it as a mismatch.
    is_common = counts[codes] >= _MIN_ROWS_PER_CLASS
    rare_error = np.count_nonzero(~is_common) / (len(y) - counts.max())
    if 0 < rare_error <= MAX_SUSPECT_ERROR:
        common_errors = compute_label_copy_errors(X[is_common], y[is_common])
        errors = np.minimum(errors, common_errors + rare_error)
    return errors


def compute_target_copy_errors(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each column's error as a monotonic function of the continuous target `y`, or inf.

    With the rows sorted by `y`, a copy changes in one direction, and only where `y` changes.
    """
    order = np.argsort(y)
    differences = np.diff(X[order], axis=0)
    is_tie = np.diff(y[order]) == 0
    n_increases = np.count_nonzero(differences[~is_tie] > 0, axis=0)
    n_decreases = np.count_nonzero(differences[~is_tie] < 0, axis=0)
    n_steps = np.maximum(n_increases + n_decreases, 1)
    reversal_rates = np.minimum(n_increases, n_decreases) / n_steps
    n_tie_changes = np.count_nonzero(np.abs(differences[is_tie]) > 0, axis=0)
    n_ties = np.count_nonzero(~np.isnan(differences[is_tie]), axis=0)
    # An unrelated column reverses in half of the steps.
    errors = np.maximum(2 * reversal_rates, n_tie_changes / (n_ties + n_steps))
    return np.where(n_steps >= _MIN_REGRESSION_ROWS, errors, np.inf)


def find_composite_columns(X: np.ndarray, y: np.ndarray, is_copy: np.ndarray) -> list[int]:
    """Return a few columns whose combination copies the classes `y`, or a one-hot encoding."""
    _, first_rows, codes = np.unique(y, return_index=True, return_inverse=True)
    n_classes = len(first_rows)
    if len(y) < _MIN_ROWS_PER_CLASS * n_classes:
        return []
    X = np.nan_to_num(X, nan=np.inf)  # being missing can encode a class too
    is_function_of_class = (X[first_rows][codes] == X).all(axis=0)
    class_values = {
        int(index): X[first_rows, index].tolist()
        for index in np.flatnonzero(is_function_of_class & ~is_copy)
        if is_constant_within_groups(X[:, index], codes, first_rows, X.shape[1])
    }
    return _select_composite(class_values, n_classes)


def find_separating_columns(X: np.ndarray, y: np.ndarray) -> list[int]:
    """Return the columns in which the ranges of the classes `y` are disjoint."""
    classes, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(y) < 4 * _MIN_ROWS_PER_CLASS * len(classes) or counts.min() < _MIN_ROWS_PER_CLASS:
        return []
    parts = _split_by_class(X, codes)
    lows = np.sort([part.min(axis=0) for part in parts], axis=0)
    highs = np.sort([part.max(axis=0) for part in parts], axis=0)
    return np.flatnonzero((highs[:-1] < lows[1:]).all(axis=0)).tolist()  # NaN compares false


def find_subclass_columns(X: np.ndarray, y: np.ndarray, indices: list[int]) -> list[int]:
    """Return the categorical columns, among `indices`, in which each category has one class."""
    codes = np.unique(y, return_inverse=True)[1]

    def is_subclass_column(values: np.ndarray) -> bool:
        _, first_rows, categories = np.unique(values, return_index=True, return_inverse=True)
        return is_constant_within_groups(codes, categories, first_rows, len(indices))

    return [index for index in indices if is_subclass_column(X[:, index])]


def find_linear_terms(X: np.ndarray, y: np.ndarray) -> list[int]:
    """Return the few columns of which the target `y` is an exact linear function, if any."""
    indices = np.flatnonzero(np.isfinite(X).all(axis=0))
    if not 0 < len(indices) <= min(_MAX_LINEAR_COLUMNS, len(y) - _MIN_REGRESSION_ROWS):
        return []
    centered, target = X[:, indices] - X.mean(axis=0)[indices], y - y.mean()
    coefficients = np.linalg.lstsq(centered, target)[0]
    tolerance = 1e-6 * target.std()
    terms = indices[np.abs(coefficients) * centered.std(axis=0) > tolerance]
    is_exact = (centered @ coefficients - target).std() < tolerance
    return terms.tolist() if is_exact and len(terms) <= _MAX_COMPOSITE_SIZE else []


def _split_by_class(X: np.ndarray, codes: np.ndarray) -> list[np.ndarray]:
    return np.split(X[np.argsort(codes)], np.cumsum(np.bincount(codes))[:-1])


def _compute_mismatch_ratios(X: np.ndarray, codes: np.ndarray, n_tests: int) -> np.ndarray:
    """Divide the rows that differ from their class's value by those outside the largest class.

    NaN is skipped. The ratio is inf if two classes have one value, or if it could be chance.
    """
    parts = _split_by_class(X, codes)
    counts = np.array([np.count_nonzero(~np.isnan(part), axis=0) for part in parts])
    columns = np.arange(X.shape[1])
    # The value that most rows of a class have is its median. NaN sorts last.
    medians = np.array(
        [np.sort(part, axis=0)[n // 2, columns] for part, n in zip(parts, counts, strict=True)]
    )
    sorted_medians = np.sort(medians, axis=0)
    is_one_to_one = (sorted_medians[1:] > sorted_medians[:-1]).all(axis=0)
    counts = counts[:, is_one_to_one]
    n_rows = counts.sum(axis=0)
    n_mismatches = n_rows - np.count_nonzero(medians[codes] == X, axis=0)[is_one_to_one]
    mismatch_probabilities = 1 - np.sum((counts / n_rows) ** 2, axis=0)
    p_values = bdtr(n_mismatches, n_rows - len(parts), mismatch_probabilities)
    ratios = np.full(X.shape[1], np.inf)
    ratios[is_one_to_one] = np.where(
        p_values * n_tests < _SIGNIFICANCE_LEVEL,
        n_mismatches / (n_rows - counts.max(axis=0)),
        np.inf,
    )
    return ratios


def _select_composite(class_values: dict[int, list[float]], n_classes: int) -> list[int]:
    """Greedily select columns until their values differ between all classes."""

    def count_combinations(indices: list[int]) -> int:
        return len(set(zip(*(class_values[index] for index in indices), strict=True)))

    selected: list[int] = []
    while class_values and len(selected) < _MAX_COMPOSITE_SIZE:
        selected.append(max(class_values, key=lambda i: count_combinations([*selected, i])))
        if count_combinations(selected) == n_classes:
            return selected
    indicators = [
        index
        for index, values in class_values.items()
        if sorted(values) == [0] * (n_classes - 1) + [1]
    ]
    return indicators if count_combinations(indicators) == n_classes else []
