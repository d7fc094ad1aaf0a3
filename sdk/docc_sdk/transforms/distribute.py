from __future__ import annotations

from attrs import evolve, frozen

from docc.analysis import accesses, combined, effects
from docc.analysis.dependences import conflicts, later, shared_accesses
from docc.analysis.effects import names_used
from docc.analysis.facts import entry_conditions
from docc.ir import Body, Guard
from docc.ir.traversal import declared
from docc.nest import Nest, Site
from docc.symbolic import symbol
from docc_sdk.transforms.editing import (
    Editor,
    LoopStep,
    Refused,
    require_none,
    require_one_kind_of_error,
    require_whole_iterations,
    stays_in_bounds,
)
from docc_sdk.transforms.precedence import require_plain


@frozen
class Distribute(LoopStep):
    """Cut a loop in two before the statement at `position` of its body.

        for i: S(i); T(i)   ->   for i: S(i); for i: T(i)

    With `alone`, the second loop gets only that statement, and those after it stay in the first.
    """

    name = "distribute"
    position: int = 1
    alone: bool = False

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop, containers = site.loop, nest.containers
        if not 0 < self.position + self.alone < len(loop.body):
            raise Refused(f"loop `{loop.variable}` has {len(loop.body)} statements")
        head, tail = loop.body[: self.position], loop.body[self.position :]
        if self.alone:
            _require_free_to_go_last(tail, nest, site)
            head, tail = head + tail[1:], tail[:1]
        require_whole_iterations(loop)
        require_one_kind_of_error(loop.body)
        if combined(head).jumps:
            raise Refused("the first part may skip the second")
        shared = combined(head).declares & names_used(combined(tail), containers)
        if shared:
            raise Refused(f"`{min(shared)}` is private to an iteration, and both parts use it")
        around = entry_conditions(loop)
        first, second = (shared_accesses(part, containers, around) for part in (head, tail))
        order = [symbol(loop.variable) < later(loop.variable)]
        varying = combined([loop]).declares
        require_none(conflicts(second, first, varying, order, site.facts, containers), nest)
        inside = site.facts.inside(loop)
        if combined(head).may_raise and not all(
            stays_in_bounds(access, inside, containers) for access in accesses(tail)
        ):
            # Later steps may move the second loop, so it repeats the checks that it relies on.
            checks = [node for node in head if effects(node).may_raise]
            private = combined(head).declares
            if any(not isinstance(n, Guard) or effects(n).symbols & private for n in checks):
                raise Refused("the second part may rely on a check in the first")
            tail = (*checks, *tail)
        editor = Editor.of(nest)
        return editor.put(
            nest, site, [evolve(loop, body=head), *editor.cloned([evolve(loop, body=tail)])]
        )


def _require_free_to_go_last(nodes: Body, nest: Nest, site: Site) -> None:
    """Within one iteration, the nodes after the first must not depend on it."""
    require_plain(site.loop)
    if name := declared(nodes[0]):
        raise Refused(f"the statement declares `{name}`")
    varying, facts = combined(nodes).declares, site.facts.inside(site.loop)
    first, rest = accesses(nodes[:1]), accesses(nodes[1:])
    require_none(conflicts(first, rest, varying, [], facts, nest.containers), nest)
