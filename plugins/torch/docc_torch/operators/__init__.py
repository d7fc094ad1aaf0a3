"""The operators of ATen that docc translates, in a module for each family."""

from __future__ import annotations

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from docc_torch.nodes import (
    DTYPES,
    SYMBOLIC,
    arguments,
    example,
    is_item,
    name_of,
    subgraphs,
    tensors_of,
)
from docc_torch.operators import (  # noqa: F401  (they fill the table)
    control,
    creation,
    elementwise,
    fourier,
    indexing,
    normalization,
    numbers,
    products,
    random,
    reductions,
    resampling,
    shapes,
    special,
    windows,
)
from docc_torch.operators.table import OPERATORS, Operator

__all__ = ["OPERATORS", "is_size_arithmetic", "is_view", "lookup", "objection"]

_PYTHON = ("_operator", "operator", "math", "builtins", "torch", products.__name__)


def lookup(node: Node) -> Operator | None:
    if node.op != "call_function":
        return None
    is_known = isinstance(node.target, torch._ops.OperatorBase) or node.target.__module__ in _PYTHON
    return OPERATORS.get(name_of(node)) if is_known else None


def is_view(node: Node) -> bool:
    entry = lookup(node.all_input_nodes[0] if is_item(node) else node)
    return entry is not None and entry.view


def is_size_arithmetic(node: Node) -> bool:
    """Whether a node gives a number, without reading the elements of a tensor."""
    entry = lookup(node)
    is_number = isinstance(example(node), (*SYMBOLIC, int, float))
    return is_number and entry is not None and entry.function is not numbers.item


def objection(node: Node) -> str | None:
    """Why a node cannot be compiled, if it cannot."""
    if node.op in ("placeholder", "get_attr", "output") or is_item(node):
        return None
    entry, refusal = lookup(node), f"cannot compile {name_of(node)}"
    if entry is None:
        return refusal
    for tensor in tensors_of([node, *node.all_input_nodes]):
        if tensor.layout is not torch.strided:
            return f"{refusal} for a tensor with the layout {tensor.layout}"
        if tensor.dtype not in DTYPES or (tensor.is_complex() and not entry.complex):
            return f"{refusal} for {tensor.dtype}"
    if entry.unless and (cause := entry.unless(map_arg(arguments(node), example))):
        return f"{refusal} {cause}"
    inner = (each for graph in subgraphs(node) for each in graph.nodes)
    return next(
        (f"{reason} in {name_of(node)}" for reason in map(objection, inner) if reason), None
    )
