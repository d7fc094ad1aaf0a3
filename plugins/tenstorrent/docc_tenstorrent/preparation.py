"""Rewrites that come before all others, and leave loops in a form that tiles can run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np
from attrs import evolve, frozen

from docc.analysis import combined
from docc.builder import SDFGBuilder
from docc.ir import SDFG, Block, Const, DType, Library, Memlet, Node, Op, Scalar, const, op
from docc.ir.scalars import fold
from docc.ir.traversal import map_scalars, map_symbolic, memlets_written, rewrite, values_read, walk
from docc.session import Pass, Session
from docc.symbolic import symbol
from docc_sdk.model.kinds import CONTRACTION, SOFTMAX, Contraction, Indices, at

_SINGLE, _DOUBLE = DType.FLOAT32, DType.FLOAT64


@frozen
class ExpandForTiles(Pass):
    """Expand a softmax with no selections, and a contraction as one nest."""

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        b = SDFGBuilder.extending(sdfg)
        expansions = {SOFTMAX.name: _softmax, CONTRACTION.name: _contraction}

        def expand(node: Node) -> Iterable[Node]:
            if not isinstance(node, Library) or node.kind not in expansions:
                return [node]
            b.location = node.location
            with b.scope() as scope:
                expansions[node.kind](b, node)
            return scope.nodes

        return b.finish(rewrite(sdfg.body, expand))


def _assign(b: SDFGBuilder, indices: Indices, target: Memlet, value: Scalar) -> None:
    with ExitStack() as stack:
        places = {name: stack.enter_context(b.loop("i", 0, extent)) for name, extent in indices}
        b.assign(at(target, places), map_symbolic(value, lambda part: part.subs(places)))


def _contraction(b: SDFGBuilder, node: Library) -> None:
    parts = Contraction.of(node)
    kept, result = (*parts.batch, *parts.rows, parts.column), parts.result
    if not dict(node.attributes).get("accumulate"):
        _assign(b, kept, result, const(0, result.dtype))
    _assign(b, (*kept, *parts.depth), result, result + parts.left * parts.right)


def _softmax(b: SDFGBuilder, node: Library) -> None:
    (source,), (result,), rows = node.inputs, node.outputs, node.indices[:-1]
    dtype, is_safe = result.dtype, dict(node.attributes).get("safe")
    shape, row = [extent for _, extent in rows], tuple(symbol(name) for name, _ in rows)
    top, total = (b.temporary(name, dtype, shape)[row] for name in ("top", "total"))
    # With a finite top, a row of only -inf has the total 0. Any other has a total of at least 1.
    _assign(b, rows, top, const(float(np.finfo(dtype.value).min) if is_safe else -math.inf, dtype))
    _assign(b, node.indices, top, op("max", top, source))
    _assign(b, node.indices, result, op("exp", source - top))
    _assign(b, rows, total, const(0, dtype))
    _assign(b, node.indices, total, total + result)
    _assign(b, node.indices, result, result / (op("max", total, 1) if is_safe else total))


@frozen
class NarrowSums(Pass):
    """Keep in float32 the sums that the array layer has widened of its own accord.

    It does so only because a running sum loses more than NumPy's pairwise one, and a sum by tiles
    is as good. Such a sum starts from a float32 constant, takes float32 terms, and is only read
    rounded to float32.
    """

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        nodes, sums = list(walk(sdfg.body)), dict[Node, Scalar]()
        for node in nodes:
            if isinstance(node, Block) and (value := _in_single(node)):
                sums[node] = value
        names = {memlets_written(node)[0].container for node in sums}
        names -= {*sdfg.arguments, *combined(sdfg.body).escapes}
        for node in nodes:
            names -= {each.container for each in memlets_written(node) if node not in sums}
            for value in [sums[node]] if node in sums else values_read(node):
                names -= fold(value, _unrounded)
        if session.options.strict or not names:
            return sdfg

        def rounded(part: Scalar) -> Scalar:
            source = part.args[0] if isinstance(part, Op) and part.name == "cast" else None
            if isinstance(source, Memlet) and source.container in names:
                return evolve(source, dtype=_SINGLE)
            return part

        def change(node: Node) -> Iterable[Node]:
            if isinstance(node, Block) and node.target.container in names:
                node = evolve(node, target=evolve(node.target, dtype=_SINGLE), value=sums[node])
            return [map_scalars(node, rounded)]

        narrowed = {name: evolve(sdfg.containers[name], dtype=_SINGLE) for name in names}
        body = rewrite(sdfg.body, change)
        return evolve(sdfg, body=body, containers={**sdfg.containers, **narrowed})


def _in_single(node: Block) -> Scalar | None:
    """The value in float32, if a statement starts such a sum or adds to it."""

    def widened(value: Scalar) -> Scalar | None:
        if isinstance(value, Op) and value.name == "cast" and value.dtype is _DOUBLE:
            return value.args[0] if value.args[0].dtype is _SINGLE else None
        return None

    value = node.value
    if isinstance(first := widened(value), Const):
        return first
    if isinstance(value, Op) and value.name == "add" and value.args[0] == node.target:
        if term := widened(value.args[1]):
            return evolve(node.target, dtype=_SINGLE) + term
    return None


def _unrounded(part: Scalar, args: list[set[str]]) -> set[str]:
    """The float64 containers that an expression reads without rounding them at once."""
    if isinstance(part, Op) and part.name == "cast" and part.dtype is _SINGLE:
        if isinstance(part.args[0], Memlet):
            return set()
    own = {part.container} if isinstance(part, Memlet) and part.dtype is _DOUBLE else set()
    return own.union(*args)
