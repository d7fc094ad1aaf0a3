"""Dependences: pairs of accesses that may touch one element, at least one of them writing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar

from attrs import evolve, frozen

from docc.analysis.accesses import Access, accesses
from docc.analysis.effects import combined
from docc.analysis.facts import Facts, entry_conditions
from docc.ir import Allocate, Container, For, Node, View
from docc.ir.traversal import walk
from docc.symbolic import FALSE, Cond, Expr, equal, symbol

S = TypeVar("S", Expr, Cond)


@frozen
class Dependence:
    """`source` runs before `sink`."""

    source: Access
    sink: Access

    @property
    def kind(self) -> str:
        if not self.source.is_write:
            return "anti"
        return "output" if self.sink.is_write else "flow"

    @property
    def is_reduction(self) -> bool:
        return (
            self.source.reduction is not None
            and self.source.reduction == self.sink.reduction
            and self.source.container == self.sink.container
        )

    def __str__(self) -> str:
        first, then = ("written" if a.is_write else "read" for a in (self.source, self.sink))
        line = f" on line {self.source.location.line}" if self.source.location else ""
        how = "" if str(self.source) == str(self.sink) else f" as {self.sink}"
        return f"{self.source}, {first}{line}, may be {then}{how} by a later iteration"


def later(name: str) -> Expr:
    """The value that a symbol has at the sink of a dependence."""
    return symbol(name + "'")


def shared_accesses(
    body: Sequence[Node], containers: Mapping[str, Container], around: tuple[Cond, ...] = ()
) -> list[Access]:
    """The accesses of a body that can be seen from outside one run of it.

    Containers allocated inside are left out, with their views. Any other view declared inside may
    lie elsewhere on each run, so an access to it counts as one to any of its elements.
    """
    private: set[str] = set()
    moving: set[str] = set()
    if not combined(body).kinds.isdisjoint((Allocate, View)):
        for node in walk(body):
            if isinstance(node, Allocate):
                private.add(node.container)
            elif isinstance(node, View):
                owned = node.base in private and containers[node.base].kind == "array"
                (private if owned else moving).add(node.container)
    return [
        evolve(access, subscripts=None, reduction=None)
        if access.container in moving
        else access.under(around)
        for access in accesses(body)
        if access.container not in private
    ]


def conflicts(
    sources: Iterable[Access],
    sinks: Sequence[Access],
    varying: Iterable[str],
    order: Sequence[Cond],
    facts: Facts,
    containers: Mapping[str, Container],
) -> Iterator[Dependence]:
    """The dependences from sources to sinks under `order`.

    The `varying` symbols have one value at the source and another, `later(name)`, at the sink.
    """
    renamed = {name: later(name) for name in varying}
    index = _Sinks(sinks, renamed, order, containers)
    renamings: dict[tuple[Any, ...], list[Any]] = {}

    def at_sink(values: tuple[S, ...]) -> list[S]:
        if values not in renamings:
            renamings[values] = [value.subs(renamed) for value in values]
        return renamings[values]

    for source in sources:
        for sink in index.meeting(source):
            same: list[Cond] = []
            if source.container == sink.container and source.subscripts and sink.subscripts:
                pairs = zip(source.subscripts, at_sink(sink.subscripts), strict=True)
                same = [equal(a, b) for a, b in pairs]
            context = [*source.conditions, *at_sink(sink.conditions), *order]
            if not facts.allows(*context, *same):
                continue
            products = [c for c in same if any(len(monomial) > 1 for monomial, _ in c.expr.terms)]
            if not any(facts.given(*context).proves(~condition) for condition in products):
                yield Dependence(source, sink)


def carried(loop: For, facts: Facts, containers: Mapping[str, Container]) -> Iterator[Dependence]:
    """The dependences from one iteration of a loop to a later one, given the facts before it."""
    found = shared_accesses(loop.body, containers, entry_conditions(loop))
    varying = combined([loop]).declares
    order = [symbol(loop.variable) < later(loop.variable)]
    return conflicts(found, found, varying, order, facts, containers)


class _Sinks:
    """Accesses by array and subscript, so that a long body does not take a test for each pair."""

    def __init__(
        self,
        sinks: Sequence[Access],
        renamed: Mapping[str, Expr],
        order: Sequence[Cond],
        containers: Mapping[str, Container],
    ) -> None:
        self._sinks, self._renamed, self._order = sinks, renamed, tuple(order)
        self._containers = containers
        self._writes = {number for number, sink in enumerate(sinks) if sink.is_write}
        #: The numbers of the sinks in each container, and of those in others that list it.
        self._own: dict[str, list[int]] = {}
        self._aliased: dict[str, list[int]] = {}
        for number, sink in enumerate(sinks):
            self._own.setdefault(sink.container, []).append(number)
            for name in containers[sink.container].overlaps - {sink.container}:
                self._aliased.setdefault(name, []).append(number)
        self._axes: dict[tuple[str, int], _Axis] = {}

    def meeting(self, source: Access) -> list[Access]:
        """In order, those whose conflict with a source it takes a solver to rule out."""
        name = source.container
        found: Iterable[int] = self._own.get(name, ())
        if not source.is_write and self._writes.isdisjoint(found):
            found = ()
        if found and source.subscripts:
            sets = [self._axis(name, k).meeting(at) for k, at in enumerate(source.subscripts)]
            found = set.intersection(*sorted(sets, key=len))
        others = (self._own.get(other, ()) for other in self._containers[name].overlaps - {name})
        numbers = {*found, *self._aliased.get(name, ())}.union(*others)
        return [
            self._sinks[n] for n in sorted(numbers if source.is_write else numbers & self._writes)
        ]

    def _axis(self, name: str, axis: int) -> _Axis:
        if (name, axis) not in self._axes:
            own = ((number, self._sinks[number].subscripts) for number in self._own[name])
            places = {n: at[axis].subs(self._renamed) if at else None for n, at in own}
            self._axes[name, axis] = _Axis(places, self._order)
        return self._axes[name, axis]


class _Axis:
    """One subscript for each of some numbered accesses. None stands for any."""

    def __init__(self, places: Mapping[int, Expr | None], order: tuple[Cond, ...]) -> None:
        self._order = order
        self._anywhere = [number for number, at in places.items() if at is None]
        #: The numbers, by the subscript less its constant and then by that constant.
        self._groups: dict[Expr, dict[int, list[int]]] = {}
        for number, at in places.items():
            if at is not None:
                group = self._groups.setdefault(Expr(at.terms, 0), {})
                group.setdefault(at.constant, []).append(number)
        self._found: dict[Expr, set[int]] = {}

    def meeting(self, index: Expr) -> set[int]:
        """The numbers of those that may be equal to an index."""
        if index not in self._found:
            found = self._found[index] = set(self._anywhere)
            for moving, group in self._groups.items():
                gap = index - moving
                step = math.gcd(*(factor for _, factor in gap.terms))
                near = group.keys() & {gap.constant}
                if step:
                    near = {each for each in group if (gap.constant - each) % step == 0}
                for constant in near:
                    if not _contradicts(gap, constant, self._order):
                        found.update(group[constant])
        return self._found[index]


@lru_cache(maxsize=1 << 12)
def _contradicts(value: Expr, constant: int, order: tuple[Cond, ...]) -> bool:
    """Whether two are unequal in a way that needs no solver, such as ordered indices."""
    same = equal(value, constant)
    if same is FALSE:
        return True
    sides = (same.expr - 1, -same.expr - 1)
    return same.kind == "eq" and any(c.kind == "ge" and c.expr in sides for c in order)
