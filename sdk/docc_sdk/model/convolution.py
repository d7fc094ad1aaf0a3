"""Convolutions over [batch, channels, *space], as contractions that read their input in place."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

from docc.ir import Scalar, const
from docc.symbolic import ONE, ZERO, ExprLike, equal, expr, maximum, product
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.normalization import affine, along_channels
from docc_sdk.model.precision import widened
from docc_sdk.model.products import contract
from docc_sdk.model.shapes import reshape
from docc_sdk.model.windows import Window, channels_last
from docc_sdk.tensor import Raises, Tensor, astype, narrow, splat, view
from docc_sdk.tensor.values import Index

#: A depthwise convolution of up to so many taps is one expression, which its reader can absorb.
_MOST_UNROLLED = 49


def convolution(
    b: ModelBuilder,
    value: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int = 1,
) -> Tensor:
    """`weight` is [outputs, channels / groups, *kernel], of the value's type."""
    dtype, ndim = value.dtype, value.ndim
    _check(b, value, weight, groups)
    outputs, inputs = weight.shape[:2]
    message = "the input has {} channels, but the weights are for {}"
    b.require(
        equal(value.shape[1], inputs * groups),
        "ValueError",
        message,
        value.shape[1],
        inputs * groups,
    )
    value, weight = widened(value), b.settle(widened(weight))
    patches = window.slide(b, value, const(0, value.dtype), channels_last(ndim))
    taps = product(window.kernel)
    if inputs is ONE and groups > 1 and taps.is_constant and taps.constant <= _MOST_UNROLLED:
        result = _depthwise(b, patches, weight, groups)
    else:
        space, kernel = [f"x{a}" for a in range(2, ndim)], [f"k{a}" for a in range(2, ndim)]
        # The channels come last among the depths, as they do in memory.
        rest = patches.shape[2:]
        patches = view(
            patches,
            (patches.shape[0], expr(groups), *rest, inputs),
            lambda i: (i[0], i[1] * inputs + i[-1], *i[2:-1]),
        )
        grouped = contract(
            b,
            patches,
            ["n", "g", *space, *kernel, "c"],
            _grouped(b.stored(weight), groups),
            ["g", "o", "c", *kernel],
            ["n", "g", "o", *space],
            ["n", *space, "g", "o"],
        )
        result = reshape(b, grouped, (grouped.shape[0], outputs, *grouped.shape[3:]))
        result.order = channels_last(ndim)
    return astype(_biased(b, result, bias), dtype)


def transposed_convolution(
    b: ModelBuilder,
    value: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    window: Window,
    groups: int = 1,
    extra: Sequence[ExprLike] | None = None,
) -> Tensor:
    """`weight` is [channels, outputs / groups, *kernel], of the value's type.

    The pads are cut off the result, or added if they are negative, and `extra` is added at its end.
    """
    dtype, ndim = value.dtype, value.ndim
    _check(b, value, weight, groups)
    message = "the input has {} channels, but the weights are for {}"
    b.require(
        equal(value.shape[1], weight.shape[0]),
        "ValueError",
        message,
        value.shape[1],
        weight.shape[0],
    )
    value = b.arranged(widened(value), channels_last(ndim))
    batch, share, width = value.shape[0], weight.shape[0] // groups, weight.shape[1]
    space, kernel = [f"x{a}" for a in range(2, ndim)], [f"k{a}" for a in range(2, ndim)]
    labels = ["n", *space, *kernel, "g", "o"]
    columns = contract(
        b,
        view(
            value,
            (batch, expr(groups), share, *value.shape[2:]),
            lambda i: (i[0], i[1] * share + i[2], *i[3:]),
        ),
        ["n", "g", "c", *space],
        _grouped(b.stored(b.settle(widened(weight))), groups),
        ["g", "c", "o", *kernel],
        labels,
        labels,
    )
    lengths, margins, totals = [], [], []
    for axis, (before, after) in enumerate(window.pads):
        full = (value.shape[axis + 2] - 1) * window.strides[axis] + window.reach[axis]
        lengths.append(full + (extra[axis] if extra else 0) - before - after)
        b.require(lengths[-1] >= 0, "ValueError", "the pads leave a length of {}", lengths[-1])
        margins.append(b.facts.simplify(maximum(-before, 0)))
        totals.append(b.facts.simplify(margins[-1] + maximum(full, before + lengths[-1])))
    zeros = splat(const(0, value.dtype), (batch, width * groups, *totals))
    result = b.copy(zeros, "spread", channels_last(ndim))
    with b.nest(columns.shape) as index:
        steps = zip(
            margins, index[1:], window.strides, index[ndim - 1 :], window.dilations, strict=False
        )
        places = (margin + i * stride + k * step for margin, i, stride, k, step in steps)
        cell = result.memlet(index[0], index[-2] * width + index[-1], *places)
        b.assign(cell, cell + columns.element(index))
    for axis, (before, _) in enumerate(window.pads):
        result = narrow(result, axis + 2, margins[axis] + before, lengths[axis])
    return astype(_biased(b, result, bias), dtype)


def _check(b: ModelBuilder, value: Tensor, weight: Tensor, groups: int) -> None:
    if value.ndim != weight.ndim or value.ndim < 3:
        ranks = f"{value.ndim} dimensions with weights of {weight.ndim}"
        raise Raises("ValueError", f"cannot convolve an input of {ranks}")
    if groups < 1:
        raise Raises("ValueError", "the number of groups must be positive")
    message = f"{{}} channels cannot be shared among {groups} groups"
    b.require(equal(weight.shape[0] % groups, 0), "ValueError", message, weight.shape[0])


def _grouped(weight: Tensor, groups: int) -> Tensor:
    share = weight.shape[0] // groups
    shape = (expr(groups), share, *weight.shape[1:])
    return view(weight, shape, lambda i: (i[0] * share + i[1], *i[2:]))


def _depthwise(b: ModelBuilder, patches: Tensor, weight: Tensor, groups: int) -> Tensor:
    ndim, repeats = weight.ndim, weight.shape[0] // groups
    factors = b.arranged(weight, [*range(1, ndim), 0], "taps")
    taps = list(itertools.product(*(range(n.constant) for n in weight.shape[2:])))

    def element(index: Index) -> Scalar:
        place = (index[0], index[1] // repeats, *index[2:])
        terms = (patches.at(*place, *tap) * factors.at(index[1], ZERO, *tap) for tap in taps)
        return reduce(Scalar.__add__, terms)

    shape = (patches.shape[0], weight.shape[0], *patches.shape[2:ndim])
    return Tensor(shape, patches.dtype, element, order=channels_last(ndim))


def _biased(b: ModelBuilder, value: Tensor, bias: Tensor | None) -> Tensor:
    if bias is not None and bias.ndim != 1:
        raise Raises("ValueError", "the bias of a convolution must be a vector")
    return affine(b, value, None, bias and along_channels(bias, value.ndim))
