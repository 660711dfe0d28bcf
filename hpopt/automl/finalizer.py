"""From a finished search to the model that is evaluated and saved.

Everything here is learned from the inner folds of one split, never from its test samples.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from hpopt.automl.out_of_fold import OutOfFoldProblem, OutOfFoldResponses
from hpopt.automl.portfolio import Portfolio, select_validation_folds
from hpopt.errors import HpoptError
from hpopt.evaluation.scoring import EncodedTargets, get_response_method, score_responses
from hpopt.prediction.calibration import Calibration, fit_calibration
from hpopt.prediction.ensemble import EnsembleClassifier, EnsembleRegressor
from hpopt.trials import Params, Trial

# Calibration fits only as many folds as test this many samples.
_TEMPERATURE_SAMPLE_COUNT = 1000
_INTERCEPT_SAMPLE_COUNT = 3000
_MAX_CANDIDATE_MEMBERS = 5
_MIN_MEMBER_FRACTION = 0.05
_GREEDY_STEP_COUNT = 20
_BALANCING_EXPONENTS = (0.0, 0.25, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class FinalModel:
    pipeline: Pipeline
    """Unfitted."""
    calibration: Calibration | None = None
    members: list[tuple[Params, float]] = field(default_factory=list)
    """For an ensemble, each member's candidate and its fraction of the weight, largest first."""
    tuning_score: float | None = None
    """For an ensemble, the mean score of its out-of-fold responses."""


def calibrate_pipeline(pipeline: Pipeline, problem: OutOfFoldProblem) -> FinalModel:
    """Calibrate a classifier without changing its predictions, unless its inner fits all fail."""
    # Class weights deliberately bias the scores, which only intercepts can undo.
    params = pipeline.get_params()
    is_weighted = any(params.get(f"model__{name}") for name in ("class_weight", "scale_pos_weight"))
    sample_count = _INTERCEPT_SAMPLE_COUNT if is_weighted else _TEMPERATURE_SAMPLE_COUNT
    problem = replace(problem, folds=select_validation_folds(problem.folds, sample_count))
    try:
        out_of_fold = problem.predict_responses([pipeline])
    except HpoptError:
        return FinalModel(pipeline)
    return FinalModel(pipeline, fit_calibration(out_of_fold.responses, out_of_fold.y, is_weighted))


def build_ensemble(
    portfolio: Portfolio,
    trials: Sequence[Trial],
    problem: OutOfFoldProblem,
    scorer: Any,
    seed: int,
    class_weight: Any,
    tunes_class_weight: bool,
) -> FinalModel:
    """Combine the best candidates of the portfolio's best components.

    `class_weight` is None, "balanced" or a mapping from class indices. If `tunes_class_weight`,
    the weights of the decision rule are selected by `scorer` instead.
    """
    candidates = _select_candidates(portfolio, trials)
    shared_steps = portfolio.list_shared_steps()
    out_of_fold = problem.predict_responses(
        [
            Pipeline([*shared_steps, ("model", portfolio.build_member(params, seed, class_weight))])
            for params in candidates
        ]
    )
    calibration = None
    if problem.n_classes:
        ensemble, fractions, score = _stack_classifiers(
            out_of_fold, scorer, class_weight, tunes_class_weight
        )
        calibration = Calibration(np.ones(1), np.zeros(problem.n_classes))  # the identity
    else:
        ensemble, fractions, score = _average_regressors(out_of_fold, scorer)
    members = [
        (candidates[index], float(fraction))
        for index, fraction in zip(out_of_fold.pipeline_indices, fractions, strict=True)
        if fraction
    ]
    ensemble.members = [portfolio.build_member(p, seed, class_weight, True) for p, _ in members]
    members.sort(key=lambda member: -member[1])
    return FinalModel(Pipeline([*shared_steps, ("model", ensemble)]), calibration, members, score)


def _select_candidates(portfolio: Portfolio, trials: Sequence[Trial]) -> list[Params]:
    """Return the best candidate of each of the best components, and of each family."""
    ranked = sorted((t for t in trials if math.isfinite(t.score)), key=lambda t: -t.score)
    best_by_component: dict[Any, Params] = {}
    for trial in ranked:
        component = next(c for c in portfolio.components if c.is_source(trial.params))
        best_by_component.setdefault(component, trial.params)
    best_by_family: dict[str, Params] = {}
    for params in best_by_component.values():
        best_by_family.setdefault(params["model"], params)
    # Different families make more different errors than one family does on different features.
    candidates = list(best_by_family.values())
    candidates += [params for params in best_by_component.values() if params not in candidates]
    return candidates[:_MAX_CANDIDATE_MEMBERS]


def _stack_classifiers(
    out_of_fold: OutOfFoldResponses, scorer: Any, class_weight: Any, tunes_class_weight: bool
) -> tuple[EnsembleClassifier, np.ndarray, float]:
    """Return an ensemble without members, each pipeline's fraction of it, and its score."""
    scores, y = out_of_fold.responses, out_of_fold.y
    spreads = (scores - scores.mean(axis=2, keepdims=True)).std(axis=(1, 2)) + 1e-12
    influences = fit_calibration(scores, y, True).weights * spreads
    is_member = influences >= _MIN_MEMBER_FRACTION * influences.sum()
    calibration = fit_calibration(scores[is_member], y, True)
    influences[:] = 0
    influences[is_member] = calibration.weights * spreads[is_member]
    probabilities = softmax(calibration.compute_logits(scores[is_member]), axis=1)

    n_classes = scores.shape[2]
    balanced_weights = 1 / np.maximum(np.bincount(y, minlength=n_classes), 1)
    if isinstance(class_weight, dict):
        choices = [np.array([class_weight.get(index, 1.0) for index in range(n_classes)])]
    else:
        exponents = _BALANCING_EXPONENTS if tunes_class_weight else [class_weight is not None]
        choices = [balanced_weights**exponent for exponent in exponents]
    method = get_response_method(scorer, LogisticRegression()) or "predict"  # it has all three
    responses = probabilities[None]
    if method == "predict":
        responses = np.array([(probabilities * weights).argmax(axis=1) for weights in choices])
    elif method == "decision_function" and n_classes == 2:
        responses = responses[:, :, 1]
    mean_scores = _compute_mean_scores(out_of_fold, scorer, method, responses)
    best = int(np.argmax(mean_scores))
    ensemble = EnsembleClassifier((), calibration.weights, calibration.intercepts, choices[best])
    return ensemble, influences / influences.sum(), float(mean_scores[best])


def _average_regressors(
    out_of_fold: OutOfFoldResponses, scorer: Any
) -> tuple[EnsembleRegressor, np.ndarray, float]:
    """Select members greedily, with replacement (Caruana et al., 2004)."""
    predictions = out_of_fold.responses
    counts = np.zeros(len(predictions))
    best_score, weights = -math.inf, np.eye(len(predictions))[0]
    for step in range(1, _GREEDY_STEP_COUNT + 1):
        means = (counts @ predictions + predictions) / step
        scores = _compute_mean_scores(out_of_fold, scorer, "predict", means)
        counts[np.argmax(scores)] += 1
        if scores.max() > best_score:
            best_score, weights = float(scores.max()), counts / step
    return EnsembleRegressor((), weights[weights > 0]), weights, best_score


def _compute_mean_scores(
    out_of_fold: OutOfFoldResponses, scorer: Any, method: str, responses: np.ndarray
) -> np.ndarray:
    """Score each row of `responses` as a trial is scored: by the mean over the folds."""
    is_classifier = out_of_fold.responses.ndim == 3
    classes = np.arange(out_of_fold.responses.shape[2]) if is_classifier else None
    offsets = out_of_fold.fold_ends[:-1]
    folds = zip(np.split(responses, offsets, axis=1), np.split(out_of_fold.y, offsets), strict=True)
    scores = [score_responses(scorer, method, r, EncodedTargets(y, classes), {}) for r, y in folds]
    return np.mean(scores, axis=0)
