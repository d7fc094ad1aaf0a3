"""BitCast. The IR cannot read memory as another type, so the bits of floats are worked out."""

from __future__ import annotations

import math

import numpy as np

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op
from docc_onnx.interface import numpy_dtype
from docc_onnx.operators.table import Node, operator
from docc_onnx.reading import dtype_of
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.tensor import Tensor, elementwise

_FRACTION_BITS = {DType.FLOAT16: 10, DType.BFLOAT16: 7, DType.FLOAT32: 23, DType.FLOAT64: 52}
_NAN = "the bits of a NaN cannot be kept"


@operator("BitCast")
def reinterpreted(node: Node) -> Tensor:
    """Arithmetic loses the payload of a NaN, so one on either side is an error at run time."""
    b, value, goal = node.b, node[0], dtype_of(node.attributes["to"])
    source = value.dtype
    if source.bits != goal.bits:
        raise CompileError(f"{source} and {goal} differ in their number of bits")
    if source is goal:
        return value
    if (array := b.known(value)) is not None and goal is not DType.BOOL:
        return b.constant(np.array(array).view(numpy_dtype(goal.value)), dtype=goal)
    if source.is_complex or goal.is_complex:
        raise CompileError("complex numbers are not supported")

    def element(x: Scalar) -> Scalar:
        bits = _encoded(b, x) if source.is_float else cast(x, DType(f"uint{source.bits}"))
        bits = cast(bits, DType.UINT64)
        return _decoded(b, bits, goal) if goal.is_float else cast(bits, goal)

    return b.stored(elementwise(b, element, goal, value))


def _format(dtype: DType) -> tuple[int, int, int]:
    """The bits of the fraction, the largest exponent field, and the exponent's bias."""
    fraction = _FRACTION_BITS[dtype]
    largest = (1 << dtype.bits - 1 - fraction) - 1
    return fraction, largest, largest // 2


def _encoded(b: ModelBuilder, value: Scalar) -> Scalar:
    width, largest, bias = _format(value.dtype)
    x = b.hold(cast(value, DType.FLOAT64))
    b.guard(~b.condition(op("isnan", x)), "ValueError", _NAN)
    size = op("abs", x)
    # The logarithm may be rounded across a power of two.
    rough = b.hold(op("min", op("max", op("rint", op("log2", size)), 1 - bias), bias))
    exponent = op(
        "max", op("select", op("lt", size, op("ldexp", 1, rough)), rough - 1, rough), 1 - bias
    )
    exponent = b.hold(exponent)
    digits = op("select", op("isinf", x), 0, op("ldexp", size, width - exponent))
    field = op("select", op("isinf", x), largest, exponent + (bias - 1))
    # The leading digit of a normal number carries into the exponent field.
    bits = op("shl", cast(field, DType.UINT64), width) + cast(digits, DType.UINT64)
    return bits | op("shl", cast(op("signbit", x), DType.UINT64), value.dtype.bits - 1)


def _decoded(b: ModelBuilder, value: Scalar, dtype: DType) -> Scalar:
    width, largest, bias = _format(dtype)
    bits = b.hold(value)
    field, fraction = op("shr", bits, width) & largest, bits & (1 << width) - 1
    is_special = op("eq", field, largest)
    b.guard(~b.condition(is_special & op("ne", fraction, 0)), "ValueError", _NAN)
    digits = cast(fraction | op("shl", op("min", field, 1), width), DType.FLOAT64)
    size = op("ldexp", digits, cast(op("max", field, 1), DType.FLOAT64) - (bias + width))
    size = op("select", is_special, const(math.inf, DType.FLOAT64), size)
    return cast(op("select", op("eq", op("shr", bits, dtype.bits - 1), 1), -size, size), dtype)
