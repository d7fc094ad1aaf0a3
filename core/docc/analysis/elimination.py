"""Conditions over fewer symbols that imply a given one, such as ``n <= m`` for ``i < m``."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from docc.analysis.facts import Facts
from docc.symbolic import TRUE, Atom, Cond, Expr, all_of

#: How many alternatives are followed at each step.
_BREADTH = 3


def sufficient(condition: Cond, facts: Facts, depths: Mapping[str, int]) -> Iterator[Cond]:
    """Conditions free of the symbols in `depths`, each of which, with the facts, implies this one.

    Symbols are replaced by their worst bounds, from the deepest. A bound may use shallower ones.
    """
    if depths.keys().isdisjoint(condition.symbols):
        yield condition
    elif facts.proves(condition):
        yield TRUE
    elif condition.kind == "and":
        yield from _all(condition.parts, facts, depths)
    elif condition.kind == "or":
        for part in condition.parts:
            yield from sufficient(part, facts, depths)
    elif condition.kind == "eq":
        yield from _all((condition.expr >= 0, condition.expr <= 0), facts, depths)
    elif condition.kind == "ne":
        yield from sufficient((condition.expr > 0) | (condition.expr < 0), facts, depths)
    else:
        for stronger in islice(_stronger(condition.expr, facts, depths), _BREADTH):
            yield from sufficient(stronger, facts, depths)


def _all(parts: tuple[Cond, ...], facts: Facts, depths: Mapping[str, int]) -> Iterator[Cond]:
    options = [list(islice(sufficient(part, facts, depths), _BREADTH)) for part in parts]
    for choice in range(max(map(len, options)) if all(options) else 0):
        yield all_of(each[min(choice, len(each) - 1)] for each in options)


def _stronger(value: Expr, facts: Facts, depths: Mapping[str, int]) -> Iterator[Cond]:
    """Conditions that imply ``value >= 0`` and are one step closer to losing a symbol."""
    name = max(depths.keys() & value.symbols, key=lambda each: (depths[each], each))
    scale = value.coefficient(name)
    if scale is None:
        for monomial, factor in value.terms:
            if len(monomial) == 1 and monomial[0].kind != "symbol" and name in monomial[0].symbols:
                yield from _unwrapped(monomial[0], factor, value - monomial[0].expr * factor)
                return
        return
    for upper in (False, True):
        sign = scale <= 0 if upper else scale >= 0
        if sign.symbols or sign is TRUE:
            for bound in facts.bounds(name, upper):
                if all(depths.get(each, -1) < depths[name] for each in bound.symbols):
                    yield sign & (value.subs({name: bound}) >= 0)


def _unwrapped(atom: Atom, factor: int, rest: Expr) -> Iterator[Cond]:
    """Conditions that imply ``factor * atom + rest >= 0``, in terms of the atom's operands."""
    cases = [arg * factor + rest >= 0 for arg in atom.args]
    if atom.kind == "select" or (atom.kind, factor > 0) in (("min", True), ("max", False)):
        yield all_of(cases)
    elif atom.kind in ("min", "max"):
        yield from cases
    elif atom.kind == "mod":
        divisor = atom.args[1]
        yield (divisor > 0) & (rest >= 0 if factor > 0 else (divisor - 1) * factor + rest >= 0)
    else:
        dividend, divisor = atom.args
        slack = divisor - 1 if factor > 0 else 0
        exact = divisor - 1 if abs(factor) == 1 else 0
        yield (divisor > 0) & ((dividend - slack) * factor + rest * divisor + exact >= 0)
