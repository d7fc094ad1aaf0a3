from __future__ import annotations

from attrs import frozen

from docc.analysis import Facts, accesses, combined, effects
from docc.ir import Block, Container, For, Node
from docc.nest import Nest, Site
from docc.symbolic import ONE, ZERO, Expr, equal
from docc_sdk.transforms.editing import LoopStep, Refused, sole_temporaries, with_own


@frozen
class Privatize(LoopStep):
    """Give each iteration its own copy of the temporaries that it fills before it reads them.

    t[m]; for i: t[:] = f(i); S(t)   ->   for i: t[m]; t[:] = f(i); S(t)
    """

    name = "privatize"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop, facts = site.loop, site.facts.inside(site.loop)
        firsts = {name: node for node in loop.body[::-1] for name in effects(node).containers}
        moved = [
            node
            for node in sole_temporaries(nest, site)
            if _fills(firsts[node.container], nest.containers[node.container], facts, {})
        ]
        if not moved:
            raise Refused("no temporary is used by this loop alone, and filled by each iteration")
        return nest.replace_siblings(site, with_own(site, moved, loop.body))


def _fills(node: Node, array: Container, facts: Facts, stops: dict[str | None, Expr]) -> bool:
    """Whether a node writes every element, and reads each only after writing it."""
    if isinstance(node, Block):
        if node.target.container != array.name or array.name in effects(node).reads:
            return False
        subscripts = node.target.subscripts
        named = [index.name for index in subscripts if index is not ZERO]
        return sorted(named, key=str) == sorted(stops, key=str) and all(
            facts.proves(equal(ONE if index is ZERO else stops[index.name], extent))
            for index, extent in zip(subscripts, array.shape, strict=True)
        )
    if not isinstance(node, For) or node.start is not ZERO or combined(node.body).jumps:
        return False
    if not node.stop.symbols.isdisjoint(stops):
        return False
    if len({each.subscripts for each in accesses([node]) if each.container == array.name}) > 1:
        return False
    first = next(inner for inner in node.body if array.name in effects(inner).containers)
    return _fills(first, array, facts, {**stops, node.variable: node.stop})
