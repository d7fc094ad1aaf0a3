"""A statement as an operation on tiles: which axes lie in tiles, and what each step computes.

A tensor is padded to whole tiles with copies of its last row and column, and every operation keeps
that true of its result. So padding cannot change a maximum. For a sum it is clamped to zero, which
a NaN survives, but then the element that it is a copy of makes the sum NaN as well.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from attrs import frozen

from docc.ir import Const, DType, Memlet, Op, Scalar, Symbolic, cast
from docc.ir.scalars import memlets
from docc.symbolic import ZERO, Expr
from docc_sdk.transforms.editing import Refused
from docc_tenstorrent.lowering.code import Code, Instruction
from docc_tenstorrent.lowering.statements import TILE_TYPES, TOTAL, Axes, Region, Statement
from docc_tenstorrent.traffic import (
    COLUMNS,
    DEPTH,
    EACH_STEP,
    LAST_STEP,
    LEFT,
    NONE,
    ONCE,
    RESULT,
    RIGHT,
    ROWS,
    Sides,
)

#: The buffer in which a reduction goes from step to step.
PARTIAL = "partial"


@frozen
class Elements:
    """A strided view of a container, with a stride for each axis that it depends on."""

    container: str
    offset: Expr
    strides: tuple[tuple[str, Expr], ...]


@frozen
class Stream:
    """A tensor in DRAM, and the dataflow buffer through which its blocks pass."""

    #: An array, a number that the host computes, or None for the mask of the depth.
    source: Elements | Scalar | None
    sides: Sides
    dtype: str
    when: str


class Operation:
    """Raises Refused if the device cannot run the statement."""

    def __init__(self, statement: Statement, region: Region) -> None:
        self.statement, self._region, total = statement, region, statement.total
        self._extents = dict(statement.axes + (total.axes if total else ()))
        self.streams: dict[Stream, str] = {}
        self.code = Code()
        #: The axes that make up each side. The others, the batch, go from matrix to matrix.
        self.axes: dict[str, Axes] = {ROWS: (), COLUMNS: (), NONE: ()}
        self.axes[DEPTH] = total.axes if total else ()
        self._factors: tuple[Scalar, Scalar] | None = None
        self._lay_out()
        tiled = self.axes[ROWS] + self.axes[COLUMNS]
        self.batch: Axes = tuple(each for each in statement.axes if each not in tiled)
        self.sides: Sides = self._present((ROWS, COLUMNS))
        #: The instructions that give a reduction's first value, a whole step and a ragged one.
        self.start = self.step = self.last_step = -1
        self._total = self._reduction() if total else -1
        dtype = statement.target.dtype.value
        self.result = self.code.typecast(self._value(statement.value, self.sides, ONCE), dtype)
        self.output = Stream(self._elements(statement.target), self.sides, dtype, RESULT)
        self.streams[self.output] = "result"

    @property
    def is_product(self) -> bool:
        return self._factors is not None

    def batch_of(self, stream: Stream) -> list[int]:
        """The positions in the batch of the axes that a tensor has."""
        own = dict(stream.source.strides) if isinstance(stream.source, Elements) else {}
        return [position for position, (name, _) in enumerate(self.batch) if name in own]

    def _lay_out(self) -> None:
        statement, total = self.statement, self.statement.total
        order = self._fastest_first(statement.target)
        if not total:
            chosen = dict(zip((COLUMNS, ROWS), order, strict=False))
        elif not (chosen := self._as_product(order)):
            # A kept axis and the depth lie in tiles as they do in the largest operand.
            orders = map(self._fastest_first, memlets(total.term))
            largest = max(orders, key=len, default=list[str]())
            kept = [name for name in (*largest, *order) if name in order][:1]
            chosen = {COLUMNS if kept == largest[:1] else ROWS: name for name in kept}
        for side, name in chosen.items():
            self.axes[side] = ((name, self._extents[name]),)

    def _as_product(self, order: list[str]) -> dict[str, str]:
        """The row and the column, if a sum has two factors that each lack one of them."""
        assert self.statement.total
        operator, term = self.statement.total.operator, self.statement.total.term
        is_plain = isinstance(term, Op) and term.name == "mul" and term.dtype is DType.FLOAT32
        if operator != "add" or not isinstance(term, Op) or not is_plain:
            return {}
        left, right = term.args
        first, second = (self._axes_of(memlets(each)) for each in term.args)
        rows = [name for name in order if name in first - second]
        columns = [name for name in order if name in second - first]
        if not (rows and columns):
            return {}
        if order.index(rows[0]) < order.index(columns[0]):
            left, right, rows, columns = right, left, columns, rows
        self._factors = left, right
        return {ROWS: rows[0], COLUMNS: columns[0]}

    def _reduction(self) -> int:
        """Add the steps along the depth, and give the instruction for the reduction's result."""
        total, code = self.statement.total, self.code
        assert total
        is_sum = total.operator == "add"
        sides = self.sides if self._factors else RIGHT if self.axes[COLUMNS] else LEFT
        sides = self._present(sides)
        self.start = code.fill(0.0 if is_sum else -math.inf, sides)
        partial = code.add(Instruction("load", (), sides, detail=PARTIAL))
        if self._factors:
            left = self._value(self._factors[0], LEFT, EACH_STEP)
            right = self._value(self._factors[1], RIGHT, EACH_STEP)
            self.step, self.last_step = (
                code.apply("add", partial, code.add(Instruction("matmul", pair, sides)))
                for pair in ((left, right), (self._masked(left), self._masked(right)))
            )
            return partial
        term = self._value(total.term, sides, EACH_STEP)
        if is_sum:
            self.step = code.apply("add", partial, term)
            self.last_step = code.apply("add", partial, self._masked(term))
        else:  # The device has no minimum along an axis.
            term = code.apply("neg", term) if total.operator == "min" else term
            self.step = code.apply("max", partial, term)
        name, dims = "reduce_sum" if is_sum else "reduce_max", f"[{sides.index(DEPTH)}]"
        scaler = code.fill(1.0, (NONE, NONE))
        line = code.add(Instruction(name, (partial, scaler), self.sides, detail=dims))
        result = code.add(Instruction("broadcast", (line,), self.sides, detail=dims))
        return code.apply("neg", result) if total.operator == "min" else result

    def _masked(self, value: int) -> int:
        """A mask is infinite up to the depth, and zero in the padding."""
        code, sides = self.code, self.code.instructions[value].sides
        own = (DEPTH, NONE) if sides[0] == DEPTH else (NONE, DEPTH)
        mask = self._load(Stream(None, own, "float32", LAST_STEP), sides)
        return code.apply("min", code.apply("max", value, code.apply("neg", mask)), mask)

    def _value(self, value: Scalar, sides: Sides, when: str) -> int:
        def operand(part: Scalar) -> int:
            if part == TOTAL:
                return self._total
            if isinstance(part, Memlet) and self._region.containers[part.container].kind == "array":
                return self._load(self._stream(part, sides, when), sides)
            number = cast(part, DType.FLOAT32)
            return self._load(Stream(number, (NONE, NONE), "float32", when), sides)

        return self.code.tasklet(value, sides, operand, self._is_uniform)

    def _is_uniform(self, leaf: Scalar) -> bool:
        """Whether the host is sure to have a value. A kernel may have written a float scalar."""
        if isinstance(leaf, Symbolic):
            if leaf.value.symbols & self._extents.keys():
                raise Refused("it computes with the index of a loop")
            return True
        if isinstance(leaf, Memlet) and leaf.dtype not in TILE_TYPES:
            return self._region.containers[leaf.container].kind == "scalar"
        return isinstance(leaf, Const)

    def _stream(self, memlet: Memlet, sides: Sides, when: str) -> Stream:
        order = self._fastest_first(memlet)
        ranks = [
            min((order.index(name) for name, _ in self.axes[side] if name in order), default=None)
            for side in sides
        ]
        first, second = (NONE if rank is None else s for s, rank in zip(sides, ranks, strict=True))
        if ranks[0] is not None and ranks[1] is not None and ranks[0] < ranks[1]:
            first, second = second, first
        return Stream(self._elements(memlet), (first, second), memlet.dtype.value, when)

    def _load(self, stream: Stream, sides: Sides) -> int:
        """A block of a tensor as float32, transposed or broadcast to these sides."""
        code, name = self.code, self.streams.setdefault(stream, f"in{len(self.streams)}")
        value = code.add(Instruction("load", (), stream.sides, stream.dtype, name))
        value = code.typecast(value, "float32")
        if stream.sides == sides:
            return value
        if NONE not in stream.sides:
            return code.add(Instruction("transpose", (value,), sides))
        dims = [number for number in (0, 1) if stream.sides[number] != sides[number]]
        return code.add(Instruction("broadcast", (value,), sides, detail=str(dims)))

    def _elements(self, memlet: Memlet) -> Elements:
        offset = self._region.containers[memlet.container].offset(memlet.subscripts)
        strides = []
        for name in (name for name in self._extents if name in offset.symbols):
            stride = offset.coefficient(name)
            if stride is None or stride.symbols & self._extents.keys():
                raise Refused(f"it does not go through `{memlet.container}` in equal steps")
            strides.append((name, stride))
        first = offset.subs(dict.fromkeys(self._extents, ZERO))
        return Elements(memlet.container, first, tuple(strides))

    def _fastest_first(self, memlet: Memlet) -> list[str]:
        """The axes of a memlet by their strides, if all sizes are alike and large."""
        strides = self._elements(memlet).strides[::-1]
        sizes = {name: abs(s.evaluate(dict.fromkeys(s.symbols, 1000))) for name, s in strides}
        return sorted(sizes, key=sizes.__getitem__)

    def _axes_of(self, places: Iterable[Memlet]) -> set[str]:
        return {name for each in places for name in self._fastest_first(each)}

    def _present(self, sides: Sides) -> Sides:
        first, second = (side if self.axes[side] else NONE for side in sides)
        return first, second
