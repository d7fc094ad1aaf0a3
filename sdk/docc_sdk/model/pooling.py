"""Pools over [batch, channels, *space]."""

from __future__ import annotations

import itertools
from functools import partial, reduce

from docc.ir import DType, Scalar, cast, const, dense_strides, op, symbolic
from docc.ir.operators import identity
from docc.symbolic import ZERO, Expr, all_of, maximum, minimum, product, total
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.normalization import reduced
from docc_sdk.model.precision import widened
from docc_sdk.model.windows import Window
from docc_sdk.tensor import Tensor, astype, elementwise
from docc_sdk.tensor.values import Index

#: A window of up to so many elements is one expression, which its reader can absorb.
_MOST_UNROLLED = 27


def pool(b: ModelBuilder, operator: str, value: Tensor, window: Window) -> Tensor:
    """Reduce each window in the working type. What lies outside the tensor does not count."""
    value, ndim = widened(value), value.ndim
    patches = window.slide(b, value, const(identity(operator, value.dtype), value.dtype))
    size = product(window.kernel)
    if not (size.is_constant and size.constant <= _MOST_UNROLLED):
        return reduced(b, operator, patches, range(ndim, patches.ndim), keep=False)
    taps = list(itertools.product(*(range(n.constant) for n in window.kernel)))

    def element(index: Index) -> Scalar:
        return reduce(partial(op, operator), (patches.at(*index, *tap) for tap in taps))

    order = tuple(axis for axis in patches.order if axis < ndim)
    return Tensor(patches.shape[:ndim], value.dtype, element, order=order)


def max_pool(b: ModelBuilder, value: Tensor, window: Window) -> Tensor:
    return astype(pool(b, "max", value, window), value.dtype)


def max_pool_positions(b: ModelBuilder, value: Tensor, window: Window) -> Tensor:
    """Where each window's first maximum or its last NaN lies, in C order over the axes of space."""
    value, space = b.reusable(value), value.shape[2:]
    shape = (*value.shape[:2], *window.counts(b, space))
    result = b.allocate(shape, DType.INT64, "position", value.order)
    with b.nest(shape, value.order) as index:
        best = b.variable("best", const(0, value.dtype))
        found = b.variable("found", const(-1, DType.INT64))
        with b.nest(window.kernel) as tap:
            axes = zip(index[2:], window.strides, tap, window.dilations, window.pads, strict=True)
            place = [i * stride + k * step - pads[0] for i, stride, k, step, pads in axes]
            with b.when(all_of((i >= 0) & (i < n) for i, n in zip(place, space, strict=True))):
                new = b.variable("candidate", value.at(*index[:2], *place))
                wins = op("gt", new, best) | op("lt", found, 0) | op("ne", new, new)
                flat = total(i * step for i, step in zip(place, dense_strides(space), strict=True))
                is_better = b.variable("is_better", wins)
                b.assign(best, op("select", is_better, new, best))
                b.assign(found, op("select", is_better, symbolic(flat), found))
        b.assign(result.memlet(*index), found)
    return result


def average_pool(b: ModelBuilder, value: Tensor, window: Window, *, counts_pads: bool) -> Tensor:
    """With `counts_pads` the pads count as zeros, but never what overhangs them."""
    space, sums = value.shape[2:], pool(b, "add", value, window)

    def inside(axis: int, position: Expr) -> Expr:
        (before, after), step = window.pads[axis], window.dilations[axis]
        low, high = (-before, space[axis] + after) if counts_pads else (ZERO, space[axis])
        start = position * window.strides[axis] - before
        stop = minimum(-((start - high) // step), window.kernel[axis])
        return b.facts.simplify(maximum(stop - maximum(-((start - low) // step), 0), 0))

    def count(index: Index) -> Scalar:
        return cast(symbolic(product(itertools.starmap(inside, enumerate(index)))), sums.dtype)

    order = tuple(axis - 2 for axis in sums.order if axis > 1)
    counts = Tensor(sums.shape[2:], sums.dtype, count, order=order, cheap=True)
    return astype(elementwise(b, Scalar.__truediv__, sums.dtype, sums, counts), value.dtype)
