"""Pipeline steps that prepare the inputs of one member of an ensemble."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_array


class InputSelector(TransformerMixin, BaseEstimator):
    """Select the columns with the indices `columns`, without converting a column of sequences."""

    def __init__(self, columns: tuple[int, ...] = ()) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        return self

    def transform(self, X: Any) -> Any:
        return X[:, list(self.columns)]

    def __sklearn_is_fitted__(self) -> bool:
        return True


class TotalVarianceScaler(TransformerMixin, BaseEstimator):
    """Standardize the features, then scale them so that their variances sum to 1.

    One range of a kernel's gamma then suits any feature count. Sparse input is not centered.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
        self.mean_, variances, scales = compute_column_scales(X)
        self.scale_ = scales * (np.sqrt(np.sum(variances / scales**2)) or 1.0)
        return self

    def transform(self, X: Any) -> Any:
        X = check_array(X, accept_sparse="csr", dtype=np.float64)
        if sparse.issparse(X):
            return sparse.csr_matrix(X @ sparse.diags(1 / self.scale_))
        return (X - self.mean_) / self.scale_


def compute_column_scales(X: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each column's mean, variance and positive scale.

    The scale is the standard deviation, but half the range for a two-valued or sparse column, whose
    rare values would otherwise dominate every distance.
    """
    scaler = StandardScaler(with_mean=False).fit(X)
    if sparse.issparse(X):
        half_ranges = abs(X).max(axis=0).toarray().ravel() / 2
        is_indicator = True
    else:
        minima, maxima = X.min(axis=0), X.max(axis=0)
        half_ranges = (maxima - minima) / 2
        is_indicator = ((minima == X) | (maxima == X)).all(axis=0)
    scales = np.where(is_indicator & (half_ranges > 0), half_ranges, scaler.scale_)
    return scaler.mean_, scaler.var_, scales
