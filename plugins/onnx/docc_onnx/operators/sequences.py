"""Sequences and optional values. How many tensors they hold is known when a model is compiled."""

from __future__ import annotations

from itertools import accumulate

from docc.errors import CompileError
from docc.ir import DType, const
from docc.symbolic import ONE, ZERO, Expr, all_of, equal, expr, minimum, total
from docc_onnx.operators.checks import only, shaped
from docc_onnx.operators.table import Node, Tensors, Value, operator
from docc_sdk.model.shapes import axis_of, concatenate
from docc_sdk.tensor import Raises, Tensor, narrow, pick, rearrange, splat
from docc_sdk.tensor.views import checked_index

#: Each tensor of a sequence has code of its own.
_LONGEST = 4096


@operator("SequenceEmpty")
def sequence_empty(node: Node) -> Tensors:
    return Tensors(())


@operator("SequenceConstruct")
def sequence_construct(node: Node) -> Tensors:
    return Tensors(tuple(node[position] for position in range(len(node.inputs))))


@operator("SequenceLength")
def sequence_length(node: Node) -> Tensor:
    return splat(const(len(_items(node)), DType.INT64))


@operator("SequenceAt")
def sequence_at(node: Node) -> Tensor:
    b, items = node.b, _items(node)
    if items and b.known(node[1]) is None and all(x.shape == items[0].shape for x in items):
        position = checked_index(b, b.integer(only(node, node[1], "position")), expr(len(items)))
        return b.copy(pick(_stacked(node, 0), 0, position))
    return items[_position(node, 1, len(items) - 1)]


@operator("SequenceInsert")
def sequence_insert(node: Node) -> Tensors:
    items = _items(node)
    if items and items[0].dtype is not node[1].dtype:
        raise CompileError(f"a sequence of {items[0].dtype} cannot take {node[1].dtype}")
    position = _position(node, 2, len(items))
    return Tensors((*items[:position], node[1], *items[position:]))


@operator("SequenceErase")
def sequence_erase(node: Node) -> Tensors:
    items = _items(node)
    position = _position(node, 1, len(items) - 1)
    return Tensors((*items[:position], *items[position + 1 :]))


@operator("SplitToSequence")
def split_to_sequence(node: Node) -> Tensors:
    b, value, split = node.b, node[0], node.optional(1)
    axis = axis_of(node.attributes["axis"], value.ndim)
    extent = value.shape[axis]
    if split and split.ndim:
        lengths = b.integers(shaped(node, split, "split", None))
        is_exact = all_of(n >= 0 for n in lengths) & equal(total(lengths), extent)
        b.require(is_exact, "ValueError", "the parts do not make up a length of {}", extent)
    else:
        step = int(b.fixed(split, "the length of the parts")) if split else 1
        if step < 1:
            raise Raises("ValueError", "the length of the parts must be positive")
        count = _count(node, (extent + step - 1) // step)
        lengths = [b.facts.simplify(minimum(extent - k * step, step)) for k in range(count)]
    value = b.reusable(value)
    parts = zip(accumulate(lengths, initial=ZERO), lengths, strict=False)
    if split or node.attributes["keepdims"]:
        return Tensors(tuple(narrow(value, axis, start, n if split else ONE) for start, n in parts))
    return Tensors(tuple(pick(value, axis, start) for start, _ in parts))


@operator("ConcatFromSequence")
def concat_from_sequence(node: Node) -> Tensor:
    if not (items := _items(node)):
        raise Raises("ValueError", "the sequence is empty")
    if node.attributes["new_axis"]:
        return _stacked(node, axis_of(node.attributes["axis"], items[0].ndim + 1))
    return concatenate(node.b, items, axis_of(node.attributes["axis"], items[0].ndim))


@operator("Optional")
def optional(node: Node) -> Value:
    return node.inputs[0] if node.inputs else None


@operator("OptionalHasElement")
def optional_has_element(node: Node) -> Tensor:
    return splat(const(optional(node) is not None, DType.BOOL))


@operator("OptionalGetElement")
def optional_get_element(node: Node) -> Value:
    if (value := optional(node)) is None:
        raise Raises("ValueError", "the optional value is empty")
    return value


def _items(node: Node) -> tuple[Tensor, ...]:
    if not isinstance(sequence := node.inputs[0], Tensors):
        raise CompileError("input 0 must be a sequence")
    return sequence.items


def _stacked(node: Node, axis: int) -> Tensor:
    items = _items(node)
    if any(each.ndim != items[0].ndim for each in items):
        raise Raises("ValueError", "the tensors to join differ in their number of dimensions")
    axes = [*range(axis), None, *range(axis, items[0].ndim)]
    return concatenate(node.b, [rearrange(each, axes) for each in items], axis)


def _position(node: Node, number: int, last: int) -> int:
    """The position that an input gives, by default the last that is allowed."""
    position, length = last, len(_items(node))
    if value := node.optional(number):
        position = int(node.b.fixed(splat(only(node, value, "position")), "the position"))
    if not -length <= position <= last:
        raise Raises("IndexError", f"position {position} is outside a sequence of {length}")
    return position + length if position < 0 else position


def _count(node: Node, value: Expr) -> int:
    count = value.constant if value.is_constant else node.b.specialize(value)
    if count is None or count > _LONGEST:
        raise CompileError(
            f"a sequence's length must follow from the inputs' shapes, up to {_LONGEST}"
        )
    return count
