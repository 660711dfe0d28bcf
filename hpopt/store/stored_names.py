"""The names under which hpopt's classes and their attributes are stored.

Keys are stored names, and never change. After a rename or a move in Python, update the value.
"""

from typing import Any

CLASS_NAMES = {
    "hpopt.data.preparation:FillAndExpand": "hpopt.data.preparation:ImputingOneHotEncoder",
    "hpopt.models.elm:ELMClassifier": "hpopt.models.elm:ELMClassifier",
    "hpopt.models.elm:ELMRegressor": "hpopt.models.elm:ELMRegressor",
    "hpopt.models.elm:OPELMClassifier": "hpopt.models.elm:OPELMClassifier",
    "hpopt.models.inputs:InputSelector": "hpopt.models.inputs:InputSelector",
    "hpopt.models.inputs:TotalVarianceScaler": "hpopt.models.inputs:TotalVarianceScaler",
    "hpopt.models.kernel_ridge:KernelRidgeClassifier": (
        "hpopt.models.kernel_ridge:KernelRidgeClassifier"
    ),
    "hpopt.models.lm_network:LMNetworkClassifier": "hpopt.models.lm_network:LMNetworkClassifier",
    "hpopt.models.sae_elm:SaEELMClassifier": "hpopt.models.sae_elm:SaEELMClassifier",
    "hpopt.models.selection:ColumnSelector": "hpopt.models.selection:ColumnSelector",
    "hpopt.models.voting:VELMClassifier": "hpopt.models.voting:VELMClassifier",
    "hpopt.models.voting:VOPELMClassifier": "hpopt.models.voting:VOPELMClassifier",
    "hpopt.prediction:Calibration": "hpopt.prediction.calibration:Calibration",
    "hpopt.prediction:EnsembleClassifier": "hpopt.prediction.ensemble:EnsembleClassifier",
    "hpopt.prediction:EnsembleRegressor": "hpopt.prediction.ensemble:EnsembleRegressor",
    "hpopt.prediction:NoveltyDetector": "hpopt.prediction.novelty:NoveltyDetector",
    "hpopt.proteins:AlignmentClassifier": "hpopt.proteins.alignment_model:AlignmentClassifier",
    "hpopt.proteins:AlignmentFeatures": "hpopt.proteins.alignment_model:AlignmentFeatures",
    "hpopt.proteins:BestHitClassifier": "hpopt.proteins.best_hit:BestHitClassifier",
    "hpopt.solvers.hidden_layer:HiddenLayer": "hpopt.solvers.hidden_layer:HiddenLayer",
}
"""A class that is listed here may be instantiated by loading a model."""

ATTRIBUTE_NAMES: dict[str, dict[str, str]] = {}
"""For each stored class name, the attributes whose Python name differs from the stored one.

The fields of `Schema` are under "hpopt.data.schema:Schema".
"""

_STORED_CLASS_NAMES = {current: stored for stored, current in CLASS_NAMES.items()}


def get_stored_name(definition: Any) -> str:
    """Return the stored `module:name` of a class or function."""
    name = f"{definition.__module__}:{definition.__qualname__}"
    return _STORED_CLASS_NAMES.get(name, name)


def _rename_keys[T](values: dict[str, T], new_names: dict[str, str]) -> dict[str, T]:
    return {new_names.get(name, name): value for name, value in values.items()}


def convert_to_stored_attributes[T](cls: type, attributes: dict[str, T]) -> dict[str, T]:
    renamed = ATTRIBUTE_NAMES.get(get_stored_name(cls), {})
    return _rename_keys(attributes, {current: stored for stored, current in renamed.items()})


def convert_to_current_attributes[T](cls: type, attributes: dict[str, T]) -> dict[str, T]:
    return _rename_keys(attributes, ATTRIBUTE_NAMES.get(get_stored_name(cls), {}))
