"""Removal of what nothing reads."""

from __future__ import annotations

from attrs import evolve

from docc.analysis import combined, effects
from docc.analysis.effects import names_used
from docc.builder import used_containers
from docc.ir import SDFG, Allocate, Bind, Block, Body, For, If, Library, Node
from docc.ir.nodes import Map
from docc.ir.traversal import bodies, declared, walk, with_bodies

_PURE = ("matmul", "contraction", "softmax")


def remove_dead(sdfg: SDFG) -> SDFG:
    while True:
        allocated, read = set[str](), set[str]()
        for node in walk(sdfg.body):
            if isinstance(node, Allocate):
                allocated.add(node.container)
            elif not bodies(node):
                read |= effects(node).reads - (effects(node).writes if _is_pure(node) else set())
        body = _swept(sdfg.body, allocated - read, sdfg)
        if body == sdfg.body:
            return used_containers(sdfg)
        sdfg = evolve(sdfg, body=body)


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
