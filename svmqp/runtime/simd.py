"""A vector of floats that lives in registers, as a Numba type.

LLVM does not vectorise `exp`, a running arg-min or a register tile by itself. With this type the
inner loops say so directly, and stay ordinary Python. A vector spans several machine registers,
which hides their latency; LLVM splits it to suit the processor.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from svmqp.runtime.compiler import CPU_FEATURES

# Four accumulators of this size, and their operands, fit the registers.
BYTES = 256 if "+avx512f" in CPU_FEATURES.split(",") else 64
WIDTH = BYTES // 8  # float64 entries in a vector
_FUSE = ("contract",)  # lets LLVM fuse a multiplication and an addition
_INT = ir.IntType(32)


class SimdVector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, 8 * BYTES // dtype.bitwidth
        super().__init__(f"SimdVector({dtype})")

    @property
    def vector(self) -> Any:
        return ir.VectorType(ir.FloatType() if self.dtype.bitwidth == 32 else ir.DoubleType(), self.count)


@register_model(SimdVector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, simd: SimdVector) -> None:
        super().__init__(manager, simd, simd.vector)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), SimdVector(signature.args[0].dtype).vector.as_pointer())


def _spread(context: Any, builder: Any, value: Any, kind: Any, simd: SimdVector) -> Any:
    if isinstance(kind, SimdVector):
        return value
    empty = ir.Constant(simd.vector, None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, simd.dtype), _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, simd.count), None))


def _llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    vector = args[0].type
    suffix = f"v{vector.count}f{32 if isinstance(vector.element, ir.FloatType) else 64}"
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, args, fastmath=("nnan",))


def _elementwise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation on vectors; a scalar stands for a vector full of it."""
    simd = next(kind for kind in kinds if isinstance(kind, SimdVector))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_spread(context, builder, value, kind, simd) for value, kind in pairs))

    return simd(*kinds), generate


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """The vector at a flat offset of a C-ordered array. Bounds are not checked."""
    return SimdVector(array.dtype)(array, types.intp), lambda c, b, s, a: b.load(_address(c, b, s, a), align=4)


@intrinsic
def load_first(_: Any, array: Any, at: Any, count: Any) -> Any:
    """The same with only its first `count` entries read, and zeros for the others."""
    simd = SimdVector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        positions = ir.Constant(simd.vector, list(range(simd.count)))
        mask = builder.fcmp_ordered("<", positions, _spread(context, builder, args[2], types.intp, simd))
        given = _address(context, builder, signature, args), _INT(4), mask, ir.Constant(simd.vector, None)
        kind = ir.FunctionType(simd.vector, [value.type for value in given])
        name = f"llvm.masked.load.v{simd.count}f{simd.dtype.bitwidth}.p0"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    return simd(array, types.intp, types.intp), generate


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start to bring an entry into the cache. It may lie beyond the array's end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, for every level, as data

    return types.void(array, types.intp), generate


@intrinsic
def full(_: Any, like: Any, value: Any) -> Any:
    """A vector full of `value`, in the precision of the array `like`."""
    simd = SimdVector(like.dtype)
    return simd(like, value), lambda c, b, s, a: _spread(c, b, a[1], s.args[1], simd)


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _elementwise(lambda o, a, b, x, y: o.select(o.fcmp_ordered("<", a, b), x, y), a, b, then, otherwise)


@intrinsic
def if_set(_: Any, bits: Any, at: Any, then: Any, otherwise: Any) -> Any:
    """By the bits of an array from bit `at` on, which is a multiple of the vector's length."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = builder.bitcast(context.make_array(bits)(context, builder, args[0]).data, cgutils.voidptr_t)
        first = builder.gep(data, [builder.lshr(args[1], args[1].type(3))])
        word = builder.load(builder.bitcast(first, ir.IntType(then.count).as_pointer()), align=1)
        mask = builder.bitcast(word, ir.VectorType(ir.IntType(1), then.count))
        return builder.select(mask, args[2], _spread(context, builder, args[3], signature.args[3], then))

    return then(bits, types.intp, then, otherwise), generate


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    return _elementwise(lambda builder, v: _llvm(builder, "fabs", v.type, v), vector)


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    return vector.dtype(vector), lambda c, b, s, a: _llvm(b, "vector.reduce.fmin", a[0].type.element, a[0])


@intrinsic
def summed(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = args[0]
        while left.type.count > 1:
            half = ir.VectorType(_INT, count := left.type.count // 2)
            halves = (ir.Constant(half, list(range(first, first + count))) for first in (0, count))
            left = builder.fadd(*(builder.shuffle_vector(left, left, entries) for entries in halves))
        return builder.extract_element(left, _INT(0))

    return vector.dtype(vector), generate


@intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """2ʸ for y ≤ 0, to within two units in the last place: 2ⁿ by its bits, times a series in y − n.

    Results are kept far above the subnormal numbers, on which arithmetic is slow.
    """
    bits = vector.dtype.bitwidth
    digits, bias, floor, degree = (23, 127, -60.0, 6) if bits == 32 else (52, 1023, -400.0, 12)
    integers = ir.VectorType(ir.IntType(bits), vector.count)

    def emit(builder: Any, y: Any) -> Any:
        def number(value: float, kind: Any = y.type) -> Any:
            return ir.Constant(kind, [value] * kind.count)

        y = builder.select(builder.fcmp_ordered(">", y, number(floor)), y, number(floor))
        rounder = number(1.5 * 2**digits + bias)  # adding it leaves n + bias in the lowest bits
        shifted = builder.fadd(y, rounder)
        rest = builder.fsub(y, builder.fsub(shifted, rounder))
        terms = [float(np.dtype(f"f{bits // 8}").type(math.log(2) ** k / math.factorial(k))) for k in range(degree + 1)]
        series = number(terms.pop())
        for term in reversed(terms):
            series = builder.fadd(builder.fmul(series, rest, flags=_FUSE), number(term), flags=_FUSE)
        power = builder.shl(builder.bitcast(shifted, integers), number(digits, integers))
        return builder.fmul(series, builder.bitcast(power, y.type))

    return _elementwise(emit, vector)


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _elementwise(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=_FUSE), a, b)

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba wants the same signature as the lambda's
        return (lambda a, b: apply(a, b)) if isinstance(a, SimdVector) or isinstance(b, SimdVector) else None

    overload(operation)(choose)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
