"""Creation of the estimator that an experiment names, and validation of its parameters."""

import inspect
import pkgutil
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import get_tags

from hpopt.errors import HpoptError
from hpopt.models.catalog import get_models
from hpopt.tasks import CLASSIFICATION, Task
from hpopt.utils.text import format_suggestion
lazy from hpopt.proteins.best_hit import BestHitClassifier

AUTO_MODEL = "auto"
BEST_HIT_MODEL = "best-hit"

# By package. Without it, LightGBM prints hundreds of lines per fit.
_QUIET_PARAMS = {"lightgbm": {"verbose": -1}}


class ConsecutiveLabelClassifier(ClassifierMixin, BaseEstimator):
    """Renumbers the classes from 0 for each fit: XGBoost rejects a fold that lacks a class."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: Any, y: np.ndarray) -> ConsecutiveLabelClassifier:
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        self.estimator_ = clone(self.estimator).fit(X, class_indices)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.estimator_.predict(X)]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(X)


def get_package_name(instance: Any) -> str:
    """Return the top-level package that defines the class of `instance`."""
    return type(instance).__module__.partition(".")[0]


def create_estimator(name: str, task: Task) -> Any:
    """Instantiate a built-in model, or the class at the import path `name`, with its defaults."""
    built_in_models = get_models(task.name)
    if name in built_in_models:
        return built_in_models[name].create_estimator()
    if name == BEST_HIT_MODEL and task is CLASSIFICATION:
        return BestHitClassifier()
    if "." not in name:
        names = [AUTO_MODEL, *built_in_models]
        names += [BEST_HIT_MODEL] if task is CLASSIFICATION else []
        raise HpoptError(
            f"unknown model {name!r} for {task.name}. {format_suggestion(name, names)} "
            "An import path also works, and so does a name with a key such as `use: svm`."
        )
    return _import_estimator(name, task)


def _import_estimator(path: str, task: Task) -> Any:
    try:
        estimator_class = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError) as error:
        raise HpoptError(f"cannot import {path}: {error}.") from None
    if not (isinstance(estimator_class, type) and issubclass(estimator_class, BaseEstimator)):
        raise HpoptError(f"{path} is not a scikit-learn estimator class.")
    try:
        estimator = estimator_class()
    except TypeError:
        raise HpoptError(f"{path} has required arguments. Tune it with SearchCV.") from None
    if get_tags(estimator).estimator_type != task.estimator_type:
        raise HpoptError(
            f"{path} is not a {task.estimator_type}, but the task is {task.name}. "
            "Use another model, or set the data's task (--task)."
        )
    return estimator.set_params(**_QUIET_PARAMS.get(get_package_name(estimator), {}))


def check_parameter_name(estimator: Any, name: str, reserved_keys: Iterable[str]) -> None:
    """Raise HpoptError unless `estimator` declares the parameter `name` or accepts `**kwargs`."""
    declared = estimator.get_params()
    signature = inspect.signature(type(estimator))
    has_kwargs = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    if name not in declared and not has_kwargs:
        raise HpoptError(
            f"{type(estimator).__name__} has no parameter {name!r}. "
            + format_suggestion(name, [*declared, *reserved_keys])
        )


def check_parameter_value(estimator: Any, name: str, value: Any) -> None:
    """Apply scikit-learn's constraints, if `estimator` has them."""
    if hasattr(estimator, "_parameter_constraints"):
        try:
            clone(estimator).set_params(**{name: value})._validate_params()
        except ValueError as error:
            raise HpoptError(str(error)) from None
