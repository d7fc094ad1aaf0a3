"""Pools over [batch, channels, *space] whose windows follow from the size of the result.

Of n elements, window i of m spans those from ``floor(i * n / m)`` up to ``ceil((i + 1) * n / m)``.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from docc.ir import DType, Scalar, cast, const, dense_strides, op, symbolic
from docc.symbolic import Expr, product, total
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import widened
from docc_sdk.tensor import Tensor, astype, splat
from docc_sdk.tensor.values import Index, Shape

__all__ = ["adaptive_average_gradient", "adaptive_average_pool", "adaptive_max_pool"]

_Spans = list[tuple[Expr, Expr]]


def adaptive_average_pool(b: ModelBuilder, value: Tensor, counts: Shape) -> Tensor:
    wide = widened(_source(b, value))
    result = b.allocate((*value.shape[:2], *counts), wide.dtype, "pooled", value.order)
    with b.nest(result.shape, result.order) as index:
        spans = _spans(index, value.shape[2:], counts)
        added = b.variable("total", const(0, wide.dtype))
        with _loops(b, spans) as place:
            b.assign(added, added + wide.at(*index[:2], *place))
        b.assign(result.memlet(*index), added / _size(spans, wide.dtype))
    return astype(result, value.dtype)


def adaptive_average_gradient(b: ModelBuilder, gradient: Tensor, space: Shape) -> Tensor:
    """For an input whose axes of space have these lengths, from the gradient of the result."""
    wide = widened(gradient)
    result = b.copy(splat(const(0, wide.dtype), (*wide.shape[:2], *space)), "spread", wide.order)
    with b.nest(wide.shape, wide.order) as index:
        spans = _spans(index, space, wide.shape[2:])
        share = b.variable("share", wide.element(index) / _size(spans, wide.dtype))
        with _loops(b, spans) as place:
            cell = result.memlet(*index[:2], *place)
            b.assign(cell, cell + share)
    return astype(result, gradient.dtype)


def adaptive_max_pool(b: ModelBuilder, value: Tensor, counts: Shape) -> tuple[Tensor, Tensor]:
    """The maxima, and where the first one or the last NaN lies, in C order over the space."""
    wide, shape, space = widened(_source(b, value)), (*value.shape[:2], *counts), value.shape[2:]
    maxima = b.allocate(shape, wide.dtype, "pooled", value.order)
    positions = b.allocate(shape, DType.INT64, "position", value.order)
    with b.nest(shape, value.order) as index:
        best = b.variable("best", const(0, wide.dtype))
        found = b.variable("found", const(-1, DType.INT64))
        with _loops(b, _spans(index, space, counts)) as place:
            new = b.variable("candidate", wide.at(*index[:2], *place))
            wins = op("gt", new, best) | op("lt", found, 0) | op("ne", new, new)
            is_better = b.variable("is_better", wins)
            flat = total(i * step for i, step in zip(place, dense_strides(space), strict=True))
            b.assign(best, op("select", is_better, new, best))
            b.assign(found, op("select", is_better, symbolic(flat), found))
        b.assign(maxima.memlet(*index), best)
        b.assign(positions.memlet(*index), found)
    return astype(maxima, value.dtype), positions


def _source(b: ModelBuilder, value: Tensor) -> Tensor:
    for extent in value.shape[2:]:
        b.require(extent > 0, "ValueError", "cannot pool over an axis of length 0")
    return b.reusable(value)


def _spans(index: Index, space: Shape, counts: Shape) -> _Spans:
    axes = zip(index[2:], space, counts, strict=True)
    return [(i * n // count, ((i + 1) * n + count - 1) // count) for i, n, count in axes]


def _size(spans: _Spans, dtype: DType) -> Scalar:
    return cast(symbolic(product(stop - start for start, stop in spans)), dtype)


@contextmanager
def _loops(b: ModelBuilder, spans: _Spans) -> Iterator[Index]:
    with ExitStack() as loops:
        yield tuple(loops.enter_context(b.loop("k", start, stop)) for start, stop in spans)
