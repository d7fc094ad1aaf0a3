"""What each ufunc computes for one element, from operands in the types that NumPy chose."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from docc.ir import Const, DType, Scalar, cast, const, op
from docc.ir.operators import OPERATORS
from docc_python.frontend.context import Context

Formula: TypeAlias = Callable[..., Scalar]

#: For each ufunc, a function of the context and the operands.
FORMULAS: dict[Any, Formula] = {}


def _formula(*ufuncs: np.ufunc) -> Callable[[Formula], Formula]:
    def register(formula: Formula) -> Formula:
        FORMULAS.update(dict.fromkeys(ufuncs, formula))
        return formula

    return register


def _operator(ufunc: np.ufunc, name: str, **by_kind: str | Formula) -> None:
    """A ufunc that is one operator, or for some kinds of type another operator or a formula."""

    def formula(b: Context, *args: Scalar) -> Scalar:
        kind = args[0].dtype.kind
        chosen = by_kind.get(kind, name)
        if not isinstance(chosen, str):
            return chosen(*args)
        if kind not in OPERATORS[chosen].kinds:
            b.refuse(f"cannot compile np.{ufunc.__name__} for {args[0].dtype}")
        return op(chosen, *args)

    FORMULAS[ufunc] = formula


def _same(x: Scalar) -> Scalar:
    return x


def _never(x: Scalar) -> Scalar:
    return const(False, DType.BOOL)


def _always(x: Scalar) -> Scalar:
    return const(True, DType.BOOL)


def parts(z: Scalar) -> tuple[Scalar, Scalar]:
    return op("real", z), op("imag", z)


def _by_parts(name: str, combine: str) -> Formula:
    return lambda z: op(combine, *(op(name, part) for part in parts(z)))


def is_nan(x: Scalar) -> Scalar:
    return op("ne", x, x) if x.dtype.is_inexact else _never(x)


def compare(name: str, x: Scalar, y: Scalar) -> Scalar:
    """A comparison, also of int64 with uint64, and of complex numbers in NumPy's order."""
    if x.dtype is not y.dtype:
        signed = x if x.dtype.kind == "i" else y
        if_negative = name == "ne" or name[0] == ("l" if signed is x else "g")
        unsigned = op(name, cast(x, DType.UINT64), cast(y, DType.UINT64))
        return op("select", op("lt", signed, 0), const(if_negative, DType.BOOL), unsigned)
    if x.dtype.is_complex and name not in ("eq", "ne"):
        (a, p), (c, q) = parts(x), parts(y)
        ordered = op(name[0] + "t", a, c) & ~is_nan(p) & ~is_nan(q)
        return ordered | (op("eq", a, c) & op(name, p, q))
    return op(name, x, y)


def _complex_extremum(name: str, keeps_nan: bool) -> Formula:
    def formula(x: Scalar, y: Scalar) -> Scalar:
        return op("select", is_nan(x if keeps_nan else y) | compare(name, x, y), x, y)

    return formula


def _widened(formula: Formula) -> Formula:
    """A formula of several steps, which NumPy takes in float32 for float16."""

    def widened(b: Context, *args: Scalar) -> Scalar:
        if args[0].dtype is not DType.FLOAT16:
            return formula(b, *args)
        return cast(formula(b, *(cast(x, DType.FLOAT32) for x in args)), DType.FLOAT16)

    return widened


def _times(factor: float) -> Formula:
    return _widened(lambda b, x: x * factor)


def _complex_log1p(z: Scalar) -> Scalar:
    x, y = parts(z)
    return op("complex", op("log", op("hypot", x + 1, y)), op("atan2", y, x + 1))


def _complex_exp2(z: Scalar) -> Scalar:
    return op("exp", op("complex", *(part * math.log(2) for part in parts(z))))


def _complex_expm1(z: Scalar) -> Scalar:
    x, y = parts(z)
    half = op("sin", y / 2)
    real = op("expm1", x) * op("cos", y) - 2 * half * half
    return op("complex", real, op("exp", x) * op("sin", y))


def _comparison(name: str) -> Formula:
    return lambda b, x, y: compare(name, x, y)


def _logical(name: str) -> Formula:
    return lambda b, *args: op(name, *(cast(x, DType.BOOL) for x in args))


def _scaled(name: str, factor: float) -> Formula:
    return lambda z: op("complex", *(part * factor for part in parts(op(name, z))))


_operator(np.add, "add", b="or")
_operator(np.multiply, "mul", b="and")
_operator(np.absolute, "abs", b=_same)
_operator(np.sign, "sign")
_operator(np.maximum, "max", b="or", c=_complex_extremum("ge", True))
_operator(np.minimum, "min", b="and", c=_complex_extremum("le", True))
_operator(np.fmax, "max", b="or", f="fmax", c=_complex_extremum("ge", False))
_operator(np.fmin, "min", b="and", f="fmin", c=_complex_extremum("le", False))
_operator(np.isnan, "isnan", b=_never, i=_never, u=_never, c=is_nan)
_operator(np.isinf, "isinf", b=_never, i=_never, u=_never, c=_by_parts("isinf", "or"))
_operator(np.isfinite, "isfinite", b=_always, i=_always, u=_always, c=_by_parts("isfinite", "and"))
_operator(np.rint, "rint", c=_by_parts("rint", "complex"))
_operator(np.log2, "log2", c=_scaled("log", 1 / math.log(2)))
_operator(np.log10, "log10", c=_scaled("log", 1 / math.log(10)))
_operator(np.log1p, "log1p", c=_complex_log1p)
_operator(np.exp2, "exp2", c=_complex_exp2)
_operator(np.expm1, "expm1", c=_complex_expm1)
for _name in ("floor", "ceil", "trunc"):
    _operator(getattr(np, _name), _name, b=_same, i=_same, u=_same)
for _name in "sqrt cbrt exp log sin cos tan sinh cosh tanh hypot gcd".split():  # noqa: SIM905
    _operator(getattr(np, _name), _name)
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"):
    _operator(getattr(np, f"arc{_name}"), f"a{_name}")
for _ufunc, _name in {
    np.subtract: "sub",
    np.divide: "div",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.fmod: "truncmod",
    np.negative: "neg",
    np.fabs: "abs",
    np.copysign: "copysign",
    np.signbit: "signbit",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
    np.invert: "not",
    np.left_shift: "shl",
    np.right_shift: "shr",
}.items():
    _operator(_ufunc, _name)

FORMULAS.update(
    {
        np.less: _comparison("lt"),
        np.less_equal: _comparison("le"),
        np.greater: _comparison("gt"),
        np.greater_equal: _comparison("ge"),
        np.equal: _comparison("eq"),
        np.not_equal: _comparison("ne"),
        np.logical_and: _logical("and"),
        np.logical_or: _logical("or"),
        np.logical_xor: _logical("xor"),
        np.logical_not: _logical("not"),
        np.positive: lambda b, x: x,
        np.square: lambda b, x: x * x,
        np.deg2rad: _times(math.pi / 180),
        np.radians: _times(math.pi / 180),
        np.rad2deg: _times(180 / math.pi),
        np.degrees: _times(180 / math.pi),
        np.bitwise_count: lambda b, x: op("popcount", op("abs", x)),
        np.ldexp: lambda b, x, e: op(
            "ldexp", x, cast(op("min", op("max", e, -4096), 4096), x.dtype)
        ),
    }
)


@_formula(np.conjugate)
def _conjugate(b: Context, z: Scalar) -> Scalar:
    return op("complex", op("real", z), -op("imag", z)) if z.dtype.is_complex else z


@_formula(np.reciprocal)
def _reciprocal(b: Context, x: Scalar) -> Scalar:
    return 1 / x if x.dtype.is_inexact else op("truncdiv", 1, x)


@_formula(np.float_power)
def general_power(b: Context, x: Scalar, y: Scalar) -> Scalar:
    """C's ``pow``, which unlike a square root has a value at minus infinity."""
    if not (x.dtype.is_float and isinstance(y, Const) and y.value == 0.5):
        return _power(b, x, y)
    return op("select", op("eq", x, -math.inf), const(math.inf, x.dtype), op("sqrt", x + 0.0))


@_formula(np.power)
def power(b: Context, x: Scalar, y: Scalar) -> Scalar:
    """NumPy's power for one exponent: 0.5 is a square root, and -1 a reciprocal."""
    if x.dtype.is_inexact and isinstance(y, Const) and y.value in (0.5, -1):
        return op("sqrt", x) if y.value == 0.5 else 1 / x
    return _power(b, x, y)


def _power(b: Context, x: Scalar, y: Scalar) -> Scalar:
    if y.dtype.kind == "i":
        natural = b.condition(op("ge", y, 0) if not isinstance(y, Const) else _is_natural(y))
        b.guard(natural, "ValueError", "Integers to negative integer powers are not allowed.")
    exponent = y.value if isinstance(y, Const) else None
    if exponent in (1, 2):
        return x * x if exponent == 2 else x
    if x.dtype.is_float and exponent == -1:
        return 1 / x
    return op("pow", x, y)


def _is_natural(y: Const) -> Scalar:
    return const(y.value.real >= 0, DType.BOOL)


@_formula(np.lcm)
def _lcm(b: Context, x: Scalar, y: Scalar) -> Scalar:
    return op("truncdiv", op("abs", x), op("gcd", x, y)) * op("abs", y)


@_formula(np.heaviside)
def _heaviside(b: Context, x: Scalar, at_zero: Scalar) -> Scalar:
    step = op("select", is_nan(x), x, cast(op("gt", x, 0), x.dtype))
    return op("select", op("eq", x, 0), at_zero, step)


@_formula(np.nextafter)
def _nextafter(b: Context, x: Scalar, y: Scalar) -> Scalar:
    step = op("nextafter", x, y)
    # Of two zeros in float16, older versions of NumPy give the first, and newer ones the second.
    if x.dtype is DType.FLOAT16 and np.signbit(np.nextafter(np.float16(0), np.float16(-0.0))):
        return op("select", op("eq", x, y), y, step)
    return step


@_formula(np.spacing)
def _spacing(b: Context, x: Scalar) -> Scalar:
    below = const(math.inf if x.dtype is DType.FLOAT16 else -math.inf, x.dtype)
    away = op("select", op("lt", x, 0), below, const(math.inf, x.dtype))
    x = op("select", op("isinf", x), const(math.nan, x.dtype), x)
    return op("nextafter", x, away) - x


def _log_of_sum(exponential: str, scale: float) -> Formula:
    def formula(b: Context, x: Scalar, y: Scalar) -> Scalar:
        gap = op("select", op("eq", x, y), const(0, x.dtype), -op("abs", x - y))
        return op("max", x, y) + op("log1p", op(exponential, gap)) * scale

    return _widened(formula)


FORMULAS[np.logaddexp] = _log_of_sum("exp", 1.0)
FORMULAS[np.logaddexp2] = _log_of_sum("exp2", 1 / math.log(2))
