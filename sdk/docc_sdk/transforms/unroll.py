from __future__ import annotations

from attrs import frozen

from docc.analysis import combined
from docc.ir import Break, Continue, For
from docc.ir.traversal import walk
from docc.limits import UNROLLED
from docc.nest import Nest, Site
from docc_sdk.transforms.editing import Editor, LoopStep, Refused, trips

MOST_COPIES = 64


def require_room(loop: For, copies: int) -> None:
    """The copies of successive steps multiply, so a short recipe could ask for millions."""
    if copies > 1 and copies * sum(1 for _ in walk(loop.body)) > UNROLLED.most:
        raise Refused(UNROLLED.exceeded(f"with {copies} copies of its body, `{loop.variable}`"))


@frozen
class Unroll(LoopStep):
    """Write out a loop of constant length.

    for i in range(2): S(i)   ->   S(0); S(1)
    """

    name = "unroll"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop, count = site.loop, site.facts.simplify(trips(site.loop))
        if not count.is_constant or count.constant > MOST_COPIES:
            raise Refused(f"loop `{loop.variable}` runs {count} times, not at most {MOST_COPIES}")
        if not combined(loop.body).jumps.isdisjoint((Break, Continue)):
            raise Refused(f"loop `{loop.variable}` has a jump")
        require_room(loop, count.constant)
        editor = Editor.of(nest)
        steps = ({loop.variable: loop.start + step} for step in range(count.constant))
        return editor.put(nest, site, [n for at in steps for n in editor.cloned(loop.body, at)])
