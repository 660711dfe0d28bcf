"""Inspection of the steps of a fitted pipeline."""

from typing import Any

from hpopt.data.preparation import ImputingOneHotEncoder
from hpopt.prediction.ensemble import Ensemble


def list_steps(estimator: Any) -> list[Any]:
    """List the estimators inside nested pipelines and ensembles."""
    if isinstance(estimator, Ensemble):
        return [step for member in estimator.members_ for step in list_steps(member)]
    if hasattr(estimator, "steps"):
        return [step for _, part in estimator.steps for step in list_steps(part)]
    return [estimator]


def find_hit_estimator(pipeline: Any) -> Any:
    """Return the step that aligns sequences, if any. `pipeline` then has them in column 0."""
    # An isinstance check would import the aligner for every model.
    return next((s for s in list_steps(pipeline) if hasattr(s, "find_training_hits")), None)


def encode_categories(pipeline: Any, X: Any) -> Any:
    """Apply the imputation and one-hot encoding of `pipeline`, if it has any."""
    return pipeline[0].transform(X) if isinstance(pipeline[0], ImputingOneHotEncoder) else X
