"""Comparison of methods across data sets."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from hpopt.report import statistics
from hpopt.report.comparison import DatasetComparison
from hpopt.report.inference import Difference, adjust_p_values
from hpopt.report.statistics import SIGNIFICANCE_LEVEL

_MAX_PAIRS = 190  # all pairs of 20 methods


@dataclass(frozen=True)
class Ranking:
    """A comparison of the methods that have a score on every data set."""

    dataset_count: int
    mean_ranks: dict[str, float]
    """By label, from best to worst."""
    friedman_p_value: float | None
    differences: list[Difference]
    reference_labels: list[str]
    """If there are any, only the pairs with one of these methods are tested."""

    @property
    def min_dataset_count(self) -> int:
        """The fewest data sets with which one of `differences` can be significant."""
        return math.floor(math.log2(2 * len(self.differences) / SIGNIFICANCE_LEVEL)) + 1


def rank_methods(comparisons: list[DatasetComparison]) -> Ranking | None:
    """Apply Friedman's test across data sets, then Wilcoxon's to pairs if it is significant."""
    scores_by_dataset = [scores for c in comparisons if (scores := c.mean_scores)]
    if len(scores_by_dataset) < 2:
        return None
    labels = [
        label
        for label in scores_by_dataset[0]
        if all(label in scores for scores in scores_by_dataset)
    ]
    if len(labels) < 2:
        return None
    raw_scores = np.array([[row[label] for label in labels] for row in scores_by_dataset])
    scales = np.abs(raw_scores).mean(axis=1, keepdims=True)
    has_unit = comparisons[0].scorer.has_unit
    # Rounded, so that equal scores summed in another order still tie.
    scores = (raw_scores / np.where(has_unit & (scales > 0), scales, 1)).round(12)
    ranks = statistics.compute_ranks(scores).mean(axis=0)
    order = np.argsort(ranks, kind="stable")
    friedman_p_value = statistics.compute_friedman_p_value(scores) if len(labels) > 2 else None

    reference_labels = {result.label for c in comparisons for result in c.reference_results}
    references = [index for index in order if labels[index] in reference_labels]
    pairs = [(i, j) for i in references for j in order if j not in references]
    pairs = pairs or list(combinations(order, 2))
    may_differ = friedman_p_value is None or friedman_p_value < SIGNIFICANCE_LEVEL
    differences = []
    if may_differ and len(pairs) <= _MAX_PAIRS:
        for i, j in pairs:
            p_value = statistics.compute_wilcoxon_p_value((scores[:, i] - scores[:, j]).round(12))
            mean_difference = float(np.mean(raw_scores[:, i] - raw_scores[:, j]))
            differences.append(Difference(labels[i], labels[j], mean_difference, p_value))
    return Ranking(
        len(scores),
        {labels[index]: float(ranks[index]) for index in order},
        friedman_p_value,
        adjust_p_values(differences),
        [labels[index] for index in references] if len(references) < len(labels) else [],
    )
