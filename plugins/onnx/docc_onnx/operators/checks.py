"""What operators ask of their attributes, and of the shapes of their inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from docc.errors import CompileError
from docc.ir import Scalar
from docc.symbolic import ZERO, Expr, ExprLike, equal, expr
from docc_onnx.operators.table import Node
from docc_sdk.tensor import Raises, Tensor, view

T = TypeVar("T")
#: No count that a model asks for is greater, so that a product of two does not overflow.
LONGEST = (1 << 31) - 1


def chosen(node: Node, name: str, options: Mapping[Any, T], default: object = None) -> T:
    """What the value of an attribute stands for."""
    value = node.attributes.get(name, default)
    if value not in options:
        raise CompileError(f"{name}={value!r} is not supported: it may be one of {list(options)}")
    return options[value]


def positive(node: Node, name: str) -> int:
    value = node.attributes.get(name)
    if value is None or not 1 <= value <= LONGEST:
        raise CompileError(f"its attribute {name!r} must be given, from 1 to {LONGEST}")
    return int(value)


def shaped(node: Node, value: Tensor, what: str, *shape: ExprLike | None) -> Tensor:
    """A tensor with these extents, where None is any; ValueError if it has others."""
    if value.ndim != len(shape):
        raise Raises("ValueError", f"{what} must have rank {len(shape)}, not {value.ndim}")
    goal = [n if m is None else expr(m) for n, m in zip(value.shape, shape, strict=True)]
    for axis, (extent, wanted) in enumerate(zip(value.shape, goal, strict=True)):
        message = f"{what} must have length {{}} along axis {axis}, not {{}}"
        node.b.require(equal(extent, wanted), "ValueError", message, wanted, extent)
    return value if tuple(goal) == value.shape else view(value, goal, tuple, value.order)


def given(node: Node, position: int) -> Tensor | None:
    """An optional input for which exporters may write an empty tensor instead of none."""
    value = node.optional(position)
    return None if value is None or ZERO in value.shape else value


def only(node: Node, value: Tensor, what: str) -> Scalar:
    """The element of a tensor that must have just one."""
    message = f"{what} must have one element, not {{}}"
    node.b.require(equal(value.size, 1), "ValueError", message, value.size)
    return value.at(*[0] * value.ndim)


def in_range(node: Node, index: Scalar, stop: Expr, what: str) -> Expr:
    """An integer from the data; IndexError unless it is at least 0 and below `stop`."""
    value = node.b.integer(index)
    message = f"{what} is {{}}, but must be at least 0 and below {{}}"
    node.b.require((value >= 0) & (value < stop), "IndexError", message, value, stop)
    return value


def extents(node: Node, value: Tensor, what: str, count: int) -> Sequence[Expr]:
    """A list of so many sizes; ValueError if one is negative or longer than `LONGEST`."""
    sizes = node.b.integers(shaped(node, value, what, count))
    for size in sizes:
        message = f"{what} holds {{}}, which is negative or too large"
        node.b.require((size >= 0) & (size <= LONGEST), "ValueError", message, size)
    return sizes
