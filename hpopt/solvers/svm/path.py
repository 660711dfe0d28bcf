"""Solve every pair of classes for a sequence of candidates, with warm starts."""

from typing import NamedTuple

from hpopt.solvers.svm.dual import DualState, Workspace, solve_dual, update_gradient
from hpopt.solvers.svm.kernels import (
    Kernel,
    KernelCache,
    KernelInput,
    apply_kernel_to_pair,
    clear_cache,
    get_sample_index,
)
from hpopt.solvers.svm.linking import jit_entry_point, jit_helper
from hpopt.solvers.svm.simd import (
    LANES,
    Pointer,
    offset_pointer,
    pad_length,
    to_pointers,
)
from hpopt.solvers.svm.smo import MASK_PENALTY

CONVERGED = 1
USED_NEWTON = 2
ROUNDING_SENSITIVE = 4
EQUALS_LIBSVM = 8


class CandidatePath(NamedTuple):
    """The candidates in solving order, in which those with the same kernel are adjacent."""

    C: Pointer
    gamma: Pointer
    coef0: Pointer
    epsilon: Pointer
    warm_start_index: Pointer
    """The earlier candidate to start from, or -1."""
    n_candidates: int
    degree: int
    tol: float
    min_exponent: float


class TrainingData(NamedTuple):
    samples: KernelInput
    is_regression: bool
    """Regression is one pair of classes, of which the second is empty."""
    n_classes: int
    class_starts: Pointer
    targets: Pointer
    sample_weights: Pointer
    class_weights: Pointer
    """The weight of each sample's class."""
    self_products: Pointer
    """The product of each sample with itself."""
    cache: KernelCache


class Solutions(NamedTuple):
    """Sparse solutions. Consecutive equal solutions, as at large C, share one span."""

    spans: Pointer
    """Shape (n_pairs, n_candidates, 2): the range of each solution in `support` and `beta`."""
    support: Pointer
    """Indices among the variables of the pair."""
    beta: Pointer
    intercepts: Pointer
    """Shape (n_pairs, n_candidates), like the fields below."""
    intercept_radii: Pointer
    status: Pointer
    """The bit flags `CONVERGED`, `USED_NEWTON`, `ROUNDING_SENSITIVE` and `EQUALS_LIBSVM`."""


@jit_helper
def make_kernel(data: TrainingData, path: CandidatePath, a: int, b: int, candidate: int) -> Kernel:
    """Return the kernel of `candidate` on the positive class `a` and the negative class `b`."""
    starts = data.class_starts
    n_positive = starts[a + 1] - starts[a]
    n_variables = n_positive + starts[b + 1] - starts[b]
    gamma, coef0 = path.gamma[candidate], path.coef0[candidate]
    return Kernel(
        data.samples, starts[a], n_positive, starts[b], n_variables,
        gamma, coef0, path.degree, path.min_exponent, data.cache,
    )  # fmt: skip


@jit_helper
def has_same_kernel(path: CandidatePath, candidate: int, other: int) -> bool:
    """Return whether two candidates have the same kernel. `other` may be -1, for none."""
    return (
        other >= 0
        and path.gamma[candidate] == path.gamma[other]
        and path.coef0[candidate] == path.coef0[other]
    )


@jit_helper
def compute_linear_term(data: TrainingData, sample: int, y: float, epsilon: float) -> float:
    return data.targets[sample] - y * epsilon if data.is_regression else y


@jit_helper
def _load_solution(
    kernel: Kernel, dual: DualState, support: Pointer, beta: Pointer, count: int
) -> None:
    for t in range(pad_length(kernel.n_variables) + LANES):
        dual.beta[t] = dual.linear_term[t] = dual.gradient[t] = 0.0
        dual.lower[t] = dual.upper[t] = 0.0
    for t in range(count):
        dual.beta[support[t]] = beta[t]
    update_gradient(kernel, dual, support, beta, count)


@jit_helper
def _adapt_solution(
    kernel: Kernel,
    dual: DualState,
    data: TrainingData,
    path: CandidatePath,
    candidate: int,
    source: int,
) -> None:
    """Set up the problem of `candidate`, and scale the beta of `source` to suit it."""
    C, source_C = path.C[candidate], path.C[max(source, 0)]
    bounded_count = support_count = 0
    linear_part = quadratic_part = max_alpha = 0.0
    for t in range(kernel.n_variables):
        beta = dual.beta[t]
        y = 1.0 if t < kernel.n_positive and beta >= 0 else -1.0
        sample = get_sample_index(kernel, t)
        weight = data.sample_weights[sample] * data.class_weights[sample]
        dual.lower[t], dual.upper[t] = min(y * C * weight, 0.0), max(y * C * weight, 0.0)
        kernel_product = dual.linear_term[t] - dual.gradient[t]
        dual.linear_term[t] = compute_linear_term(data, sample, y, path.epsilon[candidate])
        dual.gradient[t] = kernel_product  # until the scale is known
        bounded_count += y * beta >= source_C * weight
        support_count += beta != 0
        linear_part += beta * dual.linear_term[t]
        quadratic_part += beta * kernel_product
        max_alpha = max(max_alpha, y * beta / weight)
    scale = C / max_alpha if max_alpha else 1.0
    if 5 * bounded_count <= support_count:  # few bounds are active, so use the optimal scale
        is_optimal = has_same_kernel(path, candidate, source) or quadratic_part <= 0
        scale = min(scale, 1.0 if is_optimal else max(linear_part, 0.0) / quadratic_part)
    for t in range(kernel.n_variables):
        bound = dual.lower[t] + dual.upper[t]
        beta = dual.beta[t] * scale
        dual.beta[t] = bound if abs(beta) > abs(bound) * (1 - 1e-14) else beta
        dual.gradient[t] = dual.linear_term[t] - scale * dual.gradient[t]


@jit_helper
def store_solution(
    beta: Pointer, n_variables: int, solutions: Solutions, index: int, start: int
) -> int:
    """Store solution `index` at offset `start`, unless it equals the previous one.

    Return the next free offset.
    """
    end = start
    for t in range(n_variables):
        solutions.support[end] = t
        solutions.beta[end] = beta[t]
        end += beta[t] != 0
    span = offset_pointer(solutions.spans, 2 * index)
    if index > 0 and span[-1] - span[-2] == end - start:
        is_equal = True
        for t in range(end - start):
            is_equal &= solutions.beta[span[-2] + t] == solutions.beta[start + t]
            is_equal &= solutions.support[span[-2] + t] == solutions.support[start + t]
        if is_equal:
            span[0], span[1] = span[-2], span[-1]
            return start
    span[0], span[1] = start, end
    return end


@jit_entry_point
def solve_path(arrays: tuple[TrainingData, CandidatePath, Workspace, Solutions]) -> None:
    """Fill the `Solutions` for every pair of classes and every candidate."""
    data, path = to_pointers(arrays[0]), to_pointers(arrays[1])
    workspace, solutions = to_pointers(arrays[2]), to_pointers(arrays[3])
    dual = workspace.dual
    index = free_offset = 0
    for a in range(data.n_classes):
        for b in range(a + 1, data.n_classes):
            for candidate in range(path.n_candidates):
                kernel = make_kernel(data, path, a, b, candidate)
                if not has_same_kernel(path, candidate, candidate - 1):
                    clear_cache(kernel)
                    apply_kernel_to_pair(kernel, data.self_products, dual.diagonal)
                source = path.warm_start_index[candidate]
                source_index = index - candidate + max(source, 0)
                if source != candidate - 1 or not has_same_kernel(path, candidate, source):
                    start = solutions.spans[2 * source_index] if source >= 0 else 0
                    end = solutions.spans[2 * source_index + 1] if source >= 0 else 0
                    support = offset_pointer(solutions.support, start)
                    beta = offset_pointer(solutions.beta, start)
                    _load_solution(kernel, dual, support, beta, end - start)
                _adapt_solution(kernel, dual, data, path, candidate, source)
                sign_change_cost = (
                    2 * path.epsilon[candidate] if data.is_regression else MASK_PENALTY
                )
                prefer_newton = source >= 0 and solutions.status[source_index] & USED_NEWTON != 0
                intercept, radius, converged, used_newton = solve_dual(
                    kernel, workspace, sign_change_cost, path.tol, prefer_newton
                )
                solutions.intercepts[index] = intercept
                solutions.intercept_radii[index] = radius
                solutions.status[index] = CONVERGED * converged + USED_NEWTON * used_newton
                free_offset = store_solution(
                    dual.beta, kernel.n_variables, solutions, index, free_offset
                )
                index += 1
                if workspace.cancel_flag[0]:
                    return
