"""Class probabilities from the scores of one classifier or of several.

The probabilities are softmax(sum of weight * scores + intercepts), with one non-negative weight
per classifier. For one classifier without intercepts, this is temperature scaling (Guo et al.,
2017). For several, it is stacking (Wolpert, 1992) with a logarithmic opinion pool.
"""

import copy
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import gen_batches
lazy from scipy.optimize import minimize
lazy from sklearn.svm import SVC

_PROBABILITY_FLOOR = 0.02  # shared by the classes; trees and neighbors give exact zeros
_PAIRWISE_SLOPE = 3.0  # the log-odds at an SVM's margin, before calibration
_MAX_BATCH_CELLS = 2**21  # of a matrix with a column per pair of classes or per support vector
_MAX_LOG_ODDS = 600.0  # against overflow
_MIN_WEIGHT = 1e-3  # keeps the order of the classes, even for scores without information
_TIE_MARGIN = 1e-3  # between the logits of the predicted class and of a class that it displaces


@dataclass(frozen=True, eq=False)
class Calibration:
    """A map from class scores to probabilities. Saved models store the fields by name."""

    weights: np.ndarray
    """Of shape (n_classifiers,)."""
    intercepts: np.ndarray | None = None
    """Of shape (n_classes,). If None, the predicted class is always the most probable."""

    def compute_logits(self, scores: np.ndarray) -> np.ndarray:
        """Combine scores of shape (n_classifiers, n_samples, n_classes)."""
        logits = np.tensordot(self.weights, scores, axes=1)
        return logits if self.intercepts is None else logits + self.intercepts

    def predict_classes(self, estimator: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return one classifier's predictions, as indices in `classes_`, and probabilities."""
        predictions, scores = compute_class_scores(estimator, X)
        logits = self.compute_logits(scores[None])
        if self.intercepts is None:  # a vote can elect a class that lacks the highest score
            rows = np.flatnonzero(logits.argmax(axis=1) != predictions)
            logits[rows, predictions[rows]] = logits[rows].max(axis=1) + _TIE_MARGIN
        return predictions, softmax(logits, axis=1)


def fit_calibration(scores: np.ndarray, y: np.ndarray, fits_intercepts: bool) -> Calibration:
    """Maximize the likelihood of the class indices `y`, with a unit Gaussian prior.

    `scores` are out-of-fold, and have shape (n_classifiers, n_samples, n_classes).
    """
    n_classifiers, n_samples, n_classes = scores.shape
    scores = scores - scores.mean(axis=2, keepdims=True)
    scales = scores.std(axis=(1, 2))
    scales[scales < 1e-12] = 1.0
    scores /= scales[:, None, None]
    rows = np.arange(n_samples)

    def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = np.split(coefficients, [n_classifiers])
        logits = np.tensordot(weights, scores, axes=1) + intercepts
        log_probabilities = log_softmax(logits, axis=1)
        residuals = np.exp(log_probabilities)
        residuals[rows, y] -= 1
        gradient = np.r_[np.tensordot(scores, residuals, axes=2), residuals.sum(axis=0)]
        loss = -log_probabilities[rows, y].sum()
        return loss + coefficients @ coefficients / 2, gradient + coefficients

    intercept_bounds = (None, None) if fits_intercepts else (0, 0)
    bounds: list[Any] = [(_MIN_WEIGHT, None)] * n_classifiers + [intercept_bounds] * n_classes
    initial = np.r_[np.full(n_classifiers, 1 / n_classifiers), np.zeros(n_classes)]
    result = minimize(compute_loss_and_gradient, initial, jac=True, bounds=bounds)
    weights, intercepts = np.split(result.x, [n_classifiers])
    return Calibration(weights / scales, intercepts if fits_intercepts else None)


def compute_class_scores(estimator: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return a classifier's predictions, as indices in `classes_`, and its uncalibrated logits.

    The logits have shape (n_samples, n_classes). They are part of the saved model's format.
    """
    while hasattr(estimator, "steps"):
        X = estimator[:-1].transform(X) if len(estimator) > 1 else X
        estimator = estimator[-1]
    if hasattr(estimator, "compute_class_scores"):
        return estimator.compute_class_scores(X)
    n_classes = len(estimator.classes_)
    scores = None
    if n_classes > 1 and hasattr(estimator, "decision_function_shape"):
        votes, scores = _couple_pairwise_decisions(estimator, X)
        if not estimator.break_ties:
            return votes.argmax(axis=1), scores
    predictions = np.searchsorted(estimator.classes_, np.ravel(estimator.predict(X)))
    if scores is None and hasattr(estimator, "decision_function"):
        scores = np.asarray(estimator.decision_function(X), dtype=float)
        scores = np.column_stack([-scores, scores]) / 2 if scores.ndim == 1 else scores
    elif scores is None and hasattr(estimator, "predict_proba"):
        scores = np.log(estimator.predict_proba(X) + _PROBABILITY_FLOOR / n_classes)
    if scores is None or scores.shape[1] != n_classes:
        scores = predictions[:, None] == np.arange(n_classes)
    return predictions, np.nan_to_num(scores.astype(float), posinf=1e6, neginf=-1e6)


def _couple_pairwise_decisions(svm: Any, X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return LIBSVM's votes, and log probabilities by the coupling of Price et al. (1995)."""
    n_classes = len(svm.classes_)
    # Of shape (n_classes, n_pairs): whether a class is a pair's first, and its second.
    as_first, as_second = (
        sparse.eye_array(n_classes, format="csc")[:, indices]
        for indices in np.triu_indices(n_classes, 1)
    )
    votes, scores = np.empty((2, X.shape[0], n_classes))
    batch_size = max(1, _MAX_BATCH_CELLS // max(n_classes**2, len(svm.support_)))
    for rows in gen_batches(X.shape[0], batch_size):
        decisions = _compute_pairwise_decisions(svm, X[rows]).T
        # In LIBSVM, the later class wins a tie.
        votes[rows] = ((as_first - as_second) @ (decisions > 0)).T + np.arange(n_classes)
        odds = np.exp(np.clip(_PAIRWISE_SLOPE * decisions, -_MAX_LOG_ODDS, _MAX_LOG_ODDS))
        scores[rows] = -np.log1p(as_first @ (1 / odds) + as_second @ odds).T
    return votes, scores


def _compute_pairwise_decisions(svm: Any, X: Any) -> np.ndarray:
    """Return LIBSVM's decision values, of shape (n_samples, n_pairs)."""
    n_classes = len(svm.classes_)
    sign = -1 if n_classes == 2 else 1  # scikit-learn negates LIBSVM's values for two classes
    is_dense = isinstance(X, np.ndarray) and isinstance(svm.support_vectors_, np.ndarray)
    if type(svm) is not SVC or svm.kernel != "rbf" or not is_dense:
        svm = copy.copy(svm)
        svm.decision_function_shape = "ovo"
        return sign * svm.decision_function(X).reshape(X.shape[0], -1)
    # Matrix products are many times faster than LIBSVM's loop over the support vectors.
    first, second = np.triu_indices(n_classes, 1)
    class_vectors = starmap(slice, pairwise(np.cumsum([0, *svm.n_support_])))
    kernel = rbf_kernel(X.astype(float), svm.support_vectors_, gamma=svm._gamma)
    sums = np.array([svm.dual_coef_[:, v] @ kernel[:, v].T for v in class_vectors])
    return sign * ((sums[first, second - 1] + sums[second, first]).T + svm.intercept_)
