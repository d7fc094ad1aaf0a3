"""Which loops can run long enough that they must look out for an interrupt, and at what cost."""

from __future__ import annotations

from collections.abc import Iterator

from docc.analysis import combined, effects, work
from docc.analysis.memo import per_node
from docc.ir import Body, Break, For, If, Library, Node, Return, While
from docc.ir.scalars import memlets
from docc.ir.traversal import memlets_written, values_read
from docc.symbolic import Expr, expr, total

#: A loop of a constant count up to this is short.
_FEW_TRIPS = 64
#: What is charged for a loop that may end early or that pays for itself.
_FLAT_CHARGE = 64


@per_node
def is_long(loop: For | While) -> bool:
    """False if the loop nest runs no more often than an array that it indexes has elements."""
    return not _is_bounded(loop, frozenset())


def charge(body: Body) -> Expr:
    """The work of a body, without that of the long loops and the branches that hold loops."""
    parts = []
    for node in body:
        if isinstance(node, If) and effects(node).has_loops:
            continue
        if isinstance(node, For | While) and (is_long(node) or _may_stop(node)):
            parts.append(expr(_FLAT_CHARGE))
        else:
            cost = work([node])
            is_known = combined(body).declares.isdisjoint(cost.symbols)
            parts.append(cost if is_known else expr(_FLAT_CHARGE * 4))
    return total(parts) + 1


def _may_stop(loop: For | While) -> bool:
    return not combined(loop.body).jumps.isdisjoint((Break, Return))


def _is_bounded(node: Node, outer: frozenset[str]) -> bool:
    if isinstance(node, While | Library):
        return False
    if isinstance(node, If):
        return all(_is_bounded(inner, outer) for inner in node.then + node.otherwise)
    if not isinstance(node, For):
        return True
    trips = node.stop - node.start
    if not (trips.is_constant and trips.constant <= _FEW_TRIPS):
        outer |= {node.variable}
        if not any(_spans(subscripts, outer) for subscripts in _subscripts(node.body)):
            return False
    elif work([node]).is_constant and work([node]).constant > _FEW_TRIPS**4:
        return False
    return all(_is_bounded(inner, outer) for inner in node.body)


def _subscripts(body: Body) -> Iterator[tuple[Expr, ...]]:
    for node in body:
        if isinstance(node, For):
            yield from _subscripts(node.body)
        elif isinstance(node, If):
            yield from _subscripts(node.then + node.otherwise)
        for value in (*values_read(node), *memlets_written(node)):
            yield from (memlet.subscripts for memlet in memlets(value))


def _spans(subscripts: tuple[Expr, ...], variables: frozenset[str]) -> bool:
    """Whether each variable moves along an axis of its own."""
    moved: set[str] = set()
    for subscript in subscripts:
        used = subscript.symbols & variables
        if len(used) == 1 and (step := subscript.coefficient(min(used))) and step.is_constant:
            moved |= used
    return moved == variables
