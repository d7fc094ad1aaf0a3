from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve, frozen

from docc.analysis import combined, effects, parallelism
from docc.ir import Body, For, Map, Node
from docc.nest import Nest, Site
from docc.symbolic import maximum, minimum, symbol
from docc_sdk.transforms.editing import (
    Editor,
    LoopStep,
    Refused,
    require_one_kind_of_error,
    safe_trips,
)
from docc_sdk.transforms.unroll import MOST_COPIES, require_room


@frozen
class UnrollAndJam(LoopStep):
    """Run `factor` iterations of a parallel loop side by side, through its inner loops.

        for i: for k: S(i, k)   ->   for i by 2: for k: S(i, k); S(i + 1, k)

    A loop for the iterations that are left over follows. Of an innermost loop whose range moves
    with the iteration, the copies share the part that they all have.
    """

    name = "unroll_and_jam"
    factor: int = 4

    def require_unmapped(self, nest: Nest, site: Site) -> None:
        """The loop touches the same elements afterwards, so the proofs of maps around it hold."""
        if Map in effects(site.loop).kinds:
            raise Refused("the nest is already mapped to threads or vectors")

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop = site.loop
        if not 2 <= self.factor <= MOST_COPIES:
            raise Refused(f"the factor must be from 2 to {MOST_COPIES}")
        if combined(loop.body).jumps:
            raise Refused(f"loop `{loop.variable}` has a jump")
        require_room(loop, self.factor)
        require_one_kind_of_error(loop.body)
        if obstacle := parallelism(loop, site.facts, nest.containers, nest.strict).obstacle:
            raise Refused(obstacle)
        editor = Editor.of(nest)
        name = editor.fresh(f"{loop.variable}_block")
        first = loop.start + symbol(name) * self.factor
        copies = [editor.cloned(loop.body, {loop.variable: first + k}) for k in range(self.factor)]
        count = site.facts.simplify(maximum(safe_trips(loop, nest), 0)) // self.factor
        main = For(name, count * 0, count, _jammed(editor, copies), location=loop.location)
        return editor.put(nest, site, [main, evolve(loop, start=loop.start + count * self.factor)])


def _jammed(editor: Editor, copies: Sequence[Body]) -> Body:
    result: list[Node] = []
    for nodes in zip(*copies, strict=True):
        loops = [node for node in nodes if isinstance(node, For)]
        if len({(each.start, each.stop) for each in loops}) == 1 and not _jumps(loops[0]):
            result.append(_together(editor, loops))
        elif loops and not _jumps(loops[0]) and not combined(loops[0].body).has_loops:
            result += _ragged(editor, loops)
        else:
            result += nodes
    return tuple(result)


def _together(editor: Editor, loops: Sequence[For]) -> For:
    shared = symbol(loops[0].variable)
    bodies = [editor.substituted(each.body, {each.variable: shared}) for each in loops]
    return evolve(loops[0], body=_jammed(editor, bodies))


def _ragged(editor: Editor, loops: Sequence[For]) -> Body:
    """What each loop does before the range that all have, that range, and what is left of each."""
    start, stop = maximum(*(x.start for x in loops)), minimum(*(x.stop for x in loops))
    heads = [evolve(x, stop=minimum(start, x.stop)) for x in loops if x.start is not start]
    tails = [evolve(x, start=maximum(start, stop)) for x in loops if x.stop is not stop]
    before, after = editor.cloned(heads), editor.cloned(tails)
    return (*before, evolve(_together(editor, loops), start=start, stop=stop), *after)


def _jumps(loop: For) -> bool:
    return bool(combined(loop.body).jumps)
