"""A summary of what a node touches, by name."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import attrgetter

from attrs import field, frozen

from docc.analysis.memo import per_node
from docc.ir import (
    ArrayResult,
    Bind,
    Block,
    Break,
    Call,
    Container,
    Continue,
    For,
    Guard,
    Library,
    Memlet,
    Node,
    Return,
    Symbolic,
    View,
    While,
)
from docc.ir.scalars import leaves
from docc.ir.traversal import bodies, declared, map_symbolic, memlets_written, values_read
from docc.symbolic import Cond, Expr

_LOOPING = (For, While, Library, Call)
_SETS = attrgetter("reads", "writes", "symbols", "declares", "escapes", "jumps", "kinds")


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
    containers: frozenset[str] = field(init=False, eq=False, repr=False)

    @containers.default
    def _all_containers(self) -> frozenset[str]:
        return self.reads | self.writes | self.escapes

    @property
    def has_loops(self) -> bool:
        return any(issubclass(kind, _LOOPING) for kind in self.kinds)

    @property
    def may_raise(self) -> bool:
        return Guard in self.kinds or Call in self.kinds


_NOTHING = Effects(*[frozenset()] * 7)


@per_node
def effects(node: Node) -> Effects:
    operands = [leaf for value in values_read(node) for leaf in leaves(value)]
    reads = {leaf.container for leaf in operands if isinstance(leaf, Memlet)}
    writes = {memlet.container for memlet in memlets_written(node)}
    declares = {name} if (name := declared(node)) else set()
    symbols: set[str] = set()
    escapes: set[str] = set()

    def note(value: Expr | Cond) -> Expr | Cond:
        symbols.update(value.symbols)
        return value

    if isinstance(node, Block):  # By far the most common, so it takes no second walk.
        for leaf in (*operands, node.target):
            if isinstance(leaf, Memlet):
                symbols.update(*[index.symbols for index in leaf.subscripts])
            elif isinstance(leaf, Symbolic):
                note(leaf.value)
    else:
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
    parts = list(map(effects, body))
    if len(parts) < 2:
        return parts[0] if parts else _NOTHING
    return Effects(*(first.union(*rest) for first, *rest in zip(*map(_SETS, parts), strict=True)))


def names_used(summary: Effects, containers: Mapping[str, Container]) -> frozenset[str]:
    """Every container and symbol that must be in scope, those in shapes and strides too."""
    used = (
        containers[name] for name in summary.containers | summary.declares if name in containers
    )
    layouts = [value.symbols for each in used for value in each.shape + each.strides]
    return summary.containers.union(summary.symbols, *layouts)


def share_memory(
    first: Iterable[str], second: Iterable[str], containers: Mapping[str, Container]
) -> bool:
    """Whether one of the first containers may overlap one of the second."""
    ours, theirs = frozenset(first), frozenset(second)

    def lists(names: frozenset[str], others: frozenset[str]) -> bool:
        return not all(containers[name].overlaps.isdisjoint(others) for name in names)

    return bool(ours and theirs) and (
        not ours.isdisjoint(theirs) or lists(ours, theirs) or lists(theirs, ours)
    )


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
