"""The tuner interface."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from hpopt.space import Space

EMPTY_BATCH = np.empty((0, 0))


def get_default_max_evals(space: Space) -> int:
    """Return the default budget: 200, plus 10 for each feature of a Subset, at most 1,000."""
    return min(200 + 10 * int(space.subset_mask.sum()), 1000)


@dataclass(frozen=True)
class CostModel:
    """How the evaluator shares work between the candidates of a batch.

    Attributes
    ----------
    is_shared : bool
        Whether a sweep makes a candidate far cheaper than a separate fit.
    free_parameters : frozenset of str
        Names in the space, such as `n_estimators`, for which one fit scores every value up to the
        largest in the batch.
    """

    is_shared: bool = False
    free_parameters: frozenset[str] = frozenset()


class Tuner(ABC):
    """Base class of tuners, which propose batches of points in the unit cube.

    The constructor only stores options: each search calls `start` on its own copy, then `ask` and
    `tell` in turn. Proposals must depend only on `rng` and the scores, because a stored search
    resumes by replaying them.

    Attributes
    ----------
    space, evaluations, rng
        The arguments of `start`.
    cost_model : CostModel
        Set by the search, before `plan` and `start`.
    stop_reason : str or None
        Why the search ends. A tuner may set it with its last batch, or with the empty one.
    """

    space: Space
    evaluations: int | None
    rng: np.random.Generator
    cost_model = CostModel()
    stop_reason: str | None = None

    def start(self, space: Space, evaluations: int | None, rng: np.random.Generator) -> None:
        """Initialize the state of a search.

        Parameters
        ----------
        space : Space
        evaluations : int or None
            The maximum number of distinct candidates, or None if that is not limited.
        rng : numpy.random.Generator
            The only source of randomness that the tuner may use.
        """
        self.space = space
        self.evaluations = evaluations
        self.rng = rng

    def observe(self, points: np.ndarray, scores: np.ndarray) -> None:  # noqa: B027
        """Receive trials that the tuner did not propose. By default they are ignored.

        The search calls it at most once, between `start` and the first `ask`, with
        `initial_params` and the trials of a smaller, earlier budget. They count toward
        `evaluations`, and cost nothing if they are proposed again.

        Parameters
        ----------
        points : ndarray of shape (n_trials, space.width)
        scores : ndarray of shape (n_trials,)
            As in `tell`.
        """

    @abstractmethod
    def ask(self) -> np.ndarray:
        """Propose the next batch.

        Returns
        -------
        ndarray of shape (n_points, space.width)
            Coordinates in [0, 1]. An empty batch ends the search.
        """

    def tell(self, scores: np.ndarray) -> None:  # noqa: B027
        """Receive the scores of the last batch.

        Parameters
        ----------
        scores : ndarray of shape (n_points,)
            Higher is better. A failed trial has -inf.
        """

    def plan(self, space: Space, evaluations: int | None) -> int | None:
        """Validate a search before `start`, raising HpoptError to refuse it.

        Returns
        -------
        int or None
            The maximum number of candidates that the tuner proposes, or None if it never ends.
        """
        return None

    def get_default_budget(self, space: Space) -> int:
        """Return the number of evaluations for a search with no budget, if `plan` has no end."""
        return get_default_max_evals(space)

    def resolve_options(self, space: Space, evaluations: int | None) -> dict[str, Any]:
        """Return the options whose defaults depend on the search, with their effective values."""
        return {}

    @property
    def method(self) -> str:
        """The name that results show. It is read after `start`."""
        return type(self).__name__
