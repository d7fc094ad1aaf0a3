"""Resizing and sampling. Resize works out positions in float32, as ONNX Runtime does."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from functools import partial, reduce

from attrs import frozen

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import Expr, expr, maximum
from docc_onnx.operators.checks import chosen, extents, given, shaped
from docc_onnx.operators.operands import axes_of, checked_shape
from docc_onnx.operators.table import Node, operator
from docc_sdk.model import resampling
from docc_sdk.model.precision import widened
from docc_sdk.model.resampling import LINEAR, Padding, Stretch, as_float, as_length, cubic
from docc_sdk.tensor import Raises, Tensor, splat
from docc_sdk.tensor.values import Index

_FLOAT = DType.FLOAT32
#: A scale with up to this denominator gives a length that stays a formula of the old one.
_FINEST_SCALE = 64


@frozen
class _Axis:
    old: Expr
    new: Expr
    scale: Scalar
    #: The part of the axis that tf_crop_and_resize keeps, from 0 to 1.
    crop: tuple[Scalar, Scalar] | None

    def half_pixel(self, x: Scalar) -> Scalar:
        return (x + 0.5) / self.scale - 0.5

    def half_pixel_symmetric(self, x: Scalar) -> Scalar:
        old = as_float(self.old)
        shift = old / 2 * (1 - as_float(self.new) / (self.scale * old))
        return shift + (x + 0.5) / self.scale - 0.5

    def pytorch_half_pixel(self, x: Scalar) -> Scalar:
        return self._unless_single(self.half_pixel(x), const(0, _FLOAT))

    def align_corners(self, x: Scalar) -> Scalar:
        spread = x * as_float(self.old - 1) / as_float(self.new - 1)
        return self._unless_single(spread, const(0, _FLOAT))

    def asymmetric(self, x: Scalar) -> Scalar:
        return x / self.scale

    def tf_half_pixel_for_nn(self, x: Scalar) -> Scalar:
        return (x + 0.5) / self.scale

    def tf_crop_and_resize(self, x: Scalar) -> Scalar:
        assert self.crop is not None
        (start, end), last = self.crop, as_float(self.old - 1)
        spread = start * last + x * (end - start) * last / as_float(self.new - 1)
        return self._unless_single(spread, 0.5 * (start + end) * last)

    def _unless_single(self, usual: Scalar, single: Scalar) -> Scalar:
        return op("select", symbolic(self.new > 1), usual, single)


_TRANSFORMS: dict[str, Callable[[_Axis, Scalar], Scalar]] = {
    each.__name__: each
    for each in (
        _Axis.half_pixel,
        _Axis.half_pixel_symmetric,
        _Axis.pytorch_half_pixel,
        _Axis.align_corners,
        _Axis.asymmetric,
        _Axis.tf_half_pixel_for_nn,
        _Axis.tf_crop_and_resize,
    )
}
_ROUNDINGS: dict[str, Callable[[Scalar], Scalar]] = {
    "round_prefer_floor": lambda x: op("ceil", x - 0.5),
    "round_prefer_ceil": lambda x: op("floor", x + 0.5),
    "floor": partial(op, "floor"),
    "ceil": partial(op, "ceil"),
}


@operator("Resize", "Upsample")
def resize(node: Node) -> Tensor:
    b, attributes = node.b, node.attributes
    transform = chosen(node, "coordinate_transformation_mode", _TRANSFORMS, "asymmetric")
    bicubic = cubic(attributes.get("cubic_coeff_a", -0.75))
    kernels = {"nearest": None, "linear": LINEAR, "bilinear": LINEAR, "cubic": bicubic}
    kernel = chosen(node, "mode", kernels)
    if kernel is None and attributes.get("antialias"):
        raise CompileError("antialias needs the mode 'linear' or 'cubic'")
    axes = _axes(node, crops=transform is _Axis.tf_crop_and_resize)
    checked_shape(b, [axes[a].new if a in axes else n for a, n in enumerate(node[0].shape)])

    def source(axis: _Axis, index: Scalar) -> Scalar:
        position = transform(axis, cast(index, _FLOAT))
        if kernel:
            return position
        if node.version >= 11:
            return chosen(node, "nearest_mode", _ROUNDINGS)(position)
        return op("select", op("lt", axis.scale, 1), op("ceil", position), op("floor", position))

    stretches = {
        number: Stretch(
            axis.new, partial(source, axis), 1 / axis.scale if attributes.get("antialias") else None
        )
        for number, axis in axes.items()
    }
    if kernel is None:
        result = resampling.nearest(b, node[0], stretches)
    else:
        excludes = bool(attributes.get("exclude_outside"))
        result = resampling.interpolate(b, node[0], stretches, kernel, excludes_outside=excludes)
    return _extrapolated(node, result, axes) if transform is _Axis.tf_crop_and_resize else result


def _axes(node: Node, *, crops: bool) -> dict[int, _Axis]:
    """The axes that may change."""
    b, value = node.b, node[0]
    numbers = axes_of(node.attributes.get("axes") or range(value.ndim), value.ndim)
    olds, count = [value.shape[number] for number in numbers], len(numbers)
    if "scales" in node.attributes:
        scales: Tensor | None = b.constant(node.attributes["scales"], dtype=_FLOAT)
    else:
        scales = given(node, 2 if node.version >= 11 else 1)
    sizes = given(node, 3)
    if scales and not sizes:
        scales = shaped(node, scales, "scales", count)
        factors = [_folded(node, scales.at(k)) for k in range(count)]
        news = [_scaled(node, old, factor) for old, factor in zip(olds, factors, strict=True)]
    elif sizes and not scales:
        news, factors = _sized(node, olds, list(extents(node, sizes, "sizes", count)))
    else:
        raise CompileError("exactly one of scales and sizes must be given")
    region = shaped(node, node[1], "roi", 2 * count) if crops else None
    axes = {}
    for k, number in enumerate(numbers):
        ends = [_folded(node, region.at(k + n)) for n in (0, count)] if region else []
        is_whole = ends in ([], [const(0, _FLOAT), const(1, _FLOAT)])
        if not (is_whole and news[k] is olds[k] and factors[k] == const(1, _FLOAT)):
            axes[number] = _Axis(olds[k], news[k], factors[k], (ends[0], ends[1]) if ends else None)
    return axes


def _folded(node: Node, value: Scalar) -> Scalar:
    known = node.b.known(splat(value := cast(value, _FLOAT)))
    return node.b.hold(value, "scale") if known is None else const(float(known), _FLOAT)


def _scaled(node: Node, old: Expr, scale: Scalar) -> Expr:
    b = node.b
    known = b.known(splat(scale))
    if known is not None and 0 < known < 1 << 16:
        ratio = Fraction(float(known))
        if ratio.denominator <= _FINEST_SCALE:
            return old * ratio.numerator // ratio.denominator
    length = op("select", op("gt", scale, 0), as_float(old) * scale, -1)
    return as_length(b, length, "a scale, or the length that it gives,")


def _sized(node: Node, olds: list[Expr], news: list[Expr]) -> tuple[list[Expr], list[Scalar]]:
    factors = [
        const(1, _FLOAT) if new is old else _folded(node, as_float(new) / as_float(old))
        for old, new in zip(olds, news, strict=True)
    ]
    policies = {"stretch": None, "not_larger": "min", "not_smaller": "max"}
    if pick := chosen(node, "keep_aspect_ratio_policy", policies, "stretch"):
        scale = _folded(node, reduce(partial(op, pick), factors))
        news = [as_length(node.b, scale * as_float(old) + 0.5, "a length") for old in olds]
        factors = [scale] * len(olds)
    return news, factors


def _extrapolated(node: Node, value: Tensor, axes: dict[int, _Axis]) -> Tensor:
    fill = resampling.narrowed(const(node.attributes["extrapolation_value"], _FLOAT), value.dtype)

    def element(index: Index) -> Scalar:
        result = value.element(index)
        for number, axis in axes.items():
            x = axis.tf_crop_and_resize(as_float(index[number]))
            is_outside = op("lt", x, 0) | op("gt", x, as_float(axis.old - 1))
            result = op("select", is_outside, fill, result)
        return result

    return Tensor(value.shape, value.dtype, element, order=value.order)


@operator("GridSample")
def grid_sample(node: Node) -> Tensor:
    prefix = "bi" if node.version < 20 else ""
    kernels = {"nearest": None, f"{prefix}linear": LINEAR, f"{prefix}cubic": cubic()}
    paddings: dict[str, Padding] = {
        "zeros": "zeros",
        "border": "border",
        "reflection": "reflection",
    }
    return resampling.grid_sample(
        node.b,
        node[0],
        node[1],
        chosen(node, "mode", kernels),
        chosen(node, "padding_mode", paddings),
        align_corners=bool(node.attributes["align_corners"]),
    )


@operator("AffineGrid")
def affine_grid(node: Node) -> Tensor:
    b, size = node.b, node.b.integers(node[1])
    if len(size) not in (4, 5):
        raise Raises("ValueError", "size must hold 4 or 5 numbers")
    space, rank = size[2:], len(size) - 2
    theta = b.reusable(widened(shaped(node, node[0], "theta", size[0], rank, rank + 1)))

    def element(index: Index) -> Scalar:
        result = theta.at(index[0], index[-1], rank)
        for column, (i, n) in enumerate(zip(index[-2:0:-1], reversed(space), strict=True)):
            if node.attributes["align_corners"]:
                x = as_float(2 * i, theta.dtype) / as_float(maximum(n - 1, 1), theta.dtype)
            else:
                x = as_float(2 * i + 1, theta.dtype) / as_float(n, theta.dtype)
            result += theta.at(index[0], index[-1], column) * (x - 1)
        return cast(result, node[0].dtype)

    return Tensor(checked_shape(b, (size[0], *space, expr(rank))), node[0].dtype, element)
