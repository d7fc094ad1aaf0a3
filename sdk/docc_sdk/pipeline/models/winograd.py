"""3 x 3 convolutions by Winograd's F(2 x 2, 3 x 3): 16 products for a square of 4 outputs, not 36.

Each output still depends on its own window alone, and is about as exact as a plain sum. Larger
squares would lose both. Only infinities would turn into NaN, so a result that is not finite is
worked out again in the plain way.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from attrs import frozen

from docc.ir import Container, Memlet, cast, op, symbolic
from docc.symbolic import FALSE, ONE, TRUE, ZERO, Cond, Expr, expr, minimum, symbol, unequal
from docc_sdk.model.evaluation import Array
from docc_sdk.model.kinds import Contraction, Indices, at
from docc_sdk.pipeline.models.flow import count, decoded
from docc_sdk.pipeline.models.products import Product
from docc_sdk.pipeline.models.tiles import Chunk, Tiler
from docc_sdk.tensor.nodes import scalar

#: With fewer channels, the transforms cost more than the products that they save.
_FEWEST_CHANNELS = 32
#: With fewer squares, so do the larger weights: those transformed before, and in each call.
_FEWEST_SQUARES, _FEWEST_FOR_VARIABLES = 40, 160
_MOST_SQUARES = 60
#: Added to rows, so that the 16 places that are written together fall into different cache sets.
_SKEW = 16


@frozen
class Winograd:
    """A product whose last rows and first depths are the two axes of a 3 x 3 convolution."""

    plain: Product

    @classmethod
    def of(cls, plain: Product) -> Winograd | None:
        parts = plain.parts
        if parts.batch or len(parts.rows) < 2 or len(parts.depth) != 3:
            return None
        sizes = [n.constant if n.is_constant else 0 for _, n in (*parts.depth, parts.column)]
        if sizes[:2] != [3, 3] or min(sizes[2:]) < _FEWEST_CHANNELS:
            return None
        offset = plain.flow.address(parts.left)[1]
        steps = [offset.coefficient(name) for name, _ in (*parts.rows[-2:], *parts.depth)]
        slides = None not in steps and steps[:2] == steps[2:4] and steps[4] is ONE
        found = cls(plain)
        return found if slides and found._pays(is_constant=True) is not FALSE else None

    @property
    def positions(self) -> list[int]:
        return self.plain.positions

    @property
    def description(self) -> str:
        return f"{self.plain.description}, by Winograd's method if it is large and finite"

    @property
    def _squares(self) -> Indices:
        *outer, (y, height), (x, width) = self.plain.parts.rows
        return (*outer, (y, (height + 1) // 2), (x, (width + 1) // 2))

    def _pays(self, *, is_constant: bool) -> Cond:
        return count(self._squares) >= (_FEWEST_SQUARES if is_constant else _FEWEST_FOR_VARIABLES)

    def emit(self, tiler: Tiler) -> None:
        b, parts = tiler.b, self.plain.parts
        pays = self._pays(is_constant=parts.right.container in b.embedded)
        if pays is FALSE:
            self.plain.emit(tiler)
            return
        with b.when(TRUE):  # One node, so that it becomes one function.
            # It stays 0 as long as all results are finite.
            doubt = scalar(b, "doubt", cast(symbolic(~pays), parts.result.dtype))
            with b.when(pays):
                self._convolve(tiler, doubt)
            with b.when(unequal(b.define("is_open", op("ne", doubt, 0)), 0)):
                self.plain.emit(tiler)

    def _convolve(self, tiler: Tiler, doubt: Memlet) -> None:
        b, parts = tiler.b, self.plain.parts
        channels, length, dtype = parts.depth[2][1], parts.column[1], parts.result.dtype
        width, most = tiler.width(length, dtype), _MOST_SQUARES
        panels = (length + width - 1) // width
        weights = self._weights(tiler, panels.constant, width)
        with tiler.tasks(ONE, count(self._squares), panels, most, (doubt, "add")) as chunk:
            inputs = b.temporary("inputs", dtype, [16, most + 1, channels + _SKEW])
            sums = b.temporary("sums", dtype, [16, most + 1, width])
            columns = tiler.columns(length, chunk.panel, width)
            with b.loop("i", 0, chunk.rows) as i:
                self._transform_input(tiler, chunk, i, inputs)
            with b.loop("place", 0, 16) as place:
                names = [b.fresh(hint) for hint in ("row", "column", "channel")]
                row, column, channel = map(symbol, names)
                indices = ((names[0], chunk.rows),), (names[1], columns), ((names[2], channels),)
                left, right = (
                    inputs[place, row, channel],
                    weights[chunk.panel, place, channel, column],
                )
                tile = Contraction((), *indices, left, right, sums[place, row, column])
                tiler.multiply(tile, width, most, packed=1)
            self._transform_output(tiler, chunk, sums, columns, doubt)

    def _corner(self, tiler: Tiler, square: Expr) -> dict[str, Expr]:
        """The indices of the rows at a square's first output."""
        doubled = dict(self._squares[-2:])
        places = decoded(square, self._squares).items()
        return {name: tiler.named("at", value) * (1 + (name in doubled)) for name, value in places}

    def _transform_input(self, tiler: Tiler, chunk: Chunk, i: Expr, inputs: Container) -> None:
        b, parts, corner = tiler.b, self.plain.parts, self._corner(tiler, chunk.first + i)
        (channel, channels), axes = (
            parts.depth[2],
            list(zip(parts.rows[-2:], parts.depth[:2], strict=True)),
        )

        def reach(axis: int, step: int) -> dict[str, Expr]:
            """Past an odd length the last place stands in: only a dropped output reads it."""
            (name, extent), (tap, _) = axes[axis]
            start = corner[name]
            if step == 3:
                start = (
                    start + 1
                    if extent % 2 is ZERO
                    else tiler.named("last", minimum(start + 1, extent - 1))
                )
            return {name: start, tap: expr(min(step, 2))}

        down, across = ([reach(axis, step) for step in range(4)] for axis in range(2))
        with tiler.lanes(channels) as j:
            patch = [[at(parts.left, corner | y | x | {channel: j}) for x in across] for y in down]
            for place, value in enumerate(
                _on_both_axes(_of_inputs, patch, partial(scalar, b, "d"))
            ):
                b.assign(inputs[place, i, j], value)

    def _transform_output(
        self, tiler: Tiler, chunk: Chunk, sums: Container, columns: Expr, doubt: Memlet
    ) -> None:
        b, parts = tiler.b, self.plain.parts
        (y, height), (x, length), width = *parts.rows[-2:], sums.shape[2]
        outputs, doubts = (
            b.temporary("outputs", sums.dtype, [4, width]),
            b.temporary("doubts", sums.dtype, [width]),
        )
        with tiler.lanes(columns) as j:
            b.assign(doubts[j], 0)
        with b.loop("i", 0, chunk.rows) as i:
            with tiler.lanes(columns) as j:
                square = [[sums[4 * row + column, i, j] for column in range(4)] for row in range(4)]
                values = [
                    scalar(b, "y", v)
                    for v in _on_both_axes(_of_sums, square, partial(scalar, b, "m"))
                ]
                for place, value in enumerate(values):
                    b.assign(outputs[place, j], value)
                b.assign(
                    doubts[j], doubts[j] + (values[0] + values[1] + (values[2] + values[3])) * 0
                )
            corner = self._corner(tiler, chunk.first + i)
            rows, across = (
                _pair(corner[name], extent) for name, extent in ((y, height), (x, length))
            )
            with (
                b.loop("down", 0, rows) as down,
                b.loop("right", 0, across) as right,
                tiler.lanes(columns) as j,
            ):
                moved = {y: corner[y] + down, x: corner[x] + right}
                moved[parts.column[0]] = chunk.panel * width + j
                self.plain.deliver(tiler, corner | moved, outputs[2 * down + right, j])
        with tiler.lanes(columns, (doubt, "add")) as j:
            b.assign(doubt, doubt + doubts[j])

    def _weights(self, tiler: Tiler, panels: int, width: int) -> Container:
        """The transformed weights, as [panel, place, channel, column]."""
        b, parts = tiler.b, self.plain.parts
        right, (column, length), (channel, channels) = parts.right, parts.column, parts.depth[2]
        shape = (panels, 16, channels.constant, width)
        if found := tiler.derived(
            right, (*parts.depth, parts.column), "squares", shape, _transformed
        ):
            return found
        result = b.temporary("squares", right.dtype, shape)
        with tiler.mapped("line", channels * panels, tiler.threads) as line:
            panel, own = line // channels, line % channels
            taps = b.temporary("taps", right.dtype, [9, width])
            columns = tiler.columns(length, panel, width)
            with b.loop("j", 0, width) as j:
                for tap in range(9):
                    place = {parts.depth[0][0]: expr(tap // 3), parts.depth[1][0]: expr(tap % 3)}
                    place |= {channel: own, column: panel * width + minimum(j, columns - 1)}
                    b.assign(taps[tap, j], at(right, place))
            with tiler.lanes(expr(width)) as j:
                kernel = [[taps[3 * y + x, j] for x in range(3)] for y in range(3)]
                for number, value in enumerate(
                    _on_both_axes(_of_weights, kernel, partial(scalar, b, "g"))
                ):
                    b.assign(result[panel, number, own, j], value)
        return result


def _pair(start: Expr, extent: Expr) -> Expr:
    return expr(2) if extent % 2 is ZERO else minimum(2, extent - start)


def _of_inputs(d: Sequence[Any]) -> list[Any]:
    return [d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]]


def _of_weights(g: Sequence[Any]) -> list[Any]:
    return [g[0], (g[0] + g[2] + g[1]) * 0.5, (g[0] + g[2] - g[1]) * 0.5, g[2]]


def _of_sums(m: Sequence[Any]) -> list[Any]:
    return [m[0] + m[1] + m[2], m[1] - m[2] - m[3]]


def _on_both_axes(
    transform: Callable[[Sequence[Any]], list[Any]],
    square: Sequence[Sequence[Any]],
    hold: Callable[[Any], Any] = lambda value: value,
) -> list[Any]:
    """Transform the rows and then the columns, and give the result in C order."""
    rows = [[hold(value) for value in transform(row)] for row in square]
    columns = [transform(column) for column in zip(*rows, strict=True)]
    return [value for row in zip(*columns, strict=True) for value in row]


def _transformed(source: Array, result: Array) -> None:
    width = result.shape[-1]
    for number, panel in enumerate(result):
        columns = source[..., number * width : (number + 1) * width].astype(np.float64)
        with np.errstate(all="ignore"):
            panel[..., : columns.shape[-1]] = _on_both_axes(_of_weights, list(columns))
