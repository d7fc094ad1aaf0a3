"""Pure, typed scalar expressions: the code of tasklets, with memlets at the leaves."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

from attrs import field, frozen

from docc.ir.dtypes import DType
from docc.ir.operators import result_type
from docc.symbolic import FALSE, TRUE, Cond, Expr

T = TypeVar("T")
Number: TypeAlias = bool | int | float | complex
ScalarLike: TypeAlias = "Scalar | Number"


class Scalar:
    """The base of the four kinds of expression. Arithmetic needs operands of one type."""

    __slots__ = ()
    dtype: DType

    def __add__(self, other: ScalarLike) -> Scalar:
        return op("add", self, other)

    def __radd__(self, other: Number) -> Scalar:
        return op("add", other, self)

    def __sub__(self, other: ScalarLike) -> Scalar:
        return op("sub", self, other)

    def __rsub__(self, other: Number) -> Scalar:
        return op("sub", other, self)

    def __mul__(self, other: ScalarLike) -> Scalar:
        return op("mul", self, other)

    def __rmul__(self, other: Number) -> Scalar:
        return op("mul", other, self)

    def __truediv__(self, other: ScalarLike) -> Scalar:
        return op("div", self, other)

    def __rtruediv__(self, other: Number) -> Scalar:
        return op("div", other, self)

    def __and__(self, other: ScalarLike) -> Scalar:
        return op("and", self, other)

    def __or__(self, other: ScalarLike) -> Scalar:
        return op("or", self, other)

    def __neg__(self) -> Scalar:
        return op("neg", self)

    def __invert__(self) -> Scalar:
        return op("not", self)


@frozen(cache_hash=True)
class Const(Scalar):
    """A number. A float is rounded to `dtype` where it is used."""

    value: Number = field(eq=repr)
    dtype: DType


@frozen(cache_hash=True)
class Memlet(Scalar):
    """One element of a container: a subscript for each dimension, none for a scalar."""

    container: str
    subscripts: tuple[Expr, ...]
    dtype: DType


@frozen(cache_hash=True)
class Symbolic(Scalar):
    """The value of a symbolic expression (int64) or of a condition (bool)."""

    value: Expr | Cond
    dtype: DType


@frozen(eq=False)
class Op(Scalar):
    """An operator of `docc.ir.operators` applied to operands.

    Expressions may be deep and share parts, so hashing and comparing neither recurse nor repeat.
    """

    name: str
    args: tuple[Scalar, ...]
    dtype: DType
    _hash: int = field(init=False, repr=False)

    def __attrs_post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.name, self.args, self.dtype)))

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Op, (self.name, self.args, self.dtype)  # A hash is good for one process.

    def __eq__(self, other: object) -> bool:
        pending: list[tuple[Scalar, object]] = [(self, other)]
        seen: set[tuple[int, int]] = set()
        while pending:
            a, b = pending.pop()
            if a is b or (id(a), id(b)) in seen:
                continue
            if isinstance(a, Op):
                if not isinstance(b, Op) or a._head() != b._head():
                    return False
                seen.add((id(a), id(b)))
                pending += zip(a.args, b.args, strict=True)
            elif a != b:
                return False
        return True

    def _head(self) -> tuple[object, ...]:
        return self._hash, self.name, self.dtype, len(self.args)


_PYTHON_TYPES: dict[str, Callable[..., Number]] = {"b": bool, "f": float, "c": complex}


def const(value: Number, dtype: DType) -> Const:
    return Const(_PYTHON_TYPES.get(dtype.kind, int)(value), dtype)


def symbolic(value: Expr | Cond) -> Scalar:
    if isinstance(value, Expr):
        plain = value.is_constant
        return Const(value.constant, DType.INT64) if plain else Symbolic(value, DType.INT64)
    if value is TRUE or value is FALSE:
        return Const(value is TRUE, DType.BOOL)
    return Symbolic(value, DType.BOOL)


def op(name: str, *args: ScalarLike) -> Scalar:
    """Apply an operator. Plain numbers take the type of the last typed operand."""
    like = [arg for arg in args if isinstance(arg, Scalar)][-1].dtype
    typed = tuple(arg if isinstance(arg, Scalar) else _operand(arg, like) for arg in args)
    dtype = result_type(name, [arg.dtype for arg in typed])
    if name == "select" and isinstance(typed[0], Const):
        return typed[1] if typed[0].value else typed[2]
    return Op(name, typed, dtype)


def _operand(number: Number, dtype: DType) -> Const:
    typed = const(number, dtype)
    if not dtype.is_inexact and typed.value != number:
        raise TypeError(f"{number!r} is not a value of {dtype}, the type of the other operands")
    return typed


def cast(value: Scalar, dtype: DType) -> Scalar:
    if value.dtype is dtype:
        return value
    if isinstance(value, Const):
        if isinstance(value.value, int):
            low, high = (-(2**53), 2**53) if dtype.is_inexact else dtype.limits
            if low <= value.value <= high:
                return const(value.value, dtype)
        elif (
            value.dtype in (DType.FLOAT64, DType.COMPLEX128)
            and dtype.kind in "c" + value.dtype.kind
        ):
            return const(value.value, dtype)
    return Op("cast", (value,), dtype)


def leaves(value: Scalar) -> list[Scalar]:
    """The parts that have no operands, from left to right. A shared operation counts once."""
    found, pending, seen = [], [value], set()
    while pending:
        part = pending.pop()
        if not isinstance(part, Op):
            found.append(part)
        elif id(part) not in seen:
            seen.add(id(part))
            pending += part.args[::-1]
    return found


def memlets(value: Scalar) -> list[Memlet]:
    """The distinct memlets that an expression reads, from left to right."""
    return list(dict.fromkeys([part for part in leaves(value) if isinstance(part, Memlet)]))


def transform(value: Scalar, change: Callable[[Scalar], Scalar]) -> Scalar:
    """Rebuild an expression from the leaves up, passing each part through `change` once."""

    def rebuild(part: Scalar, args: list[Scalar]) -> Scalar:
        if isinstance(part, Op) and not all(map(operator.is_, args, part.args)):
            part = Op(part.name, tuple(args), part.dtype)
        return change(part)

    return fold(value, rebuild)


def fold(value: Scalar, combine: Callable[[Scalar, list[T]], T]) -> T:
    """Combine each part with the results for its operands, from left to right.

    A part that is shared is visited once, and there is no limit to the depth.
    """
    done: dict[int, T] = {}
    for part in _operands_first(value):
        args = [done[id(arg)] for arg in part.args] if isinstance(part, Op) else []
        done[id(part)] = combine(part, args)
    return done[id(value)]


def _operands_first(value: Scalar) -> Iterator[Scalar]:
    seen: set[int] = set()
    pending = [(value, False)]
    while pending:
        part, is_ready = pending.pop()
        if is_ready:
            yield part
        elif id(part) not in seen:
            seen.add(id(part))
            if isinstance(part, Op):
                pending.append((part, True))
                pending += [(arg, False) for arg in reversed(part.args)]
            else:
                yield part
