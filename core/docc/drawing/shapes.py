"""A dataflow graph as SVG shapes: what is read, the operation, and what is written, in a row."""

from __future__ import annotations

import math
from collections.abc import Sequence

from attrs import frozen

from docc.drawing.flows import Access, flow_of
from docc.drawing.lettering import clipped, columns, markup
from docc.drawing.parts import Part

__all__ = ["Shape", "flow_shape", "label", "text_width"]

#: In pixels, for a font of 11.
_CHARACTER, _BASELINE = 6.65, 4
_ROW, _PILL, _LINE = 17, 20, 14
_BEND, _ARROW, _CORNER, _PAD = 10, 7, 6, 7
_LONGEST_NAME, _LONGEST_SUBSCRIPTS = 18, 30


@frozen
class Shape:
    """SVG elements whose corner is at (0, 0)."""

    elements: str
    width: int
    height: int


def text_width(text: str) -> int:
    return math.ceil(columns(text) * _CHARACTER)


def label(text: str, most: int, x: int, y: int, style: str = "") -> str:
    """Text whose left middle is at (x, y). If it is cut short, its tooltip has the rest."""
    tooltip = f"<title>{markup(clipped(text))}</title>" * (len(text) > most)
    kind = f' class="{style}"' * bool(style)
    return f'<text x="{x}" y="{y + _BASELINE}"{kind}>{markup(clipped(text, most))}{tooltip}</text>'


def flow_shape(part: Part) -> Shape:
    flow = flow_of(part)
    reads, writes = _Side(flow.reads, is_read=True), _Side(flow.writes, is_read=False)
    ports = max((text_width(name) for each in flow.reads for name, _ in each.memlets), default=0)
    inner = ports + max(map(text_width, flow.code)) + 2 * _PAD
    height = max(reads.height, writes.height, _LINE * len(flow.code) + 8) + 2
    left = reads.width + 1
    right, bottom, c = left + inner, height - 1, _CORNER
    if flow.is_library:
        outline = f"M{left} 1H{right - c}l{c} {c}V{bottom}H{left}zM{right - c} 1v{c}h{c}"
    else:
        outline = (
            f"M{left + c} 1H{right - c}l{c} {c}V{bottom - c}l-{c} {c}H{left + c}l-{c} -{c}V{1 + c}z"
        )
    top = (height - _LINE * (len(flow.code) - 1)) // 2
    elements = [
        f'<g class="{"library" if flow.is_library else "tasklet"}">',
        f'<title>{markup(clipped(part.text))}</title><path d="{outline}"/>',
        *(
            label(line, len(line), left + ports + _PAD, top + _LINE * number)
            for number, line in enumerate(flow.code)
        ),
        "</g>",
        *reads.drawn(left, height),
        *writes.drawn(right, height),
    ]
    return Shape("".join(elements), right + writes.width + 1, height)


class _Side:
    """The access nodes on one side of the operation, each with a row for each of its memlets."""

    def __init__(self, accesses: Sequence[Access], *, is_read: bool) -> None:
        self._accesses, self._is_read = accesses, is_read
        texts = [clipped(text, _LONGEST_SUBSCRIPTS) for a in accesses for _, text in a.memlets]
        self._bend = _BEND if len(texts) > len(accesses) else 3
        self._span = self._bend + max([8, *map(text_width, texts)]) + _ARROW + 2
        self.width = max(map(_pill_width, accesses)) + self._span if accesses else 0
        self.height = sum(map(_height, accesses))

    def drawn(self, edge: int, height: int) -> list[str]:
        """`edge` is the x of the operation's side."""
        elements, wires, heads = [], [], []
        top = (height - self.height) // 2
        start, end = (edge - self._span, edge) if self._is_read else (edge, edge + self._span)
        for access in self._accesses:
            middle = top + _height(access) // 2
            x = start - _pill_width(access) if self._is_read else end
            elements.append(_pill(access, x, middle))
            for number, (connector, subscripts) in enumerate(access.memlets):
                y = middle + _ROW * number - _ROW * (len(access.memlets) - 1) // 2
                if self._is_read:
                    x, tip = start + self._bend, y
                    wires.append(f"M{start} {middle}C{x} {middle} {start} {y} {x} {y}H{end - 2}")
                    elements.append(label(connector, len(connector), end + 3, y - 1, "port"))
                else:
                    x, tip = start + 3, middle
                    wires.append(f"M{start} {y}H{end - _ARROW - self._bend}L{end - _ARROW} {tip}")
                heads.append(f"M{end} {tip}l-{_ARROW} -3v6z")
                if subscripts:
                    elements.append(label(subscripts, _LONGEST_SUBSCRIPTS, x, y - 8, "subscripts"))
            top += _height(access)
        if wires:
            elements.append(f'<path class="memlet" d="{"".join(wires)}"/>')
            elements.append(f'<path class="arrow" d="{"".join(heads)}"/>')
        return elements


def _height(access: Access) -> int:
    return _ROW * len(access.memlets) + 10


def _pill_width(access: Access) -> int:
    return text_width(clipped(access.name, _LONGEST_NAME)) + 2 * _PAD + 2


def _pill(access: Access, x: int, middle: int) -> str:
    size = f'width="{_pill_width(access)}" height="{_PILL}" rx="{_PILL // 2}"'
    name = clipped(access.name, _LONGEST_NAME)
    style = "access scalar" if access.is_scalar else "access"
    return (
        f'<g class="{style}" data-name="{markup(clipped(access.name))}">'
        f"<title>{markup(clipped(access.declaration))}</title>"
        f'<rect x="{x}" y="{middle - _PILL // 2}" {size}/>'
        f"{label(name, _LONGEST_NAME, x + _PAD + 1, middle)}</g>"
    )
