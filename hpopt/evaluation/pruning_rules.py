"""The decision rules of racing and successive halving."""

import math

import numpy as np

RACING_Z_SCORE = 1.0
_MIN_NOISE_FRACTION = 0.25
_MIN_TRIALS_FOR_NOISE = 4
_NEIGHBORHOOD_COUNT = 3
_FIRST_FINALIST_COUNT = 2


def compute_min_noise(incumbent_fold_scores: np.ndarray) -> float:
    """Return the smallest difference from the incumbent that is treated as more than noise."""
    if len(incumbent_fold_scores) < 2:
        return 0.0
    return _MIN_NOISE_FRACTION * float(incumbent_fold_scores.std(ddof=1))


def compute_racing_offset(fold_scores: np.ndarray, fold_count: int) -> float:
    """Return how much easier the first `fold_count` folds are than all folds.

    `fold_scores` has a row for each completed trial.
    """
    fold_means = fold_scores.mean(axis=0)
    return float(fold_means[:fold_count].mean() - fold_means.mean())


def compute_racing_threshold(fold_scores: np.ndarray, fold_count: int) -> float:
    """Return the lowest estimate from the first `fold_count` folds that stays in the race.

    It is below the incumbent's score by a multiple of that estimate's standard error.
    """
    n_trials, n_folds = fold_scores.shape
    incumbent = fold_scores[fold_scores.mean(axis=1).argmax()]
    noise = incumbent.std(ddof=1)
    if n_trials >= _MIN_TRIALS_FOR_NOISE:
        residuals = fold_scores - fold_scores.mean(axis=0)
        variance = residuals.var(axis=1, ddof=1).sum() / (n_trials - 1)
        # Near-identical trials, such as successive ensemble sizes, understate the noise.
        noise = max(math.sqrt(variance), compute_min_noise(incumbent))
    standard_error = noise * math.sqrt(1 / fold_count - 1 / n_folds)
    return float(incumbent.mean() - RACING_Z_SCORE * standard_error)


def select_promoted(
    scores: np.ndarray,
    coordinates: np.ndarray,
    neighbor_count: int,
    remaining_rungs: int,
    threshold: float | None,
) -> np.ndarray:
    """Return a mask of the candidates that advance from a halving rung.

    The count shrinks geometrically over `remaining_rungs`, which includes this one. The optimum
    moves with the sample size, so the leaders' nearest neighbors in `coordinates` advance too.
    Once there is an incumbent, there is a `threshold` that the leader must exceed to advance
    from the last rung.
    """
    is_promoted = ~np.isfinite(scores)  # the subsample may be at fault, so the full data decide
    ranking = np.argsort(-np.where(is_promoted, -np.inf, scores), kind="stable")
    is_last_rung = remaining_rungs == 1
    if is_last_rung and threshold is not None:
        is_promoted[ranking[0]] |= not scores[ranking[0]] <= threshold
        return is_promoted
    finalist_count = _FIRST_FINALIST_COUNT if threshold is None else 1
    count = finalist_count * (len(scores) / finalist_count) ** (1 - 1 / remaining_rungs)
    leaders = ranking[: math.ceil(count)]
    is_promoted[leaders] = True
    if threshold is None:
        for leader in leaders[: 1 if is_last_rung else _NEIGHBORHOOD_COUNT]:
            distances = np.linalg.norm(coordinates - coordinates[leader], axis=1).round(9)
            is_promoted[np.argsort(distances, kind="stable")[: neighbor_count + 1]] = True
    return is_promoted
