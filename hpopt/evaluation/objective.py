"""Evaluation of a plain objective function."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hpopt.evaluation.base import BaseProblem, BaseWorker
from hpopt.evaluation.evaluator import Batch, Evaluator
from hpopt.evaluation.jobs import Candidate, Job, JobResult
from hpopt.evaluation.resources import Resources
from hpopt.trials import Params, PendingTrial, Trial


@dataclass
class ObjectiveProblem(BaseProblem):
    objective: Callable[[Params], float]
    X: None = None
    raise_errors: bool = False

    def create_worker(self, cache_bytes: int) -> BaseWorker:
        return _ObjectiveWorker(self, cache_bytes)

    def call_objective(self, params: Params) -> JobResult:
        start = time.perf_counter()
        try:
            score = float(self.objective(dict(params)))
        except Exception as error:
            return JobResult.from_error(error, time.perf_counter() - start)
        error_message = "The objective returned NaN." if math.isnan(score) else None
        seconds = time.perf_counter() - start
        return JobResult({"test_score": score, "fit_time": seconds}, error=error_message)


class _ObjectiveWorker(BaseWorker):
    def run_job(self, job: Job) -> JobResult:
        return self.problem.call_objective(job.candidates[0].step_params[0])


class ObjectiveEvaluator(Evaluator):
    """Calls the objective once per candidate."""

    def __init__(
        self, problem: ObjectiveProblem, resources: Resources, trial_seconds: float | None
    ) -> None:
        super().__init__(problem, resources, trial_seconds)
        self._problem = problem

    def evaluate_batch(self, batch: Batch) -> Iterator[list[Trial]]:
        pending = [trial for trial in batch.trials if trial.number in batch.pending_numbers]
        for trial, result in self._call_objective(pending, batch):
            score = float(result.metrics.get("test_score", math.nan))
            yield [
                Trial(
                    trial.params,
                    score,
                    float(result.metrics["fit_time"]),
                    batch.clock.elapsed,
                    result.error,
                    number=trial.number,
                    error_type=result.error_type,
                )
            ]

    def _call_objective(
        self, pending: list[PendingTrial], batch: Batch
    ) -> Iterator[tuple[PendingTrial, JobResult]]:
        if self._trial_seconds is None and not self._executor.policy.isolate_user_code:
            # Scheduling a job costs many times more than a cheap objective does.
            for trial in pending:
                if batch.should_stop():
                    return
                yield trial, self._problem.call_objective(trial.params)
            return
        self._warm_up_executor(batch.clock, {None})
        jobs = (Job(i, [Candidate(i, [trial.params])]) for i, trial in enumerate(pending))
        for job, result in self._scheduler.run_jobs(jobs, batch.should_stop, lambda _: 0.0):
            yield pending[job.candidates[0].batch_index], result
