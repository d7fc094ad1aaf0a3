"""Fourier transforms."""

from __future__ import annotations

from collections.abc import Sequence

from docc.ir import DType, cast, op
from docc.symbolic import Expr, ExprLike, expr, product
from docc_sdk.tensor import Tensor, elementwise
from docc_sdk.tensor.fourier import fft, irfft, rfft
from docc_torch.operators.table import Call, number, register


def _scaled(c: Call, result: Tensor, count: Expr, normalization: int) -> Tensor:
    """Mode 1 divides by the root of the number of points, and mode 2 by that number."""
    if normalization:
        points = number(count, DType.FLOAT64)
        factor = cast(1 / (op("sqrt", points) if normalization == 1 else points), result.dtype)
        result = elementwise(c.b, lambda x: x * factor, result.dtype, result)
    return c.tensor(result)


@register("_fft_c2c", complex=True)
def _complex(c: Call, x: Tensor, dims: Sequence[int], normalization: int, forward: bool) -> Tensor:
    for axis in dims:
        x = fft(c.b, x, axis, inverse=not forward)
    return _scaled(c, x, product(x.shape[axis] for axis in dims), normalization)


@register("_fft_r2c", complex=True)
def _of_real(c: Call, x: Tensor, dims: Sequence[int], normalization: int, half: bool) -> Tensor:
    result = (rfft if half else fft)(c.b, x, dims[-1])
    for axis in dims[:-1]:
        result = fft(c.b, result, axis)
    return _scaled(c, result, product(x.shape[axis] for axis in dims), normalization)


@register("_fft_c2r", complex=True)
def _to_real(c: Call, x: Tensor, dims: Sequence[int], normalization: int, n: ExprLike) -> Tensor:
    for axis in dims[:-1]:
        x = fft(c.b, x, axis, inverse=True)
    result = irfft(c.b, x, dims[-1], expr(n))
    return _scaled(c, result, product(result.shape[axis] for axis in dims), normalization)
