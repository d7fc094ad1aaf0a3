"""Cutting contractions into tiles: some rows by one panel of columns, as wide as the registers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
from attrs import define, evolve, field, frozen

from docc.analysis import combined
from docc.ir import Container, DType, For, Map, Memlet, Reduction, Scalar, Schedule, symbolic
from docc.symbolic import ONE, ZERO, Expr, expr, maximum, minimum, symbol
from docc_sdk.model.evaluation import Array
from docc_sdk.model.kinds import Contraction, Indices
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.models.flow import Flow, Reader, count, decoded
from docc_sdk.transforms.editing import Editor, replace_memlets, with_names

#: A tile may be summed over so many indices.
MOST_DEPTHS = 4
#: The rows that are summed together. A chunk of rows is a multiple of this.
_GROUP = 6
#: Rows are not shared among threads in smaller chunks, each of which reads all the weights.
_FEWEST_ROWS = 24
#: How well a panel of so many vectors keeps the multipliers busy.
_EFFICIENCY = {4: 1.0, 3: 0.95, 2: 0.8, 1: 0.45}


@frozen
class Chunk:
    """One task's share of a contraction: `rows` rows from `first`, of the product `group`."""

    group: Expr
    first: Expr
    rows: Expr
    panel: Expr


@define
class Tiler:
    """Writes the loops over tiles. `thread` and `vector` name the kinds of their schedules."""

    b: Editor
    machine: Machine
    thread: str | None
    vector: str | None
    _derived: dict[tuple[str, str], Container] = field(factory=dict)

    @property
    def threads(self) -> Schedule | None:
        return Schedule(self.thread, (("chunks", "dynamic"),)) if self.thread else None

    def width(self, columns: Expr, dtype: DType) -> int:
        """How many columns a panel has."""
        lanes = self.machine.vector_bytes // dtype.itemsize
        most = 4 if self.machine.vector_registers >= 32 else 2
        if not columns.is_constant:
            return most * lanes

        def cost(vectors: int) -> float:
            return -(-columns.constant // (vectors * lanes)) * vectors / _EFFICIENCY[vectors]

        return min(range(most, 0, -1), key=cost) * lanes

    def named(self, name: str, value: Expr) -> Expr:
        is_short = value.is_constant or value.name
        return value if is_short else self.b.define(name, symbolic(value))

    @contextmanager
    def tasks(
        self,
        groups: Expr,
        rows: Expr,
        panels: Expr,
        most_rows: int,
        *reductions: tuple[Memlet, str],
    ) -> Iterator[Chunk]:
        """The loop that threads share, over the panels of chunks of rows."""
        b, total = self.b, groups * rows * panels
        with b.scope() as whole:
            wanted = _ceiling(expr(2 * self.machine.cores if self.thread else 1), groups * panels)
            chunks = maximum(_ceiling(rows, expr(most_rows)), minimum(wanted, rows // _FEWEST_ROWS))
            height = self.named("height", _ceiling(_ceiling(rows, chunks), expr(_GROUP)) * _GROUP)
            chunks = self.named("chunks", _ceiling(rows, height))
            with self.mapped("task", groups * chunks * panels, self.threads, reductions) as task:
                rest = self.named("chunk", task // panels)
                group = ZERO if groups is ONE else self.named("group", rest // chunks)
                first = self.named(
                    "first", ZERO if chunks is ONE else (rest - group * chunks) * height
                )
                panel = self.named("panel", task - rest * panels if panels is not ONE else ZERO)
                yield Chunk(group, first, self.named("rows", minimum(height, rows - first)), panel)
        if total.is_constant:
            b.extend(whole.nodes if total.constant else ())
        else:
            with b.when(total > 0):
                b.extend(whole.nodes)

    @contextmanager
    def lanes(self, extent: Expr, *reductions: tuple[Memlet, str]) -> Iterator[Expr]:
        """A loop that runs in vectors."""
        masked = (("edges", "masked"),) * bool(reductions and not extent.is_constant)
        schedule = self.vector and Schedule(self.vector, masked)
        with self.mapped("j", extent, schedule or None, reductions) as index:
            yield index

    @contextmanager
    def mapped(
        self,
        name: str,
        extent: Expr,
        schedule: Schedule | None,
        reductions: Sequence[tuple[Memlet, str]] = (),
    ) -> Iterator[Expr]:
        with self.b.loop(name, 0, extent) as index:
            yield index
        loop = self.b.scopes[-1].nodes.pop()
        assert isinstance(loop, For)
        reduced = tuple(Reduction(cell.container, operator) for cell, operator in reductions)
        schedules = (schedule,) if schedule else ()
        self.b.append(Map(loop.variable, ZERO, extent, loop.body, reduced, schedules))

    def columns(self, total: Expr, panel: Expr, width: int) -> Expr:
        """How many of a panel's columns exist."""
        if (total % width) is ZERO or (total.is_constant and total.constant < width):
            return expr(width) if (total % width) is ZERO else total
        return self.named("columns", minimum(width, total - panel * width))

    def multiply(self, tile: Contraction, width: int, most_rows: int, **attributes: int) -> None:
        """Add a contraction with one index of rows, whose result has room for `width` columns."""
        self.b.append(tile.node(width=width, most_rows=most_rows, **attributes))

    def packed(self, parts: Contraction, panel: Expr, width: int) -> Memlet | None:
        """An element of a constant right operand, in a copy that has one panel after another."""
        used = {name for each in parts.right.subscripts for name in each.symbols}
        batch = tuple(index for index in parts.batch if index[0] in used)
        indices = (*batch, *parts.depth, parts.column)
        *sizes, columns = (extent.constant for _, extent in indices)
        shape = (*sizes[: len(batch)], -(-columns // width), *sizes[len(batch) :], width)
        panels = self.derived(parts.right, indices, "panels", shape, partial(_pack, len(batch)))
        names = [symbol(name) for name, _ in indices]
        return panels[(*names[: len(batch)], panel, *names[len(batch) :])] if panels else None

    def derived(
        self,
        source: Memlet,
        indices: Indices,
        name: str,
        shape: tuple[int, ...],
        fill: Callable[[Array, Array], None],
    ) -> Container | None:
        """A new constant, if the source is one. `fill` takes its elements and the new zeros."""
        b = self.b
        offset = b.containers[source.container].offset(source.subscripts)
        numbers = [offset.subs(dict.fromkeys(dict(indices), 0))]
        numbers += (each for i, n in indices for each in (n, offset.coefficient(i)) if each)
        if len(numbers) != 1 + 2 * len(indices) or not all(n.is_constant for n in numbers):
            return None
        start, *rest = (each.constant for each in numbers)
        extents, steps, dtype = rest[::2], rest[1::2], source.dtype
        if source.container not in b.embedded or 0 in extents:
            return None

        def change(data: memoryview) -> Array:
            flat, result = np.frombuffer(data, dtype.value)[start:], np.zeros(shape, dtype.value)
            strides = [step * dtype.itemsize for step in steps]
            fill(np.lib.stride_tricks.as_strided(flat, extents, strides), result)
            return result

        key = source.container, f"{dtype} {name} {shape} from {start} over {extents} by {steps}"
        if key not in self._derived:
            data = b.embedded[source.container].derived(change, key[1])
            self._derived[key] = b.embed(f"{source.container}_{name}", dtype, shape, data)
        return self._derived[key]

    def absorb(self, reader: Reader, values: Mapping[str, Expr], element: Scalar) -> None:
        """Add a reader's statements for one index, with `element` in the place of what it reads."""
        b = self.b
        body = replace_memlets(reader.body, lambda each: element if each in reader.reads else each)
        names = {name: b.fresh(name) for name in sorted(combined(body).declares)}
        for old, new in names.items():
            if old in b.containers:
                b.register(evolve(b.containers[old], name=new))
        symbols = {old: symbol(new) for old, new in names.items() if old not in b.containers}
        b.extend(b.substituted([with_names(node, names) for node in body], {**values, **symbols}))


def located(
    flow: Flow, parts: Contraction, reader: Reader, values: Mapping[str, Expr]
) -> dict[str, Expr] | None:
    """The values of a reader's indices where those of the contraction have these.

    None if the reader's fastest loop does not hold whole runs of the contraction's columns.
    """
    own = flow.traversal(parts.result, (*parts.batch, *parts.rows, parts.column))
    if not own or own[-1] != parts.column:
        return None
    if [extent for _, extent in own] == [extent for _, extent in reader.indices]:
        return {new: values[old] for (old, _), (new, _) in zip(own, reader.indices, strict=True)}
    *outer, (fastest, length) = reader.indices
    split = next((k for k in range(len(own)) if count(own[k:]) is length), None)
    if split is None:
        return None
    line = decoded(_flat(own[:split], values), tuple(outer))
    return {**line, fastest: _flat(own[split:], values)}


def _flat(indices: Indices, values: Mapping[str, Expr]) -> Expr:
    result = ZERO
    for name, extent in indices:
        result = result * extent + values[name]
    return result


def _ceiling(dividend: Expr, divisor: Expr) -> Expr:
    return (dividend + divisor - 1) // divisor


def _pack(batch: int, source: Array, result: Array) -> None:
    width = result.shape[-1]
    for number, panel in enumerate(np.moveaxis(result, batch, 0)):
        columns = source[..., number * width : (number + 1) * width]
        panel[..., : columns.shape[-1]] = columns
