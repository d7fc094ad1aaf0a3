"""Symbolic expressions, conditions and tasklets as C expressions."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable

from docc.analysis import Facts
from docc.analysis.facts import unbounded_arguments
from docc.ir import SDFG, Const, Define, DType, Memlet, Op, Scalar, Symbolic
from docc.ir.scalars import fold
from docc.ir.traversal import walk
from docc.symbolic import Atom, Cond, Expr
from docc_sdk.cgen.function import Function
from docc_sdk.cgen.spelling import Names, c_type, float_literal, integer_literal, is_half, suffix

# How tightly a piece of C binds.
LOOSE, SUM, PRODUCT, UNARY, PRIMARY = range(5)
Text = tuple[str, int]

_ARITHMETIC = {"add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT), "div": ("/", PRODUCT)}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BITWISE = {"and": "&", "or": "|", "xor": "^"}
#: A part of an expression that is this deep gets a variable, because compilers limit nesting.
_DEEPEST = 24


def _tight(text: Text, level: int) -> str:
    return text[0] if text[1] >= level else f"({text[0]})"


def _call(name: str, args: Iterable[Text]) -> Text:
    return f"docc_{name}({', '.join(text for text, _ in args)})", PRIMARY


def _signed(text: str) -> Text:
    return text, UNARY if text[0] in "-(" else PRIMARY


def _sum(terms: list[tuple[bool, Text]]) -> Text:
    """Terms, each with whether it is subtracted."""
    terms = sorted(terms, key=lambda term: term[0])
    is_negative, first = terms[0]
    if len(terms) == 1 and not is_negative:
        return first
    text = "-" * is_negative + _tight(first, PRODUCT)
    for is_negative, term in terms[1:]:
        text += (" - " if is_negative else " + ") + _tight(term, PRODUCT)
    return text, SUM


def _is_large(value: Expr, limit: int) -> bool:
    return any(abs(number) >= limit for number in (value.constant, *(c for _, c in value.terms)))


class ExpressionPrinter:
    """The half of the emitter that prints expressions. It notes the names that they mention."""

    def __init__(self, sdfg: SDFG) -> None:
        self._numbers = itertools.count(1)
        self.begin(sdfg)

    def begin(self, sdfg: SDFG) -> None:
        """Set up all that belongs to one SDFG, and not to the whole file."""
        self.sdfg = sdfg
        self.containers = dict(sdfg.containers)
        self.names = Names()
        self.function = Function()
        #: What holds at the statement being printed.
        self.conditions: list[Cond] = list(Facts.on_entry(sdfg).conditions)
        self._read: set[str] = set()
        # Symbols that may have any value, unlike extents, strides and loop variables.
        defined = (node.symbol for node in walk(sdfg.body) if isinstance(node, Define))
        self._arbitrary = frozenset(defined) | unbounded_arguments(sdfg)

    def name(self, name: str, *, is_read: bool = True) -> str:
        """The C name of a container or symbol, which the current function then has in scope."""
        self.function.mentioned[name] = None
        if is_read:
            self._read.add(name)
        return self.names[name]

    def local(self, hint: str) -> str:
        """A name for a variable or label of the emitter's own."""
        return f"docc_{hint}{next(self._numbers)}"

    def integer(self, value: Expr) -> str:
        """An int64 expression that binds like a sum or tighter."""
        return _tight(self._integer(value), SUM)

    def wide(self, value: Expr) -> str:
        """An ``__int128`` expression that never overflows; huge products are clamped."""
        return _tight(self._wide(value), SUM)

    def estimate(self, value: Expr) -> str:
        """A double expression, for amounts of work."""
        terms: list[tuple[bool, Text]] = []
        for monomial, factor in value.terms:
            parts = [repr(float(abs(factor))), *map(self._estimate_atom, monomial)]
            terms.append((factor < 0, (" * ".join(parts), PRODUCT)))
        if value.constant or not terms:
            terms.append((value.constant < 0, (repr(float(abs(value.constant))), PRIMARY)))
        return _sum(terms)[0]

    def condition(self, value: Cond, *, exact: bool = False) -> str:
        """A C condition. An `exact` one is right even where 64 bits would overflow."""
        return self._condition(value, exact)[0]

    def comparison(self, value: Cond) -> tuple[Expr, str, Expr, bool]:
        """The sides and the C operator of a comparison, and whether no side can overflow."""
        # A symbol that may have any value stands alone on its side, where it cannot overflow.
        terms = value.expr.terms
        risky = [t for t in terms if any(a.symbols & self._arbitrary for a in t[0])] or terms[:1]
        left, right = value.sides()
        sign = _COMPARISONS[value.kind]
        is_safe = len(risky) == 1 and len(risky[0][0]) == 1 and abs(risky[0][1]) == 1
        if is_safe:
            left = risky[0][0][0].expr
            right = left - value.expr * risky[0][1]
            sign = "<=" if sign == ">=" and risky[0][1] < 0 else sign
            is_safe = all(arg.name or arg.is_constant for arg in risky[0][0][0].args)
        if right.terms and (sign, right.constant - left.constant) in ((">=", 1), ("<=", -1)):
            left, right = left - left.constant, right - right.constant
            sign = sign[0]
        is_safe = is_safe or bool(left.name and right.name)
        is_safe = is_safe or self._arbitrary.isdisjoint(value.symbols)
        return left, sign, right, is_safe

    def scalar(self, value: Scalar) -> str:
        """A C expression. Parts that are shared or deep are first declared as variables."""
        uses: Counter[int] = Counter()
        fold(value, lambda part, _: uses.update(map(id, part.args if isinstance(part, Op) else ())))

        def visit(part: Scalar, args: list[tuple[Text, int]]) -> tuple[Text, int]:
            text = self._part(part, [text for text, _ in args])
            depth = max((depth + 1 for _, depth in args), default=0)
            if not args or (uses[id(part)] < 2 and depth < _DEEPEST):
                return text, depth
            name = self.local("part")
            self.function.line(f"const {c_type(part.dtype)} {name} = {text[0]};")
            return (name, PRIMARY), 0

        return fold(value, visit)[0][0]

    def element(self, memlet: Memlet, *, is_read: bool = True) -> str:
        """The lvalue of a memlet."""
        container = self.containers[memlet.container]
        name = self.name(memlet.container, is_read=is_read)
        if container.kind == "scalar":
            return name
        return f"{name}[{self.offset(memlet)}]"

    def offset(self, memlet: Memlet) -> str:
        """The index of an element in memory. This is the one place where addresses are linearized.

        Products of sums are not multiplied out: compilers are slow to find the common parts again.
        """
        container = self.containers[memlet.container]
        whole = container.offset(memlet.subscripts)
        if all(len(monomial) < 3 for monomial, _ in whole.terms):
            return self.integer(whole)
        terms = []
        for subscript, stride in zip(memlet.subscripts, container.strides, strict=True):
            if subscript.is_constant or stride.is_constant:
                terms.append(self.integer(subscript * stride))
            else:
                factors = (_tight(self._integer(each), UNARY) for each in (subscript, stride))
                terms.append(" * ".join(factors))
        return " + ".join(term for term in terms if term != "0")

    def pointer(self, name: str, offset: Expr, dtype: DType | None = None) -> str:
        """The address `offset` elements into an array or handle, as a pointer to `dtype`."""
        base = f"({c_type(dtype or self.containers[name].dtype)} *){self.name(name)}"
        if offset.is_constant and not offset.constant:
            return base
        return f"{base} + {_tight(self._integer(offset), PRODUCT)}"

    def apply(self, operator: str, dtype: DType, *operands: str) -> str:
        """An operator on operands of one type, which are names, elements or calls."""
        return self._operator(operator, dtype, [(text, PRIMARY) for text in operands])[0]

    def convert(self, text: str, source: DType, target: DType) -> str:
        return self._cast((text, LOOSE), source, target)[0]

    def _integer(self, value: Expr) -> Text:
        if value.is_constant and -(2**63) <= value.constant < 2**63:
            return _signed(integer_literal(value.constant))
        if _is_large(value, 2**62):
            return f"(int64_t){_tight(self._wide(value), UNARY)}", UNARY
        terms: list[tuple[bool, Text]] = []
        for monomial, factor in value.terms:
            parts = [self._atom(atom) for atom in monomial]
            if abs(factor) != 1:
                parts.insert(0, (str(abs(factor)), PRIMARY))
            product = " * ".join(_tight(part, UNARY) for part in parts), PRODUCT
            terms.append((factor < 0, parts[0] if len(parts) == 1 else product))
        if value.constant:
            terms.append((value.constant < 0, (str(abs(value.constant)), PRIMARY)))
        return _sum(terms)

    def _atom(self, atom: Atom) -> Text:
        if atom.kind == "symbol":
            return self.name(atom.text), PRIMARY
        args = [self._integer(arg) for arg in atom.args]
        if atom.kind == "select":
            then, otherwise = (_tight(arg, UNARY) for arg in args)
            test = _tight(self._condition(atom.condition, False), UNARY)
            return f"{test} ? (int64_t){then} : {otherwise}", LOOSE
        if atom.kind in ("floordiv", "mod"):
            dividend, divisor = atom.args
            left, right = (_tight(arg, UNARY) for arg in args)
            number = divisor.constant if divisor.is_constant else 0
            if 0 < number < 2**62 and number.bit_count() == 1:
                if atom.kind == "mod":
                    return f"{left} & {number - 1}", LOOSE
                return f"{left} >> {number.bit_length() - 1}", LOOSE
            if Facts(self.conditions).proves((dividend >= 0) & (divisor > 0)):
                return f"({left} {'%' if atom.kind == 'mod' else '/'} {right})", PRIMARY
        return self._chain(f"{atom.kind}_i64", args)

    def _wide(self, value: Expr) -> Text:
        def number(constant: int) -> Text:
            if constant < 2**63:
                return f"(__int128){constant}", UNARY
            high, low = divmod(min(constant, 2**100), 2**64)
            return f"((__int128){high} << 64 | {low}u)", PRIMARY

        terms: list[tuple[bool, Text]] = []
        for monomial, factor in value.terms:
            parts = [self._wide_atom(atom) for atom in monomial]
            if abs(factor) == 1:
                term = self._chain("mul_wide", parts)
            elif abs(factor) < 2**16:
                term = f"{abs(factor)} * {self._chain('mul_wide', parts)[0]}", PRODUCT
            else:
                term = self._chain("mul_wide", [*parts, number(abs(factor))])
            terms.append((factor < 0, term))
        if value.constant or not terms:
            terms.append((value.constant < 0, number(abs(value.constant))))
        return _sum(terms)

    def _wide_atom(self, atom: Atom) -> Text:
        if atom.kind == "symbol":
            return f"(__int128){self.name(atom.text)}", UNARY
        args = [self._wide(arg) for arg in atom.args]
        if atom.kind == "select":
            test = _tight(self._condition(atom.condition, True), UNARY)
            return f"({test} ? {args[0][0]} : {args[1][0]})", PRIMARY
        return self._chain(f"{atom.kind}_wide", args)

    def _estimate_atom(self, atom: Atom) -> str:
        if atom.kind == "symbol":
            return self.name(atom.text)
        args = [(self.estimate(arg), SUM) for arg in atom.args]
        if atom.kind in ("min", "max"):
            return self._chain(f"keep_{atom.kind}_f64", args)[0]
        if atom.kind == "floordiv" and atom.args[1].is_constant:
            return f"(({args[0][0]}) * {1 / atom.args[1].constant!r})"
        return _tight(self._atom(atom), PRIMARY)

    @staticmethod
    def _chain(helper: str, args: list[Text]) -> Text:
        result = args[0]
        for arg in args[1:]:
            result = _call(helper, (result, arg))
        return result

    def _condition(self, value: Cond, exact: bool) -> Text:
        if value.kind in ("and", "or"):
            if not value.parts:
                return str(int(value.kind == "and")), PRIMARY
            texts = (
                f"({self.condition(part, exact=exact)})"
                if part.parts
                else self.condition(part, exact=exact)
                for part in value.parts
            )
            return (" && " if value.kind == "and" else " || ").join(texts), LOOSE
        left, sign, right, is_safe = self.comparison(value)
        is_plain = left.name and right.is_constant and abs(right.constant) < 2**63
        if not is_plain and (_is_large(value.expr, 2**31) or (exact and not is_safe)):
            return f"{self.wide(left)} {sign} {self.wide(right)}", LOOSE
        return f"{self.integer(left)} {sign} {self.integer(right)}", LOOSE

    def _part(self, value: Scalar, args: list[Text]) -> Text:
        if isinstance(value, Memlet):
            return self.element(value), PRIMARY
        if isinstance(value, Const):
            return self._constant(value.value, value.dtype)
        if isinstance(value, Symbolic):
            if isinstance(value.value, Expr):
                return self._integer(value.value)
            return self._condition(value.value, False)
        assert isinstance(value, Op)
        dtype, last = value.args[-1].dtype, value.args[-1]
        if value.name == "cast":
            return self._cast(args[0], dtype, value.dtype)
        if value.name == "pow" and dtype.is_float and isinstance(last, Const) and last.value == 2:
            return self._operator("square", dtype, args[:1])
        return self._operator(value.name, dtype, args)

    def _constant(self, value: complex, dtype: DType) -> Text:
        if dtype.is_complex:
            parts = (self._constant(part, dtype.real) for part in (value.real, value.imag))
            return _call(f"complex_{suffix(dtype.real)}", parts)
        if is_half(dtype):
            return self._cast(self._constant(value, DType.FLOAT64), DType.FLOAT64, dtype)
        if dtype.is_float:
            return _signed(float_literal(float(value.real), dtype))
        low, high = dtype.limits
        return _signed(integer_literal((int(value.real) - low) % (high - low + 1) + low))

    def _operator(self, name: str, dtype: DType, args: list[Text]) -> Text:
        ending = suffix(dtype)
        if is_half(dtype) and name not in ("select", "nextafter"):
            wide = [_call(f"widen_{ending}", [arg]) for arg in args]
            result = self._operator(name, DType.FLOAT32, wide)
            is_test = name in _COMPARISONS or name in ("isnan", "isinf", "isfinite", "signbit")
            return result if is_test else _call(f"narrow_{ending}", [result])
        if name in _ARITHMETIC and (
            dtype.is_float or (dtype.is_complex and name in ("add", "sub"))
        ):
            sign, level = _ARITHMETIC[name]
            return f"{_tight(args[0], level)} {sign} {_tight(args[1], level + 1)}", level
        if name == "neg" and dtype.is_inexact:
            return f"-{_tight(args[0], PRIMARY)}", UNARY
        if name == "not" and dtype is DType.BOOL:
            return f"{_tight(args[0], UNARY)} ^ 1", LOOSE
        if name in _BITWISE:
            return f"{_tight(args[0], UNARY)} {_BITWISE[name]} {_tight(args[1], UNARY)}", LOOSE
        if name in _COMPARISONS:
            if dtype.is_inexact:
                return f"{_tight(args[0], SUM)} {_COMPARISONS[name]} {_tight(args[1], SUM)}", LOOSE
            # Through a helper, C compilers do not warn of comparisons that the types decide.
            helper = "eq" if name in ("eq", "ne") else "lt"
            test = _call(f"{helper}_{ending}", args[::-1] if name in ("gt", "le") else args)
            return (f"(!{test[0]})", PRIMARY) if name in ("ne", "le", "ge") else test
        return _call(f"{name}_{ending}", args)

    def _cast(self, value: Text, source: DType, target: DType) -> Text:
        if source is target:
            return value
        if is_half(source):
            return self._cast(_call(f"widen_{suffix(source)}", [value]), DType.FLOAT32, target)
        if target is DType.BOOL:
            if source.is_integer:
                return self._operator("ne", source, [value, ("0", PRIMARY)])
            return f"{_tight(value, SUM)} != 0", LOOSE
        if source.is_complex and not target.is_complex:
            return self._cast(_call(f"real_{suffix(source)}", [value]), source.real, target)
        if target is DType.FLOAT16 and source is not DType.FLOAT32:
            return _call("round_f16", [value])
        if is_half(target):
            return _call(f"narrow_{suffix(target)}", [value])
        if source.is_float and target.is_integer:
            is_long = target in (DType.INT64, DType.UINT32)
            through = "u64" if target is DType.UINT64 else "i64" if is_long else "i32"
            value = _call(f"to_{through}_{suffix(source)}", [value])
        return f"({c_type(target)}){_tight(value, UNARY)}", UNARY
