"""Whether the iterations of a loop may run in any order."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import frozen

from docc.analysis.accesses import accesses
from docc.analysis.dependences import carried
from docc.analysis.effects import combined
from docc.analysis.facts import Facts
from docc.ir import Bind, Break, Container, For, Reduction, Return
from docc.ir.sdfg import may_overlap


@frozen
class Parallelism:
    """The reductions of a parallel loop, or the `obstacle` that keeps it sequential."""

    reductions: tuple[Reduction, ...] = ()
    obstacle: str | None = None


def may_reorder(operator: str, container: Container, strict: bool) -> bool:
    """Whether the contributions to a reduction may be combined in another order."""
    # Of two zeros with different signs, `keep_min` and `keep_max` give the first.
    is_ordered = operator in ("add", "mul", "keep_min", "keep_max")
    return not (strict and container.dtype.is_inexact and is_ordered)


def parallelism(
    loop: For, facts: Facts, containers: Mapping[str, Container], strict: bool = False
) -> Parallelism:
    """Analyse a loop, given the facts before it. `strict` keeps the order of float sums."""
    inside = combined(loop.body)
    if not inside.jumps.isdisjoint((Break, Return)):
        return Parallelism(obstacle="it may be left early")
    if Bind in inside.kinds:
        return Parallelism(obstacle="an array variable is rebound in it")
    reductions: dict[str, str] = {}
    for dependence in carried(loop, facts, containers):
        name, operator = dependence.source.container, dependence.source.reduction
        if name in reductions and dependence.is_reduction:
            continue
        if operator is None or not dependence.is_reduction:
            return Parallelism(obstacle=str(dependence))
        related = (a for a in accesses(loop.body) if may_overlap(containers, a.container, name))
        if any((access.container, access.reduction) != (name, operator) for access in related):
            return Parallelism(obstacle=str(dependence))
        if not may_reorder(operator, containers[name], strict):
            return Parallelism(obstacle=f"strict mode keeps the order of the updates of {name}")
        reductions[name] = operator
    return Parallelism(tuple(Reduction(*item) for item in reductions.items()))
