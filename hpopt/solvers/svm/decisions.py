"""One-vs-one decision values in float64, their votes, and the votes that `tol` leaves undetermined.

Test samples are processed in panels of `PANEL`, so memory does not grow with pairs times samples.
A pair's decision value is computed only if one of its classes can still win the vote, as in the
QWeighted algorithm of Park and Fürnkranz (2007). With hundreds of classes, that skips most pairs.
"""

import math
from typing import Any, NamedTuple

from hpopt.solvers.svm.kernels import apply_kernel
from hpopt.solvers.svm.linking import jit_entry_point, jit_helper
from hpopt.solvers.svm.path import (
    CandidatePath,
    Solutions,
    TrainingData,
    has_same_kernel,
    make_kernel,
)
from hpopt.solvers.svm.simd import (
    LANES,
    PANEL,
    Pointer,
    fma,
    load_wide,
    maximum,
    minimum,
    offset_pointer,
    prefetch,
    reduce_max,
    reduce_min,
    store,
    to_float64x32,
    to_pointers,
    where,
)

_TIE_BREAK = 2.0**-24  # subtracted from the votes per class index, so that the first class wins
_PREFETCH_DISTANCE = 4  # in pairs, whose solutions for one candidate are far apart in memory


class PanelScratch(NamedTuple):
    kernel_values: Pointer
    """Shape (n_train, PANEL)."""
    sums: Pointer
    """Shape (n_pairs, PANEL): decision values without the intercept."""
    sum_keys: Pointer
    """Shape (n_pairs,): identifies the solution of each row of `sums`, or is -1."""
    is_counted: Pointer
    """Shape (n_classes,): whether every pair of the class has been counted."""
    confidences: Pointer
    """Shape (n_classes, PANEL), like the fields below: the sum of the counted decision values."""
    min_votes: Pointer
    """With `max_votes`, the bounds that follow from the counted pairs and their uncertainties."""
    max_votes: Pointer


class DecisionArrays(NamedTuple):
    """Results for `stride` test samples, a multiple of `PANEL`."""

    stride: int
    n_outputs: int
    is_one_vs_rest: bool
    decision_values: Pointer
    """Shape (n_candidates, n_outputs, stride), with one output per class, one per pair, or none."""
    class_indices: Pointer
    """Shape (n_candidates, stride), like the next field."""
    flip_probabilities: Pointer
    """The estimated probability that LIBSVM predicts another class. NaN after an overflow."""
    uncertainties: Pointer
    """Input: how far LIBSVM may deviate. Shape (n_pairs, n_candidates), like the fields below."""
    can_flip: Pointer
    """Whether a deviation of this pair can change a predicted class."""
    min_values: Pointer
    max_values: Pointer


class _Context(NamedTuple):
    data: TrainingData
    path: CandidatePath
    solutions: Solutions
    scratch: PanelScratch
    out: DecisionArrays


@jit_helper
def _accumulate_vector(pointer: Pointer, index: int, values: Any) -> None:
    store(pointer, index * PANEL, load_wide(pointer, index * PANEL) + values)


@jit_helper
def _get_pair_index(n_classes: int, a: int, b: int) -> int:
    first, second = (a, b) if a < b else (b, a)
    return (first * (2 * n_classes - first - 3) >> 1) + second - 1


@jit_helper
def _compute_decision_values(context: _Context, candidate: int, a: int, b: int) -> Any:
    """Return the decision values of classes `a` and `b`, positive where the lower index wins."""
    n_classes, n_candidates = context.data.n_classes, context.path.n_candidates
    starts, solutions, scratch = context.data.class_starts, context.solutions, context.scratch
    if b + 2 * _PREFETCH_DISTANCE < n_classes:
        pair = _get_pair_index(n_classes, a, b + 2 * _PREFETCH_DISTANCE)
        index = pair * n_candidates + candidate
        prefetch(solutions.spans, 2 * index)
        prefetch(solutions.intercepts, index)
        prefetch(context.out.uncertainties, index)
        prefetch(scratch.sum_keys, pair)
        for lane in range(0, PANEL, LANES):
            prefetch(scratch.sums, pair * PANEL + lane)
        index = _get_pair_index(n_classes, a, b + _PREFETCH_DISTANCE) * n_candidates + candidate
        prefetch(solutions.support, solutions.spans[2 * index])
        prefetch(solutions.beta, solutions.spans[2 * index])
        prefetch(solutions.beta, solutions.spans[2 * index] + LANES)
    pair = _get_pair_index(n_classes, a, b)
    index = pair * n_candidates + candidate
    start, end = solutions.spans[2 * index], solutions.spans[2 * index + 1]
    if scratch.sum_keys[pair] != start + end:  # spans do not overlap, so this key is unique
        scratch.sum_keys[pair] = start + end
        first, second = (a, b) if a < b else (b, a)
        n_positive = starts[first + 1] - starts[first]
        positive_offset, negative_offset = starts[first], starts[second] - n_positive
        sums = to_float64x32(0.0)
        for s in range(start, end):
            t = solutions.support[s]
            sample = t + (positive_offset if t < n_positive else negative_offset)
            sums = fma(load_wide(scratch.kernel_values, sample * PANEL), solutions.beta[s], sums)
        store(scratch.sums, pair * PANEL, sums)
    return load_wide(scratch.sums, pair * PANEL) + solutions.intercepts[index]


@jit_helper
def _select_next_class(scratch: PanelScratch, n_classes: int, votes_to_win: Any) -> int:
    """Return the most confident uncounted class that can win for some sample, or -1."""
    best_class, best_confidence = -1, -math.inf
    for a in range(n_classes):
        if not scratch.is_counted[a]:
            cannot_win = load_wide(scratch.max_votes, a * PANEL) < votes_to_win
            confidences = load_wide(scratch.confidences, a * PANEL)
            confidence = reduce_max(where(cannot_win, to_float64x32(-math.inf), confidences))
            if confidence > best_confidence:
                best_class, best_confidence = a, confidence
    return best_class


@jit_helper
def _count_certain_votes(context: _Context, candidate: int, offset: int) -> Any:
    """Count the pairs of every class that can win. Return the largest `scratch.min_votes`."""
    n_classes, scratch, out = context.data.n_classes, context.scratch, context.out
    zeros, ones = to_float64x32(0.0), to_float64x32(1.0)
    for a in range(n_classes):
        scratch.is_counted[a] = False
        store(scratch.confidences, a * PANEL, zeros)
        store(scratch.min_votes, a * PANEL, ones * (-a * _TIE_BREAK))
        store(scratch.max_votes, a * PANEL, ones * (n_classes - 1 - a * _TIE_BREAK))
    votes_to_win = zeros - 1.0
    zeros_or_nan = zeros
    a = 0
    while a >= 0:
        scratch.is_counted[a] = True
        for b in range(n_classes):
            if not scratch.is_counted[b]:
                index = _get_pair_index(n_classes, a, b) * context.path.n_candidates + candidate
                values = _compute_decision_values(context, candidate, a, b)
                values = values * (1.0 if a < b else -1.0)
                zeros_or_nan = fma(values, 0.0, zeros_or_nan)
                _accumulate_vector(scratch.confidences, b, zeros - values)
                a_wins = where(values > out.uncertainties[index], ones, 0.0)
                _accumulate_vector(scratch.min_votes, a, a_wins)
                _accumulate_vector(scratch.max_votes, b, zeros - a_wins)
                b_wins = where(values < -out.uncertainties[index], ones, 0.0)
                _accumulate_vector(scratch.min_votes, b, b_wins)
                _accumulate_vector(scratch.max_votes, a, zeros - b_wins)
        votes_to_win = maximum(votes_to_win, load_wide(scratch.min_votes, a * PANEL))
        a = _select_next_class(scratch, n_classes, votes_to_win)
    store(out.flip_probabilities, offset, zeros_or_nan)
    return votes_to_win


@jit_helper
def _mark_contenders(scratch: PanelScratch, n_classes: int, votes_to_win: Any) -> bool:
    """Mark the classes that can win where more than one can. Return whether there are any.

    `scratch.max_votes` becomes 1 for them, and `scratch.is_counted` its maximum over the samples.
    """
    counts = zeros = to_float64x32(0.0)
    for a in range(n_classes):
        counts = counts + where(load_wide(scratch.max_votes, a * PANEL) < votes_to_win, zeros, 1.0)
    if reduce_max(counts) < 2:
        return False
    is_contested = where(counts > 1.0, to_float64x32(1.0), 0.0)
    for a in range(n_classes):
        marks = where(load_wide(scratch.max_votes, a * PANEL) < votes_to_win, zeros, is_contested)
        store(scratch.max_votes, a * PANEL, marks)
        scratch.is_counted[a] = reduce_max(marks) > 0
    return True


@jit_helper
def _count_uncertain_votes(context: _Context, candidate: int, offset: int) -> None:
    """Complete the `scratch.min_votes` of the contenders, and estimate the flip probabilities.

    LIBSVM's decision value is assumed to be uniform within `tol` of any optimal one.
    """
    n_classes, scratch, out = context.data.n_classes, context.scratch, context.out
    zeros, ones = to_float64x32(0.0), to_float64x32(1.0)
    totals = load_wide(out.flip_probabilities, offset)
    density = 0.5 / context.path.tol
    for a in range(n_classes):
        for b in range(a + 1, n_classes):
            if scratch.is_counted[a] | scratch.is_counted[b]:
                index = _get_pair_index(n_classes, a, b) * context.path.n_candidates + candidate
                values = _compute_decision_values(context, candidate, a, b)
                overlap = minimum(values, values * -1.0) + out.uncertainties[index]
                votes = where(overlap < 0.0, zeros, ones)
                a_votes = where(values > 0.0, votes, 0.0)
                _accumulate_vector(scratch.min_votes, a, a_votes)
                _accumulate_vector(scratch.min_votes, b, votes - a_votes)
                marks = scratch.max_votes
                weights = maximum(load_wide(marks, a * PANEL), load_wide(marks, b * PANEL))
                probabilities = maximum(overlap, 0.0) * weights * density
                totals = totals + probabilities
                out.can_flip[index] |= reduce_max(probabilities) > 0
    store(out.flip_probabilities, offset, where(totals > 1.0, ones, totals))


@jit_helper
def _store_predictions(context: _Context, candidate: int, offset: int) -> None:
    """Store the predicted classes and their flip probabilities."""
    n_classes, scratch = context.data.n_classes, context.scratch
    votes_to_win = _count_certain_votes(context, candidate, offset)
    if _mark_contenders(scratch, n_classes, votes_to_win):
        _count_uncertain_votes(context, candidate, offset)
    winners = best_votes = to_float64x32(-1.0)
    for a in range(n_classes):
        votes = load_wide(scratch.min_votes, a * PANEL)
        winners = where(votes > best_votes, to_float64x32(a), winners)
        best_votes = maximum(votes, best_votes)
    store(context.out.class_indices, offset, winners)


@jit_helper
def _store_decision_values(context: _Context, candidate: int, first_sample: int) -> None:
    """Store the one-vs-one values, or scikit-learn's one-vs-rest scores, and track their range."""
    n_classes, out = context.data.n_classes, context.out
    votes, confidences = context.scratch.min_votes, context.scratch.confidences
    target = offset_pointer(out.decision_values, candidate * out.n_outputs * out.stride)
    zeros = to_float64x32(0.0)
    for a in range(n_classes):
        store(votes, a * PANEL, zeros + a)
        store(confidences, a * PANEL, zeros)
    pair = 0
    for a in range(n_classes):
        for b in range(a + 1, n_classes):
            index = pair * context.path.n_candidates + candidate
            values = _compute_decision_values(context, candidate, a, b)
            out.min_values[index] = min(out.min_values[index], reduce_min(values))
            out.max_values[index] = max(out.max_values[index], reduce_max(values))
            if out.is_one_vs_rest:
                wins = where(values < 0.0, zeros, 1.0)
                _accumulate_vector(votes, a, wins)
                _accumulate_vector(votes, b, zeros - wins)
                _accumulate_vector(confidences, a, values)
                _accumulate_vector(confidences, b, zeros - values)
            else:
                store(target, pair * out.stride + first_sample, values)
            pair += 1
        if out.is_one_vs_rest:
            confidence = load_wide(confidences, a * PANEL)
            fraction = confidence / ((maximum(confidence, zeros - confidence) + 1.0) * 3.0)
            store(target, a * out.stride + first_sample, load_wide(votes, a * PANEL) + fraction)


@jit_entry_point
def fill_decisions(
    arrays: tuple[TrainingData, CandidatePath, Solutions, PanelScratch, DecisionArrays],
    candidates: Any,
    products: Any,
    first_sample: int,
    cancel_flag: Any,
) -> None:
    """Fill the `DecisionArrays` of `candidates` for one block of test samples.

    `products` has shape (n_panels, n_train, PANEL), for the test samples from `first_sample`.
    """
    data, path = to_pointers(arrays[0]), to_pointers(arrays[1])
    scratch, out = to_pointers(arrays[3]), to_pointers(arrays[4])
    context = _Context(data, path, to_pointers(arrays[2]), scratch, out)
    panel_size = products.shape[1] * PANEL
    for p in range(products.shape[0]):
        previous = -1
        for candidate in candidates:
            if cancel_flag[0]:
                return
            if not has_same_kernel(path, candidate, previous):
                for pair in range(data.n_classes * (data.n_classes - 1) >> 1):
                    scratch.sum_keys[pair] = -1
                kernel = make_kernel(data, path, 0, 1, candidate)
                panel = offset_pointer(to_pointers(products), p * panel_size)
                apply_kernel(kernel, panel, panel_size, scratch.kernel_values)
            previous = candidate
            sample = first_sample + p * PANEL
            _store_predictions(context, candidate, candidate * out.stride + sample)
            if out.n_outputs:
                _store_decision_values(context, candidate, sample)
