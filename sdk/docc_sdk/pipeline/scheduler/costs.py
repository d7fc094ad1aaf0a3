"""Rough measures of how a loop goes through memory, and of what an expression costs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from docc.analysis import Access, accesses, combined, effects
from docc.ir import Body, Container, Define, For, Memlet, Node, Op, Scalar
from docc.ir.operators import OPERATORS
from docc.ir.traversal import bodies, values_read, walk
from docc.symbolic import ZERO, Expr, symbol
from docc_sdk.transforms.editing import trips

#: What a step costs that reaches another cache line, beside 1 for the next element.
FAR = 8.0
#: A loop of at most so many iterations is not worth a vector or a thread.
SHORT = 4


def operations(*values: Scalar) -> int:
    """The cost of expressions in additions, with each distinct part counted once."""
    parts: set[Scalar] = set()
    pending = list(values)
    while pending:
        if (part := pending.pop()) not in parts:
            parts.add(part)
            pending += part.args if isinstance(part, Op) else ()
    return sum(
        OPERATORS[part.name].cost * (4 if part.args[-1].dtype.is_complex else 1)
        if isinstance(part, Op)
        else isinstance(part, Memlet) and bool(part.subscripts)
        for part in parts
    )


def body_cost(body: Sequence[Node]) -> int:
    return operations(*(value for node in walk(body) for value in values_read(node)))


def is_recurrence(loop: For) -> bool:
    """Whether each iteration reads the neighbouring element that the one before has stored."""
    found, before = array_accesses(loop.body), {loop.variable: symbol(loop.variable) - 1}
    reads = {(each.container, each.subscripts) for each in found if not each.is_write}
    return any(
        (each.container, tuple(index.subs(before) for index in each.subscripts or ())) in reads
        for each in found
        if each.is_write
    )


def followers(loop: For) -> frozenset[str]:
    """The symbols whose values change with a loop's variable, other than that variable."""
    names = {loop.variable}
    for node in walk(loop.body):
        if isinstance(node, Define) and not names.isdisjoint(effects(node).symbols):
            names.add(node.symbol)
    return frozenset(names - {loop.variable})


def step_cost(access: Access, loop: For, containers: Mapping[str, Container]) -> float:
    """0 if the loop stays on one element, 1 if it goes to the next, and more for a long way."""
    if not access.subscripts:
        return 0
    address = containers[access.container].offset(access.subscripts)
    if not followers(loop).isdisjoint(address.symbols):
        return FAR
    stride = address.coefficient(loop.variable)
    if stride is None:  # Wrapped or clamped: mostly it moves as the axis does.
        pairs = zip(access.subscripts, containers[access.container].strides, strict=True)
        stride = next(step for index, step in pairs if loop.variable in index.symbols)
    if stride.is_constant:
        return min(abs(stride.constant), FAR)
    return FAR + max(len(monomial) for monomial, _ in stride.terms)


def array_accesses(body: Sequence[Node]) -> list[Access]:
    """One access for each element, the write if there is one."""
    found = sorted((each for each in accesses(body) if each.subscripts), key=lambda a: a.is_write)
    return list({(each.container, each.subscripts): each for each in found}.values())


def stride_cost(loop: For, body: Sequence[Node], containers: Mapping[str, Container]) -> float:
    """What it costs for the accesses of a body to have this loop innermost."""
    found = array_accesses(body)
    return sum(step_cost(a, loop, containers) * (1.25 if a.is_write else 1) for a in found)


def innermost_loops(body: Body) -> Iterator[For]:
    return (
        node for node in walk(body) if isinstance(node, For) and not combined(node.body).has_loops
    )


def depth(body: Body) -> int:
    """How deep the loops of a body are nested."""
    return max(
        (isinstance(node, For) + max(map(depth, bodies(node)), default=0) for node in body),
        default=0,
    )


def is_short(loop: For) -> bool:
    count = trips(loop)
    return count.is_constant and count.constant <= SHORT


def is_window(loop: For, outer: Sequence[For]) -> bool:
    """Whether a loop goes over a small neighbourhood, as in ``image[y + dy] * weights[dy]``."""
    if not (loop.start.symbols | loop.stop.symbols).isdisjoint(each.variable for each in outer):
        return False
    return any(
        _moves(index, loop) and any(_moves(index, each) for each in outer)
        for access in accesses(loop.body)
        if not access.is_write
        for index in access.subscripts or ()
    ) and not any(
        loop.variable in index.symbols
        for access in accesses(loop.body)
        if access.is_write
        for index in access.subscripts or ()
    )


def _moves(index: Expr, loop: For) -> bool:
    return index.coefficient(loop.variable) not in (None, ZERO)
