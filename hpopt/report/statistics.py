"""Confidence intervals and hypothesis tests on arrays of scores."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy import special, stats

from hpopt.report.formats import Interval

SIGNIFICANCE_LEVEL = 0.05
_MAX_EXACT_WILCOXON_SIZE = 50


class Estimate(NamedTuple):
    mean: float
    standard_error: float
    degrees_of_freedom: int

    def compute_interval(self) -> Interval:
        quantile = -float(special.stdtrit(self.degrees_of_freedom, SIGNIFICANCE_LEVEL / 2))
        half_width = quantile * self.standard_error
        return self.mean - half_width, self.mean + half_width

    def compute_p_value(self) -> float:
        """Compute the two-sided p-value for a true mean of 0."""
        if self.standard_error == 0:
            return float(self.mean == 0)
        t_statistic = abs(self.mean) / self.standard_error
        return float(2 * special.stdtr(self.degrees_of_freedom, -t_statistic))


def estimate_corrected_mean(
    values: np.ndarray, test_train_ratio: float, min_std: float = 0.0
) -> Estimate:
    """Estimate the mean of J splits' scores or differences by Nadeau and Bengio's corrected t.

    The splits share training rows, so the variance is multiplied by 1/J + n_test/n_train.
    """
    std = max(float(values.std(ddof=1)), min_std)
    standard_error = std * math.sqrt(1 / len(values) + test_train_ratio)
    return Estimate(float(values.mean()), standard_error, len(values) - 1)


def estimate_within_split_mean(
    mean: float,
    residuals_by_split: Sequence[np.ndarray],
    fitted_count: int,
    disjoint_split_count: float,
    test_train_ratio: float,
    min_std: float,
) -> Estimate | None:
    """Estimate the mean over splits, with Bayle et al.'s variance among each split's test rows.

    That variance alone is too small on data without signal, where the splits' errors are
    correlated. So it takes Nadeau and Bengio's factor, with J = `disjoint_split_count`.
    `fitted_count` is the number of coefficients that were fitted to get each split's residuals.
    """
    sizes = np.array([len(residuals) for residuals in residuals_by_split])
    if sizes.min() <= fitted_count:
        return None
    squared_sums = np.array([residuals @ residuals for residuals in residuals_by_split])
    std = max(math.sqrt(np.mean(squared_sums / (sizes - fitted_count) / sizes)), min_std)
    standard_error = std * math.sqrt(1 / disjoint_split_count + test_train_ratio)
    split_count = min(disjoint_split_count, len(sizes))
    return Estimate(mean, standard_error, round(split_count * (sizes.mean() - fitted_count)))


def estimate_test_set_mean(values: np.ndarray) -> Estimate:
    """Estimate the mean of `values` (n_repeats, n_samples) from one test set.

    The repeats share the samples, so they add their own variance and no sample size.
    """
    n_repeats, n_samples = values.shape
    components = [(values.mean(axis=0).var(ddof=1) / n_samples, n_samples - 1)]
    if n_repeats > 1:
        components.append((values.mean(axis=1).var(ddof=1) / n_repeats, n_repeats - 1))
    total_variance = sum(variance for variance, _ in components)
    if total_variance == 0:
        return Estimate(float(values.mean()), 0.0, n_samples - 1)
    # Welch-Satterthwaite equation
    degrees_of_freedom = 1 / sum(
        (variance / total_variance) ** 2 / df for variance, df in components
    )
    return Estimate(float(values.mean()), math.sqrt(total_variance), round(degrees_of_freedom))


def compute_test_set_p_value(differences: np.ndarray) -> float:
    """Test paired differences (n_repeats, n_samples) against a mean of 0.

    Use McNemar's exact test if they are -1, 0 or 1 and equal in all repeats, or else a t-test.
    """
    first_repeat = differences[0]
    if not (np.isin(first_repeat, (-1, 0, 1)).all() and (differences == first_repeat).all()):
        return estimate_test_set_mean(differences).compute_p_value()
    discordant_count = int(np.count_nonzero(first_repeat))
    minority_count = min(int((first_repeat > 0).sum()), int((first_repeat < 0).sum()))
    return min(1.0, 2 * float(special.bdtr(minority_count, discordant_count, 0.5)))


def compute_wilson_interval(fraction: float, n_samples: float) -> Interval:
    """Compute Wilson's interval. `fraction * n_samples` need not be an integer."""
    z_squared_over_n = float(special.ndtri(SIGNIFICANCE_LEVEL / 2)) ** 2 / n_samples
    center = fraction + z_squared_over_n / 2
    half_width = math.sqrt(z_squared_over_n * fraction * (1 - fraction) + z_squared_over_n**2 / 4)
    low = (center - half_width) / (1 + z_squared_over_n)
    high = (center + half_width) / (1 + z_squared_over_n)
    return max(0.0, min(low, fraction)), min(1.0, max(high, fraction))


def adjust_p_values_holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(1, np.maximum.accumulate(scaled))
    return adjusted.tolist()


def compute_ranks(scores: np.ndarray) -> np.ndarray:
    """Rank `scores` along axis 1. The highest has rank 1, and ties share their mean rank."""
    return stats.rankdata(-scores, axis=1)


def compute_friedman_p_value(scores: np.ndarray) -> float:
    """Apply Friedman's test to `scores` (n_datasets, n_methods)."""
    if not np.ptp(scores, axis=1).any():
        return 1.0
    return float(stats.friedmanchisquare(*scores.T).pvalue)


def compute_wilcoxon_p_value(differences: np.ndarray) -> float:
    nonzero = differences[differences != 0]
    if not len(nonzero):
        return 1.0
    method = "exact" if len(nonzero) <= _MAX_EXACT_WILCOXON_SIZE else "auto"
    return float(stats.wilcoxon(nonzero, method=method).pvalue)
