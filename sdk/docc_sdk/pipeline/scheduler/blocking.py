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
    site, containers = plan.nest.site(role), plan.nest.containers
    loop = site.loop
    inner = list(innermost_loops(loop.body))
    varying = effects(loop).declares
    if any(not varying.isdisjoint(each.start.symbols | each.stop.symbols) for each in inner):
        return False
    saved = gathered = 0
    is_along = is_sweep = True
    for each in inner:
        if body_cost(each.body) > _LIGHT:
            return False
        found = array_accesses(each.body)
        steps = [(step_cost(a, each, containers), step_cost(a, loop, containers)) for a in found]
        inside = combined(each.body)
        carries = bool(inside.writes - inside.declares - {a.container for a in found})
        sums = carries or any(a.reduction for a in found)
        saved += sums and any(along and not across for along, across in steps)
        # An element from far away serves all the rows, or its cache line does. Packing is over too
        # soon for that to repay the longer build.
        packs = not sums and all(plan.has_made(a.container) for a in found if a.is_write)
        gathered += not packs and any(along > 1 >= across for along, across in steps)
        is_along &= all(along <= 1 for along, _ in steps)
        stays = any(a.is_write and not along for a, (along, _) in zip(found, steps, strict=True))
        is_sweep &= not (stays or carries) and all(across <= 1 for _, across in steps)
    if not ((saved and is_along) or gathered) or not plan.is_parallel(site):
        return False
    # Sums down columns are better off in vectors alone, but other sweeps down columns are not.
    return (is_sweep and bool(gathered)) or not is_outer_vector_loop(plan, role)
