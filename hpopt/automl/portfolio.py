"""The search space of `auto` for one data set, and the pipeline of each of its candidates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from hpopt.automl import families
from hpopt.automl.families import DataShape, Family
from hpopt.automl.inputs import ALIGNMENT, ModelInputs
from hpopt.automl.tuner import Component, PortfolioTuner
from hpopt.data import get_model_columns, preprocessing
from hpopt.evaluation.steps import PipelineSpec
from hpopt.metrics import get_scorer_info
from hpopt.models.catalog import get_models
from hpopt.models.inputs import InputSelector, TotalVarianceScaler
from hpopt.space import Space
from hpopt.sweeps.fitting import clone_with_params
from hpopt.trials import Params
lazy from hpopt.proteins.alignment_model import AlignmentClassifier

type Fold = tuple[np.ndarray, np.ndarray]

_MIN_VALIDATION_SAMPLES = 3000
"""Further inner folds would add little precision."""
_ALL_FEATURES = "all"


class Portfolio:
    """The components that suit `inputs` and `scoring`.

    A candidate has the parameters "model", for sequences "features", and those of that model.
    """

    def __init__(self, inputs: ModelInputs, scoring: str) -> None:
        self._inputs = inputs
        self._scoring = scoring
        dataset = inputs.dataset
        sets = {name: tuple(c) for name, c in inputs.feature_sets.items() if name != ALIGNMENT}
        self._columns = {_ALL_FEATURES: sum(sets.values(), ())} | (sets if len(sets) > 1 else {})
        self._has_feature_choice = bool(inputs.feature_sets)
        self.components: list[Component] = []
        if inputs.uses_alignment:
            self._add_component(families.ALIGNMENT, _ALL_FEATURES)
            if not sets:
                return
        has_svm = get_scorer_info(scoring).response != "probabilities"
        if has_svm:
            self._add_component(families.SVM, _ALL_FEATURES)
        self._add_component(families.TREES, _ALL_FEATURES)
        self._add_component(families.LINEAR, _ALL_FEATURES)
        if not sparse.issparse(dataset.X):
            self._add_component(families.BOOSTING, _ALL_FEATURES)
        for name in list(self._columns)[1:] if has_svm else []:
            self._add_component(families.SVM, name)

    def _add_component(self, family: Family, features: str) -> None:
        params = {"model": family.name}
        n_features = len(get_model_columns(self._inputs.dataset))
        if self._has_feature_choice:
            params["features"] = ALIGNMENT if family is families.ALIGNMENT else features
            n_features = len(self._columns[features])
        self.components.append(Component(family, n_features, params))

    def build_space(self) -> Space:
        return Space(
            [
                {name: [value] for name, value in component.fixed_params.items()}
                | component.family.axes
                | component.family.free_axes
                for component in self.components
            ]
        )

    def create_tuner(
        self, folds: Sequence[Fold], n_classes: int, is_open_ended: bool
    ) -> PortfolioTuner:
        n_features = max(component.n_features for component in self.components)
        if sparse.issparse(X := self._inputs.dataset.X):  # the cost follows the stored values
            n_features = max(1, X.nnz // X.shape[0])
        components = [
            Component(c.family, min(c.n_features, n_features), c.fixed_params)
            for c in self.components
        ]
        n_samples = max(len(train) for train, _ in folds)
        shape = DataShape(n_samples, n_features, n_classes if n_classes > 2 else 1)
        return PortfolioTuner(components, shape, is_open_ended)

    def build_pipeline_spec(self, seed: int, class_weight: Any) -> PipelineSpec:
        """Describe the search's pipeline, in which "model" and "features" each select a step."""
        fixed_params = [component.fixed_params for component in self.components]
        models = {p["model"]: self._create_model(p["model"], class_weight) for p in fixed_params}
        steps = {p.get("features"): self._create_input_step(p) for p in fixed_params}
        first = fixed_params[0]
        first_steps = [("inputs", steps[first.get("features")]), ("model", models[first["model"]])]
        pipeline = Pipeline([*self.list_shared_steps(), *first_steps])
        names = self.build_space().names
        aliases = {name: f"model__{name}" for name in names}
        aliases |= {"model": "model", "features": "inputs"}
        converters: dict[str, Any] = {"model": models.get, "features": steps.get}
        return PipelineSpec(pipeline, names, seed, aliases, converters)

    def list_shared_steps(self) -> list[tuple[str, Any]]:
        """List the steps that precede every member: imputation and one-hot encoding."""
        return preprocessing(self._inputs.dataset)[:-1]

    def build_member(
        self, params: Params, seed: int, class_weight: Any, is_final: bool = False
    ) -> Pipeline:
        """Create the unfitted pipeline of a candidate, without the shared steps."""
        model_params = {k: v for k, v in params.items() if k not in ("model", "features")}
        if is_final and params["model"] == families.TREES.name:
            model_params["n_estimators"] = families.FINAL_TREE_COUNT
        model = self._create_model(params["model"], class_weight)
        model = clone_with_params(model, model_params, seed)
        return Pipeline([("inputs", self._create_input_step(params)), ("model", model)])

    def _create_model(self, name: str, class_weight: Any) -> Any:
        if name == families.ALIGNMENT.name:
            return AlignmentClassifier(self._inputs.hit_table)
        dataset = self._inputs.dataset
        model = get_models(dataset.task)[name].create_estimator()
        if name == families.TREES.name:
            model.set_params(n_estimators=families.SEARCH_TREE_COUNT)
            if len(dataset.y) > 2 * families.MAX_TREE_LEAVES:
                model.set_params(max_leaf_nodes=families.MAX_TREE_LEAVES)
        elif name == families.BOOSTING.name:
            model.set_params(l2_regularization=1.0)
        return model if class_weight is None else model.set_params(class_weight=class_weight)

    def _create_input_step(self, params: Params) -> Any:
        features = params.get("features")
        if features is None:
            return TotalVarianceScaler()
        if features == ALIGNMENT:
            return InputSelector((0, *self._columns[_ALL_FEATURES]))
        selector = InputSelector(self._columns[features])
        return Pipeline([("select", selector), ("scale", TotalVarianceScaler())])


def select_validation_folds(
    folds: Sequence[Fold], sample_count: int = _MIN_VALIDATION_SAMPLES
) -> list[Fold]:
    """Return the fewest trailing folds that test `sample_count` samples, or else all of them."""
    sizes = np.cumsum([len(test) for _, test in reversed(folds)])
    return list(folds[-(int(np.searchsorted(sizes, sample_count)) + 1) :])
