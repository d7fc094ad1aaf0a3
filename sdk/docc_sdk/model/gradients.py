"""The gradients of convolutions and pools, from the `gradient` of their result."""

from __future__ import annotations

from attrs import evolve

from docc.ir import Scalar, const
from docc.symbolic import ONE, ZERO, expr, maximum, product
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.convolution import convolution, transposed_convolution
from docc_sdk.model.indexing import along, written
from docc_sdk.model.normalization import affine
from docc_sdk.model.pooling import average_pool, pool
from docc_sdk.model.precision import widened, working_type
from docc_sdk.model.products import contract
from docc_sdk.model.shapes import reshape
from docc_sdk.model.windows import Window, channels_last
from docc_sdk.tensor import Tensor, astype, elementwise, flip, narrow, rearrange, splat, view
from docc_sdk.tensor.values import Shape

__all__ = [
    "of_average_pool",
    "of_convolution_input",
    "of_convolution_weight",
    "of_max_pool",
    "of_sum_pool",
]


def of_convolution_input(
    b: ModelBuilder, gradient: Tensor, weight: Tensor, space: Shape, window: Window, groups: int
) -> Tensor:
    """For the input of `convolution`, whose axes of space have these lengths."""
    pairs = list(zip(window.reach, window.pads, strict=True))
    rest = tuple((reach - 1 - before, reach - 1 - after) for reach, (before, after) in pairs)
    is_plain = all(b.facts.proves(each >= 0) for pair in rest for each in pair)
    if is_plain and set(window.strides) == {1}:
        # A convolution itself, with each kernel mirrored: no sums have to be spread out.
        split = _grouped(weight, 0, groups)
        mirrored = rearrange(split, [0, 2, 1, *range(3, split.ndim)])
        for axis in range(3, split.ndim):
            mirrored = flip(mirrored, axis)
        mirrored = b.copy(mirrored, "mirrored", [0, 1, *range(3, split.ndim), 2])
        mirrored = reshape(b, mirrored, (weight.shape[1] * groups, *mirrored.shape[2:]))
        return convolution(b, gradient, mirrored, None, evolve(window, pads=rest), groups)
    axes = zip(space, gradient.shape[2:], window.strides, pairs, strict=True)
    extra = [n + sum(pads) - (count - 1) * step - reach for n, count, step, (reach, pads) in axes]
    result = transposed_convolution(b, gradient, weight, None, window, groups, extra)
    return view(result, (*result.shape[:2], *space), lambda index: index, result.order)


def of_convolution_weight(
    b: ModelBuilder, gradient: Tensor, value: Tensor, window: Window, groups: int
) -> Tensor:
    """For the weight of `convolution`. Windows beyond those that `gradient` has do not count."""
    dtype, ndim = value.dtype, value.ndim
    value, gradient = widened(value), b.arranged(widened(gradient), channels_last(ndim))
    patches = window.slide(b, value, const(0, value.dtype), channels_last(ndim))
    for axis in range(2, ndim):
        patches = narrow(patches, axis, ZERO, gradient.shape[axis])
    space, kernel = [f"x{a}" for a in range(2, ndim)], [f"k{a}" for a in range(2, ndim)]
    result = contract(
        b,
        _grouped(gradient, 1, groups),
        ["n", "g", "o", *space],
        _grouped(patches, 1, groups),
        ["n", "g", "c", *space, *kernel],
        ["g", "o", "c", *kernel],
        ["g", "o", *kernel, "c"],
    )
    return astype(reshape(b, result, (gradient.shape[1], *result.shape[2:])), dtype)


def of_max_pool(b: ModelBuilder, gradient: Tensor, positions: Tensor, shape: Shape) -> Tensor:
    """For an input of this shape, from the positions of the maxima in C order over its space."""
    gradient, positions = (_flat_space(b, each) for each in (gradient, positions))
    zeros = _flat_space(b, splat(const(0, gradient.dtype), shape))
    places = along(b, zeros, positions, 2, wraps=False)
    return reshape(b, written(b, zeros, places, gradient, "add"), shape)


def of_average_pool(
    b: ModelBuilder, gradient: Tensor, space: Shape, window: Window, counts_pads: bool
) -> Tensor:
    """For the input of `average_pool`, in the working type."""
    gradient, one = widened(gradient), const(1, working_type(gradient.dtype))
    ones = splat(one, (ONE, ONE, *space))
    # How many elements a window has, over how many count, is the average of ones.
    averages = average_pool(b, ones, window, counts_pads=counts_pads)
    weights = elementwise(b, Scalar.__truediv__, one.dtype, averages, pool(b, "add", ones, window))
    return of_sum_pool(b, affine(b, gradient, b.stored(weights), None), space, window)


def of_sum_pool(b: ModelBuilder, gradient: Tensor, space: Shape, window: Window) -> Tensor:
    """For the input of a pool that adds, in the working type."""
    gradient = b.reusable(widened(gradient))
    axes = zip(space, gradient.shape[2:], window.strides, window.reach, window.pads, strict=True)
    lengths = [
        b.facts.simplify(maximum(before + n, (count - 1) * stride + reach))
        for n, count, stride, reach, (before, _) in axes
    ]
    zeros = splat(const(0, gradient.dtype), (*gradient.shape[:2], *lengths))
    result = b.copy(zeros, "spread", gradient.order)
    with b.nest(window.kernel) as tap, b.nest(gradient.shape, gradient.order) as index:
        steps = zip(index[2:], window.strides, tap, window.dilations, strict=True)
        cell = result.memlet(*index[:2], *(i * stride + k * step for i, stride, k, step in steps))
        b.assign(cell, cell + gradient.element(index))
    for axis, (n, (before, _)) in enumerate(zip(space, window.pads, strict=True), 2):
        result = narrow(result, axis, before, n)
    return result


def _flat_space(b: ModelBuilder, value: Tensor) -> Tensor:
    return reshape(b, value, (*value.shape[:2], product(value.shape[2:])))


def _grouped(value: Tensor, axis: int, groups: int) -> Tensor:
    """With one axis split into groups and their members."""
    share = value.shape[axis] // groups
    shape = (*value.shape[:axis], expr(groups), share, *value.shape[axis + 1 :])
    return view(value, shape, lambda i: (*i[:axis], i[axis] * share + i[axis + 1], *i[axis + 2 :]))
