"""The stored fingerprint of a run: every input that determines its results.

The keys are listed explicitly because they are a stored format. A key that a stored run lacks is
compared as None, so a new key must be None whenever it has its default value.
"""

from typing import Any

from hpopt.experiment.auto_model import AutoPlan
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.features import DEFAULT_FEATURES
from hpopt.experiment.loading import ExperimentPlan
from hpopt.store.fingerprint import compute_fingerprint
from hpopt.store.fingerprint_comparison import USER_CODE_KEY

_BUDGET_KEYS = ("evaluations", "seconds", "patience", "trial_seconds")
_VALIDATION_KEYS = ("folds", "outer_folds", "train_size", "repeats", "identity", "time")


def compute_run_fingerprint(plan: ExperimentPlan, datasets: list[ExperimentData]) -> dict[str, Any]:
    """Describe the run as JSON. File paths and the experiment's name are not included."""
    spec = plan.spec
    fingerprint = {
        "data": {
            data.name: {"contents": data.sha256, "features": data_spec.features or DEFAULT_FEATURES}
            for data, data_spec in zip(datasets, spec.data, strict=True)
        },
        "models": spec.models | _describe_auto_models(plan),
        "tuners": spec.tuners,
        "budget": {key: getattr(spec.budget, key) for key in _BUDGET_KEYS},
        "pruner": None if spec.pruner == "auto" else spec.pruner,
        "validation": {key: getattr(spec.validation, key) for key in _VALIDATION_KEYS},
        "select_features": spec.select_features,
        "scoring": plan.scoring,
        "positive": spec.positive,
        "seed": spec.seed,
    }
    return fingerprint | _fingerprint_user_code(plan)


def _describe_auto_models(plan: ExperimentPlan) -> dict[str, Any]:
    """Return the entries of `auto`, for which omitting `features` differs from `ngram`."""
    return {
        model.key_path[-1]: plan.spec.models[model.key_path[-1]] | {"features": "default"}
        for model in plan.models
        if isinstance(model, AutoPlan) and model.has_default_features
    }


def _fingerprint_user_code(plan: ExperimentPlan) -> dict[str, Any]:
    """Fingerprint each estimator and tuner class that the user wrote, by its entry's key path."""
    classes = {model.key_path: type(model.estimator) for model in plan.models}
    classes |= {tuner.key_path: type(tuner.tuner) for tuner in plan.tuners}
    fingerprints = {".".join(path): compute_fingerprint(cls) for path, cls in classes.items()}
    return {key: value for key, value in fingerprints.items() if value[USER_CODE_KEY]}
