"""The `Task` interface.

*Labels* are the values in a data file. *Targets* are their numeric form in a run's records: class
indices or real values. *Encoded targets* are what the estimators of one split are fitted on.
"""

from abc import ABC, abstractmethod
from typing import Any, Literal

import numpy as np


class TargetEncoder(ABC):
    """Invertible map from targets to encoded targets, fitted on one split's training samples."""

    @abstractmethod
    def encode(self, targets: np.ndarray) -> np.ndarray:
        """Convert targets of shape (n_samples,) to encoded targets."""

    @abstractmethod
    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Convert an estimator's predictions of shape (n_samples,) to targets."""

    @abstractmethod
    def make_scorer(self, scoring: str, positive_class: int | None) -> Any:
        """Create a scorer of encoded targets that equals the scorer `scoring` on the targets."""

    @abstractmethod
    def describe_decoding(self, classes: list[str]) -> dict[str, Any]:
        """Return the keywords of `save_model` that map predictions to labels."""

    def predict_class_scores(self, estimator: Any, X: Any) -> dict[str, np.ndarray]:
        """Return "probabilities" or "decision_values" of shape (n_samples, n_classes), if any."""
        return {}


class Task(ABC):
    """A kind of supervised learning problem. Instances have no state."""

    name: Literal["classification", "regression"]
    estimator_type: str
    """The `estimator_type` tag of the scikit-learn estimators that solve this task."""
    default_scoring: str
    alternative_scoring: str
    """Another scorer, for messages and templates to suggest."""

    @abstractmethod
    def convert_labels(self, labels: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Return the sorted class names (if any) and the targets, of shape (n_samples,)."""

    @abstractmethod
    def get_strata(self, labels: np.ndarray) -> np.ndarray:
        """Return the values, of shape (n_samples,), that are balanced across folds."""

    @abstractmethod
    def fit_encoder(
        self, targets: np.ndarray, train_indices: np.ndarray, standardize: bool
    ) -> TargetEncoder:
        """Fit an encoder on `targets[train_indices]`. `standardize` applies to real values."""

    @abstractmethod
    def make_baseline(self) -> Any:
        """Create the unfitted estimator that ignores the features."""
