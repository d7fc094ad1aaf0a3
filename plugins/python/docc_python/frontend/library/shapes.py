"""Other shapes and orders of the same elements, and arrays joined from parts."""

from __future__ import annotations

from functools import reduce

import numpy as np

from docc.ir import DType, const, op, symbolic
from docc.symbolic import ONE, expr
from docc_python.frontend.context import Context
from docc_python.frontend.convert import (
    as_axes,
    as_axis,
    as_dtype,
    as_index,
    as_integers,
    as_tensor,
    finished,
    result_type,
    unrolled,
    with_axes,
)
from docc_python.frontend.library.arrays import laid_out
from docc_python.frontend.library.registry import attribute, implements
from docc_python.frontend.library.support import require_all
from docc_python.frontend.values import Value, is_number, is_weak
from docc_sdk.tensor import (
    Raises,
    Tensor,
    astype,
    broadcast,
    concatenate,
    elementwise,
    flip,
    rearrange,
    remap,
    reshape,
)
from docc_sdk.tensor.speculation import LARGEST_EXTENT


@attribute("T")
@implements(np.transpose)
def transpose(b: Context, a: Value, axes: Value = None) -> Value:
    if is_number(a) and not is_weak(a):
        return a
    value = as_tensor(b, a)
    order = range(value.ndim)[::-1] if axes is None else as_axes(b, axes, value.ndim)
    if len(order) != value.ndim:
        raise Raises("ValueError", "axes don't match array")
    return rearrange(value, order)


@implements(method="transpose")
def _transpose_method(b: Context, a: Value, *axes: Value) -> Value:
    return transpose(b, a, axes[0] if len(axes) == 1 else axes or None)


@implements(np.reshape)
def reshaped(b: Context, a: Value, /, shape: Value, order: Value = "C") -> Tensor:
    value, extents = as_tensor(b, a), as_integers(b, shape)
    if order == "F":
        return transpose(b, reshape(b, transpose(b, value), extents[::-1]))  # type: ignore[no-any-return]
    if order != "C":
        b.refuse(f"cannot compile order={order!r} here", "Use 'C' or 'F'.")
    return reshape(b, value, extents)


@implements(method="reshape")
def _reshape_method(b: Context, a: Value, *shape: Value, order: Value = "C") -> Value:
    return reshaped(b, a, shape[0] if len(shape) == 1 else shape, order)


def flat(b: Context, a: Value) -> Tensor:
    """The elements in C order, for reading."""
    value = as_tensor(b, a)
    return value if value.ndim == 1 else reshape(b, value, [value.size])


@implements(np.ravel, method="ravel")
def _ravel(b: Context, a: Value, order: Value = "C") -> Value:
    if order not in ("C", "F"):
        b.refuse(f"cannot compile order={order!r} here", "Use 'C' or 'F'.")
    value = as_tensor(b, a)
    return flat(b, b.call(np.asarray, transpose(b, value) if order == "F" else value, order="C"))


@implements(method="flatten")
def _flatten(b: Context, a: Value, order: Value = "C") -> Value:
    return _ravel(b, laid_out(b, as_tensor(b, a), order), order)


@implements(np.flip)
def _flip(b: Context, m: Value, axis: Value = None) -> Value:
    value = as_tensor(b, m)
    return finished(reduce(flip, as_axes(b, axis, value.ndim), value))


@implements(np.repeat, method="repeat")
def _repeat(b: Context, a: Value, repeats: Value, axis: Value = None) -> Value:
    value = flat(b, a) if axis is None else with_axes(as_tensor(b, a), 1)
    along = 0 if axis is None else as_axis(b, axis, value.ndim)
    counts = as_tensor(b, repeats)
    if counts.dtype.is_inexact or counts.ndim > 1:
        raise Raises("ValueError" if counts.ndim > 1 else "TypeError", "repeats must be integers")
    if counts.ndim:
        return _repeated_unevenly(b, value, astype(counts, DType.INT64), along)
    times = b.integer(counts.at()) if not is_weak(repeats) else as_index(b, repeats)
    b.require(times >= 0, "ValueError", "repeats may not contain negative values.")
    before, length, after = value.shape[:along], value.shape[along], value.shape[along + 1 :]
    spread = remap(
        b, value, (*before, length, times, *after), lambda i: (*i[: along + 1], *i[along + 2 :])
    )
    if length is ONE:
        return rearrange(spread, [each for each in range(spread.ndim) if each != along])
    return reshape(b, spread, (*before, length * times, *after))


def _repeated_unevenly(b: Context, value: Tensor, counts: Tensor, axis: int) -> Tensor:
    counts = broadcast(b, b.reusable(counts), (value.shape[axis],))
    valid = elementwise(b, lambda n: op("ge", n, 0) & op("lt", n, 2**32), DType.BOOL, counts)
    require_all(b, valid, "ValueError", "repeats may not contain negative or huge values.")
    length = b.named(b.call(np.sum, counts).value, "length", (0, LARGEST_EXTENT))
    before, after = value.shape[:axis], value.shape[axis + 1 :]
    value, result = (
        b.reusable(value),
        b.allocate((*before, length, *after), value.dtype, "repeated"),
    )
    with b.nest(before) as outer:
        filled = b.variable("filled", const(0, DType.INT64))
        with b.nest(counts.shape) as (k,):
            start = b.integer(filled, "start")
            b.assign(filled, filled + counts.at(k))
            with b.loop("copy", start, b.integer(filled, "stop")) as j, b.nest(after) as inner:
                b.assign(result.memlet(*outer, j, *inner), value.at(*outer, k, *inner))
    return result


def _triangle(b: Context, m: Value, k: Value, upper: bool) -> Tensor:
    value, offset = as_tensor(b, m), as_index(b, k)
    if value.ndim == 1:
        value = remap(b, value, value.shape * 2, lambda index: index[1:])
    zero, element = const(0, value.dtype), value.element
    sign = expr(1 if upper else -1)
    return Tensor(
        value.shape,
        value.dtype,
        lambda i: op("select", symbolic((i[-1] - i[-2] - offset) * sign >= 0), element(i), zero),
    )


@implements(np.triu)
def _triu(b: Context, m: Value, k: Value = 0) -> Value:
    return _triangle(b, m, k, upper=True)


@implements(np.tril)
def _tril(b: Context, m: Value, k: Value = 0) -> Value:
    return _triangle(b, m, k, upper=False)


def _parts(b: Context, arrays: Value) -> list[Tensor]:
    parts = [as_tensor(b, each) for each in unrolled(b, arrays)]
    if not parts:
        raise Raises("ValueError", "need at least one array to join")
    return parts


@implements(np.concatenate)
def joined(b: Context, arrays: Value, axis: Value = 0, *, dtype: Value = None) -> Tensor:
    parts = [flat(b, each) if axis is None else each for each in _parts(b, arrays)]
    if not parts[0].ndim:
        raise Raises("ValueError", "zero-dimensional arrays cannot be concatenated")
    along = 0 if axis is None else as_axis(b, axis, parts[0].ndim)
    # Here, unlike in np.append and np.hstack, a Python number takes the type of the arrays.
    given = arrays if isinstance(arrays, tuple | list) else parts
    typed = (each if is_weak(each) else part for each, part in zip(given, parts, strict=True))
    return concatenate(b, parts, along, as_dtype(b, dtype, result_type(*typed)))


@implements(np.stack)
def _stack(b: Context, arrays: Value, axis: Value = 0, *, dtype: Value = None) -> Value:
    parts = _parts(b, arrays)
    along = as_axis(b, axis, parts[0].ndim + 1)
    if any(part.ndim != parts[0].ndim for part in parts):
        raise Raises("ValueError", "all input arrays must have the same shape")
    axes = [*range(along), None, *range(along, parts[0].ndim)]
    return joined(b, [rearrange(part, axes) for part in parts], along, dtype=dtype)


@implements(np.hstack)
def _hstack(b: Context, tup: Value, *, dtype: Value = None) -> Value:
    parts = [with_axes(part, 1) for part in _parts(b, tup)]
    return joined(b, parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype)


@implements(np.vstack)
def _vstack(b: Context, tup: Value, *, dtype: Value = None) -> Value:
    return joined(b, [with_axes(part, 2) for part in _parts(b, tup)], dtype=dtype)
