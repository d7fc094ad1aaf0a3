"""Tiles of contractions, summed in the vector registers by the kernel of ``c/tiles.c``."""

from __future__ import annotations

import math
from pathlib import Path

from docc.ir import SDFG, DType, Library
from docc.session import Session
from docc.symbolic import ONE, ZERO, Expr
from docc_sdk.cgen import CEmitter, CImplementation, c_type, suffix
from docc_sdk.cgen.operands import Operand
from docc_sdk.model.kinds import Contraction
from docc_sdk.native.machine import Machine

__all__ = ["Tile"]

_SNIPPETS = Path(__file__).with_name("c") / "tiles.c"
#: As in tiles.c: the indices of a sum, and how many entries are read past the last row.
_LEVELS, _SPARE_ROWS = 4, 8
#: With more taps than this, a block would hold too few channels to gain by sorting.
_MOST_TAPS = 18


class Tile(CImplementation):
    """A contraction with one index of rows and these attributes:

    width: a whole number of vectors, for which each row of the result has room.
    most_rows: a limit on the number of rows.
    packed: 1 if the right operand is dense, with rows of that width.
    """

    name = "host.tile"
    kind = "contraction"

    def accepts(self, node: Library, sdfg: SDFG, session: Session) -> bool:
        options, parts = dict(node.attributes), Contraction.of(node)
        if "width" not in options or parts.batch or len(parts.rows) != 1:
            return False
        vectors, rest = divmod(int(options["width"]), _lanes(parts.result.dtype))
        left, right, result = (
            Operand(node, each, sdfg.containers) for each in (parts.left, parts.right, parts.result)
        )
        return (
            not rest
            and 1 <= vectors <= 4
            and len(parts.depth) <= _LEVELS
            and result.step(parts.column[0]) is ONE
            and all(each.has_step(name) for each in (left, right) for name, _ in parts.depth)
            and right.has_step(parts.column[0])
            and result.has_step(parts.rows[0][0])
        )

    def emit(self, emitter: CEmitter, node: Library) -> None:
        options, parts = dict(node.attributes), Contraction.of(node)
        (row, rows), (column, columns), dtype = parts.rows[0], parts.column, parts.result.dtype
        left, right, result = (
            Operand(node, each, emitter.containers)
            for each in (parts.left, parts.right, parts.result)
        )
        levels = [(n, left.step(name), right.step(name)) for name, n in parts.depth]
        if all(step.is_constant for *_, step in levels):  # The weights are read as they lie.
            levels.sort(key=lambda level: -abs(level[2].constant))
        levels = [(ONE, ZERO, ZERO)] * (_LEVELS - len(levels)) + levels
        starts, count = emitter.local("starts"), emitter.integer(rows)
        with emitter.block():
            emitter.line(
                f"const {c_type(dtype)} *{starts}[{int(options['most_rows']) + _SPARE_ROWS}];"
            )
            index = emitter.declare(row)
            with emitter.block(f"for (int64_t {index} = 0; {index} < {count}; ++{index})"):
                emitter.line(f"{starts}[{index}] = {left.start(emitter, but=row)};")
            sums = (f"{{{', '.join(map(emitter.integer, each))}}}" for each in levels)
            fields = [
                f"{starts}, {count}",
                f"{{{', '.join(sums)}}}",
                right.start(emitter),
                f"{emitter.integer(right.step(column))}, {emitter.integer(columns)}",
                f"{int(options.get('packed', 0))}, {_taps(levels)}",
                result.start(emitter),
                f"{emitter.integer(result.step(row))}, {int(options.get('accumulate', 0))}",
            ]
            function = _define(emitter, dtype, int(options["width"]))
            emitter.line(f"{function}(&(docc_product_{suffix(dtype)}){{")
            for each in fields:
                emitter.line(f"    {each},")
            emitter.line("});")


def _lanes(dtype: DType) -> int:
    return Machine.host().vector_bytes // dtype.itemsize


def _taps(levels: list[tuple[Expr, Expr, Expr]]) -> int:
    """How many places of the sum lie between two that are neighbours in the left operand."""
    for position, (_, left, _) in reversed(list(enumerate(levels))):
        inner = [extent for extent, _, _ in levels[position + 1 :]]
        if left is ONE and all(extent.is_constant for extent in inner):
            taps = math.prod(extent.constant for extent in inner)
            return taps if 0 < taps <= _MOST_TAPS else 1
    return 1


def _define(emitter: CEmitter, dtype: DType, width: int) -> str:
    """Offer the helpers for this machine's vectors, and give the function for a width."""
    snippets, lanes, kind, t = emitter.snippets, _lanes(dtype), c_type(dtype), suffix(dtype)
    snippets.include(_SNIPPETS)
    layout = f"vector_size({lanes * dtype.itemsize}), aligned({dtype.itemsize})"
    snippets.define(f"vector_{t}", f"typedef {kind} docc_vector_{t} __attribute__(({layout}));\n")
    for half, first in (("low", 0), ("high", lanes // 2)):
        order = ", ".join(f"{i}, {i + lanes}" for i in range(first, first + lanes // 2))
        shuffle = f"docc_shuffle(a, b, int{dtype.bits}_t, {order})"
        snippets.define(f"zip_{half}_{t}", f"#define docc_zip_{half}_{t}(a, b) {shuffle}\n")
    name = f"tile_{t}x{width}"
    head = f"__attribute__((noinline)) static void docc_{name}(const docc_product_{t} *product)"
    snippets.define(name, f"{head} {{\n    docc_tile_{t}({width // lanes}, product);\n}}\n")
    return f"docc_{name}"
