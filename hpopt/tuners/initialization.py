"""Initial populations and designs."""

import numpy as np

from hpopt.space import Space


def sample_initial_points(space: Space, n_points: int, rng: np.random.Generator) -> np.ndarray:
    """Draw independent points, with subsets of all sizes."""
    return _vary_subset_sizes(space, rng.random((n_points, space.width)))


def sample_latin_hypercube(space: Space, n_points: int, rng: np.random.Generator) -> np.ndarray:
    """Draw points that are stratified in every column, with subsets of all sizes."""
    strata = rng.permuted(np.tile(np.arange(n_points), (space.width, 1)), axis=1).T
    return _vary_subset_sizes(space, (strata + rng.random(strata.shape)) / n_points)


def _vary_subset_sizes(space: Space, points: np.ndarray) -> np.ndarray:
    """Transform uniform points in place, since they would all select about half the features."""
    if n_features := space.subset_mask.sum():
        densities = np.geomspace(min(2 / n_features, 0.3), 0.95, len(points))[:, None]
        # After this power, a coordinate exceeds 0.5 with probability `densities`.
        points[:, space.subset_mask] **= np.log(0.5) / np.log1p(-densities)
    return points
