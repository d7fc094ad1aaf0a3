"""The library nodes of models, with the loops that define them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

from attrs import frozen

from docc.builder import SDFGBuilder
from docc.extensions import LibraryKind
from docc.ir import Library, Memlet, Scalar, const, op
from docc.ir.traversal import map_symbolic
from docc.symbolic import ONE, ZERO, Expr, symbol
from docc_sdk.tensor.nodes import scalar

__all__ = ["CONTRACTION", "SOFTMAX", "Contraction", "Indices", "at", "weight"]

Indices: TypeAlias = tuple[tuple[str, Expr], ...]


@frozen
class Contraction:
    """The parts of a contraction node. `left` has no `column`, and `right` has no `rows`."""

    batch: Indices
    rows: Indices
    column: tuple[str, Expr]
    depth: Indices
    left: Memlet
    right: Memlet
    result: Memlet

    @classmethod
    def of(cls, node: Library) -> Contraction:
        counts = dict(node.attributes)
        first = int(counts.get("batch", 0))
        last, indices = first + int(counts.get("rows", 0)), node.indices
        groups = indices[:first], indices[first:last], indices[last], indices[last + 1 :]
        return cls(*groups, node.inputs[0], node.inputs[1], node.outputs[0])

    def node(self, **attributes: int) -> Library:
        counts = {"batch": len(self.batch), "rows": len(self.rows), **attributes}
        indices = (*self.batch, *self.rows, self.column, *self.depth)
        operands = (self.left, self.right), (self.result,)
        return Library(CONTRACTION.name, indices, *operands, tuple(counts.items()))


def at(memlet: Memlet, values: dict[str, Expr]) -> Memlet:
    """A memlet with values for some of its symbols."""
    return map_symbolic(memlet, lambda each: each.subs(values))


def weight(score: Scalar) -> Scalar:
    """``exp(score)``. Masked scores are kept from it, since vector math is slow on them."""
    vanishes = op("lt", score, -104 if score.dtype.bits == 32 else -746)
    return op("select", vanishes, 0, op("exp", op("select", vanishes, 0, score)))


@contextmanager
def _loops(b: SDFGBuilder, indices: Sequence[tuple[str, Expr]]) -> Iterator[dict[str, Expr]]:
    with ExitStack() as stack:
        yield {
            name: ZERO if extent is ONE else stack.enter_context(b.loop("i", 0, extent))
            for name, extent in indices
        }


def _expand_contraction(b: SDFGBuilder, node: Library) -> None:
    parts = Contraction.of(node)
    operands = parts.left, parts.right, parts.result
    adds = int(dict(node.attributes).get("accumulate", 0))
    if parts.rows and len(parts.depth) == 1:
        with _loops(b, parts.batch + parts.rows[:-1]) as outer:
            core = (parts.rows[-1], parts.column, parts.depth[0])
            indices = tuple((b.fresh(hint), n) for hint, (_, n) in zip("ijk", core, strict=True))
            outer.update((old[0], symbol(new[0])) for old, new in zip(core, indices, strict=True))
            left, right, result = (at(each, outer) for each in operands)
            b.append(Library("matmul", indices, (left, right), (result,), (("accumulate", adds),)))
        return
    with _loops(b, (*parts.batch, *parts.rows, parts.column)) as outer:
        result = at(parts.result, outer)
        total = scalar(b, "total", result if adds else const(0, result.dtype))
        with _loops(b, parts.depth) as inner:
            b.assign(total, total + at(parts.left, outer | inner) * at(parts.right, outer | inner))
        b.assign(result, total)


def _expand_softmax(b: SDFGBuilder, node: Library) -> None:
    (source,), (result,), axis = node.inputs, node.outputs, node.indices[-1:]
    dtype, is_safe = result.dtype, dict(node.attributes).get("safe")
    with _loops(b, node.indices[:-1]) as row:
        top = scalar(b, "top", const(-math.inf, dtype))
        with _loops(b, axis) as place:
            b.assign(top, op("keep_max", top, at(source, row | place)))
        b.assign(top, op("select", op("eq", top, -math.inf), 0, top))
        total = scalar(b, "total", const(0, dtype))
        with _loops(b, axis) as place:
            share = scalar(b, "weight", weight(at(source, row | place) - top))
            b.assign(at(result, row | place), share)
            b.assign(total, total + share)
        inverse = op("select", op("eq", total, 0), 0, 1 / total) if is_safe else 1 / total
        scale = scalar(b, "scale", inverse)
        with _loops(b, axis) as place:
            b.assign(at(result, row | place), at(result, row | place) * scale)


#: ``C[batch, rows, column] = sum(A[batch, rows, depth] * B[batch, depth, column])`` for float32 or
#: float64, added to C with the attribute ``accumulate``. The indices come in this order; the
#: attributes ``batch`` and ``rows`` count those of their kind, and there is one column. A
#: convolution is a contraction whose rows and depths meet in the subscripts of A.
CONTRACTION = LibraryKind("contraction", _expand_contraction)
#: The softmax along the last index. With the attribute ``safe``, a row of only -inf gives zeros.
SOFTMAX = LibraryKind("softmax", _expand_softmax)
