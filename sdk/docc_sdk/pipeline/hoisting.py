"""Scalars, symbols and guards that are the same in every iteration leave their loop."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from attrs import evolve

from docc.analysis import Facts, combined, effects
from docc.analysis.effects import share_memory
from docc.ir import SDFG, Allocate, Block, Body, Container, Define, For, Guard, Map, Node
from docc.ir.scalars import memlets
from docc.ir.traversal import bodies, walk, with_bodies
from docc_sdk.transforms.editing import error_class, in_bounds


def hoist(sdfg: SDFG) -> SDFG:
    return evolve(sdfg, body=_body(sdfg.body, Facts.on_entry(sdfg), sdfg.containers))


def _body(body: Body, facts: Facts, containers: Mapping[str, Container]) -> Body:
    result: list[Node] = []
    for node in body:
        inner = (_body(b, facts.inside(node, k), containers) for k, b in enumerate(bodies(node)))
        new = with_bodies(node, inner)
        result += _from_loop(new, facts, containers) if isinstance(new, For) else [new]
        facts = facts.after(node)
    return tuple(result)


def _from_loop(loop: For, facts: Facts, containers: Mapping[str, Container]) -> list[Node]:
    if isinstance(loop, Map) or not any(
        isinstance(n, Allocate | Define | Guard) for n in loop.body
    ):
        return [loop]
    varying = set(effects(loop).declares)
    written = set(effects(loop).writes)
    writers = Counter(n for node in loop.body for n in effects(node).writes)
    declarations = {node.container: node for node in loop.body if isinstance(node, Allocate)}
    before: list[Node] = []
    kept: list[Node] = []

    def is_fixed(node: Block | Define) -> bool:
        read = memlets(node.value)
        names = [memlet.container for memlet in read]
        return (
            varying.isdisjoint([*effects(node).symbols, *names])
            and not share_memory(names, written, containers)
            and all(in_bounds(memlet, facts, containers) for memlet in read if memlet.subscripts)
        )

    for node in loop.body:
        if isinstance(node, Define) and is_fixed(node):
            varying.discard(node.symbol)
            before.append(node)
        elif (
            isinstance(node, Block)
            and (name := node.target.container) in declarations
            and containers[name].kind == "scalar"
            and writers[name] == 1
            and is_fixed(node)
        ):
            before += [declarations[name], node]
            varying.discard(name)
            written.discard(name)
        elif (
            isinstance(node, Guard)
            and varying.isdisjoint(effects(node).symbols)
            and _is_first(node, kept)
        ):
            before.append(evolve(node, condition=node.condition | (loop.start >= loop.stop)))
        else:
            kept.append(node)
    gone = set(map(id, before))
    body = tuple(node for node in kept if id(node) not in gone)
    return [*before, evolve(loop, body=body)] if before else [loop]


def _is_first(guard: Guard, earlier: list[Node]) -> bool:
    """Whether the first iteration gets to a guard, or else raises the same error."""
    others = (node for node in walk(earlier) if isinstance(node, Guard))
    return not combined(earlier).jumps and set(map(error_class, others)) <= {error_class(guard)}
