"""The loops that run in strips although the default scheduler leaves them scalar."""

from __future__ import annotations

from attrs import frozen

from docc.analysis import combined
from docc.ir import SDFG, Break, For, Map, Schedule
from docc.nest import LoopRole, Nest, Refusal, Site
from docc.session import Pass, Session
from docc_riscv.emitter import Strips
from docc_riscv.vector.lanes import StripLanes
from docc_sdk.cgen.expressions import ExpressionPrinter
from docc_sdk.transforms.editing import Refused
from docc_sdk.transforms.mapping import MappingStep, as_map

__all__ = ["UseStrips", "VectorizeInStrips"]

_FEW_TRIPS = 8


@frozen
class VectorizeInStrips(MappingStep):
    """Like `Vectorize`, but the body may hold checks, and loops that end early."""

    name = "riscv.vectorize"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop = site.loop
        if _is_in_strips(loop):
            raise Refused(f"loop `{loop.variable}` already runs in vectors")
        mapped = as_map(nest, site, (*getattr(loop, "schedules", ()), Schedule(Strips.name)))
        if reason := StripLanes(mapped, ExpressionPrinter(nest.sdfg)).obstacle():
            raise Refused(reason)
        return nest.replace(site, [mapped])


@frozen
class UseStrips(Pass):
    """After the default scheduler: take flat loops with checks, and those around early exits."""

    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        if session.options.recipe is not None:
            return sdfg
        return self._visit(Nest(sdfg, session.options.strict), (), session).sdfg

    def _visit(self, nest: Nest, parent: LoopRole, session: Session) -> Nest:
        for number, site in enumerate(nest.children(parent)):
            role, inside = (*parent, number), combined(site.loop.body)
            if _is_in_strips(site.loop) or not (inside.may_raise or Break in inside.kinds):
                continue
            nest = self._visit(nest, role, session)
            loop, step = nest.site(role).loop, VectorizeInStrips(role)
            if _gains(loop) and not isinstance(changed := step.attempt(nest), Refusal):
                nest = changed
                session.steps.append(step.step)
                said = f"loop `{loop.variable}` does not run in vectors"
                session.remarks[:] = [r for r in session.remarks if not r.message.startswith(said)]
                session.remark(f"loop `{loop.variable}` runs in vectors, with masks", loop.location)
        return nest


def _is_in_strips(loop: For) -> bool:
    return isinstance(loop, Map) and any(each.kind == Strips.name for each in loop.schedules)


def _gains(loop: For) -> bool:
    trips, inside = loop.stop - loop.start, combined(loop.body)
    if Map in inside.kinds or (trips.is_constant and trips.constant < _FEW_TRIPS):
        return False
    return Break in inside.kinds or not inside.has_loops
