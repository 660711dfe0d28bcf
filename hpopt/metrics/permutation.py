"""Permutation importance on held-out rows, at a bounded cost."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hpopt.metrics.scorers import compute_score

_MIN_SAMPLES = 30
_MAX_REPEATS = 5
_MAX_BATCH_CELLS = 2**22  # 32 MiB of float64

type ResponsePredictor = Callable[[np.ndarray], np.ndarray]


def compute_permutation_importance(
    predict_response: ResponsePredictor,
    X: np.ndarray,
    y_true: np.ndarray,
    scoring: str,
    feature_names: Sequence[str],
    feature_sets: Mapping[str, Sequence[int]],
    *,
    seed: int,
    positive_class: int | None = None,
    max_predictions: int = 6000,
) -> tuple[dict[str, float], dict[str, float]]:
    """Compute the decrease in the score when a feature, or a set of features, is permuted.

    Parameters
    ----------
    predict_response : callable
        Maps features to the response that `compute_score` needs for `scoring`.
    X : ndarray of shape (n_samples, n_features)
    y_true : ndarray of shape (n_samples,)
    scoring : str
    feature_names : sequence of str
    feature_sets : mapping of str to column indices
    seed : int
    positive_class : int, optional
    max_predictions : int
        The limit on the rows predicted for the features, and again for the sets. Rows are
        subsampled to meet it. If fewer than 30 would remain, that result is empty.

    Returns
    -------
    by_feature, by_feature_set : dict of str to float
    """
    rng = np.random.default_rng(seed)
    positive_index = 1 if positive_class is None else positive_class

    def compute_decreases(column_sets: Mapping[str, Sequence[int]]) -> dict[str, float]:
        n_samples = min(len(X), max_predictions // (len(column_sets) + 1))
        if not column_sets or n_samples < max(2, min(len(X), _MIN_SAMPLES)):
            return {}
        rows = rng.choice(len(X), n_samples, replace=False)
        n_repeats = min(_MAX_REPEATS, (max_predictions // n_samples - 1) // len(column_sets))
        # The empty set gives the score without permutation.
        permuted_sets = [
            [],
            *(columns for columns in column_sets.values() for _ in range(n_repeats)),
        ]
        responses = _predict_permuted(predict_response, X[rows], permuted_sets, rng)
        scores = np.array(
            [compute_score(scoring, y_true[rows], r, positive_index) for r in responses]
        )
        decreases = (scores[0] - scores[1:]).reshape(-1, n_repeats).mean(axis=1)
        if not np.isfinite(decreases).all():
            return {}
        return dict(zip(column_sets, decreases.tolist(), strict=True))

    by_feature = compute_decreases({name: [index] for index, name in enumerate(feature_names)})
    return by_feature, compute_decreases(feature_sets)


def _predict_permuted(
    predict_response: ResponsePredictor,
    X: np.ndarray,
    column_sets: list[Sequence[int]],
    rng: np.random.Generator,
) -> list[np.ndarray]:
    """Predict one permuted copy of `X` per column set, stacked to save the overhead per call."""
    batch_size = max(1, _MAX_BATCH_CELLS // X.size)
    responses = []
    for start in range(0, len(column_sets), batch_size):
        batch = column_sets[start : start + batch_size]
        copies = np.repeat(X[None], len(batch), axis=0)
        for copy, columns in zip(copies, batch, strict=True):
            # A random cycle leaves no row with its own values, which would bias the decrease.
            cycle = rng.permutation(len(X))
            copy[np.ix_(cycle, columns)] = X[np.ix_(np.roll(cycle, 1), columns)]
        responses += np.split(predict_response(copies.reshape(-1, X.shape[1])), len(batch))
    return responses
