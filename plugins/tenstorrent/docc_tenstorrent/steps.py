"""The steps of recipes that put loops on the grid of cores, and say how they run there."""

from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import Facts, combined, parallelism
from docc.analysis.effects import names_used
from docc.ir import Allocate, Block, Body, For, Map, Node, Schedule, View
from docc.ir.traversal import walk
from docc.nest import Nest, Site
from docc.symbolic import ONE, ZERO
from docc_sdk.transforms.editing import Editor, LoopStep, Refused
from docc_tenstorrent import chip
from docc_tenstorrent.lowering.regions import require_tiles, settings_of
from docc_tenstorrent.traffic import Settings

__all__ = ["CoreGrid", "Multicast", "OffloadTiles", "TileBlocks"]


@frozen
class OffloadTiles(LoopStep):
    """Make one kernel of so many neighbouring `nests`, with the statements between them.

        for i: S(i); for j: T(j)   ->   map once @tenstorrent.grid: map i: S(i); map j: T(j)

    The arrays that nothing else uses become the kernel's own, so that they can be fused away.
    """

    name = "tenstorrent.offload_tiles"
    nests: int = 1

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        siblings, start = site.siblings, site.position
        loops = [n for n in range(start, len(siblings)) if isinstance(siblings[n], For)]
        if not 1 <= self.nests <= len(loops):
            raise Refused(f"`nests` must be from 1 to {len(loops)} here")
        stop = loops[self.nests - 1] + 1
        while start and is_passed(nest, siblings[start - 1]):
            start -= 1
        nodes = siblings[start:stop]
        later = names_used(combined(siblings[stop:]), nest.containers)
        shared = {*later, *(node.base for node in nodes if isinstance(node, View))}
        before: list[Node] = []
        inside: list[Node] = []
        for node in nodes:
            is_outside = isinstance(node, Allocate) and node.container in shared
            (before if is_outside or isinstance(node, View) else inside).append(node)
        body = as_maps(tuple(inside), site.facts, nest)
        require_tiles(body, nest.containers, Settings())
        name, place = Editor.of(nest).fresh("once"), site.loop.location
        kernel = Map(name, ZERO, ONE, body, (), (Schedule(chip.SCHEDULE),), location=place)
        return nest.replace_siblings(site, (*siblings[:start], *before, kernel, *siblings[stop:]))


def is_passed(nest: Nest, node: Node) -> bool:
    """Whether a kernel can reach across a node that is not a loop."""
    if isinstance(node, Block):
        try:
            require_tiles((node,), nest.containers, Settings())
        except Refused:
            return False
        return True
    if isinstance(node, Allocate):
        return nest.containers[node.container].kind != "handle"
    return isinstance(node, View)


def as_maps(body: Body, facts: Facts, nest: Nest) -> Body:
    """The body with each loop proved parallel."""

    def proved(node: Node) -> Node:
        if not isinstance(node, For):
            return node
        found = parallelism(node, facts, nest.containers, nest.strict)
        if found.obstacle:
            raise Refused(f"loop `{node.variable}` is sequential: {found.obstacle}")
        inner = as_maps(node.body, facts.inside(node), nest)
        parts = node.variable, node.start, node.stop, inner, found.reductions
        return Map(*parts, location=node.location)

    if any(getattr(node, "schedules", ()) for node in walk(body)):
        raise Refused("a nest is already mapped")
    return tuple(map(proved, body))


def unproved(node: Node) -> Node:
    """A nest with maps for its loops, to find out cheaply whether proofs are worth making."""
    if not isinstance(node, For):
        return node
    return Map(node.variable, node.start, node.stop, tuple(map(unproved, node.body)))


@frozen
class _Setting(LoopStep):
    def require_unmapped(self, nest: Nest, site: Site) -> None:
        """It changes no code."""

    def changed(self, nest: Nest, site: Site, **settings: int) -> Nest:
        loop = site.loop
        if not isinstance(loop, Map) or [each.kind for each in loop.schedules] != [chip.SCHEDULE]:
            raise Refused(
                f"loop `{loop.variable}` is not a kernel that tenstorrent.offload_tiles made"
            )
        attributes = {**dict(loop.schedules[0].attributes), **settings}
        loop = evolve(loop, schedules=(Schedule(chip.SCHEDULE, tuple(sorted(attributes.items()))),))
        require_tiles((loop,), nest.containers, settings_of(loop))
        return nest.replace(site, [loop])


@frozen
class CoreGrid(_Setting):
    """Spread the blocks of a kernel's results over so many `rows` and `columns` of cores."""

    name = "tenstorrent.core_grid"
    rows: int
    columns: int

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        if not all(1 <= each <= chip.GRID for each in (self.rows, self.columns)):
            raise Refused(f"the grid has from 1 to {chip.GRID} rows and columns")
        return self.changed(nest, site, grid_rows=self.rows, grid_columns=self.columns)


@frozen
class TileBlocks(_Setting):
    """Move and compute blocks of so many tiles at a time. With 0 the traffic model decides."""

    name = "tenstorrent.tile_blocks"
    rows: int = 0
    columns: int = 0
    depth: int = 0

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        sizes = {"block_rows": self.rows, "block_columns": self.columns, "block_depth": self.depth}
        if not all(0 <= each <= chip.BLOCK for each in sizes.values()):
            raise Refused(f"a side of a block has from 1 to {chip.BLOCK} tiles")
        return self.changed(nest, site, **sizes)


@frozen
class Multicast(_Setting):
    """Say whether one core of a row or column reads a product's operand, and sends it on."""

    name = "tenstorrent.multicast"
    enabled: bool = True

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        return self.changed(nest, site, multicast=int(self.enabled))
