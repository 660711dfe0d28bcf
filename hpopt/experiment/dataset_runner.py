"""The part of a run that concerns one data set: its splits, searches, baselines and final fit."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path

import joblib
import numpy as np
from sklearn.metrics import get_scorer

from hpopt.automl.finalizer import FinalModel
from hpopt.automl.inputs import ModelInputs
from hpopt.data import get_model_columns
from hpopt.errors import HpoptError
from hpopt.evaluation.dispatch import call_with_timeout
from hpopt.evaluation.memory import MiB
from hpopt.evaluation.problem import Problem
from hpopt.evaluation.resources import Resources
from hpopt.evaluation.scoring import DEFAULT_METRIC_NAME
from hpopt.experiment.auto_model import AUTO_FEATURES, AutoPlan, describe_members
from hpopt.experiment.cached_transformer import TransformerCache
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.errors import locate_errors
from hpopt.experiment.estimators import BEST_HIT_MODEL
from hpopt.experiment.heldout import (
    EncodedSplit,
    FitOptions,
    evaluate_on_test_set,
)
from hpopt.experiment.importances import compute_importance_record
from hpopt.experiment.loading import ExperimentPlan
from hpopt.experiment.model_entries import plan_models
from hpopt.experiment.model_fitter import ModelFitter
from hpopt.experiment.models import ModelPlan
from hpopt.experiment.scorers import check_test_folds, resolve_positive_class
from hpopt.experiment.splits import Split, Splitter, count_splits
from hpopt.experiment.tuners import TunerPlan
from hpopt.metrics import get_scorer_info
from hpopt.search import Budget, History, SearchCallback, SearchOptions, run_search
from hpopt.search.strategy import bind_cost_model
from hpopt.space import Space
from hpopt.store.records import (
    BaselineRecord,
    DataRecord,
    HeldOutResult,
    ImportanceRecord,
    SearchRecord,
)
from hpopt.store.trial_storage import TrialStorage
from hpopt.tuners import Grid, Tuner
from hpopt.utils.text import format_list
lazy from hpopt.proteins.hits import HitTable

UNTUNED = "none"  # the stored tuner name, and method, of a model that is fitted as given
_EXACT_DIGITS = 17  # of a float64
_COMPACT_DIGITS = 6
_ALIGNMENT_CACHE_BYTES = 128 * MiB


class DatasetRunner:
    def __init__(
        self,
        data: ExperimentData,
        plan: ExperimentPlan,
        resources: Resources,
        folds_version: int,
        thread_count: int,
    ) -> None:
        self._thread_count = thread_count
        self._folds_version = folds_version
        self.data = data
        self._plan = plan
        self._spec = spec = plan.spec
        self._resources = resources
        self._warmed_up_models: set[type] = set()
        # The report recomputes the score from class scores only if the scorer uses them.
        uses_class_scores = get_scorer_info(plan.scoring).response != "predictions"
        self._scores_probabilities = get_scorer_info(plan.scoring).response == "probabilities"
        self._baseline_digits = _EXACT_DIGITS if uses_class_scores else None
        self._search_digits = _EXACT_DIGITS if uses_class_scores else _COMPACT_DIGITS
        self.budget = Budget(spec.budget.evaluations, spec.budget.seconds, spec.budget.patience)
        with locate_errors("positive" if spec.positive else "scoring"):
            self._positive_class = resolve_positive_class(data, plan.scoring, spec.positive)
        for model in plan.models:
            model.check_class_weights(data.classes)
        self._hit_table: HitTable | None = None
        self._hit_table_lock = threading.Lock()
        self._alignment_cache = TransformerCache(_ALIGNMENT_CACHE_BYTES)
        self._fitters = {model.variant.name: self._create_fitter(model) for model in plan.models}

    def _create_fitter(self, model: ModelPlan) -> ModelFitter:
        inputs = model.select_inputs(self.data.dataset, self.data.features)
        # Among several results, the chosen one is unknown, and its refits are a minor cost.
        is_only_result = len(self._plan.models) * len(self._plan.tuners) == 1
        return ModelFitter(
            model,
            replace(
                inputs, get_hit_table=self.get_hit_table, alignment_cache=self._alignment_cache
            ),
            lambda split: self._splitter.make_inner_folds(split),
            self._resources,
            self._spec.budget.trial_seconds,
            self._thread_count,
            keeps_fits=is_only_result and model.is_built_in and self._resources.memory is None,
        )

    @property
    def uses_alignment(self) -> bool:
        return any(fitter.inputs.uses_alignment for fitter in self._fitters.values())

    def get_hit_table(self, timeout: float | None = None) -> HitTable:
        """Align the sequences on the first call. Raise JobError if that exceeds `timeout`."""
        with self._hit_table_lock:
            self._hit_table = self._hit_table or self._align_sequences(timeout)
            return self._hit_table

    def _align_sequences(self, timeout: float | None) -> HitTable:
        sequences = self.data.sequences or []
        groups = self._splitter.groups
        pool_size = len(self.splits[0].train)
        groups = np.arange(pool_size) if groups is None else np.unique_inverse(groups)[1]
        # A test file's sequences need no alignments among themselves.
        groups = np.r_[groups, np.full(len(sequences) - pool_size, -1)]
        n_jobs = joblib.effective_n_jobs(self._resources.n_jobs)
        return call_with_timeout(timeout, _build_hit_table, sequences, groups, n_jobs)

    def count_splits(self, model: ModelPlan | None = None) -> int:
        """Count the leading splits on which `model` is run, or all splits."""
        return count_splits(self.data, self._spec.validation, model.max_repeats if model else None)

    @cached_property
    def _splitter(self) -> Splitter:
        n_jobs = joblib.effective_n_jobs(self._resources.n_jobs)
        with locate_errors("validation", "identity"):
            spec = self._spec
            return Splitter(self.data, spec.validation, spec.seed, n_jobs, self._folds_version)

    @cached_property
    def splits(self) -> list[Split]:
        splitter = self._splitter
        with locate_errors("validation", "train_size", "outer_folds"):
            splits = splitter.make_splits()
        with locate_errors("validation", "folds"):
            splitter.make_inner_folds(min(splits, key=lambda split: len(split.train)))
        outer_folds = (split.test for split in splits)
        inner_folds = (test for split in splits for _, test in splitter.make_inner_folds(split))
        with locate_errors("scoring"):
            check_test_folds(self._plan.scoring, self.data, chain(outer_folds, inner_folds))
        return splits

    def describe_validation(self) -> list[str]:
        """Return sentences on the features, how the folds were made and how they are scored."""
        notes = list(self._splitter.notes)
        for name, fitter in self._fitters.items():
            if fitter.inputs.descriptors == AUTO_FEATURES:
                feature_sets = format_list(fitter.inputs.feature_sets, quoted=False)
                notes.append(f"{name} chooses among the features {feature_sets}.")
        if self._positive_class is not None:
            name = self.data.classes[self._positive_class]
            notes.append(
                f"The positive class of {self._plan.scoring} is {name!r}; `positive:` sets another."
            )
        return notes

    def build_data_record(self) -> DataRecord:
        data = self.data
        groups = self._splitter.resampling_groups
        feature_sets = (fitter.inputs.feature_sets for fitter in self._fitters.values())
        return DataRecord(
            data.name,
            data.sha256,
            self._splitter.protocol,
            classes=data.classes,
            class_indices=data.targets.tolist() if data.classes else [],
            feature_names=get_model_columns(data.dataset),
            notes=[*data.dataset.notes, *self.describe_validation()],
            targets=[] if data.classes else data.targets.tolist(),
            ids=[sample_id for part in data.parts for sample_id in part.ids],
            groups=None if groups is None else groups.tolist(),
            caveats=[*data.dataset.warnings, *self._splitter.caveats],
            positive_class=self._positive_class,
            feature_sets=list(dict.fromkeys(chain.from_iterable(feature_sets))),
            time_order=self._splitter.time_order,
        )

    def bind_tuner(self, model: ModelPlan, tuner: Tuner) -> Tuner:
        """Return `tuner` with the cost model that sets its default budget, without any folds."""
        if isinstance(model, AutoPlan):
            return tuner
        dataset = self.data.dataset
        steps = model.build_pipeline_spec(ModelInputs(dataset), self.data.classes, 0, False)
        indices = np.arange(len(dataset.y))
        scorers = {DEFAULT_METRIC_NAME: get_scorer(self._plan.scoring)}
        problem = Problem(steps, dataset.X, dataset.y, [(indices, indices)], scorers)
        return bind_cost_model(tuner, problem, model.build_space(dataset))

    def tune_model(
        self,
        split: Split,
        model: ModelPlan,
        tuner: TunerPlan,
        resources: Resources,
        storage: TrialStorage,
        callback: SearchCallback,
    ) -> SearchRecord:
        """Run one search. Searches share no timed work, so that their times are comparable."""
        dataset = self.data.dataset
        encoded = self._encode_split(split, model)
        fitter = self._fitters[model.variant.name]
        fitter.cache_alignment_features(encoded)
        inputs, folds = fitter.inputs, fitter.select_folds(split)
        has_incomplete_fold = bool(encoded.classes) and not all(
            np.bincount(encoded.y[train]).all() for train, _ in folds
        )
        steps = model.build_pipeline_spec(inputs, encoded.classes, split.seed, has_incomplete_fold)
        scorers = {DEFAULT_METRIC_NAME: encoded.scorer}
        problem = Problem(steps, inputs.X, encoded.y, folds, scorers, groups=self._splitter.groups)
        n_classes = len(encoded.classes)
        options = SearchOptions(
            tuner=model.resolve_tuner(tuner.tuner, inputs, folds, n_classes, self.budget),
            budget=self.budget,
            seed=split.seed,
            resources=resources,
            trial_seconds=self._spec.budget.trial_seconds,
            initial_params=model.initial_params,
            pruner=None if self._spec.pruner == "none" else self._spec.pruner,
        )
        space = model.build_space(dataset)
        history = run_search(problem, space, options, storage, callback)
        record = self._build_search_record(encoded, model, tuner.variant.name, history)
        thinned_size = _get_thinned_grid_size(tuner.tuner, space, self.budget.max_evals)
        return replace(record, planned_evaluations=thinned_size)

    def evaluate_untuned(self, split: Split, model: ModelPlan) -> SearchRecord:
        """Evaluate a model that has `tune: false`."""
        history = History([], None, stop_reason="nothing to tune", method=UNTUNED, seconds=0.0)
        encoded = self._encode_split(split, model)
        self._fitters[model.variant.name].cache_alignment_features(encoded)
        return self._build_search_record(encoded, model, UNTUNED, history)

    def evaluate_baseline(self, split: Split, model: ModelPlan | None) -> BaselineRecord:
        """Evaluate `model` with its estimator's defaults or, if it is None, the task's baseline."""
        encoded = self._encode_split(split, model)
        if model is None:
            baseline = self._plan.task.make_baseline()
            options = FitOptions(0, class_score_digits=self._baseline_digits)
            heldout, _ = evaluate_on_test_set(FinalModel(baseline), self.data.X, encoded, options)
        else:
            heldout = self._evaluate_defaults(encoded, model, self._fitters[model.variant.name])
        model_name = model.variant.name if model else None
        return BaselineRecord(self.data.name, split.record.number, model_name, heldout)

    def evaluate_best_hit(self, split: Split) -> BaselineRecord:
        """Evaluate the transfer of labels from each sequence's most significant alignment."""
        (model,) = plan_models(BEST_HIT_MODEL, {}, self._plan.task, select_features=False)
        encoded = self._encode_split(split, model)
        heldout = self._evaluate_defaults(encoded, model, self._create_fitter(model))
        return BaselineRecord(self.data.name, split.record.number, None, heldout, BEST_HIT_MODEL)

    def save_final_model(self, model: ModelPlan, search: SearchRecord, directory: Path) -> None:
        """Fit the final model of `search` on its split's training samples, and save it."""
        encoded = self._encode_split(self.splits[search.split], model)
        self._fitters[model.variant.name].save_model(encoded, search, self.data.classes, directory)

    def compute_importance(
        self,
        model: ModelPlan,
        search: SearchRecord,
        max_predictions: int,
        check_timeout: Callable[[], None],
    ) -> ImportanceRecord:
        return compute_importance_record(
            self._fitters[model.variant.name],
            self._encode_split(self.splits[search.split], model),
            search,
            self.data.targets,
            self._plan.scoring,
            self._positive_class,
            max_predictions,
            check_timeout,
        )

    def _encode_split(self, split: Split, model: ModelPlan | None) -> EncodedSplit:
        data = self.data
        standardize = model is not None and model.is_built_in
        encoder = self._plan.task.fit_encoder(data.targets, split.train, standardize)
        classes = [data.classes[index] for index in encoder.decode(np.arange(len(data.classes)))]
        scorer = encoder.make_scorer(self._plan.scoring, self._positive_class)
        return EncodedSplit(split, encoder, encoder.encode(data.targets), classes, scorer)

    def _build_search_record(
        self, encoded: EncodedSplit, model: ModelPlan, tuner_name: str, history: History
    ) -> SearchRecord:
        record = SearchRecord(
            self.data.name,
            encoded.split.record.number,
            model.variant.name,
            tuner_name,
            trials=list(history.trials),
            best_params=model.fixed_params,
            tuning_score=None,
            seconds=history.seconds,
            stop_reason=history.stop_reason,
            method=history.method if model.has_free_parameters else UNTUNED,
            heldout=None,
            warnings=[f"{category.__name__}: {text}" for category, text in history.warnings],
        )
        fitter = self._fitters[model.variant.name]
        try:
            if model.is_searched:
                best = history.require_best()
                record = replace(record, best_params=best.params, tuning_score=best.score)
            if isinstance(model, AutoPlan):
                start = time.perf_counter()
                final = fitter.finalize_search(encoded, record)
                record = replace(record, seconds=record.seconds + time.perf_counter() - start)
                members = describe_members(final)
                record = replace(record, best_params=members, tuning_score=final.tuning_score)
            if not len(encoded.split.test):
                return record
            if self._needs_calibration(model):
                final = fitter.finalize_search(encoded, record)
            else:
                final = fitter.build_untuned_model(encoded, is_calibrated=False)
            heldout = fitter.evaluate_model(
                encoded, final, self._search_digits, self._claim_warm_up(model)
            )
        except HpoptError as error:
            return replace(record, error=str(error))
        return replace(record, heldout=heldout)

    def _needs_calibration(self, model: ModelPlan) -> bool:
        """Return whether `model` may be the one that is saved, or is scored by probabilities."""
        # Calibration would multiply the cost of the others, which are fitted only once.
        is_first = model is self._plan.models[0]
        return model.is_searched or is_first or self._scores_probabilities

    def _evaluate_defaults(
        self, encoded: EncodedSplit, model: ModelPlan, fitter: ModelFitter
    ) -> HeldOutResult:
        # A score of probabilities would otherwise count calibration as an effect of tuning.
        final = fitter.build_untuned_model(encoded, is_calibrated=self._scores_probabilities)
        return fitter.evaluate_model(
            encoded, final, self._baseline_digits, self._claim_warm_up(model), is_baseline=True
        )

    def _claim_warm_up(self, model: ModelPlan) -> bool:
        """Return True for the first timed fit of each estimator class."""
        is_first = type(model.estimator) not in self._warmed_up_models
        self._warmed_up_models.add(type(model.estimator))
        return is_first


def _build_hit_table(sequences: list[str], groups: np.ndarray, n_jobs: int) -> HitTable:
    table = HitTable(sequences, groups, n_jobs)
    table.get_hits(groups[:0], groups[:0])  # the first use computes all the hits
    return table


def _get_thinned_grid_size(tuner: Tuner, space: Space, max_evals: int | None) -> int | None:
    """Return the size of the full grid if `max_evals` thins it, and otherwise None."""
    if isinstance(tuner, Grid) and max_evals is not None:
        with suppress(HpoptError):  # the full grid may exceed the limit on evaluations
            if (size := tuner.plan(space, None)) > max_evals:
                return size
    return None
