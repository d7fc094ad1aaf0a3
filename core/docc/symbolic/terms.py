"""Interned integer expressions and conditions in a normal form.

An expression is a polynomial with integer coefficients over atoms: symbols, floor divisions,
remainders, minima, maxima and selections. Equal normal forms are the same object, so ``==`` is
structural and costs nothing. Integers are unbounded, division rounds down, and both ``x // 0``
and ``x % 0`` are 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal, NoReturn, TypeAlias
from weakref import WeakValueDictionary

from docc.limits import EXPRESSION_LENGTH, FACTORS, TERMS

AtomKind: TypeAlias = Literal["symbol", "floordiv", "mod", "min", "max", "select"]
CondKind: TypeAlias = Literal["ge", "eq", "ne", "and", "or"]
Monomial: TypeAlias = "tuple[Atom, ...]"
Terms: TypeAlias = "tuple[tuple[Monomial, int], ...]"
ExprLike: TypeAlias = "Expr | int"

_NO_SYMBOLS: frozenset[str] = frozenset()
_SIGNS = {"ge": ">=", "eq": "==", "ne": "!="}
#: An object is added only when it is complete, because another thread may find it at once.
_INTERNED: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()


def _union(parts: Iterable[Atom | Expr | Cond]) -> frozenset[str]:
    return _NO_SYMBOLS.union(*[part.symbols for part in parts])


class Atom:
    """A factor that is not itself a sum or a product. A selection also has a `condition`."""

    __slots__ = ("__weakref__", "args", "condition", "kind", "symbols", "text")
    kind: AtomKind
    args: tuple[Expr, ...]
    condition: Cond
    symbols: frozenset[str]
    text: str

    def __new__(cls, kind: AtomKind, args: tuple[Expr, ...], condition: Cond, name: str) -> Atom:
        key = (cls, kind, args, condition, name)
        self: Atom | None = _INTERNED.get(key)
        if self is not None:
            return self
        self = object.__new__(cls)
        self.kind, self.args, self.condition = kind, args, condition
        self.symbols = frozenset([name]) if name else _union((*args, condition))
        if kind == "symbol":
            self.text = name
        elif kind == "select":
            self.text = f"({args[0]} if {condition} else {args[1]})"
        elif kind in ("min", "max"):
            self.text = f"{kind}({', '.join(map(str, args))})"
        else:
            left, right = (str(a) if a.name or a.is_constant else f"({a})" for a in args)
            self.text = f"({left} {'//' if kind == 'floordiv' else '%'} {right})"
        EXPRESSION_LENGTH.check(len(self.text), "a symbolic integer")
        _INTERNED[key] = self
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        name = self.text if self.kind == "symbol" else ""
        return Atom, (self.kind, self.args, self.condition, name)

    @property
    def expr(self) -> Expr:
        return Expr((((self,), 1),), 0)

    def subs(self, values: Mapping[str, ExprLike]) -> Expr:
        if self.symbols.isdisjoint(values):
            return self.expr
        if self.kind == "symbol":
            return expr(values[self.text])
        return self.rebuild([arg.subs(values) for arg in self.args], self.condition.subs(values))

    def rebuild(self, args: list[Expr], condition: Cond) -> Expr:
        """The same kind of compound atom over other operands, simplified."""
        if self.kind == "select":
            return select(condition, *args)
        if self.kind in ("min", "max"):
            return _extremum(self.kind, args)
        return args[0] // args[1] if self.kind == "floordiv" else args[0] % args[1]


class Expr:
    """``constant`` plus a sum of ``terms``, each a product of atoms with its coefficient."""

    __slots__ = ("__weakref__", "_text", "constant", "symbols", "terms")
    terms: Terms
    constant: int
    symbols: frozenset[str]
    _text: str

    def __new__(cls, terms: Terms, constant: int) -> Expr:
        key = (cls, terms, constant)
        self: Expr | None = _INTERNED.get(key)
        if self is None:
            self = object.__new__(cls)
            self.terms, self.constant, self._text = terms, constant, ""
            self.symbols = _union(atom for monomial, _ in terms for atom in monomial)
            _INTERNED[key] = self
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Expr, (self.terms, self.constant)

    @property
    def is_constant(self) -> bool:
        return not self.terms

    @property
    def atom(self) -> Atom | None:
        """The atom that this expression consists of, if it is nothing more."""
        if len(self.terms) != 1 or self.constant:
            return None
        monomial, coefficient = self.terms[0]
        return monomial[0] if coefficient == 1 and len(monomial) == 1 else None

    @property
    def name(self) -> str | None:
        """The name of the symbol that this expression consists of, if it is nothing more."""
        atom = self.atom
        return atom.text if atom and atom.kind == "symbol" else None

    def atoms(self) -> Iterator[Atom]:
        """The factors of all terms, without looking inside them."""
        for monomial, _ in self.terms:
            yield from monomial

    def coefficient(self, name: str) -> Expr | None:
        """``c`` where this is ``c * name + r`` with ``name`` in neither; None if there is none."""
        found: dict[Monomial, int] = {}
        for monomial, factor in self.terms:
            inside = [atom for atom in monomial if name in atom.symbols]
            if len(inside) > 1 or (inside and inside[0].kind != "symbol"):
                return None
            if inside:
                found[tuple(atom for atom in monomial if atom is not inside[0])] = factor
        return _polynomial(found)

    def subs(self, values: Mapping[str, ExprLike]) -> Expr:
        """Replace symbols, all at once."""
        if self.symbols.isdisjoint(values):
            return self
        if name := self.name:
            return expr(values[name])
        return total(
            [self.constant]
            + [product(a.subs(values) for a in monomial) * c for monomial, c in self.terms]
        )

    def evaluate(self, values: Mapping[str, int]) -> int:
        result = self.subs(values)
        if result.terms:
            raise KeyError(min(result.symbols))
        return result.constant

    def _items(self) -> Terms:
        return (*self.terms, ((), self.constant)) if self.constant else self.terms

    def __add__(self, other: ExprLike) -> Expr:
        other = expr(other)
        if not other.terms or not self.terms:
            return Expr(self.terms or other.terms, self.constant + other.constant)
        return total((self, other))

    def __mul__(self, other: ExprLike) -> Expr:
        other = expr(other)
        if not other.terms:
            factor = other.constant
            scaled = tuple((m, c * factor) for m, c in self.terms) if factor else ()
            return Expr(scaled, self.constant * factor)
        if self.terms:
            TERMS.check(len(self._items()) * len(other._items()), "a symbolic product")
            FACTORS.check(len(self.terms[0][0] + other.terms[0][0]), "a symbolic product")
        found: dict[Monomial, int] = {}
        for left, a in self._items():
            for right, b in other._items():
                monomial = tuple(sorted(left + right, key=lambda atom: atom.text))
                found[monomial] = found.get(monomial, 0) + a * b
        return _polynomial(found)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Expr:
        return self * -1

    def __sub__(self, other: ExprLike) -> Expr:
        return _difference(self, expr(other))

    def __rsub__(self, other: int) -> Expr:
        return -self + other

    def __floordiv__(self, other: ExprLike) -> Expr:
        other = expr(other)
        if self is ZERO or other is ZERO:
            return ZERO
        if other.terms:
            return _compound("floordiv", self, other)
        divisor = other.constant
        if divisor < 0:
            return -self // -divisor
        whole = Expr(
            tuple((m, c // divisor) for m, c in self.terms if c % divisor == 0),
            self.constant // divisor,
        )
        rest = self - whole * divisor
        if not rest.terms:
            return whole
        common = math.gcd(divisor, *(c for _, c in rest.terms))
        return whole + _compound("floordiv", _shrink(rest, common), expr(divisor // common))

    def __mod__(self, other: ExprLike) -> Expr:
        other = expr(other)
        if self is ZERO or other is ZERO or self is other:
            return ZERO
        if other.terms:
            return _compound("mod", self, other)
        divisor = other.constant
        if divisor < 0:
            return -(-self % -divisor)
        rest = Expr(tuple((m, c) for m, c in self.terms if c % divisor), self.constant % divisor)
        return _compound("mod", rest, other) if rest.terms else rest

    def __ge__(self, other: ExprLike) -> Cond:
        return _compare("ge", self - other)

    def __gt__(self, other: ExprLike) -> Cond:
        return _compare("ge", self - other - 1)

    def __le__(self, other: ExprLike) -> Cond:
        return _compare("ge", other - self)

    def __lt__(self, other: ExprLike) -> Cond:
        return _compare("ge", other - self - 1)

    def __str__(self) -> str:
        if not self._text:
            text = ""
            for monomial, c in sorted(self._items(), key=lambda item: item[1] < 0):
                factors = [atom.text for atom in monomial]
                term = "*".join(factors if abs(c) == 1 and factors else [str(abs(c)), *factors])
                text += (" - " if c < 0 else " + ") + term if text else "-" * (c < 0) + term
            self._text = text or "0"
        return self._text

    __repr__ = __str__


class Cond:
    """``expr`` compared with zero, or the conjunction or disjunction of ``parts``."""

    __slots__ = ("__weakref__", "_text", "expr", "kind", "parts", "symbols")
    kind: CondKind
    expr: Expr
    parts: tuple[Cond, ...]
    symbols: frozenset[str]
    _text: str

    def __new__(cls, kind: CondKind, value: Expr, parts: tuple[Cond, ...]) -> Cond:
        key = (cls, kind, value, parts)
        self: Cond | None = _INTERNED.get(key)
        if self is None:
            self = object.__new__(cls)
            self.kind, self.expr, self.parts, self._text = kind, value, parts, ""
            self.symbols = _union(parts) if parts else value.symbols
            _INTERNED[key] = self
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Cond, (self.kind, self.expr, self.parts)

    @property
    def conjuncts(self) -> tuple[Cond, ...]:
        return self.parts if self.kind == "and" else (self,)

    def subs(self, values: Mapping[str, ExprLike]) -> Cond:
        """Replace symbols, all at once."""
        if self.symbols.isdisjoint(values):
            return self
        return self.rebuild(self.expr.subs(values), [part.subs(values) for part in self.parts])

    def rebuild(self, value: Expr, parts: Iterable[Cond]) -> Cond:
        """The same kind of condition over other operands, simplified."""
        if self.kind in ("and", "or"):
            return _connect(self.kind, parts)
        return _compare(self.kind, value)

    def evaluate(self, values: Mapping[str, int]) -> bool:
        result = self.subs(values)
        if result.symbols:
            raise KeyError(min(result.symbols))
        return result is TRUE

    def sides(self) -> tuple[Expr, Expr]:
        """A comparison's left and right side, with no negative coefficient."""
        positive = tuple(term for term in self.expr.terms if term[1] > 0)
        left = Expr(positive, max(self.expr.constant, 0))
        return left, left - self.expr

    def __and__(self, other: Cond) -> Cond:
        return _connect("and", (self, other))

    def __or__(self, other: Cond) -> Cond:
        return _connect("or", (self, other))

    def __invert__(self) -> Cond:
        if self.kind == "ge":
            return self.expr < 0
        if self.kind in ("eq", "ne"):
            return Cond("ne" if self.kind == "eq" else "eq", self.expr, ())
        return _connect("or" if self.kind == "and" else "and", (~part for part in self.parts))

    def __bool__(self) -> NoReturn:
        raise TypeError(f"the symbolic condition `{self}` has no truth value; use `is TRUE`")

    def __str__(self) -> str:
        self._text = self._text or self._written()
        return self._text

    def _written(self) -> str:
        if self.kind in ("and", "or"):
            texts = (f"({part})" if part.parts else str(part) for part in self.parts)
            return f" {self.kind} ".join(texts) or str(self.kind == "and")
        left, right = self.sides()
        if self.kind == "ge" and right.terms:
            return f"{right - 1} < {left}" if right.constant == 1 else f"{right} <= {left}"
        return f"{left} {_SIGNS[self.kind]} {right}"

    __repr__ = __str__


ZERO = Expr((), 0)
ONE = Expr((), 1)
TRUE = Cond("and", ZERO, ())
FALSE = Cond("or", ZERO, ())


def expr(value: ExprLike) -> Expr:
    """An integer as an expression; an expression unchanged."""
    return value if isinstance(value, Expr) else Expr((), int(value.__index__()))


def symbol(name: str) -> Expr:
    return Atom("symbol", (), TRUE, name).expr


def total(values: Iterable[ExprLike]) -> Expr:
    found: dict[Monomial, int] = {}
    for value in values:
        for monomial, coefficient in expr(value)._items():
            found[monomial] = found.get(monomial, 0) + coefficient
    return _polynomial(found)


def product(values: Iterable[ExprLike]) -> Expr:
    result = ONE
    for value in values:
        result = expr(value) if result is ONE else result * value
    return result


def exact_quotient(dividend: Expr, divisor: Expr) -> Expr | None:
    """``q`` with ``q * divisor`` equal to the dividend as polynomials, if there is one."""

    def leading(value: Expr) -> tuple[Monomial, int]:
        return max(value._items(), key=lambda t: (len(t[0]), [a.text for a in reversed(t[0])]))

    if divisor is ZERO:
        return None
    factors, scale = leading(divisor)
    quotient = ZERO
    while dividend is not ZERO:
        monomial, coefficient = leading(dividend)
        if coefficient % scale or any(monomial.count(a) < factors.count(a) for a in factors):
            return None
        rest = list(monomial)
        for atom in factors:
            rest.remove(atom)
        step = _polynomial({tuple(rest): coefficient // scale})
        quotient, dividend = quotient + step, dividend - step * divisor
    return quotient


def minimum(*values: ExprLike) -> Expr:
    return _extremum("min", values)


def maximum(*values: ExprLike) -> Expr:
    return _extremum("max", values)


def select(condition: Cond, then: ExprLike, otherwise: ExprLike) -> Expr:
    then, otherwise = expr(then), expr(otherwise)
    if condition is TRUE or then is otherwise:
        return then
    if condition is FALSE:
        return otherwise
    return Atom("select", (then, otherwise), condition, "").expr


def equal(left: ExprLike, right: ExprLike) -> Cond:
    return _compare("eq", expr(left) - right)


def unequal(left: ExprLike, right: ExprLike) -> Cond:
    return _compare("ne", expr(left) - right)


def all_of(conditions: Iterable[Cond]) -> Cond:
    return _connect("and", conditions)


def any_of(conditions: Iterable[Cond]) -> Cond:
    return _connect("or", conditions)


@lru_cache(maxsize=1 << 13)
def _difference(left: Expr, right: Expr) -> Expr:
    return left + -right


def _polynomial(found: dict[Monomial, int]) -> Expr:
    constant = found.pop((), 0)
    terms = [item for item in found.items() if item[1]]
    if len(terms) > 1:
        terms.sort(key=lambda item: (-len(item[0]), [atom.text for atom in item[0]]))
    return Expr(tuple(terms), constant)


def _compound(kind: AtomKind, *args: Expr) -> Expr:
    return Atom(kind, args, TRUE, "").expr


def _shrink(value: Expr, divisor: int) -> Expr:
    """Divide every coefficient exactly, and the constant rounding down."""
    return Expr(tuple((m, c // divisor) for m, c in value.terms), value.constant // divisor)


def _extremum(kind: AtomKind, values: Iterable[ExprLike]) -> Expr:
    pick = min if kind == "min" else max
    best: dict[Terms, int] = {}
    for value in map(expr, values):
        atom = Expr(value.terms, 0).atom
        nested = [a + value.constant for a in atom.args] if atom and atom.kind == kind else [value]
        for part in nested:
            best[part.terms] = pick(best.get(part.terms, part.constant), part.constant)
    args = sorted((Expr(*item) for item in best.items()), key=str)
    return args[0] if len(args) == 1 else _compound(kind, *args)


@lru_cache(maxsize=1 << 13)
def _compare(kind: CondKind, value: Expr) -> Cond:
    if not value.terms:
        holds = value.constant >= 0 if kind == "ge" else (value.constant == 0) == (kind == "eq")
        return TRUE if holds else FALSE
    if len(value.terms) == 1 and len(value.terms[0][0]) == 1:
        ((atom,), scale), offset = value.terms[0], value.constant
        if atom.kind == "select" and all(arg.is_constant for arg in atom.args):
            then, otherwise = (_compare(kind, arg * scale + offset) for arg in atom.args)
            return (atom.condition & then) | (~atom.condition & otherwise)
    common = math.gcd(*(c for _, c in value.terms))
    if kind != "ge":
        if value.constant % common:
            return FALSE if kind == "eq" else TRUE
        if value.terms[0][1] < 0:
            value = -value
    return Cond(kind, _shrink(value, common) if common > 1 else value, ())


def _connect(kind: CondKind, conditions: Iterable[Cond]) -> Cond:
    absorbing = FALSE if kind == "and" else TRUE
    parts: set[Cond] = set()
    for condition in conditions:
        if condition is absorbing:
            return absorbing
        parts.update(condition.parts if condition.kind == kind else (condition,))
    if len(parts) == 1:
        return parts.pop()
    if any(not part.parts and ~part in parts for part in parts):
        return absorbing
    return Cond(kind, ZERO, tuple(sorted(parts, key=str)))
