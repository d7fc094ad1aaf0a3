"""Putting back the guards of a submitted nest.

Its sender has dropped the guards that it could prove, or says so. Here nothing is believed: each
access is proved again or gets a guard, and each map becomes a loop again.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import ExitStack

from attrs import evolve

from docc.analysis.facts import entry_conditions, range_conditions
from docc.builder import SDFGBuilder
from docc.ir import (
    SDFG,
    Allocate,
    ArrayResult,
    Bind,
    Body,
    Container,
    DType,
    For,
    Guard,
    If,
    Library,
    Memlet,
    Node,
    Return,
    View,
    While,
    symbolic,
)
from docc.ir.scalars import memlets
from docc.ir.traversal import memlets_written, values_read
from docc.symbolic import FALSE, ZERO, Cond, Expr, all_of, any_of, maximum, minimum, select, total
from docc_sdk.cgen.ownership import footprint

_MESSAGE = "the nest reaches outside an array"


def guarded(sdfg: SDFG) -> SDFG:
    guards = _Guards(sdfg)
    return guards.builder.finish(guards.body(sdfg.body))


class _Guards:
    def __init__(self, sdfg: SDFG) -> None:
        self.builder = SDFGBuilder.extending(sdfg)
        self._containers = sdfg.containers
        #: For each handle, the scalars that say how far its memory reaches to each side.
        self._rooms: dict[str, tuple[Memlet, Memlet]] = {}

    def body(self, body: Body, *known: Cond) -> Body:
        with self.builder.scope(*known) as scope:
            for node in body:
                self.builder.location = node.location
                self._node(node)
        return tuple(scope.nodes)

    def _node(self, node: Node) -> None:
        b = self.builder
        match node:
            case For():
                inner = self.body(node.body, *entry_conditions(node))
                node = For(node.variable, node.start, node.stop, inner, location=node.location)
            case While():
                node = evolve(node, body=self.body(node.body))
            case If():
                then = self.body(node.then, node.condition)
                node = evolve(node, then=then, otherwise=self.body(node.otherwise, ~node.condition))
            case Guard():
                b.learn(node.condition)
            case Allocate():
                self._allocate(self._containers[node.container])
            case View():
                view = self._containers[node.container]
                self._window(node.base, node.offset, view.shape, view.strides)
            case Bind():
                for cell, end in zip(
                    self._rooms[node.handle], self._room(node.source), strict=True
                ):
                    b.assign(cell, symbolic(end - node.offset))
            case Library():
                self._library(node)
            case _:
                self._accesses(node)
        b.append(node)

    def _allocate(self, container: Container) -> None:
        self._require(all_of(extent >= 0 for extent in container.shape))
        if container.kind == "handle":
            low, high = (self.builder.temporary("room", DType.INT64)[()] for _ in range(2))
            self._rooms[container.name] = low, high
            self.builder.assign(low, 0)
            self.builder.assign(high, 0)

    def _accesses(self, node: Node) -> None:
        read = [each for value in values_read(node) for each in memlets(value)]
        for memlet in (*read, *memlets_written(node)):
            self._require(self._inside(memlet))
        for result in node.results if isinstance(node, Return) else ():
            if isinstance(result, ArrayResult):
                self._window(result.container, result.offset, result.shape, result.strides)

    def _library(self, node: Library) -> None:
        """A product clears its output even if it has nothing to add, with that index at 0."""
        depth = node.indices[-1][0]
        for output in node.outputs:
            if any(depth in each.symbols for each in output.subscripts):
                self._require(FALSE)
        for memlet in (*node.inputs, *node.outputs):
            used = set[str]().union(*(each.symbols for each in memlet.subscripts))
            self._for_all([each for each in node.indices if each[0] in used], self._inside(memlet))

    def _for_all(self, indices: Sequence[tuple[str, Expr]], condition: Cond) -> None:
        ranges = (c for name, stop in indices for c in range_conditions(name, ZERO, stop))
        if not self.builder.facts.given(*ranges).proves(condition):
            with ExitStack() as loops:
                own = {n: loops.enter_context(self.builder.loop(n, 0, stop)) for n, stop in indices}
                self._require(condition.subs(own))

    def _window(
        self, base: str, offset: Expr, shape: Sequence[Expr], strides: Sequence[Expr]
    ) -> None:
        self._require(all_of(extent >= 0 for extent in shape))
        low, high = self._room(base)
        reaches = [(n - 1) * stride for n, stride in zip(shape, strides, strict=True)]
        first = offset + total(minimum(each, 0) for each in reaches)
        last = offset + total(maximum(each, 0) for each in reaches)
        self._require(any_of(extent <= 0 for extent in shape) | ((first >= low) & (last < high)))

    def _room(self, name: str) -> Iterable[Expr]:
        """From which element up to which the memory of an array or handle reaches."""
        if name in self._rooms:
            return [self.builder.define("end", cell) for cell in self._rooms[name]]
        array = self._containers[name]
        before, count = footprint(array)
        is_empty = any_of(extent <= 0 for extent in array.shape)
        return -before, select(is_empty, ZERO, count) - before

    def _inside(self, memlet: Memlet) -> Cond:
        pairs = zip(memlet.subscripts, self._containers[memlet.container].shape, strict=True)
        return all_of((index >= 0) & (index < extent) for index, extent in pairs)

    def _require(self, condition: Cond) -> None:
        for part in self.builder.facts.simplify(condition).conjuncts:
            self.builder.guard(part, "IndexError", _MESSAGE)
