"""Functions of one float element. Each keeps NaN, and does not overflow on the way."""

from __future__ import annotations

import math
from collections.abc import Callable

from docc.ir import Const, Scalar, op
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import widened
from docc_sdk.tensor import Tensor, astype, elementwise


def activate(b: ModelBuilder, function: Callable[..., Scalar], *operands: Tensor) -> Tensor:
    """Apply a function in the working type of its operands, and round to the first one's type."""
    wide = [widened(each) for each in operands]
    return astype(elementwise(b, function, wide[0].dtype, *wide), operands[0].dtype)


def relu(x: Scalar) -> Scalar:
    return op("select", op("lt", x, 0), 0, x)


def sigmoid(x: Scalar) -> Scalar:
    return 1 / (1 + op("exp", -x))


def gelu(x: Scalar) -> Scalar:
    return 0.5 * x * (1 + op("erf", x * math.sqrt(0.5)))


def gelu_tanh(x: Scalar) -> Scalar:
    return 0.5 * x * (1 + op("tanh", math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def softplus(x: Scalar) -> Scalar:
    return relu(x) + op("log1p", op("exp", -op("abs", x)))


def power(x: Scalar, y: Scalar) -> Scalar:
    """``x ** y`` for one type. The small whole exponents that models use become products."""
    if isinstance(y, Const) and y.value in (1, 2, 3):
        return x if y.value == 1 else x * x if y.value == 2 else x * x * x
    return op("pow", x, y)
