"""Random numbers from a counter: each is a pure function of a key and of its position.

So they stay lazy, and do not depend on threads or on the order of loops. The elements of a tensor,
in C order, are the outputs of a SplitMix64 generator that starts at the key.
"""

from __future__ import annotations

import math

from docc.ir import DType, Scalar, cast, const, dense_strides, op, symbolic
from docc.symbolic import total
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.tensor import Tensor, elementwise
from docc_sdk.tensor.values import Index, Shape

__all__ = ["bits", "fraction", "normal"]

_STEP = 0x9E3779B97F4A7C15
_PRECISIONS = {DType.BFLOAT16: 8, DType.FLOAT16: 11, DType.FLOAT32: 24, DType.FLOAT64: 53}


def bits(b: ModelBuilder, seed: Scalar, stream: int, shape: Shape) -> Tensor:
    """Uniform uint64 values. Those of different streams of one integer seed are unrelated."""
    key = b.hold(_mixed(cast(seed, DType.UINT64) + stream * _STEP % (1 << 64)), "key")
    steps = dense_strides(shape)

    def element(index: Index) -> Scalar:
        position = total(i * step for i, step in zip(index, steps, strict=True))
        return _mixed(key + cast(symbolic(position + 1), DType.UINT64) * _STEP)

    return Tensor(shape, DType.UINT64, element)


def fraction(word: Scalar, dtype: DType) -> Scalar:
    """A float in [0, 1) from an element of `bits`. The type holds it exactly."""
    digits = _PRECISIONS[dtype]
    whole, kind = (DType.INT64, dtype) if digits > 24 else (DType.INT32, DType.FLOAT32)
    return cast(cast(cast(op("shr", word, 64 - digits), whole), kind) * 2.0**-digits, dtype)


def normal(b: ModelBuilder, first: Tensor, second: Tensor, dtype: DType) -> Tensor:
    """Standard normal values of float32 or float64 from two streams, by Box and Muller's method."""

    def function(x: Scalar, y: Scalar) -> Scalar:
        radius = op("sqrt", -2 * op("log", 1 - fraction(x, dtype)))
        return radius * op("cos", 2 * math.pi * fraction(y, dtype))

    return elementwise(b, function, dtype, first, second)


def _mixed(state: Scalar) -> Scalar:
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state = op("xor", state, op("shr", state, shift)) * const(factor, DType.UINT64)
    return op("xor", state, op("shr", state, 31))
