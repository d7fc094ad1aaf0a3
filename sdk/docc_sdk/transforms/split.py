from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cmp_to_key

from attrs import evolve, frozen

from docc.analysis import Facts, combined
from docc.ir import Break, For, Guard, If, Node
from docc.ir.traversal import map_symbolic, walk
from docc.nest import Nest, Site
from docc.symbolic import TRUE, Cond, Expr, maximum, minimum, symbol
from docc_sdk.transforms.editing import Editor, LoopStep, Refused, no_overflow

#: The most places at which one loop is cut.
_MOST_CUTS = 4


@frozen
class Split(LoopStep):
    """Cut a loop where conditions on its variable change, so that each part can drop them.

    for i in range(n): S(a[i - 1 if i else n - 1])   ->   S(a[n - 1]); for i in range(1, n): ...
    """

    name = "split"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        cuts = cut_points(site.loop, site.facts)
        if not 0 < len(cuts) <= _MOST_CUTS:
            raise Refused(f"the conditions in the loop change at {len(cuts)} places")
        return cut_at(cuts, nest, site)


def cut_at(cuts: Sequence[Expr], nest: Nest, site: Site) -> Nest:
    """One copy of a loop for each range between the cuts."""
    loop, facts = site.loop, site.facts
    if Break in combined(loop.body).jumps:
        raise Refused(f"loop `{loop.variable}` may be left early")
    editor, start = Editor.of(nest), loop.start
    parts: list[Node] = []
    for cut in [*cuts, loop.stop]:
        parts += editor.cloned([evolve(loop, start=start, stop=minimum(cut, loop.stop))])
        start = facts.simplify(maximum(start, cut))
    fits = facts.simplify(no_overflow(cuts, nest))
    if fits is not TRUE:
        parts = [If(fits, tuple(parts), (loop,), location=loop.location)]
    return editor.put(nest, site, parts)


def cut_points(loop: For, facts: Facts) -> list[Expr]:
    """The iterations at which a condition differs from the one before, roughly in order."""
    inner, name = combined(loop.body).declares, loop.variable
    points: dict[Expr, None] = {}
    for condition in conditions_in(loop):
        scale = condition.expr.coefficient(name)
        if scale and scale.is_constant and abs(scale.constant) == 1:
            if inner.isdisjoint(condition.symbols):
                root = symbol(name) - condition.expr * scale.constant
                equality = condition.kind != "ge"
                cuts = (root, root + 1) if equality else (root + (scale.constant < 0),)
                points.update(dict.fromkeys(cuts))
    useful = [p for p in points if facts.allows(p > loop.start, p < loop.stop)]

    def order(first: Expr, second: Expr) -> int:
        gap = first - second
        return gap.terms[0][1] if gap.terms else gap.constant

    return sorted(useful, key=cmp_to_key(order))


def conditions_in(loop: For, guards: bool = False) -> list[Cond]:
    """The comparisons in the branches and selections of a loop's body."""
    found: list[Cond] = []

    def note(value: Expr | Cond) -> Expr | Cond:
        found.extend(_comparisons(value))
        return value

    for node in walk(loop.body):
        if isinstance(node, If):
            note(node.condition)
        elif guards or not isinstance(node, Guard):
            map_symbolic(node, note)
    return list(dict.fromkeys(found))


def _comparisons(value: Expr | Cond) -> Iterator[Cond]:
    if isinstance(value, Cond):
        if value.symbols and not value.parts:
            yield value
        yield from _comparisons(value.expr)
        for part in value.parts:
            yield from _comparisons(part)
        return
    for atom in value.atoms():
        if atom.kind in ("min", "max") and len(atom.args) == 2:
            yield atom.args[0] >= atom.args[1]
        if atom.kind == "select":
            yield from _comparisons(atom.condition)
        for operand in atom.args:
            yield from _comparisons(operand)
