"""A C function while it is being written."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from attrs import define, field, frozen

_INDENT = "    "


@frozen
class Span:
    """The iterations of a loop to run, as C expressions that bind like a sum or tighter."""

    start: str
    stop: str


@define(eq=False)
class Function:
    """The lines of a function's body, and what they need around them."""

    lines: list[str] = field(factory=list)
    depth: int = 1
    #: The names of the SDFG that the lines declare, and those that they mention.
    declared: set[str] = field(factory=set)
    mentioned: dict[str, None] = field(factory=dict)
    #: The arrays that are `restrict` parameters.
    restricted: frozenset[str] = frozenset()
    #: For each open loop, the label that a break goes to, or "" for C's own `break`.
    loops: list[str] = field(factory=list)
    #: The slot of each container that holds a reference to a buffer.
    slots: dict[str, int] = field(factory=dict)
    stack_bytes: int = 0
    #: Whether it jumps to ``docc_exit``, may give a code other than 0, and spends fuel.
    exits: bool = False
    fails: bool = False
    polls: bool = False
    #: Whether it has an innermost loop of the program.
    iterates: bool = False
    source_line: tuple[str, int] | None = None

    def line(self, text: str) -> None:
        self.lines.append(text if text.startswith("#line") else _INDENT * self.depth + text)

    @contextmanager
    def block(self, head: str = "") -> Iterator[None]:
        """``head { ... }``. A head that starts with ``else`` joins the block before it."""
        if head.startswith("else"):
            self.lines[-1] += f" {head} {{"
        else:
            self.line(f"{head} {{".lstrip())
        self.depth += 1
        yield
        self.depth -= 1
        self.line("}")

    def text(self, head: str, before: list[str], after: list[str]) -> str:
        """The definition, with statements for its start and for every way out of it."""
        before, after = list(before), list(after)
        if self.slots:
            count = len(self.slots)
            before.append(f"docc_buffer *docc_slots[{count}] = {{0}};")
            after.insert(0, f"docc_release_all(docc_state, docc_slots, {count});")
        if self.polls:
            before.append("int64_t docc_fuel = docc_state->fuel;")
            after.append("docc_state->fuel = docc_fuel;")
        if self.fails:
            before.append("int docc_code = DOCC_OK;")
        after.append("return docc_code;" if self.fails else "return DOCC_OK;")
        lines = [
            f"{head} {{",
            *(_INDENT + line for line in before),
            *self.lines,
            *["docc_exit:"] * self.exits,
            *(_INDENT + line for line in after),
            "}\n",
        ]
        return "\n".join(lines)


@frozen
class Outlined:
    """A static function that was cut out of another."""

    name: str
    #: The C text to pass for each container or symbol. A `written` scalar goes by address.
    arguments: Mapping[str, str]
    written: frozenset[str]
    fails: bool
    polls: bool

    def call(self, *first: str, status: str, given: Mapping[str, str] | None = None) -> str:
        """A call, with other arguments `given` for some names."""
        rest = {**self.arguments, **(given or {})}
        passed = [*first, *(rest[name] for name in self.arguments), *[status] * self.fails]
        return f"{self.name}({', '.join(passed)})"


def signature(head: str, parameters: list[str]) -> str:
    """``head(parameters)``, over several lines if it is long."""
    lines = [f"{head}("]
    for index, parameter in enumerate(parameters or ["void"]):
        if len(lines[-1]) + len(parameter) > 96:
            lines.append(_INDENT * 2 + parameter + ",")
        else:
            lines[-1] += " " * bool(index) + parameter + ","
    return "\n".join(lines)[:-1] + ")"
