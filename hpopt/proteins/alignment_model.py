"""Class probabilities from all of a sequence's alignment hits, as a classifier and as features.

Each source of evidence gives every class a score: a weighted vote of the hits, the class's
frequency, or kernel ridge regression on the numeric features. A conditional logit model (McFadden,
1974) combines them, with one weight per source that all classes share. A training sequence's
evidence excludes its own group, so that it resembles the evidence for a new protein.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.validation import check_is_fitted

from hpopt.errors import HpoptError
from hpopt.proteins.best_hit import HitEstimator
from hpopt.proteins.hits import MIN_SIGNIFICANCE, HitTable
from hpopt.proteins.homology import homology_groups
from hpopt.splitting.folds import Indices, list_members

Matrix = NDArray[np.float64]


class _Vote(NamedTuple):
    """Hits above `threshold` vote with weight exp(significance / temperature)."""

    temperature: float
    threshold: float = MIN_SIGNIFICANCE
    length_penalty: float = 0.0  # significance lost per unit of absolute log length ratio
    default_weight: float = 0.0


# Saved models store one weight per entry, so changing these changes the stored format.
_VOTES = (
    _Vote(1.0),
    _Vote(2.0),
    _Vote(4.0),
    _Vote(1.5, length_penalty=3.0),
    # Clear homologs decide by default, even if the training groups have none in common.
    _Vote(4.0, threshold=14.0, default_weight=1.0),
)
_PRIOR_VOTE_COUNT = 5  # pseudo-hits at the threshold, distributed by class frequency
_VOTE_FLOOR = 1e-3
_RIDGE_ALPHA = 0.5
_RIDGE_SCALE = 5.0  # puts the ridge predictions on the scale of log-odds
_MAX_RIDGE_SAMPLES = 2000  # the cost is cubic
_KERNEL_BATCH_SIZE = 512


class _AlignmentModel(HitEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        """Fit to the sequences, and any numeric features, in `X` and the labels `y`."""
        self._fit_weights(X, y)
        return self

    def _fit_weights(self, X: Any, y: Any) -> tuple[Matrix, Matrix]:
        """Fit, and return the leave-one-group-out probabilities and the numeric features."""
        features = self._store_training_set(X, y)
        table, indices = self.table, self.indices_
        if table is None or indices is None:
            clusters = homology_groups(self.sequences_, self.class_indices_, n_jobs=self.n_jobs)
            table = HitTable(self.sequences_, clusters.groups, self.n_jobs)
            indices = np.arange(len(self.sequences_))
        groups = np.unique(table.groups[indices], return_inverse=True)[1]
        votes = self._compute_votes(table.get_hits(indices, indices), self.sequences_)
        evidence = self._stack_evidence(votes, self._fit_ridge(features, groups))
        self.weights_ = _fit_conditional_logit(evidence, self.class_indices_)
        return softmax(evidence @ self.weights_, axis=1), features

    def _compute_probabilities(self, X: Any) -> tuple[Matrix, Matrix]:
        check_is_fitted(self)
        sequences, indices, features = self._split_input(X)
        if features.shape[1] != len(self.feature_scales_):
            raise HpoptError(
                f"X has {features.shape[1]} numeric features after the sequence, "
                f"expected {len(self.feature_scales_)}."
            )
        ridge_scores = np.empty((len(features), len(self.classes_)))
        for start in range(0, len(features), _KERNEL_BATCH_SIZE):
            rows = slice(start, start + _KERNEL_BATCH_SIZE)
            ridge_scores[rows] = self._compute_kernel(features[rows]) @ self.dual_coef_
        repeats: Any = slice(None)
        if indices is not None:  # permutation importance repeats each index many times
            indices, first_rows, repeats = np.unique_all(indices)[:3]
            sequences = [sequences[row] for row in first_rows]
        votes = self._compute_votes(self._find_hits(sequences, indices), sequences)
        evidence = self._stack_evidence(votes[repeats], ridge_scores)
        return softmax(evidence @ self.weights_, axis=1), features

    def _stack_evidence(self, votes: Matrix, ridge_scores: Matrix) -> Matrix:
        """Return each source's scores, of shape (n_samples, n_classes, n_sources)."""
        log_priors = np.broadcast_to(np.log(self.class_prior_), ridge_scores.shape)
        return np.dstack([votes, _RIDGE_SCALE * ridge_scores, log_priors])

    def _compute_votes(self, hits: sparse.csr_array, sequences: list[str]) -> Matrix:
        """Return the scores of `_VOTES`, of shape (n_samples, n_classes, n_votes)."""
        prior = self.class_prior_
        shape = (len(sequences), len(prior))
        pairs = hits.tocoo()
        cells = pairs.row * np.intp(len(prior)) + self.class_indices_[pairs.col]
        query_lengths = np.log(list(map(len, sequences)))
        target_lengths = np.log(list(map(len, self.sequences_)))
        length_distances = np.abs(query_lengths[pairs.row] - target_lengths[pairs.col])
        sources = []
        for vote in _VOTES:
            margins = pairs.data - vote.length_penalty * length_distances - vote.threshold
            exponents = margins / vote.temperature
            shifts = np.zeros(len(sequences))  # the largest exponent of each row, against overflow
            np.maximum.at(shifts, pairs.row, exponents)
            weights = np.exp(exponents - shifts[pairs.row]) * (margins > 0)
            totals = np.bincount(cells, weights, minlength=np.prod(shape)).reshape(shape)
            totals = totals + _PRIOR_VOTE_COUNT * np.exp(-shifts)[:, None] * prior
            fractions = totals / totals.sum(axis=1, keepdims=True)
            sources.append(np.log((fractions + _VOTE_FLOOR) / (prior + _VOTE_FLOOR)))
        return np.stack(sources, axis=2)

    def _fit_ridge(self, features: Matrix, groups: Indices) -> Matrix:
        """Fit kernel ridge regression, and return its leave-one-group-out predictions."""
        n_samples, n_features = features.shape
        basis_size = min(n_samples, _MAX_RIDGE_SAMPLES) if n_features else 0
        basis = np.linspace(0, n_samples - 1, basis_size).round().astype(np.intp)
        deviations = features.std(axis=0)
        self.feature_scales_ = np.where(deviations > 1e-12, deviations, np.inf)
        self.basis_ = features[basis] / self.feature_scales_
        kernel = self._compute_kernel(features)
        inverse = linalg.inv(kernel[basis] + _RIDGE_ALPHA * np.eye(basis_size), assume_a="pos")
        one_hot = self.class_indices_[basis, None] == np.arange(len(self.classes_))
        self.dual_coef_ = inverse @ (one_hot - self.class_prior_)
        predictions = kernel @ self.dual_coef_
        # Removing the basis rows m subtracts inverse[:, m] inverse[m, m]⁻¹ coef[m] from coef.
        basis_groups = groups[basis]
        for group, members in enumerate(list_members(groups)):
            if len(removed := np.flatnonzero(basis_groups == group)):
                rows = inverse[removed]
                residuals = np.linalg.solve(rows[:, removed], self.dual_coef_[removed])
                predictions[members] -= kernel[members] @ rows.T @ residuals
        return predictions

    def _compute_kernel(self, features: Matrix) -> Matrix:
        if len(self.basis_) == 0:
            return np.empty((len(features), len(self.basis_)))
        gamma = 0.5 / features.shape[1]
        return rbf_kernel(features / self.feature_scales_, self.basis_, gamma=gamma)


class AlignmentClassifier(ClassifierMixin, _AlignmentModel):
    """Classify proteins by combining all their alignment hits with their other features.

    It has no hyperparameters to tune. `X` is a list of sequences, or a matrix whose first column
    has the sequences and whose other columns are numeric features, such as `NGram` gives.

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
    weights_ : ndarray of shape (7,)
        The weights of five votes, the numeric features and the class frequencies.
    """

    def predict_proba(self, X: Any) -> Matrix:
        """Return the class probabilities, of shape (n_samples, n_classes)."""
        return self._compute_probabilities(X)[0]

    def predict(self, X: Any) -> NDArray:
        """Return the most probable classes, of shape (n_samples,)."""
        best_classes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best_classes]


class AlignmentFeatures(TransformerMixin, _AlignmentModel):
    """Replace the sequence column of `X` with the class probabilities of `AlignmentClassifier`.

    As with scikit-learn's TargetEncoder, `fit_transform` differs from `fit` and then `transform`:
    it excludes each row's own homology cluster. Use it as the first step of a Pipeline.

    Parameters
    ----------
    table : HitTable, optional
        Precomputed hits. The first column of `X` may then contain indices into it.
    n_jobs : int, default=1
        Number of threads that align sequences.
    """

    def fit_transform(self, X: Any, y: Any) -> Matrix:
        """Fit, and return leave-one-group-out features of the shape that `transform` gives."""
        return np.hstack(self._fit_weights(X, y))

    def transform(self, X: Any) -> Matrix:
        """Return probabilities, then features, of shape (n_samples, n_classes + n_features)."""
        return np.hstack(self._compute_probabilities(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return `alignment_CLASS` for each class, then the names of the numeric features."""
        check_is_fitted(self)
        if input_features is None:
            input_features = [f"x{index}" for index in range(1 + len(self.feature_scales_))]
        names = [f"alignment_{name}" for name in self.classes_]
        return np.array([*names, *input_features[1:]], dtype=object)


def _fit_conditional_logit(evidence: Matrix, class_indices: Indices) -> Matrix:
    """Maximize the likelihood of softmax(evidence @ weights), with a unit Gaussian prior."""
    default_weights = np.array([*(vote.default_weight for vote in _VOTES), 0.0, 1.0])
    observed = evidence[np.arange(len(evidence)), class_indices].sum(axis=0)

    def compute_loss_and_gradient(weights: Matrix) -> tuple[float, Matrix]:
        log_probabilities = log_softmax(evidence @ weights, axis=1)
        loss = -log_probabilities[np.arange(len(evidence)), class_indices].sum()
        expected = np.tensordot(np.exp(log_probabilities), evidence, axes=2)
        offsets = weights - default_weights
        return loss + offsets @ offsets / 2, expected - observed + offsets

    # Evidence for a class must not count against it. Only the class frequencies' weight is free.
    bounds = [(0, None)] * (len(default_weights) - 1) + [(None, None)]
    return minimize(
        compute_loss_and_gradient, default_weights, jac=True, method="L-BFGS-B", bounds=bounds
    ).x
