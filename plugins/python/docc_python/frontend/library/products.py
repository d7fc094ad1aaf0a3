"""Products of vectors, matrices and tensors."""

from __future__ import annotations

import string
from itertools import pairwise

import numpy as np

from docc.ir import DType, Scalar, const
from docc.symbolic import Expr, equal
from docc_python.frontend.context import Context
from docc_python.frontend.convert import (
    as_axes,
    as_axis,
    as_dtype,
    as_tensor,
    finished,
    result_type,
    static_int,
    unrolled,
    with_axes,
)
from docc_python.frontend.library.registry import implements
from docc_python.frontend.library.shapes import flat
from docc_python.frontend.library.support import moved
from docc_python.frontend.ufuncs import apply
from docc_python.frontend.values import Value, is_number
from docc_sdk.tensor import (
    Raises,
    Tensor,
    astype,
    broadcast,
    broadcast_shapes,
    contract,
    matmul,
    rearrange,
    reshape,
)
from docc_sdk.tensor.einstein import einsum, parse_equation


def promoted(b: Context, *values: Value) -> list[Tensor]:
    """Arrays in their common type."""
    tensors = [as_tensor(b, each) for each in values]
    dtype = result_type(*tensors)
    return [astype(each, dtype) for each in tensors]


@implements(np.matmul)
def _matmul(b: Context, x1: Value, x2: Value, /) -> Value:
    return finished(matmul(b, *promoted(b, x1, x2)))


@implements(np.dot, method="dot")
def _dot(b: Context, a: Value, other: Value, /) -> Value:
    left, right = promoted(b, a, other)
    if not (left.ndim and right.ndim):
        return apply(b, np.multiply, [left, right])
    summed = max(right.ndim - 2, 0)
    depths = left.shape[-1], right.shape[summed]
    b.require(equal(*depths), "ValueError", "shapes not aligned: {} != {}", *depths)
    first = [*range(left.ndim - 1), "k"]
    second = ["k" if axis == summed else left.ndim + axis for axis in range(right.ndim)]
    labels = [label for label in first + second if label != "k"]
    return finished(contract(b, left, first, right, second, labels))


@implements(np.outer)
def _outer(b: Context, a: Value, other: Value, /) -> Value:
    return apply(b, np.multiply, [rearrange(flat(b, a), [0, None]), flat(b, other)])


def _summed_over(
    b: Context, left: Tensor, right: Tensor, first: tuple[int, ...], second: tuple[int, ...]
) -> Tensor:
    if len(first) != len(second):
        raise Raises("ValueError", "shape-mismatch for sum")
    for axis, other in zip(first, second, strict=True):
        depths = left.shape[axis], right.shape[other]
        b.require(equal(*depths), "ValueError", "shapes not aligned: {} != {}", *depths)
    partners = dict(zip(second, first, strict=True))
    own = [partners.get(axis, left.ndim + axis) for axis in range(right.ndim)]
    kept = [label for label in (*range(left.ndim), *own) if label not in first]
    return contract(b, left, range(left.ndim), right, own, kept)


@implements(np.tensordot)
def _tensordot(b: Context, a: Value, other: Value, /, axes: Value = 2) -> Value:
    left, right = promoted(b, a, other)
    if is_number(axes):
        number = static_int(b, axes, "axes")
        axes = tuple(range(-number, 0)), tuple(range(number))
    if not isinstance(axes, tuple | list) or len(axes) != 2:
        b.refuse("cannot compile these axes of np.tensordot", "Give a number, or a pair of tuples.")
    first, second = axes
    return _summed_over(
        b, left, right, as_axes(b, first, left.ndim), as_axes(b, second, right.ndim)
    )


@implements(np.inner)
def _inner(b: Context, a: Value, other: Value, /) -> Value:
    left, right = promoted(b, a, other)
    if not (left.ndim and right.ndim):
        return apply(b, np.multiply, [left, right])
    return finished(_summed_over(b, left, right, (left.ndim - 1,), (right.ndim - 1,)))


def _conjugated(b: Context, value: Tensor) -> Value:
    return apply(b, np.conjugate, [value]) if value.dtype.is_complex else value


@implements(np.vdot)
def _vdot(b: Context, a: Value, other: Value, /) -> Value:
    return _dot(b, _conjugated(b, flat(b, a)), flat(b, other))


@implements(np.vecdot, np.linalg.vecdot)
def _vecdot(b: Context, x1: Value, x2: Value, /, *, axis: Value = -1) -> Value:
    left, right = (moved(x, as_axis(b, axis, x.ndim), -1) for x in promoted(b, x1, x2))
    depths = left.shape[-1], right.shape[-1]
    b.require(equal(*depths), "ValueError", "shapes not aligned: {} != {}", *depths)
    return _einsum(b, "...i,...i", _conjugated(b, left), right)


@implements(np.kron)
def _kron(b: Context, a: Value, other: Value, /) -> Value:
    parts = promoted(b, a, other)
    rank = max(part.ndim for part in parts)
    left, right = (with_axes(part, rank) for part in parts)
    spread = (
        rearrange(left, [each for axis in range(rank) for each in (axis, None)]),
        rearrange(right, [each for axis in range(rank) for each in (None, axis)]),
    )
    shape = [m * n for m, n in zip(left.shape, right.shape, strict=True)]
    return finished(reshape(b, as_tensor(b, apply(b, np.multiply, spread)), shape))


@implements(np.cross)
def _cross(b: Context, a: Value, other: Value, /, *, axis: Value = -1) -> Value:
    parts = [moved(x, as_axis(b, axis, x.ndim), -1) for x in promoted(b, a, other)]
    takes_two = np.lib.NumpyVersion(np.__version__) < "2.5.0"
    sizes = [2 if takes_two and b.decide(equal(part.shape[-1], 2)) else 3 for part in parts]
    for part, size in zip(parts, sizes, strict=True):
        message = f"np.cross takes {'2 or ' * takes_two}3 components"
        b.require(equal(part.shape[-1], size), "ValueError", message)
    if parts[0].dtype is DType.BOOL:
        raise Raises("TypeError", "cannot subtract booleans")
    stack = broadcast_shapes(b, *(part.shape[:-1] for part in parts))
    x, y = (broadcast(b, b.reusable(part), (*stack, part.shape[-1])) for part in parts)

    def term(index: tuple[Expr, ...], p: int, q: int) -> Scalar:
        exists = p < sizes[0] and q < sizes[1]
        return x.at(*index, p) * y.at(*index, q) if exists else const(0, x.dtype)

    if sizes == [2, 2]:
        return Tensor(stack, x.dtype, lambda i: term(i, 0, 1) - term(i, 1, 0))
    result = b.allocate((*stack, 3), x.dtype, "cross")
    with b.nest(stack) as i:
        for k, p, q in (0, 1, 2), (1, 2, 0), (2, 0, 1):
            b.assign(result.memlet(*i, k), term(i, p, q) - term(i, q, p))
    return moved(result, -1, as_axis(b, axis, result.ndim))


@implements(np.linalg.multi_dot)
def _multi_dot(b: Context, arrays: Value) -> Value:
    parts = promoted(b, *unrolled(b, arrays))
    if len(parts) < 2:
        raise Raises("ValueError", "Expecting at least two arrays.")
    if len(parts) == 2:
        return _dot(b, *parts)
    labels = [[k, k + 1] for k in range(len(parts))]
    labels[0], labels[-1] = labels[0][-parts[0].ndim :], labels[-1][: parts[-1].ndim]
    if any(part.ndim != len(own) for part, own in zip(parts, labels, strict=True)):
        raise Raises("LinAlgError", "multi_dot takes matrices, and vectors at the ends")
    for left, right in pairwise(parts):
        depths = left.shape[-1], right.shape[0]
        b.require(equal(*depths), "ValueError", "shapes not aligned: {} != {}", *depths)
    ends = [*labels[0][:-1], *labels[-1][1:]]
    return finished(einsum(b, list(zip(parts, labels, strict=True)), ends))


def _from_sublists(b: Context, args: tuple[Value, ...]) -> tuple[Value, ...]:
    def text(sublist: Value) -> str:
        letters = string.ascii_uppercase + string.ascii_lowercase
        known = (k if k is ... else static_int(b, k, "a subscript") for k in unrolled(b, sublist))
        return "".join("..." if k is ... else letters[k] if 0 <= k < 52 else "?" for k in known)

    output = "->" + text(args[-1]) if len(args) % 2 else ""
    return ",".join(map(text, args[1::2])) + output, *args[:-1:2]


@implements(np.einsum)
def _einsum(b: Context, /, *args: Value, dtype: Value = None, optimize: Value = False) -> Value:
    """The order of the products is always planned, whatever `optimize` is."""
    subscripts, *arrays = args if args and isinstance(args[0], str) else _from_sublists(b, args)
    if not arrays:
        raise Raises("ValueError", "einsum: there are no operands")
    values = promoted(b, *arrays)
    kind = as_dtype(b, dtype, values[0].dtype)
    if not np.can_cast(values[0].dtype.value, kind.value):
        raise Raises("TypeError", f"einsum: cannot cast {values[0].dtype} safely to {kind}")
    terms, labels = parse_equation(subscripts, [value.ndim for value in values])
    operands = [(astype(value, kind), own) for value, own in zip(values, terms, strict=True)]
    return finished(einsum(b, operands, labels))
