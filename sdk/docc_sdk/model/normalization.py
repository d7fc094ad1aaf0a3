"""Softmax, and the norms of layers, groups and batches."""

from __future__ import annotations

from collections.abc import Collection

from docc.ir import DType, Library, Scalar, cast, const, op, symbolic
from docc.symbolic import ONE, ZERO, product, symbol
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.kinds import SOFTMAX
from docc_sdk.model.precision import narrowed, widened
from docc_sdk.tensor import Tensor, astype, elementwise, rearrange, reduce
from docc_sdk.tensor.nodes import addressable

#: Up to so many terms, a sum in the lanes of vectors is as exact as a pairwise one.
_SHORT_SUM = 1 << 13


def reduced(
    b: ModelBuilder, operator: str, value: Tensor, axes: Collection[int], *, keep: bool = True
) -> Tensor:
    """A reduction in the working type. With `keep`, the axes stay, with a length of 1."""
    count = product(value.shape[axis] for axis in axes)
    is_long = not (count.is_constant and count.constant <= _SHORT_SUM)
    value = widened(value)
    if operator == "add" and is_long and value.dtype.bits == 32 and value.dtype.is_float:
        wide, zero = astype(value, DType.FLOAT64), const(0, value.dtype)
        result = astype(reduce(b, operator, wide, axes, initial=zero), value.dtype)
    else:
        result = reduce(b, operator, value, axes, widen=False)
    kept = iter(range(result.ndim))
    restored = [None if axis in axes else next(kept) for axis in range(value.ndim)]
    return rearrange(result, restored) if keep else result


def mean(b: ModelBuilder, value: Tensor, axes: Collection[int], *, keep: bool = True) -> Tensor:
    """The mean of a float tensor, in the working type."""
    sums = reduced(b, "add", value, axes, keep=keep)
    count = cast(symbolic(product(value.shape[axis] for axis in axes)), sums.dtype)
    return elementwise(b, lambda total: total / count, sums.dtype, sums)


def moments(b: ModelBuilder, value: Tensor, axes: Collection[int]) -> tuple[Tensor, Tensor]:
    """The mean and the biased variance, in the working type, with the axes kept."""
    value = widened(b.reusable(value))
    centre = b.stored(mean(b, value, axes), "mean")
    squares = elementwise(b, lambda x, m: (x - m) * (x - m), value.dtype, value, centre)
    return centre, mean(b, squares, axes)


def standardize(
    b: ModelBuilder, value: Tensor, axes: Collection[int], epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    """``(x - mean) / sqrt(variance + epsilon)``, the mean, and that inverse deviation.

    All are in the working type. With `affine` after it, this is a layer, instance or group norm.
    """
    value = b.reusable(value)
    centre, variance = moments(b, value, axes)
    inverse = b.stored(_inverse_root(b, variance, epsilon), "inverse_deviation")
    result = elementwise(
        b, lambda x, m, s: (x - m) * s, centre.dtype, widened(value), centre, inverse
    )
    return result, centre, inverse


def root_mean_square_norm(
    b: ModelBuilder, value: Tensor, axes: Collection[int], epsilon: float
) -> Tensor:
    """``x / sqrt(mean(x * x) + epsilon)``, in the working type."""
    value = widened(b.reusable(value))
    squares = mean(b, elementwise(b, lambda x: x * x, value.dtype, value), axes)
    return elementwise(b, Scalar.__mul__, value.dtype, value, _inverse_root(b, squares, epsilon))


def affine(b: ModelBuilder, value: Tensor, scale: Tensor | None, bias: Tensor | None) -> Tensor:
    """``value * scale + bias`` in the type of the value, broadcast together."""
    for function, other in ((Scalar.__mul__, scale), (Scalar.__add__, bias)):
        if other is not None:
            value = elementwise(b, function, value.dtype, value, astype(other, value.dtype))
    return value


def along_channels(value: Tensor, ndim: int) -> Tensor:
    """A vector, as it broadcasts along axis 1 of a tensor with so many dimensions."""
    return rearrange(value, [0, *[None] * (ndim - 2)])


def batch_norm(
    b: ModelBuilder,
    value: Tensor,
    centre: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    epsilon: float,
) -> Tensor:
    """Normalize with vectors for the channels of axis 1: one multiply-add for each element."""
    wide = widened(value)
    dtype = wide.dtype
    factor = b.settle(affine(b, _inverse_root(b, astype(variance, dtype), epsilon), scale, None), 2)
    shift = elementwise(b, lambda m, s: -m * s, dtype, astype(centre, dtype), factor)
    shift = b.settle(affine(b, shift, None, bias))
    vectors = (along_channels(each, value.ndim) for each in (factor, shift))
    return astype(affine(b, wide, *vectors), value.dtype)


def softmax(b: ModelBuilder, value: Tensor, axis: int, *, safe: bool = False) -> Tensor:
    """With `safe`, a row that holds only -inf gives zeros instead of NaN."""
    order = [*(other for other in value.order if other != axis), axis]
    source = addressable(b, b.stored(widened(value), "scores", order))
    result = b.allocate(value.shape, source.dtype, "softmax", order)
    names = {a: b.fresh("i") for a in order if a == axis or value.shape[a] is not ONE}
    index = [symbol(names[a]) if a in names else ZERO for a in range(value.ndim)]
    indices = tuple((name, value.shape[a]) for a, name in names.items())
    memlets = (source.memlet(*index),), (result.memlet(*index),)
    b.append(Library(SOFTMAX.name, indices, *memlets, (("safe", int(safe)),)))
    return narrowed(result, value.dtype)


def log_softmax(b: ModelBuilder, value: Tensor, axis: int) -> Tensor:
    wide = widened(b.reusable(value))
    shifted = elementwise(b, Scalar.__sub__, wide.dtype, wide, reduced(b, "max", wide, [axis]))
    logarithms = log_sum_of_exponentials(b, shifted, [axis])
    return astype(elementwise(b, Scalar.__sub__, wide.dtype, shifted, logarithms), value.dtype)


def log_sum_of_exponentials(b: ModelBuilder, value: Tensor, axes: Collection[int]) -> Tensor:
    """``log(sum(exp(x)))`` in the working type, with the axes kept.

    The terms that are 1 are counted apart, so that a rest which is tiny is not rounded away.
    """
    value = widened(value)
    dtype = value.dtype
    ones = elementwise(b, lambda x: cast(op("eq", x, 0), dtype), dtype, value)
    rest = elementwise(b, lambda x: op("select", op("eq", x, 0), 0, op("exp", x)), dtype, value)

    def logarithm(count: Scalar, total: Scalar) -> Scalar:
        return op("select", op("eq", count, 0), op("log", total), op("log1p", total + (count - 1)))

    return elementwise(b, logarithm, dtype, *(reduced(b, "add", x, axes) for x in (ones, rest)))


def _inverse_root(b: ModelBuilder, value: Tensor, epsilon: float) -> Tensor:
    return elementwise(b, lambda x: 1 / op("sqrt", x + epsilon), value.dtype, value)
