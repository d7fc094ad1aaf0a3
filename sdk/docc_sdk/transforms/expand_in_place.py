from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import accesses, combined, effects
from docc.analysis.dependences import conflicts
from docc.ir import Allocate, Block, For, Memlet, Scalar
from docc.ir.scalars import memlets
from docc.ir.traversal import map_symbolic
from docc.nest import Nest, Site
from docc.symbolic import ZERO
from docc_sdk.transforms.editing import (
    LoopStep,
    Refused,
    band,
    private_temporary,
    replace_memlets,
    require_each_element_once,
)


@frozen
class ExpandInPlace(LoopStep):
    """Keep a temporary of an iteration where its values end up, so that the loop distributes.

        for j: s = 0; for k: s += f(j, k); c[j] = g(s)
        ->  for j: c[j] = 0; for k: c[j] += f(j, k); c[j] = g(c[j])

    `temporary` numbers the scalars and arrays that the loop's body itself declares.
    """

    name = "expand_in_place"
    temporary: int = 0

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop = site.loop
        name = private_temporary(loop, self.temporary, nest).name
        users = [p for p, node in enumerate(loop.body) if name in effects(node).containers]
        if len(users) < 2:
            raise Refused(f"`{name}` is not passed from one statement to another")
        first, *middle, last = lifetime = loop.body[users[0] : users[-1] + 1]
        loops = band(last) if isinstance(last, For) else []
        block, *others = (loops[-1].body or (last,)) if loops else (last,)
        if others or not isinstance(block, Block):
            raise Refused(f"the last use of `{name}` is not one assignment")
        element, reads = block.target, [m for m in memlets(block.value) if m.container == name]
        declared = combined(loop.body).declares
        if len(reads) != 1 or element.container in declared or element.dtype is not reads[0].dtype:
            raise Refused(f"`{element.container}` cannot hold `{name}`")
        require_each_element_once(reads[0], loops, site.facts.inside(loop), nest)
        _require_distinct(element, loops, declared)
        if combined(lifetime).jumps or combined(lifetime).may_raise:
            raise Refused("an iteration may not get to the assignment")
        # One assignment has read all that it needs before it writes.
        touched = accesses(middle if isinstance(first, Block) else (first, *middle))
        touched += [access for access in accesses([last]) if not access.is_write]
        written = [access for access in accesses([last]) if access.is_write]
        facts = site.facts.inside(loop)
        if any(conflicts(written, touched, declared, [], facts, nest.containers)):
            raise Refused(f"`{element.container}` is used while `{name}` is")

        def moved(memlet: Memlet) -> Scalar:
            if memlet.container != name:
                return memlet
            pairs = zip(reads[0].subscripts, memlet.subscripts, strict=True)
            values = {own.name: given for own, given in pairs if own.name}
            return map_symbolic(element, lambda each: each.subs(values))

        dropped = (Allocate(name), last) if block.value == reads[0] else (Allocate(name),)
        body = replace_memlets([node for node in loop.body if node not in dropped], moved)
        body = tuple(node for node in body if node != Block(element, element))
        return nest.replace(site, [evolve(loop, body=body)])


def _require_distinct(element: Memlet, loops: list[For], declared: frozenset[str]) -> None:
    """Each iteration of the loops must have an element of its own, known from the start."""
    names = {loop.variable for loop in loops}
    moved: set[str] = set()
    for index in element.subscripts:
        if not index.symbols & declared <= names:
            raise Refused("the place of the result depends on data")
        if len(own := index.symbols & names) == 1:
            step = index.coefficient(min(own))
            if step is not None and step.is_constant and step is not ZERO:
                moved |= own
    if moved != names:
        raise Refused(f"an element of `{element.container}` may be assigned several times")
