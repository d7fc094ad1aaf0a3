"""Views, and the operators that only move elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from docc.ir import Scalar, op, symbolic
from docc.symbolic import ONE, ZERO, Expr, ExprLike, all_of, equal, expr, maximum, minimum, total
from docc_sdk.model.shapes import axis_of, concatenate, reshape
from docc_sdk.tensor import Tensor, broadcast, flip, narrow, pick, rearrange, view
from docc_sdk.tensor.values import Index
from docc_sdk.tensor.views import checked_index, slice_axis
from docc_torch.nodes import example, formula, order_of
from docc_torch.operators.creation import shape_of
from docc_torch.operators.table import Call, axes_of, register

Sizes = Sequence[ExprLike]


@register("alias detach lift_fresh", view=True, complex=True)
def _same(c: Call, x: Tensor) -> Tensor:
    return x


@register("view _unsafe_view", view=True, complex=True)
def _view(c: Call, x: Tensor, size: Sizes) -> Tensor:
    # PyTorch's own formula for an extent of -1 is simpler than a quotient.
    traced = map(c.translation.sizes.find, example(c.node).shape)
    shape = [known or n if n == -1 else n for n, known in zip(size, traced, strict=True)]
    return x if tuple(map(expr, shape)) == x.shape else reshape(c.b, x, shape)


@register("permute", view=True, complex=True)
def _permute(c: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    return rearrange(x, [axis_of(each, x.ndim) for each in dims])


@register("expand", view=True, complex=True)
def _expand(c: Call, x: Tensor, size: Sizes, _: bool) -> Tensor:
    shape = tuple(x.shape[a - len(size)] if n == -1 else expr(n) for a, n in enumerate(size))
    return x if shape == x.shape else broadcast(c.b, x, shape_of(c, shape))


@register("prims::broadcast_in_dim", view=True, complex=True)
def _broadcast(c: Call, x: Tensor, size: Sizes, dims: Sequence[int]) -> Tensor:
    axes = [dims.index(axis) if axis in dims else None for axis in range(len(size))]
    return broadcast(c.b, rearrange(x, axes), shape_of(c, size))


@register("unsqueeze", view=True, complex=True)
def _unsqueeze(c: Call, x: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim + 1)
    return rearrange(x, [*range(axis), None, *range(axis, x.ndim)])


@register("squeeze.dims", view=True, complex=True)
def _squeeze(c: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    traced = example(c.node.args[0]).shape
    dropped = [axis for axis in (axes_of(x, dims) if dims else ()) if formula(traced[axis]) == 1]
    return rearrange(x, [axis for axis in range(x.ndim) if axis not in dropped])


@register("select.int", view=True, complex=True)
def _select(c: Call, x: Tensor, dim: int, index: ExprLike) -> Tensor:
    axis = axis_of(dim, x.ndim)
    return pick(x, axis, checked_index(c.b, expr(index), x.shape[axis], axis))


@register("slice.Tensor", view=True, complex=True)
def _slice(
    c: Call, x: Tensor, dim: int, start: ExprLike | None, end: ExprLike | None, step: ExprLike
) -> Tensor:
    first = None if start is None or start == 0 else expr(start)
    last = None if end is None or (isinstance(end, int) and end >= 1 << 62) else expr(end)
    if first is None and last is None and step == 1:
        return x
    return slice_axis(c.b, x, axis_of(dim, x.ndim), first, last, expr(step))


@register("split_with_sizes", view=True, complex=True)
def _split(c: Call, x: Tensor, sizes: Sizes, dim: int) -> list[Tensor]:
    axis, lengths = axis_of(dim, x.ndim), shape_of(c, sizes)
    message = "parts with a total length of {} do not make up an axis of length {}"
    whole = total(lengths), x.shape[axis]
    c.b.require(equal(*whole), "RuntimeError", message, *whole)
    # One nest then finishes all of a product, such as that for queries, keys and values.
    x = c.b.reusable(x)
    return [narrow(x, axis, total(lengths[:k]), n) for k, n in enumerate(lengths)]


@register("diagonal", view=True, complex=True)
def _diagonal(c: Call, x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    starts = {axis_of(dim1, x.ndim): max(-offset, 0), axis_of(dim2, x.ndim): max(offset, 0)}
    length = maximum(minimum(*(x.shape[axis] - n for axis, n in starts.items())), 0)
    rest = [axis for axis in range(x.ndim) if axis not in starts]

    def mapping(i: Index) -> list[Expr]:
        return [i[-1] + starts[a] if a in starts else i[rest.index(a)] for a in range(x.ndim)]

    return view(x, [*(x.shape[axis] for axis in rest), c.b.facts.simplify(length)], mapping)


@register("unfold", view=True, complex=True)
def _unfold(c: Call, x: Tensor, dim: int, size: ExprLike, step: ExprLike) -> Tensor:
    if not x.ndim:
        return view(x, [expr(size)], lambda _: ())
    a = axis_of(dim, x.ndim)
    message = "a window of {} does not fit into a length of {}"
    c.b.require(x.shape[a] >= size, "RuntimeError", message, size, x.shape[a])
    shape = (*x.shape[:a], (x.shape[a] - size) // step + 1, *x.shape[a + 1 :], expr(size))
    return view(c.b.reusable(x), shape, lambda i: (*i[:a], i[a] * step + i[-1], *i[a + 1 : -1]))


def _strided(c: Call, flat: Tensor, size: Sizes, stride: Sizes, start: ExprLike) -> Tensor:
    shape, steps = shape_of(c, size), tuple(map(expr, stride))
    end = total((n - 1) * step for n, step in zip(shape, steps, strict=True)) + start + 1
    is_inside = all_of(each >= 0 for each in (expr(start), *steps)) & (end <= flat.shape[0])
    message = "the strides reach {} elements, but the storage has {}"
    c.b.require(is_inside | ~all_of(n > 0 for n in shape), "RuntimeError", message, end, flat.size)
    return view(flat, shape, lambda i: [total(map(Expr.__mul__, i, steps)) + start])


@register("as_strided", view=True, complex=True)
def _as_strided(c: Call, x: Tensor, size: Sizes, stride: Sizes, offset: ExprLike | None) -> Tensor:
    flat, own = c.translation.storage(c.node.all_input_nodes[0])
    result = _strided(c, c.b.reusable(flat), size, stride, own if offset is None else offset)
    result.order = order_of(example(c.node))[0]
    return result


@register("as_strided_scatter", complex=True)
def _as_strided_scatter(
    c: Call, x: Tensor, source: Tensor, size: Sizes, stride: Sizes, offset: ExprLike | None
) -> Tensor:
    base = c.node.all_input_nodes[0]
    flat, own = c.translation.storage(base)
    flat = c.b.copy(flat, "storage")
    c.b.fill(_strided(c, flat, size, stride, own if offset is None else offset), c.tensor(source))
    return _strided(c, flat, x.shape, c.translation.sizes.all(example(base).stride()), own)


def _scatter_into(name: str, part: Callable[..., Tensor]) -> None:
    @register(f"{name}_scatter", complex=True)
    def translate(c: Call, x: Tensor, source: Tensor, *where: Any) -> Tensor:
        result = c.b.copy(x, "updated")
        target = part(c, result, *where)
        c.b.fill(target, broadcast(c.b, c.tensor(source), target.shape))
        return result


_scatter_into("slice", _slice)
_scatter_into("select", _select)
_scatter_into("diagonal", _diagonal)


@register("flip prims::rev", complex=True)
def _flip(c: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    for axis in axes_of(x, dims) if dims else ():
        x = flip(x, axis)
    return x


@register("repeat", complex=True)
def _repeat(c: Call, x: Tensor, repeats: Sizes) -> Tensor:
    x = rearrange(x, [*[None] * (len(repeats) - x.ndim), *range(x.ndim)])
    pairs = list(zip(shape_of(c, repeats), x.shape, strict=True))
    spread = rearrange(x, [each for axis in range(x.ndim) for each in (None, axis)])
    spread = broadcast(c.b, spread, tuple(n for pair in pairs for n in pair))
    return reshape(c.b, spread, [times * n for times, n in pairs])


@register("cat", complex=True)
def _cat(c: Call, tensors: Sequence[Tensor], dim: int) -> Tensor:
    # An empty vector may be joined to a tensor of any shape.
    parts = [each for each in tensors if each.shape != (ZERO,)]
    if not parts:
        return c.tensor(tensors[0])
    return concatenate(c.b, [c.tensor(each) for each in parts], axis_of(dim, parts[0].ndim))


@register("view_as_real", view=True, complex=True)
def _as_real(c: Call, x: Tensor) -> Tensor:
    x = c.b.reusable(x)

    def element(index: Index) -> Scalar:
        z = x.element(index[:-1])
        return op("select", symbolic(equal(index[-1], 0)), op("real", z), op("imag", z))

    return Tensor((*x.shape, expr(2)), c.dtype, element, order=(*x.order, x.ndim), cheap=True)


@register("view_as_complex", view=True, complex=True)
def _as_complex(c: Call, x: Tensor) -> Tensor:
    parts = x.element
    return Tensor(
        x.shape[:-1], c.dtype, lambda i: op("complex", parts((*i, ZERO)), parts((*i, ONE)))
    )
