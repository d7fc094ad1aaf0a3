"""The default scheduler: each run of nests that the device can take becomes one kernel."""

from __future__ import annotations

from attrs import frozen

from docc.analysis import accesses
from docc.choices import AUTO, Choice, Choices
from docc.nest import LoopRole, Nest, Site
from docc.session import Session
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.replay import Scheduler
from docc_sdk.pipeline.scheduler import Schedule
from docc_sdk.pipeline.scheduler.costs import depth
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms.editing import Refused
from docc_tenstorrent.lowering.regions import require_tiles
from docc_tenstorrent.steps import (
    CoreGrid,
    Multicast,
    OffloadTiles,
    TileBlocks,
    as_maps,
    is_passed,
    unproved,
)
from docc_tenstorrent.traffic import Settings

_GRIDS = ((1, 1), (2, 2), (1, 8), (8, 1), (4, 4), (4, 8), (8, 4), (8, 8))
GRID = Choice("cores", (AUTO, *_GRIDS), AUTO, "named")
BLOCKS = [Choice(f"block.{side}", (AUTO, 1, 2, 4, 8)) for side in ("rows", "columns", "depth")]
MULTICAST = Choice("multicast", (AUTO, "never", "always"), AUTO, "named")


@frozen
class TileSchedule(Scheduler):
    def prepare(self, nest: Nest, session: Session) -> Nest:
        return Schedule().prepare(nest, session)

    def schedule(
        self, nest: Nest, session: Session, choices: Choices | None, before: int, after: int
    ) -> Nest:
        plan = Plan(nest, session, None, None, Machine(), choices, before, after)
        _within(plan, ())
        session.steps += plan.steps
        return plan.nest


def obstacle(nest: Nest, site: Site) -> str | None:
    """Why the device cannot take a whole nest."""
    try:
        require_tiles((unproved(site.loop),), nest.containers, Settings())
        as_maps((site.loop,), site.facts, nest)
    except Refused as refusal:
        return str(refusal)
    return None


def _within(plan: Plan, parent: LoopRole) -> None:
    sites, runs = plan.nest.children(parent), list[list[int]]()
    refused = [n for n in plan.numbers(parent) if obstacle(plan.nest, sites[n])]
    for number in plan.numbers(parent):
        if number in refused:
            continue
        if (
            runs
            and runs[-1][-1] == number - 1
            and _adjoin(plan.nest, *sites[number - 1 : number + 1])
        ):
            runs[-1].append(number)
        else:
            runs.append([number])
    for number in refused:
        if _is_control(sites[number]):
            _within(plan, (*parent, number))
    for run in reversed(runs):
        if plan.take(OffloadTiles(role := (*parent, run[0]), len(run))):
            _settle(plan, role)


def _is_control(site: Site) -> bool:
    """Whether the loops in a loop may be kernels. A launch for each row of an array is too dear."""
    body = site.loop.body
    places = (each for access in accesses(body) for each in access.subscripts or ())
    return depth(body) > 1 or not any(site.loop.variable in each.symbols for each in places)


def _adjoin(nest: Nest, first: Site, second: Site) -> bool:
    between = first.siblings[first.position + 1 : second.position]
    return first.path == second.path and all(is_passed(nest, node) for node in between)


def _settle(plan: Plan, role: LoopRole) -> None:
    """Take a tuner's choices. The others are the traffic model's, when the sizes are known."""
    if isinstance(grid := plan.choose(GRID), tuple):
        plan.take(CoreGrid(role, *grid))
    if any(sizes := [plan.number(each) for each in BLOCKS]):
        plan.take(TileBlocks(role, *sizes))
    if (multicast := plan.choose(MULTICAST)) != AUTO:
        plan.take(Multicast(role, multicast == "always"))
