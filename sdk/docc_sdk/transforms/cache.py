from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve, frozen

from docc.analysis import Access, accesses, effects
from docc.analysis.dependences import conflicts
from docc.ir import Allocate, Block, Body, For, Memlet, Scalar
from docc.nest import Nest, Site
from docc.symbolic import Expr, maximum, minimum, symbol
from docc_sdk.transforms.bounds import hull, require_small, window
from docc_sdk.transforms.editing import (
    Editor,
    LoopStep,
    Refused,
    replace_memlets,
    stays_in_bounds,
)
from docc_sdk.transforms.precedence import require_plain


@frozen
class Cache(LoopStep):
    """Work on a copy of the lines of a matrix that a tile of a loop updates, one an iteration.

        for i in tile: S(a[i, :])
        ->  for i in tile: t[:, i] = a[i, :]; for i in tile: S(t[:, i]); for i: a[i, :] = t[:, i]

    In the copy the loop goes through consecutive elements, whether the lines are rows or columns.
    `array` numbers the matrices that the loop writes, as `written_lines` gives them.
    """

    name = "cache"
    array: int = 0

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop, containers = site.loop, nest.containers
        require_plain(loop)
        found = written_lines(loop)
        if not 0 <= self.array < len(found):
            raise Refused(f"the loop writes lines of {len(found)} matrices")
        if (tile := window(loop)) is None:
            raise Refused(f"loop `{loop.variable}` is not in a tile of constant length")
        (name, axis), line = found[self.array], symbol(loop.variable)

        def is_cached(access: Access | Memlet) -> bool:
            subscripts = access.subscripts or ()
            return access.container == name and subscripts[axis : axis + 1] == (line,)

        own = list(filter(is_cached, accesses([loop])))
        start, stop = _span(own, 1 - axis, nest, site)
        editor = Editor.of(nest)
        shape = site.facts.simplify(maximum(stop - start, 0)), tile[1]
        buffer = editor.container(f"{name}_cached", containers[name].dtype, shape)

        def moved(memlet: Memlet) -> Scalar:
            if not is_cached(memlet):
                return memlet
            return buffer[memlet.subscripts[1 - axis] - start, line - tile[0]]

        along = editor.fresh("along")
        element = containers[name][(symbol(along), line) if axis else (line, symbol(along))]
        copy = buffer[symbol(along) - start, line - tile[0]]

        def over(block: Block, start: Expr, stop: Expr) -> Body:
            return (
                evolve(loop, body=(For(along, start, stop, (block,), location=loop.location),)),
            )

        region = accesses(over(Block(element, element), start, stop))
        if not stays_in_bounds(region[0], site.facts, containers):
            raise Refused(f"the copy might reach outside `{name}`")
        others = [access for access in accesses([loop]) if not is_cached(access)]
        varying = effects(loop).declares | {along}
        for dependence in conflicts(region, others, varying, [], site.facts, containers):
            raise Refused(f"{dependence.sink} may be one of the elements that are copied")
        first, last = _span([access for access in own if access.is_write], 1 - axis, nest, site)
        written = map(site.facts.simplify, (maximum(first, start), minimum(last, stop)))
        nodes = [
            Allocate(buffer.name),
            *editor.cloned(over(Block(copy, element), start, stop)),
            *replace_memlets([loop], moved),
            *editor.cloned(over(Block(element, copy), *written)),
        ]
        return editor.put(nest, site, nodes)


def written_lines(loop: For) -> list[tuple[str, int]]:
    """The matrices that a loop writes, each with an axis whose subscript is its variable."""
    found = (
        (access.container, access.subscripts.index(symbol(loop.variable)))
        for access in accesses(loop.body)
        if access.is_write and access.container not in effects(loop).declares
        if access.subscripts and len(access.subscripts) == 2
        if symbol(loop.variable) in access.subscripts
    )
    return list(dict.fromkeys(found))


def _span(found: Sequence[Access], axis: int, nest: Nest, site: Site) -> tuple[Expr, Expr]:
    """A range, the same in all iterations, around one subscript of some accesses."""
    place, varying = symbol("#place"), effects(site.loop).declares
    spans = []
    for access in found:
        assert access.subscripts
        index = access.subscripts[axis]
        conditions = (*access.conditions, place >= index, place <= index)
        spans.append(hull("#place", conditions, varying, site.facts))
    starts, stops = zip(*spans, strict=True)
    require_small([*starts, *stops], site.facts, nest)
    return site.facts.simplify(minimum(*starts)), site.facts.simplify(maximum(*stops))
