"""Arrays with a pattern: diagonals, triangles, grids and sequences."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from attrs import evolve

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import TRUE, Expr, equal
from docc_python.frontend.context import Context
from docc_python.frontend.convert import (
    as_dtype,
    as_index,
    as_shape,
    as_tensor,
    static_bool,
    static_int,
)
from docc_python.frontend.library.axes import diagonal
from docc_python.frontend.library.creation import along
from docc_python.frontend.library.registry import implements
from docc_python.frontend.library.selection import cycled, destination
from docc_python.frontend.library.shapes import flat
from docc_python.frontend.library.support import at_least_zero, one_of, refuse
from docc_python.frontend.values import Value, integer
from docc_sdk.tensor import (
    Raises,
    Tensor,
    astype,
    broadcast,
    coordinate,
    detached,
    nonzero,
    splat,
    store,
    view,
)


@implements(np.diag)
def _diag(b: Context, v: Value, k: Value = 0) -> Value:
    value, shift = as_tensor(b, v), as_index(b, k)
    if value.ndim == 2:
        return evolve(diagonal(b, value, k), readonly=TRUE)
    if value.ndim != 1:
        raise Raises("ValueError", "Input must be 1- or 2-d.")
    top, left = at_least_zero(b, -shift), at_least_zero(b, shift)
    n = value.shape[0] + top + left
    result = b.copy(splat(const(0, value.dtype), (n, n)), "diagonal")
    store(b, view(result, value.shape, lambda i: (i[0] + top, i[0] + left)), value)
    return result


@implements(np.diagflat)
def _diagflat(b: Context, v: Value, k: Value = 0) -> Value:
    return _diag(b, flat(b, v), k)


@implements(np.fill_diagonal)
def _fill_diagonal(b: Context, a: Value, val: Value) -> None:
    target = destination(b, a)
    if target.ndim < 2:
        raise Raises("ValueError", "array must be at least 2-d")
    for n in target.shape[1:] if target.ndim > 2 else ():
        b.require(equal(n, target.shape[0]), "ValueError", "All dimensions must be of equal length")
    line = (
        diagonal(b, target)
        if target.ndim == 2
        else view(target, target.shape[:1], lambda i: i * target.ndim)
    )
    source = as_tensor(b, val, target.dtype)
    with b.when(source.size > 0):
        store(b, line, cycled(b, source, line.shape) if source.ndim else source)


@implements(np.tri)
def _tri(b: Context, N: Value, M: Value = None, k: Value = 0, dtype: Value = None) -> Tensor:
    shape = tuple(at_least_zero(b, as_index(b, n)) for n in (N, N if M is None else M))
    kind, shift = as_dtype(b, dtype, DType.FLOAT64), as_index(b, k)
    return Tensor(shape, kind, lambda i: cast(symbolic(i[1] <= i[0] + shift), kind), cheap=True)


@implements(np.tril_indices)
def _tril_indices(b: Context, n: Value, k: Value = 0, m: Value = None) -> Value:
    return tuple(nonzero(b, _tri(b, n, m, k, bool)))


@implements(np.triu_indices)
def _triu_indices(b: Context, n: Value, k: Value = 0, m: Value = None) -> Value:
    below = _tri(b, n, m, integer(as_index(b, k) - 1), bool)
    return tuple(nonzero(b, detached(below, lambda x: ~x)))


@implements(np.tril_indices_from, traced=True)
def _tril_indices_from(arr: Any, k: Any = 0) -> Any:
    rows, columns = arr.shape
    return np.tril_indices(rows, k, columns)


@implements(np.triu_indices_from, traced=True)
def _triu_indices_from(arr: Any, k: Any = 0) -> Any:
    rows, columns = arr.shape
    return np.triu_indices(rows, k, columns)


@implements(np.diag_indices)
def _diag_indices(b: Context, n: Value, ndim: Value = 2) -> Value:
    return (b.stored(b.call(np.arange, n)),) * static_int(b, ndim, "ndim")


@implements(np.diag_indices_from)
def _diag_indices_from(b: Context, arr: Value) -> Value:
    shape = as_tensor(b, arr).shape
    if len(shape) < 2:
        raise Raises("ValueError", "input array must be at least 2-d")
    for n in shape[1:]:
        b.require(equal(n, shape[0]), "ValueError", "All dimensions must be of equal length")
    return _diag_indices(b, integer(shape[0]), len(shape))


@implements(np.meshgrid)
def _meshgrid(b: Context, *xi: Value, sparse: Value = False, indexing: Value = "xy") -> Value:
    one_of(b, indexing, "indexing", "xy", "ij")
    lines, axes = [flat(b, each) for each in xi], list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    shape = tuple(lines[axis].shape[0] for axis in axes)
    spread = [along(line, axis, len(xi)) for line, axis in zip(lines, axes, strict=True)]
    if not static_bool(b, sparse, "sparse"):
        spread = [broadcast(b, each, shape) for each in spread]
    return tuple(evolve(detached(each), order=tuple(range(len(xi)))) for each in spread)


def _coordinates(b: Context, shape: tuple[Expr, ...], dtype: Value) -> list[Tensor]:
    return [astype(coordinate(shape, axis), as_dtype(b, dtype)) for axis in range(len(shape))]


@implements(np.indices)
def _indices(b: Context, dimensions: Value, dtype: Value = int, sparse: Value = False) -> Value:
    shape = as_shape(b, dimensions)
    if static_bool(b, sparse, "sparse"):
        lines = (_coordinates(b, (n,), dtype)[0] for n in shape)
        return tuple(along(line, axis, len(shape)) for axis, line in enumerate(lines))
    return b.call(np.stack, _coordinates(b, shape, dtype))


@implements(np.fromfunction)
def _fromfunction(
    b: Context, function: Value, shape: Value, *, dtype: Value = float, **kwargs: Value
) -> Value:
    return b.call(function, *_coordinates(b, as_shape(b, shape), dtype), **kwargs)


@implements(np.logspace, traced=True)
def _logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0, dtype: Any = None
) -> Any:
    if np.ndim(base):
        refuse("cannot compile np.logspace with an array of bases")
    points = np.power(base, np.linspace(start, stop, num, endpoint))
    return points if dtype is None else points.astype(dtype)


@implements(np.geomspace, traced=True)
def _geomspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, dtype: Any = None
) -> Any:
    if np.any(start == 0) or np.any(stop == 0):
        raise ValueError("Geometric sequence cannot include zero")
    first, last = start * np.float64(1), stop * np.float64(1)
    sign = np.sign(first)
    points = sign * np.logspace(np.log10(first / sign), np.log10(last / sign), num, endpoint)
    if num > 0:
        points[0] = first
    if num > 1 and endpoint:
        points[-1] = last
    return points if dtype is None else points.astype(dtype)


@implements(np.vander, traced=True)
def _vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    n = len(x) if N is None else N
    result = np.ones((len(x), n), np.promote_types(x.dtype, int))
    powers = result if increasing else result[:, ::-1]
    for i in range(len(x)):
        for k in range(1, n):
            powers[i, k] = powers[i, k - 1] * x[i]
    return result


def _window(function: Any, formula: Callable[[Scalar], Scalar]) -> None:
    """`formula` takes the position in the window, from -1 to 1."""

    @implements(function)
    def implementation(b: Context, M: Value) -> Value:
        n, kind = at_least_zero(b, as_index(b, M)), DType.FLOAT64

        def element(index: tuple[Expr, ...]) -> Scalar:
            x = cast(symbolic(2 * index[0] + 1 - n), kind) / cast(symbolic(n - 1), kind)
            return op("select", symbolic(equal(n, 1)), 1.0, formula(x))

        return Tensor((n,), kind, element)


_window(np.hanning, lambda x: 0.5 + 0.5 * op("cos", x * np.pi))
_window(np.hamming, lambda x: 0.54 + 0.46 * op("cos", x * np.pi))
_window(np.blackman, lambda x: 0.42 + 0.5 * op("cos", x * np.pi) + 0.08 * op("cos", x * 2 * np.pi))
_window(np.bartlett, lambda x: 1 - op("abs", x))
