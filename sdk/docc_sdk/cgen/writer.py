"""The lower half of the emitter: lines, failures, declarations and buffers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from docc import missing
from docc.errors import CompileError
from docc.ir import SDFG, Bind, Container, DType, Node, View
from docc.ir.traversal import declared, walk
from docc.symbolic import ZERO, Cond
from docc_sdk.cgen.expressions import ExpressionPrinter
from docc_sdk.cgen.function import Function
from docc_sdk.cgen.ownership import Ownership, footprint
from docc_sdk.cgen.snippets import Snippets
from docc_sdk.cgen.spelling import c_type, string_literal

_SNIPPETS = Path(__file__).with_name("c")
#: The helpers for the operators of tasklets and of symbolic expressions.
OPERATORS = _SNIPPETS / "operators.c"
_STACK_ARRAY_BYTES = 16 << 10
_STACK_FRAME_BYTES = 64 << 10


class CWriter(ExpressionPrinter):
    """In the C text, ``docc_state`` is the thread's `docc_status`, and no user's name starts with
    ``docc``. Helpers of `snippets` are printed if the text mentions them.
    """

    def __init__(self, sdfg: SDFG) -> None:
        super().__init__(sdfg)
        self.snippets = Snippets([OPERATORS, _SNIPPETS / "runtime.c"])
        self.flags: dict[str, None] = {}
        self.libraries: dict[tuple[str, ...], None] = {}
        self.environment: dict[str, str] = {}
        #: Statements for every way out of the kernel.
        self.cleanups: dict[str, None] = {}

    def begin(self, sdfg: SDFG) -> None:
        super().begin(sdfg)
        self.ownership = Ownership(sdfg, self.containers)
        #: The arrays, made outside all loops, whose first use clears them.
        self.zeros: set[str] = set()
        self._symbols = {*sdfg.symbols, *map(declared, walk(sdfg.body))}
        self._symbols.update(getattr(node, "variable", None) for node in walk(sdfg.body))

    def require(
        self,
        *flags: str,
        link: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        """Ask for compiler flags, linker arguments, and variables to set while loading."""
        self.flags.update(dict.fromkeys(flags))
        self.libraries[tuple(link)] = None
        self.environment.update(environment or {})

    def line(self, text: str) -> None:
        self.function.line(text)

    @contextmanager
    def block(self, head: str = "", *conditions: Cond) -> Iterator[None]:
        """``head { ... }``, inside which the conditions hold."""
        known = len(self.conditions)
        self.conditions += conditions
        with self.function.block(head):
            yield
        del self.conditions[known:]

    def locate(self, node: Node) -> None:
        place = node.location
        if place and place.line > 0 and place[:2] != self.function.source_line:
            self.function.source_line = (place.file, place.line)
            self.line(f"#line {place.line} {string_literal(place.file)}")

    def fail(self, code: str, condition: str = "") -> None:
        """Leave the function with a status code, if the condition holds."""
        self.function.fails = self.function.exits = True
        leave = f"docc_code = {code}; goto docc_exit;"
        self.line(f"if ({condition}) {{ {leave} }}" if condition else leave)

    def check(self, call: str) -> None:
        """Make a call that gives a status code, and pass a failure on."""
        self.function.fails = self.function.exits = True
        self.line(f"if ((docc_code = {call})) goto docc_exit;")

    def declare(self, name: str) -> str:
        """The C name of a container or symbol that the current function declares."""
        self.function.declared.add(name)
        return self.names[name]

    def declaration(self, before: str, name: str, after: str) -> None:
        # `finish` takes off the name that follows the NUL.
        self.line(f"{before}{self.declare(name)}{after};\0{self.names[name]}")

    def variable(self, hint: str, dtype: DType, value: str) -> Container:
        """Declare a scalar that the SDFG does not have, for nodes that a plugin makes."""
        name = hint
        while name in self.containers or name in self._symbols:
            name += "_"
        container = self.containers[name] = Container(name, dtype)
        self.declaration(f"{c_type(dtype)} ", name, f" = {value}")
        return container

    def parameter(self, name: str, is_written: bool, is_restrict: bool) -> str:
        container = self.containers.get(name)
        if container is None:
            return f"int64_t {self.names[name]}"
        if container.kind == "scalar":
            return f"{c_type(container.dtype)} {self.names[name]}"
        pointer = f"{'const ' * (not is_written)}{c_type(container.dtype)} *"
        return f"{pointer}{'restrict ' * is_restrict}{self.names[name]}"

    def finish(self, function: Function, head: str, before: list[str], after: list[str]) -> str:
        """The text of a function."""
        function.lines = self.lines(function)
        return function.text(head, before, after)

    def lines(self, function: Function) -> list[str]:
        """Those of a function's body. What it declares and never reads is marked as such."""
        unread = {f"\0{self.names[name]}" for name in function.declared - self._read}
        lines = []
        for line in function.lines:
            text, mark, name = line.partition("\0")
            lines.append(f"{text} (void){name};" if mark + name in unread else text)
        return lines

    # Buffers. A slot of the function holds each reference, so that a failure can give all up.

    @contextmanager
    def scratch(self, dtype: DType, count: str) -> Iterator[str]:
        """The name of a pointer to `count` elements, which last to the end of the context."""
        name = self.local("scratch")
        size = f"(__int128){dtype.itemsize} * ({count})"
        kind, call = c_type(dtype), f"docc_allocate(docc_state, {self._at(name)}, {size}, 1)"
        self.line(f"{kind} *{name} = ({kind} *){call};")
        self.fail("DOCC_OUT_OF_MEMORY", f"!{name}")
        yield name
        self.release(name)

    def allocation(self, container: Container) -> None:
        name, kind = container.name, c_type(container.dtype)
        if container.storage != "host":
            raise CompileError(
                f"`{name}` is in {container.storage!r} storage, unknown to C targets",
                remedy=f"{missing.for_kind(container.storage)} Then choose its target.",
            )
        if container.kind == "scalar":
            self.declaration(f"{kind} ", name, " = 0")
            return
        if container.kind == "handle":
            self._slot(name)
            self.declaration(f"{kind} *", name, f" = ({kind} *)DOCC_UNBOUND")
            return
        before, count = footprint(container)
        size = count * container.dtype.itemsize
        if (
            size.is_constant
            and before is ZERO
            and size.constant <= _STACK_ARRAY_BYTES
            and self.function.stack_bytes + size.constant <= _STACK_FRAME_BYTES
            and name not in self.ownership.escaping
        ):
            self.function.stack_bytes += size.constant
            aligned = " __attribute__((aligned(64)))" * (size.constant >= 64)
            self.declaration(f"{kind} ", name, f"[{max(count.constant, 1)}]{aligned}")
            return
        in_loop = int(bool(self.function.loops))
        call = f"docc_allocate(docc_state, {self._at(name)}, {self.wide(size)}, {in_loop})"
        if name in self.zeros and not in_loop:
            call = f"docc_allocate_zeros(docc_state, {self._at(name)}, {self.wide(size)})"
        self.declaration(f"{kind} *", name, f" = ({kind} *){call}")
        self.fail("DOCC_OUT_OF_MEMORY", f"!{self.name(name)}")
        if before is not ZERO:
            self.line(f"{self.name(name)} += {self.integer(before)};")

    @contextmanager
    def unless_cleared(self, name: str) -> Iterator[None]:
        """Around the code that clears one of `zeros`."""
        if name not in self.function.slots:
            yield
            return
        size = footprint(self.containers[name])[1] * self.containers[name].dtype.itemsize
        with self.block(f"if ({self.wide(size)} < DOCC_CLEARED_BYTES)"):
            yield

    def view(self, node: View) -> None:
        dtype = self.containers[node.container].dtype
        address = self.pointer(node.base, node.offset, dtype)
        self.declaration(f"{c_type(dtype)} *", node.container, f" = {address}")
        if node.container in self.ownership.retaining:
            self._hold(node.container, node.base)

    def bind(self, node: Bind) -> None:
        address = self.pointer(node.source, node.offset, self.containers[node.handle].dtype)
        self.line(f"{self.name(node.handle, is_read=False)} = {address};")
        self._hold(node.handle, node.source)

    def release(self, name: str) -> None:
        note = f" /* {self.names[name]} */" if name in self.containers else ""
        self.line(f"docc_release(docc_state, {self._at(name)});{note}")

    def owner(self, name: str) -> str:
        """The ``docc_buffer *`` that keeps an array's memory."""
        holder = self.ownership.holder(name)
        if holder in self.sdfg.arguments:
            return f"DOCC_ARGUMENT({self.sdfg.arguments.index(holder)})"
        return f"docc_slots[{self._slot(holder)}]"

    def _slot(self, name: str) -> int:
        self.cleanups["docc_drop_spares(docc_state);"] = None
        self.function.fails = True  # It then takes the status, which holds the spare buffers.
        return self.function.slots.setdefault(name, len(self.function.slots))

    def _at(self, name: str) -> str:
        return f"&docc_slots[{self._slot(name)}]"

    def _hold(self, name: str, source: str) -> None:
        self.line(f"docc_hold(docc_state, {self._at(name)}, {self.owner(source)});")
