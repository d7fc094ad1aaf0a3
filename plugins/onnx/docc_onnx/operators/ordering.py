"""Operators that put elements into another order: Unique and ReverseSequence."""

from __future__ import annotations

from docc.errors import CompileError
from docc.ir import DType, Scalar, const, symbolic
from docc.symbolic import ONE, ZERO, product, select
from docc_onnx.operators.checks import in_range, shaped
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.indexing import take
from docc_sdk.model.precision import widened
from docc_sdk.model.resampling import place
from docc_sdk.model.shapes import axis_of, reshape
from docc_sdk.tensor import Raises, Tensor, astype, coordinate, narrow, pick, rearrange, splat
from docc_sdk.tensor.searching import precedes
from docc_sdk.tensor.sorting import argsort
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Index


@operator("Unique")
def unique(node: Node) -> list[Tensor]:
    b, value = node.b, node[0]
    if (axis := node.attributes.get("axis")) is None:
        value, axis = reshape(b, value, [value.size]), 0
    value, axis = b.stored(value), axis_of(axis, value.ndim)
    moved = rearrange(value, [axis, *(other for other in range(value.ndim) if other != axis)])
    moved = astype(moved, DType.UINT8) if moved.dtype is DType.BOOL else widened(moved)
    rows = b.stored(reshape(b, moved, (moved.shape[0], product(moved.shape[1:]))))
    firsts, groups, counts = _groups(b, rows, _sorted_rows(b, rows))
    if not node.attributes["sorted"]:
        order = argsort(b, firsts, 0)
        firsts, counts = (_permuted(b, each, order) for each in (firsts, counts))
        groups = _permuted(b, argsort(b, order, 0), groups)
    return [take(b, value, firsts, axis), firsts, groups, counts]


def _permuted(b: ModelBuilder, value: Tensor, order: Tensor) -> Tensor:
    return b.copy(Tensor(order.shape, value.dtype, lambda i: value.at(place(b, order.element(i)))))


def _sorted_rows(b: ModelBuilder, rows: Tensor) -> Tensor:
    """The lexicographic order, by one stable sort for each column from the last."""
    width = rows.shape[1]
    if width is ONE:
        return argsort(b, pick(rows, 1, ZERO), 0)
    order = b.copy(coordinate(rows.shape[:1], 0), "order")
    with b.loop("column", 0, width) as column:
        keys = _permuted(b, pick(rows, 1, width - 1 - column), order)
        b.fill(order, _permuted(b, order, argsort(b, keys, 0)))
    return order


def _groups(b: ModelBuilder, rows: Tensor, order: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The first row of each set of equal ones, the set of each row, and the size of each set."""
    zeros = splat(const(0, DType.INT64), order.shape)
    firsts, groups, counts = (b.copy(zeros, name) for name in ("first", "group", "count"))
    found = b.variable("found", const(0, DType.INT64))
    with b.loop("rank", 0, order.shape[0]) as rank:
        row, before = (place(b, order.at(k)) for k in (rank, select(rank > 0, rank - 1, 0)))
        is_new = b.variable("is_new", symbolic(rank <= 0))
        with b.nest(rows.shape[1:]) as (column,):
            b.assign(is_new, is_new | precedes(rows.at(before, column), rows.at(row, column)))
        with b.when(b.condition(is_new)):
            b.assign(firsts.memlet(place(b, found)), symbolic(row))
            b.assign(found, found + 1)
        group = place(b, found - 1)
        b.assign(groups.memlet(row), symbolic(group))
        b.assign(counts.memlet(group), counts.at(group) + 1)
    length = b.named(found, "distinct", (0, LARGEST_EXTENT))
    return narrow(firsts, 0, ZERO, length), groups, narrow(counts, 0, ZERO, length)


@operator("ReverseSequence")
def reverse_sequence(node: Node) -> Tensor:
    b, value = node.b, node.b.reusable(node[0])
    batch, time = node.attributes["batch_axis"], node.attributes["time_axis"]
    if {batch, time} != {0, 1}:
        raise CompileError("one of batch_axis and time_axis must be 0, and the other 1")
    if value.ndim < 2:
        raise Raises("ValueError", "the input must have at least 2 dimensions")
    lengths = b.reusable(shaped(node, node[1], "sequence_lens", value.shape[batch]))

    def element(index: Index) -> Scalar:
        length = in_range(node, lengths.at(index[batch]), value.shape[time] + 1, "a length")
        step = select(index[time] < length, length - 1 - index[time], index[time])
        return value.at(*index[:time], step, *index[time + 1 :])

    return b.copy(Tensor(value.shape, value.dtype, element, order=value.order), "reversed")
