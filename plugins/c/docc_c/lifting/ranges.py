"""The ranges of symbols, and conditions on entry under which something holds in all iterations."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from types import SimpleNamespace
from typing import NamedTuple

from docc.analysis import Facts
from docc.analysis.elimination import sufficient
from docc.builder import SDFGBuilder
from docc.symbolic import (
    FALSE,
    TRUE,
    ZERO,
    Atom,
    Cond,
    Expr,
    all_of,
    maximum,
    minimum,
    symbol,
    total,
)

#: A size that is neither small nor large, and one that is larger than the others.
_USUAL, _LARGER = 64, 1 << 14


class Counter(NamedTuple):
    """A counted loop that runs all its iterations whole."""

    name: str
    start: Expr
    stop: Expr


#: What stands around a statement. None is a branch, or a loop that may end early.
Context = tuple[Counter | None, ...]


class Ranges:
    def __init__(self, builder: SDFGBuilder) -> None:
        self._builder = builder
        #: The symbols that are not known on entry, oldest first, with inclusive bounds if any.
        self.inner: dict[str, tuple[Expr, Expr] | None] = {}

    def is_fixed(self, value: Expr | Cond) -> bool:
        """Whether a value is known on entry."""
        return self.inner.keys().isdisjoint(value.symbols)

    def holds(self, condition: Cond, facts: Facts) -> bool:
        return facts.given(*self._builder.assumptions).proves(condition)

    @contextmanager
    def tentatively(self) -> Iterator[SimpleNamespace]:
        """Assumptions made inside are taken back, unless `is_kept` is set on what this gives."""
        count, attempt = len(self._builder.assumptions), SimpleNamespace(is_kept=False)
        yield attempt
        if not attempt.is_kept:
            del self._builder.assumptions[count:]
            self._builder.forget_facts()

    def require(self, condition: Cond, facts: Facts, *, always: bool = False) -> bool:
        """Make sure of a condition where the facts hold, by assumptions if need be.

        An assumption that only tiny sizes meet is not made, unless `always` is set.
        """
        chosen: list[Cond] = []
        depths = {name: depth for depth, name in enumerate(self.inner)}
        known = facts.given(*self._builder.assumptions)
        for part in condition.conjuncts:
            if known.proves(part):
                continue
            for option in islice(sufficient(part, known, depths), 4):
                if (always or is_plausible(option)) and known.allows(option, *chosen):
                    chosen.append(option)
                    break
            else:
                return False
        self._builder.assume(all_of(chosen))
        return True

    def extreme(self, value: Expr, upper: bool) -> Expr | None:
        """A bound on a value over all iterations, in symbols that are known on entry."""
        name = next((each for each in reversed(self.inner) if each in value.symbols), None)
        if name is None:
            return value
        scale = value.coefficient(name)
        if scale is None:
            return self._by_terms(value, name, upper)
        bounds = self.inner[name]
        if bounds is None:
            return None
        facts = Facts(self._builder.assumptions)
        if facts.proves(scale >= 0) or facts.proves(scale <= 0):
            chosen = bounds[upper == facts.proves(scale >= 0)]
            return self.extreme(value.subs({name: chosen}), upper)
        return self._widest([value.subs({name: bound}) for bound in bounds], upper)

    def _widest(self, values: Sequence[Expr], upper: bool) -> Expr | None:
        found = [bound for value in values if (bound := self.extreme(value, upper))]
        return (maximum if upper else minimum)(*found) if len(found) == len(values) else None

    def _by_terms(self, value: Expr, name: str, upper: bool) -> Expr | None:
        """Take apart a term in which the symbol is not simply a factor."""
        for monomial, _ in value.terms:
            for atom in monomial:
                if name in atom.symbols and atom.kind != "symbol":
                    return self._without(value, atom, upper)
        terms = [Expr((term,), 0) for term in value.terms]
        if len(terms) > 1:
            found = [bound for term in terms if (bound := self.extreme(term, upper))]
            return total(found) + value.constant if len(found) == len(terms) else None
        return None

    def _without(self, value: Expr, atom: Atom, upper: bool) -> Expr | None:
        terms = [(tuple(a for a in m if a is not atom), m, c) for m, c in value.terms if atom in m]
        if any(len(rest) + 1 < len(monomial) for rest, monomial, _ in terms):
            return None
        scale = total(Expr(((rest, c),), 0) if rest else c for rest, _, c in terms)
        others = value - scale * atom.expr
        options: list[Expr | None] = list(atom.args)
        if atom.kind == "mod":
            options = [minimum(atom.args[1] + 1, 0), maximum(atom.args[1] - 1, 0)]
        elif atom.kind == "floordiv":
            if not self.is_fixed(atom.args[1]):
                return None
            ends = (self.extreme(atom.args[0], side) for side in (False, True))
            options = [end and end // atom.args[1] for end in ends]
        values = [others + scale * option for option in options if option]
        if len(values) < len(options):
            return None
        if atom.kind in ("min", "max") and scale.is_constant:
            if (atom.kind == "min") == (upper == (scale.constant > 0)):  # Each operand is a bound.
                found = [bound for each in values if (bound := self.extreme(each, upper))]
                return (minimum if upper else maximum)(*found) if found else None
        return self._widest(values, upper)

    def attained(self, value: Expr, upper: bool, context: Context) -> tuple[Expr, Cond] | None:
        """A value at the far corner of its loops, and the condition that they get there."""
        entered: list[Expr] = []
        for loop in reversed(context):
            if loop is None or is_often_empty(loop):
                return None
            scales = (e.coefficient(loop.name) for e in (value * (1 if upper else -1), *entered))
            scale = next((each for each in scales if each and each is not ZERO), ZERO)
            grows = scale.terms[0][1] > 0 if scale.terms else scale.constant > 0
            corner = {loop.name: loop.stop - 1 if grows else loop.start}
            # At the tip of a triangle, the inner loop is empty.
            lengths = [each.subs(corner) for each in entered]
            if (back := max((1 - n.constant for n in lengths if n.is_constant), default=0)) > 0:
                corner[loop.name] += -back if grows else back
                entered.append(loop.stop - loop.start - back)
            value = value.subs(corner)
            entered = [*(each.subs(corner) for each in entered), loop.stop - loop.start]
        condition = all_of(each > 0 for each in entered)
        if condition is FALSE or not (self.is_fixed(value) and self.is_fixed(condition)):
            return None
        return (value, condition) if is_plausible(condition) else None


def is_plausible(condition: Cond) -> bool:
    """Whether each part holds if all symbols are of a usual size, or if one is larger or zero."""
    for part in condition.conjuncts:
        alike = dict.fromkeys(part.symbols, _USUAL)
        sizes = (_LARGER, 0) if len(alike) > 1 else (_LARGER,)
        samples = (alike, *({**alike, name: size} for name in alike for size in sizes))
        if not any(part.subs(sample) is TRUE for sample in samples):
            return False
    return True


def strongest(conditions: Iterable[Cond]) -> list[Cond]:
    """Of the bounds on one value that differ by a constant, the tightest alone."""
    best: dict[object, Cond] = {}
    for each in all_of(conditions).conjuncts:
        key = each.expr.terms if each.kind == "ge" else each
        if key not in best or each.expr.constant < best[key].expr.constant:
            best[key] = each
    return list(best.values())


def usual(value: Expr) -> int:
    """A value when all its symbols are of a usual size."""
    return value.evaluate(dict.fromkeys(value.symbols, _USUAL))


def within(name: str, low: Expr | int, high: Expr | int) -> Cond:
    return (symbol(name) >= low) & (symbol(name) <= high)


def is_often_empty(loop: Counter) -> bool:
    """Whether a loop takes what another has left over."""
    if any(atom.kind == "mod" for atom in (loop.stop - loop.start).atoms()):
        return True
    return any(atom.kind == "floordiv" or _has_quotient(atom) for atom in loop.start.atoms())


def _has_quotient(atom: Atom) -> bool:
    return any(inner.kind == "floordiv" for arg in atom.args for inner in arg.atoms())
