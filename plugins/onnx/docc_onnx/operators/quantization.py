"""Linear quantization to integers of 8 or 16 bits, and products of quantized tensors."""

from __future__ import annotations

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op
from docc.symbolic import ONE, Expr, equal, product
from docc_onnx.operators.checks import only, shaped
from docc_onnx.operators.convolutions import window_of
from docc_onnx.operators.operands import require_rank
from docc_onnx.operators.table import Node, operator
from docc_onnx.reading import dtype_of
from docc_sdk.model.convolution import convolution
from docc_sdk.model.normalization import along_channels, reduced
from docc_sdk.model.precision import working_type
from docc_sdk.model.products import matmul
from docc_sdk.model.resampling import narrowed
from docc_sdk.model.shapes import axis_of
from docc_sdk.tensor import Tensor, astype, broadcast, elementwise, rearrange, remap, splat

_FLOAT = DType.FLOAT32
#: A sum of up to so many products of 8-bit differences is exact in float32.
_SHORT_SUM = (1 << 24) // (255 * 255)


@operator("QuantizeLinear")
def quantize_linear(node: Node) -> Tensor:
    zero, asked = node.optional(2), node.attributes.get("output_dtype")
    dtype = dtype_of(asked) if asked else zero.dtype if zero else DType.UINT8
    if not dtype.is_integer or dtype.bits > 16 or (zero and zero.dtype is not dtype):
        raise CompileError(f"it cannot give {dtype}, or its zero point is of another type")
    kind = dtype_of(code) if (code := node.attributes.get("precision")) else node[1].dtype
    kind = kind if kind.is_float else DType.FLOAT64
    wide = working_type(kind)

    def divide(x: Scalar, scale: Scalar) -> Scalar:
        x, scale = (cast(cast(each, kind), wide) for each in (x, scale))
        return cast(cast(x / scale, kind), wide)

    ratios = elementwise(node.b, divide, wide, node[0], _spread(node, node[1]))
    return _quantized(node, ratios, _spread(node, zero) if zero else splat(const(0, dtype)))


@operator("DequantizeLinear")
def dequantize_linear(node: Node) -> Tensor:
    dtype = dtype_of(code) if (code := node.attributes.get("output_dtype")) else node[1].dtype
    if not dtype.is_float:
        raise CompileError(f"it cannot give {dtype}")
    wide, zero = working_type(dtype), node.optional(2)
    steps = _centred(node, node[0], zero and _spread(node, zero), wide)
    scale = astype(_spread(node, node[1]), wide)
    return astype(elementwise(node.b, Scalar.__mul__, wide, steps, scale), dtype)


@operator("DynamicQuantizeLinear")
def dynamic_quantize_linear(node: Node) -> list[Tensor]:
    b, value = node.b, node.b.reusable(node[0])
    low, high = (
        op(name, reduced(b, name, value, range(value.ndim), keep=False).at(), 0)
        for name in ("min", "max")
    )
    scale = b.hold(op("select", op("eq", low, high), 1, (high - low) / 255), "scale")
    zero = splat(b.hold(narrowed(-low / scale, DType.UINT8), "zero"))
    ratios = elementwise(b, lambda x: x / scale, _FLOAT, value)
    return [_quantized(node, ratios, zero), splat(scale), zero]


@operator("MatMulInteger")
def matmul_integer(node: Node) -> Tensor:
    return _product(node, node[0], node.optional(2), node[1], node.optional(3))


@operator("QLinearMatMul")
def quantized_matmul(node: Node) -> Tensor:
    sums = _product(node, node[0], node[2], node[3], node[5])
    scales = _by_rows(node[1]), _single(node[4]), _by_rows(node[6])
    return _requantized(node, sums, scales, _by_rows(node[7]))


@operator("ConvInteger")
def conv_integer(node: Node) -> Tensor:
    return _convolved(node, node[0], node.optional(2), node[1], node.optional(3))


@operator("QLinearConv")
def quantized_conv(node: Node) -> Tensor:
    sums = _convolved(node, node[0], node[2], node[3], node[5])
    if bias := node.optional(8):
        bias = along_channels(shaped(node, bias, "B", sums.shape[1]), sums.ndim)
        sums = elementwise(node.b, Scalar.__add__, sums.dtype, sums, bias)
    first, last, zero = (splat(only(node, node[k], "a scale or zero point")) for k in (1, 6, 7))
    return _requantized(node, sums, (first, _along(node, node[4], sums, 1), last), zero)


def _quantized(node: Node, ratios: Tensor, zero: Tensor) -> Tensor:
    low, high = zero.dtype.limits

    def element(x: Scalar, shift: Scalar) -> Scalar:
        # fmax gives the least value for NaN.
        moved = op("fmin", op("fmax", op("rint", x) + cast(shift, x.dtype), low), high)
        return cast(moved, zero.dtype)

    return elementwise(node.b, element, zero.dtype, ratios, broadcast(node.b, zero, ratios.shape))


def _requantized(node: Node, sums: Tensor, scales: tuple[Tensor, ...], zero: Tensor) -> Tensor:
    b = node.b
    factors = elementwise(
        b, lambda x, w, y: x * w / y, _FLOAT, *(astype(s, _FLOAT) for s in scales)
    )
    factors = broadcast(b, b.settle(factors), sums.shape)
    return _quantized(
        node, elementwise(b, Scalar.__mul__, _FLOAT, astype(sums, _FLOAT), factors), zero
    )


def _centred(node: Node, value: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    value = astype(value, dtype)
    if zero is None:
        return value
    zero = broadcast(node.b, astype(zero, dtype), value.shape)
    return node.b.settle(elementwise(node.b, Scalar.__sub__, dtype, value, zero))


def _exact_type(depth: Expr) -> DType:
    """The fast products are those of floats. This type holds every partial sum exactly."""
    return _FLOAT if depth.is_constant and depth.constant <= _SHORT_SUM else DType.FLOAT64


def _wrapped(sums: Tensor) -> Tensor:
    """Through int64, so that a sum too large for int32 wraps around."""
    return astype(sums if sums.dtype is _FLOAT else astype(sums, DType.INT64), DType.INT32)


def _product(
    node: Node, left: Tensor, left_zero: Tensor | None, right: Tensor, right_zero: Tensor | None
) -> Tensor:
    require_rank(left, 1)
    dtype = _exact_type(left.shape[-1])
    left = _centred(node, left, left_zero and _by_rows(left_zero), dtype)
    right = _centred(node, right, right_zero and _single(right_zero), dtype)
    return _wrapped(matmul(node.b, left, right))


def _convolved(
    node: Node, value: Tensor, zero: Tensor | None, weight: Tensor, weight_zero: Tensor | None
) -> Tensor:
    require_rank(weight, 3)
    if kernel := node.attributes.get("kernel_shape"):
        weight = shaped(node, weight, "w", None, None, *kernel)
    dtype, window = _exact_type(product(weight.shape[1:])), window_of(node, value, weight.shape[2:])
    value = _centred(node, value, zero and splat(only(node, zero, "x_zero_point")), dtype)
    weight = _centred(node, weight, weight_zero and _along(node, weight_zero, weight, 0), dtype)
    return _wrapped(convolution(node.b, value, weight, None, window, node.attributes["group"]))


def _single(value: Tensor) -> Tensor:
    """A tensor of one element as a scalar; any other as it is."""
    return rearrange(value, []) if value.size is ONE else value


def _by_rows(value: Tensor) -> Tensor:
    value = _single(value)
    return rearrange(value, [0, None]) if value.ndim == 1 else value


def _along(node: Node, value: Tensor, target: Tensor, axis: int) -> Tensor:
    """One number, or a vector as it broadcasts along an axis of the target."""
    if node.b.expect(equal(value.size, 1), retry=False):
        return rearrange(value, [])
    axis = axis_of(axis, target.ndim)
    value = shaped(node, value, "a scale or zero point", target.shape[axis])
    return rearrange(value, [0, *[None] * (target.ndim - 1 - axis)])


def _spread(node: Node, value: Tensor) -> Tensor:
    """Scales or zero points for a tensor, an axis or blocks, as they broadcast to the input."""
    target, axis = node[0], node.attributes.get("axis", 1)
    if (block := node.attributes.get("block_size", 0)) < 0:
        raise CompileError("block_size must not be negative")
    if not block or value.size is ONE:
        return _along(node, value, target, axis)
    axis = axis_of(axis, target.ndim)
    before, after = target.shape[:axis], target.shape[axis + 1 :]
    count = (target.shape[axis] + block - 1) // block
    value = shaped(node, value, "a scale or zero point", *before, count, *after)
    return remap(
        node.b, value, target.shape, lambda i: (*i[:axis], i[axis] // block, *i[axis + 1 :])
    )
