"""Ridge and kernel ridge regression for every alpha, from one tridiagonal reduction."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import pairwise

from hpopt.models.validation import is_class_weight
from hpopt.solvers.linear.shifted import TridiagonalForm, solve_cholesky
from hpopt.sweeps.base import CandidateOutput, FastPathUnsupportedError, Fold, SweepOutputs
from hpopt.sweeps.declarative import (
    DeclarativeSweep,
    EstimatorSpec,
    Rule,
    is_boolean,
    is_non_negative,
    is_positive,
    is_positive_integer,
    is_seed,
    make_choice_rule,
    make_optional_rule,
)
from hpopt.sweeps.linear_inputs import (
    center_problem,
    check_magnitude,
    check_precision,
    compute_class_responses,
    compute_loss_weights,
    encode_targets,
)
from hpopt.trials import Params
from hpopt.utils.validation import is_real

MAX_SYSTEM_SIZE = 10_000
"""A larger factorization takes too long for a thread, which cannot be interrupted."""
_SIZE_PER_ALPHA = 400
"""The reduction is memory-bound, so it needs size / 400 alphas to outrun Cholesky factors."""
_CLASSIFIER_METHODS = "predict", "decision_function"


class _RidgeSystem(NamedTuple):
    """The outputs are `test_matrix @ solve(matrix + alpha I, rhs) + offset`."""

    matrix: np.ndarray
    rhs: np.ndarray
    test_matrix: np.ndarray
    offset: np.ndarray


class _BaseRidgeSweep(DeclarativeSweep):
    varying_parameters = frozenset({"alpha"})

    @abstractmethod
    def get_system_size(self, n_samples: int, n_features: int) -> int: ...

    @abstractmethod
    def build_system(self, fold: Fold, params: Params, targets: np.ndarray) -> _RidgeSystem: ...

    def fit(
        self, estimator_class: type, group: Sequence[Params], fold: Fold, methods: Sequence[str]
    ) -> SweepOutputs:
        size = self.get_system_size(*fold.X_train.shape)
        if size > MAX_SYSTEM_SIZE:
            raise FastPathUnsupportedError(f"the system size {size} exceeds {MAX_SYSTEM_SIZE}")
        is_classifier = issubclass(estimator_class, ClassifierMixin)

        def build_system() -> _RidgeSystem:
            targets = encode_targets(fold) if is_classifier else fold.y_train[:, None].astype(float)
            return self.build_system(fold, group[0], targets)

        key = self.make_group_key(group[0])
        system = fold.get_or_compute(key, 8 * size * (size + len(fold.X_test)), build_system)
        solutions = _solve_system(fold, key, system, np.array([p["alpha"] for p in group], float))
        outputs = solutions.reshape(-1, size) @ system.test_matrix.T
        outputs = outputs.reshape(*solutions.shape[:2], -1).mT + system.offset
        responses = {"predict": outputs[:, :, 0]}
        if is_classifier:
            responses = compute_class_responses(outputs)
        return [
            CandidateOutput({method: responses[method][index] for method in methods})
            if is_solved
            else FastPathUnsupportedError("the system is singular for this alpha")
            for index, is_solved in enumerate(np.isfinite(solutions).all(axis=(1, 2)))
        ]

    def estimate_min_memory(self, group: Sequence[Params], n_samples: int, n_features: int) -> int:
        size = self.get_system_size(n_samples, n_features)
        return 8 * n_samples * (4 * size + 2 * n_features + len(group))


def _solve_system(
    fold: Fold, key: Hashable, system: _RidgeSystem, alphas: np.ndarray
) -> np.ndarray:
    """Return solutions of shape (n_alphas, n_targets, size), with NaN for a singular system."""
    size, n_targets = system.rhs.shape
    solutions = np.empty((len(alphas), n_targets, size))
    is_solved = np.zeros(len(alphas), bool)
    if len(alphas) * _SIZE_PER_ALPHA >= size:
        form = fold.get_or_compute(
            (key, "tridiagonal"),
            system.matrix.nbytes,
            lambda: TridiagonalForm(system.matrix.copy(), system.rhs),
        )
        is_solved = form.is_accurate(alphas)
        solutions[is_solved] = form.solve_systems(alphas[is_solved])
    for index in np.flatnonzero(~is_solved):
        fold.raise_if_cancelled()
        solutions[index] = solve_cholesky(system.matrix, system.rhs, alphas[index])
    return solutions


class RidgeSweep(_BaseRidgeSweep):
    estimators: ClassVar = {
        "Ridge": EstimatorSpec("sklearn.linear_model"),
        "RidgeClassifier": EstimatorSpec("sklearn.linear_model", _CLASSIFIER_METHODS),
    }
    rules: ClassVar[dict[str, Rule]] = {
        "alpha": is_non_negative,
        "class_weight": is_class_weight,
        "copy_X": is_boolean,
        "fit_intercept": is_boolean,
        "max_iter": make_optional_rule(is_positive_integer),
        "positive": make_choice_rule(False),
        "random_state": make_optional_rule(is_seed),
        "solver": make_choice_rule("auto", "cholesky", "svd"),  # the others stop at `tol`
        "tol": is_non_negative,
    }

    def get_system_size(self, n_samples: int, n_features: int) -> int:
        return min(n_samples, n_features)

    def build_system(self, fold: Fold, params: Params, targets: np.ndarray) -> _RidgeSystem:
        weights = compute_loss_weights(fold, params.get("class_weight"), balance_counts=True)
        X, y, X_test, y_offset = center_problem(fold, targets, weights, params["fit_intercept"])
        if X.shape[1] > len(X):
            return _RidgeSystem(X @ X.T, y, X_test @ X.T, y_offset)
        return _RidgeSystem(X.T @ X, X.T @ y, X_test, y_offset)


class KernelRidgeSweep(_BaseRidgeSweep):
    has_superlinear_cost = True
    estimators: ClassVar = {
        "KernelRidge": EstimatorSpec("sklearn.kernel_ridge"),
        "KernelRidgeClassifier": EstimatorSpec("hpopt.models.kernel_ridge", _CLASSIFIER_METHODS),
    }
    # These values make the kernel positive semidefinite.
    rules: ClassVar[dict[str, Rule]] = {
        "alpha": is_non_negative,
        "class_weight": is_class_weight,
        "coef0": is_non_negative,
        "degree": lambda value: is_real(value, 1) and value == int(value),
        "gamma": make_optional_rule(is_positive),
        "kernel": make_choice_rule("rbf", "laplacian", "linear", "poly", "polynomial", "cosine"),
        "kernel_params": make_choice_rule(None),
    }

    def supports_params(self, params: Params) -> bool:
        # KernelRidgeClassifier, which has class_weight, accepts only the spelling "poly".
        return super().supports_params(params) and not (
            params["kernel"] == "polynomial" and "class_weight" in params
        )

    def get_system_size(self, n_samples: int, n_features: int) -> int:
        return n_samples

    def build_system(self, fold: Fold, params: Params, targets: np.ndarray) -> _RidgeSystem:
        check_magnitude(fold.X_train, targets, fold.X_test)
        weights = compute_loss_weights(fold, params.get("class_weight"))
        offset = np.zeros(1)
        if "class_weight" in params:  # KernelRidgeClassifier centers y and converts X to float64
            offset = np.average(targets, axis=0, weights=weights)
        else:
            check_precision(fold)
        kernel = _compute_kernel(fold, params)
        check_magnitude(kernel)
        matrix, test_matrix = kernel[: len(targets)], kernel[len(targets) :]
        scale = np.sqrt(weights)[:, None]
        if (weights != 1).any():
            kernel *= scale.T
            matrix *= scale
        return _RidgeSystem(matrix, (targets - offset) * scale, test_matrix, offset)


def _compute_kernel(fold: Fold, params: Params) -> np.ndarray:
    """Return the kernel of the training and then the test samples, with the training samples."""
    name, X = params["kernel"], fold.X_train
    metric = {
        "rbf": lambda *arrays: pairwise.euclidean_distances(*arrays, squared=True),
        "laplacian": pairwise.manhattan_distances,
        "cosine": pairwise.cosine_similarity,
    }.get(name, pairwise.linear_kernel)
    values = fold.get_or_compute(
        ("pairwise", name),
        8 * len(X) * (len(X) + len(fold.X_test)),
        lambda: np.vstack([metric(X), metric(fold.X_test, X)]),
    )
    if name in ("linear", "cosine"):
        return values.copy()
    gamma = params["gamma"] or 1 / X.shape[1]
    with np.errstate(over="ignore"):
        if name in ("rbf", "laplacian"):
            kernel = values * -gamma
            return np.exp(kernel, out=kernel)
        return (values * gamma + params["coef0"]) ** params["degree"]
