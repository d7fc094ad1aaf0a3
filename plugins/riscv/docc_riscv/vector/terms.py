"""Vectors as leaves of tasklets, and the operators that only vector code has."""

from __future__ import annotations

from attrs import frozen

from docc.ir import DType, Op, Scalar, const, op

__all__ = ["Vector", "fma", "integers", "raw", "reinterpret", "significand", "where"]


@frozen
class Vector(Scalar):
    """C for a value that has one element for each lane. A bool is a mask."""

    text: str
    dtype: DType
    #: Of a product that an addition may still absorb.
    factors: tuple[Scalar, ...] = ()


def raw(name: str, *args: Scalar | float) -> Scalar:
    """An instruction as it is, on operands of one type. One of them must differ between lanes."""
    dtype = next(each.dtype for each in args if isinstance(each, Scalar))
    return Op(name, tuple(a if isinstance(a, Scalar) else const(a, dtype) for a in args), dtype)


def fma(a: Scalar | float, b: Scalar | float, c: Scalar | float) -> Scalar:
    return raw("fma", a, b, c)


def where(test: Scalar, then: Scalar | float, otherwise: Scalar | float) -> Scalar:
    return op("select", test, then, otherwise)


def reinterpret(value: Scalar, dtype: DType) -> Scalar:
    return value if value.dtype is dtype else Op("reinterpret", (value,), dtype)


def integers(bits: int, kind: str = "i") -> DType:
    return DType(f"{'u' * (kind == 'u')}int{bits}")


def significand(dtype: DType) -> int:
    """How many bits of a float follow its point."""
    return 23 if dtype is DType.FLOAT32 else 52
