"""Reading the operands that say how an operator works: axes, sizes and bounds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, op, symbolic
from docc.symbolic import ONE, Expr, equal, expr, maximum, product
from docc_onnx.operators.checks import chosen
from docc_onnx.operators.table import Node
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.shapes import axis_of
from docc_sdk.tensor import Raises, Tensor
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Shape

__all__ = [
    "axes_of",
    "checked_shape",
    "constants",
    "flag",
    "require_rank",
    "size",
    "sizes",
    "tensors",
]


def tensors(node: Node) -> list[Tensor]:
    """All inputs of a variadic operator."""
    return [node[position] for position in range(len(node.inputs))]


def flag(node: Node, name: str, default: int = 0) -> bool:
    """An attribute that is 0 or 1. Runtimes disagree on what other numbers mean."""
    return chosen(node, name, {0: False, 1: True}, default)


def constants(node: Node, name: str, position: int) -> list[int] | None:
    """Integers that the code depends on: an attribute in older opsets, and an input in newer."""
    if name in node.attributes:
        return list(node.attributes[name])
    value = node.optional(position)
    return None if value is None else [int(n) for n in node.b.fixed(value, f"its {name}").flat]


def axes_of(axes: Sequence[int], ndim: int) -> list[int]:
    """Distinct axes that may count from the end, as ones that do not."""
    result = [axis_of(axis, ndim) for axis in axes]
    if len(set(result)) < len(result):
        raise Raises("ValueError", f"the axes {list(axes)} repeat one")
    return result


def sizes(b: ModelBuilder, value: Tensor) -> list[Expr]:
    """Extents, bounds or widths, perhaps from run time. Those that no array can have saturate."""
    extents = [n.constant if n.is_constant else b.specialize(n) for n in value.shape]
    if value.ndim > 1:
        raise Raises("ValueError", f"a list of sizes cannot have {value.ndim} dimensions")
    if None in extents:
        raise CompileError("the length of a list of sizes must not depend on data")
    if (array := b.known(value)) is not None:
        return [_saturated(int(n)) for n in array.flat]
    positions = itertools.product(*(range(n or 0) for n in extents))
    return [_bounded(b, value.at(*index)) for index in positions]


def size(b: ModelBuilder, value: Tensor, what: str) -> Expr:
    """Like `sizes`, for a tensor with one element of any numeric type."""
    b.require(equal(value.size, 1), "ValueError", f"{what} must be a single value")
    if (array := b.known(value)) is not None and math.isfinite(array.item()):
        return _saturated(int(array.item()))
    return _bounded(b, value.at(*[0] * value.ndim))


def checked_shape(b: ModelBuilder, shape: Sequence[Expr]) -> Shape:
    """A shape that a model asks for. It has no negative extent, and its size does not overflow."""
    for extent in shape:
        b.require(extent >= 0, "ValueError", "an extent of {} is not possible", extent)
    factors = [b.facts.simplify(maximum(extent, ONE)) for extent in shape]
    if not b.fits(product(factors), (0, LARGEST_EXTENT - 1)):
        message = "the requested tensor is too large"
        if all(extent.is_constant for extent in shape):
            raise Raises("ValueError", message)
        rough = math.prod(cast(symbolic(n), DType.FLOAT64) for n in factors)
        b.guard(b.condition(op("lt", rough, LARGEST_EXTENT)), "ValueError", message)
    return tuple(shape)


def require_rank(value: Tensor, least: int, *, exactly: bool = False) -> None:
    if value.ndim < least or (exactly and value.ndim > least):
        wanted = f"{least}" if exactly else f"at least {least}"
        raise Raises("ValueError", f"an input has {value.ndim} dimensions, and needs {wanted}")


def _saturated(number: int) -> Expr:
    return expr(max(-LARGEST_EXTENT, min(number, LARGEST_EXTENT)))


def _bounded(b: ModelBuilder, value: Scalar) -> Expr:
    if value.dtype.is_float:
        value = op("fmax", op("fmin", cast(value, DType.FLOAT64), 2.0**62), -(2.0**62))
    found = b.integer(value, "given")
    if found.is_constant:
        return _saturated(found.constant)
    if b.fits(found, (-LARGEST_EXTENT, LARGEST_EXTENT)):
        return found
    clamped = op("max", op("min", symbolic(found), LARGEST_EXTENT), -LARGEST_EXTENT)
    return b.named(clamped, "size", (-LARGEST_EXTENT, LARGEST_EXTENT))
