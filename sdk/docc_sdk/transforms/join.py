from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import effects
from docc.ir import Block, Body, For
from docc.ir.traversal import walk
from docc.nest import Nest, Site
from docc.symbolic import ZERO, equal
from docc_sdk.transforms.editing import Editor, LoopStep, Refused


@frozen
class Join(LoopStep):
    """Make one loop of a loop and the next, which does the same from where the first stops.

    for j in range(i): S(j); for j in range(i, n): S(j)   ->   for j in range(n): S(j)
    """

    name = "join"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        first, before = site.loop, site.siblings[: site.position]
        after = site.siblings[site.position + 1 :]
        if not after or not isinstance(second := after[0], For):
            raise Refused(f"no loop follows loop `{first.variable}`")
        if not effects(first).kinds | effects(second).kinds <= {Block, For}:
            raise Refused("the loops hold more than assignments and loops")
        if _anonymous(first, nest) != _anonymous(second, nest):
            raise Refused("the bodies of the loops differ")
        in_order = (first.start <= first.stop) & (second.start <= second.stop)
        if not site.facts.proves(in_order & equal(first.stop, second.start)):
            raise Refused("the second loop may not go on where the first stops")
        return nest.replace_siblings(site, (*before, evolve(first, stop=second.stop), *after[1:]))


def _anonymous(loop: For, nest: Nest) -> Body:
    """A loop without its range, and with numbers for the names of its variables."""
    inner = (node for node in walk([loop]) if isinstance(node, For))
    names = {each.variable: f"#{number}" for number, each in enumerate(inner)}
    return Editor.of(nest).cloned([evolve(loop, start=ZERO, stop=ZERO)], names=names)
