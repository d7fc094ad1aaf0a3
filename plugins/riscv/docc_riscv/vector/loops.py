"""A map as a strip-mined loop. Where lanes take different ways, masks follow them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from docc.analysis import combined, effects
from docc.analysis.facts import entry_conditions
from docc.ir import (
    Allocate,
    Block,
    Body,
    Break,
    Continue,
    Define,
    DType,
    For,
    Guard,
    If,
    Map,
    Memlet,
    Node,
    Op,
    Reduction,
    Scalar,
    Symbolic,
    While,
    cast,
    const,
    op,
    symbolic,
)
from docc.symbolic import symbol
from docc_riscv.vector.intrinsics import Intrinsics
from docc_riscv.vector.lanes import StripLanes
from docc_riscv.vector.terms import Vector, where
from docc_riscv.vector.values import Values, stored
from docc_sdk.cgen import CEmitter, Span, c_type, neutral_value, polling
from docc_sdk.cgen.emitter import GUARD_VALUES
from docc_sdk.cgen.lanes import parts

__all__ = ["StripPrinter"]

#: The registers in a group of the widest type, which leaves 16 groups.
_GROUP = 2
#: For how many iterations a strip pays fuel, and the work of one whose own depends on the lane.
_USUAL_LANES, _FLAT_CHARGE = 8, 256


class StripPrinter:
    """A reduction has a partial result in each lane, which a short strip leaves undisturbed.

    A failed check cuts the strip short before its lane. The others go on, since one of them may
    fail at a later statement, and so be the first iteration to fail.
    """

    def __init__(self, emitter: CEmitter, loop: Map, lanes: StripLanes) -> None:
        self._emitter, self._loop, self._lanes = emitter, loop, lanes
        self._widest = DType(f"int{self._widest_bits()}")
        contracts = not emitter.session.options.strict
        self._rvv = Intrinsics(emitter, self._widest.bits // _GROUP, contracts=contracts)
        self._values = Values(emitter, lanes, self._rvv)
        #: The mask under which each scalar was declared. Its other lanes never matter.
        self._homes: dict[str, Vector | None] = {}
        #: The masks since the start of the innermost loop that lanes may leave. The first is that
        #: of the lanes that are still in it.
        self._masks: list[Vector] = []

    def emit(self, span: Span) -> None:
        emitter, loop, inside = self._emitter, self._loop, combined(self._loop.body)
        shape = f"e{self._widest.bits}{self._rvv.group(self._widest)}"
        index = emitter.declare(loop.variable)
        reductions = [each for each in loop.reductions if each.container in self._lanes.varying]
        with emitter.block():
            emitter.line(f"size_t docc_vl = __riscv_vsetvlmax_{shape}();")
            for each in reductions:
                dtype = emitter.containers[each.container].dtype
                self._declare(
                    each.container, cast(neutral_value(each.operator, dtype), stored(dtype))
                )
            head = f"int64_t {index} = {span.start}; {index} < {span.stop}"
            with emitter.block(
                f"for ({head}; {index} += (int64_t)docc_vl)", *entry_conditions(loop)
            ):
                emitter.line(f"docc_vl = __riscv_vsetvl_{shape}((size_t)({span.stop}) - {index});")
                if inside.has_loops:
                    self._pay_for(loop)
                if inside.may_raise:
                    emitter.line("int docc_failed = 0;")
                self._body(loop.body)
                if inside.may_raise:
                    emitter.fail("docc_failed", "docc_failed")
            for each in reductions:
                emitter.line(f"docc_vl = __riscv_vsetvlmax_{shape}();")
                self._combine(each)

    def _widest_bits(self) -> int:
        """At least 16, so that a group of 8 registers holds any type that comes up on the way."""
        lanes, bits = self._lanes, [16]
        for part in parts(self._loop.body):
            if isinstance(part, Memlet) and lanes.is_varying_leaf(part):
                bits.append(64 if lanes.step(part) is None else part.dtype.bits)
            elif isinstance(part, Symbolic) and lanes.is_varying_leaf(part):
                bits.append(64)
            elif getattr(part, "name", "") == "cast" and lanes.differs(part):
                bits.append(part.dtype.bits)
        return max(bits)

    def _pay_for(self, loop: For | While) -> None:
        if not self._lanes.varies(polling.charge(loop.body)):
            self._emitter.pay_for(loop, _USUAL_LANES)
        elif polling.is_long(loop):
            self._emitter.spend(str(_FLAT_CHARGE))

    def _body(self, body: Body) -> None:
        for index, node in enumerate(body):
            self._emitter.locate(node)
            self._statement(node)
            rest, mask = body[index + 1 :], self._rvv.mask
            if rest and mask and (effects(node).jumps or effects(node).may_raise):
                self._if_any(mask, rest)
                return

    def _if_any(self, mask: Vector, body: Body) -> None:
        """An element that all lanes read need not exist unless one of them is on."""
        with self._emitter.block(f"if (__riscv_vfirst({mask.text}, docc_vl) >= 0)"):
            self._body(body)

    def _statement(self, node: Node) -> None:
        emitter, value = self._emitter, self._values.value
        match node:
            case Block() if self._lanes.is_update(node):
                self._update(node)
            case Block():
                self._assign(node.target, value(node.value))
            case Allocate():
                self._declare(node.container, const(0, emitter.containers[node.container].dtype))
                self._homes[node.container] = self._rvv.mask
            case Define() if node.symbol in self._lanes.varying:
                is_flag = node.symbol in self._lanes.flags
                self._declare(
                    node.symbol, value(node.value if is_flag else cast(node.value, DType.INT64))
                )
            case Guard():
                self._guard(node)
            case If():
                self._branch(node)
            case For() | While():
                self._inner_loop(node)
            case Break() | Continue():
                leaving = self._masks[-1].text
                for mask in self._masks[isinstance(node, Continue) :]:
                    emitter.line(f"{mask.text} = __riscv_vmandn({mask.text}, {leaving}, docc_vl);")
            case _:
                emitter.statement(node)

    def _declare(self, name: str, value: Scalar) -> None:
        rvv, variable = self._rvv, self._emitter.names.fresh(f"{name}_lanes")
        text = f"{rvv.type(value.dtype)} {variable} = {rvv.vector(value)};"
        inside = combined(self._loop.body)
        is_read = name in inside.reads or name in inside.symbols
        self._emitter.line(text if is_read else f"{text} (void){variable};")
        self._values.variables[name] = Vector(variable, value.dtype)

    def _within(self, test: Scalar) -> Scalar:
        """The lanes that are on, and pass a test."""
        rvv = self._rvv
        return rvv.value(rvv.mask & test if rvv.mask else test)

    @contextmanager
    def _under(self, lanes: Scalar) -> Iterator[Vector]:
        rvv, mask = self._rvv, Vector(self._emitter.local("on"), DType.BOOL)
        self._emitter.line(f"{rvv.type(DType.BOOL)} {mask.text} = {rvv.vector(lanes)};")
        outer, rvv.mask = rvv.mask, mask
        self._masks.append(mask)
        yield mask
        self._masks.pop()
        rvv.mask = outer

    def _branch(self, node: If) -> None:
        emitter = self._emitter
        if not self._lanes.varies(node.condition):
            with emitter.block(f"if ({emitter.condition(node.condition)})", node.condition):
                self._body(node.then)
            if node.otherwise:
                with emitter.block("else", ~node.condition):
                    self._body(node.otherwise)
            return
        test = self._values.value(symbolic(node.condition))
        for body, lanes in ((node.then, test), (node.otherwise, ~test)):
            if body:
                with self._under(self._within(lanes)) as mask:
                    self._if_any(mask, body)

    def _inner_loop(self, node: For | While) -> None:
        emitter, rvv = self._emitter, self._rvv
        known = entry_conditions(node)
        if not self._lanes.diverges(node):
            with emitter.block(self._head(node), *known):
                if rvv.mask and effects(node).may_raise:
                    emitter.line(f"if (__riscv_vfirst({rvv.mask.text}, docc_vl) < 0) break;")
                self._pay_for(node)
                self._body(node.body)
            return
        outer, self._masks = self._masks, []
        start = rvv.mask or const(True, DType.BOOL)
        with self._under(start) as staying, emitter.block(self._head(node)):
            if isinstance(node, For) and self._is_ragged(node):
                index, stop = symbolic(symbol(node.variable)), symbolic(node.stop)
                inside = self._within(self._values.value(op("lt", index, stop)))
                emitter.line(f"{staying.text} = {rvv.vector(inside)};")
            emitter.line(f"if (__riscv_vfirst({staying.text}, docc_vl) < 0) break;")
            self._pay_for(node)
            with self._under(staying):
                self._body(node.body)
        self._masks = outer

    def _is_ragged(self, node: For) -> bool:
        return self._lanes.varies(node.start) or self._lanes.varies(node.stop)

    def _head(self, node: For | While) -> str:
        """The head of a loop. It tests for the end only if that is the same in all lanes."""
        emitter = self._emitter
        if isinstance(node, While):
            return "for (;;)"
        if node.variable in self._lanes.varying:
            self._declare(node.variable, self._values.value(symbolic(node.start)))
            index = self._values.variables[node.variable].text
            return f"for (;; {index} = __riscv_vadd({index}, (int64_t)1, docc_vl))"
        index = emitter.declare(node.variable)
        test = "" if self._is_ragged(node) else f"{index} < {emitter.integer(node.stop)}"
        return f"for (int64_t {index} = {emitter.integer(node.start)}; {test}; ++{index})"

    def _guard(self, node: Guard) -> None:
        emitter, rvv, values = self._emitter, self._rvv, self._values
        emitter.guards.append(node)
        failed, lane = self._within(values.exactly(~node.condition)), emitter.local("lane")
        emitter.line(f"const long {lane} = __riscv_vfirst({rvv.vector(failed)}, docc_vl);")
        with emitter.block(f"if (__builtin_expect({lane} >= 0, 0))"):
            for index, each in enumerate(node.values[:GUARD_VALUES]):
                shown = rvv.element(values.value(symbolic(each)), lane)
                emitter.line(f"docc_state->values[{index}] = {shown};")
            emitter.line(f"docc_failed = {len(emitter.guards)} /* {node.error} */;")
            emitter.line(f"docc_vl = (size_t){lane};")
            emitter.fail("docc_failed", "!docc_vl")

    def _assign(self, target: Memlet, value: Scalar) -> None:
        rvv, name, mask = self._rvv, target.container, self._rvv.mask
        variable = self._values.variables.get(name)
        if variable is None:
            self._values.store(target, rvv.vector(rvv.value(cast(value, stored(value.dtype)))))
        elif name in self._homes:
            if mask and mask is not self._homes[name]:
                value = rvv.value(where(mask, value, variable))
            self._emitter.line(f"{variable.text} = {rvv.vector(value)};")
        else:
            old, new = variable.text, rvv.vector(rvv.value(cast(value, variable.dtype)))
            change = (
                f"vmerge_tu({old}, {old}, {new}, {mask.text}" if mask else f"vmv_v_tu({old}, {new}"
            )
            self._emitter.line(f"{old} = __riscv_{change}, docc_vl);")

    def _update(self, node: Block) -> None:
        """The lanes take turns, since several may update the same element."""
        emitter, rvv, dtype = self._emitter, self._rvv, node.target.dtype
        assert isinstance(node.value, Op)
        amounts = self._values.value(node.value.args[1])
        base, places = self._values.indexed(node.target)
        with rvv.each_lane(rvv.mask) as lane:
            emitter.line(f"{c_type(dtype)} *docc_at = {base} + {rvv.element(places, lane)};")
            value = emitter.apply(node.value.name, dtype, "(*docc_at)", rvv.element(amounts, lane))
            emitter.line(f"*docc_at = {value};")

    def _combine(self, reduction: Reduction) -> None:
        emitter, rvv, name = self._emitter, self._rvv, reduction.container
        partials, dtype = self._values.variables[name], emitter.containers[name].dtype
        if reduction.operator == "add" and dtype.is_float:
            zero = f"__riscv_vfmv_s_f_f{dtype.bits}m1(-0.0, 1)"
            total = f"__riscv_vfredusum({partials.text}, {zero}, docc_vl)"
        else:
            total = partials.text
            with emitter.block("while (docc_vl /= 2)"):
                upper = rvv.call("vslidedown", partials.dtype, total, "docc_vl")
                both = op(reduction.operator, cast(partials, dtype), cast(upper, dtype))
                emitter.line(f"{total} = {rvv.vector(rvv.value(cast(both, partials.dtype)))};")
        whole = emitter.name(name)
        value = emitter.apply(reduction.operator, dtype, whole, rvv.first(total, dtype))
        emitter.line(f"{whole} = {value};")
