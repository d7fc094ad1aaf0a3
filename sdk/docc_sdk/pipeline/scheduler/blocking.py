"""Register blocking: several rows at once share their loads, and do not wait for each other."""

from __future__ import annotations

from docc.analysis import combined, effects
from docc.ir import Allocate, Block, Define, For
from docc.ir.traversal import walk
from docc.nest import LoopRole
from docc_sdk.pipeline.scheduler import options
from docc_sdk.pipeline.scheduler.costs import (
    array_accesses,
    body_cost,
    depth,
    innermost_loops,
    is_short,
    step_cost,
)
from docc_sdk.pipeline.scheduler.mapping import is_outer_vector_loop
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import UnrollAndJam

#: A body that costs more than this is bound by its arithmetic, not by its loads.
_LIGHT = 12
_ROWS = 4


def jam(plan: Plan, role: LoopRole) -> None:
    site, containers = plan.nest.site(role), plan.nest.containers
    loop = site.loop
    if depth(loop.body) != 1 or is_short(loop):
        return
    if not combined(loop.body).kinds <= {Allocate, Block, Define, For}:
        return
    if any(isinstance(n, Allocate) and containers[n.container].shape for n in walk(loop.body)):
        return
    rows = plan.number(options.JAM) if plan.choices is not None and plan.is_parallel(site) else 0
    rows = rows or (_ROWS if _shares_loads(plan, role) else 1)
    if rows > 1:
        plan.take(UnrollAndJam(role, rows), f"runs {rows} iterations side by side")


def _shares_loads(plan: Plan, role: LoopRole) -> bool:
    site = plan.nest.site(role)
    inner, varying = list(innermost_loops(site.loop.body)), effects(site.loop).declares
    if any(not varying.isdisjoint(each.start.symbols | each.stop.symbols) for each in inner):
        return False
    if any(body_cost(each.body) > _LIGHT for each in inner):
        return False
    rows = [_Row(plan, site.loop, each) for each in inner]
    gathers = any(row.gathers for row in rows)
    saves = any(row.rereads for row in rows) and all(row.goes_along for row in rows)
    if not (saves or gathers) or not plan.is_parallel(site):
        return False
    # Sums down columns are better off in vectors alone, but other sweeps down columns are not.
    return (gathers and all(row.sweeps for row in rows)) or not is_outer_vector_loop(plan, role)


class _Row:
    """How an inner loop goes through memory, beside its runs in the next rows of the outer one."""

    def __init__(self, plan: Plan, outer: For, inner: For) -> None:
        found, inside = array_accesses(inner.body), combined(inner.body)
        along, across = (
            [step_cost(each, loop, plan.nest.containers) for each in found]
            for loop in (inner, outer)
        )
        steps = list(zip(along, across, strict=True))
        stores = [(a.container, step) for a, step in zip(found, along, strict=True) if a.is_write]
        carries = bool(inside.writes - inside.declares - {each.container for each in found})
        sums = carries or any(each.reduction for each in found)
        packs = not sums and all(plan.has_made(name) for name, _ in stores)
        #: It sums over elements that every row reads.
        self.rereads = sums and any(step and not down for step, down in steps)
        self.goes_along = all(step <= 1 for step in along)
        #: An element from far away serves all the rows, or its cache line does. Packing is over too
        #: soon for that to repay the longer build.
        self.gathers = not packs and any(step > 1 >= down for step, down in steps)
        #: It stores a new element each time, and the next row uses the neighbours of all.
        self.sweeps = not carries and all(s for _, s in stores) and all(s <= 1 for s in across)
