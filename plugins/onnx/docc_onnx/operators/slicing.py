"""Operators that cut tensors, join them, or pad them."""

from __future__ import annotations

from itertools import accumulate

from docc.errors import CompileError
from docc.ir import DType, Scalar, const, op, symbolic
from docc.symbolic import ONE, ZERO, Expr, equal, expr, maximum, select, total
from docc_onnx.operators.checks import chosen, only
from docc_onnx.operators.operands import (
    axes_of,
    checked_shape,
    constants,
    require_rank,
    size,
    sizes,
    tensors,
)
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import SHAPE_SIZE, ModelBuilder
from docc_sdk.model.padding import padded
from docc_sdk.model.shapes import axis_of, concatenate
from docc_sdk.tensor import Raises, Tensor, narrow
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Index
from docc_sdk.tensor.views import slice_axis

_PAD_MODES: dict[object, str] = {mode: mode for mode in ("constant", "reflect", "edge", "wrap")}


def _listed(node: Node, name: str, position: int) -> list[Expr] | None:
    """Sizes that are an attribute in older opsets, and an input in newer."""
    b = node.b
    given = b.listed(node.attributes[name]) if name in node.attributes else node.optional(position)
    return None if given is None else sizes(b, given)


@operator("Concat")
def joined(node: Node) -> Tensor:
    b, parts = node.b, tensors(node)
    axis = axis_of(node.attributes["axis"], parts[0].ndim)
    is_list = all(each.ndim == 1 and each.size.is_constant for each in parts)
    if is_list and parts[0].dtype is DType.INT64:
        if sum(each.size.constant for each in parts) <= SHAPE_SIZE:
            return b.listed([item for each in parts for item in _items(b, each)])
    return concatenate(b, parts, axis)


def _items(b: ModelBuilder, value: Tensor) -> list[Scalar]:
    """A part of a shape. The extents that are known stay so, beside those that depend on data."""
    if (found := b.symbolic_values(value)) is not None:
        return [symbolic(each) for each in found]
    return [b.hold(value.at(position), "extent") for position in range(value.size.constant)]


@operator("Split")
def split(node: Node) -> list[Tensor]:
    b, value, count = node.b, node[0], len(node.wanted)
    axis = axis_of(node.attributes["axis"], value.ndim)
    length, parts = value.shape[axis], _listed(node, "split", 1)
    if node.attributes.get("num_outputs", count) != count or (parts and len(parts) != count):
        raise CompileError(f"it has {count} outputs, but asks for another number of parts")
    if not parts and "num_outputs" in node.attributes:
        each = (length + count - 1) // count
        parts = [each] * (count - 1) + [length - each * (count - 1)]
    elif not parts:
        parts = [length // count] * count
    for part in parts:
        b.require(part >= 0, "ValueError", "a part cannot have a length of {}", part)
    message = "the parts have a length of {} in all, but the axis has {}"
    b.require(equal(total(parts), length), "ValueError", message, total(parts), length)
    starts = accumulate(parts, initial=ZERO)
    return [narrow(value, axis, start, part) for start, part in zip(starts, parts, strict=False)]


@operator("Slice")
def sliced(node: Node) -> Tensor:
    value, starts, stops = node[0], _listed(node, "starts", 1), _listed(node, "ends", 2)
    if starts is None or stops is None:
        raise CompileError("its starts or ends are missing")
    axes = axes_of(constants(node, "axes", 3) or range(len(starts)), value.ndim)
    steps = _listed(node, "steps", 4) or [ONE] * len(starts)
    if not len(starts) == len(stops) == len(axes) == len(steps):
        raise Raises("ValueError", "its starts, ends, axes and steps differ in length")
    for axis, start, stop, step in zip(axes, starts, stops, steps, strict=True):
        value = _sliced(node.b, value, axis, (start, stop, step))
    return value


def _sliced(b: ModelBuilder, value: Tensor, axis: int, bounds: tuple[Expr, Expr, Expr]) -> Tensor:
    length, step = value.shape[axis], bounds[2]
    forward = b.decide(step > 0)

    def bound(given: Expr, *, is_stop: bool) -> Expr | None:
        """None for one that lies beyond the end that it would be by default."""
        if forward is None or not given.is_constant:
            return given
        if forward is is_stop and given.constant > 0:
            is_inside, is_beyond = given <= length, given >= length
        elif forward is not is_stop and given.constant < 0:
            is_inside, is_beyond = given >= -length, given < -length
        else:
            return given
        if abs(given.constant) >= LARGEST_EXTENT:
            return None
        return given if b.expect(is_inside) or not b.expect(is_beyond) else None

    start = bound(bounds[0], is_stop=False)
    if start is not None and not forward:
        # Unlike in Python, a backward slice that starts before the axis takes its first element.
        start = b.facts.simplify(select(start < 0, maximum(start + length, 0), start))
    return slice_axis(b, value, axis, start, bound(bounds[1], is_stop=True), step)


@operator("Pad")
def pad(node: Node) -> Tensor:
    b, value, pads = node.b, node[0], _listed(node, "pads", 1)
    given = constants(node, "axes", 3)
    axes = axes_of(range(value.ndim) if given is None else given, value.ndim)
    if pads is None or len(pads) != 2 * len(axes):
        raise Raises("ValueError", f"it needs {2 * len(axes)} pads")
    widths = [(ZERO, ZERO)] * value.ndim
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        widths[axis] = before, after
    checked_shape(b, [n + total(pair) for n, pair in zip(value.shape, widths, strict=True)])
    mode, filler = chosen(node, "mode", _PAD_MODES), node.optional(2)
    if mode == "constant" and filler is not None and filler.size is not ZERO:
        return padded(b, value, widths, mode, only(node, filler, "constant_value"))
    return padded(b, value, widths, mode, const(node.attributes.get("value", 0), value.dtype))


@operator("Trilu")
def triangle(node: Node) -> Tensor:
    value, given = node[0], node.optional(1)
    require_rank(value, 2)
    offset = expr(0) if given is None else size(node.b, given, "k")
    sign, source = 1 if node.attributes["upper"] else -1, value.element

    def element(index: Index) -> Scalar:
        is_kept = (index[-1] - index[-2] - offset) * sign >= 0
        return op("select", symbolic(is_kept), source(index), 0)

    return Tensor(value.shape, value.dtype, element, order=value.order)
