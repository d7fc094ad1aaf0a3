"""Operators that move elements: they stay lazy or become views wherever they can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from docc.ir import Scalar, dense_strides, symbolic
from docc.symbolic import ONE, ZERO, Expr, ExprLike, equal, expr, product, total
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.tensor import Raises, Tensor, narrow, splat, view
from docc_sdk.tensor.nodes import addressable
from docc_sdk.tensor.reshaping import resolve_shape
from docc_sdk.tensor.values import Index, Shape
from docc_sdk.tensor.views import addressing, alias

#: Some axes of the old shape, and those of the new shape that hold the same elements.
_Run = tuple[list[int], list[int]]


def axis_of(axis: int, ndim: int) -> int:
    """An axis that may count from the end, as one that does not."""
    if not -ndim <= axis < ndim:
        raise Raises("ValueError", f"axis {axis} is out of range for {ndim} dimensions")
    return axis % ndim


def reshape(b: ModelBuilder, value: Tensor, shape: Sequence[ExprLike]) -> Tensor:
    """The elements in C order under another shape, of which one extent may be negative."""
    goal = resolve_shape(b, value.size, [expr(extent) for extent in shape])
    runs = list(_runs(value.shape, goal))
    if all(len(old) == len(new) == 1 for old, new in runs):
        return _split(value, goal, runs)
    if all(extent.is_constant for extent in goal):
        fixed = [extent.constant for extent in goal]
        if (array := b.known(value)) is not None and (value.container or array.size < 1 << 12):
            return b.constant(array.reshape(fixed))
        if (found := b.symbolic_values(value)) is not None:
            return b.listed([symbolic(each) for each in found], fixed, value.dtype)
    if all(len(old) == 1 for old, _ in runs):
        # The loop that stores a product's result may be fused with it only while rows stay whole.
        fastest = [axis for axis in value.order if value.shape[axis] is not ONE][-1:]
        if not value.cheap and any(old == fastest and len(new) > 1 for old, new in runs):
            value = b.stored(value)
        return _split(value, goal, runs)
    rank = {axis: n for n, axis in enumerate(a for a in value.order if value.shape[a] is not ONE)}
    if all(rank[y] == rank[x] + 1 for old, _ in runs for x, y in pairwise(old)):
        value = addressable(b, value)
    if not (value.container and _can_merge(value, runs)):
        value = b.keep(value, b.copy(value, order=range(value.ndim)))
    steps, strides = addressing(value)[1], [ONE] * len(goal)
    for old, new in runs:
        for axis, step in zip(new, dense_strides([goal[axis] for axis in new]), strict=True):
            strides[axis] = step * steps[old[-1]] if old else step
    result = alias(b, value, goal, strides)
    result.order = _order(value, goal, runs)
    return result


def _runs(old: Shape, new: Shape) -> Iterator[_Run]:
    before, after = ([a for a, n in enumerate(each) if n is not ONE] for each in (old, new))
    while before or after:
        matches = (
            (taken, given)
            for taken in range(1, len(before))
            for given in range(1, len(after))
            if product(old[a] for a in before[:taken]) is product(new[a] for a in after[:given])
        )
        is_empty = ZERO in old or ZERO in new
        taken, given = next(iter(()) if is_empty else matches, (len(before), len(after)))
        yield before[:taken], after[:given]
        before, after = before[taken:], after[given:]


def _split(value: Tensor, goal: Shape, runs: Sequence[_Run]) -> Tensor:
    ndim = value.ndim

    def mapping(index: Index) -> list[Expr]:
        result = [ZERO] * ndim
        for old, new in runs:
            steps = dense_strides([goal[axis] for axis in new])
            result[old[0]] = total(index[a] * step for a, step in zip(new, steps, strict=True))
        return result

    return view(value, goal, mapping, _order(value, goal, runs))


def _order(value: Tensor, goal: Shape, runs: Sequence[_Run]) -> tuple[int, ...]:
    ranked = sorted(runs, key=lambda run: value.order.index(run[0][0]) if run[0] else -1)
    long = iter(axis for _, new in ranked for axis in new)
    return tuple(axis if extent is ONE else next(long) for axis, extent in enumerate(goal))


def _can_merge(value: Tensor, runs: Sequence[_Run]) -> bool:
    steps = addressing(value)[1]
    pairs = (pair for old, _ in runs for pair in pairwise(old))
    return all(steps[outer] is steps[inner] * value.shape[inner] for outer, inner in pairs)


def concatenate(b: ModelBuilder, parts: Sequence[Tensor], axis: int) -> Tensor:
    """Join tensors of one type along an axis; ValueError unless they agree along the others."""
    first = parts[0]
    for part in parts[1:]:
        if part.ndim != first.ndim:
            raise Raises("ValueError", "the tensors to join differ in their number of dimensions")
        for other, (expected, extent) in enumerate(zip(first.shape, part.shape, strict=True)):
            message = f"the tensors to join have lengths {{}} and {{}} along axis {other}"
            if other != axis:
                b.require(equal(expected, extent), "ValueError", message, expected, extent)
    parts = [part for part in parts if part.shape[axis] is not ZERO] or [first]
    if len(parts) == 1:
        return parts[0]
    arrays = [array for part in parts if (array := b.known(part)) is not None]
    if len(arrays) == len(parts):
        return b.constant(np.concatenate(arrays, axis))
    if first.ndim == 1:
        lists = [found for part in parts if (found := b.symbolic_values(part)) is not None]
        if len(lists) == len(parts):
            return b.listed([symbolic(v) for found in lists for v in found], dtype=first.dtype)
    length = total(part.shape[axis] for part in parts)
    shape = (*first.shape[:axis], length, *first.shape[axis + 1 :])
    result, start = b.allocate(shape, first.dtype, "joined", parts[0].order), ZERO
    for part in parts:
        place = narrow(result, axis, start, part.shape[axis])
        b.fill(place, part)
        b.keep(part, place)
        start += part.shape[axis]
    return result


def pad(
    b: ModelBuilder,
    value: Tensor,
    widths: Sequence[tuple[Expr, Expr]],
    fill: Scalar,
    order: Sequence[int] | None = None,
) -> Tensor:
    """A new array with `fill` around a tensor, by widths that are not negative."""
    shape = [before + n + after for n, (before, after) in zip(value.shape, widths, strict=True)]
    inner = result = b.allocate(shape, value.dtype, "padded", order or value.order)
    margins = []
    for axis in result.order:
        extent, (before, after) = value.shape[axis], widths[axis]
        margins += [narrow(inner, axis, ZERO, before), narrow(inner, axis, before + extent, after)]
        inner = narrow(inner, axis, before, extent)
    b.fill(inner, value)
    for margin in margins:
        if ZERO not in margin.shape:
            b.fill(margin, splat(fill, margin.shape))
    b.keep(value, inner)
    return result
