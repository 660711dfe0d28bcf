"""The preprocessing steps between a data set's X and a model. Fit them on training rows only."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler
from sklearn.utils.validation import check_is_fitted, validate_data

from hpopt.data.dataset import Dataset


def preprocessing(dataset: Dataset) -> list[tuple[str, Any]]:
    """Build the steps that impute missing values, one-hot encode and scale to [-1, 1].

    Parameters
    ----------
    dataset : Dataset
        As `load_dataset` returns it.

    Returns
    -------
    steps : list of (str, transformer)
        Unfitted steps for a scikit-learn Pipeline that takes ``dataset.X``.
    """
    if sparse.issparse(dataset.X):
        return [("scale", MaxAbsScaler())]  # a shift would make the matrix dense
    steps: list[tuple[str, Any]] = [("scale", MinMaxScaler((-1, 1)))]
    columns = dataset.schema.columns
    n_categories = tuple(len(columns.get(name) or ()) for name in dataset.feature_names)
    has_missing = any(part and np.isnan(part.X).any() for part in (dataset, dataset.test))
    if any(n_categories) or has_missing:
        steps.insert(0, ("encode", ImputingOneHotEncoder(n_categories)))
    return steps


def get_model_columns(dataset: Dataset) -> list[str]:
    """Return the names of the columns that `preprocessing` outputs, the same in every fold."""
    names = []
    for name in dataset.feature_names:
        categories = dataset.schema.columns.get(name)
        names += [f"{name}={category}" for category in categories] if categories else [name]
    return names


def compute_medians(X: np.ndarray) -> np.ndarray:
    """Return each column's median, or 0 for a column with only missing values."""
    return np.nanmedian(np.where(np.isnan(X).all(axis=0), 0.0, X), axis=0)


class ImputingOneHotEncoder(TransformerMixin, BaseEstimator):
    """Impute numeric columns with the median, and one-hot encode categorical columns.

    A missing category, or one that `fit` did not see, is 0 in all of its columns. Unlike
    scikit-learn's imputer and encoder, this keeps the order and number of columns in every fold.

    Parameters
    ----------
    n_categories : tuple of int, default=()
        For each input column, the number of category codes, or 0 if it is numeric. If empty,
        all columns are numeric.

    Attributes
    ----------
    medians_ : ndarray of shape (n_features,)
    seen_ : ndarray of bool of shape (n_output_features,)
        Whether each output column was nonzero in the training data.
    """

    def __init__(self, n_categories: tuple[int, ...] = ()) -> None:
        self.n_categories = n_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the medians and categories of X, of shape (n_samples, n_features)."""
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        if len(self.n_categories) not in (0, X.shape[1]):
            raise ValueError(
                f"n_categories has {len(self.n_categories)} entries, "
                f"but X has {X.shape[1]} features."
            )
        self.medians_ = compute_medians(X)
        self.seen_ = np.nan_to_num(self._encode_categories(X)).any(axis=0)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return the imputed and encoded X, of shape (n_samples, n_output_features)."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        input_indices, codes = self._get_output_layout()
        encoded = self._encode_categories(X)
        encoded[:, (codes >= 0) & ~self.seen_] = 0.0
        return np.where(np.isnan(encoded), self.medians_[input_indices], encoded)

    def _get_output_layout(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each output column's input column and category code (-1 if numeric)."""
        n_categories = self.n_categories or (0,) * self.n_features_in_
        codes = [range(count) if count else [-1] for count in n_categories]
        return np.repeat(np.arange(len(codes)), list(map(len, codes))), np.concatenate(codes)

    def _encode_categories(self, X: np.ndarray) -> np.ndarray:
        input_indices, codes = self._get_output_layout()
        values = X.take(input_indices, axis=1)
        return np.where(codes >= 0, values == codes, values)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
