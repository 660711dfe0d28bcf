"""Base classes of the estimators with one hidden layer."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hpopt.errors import HpoptError
from hpopt.models.validation import (
    check_params,
    check_sample_weight,
    resolve_class_weight,
    resolve_seed,
)
from hpopt.solvers.design import TrainingSet
from hpopt.solvers.hidden_layer import BLOCK_SIZE, HiddenLayer


class BaseModel(BaseEstimator, ABC):
    """Validates its input, and computes outputs in blocks of samples."""

    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : dense array-like of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight of 2 is equivalent to repeating the sample.

        Returns
        -------
        self
        """
        check_params(vars(self))
        X, y = self._validate_input(X, y=y)
        training_set = self._make_training_set(X, y, check_sample_weight(sample_weight, len(X)))
        self._fit_validated(training_set, resolve_seed(self.random_state))
        return self

    @abstractmethod
    def _make_training_set(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray
    ) -> TrainingSet: ...

    @abstractmethod
    def _fit_validated(self, training_set: TrainingSet, seed: int) -> None: ...

    @abstractmethod
    def _compute_outputs(self, X: np.ndarray) -> np.ndarray:
        """Return the outputs for validated X, with shape (n_samples, n_outputs)."""

    def _predict_outputs(self, X: Any) -> np.ndarray:
        """Validate X, and compute its outputs in blocks."""
        check_is_fitted(self)
        X = self._validate_input(X, reset=False)
        starts = range(0, len(X), BLOCK_SIZE)
        return np.vstack([self._compute_outputs(X[start : start + BLOCK_SIZE]) for start in starts])

    def _validate_input(self, X: Any, **options: Any) -> Any:
        if issparse(X):
            raise HpoptError(
                f"{type(self).__name__} does not support sparse X. Pass X.toarray(), or reduce"
                " n_features first, for example with TruncatedSVD."
            )
        return validate_data(self, X, dtype=[np.float64, np.float32], **options)


class BaseClassifier(ClassifierMixin, BaseModel):
    """Predicts the class with the largest output."""

    class_weight: Any

    def predict(self, X: Any) -> np.ndarray:
        """Predict class labels.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        class_indices = self._predict_outputs(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _make_training_set(
        self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray
    ) -> TrainingSet:
        self.classes_, class_indices = encode_labels(y)
        class_weight = resolve_class_weight(
            self.class_weight, self.classes_, class_indices, sample_weight
        )
        return TrainingSet(X, class_indices, class_weight, sample_weight)


class BaseNetwork(BaseModel):
    """One hidden layer, and linear outputs."""

    layer_: HiddenLayer
    output_weights_: np.ndarray

    def hidden_outputs(self, X: Any) -> np.ndarray:
        """Compute the hidden output matrix H.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_nodes)
            One column for each node that the fitted model uses.
        """
        check_is_fitted(self)
        return self.layer_(self._validate_input(X, reset=False)).T

    def _compute_outputs(self, X: np.ndarray) -> np.ndarray:
        return self.layer_(X).T @ self.output_weights_


class NetworkClassifier(BaseClassifier, BaseNetwork):
    """A network with one output per class."""

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the outputs, which approximate +1 for a sample's class and -1 for the others.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, the output for `classes_[1]`, with shape (n_samples,).
        """
        return convert_to_decision_values(self._predict_outputs(X))


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, and each sample's index in them."""
    if y.dtype.kind not in "biuU":  # these dtypes are always labels, and the check is slow
        check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def convert_to_decision_values(outputs: np.ndarray) -> np.ndarray:
    """Apply scikit-learn's convention of one value per sample for two classes."""
    return (outputs[:, 1] - outputs[:, 0]) / 2 if outputs.shape[1] == 2 else outputs
