"""Padding and resizing."""

from __future__ import annotations

from collections.abc import Sequence

from docc.ir import cast
from docc.symbolic import ZERO, Expr, ExprLike, expr, maximum
from docc_sdk.model import resampling
from docc_sdk.model.padding import padded
from docc_sdk.model.precision import working_type
from docc_sdk.model.resampling import Filter, Stretch, as_float
from docc_sdk.tensor import Tensor
from docc_torch.operators.table import Call, Number, number, register

Sizes = Sequence[ExprLike]
_PADDINGS: Sequence[resampling.Padding] = ("zeros", "border", "reflection")


def _widths(x: Tensor, pad: Sizes) -> list[tuple[Expr, Expr]]:
    """PyTorch lists the last axis first."""
    pairs = [(expr(before), expr(after)) for before, after in zip(pad[::2], pad[1::2], strict=True)]
    return [(ZERO, ZERO)] * (x.ndim - len(pairs)) + pairs[::-1]


@register("constant_pad_nd", complex=True)
def _constant_pad(c: Call, x: Tensor, pad: Sizes, value: Number) -> Tensor:
    return padded(c.b, x, _widths(x, pad), fill=number(value, x.dtype))


def _continued(name: str, mode: str) -> None:
    @register(" ".join(f"{name}_pad{rank}d" for rank in (1, 2, 3)), complex=True)
    def translate(c: Call, x: Tensor, pad: Sizes) -> Tensor:
        # What a negative width cuts off may still be mirrored into the other side.
        widths = _widths(x, pad)
        added = [(maximum(before, 0), maximum(after, 0)) for before, after in widths]
        cut = [(w[0] - a[0], w[1] - a[1]) for w, a in zip(widths, added, strict=True)]
        return padded(c.b, padded(c.b, x, added, mode), cut)


_continued("reflection", "reflect")
_continued("replication", "edge")


@register("grid_sampler_3d")
def _grid_sample(
    c: Call, x: Tensor, grid: Tensor, interpolation: int, padding: int, align_corners: bool
) -> Tensor:
    kernel = (resampling.LINEAR, None)[interpolation]
    return resampling.grid_sample(
        c.b, x, grid, kernel, _PADDINGS[padding], align_corners=align_corners, rounds_last=True
    )


def _antialiased(name: str, kernel: Filter) -> None:
    @register(
        f"_upsample_{name}2d_aa",
        unless=lambda given: (
            "with align_corners"
            if given["align_corners"]
            else not given["self"].is_floating_point() and "for integers"
        ),
    )
    def translate(c: Call, x: Tensor, size: Sizes, _: bool, *scales: float | None) -> Tensor:
        dtype = working_type(x.dtype)

        def stretch(old: Expr, new: Expr, scale: float | None) -> Stretch:
            step = (
                number(1 / scale, dtype) if scale else as_float(old, dtype) / as_float(new, dtype)
            )
            return Stretch(new, lambda i: (cast(i, dtype) + 0.5) * step - 0.5, step)

        axes = dict(enumerate(map(stretch, x.shape[2:], map(expr, size), scales), 2))
        return resampling.interpolate(c.b, x, axes, kernel, excludes_outside=True)


_antialiased("bilinear", resampling.LINEAR)
_antialiased("bicubic", resampling.cubic(-0.5))
