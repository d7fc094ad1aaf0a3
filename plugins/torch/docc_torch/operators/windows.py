"""Convolutions, pools and their gradients."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from docc.ir import Scalar
from docc.symbolic import ZERO, ExprLike
from docc_sdk.model import gradients
from docc_sdk.model.adaptive import (
    adaptive_average_gradient,
    adaptive_average_pool,
    adaptive_max_pool,
)
from docc_sdk.model.convolution import convolution, transposed_convolution
from docc_sdk.model.normalization import reduced
from docc_sdk.model.pooling import average_pool, max_pool, max_pool_positions, pool
from docc_sdk.model.windows import Window
from docc_sdk.tensor import Tensor, narrow, rearrange
from docc_torch.operators.creation import shape_of
from docc_torch.operators.elementwise import apply
from docc_torch.operators.table import Call, register

Sizes = Sequence[ExprLike]


def _window(
    c: Call, kernel: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil_mode: bool = False
) -> Window:
    lists = (c.each_axis(each, len(kernel)) for each in (stride or kernel, dilation, padding))
    return Window.of(kernel, *lists, ceil_mode=ceil_mode)


@register("convolution", stores=True)
def _convolution(
    c: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    output_padding: Sizes,
    groups: ExprLike,
) -> Tensor:
    window = _window(c, weight.shape[2:], stride, padding, dilation)
    if not transposed:
        return convolution(c.b, x, weight, bias, window, c.fixed(groups))
    extra = c.each_axis(output_padding, x.ndim - 2)
    return transposed_convolution(c.b, x, weight, bias, window, c.fixed(groups), extra)


@register("convolution_backward")
def _convolution_gradients(
    c: Call,
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    _: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    __: Sizes,
    groups: ExprLike,
    ___: Sequence[bool],
) -> list[Tensor | None]:
    b, count, gradient = c.b, c.fixed(groups), c.b.reusable(gradient)
    window = _window(c, weight.shape[2:], stride, padding, dilation)
    results: list[Tensor | None] = [None] * 3
    if c.is_used(0) and transposed:
        found = convolution(b, gradient, weight, None, window, count)
        for axis in range(2, x.ndim):
            found = narrow(found, axis, ZERO, x.shape[axis])
        results[0] = found
    elif c.is_used(0):
        results[0] = gradients.of_convolution_input(b, gradient, weight, x.shape[2:], window, count)
    if c.is_used(1):
        small, large = (x, gradient) if transposed else (gradient, x)
        results[1] = gradients.of_convolution_weight(b, small, large, window, count)
    if c.is_used(2):
        results[2] = c.tensor(
            reduced(b, "add", gradient, [0, *range(2, x.ndim)], keep=False), x.dtype
        )
    return results


def _pooling(names: str, **traits: Any) -> Callable[[Callable[..., Any]], None]:
    """Register a function of batched tensors for each rank, which it takes after the call."""

    def enter(function: Callable[..., Any], rank: int) -> None:
        @register(names.format(rank), **traits)
        def translate(c: Call, *values: Any) -> Any:
            if values[0].ndim == rank + 2:
                return function(c, rank, *values)
            batched = (
                rearrange(each, [None, *range(each.ndim)]) if isinstance(each, Tensor) else each
                for each in values
            )
            found = function(c, rank, *batched)
            if isinstance(found, Tensor):
                return rearrange(found, range(1, rank + 2))
            return [each and rearrange(each, range(1, rank + 2)) for each in found]

    def for_each_rank(function: Callable[..., Any]) -> None:
        for rank in (2, 3):
            enter(function, rank)

    return for_each_rank


@_pooling("max_pool{}d_with_indices")
def _max_pool(c: Call, rank: int, x: Tensor, kernel: Sizes, *settings: Any) -> list[Tensor | None]:
    window = _window(c, c.each_axis(kernel, rank), *settings)
    return [
        max_pool(c.b, x, window) if c.is_used(0) else None,
        max_pool_positions(c.b, x, window) if c.is_used(1) else None,
    ]


@_pooling("max_pool{0}d_with_indices_backward adaptive_max_pool{0}d_backward")
def _max_pool_gradient(c: Call, rank: int, gradient: Tensor, x: Tensor, *rest: Any) -> Tensor:
    return gradients.of_max_pool(c.b, gradient, rest[-1], x.shape)


@_pooling(
    "avg_pool{}d", unless=lambda given: not given["self"].is_floating_point() and "for integers"
)
def _average_pool(
    c: Call,
    rank: int,
    x: Tensor,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil_mode: bool,
    counts_pads: bool,
    divisor: int | None,
) -> Tensor:
    window = _window(c, c.each_axis(kernel, rank), stride, padding, [1], ceil_mode)
    if divisor is None:
        return average_pool(c.b, x, window, counts_pads=counts_pads)
    return apply(c, Scalar.__truediv__, pool(c.b, "add", x, window), divisor)


@_pooling("avg_pool{}d_backward")
def _average_pool_gradient(
    c: Call,
    rank: int,
    gradient: Tensor,
    x: Tensor,
    kernel: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil_mode: bool,
    counts_pads: bool,
    divisor: int | None,
) -> Tensor:
    window = _window(c, c.each_axis(kernel, rank), stride, padding, [1], ceil_mode)
    if divisor is None:
        found = gradients.of_average_pool(c.b, gradient, x.shape[2:], window, counts_pads)
    else:
        shares = apply(c, Scalar.__truediv__, gradient, divisor)
        found = gradients.of_sum_pool(c.b, shares, x.shape[2:], window)
    return c.tensor(found)


@_pooling("_adaptive_avg_pool{}d")
def _adaptive_average(c: Call, rank: int, x: Tensor, size: Sizes) -> Tensor:
    return adaptive_average_pool(c.b, x, shape_of(c, size))


@_pooling("_adaptive_avg_pool{}d_backward")
def _adaptive_average_gradient(c: Call, rank: int, gradient: Tensor, x: Tensor) -> Tensor:
    return adaptive_average_gradient(c.b, gradient, x.shape[2:])


@_pooling("adaptive_max_pool{}d")
def _adaptive_max(c: Call, rank: int, x: Tensor, size: Sizes) -> tuple[Tensor, Tensor]:
    return adaptive_max_pool(c.b, x, shape_of(c, size))
