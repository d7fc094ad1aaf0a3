"""Scalars move to where they are used: into the one statement that reads them, or into a loop."""

from __future__ import annotations

from collections.abc import Mapping

from attrs import evolve

from docc.analysis import combined, effects
from docc.analysis.effects import names_used, share_memory
from docc.ir import (
    SDFG,
    Allocate,
    Bind,
    Block,
    Body,
    Container,
    Define,
    DType,
    For,
    Map,
    Memlet,
    Node,
    Scalar,
    While,
    cast,
    symbolic,
)
from docc.ir.scalars import leaves, transform
from docc.ir.traversal import bodies, with_bodies
from docc.symbolic import symbol, unequal

#: A value with more operands keeps its name, so that a long chain makes no huge statement.
_MOST_OPERANDS = 200


def localize(sdfg: SDFG) -> SDFG:
    return evolve(sdfg, body=_body(sdfg.body, sdfg.containers))


def _body(body: Body, containers: Mapping[str, Container]) -> Body:
    nodes: list[Node | None] = list(body)
    users: dict[str, list[int]] = {}
    for position, node in enumerate(body):
        if not isinstance(node, Allocate) or containers[node.container].shape:
            for name in names_used(effects(node), containers):
                users.setdefault(name, []).append(position)
    for position, node in enumerate(body):
        if isinstance(node, Allocate) and containers[node.container].kind == "scalar":
            places = users.get(node.container, [])
            if len(places) == 1 and (sunk := _sunk(node, nodes[places[0]])):
                nodes[position], nodes[places[0]] = None, sunk
    own_names = {node.container for node in body if isinstance(node, Allocate)}
    for position in range(len(body)):
        source = nodes[position]
        if isinstance(source, Block) and not source.target.subscripts:
            name = source.target.container
            places = users[name]
            if len(places) != 2 or places[0] != position or name not in own_names:
                continue
            if containers[name].kind != "scalar" or name in effects(source).reads:
                continue
            forms: dict[Scalar, Scalar] = {source.target: source.value}
        elif isinstance(source, Define) and len(places := users.get(source.symbol, [])) == 1:
            name, own = source.symbol, symbol(source.symbol)
            forms = {
                symbolic(own): cast(source.value, DType.INT64),
                symbolic(unequal(own, 0)): cast(source.value, DType.BOOL),
            }
        else:
            continue
        if _forwarded(nodes, position, places[-1], name, forms, containers):
            for moved in names_used(effects(source), containers) - {name}:
                users[moved] = sorted({*users[moved], places[-1]} - {position})
    return tuple(
        with_bodies(node, [_body(inner, containers) for inner in bodies(node)])
        for node in nodes
        if node is not None
    )


def _forwarded(
    nodes: list[Node | None],
    source: int,
    sink: int,
    name: str,
    forms: Mapping[Scalar, Scalar],
    containers: Mapping[str, Container],
) -> bool:
    """Put a value into the one statement that reads it, if nothing between changes it."""
    reader = nodes[sink]
    if not isinstance(reader, Block | Define):
        return False
    operands = leaves(next(iter(forms.values())))
    if len(operands) > _MOST_OPERANDS:
        return False
    read = [each.container for each in operands if isinstance(each, Memlet)]
    between = combined(node for node in nodes[source + 1 : sink] if node is not None)
    if share_memory(read, between.writes, containers) or Bind in between.kinds:
        return False

    def leaf(part: Scalar) -> Scalar:
        return (
            forms.get(part, part) if isinstance(part, Memlet) or not hasattr(part, "args") else part
        )

    new = evolve(reader, value=transform(reader.value, leaf))
    if name in effects(new).containers | effects(new).symbols:
        return False
    nodes[source], nodes[sink] = None, new
    return True


def _sunk(declaration: Allocate, user: Node | None) -> Node | None:
    """A branch or loop that declares a scalar itself, if no iteration reads another's value."""
    name = declaration.container
    if user is None or isinstance(user, Map):
        return None
    using = [k for k, body in enumerate(bodies(user)) if name in combined(body).containers]
    if len(using) != 1:
        return None
    body = bodies(user)[using[0]]
    first = next(node for node in body if name in effects(node).containers)
    is_set_first = isinstance(first, Block) and name not in effects(first).reads
    if isinstance(user, For | While) and not is_set_first:
        return None
    new = [(declaration, *body) if k == using[0] else own for k, own in enumerate(bodies(user))]
    return with_bodies(user, new)
