"""A contraction in tiles, each of which goes straight into the nest that reads the result."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import evolve, frozen

from docc.ir import Library, Scalar
from docc.symbolic import ZERO, Expr, symbol
from docc_sdk.model.kinds import CONTRACTION, Contraction, at
from docc_sdk.pipeline.models.flow import Flow, Reader, count, decoded
from docc_sdk.pipeline.models.tiles import MOST_DEPTHS, Tiler, located

#: A chunk of so many rows hides the time that its panel takes to come from memory. Half as many
#: do for a panel of up to two vectors, and stay in the second cache better.
_MOST_ROWS = 264


@frozen
class Product:
    """The contraction at a position, with the nest that is fused with it."""

    flow: Flow
    parts: Contraction
    position: int
    reader: Reader | None

    @classmethod
    def alone(cls, flow: Flow, position: int) -> Product | None:
        node = flow.body[position]
        if not isinstance(node, Library) or node.kind != CONTRACTION.name:
            return None
        parts, options = Contraction.of(node), dict(node.attributes)
        if "width" in options or options.get("accumulate") or len(parts.depth) > MOST_DEPTHS:
            return None
        return cls(flow, parts, position, None)

    @classmethod
    def at(cls, flow: Flow, position: int) -> Product | None:
        alone = cls.alone(flow, position)
        reader = flow.reader(position, alone.parts.result) if alone else None
        if alone is None or reader is None or not flow.can_merge([position, reader.position]):
            return alone
        parts = alone.parts
        same = {name: symbol(name) for name, _ in (*parts.batch, *parts.rows, parts.column)}
        return evolve(alone, reader=reader) if located(flow, parts, reader, same) else alone

    @property
    def description(self) -> str:
        return "a product runs in tiles" + ", fused with the nest that reads it" * bool(self.reader)

    @property
    def positions(self) -> list[int]:
        return [self.position, self.reader.position] if self.reader else [self.position]

    def deliver(self, tiler: Tiler, values: Mapping[str, Expr], element: Scalar) -> None:
        """Pass on the result for these values of the indices."""
        if self.reader:
            place = located(self.flow, self.parts, self.reader, values)
            assert place is not None
            tiler.absorb(self.reader, place, element)
        else:
            tiler.b.assign(at(self.parts.result, dict(values)), element)

    def emit(self, tiler: Tiler) -> None:
        b, parts = tiler.b, self.parts
        (column, length), dtype, rows = parts.column, parts.result.dtype, count(parts.rows)
        width = tiler.width(length, dtype)
        is_wide = width * dtype.itemsize > 2 * tiler.machine.vector_bytes
        most = _MOST_ROWS if is_wide else _MOST_ROWS // 2
        most = min(rows.constant, most) if rows.is_constant else most
        with tiler.tasks(count(parts.batch), rows, (length + width - 1) // width, most) as chunk:
            batch, start = decoded(chunk.group, parts.batch), chunk.panel * width
            columns = tiler.columns(length, chunk.panel, width)
            tile, row = b.temporary("tile", dtype, [most, width]), b.fresh("row")
            left = at(parts.left, batch | decoded(chunk.first + symbol(row), parts.rows))
            packed = tiler.packed(parts, chunk.panel, width)
            right = at(packed or at(parts.right, {column: start + symbol(column)}), batch)
            indices = ((row, chunk.rows),), (column, columns), parts.depth
            result = tile[symbol(row), symbol(column)]
            product = Contraction((), *indices, left, right, result)
            tiler.multiply(product, width, most, packed=int(bool(packed)))
            with b.loop("i", ZERO, chunk.rows) as i, tiler.lanes(columns) as j:
                values = batch | decoded(chunk.first + i, parts.rows) | {column: start + j}
                self.deliver(tiler, values, tile[i, j])
