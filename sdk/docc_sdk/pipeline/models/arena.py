"""One allocation for the temporaries of a model, in which those that never meet share a place."""

from __future__ import annotations

from collections import defaultdict

from attrs import define, evolve, field

from docc.analysis import effects
from docc.builder import SDFGBuilder
from docc.ir import SDFG, Allocate, Bind, DType, Node, Return, View, symbolic
from docc.symbolic import ZERO, Expr, maximum, total
from docc_sdk.cgen.ownership import is_dense

#: Sizes are compared as if every symbol had this value.
_TYPICAL = 48
_LINE_BYTES = 64
#: Lines between places, so that arrays which are read side by side fall into different sets.
_GAP_LINES = 5


@define
class _Place:
    arrays: list[str] = field(factory=list)
    #: The position of the last node that uses it, and its size for typical symbols.
    until: int = -1
    size: int = 0


def with_arena(sdfg: SDFG) -> SDFG:
    """Turn the outermost temporaries into views of one array for each type."""
    lives, members = _lives(sdfg)
    places: defaultdict[DType, list[_Place]] = defaultdict(list)
    for name, (first, last) in sorted(lives.items(), key=lambda item: item[1]):
        array = sdfg.containers[name]
        size = array.size.evaluate(dict.fromkeys(sdfg.symbols, _TYPICAL))
        free = [each for each in places[array.dtype] if each.until < first]
        place = min(free, key=lambda p: (p.size < size, abs(p.size - size)), default=None)
        if place is None:
            places[array.dtype].append(place := _Place())
        place.arrays.append(name)
        place.until, place.size = last, max(place.size, size)

    b = SDFGBuilder.extending(sdfg)
    views: dict[str, Node] = {}
    for dtype, own in places.items():
        line = _LINE_BYTES // dtype.itemsize
        sizes = [maximum(0, *(b.containers[name].size for name in each.arrays)) for each in own]
        sizes = [((size + line - 1) // line + _GAP_LINES) * line for size in sizes]
        arena = b.temporary("arena", dtype, [total(sizes)])
        start: Expr = ZERO
        for place, length in zip(own, sizes, strict=True):
            start = start if start.is_constant else b.define("place", symbolic(start))
            sharing = [each for name in place.arrays for each in members[name]]
            overlaps = frozenset([arena.name, *sharing])
            for name in sharing:
                b.register(evolve(b.containers[name], overlaps=overlaps - {name}))
            views.update((name, View(name, arena.name, start)) for name in place.arrays)
            start += length
    b.extend(views.get(n.container, n) if isinstance(n, Allocate) else n for n in sdfg.body)
    return b.finish()


def _lives(sdfg: SDFG) -> tuple[dict[str, tuple[int, int]], dict[str, list[str]]]:
    """For each array that can move: its first and last use, and the names that it has."""
    roots: dict[str, str] = {}
    lives: dict[str, tuple[int, int]] = {}
    held: set[str] = set()
    for position, node in enumerate(sdfg.body):
        if isinstance(node, Allocate):
            array = sdfg.containers[node.container]
            if array.kind == "array" and is_dense(array) and array.size.symbols <= {*sdfg.symbols}:
                roots[array.name] = array.name
        elif isinstance(node, View):
            if node.base in roots:
                roots[node.container] = roots[node.base]
        else:
            own = effects(node)
            for root in {roots[name] for name in own.containers if name in roots}:
                lives[root] = lives.get(root, (position,))[0], position
                if not own.kinds.isdisjoint((Bind, Return)):  # It may outlive its last mention.
                    held.add(root)
    members = defaultdict(list)
    for name, root in roots.items():
        members[root].append(name)
    return {name: life for name, life in lives.items() if name not in held}, members
