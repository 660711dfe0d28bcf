"""L2-penalized logistic regression for every penalty, with shared passes over the samples."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np
from scipy.special import expit, softmax

from hpopt.models.validation import is_class_weight
from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError, Fold, SweepOutputs
from hpopt.sweeps.declarative import (
    DeclarativeSweep,
    EstimatorSpec,
    Rule,
    is_boolean,
    is_non_negative,
    is_positive,
    is_seed,
    make_choice_rule,
    make_optional_rule,
)
from hpopt.sweeps.linear_inputs import (
    check_magnitude,
    check_precision,
    compute_class_responses,
    compute_loss_weights,
    encode_targets,
)
from hpopt.trials import Params
from hpopt.utils.validation import is_integer, is_real

# Lazy because they import Numba.
lazy from hpopt.solvers.jit import notify_on_compile
lazy from hpopt.solvers.linear.lbfgs import solve_logistic_regressions
lazy from hpopt.solvers.linear.logistic_loss import LogisticData

MAX_RELATIVE_CHANGE = 1e-7
"""Of the decision values, when the training samples are reversed."""
MAX_CHANGED_FRACTION = 0.01
"""Of the predicted classes, likewise. Over the folds, most of their effects on a score cancel."""
MAX_CURVATURE = 1e7
"""Of the mean loss along one coefficient. Far above it, SciPy's L-BFGS-B loses precision."""
_MAX_BATCH_COEFFICIENTS = 2**18
"""Over all the models that advance together. The solver stores about 30 numbers for each."""
_SPECIAL_C_VALUES = "deprecated", math.inf


class LogisticSweep(DeclarativeSweep):
    estimators: ClassVar = {
        "LogisticRegression": EstimatorSpec(
            "sklearn.linear_model", ("predict", "decision_function", "predict_proba")
        )
    }
    rules: ClassVar[dict[str, Rule]] = {
        "C": lambda value: (
            is_positive(value) or (isinstance(value, str | float) and value in _SPECIAL_C_VALUES)
        ),
        "alpha": is_non_negative,
        "class_weight": is_class_weight,
        "dual": make_choice_rule("deprecated"),
        "fit_intercept": is_boolean,
        "intercept_scaling": make_choice_rule("deprecated"),
        "l1_ratio": partial(is_real, low=0, high=0),
        "max_iter": partial(is_integer, low=1, high=2**62),
        "random_state": make_optional_rule(is_seed),
        "solver": make_choice_rule("auto", "lbfgs"),
        "tol": is_non_negative,
        "verbose": partial(is_integer, low=0, high=0),
        "warm_start": is_boolean,
    }
    varying_parameters = frozenset({"C", "alpha"})

    def supports_params(self, params: Params) -> bool:
        return super().supports_params(params) and (params["alpha"] == 1 or not _has_c(params))

    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> SweepOutputs:
        problem = fold.get_or_compute(
            self.make_group_key(group[0]),
            2 * fold.X_train.nbytes + 16 * len(fold.y_train) * len(fold.classes),
            partial(_LogisticProblem, fold, group[0]),
        )
        alphas = np.array([1 / p["C"] if _has_c(p) else p["alpha"] for p in group], float)
        outputs = problem.compute_reproducible_outputs(alphas, fold, set(methods) != {"predict"})
        responses = compute_class_responses(outputs)
        if "predict_proba" in methods:
            responses["predict_proba"] = _compute_probabilities(outputs)
        return [
            CandidateOutput({method: responses[method][index] for method in methods})
            if is_solved
            else FastPathUnsupportedError("L-BFGS does not converge to a reproducible model")
            for index, is_solved in enumerate(np.isfinite(outputs).all(axis=(1, 2)))
        ]

    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        n_coefficients = min(_MAX_BATCH_COEFFICIENTS, 10 * n_features * len(group))
        return 8 * (n_samples * (3 * n_features + 4 * len(group)) + 30 * n_coefficients)

    def warm_up(self, on_compile: Callable[[], None]) -> None:
        params = {"alpha": 1, "class_weight": None, "fit_intercept": True, "max_iter": 2, "tol": 1}
        with notify_on_compile(on_compile):
            self.fit(object, [params], Fold(np.eye(2), np.arange(2), np.eye(2)), ["predict"])


def _has_c(params: Params) -> bool:
    """Return whether the penalty is given as C, the deprecated inverse of alpha."""
    return params.get("C", "deprecated") != "deprecated"


class _LogisticProblem:
    """One fold, with the parameters of one group."""

    def __init__(self, fold: Fold, params: Params) -> None:
        check_precision(fold)
        check_magnitude(fold.X_train, fold.X_test)
        weights = compute_loss_weights(fold, params["class_weight"])
        self._total_weight = weights.sum()
        self._curvature = (weights @ fold.X_train**2).max() / 4
        self._tol, self._max_iter = float(params["tol"]), int(params["max_iter"])
        X, self._X_test = fold.X_train, fold.X_test
        if params["fit_intercept"]:
            X, self._X_test = (np.column_stack([A, np.ones(len(A))]) for A in (X, fold.X_test))
        indicators = (encode_targets(fold).T + 1) / 2
        self._data, self._reversed_data = (
            LogisticData(
                X[::order].copy(),
                fold.X_train.shape[1],
                indicators[:, ::order].copy(),
                weights[::order] / self._total_weight,
                bool((weights != weights[0]).any()),
            )
            for order in (1, -1)
        )

    def compute_reproducible_outputs(
        self, alphas: np.ndarray, fold: Fold, needs_values: bool
    ) -> np.ndarray:
        """Return decision values of shape (n_alphas, n_test, n_outputs), or NaN to decline.

        L-BFGS amplifies rounding errors. After many iterations on an ill-conditioned problem, they
        decide where it stops, in scikit-learn too. A second run on the reversed samples measures
        their effect on the decision values if `needs_values`, or else on the predicted classes.
        """
        outputs, iteration_counts = self._compute_outputs(self._data, alphas, fold)

        def discard_sensitive_outputs(indices: np.ndarray) -> bool:
            repeated, _ = self._compute_outputs(self._reversed_data, alphas[indices], fold)
            is_sensitive = ~_compare_outputs(outputs[indices], repeated, needs_values)
            outputs[indices[is_sensitive]] = np.nan
            return bool(is_sensitive.any())

        # If the worst conditioned problem and the longest run are reproducible, so are the others.
        converged = np.flatnonzero(iteration_counts < self._max_iter)
        if len(converged):
            worst = converged[[alphas[converged].argmin(), iteration_counts[converged].argmax()]]
            if discard_sensitive_outputs(np.unique(worst)):
                discard_sensitive_outputs(np.setdiff1d(converged, worst))
        return outputs

    def _compute_outputs(
        self, data: LogisticData, alphas: np.ndarray, fold: Fold
    ) -> tuple[np.ndarray, np.ndarray]:
        n_outputs, n_columns = len(data.indicators), data.X.shape[1]
        outputs = np.empty((len(alphas), n_outputs, len(self._X_test)))
        iteration_counts = np.empty(len(alphas), int)
        batch_size = max(1, _MAX_BATCH_COEFFICIENTS // (n_outputs * n_columns))
        for start in range(0, len(alphas), batch_size):
            batch = slice(start, start + batch_size)
            penalties = alphas[batch] / self._total_weight
            points, iteration_counts[batch] = solve_logistic_regressions(
                data, penalties, self._tol, self._max_iter, fold.cancel_flag
            )
            fold.raise_if_cancelled()
            products = points.reshape(-1, n_columns) @ self._X_test.T
            outputs[batch] = products.reshape(len(points), n_outputs, -1)
        is_too_curved = alphas + self._curvature > MAX_CURVATURE * self._total_weight
        iteration_counts[is_too_curved] = self._max_iter
        outputs[iteration_counts == self._max_iter] = np.nan
        return outputs.mT, iteration_counts


def _compare_outputs(first: np.ndarray, second: np.ndarray, needs_values: bool) -> np.ndarray:
    """Return for each model whether two runs agree. `second` is NaN where it did not converge."""
    changes = np.abs(second - first).max(axis=(1, 2))
    if needs_values:
        return changes <= MAX_RELATIVE_CHANGE * np.abs(first).max(axis=(1, 2), initial=1)
    classes = [compute_class_responses(outputs)["predict"] for outputs in (first, second)]
    changed_counts = np.not_equal(*classes).sum(axis=1)
    return np.isfinite(changes) & (changed_counts <= MAX_CHANGED_FRACTION * first.shape[1])


def _compute_probabilities(outputs: np.ndarray) -> np.ndarray:
    if outputs.shape[2] > 1:
        return softmax(outputs, axis=2)
    probabilities = expit(outputs)
    return np.concatenate([1 - probabilities, probabilities], axis=2)
