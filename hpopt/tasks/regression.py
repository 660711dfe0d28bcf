"""Regression: estimators are fitted on real targets, which may be standardized."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.metrics import get_scorer, make_scorer

from hpopt.metrics.scorers import compute_score
from hpopt.tasks.base import TargetEncoder, Task


@dataclass(frozen=True)
class TargetScaler(TargetEncoder):
    """The affine map `target = offset + scale * encoded`."""

    offset: float = 0.0
    scale: float = 1.0

    def encode(self, targets: np.ndarray) -> np.ndarray:
        return (targets - self.offset) / self.scale

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        return self.offset + self.scale * np.asarray(encoded, dtype=float)

    def make_scorer(self, scoring: str, positive_class: int | None) -> Any:
        if scoring == "r2" or self == TargetScaler():  # R² is invariant under affine maps
            return get_scorer(scoring)
        return make_scorer(_score_decoded_targets, scoring=scoring, scaler=self)

    def describe_decoding(self, classes: list[str]) -> dict[str, Any]:
        return {"target_scaling": (self.offset, self.scale)}


def _score_decoded_targets(
    y_true: np.ndarray, y_pred: np.ndarray, scoring: str, scaler: TargetScaler
) -> float:
    targets = scaler.decode(y_true)
    # Restore a target of exactly 0, which is the boundary of the domain of the Poisson deviance.
    targets[y_true == scaler.encode(np.zeros(1))] = 0.0
    return compute_score(scoring, targets, scaler.decode(y_pred))


class Regression(Task):
    name = "regression"
    estimator_type = "regressor"
    default_scoring = "r2"
    alternative_scoring = "neg_mean_absolute_error"

    def convert_labels(self, labels: np.ndarray) -> tuple[list[str], np.ndarray]:
        return [], np.asarray(labels, dtype=float)

    def get_strata(self, labels: np.ndarray) -> np.ndarray:
        return np.zeros(len(labels), dtype=np.intp)

    def fit_encoder(
        self, targets: np.ndarray, train_indices: np.ndarray, standardize: bool
    ) -> TargetScaler:
        if not standardize:
            return TargetScaler()
        train_targets = targets[train_indices]
        return TargetScaler(float(train_targets.mean()), float(train_targets.std()) or 1.0)

    def make_baseline(self) -> DummyRegressor:
        return DummyRegressor()
