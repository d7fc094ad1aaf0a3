from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import Facts, accesses, combined, effects
from docc.ir import Allocate, Block, Body, For, If, Memlet, Node
from docc.ir.sdfg import may_overlap
from docc.nest import Nest, Site
from docc.symbolic import ZERO, all_of, equal, maximum, symbol
from docc_sdk.transforms.bounds import bound_symbols
from docc_sdk.transforms.editing import Editor, LoopStep, Refused, band, replace_memlets
from docc_sdk.transforms.precedence import require_plain


@frozen
class PrivatizeLive(LoopStep):
    """Give each iteration its own copy of a scratch array whose last contents may be read later.

        for i: s[:m] = f(i); S(s)   ->   for i: t[m]; t[:] = f(i); S(t); if i is last: s[:m] = t

    The iterations are those of the loop and of all that are perfectly nested in it.
    """

    name = "privatize_live"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        require_plain(site.loop)
        loops, varying = band(site.loop), effects(site.loop).declares
        if any(not varying.isdisjoint(bound_symbols(loop)) for loop in loops):
            raise Refused("the loops are not rectangular")
        body, facts = loops[-1].body, site.facts
        for loop in loops:
            facts = facts.inside(loop)
        names = sorted(combined(body).writes - varying)
        for name in names:
            filling = _filling(name, body, varying, facts, nest)
            if filling:
                break
        else:
            raise Refused("no array is filled by each iteration before it is read")
        editor, old = Editor.of(nest), nest.containers[name]
        shape = [facts.simplify(maximum(loop.stop, 0)) for loop in filling]
        new = editor.container(f"{name}_own", old.dtype, shape)
        subscripts = tuple(symbol(loop.variable) for loop in filling)
        copy: Body = (Block(old[subscripts], new[subscripts], location=site.loop.location),)
        for loop in reversed(filling):
            copy = (evolve(loop, body=copy),)

        def moved(memlet: Memlet) -> Memlet:
            return new[memlet.subscripts] if memlet.container == name else memlet

        is_last = all_of(equal(symbol(loop.variable), loop.stop - 1) for loop in loops)
        body = (Allocate(new.name), *replace_memlets(body, moved), If(is_last, editor.cloned(copy)))
        for loop in reversed(loops):
            body = (evolve(loop, body=body),)
        return editor.put(nest, site, body)


def _filling(name: str, body: Body, varying: frozenset[str], facts: Facts, nest: Nest) -> list[For]:
    """For each axis, the loop by which a body first writes all that it touches of an array."""
    others = combined(body).containers - {name}
    if any(may_overlap(nest.containers, name, other) for other in others):
        return []
    loops: dict[str | None, For] = {}
    outermost = node = _first_use(name, body)
    while isinstance(node, For):
        if node.start is not ZERO or not varying.isdisjoint(node.stop.symbols):
            return []
        loops[node.variable] = node
        node = _first_use(name, node.body)
    if not isinstance(node, Block) or name in effects(node).reads:
        return []
    subscripts = node.target.subscripts
    if len(subscripts) != len(loops) or {index.name for index in subscripts} != loops.keys():
        return []
    if any(a.container == name and a.subscripts != subscripts for a in accesses([outermost])):
        return []
    filling = [loops[index.name] for index in subscripts]
    stays_inside = all(
        facts.given(*access.conditions).proves((index >= 0) & (index < loop.stop))
        for access in accesses(body)
        if access.container == name
        for index, loop in zip(access.subscripts or (), filling, strict=True)
    )
    return filling if stays_inside else []


def _first_use(name: str, body: Body) -> Node:
    return next(node for node in body if name in effects(node).containers)
