"""Smith-Waterman scores of many queries against a batch of targets, one target per SIMD lane.

This is the inter-sequence method of Rognes (2011). Opal implements it too, but rebuilds the
targets' score profile for every query. Here all queries share one profile.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from hpopt.proteins.alignment import GAP_EXTEND, GAP_OPEN, SUBSTITUTION_SCORES
from hpopt.proteins.sequences import encode_residues
from hpopt.solvers.jit import jit
from hpopt.splitting.folds import Indices

LANES = 32
_MAX_SCORE_BYTES = 4
_MAX_PASS_WIDTH = 4  # target columns per pass over the query; more would not fit in registers
_CACHE_LINE_BYTES = 64
_LETTER_COUNT = len(SUBSTITUTION_SCORES)
# The last column is for the padding after a target, which can never raise its score.
_PADDED_SCORES = np.pad(SUBSTITUTION_SCORES, [(0, 0), (0, 1)], constant_values=-128)


class BatchAligner:
    """Aligns sequences from one list, which are referred to by index."""

    def __init__(self, sequences: Sequence[str]) -> None:
        self._residues = encode_residues("".join(sequences))
        self.lengths = np.array([len(sequence) for sequence in sequences])
        self._starts = np.cumsum(self.lengths) - self.lengths

    def compute_scores(
        self, queries: Indices, targets: Indices, pair_mask: NDArray[np.bool_]
    ) -> NDArray[np.int32]:
        """Compute the local alignment scores of `queries` with at most `LANES` `targets`.

        `pair_mask` and the result have shape (n_queries, n_targets). Only the scores in
        `pair_mask` are valid.
        """
        column_counts = (pair_mask * self.lengths[targets]).max(axis=1)
        column_count = column_counts.max(initial=0) + _MAX_PASS_WIDTH
        codes = np.full((column_count, LANES), _LETTER_COUNT, np.uint8)
        for lane, target in enumerate(targets):
            length = min(self.lengths[target], len(codes))
            codes[:length, lane] = self._residues[self._starts[target] :][:length]
        profile = _allocate_aligned(codes.size * _LETTER_COUNT).reshape(len(codes), -1, LANES)
        profile[:] = _PADDED_SCORES.take(codes, axis=1).transpose(1, 0, 2)
        lengths = self.lengths[queries]
        workspace = _allocate_aligned(2 * lengths.max(initial=0) * LANES * _MAX_SCORE_BYTES)
        scores = np.empty((len(queries), LANES), np.int32)
        tasks = np.column_stack([self._starts[queries], lengths, column_counts])
        _align_queries(self._residues, tasks, profile, workspace, scores)
        return scores[:, : len(targets)]


def _allocate_aligned(size: int) -> NDArray[np.int8]:
    buffer = np.empty(size + _CACHE_LINE_BYTES, np.int8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE_BYTES :][:size]


def _make_kernel(score_bytes: int) -> Any:
    """Make an intrinsic that aligns one query, and returns whether any lane's score overflowed.

    A score of 0 is stored as the type's minimum, so saturating arithmetic gives the floor of 0.
    `workspace` has the vectors H and E of Gotoh's recurrence for each residue of the query.
    """
    bits = 8 * score_bytes
    vector = ir.VectorType(ir.IntType(bits), LANES)
    profile_vector = ir.VectorType(ir.IntType(8), LANES)
    result_vector = ir.VectorType(ir.IntType(32), LANES)
    minimum = -(2 ** (bits - 1))
    zero = vector(minimum)
    pass_width = _MAX_PASS_WIDTH // score_bytes

    def emit_kernel(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays, integers = (cgutils.unpack_tuple(builder, argument) for argument in arguments)
        query_index, query_start, query_length, column_count = integers
        element_types = [ir.IntType(8), profile_vector, vector, result_vector]
        residues, profile, workspace, scores = (
            builder.bitcast(context.make_array(t)(context, builder, array).data, e.as_pointer())
            for t, array, e in zip(signature.args[0], arrays, element_types, strict=True)
        )
        index = query_index.type

        def call_intrinsic(name: str, first: Any, second: Any) -> Any:
            function_type = ir.FunctionType(vector, [vector, vector])
            name = f"llvm.{name}.v{LANES}i{bits}"
            function = cgutils.get_or_insert_function(builder.module, function_type, name)
            return builder.call(function, [first, second])

        def get_address(pointer: Any, *offsets: Any) -> Any:
            for offset in offsets:
                pointer = builder.gep(pointer, [offset])
            return pointer

        def extend_gap(gap: Any, opened: Any) -> Any:
            extended = call_intrinsic("ssub.sat", gap, vector(GAP_EXTEND))
            return call_intrinsic("smax", extended, opened)

        with cgutils.for_range(builder, builder.mul(query_length, index(2))) as loop:
            builder.store(zero, get_address(workspace, loop.index))
        best = cgutils.alloca_once_value(builder, zero)
        with cgutils.for_range_slice(builder, index(0), column_count, index(pass_width)) as loop:
            column_profile = get_address(profile, builder.mul(loop[0], index(_LETTER_COUNT)))
            diagonals = [cgutils.alloca_once_value(builder, zero) for _ in range(pass_width)]
            f_values = [cgutils.alloca_once_value(builder, zero) for _ in range(pass_width)]
            with cgutils.for_range(builder, query_length) as row:
                letter = builder.load(get_address(residues, query_start, row.index))
                row_profile = get_address(column_profile, builder.zext(letter, index))
                h_address = get_address(workspace, row.index, row.index)
                e_address = get_address(h_address, index(1))
                h, e = builder.load(h_address), builder.load(e_address)
                for column, (diagonal, f) in enumerate(zip(diagonals, f_values, strict=True)):
                    address = get_address(row_profile, index(column * _LETTER_COUNT))
                    substitution = builder.sext(builder.load(address), vector)
                    matched = call_intrinsic("sadd.sat", builder.load(diagonal), substitution)
                    builder.store(h, diagonal)
                    builder.store(call_intrinsic("smax", builder.load(best), matched), best)
                    # No gap opens from F: two adjacent gaps cost the same in the other order.
                    without_f = call_intrinsic("smax", matched, e)
                    h = call_intrinsic("smax", without_f, builder.load(f))
                    opened = call_intrinsic("ssub.sat", without_f, vector(GAP_OPEN))
                    e = extend_gap(e, opened)
                    builder.store(extend_gap(builder.load(f), opened), f)
                builder.store(h, h_address)
                builder.store(e, e_address)
        result = builder.zext(builder.sub(builder.load(best), zero), result_vector)
        builder.store(result, get_address(scores, query_index), align=4)
        is_saturated = builder.icmp_signed("==", builder.load(best), vector(-minimum - 1))
        return cgutils.is_true(builder, builder.bitcast(is_saturated, ir.IntType(LANES)))

    @intrinsic
    def align_query(typing_context: Any, arrays: Any, integers: Any) -> Any:
        return types.boolean(arrays, integers), emit_kernel

    return align_query


_align_8_bit, _align_16_bit, _align_32_bit = map(_make_kernel, [1, 2, 4])


@jit
def _align_queries(
    residues: NDArray, tasks: NDArray, profile: NDArray, workspace: NDArray, scores: NDArray
) -> None:
    """Fill `scores`. Each row of `tasks` is a query's start, its length and a column count."""
    arrays = residues, profile, workspace, scores
    for index in range(len(tasks)):
        integers = index, tasks[index, 0], tasks[index, 1], tasks[index, 2]
        if _align_8_bit(arrays, integers) and _align_16_bit(arrays, integers):
            _align_32_bit(arrays, integers)
