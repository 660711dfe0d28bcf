"""Jobs, which are one fold of one group of candidates, and their results."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from hpopt.trials import Params
lazy from hpopt.sweeps.base import Sweep


@dataclass(frozen=True, slots=True)
class Candidate:
    """A candidate's parameters, split by pipeline step."""

    batch_index: int
    step_params: list[Params]
    preprocessing_key: tuple[Hashable, ...] = ()
    """A hash key of each step's parameters but the last's. It is empty where there are none."""
    estimator_params: Params = field(default_factory=dict)
    """The final step's complete parameters, if it has a fast path."""


@dataclass(frozen=True, slots=True)
class FastPath:
    sweep: Sweep
    estimator_class: type
    methods: tuple[str, ...]
    """The response method of each scorer."""


@dataclass(frozen=True, slots=True)
class Job:
    fold_index: int
    candidates: list[Candidate]
    """Exactly one, if there is no `fast_path`."""
    fast_path: FastPath | None = None
    required_bytes: int = 0
    timeout: float | None = None
    is_retry: bool = False
    memory_limit_bytes: int = 0
    """Set by `JobPolicy`, as is `is_isolated`."""
    is_isolated: bool = False
    """Whether it runs in a worker process, which can be killed and may crash."""

    @property
    def calls_user_code(self) -> bool:
        """Whether it runs an estimator's own code, which need not be thread-safe."""
        return self.fast_path is None or self.fast_path.sweep.calls_estimator


@dataclass
class JobResult:
    metrics: dict[str, np.ndarray | float] = field(default_factory=dict)
    """`test_score`, `fit_time` and so on, for each candidate that was not declined."""
    converged: np.ndarray | bool = True
    error: str | None = None
    error_type: str | None = None
    warnings: list[tuple[type[Warning], str]] = field(default_factory=list)
    declined: frozenset[int] = frozenset()
    """The `batch_index` of each candidate that the sweep left to the estimator."""
    sweep_traceback: str | None = None
    """Set if the sweep raised anything but `FastPathUnsupportedError`, which is a defect."""

    @classmethod
    def from_error(cls, error: Exception, seconds: float) -> JobResult:
        name = type(error).__name__
        return cls({"fit_time": seconds}, error=f"{name}: {error}", error_type=name)


class JobError(Exception):
    """A job ended without a result. `JobPolicy` decides whether to retry it."""

    seconds = 0.0
    """How long the job had run."""


class WorkerCrashedError(JobError):
    """The worker died."""


class JobTimeoutError(JobError):
    """The job exceeded its timeout, or the search was cancelled."""


class MemoryLimitError(JobError):
    """The worker exceeded the job's memory limit."""
