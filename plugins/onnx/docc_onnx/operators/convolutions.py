"""Convolutions and pools, with ONNX's rules for pads and output sizes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from attrs import evolve

from docc.errors import CompileError
from docc.ir import DType, Scalar, const, dense_strides, op, symbolic
from docc.symbolic import Expr, ExprLike, all_of, equal, expr, maximum, product
from docc_onnx.operators.checks import chosen, shaped
from docc_onnx.operators.operands import checked_shape, flag, require_rank
from docc_onnx.operators.table import Node, operator
from docc_sdk.model import pooling
from docc_sdk.model.activations import power
from docc_sdk.model.convolution import convolution, transposed_convolution
from docc_sdk.model.normalization import reduced
from docc_sdk.model.precision import widened
from docc_sdk.model.windows import Window
from docc_sdk.tensor import Raises, Tensor, astype, elementwise
from docc_sdk.tensor.values import Index

__all__ = ["window_of"]

_AUTO_PADS: dict[object, str] = {
    "": "NOTSET",
    **{name: name for name in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")},
}
#: No kernel, stride, dilation or pad is this long, so that their products do not overflow.
_LONGEST = 1 << 31


def window_of(node: Node, value: Tensor, kernel: Sequence[ExprLike]) -> Window:
    """The window that a node slides over a tensor, with automatic pads worked out."""
    window, mode = _declared(node, value, kernel), chosen(node, "auto_pad", _AUTO_PADS)
    if mode.startswith("SAME"):
        window = evolve(window.same(value.shape[2:], upper=mode == "SAME_UPPER"), ceil_mode=False)
        pads = tuple(tuple(map(node.b.facts.simplify, pair)) for pair in window.pads)
        window = evolve(window, pads=tuple((before, after) for before, after in pads))
    if all(extent.is_constant for extent in value.shape):
        space = zip(value.shape[2:], window.pads, strict=True)
        checked_shape(node.b, [*value.shape[:2], *(n + x + y for n, (x, y) in space)])
    return window


def _declared(node: Node, value: Tensor, kernel: Sequence[ExprLike]) -> Window:
    require_rank(value, 3)
    given, count = node.attributes, value.ndim - 2
    if len(kernel) != count:
        raise Raises("ValueError", f"its kernel has {len(kernel)} axes, but the input has {count}")
    for name in "kernel_shape", "strides", "dilations", "pads", "output_padding", "output_shape":
        if any(not 0 <= n < _LONGEST for n in given.get(name, ())):
            raise CompileError(f"its attribute {name} is out of range")
    is_automatic = chosen(node, "auto_pad", _AUTO_PADS) != "NOTSET"
    pads = given.get("pads") or [0] * 2 * count
    if len(pads) != 2 * count:
        raise Raises("ValueError", f"it needs {2 * count} pads")
    pads = [0] * 2 * count if is_automatic else pads
    steps, ceil_mode = (given.get("strides"), given.get("dilations")), flag(node, "ceil_mode")
    return Window.of(kernel, *steps, pads[:count], pads[count:], ceil_mode=ceil_mode)


def _weights(node: Node, outputs: Callable[[Tensor], Expr]) -> tuple[Tensor, Tensor | None]:
    weight, bias = node[1], node.optional(2)
    require_rank(weight, 3)
    if kernel := node.attributes.get("kernel_shape"):
        shaped(node, weight, "W", *weight.shape[:2], *map(expr, kernel))
    if bias is not None:
        shaped(node, bias, "B", outputs(weight))
    return weight, bias


@operator("Conv")
def convolved(node: Node) -> Tensor:
    weight, bias = _weights(node, lambda w: w.shape[0])
    window = window_of(node, node[0], weight.shape[2:])
    return convolution(node.b, node[0], weight, bias, window, node.attributes["group"])


@operator("ConvTranspose")
def convolved_back(node: Node) -> Tensor:
    b, value, groups = node.b, node[0], node.attributes["group"]
    weight, bias = _weights(node, lambda w: w.shape[1] * groups)
    window, space = _declared(node, value, weight.shape[2:]), value.shape[2:]
    mode = chosen(node, "auto_pad", _AUTO_PADS)
    extra = node.attributes.get("output_padding") or [0] * len(space)
    asked = node.attributes.get("output_shape") or []
    asked = asked[2:] if len(asked) == value.ndim else asked
    if len(extra) != len(space) or len(asked) not in (0, len(space)):
        raise Raises("ValueError", f"its output_padding and output_shape need {len(space)} axes")
    pads, lengths = list(window.pads), []
    for axis, (length, stride) in enumerate(zip(space, window.strides, strict=True)):
        full = (length - 1) * stride + window.reach[axis] + extra[axis]
        lengths.append(maximum(full, asked[axis] if asked else 0))
        if asked or mode.startswith("SAME"):
            cut = full - (asked[axis] if asked else length * stride)
            # An output that is longer than the full one grows at its end.
            both = b.facts.simplify(maximum(cut, 0))
            before = both // 2 if mode == "SAME_UPPER" else both - both // 2
            pads[axis] = before, (cut if asked else both) - before
    if all(extent.is_constant for extent in lengths):
        checked_shape(b, lengths)
    window = evolve(window, pads=tuple(pads))
    return transposed_convolution(b, value, weight, bias, window, groups, extra)


def _pooling_window(node: Node) -> Window:
    return window_of(node, node[0], node.attributes["kernel_shape"])


@operator("AveragePool")
def averaged(node: Node) -> Tensor:
    """What overhangs the pads in `ceil_mode` is not counted, as in ONNX Runtime and PyTorch.

    ONNX's own tests count it for dilated windows and ONNX Runtime does not, so that is refused.
    """
    b, value, window = node.b, node[0], _pooling_window(node)
    counts_pads, space = flag(node, "count_include_pad"), value.shape[2:]
    if counts_pads and window.ceil_mode and max(window.dilations) > 1:
        floors = evolve(window, ceil_mode=False).counts(b, space)
        fits = all_of(map(equal, floors, window.counts(b, space)))
        message = "count_include_pad is ambiguous for a dilated window that overhangs the pads"
        b.require(fits, "ValueError", message)
    return pooling.average_pool(b, value, window, counts_pads=counts_pads)


@operator("MaxPool")
def maxima(node: Node) -> list[Tensor]:
    b, value, window = node.b, node[0], _pooling_window(node)
    if not node.wants(1):
        return [pooling.max_pool(b, value, window)]
    value, space = b.reusable(value), value.shape[2:]
    found = pooling.max_pool_positions(b, value, window)
    is_reversed = flag(node, "storage_order")

    def element(index: Index) -> Scalar:
        place = found.element(index)
        if is_reversed:
            flat, place = place, const(0, DType.INT64)
            for axis, step in enumerate(dense_strides(space)):
                along = op("mod", op("floordiv", flat, symbolic(step)), symbolic(space[axis]))
                place += along * symbolic(product(space[:axis]))
        return place + symbolic((index[0] * value.shape[1] + index[1]) * product(space))

    positions = Tensor(found.shape, DType.INT64, element, order=found.order)
    return [pooling.max_pool(b, value, window), positions]


@operator("LpPool", "GlobalLpPool")
def norms(node: Node) -> Tensor:
    b, value, order = node.b, widened(node[0]), node.attributes["p"]
    require_rank(value, 2)
    if order <= 0:
        raise CompileError("its attribute p must be positive")
    dtype = value.dtype
    powers = elementwise(b, lambda x: power(op("abs", x), const(order, dtype)), dtype, value)
    if node.op_type == "LpPool":
        sums = pooling.pool(b, "add", powers, _pooling_window(node))
    else:
        sums = reduced(b, "add", powers, range(2, value.ndim))
    root = partial(op, "sqrt") if order == 2 else lambda x: power(x, const(1 / order, dtype))
    return astype(elementwise(b, root, dtype, sums), node[0].dtype)
