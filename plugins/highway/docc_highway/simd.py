"""Maps as explicit vector code."""

from __future__ import annotations

from attrs import evolve

from docc.analysis import combined, work
from docc.errors import CompileError
from docc.ir import Block, DType, Map, Schedule
from docc.ir.traversal import walk
from docc.session import Pass
from docc_highway.choice import DEFAULT, KIND, UseHighway
from docc_highway.headers import UNIT
from docc_highway.statements import BodyPrinter
from docc_highway.values import ALL, VectorPrinter
from docc_sdk.cgen import CEmitter, CSchedule, Span, neutral, scalar_reductions
from docc_sdk.cgen.lanes import Lanes

__all__ = ["Simd"]

#: A body of more additions than this keeps the processor busy with fewer vectors.
_HEAVY = 24


class Simd(CSchedule):
    """``highway.simd``: run neighbouring iterations in the lanes of Highway's vectors.

    Options:
        vectors: how many vectors run side by side, from 1 to 8. By default there are enough to
            hide the latency of a reduction or an inner loop.

    The map becomes a C++ function. The widest type in it decides the number of lanes, and the
    last iterations run under a mask. So do branches, and inner loops that lanes leave at
    different times. A map that `Lanes.obstacle` objects to is printed as ``host.simd``.
    """

    name = KIND
    level = "vector"

    def automatic_passes(self) -> list[Pass]:
        return [UseHighway(everywhere=False)]

    def emit(self, emitter: CEmitter, loop: Map, span: Span) -> None:
        with scalar_reductions(emitter, loop) as loop:
            lanes = Lanes(loop, emitter)
            if reason := lanes.obstacle():
                message = f"loop `{loop.variable}` is left to the C compiler: {reason}"
                emitter.session.remark(message, loop.location)
                loop = evolve(loop, schedules=(Schedule(DEFAULT, loop.schedules[0].attributes),))
                default = emitter.schedule(loop)
                assert default is not None
                default.emit(emitter, loop, span)
                return
            bounds = ["int64_t docc_from", "int64_t docc_to"]
            callee = emitter.outline(loop, lambda: _print(emitter, loop, lanes), bounds, unit=UNIT)
            emitter.call(callee, span.start, span.stop)


def _vectors(loop: Map) -> int:
    chosen = dict(loop.schedules[0].attributes).get("vectors")
    if chosen is not None:
        if not isinstance(chosen, int) or not 1 <= chosen <= 8:
            message = f"the vectors of {KIND} are a number from 1 to 8, not {chosen!r}"
            raise CompileError(message, loop.location)
        return chosen
    cost = sum(work([node]).constant for node in walk(loop.body) if isinstance(node, Block))
    waits = bool(loop.reductions) or combined(loop.body).has_loops
    return (4 if waits else 2) >> (cost > _HEAVY)


def _print(emitter: CEmitter, loop: Map, lanes: Lanes) -> None:
    """The body of the map's function."""
    printer, count = VectorPrinter(emitter, lanes), _vectors(loop)
    index = emitter.declare(loop.variable)
    emitter.line("using docc_v = docc_simd::Lanes<{}>;")
    place = len(emitter.function.lines) - 1
    emitter.line(f"int64_t {index} = docc_from;")
    for each in loop.reductions:
        dtype = emitter.containers[each.container].dtype
        start = printer.broadcast(neutral(emitter, each.operator, dtype), dtype)
        for copy in range(count):
            emitter.line(f"auto {printer.name(each.container, copy)} = {start};")
    for masks in ([ALL] * count, ["docc_rest"]):
        is_whole = masks[0] == ALL
        step = f"{count} * docc_v::N" if is_whole else "docc_v::N"
        test = f"docc_to - {index} >= {step}" if is_whole else f"{index} < docc_to"
        with emitter.block(f"for (; {test}; {index} += {step})"):
            if not is_whole:
                rest = f"docc_v::first(docc_to - {index})"
                emitter.line(f"[[maybe_unused]] const auto docc_rest = {rest};")
            body = BodyPrinter(printer, masks, set())
            if combined(loop.body).has_loops:
                body.pay_for(loop)
            body.body(loop.body)
    for each in loop.reductions:
        _combine(printer, each.container, each.operator, count)
    emitter.function.lines[place] = emitter.function.lines[place].format(printer.widest)


def _combine(printer: VectorPrinter, name: str, operator: str, count: int) -> None:
    emitter = printer.emitter
    dtype, vector = emitter.containers[name].dtype, printer.name(name, 0)
    for copy in range(1, count):
        vector = printer.apply(operator, dtype, vector, printer.name(name, copy))
    if dtype is DType.BOOL:
        vector = f"docc_v::number<uint8_t>({vector})"
    total, partials = emitter.name(name), printer.constant("partials", f"docc_v::lanes({vector})")
    value = emitter.apply(operator, dtype, total, "docc_partial")
    emitter.line(f"for (const auto docc_partial : {partials}.at) {total} = {value};")
