"""MLIR's types and attributes as Python values."""

from __future__ import annotations

import binascii
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from iree.compiler import ir

from docc.ir import DType
from docc.symbolic import Expr, expr
from docc_mlir.syntax import AffineMap, Type, dimension
from docc_sdk.model.evaluation import Array
from docc_sdk.tensor.speculation import LARGEST_EXTENT

_ELEMENTS = {
    "index": DType.INT64,
    "i1": DType.BOOL,
    "bf16": DType.BFLOAT16,
    **{f"f{bits}": DType(f"float{bits}") for bits in (16, 32, 64)},
    **{
        f"{prefix}{bits}": DType(f"{family}{bits}")
        for prefix, family in (("i", "int"), ("si", "int"), ("ui", "uint"))
        for bits in (8, 16, 32, 64)
    },
}
_AFFINE: dict[Any, Callable[[Expr, Expr], Expr]] = {
    ir.AffineAddExpr: operator.add,
    ir.AffineMulExpr: operator.mul,
    ir.AffineModExpr: operator.mod,
    ir.AffineFloorDivExpr: operator.floordiv,
    ir.AffineCeilDivExpr: lambda a, b: (a + b - 1) // b,
}
_ARRAYS = (ir.DenseI64ArrayAttr, ir.DenseI32ArrayAttr, ir.DenseBoolArrayAttr)
#: A resource starts with its alignment, as a 32-bit number.
_ALIGNMENT_BYTES = 4


class Unsupported(Exception):
    """Why a type or a constant cannot be read."""


def type_of(kind: Any) -> Type:
    if isinstance(kind, ir.MemRefType | ir.UnrankedMemRefType):
        raise Unsupported(f"`{kind}` is a memref, and only tensors are supported")
    if isinstance(kind, ir.UnrankedTensorType):
        raise Unsupported(f"`{kind}` is unranked, and the rank of a tensor must be known")
    if isinstance(kind, ir.RankedTensorType) and kind.encoding is None:
        shape = tuple(None if extent < 0 else extent for extent in kind.shape)
        if math.prod(extent or 1 for extent in shape) > LARGEST_EXTENT:
            raise Unsupported(f"`{kind}` is too large for any memory")
        return Type(type_of(kind.element_type).dtype, shape)
    text = str(kind)
    if text not in _ELEMENTS:
        raise Unsupported(f"the type `{text}` is not supported")
    return Type(_ELEMENTS[text], is_index=text == "index")


def value_of(attribute: Any) -> Any:
    """None for a kind of attribute that no supported operation needs."""
    if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
        return attribute.value
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode(errors="replace")
    if isinstance(attribute, ir.UnitAttr):
        return True
    if isinstance(attribute, ir.AffineMapAttr):
        found = attribute.value
        return AffineMap(found.n_inputs, tuple(_affine(e, found.n_dims) for e in found.results))
    if isinstance(attribute, ir.ArrayAttr):
        return [value_of(each) for each in attribute]
    return list(attribute) if isinstance(attribute, _ARRAYS) else None


def constant_of(attribute: Any, kind: Type) -> Any:
    """A number, or for a tensor an array, in which bfloat16 is uint16."""
    if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
        return attribute.value
    stored = np.dtype("uint16" if kind.dtype is DType.BFLOAT16 else kind.dtype.value)
    if isinstance(attribute, ir.DenseElementsAttr):
        shape = attribute.type.shape
        if not math.prod(shape):
            return np.empty(shape, stored)
        if kind.dtype is DType.BFLOAT16:
            return _halves(str(attribute), shape)
        if attribute.is_splat:
            number = np.array(attribute.get_splat_value().value).astype(stored)
            return np.broadcast_to(number, shape)
        return np.array(memoryview(attribute)).astype(stored, copy=False).reshape(shape)
    text = str(attribute)
    if text.startswith("dense_resource<"):
        return _resource(attribute, text.rpartition(" : ")[0], stored)
    if ".parameter.named<" in text:
        raise Unsupported("weights in a parameter archive are not supported: keep them inline")
    raise Unsupported(f"a constant of the form `{text.partition('<')[0]}` is not supported")


def _affine(value: Any, dimensions: int) -> Expr:
    if isinstance(value, ir.AffineConstantExpr):
        return expr(value.value)
    if isinstance(value, ir.AffineDimExpr | ir.AffineSymbolExpr):
        return dimension(value.position + dimensions * isinstance(value, ir.AffineSymbolExpr))
    return _AFFINE[type(value)](_affine(value.lhs, dimensions), _affine(value.rhs, dimensions))


def _resource(attribute: Any, name: str, dtype: np.dtype[Any]) -> Array:
    """The bindings give the bytes of a resource only in print, at the end of a module."""
    holder = ir.Module.create(ir.Location.unknown(attribute.context))
    holder.operation.attributes["docc.data"] = attribute
    text, shape = holder.operation.get_asm(binary=True), ir.ShapedType(attribute.type).shape
    trailer = text.find(b"\n{-#")
    if trailer < 0 or (start := text.rfind(b': "0x', trailer)) < 0:
        raise Unsupported(f"the file has no data for `{name}`")
    data = binascii.unhexlify(memoryview(text)[start + 5 + 2 * _ALIGNMENT_BYTES : text.rfind(b'"')])
    if len(data) != (needed := math.prod(shape) * dtype.itemsize):
        raise Unsupported(f"`{name}` has {len(data)} bytes, and its type needs {needed}")
    array = np.frombuffer(data, np.uint8) != 0 if dtype.kind == "b" else np.frombuffer(data, dtype)
    return array.reshape(shape)


def _halves(text: str, shape: list[int]) -> Array:
    """The bits of dense bfloat16 elements, which the bindings also give only in print."""
    inside = text[text.index("<") + 1 : text.index(">")]
    if inside.startswith('"'):
        bits = np.frombuffer(bytes.fromhex(inside[3:-1]), np.uint16)
    else:
        bits = np.array([_half(word) for word in re.findall(r"[^][, ]+", inside)], np.uint16)
    return np.broadcast_to(bits[0], shape) if bits.size == 1 else bits.reshape(shape)


def _half(word: str) -> int:
    if word.startswith("0x"):
        return int(word, 16)
    return (int(np.float32(word).view(np.uint32)) + 0x8000) >> 16
