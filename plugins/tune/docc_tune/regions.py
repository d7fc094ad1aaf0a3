"""Cutting a program into regions, and making a program of one region alone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from attrs import evolve, frozen

from docc.analysis import Facts, combined, effects
from docc.analysis.effects import names_used
from docc.builder import SDFGBuilder, used_containers
from docc.errors import Location
from docc.ir import (
    SDFG,
    Allocate,
    ArrayResult,
    Bind,
    Block,
    Body,
    If,
    Node,
    Return,
    ScalarResult,
    View,
    symbolic,
)
from docc.ir.traversal import declared, walk
from docc.nest import Nest
from docc.symbolic import ZERO, symbol

#: Under this key, the start of a program returns what a region needs beside the arguments.
HANDOVER = "<region>"


@frozen
class Region:
    """The nodes of a program's body from `start` up to `stop`."""

    program: SDFG
    start: int
    stop: int

    @property
    def nodes(self) -> Body:
        return self.program.body[self.start : self.stop]

    @property
    def loops(self) -> int:
        """How many outermost loops it has."""
        return len(Nest(evolve(self.program, body=self.nodes)).children())

    @property
    def location(self) -> Location | None:
        found = (node.location for node in walk(self.nodes) if effects(node).has_loops)
        return next(filter(None, found), self.program.location)

    def alone(self) -> SDFG:
        """It takes the program's arguments and the handover, and returns what is used later."""
        program = self.program
        if (self.start, self.stop) == (0, len(program.body)):
            return program
        repeated, handed = self._inherited()
        builder, head, given = SDFGBuilder.extending(program), list(repeated), []
        for name in handed:
            container = program.containers.get(name)
            if container and container.kind == "scalar":
                copy = builder.register(evolve(container, name=builder.fresh(f"{name}_before")))
                head[:0] = [Allocate(name), Block(container[()], copy[()])]
                name = copy.name
            given.append(name)
        symbols = (*program.symbols, *(name for name in handed if name not in program.containers))
        facts = Facts.on_entry(program)
        for node in program.body[: self.start]:
            facts = facts.after(node)
        known = (each for each in facts.conditions if each.symbols <= {*symbols})
        body = (*head, *self.nodes)
        if not isinstance(body[-1], Return):
            later = names_used(combined(program.body[self.stop :]), program.containers)
            made = (declared(node) for node in body if not isinstance(node, View))
            bases = {n.base for n in body if isinstance(n, View) and n.container in later}
            body += (self._returning([n for n in made if n and n in later | bases]),)
        return used_containers(
            evolve(
                program,
                arguments=(
                    *program.parameters,
                    *given,
                    *program.arguments[len(program.parameters) :],
                ),
                symbols=symbols,
                containers=builder.containers,
                body=body,
                assumptions=tuple(dict.fromkeys([*program.assumptions, *known])),
            )
        )

    def lead_in(self) -> SDFG:
        """All that comes before it, which returns the handover."""
        body = (*self.program.body[: self.start], self._returning(self._inherited()[1]))
        return used_containers(evolve(self.program, body=body))

    def _inherited(self) -> tuple[list[Node], list[str]]:
        """The earlier declarations that it makes again, and the names whose values it is handed."""
        containers, before = self.program.containers, self.program.body[: self.start]
        needed, touched = set(names_used(combined(self.nodes), containers)), combined(before)
        repeated: list[Node] = []
        handed: list[str] = []
        for node in reversed(before):
            if (name := declared(node)) and name in needed:
                needed |= _shape_symbols(self.program, name)
                if isinstance(node, View):
                    needed |= names_used(effects(node), containers)
                is_fresh = isinstance(node, Allocate) and name not in touched.containers
                if is_fresh or isinstance(node, View):
                    repeated.insert(0, node)
                else:
                    handed.insert(0, name)
        return repeated, handed

    def _returning(self, names: Sequence[str]) -> Return:
        results: list[ScalarResult | ArrayResult] = []
        for name in names:
            container = self.program.containers.get(name)
            if container is None:
                results.append(ScalarResult(symbolic(symbol(name)), builtin=True))
            elif container.kind == "scalar":
                results.append(ScalarResult(container[()]))
            elif container.kind == "array":
                results.append(ArrayResult(name, ZERO, container.shape, container.strides))
        return Return(tuple(results), repr({HANDOVER: list(range(len(results)))}))


def find_regions(program: SDFG, scheduled: SDFG) -> list[Region]:
    """Nests share a region if the default scheduler has merged them, or if they share a handle.

    The nests of the `scheduled` program are traced back by their places in the source.
    """
    body = program.body
    nests = [position for position, node in enumerate(body) if effects(node).has_loops]
    places = {position: locations([body[position]]) for position in nests}
    ties: list[Sequence[int]] = []
    for node in scheduled.body:
        found = locations([node])
        ties.append([position for position in nests if not found.isdisjoint(places[position])])
    for position in sorted(set(nests).difference(*ties)):  # It is computed where it is read.
        written = effects(body[position]).writes
        readers = (p for p in nests if p > position and written & effects(body[p]).reads)
        ties.append([position, *readers])
    for position, node in enumerate(body):
        if Bind in effects(node).kinds:
            ties.append([position - 1, len(body)])
        if isinstance(node, Allocate) and program.containers[node.container].kind == "handle":
            ties.append([position - 1, len(body)])
    cuts = [
        position + 1
        for position in nests[:-1]
        if not any(tie and min(tie) <= position < max(tie) for tie in ties)
    ]
    ends = zip([0, *cuts], [*cuts, len(body)], strict=True)
    return [Region(program, start, stop) for start, stop in ends] if nests else []


def locations(nodes: Iterable[Node]) -> set[Location | None]:
    """The places of the statements and loops in nests."""
    nests = (node for node in nodes if effects(node).has_loops)
    found = {node.location for node in walk(nests) if not isinstance(node, Allocate | View | If)}
    return found - {None} or found


def _shape_symbols(program: SDFG, name: str) -> set[str]:
    container = program.containers.get(name)
    sizes = (*container.shape, *container.strides) if container else ()
    return {each for size in sizes for each in size.symbols}
