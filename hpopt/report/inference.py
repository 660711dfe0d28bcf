"""The interval and the test that suit each validation protocol."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from hpopt.metrics import get_scorer_info
from hpopt.metrics.scorers import compute_score
from hpopt.report import statistics
from hpopt.report.comparison import DatasetComparison, ScoredMethod, sort_by_tuning_score
from hpopt.report.formats import Interval
from hpopt.report.jackknife import compute_pseudo_values
from hpopt.report.statistics import SIGNIFICANCE_LEVEL, Estimate

_MAX_RESAMPLED_SPLITS = 10


@dataclass(frozen=True)
class Difference:
    """The mean score of `first` minus that of `second`, with an adjusted p-value."""

    first: str
    second: str
    mean_difference: float
    p_value: float
    is_within_splits: bool = False
    """Whether the variance is that among the test rows of each of several splits."""

    @property
    def is_significant(self) -> bool:
        return self.p_value < SIGNIFICANCE_LEVEL


def _compute_pseudo_values(
    comparison: DatasetComparison, method: ScoredMethod, scoring: str, numbers: Collection[int]
) -> np.ndarray | None:
    """Return the pseudo-values (n_repeats, n_blocks) of splits with one test set, if defined."""
    if not get_scorer_info(scoring).is_smooth:
        return None
    rows = []
    for number in numbers:
        if (scoring, number) not in method.pseudo_value_cache:
            response = comparison.get_response(method.heldout[number], scoring)
            if response is None:
                return None
            method.pseudo_value_cache[scoring, number] = compute_pseudo_values(
                scoring,
                comparison.get_test_targets(number),
                response,
                comparison.groups_by_split.get(number),
                comparison.positive_class,
            )
        rows.append(method.pseudo_value_cache[scoring, number])
    values = np.array(rows)
    if values.shape[-1] < 2 or not np.isfinite(values).all():
        return None
    if scoring == comparison.run.scoring:
        # A run that did not store its positive class may not reproduce its scores.
        stored_scores = [method.heldout[number].score for number in numbers]
        if not np.allclose(values.mean(axis=1), stored_scores, rtol=0.01, atol=1e-9):
            return None
    return values


def _compute_mean_sizes(
    comparison: DatasetComparison, numbers: Collection[int]
) -> tuple[float, float]:
    """Compute the mean training and test row counts of the splits `numbers`."""
    splits = [comparison.splits[number] for number in numbers]
    n_train, n_test = np.mean([(s.n_train, len(s.test_indices)) for s in splits], axis=0).tolist()
    return n_train, n_test


def _get_min_std(scoring: str, n_test: float) -> float:
    """Return half a row for a fraction, which is discrete, so that scores can agree by chance."""
    return 0.5 / n_test if get_scorer_info(scoring).is_fraction else 0.0


def _count_test_rows(comparison: DatasetComparison, numbers: Collection[int]) -> int:
    return len(set().union(*(comparison.splits[number].test_indices for number in numbers)))


def _estimate_over_splits(
    comparison: DatasetComparison, values: dict[int, float], scoring: str
) -> Estimate:
    n_train, n_test = _compute_mean_sizes(comparison, values)
    scores = np.array(list(values.values()))
    min_std = _get_min_std(scoring, n_test or n_train)
    return statistics.estimate_corrected_mean(scores, n_test / n_train, min_std)


def compute_split_scores(
    comparison: DatasetComparison, method: ScoredMethod, scoring: str
) -> dict[int, float]:
    """Compute `scoring` on each split's held-out rows, where the records define it."""
    if scoring == comparison.run.scoring:
        return {number: heldout.score for number, heldout in method.heldout.items()}
    scores = {}
    for number, heldout in method.heldout.items():
        if (response := comparison.get_response(heldout, scoring)) is not None:
            y_true = comparison.get_test_targets(number)
            scores[number] = compute_score(scoring, y_true, response, comparison.positive_class)
    return {number: score for number, score in scores.items() if np.isfinite(score)}


def compute_interval(
    comparison: DatasetComparison, method: ScoredMethod, scoring: str | None = None
) -> Interval | None:
    """Compute the 95% interval of a held-out score, by default the run's, if one is defined."""
    scoring = scoring or comparison.run.scoring
    scores = compute_split_scores(comparison, method, scoring)
    n_samples = _count_test_rows(comparison, scores)
    if n_samples < 2:
        return None
    if not comparison.has_one_test_set:
        if len(scores) < 2:
            return None
        estimate = _estimate_over_splits(comparison, scores, scoring)
        return _to_interval(estimate, scoring, n_samples)
    if (values := _compute_pseudo_values(comparison, method, scoring, scores)) is None:
        return None
    estimate = statistics.estimate_test_set_mean(values)
    estimate = estimate._replace(mean=float(np.mean(list(scores.values()))))
    return _to_interval(estimate, scoring, n_samples, comparison.test_groups)


def compute_accuracy_interval(
    is_correct: np.ndarray, groups: np.ndarray, n_samples: int
) -> Interval:
    """Compute the 95% interval of the mean of `is_correct`, by resampling whole `groups`."""
    correct = np.ones(len(is_correct), int)
    values = compute_pseudo_values("accuracy", correct, is_correct.astype(int), groups)
    if len(values) < 2:
        return 0.0, 1.0
    estimate = statistics.estimate_test_set_mean(values[None])
    return _to_interval(estimate, "accuracy", n_samples, groups) or (0.0, 1.0)


def _to_interval(
    estimate: Estimate, scoring: str, n_samples: int, groups: np.ndarray | None = None
) -> Interval | None:
    scorer = get_scorer_info(scoring)
    low, high = estimate.compute_interval()
    if scorer.is_percentage:
        fraction = float(np.clip(estimate.mean, 0, 1))
        if groups is not None and fraction in (0, 1):
            # Such a score gives no estimate of the correlation within groups.
            n_samples = len(np.unique(groups))
        # A few folds, or a perfect score, can show less variance than n_samples implies.
        wilson_low, wilson_high = statistics.compute_wilson_interval(fraction, n_samples)
        low, high = min(low, wilson_low), max(high, wilson_high)
    return None if low == high else (max(low, scorer.bounds[0]), min(high, scorer.bounds[1]))


def _estimate_within_splits(
    comparison: DatasetComparison, method: ScoredMethod, constant: ScoredMethod, numbers: list[int]
) -> Estimate | None:
    """Estimate the gain over `constant` with the variance among each split's rows, if defined."""
    scoring = comparison.run.scoring
    if comparison.data.time_order:  # the variance between periods is not seen within one
        return None
    is_stratified = bool(comparison.data.classes)
    residuals = []
    for number in numbers[:_MAX_RESAMPLED_SPLITS]:
        values = _compute_pseudo_values(comparison, method, scoring, [number])
        constant_values = _compute_pseudo_values(comparison, constant, scoring, [number])
        if values is None or constant_values is None:
            return None
        y, x = (array[0] - array.mean() for array in (values, constant_values))
        # Stratification fixes the constant's score, so the variance is conditional on that score.
        slope = x @ y / (x @ x or 1) if is_stratified else 1
        residuals.append(y - slope * x)
    n_train, n_test = _compute_mean_sizes(comparison, numbers)
    return statistics.estimate_within_split_mean(
        float(np.mean([method.scores[number] - constant.scores[number] for number in numbers])),
        residuals,
        fitted_count=2 if is_stratified else 1,
        disjoint_split_count=_count_test_rows(comparison, numbers) / n_test,  # repeats add no rows
        test_train_ratio=n_test / n_train,
        min_std=_get_min_std(scoring, n_test),
    )


def _compare_pair(
    comparison: DatasetComparison, first: ScoredMethod, second: ScoredMethod
) -> Difference | None:
    scoring = comparison.run.scoring
    numbers = [number for number in first.scores if number in second.scores]
    if not comparison.has_heldout:  # the final split's tuning score made the selection
        numbers = [number for number in numbers if not comparison.splits[number].is_final]
    differences = {number: first.scores[number] - second.scores[number] for number in numbers}
    estimate = None
    if numbers and comparison.has_one_test_set:
        first_values = _compute_pseudo_values(comparison, first, scoring, numbers)
        second_values = _compute_pseudo_values(comparison, second, scoring, numbers)
        if first_values is None or second_values is None:
            return None
        p_value = statistics.compute_test_set_p_value(first_values - second_values)
    elif len(numbers) > 1:
        # Between two fitted models, the training set and the seed are a large part of the variance,
        # which only the differences between splits show.
        if second is comparison.constant_baseline:
            estimate = _estimate_within_splits(comparison, first, second, numbers)
        p_value = (
            estimate or _estimate_over_splits(comparison, differences, scoring)
        ).compute_p_value()
    else:
        return None
    mean_difference = float(np.mean(list(differences.values())))
    return Difference(first.label, second.label, mean_difference, p_value, estimate is not None)


def _list_pairs(comparison: DatasetComparison) -> Iterator[tuple[ScoredMethod, ScoredMethod]]:
    chosen, constant = comparison.chosen, comparison.constant_baseline
    references = sort_by_tuning_score(comparison.reference_results)
    for result in comparison.results:
        if references:
            # Prefer the reference that differs from `result` only in its model or its tuner.
            matches = (r for r in references if r.model is result.model or r.tuner is result.tuner)
            if result not in references:
                yield next(matches, references[0]), result
        elif chosen and result is not chosen:
            yield chosen, result
    if chosen:
        yield from ((chosen, b) for b in comparison.baselines if b is not constant)


def adjust_p_values(differences: list[Difference]) -> list[Difference]:
    p_values = statistics.adjust_p_values_holm([difference.p_value for difference in differences])
    return [
        replace(difference, p_value=p_value)
        for difference, p_value in zip(differences, p_values, strict=True)
    ]


def compute_differences(comparison: DatasetComparison) -> list[Difference]:
    """Test each result against the reference or else the chosen result, and the baselines.

    The primary test comes last. The others are one family for Holm's correction.
    """
    differences = (_compare_pair(comparison, *pair) for pair in _list_pairs(comparison))
    return [
        *adjust_p_values(list(filter(None, differences))),
        *_compute_primary_difference(comparison),
    ]


def _count_selection_candidates(comparison: DatasetComparison) -> int:
    """Count the results among which the chosen one was selected on rows that are also held out."""
    if comparison.data.protocol == "test set":
        return 1
    return max(1, sum(result.tuning_score is not None for result in comparison.results))


def _compute_primary_difference(comparison: DatasetComparison) -> Iterator[Difference]:
    """Test the chosen result against the constant prediction."""
    chosen, constant = comparison.chosen, comparison.constant_baseline
    if chosen and constant and (difference := _compare_pair(comparison, chosen, constant)):
        # Bonferroni's bound holds whichever result the selection took.
        p_value = min(1.0, difference.p_value * _count_selection_candidates(comparison))
        yield replace(difference, p_value=p_value)


def describe_corrections(comparison: DatasetComparison) -> Iterator[str]:
    """Describe the primary test, and the corrections for multiple comparisons."""
    differences = compute_differences(comparison)
    constant = comparison.constant_baseline
    has_primary = bool(differences and constant and differences[-1].second == constant.label)
    if has_primary:
        primary = differences.pop()
        text = f"The primary test compared the selected model with {primary.second}"
        if primary.is_within_splits:
            text += ", with each split's variance estimated from its test rows (Bayle et al., 2020)"
        if (count := _count_selection_candidates(comparison)) > 1:
            text += f"; its p-value was multiplied by {count}, the number of competing results"
        yield f"{text}."
    if len(differences) > 1:
        subject = "The other p-values" if has_primary else "The p-values"
        yield f"{subject} were adjusted by Holm's method (Holm, 1979)."


def describe_coverage(comparison: DatasetComparison) -> str:
    """Describe which sources of variance the intervals and tests cover."""
    if not comparison.has_heldout:
        return (
            "No rows were held out, so tuning scores are compared, by a paired t-test over the "
            "repeats after the first, which selected the model. It covers the randomness of the "
            "folds and of the search on these rows, and does not apply to new data."
        )
    if not comparison.has_one_test_set:
        return (
            "Intervals and tests use Nadeau and Bengio's corrected t over the splits, which "
            "accounts for their shared training rows. They cover the whole procedure, tuning "
            "included, on another sample of this size from the same source."
        )
    units = "the rows of the test set, which are assumed independent"
    if comparison.test_groups is not None:
        units = (
            f"whole groups, of which the test set has {len(np.unique(comparison.test_groups)):,}"
        )
    text = (
        f"Intervals and paired tests resample {units}. They cover the sampling of the test set, "
        "but not another training set."
    )
    if len(comparison.splits) > 1 and comparison.data.protocol == "test set":
        text += " Repeats use the same rows, so their standard deviation is the effect of the seed."
    chosen = comparison.chosen
    if chosen and chosen.heldout and compute_interval(comparison, chosen) is None:
        text += f" The jackknife gives no interval for {comparison.scorer.label} on these records."
    return text
