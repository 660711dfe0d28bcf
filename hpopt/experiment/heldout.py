"""Fitting of one pipeline on a split's training samples, and its evaluation on the test samples."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from hpopt.automl.finalizer import FinalModel
from hpopt.errors import HpoptError
from hpopt.evaluation.dispatch import call_with_timeout
from hpopt.evaluation.jobs import JobError
from hpopt.evaluation.refit import refit_estimator
from hpopt.experiment.splits import Split
from hpopt.prediction.calibration import compute_class_scores
from hpopt.prediction.ensemble import Ensemble
from hpopt.store.records import HeldOutResult
from hpopt.sweeps.fitting import capture_warnings
from hpopt.tasks import TargetEncoder

_WARM_UP_SAMPLE_COUNT = 10


@dataclass(frozen=True)
class EncodedSplit:
    """A split's targets and scorer, in the encoding that its estimators use."""

    split: Split
    encoder: TargetEncoder
    y: np.ndarray
    """The encoded targets of all samples."""
    classes: list[str]
    """The class name of each encoded value. Empty for regression."""
    scorer: Any


@dataclass(frozen=True)
class FitOptions:
    memory_limit_bytes: int
    timeout: float | None = None
    warm_up: bool = False
    """Fit a few samples first, so that the measured time excludes imports and compilation."""
    class_score_digits: int | None = None
    """The significant digits of the stored probabilities or decision values. None omits them."""


@dataclass(frozen=True)
class _CachedPredictor:
    """A fitted pipeline whose responses are already computed, so that a scorer can reuse them."""

    pipeline: Any
    predictions: np.ndarray
    probabilities: np.ndarray | None = None
    """If given, they replace the pipeline's own probabilities and decision values."""

    def predict(self, X: Any) -> np.ndarray:
        return self.predictions

    def __getattr__(self, name: str) -> Any:
        if self.probabilities is not None and name == "decision_function":
            raise AttributeError(name)
        if self.probabilities is not None and name == "predict_proba":
            return self._predict_proba
        return getattr(self.pipeline, name)

    def _predict_proba(self, X: Any) -> np.ndarray | None:
        return self.probabilities

    _predict_proba.__name__ = "predict_proba"  # scorers select a column by the method's name


def fit_pipeline(pipeline: Any, X: Any, y: np.ndarray, memory_limit_bytes: int) -> Any:
    is_ensemble = isinstance(pipeline, Pipeline) and isinstance(pipeline[-1], Ensemble)
    fit_params = {"model__memory_limit_bytes": memory_limit_bytes} if is_ensemble else {}
    with capture_warnings():  # the search has already reported this candidate's warnings
        return refit_estimator(pipeline, X, y, fit_params, memory_limit_bytes)


def predict_encoded(pipeline: Any, X: Any) -> np.ndarray:
    """Return `pipeline.predict(X)`. For an SVC, this is many times faster than LIBSVM."""
    if isinstance(pipeline, Pipeline) and type(pipeline[-1]) is SVC:
        return pipeline.classes_[compute_class_scores(pipeline, X)[0]]
    return np.ravel(pipeline.predict(X))


def evaluate_on_test_set(
    model: FinalModel, X: Any, encoded: EncodedSplit, options: FitOptions
) -> tuple[HeldOutResult, Any]:
    """Fit and score a copy of `model`. Raise HpoptError if that fails for any reason.

    The fitted pipeline is returned too, unless a timeout confines it to a worker process.
    """
    train = X[encoded.split.train], encoded.y[encoded.split.train]
    test = X[encoded.split.test], encoded.y[encoded.split.test]
    try:
        result, pipeline = call_with_timeout(
            options.timeout, _fit_and_score, model, train, test, encoded, options
        )
    except JobError:
        raise HpoptError(
            f"The fit for the held-out score crashed or exceeded trial_seconds={options.timeout}."
        ) from None
    except Exception as error:
        raise HpoptError(f"{type(error).__name__}: {error}") from None
    if not math.isfinite(result.score):
        raise HpoptError(f"The scorer returned {result.score} for the held-out rows.")
    return result, pipeline


def _fit_and_score(
    model: FinalModel,
    train: tuple[Any, np.ndarray],
    test: tuple[Any, np.ndarray],
    encoded: EncodedSplit,
    options: FitOptions,
) -> tuple[HeldOutResult, Any]:
    pipeline = clone(model.pipeline)
    if options.warm_up:
        _warm_up_estimator(pipeline, *train)
    start = time.perf_counter()
    fit_pipeline(pipeline, *train, options.memory_limit_bytes)
    fit_seconds = time.perf_counter() - start
    X_test, y_test = test
    with capture_warnings():
        if model.calibration is None:
            predictor = _CachedPredictor(pipeline, predict_encoded(pipeline, X_test))
        else:  # encoded targets are indices in `classes_`
            responses = model.calibration.predict_classes(pipeline, X_test)
            predictor = _CachedPredictor(pipeline, *responses)
        score = float(encoded.scorer(predictor, X_test, y_test))
        class_scores = _round_class_scores(predictor, X_test, encoded, options.class_score_digits)
    predicted = encoded.encoder.decode(predictor.predictions).tolist()
    result = HeldOutResult(score, predicted, fit_seconds, **class_scores)
    return result, pipeline if options.timeout is None else None


def _round_class_scores(
    pipeline: Any, X: Any, encoded: EncodedSplit, digits: int | None
) -> dict[str, list[list[float]]]:
    if digits is None:
        return {}
    return {
        name: [[float(f"{value:.{digits}g}") for value in row] for row in values.tolist()]
        for name, values in encoded.encoder.predict_class_scores(pipeline, X).items()
        if np.isfinite(values).all()
    }


def _warm_up_estimator(pipeline: Any, X: Any, y: np.ndarray) -> None:
    indices = np.unique(y, return_index=True)[1][:_WARM_UP_SAMPLE_COUNT]
    with suppress(Exception):  # the estimator may need more samples
        fit_pipeline(clone(pipeline), X[indices], y[indices], 0)
