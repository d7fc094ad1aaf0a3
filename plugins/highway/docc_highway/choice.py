"""Which loops get the schedule ``highway.simd``."""

from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import combined
from docc.ir import SDFG, Break, Const, For, Map, Memlet, Op, Scalar, Schedule
from docc.ir.operators import OPERATORS
from docc.ir.traversal import walk
from docc.nest import LoopRole, Nest, Refusal, Site
from docc.session import Pass, Session
from docc_highway.headers import what_is_missing
from docc_highway.values import MATH
from docc_sdk.cgen.expressions import ExpressionPrinter
from docc_sdk.cgen.lanes import Lanes, parts
from docc_sdk.transforms.editing import Refused
from docc_sdk.transforms.mapping import MappingStep, as_map

__all__ = ["DEFAULT", "KIND", "UseHighway", "VectorizeExplicitly"]

KIND, DEFAULT = "highway.simd", "host.simd"

_FEW_TRIPS = 8
#: In additions: the cost of an operator that calls a function, and the least work in a repeated
#: step that pays for the masks.
_CALL, _LEAST_WORK = 16, 10


@frozen
class VectorizeExplicitly(MappingStep):
    """Run a loop in Highway's vectors, in place of the C compiler's if it had those.

    Unlike for `Vectorize`, the body may hold checks, and loops that end early.
    """

    name = "highway.vectorize"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop = as_map(nest, site, getattr(site.loop, "schedules", ()))
        if _has(loop, KIND):
            raise Refused(f"loop `{loop.variable}` already runs in Highway's vectors")
        if _has(loop, DEFAULT):
            schedules = [evolve(s, kind=KIND) if s.kind == DEFAULT else s for s in loop.schedules]
        elif reason := Lanes(loop, ExpressionPrinter(nest.sdfg)).obstacle():
            raise Refused(reason)
        else:
            schedules = [*loop.schedules, Schedule(KIND)]
        return nest.replace(site, [evolve(loop, schedules=tuple(schedules))])


@frozen
class UseHighway(Pass):
    """After the default scheduler: take the loops where Highway gains, or else `everywhere`."""

    everywhere: bool
    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        if not self.everywhere and (
            session.options.strict or Break not in combined(sdfg.body).kinds
        ):
            return sdfg
        return self._visit(Nest(sdfg, session.options.strict), (), session).sdfg

    def _visit(self, nest: Nest, parent: LoopRole, session: Session) -> Nest:
        for number in range(len(nest.children(parent))):
            role = (*parent, number)
            loop = nest.site(role).loop
            if not (_has(loop, DEFAULT) or _has(loop, KIND)):
                nest = self._visit(nest, role, session)
                loop = nest.site(role).loop
            step = VectorizeExplicitly(role)
            if self._wants(loop, nest) and not isinstance(changed := step.attempt(nest), Refusal):
                nest = changed
                session.steps.append(step.step)
                session.remark(f"loop `{loop.variable}` is given to Highway", loop.location)
        return nest

    def _wants(self, loop: For, nest: Nest) -> bool:
        trips = loop.stop - loop.start
        if trips.is_constant and trips.constant < _FEW_TRIPS:
            return False
        if _has(loop, DEFAULT):
            return self.everywhere
        inside = combined(loop.body)
        if Map in inside.kinds:
            return False
        if self.everywhere:
            return Break in inside.kinds or (inside.may_raise and not inside.has_loops)
        return Break in inside.kinds and _iterates(loop, nest) and not what_is_missing()


def _iterates(loop: For, nest: Nest) -> bool:
    """Whether each iteration repeats some float arithmetic until a test ends it.

    C compilers leave such code scalar. On loops that they vectorize, Highway is no faster.
    """
    if combined(loop.body).jumps:
        return False
    lanes = Lanes(loop, ExpressionPrinter(nest.sdfg))
    inner = combined(loop.body).declares
    for part in parts(loop.body):
        if isinstance(part, Memlet) and any(each.symbols & inner for each in part.subscripts):
            return False
        if isinstance(part, Op) and not _has_vector_form(part):
            return False
    repeated = (parts((node,)) for node in walk(loop.body) if lanes.diverges(node))
    return not lanes.obstacle() and any(_float_work(each) >= _LEAST_WORK for each in repeated)


def _has_vector_form(value: Op) -> bool:
    if OPERATORS[value.name].cost < _CALL or value.name in MATH:
        return True
    return value.name == "pow" and isinstance(value.args[1], Const) and value.args[1].value == 2


def _float_work(values: list[Scalar]) -> int:
    floats = (each for each in values if isinstance(each, Op) and each.args[-1].dtype.is_float)
    return sum(OPERATORS[each.name].cost for each in floats)


def _has(loop: For, kind: str) -> bool:
    return isinstance(loop, Map) and any(each.kind == kind for each in loop.schedules)
