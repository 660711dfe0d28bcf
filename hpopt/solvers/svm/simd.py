"""SIMD vector and pointer primitives for Numba.

Kernel rows often have only 150 elements. An auto-vectorized loop spends most of such a row in its
scalar remainder, and LLVM cannot auto-vectorize an argmax. So rows are padded to a multiple of
`LANES` and loops use explicit vectors, which LLVM maps to the registers of the processor. Pointers
replace arrays because they compile faster and need no reference counting.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 8
PANEL = 32
"""Lanes of a wide vector: enough independent accumulators to hide the latency of an FMA."""
_CACHE_LINE_BYTES = 64

Pointer = Any
_Intrinsic = tuple[Any, Callable[..., Any]]
"""A Numba signature and the function that generates its code."""
_INT32 = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of an LLVM vector."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Vector) -> None:
        element_type = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element_type, vector_type.lanes))


def _emit_cast(
    context: Any, builder: Any, value: Any, source_type: Any, target_type: Vector
) -> Any:
    """Convert the precision of a vector, or broadcast a scalar to every lane."""
    llvm_type = context.get_value_type(target_type)
    if source_type == target_type:
        return value
    if isinstance(source_type, Vector):
        convert = builder.fpext if target_type.dtype == types.float64 else builder.fptrunc
        return convert(value, llvm_type)
    scalar = context.cast(builder, value, source_type, target_type.dtype)
    vector = builder.insert_element(llvm_type(None), scalar, _INT32(0))
    return _emit_shuffle(builder, vector, lambda _: 0)


def _emit_shuffle(builder: Any, vector: Any, get_source_lane: Callable[[int], int]) -> Any:
    lanes = [get_source_lane(lane) for lane in range(vector.type.count)]
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT32, len(lanes))(lanes))


def _make_codegen(vector_type: Vector, emit: Callable[..., Any]) -> Callable[..., Any]:
    """Make a code generator that casts every argument to `vector_type` and then calls `emit`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            _emit_cast(context, builder, argument, argument_type, vector_type)
            for argument, argument_type in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return generate_code


def _register_operator(
    function: Any, emit: Callable[..., Any], is_comparison: bool = False
) -> None:
    """Overload an operator. The left operand sets the precision; the right may be a scalar."""

    def infer_type(left: Any, right: Any) -> Vector | None:
        if not isinstance(left, Vector):
            return None
        return Vector(types.boolean, left.lanes) if is_comparison else left

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _make_codegen(signature.args[0], emit)(context, builder, signature, arguments)

    type_callable(function)(lambda _: infer_type)
    lower_builtin(function, Vector, types.Any)(generate_code)


def _emit_fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    name = f"llvm.fmuladd.v{a.type.count}{a.type.element.intrinsic_name}"
    function_type = ir.FunctionType(a.type, [a.type] * 3)
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, [a, b, c])


def _emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


_register_operator(operator.add, ir.IRBuilder.fadd)
_register_operator(operator.sub, ir.IRBuilder.fsub)
_register_operator(operator.mul, ir.IRBuilder.fmul)
_register_operator(operator.truediv, ir.IRBuilder.fdiv)
_register_operator(operator.gt, lambda builder, a, b: builder.fcmp_ordered(">", a, b), True)
_register_operator(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), True)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> _Intrinsic:
    """Compute a * b + c in the precision of the vector `c`."""
    return c(a, b, c), _make_codegen(c, _emit_fma)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> _Intrinsic:
    return a(a, b), _make_codegen(a, _emit_maximum)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> _Intrinsic:
    return a(a, b), _make_codegen(a, _emit_minimum)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> _Intrinsic:
    """Select lanes from the vector `a` where `mask` is set, and from `b` elsewhere."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        alternative = _emit_cast(context, builder, arguments[2], b, a)
        return builder.select(arguments[0], arguments[1], alternative)

    return a(mask, a, b), generate_code


def _make_conversion(vector_type: Vector) -> Any:
    @intrinsic
    def convert_value(_: Any, value: Any) -> _Intrinsic:
        return vector_type(value), _make_codegen(vector_type, lambda builder, vector: vector)

    return convert_value


to_float32x8 = _make_conversion(Vector(types.float32))
to_float64x8 = _make_conversion(Vector(types.float64))
to_float64x32 = _make_conversion(Vector(types.float64, PANEL))


@intrinsic
def get_lane_indices(_: Any) -> _Intrinsic:
    """Return the float32 vector (0, 1, ..., LANES - 1)."""
    indices = ir.VectorType(ir.FloatType(), LANES)([float(lane) for lane in range(LANES)])
    return Vector(types.float32)(), lambda *_: indices


def _make_reduction(emit_combination: Callable[..., Any]) -> Any:
    def emit_reduction(builder: Any, vector: Any) -> Any:
        distance = vector.type.count // 2
        while distance:
            shuffled = _emit_shuffle(builder, vector, distance.__xor__)
            vector = emit_combination(builder, vector, shuffled)
            distance //= 2
        return builder.extract_element(vector, _INT32(0))

    @intrinsic
    def reduce_vector(_: Any, vector: Any) -> _Intrinsic:
        return vector.dtype(vector), _make_codegen(vector, emit_reduction)

    return reduce_vector


reduce_sum = _make_reduction(ir.IRBuilder.fadd)
reduce_max = _make_reduction(_emit_maximum)
reduce_min = _make_reduction(_emit_minimum)


@intrinsic
def exp2(_: Any, exponent: Any) -> _Intrinsic:
    """Compute 2**exponent in float64 for -1100 <= exponent <= 0, to about 1 ulp."""
    # 2^r = 1 + r p(r) on [-1/2, 1/2]. This form rounds correctly near 1, which large C requires.
    coefficients = [*_fit_exp2_polynomial(degree=10), 1.0]
    bias = 128  # keeps the result normal until the last product, which underflows gradually

    def emit_exp2(builder: Any, x: Any) -> Any:
        float_type = x.type
        integer_type = ir.VectorType(ir.IntType(64), float_type.count)
        # Adding this constant leaves the nearest integer plus `bias` in the low bits.
        rounding_constant = float_type(1.5 * 2.0**52 + bias)
        rounded = builder.fadd(x, rounding_constant)
        remainder = builder.fsub(x, builder.fsub(rounded, rounding_constant))
        power = float_type(float(coefficients[0]))
        for coefficient in coefficients[1:]:
            power = _emit_fma(builder, power, remainder, float_type(float(coefficient)))
        shifted = builder.shl(builder.bitcast(rounded, integer_type), integer_type(52))
        bits = builder.add(builder.bitcast(power, integer_type), shifted)
        return builder.fmul(builder.bitcast(bits, float_type), float_type(2.0**-bias))

    return exponent(exponent), _make_codegen(exponent, emit_exp2)


def _fit_exp2_polynomial(degree: int) -> np.ndarray:
    """Approximate (2^r - 1) / r on [-1/2, 1/2]. Return the coefficients, highest degree first."""
    taylor_series = np.polynomial.Polynomial(
        [math.log(2) ** k / math.factorial(k) for k in range(1, degree + 10)]
    )
    # Chebyshev economization of the higher terms adds no rounding error to the leading ones.
    leading_terms = taylor_series.cutdeg(degree)
    higher_terms = (taylor_series - leading_terms).convert([-0.5, 0.5], np.polynomial.Chebyshev)
    correction = higher_terms.cutdeg(degree).convert(kind=np.polynomial.Polynomial)
    return (leading_terms + correction).coef[::-1]


def _emit_address(context: Any, builder: Any, pointer: Any, index: Any, vector_type: Vector) -> Any:
    pointer_type = context.get_value_type(vector_type).as_pointer()
    return builder.bitcast(builder.gep(pointer, [index]), pointer_type)


def _make_load(lanes: int) -> Any:
    @intrinsic
    def load_vector(_: Any, pointer: Any, index: Any) -> _Intrinsic:
        vector_type = Vector(pointer.dtype, lanes)

        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _emit_address(context, builder, arguments[0], arguments[1], vector_type)
            return builder.load(address, align=4)

        return vector_type(pointer, types.intp), generate_code

    return load_vector


load = _make_load(LANES)
load_wide = _make_load(PANEL)


@intrinsic
def store(_: Any, pointer: Any, index: Any, value: Any) -> _Intrinsic:
    """Store a vector, or a scalar in each of `LANES` lanes, in the precision of `pointer`."""
    vector_type = Vector(pointer.dtype, getattr(value, "lanes", LANES))

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _emit_address(context, builder, arguments[0], arguments[1], vector_type)
        vector = _emit_cast(context, builder, arguments[2], value, vector_type)
        builder.store(vector, address, align=4)

    return types.void(pointer, types.intp, value), generate_code


@intrinsic
def prefetch(_: Any, pointer: Any, index: Any) -> _Intrinsic:
    """Start loading an element into the CPU cache. The address need not be valid."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, L1, data

    return types.void(pointer, types.intp), generate_code


@intrinsic
def offset_pointer(_: Any, pointer: Any, offset: Any) -> _Intrinsic:
    """Advance `pointer` by `offset` elements."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.intp), generate_code


@intrinsic
def to_pointers(_: Any, arrays: Any) -> _Intrinsic:
    """Convert a contiguous array, or each array in a nested named tuple, to a pointer."""

    def convert_type(numba_type: Any) -> Any:
        if isinstance(numba_type, types.BaseNamedTuple):
            field_types = [convert_type(field_type) for field_type in numba_type]
            return types.BaseTuple.from_types(field_types, numba_type.instance_class)
        if isinstance(numba_type, types.Array):
            return types.CPointer(numba_type.dtype)
        return numba_type

    def convert_value(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
        if isinstance(numba_type, types.BaseNamedTuple):
            fields = zip(numba_type, cgutils.unpack_tuple(builder, value), strict=True)
            converted = [convert_value(context, builder, *field) for field in fields]
            return context.make_tuple(builder, convert_type(numba_type), converted)
        if isinstance(numba_type, types.Array):
            return context.make_array(numba_type)(context, builder, value).data
        return value

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return convert_value(context, builder, arrays, arguments[0])

    return convert_type(arrays)(arrays), generate_code


@intrinsic
def pad_length(_: Any, length: Any) -> _Intrinsic:
    """Round `length` up to a multiple of `LANES`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer_type = arguments[0].type
        incremented = builder.add(arguments[0], integer_type(LANES - 1))
        return builder.and_(incremented, integer_type(-LANES))

    return types.intp(types.intp), generate_code


def round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def allocate_aligned(shape: tuple[int, ...], dtype: Any = np.float64) -> np.ndarray:
    """Allocate an uninitialized array that starts on a cache line."""
    size_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.empty(size_bytes + _CACHE_LINE_BYTES, np.uint8)
    address = buffer.__array_interface__["data"][0]
    return np.ndarray(shape, dtype, buffer, -address % _CACHE_LINE_BYTES)
