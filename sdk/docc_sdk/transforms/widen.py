from __future__ import annotations

from itertools import groupby

from attrs import evolve, frozen

from docc.analysis import accesses, combined, effects
from docc.analysis.facts import entry_conditions
from docc.ir import Allocate, Block, For, If, Node, const
from docc.ir.traversal import walk
from docc.nest import Nest, Site
from docc.symbolic import TRUE, all_of
from docc_sdk.transforms.bounds import window
from docc_sdk.transforms.editing import LoopStep, Refused, stays_in_bounds


@frozen
class Widen(LoopStep):
    """Run all of a tile that a loop covers only partly, and drop the results of the rest.

        for j in range(t, min(t + 8, n)): s = 0; for k: s += p[k, j - t]; c[j] = s
        ->  for j in range(t, t + 8): s = 0; for k: s += p[k, j - t]; if j < n: c[j] = s

    The edge of a matrix and the diagonal of a triangle then run in whole vectors too.
    """

    name = "widen"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop, containers = site.loop, nest.containers
        if (found := window(loop)) is None:
            raise Refused(f"loop `{loop.variable}` is not in a tile of constant length")
        if not effects(loop).kinds <= {Allocate, Block, For}:
            raise Refused("the body is more than assignments and loops")
        wide = evolve(loop, start=found[0], stop=found[0] + found[1])
        facts = site.facts.inside(wide)
        is_real = facts.simplify(all_of(entry_conditions(loop)))
        if is_real is TRUE:
            raise Refused(f"loop `{loop.variable}` covers its tile already")
        private = combined(loop.body).declares & containers.keys()
        if any(containers[name].kind != "scalar" for name in private):
            raise Refused("each iteration has an array of its own")

        def is_harmless(node: Node) -> bool:
            return effects(node).writes <= private and all(
                stays_in_bounds(access, facts, containers) for access in accesses([node])
            )

        body: list[Node] = []
        for harmless, group in groupby(loop.body, is_harmless):
            nodes = tuple(group)
            if harmless:
                body += nodes
                continue
            if combined(nodes).has_loops:
                raise Refused("an inner loop writes to an array, or might read outside one")
            cells = (n.target for n in walk(nodes) if isinstance(n, Block))
            cleared = (Block(c, const(0, c.dtype)) for c in cells if c.container in private)
            body.append(If(is_real, nodes, tuple(cleared), location=loop.location))
        return nest.replace(site, [evolve(wide, body=tuple(body))])
