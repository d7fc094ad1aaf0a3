"""Removal of what nothing reads."""

from __future__ import annotations

from collections import defaultdict

from attrs import evolve

from docc.analysis import combined, effects
from docc.analysis.effects import names_used
from docc.builder import used_containers
from docc.ir import SDFG, Allocate, Bind, Block, Body, For, If, Library, Node, While
from docc.ir.nodes import Map
from docc.ir.traversal import bodies, declared, walk, with_bodies

_PURE = ("matmul", "contraction", "softmax")


def remove_dead(sdfg: SDFG) -> SDFG:
    while True:
        body = _swept(sdfg.body, _unread(sdfg), sdfg)
        if body == sdfg.body:
            return used_containers(sdfg)
        sdfg = evolve(sdfg, body=body)


def _unread(sdfg: SDFG) -> set[str]:
    """The allocations on whose contents nothing depends that can be seen from outside."""
    allocated = {node.container for node in walk(sdfg.body) if isinstance(node, Allocate)}
    #: What each name is made from. None stands for what can be seen.
    sources: defaultdict[str | None, set[str]] = defaultdict(set)

    def note(body: Body, deciding: frozenset[str]) -> None:
        for node in body:
            if isinstance(node, For):
                note(node.body, deciding | node.start.symbols | node.stop.symbols)
            elif isinstance(node, If):
                note(node.then + node.otherwise, deciding | node.condition.symbols)
            elif isinstance(node, While):
                sources[None] |= deciding
                note(node.body, deciding)
            else:
                own, name = effects(node), declared(node)
                used = names_used(own, sdfg.containers) - ((own.writes & allocated) - own.reads)
                is_private = _is_pure(node) and own.writes <= allocated
                for made in own.writes if is_private else [name]:
                    sources[made] |= used | deciding

    note(sdfg.body, frozenset())
    needed, pending = set[str](), [sources[None]]
    while pending:
        new = pending.pop() - needed
        needed |= new
        pending += (sources[name] for name in new)
    return allocated - needed


def _is_pure(node: Node) -> bool:
    """Whether a node does nothing but write. A library may raise, unless it is known not to."""
    return isinstance(node, Block | Bind) or (isinstance(node, Library) and node.kind in _PURE)


def _swept(body: Body, unread: set[str], sdfg: SDFG) -> Body:
    kept: list[Node] = []
    used: set[str] = set()
    for old in reversed(body):
        node = with_bodies(old, [_swept(inner, unread, sdfg) for inner in bodies(old)])
        if isinstance(node, Map):
            written = combined(node.body).writes
            node = evolve(
                node, reductions=tuple(r for r in node.reductions if r.container in written)
            )
        name = declared(node)
        if name and name not in used:
            continue
        if isinstance(node, For | If) and not any(bodies(node)):
            continue
        if _is_pure(node) and effects(node).writes <= unread:
            continue
        kept.append(node)
        used |= names_used(effects(node), sdfg.containers)
    return tuple(reversed(kept))
