from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import combined, effects
from docc.analysis.dependences import conflicts, later, shared_accesses
from docc.analysis.effects import names_used
from docc.ir import For, Node
from docc.nest import Nest, Site
from docc.symbolic import symbol
from docc_sdk.transforms.bounds import domain, require_small
from docc_sdk.transforms.editing import Editor, LoopStep, Refused, require_none
from docc_sdk.transforms.precedence import require_plain


@frozen
class PushUpdates(LoopStep):
    """Interchange a recurrence with its loop over earlier results: pass each on when it is done.

    for j in range(n): (for k in range(j): T(j, k)); S(j)
    ->  for k in range(n): S(k); for j in range(k + 1, n): T(j, k)
    """

    name = "push_updates"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        outer, facts, containers = site.loop, site.facts, nest.containers
        require_plain(outer)
        positions = [p for p, node in enumerate(outer.body) if isinstance(node, For)]
        if len(positions) != 1:
            raise Refused(f"loop `{outer.variable}` holds {len(positions)} loops, not one")
        head, (inner, *tail) = outer.body[: positions[0]], outer.body[positions[0] :]
        assert isinstance(inner, For)
        j, k, varying = symbol(outer.variable), symbol(inner.variable), effects(outer).declares
        lead = inner.stop - j
        if not (lead.is_constant and varying.isdisjoint(inner.start.symbols)):
            raise Refused(f"loop `{inner.variable}` does not run up to `{outer.variable}`")
        if not facts.proves(inner.start - lead <= outer.start):
            raise Refused(f"loop `{inner.variable}` starts later than loop `{outer.variable}`")
        if shared := combined(head).declares & names_used(effects(inner), containers):
            raise Refused(f"`{min(shared)}` is private to an iteration, and used across a loop")
        require_small([outer.start, outer.stop, inner.start], facts, nest)

        updates = shared_accesses(inner.body, containers, domain([outer, inner]))
        then, source = later(outer.variable), later(inner.variable)
        for nodes, is_before in ((head, j <= then), (tail, j < then)):
            others = shared_accesses(nodes, containers, domain([outer]))
            order = [is_before, j > source - lead]
            require_none(conflicts(others, updates, varying, order, facts, containers), nest)
        crossing = [j < then, k > source]
        require_none(conflicts(updates, updates, varying, crossing, facts, containers), nest)

        editor = Editor.of(nest)
        nodes_before: list[Node] = []
        if facts.allows(inner.start < outer.start + lead):
            known = evolve(inner, stop=outer.start + lead, body=(evolve(outer, body=inner.body),))
            nodes_before += editor.cloned([known])
        name = editor.fresh(outer.variable)
        body = editor.substituted(
            inner.body, {outer.variable: symbol(name), inner.variable: j + lead}
        )
        pushed = For(name, j + 1, outer.stop, body, location=inner.location)
        return editor.put(nest, site, [*nodes_before, evolve(outer, body=(*head, *tail, pushed))])
