"""The greatest and least elements along an axis, and where they are."""

from __future__ import annotations

from docc.ir import Break, DType, Scalar, op, symbolic
from docc.symbolic import ZERO, Expr, minimum
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.indexing import along, read
from docc_sdk.model.precision import widened
from docc_sdk.tensor import Tensor, arg_reduce, astype, elementwise, flip, narrow
from docc_sdk.tensor.nodes import as_long_as
from docc_sdk.tensor.searching import precedes
from docc_sdk.tensor.sorting import argsort
from docc_sdk.tensor.speculation import LARGEST_EXTENT

__all__ = ["position_of_extreme", "top_k"]

#: Up to so many of the best are kept in a sorted list, instead of sorting the whole axis.
_MOST_LISTED = 128


def position_of_extreme(
    b: ModelBuilder, value: Tensor, axis: int, *, largest: bool, last: bool = False
) -> Tensor:
    """The first or `last` position of the maximum or minimum, or of a NaN. The axis is dropped."""
    b.require(value.shape[axis] > 0, "ValueError", "an empty axis has no greatest or least element")

    def beats(x: Scalar, y: Scalar) -> Scalar:
        wins = op("gt" if largest else "lt", x, y)
        return wins | (op("isnan", x) & ~op("isnan", y)) if x.dtype.is_float else wins

    return arg_reduce(b, widened(value), [axis], (lambda x, y: ~beats(y, x)) if last else beats)


def top_k(
    b: ModelBuilder, value: Tensor, count: Expr, axis: int, *, largest: bool
) -> tuple[Tensor, Tensor]:
    """The best elements in order, and their positions. NaN is greatest; ties keep their order."""
    length = value.shape[axis]
    message = "cannot take {} of {} elements"
    b.require((count >= 0) & (count <= length), "ValueError", message, count, length)
    if count.is_constant and 0 < count.constant <= _MOST_LISTED:
        best, positions = _listed(b, widened(value), count, axis, largest)
        return astype(best, value.dtype), positions
    value = b.stored(value)
    if largest:
        mirrored = flip(argsort(b, flip(value, axis), axis), axis)
        order = elementwise(b, lambda i: symbolic(length - 1) - i, DType.INT64, mirrored)
    else:
        order = argsort(b, value, axis)
    positions = narrow(order, axis, ZERO, count)
    return read(b, value, along(b, value, positions, axis, wraps=False)), positions


def _listed(
    b: ModelBuilder, value: Tensor, count: Expr, axis: int, largest: bool
) -> tuple[Tensor, Tensor]:
    """Insertion into a short sorted list, whose last entry turns most elements away."""
    shape = (*value.shape[:axis], count, *value.shape[axis + 1 :])
    best, positions = b.allocate(shape, value.dtype, "best"), b.allocate(shape, DType.INT64, "rank")

    def beats(x: Scalar, y: Scalar) -> Scalar:
        return precedes(y, x) if largest else precedes(x, y)

    with b.nest(shape[:axis] + shape[axis + 1 :]) as outer:

        def at(position: Expr) -> tuple[Expr, ...]:
            return (*outer[:axis], position, *outer[axis:])

        def insert(new: Scalar, i: Expr) -> None:
            free = b.variable("free", symbolic(minimum(i, count - 1)))
            with as_long_as(b, op("gt", free, 0)):
                slot = b.named(free, "slot", (1, LARGEST_EXTENT))
                with b.when(~b.condition(beats(new, best.element(at(slot - 1))))):
                    b.append(Break())
                for each in best, positions:
                    b.assign(each.memlet(*at(slot)), each.element(at(slot - 1)))
                b.assign(free, free - 1)
            slot = b.named(free, "slot", (0, LARGEST_EXTENT))
            b.assign(best.memlet(*at(slot)), new)
            b.assign(positions.memlet(*at(slot)), symbolic(i))

        with b.loop("i", 0, count) as i:
            insert(b.variable("candidate", value.element(at(i))), i)
        with b.loop("i", count, value.shape[axis]) as i:
            new = b.variable("candidate", value.element(at(i)))
            with b.when(b.condition(beats(new, best.element(at(count - 1))))):
                insert(new, i)
    return best, positions
