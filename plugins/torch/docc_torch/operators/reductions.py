"""Reductions and scans."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from docc.ir import DType, Scalar, op
from docc.symbolic import product
from docc_sdk.model.normalization import mean, reduced
from docc_sdk.model.precision import widened
from docc_sdk.model.shapes import axis_of
from docc_sdk.tensor import Tensor, arg_reduce, astype, coordinate, elementwise, rearrange, scan
from docc_torch.operators.table import Call, Number, axes_of, number, register

Dims = Sequence[int] | int | None
_ON_TRUTHS = {"add": "or", "max": "or", "mul": "and", "min": "and"}


def _reduce(c: Call, operator: str, x: Tensor, dims: Dims, keep: bool) -> Tensor:
    axes = axes_of(x, dims)
    if operator in ("min", "max"):
        _require_elements(c, x, axes)
    operator = _ON_TRUTHS[operator] if c.dtype is DType.BOOL else operator
    return c.tensor(reduced(c.b, operator, c.tensor(x), axes, keep=keep))


def _require_elements(c: Call, x: Tensor, axes: Sequence[int]) -> None:
    for axis in axes:
        c.b.require(x.shape[axis] > 0, "IndexError", f"the axis {axis} to reduce is empty")


def _kept(result: Tensor, ndim: int, axes: Sequence[int], keep: bool) -> Tensor:
    rest = iter(range(ndim))
    return (
        rearrange(result, [None if a in axes else next(rest) for a in range(ndim)])
        if keep
        else result
    )


def _reduction(operator: str, along: str, whole: str, **traits: Any) -> None:
    @register(along, **traits)
    def some(c: Call, x: Tensor, dims: Dims, keep: bool, *_: Any) -> Tensor:
        return _reduce(c, operator, x, dims, keep)

    @register(whole, **traits)
    def every(c: Call, x: Tensor, *_: Any) -> Tensor:
        return _reduce(c, operator, x, None, False)


_reduction("add", "sum.dim_IntList", "sum", complex=True)
_reduction("mul", "prod.dim_int", "prod", complex=True)
_reduction("max", "amax", "max")
_reduction("min", "amin", "min")


def _truth(name: str, operator: str) -> None:
    @register(f"{name} {name}.dim {name}.dims", complex=True)
    def translate(c: Call, x: Tensor, dims: Dims = None, keep: bool = False) -> Tensor:
        axes = (
            [] if dims is not None and not isinstance(dims, int) and not dims else axes_of(x, dims)
        )
        return c.tensor(reduced(c.b, operator, astype(x, DType.BOOL), axes, keep=keep))


_truth("any", "or")
_truth("all", "and")


@register("mean.dim", complex=True)
def _mean(c: Call, x: Tensor, dims: Dims, keep: bool, *_: Any) -> Tensor:
    return c.tensor(mean(c.b, c.tensor(x), axes_of(x, dims), keep=keep))


@register("mean", complex=True)
def _mean_of_all(c: Call, x: Tensor, *_: Any) -> Tensor:
    return _mean(c, x, None, False)


@register("var_mean.correction")
def _variance_and_mean(
    c: Call, x: Tensor, dims: Dims, correction: Number | None, keep: bool
) -> tuple[Tensor, Tensor]:
    b, axes, x = c.b, axes_of(x, dims), widened(c.b.reusable(x))
    centre = b.stored(mean(b, x, axes), "mean")
    squares = elementwise(b, lambda x, m: (x - m) * (x - m), x.dtype, x, centre)
    count = number(product(x.shape[axis] for axis in axes), x.dtype)
    freedom = op("max", count - number(1 if correction is None else correction, x.dtype), 0)
    sums = reduced(b, "add", squares, axes, keep=keep)
    if not keep:
        centre = rearrange(centre, [axis for axis in range(x.ndim) if axis not in axes])
    return c.tensor(elementwise(b, lambda s: s / freedom, x.dtype, sums)), c.tensor(centre)


@register("var.correction")
def _variance(c: Call, *arguments: Any) -> Tensor:
    return _variance_and_mean(c, *arguments)[0]


@register("prims::var")
def _primitive_variance(c: Call, x: Tensor, dims: Dims, correction: Number, *_: Any) -> Tensor:
    return _variance(c, x, dims, correction, False)


@register("prims::sum", complex=True)
def _primitive_sum(c: Call, x: Tensor, dims: Dims, *_: Any) -> Tensor:
    return _reduce(c, "add", x, dims, False)


def _comparable(x: Tensor) -> Tensor:
    return astype(x, DType.UINT8) if x.dtype is DType.BOOL else widened(x)


def _extreme(name: str, beyond: str) -> None:
    def is_better(new: Scalar, best: Scalar) -> Scalar:
        return op(beyond, new, best) | (op("ne", new, new) & op("eq", best, best))

    @register(f"arg{name}")
    def position(c: Call, x: Tensor, dim: int | None, keep: bool) -> Tensor:
        axes = axes_of(x, dim)
        _require_elements(c, x, axes)
        return _kept(arg_reduce(c.b, _comparable(x), axes, is_better), x.ndim, axes, keep)

    @register(f"{name}.dim")
    def both(c: Call, x: Tensor, dim: int, keep: bool) -> tuple[Tensor | None, Tensor | None]:
        return (
            _reduce(c, name, x, dim, keep) if c.is_used(0) else None,
            position(c, x, dim, keep) if c.is_used(1) else None,
        )

    @register(f"cum{name}", lifts=True)
    def running(c: Call, x: Tensor, dim: int) -> tuple[Tensor, Tensor | None]:
        b, axis, x = c.b, axis_of(dim, x.ndim), _comparable(c.b.reusable(x))
        values = scan(b, partial(op, name), x, axis)
        if not c.is_used(1):
            return c.tensor(values), None

        def place(own: Scalar, best: Scalar, index: Scalar) -> Scalar:
            return op("select", op("eq", own, best) | op("ne", own, own), index, 0)

        places = elementwise(b, place, DType.INT64, x, values, coordinate(x.shape, axis))
        return c.tensor(values), scan(b, partial(op, "max"), places, axis)


_extreme("max", "gt")
_extreme("min", "lt")


def _log_add_exp(x: Scalar, y: Scalar) -> Scalar:
    high, low = op("max", x, y), op("min", x, y)
    return op("select", op("isinf", high), high, high + op("log1p", op("exp", low - high)))


def _scan(name: str, combine: Callable[[Scalar, Scalar], Scalar], **traits: Any) -> None:
    @register(name, lifts=True, **traits)
    def translate(c: Call, x: Tensor, dim: int, *_: Any) -> Tensor:
        # PyTorch carries the running value of single precision in double precision.
        carried = {DType.FLOAT32: DType.FLOAT64, DType.BOOL: DType.INT64}.get(c.dtype)
        x = astype(c.tensor(x), carried) if carried else widened(c.tensor(x))
        return c.tensor(scan(c.b, combine, x, axis_of(dim, x.ndim)))


_scan("cumsum", Scalar.__add__, complex=True)
_scan("cumprod", Scalar.__mul__, complex=True)
_scan("logcumsumexp", _log_add_exp)
