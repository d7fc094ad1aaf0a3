"""The body of a map in Highway's vectors. Where lanes take different ways, masks follow them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from attrs import define, field

from docc.analysis import combined, effects, work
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
    Memlet,
    Node,
    While,
    symbolic,
)
from docc.symbolic import symbol
from docc_highway.values import ALL, VectorPrinter
from docc_sdk.cgen.emitter import GUARD_VALUES
from docc_sdk.cgen.lanes import parts
from docc_sdk.cgen.polling import charge, is_long

__all__ = ["BodyPrinter"]

#: Code of up to this many additions runs with all lanes off, to save a branch.
_CHEAP = 12
#: The work that counts for an iteration whose own depends on the lanes.
_FLAT_CHARGE = 256


@define
class _Scope:
    """Code under one mask for each vector."""

    masks: Sequence[str]
    #: The scalars whose values do not matter in the lanes that are off.
    own: set[str] = field(factory=set)
    #: For the body of a loop, the masks of the lanes that have not left it.
    staying: Sequence[str] = ()


class BodyPrinter:
    """Prints each statement once for each of the `masks`; `own` is as in `_Scope`."""

    def __init__(self, printer: VectorPrinter, masks: Sequence[str], own: set[str]) -> None:
        self._printer, self._emitter, self._lanes = printer, printer.emitter, printer.lanes
        self._scopes = [_Scope(masks, own)]

    @property
    def _masks(self) -> Sequence[str]:
        return self._scopes[-1].masks

    def body(self, body: Body) -> None:
        for index, node in enumerate(body):
            self._emitter.locate(node)
            if isinstance(node, For | While) and self._lanes.diverges(node):
                self._divergent_loop(node, _dead_after(body, index))
            else:
                self._statement(node)
            if effects(node).jumps and body[index + 1 :]:
                self._if_any(body[index + 1 :])
                return

    def pay_for(self, loop: For | While) -> None:
        """At the start of a loop's body: look out for an interrupt."""
        if not self._lanes.varies(charge(loop.body)):
            self._emitter.pay_for(loop, 4 * len(self._masks))
        elif is_long(loop):
            self._emitter.spend(str(_FLAT_CHARGE))

    def _statement(self, node: Node) -> None:
        printer, emitter = self._printer, self._emitter
        match node:
            case Block():
                self._assign(node)
            case Allocate():
                zero = printer.broadcast("0", emitter.containers[node.container].dtype)
                self._declare(node.container, [zero] * len(self._masks))
                self._scopes[-1].own.add(node.container)
            case Define() if node.symbol in self._lanes.varying:
                values = [printer.value(node.value, *each) for each in enumerate(self._masks)]
                self._declare(node.symbol, values)
            case Define():
                emitter.statement(node)
            case Guard():
                self._guard(node)
            case If():
                self._branch(node)
            case For():
                with emitter.block(self._head(node)):
                    self.pay_for(node)
                    self.body(node.body)
            case _:
                self._jump(isinstance(node, Break))

    def _declare(self, name: str, values: Sequence[str]) -> None:
        for copy, value in enumerate(values):
            self._emitter.line(f"[[maybe_unused]] auto {self._printer.name(name, copy)} = {value};")

    def _assign(self, node: Block) -> None:
        printer, name = self._printer, node.target.container
        values = [printer.value(node.value, *each) for each in enumerate(self._masks)]
        if name not in self._lanes.varying and len(values) > 1:
            values = [printer.constant("value", value) for value in values]
        for copy, (on, value) in enumerate(zip(self._masks, values, strict=True)):
            if name not in self._lanes.varying:
                self._emitter.line(f"{printer.store(node.target, value, copy, on)};")
                continue
            variable = printer.name(name, copy)
            if on != ALL and name not in self._scopes[-1].own:
                value = f"docc_v::select({on}, {value}, {variable})"
            self._emitter.line(f"{variable} = {value};")

    def _guard(self, node: Guard) -> None:
        printer, emitter = self._printer, self._emitter
        emitter.guards.append(node)
        for copy, on in enumerate(self._masks):
            test = printer.value(symbolic(~node.condition), copy, on)
            failed = printer.constant("failed", f"docc_v::both({on}, {test})")
            with emitter.block(f"if (__builtin_expect(docc_v::any({failed}), 0))"):
                lane = f"at[__builtin_ctzll(docc_v::bits({failed}))]"
                for index, value in enumerate(node.values[:GUARD_VALUES]):
                    shown = printer.value(symbolic(value), copy, on)
                    emitter.line(f"docc_state->values[{index}] = docc_v::lanes({shown}).{lane};")
                emitter.fail(f"{len(emitter.guards)} /* {node.error} */")

    def _branch(self, node: If) -> None:
        emitter, printer = self._emitter, self._printer
        if not self._lanes.varies(node.condition):
            with emitter.block(f"if ({emitter.condition(node.condition)})"):
                self.body(node.then)
            if node.otherwise:
                with emitter.block("else"):
                    self.body(node.otherwise)
            return
        tests = [
            printer.constant("test", printer.value(symbolic(node.condition), *each))
            for each in enumerate(self._masks)
        ]
        for body, form in ((node.then, "{}"), (node.otherwise, "hn::Not({})")):
            if body:
                pairs = zip(self._masks, map(form.format, tests), strict=True)
                with self._under([f"docc_v::both({on}, {test})" for on, test in pairs]):
                    self._if_any(body)

    def _divergent_loop(self, node: For | While, dead: set[str]) -> None:
        emitter, printer, lanes = self._emitter, self._printer, self._lanes
        is_ragged = isinstance(node, For) and (lanes.varies(node.start) or lanes.varies(node.stop))
        staying = self._new_masks([on.replace(ALL, "docc_v::truth(true)") for on in self._masks])
        head = self._head(node) if isinstance(node, For) else "for (;;)"
        with emitter.block(head):
            for copy, mask in enumerate(staying) if is_ragged else ():
                assert isinstance(node, For)
                index = printer.value(symbolic(symbol(node.variable)), copy, mask)
                stop = printer.value(symbolic(node.stop), copy, mask)
                emitter.line(f"{mask} = hn::And({mask}, docc_v::lt({index}, {stop}));")
            emitter.line(f"if (!{_any(staying)}) break;")
            self.pay_for(node)
            with self._under(staying, staying):
                if Continue not in combined(node.body).jumps:  # A lane that is off has left.
                    self._scopes[-1].own |= dead
                self.body(node.body)

    def _head(self, node: For) -> str:
        """The head of a loop. It tests for the end only if that is the same in all lanes."""
        emitter, printer, lanes = self._emitter, self._printer, self._lanes
        if node.variable in lanes.varying:
            start, one = symbolic(node.start), printer.broadcast("1", DType.INT64)
            self._declare(node.variable, [printer.value(start, *m) for m in enumerate(self._masks)])
            names = (printer.name(node.variable, copy) for copy in range(len(self._masks)))
            return f"for (;; {', '.join(f'{name} = hn::Add({name}, {one})' for name in names)})"
        index = emitter.declare(node.variable)
        test = "" if lanes.varies(node.stop) else f"{index} < {emitter.integer(node.stop)}"
        return f"for (int64_t {index} = {emitter.integer(node.start)}; {test}; ++{index})"

    def _jump(self, is_break: bool) -> None:
        """Turn the lanes off in all scopes up to the loop's."""
        depth = max(index for index, scope in enumerate(self._scopes) if scope.staying)
        affected = [self._scopes[depth].staying] * is_break
        affected += (scope.masks for scope in self._scopes[depth:])
        for masks in affected:
            for mask, leaving in zip(masks, self._masks, strict=True):
                self._emitter.line(f"{mask} = hn::AndNot({leaving}, {mask});")

    def _new_masks(self, values: Sequence[str]) -> list[str]:
        names = [self._emitter.local("on") for _ in values]
        for name, value in zip(names, values, strict=True):
            self._emitter.line(f"[[maybe_unused]] docc_v::Mask {name} = {value};")
        return names

    @contextmanager
    def _under(self, masks: Sequence[str], staying: Sequence[str] = ()) -> Iterator[None]:
        self._scopes.append(_Scope(self._new_masks(masks), staying=staying))
        yield
        self._scopes.pop()

    def _if_any(self, body: Body) -> None:
        """Code that needs a lane: an element that all lanes read need not exist otherwise."""
        is_free = not combined(body).has_loops and work(body).constant <= _CHEAP
        is_free = is_free and not any(
            isinstance(part, Memlet)
            and self._lanes.containers[part.container].kind != "scalar"
            and not self._lanes.is_varying_leaf(part)
            for part in parts(body)
        )
        with self._emitter.block("" if is_free else f"if ({_any(self._masks)})"):
            self.body(body)


def _dead_after(body: Body, index: int) -> set[str]:
    """The scalars of a body that nothing reads after one of its nodes."""
    own = {node.container for node in body[:index] if isinstance(node, Allocate)}
    return own - combined(body[index + 1 :]).reads


def _any(masks: Sequence[str]) -> str:
    return f"docc_v::any({reduce('hn::Or({}, {})'.format, masks)})"
