"""Jackknife pseudo-values, which give any smooth score a standard error on one test set."""

from functools import partial

import numpy as np

from hpopt.metrics.classification import ClassCounts, count_doubled_wins
from hpopt.metrics.scorers import AUC_SCORERS, compute_score, get_scorer_count_metric

# Beyond these limits, samples or groups are merged at random into that many blocks.
_MAX_COUNT_BLOCKS = 2000
_MAX_RESCORED_BLOCKS = 50


def compute_pseudo_values(
    scoring: str,
    y_true: np.ndarray,
    response: np.ndarray,
    groups: np.ndarray | None = None,
    positive_class: int = 1,
) -> np.ndarray:
    """Compute one pseudo-value per block of samples, centered on the score.

    They can be treated as independent observations of the score, even of one such as macro F1
    that is not a mean over samples. A group is never divided, and the blocks depend only on
    `scoring` and `groups`, so the values of two models are paired.
    """
    if scoring == "accuracy" and groups is None:
        return (y_true == response).astype(float)
    count_metric = get_scorer_count_metric(scoring, positive_class)
    blocks = _assign_blocks(
        np.arange(len(y_true)) if groups is None else groups,
        _MAX_COUNT_BLOCKS if count_metric else _MAX_RESCORED_BLOCKS,
    )
    n_blocks = int(blocks.max()) + 1
    score = compute_score(scoring, y_true, response, positive_class)
    if n_blocks == 1:
        return np.array([score])
    if count_metric:
        leave_out_scores = count_metric(_count_without_each_block(y_true, response, blocks))
    elif scoring in AUC_SCORERS:
        leave_out_scores = _compute_auc_without_each_block(y_true, response, blocks)
    else:
        masks = (blocks != block for block in range(n_blocks))
        leave_out_scores = np.array(
            [compute_score(scoring, y_true[mask], response[mask], positive_class) for mask in masks]
        )
    return score + (n_blocks - 1) * (leave_out_scores.mean() - leave_out_scores)


def _assign_blocks(groups: np.ndarray, max_blocks: int) -> np.ndarray:
    distinct_groups, group_indices = np.unique(groups, return_inverse=True)
    if len(distinct_groups) <= max_blocks:
        return group_indices
    return np.random.default_rng(0).permutation(len(distinct_groups))[group_indices] % max_blocks


def _compute_auc_without_each_block(
    y_true: np.ndarray, decision_values: np.ndarray, blocks: np.ndarray
) -> np.ndarray:
    """Compute the macro ROC AUC by subtracting each block's pairs from the Mann-Whitney U."""
    sum_by_block = partial(np.bincount, blocks)
    auc_sums, class_counts = np.zeros((2, blocks.max() + 1))
    for index in np.unique(y_true):
        is_positive = y_true == index
        ranks = np.unique(decision_values[:, index], return_inverse=True)[1]
        positive_counts, negative_counts = sum_by_block(is_positive), sum_by_block(~is_positive)
        wins = count_doubled_wins(ranks, ranks[~is_positive]) * is_positive
        losses = count_doubled_wins(-ranks, -ranks[is_positive]) * ~is_positive
        # A pair within one block is in both of those. These keys also beat all earlier blocks.
        keys = blocks * len(ranks) + ranks
        inner_wins = sum_by_block(count_doubled_wins(keys, keys[~is_positive]) * is_positive)
        inner_wins -= 2 * positive_counts * (negative_counts.cumsum() - negative_counts)
        doubled_u = wins.sum() - sum_by_block(wins + losses) + inner_wins
        pair_counts = (is_positive.sum() - positive_counts) * (
            (~is_positive).sum() - negative_counts
        )
        auc_sums += doubled_u / np.maximum(1, 2 * pair_counts)
        class_counts += pair_counts > 0
    return auc_sums / np.where(class_counts > 0, class_counts, np.nan)


def _count_without_each_block(
    y_true: np.ndarray, y_pred: np.ndarray, blocks: np.ndarray
) -> ClassCounts:
    shape = int(blocks.max()) + 1, int(max(1, y_true.max(), y_pred.max())) + 1
    true_cells = blocks * shape[1] + y_true
    predicted_cells = blocks * shape[1] + y_pred
    block_counts = (
        np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)
        for cells in (true_cells[y_true == y_pred], true_cells, predicted_cells)
    )
    return ClassCounts(*(counts.sum(axis=0) - counts for counts in block_counts))
