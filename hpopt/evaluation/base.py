"""The interfaces of what a search evaluates, and of the worker that runs its jobs."""

import copy
import uuid
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, Self

import numpy as np

from hpopt.evaluation.jobs import Job, JobResult


class BaseProblem(ABC):
    """Everything that a worker needs besides a job. It is sent to each worker once."""

    X: Any
    raise_errors: bool

    @cached_property
    def problem_id(self) -> str:
        return uuid.uuid4().hex

    def with_data(self, X: Any) -> Self:
        """Return a copy with another `X`, which is large and so is sent separately."""
        problem = copy.copy(self)
        problem.X = X
        return problem

    @abstractmethod
    def create_worker(self, cache_bytes: int) -> BaseWorker: ...


class BaseWorker(ABC):
    """Runs a problem's jobs, caching shared work in `cache_bytes`. Threads may share a worker."""

    def __init__(self, problem: Any, cache_bytes: int) -> None:
        self.problem = problem
        self.cache_bytes = cache_bytes
        self._cancel_flag = np.zeros(1, np.uint8)  # an array, so that compiled code can poll it

    def cancel_jobs(self) -> None:
        self._cancel_flag[0] = 1

    def is_cancelled(self) -> bool:
        return bool(self._cancel_flag[0])

    @abstractmethod
    def run_job(self, job: Job) -> JobResult: ...
