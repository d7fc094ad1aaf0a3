"""np.fft."""

from __future__ import annotations

from typing import Any

import numpy as np

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import ZERO, Expr, equal, minimum
from docc_python.frontend.context import Context
from docc_python.frontend.convert import as_axis, as_index, as_tensor, result_type, unrolled
from docc_python.frontend.formulas import parts
from docc_python.frontend.library.copies import roll
from docc_python.frontend.library.registry import implements
from docc_python.frontend.library.support import one_of
from docc_python.frontend.values import Value, integer, is_number
from docc_sdk.tensor import Raises, Tensor, astype, detached, narrow, pad
from docc_sdk.tensor.fourier import fft, irfft, rfft


def _resized(b: Context, value: Tensor, axis: int, n: Expr) -> Tensor:
    """Cut off, or filled with zeros."""
    if b.expect(n <= value.shape[axis], retry=False):
        return narrow(value, axis, ZERO, n)
    kept = minimum(n, value.shape[axis])
    widths = [(ZERO, n - kept if each == axis else ZERO) for each in range(value.ndim)]
    return pad(b, narrow(value, axis, ZERO, kept), widths, const(0, value.dtype))


def _transformed(
    b: Context, a: Value, n: Value, axis: Value, norm: Value, real: bool, inverse: bool
) -> Tensor:
    one_of(b, norm, "norm", None, "backward", "ortho", "forward")
    value = as_tensor(b, a)
    line, kind = as_axis(b, axis, value.ndim), result_type(value, 1j)
    if real and not inverse and value.dtype.is_complex:
        raise Raises("TypeError", "a real transform takes real numbers")
    given = value.shape[line]
    length = as_index(b, n) if n is not None else 2 * given - 2 if real and inverse else given
    b.require(length > 0, "ValueError", "Invalid number of FFT data points ({}) specified.", length)
    if real and inverse:
        kind = result_type(value, 1.0).real
        result = irfft(b, _resized(b, value, line, length // 2 + 1), line, length)
    else:
        value = _resized(b, value, line, length)
        result = rfft(b, value, line) if real else fft(b, value, line, inverse)
    if norm == "ortho" or inverse != (norm == "forward"):
        count = cast(symbolic(length), DType.FLOAT64)
        scale = b.hold(1 / (op("sqrt", count) if norm == "ortho" else count), "scale")

        def scaled(z: Scalar) -> Scalar:
            return op("complex", *(x * scale for x in parts(z))) if kind.is_complex else z * scale

        result = detached(result, scaled)
    return astype(result, kind)


def _family(line: Any, plane: Any, space: Any, real: bool, inverse: bool) -> None:
    @implements(line)
    def one_axis(
        b: Context, a: Value, n: Value = None, axis: Value = -1, norm: Value = None
    ) -> Value:
        return _transformed(b, a, n, axis, norm, real, inverse)

    @implements(plane)
    def two_axes(
        b: Context, a: Value, s: Value = None, axes: Value = (-2, -1), norm: Value = None
    ) -> Value:
        return all_axes(b, a, s, axes, norm)

    @implements(space)
    def all_axes(
        b: Context, a: Value, s: Value = None, axes: Value = None, norm: Value = None
    ) -> Value:
        value = as_tensor(b, a)
        sizes = None if s is None else unrolled(b, s)
        lines = range(-len(sizes or value.shape), 0) if axes is None else unrolled(b, axes)
        if sizes is not None and len(sizes) != len(lines):
            raise Raises("ValueError", "Shape and axes have different lengths.")
        steps = list(enumerate(zip(sizes or [None] * len(lines), lines, strict=True)))
        for number, (n, axis) in steps if real and inverse else steps[::-1]:
            if n is not None and b.decide(equal(as_index(b, n), -1)):
                n = integer(value.shape[as_axis(b, axis, value.ndim)])
            is_real = real and number == len(steps) - 1
            value = _transformed(b, value, n, axis, norm, is_real, inverse)
        return value


_family(np.fft.fft, np.fft.fft2, np.fft.fftn, real=False, inverse=False)
_family(np.fft.ifft, np.fft.ifft2, np.fft.ifftn, real=False, inverse=True)
_family(np.fft.rfft, np.fft.rfft2, np.fft.rfftn, real=True, inverse=False)
_family(np.fft.irfft, np.fft.irfft2, np.fft.irfftn, real=True, inverse=True)


@implements(np.fft.fftfreq, traced=True)
def _fftfreq(n: Any, d: Any = 1.0) -> Any:
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    if n < 0:
        raise ValueError("negative dimensions are not allowed")
    k = np.arange(n)
    return np.where(2 * k < n, k, k - n) * (1.0 / (n * d))


@implements(np.fft.rfftfreq, traced=True)
def _rfftfreq(n: Any, d: Any = 1.0) -> Any:
    if not isinstance(n, (int, np.integer)):
        raise ValueError("n should be an integer")
    return np.arange(n // 2 + 1) * (1.0 / (n * d))


def _shift(function: Any, sign: int) -> None:
    @implements(function)
    def implementation(b: Context, x: Value, axes: Value = None) -> Value:
        value = as_tensor(b, x)
        given = range(value.ndim) if axes is None else [axes] if is_number(axes) else axes
        lines = [as_axis(b, each, value.ndim) for each in unrolled(b, given)]
        return roll(b, value, [integer(value.shape[k] // 2 * sign) for k in lines], lines)


_shift(np.fft.fftshift, 1)
_shift(np.fft.ifftshift, -1)
