"""Statements and functions as C."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext

from attrs import evolve

from docc import missing
from docc.analysis import combined, effects
from docc.analysis.facts import entry_conditions
from docc.errors import CompileError
from docc.ir import (
    SDFG,
    Allocate,
    ArrayResult,
    Bind,
    Block,
    Body,
    Break,
    Call,
    Container,
    Continue,
    Define,
    DType,
    For,
    Guard,
    If,
    Library,
    Map,
    Node,
    Return,
    ScalarResult,
    View,
    While,
    cast,
)
from docc.ir.traversal import declared, walk
from docc.session import Session
from docc.symbolic import Expr
from docc_sdk.cgen import polling
from docc_sdk.cgen.extensions import CImplementation, CSchedule
from docc_sdk.cgen.function import Function, Outlined, Span, signature
from docc_sdk.cgen.ownership import is_dense
from docc_sdk.cgen.spelling import c_type
from docc_sdk.cgen.units import HIDDEN, CxxUnit
from docc_sdk.cgen.writer import CWriter
from docc_sdk.cgen.zeros import zero_fills

#: How many of a guard's values the status holds.
GUARD_VALUES = 16

#: How many iterations of a long innermost loop run between two payments of fuel.
_FOR_STRETCH, _WHILE_STRETCH = 1 << 16, 1 << 10


class CEmitter(CWriter):
    """Prints the body of one SDFG. A dialect overrides the methods for what it spells otherwise."""

    #: Whether long loops look out for interrupts.
    is_interruptible = True

    def __init__(self, sdfg: SDFG, session: Session) -> None:
        super().__init__(sdfg)
        self.session = session
        self.kernel_name = self.names.fresh(sdfg.name, external=True)
        #: Finished static functions, each before its callers.
        self.functions: list[str] = []
        #: By their index, the heads of those that may as well be in another translation unit.
        self.separable: dict[int, str] = {}
        #: What the header declares beside the kernel.
        self.exports: list[str] = []
        #: The functions of each C++ file.
        self.units: dict[CxxUnit, list[str]] = {}
        #: The guards, from number 1, and the returns with results, from site 0.
        self.guards: list[Guard] = []
        self.returns: list[Return] = []
        #: To be called where ``docc_threads`` and ``docc_fork`` are used. A target that has threads
        #: sets it to a function that replaces these helpers, which otherwise run serially.
        self.provide_threads: Callable[[CEmitter], None] = lambda emitter: None
        self._long_loops = False
        #: The arrays whose last use is the branch that is being printed, outside all loops.
        self._ending: frozenset[str] = frozenset()
        self._labels: set[str] = set()
        #: The C name of each of the SDFG's functions that has been printed.
        self._printed: dict[str, str] = {}

    # What schedule kinds and library implementations use.

    @contextmanager
    def sharing_fuel(self, callee: Outlined) -> Iterator[None]:
        """Around calls of a function that may spend the fuel in the status."""
        if callee.polls:
            self.function.polls = True
            self.line("docc_state->fuel = docc_fuel;")
        yield
        if callee.polls:
            self.line("docc_fuel = docc_state->fuel;")

    def call(self, callee: Outlined, *first: str, given: Mapping[str, str] | None = None) -> None:
        text = callee.call(*first, status="docc_state", given=given)
        with self.sharing_fuel(callee):
            if callee.fails:
                self.check(text)
            else:
                self.line(f"{text};")

    def outline(
        self,
        loop: For | While,
        write: Callable[[], None],
        first: Sequence[str] = (),
        attributes: str = "inline",
        unit: CxxUnit | None = None,
    ) -> Outlined:
        """Make a function of what `write` prints for a loop that has no `Bind` or `Return`.

        After the `first` parameters it takes what it mentions, arrays as `restrict` if they can be.
        With a `unit`, the function goes to that C++ file, and can call no other outlined function.
        """
        written, restricted = self.ownership.parameters((loop,))
        outer, self.function = self.function, Function(restricted=restricted)
        self.locate(loop)
        with self.block() if unit else nullcontext():  # In C++ no jump may pass a declaration.
            write()
        outer.source_line = None
        inner, self.function = self.function, outer
        taken = [name for name in inner.mentioned if name not in inner.declared]
        taken.sort(key=lambda name: (name not in self.containers, name))
        parameters, before, after = list(first), [], []
        arguments, updates = {}, set()
        for name in taken:
            spelled = arguments[name] = self.name(name)
            container = self.containers.get(name)
            if container and container.kind == "scalar" and name in effects(loop).writes:
                kind = c_type(container.dtype)
                updates.add(name)
                arguments[name] = f"&{spelled}"
                parameters.append(f"{kind} *docc_at_{spelled}")
                before.append(f"{kind} {spelled} = *docc_at_{spelled};")
                after.append(f"*docc_at_{spelled} = {spelled};")
            else:
                parameters.append(self.parameter(name, name in written, name in restricted))
        parameters += ["docc_status *docc_state"] * inner.fails
        name = self.local(f"{self.kernel_name}_loop")
        head = signature(f"{HIDDEN if unit else f'static {attributes}'} int {name}", parameters)
        text = self.finish(inner, head, before, after)
        if unit:
            self.units.setdefault(unit, []).append(text)
        elif attributes == "__attribute__((noinline))":
            self.separable[len(self.functions)] = head
        self.functions.append(f"{head};\n" if unit else text)
        return Outlined(name, arguments, written | updates, inner.fails, inner.polls)

    def span(self, loop: For) -> Span:
        """All the iterations of a loop."""
        return Span(self.integer(loop.start), self.integer(loop.stop))

    def iterate(self, loop: For, span: Span) -> None:
        """Print some iterations of a loop, under all the schedules that it has."""
        schedule = self.schedule(loop)
        is_innermost = not combined(loop.body).has_loops
        if schedule and schedule.level != "vector":
            assert isinstance(loop, Map)
            schedule.emit(self, loop, span)
        elif is_innermost and self.is_interruptible and polling.is_long(loop):
            start, stop, done = self.local("from"), self.local("to"), self.local("done")
            head = f"for (int64_t {start} = {span.start}, {stop}; {start} < {span.stop}; "
            with self.block(f"{head}{start} = {stop})"):
                self.line(f"{stop} = docc_stretch({start}, {span.stop}, {_FOR_STRETCH});")
                self._run(loop, Span(start, stop), done)
                self.spend(f"({stop} - {start}) * {self._work(polling.charge(loop.body))}")
            self._label(done)
        else:
            self._run(loop, span, "")

    def plain_loop(self, loop: For, span: Span, done: str = "") -> None:
        """A C loop. A break goes to the label `done`, if there is one."""
        index = self.declare(loop.variable)
        with self.block(f"for (int64_t {index} = {span.start}; {index} < {span.stop}; ++{index})"):
            self.iteration(loop, done)

    def iteration(self, loop: For | While, done: str = "") -> None:
        """The body of a loop, whose variable has been declared."""
        known = len(self.conditions)
        self.conditions += entry_conditions(loop)
        pays = combined(loop.body).has_loops and polling.is_long(loop)
        around, self._long_loops = self._long_loops, pays
        self.function.loops.append(done)
        if pays:
            self.pay_for(loop)
        self.body(loop.body)
        self.function.loops.pop()
        self._long_loops = around
        del self.conditions[known:]

    def pay_for(self, loop: For | While, iterations: int = 1) -> None:
        """At the start of a loop's body: look out for an interrupt, if the loop can run long."""
        if polling.is_long(loop):
            self.spend(self._work(polling.charge(loop.body) * iterations))

    def schedule(self, loop: For) -> CSchedule | None:
        """The kind of a loop's first schedule."""
        if not isinstance(loop, Map) or not loop.schedules:
            return None
        name = loop.schedules[0].kind
        for kind in self.session.provided("docc_schedule_kinds"):
            if kind.name == name and isinstance(kind, CSchedule):
                return kind
        message = f"no installed plugin prints the schedule {name!r} as C"
        remedy = f"{missing.for_kind(name)} It may also need its own target."
        raise CompileError(message, loop.location, remedy)

    def spend(self, amount: str) -> None:
        """Count some work, in additions, and now and then look out for an interrupt."""
        if self.is_interruptible:
            self.function.polls = True
            self.fail("DOCC_INTERRUPTED", f"docc_spend(&docc_fuel, {amount}, docc_state)")

    def may_copy(self, array: Container) -> bool:
        """Whether a thread may work on a copy of an array, which is then merged into all of it."""
        return is_dense(array)

    # Statements.

    def program(self) -> None:
        """Print the body of the kernel."""
        self.body(self.sdfg.body)

    def body(self, body: Body) -> None:
        """Print nodes, and give up each reference to a buffer after its last use."""
        in_loop, ending = bool(self.function.loops), self._ending
        own = {name for name in map(declared, body) if name in self.containers} | ending
        fills = {} if in_loop else zero_fills(body, self.ownership.holder)
        self.zeros.update(fills.values())
        idle, last_use = self.ownership.idle_handles(body) if in_loop else {}, {}
        for index, node in enumerate(body) if own else ():
            for name in effects(node).containers | effects(node).declares:
                last_use[self.ownership.holder(name)] = index
        for index, node in enumerate(body):
            known = set(self.function.slots)
            self.locate(node)
            is_branch = isinstance(node, If) and not in_loop
            last = (name for name in known & own if is_branch and last_use.get(name) == index)
            self._ending = frozenset(filter(self._is_allocation, last))
            with self.unless_cleared(fills[index]) if index in fills else nullcontext():
                self.statement(node)
            self._ending = ending
            for name in idle.get(index, ()):
                self.release(name)
            for name in self.function.slots:
                if name in own:
                    is_reused = in_loop and self._is_allocation(name)
                    is_over = last_use.get(name) == index and not is_reused
                else:
                    is_over = name not in known and not in_loop and isinstance(node, For | While)
                    is_over = is_over and name in self.containers
                if is_over and not isinstance(node, Return):
                    self.release(name)
                    if name in ending:  # The branch's results have their buffers, still untouched.
                        self.line("docc_drop_spares(docc_state);")

    def statement(self, node: Node) -> None:
        match node:
            case Block():
                self.assignment(node)
            case Define():
                self.declaration("const int64_t ", node.symbol, f" = {self.scalar(node.value)}")
            case Guard():
                self.guard(node)
            case Allocate():
                self.allocation(self.containers[node.container])
            case View():
                self.view(node)
            case Bind():
                self.bind(node)
            case For() | While():
                self.loop(node)
            case If():
                self.branch(node)
            case Break():
                done = self.function.loops[-1]
                self._labels.add(done)
                self.line(f"goto {done};" if done else "break;")
            case Continue():
                self.line("continue;")
            case Return():
                self.result(node)
            case Library():
                self.library(node)
            case Call():
                self.invocation(node)
            case _:
                raise CompileError(f"cannot print {type(node).__name__} as C", node.location)

    def assignment(self, node: Block) -> None:
        if node.target != node.value:
            self.line(f"{self.element(node.target, is_read=False)} = {self.scalar(node.value)};")

    def guard(self, node: Guard) -> None:
        self.guards.append(node)
        with self.block(f"if (__builtin_expect({self.condition(~node.condition, exact=True)}, 0))"):
            for index, value in enumerate(node.values[:GUARD_VALUES]):
                shown = self.integer(value) if value.name else f"(int64_t)({self.wide(value)})"
                self.line(f"docc_state->values[{index}] = {shown};")
            self.fail(f"{len(self.guards)} /* {node.error} */")
        self.conditions.append(node.condition)

    def branch(self, node: If) -> None:
        heads = (f"if ({self.condition(node.condition)})", "else")
        for index, body in enumerate((node.then, node.otherwise)[: 1 + bool(node.otherwise)]):
            with self.block(heads[index], *entry_conditions(node, index)):
                if self._long_loops and combined(body).has_loops:
                    self.spend(self._work(polling.charge(body)))
                self.body(body)

    def loop(self, node: For | While) -> None:
        if self._gains_by_outlining(node):
            # A call costs a nest little, and C compilers take far longer over one large function.
            is_large = any(_is_open(each) for each in walk(node.body)) and _is_open(node)
            attributes = "__attribute__((noinline))" if is_large else "inline"
            self.call(self.outline(node, lambda: self.loop_in_place(node), attributes=attributes))
        else:
            self.loop_in_place(node)

    def result(self, node: Return) -> None:
        if node.results or node.layout != "None":
            site = len(self.returns)
            node = evolve(node, results=tuple(map(_returnable, node.results)))
            self.returns.append(node)
            self.line(f"docc_result->site = {site};")
            for index, item in enumerate(node.results):
                field = f"docc_result->site{site}.value{index}"
                if not isinstance(item, ArrayResult):
                    self.line(f"{field} = {self.scalar(item.value)};")
                    continue
                self.line(f"{field}.data = {self.pointer(item.container, item.offset)};")
                self.line(f"{field}.memory = docc_share({self.owner(item.container)});")
                for part, values in (("shape", item.shape), ("strides", item.strides)):
                    for axis, value in enumerate(values):
                        self.line(f"{field}.{part}[{axis}] = {self.integer(value)};")
        self.function.exits = True
        self.line("goto docc_exit;")

    def library(self, node: Library) -> None:
        for each in self.session.implementations():
            is_suitable = isinstance(each, CImplementation) and each.kind == node.kind
            if is_suitable and each.accepts(node, self.sdfg, self.session):
                each.emit(self, node)
                return
        raise CompileError(f"no implementation prints this {node.kind!r} node as C", node.location)

    def invocation(self, node: Call) -> None:
        if node.function not in self._printed:
            inner = copy.copy(self)
            inner.begin(next(each for each in self.sdfg.functions if each.name == node.function))
            self._printed[node.function] = inner.subroutine()
        operands = [*map(self.name, node.arrays), *map(self.integer, node.integers), "docc_state"]
        self.check(f"{self._printed[node.function]}({', '.join(operands)})")

    def subroutine(self) -> str:
        """Print the SDFG as a static function, and give its name."""
        written, restricted = self.ownership.parameters(self.sdfg.body)
        self.function = Function(restricted=restricted, fails=True)
        self.program()
        taken = [self.parameter(n, n in written, n in restricted) for n in self.sdfg.arguments]
        name = self.local(f"{self.kernel_name}_part")
        head = f"static __attribute__((noinline)) int {name}"
        head = signature(head, [*taken, "docc_status *docc_state"])
        self.separable[len(self.functions)] = head
        self.functions.append(self.finish(self.function, head, [], []))
        return name

    def loop_in_place(self, node: For | While) -> None:
        """Print a loop in the current function."""
        if isinstance(node, For):
            self.iterate(node, self.span(node))
        elif combined(node.body).has_loops:
            with self.block("for (;;)"):
                self.iteration(node)
        else:
            self.function.iterates = True
            count, done = self.local("count"), self.local("done")
            with self.block("for (;;)"):
                with self.block(f"for (int {count} = {_WHILE_STRETCH}; {count}; --{count})"):
                    self.iteration(node, done)
                self.spend(str(polling.charge(node.body).constant * _WHILE_STRETCH))
            self._label(done)

    def _run(self, loop: For, span: Span, done: str) -> None:
        self.function.iterates |= not combined(loop.body).has_loops
        schedule = self.schedule(loop)
        if schedule and isinstance(loop, Map):
            schedule.emit(self, loop, span)
        else:
            self.plain_loop(loop, span, done)

    def _gains_by_outlining(self, loop: For | While) -> bool:
        """Whether a function of its own would tell the C compiler of more distinct arrays."""
        inside = effects(loop)
        if not inside.kinds.isdisjoint((Bind, Return, Library)):
            return False
        for node in walk([loop]):
            if (schedule := isinstance(node, For) and self.schedule(node)) and (
                schedule.level != "vector"
            ):
                return False
            if isinstance(node, Allocate) and self.containers[node.container].kind != "scalar":
                return False
        written, restricted = self.ownership.parameters((loop,))
        arrays = sum(self.containers[name].kind != "scalar" for name in inside.containers)
        return bool(written) and arrays > 1 and not restricted <= self.function.restricted

    def _label(self, label: str) -> None:
        if label in self._labels:
            self.line(f"{label}:;")

    def _work(self, amount: Expr) -> str:
        if amount.is_constant:
            return str(min(amount.constant, 2**30))
        return f"docc_work({self.estimate(amount)})"

    def _is_allocation(self, name: str) -> bool:
        return self.containers[name].kind == "array" and name not in self.ownership.retaining


def _is_open(node: Node) -> bool:
    """Whether a node is a loop whose count is not a constant."""
    if isinstance(node, For):
        return not (node.stop - node.start).is_constant
    return isinstance(node, While)


def _returnable(item: ScalarResult | ArrayResult) -> ScalarResult | ArrayResult:
    """Neither C nor NumPy has bfloat16, so such a number is returned as a float32."""
    if isinstance(item, ScalarResult) and item.value.dtype is DType.BFLOAT16:
        return evolve(item, value=cast(item.value, DType.FLOAT32))
    return item
