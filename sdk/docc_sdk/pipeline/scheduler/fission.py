"""Cutting a nest into as many nests as its dependences allow."""

from __future__ import annotations

from collections.abc import Callable

from docc.nest import LoopRole
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import Distribute, ExpandInPlace
from docc_sdk.transforms.editing import private_temporaries


def cut(plan: Plan, role: LoopRole) -> None:
    """Cut one loop between its statements. No temporary grows."""
    keep_in_place(plan, role)
    for position in reversed(range(1, len(plan.nest.site(role).loop.body))):
        plan.take(Distribute(role, position))


def keep_in_place(plan: Plan, role: LoopRole) -> None:
    for number in reversed(range(len(private_temporaries(plan.nest.site(role).loop)))):
        plan.take(ExpandInPlace(role, number))


def separate(
    plan: Plan, role: LoopRole, cut: Callable[[Plan, LoopRole], None] = cut
) -> list[LoopRole]:
    """Cut all the loops of a nest, and give the roles of the nests that take its place."""
    *parent, first = role
    before = len(plan.nest.children(role[:-1]))
    plan.bottom_up(cut, role)
    cut(plan, role)
    added = len(plan.nest.children(role[:-1])) - before
    return [(*parent, first + number) for number in range(added + 1)]
