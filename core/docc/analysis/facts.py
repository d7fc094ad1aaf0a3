"""What is known about symbols at one point of a program, and what follows from it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import TypeVar

from docc.analysis.relevance import FactIndex
from docc.analysis.solver import choices, satisfiable
from docc.ir import SDFG, For, Guard, If, Node
from docc.symbolic import FALSE, TRUE, Atom, Cond, Expr, product, symbol, total

S = TypeVar("S", Expr, Cond)

#: How many symbols of a product are replaced by their bounds before a proof gives up.
_NONLINEAR_DEPTH = 4
#: Each choice between cases doubles isl's work, so facts that bring more are left out of a proof.
_MOST_CHOICES = 6
#: So many facts are searched one by one, and more through an index.
_FEW = 32


class Facts:
    """An immutable set of conditions that hold. Proofs are sound, but may fail to be found."""

    __slots__ = ("_index", "_proved", "conditions")

    def __init__(self, conditions: Iterable[Cond] = ()) -> None:
        parts = [part for c in conditions for part in (c.parts if c.kind == "and" else (c,))]
        #: Each with its number.
        self.conditions = dict(zip(dict.fromkeys(parts), count()))
        self._index: FactIndex | None = None
        self._proved: dict[Cond, bool] = {}

    @staticmethod
    def on_entry(sdfg: SDFG) -> Facts:
        arrays = (sdfg.containers[name] for name in sdfg.arguments if name in sdfg.containers)
        extents = (extent >= 0 for array in arrays for extent in array.shape)
        return _extended(_NONE, (*extents, *sdfg.assumptions))

    def given(self, *conditions: Cond) -> Facts:
        if all(condition is TRUE for condition in conditions):
            return self
        return _extended(self, conditions)

    def inside(self, node: Node, branch: int = 0) -> Facts:
        """The facts at the start of one of a node's bodies."""
        return self.given(*entry_conditions(node, branch))

    def after(self, node: Node) -> Facts:
        return self.given(node.condition) if isinstance(node, Guard) else self

    def proves(self, condition: Cond) -> bool:
        if condition is TRUE or condition in self.conditions:
            return True
        if condition is FALSE:
            return False
        if condition not in self._proved:
            self._proved[condition] = all(map(self._proves_one, condition.conjuncts))
        return self._proved[condition]

    def allows(self, *conditions: Cond) -> bool:
        """False only if the conditions cannot hold together with the facts."""
        if any(condition is FALSE for condition in conditions):
            return False
        chosen = {part for condition in conditions for part in condition.conjuncts}
        if not chosen:
            return True
        asked = frozenset(chosen)
        symbols = set[str]().union(*(condition.symbols for condition in chosen))
        cases = frozenset[object]().union(*map(choices, chosen))
        rest = _without_loose_ends(self._near(symbols), symbols)
        while related := [fact for fact in rest if not symbols.isdisjoint(fact.symbols)]:
            rest = [fact for fact in rest if symbols.isdisjoint(fact.symbols)]
            for fact in reversed(related):
                if (own := choices(fact)) <= cases or len(cases | own) <= _MOST_CHOICES:
                    chosen.add(fact)
                    symbols |= fact.symbols
                    cases |= own
        answer = satisfiable(frozenset(chosen))
        if answer is None:  # Without the facts that have cases, isl may get through.
            answer = satisfiable(frozenset(c for c in chosen if c in asked or not choices(c)))
        return answer is not False

    def bounds(self, name: str, upper: bool) -> Iterator[Expr]:
        """Lower or upper bounds that single facts give for a symbol, the newest first."""
        for fact in reversed(self._about(name)):
            if fact.kind in ("ge", "eq"):
                scale = fact.expr.coefficient(name)
                if scale is None or not scale.is_constant:
                    continue
                if fact.kind == "eq" and abs(scale.constant) != 1:
                    continue
                if fact.kind == "eq" or (scale.constant < 0) == upper:
                    rest = fact.expr - scale * symbol(name)
                    yield rest // -scale if scale.constant < 0 else -(rest // scale)

    def simplify(self, value: S) -> S:
        """An equal value, less the comparisons, minima, maxima and selections that are decided."""
        if isinstance(value, Cond):
            if value.parts or not value.symbols:
                return value.rebuild(value.expr, map(self.simplify, value.parts))
            plain = value.rebuild(self.simplify(value.expr), ())
            return TRUE if self.proves(plain) else FALSE if self.proves(~plain) else plain
        if all(atom.kind == "symbol" for atom in value.atoms()):
            return value
        terms = (product(map(self._simplify_atom, monomial)) * c for monomial, c in value.terms)
        return total(terms) + value.constant

    def _indexed(self) -> FactIndex | None:
        if self._index is None and len(self.conditions) > _FEW:
            self._index = FactIndex(self.conditions)
        return self._index

    def _about(self, name: str) -> Sequence[Cond]:
        index = self._indexed()
        return index.about(name) if index else [c for c in self.conditions if name in c.symbols]

    def _near(self, symbols: Iterable[str]) -> Iterable[Cond]:
        index = self._indexed()
        return index.near(symbols) if index else self.conditions

    def _simplify_atom(self, atom: Atom) -> Expr:
        if atom.kind == "symbol":
            return atom.expr
        args = [self.simplify(arg) for arg in atom.args]
        if atom.kind in ("min", "max"):
            for arg in list(args):
                sign = 1 if atom.kind == "min" else -1
                if any(o is not arg and self.proves((arg - o) * sign >= 0) for o in args):
                    args.remove(arg)
        elif atom.kind == "mod" and self.proves((args[0] >= 0) & (args[0] < args[1])):
            return args[0]
        return atom.rebuild(args, self.simplify(atom.condition))

    def _proves_one(self, condition: Cond) -> bool:
        value = condition.expr
        if condition.kind == "ge":
            for fact in min(map(self._about, value.symbols), key=len, default=()):
                weaker = fact.expr.terms == value.terms and fact.expr.constant <= value.constant
                if weaker and fact.kind == "ge":
                    return True
        if not self.allows(~condition):
            return True
        if not _factors(value):
            return False
        if condition.kind == "ge":
            return self._is_nonnegative(value, _NONLINEAR_DEPTH)
        if condition.kind == "ne":
            return any(self._is_nonnegative(v - 1, _NONLINEAR_DEPTH) for v in (value, -value))
        return False

    def _is_nonnegative(self, value: Expr, depth: int) -> bool:
        """Replace a factor of a product by its worst bound until the rest is linear."""
        names = _factors(value)
        if not names:
            return self.proves(value >= 0)
        for name in names if depth else ():
            scale = value.coefficient(name)
            if scale is None:
                continue
            for upper in (False, True):
                if self._is_nonnegative(-scale if upper else scale, depth - 1) and any(
                    self._is_nonnegative(value.subs({name: bound}), depth - 1)
                    for bound, _ in zip(self.bounds(name, upper), range(2), strict=False)
                ):
                    return True
        return False


_NONE = Facts()


@lru_cache(maxsize=1 << 8)
def _extended(known: Facts, conditions: tuple[Cond, ...]) -> Facts:
    """Each step of a recipe comes to the same facts again, and finds their proofs there."""
    facts = Facts()
    numbers = facts.conditions = known.conditions.copy()
    for condition in conditions:
        for part in condition.conjuncts:
            numbers.setdefault(part, len(numbers))
    return facts


def _without_loose_ends(facts: Iterable[Cond], asked: set[str]) -> list[Cond]:
    """Leave out disjunctions about a symbol that nothing else has: each doubles isl's work."""
    facts = list(facts)
    if all(fact.kind != "or" for fact in facts):
        return facts
    counts = Counter(name for fact in facts for name in fact.symbols - asked)
    return [f for f in facts if f.kind != "or" or all(counts[name] != 1 for name in f.symbols)]


def unbounded_arguments(sdfg: SDFG) -> frozenset[str]:
    """The arguments that no assumption keeps far from the limits of int64."""
    sides = Counter(
        name
        for name, _ in {
            (term[0][0].text, term[1])
            for each in sdfg.assumptions
            if each.kind == "ge" and len(each.expr.terms) == 1 and each.expr.constant <= 1 << 48
            for term in each.expr.terms
            if len(term[0]) == 1
        }
    )
    return frozenset(name for name in sdfg.arguments if sides[name] < 2)


def entry_conditions(node: Node, branch: int = 0) -> tuple[Cond, ...]:
    """What holds in one of a node's bodies because control got there."""
    if isinstance(node, For):
        return range_conditions(node.variable, node.start, node.stop)
    if isinstance(node, If):
        return (~node.condition if branch else node.condition,)
    return ()


@lru_cache(maxsize=1 << 12)
def range_conditions(variable: str, start: Expr, stop: Expr) -> tuple[Cond, ...]:
    """``start <= variable < stop``, with a maximum below and a minimum above taken apart."""
    index = symbol(variable)
    return (
        *(index >= bound for bound in _operands(start, "max")),
        *(index < bound for bound in _operands(stop, "min")),
    )


def _operands(value: Expr, kind: str) -> list[Expr]:
    for monomial, scale in value.terms:
        if scale == 1 and len(monomial) == 1 and monomial[0].kind == kind:
            return [value - monomial[0].expr + arg for arg in monomial[0].args]
    return [value]


def _factors(value: Expr) -> list[str]:
    """The symbols that are multiplied by something other than a constant."""
    products = (monomial for monomial, _ in value.terms if len(monomial) > 1)
    return sorted({a.text for monomial in products for a in monomial if a.kind == "symbol"})
