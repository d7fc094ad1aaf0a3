"""Windows whose elements are placed by data, or are put back: DeformConv, MaxUnpool and Col2Im."""

from __future__ import annotations

from collections.abc import Sequence

from docc.errors import CompileError
from docc.ir import const, dense_strides, op
from docc.symbolic import Expr, ExprLike, equal, expr, product, total
from docc_onnx.operators.checks import LONGEST, extents, in_range, positive, shaped
from docc_onnx.operators.operands import checked_shape
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.indexing import operator_for
from docc_sdk.model.normalization import affine, along_channels
from docc_sdk.model.precision import widened
from docc_sdk.model.products import contract
from docc_sdk.model.resampling import LINEAR, as_float, sampler
from docc_sdk.model.shapes import reshape
from docc_sdk.model.windows import Window, channels_last
from docc_sdk.tensor import Raises, Tensor, astype, narrow, splat
from docc_sdk.tensor.values import Index, Shape


@operator("DeformConv")
def deform_conv(node: Node) -> Tensor:
    b, groups, bundles = node.b, positive(node, "group"), positive(node, "offset_group")
    if node[0].ndim < 3:
        raise Raises("ValueError", "X must have at least 3 dimensions")
    image = b.arranged(widened(node[0]), channels_last(node[0].ndim))
    (batch, channels), rank = image.shape[:2], image.ndim - 2
    listed = node.attributes.get("kernel_shape") or [None] * rank
    weight = b.settle(widened(shaped(node, node[1], "W", None, channels // groups, *listed)))
    for count, parts in (channels, groups), (channels, bundles), (weight.shape[0], groups):
        message = f"{{}} channels cannot be shared among {parts} groups"
        b.require(equal(count % parts, 0), "ValueError", message, count)
    window = _window(node, weight.shape[2:])
    space, taps = window.counts(b, image.shape[2:]), product(window.kernel)
    offsets = widened(shaped(node, node[2], "offset", batch, bundles * taps * rank, *space))
    mask = node.optional(4) and widened(
        shaped(node, node[4], "mask", batch, bundles * taps, *space)
    )
    columns = b.allocate((batch, *space, channels, taps), image.dtype, "patches")
    with (
        b.nest((batch, *space, expr(bundles))) as (n, *point, bundle),
        b.nest(window.kernel) as tap,
    ):
        number = _flat(tap, window.kernel)
        positions = [
            as_float(at - before, image.dtype)
            + offsets.at(n, (bundle * taps + number) * rank + axis, *point)
            for axis, (at, (before, _)) in enumerate(
                zip(_reached(window, point, tap), window.pads, strict=True)
            )
        ]
        sample = sampler(b, image, positions, LINEAR, "zeros")
        factor = b.hold(mask.at(n, bundle * taps + number, *point)) if mask else 1
        share = channels // bundles
        with b.loop("channel", bundle * share, bundle * share + share) as channel:
            b.assign(columns.memlet(n, *point, channel, number), sample(n, channel) * factor)
    depth, outputs = channels // groups * taps, weight.shape[0]
    rows = reshape(b, columns, (batch, product(space), groups, depth))
    filters = reshape(b, weight, (groups, outputs // groups, depth))
    result = reshape(b, contract(b, rows, "npgk", filters, "gok", "ngop"), (batch, outputs, *space))
    bias = node.optional(3) and along_channels(shaped(node, node[3], "B", outputs), result.ndim)
    return astype(affine(b, result, None, bias), node[0].dtype)


@operator("Col2Im")
def col2im(node: Node) -> Tensor:
    b, value = node.b, widened(shaped(node, node[0], "input", None, None, None))
    rank = len(b.integers(node[1]))
    space = tuple(extents(node, node[1], "image_shape", rank))
    window = _window(node, extents(node, node[2], "block_shape", rank))
    counts, taps = window.counts(b, space), product(window.kernel)
    channels = value.shape[1] // taps
    value = shaped(node, value, "input", None, channels * taps, product(counts))
    padded = [before + n + after for n, (before, after) in zip(space, window.pads, strict=True)]
    shape = checked_shape(b, (value.shape[0], channels, *padded))
    result = b.copy(splat(const(0, value.dtype), shape), "image")
    with b.nest(result.shape[:2]) as (n, c), b.nest(window.kernel) as tap, b.nest(counts) as point:
        cell = result.memlet(n, c, *_reached(window, point, tap))
        term = value.at(n, c * taps + _flat(tap, window.kernel), _flat(point, counts))
        b.assign(cell, op(operator_for("add", value.dtype), cell, term))
    for axis, (before, _) in enumerate(window.pads):
        result = narrow(result, axis + 2, before, space[axis])
    return astype(result, node[0].dtype)


@operator("MaxUnpool")
def max_unpool(node: Node) -> Tensor:
    b, value, window = node.b, node[0], _window(node, node.attributes["kernel_shape"])
    value = shaped(node, value, "X", *[None] * (len(window.kernel) + 2))
    places = shaped(node, node[1], "I", *value.shape)
    if node.optional(2):
        shape = tuple(extents(node, node[2], "output_shape", value.ndim))
    else:
        axes = zip(value.shape[2:], window.strides, window.kernel, window.pads, strict=True)
        shape = (*value.shape[:2], *((n - 1) * step + k - total(pads) for n, step, k, pads in axes))
    flat = b.copy(splat(const(0, value.dtype), (product(checked_shape(b, shape)),)), "unpooled")
    with b.nest(value.shape) as index:
        place = in_range(node, places.element(index), flat.size, "an index")
        b.assign(flat.memlet(place), value.element(index))
    return reshape(b, flat, shape)


def _window(node: Node, kernel: Sequence[ExprLike]) -> Window:
    attributes, rank = node.attributes, len(kernel)
    if len(pads := attributes.get("pads") or [0] * 2 * rank) != 2 * rank or not rank:
        raise CompileError(f"a window of {rank} axes cannot have {len(pads)} pads")
    for name in "kernel_shape", "strides", "dilations", "pads":
        if any(not 0 <= n <= LONGEST for n in attributes.get(name, ())):
            raise CompileError(f"its attribute {name!r} is out of range")
    steps = attributes.get("strides"), attributes.get("dilations")
    return Window.of(kernel, *steps, pads[:rank], pads[rank:])


def _reached(window: Window, point: Sequence[Expr], tap: Index) -> list[Expr]:
    """Where a tap of a window lies in the padded tensor."""
    axes = zip(point, window.strides, tap, window.dilations, strict=True)
    return [i * stride + k * step for i, stride, k, step in axes]


def _flat(index: Index, shape: Shape) -> Expr:
    return total(i * step for i, step in zip(index, dense_strides(shape), strict=True))
