"""The fits of one data set outside its searches: to finalize, evaluate and save a model."""

import copy
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from hpopt.automl.finalizer import FinalModel, calibrate_pipeline
from hpopt.automl.inputs import ModelInputs
from hpopt.automl.out_of_fold import OutOfFoldProblem
from hpopt.automl.portfolio import Fold
from hpopt.automl.saving import save_final_model
from hpopt.errors import HpoptError
from hpopt.evaluation.dispatch import call_with_timeout
from hpopt.evaluation.memory import get_resident_bytes, resolve_memory_limit
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.threads import limit_native_threads
from hpopt.experiment.cached_transformer import unwrap_cached_steps
from hpopt.experiment.concurrency import map_in_threads
from hpopt.experiment.heldout import EncodedSplit, FitOptions, evaluate_on_test_set, fit_pipeline
from hpopt.experiment.models import ModelPlan
from hpopt.experiment.splits import Split
from hpopt.store.records import HeldOutResult, SearchRecord

MAX_IMPORTANCE_SPLITS = 5


class ModelFitter:
    """Fits one model of an experiment on the splits of one data set, `thread_count` at a time.

    If `keeps_fits`, the held-out fits are kept for the importances and the saved model.
    """

    def __init__(
        self,
        model: ModelPlan,
        inputs: ModelInputs,
        make_inner_folds: Callable[[Split], list[Fold]],
        resources: Resources,
        trial_seconds: float | None,
        thread_count: int,
        keeps_fits: bool,
    ) -> None:
        self.inputs = inputs
        self._model = model
        self._make_inner_folds = make_inner_folds
        self._resources = resources
        self._trial_seconds = trial_seconds
        self._final_models: dict[tuple[int, str], FinalModel] = {}
        self._thread_count = thread_count
        self._keeps_fits = keeps_fits
        self._fitted_pipelines: dict[int, Any] = {}

    def select_folds(self, split: Split) -> list[Fold]:
        return self._model.select_folds(self._make_inner_folds(split))

    def cache_alignment_features(self, encoded: EncodedSplit) -> None:
        """Compute the features of every fold now, so that no search's time includes them."""
        steps = self._model.list_alignment_steps(self.inputs)
        if not steps:
            return
        X, split = self.inputs.X, encoded.split

        def transform_fold(fold: Fold) -> None:
            train, test = fold
            with suppress(HpoptError, ValueError):  # the search reports it
                clone(Pipeline(steps)).fit(X[train], encoded.y[train]).transform(X[test])

        folds = [(split.train, split.test)] if len(split.test) else []
        folds += self.select_folds(split) if self._model.is_searched else []
        with limit_native_threads():
            list(map_in_threads(transform_fold, folds, self._count_cores()))

    def finalize_search(self, encoded: EncodedSplit, search: SearchRecord) -> FinalModel:
        """Return the model that `search` delivers. After a resume, it is derived again."""
        key = search.split, search.tuner
        if key not in self._final_models:
            self._final_models[key] = self._model.finalize_search(
                self.inputs, encoded, search.trials, search.best_params, self._make_problem(encoded)
            )
        return self._final_models[key]

    def build_untuned_model(self, encoded: EncodedSplit, is_calibrated: bool) -> FinalModel:
        """Create the model with its fixed parameters, and otherwise its estimator's defaults."""
        model, seed = self._model, encoded.split.seed
        pipeline = model.build_pipeline(self.inputs, encoded.classes, seed, model.fixed_params)
        if is_calibrated:
            return calibrate_pipeline(pipeline, self._make_problem(encoded))
        return FinalModel(pipeline)

    def evaluate_model(
        self,
        encoded: EncodedSplit,
        final: FinalModel,
        class_score_digits: int | None,
        warm_up: bool,
        is_baseline: bool = False,
    ) -> HeldOutResult:
        options = FitOptions(self._get_available_memory(), None, warm_up, class_score_digits)
        if self._trial_seconds is not None:  # the fit runs in a worker process, which may be new
            timeout = self._trial_seconds * max(1, len(final.members))
            options = replace(options, timeout=timeout, warm_up=True)
        result, pipeline = evaluate_on_test_set(final, self.inputs.X, encoded, options)
        split_index = encoded.split.record.number
        if self._keeps_fits and not is_baseline and split_index <= MAX_IMPORTANCE_SPLITS:
            self._fitted_pipelines[split_index] = pipeline
        return result

    def fit_final_model(self, encoded: EncodedSplit, search: SearchRecord) -> Any:
        """Return the pipeline that `search` delivers, fitted on the split's training samples."""
        if (pipeline := self._fitted_pipelines.get(search.split)) is not None:
            return pipeline
        pipeline = clone(self.finalize_search(encoded, search).pipeline)
        train = encoded.split.train
        arguments = self.inputs.X[train], encoded.y[train], self._get_available_memory()
        return call_with_timeout(None, fit_pipeline, pipeline, *arguments)

    def save_model(
        self, encoded: EncodedSplit, search: SearchRecord, classes: list[str], directory: Path
    ) -> None:
        final = self.finalize_search(encoded, search)
        pipeline = self.fit_final_model(encoded, search)
        if search.split in self._fitted_pipelines:  # saving modifies it, and the importances use it
            pipeline = copy.deepcopy(pipeline)
        save_final_model(
            directory,
            unwrap_cached_steps(pipeline),
            final.calibration,
            self.inputs,
            encoded.y[encoded.split.train],
            self._make_inner_folds(encoded.split),
            encoded.encoder.describe_decoding(classes),
        )

    def _make_problem(self, encoded: EncodedSplit) -> OutOfFoldProblem:
        return OutOfFoldProblem(
            self.inputs.X,
            encoded.y,
            self.select_folds(encoded.split),
            n_classes=len(np.unique(encoded.y[encoded.split.train])) if encoded.classes else 0,
            memory_limit_bytes=self._get_available_memory(),
            # Other estimators need not be thread-safe.
            thread_count=self._count_cores() if self._model.is_built_in else 1,
            fit_timeout=self._trial_seconds,
        )

    def _count_cores(self) -> int:
        return min(joblib.effective_n_jobs(self._resources.n_jobs), joblib.cpu_count())

    def _get_available_memory(self) -> int:
        if self._resources.memory is None:
            return resolve_memory_limit(None) // self._thread_count
        return self._resources.memory - get_resident_bytes()
