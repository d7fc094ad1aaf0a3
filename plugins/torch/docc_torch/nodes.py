"""What tracing has noted on the nodes of an FX graph."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import Graph, GraphModule, Node

from docc.errors import Location
from docc.ir import DType

__all__ = [
    "DTYPES",
    "SYMBOLIC",
    "arguments",
    "attribute",
    "example",
    "formula",
    "is_item",
    "location",
    "name_of",
    "order_of",
    "results",
    "subgraphs",
    "tensors_of",
]

DTYPES: dict[torch.dtype, DType] = {getattr(torch, each.value): each for each in DType}
SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)

_FRAME = re.compile(r'^\s*File "(.+)", line (\d+)', re.MULTILINE)
_TORCH = str(Path(torch.__file__).parent / "_")[:-1]


def example(node: Any) -> Any:
    """The fake tensor, number or list that stands for a node's value. Other arguments stay."""
    return node.meta.get("val") if isinstance(node, Node) else node


def tensors_of(nodes: Iterable[Node]) -> list[torch.Tensor]:
    values = (example(node) for node in nodes)
    groups = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [each for group in groups for each in group if isinstance(each, torch.Tensor)]


def formula(value: Any) -> Any:
    """A symbolic number as SymPy's expression, which can be compared without adding a guard."""
    if not isinstance(value, SYMBOLIC):
        return value
    found = value.node.expr
    return int(found) if found.is_Integer else found


def name_of(node: Node) -> str:
    """The name of a node's operator, such as ``aten.add.Tensor``."""
    target = node.target
    if str(target).startswith("auto_functionalized"):  # It wraps an operator that writes.
        return f"{node.args[0]} ({target})"
    if isinstance(target, torch._ops.OpOverload):
        return str(target).removesuffix(".default")
    return str(getattr(target, "__name__", target))


def attribute(node: Node) -> Any:
    """The tensor or the graph module that a ``get_attr`` node stands for."""
    return operator.attrgetter(str(node.target))(node.graph.owning_module)


def results(graph: Graph) -> list[Any]:
    """The nodes and constants that a graph returns."""
    returned: Any = graph.output_node().args[0]
    return list(returned) if isinstance(returned, list | tuple) else [returned]


def subgraphs(node: Node) -> list[Graph]:
    """The bodies of a branch or a loop."""
    found = (attribute(each) for each in node.all_input_nodes if each.op == "get_attr")
    return [each.graph for each in found if isinstance(each, GraphModule)]


def is_item(node: Node) -> bool:
    return node.target is operator.getitem


def arguments(node: Node) -> dict[str, Any]:
    """The arguments of a call in the order of its operator's schema, with the defaults."""
    if not isinstance(node.target, torch._ops.OpOverload):
        return {str(position): value for position, value in enumerate(node.args)}
    return {
        each.name: node.args[position]
        if position < len(node.args)
        else node.kwargs.get(each.name, each.default_value)
        for position, each in enumerate(node.target._schema.arguments)
    }


def location(node: Node) -> Location | None:
    """The innermost line outside PyTorch that led to a node."""
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    frames = [each for each in frames if not each[0].startswith(_TORCH)] or frames
    return Location(frames[-1][0], int(frames[-1][1])) if frames else None


def order_of(tensor: torch.Tensor) -> tuple[tuple[int, ...], bool]:
    """The axes of a real or fake tensor from the slowest, and whether they leave no gaps."""
    shape, strides = ([formula(n) for n in each] for each in (tensor.shape, tensor.stride()))
    if 0 in shape:
        return tuple(range(len(shape))), True
    pairs = [(_typical(n), _typical(step)) for n, step in zip(shape, strides, strict=True)]
    long = [axis for axis, n in enumerate(shape) if n != 1]
    long.sort(key=lambda axis: -pairs[axis][1] or -(1 << 200))
    rest = iter(long)
    order = tuple(axis if n == 1 else next(rest) for axis, n in enumerate(shape))
    return order, _is_dense([pairs[axis] for axis in long])


def _typical(value: Any) -> int:
    """A size with a large number for each symbol, and another for each other symbol."""
    if isinstance(value, int):
        return value
    numbers = {
        each: 5040 * (1009 + int(re.sub(r"\D", "", each.name) or 0)) for each in value.free_symbols
    }
    return int(value.xreplace(numbers))


def _is_dense(axes: Sequence[tuple[int, int]]) -> bool:
    expected = 1
    for extent, stride in reversed(axes):
        if stride != expected:
            return False
        expected *= extent
    return True
