"""The default scheduler for CPUs. All that it does is a recipe, which can be replayed."""

from __future__ import annotations

from attrs import field, frozen

from docc.choices import Choices
from docc.nest import Nest
from docc.session import Session
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.replay import Scheduler
from docc_sdk.pipeline.scheduler import (
    blocking,
    bodies,
    mapping,
    order,
    products,
    temporaries,
    triangles,
    variations,
    waves,
)
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import FixSizes, Reassociate

__all__ = ["Schedule"]


@frozen
class Schedule(Scheduler):
    """`thread` and `vector` name schedule kinds; None leaves that level alone."""

    thread: str | None = None
    vector: str | None = None
    machine: Machine = field(factory=Machine)

    def prepare(self, nest: Nest, session: Session) -> Nest:
        if (step := Reassociate()).check(nest):
            return nest
        session.steps.append(step.step)
        return step.apply(nest)

    def schedule(
        self, nest: Nest, session: Session, choices: Choices | None, before: int, after: int
    ) -> Nest:
        plan = Plan(nest, session, self.thread, self.vector, self.machine, choices, before, after)
        plan.is_tidy = not session.steps or session.steps[-1].transformation == "tidy"
        temporaries.trim(plan)
        plan.top_down(products.tile_product)
        plan.top_down(bodies.call_matmul)
        plan.top_down(triangles.tile_triangle)
        if choices is not None:
            plan.bottom_up(variations.cut)
        temporaries.order_and_fuse(plan, order.order, temporaries.fuse)
        if choices is not None:
            plan.top_down(variations.permute)
            plan.bottom_up(variations.tile)
            plan.bottom_up(variations.collapse)
        for visit in (bodies.unroll, bodies.split, bodies.version, bodies.isolate):
            plan.bottom_up(visit)
            plan.tidy()
        plan.bottom_up(order.push_updates)
        plan.bottom_up(bodies.defer_guards)
        plan.top_down(bodies.accumulate)
        plan.bottom_up(waves.tile_over_time)
        plan.bottom_up(waves.wavefront)
        if choices is not None:
            plan.bottom_up(variations.lines)
            plan.bottom_up(variations.prefetch)
        plan.bottom_up(blocking.jam)
        plan.tidy()
        for number in plan.numbers():
            if self.vector:
                plan.visit(mapping.vectorize, (number,))
            if self.thread:
                plan.visit(mapping.parallelize, (number,))
        plan.bottom_up(waves.side_by_side)
        for number in plan.numbers() if choices is not None else ():
            plan.take(FixSizes((number,)))
        session.steps += plan.steps
        return plan.nest
