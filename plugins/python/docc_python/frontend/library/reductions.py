"""Sums, extrema, means and their like."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from docc.ir import DType, Scalar, cast, op, symbolic
from docc.symbolic import ONE, ZERO, Expr, expr, product, select
from docc_python.frontend.context import Context
from docc_python.frontend.convert import (
    as_axes,
    as_axis,
    as_dtype,
    as_number,
    as_scalar,
    as_tensor,
    assigned,
    dtype_of,
    finished,
    numpy_type,
    operand,
    static_bool,
)
from docc_python.frontend.formulas import FORMULAS, compare, is_nan
from docc_python.frontend.library.registry import implements
from docc_python.frontend.ufuncs import apply, mapped
from docc_python.frontend.values import Num, Value
from docc_sdk.tensor import (
    Raises,
    Selection,
    Tensor,
    arg_reduce,
    astype,
    broadcast,
    narrow,
    pick,
    rearrange,
    reduce,
    reshape,
    view,
)
from docc_sdk.tensor.gathering import count
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.views import is_dense

_BLOCK = 256
#: The reduction operator of a ufunc for bool, for integers and for floats.
_OPERATORS: dict[Any, tuple[str, str, str]] = {
    np.add: ("or", "add", "add"),
    np.multiply: ("and", "mul", "mul"),
    np.maximum: ("or", "max", "max"),
    np.minimum: ("and", "min", "min"),
    np.fmax: ("or", "max", "fmax"),
    np.fmin: ("and", "min", "fmin"),
    **dict.fromkeys([np.logical_and, np.bitwise_and], ("and",) * 3),
    **dict.fromkeys([np.logical_or, np.bitwise_or], ("or",) * 3),
    **dict.fromkeys([np.logical_xor, np.bitwise_xor], ("xor",) * 3),
}


def reduction_type(b: Context, ufunc: np.ufunc, given: DType, wanted: DType | None) -> DType:
    if ufunc not in FORMULAS or ufunc.nin != 2:
        b.refuse(f"cannot compile a reduction with {ufunc.__name__}")
    sample = np.ones(1, numpy_type(given))
    return as_dtype(b, b.fold(ufunc.reduce, sample, dtype=wanted and numpy_type(wanted)).dtype)


def with_dropped_axes(value: Tensor, axes: Collection[int]) -> Tensor:
    """The result of a reduction, with an axis of length 1 where each of `axes` was."""
    kept = iter(range(value.ndim))
    return rearrange(
        value, [None if a in axes else next(kept) for a in range(value.ndim + len(axes))]
    )


def reduced(b: Context, value: Tensor, axes: Collection[int], keepdims: Value) -> Value:
    keep = static_bool(b, keepdims, "keepdims")
    return finished(with_dropped_axes(value, axes) if keep else value)


def fold_axes(
    b: Context,
    ufunc: np.ufunc,
    array: Value,
    axis: Value = None,
    dtype: Value = None,
    keepdims: Value = False,
    initial: Value = None,
    where: Value = True,
) -> Value:
    """``ufunc.reduce``."""
    array = operand(b, array)
    kind = reduction_type(b, ufunc, dtype_of(array), None if dtype is None else as_dtype(b, dtype))
    names = _OPERATORS.get(ufunc)
    name = names[{"b": 0, "i": 1, "u": 1}.get(kind.kind, 2)] if names else None
    if kind.is_complex and name not in ("add", "mul"):
        name = None
    if isinstance(initial, tuple | list):
        raise Raises("ValueError", "`initial` must be a number, not a sequence")
    first = None if initial is None else b.hold(assigned(b, as_number(b, initial), kind))
    needs_one = first is None and ufunc.identity is None
    empty = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
    if name and isinstance(array, Selection) and (axis, keepdims, where) == (None, False, True):
        if needs_one:
            b.require(count(b, array.mask) > 0, "ValueError", empty)
        values = astype(array.values, kind)
        return finished(
            reduce(b, name, values, range(values.ndim), initial=first, where=array.mask)
        )
    value = astype(as_tensor(b, array), kind)
    axes = () if not value.ndim and axis in (0, -1) else as_axes(b, axis, value.ndim)
    mask = None if where is True else as_tensor(b, where, DType.BOOL)
    if needs_one and mask:
        raise Raises("ValueError", f"{ufunc.__name__} with `where` needs `initial`")
    for each in axes if needs_one else ():
        b.require(value.shape[each] > 0, "ValueError", empty)
    if name:
        return reduced(b, reduce(b, name, value, axes, initial=first, where=mask), axes, keepdims)
    if mask or first is not None:
        b.refuse(f"cannot compile `where` or `initial` in a reduction with {ufunc.__name__}")
    for each in sorted(axes, reverse=True):
        value = _in_order(b, ufunc, value, each)
    return reduced(b, value, axes, keepdims)


def _in_order(b: Context, ufunc: np.ufunc, value: Tensor, axis: int) -> Tensor:
    """Combine from the left along one axis."""
    length, formula = value.shape[axis], FORMULAS[ufunc]
    result = b.allocate(pick(value, axis, ZERO).shape, value.dtype, ufunc.__name__)
    with b.nest(result.shape) as index:
        place = result.memlet(*index)
        if ufunc.identity is None:
            b.assign(place, pick(value, axis, ZERO).element(index))
            value, length = narrow(value, axis, ONE, length - 1), length - 1
        else:
            b.assign(place, as_scalar(b, ufunc.identity, value.dtype))
        with b.loop("k", 0, length) as k:
            b.assign(
                place, cast(formula(b, place, pick(value, axis, k).element(index)), value.dtype)
            )
    return result


def _typed(function: Any, ufunc: np.ufunc) -> None:
    @implements(function, method=function.__name__)
    def implementation(
        b: Context,
        a: Value,
        axis: Value = None,
        dtype: Value = None,
        *,
        keepdims: Value = False,
        initial: Value = None,
        where: Value = True,
    ) -> Value:
        return fold_axes(b, ufunc, a, axis, dtype, keepdims, initial, where)


def _untyped(ufunc: np.ufunc, dtype: Value, *functions: Any) -> None:
    @implements(*functions, method=functions[0].__name__)
    def implementation(
        b: Context,
        a: Value,
        axis: Value = None,
        *,
        keepdims: Value = False,
        initial: Value = None,
        where: Value = True,
    ) -> Value:
        return fold_axes(b, ufunc, a, axis, dtype, keepdims, initial, where)


_typed(np.sum, np.add)
_typed(np.prod, np.multiply)
_untyped(np.maximum, None, np.max, np.amax)
_untyped(np.minimum, None, np.min, np.amin)
_untyped(np.logical_or, bool, np.any)
_untyped(np.logical_and, bool, np.all)


def _how_many(b: Context, array: Value, axis: Value, keepdims: Value, where: Value) -> Value:
    """The number of elements that each result of a reduction stands for."""
    if isinstance(array, Selection):
        return Num(symbolic(count(b, array.mask)))
    if where is not True:
        mask = broadcast(b, as_tensor(b, where, DType.BOOL), array.shape)
        return fold_axes(b, np.add, mask, axis, None, keepdims)
    return Num(symbolic(product(array.shape[each] for each in as_axes(b, axis, array.ndim))))


def _averaged(b: Context, total: Value, number: Value, dtype: DType) -> Value:
    own = dtype_of(total)
    kind = own if own.is_inexact else DType.FLOAT64
    return mapped(b, lambda x, n: cast(x / n, dtype), dtype, [total, number], [kind, kind])


def _summand(b: Context, a: Value, axis: Value, keepdims: Value, where: Value) -> Value:
    a = operand(b, a)
    whole = isinstance(a, Selection) and (axis, keepdims, where) == (None, False, True)
    return a if whole else as_tensor(b, a)


@implements(np.mean, method="mean")
def mean(
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    keepdims: Value = False,
    where: Value = True,
) -> Value:
    a = _summand(b, a, axis, keepdims, where)
    own = dtype_of(a)
    kind = as_dtype(b, dtype, own if own.is_inexact else DType.FLOAT64)
    wide = DType.FLOAT32 if kind is DType.FLOAT16 else kind
    total = fold_axes(b, np.add, a, axis, wide.value, keepdims, None, where)
    return _averaged(b, total, _how_many(b, a, axis, keepdims, where), kind)


@implements(np.var, method="var")
def variance(
    b: Context,
    a: Value,
    axis: Value = None,
    dtype: Value = None,
    *,
    ddof: Value = 0,
    keepdims: Value = False,
    where: Value = True,
) -> Value:
    value = b.reusable(as_tensor(b, a))
    centre = b.settled(mean(b, value, axis, dtype, keepdims=True, where=where), "mean")
    gaps = apply(b, np.subtract, [value, centre])
    kind = dtype_of(gaps)

    def square(x: Scalar) -> Scalar:
        parts = [op("real", x), op("imag", x)] if kind.is_complex else [x]
        return sum((part * part for part in parts[1:]), parts[0] * parts[0])

    squares = mapped(b, square, kind.real, [gaps], [kind])
    total = fold_axes(b, np.add, squares, axis, dtype, keepdims, None, where)
    freedom = apply(b, np.subtract, [_how_many(b, value, axis, keepdims, where), ddof])
    return _averaged(b, total, apply(b, np.maximum, [freedom, 0]), dtype_of(total))


@implements(np.std, method="std")
def _deviation(
    b: Context, a: Value, axis: Value = None, dtype: Value = None, **options: Value
) -> Value:
    return apply(b, np.sqrt, [b.call(np.var, a, axis, dtype, **options)])


def position_of_best(
    b: Context, a: Value, axis: Value, keepdims: Value, better: Callable[[Scalar, Scalar], Scalar]
) -> Value:
    value = as_tensor(b, a)
    axes = range(value.ndim) if axis is None else [as_axis(b, axis, value.ndim)]
    for each in axes:
        b.require(value.shape[each] > 0, "ValueError", "attempt to search an empty sequence")
    return reduced(b, arg_reduce(b, value, axes, better), axes, keepdims)


def _position_by_blocks(
    b: Context, line: Tensor, extreme: str, better: Callable[[Scalar, Scalar], Scalar]
) -> Value:
    """The extremes of blocks are found with vectors, and only the best block is searched."""
    n = line.shape[0]
    blocks = view(line, ((n - 1) // _BLOCK, expr(_BLOCK)), lambda i: (i[0] * _BLOCK + i[1],))
    block = arg_reduce(b, reduce(b, extreme, blocks, [1]), [0], better).at()
    first, last = b.named(block, "block", (0, LARGEST_EXTENT)) * _BLOCK, n - _BLOCK

    def place(k: Expr) -> Expr:
        return select(k < _BLOCK, first + k, last + k - _BLOCK)

    finalists = Tensor((expr(2 * _BLOCK),), line.dtype, lambda i: line.at(place(i[0])))
    return Num(symbolic(place(b.integer(arg_reduce(b, finalists, [0], better).at()))))


def _searching(function: Any, relation: str) -> None:
    def better(new: Scalar, best: Scalar) -> Scalar:
        wins = compare(relation, new, best)
        return wins | (is_nan(new) & ~is_nan(best)) if new.dtype.is_inexact else wins

    @implements(function, method=function.__name__)
    def implementation(
        b: Context, a: Value, axis: Value = None, *, keepdims: Value = False
    ) -> Value:
        value = as_tensor(b, a)
        if axis is None and keepdims is False and value.dtype.kind in "iuf":
            is_line = value.ndim == 1 or (value.container and b.facts.proves(is_dense(value)))
            if is_line and b.expect(value.size >= 16 * _BLOCK, retry=False):
                line = reshape(b, value, [value.size])
                return _position_by_blocks(b, line, function.__name__.removeprefix("arg"), better)
        return position_of_best(b, value, axis, keepdims, better)


_searching(np.argmax, "gt")
_searching(np.argmin, "lt")
