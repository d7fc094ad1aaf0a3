from __future__ import annotations

from collections.abc import Mapping
from itertools import islice

from attrs import evolve, frozen

from docc.analysis import combined, effects
from docc.analysis.dependences import conflicts, later, shared_accesses
from docc.analysis.effects import commute
from docc.analysis.facts import entry_conditions
from docc.ir import Bind, Body, Container, For, If, Map, Node
from docc.nest import Nest, Site
from docc.symbolic import equal, maximum, minimum, symbol
from docc_sdk.transforms.editing import (
    Editor,
    LoopStep,
    Refused,
    require_none,
    require_one_kind_of_error,
    require_whole_iterations,
    trips,
)


@frozen
class Fuse(LoopStep):
    """Merge a loop with a later one of the same body, the `distance`-th after it.

        for i: S(i); for j: T(j)   ->   for i: S(i); T(i - shift)

    What stands between them moves before or after. Where the ranges differ, each part runs under
    a condition. With `parallel`, no dependence may lead from one iteration to another.
    """

    name = "fuse"
    distance: int = 1
    shift: int = 0
    parallel: bool = False

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        first, siblings = site.loop, site.siblings
        loops = (p for p in range(site.position + 1, len(siblings)) if isinstance(siblings[p], For))
        following = list(islice(loops, min(max(self.distance, 0), len(siblings))))
        if not 0 < self.distance <= len(following):
            raise Refused(f"no such loop follows loop `{first.variable}`")
        position = following[self.distance - 1]
        second = siblings[position]
        assert isinstance(second, For)
        if Map in effects(second).kinds:
            raise Refused("the nest is already mapped to threads or vectors")
        for loop in (first, second):
            if combined(loop.body).jumps:
                raise Refused(f"loop `{loop.variable}` has a jump")
            require_whole_iterations(loop)
        require_one_kind_of_error([first, second])
        between = siblings[site.position + 1 : position]
        if Bind in combined(between).kinds:  # A view after it may be an array from before it.
            raise Refused("an array variable is rebound between the loops")
        before, after = _moved_aside(first, between, second, nest.containers)

        editor, name = Editor.of(nest), first.variable
        start = first.start + self.shift
        body = editor.substituted(
            second.body, {second.variable: symbol(name) - start + second.start}
        )
        second = For(name, start, start + trips(second), body, location=second.location)
        sources, sinks = (
            shared_accesses(loop.body, editor.containers, entry_conditions(loop))
            for loop in (first, second)
        )
        varying = combined([first, second]).declares
        orders = [later(name) < symbol(name), later(name) > symbol(name)][: 1 + self.parallel]
        for order in orders:
            found = conflicts(sources, sinks, varying, [order], site.facts, editor.containers)
            require_none(found, nest)

        if not self.shift and site.facts.proves(equal(first.stop, second.stop)):
            fused = evolve(first, body=first.body + body)
        else:
            parts = (
                If((symbol(name) >= loop.start) & (symbol(name) < loop.stop), loop.body)
                for loop in (first, second)
            )
            low, high = minimum(first.start, start), maximum(first.stop, second.stop)
            fused = evolve(first, start=low, stop=site.facts.simplify(high), body=tuple(parts))
        new = (*siblings[: site.position], *before, fused, *after, *siblings[position + 1 :])
        return nest.replace_siblings(site, new, editor.containers.values())


def _moved_aside(
    first: For, between: Body, second: For, containers: Mapping[str, Container]
) -> tuple[list[Node], list[Node]]:
    before: list[Node] = []
    after: list[Node] = []
    for node in between:
        passes = all(_may_pass(earlier, node, containers) for earlier in (first, *after))
        (before if passes else after).append(node)
    if not all(_may_pass(node, second, containers) for node in after):
        raise Refused("a statement between the loops depends on the first and feeds the second")
    return before, after


def _may_pass(earlier: Node, node: Node, containers: Mapping[str, Container]) -> bool:
    first, second = effects(earlier), effects(node)
    if isinstance(earlier, For) and not second.may_raise:
        # Nothing relies on a guard inside a loop before it, other than through its writes.
        first = evolve(first, kinds=frozenset())
    return commute(first, second, containers)
