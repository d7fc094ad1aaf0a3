"""Elementwise arithmetic, comparisons and logic, with broadcasting."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from docc.ir import Const, DType, Scalar, cast, const, op
from docc_onnx.operators.checks import chosen, only
from docc_onnx.operators.operands import tensors
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.activations import activate, power
from docc_sdk.model.precision import widened, working_type
from docc_sdk.tensor import Tensor, astype, elementwise

_NAMESAKES = (
    *("Abs", "Neg", "Sign", "Floor", "Ceil", "Sqrt", "Expm1", "Log1p", "Add", "Sub"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Tanh", "Asinh", "Acosh"),
    *("Atanh", "Mul", "Not", "And", "Or", "Xor"),
)
_PLAIN = {
    **{name: name.lower() for name in _NAMESAKES},
    **{f"Bitwise{name}": name.lower() for name in ("Not", "And", "Or", "Xor")},
    "Round": "rint",
}
_TESTS = {
    "Equal": "eq",
    "Less": "lt",
    "LessOrEqual": "le",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "IsNaN": "isnan",
}
#: A longer list of operands is combined in stages, so that no expression grows without bound.
_MOST_TERMS = 32


def _apply(node: Node, function: Callable[..., Scalar]) -> Tensor:
    return activate(node.b, function, *tensors(node))


@operator(*_PLAIN)
def plain(node: Node) -> Tensor:
    return _apply(node, partial(op, _PLAIN[node.op_type]))


@operator(*_TESTS)
def compare(node: Node) -> Tensor:
    operands = map(widened, tensors(node))
    return elementwise(node.b, partial(op, _TESTS[node.op_type]), DType.BOOL, *operands)


@operator("IsInf")
def is_infinite(node: Node) -> Tensor:
    signs = {"detect_positive": "inf", "detect_negative": "-inf"}
    wanted = [float(value) for name, value in signs.items() if node.attributes[name]]

    def test(x: Scalar) -> Scalar:
        tests = [op("eq", x, value) for value in wanted]
        return reduce(Scalar.__or__, tests) if tests else const(False, DType.BOOL)

    return elementwise(node.b, test, DType.BOOL, widened(node[0]))


@operator("Erf")
def error_function(node: Node) -> Tensor:
    value = node[0] if node[0].dtype.is_float else astype(node[0], DType.FLOAT64)
    return astype(activate(node.b, partial(op, "erf"), value), node[0].dtype)


@operator("Reciprocal")
def reciprocal(node: Node) -> Tensor:
    return _apply(node, lambda x: 1 / x)


@operator("Div")
def divide(node: Node) -> Tensor:
    return _apply(node, partial(op, "div" if node[0].dtype.is_float else "truncdiv"))


@operator("Mod")
def remainder(node: Node) -> Tensor:
    return _apply(node, partial(op, chosen(node, "fmod", {0: "mod", 1: "truncmod"})))


@operator("BitShift")
def shift(node: Node) -> Tensor:
    return _apply(node, partial(op, chosen(node, "direction", {"LEFT": "shl", "RIGHT": "shr"})))


@operator("Pow")
def raised(node: Node) -> Tensor:
    b, base, exponent = node.b, node[0], node[1]
    if base.dtype.is_integer and exponent.dtype.is_integer:
        return elementwise(b, _integer_power, base.dtype, base, exponent)
    dtype = working_type(base.dtype)
    if dtype.is_integer or working_type(exponent.dtype) is not DType.FLOAT32:
        known = b.known(astype(exponent, DType.FLOAT64))
        with np.errstate(all="ignore"):
            is_exact = known is not None and (known.astype(np.float32) == known).all()
        dtype = dtype if is_exact and dtype.is_float else DType.FLOAT64
    operands = astype(base, dtype), b.settle(astype(exponent, dtype))
    return astype(elementwise(b, power, dtype, *operands), base.dtype)


def _integer_power(x: Scalar, y: Scalar) -> Scalar:
    """Rounded toward zero, so only 1 and -1 have negative powers that are not 0."""
    if isinstance(y, Const) and y.value in (1, 2, 3):
        return power(x, y)
    base, count = cast(x, DType.INT64), cast(y, DType.INT64)
    count = op("select", op("eq", op("abs", base), 1), count & 1, count)
    return cast(op("pow", base, count), x.dtype)


@operator("Sum", "Mean", "Min", "Max")
def combined(node: Node) -> Tensor:
    b, name = node.b, {"Min": "min", "Max": "max"}.get(node.op_type, "add")
    terms = [widened(each) for each in tensors(node)]
    result, rest = terms[0], terms[1:]
    while rest:
        taken, rest = [result, *rest[:_MOST_TERMS]], rest[_MOST_TERMS:]
        result = elementwise(b, lambda *xs: reduce(partial(op, name), xs), result.dtype, *taken)
        result = b.settle(result) if rest else result
    if node.op_type == "Mean":
        result = elementwise(b, lambda x: x / len(terms), result.dtype, result)
    return astype(result, node[0].dtype)


@operator("Where")
def where(node: Node) -> Tensor:
    return elementwise(node.b, partial(op, "select"), node[1].dtype, *tensors(node))


@operator("Clip")
def clip(node: Node) -> Tensor:
    """NaN stays, and a bound that is NaN has no effect."""
    dtype = working_type(node[0].dtype)
    bounds: list[tuple[str, Scalar]] = []
    for position, name, test in (1, "min", "lt"), (2, "max", "gt"):
        if name in node.attributes:
            bounds.append((test, const(node.attributes[name], dtype)))
        elif (given := node.optional(position)) is not None:
            bounds.append((test, node.b.hold(only(node, widened(given), name), name)))

    def clipped(x: Scalar) -> Scalar:
        for test, bound in bounds:
            x = op("select", op(test, x, bound), bound, x)
        return x

    return activate(node.b, clipped, node[0])
