from __future__ import annotations

from collections.abc import Iterable, Iterator

from attrs import evolve, frozen

from docc.analysis import Access, combined
from docc.analysis.dependences import conflicts, later, shared_accesses
from docc.analysis.facts import entry_conditions
from docc.ir import Allocate, Block, Define, If, Memlet, Node
from docc.ir.scalars import memlets
from docc.ir.traversal import rewrite, values_read
from docc.nest import Nest, Site
from docc.symbolic import Expr, equal, symbol
from docc_sdk.transforms.editing import Editor, InnerStep, Refused, replace_memlets


@frozen
class Carry(InnerStep):
    """Hand on in a scalar each element that one iteration stores and the next one reads.

    for i: x[i] = f(x[i - 1])   ->   s = x[start - 1]; for i: s = f(s); x[i] = s
    """

    name = "carry"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop, editor = site.loop, Editor.of(nest)
        if not combined(loop.body).kinds <= {Allocate, Block, Define, If}:
            raise Refused("the body has a loop, a check, a jump, a view or a call")
        cells: dict[Memlet, Memlet] = {}
        copies: dict[Memlet, Memlet] = {}
        before: list[Node] = []
        first: list[Node] = []
        for stored, read in _handed_on(nest, site):
            cell = cells[stored] = editor.container(f"{stored.container}_last", stored.dtype)[()]
            copy = copies[read] = editor.container(f"{stored.container}_before", stored.dtype)[()]
            before += Allocate(cell.container), Block(cell, _at(read, loop.variable, loop.start))
            first += Allocate(copy.container), Block(copy, cell)
        if not cells:
            raise Refused("no iteration is sure to read what the one before it has stored")

        def store(node: Node) -> Iterable[Node]:
            if isinstance(node, Block) and (cell := cells.get(node.target)):
                return evolve(node, target=cell), evolve(node, value=cell)
            return [node]

        body = rewrite(replace_memlets(loop.body, lambda each: copies.get(each, each)), store)
        first, before = ([evolve(n, location=loop.location) for n in ns] for ns in (first, before))
        nodes = (*before, evolve(loop, body=(*first, *body)))
        return editor.put(nest, site, [If(loop.start < loop.stop, nodes, location=loop.location)])


def _at(element: Memlet, variable: str, value: Expr) -> Memlet:
    """The element of another iteration."""
    return evolve(element, subscripts=tuple(i.subs({variable: value}) for i in element.subscripts))


def _handed_on(nest: Nest, site: Site) -> Iterator[tuple[Memlet, Memlet]]:
    """Each element that every iteration stores, with the name under which the next one reads it."""
    loop, containers = site.loop, nest.containers
    now, other, around = symbol(loop.variable), later(loop.variable), entry_conditions(loop)
    declared, varying = combined(loop.body).declares, combined([loop]).declares
    writes = [each for each in shared_accesses(loop.body, containers, around) if each.is_write]
    reads = {each for node in loop.body for value in values_read(node) for each in memlets(value)}
    for stored in dict.fromkeys(node.target for node in loop.body if isinstance(node, Block)):
        read = _at(stored, loop.variable, now - 1)
        names = {stored.container}.union(*(index.symbols for index in stored.subscripts))
        if read not in reads or read == stored or not declared.isdisjoint(names):
            continue
        place = stored.container, stored.subscripts
        access = Access(read.container, read.subscripts, False, around)
        others = [each for each in writes if (each.container, each.subscripts) != place]
        if not any(
            next(conflicts([access], sinks, varying, [order], site.facts, containers), None)
            for sinks, order in ((writes, equal(other, now)), (others, equal(other, now - 1)))
        ):
            yield stored, read
