"""What a picture shows of an SDFG: boxes in boxes, with dataflow and notes innermost."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Literal, TypeAlias

from attrs import evolve, field, frozen

from docc.ir.containers import Container
from docc.ir.nodes import Allocate, Block, Body, Call, For, If, Library, Map, Node, View, While
from docc.ir.text import INDENT, format_container, lines
from docc.limits import deep_stack

if TYPE_CHECKING:
    from docc.ir.sdfg import SDFG

__all__ = ["Part", "abridged", "parts_of", "to_text"]

Kind: TypeAlias = Literal["function", "loop", "map", "branch", "notes", "call", "note", "flow"]

#: More assumptions or declarations in a row than this get a box, which can be folded.
_LOOSE_NOTES = 2


@frozen(eq=False)
class Part:
    """A box if it has `children`. The node of a flow is a block or a library node."""

    kind: Kind
    title: str = ""
    node: Node | None = None
    containers: Mapping[str, Container] = field(factory=dict, repr=False)
    children: tuple[Part, ...] = ()

    @property
    def text(self) -> str:
        """One line, without the schedules. It is made only for the parts that are shown."""
        if self.title or self.node is None:
            return self.title
        node = evolve(self.node, schedules=()) if isinstance(self.node, Map) else self.node
        return next(lines([node], self.containers, "")).removesuffix(":")

    @property
    def schedules(self) -> list[str]:
        return [
            " ".join([each.kind, *(f"{name}={value}" for name, value in each.attributes)])
            for each in (self.node.schedules if isinstance(self.node, Map) else ())
        ]

    @property
    def size(self) -> int:
        """How many parts it is, with all those inside it."""
        return 1 + sum(each.size for each in self.children)


def parts_of(sdfg: SDFG) -> tuple[Part, ...]:
    """A box for the program, and then one for each of its functions."""
    return tuple(map(_function, (sdfg, *sdfg.functions)))


def abridged(parts: tuple[Part, ...], limit: int | None) -> tuple[Part, ...]:
    """At most `limit` parts, from the outside in. A note stands for what a box then lacks."""
    if limit is None:
        return parts
    room, pending, kept = max(limit, 0), deque([parts]), dict[int, int]()
    while pending:
        siblings = pending.popleft()
        count = kept[id(siblings)] = min(len(siblings), room)
        room -= count
        pending += (each.children for each in siblings[:count] if each.kind != "notes")

    def cut(siblings: tuple[Part, ...]) -> tuple[Part, ...]:
        count = kept[id(siblings)]
        shown = [
            Part("note", each.title)
            if each.kind == "notes"
            else evolve(each, children=cut(each.children))
            for each in siblings[:count]
        ]
        if rest := sum(each.size for each in siblings[count:]):
            shown.append(Part("note", f"\N{HORIZONTAL ELLIPSIS} {rest:,} more"))
        return tuple(shown)

    return cut(parts)


@deep_stack("the SDFG")
def to_text(sdfg: SDFG, limit: int) -> str:
    """A line for each part, for where a picture cannot be shown."""
    return "\n".join(_lines(abridged(parts_of(sdfg), limit)))


def _lines(parts: Sequence[Part], indent: str = "") -> Iterator[str]:
    for part in parts:
        yield indent + " @".join([part.text, *part.schedules]) + ":" * bool(part.children)
        yield from _lines(part.children, indent + INDENT)


def _function(sdfg: SDFG) -> Part:
    def notes(texts: Iterator[str], what: str) -> list[Part]:
        return _together([Part("note", text) for text in texts], what)

    given = (name for name in sdfg.parameters if name in sdfg.containers)
    constants = sdfg.arguments[len(sdfg.parameters) :]
    children = (
        *notes((format_container(name, sdfg.containers) for name in given), "arguments"),
        *notes(
            (f"constant {format_container(n, sdfg.containers)}" for n in constants), "constants"
        ),
        *notes((f"assume {condition}" for condition in sdfg.assumptions), "assumptions"),
        *_body(sdfg.body, sdfg.containers),
    )
    title = f"{sdfg.name}({', '.join(sdfg.parameters)})"
    return Part("function", title, Node(location=sdfg.location), children=children)


def _body(body: Body, containers: Mapping[str, Container]) -> tuple[Part, ...]:
    found: list[Part] = []
    for declares, nodes in groupby(body, lambda node: isinstance(node, Allocate | View)):
        run = [part for node in nodes for part in _parts(node, containers)]
        found += _together(run, "declarations") if declares else run
    return tuple(found) or (Part("note", "pass"),)


def _parts(node: Node, containers: Mapping[str, Container]) -> Iterator[Part]:
    if isinstance(node, For | While):
        kind: Kind = "map" if isinstance(node, Map) else "loop"
        yield Part(kind, "", node, containers, _body(node.body, containers))
    elif isinstance(node, If):
        yield Part("branch", "", node, containers, _body(node.then, containers))
        if node.otherwise:
            yield Part("branch", "else", node, containers, _body(node.otherwise, containers))
    elif isinstance(node, Block | Library):
        yield Part("flow", "", node, containers)
    else:
        yield Part("call" if isinstance(node, Call) else "note", "", node, containers)


def _together(notes: list[Part], what: str) -> list[Part]:
    if len(notes) <= _LOOSE_NOTES:
        return notes
    return [Part("notes", f"{len(notes):,} {what}", children=tuple(notes))]
