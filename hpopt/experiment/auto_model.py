"""The entry `auto` in the `models` section of an experiment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hpopt.automl.families import CATALOG_FAMILIES
from hpopt.automl.finalizer import FinalModel, build_ensemble
from hpopt.automl.inputs import ModelInputs, has_single_sequence
from hpopt.automl.out_of_fold import OutOfFoldProblem
from hpopt.automl.portfolio import Fold, Portfolio, select_validation_folds
from hpopt.data import Dataset
from hpopt.errors import HpoptError
from hpopt.evaluation.steps import PipelineSpec
from hpopt.experiment.errors import ConfigError, locate_errors
from hpopt.experiment.estimators import AUTO_MODEL
from hpopt.experiment.heldout import EncodedSplit
from hpopt.experiment.models import ModelPlan, encode_class_weight
from hpopt.metrics import get_scorer_info
from hpopt.models.catalog import get_models
from hpopt.prediction.ensemble import EnsembleClassifier, EnsembleRegressor
from hpopt.report.formats import format_param
from hpopt.search import Budget, check_search
from hpopt.space import Space
from hpopt.store.records import Variant
from hpopt.tasks import CLASSIFICATION, Task
from hpopt.trials import Params, Trial
from hpopt.tuners import RandomSearch, Tuner
from hpopt.tuners.auto import Auto
from hpopt.utils.text import format_list
from hpopt.utils.validation import check_integer, check_parameter, is_real
lazy from hpopt.proteins.homology import check_sequence_count

AUTO_FEATURES = ["ngram", "physicochemical", "composition"]
_KEYS = ("use", "repeats", "class_weight")
_TYPICAL_TRIALS_PER_COMPONENT = 10
_BALANCED_SCORERS = ("balanced_accuracy", "recall_macro")


@dataclass(frozen=True)
class AutoPlan(ModelPlan):
    """A search of the portfolio, whose best candidates form an ensemble."""

    task_name: str = field(kw_only=True)
    scoring: str = field(kw_only=True)
    has_default_features: bool = field(kw_only=True)
    """Whether no data set names its `features`."""

    @property
    def has_free_parameters(self) -> bool:
        return True

    @property
    def has_baseline(self) -> bool:
        return False  # it has no untuned form

    def select_inputs(self, dataset: Dataset, features: Any) -> ModelInputs:
        if not has_single_sequence(dataset.schema):
            return super().select_inputs(dataset, features)
        can_align = dataset.task == CLASSIFICATION.name and _is_alignable(dataset)
        if self.features is None and (can_align or self.has_default_features):
            descriptors = AUTO_FEATURES if self.has_default_features else None
            return ModelInputs(dataset, descriptors, uses_alignment=can_align)
        return super().select_inputs(dataset, features)

    def build_space(self, dataset: Dataset) -> Space:
        return Portfolio(self.select_inputs(dataset, None), self.scoring).build_space()

    def list_estimators(self) -> list[Any]:
        models = get_models(self.task_name)
        return [models[family.name].create_estimator() for family in CATALOG_FAMILIES]

    def list_alignment_steps(self, inputs: ModelInputs) -> list[tuple[str, Any]]:
        return []  # only one member aligns

    def select_folds(self, folds: list[Fold]) -> list[Fold]:
        return select_validation_folds(folds)

    def count_max_trials(self, space: Space, tuner: Tuner, budget: Budget) -> int | None:
        # Like random search, the portfolio's tuner sets no limit on the count itself.
        return check_search(space, RandomSearch() if type(tuner) is Auto else tuner, budget)

    def estimate_trial_count(self, space: Space, tuner: Tuner, budget: Budget) -> int | None:
        if type(tuner) is Auto and budget.max_evals is None and budget.max_seconds is None:
            return _TYPICAL_TRIALS_PER_COMPONENT * len(space.alternatives)
        return self.count_max_trials(space, tuner, budget)

    def resolve_tuner(
        self, tuner: Tuner, inputs: ModelInputs, folds: list[Fold], n_classes: int, budget: Budget
    ) -> Tuner:
        if type(tuner) is not Auto:
            return tuner
        is_open_ended = budget.max_evals is not None or budget.max_seconds is not None
        return Portfolio(inputs, self.scoring).create_tuner(folds, n_classes, is_open_ended)

    def build_pipeline_spec(
        self, inputs: ModelInputs, classes: list[str], seed: int, has_incomplete_fold: bool
    ) -> PipelineSpec:
        portfolio = Portfolio(inputs, self.scoring)
        return portfolio.build_pipeline_spec(seed, self._get_class_weight(classes))

    def finalize_search(
        self,
        inputs: ModelInputs,
        encoded: EncodedSplit,
        trials: list[Trial],
        best_params: Params,
        problem: OutOfFoldProblem,
    ) -> FinalModel:
        class_weight = self._get_class_weight(encoded.classes)
        uses_predictions = get_scorer_info(self.scoring).response == "predictions"
        return build_ensemble(
            Portfolio(inputs, self.scoring),
            trials,
            problem,
            encoded.scorer,
            encoded.split.seed,
            class_weight,
            # The most probable class is already the best decision for accuracy.
            tunes_class_weight=uses_predictions and not class_weight and self.scoring != "accuracy",
        )

    def _get_class_weight(self, classes: list[str]) -> Any:
        default = "balanced" if self.scoring in _BALANCED_SCORERS else None
        return encode_class_weight(classes, self.fixed_params.get("class_weight") or default)


def describe_members(final: FinalModel) -> dict[str, float]:
    """Map the name of each member of an ensemble to its fraction of the weight."""
    return {_format_member(params): round(weight, 3) for params, weight in final.members}


def _format_member(params: Params) -> str:
    """Name a member of an ensemble, as in "svm(C=2, gamma=0.5)"."""
    options = ", ".join(
        f"{name}={format_param(value)}"
        for name, value in params.items()
        if value != params["model"]
    )
    return f"{params['model']}({options})" if options else params["model"]


def _is_alignable(dataset: Dataset) -> bool:
    parts = filter(None, (dataset, dataset.test))
    try:
        check_sequence_count([sequence for part in parts for sequence in part.sequences or ()])
    except HpoptError:
        return False
    return True


def plan_auto_model(
    name: str, entry: dict[str, Any], task: Task, scoring: str, has_default_features: bool
) -> AutoPlan:
    """Validate a normalized entry of `auto`."""
    key_path = "models", name
    for key in sorted(entry.keys() - _KEYS):
        raise ConfigError(
            (*key_path, key),
            f"{AUTO_MODEL} has no parameter {key!r}; it accepts {format_list(_KEYS[1:])}. "
            "To set a model's parameters, name that model, as in `models: svm`.",
        )
    with locate_errors(*key_path, "repeats"):
        check_integer("repeats", entry.get("repeats"), 1, allow_none=True)
    fixed_params = {}
    if (weights := entry.get("class_weight")) is not None:
        is_mapping = isinstance(weights, Mapping)
        is_valid = weights == "balanced" or (
            is_mapping and all(is_real(weight) and weight > 0 for weight in weights.values())
        )
        rule = "'balanced' or a mapping from classes to numbers > 0, and requires classification"
        with locate_errors(*key_path, "class_weight"):
            check_parameter("class_weight", weights, is_valid and task is CLASSIFICATION, rule)
        fixed_params["class_weight"] = weights
    return AutoPlan(
        Variant(name, is_ensemble=True),
        EnsembleClassifier() if task is CLASSIFICATION else EnsembleRegressor(),
        alternatives=[{key: [value] for key, value in fixed_params.items()}],
        fixed_params=fixed_params,
        is_searched=True,
        is_built_in=True,
        selects_features=False,
        max_repeats=entry.get("repeats"),
        initial_params=None,
        task_name=task.name,
        scoring=scoring,
        has_default_features=has_default_features,
    )
