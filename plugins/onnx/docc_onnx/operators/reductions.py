"""Reductions over axes, and running sums and products."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.ir.operators import identity
from docc.symbolic import ONE, ZERO, product
from docc_onnx.operators.exponentials import note_sum
from docc_onnx.operators.operands import constants, flag
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.indexing import operator_for
from docc_sdk.model.normalization import reduced
from docc_sdk.model.precision import widened
from docc_sdk.model.shapes import axis_of, pad
from docc_sdk.tensor import (
    Raises,
    Tensor,
    astype,
    elementwise,
    flip,
    narrow,
    rearrange,
    scan,
    splat,
)

__all__ = ["norm"]

_UFUNCS = {
    "add": np.add,
    "mul": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.logical_and,
    "or": np.logical_or,
}

#: It takes a tensor in its working type and some axes, which stay with a length of 1.
_Reduction = Callable[[ModelBuilder, Tensor, list[int]], Tensor]


def _combined(name: str, b: ModelBuilder, value: Tensor, axes: list[int]) -> Tensor:
    """A reduction of constants is a constant, and one of sizes stays symbolic."""
    name, dtype = operator_for(name, value.dtype), value.dtype
    if all(value.shape[axis] is ONE for axis in axes):
        return value
    if (array := b.known(value)) is not None:
        wide = "float64" if dtype.is_float else dtype.value
        with np.errstate(all="ignore"):
            first = identity(name, dtype)
            result = _UFUNCS[name].reduce(array, tuple(axes), wide, keepdims=True, initial=first)
            return b.constant(result, dtype=dtype)
    if len(axes) == value.ndim and (found := b.symbolic_values(value)) is not None:
        whole = reduce(partial(op, name), (cast(symbolic(each), dtype) for each in found))
        return splat(whole, (ONE,) * value.ndim)
    return reduced(b, name, value, axes)


def _mapped(b: ModelBuilder, function: Callable[[Scalar], Scalar], value: Tensor) -> Tensor:
    return elementwise(b, function, value.dtype, value)


def _inexact(value: Tensor) -> Tensor:
    return value if value.dtype.is_float else astype(value, DType.FLOAT64)


def norm(order: int, b: ModelBuilder, value: Tensor, axes: list[int]) -> Tensor:
    """The norm of order 1 or 2."""
    if order == 1:
        return _combined("add", b, _mapped(b, partial(op, "abs"), value), axes)
    return _mapped(b, partial(op, "sqrt"), _sum_of_squares(b, _inexact(value), axes))


def _sum_of_squares(b: ModelBuilder, value: Tensor, axes: list[int]) -> Tensor:
    return _combined("add", b, _mapped(b, lambda x: x * x, value), axes)


def _mean(b: ModelBuilder, value: Tensor, axes: list[int]) -> Tensor:
    if value.dtype.is_integer and value.dtype.bits < 64:
        value = astype(value, DType.INT64)
    count = cast(symbolic(product(value.shape[axis] for axis in axes)), value.dtype)
    divide = "div" if value.dtype.is_float else "truncdiv"
    return _mapped(b, lambda x: op(divide, x, count), _combined("add", b, value, axes))


def _log_sum(b: ModelBuilder, value: Tensor, axes: list[int]) -> Tensor:
    return _mapped(b, partial(op, "log"), _combined("add", b, _inexact(value), axes))


def _log_sum_exp(b: ModelBuilder, value: Tensor, axes: list[int]) -> Tensor:
    value = _inexact(b.reusable(value))
    top = _combined("max", b, value, axes)
    shift = b.settle(_mapped(b, lambda x: op("select", op("isinf", x), 0, x), top))
    weights = elementwise(b, lambda x, m: op("exp", x - m), value.dtype, value, shift)
    return elementwise(b, Scalar.__add__, value.dtype, _log_sum(b, weights, axes), shift)


_REDUCTIONS: dict[str, _Reduction] = {
    "ReduceSum": partial(_combined, "add"),
    "ReduceProd": partial(_combined, "mul"),
    "ReduceMin": partial(_combined, "min"),
    "ReduceMax": partial(_combined, "max"),
    "ReduceMean": _mean,
    "ReduceL1": partial(norm, 1),
    "ReduceL2": partial(norm, 2),
    "ReduceSumSquare": _sum_of_squares,
    "ReduceLogSum": _log_sum,
    "ReduceLogSumExp": _log_sum_exp,
}


@operator(*_REDUCTIONS)
def reduction(node: Node) -> Tensor:
    value = node[0]
    axes = sorted({axis_of(axis, value.ndim) for axis in constants(node, "axes", 1) or ()})
    if not axes and not flag(node, "noop_with_empty_axes"):
        axes = list(range(value.ndim))
    result = astype(_REDUCTIONS[node.op_type](node.b, widened(value), axes), value.dtype)
    if not flag(node, "keepdims"):
        result = rearrange(result, [axis for axis in range(value.ndim) if axis not in axes])
    if node.op_type == "ReduceSum":
        note_sum(result, value, axes)
    return result


@operator("GlobalAveragePool", "GlobalMaxPool")
def global_pool(node: Node) -> Tensor:
    value = node[0]
    if value.ndim < 2:
        raise Raises("ValueError", "its input needs the axes of the batch and the channels")
    function = _REDUCTIONS["ReduceMax" if node.op_type == "GlobalMaxPool" else "ReduceMean"]
    return astype(function(node.b, widened(value), list(range(2, value.ndim))), value.dtype)


@operator("CumSum", "CumProd")
def running(node: Node) -> Tensor:
    b, value, name = node.b, widened(node[0]), "add" if node.op_type == "CumSum" else "mul"
    given = b.fixed(node[1], "its axis")
    if given.size != 1:
        raise Raises("ValueError", "its axis must be a single value")
    axis = axis_of(int(given.item()), value.ndim)
    value = flip(value, axis) if flag(node, "reverse") else value
    length = value.shape[axis]
    if flag(node, "exclusive"):
        widths = [(ONE if other == axis else ZERO, ZERO) for other in range(value.ndim)]
        shifted = pad(b, value, widths, const(identity(name, value.dtype), value.dtype))
        value = narrow(shifted, axis, ZERO, length)
    result = astype(scan(b, partial(op, name), value, axis), node[0].dtype)
    return flip(result, axis) if flag(node, "reverse") else result


@operator("LogCumSumExp")
def running_log_sum(node: Node) -> Tensor:
    def add(x: Scalar, y: Scalar) -> Scalar:
        distance = op("select", op("eq", x, y), 0, op("abs", x - y))
        return op("max", x, y) + op("log1p", op("exp", -distance))

    axis = axis_of(node.attributes["axis"], node[0].ndim)
    return astype(scan(node.b, add, widened(node[0]), axis), node[0].dtype)
