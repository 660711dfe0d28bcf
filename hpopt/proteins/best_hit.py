"""Classification by the most significant alignment, and the base of estimators that use hits."""

from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from hpopt.errors import HpoptError
from hpopt.proteins.hits import MIN_SIGNIFICANCE, HitTable, find_hits
from hpopt.proteins.homology import check_sequence_count
from hpopt.proteins.sequences import clean_sequences
from hpopt.splitting.folds import Indices

# Biased composition inflates scores, so E-values overstate the odds of homology.
_TEMPERATURE = 2.0
_PRIOR_WEIGHT = 1e-6  # class frequencies only break ties

# A block's predictions, probabilities and novelty all need the same alignments.
_find_hits_cached = lru_cache(maxsize=1)(find_hits)


class HitEstimator(BaseEstimator):
    """Stores labeled sequences, and finds the hits of other sequences among them.

    `X` is a list of sequences, or a matrix whose first column has sequences or indices into
    `table`, and whose other columns are numeric features.
    """

    def __init__(self, table: HitTable | None = None, n_jobs: int | None = 1) -> None:
        self.table = table
        self.n_jobs = n_jobs

    def _store_training_set(self, X: Any, y: Any) -> NDArray[np.float64]:
        """Set the fitted attributes that all subclasses need, and return the numeric features."""
        self.sequences_, self.indices_, features = self._split_input(X)
        check_sequence_count(self.sequences_)
        y = column_or_1d(y)
        check_classification_targets(y)
        if len(y) != len(self.sequences_):
            raise HpoptError(f"Got {len(self.sequences_)} sequences but {len(y)} labels.")
        self.classes_, self.class_indices_ = np.unique(y, return_inverse=True)
        self.class_prior_ = np.bincount(self.class_indices_) / len(y)
        return features

    def _find_hits(self, sequences: list[str], indices: Indices | None) -> sparse.csr_array:
        if self.table is not None and indices is not None and self.indices_ is not None:
            return self.table.get_hits(indices, self.indices_)
        return self.find_training_hits(sequences)

    def find_training_hits(self, sequences: list[str]) -> sparse.csr_array:
        """Return the significances of clean `sequences`, of shape (n_samples, n_train)."""
        return _find_hits_cached(tuple(sequences), tuple(self.sequences_), self.n_jobs)

    def _split_input(self, X: Any) -> tuple[list[str], Indices | None, NDArray[np.float64]]:
        """Return the sequences, their indices into `table` if X has those, and the features."""
        if isinstance(X, str):
            raise HpoptError("Expected a list of sequences, got one string.")
        X = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        X = X[:, None] if X.ndim == 1 else X
        keys = X[:, 0]
        features = X[:, 1:].astype(np.float64)
        if len(keys) == 0 or isinstance(keys[0], str):
            return clean_sequences(keys.tolist()), None, features
        if self.table is None:
            raise HpoptError(
                f"{type(self).__name__} requires protein sequences in the first column of X, "
                f"got {keys[0]!r}."
            )
        indices = keys.astype(np.intp)
        is_valid = (indices == keys) & (indices >= 0) & (indices < len(self.table.sequences))
        if not is_valid.all():
            raise HpoptError(
                f"The first column of X must contain indices into table, got {keys[~is_valid][0]}. "
                f"Put {type(self).__name__} before any scaling step."
            )
        return [self.table.sequences[index] for index in indices], indices, features

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        return tags


class BestHitClassifier(ClassifierMixin, HitEstimator):
    """Predict the class of the training protein with the most significant local alignment.

    A sequence without a hit gets the most frequent class.

    Parameters
    ----------
    table : HitTable, optional
        Precomputed hits. The first column of `X` may then contain indices into it.
    n_jobs : int, default=1
        Number of threads that align sequences.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    sequences_ : list of str
        The training sequences.

    Examples
    --------
    >>> training = ["MSFKFGQHLIKPSVVFLKTELSFALVNRKPVV", "MSDAEDSDSIVNEFVTAIVRESDKFAKVHSYP"]
    >>> BestHitClassifier().fit(training, ["fhit", "other"]).predict(["GQHLIKPSVIFLKTEL"]).tolist()
    ['fhit']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Store the sequences `X` and their labels `y`, of shape (n_samples,)."""
        self._store_training_set(X, y)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the softmax of each class's best significance, of shape (n_samples, n_classes)."""
        check_is_fitted(self)
        sequences, indices, _ = self._split_input(X)
        hits = self._find_hits(sequences, indices).tocoo()
        best = np.full((len(sequences), len(self.classes_)), MIN_SIGNIFICANCE)
        np.maximum.at(best, (hits.row, self.class_indices_[hits.col]), hits.data)
        return softmax(best / _TEMPERATURE + _PRIOR_WEIGHT * self.class_prior_, axis=1)

    def predict(self, X: Any) -> NDArray:
        """Return the class of each sequence's best hit, of shape (n_samples,)."""
        best_classes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best_classes]
