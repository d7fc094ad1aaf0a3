"""SDFGs as the page's trees of boxes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from docc.analysis import effects
from docc.drawing.lettering import clipped
from docc.drawing.parts import Part, parts_of
from docc.drawing.shapes import flow_shape
from docc.extensions import Optimized
from docc.ir import SDFG, Call, For, Map, Node
from docc_cli.viewer.places import Places

__all__ = ["Graphs", "Item"]

Item = dict[str, Any]

_MOST_NAMES = 4


class Graphs:
    """An item leaves out the fields that are empty. Calls and flows refer to shared tables."""

    def __init__(self, places: Places, levels: Mapping[str, str], timed: Sequence[Node]) -> None:
        #: The number of each different dataflow picture, by its SVG.
        self.pictures: dict[str, int] = {}
        #: The functions that calls refer to.
        self.functions: list[Item] = []
        self._places, self._levels = places, levels
        self._regions = {id(node): number for number, node in enumerate(timed, 1)}
        self._numbers: dict[str, int] = {}

    def before_and_after(self, kernel: Optimized) -> tuple[Item, Item]:
        before, after = self._tree(kernel.sdfg), self._tree(kernel.report.sdfg)
        for item in _walk(before):
            item.pop("region", None)  # The optimizer has left this node as it was.
        # Like layers share a function, whose places are those of the first of them. So a call
        # stands for its own place and for those that follow, up to one that something else has.
        items = [each for each in _walk(after) if "places" in each]
        lost = {p for each in _walk(before) for p in each.get("places", ())}
        lost -= {each["places"][0] for each in items if each["kind"] not in ("note", "function")}
        for item in reversed(items):
            while item["kind"] == "call" and (following := item["places"][-1] + 1) in lost:
                lost.remove(following)
                item["places"].append(following)
        return before, after

    def _tree(self, sdfg: SDFG) -> Item:
        program, *functions = parts_of(sdfg)
        self._numbers = {each.name: n for n, each in enumerate(sdfg.functions, len(self.functions))}
        self.functions += map(self._item, functions)
        return self._item(program)

    def _item(self, part: Part) -> Item:
        node = part.node
        place = self._places.number(node.location if node else None)
        item: Item = {"kind": part.kind, "children": [self._item(each) for each in part.children]}
        if part.kind == "flow":
            item["picture"] = self._picture(part)
        else:
            item["text"] = clipped(part.text)
        if isinstance(node, For):
            item["loop"] = node.variable
        if isinstance(node, Map):
            # The kinds of a device are its target's own, and no plugin offers them to others.
            levels = (self._levels.get(each.kind, "device") for each in node.schedules)
            item["schedules"] = list(zip(levels, part.schedules, strict=True))
        if isinstance(node, Call):
            item.update(function=self._numbers[node.function], text=f"call {node.function}")
            read = [name for name in node.arrays if name not in node.written]
            item["moves"] = _moves(read, node.written)
        elif node and part.kind in ("loop", "map"):
            inside = effects(node)
            read, written = (sorted(x - inside.declares) for x in (inside.reads, inside.writes))
            item["moves"] = _moves(read, written)
        item.update(places=[place] * bool(place), region=self._regions.get(id(node)))
        return {key: value for key, value in item.items() if value not in (None, "", [])}

    def _picture(self, part: Part) -> int:
        shape = flow_shape(part)
        size = f'width="{shape.width}" viewBox="0 0 {shape.width} {shape.height}"'
        picture = f'<svg class="sdfg" {size}>{shape.elements}</svg>'
        return self.pictures.setdefault(picture, len(self.pictures))


def _walk(item: Item) -> Iterator[Item]:
    yield item
    for child in item.get("children", ()):
        yield from _walk(child)


def _moves(read: Iterable[str], written: Iterable[str]) -> str:
    def listed(names: Iterable[str]) -> str:
        found = list(names)
        more = ["\N{HORIZONTAL ELLIPSIS}"] * (len(found) > _MOST_NAMES)
        return ", ".join([*found[:_MOST_NAMES], *more])

    return clipped(f"{listed(read)} \N{RIGHTWARDS ARROW} {listed(written)}".strip())
