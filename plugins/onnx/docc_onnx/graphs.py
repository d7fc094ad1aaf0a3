"""The order in which the nodes of a graph are translated, and how often their results are read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from onnx import FunctionProto, GraphProto, NodeProto

from docc.errors import CompileError

__all__ = ["Schedule", "label", "schedule", "subgraphs"]

#: They read the shape of their input, and none of its elements.
_MEASURING = ("Shape", "Size")


class Schedule(NamedTuple):
    #: The nodes that the outputs depend on, producers first, with their positions in the graph.
    nodes: list[tuple[int, NodeProto]]
    #: How often the elements of each name are read. A name that is not here is dead.
    uses: Counter[str]


def label(node: NodeProto) -> str:
    if node.name or not any(node.output):
        return f"node {node.name!r} ({node.op_type})"
    return f"the {node.op_type} node that gives {next(filter(None, node.output))!r}"


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def schedule(graph: GraphProto | FunctionProto, outputs: Sequence[str]) -> Schedule:
    """The graph's own order is kept as far as it is valid."""
    nodes = list(graph.node)
    producers: dict[str, int] = {}
    for position, node in enumerate(nodes):
        for name in filter(None, node.output):
            if name in producers:
                raise CompileError(f"{label(node)}: {name!r} is also given by another node")
            producers[name] = position
    uses, pending = Counter(outputs), list(outputs)
    needs: dict[int, list[int]] = {}
    while pending:
        position = producers.get(pending.pop(), -1)
        if position >= 0 and position not in needs:
            node = nodes[position]
            captured = [name for each in subgraphs(node) for name in _captured(each)]
            # What a subgraph reads, it may read in a loop.
            read = [*filter(None, node.input), *captured, *captured]
            for name in read:
                uses[name] += node.op_type not in _MEASURING
            needs[position] = [producers[name] for name in read if name in producers]
            pending += read
    placed: dict[int, None] = {}
    for first in sorted(needs):
        path = {first: None}
        while path:
            last = next(reversed(path))
            waiting = next((each for each in needs[last] if each not in placed), None)
            if waiting is None:
                placed.setdefault(path.popitem()[0])
            elif waiting in path:
                raise CompileError(f"{label(nodes[waiting])} depends on itself, through a cycle")
            else:
                path[waiting] = None
    return Schedule([(position, nodes[position]) for position in placed], uses)


def _captured(graph: GraphProto) -> list[str]:
    """The names that a subgraph takes from the graphs around it."""
    own = {each.name for each in (*graph.input, *graph.initializer)}
    own.update(each.values.name for each in graph.sparse_initializer)
    own.update(name for node in graph.node for name in node.output)
    read = schedule(graph, [each.name for each in graph.output]).uses
    return [name for name in read if name not in own]
