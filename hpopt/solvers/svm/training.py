"""Train support vector machines for many candidates on one fold, within a memory limit."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from hpopt.solvers.svm.kernels import (
    RBF,
    UNDERFLOW_EXPONENT,
    KernelInput,
    fill_products,
    pack_panels,
)
from hpopt.solvers.svm.path import (
    CONVERGED,
    EQUALS_LIBSVM,
    ROUNDING_SENSITIVE,
    CandidatePath,
    Solutions,
    TrainingData,
    solve_path,
)
from hpopt.solvers.svm.reference import solve_reference_path
from hpopt.solvers.svm.simd import LANES, PANEL, allocate_aligned
from hpopt.solvers.svm.workspace import (
    allocate_kernel_cache,
    allocate_reference_state,
    allocate_workspace,
    compute_kernel_size,
    estimate_workspace_bytes,
)

_MIN_C = 1e-150
_MAX_C = 1e30
_MAX_TARGET = 1e12  # float32 SMO squares the gradient
_MIN_EXPONENT = -80.0  # keeps subnormal numbers, which are slow, out of float32 SMO
# With fewer features, computing a product costs less than reading or copying it in main memory.
_MIN_FEATURES_FOR_MIRRORING = 32
_MIN_FEATURES_FOR_STORING = {2**25: 0, 2**29: 13, math.inf: 48}
"""By an upper bound on the products' bytes. A fit on many samples needs only some of the rows."""
# Distances between candidates are on a log scale.
_KERNEL_CHANGE_DISTANCE = 0.5
_EPSILON_DISTANCE_PER_STD = 3.0
_MAX_WARM_START_DISTANCE = 100.0


class UnsupportedProblemError(Exception):
    """The solver cannot reproduce LIBSVM's result for this input."""


class Resources(NamedTuple):
    """What a job may use. Results do not depend on it."""

    memory_limit_bytes: int
    get_or_compute: Callable[[Hashable, int, Callable[[], Any]], Any]
    """A cache, called with a name, a size in bytes and a function that computes the value."""
    cancel_flag: np.ndarray

    @property
    def test_block_bytes(self) -> int:
        """The part of the limit that is reserved for the products of test samples."""
        return min(self.memory_limit_bytes // 8, 2**26)

    def raise_if_cancelled(self) -> None:
        if self.cancel_flag[0]:
            raise InterruptedError("The job was cancelled.")


class SortedSamples:
    """The training samples that have a positive weight, sorted by class.

    `y` holds integer class indices, or float regression targets.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray) -> None:
        self.is_regression = y.dtype.kind == "f"
        class_indices = np.zeros(len(y), np.intp) if self.is_regression else y
        selected = np.flatnonzero(weights > 0)
        class_sizes = np.bincount(class_indices[selected], minlength=class_indices.max() + 1)
        if not class_sizes.all():
            raise UnsupportedProblemError("sample_weight is 0 for every sample of a class.")
        if self.is_regression:
            class_sizes = np.append(class_sizes, 0)
        self.indices = selected[np.argsort(class_indices[selected], kind="stable")]
        self.X = X[self.indices]
        self.targets = y[self.indices].astype(np.float64)
        self.weights = weights[self.indices]
        self.class_sizes = class_sizes
        self.variables_per_sample = 2 if self.is_regression else 1  # in the reference solver
        self.class_starts = np.concatenate([[0], np.cumsum(class_sizes)])
        is_pair = ~np.tri(len(class_sizes), dtype=bool)
        self.pair_sizes = np.add.outer(class_sizes, class_sizes)[is_pair]
        self.max_pair_size = int(self.pair_sizes.max())
        self.panels = pack_panels(self.X)
        with np.errstate(over="ignore", invalid="ignore"):  # _check_precision rejects overflow
            self.squared_norms = np.vecdot(self.X, self.X)  # rounded by BLAS, as in LIBSVM
            centroid = self.X.mean(axis=0)
            total_variance = float(self.squared_norms.mean() - centroid @ centroid)
            self.mean_squared_distance = 2 * max(total_variance, 0.0)
            self.target_std = float(self.targets.std())
        self.max_squared_norm = float(self.squared_norms.max())


class Candidates(NamedTuple):
    """Parameters as in `SVC` and `SVR`. `C`, `gamma` and `epsilon` have shape (n_candidates,)."""

    C: np.ndarray
    gamma: np.ndarray
    degree: int = RBF
    coef0: float = 0.0
    tol: float = 1e-3
    shrinking: bool = True
    class_weights: np.ndarray | None = None
    epsilon: np.ndarray | None = None


@dataclass
class PathModel:
    """Trained candidates. All arrays are in the order of `path`, except for `candidates`."""

    samples: SortedSamples
    candidates: Candidates
    order: np.ndarray
    """The index in `candidates` of each element of `path`."""
    path: CandidatePath
    beta_scales: np.ndarray
    """The factor by which `path` divides each kernel, and so multiplies each solution."""
    data: TrainingData
    solutions: Solutions
    resources: Resources

    @property
    def converged(self) -> np.ndarray:
        return (self.solutions.status & CONVERGED).all(axis=0)

    @property
    def equals_libsvm(self) -> np.ndarray:
        """Whether each solution is known to be LIBSVM's, of shape (n_pairs, n_candidates)."""
        return (self.solutions.status & EQUALS_LIBSVM) > 0

    @property
    def is_rounding_sensitive(self) -> np.ndarray:
        """Whether a reference solution depends on the last bit of a kernel value or gradient."""
        return (self.solutions.status & ROUNDING_SENSITIVE).any(axis=0)

    def replace_with_reference_solutions(self, mask: np.ndarray, max_iter: int) -> None:
        """Recompute the solutions in `mask`, of shape (n_pairs, n_candidates), as LIBSVM would."""
        if not mask.any():
            return
        candidates, solutions = self.candidates, self.solutions
        n_variables = self.samples.max_pair_size * self.samples.variables_per_sample
        free_offset = int(solutions.spans.max())
        capacity = free_offset + int(self.samples.pair_sizes @ mask.sum(axis=1)) + 1
        if capacity > len(solutions.beta):
            self.solutions = solutions._replace(
                support=np.resize(solutions.support, capacity),
                beta=np.resize(solutions.beta, capacity),
            )
        unscaled_path = self.path._replace(
            C=candidates.C[self.order],
            gamma=candidates.gamma[self.order],
            coef0=np.full(len(self.order), candidates.coef0),
            min_exponent=UNDERFLOW_EXPONENT,
        )
        cancel_flag = self.resources.cancel_flag
        state = allocate_reference_state(n_variables, candidates.shrinking, max_iter, cancel_flag)
        arrays = (self.data, unscaled_path, state, self.solutions)
        solve_reference_path(arrays, mask, self.beta_scales, free_offset)
        self.resources.raise_if_cancelled()

    def get_libsvm_coefficients(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """Return element `index` of the path in LIBSVM's layout.

        Returns
        -------
        coefficients : ndarray of shape (n_classes - 1, n_samples)
            Over the sorted samples.
        intercepts : ndarray of shape (n_pairs,)
        """
        starts, solutions = self.samples.class_starts, self.solutions
        coefficients = np.zeros((self.data.n_classes - 1, starts[-1]))
        pairs = combinations(range(self.data.n_classes), 2)
        for (a, b), (start, end) in zip(pairs, solutions.spans[:, index], strict=True):
            pair_samples = np.r_[starts[a] : starts[a + 1], starts[b] : starts[b + 1]]
            support = pair_samples[solutions.support[start:end]]
            rows = np.where(support < starts[b], b - 1, a)
            coefficients[rows, support] = solutions.beta[start:end]
        return coefficients / self.beta_scales[index], solutions.intercepts[:, index].copy()


def train_path(samples: SortedSamples, candidates: Candidates, resources: Resources) -> PathModel:
    """Train every candidate. The kernel is RBF, or a polynomial with coef0 >= 0."""
    _check_precision(samples, candidates)
    path, order, beta_scales = _plan_path(samples, candidates)
    n_classes = len(samples.class_sizes)
    shape = (len(samples.pair_sizes), path.n_candidates)
    support_capacity = path.n_candidates * (n_classes - 1) * len(samples.X) + 1
    solutions = Solutions(
        spans=np.empty((*shape, 2), np.int64),
        support=np.empty(support_capacity, np.int32),
        beta=np.empty(support_capacity),
        intercepts=np.empty(shape),
        intercept_radii=np.empty(shape),
        status=np.empty(shape, np.uint8),
    )
    available_bytes = (
        resources.memory_limit_bytes
        - resources.test_block_bytes
        - estimate_workspace_bytes(samples.max_pair_size)
        - 24 * support_capacity
    )
    data = _build_training_data(samples, candidates, available_bytes, resources)
    workspace = allocate_workspace(samples.max_pair_size, resources.cancel_flag)
    solve_path((data, path, workspace, solutions))
    resources.raise_if_cancelled()
    return PathModel(samples, candidates, order, path, beta_scales, data, solutions, resources)


def estimate_min_memory(n_samples: int, n_features: int, n_candidates: int) -> int:
    bytes_per_sample = 32 * n_features + 160 * n_candidates + 4096
    return estimate_workspace_bytes(n_samples) + n_samples * bytes_per_sample


def _check_precision(samples: SortedSamples, candidates: Candidates) -> None:
    """Reject input on which LIBSVM loses precision, since its model is the one returned."""
    norm = samples.max_squared_norm
    product = float(candidates.gamma.max()) * norm
    if norm > 1e36 or 0 < norm < 1e-20:
        raise UnsupportedProblemError(
            f"The max squared norm of X, {norm:.2g}, is outside the range of a float32 kernel."
        )
    epsilon = 0.0 if candidates.epsilon is None else candidates.epsilon.max()
    if np.abs(samples.targets).max() + epsilon > _MAX_TARGET:
        raise UnsupportedProblemError(f"abs(y) + epsilon exceeds {_MAX_TARGET:g}. Scale y.")
    # LIBSVM computes a squared distance as a difference of squared norms.
    if candidates.degree == RBF and product > 2.0**32:
        raise UnsupportedProblemError(
            f"gamma * max squared norm = {product:.2g} exceeds 2**32, the limit for a float32 "
            "kernel. Scale X or reduce gamma."
        )
    if candidates.degree * math.log2(max(product + candidates.coef0, 1)) >= 128:
        raise UnsupportedProblemError(
            f"The kernel of degree={candidates.degree} overflows float32. Scale X or reduce gamma."
        )


def _plan_path(
    samples: SortedSamples, candidates: Candidates
) -> tuple[CandidatePath, np.ndarray, np.ndarray]:
    """Order the candidates and choose their warm starts. Return the path, order and beta scales."""
    gamma, degree = candidates.gamma, candidates.degree
    coef0 = np.zeros(len(gamma))
    if degree == RBF:
        beta_scales = np.ones(len(gamma))
        scaled_gamma = gamma * samples.mean_squared_distance
        kernel_shape = np.log1p(scaled_gamma)
        kernel_range = scaled_gamma / (1 + scaled_gamma)
    else:
        # Scale the kernel to at most 1, and C inversely. Without coef0, all kernels become equal.
        norm = 2.0 ** math.frexp(samples.max_squared_norm)[1]
        if candidates.coef0:
            scale = np.exp2(np.ceil(np.log2(gamma * norm + candidates.coef0)))
            gamma, coef0 = gamma / scale, candidates.coef0 / scale
        else:
            scale = gamma * norm
            gamma = np.full(len(gamma), 1 / norm)
        beta_scales = scale**degree
        kernel_range = gamma * norm
        kernel_shape = kernel_range * degree
    C = np.clip(candidates.C * beta_scales, _MIN_C, _MAX_C)
    epsilon = np.zeros(len(C)) if candidates.epsilon is None else candidates.epsilon
    order = np.lexsort((-epsilon, C, -coef0, gamma))
    C, gamma, coef0, epsilon = C[order], gamma[order], coef0[order], epsilon[order]
    kernel_shape = kernel_shape[order]
    # At small gamma, the solution depends mainly on C times the range of the kernel values.
    log_effective_c = np.log(C) + np.log(kernel_range[order] + 1e-100)
    distances = abs(kernel_shape - kernel_shape[:, None])
    distances += abs(log_effective_c - log_effective_c[:, None])
    distances += _KERNEL_CHANGE_DISTANCE * (gamma != gamma[:, None])
    distances += (
        _EPSILON_DISTANCE_PER_STD * abs(epsilon - epsilon[:, None]) / (samples.target_std or 1)
    )
    distances[~np.tri(len(C), k=-1, dtype=bool)] = np.inf
    has_warm_start = distances.min(axis=1) < _MAX_WARM_START_DISTANCE
    warm_start_index = np.where(has_warm_start, distances.argmin(axis=1), -1)
    path = CandidatePath(
        C, gamma, coef0, epsilon, warm_start_index, len(C), degree, candidates.tol, _MIN_EXPONENT
    )
    return path, order, beta_scales[order]


def _build_training_data(
    samples: SortedSamples, candidates: Candidates, available_bytes: int, resources: Resources
) -> TrainingData:
    n_samples, n_features = samples.X.shape
    is_rbf = candidates.degree == RBF
    stride = (len(samples.panels) + 1) * PANEL

    def compute_products() -> np.ndarray:
        products = allocate_aligned((n_samples, stride // PANEL, PANEL))
        products[:, -1] = 0
        is_symmetric = n_features >= _MIN_FEATURES_FOR_MIRRORING
        fill_products(
            samples.X, samples.panels, is_rbf, is_symmetric, products, resources.cancel_flag
        )
        resources.raise_if_cancelled()
        return products.ravel()

    products_bytes = 8 * n_samples * stride
    is_worth_storing = any(
        products_bytes < max_bytes and n_features >= min_features
        for max_bytes, min_features in _MIN_FEATURES_FOR_STORING.items()
    )
    kernel_bytes = 4 * compute_kernel_size(samples.max_pair_size)
    if is_worth_storing and products_bytes + kernel_bytes <= available_bytes:
        products = resources.get_or_compute(("products", is_rbf), products_bytes, compute_products)
    else:
        products = np.zeros(stride)
        stride = 0
    self_products = np.zeros(n_samples + LANES)
    if not is_rbf:
        self_products[:n_samples] = samples.squared_norms
    class_weights = candidates.class_weights
    if class_weights is None:
        class_weights = np.ones(len(samples.class_sizes))
    return TrainingData(
        samples=KernelInput(samples.X, samples.panels, n_features, products, stride),
        is_regression=samples.is_regression,
        n_classes=len(samples.class_sizes),
        class_starts=samples.class_starts,
        targets=samples.targets,
        sample_weights=samples.weights,
        class_weights=np.repeat(class_weights, samples.class_sizes),
        self_products=self_products,
        cache=allocate_kernel_cache(
            samples.max_pair_size,
            samples.max_pair_size * samples.variables_per_sample,
            available_bytes,
        ),
    )
