"""The operators that RVV lacks, or defines otherwise than the SDFG, in terms of those it has."""

from __future__ import annotations

import math
from collections.abc import Callable

from docc.ir import Const, DType, Op, Scalar, cast, const, op
from docc_riscv.vector.terms import integers, raw, reinterpret, significand, where

__all__ = ["converted", "rewritten"]

_Rule = Callable[..., Scalar | None]


def _power_of_two(value: Scalar) -> int | None:
    number = int(value.value.real) if isinstance(value, Const) else 0
    is_power = 0 < number <= value.dtype.limits[1] and number.bit_count() == 1
    return number.bit_length() - 1 if is_power else None


def _is_wrong_side(rest: Scalar, divisor: Scalar) -> Scalar:
    return op("lt", op("xor", rest, divisor), 0) & op("ne", rest, 0)


def _floordiv(a: Scalar, b: Scalar) -> Scalar:
    if (shift := _power_of_two(b)) is not None:
        return raw("shift_right", a, shift)
    quotient = op("truncdiv", a, b)
    if a.dtype.kind == "u":
        return quotient
    return where(_is_wrong_side(op("truncmod", a, b), b), quotient - 1, quotient)


def _mod(a: Scalar, b: Scalar) -> Scalar:
    if (shift := _power_of_two(b)) is not None:
        return op("and", a, (1 << shift) - 1)
    rest = op("truncmod", a, b)
    return rest if a.dtype.kind == "u" else where(_is_wrong_side(rest, b), rest + b, rest)


def _shifted(name: str, a: Scalar, b: Scalar) -> Scalar:
    bits = a.dtype.bits
    if isinstance(b, Const) and 0 <= b.value.real < bits:
        return raw(name, a, b)
    fits = op("lt", cast(b, integers(bits, "u")), bits)
    is_signed = name == "shift_right" and a.dtype.kind == "i"
    return raw(name, a, where(fits, b, bits - 1)) if is_signed else where(fits, raw(name, a, b), 0)


def _rint(a: Scalar) -> Scalar:
    size, whole = op("abs", a), 2.0 ** significand(a.dtype)
    return where(op("lt", size, whole), op("copysign", size + whole - whole, a), a)


def _floor(a: Scalar) -> Scalar:
    near = _rint(a)
    return where(op("gt", near, a), near - 1, near)


def _power(a: Scalar, b: Scalar) -> Scalar | None:
    count = b.value.real if isinstance(b, Const) else None
    if count == 2:
        return a * a
    return a * a * a if count == 3 and a.dtype.is_integer else None


def _rules(kinds: str, **rules: _Rule) -> dict[tuple[str, str], _Rule]:
    return {(name, kind): rule for name, rule in rules.items() for kind in kinds}


_RULES = {
    **_rules(
        "b",
        select=lambda test, a, b: (test & a) | (~test & b),
        eq=lambda a, b: ~op("xor", a, b),
        ne=lambda a, b: op("xor", a, b),
        lt=lambda a, b: ~a & b,
        le=lambda a, b: ~a | b,
        gt=lambda a, b: a & ~b,
        ge=lambda a, b: a | ~b,
    ),
    **_rules(
        "iu",
        neg=lambda a: 0 - a,
        floordiv=_floordiv,
        mod=_mod,
        truncdiv=lambda a, b: where(op("eq", b, 0), 0, raw("quotient", a, b)),
        truncmod=lambda a, b: where(op("eq", b, 0), 0, raw("remainder", a, b)),
        shl=lambda a, b: _shifted("shift_left", a, b),
        shr=lambda a, b: _shifted("shift_right", a, b),
        pow=_power,
    ),
    **_rules("u", abs=lambda a: a, sign=lambda a: op("min", a, 1)),
    **_rules(
        "i",
        abs=lambda a: op("max", a, -a),
        sign=lambda a: op("max", op("min", a, 1), -1),
        add_overflows=lambda a, b: op("lt", op("xor", a + b, a) & op("xor", a + b, b), 0),
        sub_overflows=lambda a, b: op("lt", op("xor", a, b) & op("xor", a - b, a), 0),
        mul_overflows=lambda a, b: op(
            "ne", raw("high_product", a, b), raw("shift_right", a * b, a.dtype.bits - 1)
        ),
    ),
    **_rules(
        "f",
        min=lambda a, b: where(op("ne", a, a) | op("lt", a, b), a, b),
        max=lambda a, b: where(op("ne", a, a) | op("gt", a, b), a, b),
        fmin=lambda a, b: where(op("ne", b, b) | op("lt", a, b), a, b),
        fmax=lambda a, b: where(op("ne", b, b) | op("gt", a, b), a, b),
        keep_min=lambda a, b: where(op("lt", b, a), b, a),
        keep_max=lambda a, b: where(op("gt", b, a), b, a),
        sign=lambda a: where(
            op("gt", op("abs", a), 0), op("copysign", 1, a), where(op("eq", a, 0), 0, a)
        ),
        isnan=lambda a: op("ne", a, a),
        isinf=lambda a: op("eq", op("abs", a), math.inf),
        isfinite=lambda a: op("lt", op("abs", a), math.inf),
        signbit=lambda a: op("lt", reinterpret(a, integers(a.dtype.bits)), 0),
        rint=_rint,
        floor=_floor,
        ceil=lambda a: -_floor(-a),
        trunc=lambda a: op("copysign", _floor(op("abs", a)), a),
        pow=_power,
    ),
}


def rewritten(name: str, args: list[Scalar]) -> Scalar | None:
    rule = _RULES.get((name, args[-1].dtype.kind))
    return rule(*args) if rule else None


def converted(value: Scalar, goal: DType) -> Scalar:
    """A cast, in steps that are one instruction each. It gives what the scalar cast gives."""
    dtype = value.dtype
    if dtype is goal:
        return value
    if goal is DType.BOOL:
        return op("ne", value, 0)
    if dtype is DType.BOOL:
        return where(value, const(1, goal), const(0, goal))
    if dtype.is_float:
        if goal.is_float:
            return Op("widen" if goal.bits == 64 else "narrow", (value,), goal)
        return _truncated(value, goal)
    if goal.is_float:
        if dtype.bits < goal.bits:
            value = cast(value, integers(goal.bits, dtype.kind))
        return Op("to_float" if value.dtype.bits == goal.bits else "narrow", (value,), goal)
    if dtype.bits == goal.bits:
        return reinterpret(value, goal)
    is_wider = goal.bits > dtype.bits
    step = integers(goal.bits if is_wider else dtype.bits // 2, dtype.kind)
    return cast(Op("extend" if is_wider else "narrow", (value,), step), goal)


def _truncated(value: Scalar, goal: DType) -> Scalar:
    if goal is DType.UINT64:
        is_high = op("ge", value, 2.0**63)
        low = cast(_truncated(where(is_high, value - 2.0**63, value), DType.INT64), goal)
        return where(is_high, op("xor", low, 1 << 63), low)
    bits = 64 if goal in (DType.INT64, DType.UINT32) else 32
    value, limit = cast(value, DType.FLOAT64) if bits == 64 else value, 2.0 ** (bits - 1)
    # `vfcvt.rtz` would truncate too, but it stops QEMU 7.
    inside = where(op("lt", op("abs", value), limit), op("trunc", value), -limit)
    return cast(Op("to_integer", (inside,), integers(value.dtype.bits)), goal)
