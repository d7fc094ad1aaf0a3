"""Rewrites of a traced graph: products get their axes back, and repeated work is dropped.

PyTorch flattens every product to `mm`, `addmm` or `bmm`. With its own axes, a product reads
permuted operands in place, and the work on its result runs over the same indices as it does.
"""

from __future__ import annotations

from typing import Any

import torch
from torch.fx import Graph, Node

from docc_torch.nodes import arguments, example, formula, is_item, subgraphs
from docc_torch.operators import lookup, objection
from docc_torch.operators.products import product
from docc_torch.partition import base_of

__all__ = ["simplify"]

aten = torch.ops.aten
_RESHAPES = (aten.view.default, aten._unsafe_view.default)


def simplify(graph: Graph) -> None:
    for node in list(graph.nodes):
        if node.target in _RESHAPES and (operands := _unflattened(node)):
            flat = node.all_input_nodes[0]
            node.target, node.args = product, operands
            node.meta["stack_trace"] = flat.meta.get("stack_trace")
    graph.eliminate_dead_code(_has_effect)
    _share_repeats(graph)


def _share_repeats(graph: Graph) -> None:
    """Each layer of a transformer works out the same mask, for example."""
    # Results that are equal must still not share their memory.
    returned = {base_of(node) for node in graph.output_node().all_input_nodes}
    returned.update([node.all_input_nodes[0] for node in returned if is_item(node)])
    first: dict[object, Node] = {}
    for node in list(graph.nodes):
        entry = lookup(node)
        if entry is None or entry.family == "random" or node in returned or subgraphs(node):
            continue
        # As text, 1 differs from 1.0, and 0.0 from -0.0.
        known = first.setdefault((node.target, repr((node.args, node.kwargs))), node)
        if known is not node:
            node.replace_all_uses_with(known)
            graph.erase_node(node)


def _has_effect(node: Node) -> bool:
    if not isinstance(node.target, torch._ops.OpOverload):
        return not is_item(node) and node.is_impure()
    return bool(node.is_impure()) or not node.target._schema.returns


def _unflattened(view: Node) -> tuple[Any, ...] | None:
    flat, shape = view.all_input_nodes[0], _shape(view)
    if flat.target not in (aten.mm.default, aten.addmm.default, aten.bmm.default):
        return None
    given = arguments(flat)
    if len(flat.users) > 1 or objection(flat) or len(shape) < 3:
        return None
    if given.get("alpha", 1) != 1 or given.get("beta", 1) != 1 or shape[-1] != _shape(flat)[-1]:
        return None
    bias = given["self"] if "mat1" in given else None
    left, right = given.get("mat1", given["self"]), given["mat2"]
    left = _source(left, (*shape[:-1], _shape(left)[-1]))
    if flat.target is aten.bmm.default:
        is_same = shape[-2] == _shape(flat)[-2]
        right = _source(right, (*shape[:-2], *_shape(right)[-2:])) if is_same else None
    is_row = bias is None or len(_shape(bias)) < 2
    return (left, right, bias) if left and right and is_row else None


def _source(node: Node, shape: tuple[Any, ...]) -> Node | None:
    """A node with this shape that `node` is a reshaping of."""
    while _shape(node) != shape:
        if node.target not in _RESHAPES:
            return None
        node = node.all_input_nodes[0]
    return node


def _shape(node: Node) -> tuple[Any, ...]:
    return tuple(map(formula, example(node).shape))
