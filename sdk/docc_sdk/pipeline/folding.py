"""What is known flows forward: constants, equal symbols, and conditions that are decided."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from attrs import define, evolve, field

from docc.analysis import Facts, combined, effects
from docc.analysis.effects import share_memory
from docc.ir import (
    SDFG,
    Allocate,
    Block,
    Body,
    Break,
    Const,
    Container,
    Continue,
    Define,
    For,
    Guard,
    If,
    Memlet,
    Node,
    Return,
    Scalar,
    Symbolic,
    View,
    While,
)
from docc.ir.scalars import transform
from docc.ir.traversal import map_scalars, map_symbolic, with_bodies
from docc.symbolic import FALSE, TRUE, Cond, Expr, equal, select, symbol
from docc_sdk.pipeline.algebra import as_symbolic, simplified

S = TypeVar("S", Expr, Cond)

#: A symbol whose value takes more characters than this keeps its name.
_LONGEST_INLINE = 40
#: How many definitions back an equal one is found. Each write is compared with all of them.
_MOST_DEFINED = 64


@define
class _Known:
    facts: Facts
    symbols: dict[str, Expr] = field(factory=dict)
    #: The scalars that hold a constant or a symbolic value.
    cells: dict[str, Scalar] = field(factory=dict)
    #: The values that symbols hold, and that reading memory again would give.
    defined: dict[Scalar, Define] = field(factory=dict)

    def within(self, facts: Facts) -> _Known:
        return _Known(facts, dict(self.symbols), dict(self.cells), dict(self.defined))

    def simplify(self, value: S) -> S:
        return self.facts.simplify(value.subs(self.symbols))


def fold(sdfg: SDFG, strict: bool) -> SDFG:
    folder = _Folder(dict(sdfg.containers), strict)
    body = folder.body(sdfg.body, _Known(Facts.on_entry(sdfg)))
    return evolve(sdfg, body=body, containers=folder.containers)


@define
class _Folder:
    containers: dict[str, Container]
    strict: bool

    def body(self, body: Body, known: _Known) -> Body:
        result: list[Node] = []
        for node in body:
            result += self._node(node, known)
            if ends(result):
                break
        return tuple(result)

    def _node(self, node: Node, known: _Known) -> Iterable[Node]:
        if isinstance(node, If):
            return self._branch(node, known)
        if isinstance(node, For):
            return self._loop(node, known)
        if isinstance(node, While):
            self._forget(known, effects(node).writes)
            return [with_bodies(node, [_falling(self.body(node.body, known.within(known.facts)))])]
        if isinstance(node, Allocate | View):
            old = self.containers[node.container]
            self.containers[old.name] = map_symbolic(old, known.simplify)
        node = map_symbolic(node, known.simplify)
        if isinstance(node, Block | Define):
            if (value := self._value(node.value, known)) is not node.value:
                node = evolve(node, value=value)
        elif isinstance(node, Return):
            node = map_scalars(node, lambda part: self._leaf(part, known))
        if isinstance(node, Define):
            return self._definition(node, known)
        if isinstance(node, Guard):
            known.facts = known.facts.after(node)
            return [] if node.condition is TRUE else [node]
        if isinstance(node, Block) and node.value == node.target:
            return []
        self._forget(known, effects(node).writes)
        if isinstance(node, Block) and isinstance(node.value, Const | Symbolic):
            if self.containers[node.target.container].kind == "scalar":
                known.cells[node.target.container] = node.value
        return [node]

    def _value(self, value: Scalar, known: _Known) -> Scalar:
        return transform(value, lambda part: self._leaf(part, known))

    def _leaf(self, part: Scalar, known: _Known) -> Scalar:
        if isinstance(part, Memlet):
            return known.cells.get(part.container, part)
        return simplified(part, self.strict)

    def _definition(self, node: Define, known: _Known) -> list[Node]:
        value = as_symbolic(node.value)
        if value is not None and len(str(value)) <= _LONGEST_INLINE:
            known.symbols[node.symbol] = value if isinstance(value, Expr) else select(value, 1, 0)
        elif node.value in known.defined:
            known.symbols[node.symbol] = symbol(known.defined[node.value].symbol)
        else:
            known.defined[node.value] = node
            if len(known.defined) > _MOST_DEFINED:
                del known.defined[next(iter(known.defined))]
            return [node]
        return []

    def _forget(self, known: _Known, written: frozenset[str]) -> None:
        if written:
            for name in written & known.cells.keys():
                del known.cells[name]
            for value, node in list(known.defined.items()):
                if share_memory(effects(node).reads, written, self.containers):
                    del known.defined[value]

    def _branch(self, node: If, known: _Known) -> Iterable[Node]:
        condition = known.simplify(node.condition)
        if condition is TRUE or condition is FALSE:
            return self.body(node.then if condition is TRUE else node.otherwise, known)
        then = self.body(node.then, known.within(known.facts.given(condition)))
        otherwise = self.body(node.otherwise, known.within(known.facts.given(~condition)))
        self._forget(known, effects(node).writes)
        if not then:
            condition, then, otherwise = ~condition, otherwise, then
        if ends(then):
            known.facts = known.facts.given(~condition)
        if len(then) == 1 and isinstance(then[0], Guard) and not otherwise:
            return [evolve(then[0], condition=~condition | then[0].condition)]
        if condition is not node.condition:
            node = evolve(node, condition=condition)
        return [with_bodies(node, [then, otherwise])] if then else []

    def _loop(self, node: For, known: _Known) -> Iterable[Node]:
        node = map_symbolic(node, known.simplify)
        count = node.stop - node.start
        has_bounds = any(atom.kind != "symbol" for atom in count.atoms()) or count.is_constant
        if has_bounds and known.facts.proves(count <= 1):
            if combined(node.body).jumps.isdisjoint((Break, Continue)):
                known.symbols[node.variable] = node.start
                return self._branch(If(count > 0, node.body, location=node.location), known)
        self._forget(known, effects(node).writes)
        body = _falling(self.body(node.body, known.within(known.facts.inside(node))))
        return [with_bodies(node, [body])] if body else []


def ends(body: list[Node] | Body) -> bool:
    """Whether control never gets past the last node."""
    last = body[-1] if body else None
    if isinstance(last, If):
        return ends(last.then) and ends(last.otherwise)
    is_failure = isinstance(last, Guard) and last.condition is FALSE
    return is_failure or isinstance(last, Break | Continue | Return)


def _falling(body: Body) -> Body:
    """The body of a loop, with branches in place of `continue` where that copies nothing."""
    for position, node in enumerate(body):
        if isinstance(node, Continue):
            return body[:position]
        if isinstance(node, If) and Continue in effects(node).jumps:
            rest = body[position + 1 :]
            if rest and not (ends(node.then) or ends(node.otherwise)):
                return body
            then, otherwise = (
                _falling(side if ends(side) else side + rest)
                for side in (node.then, node.otherwise)
            )
            return (*body[:position], evolve(node, then=then, otherwise=otherwise))
    return body


def unify_symbols(sdfg: SDFG) -> SDFG:
    """Use one symbol for all that are assumed equal, so that equal sizes look the same."""
    values: dict[str, Expr] = {}
    for assumption in sdfg.assumptions:
        difference = assumption.expr.subs(values)
        if assumption.kind != "eq" or any(
            len(m) > 1 or m[0].kind != "symbol" for m, _ in difference.terms
        ):
            continue
        for name in sorted(difference.symbols, key=sdfg.symbols.index, reverse=True):
            scale = difference.coefficient(name)
            if scale and abs(scale.constant) == 1:
                value = symbol(name) - difference * scale.constant
                values = {key: old.subs({name: value}) for key, old in values.items()}
                values[name] = value
                break
    if not values:
        return sdfg
    folder = _Folder(dict(sdfg.containers), strict=True)
    renamed = tuple(c.subs(values) for c in Facts.on_entry(sdfg).conditions)
    body = folder.body(sdfg.body, _Known(Facts(renamed), dict(values)))
    equalities = (equal(symbol(name), value) for name, value in values.items())
    assumptions = tuple(c for c in dict.fromkeys([*equalities, *renamed]) if c is not TRUE)
    return evolve(sdfg, body=body, containers=folder.containers, assumptions=assumptions)
