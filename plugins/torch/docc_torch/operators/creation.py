"""Tensors that are made from numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from docc.ir import DType, cast, op, symbolic
from docc.symbolic import Expr, ExprLike, expr
from docc_sdk.model.resampling import as_length
from docc_sdk.tensor import Tensor, splat
from docc_sdk.tensor.values import Shape
from docc_sdk.tensor.views import range_length
from docc_torch.nodes import example, formula
from docc_torch.operators.table import Call, Number, number, register


def shape_of(c: Call, size: Sequence[ExprLike]) -> Shape:
    shape = tuple(map(expr, size))
    for extent in shape:
        c.b.require(extent >= 0, "RuntimeError", "a tensor cannot have the extent {}", extent)
    return shape


@register("full", complex=True)
def _full(c: Call, size: Sequence[ExprLike], value: Number, *_: Any) -> Tensor:
    return splat(number(value, c.dtype), shape_of(c, size))


@register("full_like fill.Scalar", complex=True)
def _full_like(c: Call, x: Tensor, value: Number, *_: Any) -> Tensor:
    return splat(number(value, c.dtype), x.shape)


@register("empty.memory_format empty_strided empty_permuted _efficientzerotensor", complex=True)
def _empty(c: Call, size: Sequence[ExprLike], *_: Any) -> Tensor:
    return _full(c, size, 0)


@register("scalar_tensor", complex=True)
def _scalar(c: Call, value: Number, *_: Any) -> Tensor:
    return _full(c, (), value)


@register("arange.start_step")
def _range(c: Call, start: Number, end: Number, step: Number, *_: Any) -> Tensor:
    b, dtype = c.b, c.dtype
    kind = DType.FLOAT64 if dtype.is_float else DType.INT64
    if all(isinstance(each, int | float) for each in (start, end, step)):
        length = expr(formula(example(c.node).shape[0]))
    elif (
        isinstance(start, int | Expr)
        and isinstance(end, int | Expr)
        and isinstance(step, int | Expr)
    ):
        length = range_length(b, expr(start), expr(end), expr(step))
    else:
        low, high, stride = (number(each, DType.FLOAT64) for each in (start, end, step))
        length = as_length(b, op("ceil", (high - low) / stride), "the length of the range")
    first, stride = number(start, kind), number(step, kind)
    if kind is DType.INT64 and isinstance(start, int | Expr) and isinstance(step, int | Expr):
        return Tensor(
            (length,), dtype, lambda i: cast(symbolic(i[0] * step + start), dtype), cheap=True
        )
    return Tensor(
        (length,), dtype, lambda i: cast(first + cast(symbolic(i[0]), kind) * stride, dtype)
    )


@register("prims::iota")
def _iota(c: Call, length: ExprLike, start: ExprLike, step: ExprLike, *_: Any) -> Tensor:
    return _range(c, start, expr(length) * step + start, step)
