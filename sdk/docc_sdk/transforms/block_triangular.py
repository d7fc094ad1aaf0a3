from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from functools import cmp_to_key
from itertools import pairwise

from attrs import evolve, frozen

from docc.analysis import Facts, combined, effects
from docc.analysis.dependences import conflicts, later
from docc.analysis.effects import names_used
from docc.ir import Body, For, Node
from docc.ir.traversal import declared, walk
from docc.nest import Nest, Site
from docc.symbolic import ZERO, Cond, Expr, any_of, maximum, minimum, symbol
from docc_sdk.transforms.bounds import bound_symbols, domain, require_small
from docc_sdk.transforms.editing import Editor, LoopStep, Refused, require_none
from docc_sdk.transforms.precedence import Statement, statements


@frozen
class BlockTriangular(LoopStep):
    """Run a triangular nest, such as a factorization or a solve, in blocks of `size` pivots.

        for i: for k in range(i): S(i, k)
        ->  for block: (for i in block: for k in block, k < i: S(i, k));
                       (for i after block: for k in block: S(i, k))

    The triangular variables are those in the bounds of other loops, and those of these loops. The
    least of them is a statement's pivot. Each block runs the statements whose pivot is in it: first
    those with no triangular variable after the block, then those with one, and so on. Nearly all
    the work is in the last of these nests, which has no recurrence left.
    """

    name = "block_triangular"
    size: int = 64

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        root, facts = site.loop, site.facts
        if not 0 < self.size < 2**31:
            raise Refused("the size must be positive, and below 2**31")
        loops = [node for node in walk([root]) if isinstance(node, For)]
        varying, names = effects(root).declares, triangular_variables(root)
        found = statements(root, lambda loop: not names.isdisjoint(effects(loop).declares))
        _require_separable(found, names, nest)
        triangular = [loop for loop in loops if loop.variable in names]
        starts = [loop.start for loop in triangular if varying.isdisjoint(loop.start.symbols)]
        stops = [loop.stop for loop in triangular if varying.isdisjoint(loop.stop.symbols)]
        if not (starts and stops):
            raise Refused("the nest is not triangular")
        origin, end = facts.simplify(minimum(*starts)), facts.simplify(maximum(*stops))
        require_small([origin, end], facts, nest)
        ranks = [_ascending(each, names, origin, end, facts) for each in found]
        shared = [[a for a in each.accesses() if a.container not in varying] for each in found]
        for source, own, sources in zip(found, ranks, shared, strict=True):
            for sink, theirs, sinks in zip(found, ranks, shared, strict=True):
                order = [any_of(source.precedes(sink)), _may_overtake(theirs, own)]
                require_none(
                    conflicts(sources, sinks, varying, order, facts, nest.containers), nest
                )
        editor = Editor.of(nest)
        count = (end - origin + self.size - 1) // self.size
        blocks = For(editor.fresh("block"), ZERO, count, (), location=root.location)
        first = origin + symbol(blocks.variable) * self.size
        cut = _Cut(names, first, first + self.size)
        parts = (
            part
            for after in range(max(map(len, ranks)))
            for part in cut.nodes((root,), after, False, facts.inside(blocks), editor)
        )
        return editor.put(nest, site, [evolve(blocks, body=tuple(parts))])


def triangular_variables(root: For) -> frozenset[str]:
    loops = [node for node in walk([root]) if isinstance(node, For)]
    variables = {loop.variable for loop in loops}
    return frozenset(
        name
        for loop in loops
        for other in bound_symbols(loop) & variables
        for name in (loop.variable, other)
    )


def _require_separable(found: Sequence[Statement], names: Set[str], nest: Nest) -> None:
    """Statements that share a private variable must land in the same nest."""
    for each in found:
        if not names.isdisjoint(effects(each.node).declares):
            raise Refused("a triangular loop stands in a branch")
        if name := declared(each.node):
            inner = (node for node in each.loops[-1].body if names & effects(node).declares)
            if name in names_used(combined(inner), nest.containers):
                raise Refused(f"`{name}` is private to an iteration, and used across a loop")


def _ascending(
    statement: Statement, names: Set[str], origin: Expr, end: Expr, facts: Facts
) -> list[str]:
    """The triangular variables around a statement, from the least, which lies in some block."""
    facts = facts.given(*domain(statement.loops))

    def compare(first: str, second: str) -> int:
        return -1 if facts.proves(symbol(first) <= symbol(second)) else 1

    own = (loop.variable for loop in statement.loops if loop.variable in names)
    order = sorted(own, key=cmp_to_key(compare))
    if not order or any(compare(*pair) > 0 for pair in pairwise(order)):
        raise Refused("a statement has no pivot: none of its variables is always the least")
    if not facts.proves((symbol(order[0]) >= origin) & (symbol(order[0]) < end)):
        raise Refused(f"`{order[0]}` may lie outside all blocks")
    return order


def _may_overtake(sink: Sequence[str], source: Sequence[str]) -> Cond:
    """Whether some end of a block puts the sink in an earlier block, or in an earlier nest."""
    pivot, other = symbol(source[0]), later(sink[0])
    cases = [other < pivot]
    for rank, name in enumerate(reversed(source[1:]), 1):
        # The source has `rank` variables after the block, and the sink has fewer.
        rival = later(sink[max(len(sink) - rank, 0)])
        cases.append((symbol(name) > rival) & (symbol(name) > pivot))
    return any_of(cases)


@frozen
class _Cut:
    """One block: the pivots from `start` to `stop`."""

    names: frozenset[str]
    start: Expr
    stop: Expr

    def nodes(
        self, body: Body, after: int, has_pivot: bool, facts: Facts, editor: Editor
    ) -> Iterator[Node]:
        """The part of a body with `after` more variables after the block, and some in it."""
        for node in body:
            if not isinstance(node, For) or self.names.isdisjoint(effects(node).declares):
                if has_pivot and not after:
                    yield node
                continue
            ranges = [(node.start, node.stop, after, has_pivot)]
            if node.variable in self.names:
                ranges = [
                    (maximum(node.start, self.start), minimum(node.stop, self.stop), after, True),
                    (maximum(node.start, self.stop), node.stop, after - 1, has_pivot),
                ]
            for start, stop, rest, is_in in ranges:
                if rest >= 0 and facts.allows(start < stop):
                    loop = evolve(node, start=facts.simplify(start), stop=facts.simplify(stop))
                    inner = tuple(self.nodes(node.body, rest, is_in, facts.inside(loop), editor))
                    if inner:
                        yield from editor.cloned([evolve(loop, body=inner)])
