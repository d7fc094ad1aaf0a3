"""New arrays of old elements: rolled, tiled, padded, lengthened and shortened."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve

from docc.ir import DType, const, symbolic
from docc.symbolic import ONE, ZERO, Expr, equal, maximum, minimum, select
from docc_python.frontend.context import Context
from docc_python.frontend.convert import (
    as_axis,
    as_index,
    as_integers,
    as_number,
    as_shape,
    as_tensor,
    assigned,
    dtype_of,
    operand,
    result_type,
    unrolled,
    with_axes,
)
from docc_python.frontend.indexing import set_item
from docc_python.frontend.library.axes import in_depth
from docc_python.frontend.library.creation import grid_line
from docc_python.frontend.library.registry import implements
from docc_python.frontend.library.selection import as_indices, cycled, take
from docc_python.frontend.library.shapes import flat, joined
from docc_python.frontend.library.support import decided, inlined, moved, one_of
from docc_python.frontend.values import Value, is_number
from docc_sdk.tensor import (
    Raises,
    Tensor,
    concatenate,
    detached,
    narrow,
    nonzero,
    rearrange,
    remap,
    reshape,
    splat,
    store,
)
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.stores import fitted
from docc_sdk.tensor.views import checked_index


@implements(np.roll)
def roll(b: Context, a: Value, shift: Value, axis: Value = None) -> Tensor:
    value = as_tensor(b, a)
    if axis is None and value.ndim != 1:
        return reshape(b, roll(b, flat(b, value), shift), value.shape)
    shifts = list(as_integers(b, shift))
    given = axis if isinstance(axis, tuple | list) else [0 if axis is None else axis]
    axes = [as_axis(b, each, value.ndim) for each in given]
    if 1 not in (len(shifts), len(axes)) and len(shifts) != len(axes):
        raise Raises("ValueError", "'shift' and 'axis' cannot be broadcast together")
    totals = [ZERO] * value.ndim
    for k in range(max(len(shifts), len(axes)) if shifts and axes else 0):
        totals[axes[k % len(axes)]] += shifts[k % len(shifts)]

    def within(amount: Expr, n: Expr) -> Expr:
        if b.expect((amount >= 0) & (amount <= n), retry=False):
            return amount
        if b.expect((amount <= 0) & (amount >= -n), retry=False):
            return amount + n
        rest = b.named(symbolic(amount % maximum(n, 1)), "shift", (0, LARGEST_EXTENT))
        b.learn(rest <= n)
        return rest

    moves = [(within(amount, n), n) for amount, n in zip(totals, value.shape, strict=True)]

    def source(index: tuple[Expr, ...]) -> list[Expr]:
        pairs = zip(index, moves, strict=True)
        return [i if s is ZERO else select(i >= s, i - s, i - s + n) for i, (s, n) in pairs]

    return evolve(remap(b, value, value.shape, source), order=value.order)


@implements(np.tile)
def _tile(b: Context, A: Value, reps: Value) -> Value:
    counts = as_shape(b, reps)
    value = with_axes(as_tensor(b, A), len(counts))
    pairs = list(zip((ONE,) * (value.ndim - len(counts)) + counts, value.shape, strict=True))
    spread = remap(b, value, [n for pair in pairs for n in pair], lambda index: index[1::2])
    return reshape(b, spread, [times * n for times, n in pairs])


@implements(np.resize)
def _resize(b: Context, a: Value, new_shape: Value) -> Value:
    value, shape = as_tensor(b, a), as_shape(b, new_shape)
    result = b.copy(splat(const(0, value.dtype), shape), "resized")
    with b.when(value.size > 0):
        store(b, result, cycled(b, value, shape))
    return result


def _mirrored(position: Expr, period: Expr, top: Expr) -> Expr:
    return minimum(position % period, top - position % period)


#: Which element of an axis of length n stands at a position outside it.
_EXTENSIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "edge": lambda i, n: maximum(minimum(i, n - 1), 0),
    "wrap": lambda i, n: i % n,
    "symmetric": lambda i, n: _mirrored(i, 2 * n, 2 * n - 1),
    "reflect": lambda i, n: _mirrored(i, maximum(2 * n - 2, 1), 2 * n - 2),
}


def _pairs(b: Context, given: Value, ndim: int) -> list[list[Value]]:
    """Two numbers for each axis, broadcast from fewer."""

    def spread(value: Value, length: int) -> list[Value]:
        items = [value] if is_number(value) else unrolled(b, value)
        if len(items) not in (1, length):
            raise Raises("ValueError", "np.pad takes one or two numbers for each axis")
        return items * length if len(items) == 1 else items

    rows = [given] if is_number(given) else unrolled(b, given)
    rows = [rows] if all(map(is_number, rows)) else rows
    return [[as_number(b, x) for x in spread(row, 2)] for row in spread(rows, ndim)]


@implements(np.pad)
def _pad(
    b: Context,
    array: Value,
    pad_width: Value,
    mode: Value = "constant",
    *,
    constant_values: Value = None,
) -> Value:
    one_of(b, mode, "mode", "constant", "empty", *_EXTENSIONS)
    if mode != "constant" and constant_values is not None:
        raise Raises("ValueError", f"constant_values is unsupported for mode {mode!r}")
    if isinstance(pad_width, dict):
        b.refuse("cannot compile a dict as pad_width", "Give a pair for each axis.")
    value = as_tensor(b, array)
    widths = [[as_index(b, x) for x in pair] for pair in _pairs(b, pad_width, value.ndim)]
    fills = _pairs(b, 0 if constant_values is None else constant_values, value.ndim)
    for n, (before, after) in zip(value.shape, widths, strict=True):
        b.require((before >= 0) & (after >= 0), "ValueError", "index can't contain negative values")
        if mode in _EXTENSIONS:
            b.require(
                (n > 0) | equal(before + after, 0), "ValueError", "can't extend an empty axis"
            )
    shape = [before + n + after for n, (before, after) in zip(value.shape, widths, strict=True)]
    result = b.allocate(shape, value.dtype, "padded")

    def inside(first: int) -> Tensor:
        """The result without its margins along the axes from `first` on."""
        part = result
        for axis in range(first, value.ndim):
            part = narrow(part, axis, widths[axis][0], value.shape[axis])
        return part

    store(b, inside(0), value)
    for axis, (n, (before, after)) in enumerate(zip(value.shape, widths, strict=True)):
        part = inside(axis + 1)
        for start, length, fill in zip(
            (ZERO, before + n), (before, after), fills[axis], strict=True
        ):
            margin, number = narrow(part, axis, start, length), assigned(b, fill, value.dtype)
            with b.nest(margin.shape) as i:
                if mode in _EXTENSIONS:
                    origin = before + _EXTENSIONS[mode](start + i[axis] - before, n)
                    number = part.at(*i[:axis], origin, *i[axis + 1 :])
                b.assign(margin.memlet(*i), number)
    return result


@implements(np.append)
def _append(b: Context, arr: Value, values: Value, axis: Value = None) -> Value:
    return joined(b, [as_tensor(b, arr), as_tensor(b, values)], axis)


def _line(b: Context, arr: Value, axis: Value) -> tuple[Tensor, int]:
    value = flat(b, arr) if axis is None else as_tensor(b, arr)
    return value, 0 if axis is None else as_axis(b, axis, value.ndim)


@implements(np.delete)
def _delete(b: Context, arr: Value, obj: Value, axis: Value = None) -> Value:
    value, line = _line(b, arr, axis)
    n = value.shape[line]
    if is_number(obj):
        k = checked_index(b, as_index(b, obj, "IndexError"), n, line)
        parts = [narrow(value, line, ZERO, k), narrow(value, line, k + 1, n - k - 1)]
        return concatenate(b, parts, line, value.dtype)
    if isinstance(obj, tuple | list):
        obj = as_tensor(b, obj) if obj else as_indices(b, obj)
    if isinstance(obj, Tensor) and obj.dtype is DType.BOOL:
        b.require(equal(obj.size, n), "ValueError", "the mask must have the length of the axis")
    keep = b.copy(splat(const(True, DType.BOOL), (n,)), "keep")
    set_item(b, keep, obj, False)
    return take(b, value, nonzero(b, keep)[0], line)


def _inserted(old: Any, places: Any, values: Any, axis: int) -> Any:
    n = old.shape[axis]
    if np.any((places < -n) | (places > n)):
        raise IndexError("an index is out of bounds")
    places = np.where(places < 0, places + n, places)
    places[np.argsort(places)] += np.arange(len(places))
    is_old = np.ones(n + len(places), bool)
    is_old[places] = False
    result = np.empty((*old.shape[:axis], len(is_old), *old.shape[axis + 1 :]), old.dtype)
    before: list[Any] = [slice(None) for _ in range(axis)]
    result[(*before, places)] = values
    result[(*before, is_old)] = old
    return result


@implements(np.insert)
def _insert(b: Context, arr: Value, obj: Value, values: Value, axis: Value = None) -> Value:
    value, line = _line(b, arr, axis)
    if isinstance(obj, slice) or dtype_of(places := as_tensor(b, obj)) is DType.BOOL:
        b.refuse("cannot compile np.insert at a slice or mask", "Give the indices.")
    places, n = as_indices(b, obj if isinstance(obj, list) else places), value.shape[line]
    if places.ndim > 1:
        raise Raises("ValueError", "the indices of np.insert must be one-dimensional or scalar")
    new = as_tensor(b, values, value.dtype)
    if not decided(b, equal(places.size, 1), "there is one index"):
        return inlined(b, _inserted, value, places, new, line)
    k = b.integer(places.at(*[0] * places.ndim))
    b.require((k >= -n) & (k <= n), "IndexError", "index {} is out of bounds for size {}", k, n)
    k = k if b.expect(k >= 0) else select(k < 0, k + n, k)
    new = with_axes(new, value.ndim)
    new = new if places.ndim else moved(new, 0, line)
    new = fitted(b, new, (*value.shape[:line], new.shape[line], *value.shape[line + 1 :]))
    parts = [narrow(value, line, ZERO, k), new, narrow(value, line, k, n - k)]
    return concatenate(b, parts, line, value.dtype)


def _as_column(value: Tensor) -> Tensor:
    return value if value.ndim > 1 else rearrange(with_axes(value, 1), [0, None])


@implements(np.column_stack)
def _column_stack(b: Context, tup: Value) -> Value:
    return joined(b, [_as_column(as_tensor(b, each)) for each in unrolled(b, tup)], 1)


@implements(np.dstack)
def _dstack(b: Context, tup: Value) -> Value:
    return joined(b, [in_depth(as_tensor(b, each)) for each in unrolled(b, tup)], 2)


@implements(np.block)
def _block(b: Context, arrays: Value) -> Value:
    def leaves(item: Value, depth: int) -> list[tuple[int, Tensor]]:
        if isinstance(item, tuple):
            raise Raises("TypeError", "only lists can be used to arrange blocks")
        if isinstance(item, list):
            return [leaf for each in item for leaf in leaves(each, depth + 1)]
        return [(depth, as_tensor(b, item))]

    found = leaves(arrays, 0)
    if len({depth for depth, _ in found}) != 1:
        raise Raises("ValueError", "the lists of blocks are empty, or their depths are mismatched")
    depth, blocks = found[0][0], (block for _, block in found)
    ndim = max(depth, *(block.ndim for _, block in found))

    def build(item: Value, axis: int) -> Tensor:
        if isinstance(item, list):
            return joined(b, [build(each, axis + 1) for each in item], axis)
        return detached(with_axes(next(blocks), ndim))

    return build(arrays, -depth)


@implements(type(np.r_).__getitem__)
def _concatenator(b: Context, which: Any, key: Value) -> Value:
    items = key if isinstance(key, tuple) else (key,)
    if any(isinstance(item, str) for item in items):
        b.refuse("cannot compile a string in np.r_ or np.c_", "Use np.concatenate.")
    parts = [_range(b, item) if isinstance(item, slice) else operand(b, item) for item in items]
    kind, widen = result_type(*parts), _as_column if which is np.c_ else lambda x: with_axes(x, 1)
    return joined(b, [widen(as_tensor(b, part, kind)) for part in parts], which.axis)


def _range(b: Context, part: slice) -> Tensor:
    numbers = (each for each in (part.start, part.stop, part.step) if each is not None)
    return grid_line(b, part, result_type(np.int64(0), *numbers).real)


@implements(type(np.s_).__getitem__)
def _index_expression(b: Context, which: Any, key: Value) -> Value:
    return (key,) if which.maketuple and not isinstance(key, tuple) else key
