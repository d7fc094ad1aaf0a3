"""An SDFG as SVG: nested boxes, in which the program runs from top to bottom."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from attrs import frozen

from docc.drawing.lettering import clipped, markup
from docc.drawing.parts import Part, abridged, parts_of
from docc.drawing.shapes import Shape, flow_shape, label, text_width
from docc.limits import deep_stack

if TYPE_CHECKING:
    from docc.ir.sdfg import SDFG

__all__ = ["STYLE", "to_svg"]

#: For each selector, the fill and the stroke on a light page, and then on a dark one.
_COLOURS = {
    ".paper": ("#ffffff", "none", "#0d1117", "none"),
    "text": ("#1f2328", "none", "#e6edf3", "none"),
    ".faint": ("#59636e", "none", "#9198a1", "none"),
    ".port": ("#6e7781", "none", "#9198a1", "none"),
    ".subscripts": ("#424a53", "none", "#b7bfc8", "none"),
    ".schedule": ("#116329", "none", "#7ee2a8", "none"),
    ".memlet": ("none", "#8c959f", "none", "#6e7681"),
    ".arrow": ("#8c959f", "none", "#6e7681", "none"),
    ".access rect": ("#ddf0ff", "#4a94dc", "#10304f", "#4a94dc"),
    ".tasklet path": ("#ffffff", "#57606a", "#21262d", "#9198a1"),
    ".library path": ("#f6eeff", "#8250df", "#2c1f47", "#ab7df8"),
    "rect.function": ("none", "#afb8c1", "none", "#3d444d"),
    "rect.notes": ("none", "#d8dee4", "none", "#30363d"),
    "rect.loop": ("#f6f8fa", "#8c959f", "#161b22", "#6e7681"),
    "rect.map": ("#effbf2", "#3fa35c", "#0f2318", "#3fa35c"),
    "rect.branch": ("#fffbeb", "#c69026", "#211b0d", "#9e7a2b"),
    "rect.call": ("#f6eeff", "#8250df", "#2c1f47", "#ab7df8"),
}


def _rules(first: int) -> str:
    return "".join(
        f".sdfg {selector}{{fill:{colours[first]};stroke:{colours[first + 1]}}}"
        for selector, colours in _COLOURS.items()
    )


#: Every rule names the picture's class, since a notebook may put it into a page of its own.
STYLE = (
    '.sdfg text{font:11px ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;white-space:pre}'
    ".sdfg .port{font-size:9px}.sdfg .scalar rect{stroke-dasharray:3 2}"
    ".sdfg .head,.sdfg .library text:first-of-type{font-weight:bold}"
    f"{_rules(0)}@media (prefers-color-scheme:dark){{{_rules(2)}}}"
)
_HEAD, _NOTE, _PAD, _GAP = 24, 10, 8, 6
_LONGEST = 110


@deep_stack("the SDFG")
def to_svg(sdfg: SDFG, *, limit: int | None = None) -> str:
    """The picture, for light and dark pages. With `limit`, only so many nodes, the outer first."""
    figures = [_figure(part) for part in abridged(parts_of(sdfg), limit)]
    width, height = (each + 2 * _PAD for each in _extent(figures))
    size = f'width="{width}" height="{height}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="sdfg" role="img" {size} '
        f'viewBox="0 0 {width} {height}" aria-label="{markup(clipped(sdfg.name))}">',
        f"<style>{STYLE}</style>",
        f'<rect class="paper" {size} rx="6"/>',
        *_column(figures, _PAD, _PAD, width - 2 * _PAD),
        "</svg>\n",
    ]
    return "\n".join(lines)


@frozen
class _Figure:
    """A part with the room that it needs. For a box, the shape's elements are its head."""

    shape: Shape
    box: str = ""
    inside: Sequence[_Figure] = ()


def _figure(part: Part) -> _Figure:
    if part.kind == "flow":
        return _Figure(flow_shape(part))
    text = part.text
    width = text_width(clipped(text, _LONGEST))
    if part.kind == "note":
        return _Figure(Shape(label(text, _LONGEST, 0, _NOTE // 2, "faint"), width, _NOTE))
    head = label(text, _LONGEST, _PAD, _HEAD // 2, "faint" if part.kind == "notes" else "head")
    if schedules := ", ".join(part.schedules):
        head += label(schedules, _LONGEST, width + 3 * _PAD, _HEAD // 2, "schedule")
        width += 2 * _PAD + text_width(clipped(schedules, _LONGEST))
    inside = [_figure(each) for each in part.children]
    widest, height = _extent(inside)
    shape = Shape(head, max(width, widest) + 2 * _PAD, _HEAD + height + _PAD * bool(inside))
    return _Figure(shape, part.kind, inside)


def _extent(figures: Sequence[_Figure]) -> tuple[int, int]:
    height = sum(each.shape.height + _GAP for each in figures) - _GAP
    return max((each.shape.width for each in figures), default=0), max(height, 0)


def _column(figures: Sequence[_Figure], x: int, y: int, width: int) -> Iterator[str]:
    """Figures below each other. Boxes take the whole width."""
    for each in figures:
        box = f'<rect class="{each.box}" width="{width}" height="{each.shape.height}" rx="5"/>'
        yield f'<g transform="translate({x} {y})">{box * bool(each.box)}{each.shape.elements}</g>'
        yield from _column(each.inside, x + _PAD, y + _HEAD, width - 2 * _PAD)
        y += each.shape.height + _GAP
