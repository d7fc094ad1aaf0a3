"""The table of operators, and what their functions are given.

A function takes a `Call` and then all the arguments of the operator's schema, in order. A tensor is
a `Tensor`. A number is a Python number or, if it varies, an `Expr`, a `Cond` or a float64 `Scalar`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import torch
from attrs import frozen
from torch.fx import Node

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, symbolic
from docc.symbolic import Cond, Expr, ExprLike, expr
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.shapes import axis_of
from docc_sdk.tensor import Tensor, astype, splat
from docc_torch.nodes import DTYPES, example

if TYPE_CHECKING:
    from docc_torch.translation import Translation

__all__ = ["OPERATORS", "Call", "Number", "Operand", "Operator", "axes_of", "number", "register"]

F = TypeVar("F", bound=Callable[..., Any])
Number: TypeAlias = bool | int | float | complex | Expr | Cond | Scalar
Operand: TypeAlias = Tensor | Number


@frozen
class Operator:
    function: Callable[..., Any]
    family: str
    #: Whether it takes complex tensors.
    complex: bool = False
    #: Whether its result shares the memory of its first argument.
    view: bool = False
    #: Whether a first argument with no dimensions counts as a vector of one element.
    lifts: bool = False
    #: Whether it stores its first argument in a form of its own, which later readers then share.
    stores: bool = False
    #: Given the traced arguments by name, says what about them is not supported, if anything.
    unless: Callable[[Mapping[str, Any]], str | bool | None] | None = None


#: By name, such as ``aten.add.Tensor``, or ``aten.relu`` for a default overload.
OPERATORS: dict[str, Operator] = {}


def register(names: str, **traits: Any) -> Callable[[F], F]:
    """Enter a function for some operators of ATen, or of the namespace before a ``::``."""

    def enter(function: F) -> F:
        family = function.__module__.rpartition(".")[2]
        for name in names.split():
            full = name.replace("::", ".").lstrip(".") if "::" in name else f"aten.{name}"
            # A module whose import was cut short enters its own again.
            assert full not in OPERATORS or OPERATORS[full].family == family, full
            OPERATORS[full] = Operator(function, family, **traits)
        return function

    return enter


@frozen
class Call:
    translation: Translation
    node: Node

    @property
    def b(self) -> ModelBuilder:
        return self.translation.b

    @property
    def dtype(self) -> DType:
        """The type of the result, or of the first of several."""
        return self.type_of(0)

    def type_of(self, number: int) -> DType:
        traced = example(self.node)
        return DTYPES[(traced if isinstance(traced, torch.Tensor) else traced[number]).dtype]

    def is_used(self, number: int) -> bool:
        """Whether one of several results is read. If not, the function may give None for it."""
        return self.translation.is_used(self.node, number)

    def tensor(self, value: Operand, dtype: DType | None = None) -> Tensor:
        """A tensor or a number as a tensor, by default of the result's type."""
        dtype = dtype or self.dtype
        return astype(value, dtype) if isinstance(value, Tensor) else splat(number(value, dtype))

    def fixed(self, value: ExprLike) -> int:
        """An integer that the code depends on. Another value gets a build of its own."""
        value = expr(value)
        found = value.constant if value.is_constant else self.b.specialize(value)
        if found is None:
            raise CompileError("this argument cannot depend on the data of a tensor")
        return found

    def each_axis(self, values: Sequence[ExprLike] | ExprLike, count: int) -> list[int]:
        """A setting for several axes, which may be given once for all."""
        items = values if isinstance(values, Sequence) else [values]
        return [self.fixed(each) for each in items] * (count if len(items) == 1 else 1)


def number(value: Number, dtype: DType) -> Scalar:
    if isinstance(value, Expr | Cond):
        value = symbolic(value)
    elif isinstance(value, int):
        value = const(value, DType.INT64 if value < 1 << 63 else DType.UINT64)
    elif not isinstance(value, Scalar):
        value = const(value, DType.FLOAT64 if isinstance(value, float) else DType.COMPLEX128)
    return cast(value, dtype)


def axes_of(value: Tensor, dims: Iterable[int] | int | None) -> list[int]:
    """The axes of a reduction: all of them, if none are named."""
    named = [dims] if isinstance(dims, int) else list(dims or ())
    if not (named and value.ndim):
        return list(range(value.ndim))
    return sorted({axis_of(each, value.ndim) for each in named})
