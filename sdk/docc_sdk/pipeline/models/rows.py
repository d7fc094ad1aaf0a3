"""Sharing the rows of all batches among threads: a batch may well be shorter than the team."""

from __future__ import annotations

from attrs import evolve

from docc.analysis import Facts, combined, parallelism
from docc.ir import SDFG, Define, For, Map, Node, symbolic
from docc.session import Pass, Session
from docc.symbolic import ZERO, product, symbol
from docc_sdk.pipeline.models.flow import decoded
from docc_sdk.transforms.editing import Editor, band

#: A loop is long enough with this factor in its length, or when it is made of so many.
_LONG, _MOST_LOOPS = 32, 3


class MergeRows(Pass):
    """Merge each outermost map over threads with the independent loops directly inside it."""

    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        b = Editor.extending(sdfg)
        levels = {kind.name: kind.level for kind in session.provided("docc_schedule_kinds")}

        def merged(node: Node) -> Node:
            if not isinstance(node, Map) or [levels[s.kind] for s in node.schedules] != ["thread"]:
                return node
            loops = _mergeable(node, sdfg, session.options.strict)
            if len(loops) < 2:
                return node
            row, indices = b.fresh("row"), tuple((loop.variable, loop.stop) for loop in loops)
            places = decoded(symbol(row), indices).items()
            body = (*(Define(name, symbolic(value)) for name, value in places), *loops[-1].body)
            return evolve(node, variable=row, stop=product(n for _, n in indices), body=body)

        return b.finish(tuple(map(merged, sdfg.body)))


def _mergeable(outer: Map, sdfg: SDFG, strict: bool) -> list[For]:
    loops: list[For] = []
    entry = facts = Facts.on_entry(sdfg)
    factor = 1
    for loop in band(outer)[:_MOST_LOOPS]:
        is_plain = loop is outer or not isinstance(loop, Map)
        is_fixed = loop.start is ZERO and loop.stop.symbols <= set(sdfg.symbols)
        if factor >= _LONG or not (is_plain and is_fixed and combined(loop.body).has_loops):
            break
        found = parallelism(loop, facts, sdfg.containers, strict)
        if found.obstacle or found.reductions or not entry.proves(loop.stop >= 0):
            break
        loops.append(loop)
        facts = facts.inside(loop)
        factor *= loop.stop.constant if loop.stop.is_constant else 1
    return loops
