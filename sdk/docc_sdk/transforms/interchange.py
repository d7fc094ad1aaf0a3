from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve, frozen

from docc.analysis import Facts, combined
from docc.analysis.dependences import conflicts, later, shared_accesses
from docc.analysis.facts import entry_conditions
from docc.ir import For
from docc.nest import Nest, Site
from docc.symbolic import Cond, Expr, maximum, minimum, symbol
from docc_sdk.transforms.bounds import hull, is_affine, unfolded
from docc_sdk.transforms.editing import (
    LoopStep,
    Refused,
    band,
    require_none,
    require_one_kind_of_error,
    require_whole_iterations,
)


@frozen
class Interchange(LoopStep):
    """Swap a loop with the one that is perfectly nested in it.

    for i: for j: S(i, j)   ->   for j: for i: S(i, j)
    """

    name = "interchange"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        outer, *rest = band(site.loop)
        if not rest:
            raise Refused(f"loop `{outer.variable}` does not consist of one loop")
        inner = rest[0]
        require_exchangeable(nest, site, inner)
        domain = (*entry_conditions(outer), *entry_conditions(inner))
        if outer.variable in inner.start.symbols | inner.stop.symbols:
            outer, inner = _exchanged_bounds(outer, inner, domain, site.facts)
        return nest.replace(site, [evolve(inner, body=(evolve(outer, body=inner.body),))])


def require_exchangeable(nest: Nest, site: Site, inner: For, slope: int = 0) -> None:
    """No iteration may depend on one that is earlier in the outer loop and later in the inner.

    The inner loop counts as skewed by `slope`.
    """
    outer = site.loop
    require_whole_iterations(outer)
    require_whole_iterations(inner)
    require_one_kind_of_error(inner.body)
    i, j = outer.variable, inner.variable
    domain = (*entry_conditions(outer), *entry_conditions(inner))
    found = shared_accesses(inner.body, nest.containers, domain)
    crossing = [symbol(i) < later(i), symbol(j) + symbol(i) * slope > later(j) + later(i) * slope]
    varying = combined([outer]).declares
    require_none(conflicts(found, found, varying, crossing, site.facts, nest.containers), nest)


def _exchanged_bounds(
    outer: For, inner: For, domain: Sequence[Cond], facts: Facts
) -> tuple[For, For]:
    """The bounds of a nest that is not rectangular, by Fourier-Motzkin elimination."""
    names = {outer.variable, inner.variable}
    domain = [part for condition in domain for part in unfolded(condition, names)]
    if any(names.isdisjoint(c.symbols) and not facts.proves(c) for c in domain):
        raise Refused("the bounds of the loops are not affine")
    lows, highs = _bounds(outer.variable, domain)
    if not (lows and highs):
        raise Refused("the bounds of the loops are not affine")
    first, end = hull(inner.variable, domain, {outer.variable}, facts)
    inner = evolve(inner, start=first, stop=end)
    inside = facts.inside(inner)
    start, stop = maximum(*lows), minimum(*(high + 1 for high in highs))
    return evolve(outer, start=inside.simplify(start), stop=inside.simplify(stop)), inner


def _bounds(name: str, conditions: Sequence[Cond]) -> tuple[list[Expr], list[Expr]]:
    """The inclusive lower and upper bounds that some conditions give for a symbol."""
    mentioning = [condition for condition in conditions if name in condition.symbols]
    if not all(is_affine(condition, [name]) for condition in mentioning):
        raise Refused("the bounds of the loops are not affine")
    facts = Facts(mentioning)
    return list(facts.bounds(name, upper=False)), list(facts.bounds(name, upper=True))
