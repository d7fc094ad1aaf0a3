"""Whose memory each array of an SDFG is, and what keeps that memory alive."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from docc.analysis import combined, effects
from docc.ir import SDFG, ArrayResult, Bind, Body, Call, Container, Return, View
from docc.ir.sdfg import may_overlap
from docc.ir.traversal import bodies, memlets_written, walk
from docc.symbolic import ONE, ZERO, Expr, maximum, minimum, total


def is_dense(array: Container) -> bool:
    """Whether the elements fill their memory without gaps, in some order of the axes."""
    axes = [pair for pair in zip(array.strides, array.shape, strict=True) if pair[1] is not ONE]
    step = ONE
    while axes:
        axis = next((pair for pair in axes if pair[0] is step), None)
        if axis is None:
            return False
        axes.remove(axis)
        step *= axis[1]
    return True


def footprint(array: Container) -> tuple[Expr, Expr]:
    """How many elements of an array's memory lie before its first, and how many there are."""
    if is_dense(array):
        return ZERO, array.size
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
    before = -total(minimum(reach, 0) for reach in reaches)
    return before, before + total(maximum(reach, 0) for reach in reaches) + 1


class Ownership:
    def __init__(self, sdfg: SDFG, containers: Mapping[str, Container]) -> None:
        self._containers = containers
        self._bases: dict[str, str] = {}
        self._sources: dict[str, set[str]] = {}
        #: Views that need a reference of their own, because their handle moves on while they live.
        self.retaining: set[str] = set()
        self._scan(sdfg.body)
        nodes = list(walk(sdfg.body))
        results = (item for node in nodes if isinstance(node, Return) for item in node.results)
        targets = {memlet.container for node in nodes for memlet in memlets_written(node)}
        targets.update(name for node in nodes if isinstance(node, Call) for name in node.written)
        spared = {name for name, item in containers.items() if item.readonly} - targets
        #: All that may be written, through views and handles too.
        self.written = self.origins(targets) - spared
        #: All that a handle or a result may point into.
        self.escaping = self.origins(
            [node.source for node in nodes if isinstance(node, Bind)]
            + [item.container for item in results if isinstance(item, ArrayResult)]
        )

    def holder(self, name: str) -> str:
        """The argument, allocation, handle or retaining view that keeps an array's memory."""
        while name in self._bases and name not in self.retaining:
            name = self._bases[name]
        return name

    def idle_handles(self, body: Body) -> dict[int, list[str]]:
        """By a node's index, the handles that nothing uses from its end until their next `Bind`."""
        found: dict[int, list[str]] = {}
        last_use: dict[str, int] = {}
        last_jump = -1
        for index, node in enumerate(body) if any(isinstance(n, Bind) for n in body) else ():
            if isinstance(node, Bind) and self.holder(node.source) != node.handle:
                since = max(last_use.get(node.handle, -1), last_jump)
                if 0 <= since < index - 1:
                    found.setdefault(since, []).append(node.handle)
            inside = effects(node)
            last_use.update((self.holder(n), index) for n in inside.containers | inside.declares)
            last_jump = index if inside.jumps else last_jump
        return found

    def parameters(self, body: Body) -> tuple[frozenset[str], frozenset[str]]:
        """Of the arrays that a body without `Bind` takes from outside: written, and `restrict`."""
        inside = combined(body)
        families: dict[str, list[str]] = {}
        for name in inside.containers:
            outer = name
            while outer in inside.declares and outer in self._bases:
                outer = self._bases[outer]
            if outer not in inside.declares and self._containers[name].kind != "scalar":
                families.setdefault(outer, []).append(name)
        written = frozenset(
            k for k, names in families.items() if not inside.writes.isdisjoint(names)
        )

        def conflict(first: str, second: str) -> bool:
            pairs = ((a, b) for a in families[first] for b in families[second])
            return self.holder(first) == self.holder(second) or any(
                may_overlap(self._containers, a, b) for a, b in pairs
            )

        shared = ((a, b) for a in written for b in families if a != b and conflict(a, b))
        return written, frozenset(families).difference(*shared)

    def _scan(self, body: Body) -> None:
        written_later: set[str] = set()
        for node in reversed(body):
            if isinstance(node, View):
                self._bases[node.container] = node.base
                self._sources.setdefault(node.container, set()).add(node.base)
                if self._containers[node.base].kind == "handle" and node.base in written_later:
                    self.retaining.add(node.container)
            elif isinstance(node, Bind):
                self._sources.setdefault(node.handle, set()).add(node.source)
            for inner in bodies(node):
                self._scan(inner)
            written_later |= effects(node).writes

    def origins(self, names: Iterable[str]) -> frozenset[str]:
        """Some arrays and handles, with all that they may point into."""
        found = set(names)
        pending = list(found)
        while pending:
            new = self._sources.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return frozenset(found)
