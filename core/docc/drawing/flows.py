"""The labels of a dataflow graph, cut to what a picture has room for."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence

from attrs import frozen

from docc.drawing.lettering import clipped
from docc.drawing.parts import Part
from docc.ir.containers import Container
from docc.ir.dataflow import AccessNode, Connector, Edge, LibraryNode, Tasklet, Vertex, to_graph
from docc.ir.nodes import Block, Library
from docc.ir.scalars import Memlet, Scalar, transform
from docc.ir.text import format_container, format_scalar

__all__ = ["Access", "Flow", "flow_of"]

_MOST_MEMLETS = 16
_CODE_COLUMNS, _CODE_LINES = 20, 12


@frozen
class Access:
    """An access node. Each of its memlets is a connector and the subscripts, if there are any."""

    name: str
    declaration: str
    is_scalar: bool
    memlets: tuple[tuple[str, str], ...]


@frozen
class Flow:
    reads: tuple[Access, ...]
    #: The lines of a tasklet's code, or those that describe a library node.
    code: tuple[str, ...]
    is_library: bool
    writes: tuple[Access, ...]


def flow_of(part: Part) -> Flow:
    assert isinstance(part.node, Block | Library)
    graph = to_graph(part.node)
    centre = next(n for n, each in enumerate(graph.nodes) if not isinstance(each, AccessNode))
    reads = [(graph.nodes[each.source], each) for each in graph.edges if each.sink == centre]
    writes = [(graph.nodes[each.sink], each) for each in graph.edges if each.source == centre]
    operation = graph.nodes[centre]
    return Flow(
        _accesses(reads, part.containers),
        _code(operation),
        isinstance(operation, LibraryNode),
        _accesses(writes, part.containers),
    )


def _accesses(
    edges: Sequence[tuple[Vertex, Edge]], containers: Mapping[str, Container]
) -> tuple[Access, ...]:
    memlets: dict[str, list[tuple[str, str]]] = {}
    for vertex, edge in edges[:_MOST_MEMLETS]:
        assert isinstance(vertex, AccessNode)
        subscripts = format_scalar(Memlet("", edge.subscripts, edge.dtype))
        memlets.setdefault(vertex.container, []).append((edge.connector, subscripts))
    found = [
        Access(name, format_container(name, containers), not own[0][1], tuple(own))
        for name, own in memlets.items()
    ]
    if rest := len(edges[_MOST_MEMLETS:]):
        found.append(Access(f"{rest:,} more", "memlets that are not drawn", True, (("", ""),)))
    return tuple(found)


def _code(operation: Vertex) -> tuple[str, ...]:
    def named(leaf: Scalar) -> Scalar:
        return Memlet(leaf.name, (), leaf.dtype) if isinstance(leaf, Connector) else leaf

    if isinstance(operation, Tasklet):
        return _wrapped(format_scalar(transform(operation.code, named)))
    assert isinstance(operation, LibraryNode)
    details = [f"{name}={value}" for name, value in operation.attributes]
    details += (f"{name}<{extent}" for name, extent in operation.indices)
    return (clipped(operation.kind, 2 * _CODE_COLUMNS), *_wrapped(" ".join(details)))


def _wrapped(text: str) -> tuple[str, ...]:
    """A long text gets longer lines too."""
    width = _CODE_COLUMNS * (1 if len(text) < 5 * _CODE_COLUMNS else 2)
    return tuple(
        textwrap.wrap(
            clipped(text),
            width,
            break_on_hyphens=False,
            max_lines=_CODE_LINES,
            placeholder=" \N{HORIZONTAL ELLIPSIS}",
        )
    )
