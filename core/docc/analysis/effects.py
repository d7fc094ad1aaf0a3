"""A summary of what a node touches, by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import lru_cache

from attrs import frozen

from docc.ir import (
    ArrayResult,
    Bind,
    Break,
    Call,
    Container,
    Continue,
    For,
    Guard,
    Library,
    Node,
    Return,
    View,
    While,
)
from docc.ir.scalars import memlets
from docc.ir.sdfg import may_overlap
from docc.ir.traversal import bodies, declared, map_symbolic, memlets_written, values_read
from docc.symbolic import Cond, Expr


@frozen
class Effects:
    """What a node and those inside it do. The sets include names that are declared inside."""

    reads: frozenset[str]
    writes: frozenset[str]
    #: Symbols used by the nodes. Those in the shapes of containers are not listed.
    symbols: frozenset[str]
    #: Containers, symbols and loop variables that are declared.
    declares: frozenset[str]
    #: Arrays whose address is taken: viewed, bound to a handle, passed or returned.
    escapes: frozenset[str]
    #: Those of Break, Continue and Return that leave the node.
    jumps: frozenset[type[Node]]
    #: The types of all the nodes.
    kinds: frozenset[type[Node]]

    @property
    def containers(self) -> frozenset[str]:
        return self.reads | self.writes | self.escapes

    @property
    def has_loops(self) -> bool:
        return any(issubclass(kind, For | While | Library | Call) for kind in self.kinds)

    @property
    def may_raise(self) -> bool:
        return Guard in self.kinds or Call in self.kinds


@lru_cache(maxsize=1 << 15)
def effects(node: Node) -> Effects:
    reads = {memlet.container for value in values_read(node) for memlet in memlets(value)}
    writes = {memlet.container for memlet in memlets_written(node)}
    declares = {name} if (name := declared(node)) else set()
    symbols: set[str] = set()
    escapes: set[str] = set()

    def note(value: Expr | Cond) -> Expr | Cond:
        symbols.update(value.symbols)
        return value

    map_symbolic(node, note)
    if isinstance(node, For):
        declares.add(node.variable)
    elif isinstance(node, Library):
        declares.update(index for index, _ in node.indices)
    elif isinstance(node, View):
        escapes.add(node.base)
    elif isinstance(node, Bind):
        escapes.add(node.source)
        writes.add(node.handle)
    elif isinstance(node, Call):
        escapes.update(node.arrays)
        writes.update(node.written)
    elif isinstance(node, Return):
        escapes.update(item.container for item in node.results if isinstance(item, ArrayResult))
    inner = combined(child for body in bodies(node) for child in body)
    jumps = inner.jumps - {Break, Continue} if isinstance(node, For | While) else inner.jumps
    return Effects(
        inner.reads | reads | escapes,
        inner.writes | writes,
        inner.symbols | symbols,
        inner.declares | declares,
        inner.escapes | escapes,
        frozenset([type(node)]) if isinstance(node, Break | Continue | Return) else jumps,
        inner.kinds | {type(node)},
    )


def combined(body: Iterable[Node]) -> Effects:
    parts = [effects(node) for node in body]
    if len(parts) == 1:
        return parts[0]
    names, types = frozenset[str](), frozenset[type[Node]]()
    return Effects(
        names.union(*(part.reads for part in parts)),
        names.union(*(part.writes for part in parts)),
        names.union(*(part.symbols for part in parts)),
        names.union(*(part.declares for part in parts)),
        names.union(*(part.escapes for part in parts)),
        types.union(*(part.jumps for part in parts)),
        types.union(*(part.kinds for part in parts)),
    )


def names_used(summary: Effects, containers: Mapping[str, Container]) -> frozenset[str]:
    """Every container and symbol that must be in scope, those in shapes and strides too."""
    names = summary.containers | summary.symbols
    for name in summary.containers | summary.declares:
        if name in containers:
            layout = containers[name].shape + containers[name].strides
            names = names.union(*(value.symbols for value in layout))
    return names


def share_memory(
    first: Iterable[str], second: Iterable[str], containers: Mapping[str, Container]
) -> bool:
    others = list(second)
    return any(may_overlap(containers, a, b) for a in first for b in others)


def commute(first: Effects, second: Effects, containers: Mapping[str, Container]) -> bool:
    """Whether the second of two neighbours may run first.

    A guard stays before all that follows it, which may rely on it. It may move up past anything
    but another guard, because the writes made before an error are unspecified.
    """
    return not (
        first.jumps
        or second.jumps
        or first.may_raise
        or not first.declares.isdisjoint(names_used(second, containers))
        or share_memory(first.writes, second.containers, containers)
        or share_memory(first.reads, second.writes, containers)
    )
