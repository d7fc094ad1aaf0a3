"""The windows that convolutions and pools slide over a tensor [batch, channels, *space]."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from attrs import evolve, frozen

from docc.ir import Scalar
from docc.symbolic import ONE, ZERO, Expr, ExprLike, expr, maximum, select
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.shapes import pad
from docc_sdk.tensor import Raises, Tensor, view
from docc_sdk.tensor.values import Index, Shape


@frozen
class Window:
    """One entry of each field for each axis of space. The pads are before and after."""

    kernel: tuple[Expr, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    pads: tuple[tuple[Expr, Expr], ...]
    #: Whether a last window that overhangs counts, as long as it starts before the final pad.
    ceil_mode: bool = False

    @classmethod
    def of(
        cls,
        kernel: Sequence[ExprLike],
        strides: Sequence[int] | None = None,
        dilations: Sequence[int] | None = None,
        before: Sequence[ExprLike] | None = None,
        after: Sequence[ExprLike] | None = None,
        *,
        ceil_mode: bool = False,
    ) -> Window:
        """Strides and dilations default to 1, the pads before to 0, and those after to these."""
        ones, before = [1] * len(kernel), before or [0] * len(kernel)
        lists = strides or ones, dilations or ones, before, after or before
        if any(len(each) != len(kernel) for each in lists):
            raise Raises("ValueError", f"strides, dilations and pads need {len(kernel)} axes")
        if min((*(strides or ones), *(dilations or ones)), default=1) < 1:
            raise Raises("ValueError", "strides and dilations must be positive")
        pads = tuple(zip(map(expr, before), map(expr, after or before), strict=True))
        steps = tuple(strides or ones), tuple(dilations or ones)
        return cls(tuple(map(expr, kernel)), *steps, pads, ceil_mode)

    @property
    def reach(self) -> Shape:
        """How far a window extends."""
        return tuple(
            (n - 1) * step + 1 for n, step in zip(self.kernel, self.dilations, strict=True)
        )

    def same(self, space: Shape, *, upper: bool = True) -> Window:
        """Padded for ``ceil(length / stride)`` windows. An odd pad goes after, with `upper`."""
        pads = []
        for length, stride, reach in zip(space, self.strides, self.reach, strict=True):
            both = maximum(((length + stride - 1) // stride - 1) * stride + reach - length, 0)
            pads.append((both // 2, both - both // 2)[:: 1 if upper else -1])
        return evolve(self, pads=tuple((before, after) for before, after in pads))

    def counts(self, b: ModelBuilder, space: Shape) -> Shape:
        """How many windows there are along each axis."""
        if len(space) != len(self.kernel):
            message = f"a window of {len(self.kernel)} axes cannot slide over {len(space)} axes"
            raise Raises("ValueError", message)
        counts = []
        for length, stride, reach, (before, after) in self._axes(space):
            b.require((before >= 0) & (after >= 0), "ValueError", "pads must not be negative")
            room = before + length + after - reach + (stride - 1) * self.ceil_mode
            message = "a window of {} does not fit into a padded length of {}"
            b.require(
                (room >= 0) & (reach > 0), "ValueError", message, reach, before + length + after
            )
            last = room // stride
            if self.ceil_mode:
                last = b.facts.simplify(select(last * stride >= before + length, last - 1, last))
            counts.append(last + 1)
        return tuple(counts)

    def slide(
        self, b: ModelBuilder, value: Tensor, fill: Scalar, order: Sequence[int] | None = None
    ) -> Tensor:
        """The view [batch, channels, *windows, *kernel], of a padded copy if there are pads."""
        space = value.shape[2:]
        counts, widths = self.counts(b, space), [(ZERO, ZERO)] * 2
        for count, (length, stride, reach, (before, _)) in zip(
            counts, self._axes(space), strict=True
        ):
            overhang = (count - 1) * stride + reach - before - length
            after = self.pads[len(widths) - 2][1]
            is_fixed = self.ceil_mode or overhang.is_constant
            widths.append((before, b.facts.simplify(maximum(overhang, 0)) if is_fixed else after))
        if any(each != (ZERO, ZERO) for each in widths):
            value = pad(b, value, widths, fill, order)
        elif order and value.order[-1] != order[-1] and value.shape[order[-1]] is not ONE:
            value = b.arranged(value, order)
        rank = value.ndim

        def mapping(index: Index) -> list[Expr]:
            places = zip(index[2:rank], self.strides, index[rank:], self.dilations, strict=True)
            return [*index[:2], *(i * stride + k * step for i, stride, k, step in places)]

        shape = (*value.shape[:2], *counts, *self.kernel)
        channels = [1] * (value.order[-1] == 1)
        outer = value.order[: rank - len(channels)]
        return view(b.stored(value), shape, mapping, [*outer, *range(rank, len(shape)), *channels])

    def _axes(self, space: Shape) -> Iterator[tuple[Expr, int, Expr, tuple[Expr, Expr]]]:
        return zip(space, self.strides, self.reach, self.pads, strict=True)


def channels_last(ndim: int) -> tuple[int, ...]:
    """The order in memory in which convolutions take and give their tensors."""
    return (0, *range(2, ndim), 1)
