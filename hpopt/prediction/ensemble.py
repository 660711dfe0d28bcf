"""Estimators that combine several pipelines with weights that were learned out of fold."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone

from hpopt.prediction.calibration import Calibration, compute_class_scores
lazy from hpopt.evaluation.refit import refit_estimator


class Ensemble(BaseEstimator):
    """Fits each of `members`. Their `weights` are given, and have shape (n_members,)."""

    def __init__(self, members: Any = (), weights: Any = None) -> None:
        self.members = members
        self.weights = weights

    def fit(self, X: Any, y: np.ndarray, memory_limit_bytes: int = 2**31) -> Self:
        self.members_ = [
            refit_estimator(clone(member), X, y, {}, memory_limit_bytes) for member in self.members
        ]
        return self


class EnsembleRegressor(RegressorMixin, Ensemble):
    """The weighted sum of the members' predictions."""

    def predict(self, X: Any) -> np.ndarray:
        return self.weights @ np.array([member.predict(X) for member in self.members_])


class EnsembleClassifier(ClassifierMixin, Ensemble):
    """The `Calibration` of the members' class scores with `weights` and `intercepts`.

    It predicts the class with the largest product of its probability and its entry in
    `class_weight`, of shape (n_classes,).
    """

    def __init__(
        self,
        members: Any = (),
        weights: Any = None,
        intercepts: Any = None,
        class_weight: Any = None,
    ) -> None:
        super().__init__(members, weights)
        self.intercepts = intercepts
        self.class_weight = class_weight

    @property
    def classes_(self) -> np.ndarray:
        return self.members_[0].classes_

    def compute_class_scores(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the predictions, as indices in `classes_`, and the calibrated logits."""
        scores = np.array([compute_class_scores(member, X)[1] for member in self.members_])
        logits = Calibration(self.weights, self.intercepts).compute_logits(scores)
        return (softmax(logits, axis=1) * self.class_weight).argmax(axis=1), logits

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.compute_class_scores(X)[0]]

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self.compute_class_scores(X)[1], axis=1)
