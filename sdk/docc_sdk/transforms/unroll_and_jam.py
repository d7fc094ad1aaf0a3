from __future__ import annotations

from collections.abc import Callable, Sequence

from attrs import evolve, frozen

from docc.analysis import combined, parallelism
from docc.ir import Body, For, Node
from docc.nest import Nest, Site
from docc.symbolic import maximum, minimum, symbol
from docc_sdk.transforms.editing import (
    Editor,
    InnerStep,
    Refused,
    band,
    require_one_kind_of_error,
    safe_trips,
)
from docc_sdk.transforms.interchange import require_exchangeable
from docc_sdk.transforms.unroll import MOST_COPIES, require_room

_Merge = Callable[[Editor, Sequence[Body]], Body]


@frozen
class UnrollAndJam(InnerStep):
    """Run `factor` iterations of a loop side by side, through its inner loops.

        for i: for k: S(i, k)   ->   for i by 2: for k: S(i, k); S(i + 1, k)

    A loop for the iterations that are left over follows. Of an innermost loop whose range moves
    with the iteration, the copies share the part that they all have. The loop must be parallel,
    or the outer of two that could be interchanged.
    """

    name = "unroll_and_jam"
    factor: int = 4

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        loop = site.loop
        if not 2 <= self.factor <= MOST_COPIES:
            raise Refused(f"the factor must be from 2 to {MOST_COPIES}")
        if combined(loop.body).jumps:
            raise Refused(f"loop `{loop.variable}` has a jump")
        require_room(loop, self.factor)
        require_one_kind_of_error(loop.body)
        if obstacle := parallelism(loop, site.facts, nest.containers, nest.strict).obstacle:
            loops = band(loop)
            if len(loops) != 2 or combined(loops[1].body).has_loops:
                raise Refused(obstacle)
            require_exchangeable(nest, site, loops[1])
        editor = Editor.of(nest)
        name = editor.fresh(f"{loop.variable}_block")
        first = loop.start + symbol(name) * self.factor
        copies = [editor.cloned(loop.body, {loop.variable: first + k}) for k in range(self.factor)]
        count = site.facts.simplify(maximum(safe_trips(loop, nest), 0)) // self.factor
        if obstacle:  # In the one inner loop, each copy must be done before the next begins.
            body = _ragged(editor, [each for (each,) in copies if isinstance(each, For)], _in_turn)
        else:
            body = _jammed(editor, copies)
        main = For(name, count * 0, count, body, location=loop.location)
        return editor.put(nest, site, [main, evolve(loop, start=loop.start + count * self.factor)])


def _jammed(editor: Editor, copies: Sequence[Body]) -> Body:
    result: list[Node] = []
    for nodes in zip(*copies, strict=True):
        loops = [node for node in nodes if isinstance(node, For)]
        if len({(each.start, each.stop) for each in loops}) == 1 and not _jumps(loops[0]):
            result.append(_together(editor, loops, _jammed))
        elif loops and not _jumps(loops[0]) and not combined(loops[0].body).has_loops:
            result += _ragged(editor, loops, _jammed)
        else:
            result += nodes
    return tuple(result)


def _in_turn(editor: Editor, copies: Sequence[Body]) -> Body:
    return tuple(node for each in copies for node in each)


def _together(editor: Editor, loops: Sequence[For], merge: _Merge) -> For:
    shared = symbol(loops[0].variable)
    bodies = [editor.substituted(each.body, {each.variable: shared}) for each in loops]
    return evolve(loops[0], body=merge(editor, bodies))


def _ragged(editor: Editor, loops: Sequence[For], merge: _Merge) -> Body:
    """What each loop does before the range that all have, that range, and what is left of each."""
    start, stop = maximum(*(x.start for x in loops)), minimum(*(x.stop for x in loops))
    heads = [evolve(x, stop=minimum(start, x.stop)) for x in loops if x.start is not start]
    tails = [evolve(x, start=maximum(start, stop)) for x in loops if x.stop is not stop]
    before, after = editor.cloned(heads), editor.cloned(tails)
    return (*before, evolve(_together(editor, loops, merge), start=start, stop=stop), *after)


def _jumps(loop: For) -> bool:
    return bool(combined(loop.body).jumps)
