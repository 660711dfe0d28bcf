"""Detection of near-duplicate rows, such as technical replicates and augmented copies.

Near-duplicates form a small cluster that is much tighter than its surroundings. Among independent
rows of local dimension d, the j nearest neighbors of a row are all `ratio` times nearer than the
next one with probability ratio ** (-j d). Rows with a significant gap of that kind are linked to
the neighbors before the gap.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin_min
lazy from sklearn.neighbors import NearestNeighbors

from hpopt.splitting.folds import Indices, find_duplicate_groups, link_groups

MAX_COPIES = 40
OUTER_NEIGHBOR_COUNT = 16  # neighbors beyond the last possible copy, to estimate the dimension
MAX_RELATIVE_DISTANCE = 0.25  # of the root mean square distance between two rows
# The minimum gap ratio and the false discovery rate. The lenient test applies once the strict one
# has found copies of a quarter of the rows, when a missed copy is the likelier error.
STRICT_TEST = (3.0, 0.01)
LENIENT_TEST = (1.5, 0.2)
# Noisier replicates are accepted only as a design: at least half of the rows have a few of them.
NOISY_TEST = (1.5, 0.01, 0.6)  # also the maximum relative distance
MAX_NOISY_COPIES = 9
# Larger clusters must be tighter and more isolated, because real subpopulations have that size too.
LARGE_CLUSTER_TEST = (5.0, 0.01, 0.1)
SUBSAMPLE_FACTOR = 4
MIN_CLUSTERS_PER_CLASS = 3
# Copies this rare change a score by less than its noise, and tables with heavy tails have them.
MIN_DUPLICATE_FRACTION = 0.02

SKETCH_DIMENSION = 64
LEAF_SIZE = 512
TREE_COUNT = 3
MAX_EXACT_PAIRS = 2**26
_MIN_DISTANCE = 1e-6  # smaller ones are rounding error
_BLOCK_SIZE = 2**22  # matrix elements


def find_near_duplicate_groups(X: Any, strata: NDArray) -> Indices | None:
    """Group the duplicate and near-duplicate rows of `X`. Return None if there are none.

    A cluster with more than a third of any stratum is not grouped: it is a well-separated class,
    or a mode of one. Time is O(n log n) in the rows and linear in the columns.
    """
    exact_groups = find_duplicate_groups(X)
    row_groups = np.arange(X.shape[0]) if exact_groups is None else exact_groups
    distinct_rows = np.unique(row_groups, return_index=True)[1]
    n_distinct = len(distinct_rows)
    if n_distinct < 2 * MIN_CLUSTERS_PER_CLASS:
        return exact_groups

    points = sketch_rows(X)[distinct_rows]
    neighbors, distances = _find_neighbors(points)
    # Where every tree cuts through a dense region, a neighbor list has a false gap.
    rows = np.flatnonzero(_count_copies(distances, points.shape[1], *STRICT_TEST))
    if n_distinct > LEAF_SIZE and 0 < len(rows) * n_distinct <= MAX_EXACT_PAIRS:
        neighbors[rows], distances[rows] = _find_exact_neighbors(points, rows, neighbors.shape[1])
    copy_counts = _count_copies(distances, points.shape[1], *STRICT_TEST)
    noisy_counts = _count_copies(distances, points.shape[1], *NOISY_TEST)
    noisy_counts[noisy_counts > MAX_NOISY_COPIES] = 0
    if np.mean(noisy_counts > 0) >= 0.5:
        copy_counts = np.where(copy_counts > 0, copy_counts, noisy_counts)
    if np.mean(copy_counts > 0) >= 0.25:
        radii = distances[copy_counts > 0, copy_counts[copy_counts > 0] - 1]
        max_distance = 3 * np.median(radii)
        lenient_counts = _count_copies(distances, points.shape[1], *LENIENT_TEST, max_distance)
        copy_counts = np.maximum(copy_counts, lenient_counts)
    sources, ranks = np.nonzero(np.arange(neighbors.shape[1]) < copy_counts[:, None])
    clusters = link_groups(np.arange(n_distinct), sources, neighbors[sources, ranks])
    if _has_mostly_continuous_columns(X):  # otherwise the large clusters are categories
        clusters = _link_large_clusters(clusters, points)

    classes = np.unique(strata[distinct_rows], return_inverse=True)[1]
    _, cells, cell_sizes = np.unique(
        clusters * n_distinct + classes, return_inverse=True, return_counts=True
    )
    sizes = cell_sizes[cells]
    is_mode = (sizes > 1) & (MIN_CLUSTERS_PER_CLASS * sizes > np.bincount(classes)[classes])
    is_copy = (np.bincount(clusters)[clusters] > 1) & ~np.isin(clusters, clusters[is_mode])
    if is_copy.mean() < MIN_DUPLICATE_FRACTION:
        return exact_groups
    groups = np.where(is_copy, clusters, n_distinct + np.arange(n_distinct))
    return np.unique(groups, return_inverse=True)[1][row_groups]


def _has_mostly_continuous_columns(X: Any) -> bool:
    if sparse.issparse(X):
        return False
    sample = np.sort(X[:: max(1, len(X) // 1000), :1000], axis=0)
    return bool(np.median(np.count_nonzero(np.diff(sample, axis=0) > 0, axis=0)) > MAX_COPIES)


def _link_large_clusters(clusters: Indices, points: NDArray[np.float64]) -> Indices:
    """Add clusters of more than `MAX_COPIES` points, which are small in some random subsample."""
    sample = points[np.random.default_rng(0).permutation(len(points))]
    while len(sample := sample[: len(sample) // SUBSAMPLE_FACTOR]) > MAX_COPIES:
        neighbors, distances = _find_neighbors(sample)
        counts = _count_copies(distances, points.shape[1], *LARGE_CLUSTER_TEST)
        is_copy = np.arange(neighbors.shape[1]) < counts[:, None]
        # A cluster is represented by its first point.
        is_first = np.where(is_copy, neighbors, len(sample)).min(axis=1) > np.arange(len(sample))
        centers = np.flatnonzero(is_first & (counts >= 2))
        if not len(centers):
            continue
        nearest, center_distances = pairwise_distances_argmin_min(points, sample[centers])
        # The radius is the geometric middle of the gap.
        ranks = counts[centers]
        radii = np.sqrt(distances[centers, ranks - 1] * distances[centers, ranks])
        nearest[center_distances > radii[nearest]] = len(centers)
        is_member = (nearest < len(centers)) & (np.bincount(nearest)[nearest] > MAX_COPIES)
        members = np.flatnonzero(is_member)
        _, first, inverse = np.unique(nearest[members], return_index=True, return_inverse=True)
        clusters = link_groups(clusters, members, members[first][inverse])
    return clusters


def sketch_rows(X: Any) -> NDArray[np.float64]:
    """Standardize `X`, and project it on at most `SKETCH_DIMENSION` random directions.

    Missing values become the column's mean. The mean squared distance between rows is 1.
    """
    n_samples, n_features = X.shape
    if sparse.issparse(X):
        X = sparse.csc_array(X)
        X = X[:, np.flatnonzero(np.diff(X.indptr))]
        n_features = X.shape[1]
        block_width = _BLOCK_SIZE // SKETCH_DIMENSION
    else:
        block_width = max(_BLOCK_SIZE // n_samples, SKETCH_DIMENSION)
    blocks = [slice(start, start + block_width) for start in range(0, n_features, block_width)]
    deviations = np.zeros(n_features)
    for block in blocks:
        deviations[block] = np.sqrt((_center_columns(X[:, block]) ** 2).sum(axis=0) / n_samples)
    if not deviations.any():
        return np.zeros((n_samples, 1))
    # The floor stops a column that is constant except for the copies' noise from separating them.
    scales = 1 / np.maximum(deviations, 0.05 * np.median(deviations[deviations > 0]))

    rng = np.random.default_rng(0)
    points = np.zeros((n_samples, min(n_features, SKETCH_DIMENSION)))
    for block in blocks:
        projection = (
            np.eye(n_features)
            if n_features <= SKETCH_DIMENSION
            else rng.standard_normal((len(scales[block]), SKETCH_DIMENSION))
        )
        points += _center_columns(X[:, block]) @ (scales[block, None] * projection)
    points -= points.mean(axis=0)
    return points / (np.sqrt(2 * points.var(axis=0).sum()) or 1)


def _center_columns(X: Any) -> Any:
    """Center a dense matrix and zero its missing values. A sparse matrix stays as it is."""
    if sparse.issparse(X):
        return X
    is_present = ~np.isnan(X)
    means = X.sum(axis=0, where=is_present) / np.maximum(is_present.sum(axis=0), 1)
    return np.where(is_present, X - means, 0.0)


def _find_neighbors(points: NDArray[np.float64]) -> tuple[Indices, NDArray[np.float64]]:
    """Find each point's approximate nearest neighbors, in order, with random projection trees."""
    n_points = len(points)
    count = min(MAX_COPIES + OUTER_NEIGHBOR_COUNT, n_points - 1)
    tree_count = 1 if n_points <= LEAF_SIZE else TREE_COUNT
    neighbors = np.empty((n_points, tree_count, count), dtype=np.intp)
    squares = np.empty(neighbors.shape)
    rng = np.random.default_rng(0)
    for tree in range(tree_count):
        nodes = [np.arange(n_points)]
        while nodes:
            members = nodes.pop()
            local = points[members] - points[members[0]]
            if len(members) > LEAF_SIZE:
                direction = rng.standard_normal(points.shape[1])
                nodes += np.array_split(members[np.argsort(local @ direction)], 2)
                continue
            norms = (local**2).sum(axis=1)
            leaf_squares = local @ (-2 * local.T) + norms + norms[:, None]
            np.fill_diagonal(leaf_squares, np.inf)
            nearest = np.argpartition(leaf_squares, count - 1, axis=1)[:, :count]
            neighbors[members, tree] = members[nearest]
            squares[members, tree] = np.take_along_axis(leaf_squares, nearest, axis=1)

    # Merge the trees' lists, and discard repeated neighbors.
    neighbors, squares = _sort_by_key(
        neighbors.reshape(n_points, -1), squares.reshape(n_points, -1)
    )
    squares[:, 1:][neighbors[:, 1:] == neighbors[:, :-1]] = np.inf
    squares, neighbors = _sort_by_key(squares, neighbors)
    return neighbors[:, :count], np.sqrt(np.maximum(squares[:, :count], _MIN_DISTANCE**2))


def _find_exact_neighbors(
    points: NDArray[np.float64], rows: Indices, count: int
) -> tuple[Indices, NDArray[np.float64]]:
    index = NearestNeighbors(n_neighbors=count + 1, algorithm="brute").fit(points)
    distances, neighbors = index.kneighbors(points[rows])
    distances[neighbors == rows[:, None]] = np.inf
    distances, neighbors = _sort_by_key(distances, neighbors)
    return neighbors[:, :count], np.maximum(distances[:, :count], _MIN_DISTANCE)


def _sort_by_key(keys: NDArray, values: NDArray) -> tuple[NDArray, NDArray]:
    order = np.argsort(keys, axis=1)
    return np.take_along_axis(keys, order, axis=1), np.take_along_axis(values, order, axis=1)


def _count_copies(
    distances: NDArray[np.float64],
    n_features: int,
    min_ratio: float,
    discovery_rate: float,
    max_distance: float = MAX_RELATIVE_DISTANCE,
) -> Indices:
    """Count the neighbors before each row's last significant gap in the sorted `distances`."""
    n_points, n_neighbors = distances.shape
    counts = np.arange(1, max(n_neighbors - OUTER_NEIGHBOR_COUNT, n_neighbors // 2) + 1)
    logs = np.log(distances)
    gaps = np.diff(logs, axis=1)[:, : len(counts)]
    # The maximum-likelihood dimension (Levina and Bickel, 2004) from the neighbors after the gap.
    tail_sums = np.cumsum((np.diff(logs, axis=1) * np.arange(1, n_neighbors))[:, ::-1], axis=1)
    tail_means = tail_sums[:, ::-1][:, counts] / (n_neighbors - 1 - counts)
    dimensions = 1 / np.maximum(tail_means, 1 / n_features)
    is_candidate = gaps >= np.log(min_ratio)
    is_candidate &= distances[:, : len(counts)] <= max_distance
    p_values = np.where(is_candidate, np.exp(-counts * dimensions * gaps), 1.0)

    # Benjamini-Hochberg threshold over the rows.
    ordered = np.sort(p_values.min(axis=1))
    is_rejected = ordered <= discovery_rate * np.arange(1, n_points + 1) / n_points
    return (counts * (p_values <= ordered.max(where=is_rejected, initial=-1))).max(axis=1)
