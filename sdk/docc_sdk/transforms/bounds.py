"""The bounds of loops that are not rectangular, by Fourier-Motzkin elimination."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set

from docc.analysis import Facts
from docc.analysis.facts import entry_conditions
from docc.ir import For
from docc.nest import Nest
from docc.symbolic import Cond, Expr, maximum, minimum, symbol
from docc_sdk.transforms.editing import Refused, no_overflow


def bound_symbols(loop: For) -> frozenset[str]:
    return loop.start.symbols | loop.stop.symbols


def domain(loops: Iterable[For]) -> tuple[Cond, ...]:
    """What holds inside all of some nested loops."""
    return tuple(condition for loop in loops for condition in entry_conditions(loop))


def unfolded(condition: Cond, names: Set[str]) -> Iterator[Cond]:
    """Conditions that together say the same, with minima, maxima and quotients taken apart."""
    for monomial, scale in condition.expr.terms if condition.kind == "ge" else ():
        atom, *others = monomial
        if others or names.isdisjoint(atom.symbols):
            continue
        rest = condition.expr - atom.expr * scale
        if atom.kind == ("min" if scale > 0 else "max"):
            for arg in atom.args:
                yield from unfolded(rest + arg * scale >= 0, names)
            return
        if atom.kind == "floordiv" and abs(scale) == 1 and atom.args[1].is_constant:
            dividend, divisor = atom.args
            same = dividend + rest * divisor >= 0 if scale > 0 else dividend < (rest + 1) * divisor
            yield from unfolded(same, names)
            return
    yield condition


def is_affine(condition: Cond, names: Iterable[str]) -> bool:
    scales = (condition.expr.coefficient(name) for name in names)
    return condition.kind == "ge" and all(s is not None and s.is_constant for s in scales)


def hull(
    name: str, conditions: Iterable[Cond], dropped: Set[str], facts: Facts
) -> tuple[Expr, Expr]:
    """A start and a stop, without the `dropped` symbols, around all that `name` can be."""
    names = {name, *dropped}
    parts = (part for each in conditions for part in unfolded(each, names))
    kept = [part for part in parts if is_affine(part, names)]
    for other in sorted(dropped - {name}):
        scaled = [(each.expr, _scale(each.expr, other)) for each in dict.fromkeys(kept)]
        kept = [value >= 0 for value, scale in scaled if not scale]
        kept += [
            low * -down + high * up >= 0
            for low, up in scaled
            for high, down in scaled
            if down < 0 < up
        ]
        kept = [each for each in kept if each.symbols]
    found = Facts(kept)
    lows, highs = (list(found.bounds(name, upper)) for upper in (False, True))
    if not (lows and highs):
        raise Refused(f"the range of `{name}` has no affine limits")
    return facts.simplify(maximum(*lows)), facts.simplify(minimum(*(h + 1 for h in highs)))


def _scale(value: Expr, name: str) -> int:
    scale = value.coefficient(name)
    assert scale is not None
    return scale.constant


def window(loop: For) -> tuple[Expr, int] | None:
    """The start and the length of the shortest range of constant length that a loop stays in."""
    found = Facts(entry_conditions(loop))
    gaps = [
        (low, max((high - low).constant + 1, 0))
        for low in found.bounds(loop.variable, upper=False)
        for high in found.bounds(loop.variable, upper=True)
        if (high - low).is_constant
    ]
    return min(gaps, key=lambda gap: gap[1], default=None)


def require_small(values: Sequence[Expr], facts: Facts, nest: Nest) -> None:
    """Bounds that a step works out must not wrap around."""
    names = sorted(set[str]().union(*(value.symbols for value in values)))
    if not facts.proves(no_overflow((symbol(name) * 2 for name in names), nest)):
        raise Refused("a bound may be too large to compute with")
