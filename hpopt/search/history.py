"""A search's trials, and the selection of the best one."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from hpopt.errors import HpoptError
from hpopt.space import Space
from hpopt.trials import Trial

_MAX_COMPARED_TIES = 200  # each is compared with every trial, and the cost must stay linear
_BOUNDARY_MARGIN = 0.05  # so that points on the boundary of the space still differ in distance


@dataclass(frozen=True)
class History:
    """The trials of a search.

    Attributes
    ----------
    trials : list of Trial
        In the order proposed.
    best_index : int or None
        None if no trial succeeded.
    stop_reason : str
    method : str
        The tuner that ran.
    seconds : float
    warnings : tuple of (type, str)
        The category and message of each distinct warning from the estimator.
    """

    trials: list[Trial] = field(repr=False)
    best_index: int | None
    stop_reason: str
    method: str
    seconds: float
    warnings: tuple[tuple[type[Warning], str], ...] = ()

    @property
    def best(self) -> Trial | None:
        """The best trial, if any succeeded."""
        return None if self.best_index is None else self.trials[self.best_index]

    def require_best(self) -> Trial:
        """Return the best trial, or raise an HpoptError that says why there is none."""
        if self.best is not None:
            return self.best
        if not self.trials:
            raise HpoptError(f"No trial finished: {self.stop_reason}.")
        error, count = Counter(trial.error for trial in self.trials).most_common(1)[0]
        raise HpoptError(
            f"All {len(self.trials):,} trials failed. "
            f"The most frequent error ({count:,} of them): {error}"
        )

    def describe_failures(self) -> str | None:
        """Return a message with the most frequent errors, or None if no trial failed."""
        errors = Counter(trial.error for trial in self.trials if trial.error)
        lines = "".join(f"\n  {count} × {error}" for error, count in errors.most_common(5))
        return f"{errors.total()} of {len(self.trials)} trials failed:{lines}" if errors else None


def select_best_index(space: Space, points: np.ndarray, scores: np.ndarray) -> int | None:
    """Return the index of the highest score, or None if all are NaN.

    A tie goes to the smallest subset, then to the point farthest from any worse point and from the
    boundary of the ranges, and then to the first.
    """
    if np.isnan(scores).all():
        return None
    is_best = scores == np.nanmax(scores)
    tied = np.flatnonzero(is_best)
    subset_sizes = (points[tied][:, space.subset_mask] >= 0.5).sum(axis=1)
    tied = tied[subset_sizes == subset_sizes.min()]
    if len(tied) == 1 or not space.ordinal_mask.any():
        return int(tied[0])
    coordinates = space.compute_coordinates(points)
    worse = coordinates[~is_best]
    centroid = coordinates[tied].mean(axis=0)

    def compute_tie_break_key(index: int) -> tuple[float, float]:
        point = coordinates[index]
        to_boundary = 0.5 - np.abs(point[space.ordinal_mask] - 0.5).max() + _BOUNDARY_MARGIN
        to_worse = np.linalg.norm(worse - point, axis=1).min(initial=to_boundary)
        return round(to_worse, 9), -round(float(np.linalg.norm(point - centroid)), 9)

    return int(max(tied[:: 1 + len(tied) // _MAX_COMPARED_TIES], key=compute_tie_break_key))
