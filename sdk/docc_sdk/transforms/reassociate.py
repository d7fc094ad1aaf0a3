from __future__ import annotations

from collections.abc import Mapping

from attrs import evolve, frozen

from docc.analysis import combined
from docc.analysis.effects import share_memory
from docc.analysis.uses import Uses
from docc.ir import Allocate, Block, Body, For, If, Library, Memlet, Node, Op, View, const
from docc.ir.traversal import bodies, map_symbolic, with_bodies
from docc.nest import Nest, Refusal, Transformation
from docc.symbolic import FALSE, ZERO, Expr, symbol
from docc_sdk.transforms.editing import Editor, band

#: Holds the place of a node that has moved, so that the others keep their positions.
_GONE = If(FALSE, ())


@frozen
class Reassociate(Transformation):
    """Take each chain of two products in its cheaper order.

    ``(a @ b) @ x`` becomes ``a @ (b @ x)``: always if x is a vector, and else where a test of the
    sizes at run time finds less work.
    """

    name = "reassociate"

    def check(self, nest: Nest) -> Refusal | None:
        if nest.strict:
            return Refusal("strict mode keeps the order of products")
        if self.apply(nest).sdfg.body == nest.sdfg.body:
            return Refusal("no matrix product is used by one other product alone")
        return None

    def apply(self, nest: Nest) -> Nest:
        editor = Editor.of(nest)
        body = _chains(editor, nest.sdfg.body)
        return evolve(nest, sdfg=evolve(nest.sdfg, body=body, containers=editor.containers))


@frozen
class _Product:
    """A sum over `depth` of the two factors, into `output`, for all the other `extents`."""

    extents: Mapping[str, Expr]
    depth: str
    factors: tuple[Memlet, ...]
    output: Memlet

    @classmethod
    def of(cls, node: Node) -> _Product | None:
        if isinstance(node, Library) and node.kind == "matmul" and len(node.inputs) == 2:
            return cls(dict(node.indices), node.indices[2][0], node.inputs, node.outputs[0])
        loops = band(node) if type(node) is For else []
        block = loops[-1].body[0] if len(loops) == 2 and len(loops[-1].body) == 1 else None
        if not isinstance(block, Block) or any(loop.start is not ZERO for loop in loops):
            return None
        match block.value:
            case Op("add", (total, Op("mul", (Memlet() as x, Memlet() as y)))):
                extents = {loop.variable: loop.stop for loop in loops}
                summed = extents.keys() - _indices(block.target)
                is_box = loops[0].variable not in loops[1].stop.symbols
                if total == block.target and len(summed) == 1 and is_box:
                    return cls(extents, summed.pop(), (x, y), block.target)
        return None


def _indices(memlet: Memlet) -> frozenset[str]:
    return frozenset[str]().union(*(index.symbols for index in memlet.subscripts))


def _chains(editor: Editor, body: Body) -> Body:
    nodes = [with_bodies(n, [_chains(editor, inner) for inner in bodies(n)]) for n in body]
    uses = None
    for position in reversed(range(len(nodes))):
        first = nodes[position]
        if not isinstance(first, Library) or not (inner := _Product.of(first)):
            continue
        name = inner.output.container
        uses = Uses(tuple(nodes), uses)
        places, declaration = uses.users(name), uses.allocation(name)
        is_whole = [s.name for s in inner.output.subscripts] == [n for n, _ in first.indices[:2]]
        if len(places) != 2 or places[0] != position or dict(first.attributes).get("accumulate"):
            continue
        if declaration is None or not (is_whole and uses.is_plain_temporary(name)):
            continue
        outer, reach = _Product.of(nodes[places[1]]), combined(nodes[position + 1 : places[1] + 1])
        read = [each.container for each in (*inner.factors, *(outer.factors if outer else ()))]
        if (
            outer is None
            or reach.jumps
            or View in reach.kinds
            or share_memory(read[:2], reach.writes, editor.containers)
            or share_memory(read[2:], [outer.output.container], editor.containers)
        ):
            continue
        if new := _other_order(editor, first, inner, nodes[places[1]], outer):
            nodes[places[1] : places[1] + 1] = new
            nodes[position] = nodes[declaration] = _GONE
    return tuple(node for node in nodes if node is not _GONE)


def _other_order(
    editor: Editor, first: Library, inner: _Product, second: Node, outer: _Product
) -> list[Node]:
    """What takes the place of both products, or nothing if they are no chain."""
    name, s = inner.output.container, outer.depth
    middle, other = sorted(outer.factors, key=lambda each: each.container != name)
    axes = [index.name or "" for index in middle.subscripts]
    extents = [inner.extents[n] for n, _ in first.indices[:2]]
    if other.container == name or s not in axes or [outer.extents.get(a) for a in axes] != extents:
        return []
    side = axes.index(s)
    f, m = axes[1 - side], inner.depth
    if (
        f == s
        or f in _indices(other)
        or first.indices[1 - side][0] in _indices(inner.factors[side])
    ):
        return []
    if first.indices[side][0] in _indices(inner.factors[1 - side]):
        return []
    values = {n: symbol(a) for (n, _), a in zip(first.indices, axes, strict=False)}
    renamed = [map_symbolic(each, lambda x: x.subs(values)) for each in inner.factors]
    near, far = renamed[side], renamed[1 - side]
    size = {**outer.extents, m: inner.extents[m]}
    free = [index for index in outer.extents if index not in (f, s)]
    partial = editor.container("product", near.dtype, [size[n] for n in (m, *free)])
    element = partial[tuple(symbol(n) for n in (m, *free))]
    steps: list[Node]
    if isinstance(second, Library):
        (g,) = free

        def call(row: str, depth: str, x: Memlet, y: Memlet, out: Memlet) -> Library:
            indices = tuple((n, size[n]) for n in (row, g, depth))
            return evolve(second, indices=indices, inputs=(x, y), outputs=(out,))

        start = evolve(call(m, s, near, other, element), attributes=first.attributes)
        steps = [start, call(f, m, far, element, outer.output)]
    else:

        def nest(row: str, depth: str, x: Memlet, y: Memlet, out: Memlet) -> For:
            term = Block(out, out + x * y, location=second.location)
            summing = For(depth, ZERO, size[depth], (term,), location=second.location)
            return For(row, ZERO, size[row], (summing,), location=second.location)

        clear = For(m, ZERO, size[m], (Block(element, const(0, near.dtype)),))
        steps = [clear, nest(m, s, near, other, element), nest(f, m, far, element, outer.output)]
    new = [Allocate(partial.name), *(node for step in steps for node in editor.cloned([step]))]
    if not free:
        return new
    columns = size[free[0]]
    is_cheaper = size[m] * columns * (size[s] + size[f]) < size[f] * size[s] * (size[m] + columns)
    old = (Allocate(name), first, second)
    return [If(is_cheaper, tuple(new), old, location=second.location)]
