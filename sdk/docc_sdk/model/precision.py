"""Arithmetic on 16-bit floats is done in float32, and rounded once at the end of an operator."""

from __future__ import annotations

from docc.ir import DType
from docc_sdk.tensor import Tensor, astype


def working_type(dtype: DType) -> DType:
    return DType.FLOAT32 if dtype in (DType.FLOAT16, DType.BFLOAT16) else dtype


def widened(value: Tensor) -> Tensor:
    return astype(value, working_type(value.dtype))
