"""Train a group of `SVC` or `SVR` candidates with hpopt's solver, to predict as LIBSVM would."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from sklearn.svm import SVC

from hpopt.solvers.svm.kernels import RBF
from hpopt.solvers.svm.path import EQUALS_LIBSVM
from hpopt.solvers.svm.prediction import PathPredictions
from hpopt.solvers.svm.training import (
    Candidates,
    PathModel,
    Resources,
    SortedSamples,
    UnsupportedProblemError,
    train_path,
)
from hpopt.sweeps.base import FastPathUnsupportedError, Fold
from hpopt.sweeps.fitting import LIBSVM_MAX_ITER
from hpopt.sweeps.svm_params import resolve_class_weights, resolve_gammas
from hpopt.trials import Params

_WIDE_INTERCEPT_RADIUS = 0.05
"""A wider interval of optimal intercepts nearly always matters, so it is resolved in training."""
_MIN_EXACT_INTERCEPT_RADIUS = 0.25
_MARGINAL_ITERATIONS_PER_SAMPLE = 10
"""LIBSVM stops early on an undetermined problem. If it needs more, a marginal case is chance."""
_MAX_NORM_TO_DISTANCE_RATIO = 100
"""Above this ratio of squares, cancellation changes the float32 rounding of LIBSVM's RBF kernel."""


def train_group(group: Sequence[Params], fold: Fold) -> PathModel:
    """Train candidates that have the same group key and a positive semidefinite kernel."""
    params, X = group[0], fold.X_train
    is_regression = "epsilon" in params
    y = np.asarray(fold.y_train, np.float64) if is_regression else fold.class_indices
    weights = fold.fit_params.get("sample_weight", np.ones(len(X)))
    candidates = Candidates(
        C=np.array([candidate["C"] for candidate in group], float),
        gamma=resolve_gammas(group, fold),
        degree={"rbf": RBF, "linear": 1, "poly": int(params["degree"])}[params["kernel"]],
        coef0=float(params["coef0"]) if params["kernel"] == "poly" else 0.0,
        tol=float(params["tol"]),
        shrinking=bool(params["shrinking"]),
        class_weights=resolve_class_weights(params.get("class_weight"), fold),
        epsilon=np.array([candidate.get("epsilon", 0) for candidate in group], float),
    )
    resources = Resources(fold.memory_limit_bytes, fold.get_or_compute, fold.cancel_flag)
    try:
        samples = fold.get_or_compute(
            ("svm samples", is_regression), 2 * X.nbytes, lambda: SortedSamples(X, y, weights)
        )
        model = train_path(samples, candidates, resources)
    except UnsupportedProblemError as error:
        raise FastPathUnsupportedError(str(error)) from error
    has_wide_interval = model.solutions.intercept_radii > _WIDE_INTERCEPT_RADIUS
    if has_wide_interval.any():
        is_exact = find_exact_solutions(model)
        model.solutions.status[is_exact] |= EQUALS_LIBSVM
        model.replace_with_reference_solutions(has_wide_interval & ~is_exact, LIBSVM_MAX_ITER)
    return model


def reconcile_with_libsvm(model: PathModel, predictions: PathPredictions) -> np.ndarray:
    """Replace each solution that `tol` does not determine by LIBSVM's, and update `predictions`.

    Returns
    -------
    is_reproduced : ndarray of bool, shape (n_candidates,)
        In the order of `model.path`. LIBSVM itself must fit a candidate for which it is False.
    """
    is_reproduced = predictions.is_finite
    is_undetermined, is_marginal = predictions.find_undetermined_solutions()
    is_undetermined &= is_reproduced
    samples = model.samples
    if is_undetermined.any():
        marginal_max_iter = _MARGINAL_ITERATIONS_PER_SAMPLE * samples.max_pair_size
        model.replace_with_reference_solutions(is_undetermined & is_marginal, marginal_max_iter)
        model.replace_with_reference_solutions(is_undetermined & ~is_marginal, LIBSVM_MAX_ITER)
        predictions.update_candidates(np.flatnonzero(is_undetermined.any(axis=0)))
    has_cancellation = model.path.degree == RBF and (
        samples.max_squared_norm > _MAX_NORM_TO_DISTANCE_RATIO * samples.mean_squared_distance
    )
    if has_cancellation or not has_libsvm_rounding():
        is_reproduced &= ~model.is_rounding_sensitive
    return is_reproduced


def find_exact_solutions(model: PathModel) -> np.ndarray:
    """Return a mask of shape (n_pairs, n_candidates): solutions that equal LIBSVM's.

    Suppose that every alpha of a pair is at the same upper bound, and that the intercept's interval
    is much wider than that bound times the largest curvature. Each SMO step then moves two alphas
    from 0 to the bound, so none is left just inside it, and LIBSVM also returns the midpoint.
    """
    samples, solutions, path = model.samples, model.solutions, model.path
    weights = model.data.sample_weights * model.data.class_weights
    if path.degree != RBF or samples.is_regression or weights.min() < weights.max():
        return np.zeros(solutions.intercepts.shape, bool)
    max_curvature = -2 * np.expm1(-4 * path.gamma * samples.max_squared_norm)
    min_radius = np.maximum(path.C * weights[0] * max_curvature, _MIN_EXACT_INTERCEPT_RADIUS)
    return (
        (solutions.spans[:, :, 1] - solutions.spans[:, :, 0] == samples.pair_sizes[:, None])
        & (solutions.intercept_radii > min_radius)
        # Otherwise the sign of the decision values may be that of the intercept's rounding error.
        & (abs(solutions.intercepts) > 1e-10)
    )


@cache
def has_libsvm_rounding() -> bool:
    """Return whether the reference solver equals the installed LIBSVM to the bit on one problem.

    It does not if LIBSVM's compiler fused multiplications with additions, or if LIBSVM has changed.
    """
    X = np.random.default_rng(0).normal(size=(24, 2))
    y = np.arange(24) % 2
    svc = SVC(C=30.0, gamma=0.5, random_state=0).fit(X, y)
    model = train_group([svc.get_params()], Fold(X, y, X))
    model.replace_with_reference_solutions(np.ones((1, 1), bool), LIBSVM_MAX_ITER)
    coefficients = model.get_libsvm_coefficients(0)[0][0]
    return np.array_equal(coefficients[coefficients != 0], -svc.dual_coef_[0])
