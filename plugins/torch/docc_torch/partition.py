"""Dividing a graph into regions that become kernels, and the steps between them.

Unless operators fall back to PyTorch there is one region. A view is no work, so it belongs to no
region: each region that reads it makes it anew, and so does the caller if it is a result. Results
then share memory with inputs and with each other as they do in eager mode.
"""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import torch
from attrs import define, field
from torch.fx import Graph, GraphModule, Node

from docc.errors import CompileError
from docc_torch.nodes import (
    SYMBOLIC,
    attribute,
    example,
    formula,
    is_item,
    location,
    name_of,
    order_of,
    results,
    tensors_of,
)
from docc_torch.operators import is_size_arithmetic, is_view, objection

__all__ = ["Partition", "Region", "base_of", "refuse_or_warn"]

aten = torch.ops.aten
#: Views that do not make sense of just any layout of their base.
_RESHAPES = (aten.view.default, aten._unsafe_view.default)
_OF_BYTES = (aten.view.dtype, aten.view_as_complex.default, aten.as_strided.default)


@define(eq=False)
class Region:
    """Nodes in the order of the graph, with the values that they take and give."""

    nodes: list[Node] = field(factory=list)
    inputs: list[Node] = field(factory=list)
    outputs: list[Node] = field(factory=list)
    #: The outputs that may have any dense layout.
    loose: set[Node] = field(factory=set)


def base_of(node: Node) -> Node:
    """The node that owns the memory of a view."""
    while is_view(node):
        node = node.all_input_nodes[0]
    return node


def refuse_or_warn(graph: Graph, fallback: bool) -> set[Node]:
    """The nodes that are to run in PyTorch; a CompileError that lists them, without `fallback`."""
    for node in graph.nodes:
        for tensor in tensors_of([node]):
            if tensor.device.type != "cpu":
                raise CompileError(
                    f"docc takes tensors on the CPU, but `{node.name}` is on {tensor.device}",
                    next(filter(None, map(location, (node, *node.users))), None),
                    "Move the model and its inputs to the CPU; the target chooses where it runs.",
                )
    found = {node: reason for node in graph.nodes if (reason := objection(node))}
    if found and not fallback:
        remedy = "Set the option fallback=True to run these operators in PyTorch."
        places = dict.fromkeys((reason, location(node)) for node, reason in found.items())
        first, *others = (CompileError(reason, place, remedy) for reason, place in places)
        raise CompileError(first.message, first.location, remedy, others)
    if found:
        names = ", ".join(dict.fromkeys(map(name_of, found)))
        warnings.warn(f"docc leaves these operators to PyTorch: {names}", stacklevel=2)
    return set(found)


class Partition:
    """The graph's outputs from number `saved` on are only for a backward graph of ours."""

    def __init__(self, module: GraphModule, foreign: Collection[Node], saved: int | None) -> None:
        self._module, self._foreign = module, set(foreign)
        #: The nodes that the caller evaluates.
        self._outside: set[Node] = set()
        self._owners: dict[Node, Region] = {}
        self.regions: list[Region] = []
        self._assign()
        self._exact: set[Node] = set()
        self._seen: set[tuple[Node, bool]] = set()
        for node in module.graph.nodes:
            if node in self._outside:
                for each in node.all_input_nodes:
                    self._demand(each, exact=True)
        for number, node in enumerate(results(module.graph)):
            if isinstance(node, Node):
                self._demand(node, exact=saved is None or number < saved)
        for region in self.regions:
            self._complete(region)
        for region in self.regions:
            region.loose = set(region.outputs) - self._exact

    def function(self, compile: Callable[[Region], Callable[..., Any]]) -> Callable[..., Any]:
        """The function that runs the graph, from one for each region that takes a list."""
        graph, nodes = Graph(), self._module.graph.nodes
        attributes = [node for node in nodes if node.op == "get_attr"]
        bound = [*map(attribute, attributes)]
        bound += map(compile, self.regions)
        given = [graph.placeholder(f"bound_{number}") for number in range(len(bound))]
        values: dict[Node, Node] = dict(zip(attributes, given, strict=False))
        for number, node in enumerate(self._module.graph.find_nodes(op="placeholder")):
            values[node] = graph.placeholder(f"input_{number}")
        pending = dict(zip(self.regions, given[len(attributes) :], strict=True))

        def value(node: Node) -> Node:
            if node in self._owners:
                run(self._owners[node])
            elif node not in values:
                values[node] = copy = graph.node_copy(node, value)
                copy.meta = {}
                if copy.target in _RESHAPES:  # Saved activations do not have the traced layout.
                    copy.target = aten.reshape.default
            return values[node]

        def run(region: Region) -> None:
            if kernel := pending.pop(region, None):
                returned = graph.call_function(
                    operator.call, (kernel, [*map(value, region.inputs)])
                )
                for number, output in enumerate(region.outputs):
                    values[output] = graph.call_function(operator.getitem, (returned, number))

        for node in nodes:
            if node in self._foreign:
                for region in self.regions:
                    if region.nodes[-1] < node:
                        run(region)
                value(node)
        for region in self.regions:
            run(region)
        graph.node_copy(self._module.graph.output_node(), value).meta = {}
        return partial(GraphModule(torch.nn.Module(), graph).forward, *bound)

    def _assign(self) -> None:
        region = None
        for node in self._module.graph.nodes:
            inputs = node.all_input_nodes
            if node in self._foreign:
                self._outside.add(node)
                region = None
            elif node.op == "placeholder" or (
                (is_item(node) or is_size_arithmetic(node)) and self._outside.issuperset(inputs)
            ):
                self._outside.add(node)
            elif node.op == "call_function" and not self._floats(node):
                if is_item(node):
                    self._owners[node] = self._owners[inputs[0]]
                    continue
                if region is None:
                    self.regions.append(region := Region())
                self._owners[node] = region

    def _floats(self, node: Node) -> bool:
        if node.target is not aten.as_strided.default:
            return is_view(node)
        base = base_of(node)
        tensor = example(base)
        is_whole = order_of(tensor)[1] and formula(tensor.storage_offset()) == 0
        return base in self._outside or is_whole

    def _demand(self, node: Node, *, exact: bool) -> None:
        """Make a value available to the caller, with `exact` in the layout of eager mode."""
        if node in self._outside or (node, exact) in self._seen:
            return
        if region := self._owners.get(node):
            if (node, not exact) not in self._seen:
                region.outputs.append(node)
            if exact:
                self._exact.add(node)
        else:
            for each in node.all_input_nodes:
                self._demand(each, exact=exact or node.target in (*_RESHAPES, *_OF_BYTES))
        self._seen.add((node, exact))

    def _complete(self, region: Region) -> None:
        nodes: Sequence[Node] = list(self._module.graph.nodes)
        inside = {node for node, owner in self._owners.items() if owner is region}
        for node in reversed(nodes):
            if node in inside:
                for each in node.all_input_nodes:
                    if each not in self._outside and each not in self._owners:
                        inside.add(each)
        read = {each for node in inside for each in node.all_input_nodes} - inside
        region.nodes = [node for node in nodes if node in inside]
        region.inputs = [
            node
            for node in nodes
            if node in read or (node.op == "placeholder" and isinstance(example(node), SYMBOLIC))
        ]
        for node in region.inputs:
            self._demand(node, exact=True)
