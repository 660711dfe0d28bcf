"""Run cross-validation jobs: the same code in a thread, in a process and on a cluster."""

import copy
import time
import traceback
import warnings
from typing import Any

import numpy as np
import sklearn
from sklearn.pipeline import Pipeline

from hpopt.evaluation import scoring
from hpopt.evaluation.base import BaseWorker
from hpopt.evaluation.jobs import Candidate, FastPath, Job, JobResult
from hpopt.evaluation.memory import estimate_size_bytes
from hpopt.evaluation.preprocessing import PreprocessedFold, Preprocessor, copy_input
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.sweep_inputs import SweepInputs, build_sweep_inputs
from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError
from hpopt.sweeps.fitting import capture_warnings, fit_with_iteration_limit


class Worker(BaseWorker):
    problem: Problem

    def __init__(self, problem: Problem, cache_bytes: int) -> None:
        super().__init__(problem, cache_bytes)
        self._preprocessor = Preprocessor(problem, cache_bytes)
        self._fit_params = problem.steps.split_params(problem.fit_params)[-1]

    def run_job(self, job: Job) -> JobResult:
        with sklearn.config_context(**self.problem.sklearn_config):
            if not job.calls_user_code:
                return self._fit_candidates(job)
            with capture_warnings() as captured:
                result = self._fit_candidates(job)
        result.converged &= captured.converged
        result.warnings = captured.others
        return result

    def _fit_candidates(self, job: Job) -> JobResult:
        if job.fast_path is None:
            return self._fit_estimator(job.fold_index, job.candidates[0])
        try:
            return self._fit_sweep(job, job.fast_path)
        except Exception as error:
            # The estimator's own fit then succeeds, or raises scikit-learn's error for the input.
            result = JobResult(declined=frozenset(c.batch_index for c in job.candidates))
            if not isinstance(error, FastPathUnsupportedError):
                result.sweep_traceback = traceback.format_exc()
            return result

    def _fit_estimator(self, fold_index: int, candidate: Candidate) -> JobResult:
        problem = self.problem
        train = problem.folds[fold_index][0]
        # An unknown parameter name raises here, because it is not a failure of one fit.
        estimator = problem.steps.build_step(-1, candidate.step_params[-1])
        start = time.perf_counter()
        try:
            fold = self._preprocessor.preprocess_fold(fold_index, candidate)
            X, y = copy_input(fold.X_train), problem.take_targets(train)
            fit_with_iteration_limit(estimator, X, y, problem.take_params(self._fit_params, train))
            fit_time = time.perf_counter() - start
            metrics: dict[str, Any] = self._score_estimator(estimator, fold_index, fold)
        except Exception as error:
            # A candidate that fails on a subsample may succeed on all samples.
            if problem.raise_errors and not problem.is_subsample_fold(fold_index):
                raise
            return JobResult.from_error(error, time.perf_counter() - start)
        score_time = time.perf_counter() - start - fit_time
        return JobResult(metrics | {"fit_time": fit_time, "score_time": score_time})

    def _score_estimator(
        self, estimator: Any, fold_index: int, fold: PreprocessedFold
    ) -> dict[str, float]:
        problem = self.problem
        scores: dict[str, float] = {}
        for split, indices in problem.get_scored_indices(fold_index).items():
            for name, scorer in problem.scorers.items():
                if scoring.is_standard_scorer(scorer) or not problem.steps.is_split:
                    model, X = estimator, copy_input(fold.X_scored[split])
                else:
                    model = Pipeline([*fold.steps, (problem.steps.names[-1], estimator)])
                    X = problem.take_inputs(indices, fold_index)
                params = problem.take_params(problem.score_params.get(name, {}), indices)
                y = problem.take_targets(indices)
                try:
                    values = scoring.score_estimator(name, scorer, model, X, y, params)
                except Exception as error:
                    if problem.raise_errors or len(problem.scorers) == 1:
                        raise
                    warnings.warn(f"The scorer {name} failed: {error}", stacklevel=1)
                    values = {name: problem.error_score}
                scores |= {f"{split}_{metric}": value for metric, value in values.items()}
        return scores

    def _fit_sweep(self, job: Job, path: FastPath) -> JobResult:
        start = time.perf_counter()
        inputs = self._get_sweep_inputs(job, path)
        fold = copy.copy(inputs.fold)
        fold.memory_limit_bytes = job.memory_limit_bytes
        fold.cancel_flag = self._cancel_flag
        group = [candidate.estimator_params for candidate in job.candidates]
        methods = list(dict.fromkeys(path.methods))
        all_outputs = path.sweep.fit(path.estimator_class, group, fold, methods)
        outputs = [output for output in all_outputs if isinstance(output, CandidateOutput)]
        declined = frozenset(
            candidate.batch_index
            for candidate, output in zip(job.candidates, all_outputs, strict=True)
            if isinstance(output, FastPathUnsupportedError)
        )
        if not outputs:
            return JobResult(declined=declined)
        fit_end = time.perf_counter()
        metrics = self._score_outputs(outputs, job.fold_index, path, inputs)
        metrics["fit_time"] = (fit_end - start) / len(outputs)
        metrics["score_time"] = (time.perf_counter() - fit_end) / len(outputs)
        converged = np.array([output.converged for output in outputs])
        return JobResult(metrics, converged, declined=declined)

    def _score_outputs(
        self, outputs: list[CandidateOutput], fold_index: int, path: FastPath, inputs: SweepInputs
    ) -> dict[str, Any]:
        problem = self.problem
        scores = {}
        for (name, scorer), method in zip(problem.scorers.items(), path.methods, strict=True):
            responses = np.array([output.responses[method] for output in outputs])
            offset = 0
            for split, indices in problem.get_scored_indices(fold_index).items():
                params = problem.take_params(problem.score_params.get(name, {}), indices)
                split_responses = responses[:, offset : offset + len(indices)]
                offset += len(indices)
                try:
                    scores[f"{split}_{name}"] = scoring.score_responses(
                        scorer, method, split_responses, inputs.targets[split], params
                    )
                except ValueError as error:  # a metric that does not apply to these targets
                    raise FastPathUnsupportedError(str(error)) from error
        return scores

    def _get_sweep_inputs(self, job: Job, path: FastPath) -> SweepInputs:
        candidate = job.candidates[0]
        cache = self._preprocessor.get_cache(candidate.preprocessing_key)
        key = job.fold_index, candidate.preprocessing_key, path.estimator_class, path.sweep

        def build_inputs() -> SweepInputs:
            try:
                preprocessed = self._preprocessor.preprocess_fold(job.fold_index, candidate)
                inputs = build_sweep_inputs(
                    self.problem, job.fold_index, preprocessed, self._fit_params, path
                )
            except Exception as error:  # from the user's transformers or data, not from the sweep
                raise FastPathUnsupportedError(str(error)) from error
            inputs.fold.cache, inputs.fold.cache_key = cache, key
            return inputs

        return cache.get_or_compute(
            key, build_inputs, lambda inputs: estimate_size_bytes(inputs.fold.X_train)
        )
