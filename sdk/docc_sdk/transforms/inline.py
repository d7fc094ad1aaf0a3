from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import effects
from docc.analysis.effects import share_memory
from docc.ir import Bind, Block, Library, Memlet, Node, Op, Scalar
from docc.ir.scalars import memlets
from docc.ir.traversal import map_scalars, map_symbolic, rewrite
from docc.nest import Nest, Site
from docc_sdk.transforms.editing import (
    LoopStep,
    Refused,
    band,
    require_each_element_once,
)


@frozen
class Inline(LoopStep):
    """Compute the elements of a temporary where they are read, and drop it.

    for i: t[i] = f(i); for j: S(t[g(j)])   ->   for j: S(f(g(j)))
    """

    name = "inline"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        block = producer(nest, site)
        name, siblings, start = block.target.container, site.siblings, site.position + 1
        own, *readers = nest.uses(site).users(name)
        if own != site.position or any(name in effects(siblings[p]).writes for p in readers):
            raise Refused(f"`{name}` is also written elsewhere")
        read = [memlet.container for memlet in memlets(block.value)]
        reach = list(map(effects, siblings[start : max(readers, default=0) + 1]))
        written = frozenset[str]().union(*[each.writes for each in reach])
        if name in read or share_memory(read, written, nest.containers):
            raise Refused(f"what `{name}` is made of changes before its last use")
        is_rebound = any(Bind in each.kinds for each in reach)
        if is_rebound and any(nest.containers[each].shape for each in read):
            raise Refused(f"an array variable is rebound before the last use of `{name}`")
        cache: dict[Memlet, Scalar] = {}

        def element(part: Scalar) -> Scalar:
            if not isinstance(part, Memlet) or part.container != name:
                return part
            if part not in cache:
                pairs = zip(block.target.subscripts, part.subscripts, strict=True)
                values = {own.name: given for own, given in pairs if own.name}
                cache[part] = map_symbolic(block.value, lambda each: each.subs(values))
            return cache[part]

        def change(node: Node) -> list[Node]:
            if name not in effects(node).reads:
                return [node]
            if isinstance(node, Library):
                return [_into_library(node, [element(each) for each in node.inputs], nest.strict)]
            return [map_scalars(node, element)]

        nodes = list(siblings)
        for position in readers:
            (nodes[position],) = rewrite((nodes[position],), change)
        declaration = nest.uses(site).allocation(name)
        assert declaration is not None
        del nodes[site.position], nodes[declaration]
        return nest.replace_siblings(site, nodes)


def producer(nest: Nest, site: Site) -> Block:
    """The one statement of a nest that fills a temporary, element by element."""
    loops = band(site.loop)
    block = loops[-1].body[0] if len(loops[-1].body) == 1 else None
    if not isinstance(block, Block):
        raise Refused("the nest is more than one assignment")
    name = block.target.container
    if name in nest.sdfg.arguments or not nest.uses(site).is_plain_temporary(name):
        raise Refused(f"`{name}` is not a temporary of this body")
    require_each_element_once(block.target, loops, site.facts, nest)
    return block


def _into_library(node: Library, inputs: list[Scalar], strict: bool) -> Library:
    """A matrix product takes one scalar factor."""
    for position, value in enumerate(list(inputs)):
        scaled = isinstance(value, Op) and value.name == "mul" and node.kind == "matmul"
        if scaled and len(inputs) == 2 and not strict:
            assert isinstance(value, Op)
            scale, array = sorted(value.args, key=lambda each: bool(getattr(each, "subscripts", 1)))
            if isinstance(scale, Memlet) and not scale.subscripts:
                inputs[position : position + 1] = [array]
                inputs.append(scale)
    direct = tuple(each for each in inputs if isinstance(each, Memlet))
    names = [name for name, _ in node.indices]
    affine = all(s.coefficient(n) is not None for m in direct for s in m.subscripts for n in names)
    if len(direct) < len(inputs) or not affine or not all(m.subscripts for m in direct[:2]):
        raise Refused(f"{node.kind} needs its operand in memory")
    return evolve(node, inputs=direct)
