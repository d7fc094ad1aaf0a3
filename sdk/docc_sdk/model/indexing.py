"""Reading and writing at places that tensors give. An index out of range is an IndexError."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from attrs import frozen

from docc.ir import Const, DType, Scalar, cast, const, op, symbolic
from docc.ir.operators import identity
from docc.symbolic import ONE, ZERO, Expr, expr, select
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import widened
from docc_sdk.tensor import (
    Raises,
    Tensor,
    astype,
    broadcast,
    broadcast_shapes,
    compress,
    coordinate,
    elementwise,
    narrow,
    pick,
    rearrange,
    splat,
)
from docc_sdk.tensor.values import Index, Shape

__all__ = ["Places", "along", "nonzero", "one_hot", "operator_for", "read", "take", "written"]

_ON_BOOLS = {"add": "or", "max": "or", "mul": "and", "min": "and"}


@frozen
class Places:
    """Integer tensors that index some axes of another tensor, as in NumPy's advanced indexing.

    Their broadcast shape, `picked`, stands between the axes that are not indexed.
    """

    extents: Shape
    indices: Mapping[int, Tensor]
    before: Shape
    picked: Shape
    after: Shape
    #: Whether a negative index counts from the end. If not, it is out of range.
    wraps: bool

    @classmethod
    def of(
        cls,
        b: ModelBuilder,
        value: Tensor,
        indices: Mapping[int, Tensor],
        position: int = 0,
        *,
        wraps: bool = True,
        picked: Shape = (),
    ) -> Places:
        """`position` counts the axes that are not indexed and that come first in the result."""
        if not all(each.dtype.is_integer for each in indices.values()):
            raise Raises("IndexError", "indices must be integers")
        shapes = (each.shape for each in indices.values())
        picked = broadcast_shapes(b, picked, *shapes, error="IndexError")
        rest = tuple(n for axis, n in enumerate(value.shape) if axis not in indices)
        spread = {axis: broadcast(b, each, picked) for axis, each in indices.items()}
        return cls(value.shape, spread, rest[:position], picked, rest[position:], wraps)

    @property
    def shape(self) -> Shape:
        return self.before + self.picked + self.after

    def check(self, demand: Callable[..., None], axis: int, position: Expr) -> None:
        """`demand` is the builder's `guard` or `require`."""
        extent = self.extents[axis]
        inside = (position >= (-extent if self.wraps else 0)) & (position < extent)
        message = f"index {{}} is out of bounds for axis {axis} with size {{}}"
        demand(inside, "IndexError", message, position, extent)

    def locate(self, b: ModelBuilder, index: Index, *, is_once: bool = False) -> dict[int, Expr]:
        """The checked position along each indexed axis, for an index into `picked`."""
        found = {}
        for axis, each in self.indices.items():
            position, extent = b.integer(each.element(index)), self.extents[axis]
            self.check(b.require if is_once else b.guard, axis, position)
            is_plain = not self.wraps or b.facts.proves(position >= 0)
            found[axis] = (
                position if is_plain else select(position < 0, position + extent, position)
            )
        return found

    def source(self, found: Mapping[int, Expr], rest: Index) -> Index:
        """The index into the tensor, from the positions and the index along the other axes."""
        others = iter(rest)
        return tuple(found[a] if a in found else next(others) for a in range(len(self.extents)))

    @contextmanager
    def nest(self, b: ModelBuilder) -> Iterator[tuple[Index, Index]]:
        """Loops in C order that check once a row. Gives an index into `shape`, and its place."""
        with b.nest(self.before) as outer, b.nest(self.picked) as middle:
            found = self.locate(b, middle)
            for axis, position in found.items():
                if any(atom.kind == "select" for atom in position.atoms()):
                    found[axis] = b.named(symbolic(position), "place")
            with b.nest(self.after) as inner:
                yield outer + middle + inner, self.source(found, outer + inner)


def along(
    b: ModelBuilder, value: Tensor, indices: Tensor, axis: int, *, wraps: bool = True
) -> Places:
    """The places ``value[i, indices[i, j, k], k]``, here for axis 1, in the shape of `indices`."""
    if indices.ndim != value.ndim:
        ranks = f"{indices.ndim} dimensions, but the data has {value.ndim}"
        raise Raises("ValueError", f"the indices have {ranks}")
    for other, (own, extent) in enumerate(zip(indices.shape, value.shape, strict=True)):
        if other != axis:
            message = f"the indices have length {{}} along axis {other}, but the data has only {{}}"
            b.require(own <= extent, "ValueError", message, own, extent)
    each = {a: indices if a == axis else coordinate(indices.shape, a) for a in range(value.ndim)}
    return Places.of(b, value, each, wraps=wraps)


def read(b: ModelBuilder, value: Tensor, places: Places) -> Tensor:
    """The elements at some places. With one index for each axis, the result is a view."""
    start = len(places.before)
    if all(extent is ONE for extent in places.picked):
        found = places.locate(b, (ZERO,) * len(places.picked), is_once=True)
        for axis, position in found.items():
            value = narrow(value, axis, position, ONE)
        rest = [axis for axis in range(value.ndim) if axis not in found]
        return rearrange(value, [*rest[:start], *[None] * len(places.picked), *rest[start:]])
    if (folded := _read_known(b, value, places)) is not None:
        return folded
    result = b.allocate(places.shape, value.dtype, "gathered")
    with places.nest(b) as (index, place):
        b.assign(result.memlet(*index), value.element(place))
    return result


def _read_known(b: ModelBuilder, value: Tensor, places: Places) -> Tensor | None:
    """A lazy result that `settle` can fold, if the data is constant or follows from sizes."""
    for axis, each in places.indices.items():
        if (array := b.known(each)) is None or not array.size:
            return None
        for position in array.min(), array.max():
            places.check(b.require, axis, expr(int(position)))
    if b.symbolic_values(value) is None and b.known(value) is None:
        return None
    start, stop = len(places.before), len(places.before) + len(places.picked)

    def element(index: Index) -> Scalar:
        found = places.locate(b, index[start:stop])
        return value.element(places.source(found, index[:start] + index[stop:]))

    return Tensor(places.shape, value.dtype, element)


def take(
    b: ModelBuilder, value: Tensor, indices: Tensor, axis: int, *, wraps: bool = True
) -> Tensor:
    """``value[:, indices]``, here for axis 1. Along axis 0 this is an embedding."""
    return read(b, value, Places.of(b, value, {axis: indices}, axis, wraps=wraps))


def operator_for(name: str, dtype: DType) -> str:
    """The scalar operator that is "add", "mul", "min" or "max" for a type."""
    return _ON_BOOLS[name] if dtype is DType.BOOL else name


def written(
    b: ModelBuilder,
    value: Tensor,
    places: Places,
    updates: Tensor,
    reduction: str | None = None,
    *,
    includes_self: bool = True,
) -> Tensor:
    """A copy with `updates`, broadcast to the shape of the places, written in C order.

    `reduction` is "add", "mul", "min", "max" or "mean", which rounds integers down. Without
    `includes_self`, the old value of an element that is written takes no part in it.
    """
    dtype = value.dtype
    updates = broadcast(b, updates, places.shape)
    if reduction is None:
        result = b.copy(value, "scattered")
        with places.nest(b) as (index, place):
            b.assign(result.memlet(*place), cast(updates.element(index), dtype))
        return result
    if reduction == "mean":
        return _mean(b, value, places, updates, includes_self)
    operator, value = operator_for(reduction, dtype), widened(value)
    result = b.copy(value, "scattered")
    if not includes_self:
        with places.nest(b) as (_, place):
            b.assign(result.memlet(*place), const(identity(operator, value.dtype), value.dtype))
    with places.nest(b) as (index, place):
        cell = result.memlet(*place)
        b.assign(cell, op(operator, cell, cast(updates.element(index), value.dtype)))
    return astype(result, dtype)


def _mean(
    b: ModelBuilder, value: Tensor, places: Places, updates: Tensor, includes_self: bool
) -> Tensor:
    """Each term is divided before it is added, so that no sum overflows."""
    dtype = value.dtype
    if dtype.kind not in "iuf":
        raise Raises("TypeError", f"there is no mean of {dtype}")
    wide = {"i": DType.INT64, "u": DType.UINT64, "f": DType.FLOAT64}[dtype.kind]
    value, updates = (astype(b.reusable(each), wide) for each in (value, updates))
    ones = splat(const(1, wide), value.shape)
    counts = written(b, ones, places, splat(const(1, wide)), "add", includes_self=includes_self)
    shares = read(b, counts, places)

    def summed(part: str) -> Tensor:
        own, others = (
            elementwise(b, lambda x, n: op(part, x, n), wide, *pair)
            for pair in ((value, counts), (updates, shares))
        )
        return written(b, own, places, others, "add", includes_self=includes_self)

    if dtype.is_float:
        return astype(summed("div"), dtype)
    parts = summed("floordiv"), summed("mod"), counts
    return astype(elementwise(b, lambda q, r, n: q + op("floordiv", r, n), wide, *parts), dtype)


def one_hot(b: ModelBuilder, indices: Tensor, depth: Expr, axis: int) -> Tensor:
    """Bools with a new axis, true where its index is that of `indices`, counted from either end."""
    indices = b.reusable(indices)
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])

    def element(index: Index) -> Scalar:
        given = indices.element(index[:axis] + index[axis + 1 :])
        if given.dtype is DType.UINT64:
            given = op("min", given, DType.INT64.limits[1])
        given = cast(given, DType.INT64)
        return op("eq", given, symbolic(index[axis])) | op(
            "eq", given, symbolic(index[axis] - depth)
        )

    return Tensor(shape, DType.BOOL, element)


def nonzero(b: ModelBuilder, value: Tensor) -> Tensor:
    """The indices [axes, count] of the elements that are not zero, in C order."""
    mask = astype(value, DType.BOOL)
    if mask.ndim and (array := b.known(mask)) is not None:
        return b.constant(np.array(np.nonzero(array), np.int64))
    if mask.ndim == 1:
        with b.scope(), b.nest(mask.shape) as index:
            element = value.element(index)
        if isinstance(element, Const) and element.value == 1:  # How exporters spell a range.
            return rearrange(coordinate(mask.shape, 0), [None, 0])
    if not mask.ndim:
        count = b.named(cast(mask.at(), DType.INT64), "count", (0, 1))
        return splat(const(0, DType.INT64), (ZERO, count))
    rows = compress(b, mask, *(coordinate(mask.shape, axis) for axis in range(mask.ndim)))
    result = b.allocate((expr(mask.ndim), rows[0].shape[0]), DType.INT64, "nonzero")
    for axis, row in enumerate(rows):
        b.fill(pick(result, 0, expr(axis)), row)
    return result
