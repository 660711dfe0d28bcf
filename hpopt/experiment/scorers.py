"""Validation of `scoring` against an experiment's models, classes and folds."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer, get_scorer_names

from hpopt.errors import HpoptError
from hpopt.evaluation.scoring import get_response_method
from hpopt.experiment.data import ExperimentData
from hpopt.experiment.models import ModelPlan
from hpopt.metrics import get_scorer_info
from hpopt.tasks import Task
from hpopt.utils.text import format_suggestion


def check_scoring(scoring: str, task: Task, models: Iterable[ModelPlan]) -> None:
    """Raise HpoptError unless `scoring` suits `task` and every model can provide its input."""
    scorer_task = get_scorer_info(scoring).task
    if scorer_task is None:
        suggestion = format_suggestion(scoring, get_scorer_names())
        raise HpoptError(f"unknown scorer {scoring!r}. {suggestion}")
    if scorer_task != task.name:
        raise HpoptError(
            f"{scoring} is a {scorer_task} scorer, but the task is {task.name}. "
            f"Use a scorer such as {task.default_scoring}, or set the data's task (--task)."
        )
    scorer = get_scorer(scoring)
    for model in models:
        for alternative in model.alternatives:
            params = {name: v[0] for name, v in alternative.items() if isinstance(v, list)}
            if not get_response_method(scorer, clone(model.estimator).set_params(**params)):
                raise HpoptError(
                    f"{scoring} needs probabilities, which {model.variant.name} does not give. Use "
                    "a scorer such as f1_macro, or a model such as mlp or random-forest."
                )


def resolve_positive_class(data: ExperimentData, scoring: str, positive: str | None) -> int | None:
    """Return the index of the positive class, or None if `scoring` does not depend on one."""
    info = get_scorer_info(scoring)
    if not data.classes:
        return None
    names, counts = np.unique(data.dataset.y, return_counts=True)
    if info.multiclass_alternative and len(names) > 2:
        raise HpoptError(
            f"{scoring} is for two classes, but the data have {len(names)}. "
            f"Use {info.multiclass_alternative}."
        )
    if not info.needs_positive_class or len(names) > 2:
        return None
    minority_class = names[0] if counts[0] < counts[-1] else names[-1]
    positive = positive or str(minority_class)
    if positive not in names:
        suggestion = format_suggestion(positive, names.tolist())
        raise HpoptError(f"the data have no class {positive!r}. {suggestion}")
    return data.classes.index(positive)


def check_test_folds(scoring: str, data: ExperimentData, test_folds: Iterable[np.ndarray]) -> None:
    """Raise HpoptError if a ranking or probability score is undefined on a test fold."""
    if get_scorer_info(scoring).response == "predictions":
        return
    for test_indices in filter(len, test_folds):
        counts = np.bincount(data.targets[test_indices], minlength=len(data.classes))
        if not counts.all():
            raise HpoptError(
                f"{scoring} needs every class in each test fold, but "
                f"{data.classes[counts.argmin()]!r} is too rare for that. Use fewer folds, or a "
                "scorer such as balanced_accuracy."
            )
