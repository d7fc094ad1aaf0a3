"""Steps that clear the way for vectors in the innermost loops."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from docc.analysis import combined, effects
from docc.ir import For, Library
from docc.ir.traversal import walk
from docc.nest import LoopRole, Refusal
from docc_sdk.pipeline.scheduler import options
from docc_sdk.pipeline.scheduler.contractions import is_long
from docc_sdk.pipeline.scheduler.costs import body_cost, depth, is_short
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import (
    Accumulate,
    CallMatmul,
    DeferGuards,
    Isolate,
    Split,
    Tile,
    Unroll,
    Version,
)
from docc_sdk.transforms.call_matmul import STRIP_ROWS, TOO_LARGE
from docc_sdk.transforms.editing import band, trips

#: The most additions that unrolling, or a copy of a loop, may add to the code.
_GROWTH = 200


def unroll(plan: Plan, role: LoopRole) -> None:
    loop = plan.nest.site(role).loop
    if is_short(loop) and not combined(loop.body).has_loops:
        if body_cost(loop.body) * trips(loop).constant <= _GROWTH:
            plan.take(Unroll(role))


def version(plan: Plan, role: LoopRole) -> None:
    loop = plan.nest.site(role).loop
    if depth(loop.body) == 0 and body_cost(loop.body) <= _GROWTH:
        plan.take(Version(role), "has a second version without checks")


def split(plan: Plan, role: LoopRole) -> None:
    site = plan.nest.site(role)
    if depth(site.loop.body) == 0 and body_cost(site.loop.body) <= _GROWTH:
        plan.take(Split(role), "is cut where its conditions change")


def isolate(plan: Plan, role: LoopRole) -> None:
    """Where only the pivot's own row or column keeps a loop sequential."""
    site = plan.nest.site(role)
    if depth(site.loop.body) > 1 or body_cost(site.loop.body) > _GROWTH // 8 or is_short(site.loop):
        return
    with plan.all_or_nothing() as steps:
        if plan.take(Isolate(role)) and not plan.is_parallel(site):
            parts = plan.nest.children(role[:-1])[role[-1] :][:3]
            steps.ok = all(map(plan.is_parallel, parts))
    if steps.ok:
        plan.say(site, "is cut around the iteration that writes what the others read")


def defer_guards(plan: Plan, role: LoopRole) -> None:
    site = plan.nest.site(role)
    if effects(site.loop).may_raise and depth(site.loop.body) == 0 and plan.is_parallel(site):
        plan.take(DeferGuards(role), "raises its errors after its last iteration")


def accumulate(plan: Plan, role: LoopRole) -> None:
    if depth(plan.nest.site(role).loop.body) <= 3:
        plan.take(Accumulate(role))


def call_matmul(plan: Plan, role: LoopRole) -> None:
    """Where the target has a faster product than loops."""
    if not plan.nest.find(role):
        return
    result = CallMatmul(role).attempt(plan.nest)
    if isinstance(result, Refusal) and result.reason != TOO_LARGE:
        return
    site = plan.nest.site(role)
    loops = [plan.nest.site(role[:level]).loop for level in range(1, len(role) + 1)]
    bounds = {name for loop in (*loops, *band(site.loop)) for name in trips(loop).symbols}
    # In strips of rows, the product stays small and covers little more than a triangle.
    for level, loop in enumerate(loops[:-1], 1):
        if (
            _is_dense(loops[level - 1 :])
            if isinstance(result, Refusal)
            else loop.variable in bounds
        ):
            with plan.all_or_nothing() as steps:
                inside = (*role[:level], 0, *role[level:])
                steps.ok = plan.take(Tile(role[:level], STRIP_ROWS)) and _call(plan, inside)
            if steps.ok:
                plan.say(site, "is a matrix product, in strips")
                return
    if _call(plan, role):
        plan.say(site, "is a matrix product")


def _is_dense(loops: Sequence[For]) -> bool:
    """Whether the last loop is long, and runs in every iteration of the others."""
    return is_long(loops[-1]) and all(
        inner in outer.body and not combined(outer.body).jumps for outer, inner in pairwise(loops)
    )


def _call(plan: Plan, role: LoopRole) -> bool:
    offers = plan.session.implementations()
    with plan.all_or_nothing() as steps:
        steps.ok = plan.take(CallMatmul(role)) and all(
            any(
                o.kind == call.kind and o.accepts(call, plan.nest.sdfg, plan.session)
                for o in offers
            )
            for call in walk(node for node in plan.nest.sdfg.body if Library in effects(node).kinds)
            if isinstance(call, Library)
        )
        steps.ok = steps.ok and plan.choose(options.LIBRARY) != options.NEVER
    return bool(steps.ok)
