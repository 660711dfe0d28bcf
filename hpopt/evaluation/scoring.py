"""Apply scikit-learn scorers to fitted estimators, and to the responses of a sweep.

This is the only module that uses the private attributes of scikit-learn's scorers.
"""

import inspect
import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.metrics import check_scoring, get_scorer, roc_auc_score
from sklearn.metrics._scorer import _PassthroughScorer, _Scorer

from hpopt import metrics
from hpopt.errors import HpoptError
from hpopt.trials import Params

DEFAULT_METRIC_NAME = "score"
_ACCURACY_SCORER = get_scorer("accuracy")
_R2_SCORER = get_scorer("r2")


def make_scorers(estimator: Any, scoring: Any) -> dict[str, Any]:
    """Return scorers by name, from anything that `GridSearchCV` accepts as `scoring`."""
    scorer = check_scoring(estimator, scoring)
    is_multimetric = isinstance(scoring, list | tuple | set | dict)
    return dict(scorer._scorers) if is_multimetric else {DEFAULT_METRIC_NAME: scorer}


def get_metric_function(scorer: Any) -> Any:
    return scorer._score_func


def supports_sample_weight(scorer: Any) -> bool:
    if is_standard_scorer(scorer):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in inspect.signature(scorer).parameters


def is_standard_scorer(scorer: Any) -> bool:
    """Return whether `scorer` only needs responses, so that a pipeline's final step suffices."""
    return type(scorer) is _Scorer or is_default_scorer(scorer)


def is_default_scorer(scorer: Any) -> bool:
    """Return whether `scorer` calls the estimator's own `score`."""
    return type(scorer) is _PassthroughScorer


def get_response_method(scorer: Any, estimator: Any) -> str | None:
    """Return the one method of `estimator` that `scorer` calls, or None if that is unknown."""
    if not is_standard_scorer(scorer):
        return None
    methods = getattr(scorer, "_response_method", "predict")
    methods = [methods] if isinstance(methods, str) else methods
    return next((method for method in methods if hasattr(estimator, method)), None)


def score_estimator(
    name: str, scorer: Any, estimator: Any, X: Any, y: Any, params: Params
) -> dict[str, float]:
    """Return the score under `name`, or the scores of a callable that returns a dict."""
    if not params and _can_score_class_indices(scorer, estimator, y):
        classes, predictions = estimator.classes_, estimator.predict(X)
        if np.shape(predictions) == y.shape and np.isin(predictions, classes).all():
            indices = np.searchsorted(classes, predictions)[None]
            scores = score_responses(scorer, "predict", indices, EncodedTargets(y, classes), {})
            return {name: float(scores[0])}
    result = scorer(estimator, X, **params) if y is None else scorer(estimator, X, y, **params)
    values = result if isinstance(result, dict) else {name: result}
    for value in values.values():
        if not isinstance(value, numbers.Real) and np.shape(value) != ():
            raise HpoptError(f"The scorer must return a number, got {value!r}.")
    return {key: float(value) for key, value in values.items()}


def _can_score_class_indices(scorer: Any, estimator: Any, y: Any) -> bool:
    """Return whether the score depends only on predicted classes, so that batch metrics apply."""
    classes: Any = getattr(estimator, "classes_", None)
    return (
        get_response_method(scorer, estimator) == "predict"
        and (type(scorer) is _Scorer or type(estimator).score is ClassifierMixin.score)
        and all(type(labels) is np.ndarray and labels.ndim == 1 for labels in (y, classes))
        and y.dtype.kind in "biuU"
        and np.array_equal(classes, np.unique(classes))
        and is_classifier(estimator)
    )


@dataclass
class EncodedTargets:
    """The targets to score against, and the model's classes, which are None for a regressor."""

    y: np.ndarray
    classes: Any

    @cached_property
    def class_indices(self) -> np.ndarray:
        """Indices in `classes`. A class that the model lacks gets an index past their end."""
        labels, inverse = np.unique(self.y, return_inverse=True)
        is_unseen = ~np.isin(labels, self.classes)
        indices = np.searchsorted(self.classes, labels)
        indices[is_unseen] = len(self.classes) + np.arange(is_unseen.sum())
        return indices[inverse]


def score_responses(
    scorer: Any, method: str, responses: np.ndarray, targets: EncodedTargets, params: Params
) -> np.ndarray:
    """Return the score of each candidate, whose `method` returned one row of `responses`."""
    is_regression = targets.classes is None
    if is_default_scorer(scorer):
        scorer = _R2_SCORER if is_regression else _ACCURACY_SCORER
    if (
        not params
        and (scores := _compute_batch_metric(scorer, method, responses, targets)) is not None
    ):
        return scorer._sign * scores
    if is_regression:
        models = map(_PrecomputedRegressor, responses)
        return np.array([scorer(model, None, targets.y, **params) for model in models])
    # Neighboring candidates often have identical responses.
    distinct, inverse = np.unique(responses, axis=0, return_inverse=True)
    classifiers = (_PrecomputedClassifier(targets.classes, response) for response in distinct)
    return np.array([scorer(model, None, targets.y, **params) for model in classifiers])[inverse]


def _compute_batch_metric(
    scorer: Any, method: str, responses: np.ndarray, targets: EncodedTargets
) -> np.ndarray | None:
    function, options = scorer._score_func, scorer._kwargs
    if targets.classes is None:
        metric = metrics.get_regression_metric(function, options)
        return metric(targets.y, responses) if metric and np.isfinite(responses).all() else None
    y_true = targets.class_indices
    classes = targets.classes if y_true.max() < len(targets.classes) else None
    if method == "predict":
        metric = metrics.get_batch_metric(function, options, classes)
        return metric(y_true, responses) if metric else None
    is_binary = len(targets.classes) == 2 and y_true.min() == 0 and y_true.max() == 1
    if function is roc_auc_score and not options and is_binary:
        values = responses[:, :, 1] if method == "predict_proba" else responses
        return metrics.compute_binary_auc(y_true == 1, values)
    return None


class _PrecomputedClassifier(ClassifierMixin, BaseEstimator):
    """Presents a known response to a scorer as a fitted classifier would."""

    def __init__(self, classes_: np.ndarray, response: np.ndarray) -> None:
        self.classes_ = classes_
        self.response = response

    def predict(self, X: None) -> np.ndarray:
        return self.classes_[self.response]

    def decision_function(self, X: None) -> np.ndarray:
        return self.response

    def predict_proba(self, X: None) -> np.ndarray:
        return self.response


class _PrecomputedRegressor(RegressorMixin, BaseEstimator):
    def __init__(self, response: np.ndarray) -> None:
        self.response = response

    def predict(self, X: None) -> np.ndarray:
        return self.response
