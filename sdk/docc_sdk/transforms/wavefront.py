from __future__ import annotations

from attrs import evolve, frozen

from docc.ir import Body, For
from docc.nest import Nest, Site
from docc.symbolic import ZERO, Expr, maximum, minimum, symbol
from docc_sdk.transforms.editing import (
    Editor,
    LoopStep,
    Refused,
    band,
    safe_trips,
)
from docc_sdk.transforms.interchange import require_exchangeable


@frozen
class Wavefront(LoopStep):
    """Run two nested loops in tiles of `rows` by `columns`, one diagonal of tiles after another.

        for i: for j: S(i, j)   ->   for wave: for tile in the wave: for i: for j: S(i, j)

    The tiles lean back by `slope` columns in each row. The tiles of one wave are independent. If
    the outer loop is over time, this tiles a stencil over time.
    """

    name = "wavefront"
    rows: int = 32
    columns: int = 256
    slope: int = 0

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        outer, *rest = band(site.loop)
        if not rest or outer.variable in rest[0].start.symbols | rest[0].stop.symbols:
            raise Refused("these are not two perfectly nested loops over a rectangle")
        if not (0 < min(self.rows, self.columns) <= max(self.rows, self.columns) < 2**20):
            raise Refused("the sides of a tile must be positive, and below 2**20")
        if not 0 <= self.slope <= 64:
            raise Refused("the slope must be from 0 to 64")
        inner = rest[0]
        require_exchangeable(nest, site, inner, self.slope)
        editor = Editor.of(nest)
        return editor.put(nest, site, self._waves(nest, editor, outer, inner))

    def _waves(self, nest: Nest, editor: Editor, outer: For, inner: For) -> Body:
        """A band of rows starts `lag` waves after the one above, whose tiles it leans on."""
        wave, row = editor.fresh("wave"), editor.fresh(f"{outer.variable}_tile")
        lag = 1 + -(-self.slope * self.rows // self.columns)
        bands = _ceiling(safe_trips(outer, nest), self.rows)
        across = _ceiling(safe_trips(inner, nest) + self.slope * (self.rows - 1), self.columns)
        top = outer.start + symbol(row) * self.rows
        left = (
            inner.start
            + (symbol(wave) - symbol(row) * lag) * self.columns
            - (symbol(outer.variable) - top) * self.slope
        )
        columns = evolve(
            inner, start=maximum(left, inner.start), stop=minimum(left + self.columns, inner.stop)
        )
        rows = evolve(outer, start=top, stop=minimum(top + self.rows, outer.stop), body=(columns,))
        first = maximum(_ceiling(symbol(wave) - across + 1, lag), 0)
        last = minimum(symbol(wave) // lag + 1, bands)
        tiles = For(row, first, last, (rows,), location=outer.location)
        return (For(wave, ZERO, across + (bands - 1) * lag, (tiles,), location=outer.location),)


def _ceiling(value: Expr, divisor: int) -> Expr:
    return (value + divisor - 1) // divisor
