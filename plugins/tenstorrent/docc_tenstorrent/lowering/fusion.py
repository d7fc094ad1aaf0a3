"""Computing a statement where it is read, so that its result never goes to DRAM.

One rule gives fused elementwise work, and the prologues and epilogues of reductions and products.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from attrs import evolve

from docc.ir import Memlet, Scalar
from docc.ir.scalars import transform
from docc.ir.sdfg import may_overlap
from docc.ir.traversal import map_symbolic
from docc.symbolic import ZERO, Expr, symbol
from docc_tenstorrent.lowering.statements import Region, Statement


def fused(region: Region, fits: Callable[[Statement], bool]) -> list[Statement]:
    statements, position = list(region.statements), 0
    while position < len(statements):
        producer, later = statements[position], statements[position + 1 :]
        reader = _only_reader(region, producer, later)
        merged = None if reader is None else _merged(region, producer, later[reader])
        if reader is not None and merged and fits(merged):
            statements[position + 1 + reader] = merged
            del statements[position]
        else:
            position += 1
    return statements


def _only_reader(region: Region, producer: Statement, later: Sequence[Statement]) -> int | None:
    """The one statement that needs a result, if the operands are unchanged when that runs."""

    def touches(places: Sequence[Memlet], other: Memlet) -> bool:
        return any(may_overlap(region.containers, m.container, other.container) for m in places)

    target, operands = producer.target, producer.reads
    readers = [n for n, each in enumerate(later) if touches(each.reads, target)]
    if not readers or any(touches([target, *operands], s.target) for s in later[: readers[0]]):
        return None
    reader = later[readers[0]]
    is_last = target.container in region.private and len(readers) == 1
    if reader.target.container == target.container:
        places = _indices(producer, reader.target, dict(reader.axes))
        is_last |= places is not None
    return readers[0] if is_last else None


def _merged(region: Region, producer: Statement, reader: Statement) -> Statement | None:
    name, total = producer.target.container, reader.total
    reads = {m for m in reader.reads if may_overlap(region.containers, m.container, name)}
    extents = dict(reader.axes + (total.axes if total else ()))
    values: dict[Scalar, Scalar] = {}
    for read in reads:
        places = _indices(producer, read, extents) if read.container == name else None
        if places is None:
            return None
        values[read] = _at(producer.value, places)
        if producer.total:
            if total or len(reads) > 1 or len(places) < len(reader.axes):
                return None  # A reduction is computed once for each of its results.
            total = evolve(producer.total, term=_at(producer.total.term, places))

    def replaced(value: Scalar) -> Scalar:
        return transform(value, lambda p: values.get(p, p) if isinstance(p, Memlet) else p)

    if total and not producer.total:
        total = evolve(total, term=replaced(total.term))
    location = producer.location if producer.total else reader.location
    return evolve(reader, value=replaced(reader.value), total=total, location=location)


def _indices(producer: Statement, read: Memlet, extents: dict[str, Expr]) -> dict[str, Expr] | None:
    """The reader's axis for each of the producer's, if it goes over the very same elements."""
    own, places = dict(producer.axes), dict[str, Expr]()
    for written, wanted in zip(producer.target.subscripts, read.subscripts, strict=True):
        pair = sorted(written.symbols & own.keys()), sorted(wanted.symbols & extents.keys())
        if len(pair[0]) == len(pair[1]) == 1 and own[pair[0][0]] is extents[pair[1][0]]:
            places[pair[0][0]] = symbol(pair[1][0])
        elif pair[0] or pair[1]:
            return None
        if written.subs(places) - wanted is not ZERO:
            return None
    return places if len(set(places.values())) == len(places) else None


def _at(value: Scalar, places: dict[str, Expr]) -> Scalar:
    return map_symbolic(value, lambda part: part.subs(places))
