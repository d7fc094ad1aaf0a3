from __future__ import annotations

from attrs import frozen

from docc.analysis import Facts, accesses, effects
from docc.ir import For
from docc.nest import Nest, Site
from docc.symbolic import ONE, Expr, symbol
from docc_sdk.transforms.editing import LoopStep, Refused
from docc_sdk.transforms.split import cut_at


@frozen
class Isolate(LoopStep):
    """Give a loop of its own to the one iteration that writes what all the others read.

    for j in range(n): a[j] = f(a[j], a[k])
    ->  for j in range(k): ...; for j in range(k, k + 1): ...; for j in range(k + 1, n): ...
    """

    name = "isolate"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        found = _pivots(site.loop, site.facts)
        if len(found) != 1:
            raise Refused(f"{len(found)} iterations write a place that all the others read")
        return cut_at([found[0], found[0] + 1], nest, site)


def _pivots(loop: For, facts: Facts) -> list[Expr]:
    inside, name = effects(loop), loop.variable
    found = [each for each in accesses(loop.body) if each.container not in inside.declares]
    roots = (
        symbol(name) + fixed - moving
        for write in found
        if write.is_write and write.subscripts
        for read in found
        if not read.is_write and read.subscripts and read.container == write.container
        for moving, fixed in zip(write.subscripts, read.subscripts, strict=True)
        if moving.coefficient(name) is ONE and name not in fixed.symbols
    )
    return [
        root
        for root in dict.fromkeys(roots)
        if inside.declares.isdisjoint(root.symbols)
        and facts.allows(root >= loop.start, root < loop.stop)
    ]
