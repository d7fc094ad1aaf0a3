"""C's arithmetic on numbers, and their symbolic forms."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable

from attrs import evolve

from docc.builder import SDFGBuilder
from docc.ir import Const, DType, Op, Scalar, Symbolic, cast, const, op, symbolic
from docc.symbolic import (
    FALSE,
    TRUE,
    Cond,
    Expr,
    all_of,
    equal,
    expr,
    maximum,
    minimum,
    select,
    symbol,
    unequal,
)
from docc_c.lifting.ranges import Ranges, within
from docc_c.lifting.values import Number

#: Symbolic integers of 64 bits are kept below this, so that their sums cannot overflow.
LARGEST = 1 << 48
#: A product with a larger constant is taken for a hash, which may overflow although it must not.
_HASH_FACTOR = 1 << 16

_OPERATORS = {"+": "add", "-": "sub", "*": "mul", "/": "truncdiv", "%": "truncmod"}
_OPERATORS |= {"&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"}
_RING: dict[str, Callable[[Expr, Expr], Expr]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_BITWISE: dict[str, Callable[[int, int], int]] = {
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
COMPARISONS: dict[str, tuple[str, Callable[[Expr, Expr], Cond]]] = {
    "<": ("lt", operator.lt),
    "<=": ("le", operator.le),
    ">": ("gt", operator.gt),
    ">=": ("ge", operator.ge),
    "==": ("eq", equal),
    "!=": ("ne", unequal),
}


def literal(value: float, dtype: DType) -> Number:
    if not dtype.is_integer:
        return Number(const(value, dtype))
    low, high = dtype.limits
    whole = (int(value) - low) % (high - low + 1) + low
    return Number(const(whole, dtype), expr(whole))


def from_expression(value: Expr, dtype: DType, *, wraps: bool = False) -> Number:
    if value.is_constant:
        return literal(value.constant, dtype)
    return Number(cast(symbolic(value), dtype), value, wraps=wraps)


def promoted(dtype: DType) -> DType:
    return DType.INT32 if dtype.bits < 32 else dtype


def common_type(first: DType, second: DType) -> DType:
    """The usual arithmetic conversions."""
    return max(map(promoted, (first, second)), key=lambda t: (t.is_float, t.bits, t.kind == "u"))


def condition_of(value: Scalar) -> Cond | None:
    if isinstance(value, Const):
        return TRUE if value.value else FALSE
    return value.value if isinstance(value, Symbolic) and isinstance(value.value, Cond) else None


def negated(test: Scalar) -> Scalar:
    return ~test if (condition := condition_of(test)) is None else symbolic(~condition)


class Arithmetic:
    """With `signed_wraps`, signed overflow is defined. Otherwise it is taken not to happen."""

    def __init__(self, builder: SDFGBuilder, signed_wraps: bool) -> None:
        self.builder, self.ranges = builder, Ranges(builder)
        self._signed_wraps = signed_wraps
        #: The values that stand-ins stand for.
        self._data: dict[str, Scalar] = {}
        #: The symbols for data that may have any value of 64 bits.
        self.unbounded: set[str] = set()
        #: While a loop is only tried out, all that is needed is granted.
        self.is_trial = False
        #: While the test of a loop is evaluated: what it needs, to be made sure of later.
        self.deferred: list[Cond] | None = None

    def from_data(self, value: Scalar) -> Number:
        if isinstance(value, Const) and value.dtype.is_integer:
            return literal(value.value.real, value.dtype)
        if not value.dtype.is_integer:
            return Number(value)
        name = f"?{len(self._data)}"
        self._data[name] = value
        return Number(value, symbol(name), wraps=value.dtype is DType.UINT64)

    def has_data(self, number: Number) -> bool:
        return not self._data.keys().isdisjoint(number.symbols)

    def require(self, conditions: Iterable[Cond], *, always: bool = False) -> bool:
        condition = all_of(conditions)
        if condition is FALSE:
            return False
        if self.deferred is not None:
            self.deferred.append(condition)
        elif not self.is_trial:
            return self.ranges.require(condition, self.builder.facts, always=always)
        return True

    def define(self, hint: str, value: Scalar) -> Expr:
        """A symbol for an integer or a truth that is computed here."""
        defined = self.builder.define(hint, value if _is_test(value) else cast(value, DType.INT64))
        name, (low, high) = str(defined), _interval(value)
        self.ranges.inner[name] = (expr(low), expr(high)) if high - low < 1 << 17 else None
        self.unbounded.discard(name)
        if high - low >= 1 << 32:
            self.unbounded.add(name)
        elif not _is_test(value):
            self.builder.learn(within(name, low, high))
        return defined

    def integer(self, number: Number, *, modular: bool = False) -> Expr:
        """An integer in symbols. With `modular`, any that is equal modulo 2**64 will do."""
        number = self.convert(number, DType.INT32) if _is_test(number.scalar) else number
        if modular and number.dtype.bits == 64:
            number = _signed(evolve(number, wraps=False))
        return self.exactly(number) or self.define("index", number.scalar)

    def exactly(self, number: Number) -> Expr | None:
        """The symbolic form, if it can be relied on. It defines symbols for the data in it."""
        names = sorted(number.symbols & self._data.keys())
        values = {name: self.define("index", self._data[name]) for name in names}
        needs = (need.subs(values) for need in _checked(number).needs)
        return number.exact.subs(values) if self.require(needs) else None

    def convert(self, number: Number, dtype: DType) -> Number:
        source = number.dtype
        if source is dtype:
            return number
        if dtype is DType.BOOL:
            return Number(self.truth(number))
        result = cast(number.scalar, dtype)
        if source is DType.BOOL and dtype.is_integer:
            if (condition := condition_of(number.scalar)) is not None and condition.symbols:
                return Number(result, select(condition, 1, 0))
        if not (source.is_integer and dtype.is_integer):
            return self.from_data(result)
        if isinstance(number.scalar, Const):
            return literal(number.scalar.value.real, dtype)
        if dtype.bits > source.bits:
            number = _checked(number)
        (low, high), (least, most) = source.limits, dtype.limits
        wraps = number.wraps or low < least or high > most
        return Number(_narrowed(result), number.exact, number.needs, wraps)

    def truth(self, number: Number) -> Scalar:
        if number.dtype is DType.BOOL:
            return number.scalar
        inner = number.scalar
        if isinstance(inner, Op) and inner.name == "cast" and _is_test(inner.args[0]):
            return inner.args[0]
        return self.compare("!=", number, literal(0, number.dtype))

    def compare(self, sign: str, left: Number, right: Number) -> Scalar:
        """For operands of one type."""
        name, relation = COMPARISONS[sign]
        if left.dtype.is_integer:
            if self.deferred is not None or all(map(self._is_simple, (left, right))):
                first, second = self.exactly(left), self.exactly(right)
                if first and second:
                    return symbolic(relation(first, second))
        return op(name, left.scalar, right.scalar)

    def unary(self, sign: str, number: Number) -> Number:
        if number.dtype.is_float:
            value = number.scalar
            return Number(evolve(value, value=-value.value) if isinstance(value, Const) else -value)
        return self.binary("-", literal(-1 if sign == "~" else 0, number.dtype), number)

    def binary(self, sign: str, left: Number, right: Number) -> Number:
        """For operands of one type."""
        dtype = left.dtype
        name = "div" if sign == "/" and dtype.is_float else _OPERATORS[sign]
        result = op(name, left.scalar, right.scalar)
        if dtype.is_float:
            return Number(result)
        count = right.exact.constant if isinstance(right.scalar, Const) else None
        if isinstance(left.scalar, Const) and count is not None:
            if (folded := _folded(sign, left.exact.constant, count, dtype)) is not None:
                return literal(folded, dtype)
        if sign == "<<" and count is not None and 0 <= count < dtype.bits - 1:
            return evolve(self.binary("*", left, literal(1 << count, dtype)), scalar=result)
        if sign in _RING:
            return self._ring(sign, _signed(left), _signed(right), result)
        if sign == "&" and count is not None and 0 < count < LARGEST and not count & count + 1:
            return Number(result, left.exact % (count + 1), left.needs)
        left, right = _checked(left), _checked(right)
        if sign == ">>" and count is not None and 0 <= count < min(dtype.bits, 48):
            return Number(result, left.exact // (1 << count), left.needs)
        if sign in "/%" and not (self.has_data(left) or self.has_data(right)):
            # Only then does rounding down agree with rounding towards zero.
            needs = (*left.needs, *right.needs, left.exact >= 0, right.exact > 0)
            value = left.exact // right.exact if sign == "/" else left.exact % right.exact
            return Number(result, value, needs)
        return self.from_data(result)

    def choice(self, test: Scalar, then: Number, otherwise: Number) -> Number:
        """One of two numbers, both of which can be computed."""
        result = _selection(test, then.scalar, otherwise.scalar)
        condition = condition_of(test)
        if condition is None or not then.dtype.is_integer:
            return self.from_data(result)
        first, second = then.exact, otherwise.exact
        value = select(condition, first, second)
        if condition.kind == "ge":
            for gap, pick in ((first - second, maximum), (second - first, minimum)):
                if condition is (gap >= 0) or condition is (gap > 0):
                    value = pick(first, second)
        needs = [~condition | need for need in then.needs]
        needs += [condition | need for need in otherwise.needs]
        return Number(result, value, tuple(needs), then.wraps or otherwise.wraps)

    def _ring(self, sign: str, left: Number, right: Number, result: Scalar) -> Number:
        value = _RING[sign](left.exact, right.exact)
        if len(value.terms) > 24 or any(len(monomial) > 4 for monomial, _ in value.terms):
            return self.from_data(result)
        is_hash = sign == "*" and any(abs(c) > _HASH_FACTOR for _, c in value.terms)
        wraps = left.dtype.kind == "u" or self._signed_wraps or is_hash
        if any(abs(c) > LARGEST for c in (value.constant, *(c for _, c in value.terms))):
            return self.from_data(result)
        needs = tuple(dict.fromkeys(left.needs + right.needs))
        if value.is_constant and not needs:
            return literal(value.constant, left.dtype)
        return Number(result, value, needs, wraps or left.wraps or right.wraps)

    def _is_simple(self, number: Number) -> bool:
        """Whether a comparison of it helps analysis, and cannot overflow when rearranged."""
        if self.has_data(number) or abs(number.exact.constant) > LARGEST:
            return False
        return all(len(monomial) == 1 for monomial, _ in number.exact.terms)


def _is_test(value: Scalar) -> bool:
    return value.dtype is DType.BOOL


def _checked(number: Number) -> Number:
    """The same number, which needs its symbolic form to be in the range of its type."""
    if not number.wraps:
        return number
    low, high = number.dtype.limits
    inside = (number.exact >= max(low, -(1 << 62)), number.exact <= min(high, 1 << 62))
    return Number(number.scalar, number.exact, (*number.needs, *inside))


def _signed(number: Number) -> Number:
    """A large unsigned constant as the negative number that it is in sums and products."""
    if isinstance(number.scalar, Const) and number.exact.constant >> number.dtype.bits - 1 == 1:
        return evolve(number, exact=number.exact - (1 << number.dtype.bits))
    return number


def _narrowed(value: Scalar) -> Scalar:
    """One cast for two, where the first keeps all the bits that the second does."""
    if isinstance(value, Op) and isinstance(inner := value.args[0], Op) and inner.name == "cast":
        if inner.args[0].dtype.is_integer and inner.dtype.bits >= value.dtype.bits:
            return cast(inner.args[0], value.dtype)
    return value


def _folded(sign: str, left: int, right: int, dtype: DType) -> int | None:
    if sign in _RING:
        return _RING[sign](expr(left), expr(right)).constant
    if sign in _BITWISE:
        return _BITWISE[sign](left, right)
    if sign in ("<<", ">>"):
        return (
            (left << right if sign == "<<" else left >> right) if 0 <= right < dtype.bits else None
        )
    if not right:
        return None
    quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
    return quotient if sign == "/" else left - quotient * right


def _interval(value: Scalar) -> tuple[int, int]:
    """Bounds on an integer as an int64, from the way that it is computed."""
    low, high = value.dtype.limits
    if isinstance(value, Op):
        last = value.args[-1]
        if value.name == "cast" and not last.dtype.is_inexact:
            least, most = _interval(last)
            low, high = (least, most) if low <= least and most <= high else (low, high)
        elif isinstance(last, Const) and (count := int(last.value.real)) > 0:
            if value.name == "and":
                low, high = 0, count
            elif value.name == "truncmod":
                low, high = max(low, 1 - count), count - 1
    return (low, high) if high < 1 << 63 else DType.INT64.limits


def _selection(test: Scalar, then: Scalar, otherwise: Scalar) -> Scalar:
    """``test ? then : otherwise``, as a minimum or maximum if it is one."""
    if _is_test(then):
        parts = [condition_of(each) for each in (test, then, otherwise)]
        if parts[0] is not None and parts[1] is not None and parts[2] is not None:
            if parts[1] is TRUE or parts[2] is FALSE:
                return symbolic(parts[0] | parts[2] if parts[1] is TRUE else parts[0] & parts[1])
            return symbolic((parts[0] & parts[1]) | (~parts[0] & parts[2]))
        if parts[1] is TRUE or parts[2] is FALSE:
            return test | otherwise if parts[1] is TRUE else test & then
    if isinstance(test, Op) and test.name in ("lt", "le", "gt", "ge"):
        if test.args in ((then, otherwise), (otherwise, then)):
            name = "max" if (test.name[0] == "g") == (test.args[0] == then) else "min"
            if then.dtype.is_integer:
                return op(name, otherwise, then)
            if test.name[1] == "t":  # With an equal sign, the other zero would be chosen.
                return op(f"keep_{name}", otherwise, then)
    return op("select", test, then, otherwise)
