"""Softmax and norms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from docc.ir import Scalar, const, op
from docc.symbolic import ONE, ZERO, ExprLike, product
from docc_sdk.model.normalization import (
    affine,
    along_channels,
    batch_norm,
    log_softmax,
    moments,
    softmax,
    standardize,
)
from docc_sdk.model.precision import widened
from docc_sdk.model.shapes import axis_of, reshape
from docc_sdk.tensor import Tensor, astype, elementwise, rearrange, splat
from docc_torch.operators.table import Call, number, register


@register("_softmax", lifts=True)
def _softmax(c: Call, x: Tensor, dim: int, _: bool) -> Tensor:
    return softmax(c.b, c.tensor(x), axis_of(dim, x.ndim))


@register("_safe_softmax", lifts=True)
def _safe_softmax(c: Call, x: Tensor, dim: int, _: Any) -> Tensor:
    return softmax(c.b, c.tensor(x), axis_of(dim, x.ndim), safe=True)


@register("_log_softmax", lifts=True)
def _log_softmax(c: Call, x: Tensor, dim: int, _: bool) -> Tensor:
    return log_softmax(c.b, c.tensor(x), axis_of(dim, x.ndim))


def _typed(c: Call, *results: Tensor) -> list[Tensor]:
    return [astype(each, c.type_of(position)) for position, each in enumerate(results)]


@register("native_layer_norm")
def _layer_norm(
    c: Call, x: Tensor, shape: Sequence[Any], weight: Tensor | None, bias: Tensor | None, eps: float
) -> list[Tensor]:
    result, centre, inverse = standardize(c.b, x, range(x.ndim - len(shape), x.ndim), eps)
    return _typed(c, affine(c.b, result, weight, bias), centre, inverse)


@register("native_group_norm")
def _group_norm(
    c: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: ExprLike,
    channels: ExprLike,
    _: ExprLike,
    groups: int,
    eps: float,
) -> list[Tensor]:
    b = c.b
    grouped = reshape(b, x, (x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]))
    result, centre, inverse = standardize(b, grouped, range(2, grouped.ndim), eps)
    shape = (*grouped.shape[1:3], *[ONE] * (x.ndim - 2))
    result = affine(b, result, *(each and reshape(b, each, shape) for each in (weight, bias)))
    statistics = (rearrange(each, [0, 1]) for each in (centre, inverse))
    return _typed(c, reshape(b, c.tensor(result), x.shape), *statistics)


@register("_native_batch_norm_legit_no_training")
def _batch_norm(
    c: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    centre: Tensor,
    variance: Tensor,
    _: float,
    eps: float,
) -> list[Tensor]:
    nothing = splat(const(0, x.dtype), (ZERO,))
    return _typed(c, batch_norm(c.b, x, centre, variance, weight, bias, eps), nothing, nothing)


def _in_training(
    c: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The result, and for each channel the mean, the inverse deviation and the variance."""
    b, x = c.b, c.b.reusable(x)
    centre, variance = moments(b, x, [0, *range(2, x.ndim)])
    inverse = b.stored(elementwise(b, lambda v: 1 / op("sqrt", v + eps), centre.dtype, variance))
    result = elementwise(b, lambda x, m, s: (x - m) * s, centre.dtype, widened(x), centre, inverse)
    result = affine(b, result, *(each and along_channels(each, x.ndim) for each in (weight, bias)))
    return result, rearrange(centre, [1]), rearrange(inverse, [1]), rearrange(variance, [1])


@register(
    "_native_batch_norm_legit.no_stats",
    unless=lambda given: not given["training"] and "without statistics outside training",
)
def _batch_norm_alone(
    c: Call, x: Tensor, weight: Tensor | None, bias: Tensor | None, _: bool, __: float, eps: float
) -> list[Tensor]:
    return _typed(c, *_in_training(c, x, weight, bias, eps)[:3])


@register("_native_batch_norm_legit_functional")
def _batch_norm_with_update(
    c: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    old_centre: Tensor,
    old_variance: Tensor,
    training: bool,
    momentum: float,
    eps: float,
) -> list[Tensor]:
    if not training:
        results = _batch_norm(c, x, weight, bias, old_centre, old_variance, momentum, eps)
        return _typed(c, *results, old_centre, old_variance)
    result, centre, inverse, variance = _in_training(c, x, weight, bias, eps)
    b, dtype = c.b, centre.dtype
    count = number(product((x.shape[0], *x.shape[2:])), dtype)
    unbiased = elementwise(b, lambda v: v * count / (count - 1), dtype, variance)

    def moved(old: Scalar, new: Scalar) -> Scalar:
        return momentum * new + (1 - momentum) * old

    pairs = (old_centre, centre), (old_variance, unbiased)
    updated = (elementwise(b, moved, dtype, astype(old, dtype), new) for old, new in pairs)
    return _typed(c, result, centre, inverse, *updated)
