"""Reductions and scans."""

from __future__ import annotations

from collections.abc import Callable, Collection

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.ir.operators import identity
from docc.ir.sdfg import dense_strides
from docc.symbolic import ZERO, total
from docc_sdk.tensor.builder import ArrayBuilder
from docc_sdk.tensor.elementwise import astype
from docc_sdk.tensor.values import Index, Tensor, splat
from docc_sdk.tensor.views import broadcast, pick

#: A long sum in single precision would lose more than NumPy's pairwise sum does.
_WIDER = {
    DType.FLOAT16: DType.FLOAT32,
    DType.BFLOAT16: DType.FLOAT32,
    DType.FLOAT32: DType.FLOAT64,
    DType.COMPLEX64: DType.COMPLEX128,
}


def reduce(
    b: ArrayBuilder,
    operator: str,
    value: Tensor,
    axes: Collection[int],
    *,
    initial: Scalar | None = None,
    where: Tensor | None = None,
    widen: bool = True,
) -> Tensor:
    """Combine the elements along some axes, which are dropped, with a reduction operator.

    With no elements the result is `initial` or the operator's identity. With `widen`, a sum along
    the fastest axis is accumulated in a wider type.
    """
    kept = [axis for axis in range(value.ndim) if axis not in axes]
    shape = tuple(value.shape[axis] for axis in kept)
    order = [kept.index(axis) for axis in value.order if axis in kept]
    dtype = value.dtype
    if operator == "add" and widen and value.ndim and value.order[-1] in axes:
        dtype = _WIDER.get(dtype, dtype)
    neutral = const(identity(operator, dtype), dtype)
    if initial is None and (value.dtype, dtype) == (DType.FLOAT32, DType.FLOAT64):
        initial = const(0, value.dtype)  # This tells a target that nobody has asked for float64.
    first = neutral if initial is None else cast(initial, dtype)
    where = where and broadcast(b, where, value.shape)
    result = b.copy(splat(first, shape), operator, order) if kept else None
    cell = None if result else b.variable(operator, first)
    with b.nest(value.shape, value.order) as index:
        place = result.memlet(*(index[axis] for axis in kept)) if result else cell
        assert place is not None
        term = _term(b, value, where, index, neutral)
        b.assign(place, op(operator, place, term))
    return astype(result or splat(place), value.dtype)


def _term(
    b: ArrayBuilder, value: Tensor, where: Tensor | None, index: Index, neutral: Scalar
) -> Scalar:
    if where is None:
        return cast(value.element(index), neutral.dtype)
    with b.scope() as trial:
        element = cast(value.element(index), neutral.dtype)
    if not trial.nodes:
        return op("select", where.element(index), element, neutral)
    term = b.variable("term", neutral)
    with b.when(b.condition(where.element(index))):
        b.extend(trial.nodes)
        b.assign(term, element)
    return term


def arg_reduce(
    b: ArrayBuilder,
    value: Tensor,
    axes: Collection[int],
    better: Callable[[Scalar, Scalar], Scalar],
) -> Tensor:
    """The position, in C order over `axes`, of the first element that no other is `better` than.

    The axes must not be empty.
    """
    kept = [axis for axis in range(value.ndim) if axis not in axes]
    searched = sorted(axes)
    extents = tuple(value.shape[axis] for axis in searched)

    def element(outer: Index, inner: Index) -> Scalar:
        position = dict(zip(kept + searched, outer + inner, strict=True))
        return value.element(tuple(position[axis] for axis in range(value.ndim)))

    result = b.allocate([value.shape[axis] for axis in kept], DType.INT64, "position")
    with b.nest(result.shape) as outer:
        best = b.variable("best", element(outer, (ZERO,) * len(searched)))
        found = b.variable("found", const(0, DType.INT64))
        with b.nest(extents) as inner:
            candidate = b.hold(element(outer, inner), "candidate")
            with b.when(b.condition(better(candidate, best))):
                b.assign(best, candidate)
                steps = zip(inner, dense_strides(extents), strict=True)
                b.assign(found, symbolic(total(i * step for i, step in steps)))
        b.assign(result.memlet(*outer), found)
    return result


def scan(
    b: ArrayBuilder, combine: Callable[[Scalar, Scalar], Scalar], value: Tensor, axis: int
) -> Tensor:
    """The running combination along an axis, from the left; `combine` keeps the type."""
    result = b.allocate(value.shape, value.dtype, "scan", value.order)
    length = value.shape[axis]
    with b.when(length > 0):
        target, source = pick(result, axis, ZERO), pick(value, axis, ZERO)
        with b.nest(target.shape, target.order) as index:
            b.assign(target.memlet(*index), source.element(index))
        rest = (*value.shape[:axis], length - 1, *value.shape[axis + 1 :])
        with b.nest(rest, value.order) as previous:
            current = (*previous[:axis], previous[axis] + 1, *previous[axis + 1 :])
            step = combine(result.element(previous), value.element(current))
            b.assign(result.memlet(*current), step)
    return result
