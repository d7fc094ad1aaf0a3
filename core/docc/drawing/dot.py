"""An SDFG in Graphviz's language: a cluster for each box, and a node for each vertex."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from typing import TYPE_CHECKING

from docc.drawing.flows import Access, flow_of
from docc.drawing.lettering import clipped, printable
from docc.drawing.parts import Part, abridged, parts_of
from docc.limits import deep_stack

if TYPE_CHECKING:
    from docc.ir.sdfg import SDFG

__all__ = ["to_dot"]

_FONT = 'fontname="monospace", fontsize=10'
_LONGEST = 110
#: The fill and the line of each kind of box.
_COLOURS = {
    "function": ("#ffffff", "#afb8c1"),
    "notes": ("#ffffff", "#d8dee4"),
    "loop": ("#f6f8fa", "#8c959f"),
    "map": ("#effbf2", "#3fa35c"),
    "branch": ("#fffbeb", "#c69026"),
}
_NODES = {
    "array": 'shape=ellipse, fillcolor="#ddf0ff"',
    "scalar": 'shape=ellipse, fillcolor="#ddf0ff", style="filled,dashed"',
    "tasklet": 'shape=octagon, fillcolor="#ffffff"',
    "library": 'shape=note, fillcolor="#f6eeff"',
    "call": 'shape=box, fillcolor="#f6eeff"',
    "note": 'shape=plain, style="", fontcolor="#59636e"',
}


@deep_stack("the SDFG")
def to_dot(sdfg: SDFG, *, limit: int | None = None) -> str:
    """The text for `dot`. With `limit`, only so many nodes, the outer first."""
    writer = _Writer()
    for part in abridged(parts_of(sdfg), limit):
        writer.sequence([part], [], "  ")
    settings = [
        f"  graph [{_FONT}, labeljust=l, newrank=true, ranksep=0.2];",
        f"  node [{_FONT}, style=filled, height=0.3];",
        f"  edge [{_FONT}, arrowsize=0.7];",
    ]
    head = f"digraph {_quoted(clipped(sdfg.name, _LONGEST))} {{"
    return "\n".join([head, *settings, *writer.lines, *writer.order, "}\n"])


class _Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        #: Unseen edges that keep the program's order. In a cluster, they would draw nodes into it.
        self.order: list[str] = []
        self._numbers = count(1)

    def sequence(self, parts: Sequence[Part], before: list[str], indent: str) -> list[str]:
        """Write parts below the nodes `before`, and give their own lowest nodes."""
        for part in parts:
            if part.children:
                fill, line = _COLOURS[part.kind]
                title = _quoted(*(clipped(each, _LONGEST) for each in (part.text, *part.schedules)))
                self.lines += [
                    f"{indent}subgraph cluster_{next(self._numbers)} {{",
                    f'{indent}  graph [label={title}, style="rounded,filled", '
                    f'fillcolor="{fill}", color="{line}"];',
                ]
                before = self.sequence(part.children, before, indent + "  ")
                self.lines.append(f"{indent}}}")
                continue
            if part.kind == "flow":
                first, last = self._flow(part, indent)
            else:
                first = last = [self._node(part.kind, indent, clipped(part.text, _LONGEST))]
            self.order += (f"  {a} -> {b} [style=invis];" for a in before[:1] for b in first)
            before = last
        return before

    def _flow(self, part: Part, indent: str) -> tuple[list[str], list[str]]:
        flow = flow_of(part)
        operation = self._node("library" if flow.is_library else "tasklet", indent, *flow.code)
        sources = [self._access(each, operation, indent, is_read=True) for each in flow.reads]
        sinks = [self._access(each, operation, indent, is_read=False) for each in flow.writes]
        return sources or [operation], sinks or [operation]

    def _access(self, access: Access, operation: str, indent: str, *, is_read: bool) -> str:
        kind = "scalar" if access.is_scalar else "array"
        name = self._node(kind, indent, clipped(access.name, _LONGEST))
        ends = f"{name} -> {operation}" if is_read else f"{operation} -> {name}"
        for memlet in access.memlets:
            text = clipped(" ".join(memlet).strip(), _LONGEST)
            self.lines.append(f"{indent}{ends} [label={_quoted(text)}];")
        return name

    def _node(self, kind: str, indent: str, *label: str) -> str:
        name = f"n{next(self._numbers)}"
        self.lines.append(f"{indent}{name} [label={_quoted(*label)}, {_NODES[kind]}];")
        return name


def _quoted(*lines: str) -> str:
    """Graphviz reads escapes and HTML's entities in any label."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines) + '"'
