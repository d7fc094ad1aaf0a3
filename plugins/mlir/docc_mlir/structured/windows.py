"""Convolutions and pools in any layout, found by the subscripts ``stride * i + dilation * k``."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve, frozen

from docc.ir import Const
from docc.ir.operators import identity
from docc.symbolic import ONE, ZERO, all_of, expr
from docc_mlir.builder import FunctionBuilder
from docc_mlir.structured.spaces import Operand, Structured, slopes
from docc_mlir.values import Array
from docc_sdk.model.convolution import convolution
from docc_sdk.model.pooling import pool
from docc_sdk.model.shapes import reshape
from docc_sdk.model.windows import Window
from docc_sdk.tensor import Tensor, narrow, rearrange

#: A tensor, and the loop that each of its axes is.
Found = tuple[Tensor, list[int]]


@frozen
class _Sliding:
    """An operand over whose `axes` a window slides, with the loops of its places and its taps."""

    value: Array
    axes: list[int]
    places: list[int]
    taps: list[int]
    window: Window
    #: For each of the other loops, its axis.
    plain: dict[int, int]

    @classmethod
    def of(cls, whole: Structured, operand: Operand, output: Operand) -> _Sliding | None:
        kept, plain, rows = output.map.used(), {}, []
        for axis, place in enumerate(operand.map.results):
            steps = slopes(place) or {}
            outer, inner = ([x for x in steps if (x in kept) is side] for side in (True, False))
            if place.name:
                plain[min(steps)] = axis
            elif len(outer) == len(inner) == 1 and min(steps.values()) > 0 and not place.constant:
                rows.append((axis, outer[0], inner[0], steps[outer[0]], steps[inner[0]]))
            else:
                return None
        if not rows or len(operand.map.used()) != len(operand.map.results) + len(rows):
            return None
        axes, places, taps, strides, dilations = map(list, zip(*rows, strict=True))
        window = Window.of([whole.extents[loop] for loop in taps], strides, dilations)
        assert isinstance(operand.item, Array)
        return cls(operand.item, axes, places, taps, window, plain)

    def fits(self, b: FunctionBuilder) -> bool:
        pairs = zip(self.axes, self.window.reach, strict=True)
        return b.expect(all_of((self.value.shape[axis] >= n) & (n > 0) for axis, n in pairs))

    def arranged(
        self, b: FunctionBuilder, loops: Sequence[int | None], neutral: float
    ) -> tuple[Tensor, Window]:
        """The operand as [*loops, *space], and the window, which pads with `neutral` if need be."""
        padding, window = self.value.padding, self.window
        axes = [*(None if loop is None else self.plain[loop] for loop in loops), *self.axes]
        if (
            padding
            and isinstance(padding.fill, Const)
            and padding.fill.value == neutral
            and all(padding.widths[axis] == (ZERO, ZERO) for axis in self.plain.values())
        ):
            pads = tuple(padding.widths[axis] for axis in self.axes)
            return _taken(self.value.source, axes), evolve(window, pads=pads)
        return _taken(self.value.tensor(b), axes), window

    def found(self, whole: Structured, value: Tensor, loops: Sequence[int | None]) -> Found:
        """A result [*loops, *space], less the windows and axes that the operation does not have."""
        for axis, loop in enumerate(self.places, len(loops)):
            value = narrow(value, axis, ZERO, whole.extents[loop])
        axes = {x: axis for axis, x in enumerate([*loops, *self.places]) if x is not None}
        return rearrange(value, list(axes.values())), list(axes)


def convolved(
    b: FunctionBuilder, whole: Structured, first: Operand, second: Operand, output: Operand
) -> Found | None:
    image, kernel = (second, first) if None in second.map.plain else (first, second)
    sliding, own = _Sliding.of(whole, image, output), kernel.map.plain
    if sliding is None or None in own or len(set(own)) < len(own) or not sliding.fits(b):
        return None
    kept, roles = output.map.used(), []
    rest = set(range(len(whole.extents))).difference(sliding.places, sliding.taps)
    # The batch, the groups, the channels of a group, and its outputs.
    for role in (True, False, True), (True, True, True), (True, True, False), (False, True, True):
        loops = (x for x in sorted(rest) if (x in sliding.plain, x in own, x in kept) == role)
        roles.append(next(loops, None))
    batch, group, channel, feature = roles
    if rest - set(roles) or set(own) != {group, channel, feature, *sliding.taps} - {None}:
        return None
    groups = ONE if group is None else whole.extents[group]
    if not (groups.is_constant and groups.constant and output.item.dtype.is_float):
        return None
    channels: list[int | None] = [x for x in (group, channel) if x is not None]
    value, window = sliding.arranged(b, [batch, *(channels or [None])], 0)
    assert isinstance(kernel.item, Array)
    axes = [None if x is None else own.index(x) for x in (group, feature, channel, *sliding.taps)]
    weight = _taken(kernel.item.tensor(b), axes)
    features = weight.shape[1]
    value, weight = _merged(b, value, 1) if channels[1:] else value, _merged(b, weight, 0)
    result = convolution(b, value, weight, None, window, groups.constant)
    result = reshape(b, result, (result.shape[0], expr(groups), features, *result.shape[2:]))
    return sliding.found(whole, result, [batch, group, feature])


def pooled(
    b: FunctionBuilder, whole: Structured, operator: str, image: Operand, output: Operand
) -> Found | None:
    sliding = _Sliding.of(whole, image, output)
    if sliding is None or len(sliding.plain) > 2 or not sliding.fits(b):
        return None
    loops: list[int | None] = [None, None, *sliding.plain][-2:]
    if {*sliding.plain, *sliding.places} != set(output.map.used()):
        return None
    if len(image.map.used()) != len(whole.extents):
        return None
    value, window = sliding.arranged(b, loops, identity(operator, image.item.dtype))
    return sliding.found(whole, pool(b, operator, value, window), loops)


def _taken(value: Tensor, axes: Sequence[int | None]) -> Tensor:
    """Like `rearrange`, but the very same tensor if it can be, so that a stored copy is shared."""
    return value if list(axes) == list(range(value.ndim)) else rearrange(value, axes)


def _merged(b: FunctionBuilder, value: Tensor, axis: int) -> Tensor:
    merged = value.shape[axis] * value.shape[axis + 1]
    return reshape(b, value, (*value.shape[:axis], merged, *value.shape[axis + 2 :]))
