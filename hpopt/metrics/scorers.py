"""The properties of scikit-learn's scorer names, and their values on stored predictions."""

import math
import warnings
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
lazy from sklearn.metrics import get_scorer, get_scorer_names

from hpopt.metrics.classification import (
    BatchMetric,
    CountMetric,
    compute_binary_auc,
    count_by_class,
    get_count_metric,
)
from hpopt.metrics.regression import REGRESSION_METRICS

AUC_SCORERS = ("roc_auc", "roc_auc_ovr")
_CLASS_SCORERS = ("f1", "precision", "recall", "jaccard")
_PERCENTAGE_PREFIXES = ("accuracy", "balanced_accuracy", "top_k", *_CLASS_SCORERS)
_MULTICLASS_ALTERNATIVES = {name: f"{name}_macro" for name in _CLASS_SCORERS} | {
    "roc_auc": "balanced_accuracy, or roc_auc_ovr with a model that gives probabilities"
}
_LABELS = {
    "balanced_accuracy": "balanced accuracy",
    "matthews_corrcoef": "MCC",
    "f1_macro": "macro F1",
    "roc_auc": "ROC AUC",
    "roc_auc_ovr": "one-vs-rest ROC AUC",
    "r2": "R²",
    "neg_log_loss": "negative log loss",
    "neg_mean_absolute_error": "negative MAE",
    "neg_mean_squared_error": "negative MSE",
    "neg_root_mean_squared_error": "negative RMSE",
}

type Response = Literal["predictions", "decision_values", "probabilities"]


@dataclass(frozen=True)
class ScorerInfo:
    """The properties of a scorer name. The defaults describe an unknown scorer."""

    name: str
    label: str
    """The name to show in a sentence or a table."""
    task: Literal["classification", "regression"] | None = None
    response: Response = "predictions"
    """What it needs from a model. Probabilities can serve as decision values."""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    is_percentage: bool = False
    is_smooth: bool = True
    """False for an order statistic, whose variance the jackknife cannot estimate."""
    needs_positive_class: bool = False
    """Whether its value for two classes depends on which one is the positive class."""
    multiclass_alternative: str | None = None
    """What to use for more than two classes, if this scorer is for two only."""

    @property
    def is_fraction(self) -> bool:
        return self.bounds == (0, 1)

    @property
    def has_unit(self) -> bool:
        """Whether it is a regression error, whose scale depends on the data set."""
        return self.task == "regression" and self.bounds[1] == 0


@cache
def get_scorer_info(name: str) -> ScorerInfo:
    """Return the properties of the scorer `name`. Its `task` is None if the name is unknown."""
    response: Response = "decision_values" if name == "roc_auc" else "predictions"
    is_regression = _get_scorer_regression_metric(name) is not None
    # The common scorers are recognized without importing scikit-learn, which takes a second.
    if not (is_regression or name == "roc_auc" or get_scorer_count_metric(name)):
        if name not in get_scorer_names():
            return ScorerInfo(name, name)
        scorer = get_scorer(name)
        is_regression = scorer._score_func.__module__.endswith("_regression")
        if scorer._response_method != "predict":
            needs_probabilities = scorer._response_method == "predict_proba"
            response = "probabilities" if needs_probabilities else "decision_values"
    return ScorerInfo(
        name,
        label=_LABELS.get(name, name),
        task="regression" if is_regression else "classification",
        response=response,
        bounds=_get_bounds(name),
        is_percentage=name.startswith(_PERCENTAGE_PREFIXES),
        is_smooth=name not in ("neg_max_error", "neg_median_absolute_error"),
        needs_positive_class=name in (*_CLASS_SCORERS, "average_precision"),
        multiclass_alternative=_MULTICLASS_ALTERNATIVES.get(name),
    )


def _get_bounds(name: str) -> tuple[float, float]:
    if name.startswith((*_PERCENTAGE_PREFIXES, "roc_auc", "average_precision")):
        return 0.0, 1.0
    if name.startswith("neg_"):
        return -math.inf, 0.0
    if name in ("positive_likelihood_ratio", "mutual_info_score"):
        return 0.0, math.inf
    return (-1.0, 1.0) if name == "matthews_corrcoef" else (-math.inf, 1.0)


def get_scorer_count_metric(name: str, positive_class: int = 1) -> CountMetric | None:
    """Return the scorer `name` as a function of `ClassCounts`, if it is one."""
    stem, separator, average = name.partition("_")
    if stem not in _CLASS_SCORERS:
        return get_count_metric(name if name == "matthews_corrcoef" else f"{name}_score", {})
    if separator:
        return get_count_metric(f"{stem}_score", {"average": average})
    return get_count_metric(f"{stem}_score", {"pos_label": positive_class}, np.arange(2))


def _get_scorer_regression_metric(name: str) -> BatchMetric | None:
    """Return the metric of the scorer `name`, without its sign, if there is a batch version."""
    is_error = name.startswith("neg_") and name.endswith("_error")
    return REGRESSION_METRICS.get(name.removeprefix("neg_") if is_error else f"{name}_score")


def compute_score(
    name: str, y_true: np.ndarray, response: np.ndarray, positive_class: int = 1
) -> float:
    """Compute the scorer `name`, or NaN where it is undefined.

    `y_true` holds class indices or regression targets. `response` has shape (n_samples,) for
    predictions, and (n_samples, n_classes) for decision values and probabilities.
    """
    sign = -1 if name.startswith("neg_") else 1
    if count_metric := get_scorer_count_metric(name, positive_class):
        return float(count_metric(count_by_class(y_true, response)))
    if regression_metric := _get_scorer_regression_metric(name):
        return sign * float(regression_metric(y_true, response))
    if name in AUC_SCORERS:
        return _compute_macro_auc(y_true, response)
    scorer = get_scorer(name)
    options = scorer._kwargs
    if response.ndim == 2 and response.shape[1] == 2:
        y_true = (y_true == positive_class).astype(int)
        response = response[:, positive_class]
    elif response.ndim == 2 and name != "average_precision":
        options = options | {"labels": np.arange(response.shape[1])}
    try:
        with warnings.catch_warnings(action="ignore"):
            return sign * float(scorer._score_func(y_true, response, **options))
    except ValueError:
        return math.nan


def _compute_macro_auc(y_true: np.ndarray, decision_values: np.ndarray) -> float:
    """Compute the mean one-vs-rest ROC AUC of the classes in `y_true`."""
    classes = np.flatnonzero(np.bincount(y_true))
    if len(classes) < 2:
        return math.nan
    aucs = [compute_binary_auc(y_true == index, decision_values.T[[index]]) for index in classes]
    return float(np.mean(aucs))
