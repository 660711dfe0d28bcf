"""One model of an experiment: its estimator, search space and pipeline."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from hpopt.automl.finalizer import FinalModel, calibrate_pipeline
from hpopt.automl.inputs import ALIGNMENT, ModelInputs, has_single_sequence
from hpopt.automl.out_of_fold import OutOfFoldProblem
from hpopt.automl.portfolio import Fold
from hpopt.data import Dataset, get_model_columns, preprocessing
from hpopt.evaluation.steps import PipelineSpec
from hpopt.experiment.cached_transformer import CachedTransformer
from hpopt.experiment.dimensions import get_choices
from hpopt.experiment.errors import ConfigError
from hpopt.experiment.estimators import (
    ConsecutiveLabelClassifier,
    get_package_name,
)
from hpopt.experiment.features import format_features, split_features
from hpopt.experiment.heldout import EncodedSplit
from hpopt.models.inputs import InputSelector
from hpopt.models.selection import ColumnSelector
from hpopt.search import Budget, check_search
from hpopt.space import Space, Subset
from hpopt.store.records import Variant
from hpopt.sweeps.base import Sweep
from hpopt.sweeps.fitting import clone_with_params
from hpopt.sweeps.registry import FAST_SWEEPS
from hpopt.trials import Params, Trial
from hpopt.tuners import Tuner
from hpopt.utils.text import format_list, format_suggestion
lazy from hpopt.proteins.alignment_model import AlignmentFeatures

SUBSET_PARAMETER = "columns"  # tuned by `select_features`


@dataclass(frozen=True)
class ModelPlan:
    """One variant of a model. Parameters have the names and values that the user wrote."""

    variant: Variant
    estimator: Any
    alternatives: list[Params]
    """The dimensions of each branch of `one_of`."""
    fixed_params: Params
    is_searched: bool
    """False for `tune: false`: the model has no inner folds and no tuner."""
    is_built_in: bool
    selects_features: bool
    max_repeats: int | None
    initial_params: list[Params] | None
    features: Any = None
    """Its set in `features: {each: [...]}`."""

    @property
    def key_path(self) -> tuple[str, str]:
        return "models", self.variant.group_name or self.variant.name

    @property
    def has_free_parameters(self) -> bool:
        first, *others = self.alternatives
        return self.selects_features or bool(others or first.keys() - self.fixed_params.keys())

    @property
    def has_baseline(self) -> bool:
        """Whether the report compares it with its estimator's defaults."""
        return self.is_searched and not self.aligns_sequences

    @property
    def aligns_sequences(self) -> bool:
        """Whether the estimator itself takes the sequences."""
        return hasattr(self.estimator, "find_training_hits")

    def create_feature_variant(self, features: Any) -> ModelPlan:
        """Return the variant of this model for one set in `features: {each: [...]}`."""
        params = self.variant.variant_params | {"features": format_features(features)}
        group_name = self.key_path[-1]
        suffix = ", ".join(f"{key}={value}" for key, value in params.items())
        name = f"{group_name} ({suffix})"
        variant = replace(self.variant, name=name, group_name=group_name, variant_params=params)
        return replace(self, variant=variant, features=features)

    def select_inputs(self, dataset: Dataset, features: Any) -> ModelInputs:
        """Describe the model's inputs, for a data set that was read with `features`."""
        descriptors, has_alignment = split_features(self.features or features)
        uses_alignment = has_alignment or self.aligns_sequences
        subject = ALIGNMENT if has_alignment else self.key_path[-1]
        if (uses_alignment or self.features) and not has_single_sequence(dataset.schema):
            subject = subject if uses_alignment else "`features: {each: [...]}`"
            problem = f"requires one protein sequence per row, which {dataset.name} does not have"
        elif uses_alignment and dataset.task != "classification":
            problem = f"requires classification, but the task is {dataset.task}"
        elif self.selects_features and (uses_alignment or self.features):
            subject, problem = "select_features", "cannot be combined with alignment or with each"
        else:
            uses_descriptors = not has_alignment or descriptors is not None
            descriptors = descriptors if self.features else None
            return ModelInputs(dataset, descriptors, uses_alignment, uses_descriptors)
        raise ConfigError(self.key_path, f"{subject} {problem}.")

    def list_estimators(self) -> list[Any]:
        """List the estimators that the model's search may fit, with their fixed parameters."""
        return [clone(self.estimator).set_params(**self.fixed_params)]

    def find_sweeps(self) -> dict[Sweep, Params]:
        """Return the sweep of each estimator that has one, with that estimator's parameters."""
        sweeps = {}
        for estimator in self.list_estimators():
            params = estimator.get_params(deep=False)
            matches = (s for s in FAST_SWEEPS if s.supports(type(estimator), params, "predict"))
            if sweep := next(matches, None):
                sweeps[sweep] = params
        return sweeps

    def estimate_fit_bytes(self, X: Any) -> int:
        """Return the least memory in which the model's sweeps fit one candidate to `X`."""
        if sparse.issparse(X):  # the estimators fit sparse data themselves
            return 0
        sweeps = self.find_sweeps().items()
        return max((sweep.estimate_min_memory([p], *X.shape) for sweep, p in sweeps), default=0)

    def select_folds(self, folds: list[Fold]) -> list[Fold]:
        """Return the inner folds that the model's search uses."""
        return folds

    def count_max_trials(self, space: Space, tuner: Tuner, budget: Budget) -> int | None:
        """Validate a search, and return its limit on trials, if it has one."""
        return check_search(space, tuner, budget)

    def estimate_trial_count(self, space: Space, tuner: Tuner, budget: Budget) -> int | None:
        return self.count_max_trials(space, tuner, budget)

    def resolve_tuner(
        self, tuner: Tuner, inputs: ModelInputs, folds: list[Fold], n_classes: int, budget: Budget
    ) -> Tuner:
        """Return the tuner that `tuner` stands for with this model."""
        return tuner

    def finalize_search(
        self,
        inputs: ModelInputs,
        encoded: EncodedSplit,
        trials: list[Trial],
        best_params: Params,
        problem: OutOfFoldProblem,
    ) -> FinalModel:
        """Create the model that a finished search delivers."""
        pipeline = self.build_pipeline(inputs, encoded.classes, encoded.split.seed, best_params)
        return calibrate_pipeline(pipeline, problem) if encoded.classes else FinalModel(pipeline)

    def build_space(self, dataset: Dataset) -> Space:
        alternatives = self.alternatives
        if self.selects_features:
            subset = {SUBSET_PARAMETER: Subset(len(get_model_columns(dataset)))}
            alternatives = [alternative | subset for alternative in alternatives]
        return Space(alternatives if len(alternatives) > 1 else alternatives[0])

    def describe_variant(self, dataset: Dataset) -> Variant:
        dimensions = self.build_space(dataset).describe()
        return replace(self.variant, dimensions=dimensions, settings=self.fixed_params)

    def build_pipeline_spec(
        self, inputs: ModelInputs, classes: list[str], seed: int, has_incomplete_fold: bool
    ) -> PipelineSpec:
        """Describe the pipeline for a search, in which a training fold may lack a class."""
        pipeline = self._assemble_steps(inputs)
        prefix = "model"
        if has_incomplete_fold and get_package_name(self.estimator) == "xgboost":
            pipeline.set_params(model=ConsecutiveLabelClassifier(self.estimator))
            prefix = "model__estimator"
        names = self.build_space(inputs.dataset).names
        aliases = {name: self._qualify_name(name, prefix) for name in names}
        return PipelineSpec(pipeline, names, seed, aliases, _make_converters(classes))

    def build_pipeline(
        self, inputs: ModelInputs, classes: list[str], seed: int, params: Params
    ) -> Pipeline:
        """Create the unfitted pipeline of one candidate. `classes` names each encoded target."""
        converters = _make_converters(classes)
        qualified_params = {
            self._qualify_name(name): converters[name](value) if name in converters else value
            for name, value in params.items()
        }
        return clone_with_params(self._assemble_steps(inputs), qualified_params, seed)

    def check_class_weights(self, classes: list[str]) -> None:
        """Raise ConfigError if a `class_weight` mapping has a key that is not in `classes`."""
        for alternative in self.alternatives:
            for weights in get_choices(alternative.get("class_weight")):
                for name in weights if isinstance(weights, Mapping) else ():
                    if name not in classes:
                        raise ConfigError(
                            (*self.key_path, "class_weight"),
                            f"the data have no class {name!r}. {format_suggestion(name, classes)}",
                        )

    def describe_limitations(self) -> list[str]:
        """Return messages about a configuration that may not do what the user expects."""
        name = self.key_path[-1]
        messages = []
        if self.is_searched and not self.is_built_in and not self.has_free_parameters:
            messages.append(
                f"{name} is untuned: it has no range or choice to search. To tune it, give it a "
                "space in an experiment file (see `hpopt init`), or use a built-in model."
            )
        used_names = {key for alternative in self.alternatives for key in alternative}
        undeclared = used_names - self.estimator.get_params().keys()
        if undeclared:
            messages.append(
                f"{name} accepts any keyword, so hpopt cannot check the spelling of "
                f"{format_list(sorted(undeclared))}."
            )
        return messages

    def list_alignment_steps(self, inputs: ModelInputs) -> list[tuple[str, Any]]:
        """List the leading steps, which replace each sequence's index with alignment features."""
        steps: list[tuple[str, Any]] = []
        if not inputs.uses_descriptors:
            steps.append(("inputs", InputSelector((0,))))
        if inputs.uses_alignment and not self.aligns_sequences:
            features = AlignmentFeatures(inputs.hit_table)
            steps.append((ALIGNMENT, CachedTransformer(features, inputs.alignment_cache)))
        return steps

    def _assemble_steps(self, inputs: ModelInputs) -> Pipeline:
        steps = self.list_alignment_steps(inputs)
        if self.aligns_sequences:
            estimator = clone(self.estimator).set_params(table=inputs.hit_table)
            return Pipeline([*steps, ("model", estimator)])
        selector = [("select", ColumnSelector())] if self.selects_features else []
        steps += [*preprocessing(inputs.dataset), *selector, ("model", self.estimator)]
        return Pipeline(steps)

    def _qualify_name(self, name: str, prefix: str = "model") -> str:
        is_subset = self.selects_features and name == SUBSET_PARAMETER
        return f"select__{name}" if is_subset else f"{prefix}__{name}"


def _make_converters(classes: list[str]) -> dict[str, Callable[[Any], Any]]:
    return {"class_weight": partial(encode_class_weight, classes)}


def encode_class_weight(classes: list[str], class_weight: Any) -> Any:
    """Replace the class names in a mapping with their indices in `classes`."""
    if not isinstance(class_weight, Mapping):
        return class_weight
    return {index: class_weight.get(name, 1) for index, name in enumerate(classes)}
