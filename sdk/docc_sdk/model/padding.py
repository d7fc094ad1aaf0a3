"""Padding by widths of either sign, with a constant or with the tensor's own elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from docc.ir import Const, Scalar, const, symbolic
from docc.symbolic import ZERO, Expr, equal, maximum, minimum
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.shapes import pad
from docc_sdk.tensor import Raises, Tensor, narrow, remap
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.tensor.values import Index

__all__ = ["padded"]

_Widths = Sequence[tuple[Expr, Expr]]


def _reflected(position: Expr, length: Expr) -> Expr:
    period = maximum(2 * length - 2, 1)
    return minimum(position % period, period - position % period)


#: For each mode, the element that stands at a position outside an axis of some length.
_SOURCES: dict[str, Callable[[Expr, Expr], Expr]] = {
    "edge": lambda position, length: maximum(minimum(position, length - 1), 0),
    "reflect": _reflected,
    "wrap": lambda position, length: position % length,
}


def padded(
    b: ModelBuilder,
    value: Tensor,
    widths: _Widths,
    mode: str = "constant",
    fill: Scalar | None = None,
) -> Tensor:
    """`widths` has a pair for each axis. Negative ones cut elements off, before any are added.

    The modes are NumPy's "constant", "edge", "reflect" and "wrap". `fill` is 0 by default.
    """
    if mode != "constant" and mode not in _SOURCES:
        raise Raises("ValueError", "the mode of padding must be constant, edge, reflect or wrap")
    added = []
    for axis, (before, after) in enumerate(widths):
        value, margins = _cropped(b, value, axis, before, after)
        if mode != "constant":
            has_source = (value.shape[axis] > 0) | equal(margins[0] + margins[1], 0)
            b.require(has_source, "ValueError", f"cannot pad an empty axis in mode {mode}")
        added.append(margins)
    if all(pair == (ZERO, ZERO) for pair in added):
        return value
    fill = const(0, value.dtype) if fill is None else fill
    if (folded := _folded(b, value, added, mode, fill)) is not None:
        return folded
    if mode == "constant":
        return pad(b, value, added, fill)
    return _continued(b, b.reusable(value), added, _SOURCES[mode])


def _cropped(
    b: ModelBuilder, value: Tensor, axis: int, before: Expr, after: Expr
) -> tuple[Tensor, tuple[Expr, Expr]]:
    """What remains of an axis, and the widths that are to be added to that."""
    if b.expect((before >= 0) & (after >= 0), retry=False):
        return value, (before, after)
    length = value.shape[axis]
    total = before + length + after
    b.require(total >= 0, "ValueError", "the pads leave a length of {}", total)

    def short(extent: Expr, name: str) -> Expr:
        extent = b.facts.simplify(extent)
        if extent.symbols <= b.samples.keys():
            return extent
        return b.named(symbolic(extent), name, (0, LARGEST_EXTENT))

    first, cut = short(maximum(-before, 0), "first"), short(maximum(-after, 0), "cut")
    if b.expect(first + cut <= length, retry=False):
        kept, ahead = length - first - cut, short(maximum(before, 0), "ahead")
    else:
        first, kept = minimum(first, length), short(maximum(length - first - cut, 0), "kept")
        ahead = short(minimum(maximum(before, 0), total), "ahead")
    behind = b.facts.simplify(total - kept - ahead)
    b.learn(behind >= 0)
    return narrow(value, axis, b.facts.simplify(first), kept), (ahead, behind)


def _folded(
    b: ModelBuilder, value: Tensor, widths: _Widths, mode: str, fill: Scalar
) -> Tensor | None:
    if not (isinstance(fill, Const) and all(n.is_constant for pair in widths for n in pair)):
        return None
    pairs = [(before.constant, after.constant) for before, after in widths]
    array = b.known(value)
    if array is None or max(map(max, pairs)) > max(array.shape):
        return None
    options = {"constant_values": np.array(fill.value, array.dtype)} if mode == "constant" else {}
    return b.constant(np.pad(array, pairs, mode, **options))  # type: ignore[call-overload]


def _continued(
    b: ModelBuilder, value: Tensor, widths: _Widths, source: Callable[[Expr, Expr], Expr]
) -> Tensor:
    """The inside is a plain copy. Only the margins work out where their elements come from."""
    lengths = value.shape
    shape = [before + n + after for n, (before, after) in zip(lengths, widths, strict=True)]

    def mapping(index: Index) -> list[Expr]:
        return [
            i if pair == (ZERO, ZERO) else b.facts.simplify(source(i - pair[0], n))
            for i, n, pair in zip(index, lengths, widths, strict=True)
        ]

    everything = remap(b, value, shape, mapping)
    inner = result = b.allocate(shape, value.dtype, "padded", value.order)
    for axis in result.order:
        length, (before, after) = lengths[axis], widths[axis]
        for start, width in (ZERO, before), (before + length, after):
            if width is not ZERO:
                b.fill(narrow(inner, axis, start, width), narrow(everything, axis, start, width))
        inner, everything = (narrow(each, axis, before, length) for each in (inner, everything))
    b.fill(inner, value)
    return result
