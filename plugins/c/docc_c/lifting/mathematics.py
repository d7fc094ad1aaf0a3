"""The functions of math.h and stdlib.h that are operators of tasklets."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from docc.ir import DType, Scalar, cast, op

_SAME_NAME = """
    sqrt cbrt exp exp2 expm1 log log2 log10 log1p hypot erf erfc pow floor ceil trunc rint copysign
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh fmin fmax nextafter
"""
_RENAMED = {"fabs": "abs", "fmod": "truncmod", "tgamma": "gamma", "nearbyint": "rint"}
_RENAMED |= {"lrint": "rint", "llrint": "rint"}
_OF_FLOATS = {name: name for name in _SAME_NAME.split()} | _RENAMED
_TESTS = ("isnan", "isfinite")
_BINARY = ("hypot", "pow", "copysign", "atan2", "fmin", "fmax", "nextafter", "truncmod")


def _round(value: Scalar) -> Scalar:
    """Halves go away from zero. Adding a half itself would round up the number just below it."""
    half = 0.5 - math.ldexp(1, -54 if value.dtype is DType.FLOAT64 else -25)
    return op("trunc", value + op("copysign", half, value))


def _sign_of_infinity(value: Scalar) -> Scalar:
    return cast(op("eq", value, math.inf), DType.INT32) - cast(
        op("eq", value, -math.inf), DType.INT32
    )


_COMPOSED: dict[str, Callable[[Scalar], Scalar]] = {
    **dict.fromkeys(("round", "lround", "llround"), _round),
    "isinf_sign": _sign_of_infinity,
}


def is_standard(name: str) -> bool:
    """Whether a function may be one of those that are known."""
    name = name.removeprefix("__builtin_")
    known = {*_OF_FLOATS, *_COMPOSED, *_TESTS, "abs", "labs", "llabs", "expect"}
    return name in known or name.removesuffix("f") in known


def standard_call(name: str, args: Sequence[Scalar], result: DType) -> Scalar | None:
    """The value of a call, if the function is known and its arguments are of the usual types."""
    name = name.removeprefix("__builtin_")
    if not args or any(arg.dtype is not args[0].dtype for arg in args):
        return None
    dtype = args[0].dtype
    if name in ("abs", "labs", "llabs"):
        return op("abs", *args) if (dtype.kind, dtype, len(args)) == ("i", result, 1) else None
    if not dtype.is_float:
        return None
    if name in _TESTS and len(args) == 1:
        return cast(op(name, *args), result)
    if dtype is DType.FLOAT32 and name != "isinf_sign":
        name = name[:-1] if name.endswith("f") else ""
    if name in _COMPOSED and len(args) == 1:
        return cast(_COMPOSED[name](*args), result)
    operator = _OF_FLOATS.get(name)
    if operator and len(args) == 1 + (operator in _BINARY):
        return cast(op(operator, *args), result)
    return None
