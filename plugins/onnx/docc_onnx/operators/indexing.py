"""Operators that take positions from tensors, or that find positions."""

from __future__ import annotations

from functools import partial

from docc.errors import CompileError
from docc.ir import DType, op
from docc.symbolic import ZERO, equal, expr
from docc_onnx.operators.checks import chosen, shaped
from docc_onnx.operators.operands import checked_shape, flag, require_rank, size
from docc_onnx.operators.table import Node, operator
from docc_sdk.model import indexing
from docc_sdk.model.indexing import Places
from docc_sdk.model.ranking import position_of_extreme, top_k
from docc_sdk.model.shapes import axis_of, reshape
from docc_sdk.tensor import Raises, Tensor, astype, coordinate, elementwise, pick, rearrange

_REDUCTIONS: dict[object, str | None] = {
    "none": None,
    **{name: name for name in ("add", "mul", "min", "max", "mean")},
}


def _axis(node: Node) -> int:
    return axis_of(node.attributes["axis"], node[0].ndim)


@operator("Gather")
def gather(node: Node) -> Tensor:
    return indexing.take(node.b, node[0], node[1], _axis(node))


@operator("GatherElements")
def gather_elements(node: Node) -> Tensor:
    return indexing.read(node.b, node[0], indexing.along(node.b, node[0], node[1], _axis(node)))


@operator("GatherND")
def gather_slices(node: Node) -> Tensor:
    return indexing.read(node.b, node[0], _tuples(node, node.attributes.get("batch_dims", 0)))


@operator("Scatter", "ScatterElements")
def scatter_elements(node: Node) -> Tensor:
    return _scattered(node, indexing.along(node.b, node[0], node[1], _axis(node)))


@operator("ScatterND")
def scatter_slices(node: Node) -> Tensor:
    return _scattered(node, _tuples(node, 0))


def _scattered(node: Node, places: Places) -> Tensor:
    shaped(node, node[2], "updates", *places.shape)
    reduction = chosen(node, "reduction", _REDUCTIONS, "none")
    if reduction in ("min", "max") and node[0].dtype.is_complex:
        raise CompileError("complex numbers have no order")
    return indexing.written(node.b, node[0], places, node[2], reduction)


def _tuples(node: Node, batch: int) -> Places:
    """The places that the last axis of the indices names, after the axes of the batch."""
    b, value, indices = node.b, node[0], node[1]
    if not 0 <= batch < min(value.ndim, indices.ndim):
        raise Raises("ValueError", f"the data and the indices need more than {batch} dimensions")
    count, picked = b.specialize(indices.shape[-1]), indices.shape[:-1]
    if count is None:
        raise CompileError("the last extent of the indices must not depend on data")
    if batch + count > value.ndim:
        raise Raises("ValueError", f"{count} indices are too many for the data")
    for own, extent in zip(picked[:batch], value.shape, strict=False):
        message = "the indices have a batch of {}, but the data has {}"
        b.require(equal(own, extent), "ValueError", message, own, extent)
    each = [coordinate(picked, axis) for axis in range(batch)]
    each += (pick(indices, len(picked), expr(number)) for number in range(count))
    return Places.of(b, value, dict(enumerate(each)), picked=picked)


@operator("OneHot")
def one_hot(node: Node) -> Tensor:
    b, indices, values = node.b, node[0], node[2]
    axis, depth = axis_of(node.attributes["axis"], indices.ndim + 1), size(b, node[1], "depth")
    shaped(node, values, "values", expr(2))
    checked_shape(b, [*indices.shape, depth])
    indices = astype(indices, DType.INT64) if indices.dtype.is_float else indices
    on, off = (b.settle(pick(values, 0, expr(number))) for number in (1, 0))
    mask = indexing.one_hot(b, indices, depth, axis)
    return elementwise(b, partial(op, "select"), values.dtype, mask, on, off)


@operator("NonZero")
def nonzero(node: Node) -> Tensor:
    return indexing.nonzero(node.b, node[0])


@operator("Compress")
def compress(node: Node) -> Tensor:
    b, value, mask = node.b, node[0], node[1]
    require_rank(mask, 1, exactly=True)
    if "axis" not in node.attributes:
        value = reshape(b, value, [value.size])
    axis = axis_of(node.attributes.get("axis", 0), value.ndim)
    return indexing.take(b, value, pick(indexing.nonzero(b, mask), 0, ZERO), axis, wraps=False)


@operator("TopK")
def best(node: Node) -> tuple[Tensor, Tensor]:
    b = node.b
    count = expr(node.attributes["k"]) if "k" in node.attributes else size(b, node[1], "K")
    return top_k(b, node[0], count, _axis(node), largest=flag(node, "largest", 1))


@operator("ArgMax", "ArgMin")
def position(node: Node) -> Tensor:
    axis, is_last = _axis(node), flag(node, "select_last_index")
    found = position_of_extreme(
        node.b, node[0], axis, largest=node.op_type == "ArgMax", last=is_last
    )
    if flag(node, "keepdims"):
        return rearrange(found, [*range(axis), None, *range(axis, found.ndim)])
    return found
