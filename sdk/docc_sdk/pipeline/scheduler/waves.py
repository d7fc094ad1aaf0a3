"""Nests in which no outer loop is parallel: recurrences in two dimensions, and time loops."""

from __future__ import annotations

from collections.abc import Sequence

from docc.analysis import combined, effects
from docc.choices import AUTO
from docc.ir import Allocate, Block, Define, For, If, Map
from docc.nest import LoopRole
from docc_sdk.pipeline.scheduler import options
from docc_sdk.pipeline.scheduler.costs import (
    array_accesses,
    body_cost,
    depth,
    is_recurrence,
    is_short,
)
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import Carry, Fuse, Interchange, Skew, UnrollAndJam, Wavefront, WhenLarge
from docc_sdk.transforms.editing import band

#: A tile takes about this many additions: far more than a fork, and few enough to make many.
_TILE_WORK = 60_000
#: Up to this cost of a recurrence's body, its rows run side by side. Above it, vectors gain more.
_LIGHT = 40
#: So many rows hide the wait for the element before. More would evict each other from the L1 cache.
_ROWS = 6
#: By the depth of a stencil's nests: the time steps in a tile, and the rows or planes.
_TIME_TILES = {2: (8, 16), 3: (4, 4)}
#: The most sweeps in a time step, and how far each may reach to its neighbours.
_SWEEPS, _REACH = 4, 2


def tile_over_time(plan: Plan, role: LoopRole) -> None:
    """Where arrays outgrow the last cache, several time steps pass over each part of them."""
    site = plan.nest.site(role)
    sweeps = site.loop.body
    depths = {depth((node,)) for node in sweeps}
    if not 2 <= len(sweeps) <= _SWEEPS or len(depths) != 1 or not depths <= _TIME_TILES.keys():
        return
    inside = combined(sweeps)
    if not inside.kinds <= {Allocate, Block, For} or site.loop.variable in inside.symbols:
        return
    if plan.is_parallel(site) or not all(map(plan.is_parallel, plan.nest.children(role))):
        return
    chosen = plan.choose(options.TIME)
    if chosen == options.NEVER:
        return
    steps, rows = _TIME_TILES[depths.pop()]
    steps, rows = plan.number(options.TIME_STEPS, steps), plan.number(options.TIME_ROWS, rows)
    bands = plan.machine.cores if plan.thread else 1
    large = WhenLarge(role, plan.machine.caches[-1] // 3, steps * bands)
    with plan.all_or_nothing() as outcome:
        outcome.ok = (
            (chosen == options.ALWAYS or plan.take(large))
            and all(
                any(plan.take(Fuse((*role, 0), shift=s)) for s in range(_REACH * number + 1))
                for number in range(1, len(sweeps))
            )
            and any(
                plan.take(Wavefront(role, steps, rows, slope))
                for slope in range(1, _REACH * len(sweeps) + 1)
            )
            and (not plan.thread or plan.is_parallel(plan.nest.site((*role, 0))))
        )
    if outcome.ok:
        plan.say(site, "is tiled over time when its arrays outgrow the caches")


def wavefront(plan: Plan, role: LoopRole) -> None:
    """Where each element needs those above and before it, those on a diagonal are independent."""
    site = plan.nest.site(role)
    if not _is_sweep(loops := band(site.loop)):
        return
    body = loops[1].body
    names = {loop.variable for loop in loops}
    written = [each for each in array_accesses(body) if each.is_write]
    covers = all(any(n in i.symbols for i in a.subscripts or ()) for a in written for n in names)
    scalars = (
        effects(site.loop).writes - effects(site.loop).declares - {a.container for a in written}
    )
    if not (written and covers) or scalars:
        return
    sites = (plan.nest.site(role[:level]) for level in range(1, len(role) + 1))
    if any(map(plan.is_parallel, (*sites, plan.nest.site((*role, 0))))):
        return
    chosen = plan.choose(options.WAVE)
    if chosen == options.NEVER:
        return
    columns, diagonals = plan.number(options.WAVE_COLUMNS), plan.choose(options.WAVE_DIAGONALS)
    waits, cost = diagonals == AUTO and is_recurrence(loops[-1]), max(body_cost(body), 1)
    crosses = diagonals == options.ALWAYS or (waits and cost > _LIGHT)
    if chosen == AUTO and not (plan.thread or crosses):
        return
    rows = min(max(_TILE_WORK // (4 * columns * cost), 8), 64)
    if waits and not crosses:  # `side_by_side` will make the tile faster.
        rows = 8 * _ROWS
    rows = plan.number(options.WAVE_ROWS, rows)
    for slope in (0, 1):
        if plan.take(Wavefront(role, rows, columns, slope), "runs as a wavefront of tiles"):
            if crosses:
                _by_diagonals(plan, (*role, 0, 0), slope + 1)
            return


def side_by_side(plan: Plan, role: LoopRole) -> None:
    """Where each element waits for the one before, several rows go along, each a little behind.

    It comes after the mapping, whose proofs would take seconds for the many loops that it makes.
    """
    site = plan.nest.site(role)
    loops = band(site.loop)
    if not _is_sweep(loops) or any(isinstance(each, Map) or is_short(each) for each in loops):
        return
    if body_cost(loops[1].body) > _LIGHT or not is_recurrence(loops[1]) or plan.is_parallel(site):
        return
    around = (plan.nest.site(role[:level]).loop for level in range(1, len(role)))
    if any(s.kind != plan.thread for each in around for s in getattr(each, "schedules", ())):
        return
    if (
        plan.choose(options.WAVE_DIAGONALS) != AUTO
        or (count := plan.number(options.JAM, _ROWS)) < 2
    ):
        return
    for lag in (1, 2):
        # With one step more than it must lag, a row reads only what earlier iterations have stored.
        with plan.all_or_nothing() as steps:
            steps.ok = (
                (lag == 1 or plan.take(Skew((*role, 0), lag - 1)))
                and not UnrollAndJam(role, 2).check(plan.nest)
                and plan.take(Skew((*role, 0), 1))
                and plan.take(UnrollAndJam(role, count), f"runs {count} iterations side by side")
            )
        if steps.ok:
            sizes = [len(each.loop.body) for each in plan.nest.children(role)]
            plan.take(Carry((*role, sizes.index(max(sizes)))))
            return


def _is_sweep(loops: Sequence[For]) -> bool:
    """Whether a band has two loops, around plain statements."""
    return len(loops) == 2 and combined(loops[1].body).kinds <= {Allocate, Block, Define, If}


def _by_diagonals(plan: Plan, rows: LoopRole, slope: int) -> None:
    """The elements of a diagonal can share a vector, though it loads and stores lane by lane."""
    with plan.all_or_nothing() as steps:
        steps.ok = plan.take(Skew((*rows, 0), slope)) and plan.take(Interchange(rows))
