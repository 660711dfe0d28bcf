"""Kernel ridge regression as a classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from hpopt.errors import HpoptError
from hpopt.models.network import convert_to_decision_values, encode_labels
from hpopt.models.validation import check_params, check_sample_weight, resolve_class_weight
from hpopt.solvers.hidden_layer import BLOCK_SIZE
from hpopt.utils.validation import check_choice

KERNELS = ("rbf", "laplacian", "linear", "poly", "cosine")
MAX_SAMPLES = 20_000
"""The kernel matrix of this many samples takes 3 GiB."""


class KernelRidgeClassifier(ClassifierMixin, BaseEstimator):
    """scikit-learn's `KernelRidge`, fitted to centered ±1 one-vs-rest targets.

    Parameters
    ----------
    alpha : float, default=1.0
        Ridge penalty.
    kernel : {"rbf", "laplacian", "linear", "poly", "cosine"}, default="rbf"
    gamma : float, optional
        Kernel coefficient. None means 1 / n_features.
    degree : float, default=3
    coef0 : float, default=1
        The degree and the constant term of the polynomial kernel.
    class_weight : "balanced" or dict, optional

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    intercept_ : ndarray of shape (n_classes,)
        The weighted mean of the targets, which is the output far from all training samples.
    regressor_ : sklearn.kernel_ridge.KernelRidge
        The fitted model, with one output per class.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        class_weight: Any = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.class_weight = class_weight

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            At most 20,000 samples.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        check_params(vars(self))
        check_choice("kernel", self.kernel, KERNELS)
        X, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64)
        if len(y) > MAX_SAMPLES:
            raise HpoptError(
                f"KernelRidgeClassifier requires n_samples <= {MAX_SAMPLES:,}, got {len(y):,}."
                " Subsample X, or use ELMClassifier or SVC."
            )
        self.classes_, class_indices = encode_labels(y)
        sample_weight = check_sample_weight(sample_weight, len(y))
        params = self.get_params()
        class_weight = resolve_class_weight(
            params.pop("class_weight"), self.classes_, class_indices, sample_weight
        )
        loss_weight = sample_weight * class_weight[class_indices]
        targets = np.where(class_indices[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        self.intercept_ = np.average(targets, axis=0, weights=loss_weight)
        targets -= self.intercept_
        # KernelRidge allocates a second n_samples² matrix if it is given weights.
        is_weighted = (loss_weight != 1).any()
        self.regressor_ = KernelRidge(**params).fit(
            X, targets, loss_weight if is_weighted else None
        )
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Compute the outputs, which approximate +1 for a sample's class and -1 for the others.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With two classes, the output for `classes_[1]`, with shape (n_samples,).
        """
        return convert_to_decision_values(self._predict_outputs(X))

    def predict(self, X: Any) -> np.ndarray:
        """Predict class labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        class_indices = self._predict_outputs(X).argmax(axis=1)
        return self.classes_[class_indices]

    def _predict_outputs(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        batches = gen_batches(X.shape[0], BLOCK_SIZE)
        return np.vstack([self.regressor_.predict(X[batch]) for batch in batches]) + self.intercept_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
