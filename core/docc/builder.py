"""Building an SDFG statement by statement."""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Self

from attrs import define, evolve, field

from docc import limits
from docc.analysis.effects import combined
from docc.analysis.facts import Facts, range_conditions
from docc.errors import Location
from docc.ir import (
    SDFG,
    Allocate,
    ArrayResult,
    Block,
    Body,
    Constant,
    Container,
    Define,
    DType,
    For,
    Guard,
    If,
    Memlet,
    Node,
    Return,
    Scalar,
    ScalarResult,
    While,
    const,
    dense_strides,
)
from docc.ir.scalars import ScalarLike
from docc.symbolic import ZERO, Cond, Expr, ExprLike, expr, symbol

__all__ = ["SDFGBuilder"]


@define(eq=False)
class Scope:
    """A body under construction, with the conditions that it adds to those around it."""

    nodes: list[Node] = field(factory=list)
    conditions: list[Cond] = field(factory=list)
    facts: Facts | None = None


def used_containers(sdfg: SDFG) -> SDFG:
    """Drop the constants that nothing reads, and the containers that nothing declares."""
    inside = combined(sdfg.body)
    if unread := sdfg.constants.keys() - inside.containers:
        arguments = tuple(name for name in sdfg.arguments if name not in unread)
        constants = {name: data for name, data in sdfg.constants.items() if name not in unread}
        sdfg = evolve(sdfg, arguments=arguments, constants=constants)
    names = inside.declares.union(sdfg.arguments)
    kept = {
        name: item if item.overlaps <= names else evolve(item, overlaps=item.overlaps & names)
        for name, item in sdfg.containers.items()
        if name in names
    }
    return evolve(sdfg, containers=kept)


class SDFGBuilder:
    """Collects declarations and statements in program order.

    Names are hints: the builder makes them unique, and the objects that it returns carry the
    result. Nodes get the current `location`.
    """

    def __init__(self, name: str, location: Location | None = None) -> None:
        self.name = name
        self.location = self._origin = location
        self.arguments: list[str] = []
        self.symbols: list[str] = []
        self.containers: dict[str, Container] = {}
        self.assumptions: list[Cond] = []
        self.embedded: dict[str, Constant] = {}
        self.functions: list[SDFG] = []
        self.names: set[str] = set()
        self.scopes = [Scope()]
        self._counts: dict[str, int] = {}

    @classmethod
    def extending(cls, sdfg: SDFG) -> Self:
        """A builder for nodes that are to go into an existing SDFG: see `scope` and `finish`."""
        builder = cls(sdfg.name, sdfg.location)
        builder.arguments, builder.symbols = list(sdfg.parameters), list(sdfg.symbols)
        given = sdfg.arguments[len(sdfg.parameters) :]
        builder.embedded = {name: sdfg.constants[name] for name in given}
        builder.functions = list(sdfg.functions)
        builder.containers, builder.assumptions = dict(sdfg.containers), list(sdfg.assumptions)
        builder.names = {*sdfg.symbols, *sdfg.containers, *combined(sdfg.body).declares}
        builder.scopes[0].conditions += Facts.on_entry(sdfg).conditions
        return builder

    def fresh(self, hint: str) -> str:
        """A valid name like `hint` that nothing else has."""
        stem = hint if hint.isidentifier() else re.sub(r"\W|^(?=\d)|^$", "_", hint, flags=re.A)
        name, count = stem, 1
        if f"{stem}_{self._counts.get(stem)}" in self.names and stem in self.names:
            count = self._counts[stem]  # A model has thousands of names with one stem.
        while name in self.names or keyword.iskeyword(name):
            count += 1
            name = f"{stem}_{count}"
        self.names.add(name)
        self._counts[stem] = count
        return name

    def symbol(self, name: str, *, argument: bool = False) -> Expr:
        """An integer known on entry: an argument, or else an extent or stride of one."""
        name = self.fresh(name)
        self.symbols.append(name)
        if argument:
            self.arguments.append(name)
        return symbol(name)

    def argument(
        self,
        name: str,
        dtype: DType,
        shape: Sequence[ExprLike] | None = None,
        strides: Sequence[ExprLike] | None = None,
    ) -> Container:
        """The next argument: a scalar, or with a shape an array, by default in C order."""
        container = self.container(name, dtype, shape, strides)
        self.arguments.append(container.name)
        self.scopes[0].conditions += (extent >= 0 for extent in container.shape)
        self.forget_facts()
        return container

    def embed(self, name: str, dtype: DType, shape: Sequence[int], data: Constant) -> Container:
        """A read-only array in C order, whose data the program brings along."""
        container = self.register(evolve(self.container(name, dtype, shape), readonly=True))
        self.embedded[container.name] = data
        return container

    def temporary(
        self,
        name: str,
        dtype: DType,
        shape: Sequence[ExprLike] | None = None,
        strides: Sequence[ExprLike] | None = None,
    ) -> Container:
        """A scalar or array that lives to the end of the current body."""
        container = self.container(name, dtype, shape, strides)
        self.append(Allocate(container.name))
        return container

    def container(
        self,
        name: str,
        dtype: DType,
        shape: Sequence[ExprLike] | None = None,
        strides: Sequence[ExprLike] | None = None,
    ) -> Container:
        """Describe a container that the caller will declare with a node of its own."""
        if shape is None:
            return self.register(Container(self.fresh(name), dtype))
        limits.RANK.check(len(shape), f"`{name}`", self.location)
        extents = tuple(map(expr, shape))
        steps = dense_strides(extents) if strides is None else tuple(map(expr, strides))
        return self.register(Container(self.fresh(name), dtype, "array", extents, steps))

    def register(self, container: Container) -> Container:
        """Add a container's description, or replace the one of that name."""
        self.containers[container.name] = container
        return container

    def assume(self, condition: Cond) -> None:
        """Rely on a condition over entry symbols. A call that breaks it is refused."""
        self.assumptions += (c for c in condition.conjuncts if c not in self.assumptions)
        self.forget_facts()

    @property
    def facts(self) -> Facts:
        """What holds where the next node will go."""
        scope = self.scopes[-1]
        if scope.facts is None:
            scope.facts = Facts(chain(self.assumptions, *(s.conditions for s in self.scopes)))
        return scope.facts

    def forget_facts(self) -> None:
        for scope in self.scopes:
            scope.facts = None

    def learn(self, *conditions: Cond) -> None:
        """Note conditions that are known to hold for the rest of the current body."""
        self.scopes[-1].conditions += conditions
        self.scopes[-1].facts = None

    def append(self, node: Node) -> None:
        located = node if node.location else evolve(node, location=self.location)
        self.scopes[-1].nodes.append(located)

    def extend(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.append(node)

    def assign(self, target: Memlet, value: ScalarLike) -> None:
        self.append(
            Block(target, value if isinstance(value, Scalar) else const(value, target.dtype))
        )

    def define(self, name: str, value: Scalar) -> Expr:
        """A symbol that holds an int64 value, or a bool as 0 or 1."""
        name = self.fresh(name)
        self.append(Define(name, value))
        return symbol(name)

    def guard(self, condition: Cond, error: str, message: str, *values: ExprLike) -> None:
        """Raise `error` unless the condition holds. Each ``{}`` shows one of the values."""
        if not self.facts.proves(condition):
            self.append(Guard(condition, error, message, tuple(map(expr, values))))
            self.learn(condition)

    def returns(self, *values: Scalar | Container) -> None:
        """Return nothing, one value or a tuple of values."""
        results = tuple(
            ScalarResult(value if isinstance(value, Scalar) else value[()])
            if isinstance(value, Scalar) or value.kind == "scalar"
            else ArrayResult(value.name, ZERO, value.shape, value.strides)
            for value in values
        )
        layout = tuple(range(len(values))) if len(values) > 1 else 0 if values else None
        self.append(Return(results, repr(layout)))

    @contextmanager
    def scope(self, *conditions: Cond) -> Iterator[Scope]:
        """Collect nodes aside, under conditions, for the caller to place."""
        with self.reopen(Scope(conditions=list(conditions))) as scope:
            yield scope

    @contextmanager
    def reopen(self, scope: Scope) -> Iterator[Scope]:
        """Add to a scope that has not been placed yet."""
        scope.facts = None
        self.scopes.append(scope)
        try:
            yield scope
        finally:
            self.scopes.pop()

    @contextmanager
    def loop(self, name: str, start: ExprLike, stop: ExprLike) -> Iterator[Expr]:
        """``for name in range(start, stop)``; gives the loop variable."""
        name, start, stop, location = self.fresh(name), expr(start), expr(stop), self.location
        with self.scope(*range_conditions(name, start, stop)) as scope:
            yield symbol(name)
        self.append(For(name, start, stop, tuple(scope.nodes), location=location))

    @contextmanager
    def repeat(self) -> Iterator[None]:
        """``while True``."""
        location = self.location
        with self.scope() as scope:
            yield
        self.append(While(tuple(scope.nodes), location=location))

    @contextmanager
    def when(self, condition: Cond) -> Iterator[None]:
        """``if condition``."""
        location = self.location
        with self.scope(condition) as scope:
            yield
        self.append(If(condition, tuple(scope.nodes), location=location))

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """``else``, directly after `when`."""
        nodes = self.scopes[-1].nodes
        branch = nodes[-1] if nodes else None
        if not isinstance(branch, If) or branch.otherwise:
            raise ValueError("otherwise() must directly follow when()")
        with self.scope(~branch.condition) as scope:
            yield
        nodes[-1] = evolve(branch, otherwise=tuple(scope.nodes))

    def finish(self, body: Body | None = None) -> SDFG:
        """The SDFG of the nodes added so far, or of another body over the same containers."""
        sdfg = SDFG(
            self.name,
            (*self.arguments, *self.embedded),
            tuple(self.symbols),
            self.containers,
            tuple(self.scopes[0].nodes) if body is None else body,
            tuple(self.assumptions),
            location=self._origin,
            constants=dict(self.embedded),
            functions=tuple(self.functions),
        )
        return used_containers(sdfg)
