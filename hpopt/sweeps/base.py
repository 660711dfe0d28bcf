"""The `Sweep` protocol: fit many candidates of one estimator class on one fold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from hpopt.sweeps.cache import Cache
from hpopt.trials import Params


class FastPathUnsupportedError(Exception):
    """A sweep cannot reproduce the estimator's result, so the estimator itself must be fitted."""


@dataclass
class Fold:
    """One preprocessed fold. Threads share it, so its arrays are read-only.

    Attributes
    ----------
    X_train : ndarray of shape (n_train, n_features)
        Dense, finite, C-ordered float64, unless the sweep sets `accepts_raw_input`.
    y_train : ndarray of shape (n_train,)
        Labels of at least two classes, or finite numbers for a regressor.
    X_test : ndarray of shape (n_test, n_features)
    fit_params : dict
        Empty, or a finite, non-negative `sample_weight` of shape (n_train,).
    memory_limit_bytes : int
        What one job may allocate beyond the cache. Results must not depend on it.
    cancel_flag : ndarray of shape (1,)
        Another thread sets it to 1 to cancel the job. Long loops poll it.
    is_single_precision : bool
        Whether `X_train` was float32 before its conversion.
    """

    X_train: Any
    y_train: Any
    X_test: Any
    fit_params: Params = field(default_factory=dict)
    memory_limit_bytes: int = 2**31
    cache: Cache = field(default_factory=lambda: Cache(2**30))
    cache_key: Hashable = None
    cancel_flag: np.ndarray = field(default_factory=lambda: np.zeros(1, np.uint8))
    is_single_precision: bool = False

    @cached_property
    def classes(self) -> np.ndarray:
        """The sorted labels of the training samples."""
        return np.unique(self.y_train)

    @cached_property
    def class_indices(self) -> np.ndarray:
        """Each training sample's index in `classes`."""
        return np.searchsorted(self.classes, self.y_train)

    def get_or_compute[T](self, name: Hashable, size_bytes: int, compute: Callable[[], T]) -> T:
        """Return a value that later jobs on this fold may reuse, recomputing it after eviction."""
        return self.cache.get_or_compute((self.cache_key, name), compute, size_bytes)

    def raise_if_cancelled(self) -> None:
        if self.cancel_flag[0]:
            raise InterruptedError("The job was cancelled.")


@dataclass(slots=True)
class CandidateOutput:
    """One candidate's responses for `Fold.X_test`, by method name.

    Each is what the estimator's method would return, except that a classifier's `predict` is given
    as indices in `Fold.classes`.
    """

    responses: dict[str, np.ndarray]
    converged: bool = True


type SweepOutputs = Sequence[CandidateOutput | FastPathUnsupportedError]


class Sweep(ABC):
    """Fits many candidates of one estimator class on one fold, sharing work between them.

    A candidate is the estimator's complete `get_params(deep=False)`. Its responses may depend on
    the fold and on its group, but never on the cache, the memory limit or earlier jobs.
    """

    accepts_raw_input: ClassVar[bool] = False
    """Whether `Fold.X_train` is passed unconverted: sparse, with NaN, or a DataFrame."""
    calls_estimator: ClassVar[bool] = False
    """Whether `fit` runs the estimator's own code, and so needs its process isolation."""
    free_parameters: ClassVar[frozenset[str]] = frozenset()
    """Parameters, such as `n_estimators`, for which one fit serves every value."""
    has_superlinear_cost: ClassVar[bool] = False
    """Whether a candidate's cost grows faster than the sample count, which makes halving pay."""

    @abstractmethod
    def supports(self, estimator_class: type, params: Params, method: str) -> bool:
        """Return whether this sweep reproduces `method` of exactly this class with `params`.

        Return False for subclasses and invalid parameters, so that the estimator handles them.
        """

    @abstractmethod
    def group_candidates(self, candidates: Sequence[Params], n_samples: int) -> list[list[int]]:
        """Partition the indices of `candidates` into groups that share work."""

    @abstractmethod
    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> SweepOutputs:
        """Fit each candidate of `group` once, and return its responses for all `methods`.

        Raise `FastPathUnsupportedError` to decline the group, or return one in place of a
        candidate's output to decline that candidate. Any other exception is logged as a defect.
        """

    @abstractmethod
    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        """Return the smallest `Fold.memory_limit_bytes` at which `fit` runs at a useful speed."""

    def warm_up(self, on_compile: Callable[[], None]) -> None:  # noqa: B027
        """Load compiled code before timing starts. Call `on_compile` first if it must compile."""

    def refit(
        self, estimator: Any, X: Any, y: Any, sample_weight: Any, memory_limit_bytes: int
    ) -> None:
        """Fit a supported `estimator` in place, or raise to leave that to its own `fit`."""
        raise FastPathUnsupportedError(f"{type(self).__name__} has no refit")
