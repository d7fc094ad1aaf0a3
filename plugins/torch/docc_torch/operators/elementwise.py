"""Elementwise operators.

PyTorch has worked out the type of each result. Operands are brought to it, and 16-bit floats are
computed in float32 and rounded once for each operator.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

from docc.ir import Const, DType, Scalar, cast, const, op
from docc_sdk.model import activations
from docc_sdk.model.precision import working_type
from docc_sdk.tensor import Tensor, astype, broadcast, elementwise
from docc_sdk.tensor.factorizations import conjugate
from docc_torch.nodes import DTYPES, example
from docc_torch.operators.table import Call, Number, Operand, register

Function = Callable[..., Scalar]

#: These have the same name among the scalar operators.
_OF_COMPLEX = "neg sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
_OF_REAL = "exp2 expm1 log2 log10 log1p erf erfc lgamma atan2 hypot gcd"


def apply(c: Call, function: Function, *operands: Operand, common: DType | None = None) -> Tensor:
    """A function of operands that are converted to one type, by default the result's."""
    result, common = c.dtype, common or c.dtype
    working = DType.UINT8 if common is DType.BOOL else working_type(common)

    def converted(value: Operand) -> Tensor:
        # Arithmetic sees a lone number as it is, and not rounded to 16 bits.
        is_lone = not (isinstance(value, Tensor) and value.ndim)
        is_direct = is_lone and common.is_float and result is not DType.BOOL
        return astype(c.tensor(value, working if is_direct else common), working)

    tensors = map(converted, operands)
    return elementwise(c.b, lambda *xs: cast(function(*xs), result), result, *tensors)


def promoted(c: Call, count: int) -> DType:
    """The common type of the first arguments."""
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    traced = map(example, c.node.args[:count])
    return DTYPES[elementwise_dtypes(*traced, type_promotion_kind=kind)[1]]


def _simple(names: str, function: Function | str, *, promotes: bool = False, **traits: Any) -> None:
    """With `promotes`, the operands have a common type that is not the result's."""
    scalar = partial(op, function) if isinstance(function, str) else function

    @register(names, **traits)
    def translate(c: Call, *operands: Operand) -> Tensor:
        return apply(c, scalar, *operands, common=promoted(c, len(operands)) if promotes else None)


def _both(name: str) -> str:
    return f"{name}.Tensor {name}.Scalar"


def _rounded(name: str, x: Scalar) -> Scalar:
    return op(name, x) if x.dtype.is_float else x


def _test(name: str, x: Scalar) -> Scalar:
    if x.dtype.is_complex:
        return op(name, op("real", x)) | op(name, op("imag", x))
    return op(name, x) if x.dtype.is_float else const(False, DType.BOOL)


def _sign(x: Scalar) -> Scalar:
    return cast(op("gt", x, 0), x.dtype) - cast(op("lt", x, 0), x.dtype)


def _prefer_number(name: str, x: Scalar, y: Scalar) -> Scalar:
    return op(f"f{name}" if x.dtype.is_float else name, x, y)


def _angle(x: Scalar) -> Scalar:
    if x.dtype.is_complex:
        return op("atan2", op("imag", x), op("real", x))
    return op("select", op("lt", x, 0), math.pi, op("select", op("isnan", x), x, 0))


for _name in _OF_COMPLEX.split():
    _simple(_name, _name, complex=True)
for _name in _OF_REAL.split():
    _simple(_name, _name)
for _name in ("floor", "ceil", "trunc"):
    _simple(_name, partial(_rounded, _name))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    _simple(_both(_name), _name, promotes=True, complex=_name in ("eq", "ne"))
for _name in ("and", "or", "xor"):
    _simple(f"{_both(f'bitwise_{_name}')} bitwise_{_name}.Scalar_Tensor", _name)
for _name, _side, _operator in (("left", "l", "shl"), ("right", "r", "shr")):
    _forms = (f"bitwise_{_name}_shift.{n}" for n in ("Tensor", "Tensor_Scalar", "Scalar_Tensor"))
    _simple(f"{' '.join(_forms)} {_both(f'__{_side}shift__')}", _operator)
for _name in ("isnan", "isinf"):
    _simple(_name, partial(_test, _name), promotes=True, complex=True)
for _name in ("min", "max"):
    _simple(f"{_name}imum", _name)
    _simple(f"f{_name}", partial(_prefer_number, _name))
_simple(_both("mul"), "mul", complex=True)
_simple(f"{_both('div')} {_both('true_divide')}", "div", complex=True)
_simple(_both("copysign"), "copysign")
_simple("abs", "abs", promotes=True, complex=True)
_simple("round", partial(_rounded, "rint"))
_simple("sign", _sign)
_simple("lcm", lambda x, y: op("abs", op("truncdiv", x, op("gcd", x, y)) * y))
_simple(
    "signbit", lambda x: op("signbit", x) if x.dtype.is_float else op("lt", x, 0), promotes=True
)
_simple("square", lambda x: x * x, complex=True)
_simple("reciprocal", lambda x: 1 / x, complex=True)
_simple("rsqrt", lambda x: 1 / op("sqrt", x), complex=True)
_simple("relu", activations.relu)
_simple("sigmoid", activations.sigmoid, complex=True)
_simple("silu", lambda x: x * activations.sigmoid(x))
_simple("leaky_relu", lambda x, slope: op("select", op("gt", x, 0), x, x * slope))
_simple("hardtanh", lambda x, low, high: op("min", op("max", x, low), high))
_simple("complex", "complex", promotes=True, complex=True)
_simple(
    "polar",
    lambda r, a: op("complex", r * op("cos", a), r * op("sin", a)),
    promotes=True,
    complex=True,
)
_simple("_conj_physical", conjugate, complex=True)
_simple("_conj", conjugate, complex=True, view=True)
_simple("_neg_view", "neg", complex=True, view=True)


@register("nextafter", unless=lambda given: given["self"].itemsize == 2 and "for 16-bit floats")
def _next_after(c: Call, x: Tensor, y: Tensor) -> Tensor:
    return apply(c, partial(op, "nextafter"), x, y)


@register("angle", complex=True)
def _argument(c: Call, x: Tensor) -> Tensor:
    return apply(c, _angle, x, common=x.dtype if x.dtype.is_complex else None)


def _scaled(name: str) -> None:
    @register(_both(name), complex=True)
    def translate(c: Call, x: Operand, y: Operand, alpha: Number) -> Tensor:
        if isinstance(alpha, int | float) and alpha == 1:
            return apply(c, partial(op, name), x, y)
        return apply(c, lambda x, y, alpha: op(name, x, alpha * y), x, y, alpha)


def _logical(name: str) -> None:
    @register(f"logical_{name}", complex=True)
    def translate(c: Call, *operands: Tensor) -> Tensor:
        truths = (astype(each, DType.BOOL) for each in operands)
        return elementwise(c.b, partial(op, name), DType.BOOL, *truths)


for _name in ("add", "sub"):
    _scaled(_name)
for _name in ("and", "or", "xor", "not"):
    _logical(_name)


@register("bitwise_not")
def _invert(c: Call, x: Tensor) -> Tensor:
    return elementwise(c.b, Scalar.__invert__, x.dtype, x)


def _divided(c: Call, name: str, x: Operand, y: Operand) -> Tensor:
    def function(x: Scalar, y: Scalar) -> Scalar:
        if x.dtype.is_float:
            return op("trunc", x / y) if name == "truncdiv" else op(name, x, y)
        if not (isinstance(y, Const) and y.value):
            c.b.guard(c.b.condition(y), "RuntimeError", "ZeroDivisionError")
        return op(name, x, y)

    return apply(c, function, x, y)


@register("div.Tensor_mode div.Scalar_mode")
def _divide(c: Call, x: Operand, y: Operand, mode: str | None) -> Tensor:
    return apply(c, Scalar.__truediv__, x, y) if mode is None else _divided(c, f"{mode}div", x, y)


@register("floor_divide floor_divide.Scalar")
def _floor_divide(c: Call, x: Operand, y: Operand) -> Tensor:
    return _divided(c, "floordiv", x, y)


@register(f"{_both('remainder')} remainder.Scalar_Tensor")
def _remainder(c: Call, x: Operand, y: Operand) -> Tensor:
    return _divided(c, "mod", x, y)


@register(_both("fmod"))
def _fmod(c: Call, x: Operand, y: Operand) -> Tensor:
    return _divided(c, "truncmod", x, y)


@register("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar", complex=True)
def _power(c: Call, base: Operand, exponent: Operand) -> Tensor:
    def function(x: Scalar, y: Scalar) -> Scalar:
        if x.dtype.is_float and isinstance(exponent, int | float):
            if abs(exponent) == 0.5:
                return op("sqrt", x) if exponent > 0 else 1 / op("sqrt", x)
            if exponent in (-1, -2):
                return 1 / (x if exponent == -1 else x * x)
        if x.dtype.kind == "i" and not (isinstance(exponent, int) and exponent >= 0):
            # Of all integers, only 1 and -1 have negative powers that are not 0.
            y = op("select", op("eq", op("abs", x), 1), y & 1, y)
        return activations.power(x, y)

    return apply(c, function, base, exponent)


@register("round.decimals")
def _round(c: Call, x: Tensor, decimals: int) -> Tensor:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return apply(c, lambda x: op("rint", x / scale) * scale, x)
    return apply(c, lambda x: op("rint", x * scale) / scale, x)


@register("ldexp.Tensor")
def _ldexp(c: Call, x: Tensor, y: Tensor) -> Tensor:
    if y.dtype.is_float:
        return apply(c, lambda x, y: x * op("exp2", y), x, y)
    return apply(c, partial(op, "ldexp"), x, y)


@register("gelu")
def _gelu(c: Call, x: Tensor, approximate: str) -> Tensor:
    return apply(c, activations.gelu_tanh if approximate == "tanh" else activations.gelu, x)


@register("clamp clamp.Tensor")
def _clamp(c: Call, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    for name, bound in (("max", low), ("min", high)):
        if bound is not None:
            x = apply(c, partial(op, name), x, bound)
    return x


@register("where.self", complex=True)
def where(c: Call, condition: Tensor, x: Operand, y: Operand) -> Tensor:
    test = astype(condition, DType.BOOL)
    return elementwise(c.b, partial(op, "select"), c.dtype, test, c.tensor(x), c.tensor(y))


@register("_to_copy clone lift_fresh_copy prims::convert_element_type", complex=True)
def _convert(c: Call, x: Operand, *_: Any) -> Tensor:
    """Values never change and a layout is only seen in results, so a copy is the value itself."""
    return c.tensor(x)


@register("copy", complex=True)
def _copy(c: Call, target: Tensor, source: Operand, *_: Any) -> Tensor:
    return broadcast(c.b, c.tensor(source), target.shape)
