"""Nested subsamples that keep groups whole and preserve class proportions."""

import numpy as np


def _rank_samples(
    n_samples: int, labels: np.ndarray | None, groups: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Return a rank in [0, 1) per sample, such that those below any threshold are a subsample.

    A group's samples share a rank, and each class's first group has rank 0.
    """
    group_indices = np.arange(n_samples) if groups is None else _encode_values(groups)
    _, first_samples, sizes = np.unique(group_indices, return_index=True, return_counts=True)
    strata = np.zeros(len(sizes), int) if labels is None else _encode_values(labels)[first_samples]
    order = rng.permutation(len(sizes))
    order = order[np.argsort(strata[order], kind="stable")]
    stratum_sizes = np.bincount(strata, sizes)
    stratum_offsets = stratum_sizes.cumsum() - stratum_sizes
    offsets = sizes[order].cumsum() - sizes[order] - stratum_offsets[strata[order]]
    ranks = np.empty(len(sizes))
    ranks[order] = offsets / stratum_sizes[strata[order]]
    return ranks[group_indices]


def select_subsample(
    indices: np.ndarray,
    fraction: float,
    labels: np.ndarray | None,
    groups: np.ndarray | None,
    seed: int,
) -> np.ndarray:
    """Return about `fraction` of `indices`. One `seed` gives nested subsamples."""
    ranks = _rank_samples(
        len(indices),
        None if labels is None else labels[indices],
        None if groups is None else groups[indices],
        np.random.default_rng(seed),
    )
    return indices[ranks < fraction]


def _encode_values(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
