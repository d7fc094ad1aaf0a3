"""Indexing by tensors, sorting and searching."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import ONE, ZERO, Expr, ExprLike, equal, expr
from docc_sdk.model.indexing import Places, along, nonzero, read, take, written
from docc_sdk.model.normalization import reduced
from docc_sdk.model.precision import widened
from docc_sdk.model.ranking import top_k
from docc_sdk.model.shapes import axis_of, reshape
from docc_sdk.tensor import (
    Tensor,
    astype,
    broadcast,
    broadcast_shapes,
    elementwise,
    narrow,
    pick,
    rearrange,
    splat,
)
from docc_sdk.tensor.searching import bisect
from docc_sdk.tensor.stores import fitted
from docc_torch.nodes import example
from docc_torch.operators.elementwise import apply, promoted, where
from docc_torch.operators.table import Call, Operand, register

Indices = Sequence[Tensor | None]
_REDUCTIONS = {"sum": "add", "prod": "mul", "multiply": "mul", "amax": "max", "amin": "min"}


def _is_mask(index: Tensor) -> bool:
    return index.dtype in (DType.BOOL, DType.UINT8)


def _places(c: Call, x: Tensor, indices: Indices) -> Places:
    chosen: dict[int, Tensor] = {}
    axis = 0
    for index in indices:
        if index is not None and _is_mask(index):
            _require_fit(c, x, index, axis)
            rows = nonzero(c.b, index)
            chosen.update((axis + k, pick(rows, 0, expr(k))) for k in range(index.ndim))
            axis += index.ndim
            continue
        if index is not None:
            chosen[axis] = index
        axis += 1
    # The picked axes stay in place if they are neighbours, and else they come first.
    are_neighbours = max(chosen) - min(chosen) < len(chosen)
    return Places.of(c.b, x, chosen, min(chosen) if are_neighbours else 0)


def _require_fit(c: Call, x: Tensor, mask: Tensor, first: int) -> None:
    for own, extent in zip(mask.shape, x.shape[first:], strict=False):
        message = "a mask of length {} does not fit an axis of length {}"
        c.b.require(equal(own, extent), "IndexError", message, own, extent)


@register("index.Tensor _unsafe_index.Tensor", complex=True)
def _index(c: Call, x: Tensor, indices: Indices) -> Tensor:
    return read(c.b, x, _places(c, x, indices))


@register("index_put _unsafe_index_put", complex=True)
def _index_put(c: Call, x: Tensor, indices: Indices, values: Tensor, accumulate: bool) -> Tensor:
    b, values, given = c.b, c.tensor(values), [each for each in indices if each is not None]
    if len(given) == 1 and _is_mask(mask := given[0]) and not (values.ndim or accumulate):
        first = indices.index(mask)
        _require_fit(c, x, mask, first)
        spread = rearrange(mask, [*range(mask.ndim), *[None] * (x.ndim - first - mask.ndim)])
        return where(c, spread, values, x)
    places = _places(c, x, indices)
    return written(b, x, places, fitted(b, values, places.shape), "add" if accumulate else None)


@register("index_select", lifts=True, complex=True)
def _index_select(c: Call, x: Tensor, dim: int, index: Tensor) -> Tensor:
    index = index if index.ndim else rearrange(index, [None])
    return take(c.b, x, index, axis_of(dim, x.ndim), wraps=False)


@register("embedding", complex=True)
def _embedding(c: Call, weight: Tensor, indices: Tensor, *_: Any) -> Tensor:
    return take(c.b, weight, indices, 0, wraps=False)


def _along(c: Call, x: Tensor, dim: int, index: Tensor) -> Places:
    index = index if index.ndim else rearrange(index, [None])
    return along(c.b, x, index, axis_of(dim, x.ndim), wraps=False)


@register("gather", lifts=True, complex=True)
def _gather(c: Call, x: Tensor, dim: int, index: Tensor, _: bool) -> Tensor:
    if ZERO in index.shape:
        return splat(const(0, x.dtype), index.shape)
    result = read(c.b, x, _along(c, x, dim, index))
    return result if example(c.node).ndim else rearrange(result, [])


@register(
    "scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_reduce.two",
    lifts=True,
    complex=True,
)
def _scatter(
    c: Call,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Operand,
    reduction: str | None = None,
    includes_self: bool = True,
) -> Tensor:
    if ZERO in index.shape:
        return x
    places, updates = _along(c, x, dim, index), c.tensor(source)
    for axis, (own, extent) in enumerate(zip(places.shape, updates.shape, strict=False)):
        message = f"the index has length {{}} along axis {axis}, but the source has only {{}}"
        c.b.require(own <= extent, "RuntimeError", message, own, extent)
        updates = narrow(updates, axis, ZERO, own)
    reduction = reduction and _REDUCTIONS.get(reduction, reduction)
    return written(c.b, x, places, updates, reduction, includes_self=includes_self)


@register("scatter_add", lifts=True, complex=True)
def _scatter_add(c: Call, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _scatter(c, x, dim, index, source, "add")


@register("index_add", lifts=True, complex=True)
def _index_add(
    c: Call, x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Operand
) -> Tensor:
    scaled = source if alpha == 1 else apply(c, Scalar.__mul__, source, alpha)
    return _index_reduce(c, x, dim, index, scaled, "add", True)


@register("index_copy index_reduce", lifts=True, complex=True)
def _index_reduce(
    c: Call,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduction: str | None = None,
    includes_self: bool = True,
) -> Tensor:
    axis, index = axis_of(dim, x.ndim), index if index.ndim else rearrange(index, [None])
    places = Places.of(c.b, x, {axis: index}, axis, wraps=False)
    reduction = reduction and _REDUCTIONS.get(reduction, reduction)
    return written(c.b, x, places, source, reduction, includes_self=includes_self)


@register("nonzero", complex=True)
def _nonzero(c: Call, x: Tensor) -> Tensor:
    return rearrange(nonzero(c.b, x), [1, 0])


@register("masked_select", lifts=True, complex=True)
def _masked_select(c: Call, x: Tensor, mask: Tensor) -> Tensor:
    shape = broadcast_shapes(c.b, x.shape, mask.shape)
    return _index(c, broadcast(c.b, x, shape), [broadcast(c.b, mask, shape)])


@register("masked_scatter", lifts=True, complex=True)
def _masked_scatter(c: Call, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    b, shape = c.b, broadcast_shapes(c.b, x.shape, mask.shape)
    x = broadcast(b, x, shape)
    places = _places(c, x, [broadcast(b, mask, shape)])
    count, message = places.shape[0], "the mask selects {} elements, but the source has only {}"
    b.require(count <= source.size, "RuntimeError", message, count, source.size)
    return written(b, x, places, narrow(reshape(b, source, [source.size]), 0, ZERO, count))


@register("topk", lifts=True)
def _top(c: Call, x: Tensor, k: ExprLike, dim: int, largest: bool, _: bool) -> list[Tensor]:
    x = astype(x, DType.UINT8) if x.dtype is DType.BOOL else x
    values, positions = top_k(c.b, x, expr(k), axis_of(dim, x.ndim), largest=largest)
    return [c.tensor(values), positions]


@register("sort", lifts=True)
def _sort(c: Call, x: Tensor, dim: int, descending: bool) -> list[Tensor]:
    return _top(c, x, x.shape[dim], dim, descending, True)


@register("sort.stable", lifts=True)
def _stable_sort(c: Call, x: Tensor, _: bool, dim: int, descending: bool) -> list[Tensor]:
    return _sort(c, x, dim, descending)


@register("kthvalue", lifts=True)
def _kth(c: Call, x: Tensor, k: ExprLike, dim: int, keep: bool) -> list[Tensor]:
    axis = axis_of(dim, x.ndim)
    c.b.require(expr(k) > 0, "RuntimeError", "k must be positive")
    found = [narrow(each, axis, expr(k) - 1, ONE) for each in _top(c, x, k, dim, False, True)]
    return found if keep else [pick(each, axis, ZERO) for each in found]


@register("median.dim", lifts=True)
def _median(c: Call, x: Tensor, dim: int, keep: bool) -> list[Tensor]:
    """The lower of two middle elements, or else the first NaN."""
    b, axis, x = c.b, axis_of(dim, x.ndim), c.b.reusable(x)
    middle = _kth(c, x, (x.shape[axis] + 1) // 2, dim, True)
    greatest = _top(c, x, 1, dim, True, True)
    is_nan = elementwise(b, lambda v: op("ne", v, v), DType.BOOL, greatest[0])
    pairs = zip(greatest, middle, strict=True)
    found = [elementwise(b, partial(op, "select"), x.dtype, is_nan, x, y) for x, y in pairs]
    return found if keep else [pick(each, axis, ZERO) for each in found]


@register("median")
def _median_of_all(c: Call, x: Tensor) -> Tensor:
    return _median(c, reshape(c.b, x, [x.size]), 0, False)[0]


@register("repeat_interleave.Tensor")
def _repeated_indices(c: Call, counts: Tensor, size: ExprLike | None) -> Tensor:
    b, counts = c.b, c.b.reusable(astype(counts, DType.INT64))
    with b.nest(counts.shape) as index:
        count = b.integer(counts.element(index))
        b.guard((count >= 0) & (count < 1 << 40), "RuntimeError", "cannot repeat {} times", count)
    length = b.integer(reduced(b, "add", counts, [0], keep=False).at(), "length")
    b.guard(length >= 0, "RuntimeError", "the repeats are too many")
    if size is not None:
        message = "the repeats add up to {}, and not to {}"
        b.guard(equal(length, size), "RuntimeError", message, length, size)
    result = b.allocate([length if size is None else size], c.dtype, "repeated")
    filled = b.variable("filled", const(0, DType.INT64))
    with b.nest(counts.shape) as (i,):
        start, count = b.integer(filled, "start"), b.integer(counts.at(i), "count")
        with b.loop("k", start, start + count) as k:
            b.assign(result.memlet(k), cast(symbolic(i), c.dtype))
        b.assign(filled, symbolic(start + count))
    return result


@register(
    "searchsorted.Tensor searchsorted.Scalar",
    unless=lambda given: given["sorter"] is not None and "with a sorter",
)
def _search(
    c: Call, edges: Tensor, keys: Operand, _: bool, right: bool, side: str | None = None, *__: Any
) -> Tensor:
    b, kind, is_right = c.b, promoted(c, 2), right or side == "right"
    edges, wanted = (widened(c.tensor(each, kind)) for each in (b.reusable(edges), keys))
    result = b.allocate(wanted.shape, c.dtype, "position")
    with b.nest(wanted.shape) as index:
        key, row = b.hold(wanted.element(index), "key"), index[: edges.ndim - 1]

        def is_before(place: Expr) -> Scalar:
            return ~op("gt" if is_right else "ge", edges.at(*row, place), key)

        found = bisect(b, edges.shape[-1], is_before)
        b.assign(result.memlet(*index), cast(symbolic(found), c.dtype))
    return result


@register("bucketize.Tensor bucketize.Scalar")
def _bucketize(c: Call, keys: Operand, edges: Tensor, is_narrow: bool, right: bool) -> Tensor:
    return _search(c, edges, keys, is_narrow, right)
