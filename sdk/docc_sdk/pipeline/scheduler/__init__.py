"""The default scheduler for CPUs. All that it does is a recipe, which can be replayed."""

from __future__ import annotations

from attrs import field, frozen

from docc.builder import used_containers
from docc.ir import SDFG
from docc.nest import Nest
from docc.session import Pass, Session
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.scheduler import (
    blocking,
    bodies,
    mapping,
    order,
    products,
    temporaries,
    triangles,
    waves,
)
from docc_sdk.pipeline.scheduler.plan import Plan
from docc_sdk.transforms import Reassociate

__all__ = ["Schedule"]

#: Fusion makes nests perfect, and their new order lets more of them fuse.
_ROUNDS = 3


@frozen
class Schedule(Pass):
    """`thread` and `vector` name schedule kinds; None leaves that level alone."""

    thread: str | None = None
    vector: str | None = None
    machine: Machine = field(factory=Machine)

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        plan = Plan(
            Nest(sdfg, session.options.strict), session, self.thread, self.vector, self.machine
        )
        plan.take_everywhere(Reassociate())
        plan.top_down(temporaries.privatize)
        plan.top_down(temporaries.inline)
        plan.top_down(temporaries.stage)
        plan.top_down(products.tile_product)
        plan.top_down(bodies.call_matmul)
        plan.top_down(triangles.tile_triangle)
        for _ in range(_ROUNDS):
            plan.top_down(order.order)
            plan.top_down(temporaries.fuse)
            if not plan.tidy():
                break
            plan.top_down(temporaries.inline)
        for visit in (bodies.unroll, bodies.split, bodies.version, bodies.isolate):
            plan.bottom_up(visit)
            plan.tidy()
        plan.bottom_up(order.push_updates)
        plan.bottom_up(bodies.defer_guards)
        plan.top_down(bodies.accumulate)
        plan.bottom_up(waves.tile_over_time)
        plan.bottom_up(waves.wavefront)
        plan.bottom_up(blocking.jam)
        plan.tidy()
        for number in range(len(plan.nest.children())):
            if self.vector:
                mapping.vectorize(plan, (number,))
            if self.thread:
                mapping.parallelize(plan, (number,))
        session.steps += plan.steps
        return used_containers(plan.nest.sdfg)
