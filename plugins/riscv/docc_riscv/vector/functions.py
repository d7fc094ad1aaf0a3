"""Elementary functions of vectors, for float32 and float64 alike.

Each gives its value, and the lanes where that does not hold, which the C library then computes.
Nothing here is contracted: a multiply-add is fused only where `fma` says so.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from docc.ir import DType, Scalar, cast, op
from docc_riscv.vector.terms import fma, integers, raw, reinterpret, significand, where

__all__ = ["FUNCTIONS"]

_Result = tuple[Scalar, Scalar | None]


class _Format(NamedTuple):
    """Constants are sums of floats of the type. Coefficients start with the highest power."""

    ln2: tuple[float, ...]
    half_pi: tuple[float, ...]
    two_thirds: tuple[float, ...]
    #: Up to this size, exp gives a normal number.
    largest_exponent: float
    largest_angle: float
    #: The last powers of the Taylor series of exp, atanh, and sin or cos.
    degrees: tuple[int, int, int]
    #: Chebyshev fits of erf(x) / x - 1 in x * x below 1, and from there to `erf_end` of
    #: erfc(x) * exp(x * x) in 1 / (x + 1) - 3 / 8.
    erf_near: tuple[float, ...]
    erf_far: tuple[float, ...]
    erf_end: float


def _exact(*texts: str) -> tuple[float, ...]:
    return tuple(map(float.fromhex, texts))


# fmt: off
_FORMATS = {
    DType.FLOAT32: _Format(
        _exact("0x1.62e43p-1", "-0x1.05c61p-29"),
        _exact("0x1.921fb6p+0", "-0x1.777a5cp-25", "-0x1.ee59dap-50"),
        _exact("0x1.555556p-1", "-0x1.555556p-26"),
        87, 2.0**15, (8, 13, 10),
        (7.87587506e-05, -0.000801686429, 0.00518908742, -0.026854212, 0.112835947,
         -0.376126267, 0.128379166),
        (-0.181351485, 0.516127081, -0.155672357, -0.429759499, 0.450790113, 1.0009188,
         0.296287463),
        4,
    ),
    DType.FLOAT64: _Format(
        _exact("0x1.62e42fefa39efp-1", "0x1.abc9e3b39803fp-56"),
        _exact("0x1.921fb54442d18p+0", "0x1.1a62633145c07p-54", "-0x1.f1976b7ed8fbcp-110"),
        _exact("0x1.5555555555555p-1", "0x1.5555555555555p-55"),
        708, 2.0**30, (13, 25, 17),
        (5.957176147748911e-11, -1.1372848856791674e-09, 1.4659775274047436e-08,
         -1.6350312701054695e-07, 1.6461000484121368e-06, -1.4925595266831182e-05,
         0.0001205533111164271, -0.000854832698083379, 0.0052239776248180145,
         -0.026866170645076792, 0.11283791670954879, -0.3761263890318375, 0.1283791670955126),
        (-28.231579075693528, -30.716195091290434, 3.7853285936901764, 1.7657696324898509,
         -2.8890493065949245, 2.2798433153587623, -0.5350750403670982, -0.7420013970259074,
         0.9507323067573837, -0.3756433210635373, -0.3063073896085117, 0.5265530848708387,
         -0.15296643154797757, -0.42985190738301204, 0.4507740135102427, 1.000919058001589,
         0.2962874773692115),
        6,
    ),
}
# fmt: on


def _polynomial(x: Scalar, coefficients: Sequence[float]) -> Scalar:
    total = fma(x, *coefficients[:2])
    for each in coefficients[2:]:
        total = fma(total, x, each)
    return total


def _bits(x: Scalar) -> Scalar:
    return reinterpret(x, integers(x.dtype.bits))


def _bits_of(number: float, dtype: DType) -> int:
    return int(np.array(number, dtype.value).view(integers(dtype.bits).value))


def _at_most(x: Scalar, limit: float) -> Scalar:
    """NaN stays."""
    return where(op("gt", x, limit), limit, x)


def _beyond(x: Scalar, limit: float) -> Scalar:
    """NaN is."""
    return ~op("le", op("abs", x), limit)


def _keeping_zero(x: Scalar, value: Scalar) -> Scalar:
    return where(op("eq", x, 0), x, value)


def _nearest(x: Scalar, factor: float) -> tuple[Scalar, Scalar]:
    """The whole number nearest to a small product, as a float and as an integer."""
    large = 1.5 * 2.0 ** significand(x.dtype)
    total = fma(x, factor, large)
    return total - large, _bits(total) - _bits_of(large, x.dtype)


def _two_to(power: Scalar, dtype: DType) -> Scalar:
    exponent = raw("shift_left", power, significand(dtype))
    return reinterpret(exponent + _bits_of(1, dtype), dtype)


def _exp_tail(r: Scalar) -> Scalar:
    """``exp(r) - 1 - r`` up to half of ln 2."""
    powers = range(_FORMATS[r.dtype].degrees[0], 1, -1)
    return r * r * _polynomial(r, [1 / math.factorial(n) for n in powers])


def _exp_parts(x: Scalar) -> tuple[Scalar, Scalar]:
    """``p`` and ``k`` in ``exp(x) = (1 + p) * 2**k``."""
    (k, power), (high, low) = _nearest(x, 1 / math.log(2)), _FORMATS[x.dtype].ln2
    r = fma(k, -low, fma(k, -high, x))
    return r + _exp_tail(r), power


def _scaled(value: Scalar, power: Scalar) -> Scalar:
    """In two steps, so that it overflows and underflows as the exact result does."""
    half = raw("shift_right", power, 1)
    return value * _two_to(half, value.dtype) * _two_to(power - half, value.dtype)


def _clamped(x: Scalar) -> Scalar:
    limit = 1.9 * _FORMATS[x.dtype].largest_exponent
    return where(op("lt", x, -limit), -limit, _at_most(x, limit))


def _exp(x: Scalar) -> _Result:
    p, power = _exp_parts(_clamped(x))
    return _scaled(p + 1, power), None


def _exp2(x: Scalar) -> _Result:
    k, power = _nearest(x := _clamped(x), 1)
    r = (x - k) * math.log(2)
    return _scaled(r + _exp_tail(r) + 1, power), None


def _expm1(x: Scalar) -> _Result:
    p, power = _exp_parts(where(op("lt", x, -50), -50, x))
    scale = _two_to(power, x.dtype)
    is_outside = op("gt", x, _FORMATS[x.dtype].largest_exponent)
    return _keeping_zero(x, fma(scale, p, scale - 1)), is_outside


def _tanh(x: Scalar) -> _Result:
    grown = _expm1(_at_most(op("abs", x), 20) * 2)[0]
    return op("copysign", grown / (grown + 2), x), None


def _sinh(x: Scalar) -> _Result:
    grown, is_outside = _expm1(op("abs", x))
    return op("copysign", (grown + grown / (grown + 1)) * 0.5, x), is_outside


def _cosh(x: Scalar) -> _Result:
    whole = _exp(op("abs", x))[0]
    return (whole + 1 / whole) * 0.5, _beyond(x, _FORMATS[x.dtype].largest_exponent)


def _erf(x: Scalar) -> _Result:
    form = _FORMATS[x.dtype]
    size = _at_most(op("abs", x), form.erf_end)
    square = size * size
    near = fma(size, _polynomial(square, form.erf_near), size)
    p, power = _exp_parts(-square)
    scale = _two_to(power, x.dtype)
    far = fma(-fma(scale, p, scale), _polynomial(1 / (size + 1) - 0.375, form.erf_far), 1)
    return op("copysign", where(op("lt", size, 1), near, far), x), None


def _log_parts(x: Scalar) -> tuple[Scalar, Scalar, Scalar]:
    """``m`` near 1 and ``k`` in ``x = m * 2**k``, and where x is not positive and normal."""
    dtype, limits = x.dtype, np.finfo(x.dtype.value)
    power = raw("shift_right", _bits(x) - _bits_of(0.5**0.5, dtype), significand(dtype))
    m = reinterpret(_bits(x) - raw("shift_left", power, significand(dtype)), dtype)
    return m, cast(power, dtype), ~(op("ge", x, float(limits.tiny)) & op("lt", x, math.inf))


def _atanh_series(square: Scalar, first: int, skipped: int = 0) -> Scalar:
    powers = range(_FORMATS[square.dtype].degrees[1] - skipped, first - 1, -2)
    return _polynomial(square, [2 / n for n in powers])


def _log_near_one(m: Scalar) -> Scalar:
    """It is ``2 atanh(s)``, and ``2 s = f - s f``."""
    f = m - 1
    s = f / (m + 1)
    square = s * s
    return fma(s, fma(square, _atanh_series(square, 3, skipped=4), -f), f)


def _log(x: Scalar) -> _Result:
    (m, k, is_outside), (high, low) = _log_parts(x), _FORMATS[x.dtype].ln2
    return fma(k, high, fma(k, low, _log_near_one(m))), is_outside


def _log2(x: Scalar) -> _Result:
    m, k, is_outside = _log_parts(x)
    return fma(_log_near_one(m), 1 / math.log(2), k), is_outside


def _log1p(x: Scalar) -> _Result:
    value, is_outside = _log(rounded := x + 1)
    return _keeping_zero(x, value + (x - (rounded - 1)) / rounded), is_outside


def _sum(large: Scalar, small: Scalar | float) -> tuple[Scalar, Scalar]:
    """A sum and its rounding error."""
    total = large + small
    return total, large - total + small


def _product(a: Scalar, b: Scalar | float) -> tuple[Scalar, Scalar]:
    """A product and its rounding error."""
    rounded = a * b
    return rounded, fma(a, b, -rounded)


def _long_log(m: Scalar, k: Scalar) -> tuple[Scalar, Scalar]:
    """The logarithm as the sum of two floats."""
    form, f, divisor = _FORMATS[m.dtype], m - 1, m + 1
    s = f / divisor
    s_low = fma(-s, m - (divisor - 1), fma(-s, divisor, f)) / divisor
    square, square_low = _product(s, s)
    cube, cube_low = _product(square, s)
    third, third_low = _product(cube, form.two_thirds[0])
    third_low = fma(fma(square_low, s, cube_low), form.two_thirds[0], third_low)
    whole, whole_low = _product(k, form.ln2[0])
    high, first = _sum(whole, s * 2)
    high, second = _sum(high, third)
    low = fma(k, form.ln2[1], whole_low) + first + second + fma(cube, form.two_thirds[1], third_low)
    low = fma(s_low * 2, fma(square, square + 1, 1), low)
    return _sum(high, fma(cube * square, _atanh_series(square, 5), low))


def _pow(x: Scalar, y: Scalar) -> _Result:
    form = _FORMATS[x.dtype]
    m, k, is_outside = _log_parts(op("abs", x))
    log, log_low = _long_log(m, k)
    high, low = _product(y, log)
    k, power = _nearest(high, 1 / math.log(2))
    r, r_low = fma(k, -form.ln2[0], high), fma(k, -form.ln2[1], fma(y, log_low, low))
    head, tail = r + 1, _exp_tail(r)
    size = (head + (1 - head + r + fma(r_low, head + tail, tail))) * _two_to(power, x.dtype)
    is_negative, half = op("lt", x, 0), y * 0.5
    is_outside |= _beyond(high, form.largest_exponent) | (is_negative & op("ne", op("rint", y), y))
    return where(is_negative & op("ne", op("rint", half), half), -size, size), is_outside


def _circle(x: Scalar) -> tuple[Scalar, Scalar, Scalar, Scalar]:
    """The sine and cosine of what is left after so many quarter turns, and the lanes outside."""
    form = _FORMATS[x.dtype]
    (k, quarters), r = _nearest(x, 2 / math.pi), x
    for part in form.half_pi:
        r = fma(k, -part, r)
    square = r * r

    def series(first: int) -> Scalar:
        powers = reversed(range(first, form.degrees[2] + 1, 2))
        return _polynomial(square, [(-1) ** (n // 2) / math.factorial(n) for n in powers])

    sine = _keeping_zero(x, fma(r * square, series(3), r))
    return sine, series(0), quarters, _beyond(x, form.largest_angle)


def _sin(x: Scalar, ahead: int = 0) -> _Result:
    sine, cosine, quarters, is_outside = _circle(x)
    quarters = quarters + ahead if ahead else quarters
    value = where(op("ne", op("and", quarters, 1), 0), cosine, sine)
    return where(op("ne", op("and", quarters, 2), 0), -value, value), is_outside


def _tan(x: Scalar) -> _Result:
    sine, cosine, quarters, is_outside = _circle(x)
    is_odd = op("ne", op("and", quarters, 1), 0)
    return where(is_odd, -cosine, sine) / where(is_odd, sine, cosine), is_outside


FUNCTIONS: dict[str, Callable[..., _Result]] = {
    "exp": _exp,
    "exp2": _exp2,
    "expm1": _expm1,
    "log": _log,
    "log2": _log2,
    "log1p": _log1p,
    "pow": _pow,
    "sin": _sin,
    "cos": lambda x: _sin(x, 1),
    "tan": _tan,
    "sinh": _sinh,
    "cosh": _cosh,
    "tanh": _tanh,
    "erf": _erf,
}
