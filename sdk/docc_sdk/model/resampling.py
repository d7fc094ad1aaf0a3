"""Reading a tensor between its elements: resizing it along axes, and sampling it at a grid.

A position is a float, and is whole at the middle of an element.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Literal, TypeAlias

from attrs import frozen

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import Expr, ExprLike, equal, expr
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.normalization import reduced
from docc_sdk.model.precision import working_type
from docc_sdk.model.windows import channels_last
from docc_sdk.tensor import Raises, Tensor, astype, elementwise, splat
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Index

__all__ = [
    "LINEAR",
    "Filter",
    "Padding",
    "Stretch",
    "as_float",
    "as_length",
    "clamped",
    "cubic",
    "grid_sample",
    "interpolate",
    "narrowed",
    "nearest",
    "place",
    "sampler",
]

Padding: TypeAlias = Literal["zeros", "border", "reflection"]
#: An index along one axis, its weight if it has one, and whether it counts if it may not.
_Tap: TypeAlias = tuple[Expr, Scalar | None, Scalar | None]
#: Up to so many taps along an axis are one expression, which its reader can absorb.
_MOST_UNROLLED = 8


@frozen
class Filter:
    """The weight of an element at a distance, which is between 0 and `reach`."""

    reach: int
    weight: Callable[[Scalar], Scalar]


LINEAR = Filter(1, lambda distance: 1 - distance)


def cubic(a: float = -0.75) -> Filter:
    """Keys' cubic convolution."""

    def weight(x: Scalar) -> Scalar:
        near, far = ((a + 2) * x - (a + 3)) * x * x + 1, (x - 1) * (x - 2) * (x - 2) * a
        return op("select", op("le", x, 1), near, far)

    return Filter(2, weight)


@frozen
class Stretch:
    """How one axis is resized."""

    length: Expr
    #: The position in the source, a float, for an int64 index of the result.
    source: Callable[[Scalar], Scalar]
    #: For antialiasing, old length / new length. Above 1, the filter is widened by this much.
    widening: Scalar | None = None


def as_float(value: ExprLike, dtype: DType = DType.FLOAT32) -> Scalar:
    return cast(symbolic(expr(value)), dtype)


def as_length(b: ModelBuilder, value: Scalar, what: str) -> Expr:
    """A float, rounded down, as an extent; ValueError if it cannot be one."""
    is_valid = op("ge", value, 0) & op("lt", value, LARGEST_EXTENT)
    whole = cast(op("select", is_valid, value, -1), DType.INT64)
    known = b.known(splat(whole))
    length = b.named(whole, "length", (-1, LARGEST_EXTENT)) if known is None else expr(int(known))
    b.require(length >= 0, "ValueError", f"{what} is negative, too large or not a number")
    return length


def clamped(position: Scalar, extent: Expr) -> Scalar:
    """A whole float, which may be NaN, as the closest int64 index of an axis that is not empty."""
    above = op("select", op("gt", position, 0), position, 0)
    return op("min", cast(op("min", above, LARGEST_EXTENT), DType.INT64), symbolic(extent - 1))


def place(b: ModelBuilder, index: Scalar) -> Expr:
    """A result of `clamped` as a subscript."""
    return b.named(index, "place", (0, LARGEST_EXTENT))


def narrowed(value: Scalar, dtype: DType) -> Scalar:
    """A float in another type. An integer is the closest one that the type has; NaN gives 0."""
    if not dtype.is_integer:
        return cast(value, dtype)
    low, high = dtype.limits
    whole = op("rint", value)
    is_inside = op("gt", whole, low) & op("lt", whole, high)
    inside = cast(op("select", is_inside, whole, 0), dtype)
    above = op("select", op("le", whole, low), low, inside)
    return op("select", op("ge", whole, high), high, above)


def nearest(b: ModelBuilder, value: Tensor, axes: Mapping[int, Stretch]) -> Tensor:
    """Resize by copying elements. The caller's positions are already rounded."""
    if not axes:
        return value
    source = b.reusable(value)

    def table(extent: Expr, stretch: Stretch) -> Tensor:
        _require_source(b, extent, stretch)
        places = Tensor(
            (stretch.length,),
            DType.INT64,
            lambda i: clamped(stretch.source(symbolic(i[0])), extent),
        )
        return _table(b, places, "places")

    tables = {axis: table(value.shape[axis], stretch) for axis, stretch in axes.items()}

    def element(index: Index) -> Scalar:
        return source.at(
            *(place(b, tables[a].at(i)) if a in tables else i for a, i in enumerate(index))
        )

    shape = tuple(axes[a].length if a in axes else n for a, n in enumerate(value.shape))
    return Tensor(shape, value.dtype, element, order=value.order, cheap=True)


def interpolate(
    b: ModelBuilder,
    value: Tensor,
    axes: Mapping[int, Stretch],
    kernel: Filter,
    *,
    excludes_outside: bool = False,
) -> Tensor:
    """Resize with a filter, one axis at a time.

    A tap outside the tensor reads its edge. With `excludes_outside`, the others share its weight.
    """
    if not axes:
        return value
    result = astype(value, _float_type(value.dtype))
    # The pass along the fastest axis reads out of order, so it is done where there is least data.
    shrinks = all(b.facts.proves(each.length <= value.shape[a]) for a, each in axes.items())
    for axis in sorted(axes, key=value.order.index, reverse=not shrinks):
        result = _filtered(b, b.reusable(result), axis, axes[axis], kernel, excludes_outside)
    return elementwise(b, lambda x: narrowed(x, value.dtype), value.dtype, result)


def _filtered(
    b: ModelBuilder, value: Tensor, axis: int, stretch: Stretch, kernel: Filter, excludes: bool
) -> Tensor:
    _require_source(b, value.shape[axis], stretch)
    places, weights = _taps(b, value.shape[axis], stretch, kernel, excludes, value.dtype)
    shape, count = (*value.shape[:axis], stretch.length, *value.shape[axis + 1 :]), places.shape[0]

    def term(index: Index) -> Scalar:
        tap = index[-1], index[axis]
        there = (*index[:axis], place(b, places.at(*tap)), *index[axis + 1 : -1])
        return weights.at(*tap) * value.element(there)

    if count.is_constant and count.constant <= _MOST_UNROLLED:
        taps = [expr(k) for k in range(count.constant)]
        return Tensor(
            shape,
            value.dtype,
            lambda index: reduce(Scalar.__add__, (term((*index, k)) for k in taps)),
            order=value.order,
        )
    order = list(value.order)
    order.insert(order.index(axis) + 1, value.ndim)
    terms = Tensor((*shape, count), value.dtype, term, order=tuple(order))
    return reduced(b, "add", terms, [value.ndim], keep=False)


def _taps(
    b: ModelBuilder, extent: Expr, stretch: Stretch, kernel: Filter, excludes: bool, dtype: DType
) -> tuple[Tensor, Tensor]:
    """The indices and the weights, as [taps, length]."""
    reach, width = expr(kernel.reach), None
    if stretch.widening is not None:
        width = op("select", op("gt", stretch.widening, 1), stretch.widening, 1)
        width = op("select", symbolic(stretch.length > 0), width, 1)
        reach = as_length(b, op("ceil", width * kernel.reach), "the width of the filter")

    def positions(index: Index) -> tuple[Scalar, Scalar]:
        centre = stretch.source(symbolic(index[1]))
        return centre, op("floor", centre) + as_float(index[0] + 1 - reach, centre.dtype)

    def weight(index: Index) -> Scalar:
        centre, tap = positions(index)
        distance = cast(op("abs", tap - centre), dtype)
        if width is not None:
            distance = distance / cast(width, dtype)
        counts = op("lt", distance, kernel.reach)
        if excludes:
            counts &= op("ge", tap, 0) & op("lt", tap, as_float(extent, tap.dtype))
        return op("select", counts, kernel.weight(distance), 0)

    shape = (2 * reach, stretch.length)
    places = Tensor(shape, DType.INT64, lambda index: clamped(positions(index)[1], extent))
    weights = _table(b, Tensor(shape, dtype, weight), "weights")
    if excludes or width is not None:
        sums = reduced(b, "add", weights, [0])
        shares = elementwise(
            b, lambda w, s: w / op("select", op("eq", s, 0), 1, s), dtype, weights, sums
        )
        weights = b.stored(shares, "weights")
    return _table(b, places, "places"), weights


def _table(b: ModelBuilder, value: Tensor, name: str) -> Tensor:
    known = b.known(value)
    return b.stored(value, name) if known is None else b.constant(known, name)


def _require_source(b: ModelBuilder, extent: Expr, stretch: Stretch) -> None:
    message = "cannot resize an axis of length {} to length {}"
    is_possible = (stretch.length >= 0) & ((extent > 0) | equal(stretch.length, 0))
    b.require(is_possible, "ValueError", message, extent, stretch.length)


def _float_type(dtype: DType) -> DType:
    if dtype.is_float:
        return working_type(dtype)
    if not dtype.is_integer:
        raise Raises("TypeError", f"cannot interpolate between values of {dtype}")
    return DType.FLOAT32 if dtype.bits <= 16 else DType.FLOAT64


def grid_sample(
    b: ModelBuilder,
    value: Tensor,
    grid: Tensor,
    kernel: Filter | None,
    padding: Padding,
    *,
    align_corners: bool,
    rounds_last: bool = False,
) -> Tensor:
    """Sample [batch, channels, *space] at [batch, *points, axes]; with no filter, the nearest.

    The grid lists the last axis first, and spans each from -1 to 1. With `rounds_last`, the nearest
    element is chosen after a reflection instead of before it, which matters for ties.
    """
    space = value.shape[2:]
    if value.ndim < 3 or grid.ndim != value.ndim:
        ranks = f"{value.ndim} dimensions with a grid of {grid.ndim}"
        raise Raises("ValueError", f"cannot sample an input of {ranks}")
    message = "the grid is for a batch of {} with {} axes, but the input has {} with {}"
    fits = equal(grid.shape[0], value.shape[0]) & equal(grid.shape[-1], len(space))
    sizes = grid.shape[0], grid.shape[-1], value.shape[0], len(space)
    b.require(fits, "ValueError", message, *sizes)
    dtype, kind = value.dtype, working_type(grid.dtype)
    if kernel is not None:
        value = astype(value, _float_type(dtype))
    value = b.reusable(value)
    shape = (*value.shape[:2], *grid.shape[1:-1])
    result = b.allocate(shape, dtype, "sampled", channels_last(len(shape)))
    with b.nest(grid.shape[:-1]) as index:
        positions = []
        for axis, extent in enumerate(space):
            x, n = cast(grid.at(*index, len(space) - 1 - axis), kind), as_float(extent, kind)
            x = (x + 1) / 2 * (n - 1) if align_corners else ((x + 1) * n - 1) / 2
            if rounds_last and kernel is None and padding == "reflection":
                x = _reflected(b, b.hold(x), extent, align_corners)
            positions.append(x)
        sample = sampler(b, value, positions, kernel, padding, align_corners=align_corners)
        with b.loop("channel", 0, shape[1]) as channel:
            found = sample(index[0], channel)
            found = found if kernel is None else narrowed(found, dtype)
            b.assign(result.memlet(index[0], channel, *index[1:]), found)
    return result


def sampler(
    b: ModelBuilder,
    value: Tensor,
    positions: Sequence[Scalar],
    kernel: Filter | None,
    padding: Padding,
    *,
    align_corners: bool = False,
) -> Callable[..., Scalar]:
    """Work out the taps for one point in the last axes. The result takes the other indices."""
    axes = []
    for position, extent in zip(positions, value.shape[-len(positions) :], strict=True):
        b.require(extent > 0, "ValueError", "cannot sample an axis of length 0")
        centre = b.hold(position, "position")
        first = b.hold(op("floor" if kernel else "rint", centre), "first")
        taps: list[_Tap] = []
        for step in range(1 - kernel.reach, 1 + kernel.reach) if kernel else [0]:
            tap, weight, is_inside = first + step, None, None
            if kernel:
                distance = op("abs", cast(centre - first, value.dtype) - step)
                # Infinitely far away, the tap on the left has all the weight.
                distance = op("select", op("isinf", centre), abs(step), distance)
                weight = b.hold(kernel.weight(distance), "weight")
            if padding == "reflection":
                tap = _reflected(b, tap, extent, align_corners)
            elif padding == "zeros":
                inside = op("ge", tap, 0) & op("lt", tap, as_float(extent, tap.dtype))
                is_inside = b.hold(inside, "is_inside")
            taps.append((place(b, clamped(tap, extent)), weight, is_inside))
        axes.append(taps)

    def sample(*outer: Expr) -> Scalar:
        terms = []
        for corner in itertools.product(*axes):
            places, weights, tests = zip(*corner, strict=True)
            term = value.at(*outer, *places)
            if padding == "zeros":
                term = op("select", reduce(Scalar.__and__, tests), term, const(0, term.dtype))
            terms.append(term * reduce(Scalar.__mul__, weights) if kernel else term)
        return reduce(Scalar.__add__, terms)

    return sample


def _reflected(b: ModelBuilder, position: Scalar, extent: Expr, align_corners: bool) -> Scalar:
    """Mirrored at the middles of the outermost elements, or else at their outer edges."""
    margin = 0 if align_corners else 0.5
    span = as_float(extent - 1 if align_corners else extent, position.dtype)
    phase = b.hold(op("truncmod", op("abs", position + margin), 2 * span), "phase")
    return op("min", phase, 2 * span - phase) - margin
