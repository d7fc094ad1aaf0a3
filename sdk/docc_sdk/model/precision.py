"""Arithmetic on 16-bit floats is done in float32, and rounded once at the end of an operator."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from docc.ir import DType
from docc_sdk.tensor import Tensor, astype

_UNROUNDED: WeakKeyDictionary[Tensor, Tensor] = WeakKeyDictionary()


def working_type(dtype: DType) -> DType:
    return DType.FLOAT32 if dtype in (DType.FLOAT16, DType.BFLOAT16) else dtype


def widened(value: Tensor) -> Tensor:
    return _UNROUNDED.get(value) or astype(value, working_type(value.dtype))


def narrowed(value: Tensor, dtype: DType) -> Tensor:
    """A stored result in its final type. An operator that widens it again gets it unrounded."""
    result = astype(value, dtype)
    if result is not value:
        _UNROUNDED[result] = value
    return result
