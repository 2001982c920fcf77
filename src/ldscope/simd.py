"""Explicit vectors for Numba kernels.

A vector has any number of lanes. LLVM splits it into the registers that the CPU has, so one
kernel serves AVX-512, AVX2, SSE and NEON. Vectors take `+ - * & | ^ << >>` with one another or
with a scalar. Offsets count elements from the start of a contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

_primitive: Any = intrinsic(prefer_literal=True)
_INDEX = ir.IntType(32)
CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray:
    """An uninitialised array that starts on a cache line, so that no vector straddles two."""
    size = np.dtype(dtype).itemsize
    for length in shape:
        size *= length
    room = np.empty(size + CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, room, -room.__array_interface__["data"][0] % CACHE_LINE)


class Vector(types.Type):
    def __init__(self, dtype: types.Number, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}x{lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _pointer(context: Any, builder: Any, kind: Any, array: Any, offset: Any, to: Vector) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(to).as_pointer())


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(lanes))(lanes))


def _broadcast(context: Any, builder: Any, value: Any, kind: Any, to: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    blank = context.get_value_type(to)(ir.Undefined)
    one = builder.insert_element(blank, context.cast(builder, value, kind, to.dtype), _INDEX(0))
    return _shuffle(builder, one, blank, [0] * to.lanes)


@_primitive
def load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`array.flat[offset : offset + lanes]`."""
    vector = Vector(array.dtype, lanes.literal_value)

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, array, args[0], args[1], vector), align=1)

    return vector(array, types.intp, lanes), build


@_primitive
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """`array.flat[offset : offset + lanes] = vector`."""
    if vector.dtype != array.dtype:
        return None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, array, args[0], args[1], vector), align=1)

    return types.void(array, types.intp, vector), build


@_primitive
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to bring the line of `array.flat[offset]` into the L2 cache, and do not wait."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _pointer(context, builder, array, args[0], args[1], Vector(types.uint8, 1))
        address = builder.bitcast(address, cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(hint, [address, _INDEX(0), _INDEX(2), _INDEX(1)])  # to read; L2; data

    return types.void(array, types.intp), build


@_primitive
def zeros(typing: Any, dtype: Any, lanes: Any) -> Any:
    vector = Vector(dtype.dtype, lanes.literal_value)
    return vector(dtype, lanes), lambda context, *_: context.get_constant_null(vector)


@_primitive
def cast(typing: Any, vector: Any, dtype: Any) -> Any:
    """Convert each lane: a signed integer to a float, or either to a wider one of its kind."""
    target = dtype.dtype

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        convert = builder.sitofp if isinstance(target, types.Float) else builder.sext
        if isinstance(vector.dtype, types.Float):
            convert = builder.fpext
        return convert(args[0], context.get_value_type(signature.return_type))

    return Vector(target, vector.lanes)(vector, dtype), build


@_primitive
def interleave(typing: Any, left: Any, right: Any) -> Any:
    """Alternate the lanes of two vectors, and return the two halves of the result."""
    half = left.lanes // 2
    order = [side + lane for lane in range(left.lanes) for side in (0, left.lanes)]

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = [
            _shuffle(builder, args[0], args[1], order[i : i + 2 * half]) for i in (0, 2 * half)
        ]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(left, 2)(left, right), build


@_primitive
def popcount(typing: Any, words: Any) -> Any:
    """The number of set bits in a uint64, or in a whole vector of them."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not isinstance(words, Vector):
            return builder.ctpop(args[0])
        result = args[0]
        for name, returns in (("ctpop", result.type), ("vector.reduce.add", result.type.element)):
            shape = ir.FunctionType(returns, [result.type])
            full_name = f"llvm.{name}.v{words.lanes}i64"
            function = cgutils.get_or_insert_function(builder.module, shape, full_name)
            result = builder.call(function, [result])
        return result

    return types.int64(words), build


@_primitive
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a nonzero uint64."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.cttz(
        args[0], cgutils.true_bit
    )


@_primitive
def pointer(typing: Any, address: Any, dtype: Any) -> Any:
    """An address as a typed pointer, with which one call can visit many arrays."""
    kind = types.CPointer(dtype.dtype)
    return kind(types.int64, dtype), lambda context, builder, _, args: builder.inttoptr(
        args[0], context.get_value_type(kind)
    )


def _define(symbols: tuple[Callable, Callable], for_integers: str, for_floats: str = "") -> None:
    """Each operator becomes one instruction in place: an `overload` would compile a function."""

    def result_type(left: Any, right: Any) -> Any:
        fits = isinstance(left, Vector) and (right == left or isinstance(right, types.Number))
        return left if fits else None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        other = _broadcast(context, builder, args[1], right, left)
        if isinstance(left.dtype, types.Float):  # "contract" lets a * b + c be one instruction
            return getattr(builder, for_floats)(args[0], other, flags=["contract"])
        return getattr(builder, for_integers)(args[0], other)

    for symbol in symbols:
        type_callable(symbol)(lambda context: result_type)
        for right in (Vector, types.Number):
            lower_builtin(symbol, Vector, right)(build)


_define((operator.add, operator.iadd), "add", "fadd")
_define((operator.sub, operator.isub), "sub", "fsub")
_define((operator.mul, operator.imul), "mul", "fmul")
_define((operator.and_, operator.iand), "and_")
_define((operator.or_, operator.ior), "or_")
_define((operator.xor, operator.ixor), "xor")
_define((operator.lshift, operator.ilshift), "shl")
_define((operator.rshift, operator.irshift), "lshr")
