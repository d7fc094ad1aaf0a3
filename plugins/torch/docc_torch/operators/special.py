"""Special functions that are not scalar operators. They are computed in float64."""

from __future__ import annotations

import math
from collections.abc import Sequence

from docc.ir import DType, Scalar, const, op
from docc_sdk.tensor import Tensor
from docc_torch.operators.elementwise import apply
from docc_torch.operators.table import Call, register

#: B(2k) / 2k for the Bernoulli numbers B, from k = 7 down to 1.
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
#: From here on, that series is exact to the last bit.
_DIGAMMA_START = 10


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    result: Scalar = const(coefficients[0], x.dtype)
    for coefficient in coefficients[1:]:
        result = result * x + coefficient
    return result


@register("digamma")
def _digamma(c: Call, x: Tensor) -> Tensor:
    def function(x: Scalar) -> Scalar:
        x = c.b.hold(x)
        y = c.b.hold(op("select", op("lt", x, 0), 1 - x, x))
        z = c.b.hold(y + _DIGAMMA_START)
        square = c.b.hold(1 / (z * z))
        result = op("log", z) - 0.5 / z - square * _polynomial(square, _DIGAMMA_SERIES)
        for step in reversed(range(_DIGAMMA_START)):
            result -= 1 / (y + step if step else y)
        result, part = c.b.hold(result), c.b.hold(x - op("trunc", x))
        reflected = op(
            "select", op("eq", part, 0), math.nan, result - math.pi / op("tan", math.pi * part)
        )
        return op("select", op("lt", x, 0), reflected, result)

    return apply(c, function, x, common=DType.FLOAT64)


@register("erfinv")
def _inverse_error_function(c: Call, x: Tensor) -> Tensor:
    def function(x: Scalar) -> Scalar:
        size = c.b.hold(op("abs", x))
        # Winitzki's estimate is good to 0.2%, and each step of Halley's method cubes the error.
        logarithm = c.b.hold(op("log", (1 - size) * (1 + size)))
        middle = c.b.hold(2 / (math.pi * 0.147) + logarithm / 2)
        root = op("sqrt", middle * middle - logarithm / 0.147)
        y = c.b.hold(op("sqrt", op("max", root - middle, 0)))
        for _ in range(3):
            excess = op(
                "select", op("lt", size, 0.5), op("erf", y) - size, 1 - size - op("erfc", y)
            )
            step = c.b.hold(excess * op("exp", y * y) * (math.sqrt(math.pi) / 2))
            y = c.b.hold(y - step / (1 + y * step))
        return op("copysign", op("select", op("eq", size, 1), math.inf, y), x)

    return apply(c, function, x, common=DType.FLOAT64)
