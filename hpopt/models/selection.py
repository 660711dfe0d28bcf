"""The Pipeline step that applies a `Subset`."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from hpopt.utils.validation import check_parameter


class ColumnSelector(SelectorMixin, BaseEstimator):
    """Keep the given columns, in their original order. Tune `columns` with `hpopt.Subset`.

    Parameters
    ----------
    columns : sequence of int, optional
        The indices to keep. None keeps all.
    """

    def __init__(self, columns: Sequence[int] | None = None) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check `columns` against X, of shape (n_samples, n_features), and return self."""
        validate_data(self, X, accept_sparse="csr", ensure_all_finite="allow-nan")
        all_indices = np.arange(self.n_features_in_)
        indices = all_indices if self.columns is None else np.asarray(self.columns)
        is_valid = indices.dtype.kind in "iu" and indices.size > 0
        is_valid = is_valid and bool(np.isin(indices, all_indices).all())
        rule = f"one or more indices from 0 to {self.n_features_in_ - 1}"
        check_parameter("columns", self.columns, is_valid, rule)
        self.support_ = np.isin(all_indices, indices)
        return self

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
