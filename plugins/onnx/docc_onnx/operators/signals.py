"""Fourier transforms. A last axis of length 2 holds the real and the imaginary parts."""

from __future__ import annotations

import numpy as np

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op
from docc.symbolic import ONE, ZERO, Expr, equal, maximum
from docc_onnx.operators.checks import only, shaped
from docc_onnx.operators.operands import checked_shape
from docc_onnx.operators.table import Node, operator
from docc_onnx.reading import dtype_of
from docc_sdk.model.resampling import as_float
from docc_sdk.model.shapes import axis_of, pad
from docc_sdk.tensor import (
    Raises,
    Tensor,
    astype,
    elementwise,
    narrow,
    pick,
    rearrange,
    splat,
    view,
)
from docc_sdk.tensor.fourier import fft, irfft, rfft

_LARGEST_MATRIX = 1 << 28


@operator("DFT")
def dft(node: Node) -> Tensor:
    b, value = node.b, _signal(node, node[0])
    inverse, onesided = node.attributes["inverse"], node.attributes["onesided"]
    axis = _number(node, 2, "the axis") if node.optional(2) else node.attributes.get("axis", -2)
    if (axis := axis_of(int(axis), value.ndim + 1)) == value.ndim:
        raise Raises("ValueError", "the last axis holds the parts of complex numbers")
    extent = value.shape[axis]
    length = _length(node, 1, "dft_length", 2 * extent - 2 if inverse and onesided else extent)
    checked_shape(b, (*value.shape[:axis], length, *value.shape[axis + 1 :]))
    needed = length // 2 + 1 if inverse and onesided else length
    if not b.expect(needed <= extent, retry=False):
        widths = [(ZERO, ZERO)] * value.ndim
        widths[axis] = ZERO, b.facts.simplify(maximum(needed - extent, 0))
        value = pad(b, value, widths, const(0, value.dtype))
    value = narrow(value, axis, ZERO, needed)
    if not inverse:
        return _parts(node, _forward(node, value, axis))
    result = irfft(b, value, axis, length) if onesided else fft(b, value, axis, inverse=True)
    count = cast(as_float(length, DType.FLOAT64), result.dtype)
    return _parts(node, elementwise(b, lambda z: z / count, result.dtype, result))


@operator("STFT")
def stft(node: Node) -> Tensor:
    b, window = node.b, node.optional(2)
    signal = node[0] if node[0].ndim != 2 else rearrange(node[0], [0, 1, None])
    value = b.reusable(_signal(node, shaped(node, signal, "signal", None, None, None)))
    (batch, extent), step = value.shape, _length(node, 1, "frame_step", ZERO)
    usual = shaped(node, window, "window", None).shape[0] if window else extent
    length = _length(node, 3, "frame_length", usual)
    b.require(
        length <= extent, "ValueError", "a frame of {} exceeds a signal of {}", length, extent
    )
    shape = (batch, (extent - length) // step + 1, length)
    b.learn(shape[1] > 0)
    frames = view(value, shape, lambda i: (i[0], i[1] * step + i[2]))
    if window:
        factors = astype(shaped(node, window, "window", length), frames.dtype)
        frames = elementwise(b, Scalar.__mul__, frames.dtype, frames, factors)
    return _parts(node, _forward(node, b.copy(frames, "frames"), 2))


@operator("MelWeightMatrix")
def mel_weight_matrix(node: Node) -> Tensor:
    names = "num_mel_bins", "dft_length", "sample_rate", "lower_edge_hertz", "upper_edge_hertz"
    bands, length, rate, low, high = (_number(node, *each) for each in enumerate(names))
    bins = length // 2 + 1
    if min(bands, length, low, high) < 0 or rate <= 0 or max(bands, 1) * bins > _LARGEST_MATRIX:
        raise CompileError("its sizes and frequencies are negative or too large")
    if not all((length + 1) * edge / rate < bins for edge in (low, high)):
        raise CompileError("its edges lie above the highest frequency of the spectrum")
    # Equal steps on the mel scale are equal steps in log(1 + f / 700).
    points = np.linspace(np.log1p(low / 700), np.log1p(high / 700), int(bands) + 2, endpoint=False)
    edges = (length + 1) * 700 * np.expm1(points) // rate
    left, peak, right = edges[:-2], edges[1:-1], edges[2:]
    rows = np.arange(bins)[:, None]
    rising = 1 - (peak - rows) / np.maximum(peak - left, 1)
    falling = 1 - (rows - peak) / np.maximum(right - peak, 1)
    weights = node.b.constant(np.maximum(np.minimum(rising, falling), 0), "mel")
    return astype(weights, dtype_of(node.attributes["output_datatype"]))


def _number(node: Node, position: int, what: str) -> float:
    value = cast(only(node, node[position], what), DType.FLOAT64)
    return float(node.b.fixed(splat(value), what))


def _length(node: Node, position: int, what: str, default: Expr) -> Expr:
    value = node.optional(position)
    length = node.b.integer(only(node, value, what), "length") if value else default
    node.b.require(length > 0, "ValueError", f"{what} is {{}}, but must be positive", length)
    return length


def _signal(node: Node, value: Tensor) -> Tensor:
    """The real or complex numbers, in double precision."""
    b, last = node.b, value.ndim - 1
    if last < 1:
        raise Raises("ValueError", "a signal must have at least 2 dimensions")
    value = astype(value, DType.FLOAT64)
    if b.expect(equal(value.shape[last], 1)):
        return pick(value, last, ZERO)
    message = "the last axis of a signal must have length 1 or 2, not {}"
    b.require(equal(value.shape[last], 2), "ValueError", message, value.shape[last])
    parts = pick(value, last, ZERO), pick(value, last, ONE)
    return elementwise(b, lambda x, y: op("complex", x, y), DType.COMPLEX128, *parts)


def _forward(node: Node, value: Tensor, axis: int) -> Tensor:
    if not node.attributes["onesided"]:
        return fft(node.b, value, axis)
    if value.dtype.is_complex:
        raise CompileError("a one-sided transform needs a real signal")
    return rfft(node.b, node.b.reusable(value), axis)


def _parts(node: Node, value: Tensor) -> Tensor:
    if not value.dtype.is_complex:
        return astype(rearrange(value, [*range(value.ndim), None]), node[0].dtype)
    b = node.b
    result = b.allocate((*value.shape, 2), node[0].dtype, "spectrum")
    with b.nest(value.shape) as index:
        z = b.hold(value.element(index))
        for place, part in enumerate(["real", "imag"]):
            b.assign(result.memlet(*index, place), cast(op(part, z), result.dtype))
    return result
