"""Rules for scalar expressions. All keep every bit, apart from powers, which `strict` keeps."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from docc.ir import Const, DType, Op, Scalar, Symbolic, cast, const, op, symbolic
from docc.symbolic import Cond, Expr

#: The highest power that becomes multiplications. Each adds half a unit in the last place.
_HIGHEST_POWER = 8
_EXACT: dict[str, Callable[..., float]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
}
_RELATIONS = ("lt", "le", "gt", "ge", "eq", "ne")


def simplified(value: Scalar, strict: bool) -> Scalar:
    """One operation, whose operands are already simplified."""
    if not isinstance(value, Op):
        return value
    name, args, dtype = value.name, value.args, value.dtype
    known = [arg.value for arg in args if isinstance(arg, Const)]
    last = args[-1].value if isinstance(args[-1], Const) else None
    if name == "cast":
        return _cast(value)
    if name == "select":
        return args[1] if args[1] == args[2] else op(name, *args) if known else value
    if len(known) == len(args) and args[0].dtype in (DType.FLOAT64, DType.INT64):
        if name in _RELATIONS:
            return const(getattr(operator, name)(*known), DType.BOOL)
        if name in _EXACT and (dtype.is_float or abs(_EXACT[name](*known)) < 2**63):
            return const(_EXACT[name](*known), dtype)
    if dtype is DType.BOOL and name in ("and", "or", "not"):
        return _logical(value)
    if name == "mul" and not dtype.is_complex and 1 in known:
        return args[0] if last == 1 else args[1]
    if name == "div" and dtype.bits >= 32 and isinstance(last, float) and _is_power_of_two(last):
        return args[0] * (1 / last)
    if name == "pow" and last is not None and not isinstance(last, complex):
        if dtype.is_integer or not (strict or dtype.bits < 32):
            return _power(args[0], last) or value
    return value


def _is_power_of_two(number: float) -> bool:
    fraction, exponent = math.frexp(abs(number))
    return fraction == 0.5 and abs(exponent) < 100


def _cast(value: Op) -> Scalar:
    (inner,), dtype = value.args, value.dtype
    if isinstance(inner, Const) and inner.dtype.is_float and dtype.is_float and not inner.value:
        return const(inner.value, dtype)
    if isinstance(inner, Const) or inner.dtype is dtype:
        return cast(inner, dtype)
    if isinstance(inner, Op) and inner.name == "cast" and inner.args[0].dtype is dtype:
        if inner.dtype.kind == dtype.kind and inner.dtype.bits > dtype.bits:
            return inner.args[0]
    return value


def _logical(value: Op) -> Scalar:
    first = value.args[0]
    if value.name == "not":
        if isinstance(first, Const):
            return const(not first.value, DType.BOOL)
        return symbolic(~first.value) if _is_condition(first) else value  # type: ignore[attr-defined]
    for own, other in (value.args, value.args[::-1]):
        if isinstance(own, Const):
            return other if bool(own.value) == (value.name == "and") else own
    return value


def _is_condition(value: Scalar) -> bool:
    return isinstance(value, Symbolic) and isinstance(value.value, Cond)


def _power(x: Scalar, exponent: float) -> Scalar | None:
    if not abs(exponent) <= _HIGHEST_POWER or exponent * 2 % 1 or not exponent:
        return None
    if exponent < 0:
        positive = _power(x, -exponent) if x.dtype.is_float else None
        return positive and 1 / positive
    if exponent % 1:
        if exponent < 1:
            return None
        base = op("select", op("eq", x, -math.inf), math.inf, x + 0.0)
        whole = _power(base, exponent - 0.5)
        return whole and whole * op("sqrt", base)
    if exponent == 1:
        return x
    half = _power(x, exponent // 2)
    assert half is not None
    return half * half * x if exponent % 2 else half * half


def as_symbolic(value: Scalar) -> Expr | Cond | None:
    """The symbolic form of an int64 or bool expression that has one."""
    if isinstance(value, Symbolic):
        return value.value
    return Expr((), int(value.value.real)) if isinstance(value, Const) else None
