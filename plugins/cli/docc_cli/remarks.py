"""The optimizer's remarks, completed for people: with amounts, and why loops are not mapped."""

from collections.abc import Iterable, Iterator, Mapping

import docc
from docc.analysis import combined, parallelism
from docc.ir import For, Map
from docc.ir.traversal import walk
from docc.limits import deep_stack
from docc.nest import Nest
from docc.session import Remark, Report

__all__ = ["explained", "schedule_levels"]

_SEQUENTIAL, _SCALAR = "stays sequential", "does not run in vectors"


def schedule_levels(compiler: docc.Compiler) -> dict[str, str]:
    """For each kind of schedule: device, thread or vector."""
    return {kind.name: kind.level for kind in compiler.provided("docc_schedule_kinds")}


@deep_stack("the SDFG")
def explained(
    report: Report, levels: Mapping[str, str], sizes: Mapping[str, int], *, strict: bool
) -> list[Remark]:
    """`sizes` are the values that an example gives to symbols."""
    verdicts = _verdicts(Nest(report.sdfg, strict), report.remarks, levels)
    return [_with_amount(each, sizes) for each in (*report.remarks, *verdicts)]


def _with_amount(remark: Remark, sizes: Mapping[str, int]) -> Remark:
    amount = remark.amount
    if amount is None or amount.is_constant or not amount.symbols <= sizes.keys():
        return remark
    return Remark(f"{remark.message} ({amount.evaluate(sizes):,} here)", remark.location)


def _verdicts(nest: Nest, said: Iterable[Remark], levels: Mapping[str, str]) -> Iterator[Remark]:
    """A remark for each loop outside threads, and for each innermost one outside vectors.

    Copies of a loop count as one.
    """

    def levels_of(loop: For) -> set[str | None]:
        return (
            {levels.get(each.kind) for each in loop.schedules} if isinstance(loop, Map) else set()
        )

    if any(levels_of(site.loop) & {None, "device"} for _, site in nest.loops()):
        return  # The scheduler for devices gives its own reasons.
    settled = {(r.location, v) for r in said for v in (_SEQUENTIAL, _SCALAR) if v in r.message}
    for node in walk(nest.sdfg.body):
        if isinstance(node, Map):
            for level, verdict in (("thread", _SEQUENTIAL), ("vector", _SCALAR)):
                if level in levels_of(node):
                    loops = (each for each in walk([node]) if isinstance(each, For))
                    settled.update((each.location, verdict) for each in loops)
    for _, site in nest.loops():
        loop = site.loop
        is_innermost = not combined(loop.body).has_loops
        for verdict in (_SEQUENTIAL, _SCALAR)[: 1 + is_innermost]:
            if (loop.location, verdict) in settled:
                continue
            settled.add((loop.location, verdict))
            reason = parallelism(loop, site.facts, nest.containers, nest.strict).obstacle
            if not reason and verdict == _SCALAR and combined(loop.body).may_raise:
                reason = "it has a check that could not be proved"
            if not reason:
                level = "threads" if verdict == _SEQUENTIAL else "vectors"
                reason = f"it is parallel, but no step gives it {level}"
            yield Remark(f"loop `{loop.variable}` {verdict}: {reason}", loop.location)
