"""Arithmetic on the Python numbers of a graph, most of which are sizes, and assertions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from docc.ir import DType, Scalar, cast, op, symbolic
from docc.symbolic import TRUE, Cond, Expr, equal, expr, maximum, minimum, product, select, total
from docc_sdk.tensor import Tensor
from docc_torch.nodes import example
from docc_torch.operators.table import Call, Number, number, register

#: For each function, what it is on sizes and which scalar operator it is otherwise.
_BINARY: dict[str, tuple[Callable[[Expr, Expr], Expr | Cond] | None, str]] = {
    **{name: (getattr(operator, name), name) for name in ("add", "sub", "mul", "floordiv", "mod")},
    **{name: (getattr(operator, name), name) for name in ("lt", "le", "gt", "ge")},
    "eq": (equal, "eq"),
    "ne": (lambda x, y: ~equal(x, y), "ne"),
    "sym_max": (maximum, "max"),
    "sym_min": (minimum, "min"),
    "max": (maximum, "max"),
    "min": (minimum, "min"),
    "truediv": (None, "div"),
    "pow": (None, "pow"),
    "lshift": (None, "shl"),
    "rshift": (None, "shr"),
    "and_": (None, "and"),
    "or_": (None, "or"),
    "xor": (None, "xor"),
}
_ROUNDINGS = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "sym_int": "trunc"}
_FUNCTIONS = "sqrt cos cosh sin sinh tan tanh asin acos atan log2"


def _is_float(value: Number) -> bool:
    return isinstance(value, float | Scalar)


def _size(value: Any) -> Expr:
    if isinstance(value, Cond):
        return select(value, 1, 0)
    return value if isinstance(value, Expr) else expr(int(value))


def _truth(value: Any) -> Cond:
    return value if isinstance(value, Cond) else ~equal(_size(value), 0)


def _result(c: Call, value: Scalar) -> Number:
    traced = type(example(c.node)).__name__.lower()
    if traced.endswith("bool"):
        return c.b.condition(value)
    if traced.endswith("int"):
        return c.b.integer(cast(value, DType.INT64), "number")
    return c.b.hold(cast(value, DType.FLOAT64), "number")


def _binary(name: str, on_sizes: Callable[[Expr, Expr], Expr | Cond] | None, scalar: str) -> None:
    @register(f"::{name}")
    def function(c: Call, x: Number, y: Number) -> Number:
        if scalar in ("floordiv", "mod", "div"):
            is_valid = (
                c.b.condition(op("ne", number(y, DType.FLOAT64), 0)) if _is_float(y) else _truth(y)
            )
            c.b.require(is_valid, "ZeroDivisionError", "division by zero")
        if scalar in ("and", "or") and isinstance(x, Cond | bool) and isinstance(y, Cond | bool):
            return _truth(x) & _truth(y) if scalar == "and" else _truth(x) | _truth(y)
        is_float = _is_float(x) or _is_float(y) or scalar == "div"
        if scalar == "pow" and not is_float and isinstance(y, int) and 0 <= y <= 8:
            return product([_size(x)] * y)
        if on_sizes and not is_float:
            return on_sizes(_size(x), _size(y))
        dtype = DType.FLOAT64 if is_float else DType.INT64
        return _result(c, op(scalar, number(x, dtype), number(y, dtype)))


def _unary(name: str, scalar: str) -> None:
    @register(f"::{name}")
    def function(c: Call, x: Number) -> Number:
        if not _is_float(x) and name in (*_ROUNDINGS, "round"):
            return _size(x)
        return _result(c, op(scalar, number(x, DType.FLOAT64)))


for _name, _forms in _BINARY.items():
    _binary(_name, *_forms)
for _name, _scalar in (*_ROUNDINGS.items(), *((f"sym_{n}", n) for n in _FUNCTIONS.split())):
    _unary(_name, _scalar)


@register("::round", unless=lambda given: len(given) > 1 and "with a number of digits")
def _round(c: Call, x: Number) -> Number:
    return _result(c, op("rint", number(x, DType.FLOAT64))) if _is_float(x) else x


@register("::neg")
def _negative(c: Call, x: Number) -> Number:
    return -number(x, DType.FLOAT64) if _is_float(x) else -_size(x)


@register("::abs")
def _absolute(c: Call, x: Number) -> Number:
    return op("abs", number(x, DType.FLOAT64)) if _is_float(x) else maximum(_size(x), -_size(x))


@register("::sym_float")
def _float(c: Call, x: Number) -> Scalar:
    return number(x, DType.FLOAT64)


@register("::sym_not")
def _not(c: Call, x: Number) -> Cond:
    return ~_truth(x)


@register("::sym_ite")
def _choice(c: Call, test: Number, x: Number, y: Number) -> Number:
    dtype = DType.FLOAT64 if _is_float(x) else DType.INT64
    return _result(c, op("select", symbolic(_truth(test)), number(x, dtype), number(y, dtype)))


@register("::sym_sum")
def _sum(c: Call, *terms: Any) -> Expr:
    return total(map(_size, terms[0] if isinstance(terms[0], Sequence) else terms))


@register("sym_size.int", complex=True)
def _extent(c: Call, x: Tensor, dim: int) -> Expr:
    return x.shape[dim]


@register("sym_numel", complex=True)
def _count(c: Call, x: Tensor) -> Expr:
    return x.size


@register("sym_stride.int", complex=True)
def _stride(c: Call, x: Tensor, dim: int) -> Expr:
    return c.translation.sizes.all([example(c.node.args[0]).stride(dim)])[0]


@register("sym_storage_offset", complex=True)
def _offset(c: Call, x: Tensor) -> Expr:
    return c.translation.storage(c.node.all_input_nodes[0])[1]


@register("_local_scalar_dense")
def item(c: Call, x: Tensor) -> Number:
    return _result(c, x.at(*[0] * x.ndim))


def _assert(c: Call, condition: Cond, message: str) -> None:
    c.b.require(condition, "RuntimeError", message.replace("{}", "{ }"))


@register("_assert_scalar")
def _assert_scalar(c: Call, test: Number, message: str) -> None:
    _assert(c, _truth(test), message)


@register("_assert_async _assert_async.msg")
def _assert_tensor(c: Call, x: Tensor, message: str = "an assertion has failed") -> None:
    _assert(c, c.b.condition(x.at(*[0] * x.ndim)), message)


@register("sym_constrain_range sym_constrain_range_for_size")
def _constrain(c: Call, value: Number, low: int | None, high: int | None) -> None:
    above = TRUE if low is None else _size(value) >= low
    _assert(c, above & (TRUE if high is None else _size(value) <= high), "a size is out of range")


@register("_assert_tensor_metadata", complex=True)
def _assert_metadata(c: Call, *_: Any) -> None:
    """Tracing has checked this, and the kernel checks that its inputs are as they were traced."""
