"""Running sums, differences and integrals along an axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from docc.symbolic import ONE, equal
from docc_python.frontend.context import Context
from docc_python.frontend.convert import as_axes, as_axis, as_tensor, operand, static_int, with_axes
from docc_python.frontend.library.creation import along
from docc_python.frontend.library.missing import without_nan
from docc_python.frontend.library.registry import implements
from docc_python.frontend.library.shapes import flat, joined
from docc_python.frontend.library.support import differences, inexact, inlined, moved, neighbours
from docc_python.frontend.library.ufunc_calls import accumulate
from docc_python.frontend.ufuncs import apply
from docc_python.frontend.values import Value
from docc_sdk.tensor import Raises, astype, broadcast


def _running(function: Any, ufunc: np.ufunc, skips_nan: bool) -> None:
    @implements(function, method="" if skips_nan else function.__name__)
    def implementation(b: Context, a: Value, axis: Value = None, dtype: Value = None) -> Value:
        value = flat(b, a) if axis is None else with_axes(as_tensor(b, a), 1)
        value = without_nan(b, value, ufunc.identity) if skips_nan else value
        return accumulate(b, ufunc, value, 0 if axis is None else axis, dtype)


_running(np.cumsum, np.add, skips_nan=False)
_running(np.cumprod, np.multiply, skips_nan=False)
_running(np.nancumsum, np.add, skips_nan=True)
_running(np.nancumprod, np.multiply, skips_nan=True)


@implements(np.diff)
def _diff(
    b: Context,
    a: Value,
    n: Value = 1,
    axis: Value = -1,
    prepend: Value = None,
    append: Value = None,
) -> Value:
    times, value = static_int(b, n, "the order of a difference"), as_tensor(b, a)
    if not times:
        return value
    if times < 0 or not value.ndim:
        raise Raises("ValueError", "np.diff needs a dimension, and an order that is not negative")
    line = as_axis(b, axis, value.ndim)
    parts = [as_tensor(b, each) for each in (prepend, value, append) if each is not None]
    if len(parts) > 1:
        end = (*value.shape[:line], ONE, *value.shape[line + 1 :])
        value = joined(b, [part if part.ndim else broadcast(b, part, end) for part in parts], line)
    for _ in range(times):
        value = differences(b, value, line)
    return value


@implements(np.ediff1d)
def _ediff1d(b: Context, ary: Value) -> Value:
    return apply(b, np.subtract, neighbours(b, flat(b, ary), 0)[::-1])


@implements(np.trapezoid)
def _trapezoid(b: Context, y: Value, x: Value = None, dx: Value = 1.0, axis: Value = -1) -> Value:
    value = as_tensor(b, y)
    line = as_axis(b, axis, value.ndim)
    if x is not None and (points := as_tensor(b, x)).ndim == 1:
        dx = along(differences(b, points, 0), line, value.ndim)
    elif x is not None:
        dx = differences(b, points, as_axis(b, axis, points.ndim))
    areas = apply(b, np.multiply, [dx, apply(b, np.add, neighbours(b, value, line))])
    return b.call(np.sum, apply(b, np.divide, [areas, 2.0]), axis)


def _even_slopes(f: Any, out: Any, dx: Any, edge_order: int) -> None:
    out[..., 1:-1] = (f[..., 2:] - f[..., :-2]) / (2.0 * dx)
    if edge_order == 1:
        out[..., 0] = (f[..., 1] - f[..., 0]) / dx
        out[..., -1] = (f[..., -1] - f[..., -2]) / dx
    else:
        out[..., 0] = (-1.5 * f[..., 0] + 2.0 * f[..., 1] - 0.5 * f[..., 2]) / dx
        out[..., -1] = (0.5 * f[..., -3] - 2.0 * f[..., -2] + 1.5 * f[..., -1]) / dx


def _parabola_slope(first: Any, middle: Any, last: Any, h: Any, k: Any, x: Any) -> Any:
    """At x, of the parabola through three values at -h, 0 and k."""
    return (
        (2 * x - k) / (h * (h + k)) * first
        + (k - h - 2 * x) / (h * k) * middle
        + (2 * x + h) / (k * (h + k)) * last
    )


def _uneven_slopes(f: Any, out: Any, dx: Any, edge_order: int) -> None:
    out[..., 1:-1] = _parabola_slope(f[..., :-2], f[..., 1:-1], f[..., 2:], dx[:-1], dx[1:], 0.0)
    if edge_order == 1:
        out[..., 0] = (f[..., 1] - f[..., 0]) / dx[0]
        out[..., -1] = (f[..., -1] - f[..., -2]) / dx[-1]
    else:
        out[..., 0] = _parabola_slope(f[..., 0], f[..., 1], f[..., 2], dx[0], dx[1], -dx[0])
        out[..., -1] = _parabola_slope(f[..., -3], f[..., -2], f[..., -1], dx[-2], dx[-1], dx[-1])


@implements(np.gradient)
def _gradient(
    b: Context, f: Value, *varargs: Value, axis: Value = None, edge_order: Value = 1
) -> Value:
    value = as_tensor(b, f)
    if value.dtype.is_integer:
        value = astype(value, inexact(value.dtype))
    value, axes = b.stored(value), as_axes(b, axis, value.ndim)
    order = static_int(b, edge_order, "edge_order")
    if order not in (1, 2):
        raise Raises("ValueError", "'edge_order' must be 1 or 2")
    spacings = [b.settled(operand(b, each)) for each in varargs] or [1.0]
    if len(spacings) == 1 and not getattr(spacings[0], "ndim", 0):
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise Raises("TypeError", "invalid number of arguments")
    results = []
    for line, spacing in zip(axes, spacings, strict=True):
        length, slopes = value.shape[line], _even_slopes
        b.require(length > order, "ValueError", "the array is too small for a numerical gradient")
        if getattr(spacing, "ndim", 0):
            message = "distances must be scalars, or match the length of their dimension"
            b.require(equal(spacing.shape[0], length), "ValueError", message)
            if spacing.ndim > 1:
                raise Raises("ValueError", message)
            spacing = differences(b, astype(spacing, inexact(spacing.dtype)), 0)
            slopes = _uneven_slopes
        results.append(b.allocate(value.shape, value.dtype, "gradient", value.order))
        inlined(b, slopes, moved(value, line, -1), moved(results[-1], line, -1), spacing, order)
    return results[0] if len(results) == 1 else tuple(results)


@implements(np.unwrap, traced=True)
def _unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    result = np.array(p, np.result_type(np.asarray(p), period))
    line = np.moveaxis(result, axis, -1)
    steps = np.diff(np.moveaxis(np.asarray(p), axis, -1))
    if np.issubdtype(result.dtype, np.integer):
        half, ambiguous = period // 2, period % 2 == 0
    else:
        half, ambiguous = period / 2, True
    wrapped = np.mod(steps + half, period) - half
    wrapped = np.where((wrapped == -half) & (steps > 0) & ambiguous, half, wrapped)
    is_small = np.abs(steps) < (period / 2 if discont is None else discont)
    line[..., 1:] += np.where(is_small, 0, wrapped - steps).cumsum(-1)
    return result
