"""Counting values in bins."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np
from attrs import frozen

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import ONE, TRUE, ZERO, Cond, Expr, all_of, equal, expr, maximum
from docc_python.frontend.context import Context
from docc_python.frontend.convert import (
    as_index,
    as_number,
    as_scalar,
    as_tensor,
    dtype_of,
    result_type,
    static_bool,
    static_int,
    unrolled,
)
from docc_python.frontend.library.creation import along, linspace
from docc_python.frontend.library.registry import implements
from docc_python.frontend.library.support import differences, require_all, require_same_shape
from docc_python.frontend.ufuncs import apply
from docc_python.frontend.values import Num, Value, integer, is_number
from docc_sdk.tensor import Raises, Tensor, astype, elementwise, narrow, pick, reduce, splat
from docc_sdk.tensor.searching import bisect_each
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Index


@frozen(eq=False)
class _Bins:
    edges: Tensor
    #: Whether a value lies in any bin.
    covers: Callable[[Scalar], Cond]
    #: The bin of a value that does, which stands at an index of the data.
    find: Callable[[Scalar, Index], Expr]


def _extremes(b: Context, data: Tensor) -> list[Value]:
    """The least and greatest element in one pass, or 0 and 1."""
    kind = data.dtype
    ends = [b.variable(name, const(k, kind)) for k, name in enumerate(["least", "greatest"])]
    with b.when(data.size > 0):
        for end in ends:
            b.assign(end, data.at(*[0] * data.ndim))
    with b.nest(data.shape, data.order) as index:
        for end, name in zip(ends, ("min", "max"), strict=True):
            b.assign(end, op(name, end, data.element(index)))
    return [Num(end) for end in ends]


def _even_bins(b: Context, data: Tensor, number: Value, limits: Value) -> _Bins:
    count = as_index(b, number)
    b.require(count >= 1, "ValueError", "`bins` must be positive, when an integer")
    ends = _extremes(b, data) if limits is None else [as_number(b, x) for x in unrolled(b, limits)]
    if len(ends) != 2:
        raise Raises("ValueError", "the range of a histogram has two ends")
    kind = _real(b, result_type(*ends, data, 1.0))
    spacing = result_type(*ends, 1.0)
    low, high = (b.hold(as_scalar(b, end, spacing)) for end in ends)
    b.require(
        ~b.condition(op("gt", low, high)), "ValueError", "max must be larger than min in range"
    )
    finite = op("isfinite", low) & op("isfinite", high)
    b.require(b.condition(finite), "ValueError", "the range of a histogram is not finite")
    margin = b.hold(cast(op("eq", low, high), spacing) * 0.5)
    points = linspace(
        b, Num(low - margin), Num(high + margin), integer(count + 1), dtype=kind.value
    )
    edges = b.stored(points, "edges")
    rising = elementwise(b, lambda x: op("gt", x, 0), DType.BOOL, differences(b, edges, 0))
    require_all(b, rising, "ValueError", "Too many bins for data range.")
    first, last = b.hold(edges.at(0), "first"), b.hold(edges.at(count), "last")
    wide = DType.FLOAT64
    scale = b.hold(cast(symbolic(count), wide) / (cast(last, wide) - cast(first, wide)), "scale")

    def covers(x: Scalar) -> Cond:
        x = cast(x, kind)
        return TRUE if limits is None else b.condition(op("ge", x, first) & op("le", x, last))

    def find(x: Scalar, index: Index) -> Expr:
        # Rounding can put the guess one bin off, and then the edges decide.
        x, top = cast(x, kind), symbolic(count - 1)
        place = cast((cast(x, wide) - cast(first, wide)) * scale, DType.INT64)
        guess = b.named(op("max", op("min", place, top), 0), "guess", (0, LARGEST_EXTENT))
        below = op("lt", x, edges.at(guess)) & symbolic(guess > 0)
        above = op("ge", x, edges.at(guess + 1)) & symbolic(guess < count - 1)
        shift = cast(above, DType.INT64) - cast(below, DType.INT64)
        return b.named(symbolic(guess) + shift, "bin", (0, LARGEST_EXTENT))

    return _Bins(edges, covers, find)


def _given_bins(b: Context, data: Tensor, bins: Value) -> _Bins:
    edges = b.stored(as_tensor(b, bins), "edges")
    if edges.ndim != 1:
        raise Raises("ValueError", "`bins` must be 1d, when an array")
    b.require(edges.shape[0] > 0, "ValueError", "`bins` must have an edge")
    count, kind = edges.shape[0] - 1, _real(b, result_type(data, edges))
    typed = astype(edges, kind)
    pairs = narrow(edges, 0, ZERO, count), narrow(edges, 0, ONE, count)
    ordered = elementwise(b, lambda x, y: ~op("gt", x, y), DType.BOOL, *pairs)
    require_all(b, ordered, "ValueError", "`bins` must increase monotonically, when an array")

    def covers(x: Scalar) -> Cond:
        x = cast(x, kind)
        return b.condition(op("ge", x, typed.at(0)) & op("le", x, typed.at(count))) & (count > 0)

    def find(x: Scalar, index: Index) -> Expr:
        return b.named(places.element(index), "bin", (0, LARGEST_EXTENT))

    keys = astype(data, kind)
    places = bisect_each(b, count - 1, keys, lambda k, x: op("le", typed.at(k + 1), x))
    return _Bins(edges, covers, find)


def _real(b: Context, dtype: DType) -> DType:
    if dtype.is_complex:
        b.refuse("cannot compile a histogram of complex numbers")
    return dtype


def _samples(b: Context, a: Value) -> Tensor:
    data = as_tensor(b, a)
    _real(b, data.dtype)
    return b.reusable(astype(data, DType.UINT8) if data.dtype is DType.BOOL else data)


def _bins(b: Context, data: Tensor, bins: Value, limits: Value) -> _Bins:
    if isinstance(bins, str):
        b.refuse(f"cannot compile bins={bins!r}", "Give the number of bins, or their edges.")
    if is_number(bins) or (isinstance(bins, Tensor) and not bins.ndim):
        return _even_bins(b, data, bins, limits)
    return _given_bins(b, data, bins)


def _counted(b: Context, axes: Sequence[tuple[Tensor, _Bins]], weights: Value) -> Tensor:
    """The sums of the weights in each bin, in the widest type of their kind."""
    model = axes[0][0]
    amounts = (
        splat(const(1, DType.INT64), model.shape) if weights is None else as_tensor(b, weights)
    )
    require_same_shape(b, amounts, model, "weights should have the same shape as a.")
    kind = {"f": DType.FLOAT64, "c": DType.COMPLEX128}.get(amounts.dtype.kind, DType.INT64)
    shape = tuple(bins.edges.shape[0] - 1 for _, bins in axes)
    counts = b.copy(splat(const(0, kind), shape), "counts")
    with b.nest(model.shape, model.order) as index, ExitStack() as inside:
        point = [(b.hold(data.element(index), "sample"), bins) for data, bins in axes]
        amount = b.hold(cast(amounts.element(index), kind), "weight")
        covered = all_of(bins.covers(x) for x, bins in point)
        if covered is not TRUE:
            inside.enter_context(b.when(covered))
        place = counts.memlet(*(bins.find(x, index) for x, bins in point))
        b.assign(place, place + amount)
    return counts


def _density(b: Context, counts: Tensor, edges: Sequence[Tensor]) -> Value:
    result: Value = counts
    for axis, each in enumerate(edges):
        widths = astype(differences(b, each, 0), DType.FLOAT64)
        result = apply(b, np.divide, [result, along(widths, axis, len(edges))])
    return apply(b, np.divide, [result, b.call(np.sum, counts)])


@implements(np.histogram)
def _histogram(
    b: Context,
    a: Value,
    bins: Value = 10,
    range: Value = None,
    density: Value = None,
    weights: Value = None,
) -> Value:
    data = _samples(b, a)
    found = _bins(b, data, bins, range)
    weights = None if weights is None else as_tensor(b, weights)
    counts = _counted(b, [(data, found)], weights)
    counts = counts if weights is None else astype(counts, dtype_of(weights))
    scaled = static_bool(b, density, "density")
    return _density(b, counts, [found.edges]) if scaled else counts, found.edges


@implements(np.histogram_bin_edges)
def _bin_edges(b: Context, a: Value, bins: Value = 10, range: Value = None) -> Value:
    return _bins(b, _samples(b, a), bins, range).edges


def _grid_histogram(
    b: Context,
    columns: list[Tensor],
    bins: list[Value],
    limits: Value,
    density: Value,
    weights: Value,
) -> tuple[Value, list[Tensor]]:
    ranges = [None] * len(columns) if limits is None else unrolled(b, limits)
    if not len(columns) == len(bins) == len(ranges):
        raise Raises("ValueError", "`bins` and `range` must have one entry for each dimension")
    for each in columns:
        if each.ndim != 1:
            raise Raises("ValueError", "the coordinates of samples must be 1-dimensional")
        require_same_shape(b, each, columns[0], "the coordinates must have the same length")
    kind = result_type(*columns)
    axes = []
    for column, own, ends in zip(columns, bins, ranges, strict=True):
        data = _samples(b, astype(column, kind))
        if ends is not None and is_number(own):  # These edges do not follow the data's type.
            data = astype(data, DType.FLOAT64)
        axes.append((data, _bins(b, data, own, ends)))
    counts = astype(_counted(b, axes, weights), DType.FLOAT64)
    edges = [each.edges for _, each in axes]
    return _density(b, counts, edges) if static_bool(b, density, "density") else counts, edges


@implements(np.histogram2d)
def _histogram2d(
    b: Context,
    x: Value,
    y: Value,
    bins: Value = 10,
    range: Value = None,
    density: Value = None,
    weights: Value = None,
) -> Value:
    is_pair = isinstance(bins, tuple | list) and len(bins) == 2
    if isinstance(bins, Tensor) and bins.ndim:
        is_pair = bool(b.decide(equal(bins.shape[0], 2)))
        b.require(
            equal(bins.shape[0], 2) if is_pair else bins.shape[0] > 2, "ValueError", "bad bins"
        )
    both = unrolled(b, bins) if is_pair else [b.settled(bins)] * 2
    columns = [as_tensor(b, x), as_tensor(b, y)]
    counts, edges = _grid_histogram(b, columns, both, range, density, weights)
    return counts, *edges


@implements(np.histogramdd)
def _histogramdd(
    b: Context,
    sample: Value,
    bins: Value = 10,
    range: Value = None,
    density: Value = None,
    weights: Value = None,
) -> Value:
    if isinstance(sample, tuple | list) and not any(map(is_number, sample)):
        columns = [as_tensor(b, each) for each in sample]
    elif (points := b.reusable(as_tensor(b, sample))).ndim == 2:
        number = static_int(b, integer(points.shape[1]), "the number of coordinates")
        columns = [pick(points, 1, expr(k)) for k in builtins.range(number)]
    else:
        columns = [points]
    each = [bins] * len(columns) if is_number(bins) else unrolled(b, bins)
    counts, edges = _grid_histogram(b, columns, each, range, density, weights)
    return counts, b.new_list(edges)


@implements(np.bincount)
def _bincount(b: Context, x: Value, /, weights: Value = None, minlength: Value = 0) -> Value:
    data = as_tensor(b, x)
    if data.ndim != 1:
        raise Raises("ValueError", "np.bincount takes a 1-dimensional array")
    if data.dtype.is_inexact:
        raise Raises("TypeError", f"cannot cast {data.dtype} to int64 according to the rule 'safe'")
    data, least = astype(b.reusable(data), DType.INT64), as_index(b, minlength)
    b.require(least >= 0, "ValueError", "'minlength' must not be negative")
    # As an unsigned number a negative one is huge, so that one pass finds both.
    ends = elementwise(
        b, lambda k: op("min", k, 2**62) + 1, DType.UINT64, astype(data, DType.UINT64)
    )
    top = b.named(cast(reduce(b, "max", ends, [0]).at(), DType.INT64), "top", (0, 2**62 + 1))
    b.require(top <= LARGEST_EXTENT, "ValueError", "an element is negative, or far too large")
    length = b.named(symbolic(maximum(top, least)), "length", (0, LARGEST_EXTENT))
    amounts = splat(const(1, DType.INT64), data.shape)
    if weights is not None:
        amounts = as_tensor(b, weights)
        if amounts.dtype.is_complex:
            raise Raises("TypeError", "the weights of np.bincount must be real")
        amounts = astype(amounts, DType.FLOAT64)
        require_same_shape(b, amounts, data, "The weights and list don't have the same length.")
    counts = b.copy(splat(const(0, amounts.dtype), (length,)), "counts")
    with b.nest(data.shape) as index:
        place = counts.memlet(b.named(data.element(index), "bin", (0, LARGEST_EXTENT)))
        b.assign(place, place + amounts.element(index))
    return counts
