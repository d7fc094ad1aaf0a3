"""A block or a library node as a multigraph: what plugins, JSON and drawings see.

c[i] = a[i] * a[i + 1]      (a) --[i]-----> in0 | in0 * in1 | out --[i]--> (c)
                                --[i + 1]-> in1 |           |
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from attrs import field, frozen

from docc.errors import InvalidSDFGError, Location
from docc.ir.dtypes import DType
from docc.ir.nodes import Attributes, Block, Library
from docc.ir.scalars import Memlet, Scalar, transform
from docc.symbolic import Expr

__all__ = [
    "AccessNode",
    "Connector",
    "Dataflow",
    "Edge",
    "LibraryNode",
    "Tasklet",
    "Vertex",
    "from_graph",
    "to_graph",
]


@frozen
class Connector(Scalar):
    """In a tasklet's code, the value that arrives at one of its inputs."""

    name: str
    dtype: DType


@frozen
class Vertex:
    """The base of the three kinds of node in a dataflow graph."""


@frozen
class AccessNode(Vertex):
    container: str


@frozen
class Tasklet(Vertex):
    """Sends the value of `code` to its one output. The code reads connectors, never memlets."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    code: Scalar


@frozen
class LibraryNode(Vertex):
    """The operation of a `Library`. The order of its connectors is the order of its operands."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    kind: str
    indices: tuple[tuple[str, Expr], ...]
    attributes: Attributes = ()


@frozen
class Edge:
    """A memlet between an access node and a connector. Nodes are named by their positions."""

    source: int
    sink: int
    connector: str
    subscripts: tuple[Expr, ...]
    dtype: DType


@frozen
class Dataflow:
    """An acyclic multigraph around one tasklet or library node."""

    nodes: tuple[Vertex, ...]
    edges: tuple[Edge, ...]
    location: Location | None = field(default=None, eq=False, repr=False, kw_only=True)


def to_graph(node: Block | Library) -> Dataflow:
    """The containers that are read, then the operation, then the containers that are written."""
    operation: Tasklet | LibraryNode
    if isinstance(node, Block):
        connectors: dict[Memlet, Connector] = {}

        def connect(leaf: Scalar) -> Scalar:
            if not isinstance(leaf, Memlet):
                return leaf
            return connectors.setdefault(leaf, Connector(f"in{len(connectors)}", leaf.dtype))

        code = transform(node.value, connect)
        reads: Sequence[Memlet] = list(connectors)
        writes: Sequence[Memlet] = [node.target]
        operation = Tasklet(_names("in", reads), ("out",), code)
    else:
        reads, writes = node.inputs, node.outputs
        inputs, outputs = _names("in", reads), _names("out", writes)
        operation = LibraryNode(inputs, outputs, node.kind, node.indices, node.attributes)
    sources, sinks = _positions(reads), _positions(writes)
    centre = len(sources)
    incoming = (
        Edge(sources[memlet.container], centre, name, memlet.subscripts, memlet.dtype)
        for name, memlet in zip(operation.inputs, reads, strict=True)
    )
    outgoing = (
        Edge(centre, centre + 1 + sinks[m.container], name, m.subscripts, m.dtype)
        for name, m in zip(operation.outputs, writes, strict=True)
    )
    nodes = (*map(AccessNode, sources), operation, *map(AccessNode, sinks))
    return Dataflow(nodes, (*incoming, *outgoing), location=node.location)


def from_graph(graph: Dataflow) -> Block | Library:
    """The node that a graph stands for, or InvalidSDFGError. Its parts may be in any order."""

    def fail(cause: str) -> NoReturn:
        raise InvalidSDFGError(cause, graph.location)

    found = [(n, v) for n, v in enumerate(graph.nodes) if isinstance(v, Tasklet | LibraryNode)]
    if len(found) != 1:
        fail(f"a block must have one tasklet or library node, but this has {len(found)}")
    centre, operation = found[0]
    arrays = {n: v.container for n, v in enumerate(graph.nodes) if isinstance(v, AccessNode)}
    reads: dict[str, Memlet] = {}
    writes: dict[str, Memlet] = {}
    for edge in graph.edges:
        if edge.sink == centre and edge.source in arrays:
            side, container = reads, arrays[edge.source]
        elif edge.source == centre and edge.sink in arrays:
            side, container = writes, arrays[edge.sink]
        else:
            fail(
                f"the edge {edge.source} -> {edge.sink} must join an access node and node {centre}"
            )
        if edge.connector in side:
            fail(f"the connector {edge.connector!r} has two edges")
        side[edge.connector] = Memlet(container, edge.subscripts, edge.dtype)
    for word, names, side in ("in", operation.inputs, reads), ("out", operation.outputs, writes):
        if sorted(names) != sorted(side):
            fail(f"the {word}puts are {list(names)}, but the edges connect {list(side)}")
    sources, sinks = {e.source for e in graph.edges}, {e.sink for e in graph.edges}
    for number in arrays:
        if (number in sources) == (number in sinks):
            fail(f"the access node {number} must be either read or written")
    outputs = tuple(writes[name] for name in operation.outputs)
    if isinstance(operation, LibraryNode):
        inputs = tuple(reads[name] for name in operation.inputs)
        kind, indices, attributes = operation.kind, operation.indices, operation.attributes
        return Library(kind, indices, inputs, outputs, attributes, location=graph.location)
    if len(outputs) != 1:
        fail(f"a tasklet must have one output, but this has {len(outputs)}")

    def inline(leaf: Scalar) -> Scalar:
        if isinstance(leaf, Memlet):
            fail(f"a tasklet must read `{leaf.container}` through a connector")
        if not isinstance(leaf, Connector):
            return leaf
        if leaf.name not in reads:
            fail(f"the tasklet has no input {leaf.name!r}")
        if (dtype := reads[leaf.name].dtype) is not leaf.dtype:
            fail(f"the connector {leaf.name!r} takes {leaf.dtype}, but its edge carries {dtype}")
        return reads[leaf.name]

    return Block(outputs[0], transform(operation.code, inline), location=graph.location)


def _positions(memlets: Sequence[Memlet]) -> dict[str, int]:
    containers = dict.fromkeys(memlet.container for memlet in memlets)
    return {name: position for position, name in enumerate(containers)}


def _names(stem: str, memlets: Sequence[Memlet]) -> tuple[str, ...]:
    return tuple(f"{stem}{number}" for number in range(len(memlets)))
