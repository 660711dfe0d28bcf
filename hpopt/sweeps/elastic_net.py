"""The lasso and the elastic net for every alpha and l1_ratio, from one Gram matrix."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from hpopt.sweeps.base import CandidateOutput, Fold, SweepOutputs
from hpopt.sweeps.declarative import (
    DeclarativeSweep,
    EstimatorSpec,
    Rule,
    is_boolean,
    is_positive,
    is_seed,
    make_choice_rule,
    make_optional_rule,
)
from hpopt.sweeps.linear_inputs import center_problem, compute_loss_weights
from hpopt.trials import Params
from hpopt.utils.validation import is_integer, is_real

# Lazy because they import Numba.
lazy from hpopt.solvers.jit import notify_on_compile
lazy from hpopt.solvers.linear import coordinate_descent


class ElasticNetSweep(DeclarativeSweep):
    estimators: ClassVar = {
        "ElasticNet": EstimatorSpec("sklearn.linear_model"),
        "Lasso": EstimatorSpec("sklearn.linear_model"),
    }
    rules: ClassVar[dict[str, Rule]] = {
        "alpha": is_positive,
        "copy_X": is_boolean,
        "fit_intercept": is_boolean,
        "l1_ratio": partial(is_real, low=0, high=1),
        "max_iter": partial(is_integer, low=1, high=2**32 - 1),
        "positive": is_boolean,
        "precompute": is_boolean,
        "random_state": make_optional_rule(is_seed),
        "selection": make_choice_rule("cyclic"),
        "tol": partial(is_real, low=1e-12),  # rounding decides whether a smaller one is reached
        "warm_start": is_boolean,
    }
    varying_parameters = frozenset({"alpha", "l1_ratio"})

    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> SweepOutputs:
        params, n_train = group[0], len(fold.y_train)

        def prepare_data() -> tuple[coordinate_descent.LeastSquaresData, np.ndarray, np.ndarray]:
            weights = compute_loss_weights(fold)
            weights = weights * (n_train / weights.sum())
            targets = fold.y_train[:, None].astype(float)
            X, y, X_test, y_offset = center_problem(fold, targets, weights, params["fit_intercept"])
            return coordinate_descent.prepare_data(X, y.ravel()), X_test, y_offset

        size_bytes = 2 * fold.X_train.nbytes + fold.X_test.nbytes
        data, X_test, y_offset = fold.get_or_compute(
            bool(params["fit_intercept"]), size_bytes, prepare_data
        )
        alphas = np.array([candidate["alpha"] for candidate in group], float)
        l1_ratios = np.array([candidate.get("l1_ratio", 1) for candidate in group], float)
        coefficients, converged = coordinate_descent.solve_elastic_nets(
            data,
            alphas * l1_ratios * n_train,
            alphas * (1 - l1_ratios) * n_train,
            float(params["tol"]),
            int(params["max_iter"]),
            bool(params["positive"]),
            fold.cancel_flag,
        )
        fold.raise_if_cancelled()
        # Coordinate descent does not amplify rounding errors, so unconverged fits match too.
        predictions = coefficients @ X_test.T + y_offset
        return [
            CandidateOutput({"predict": prediction}, is_converged)
            for prediction, is_converged in zip(predictions, converged.tolist(), strict=True)
        ]

    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        return 8 * (4 * n_samples * n_features + len(group) * (n_samples + n_features))

    def warm_up(self, on_compile: Callable[[], None]) -> None:
        params = {"alpha": 1, "fit_intercept": True, "max_iter": 1, "positive": False, "tol": 1}
        with notify_on_compile(on_compile):
            self.fit(object, [params], Fold(np.eye(2), np.arange(2), np.eye(2)), ["predict"])
