"""Cutting a model into functions, so that time grows with its length and like layers share code."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from attrs import define, evolve, field, frozen

from docc.analysis import Facts, combined, effects
from docc.analysis.effects import names_used
from docc.builder import SDFGBuilder, used_containers
from docc.ir import (
    SDFG,
    Allocate,
    Bind,
    Call,
    Container,
    Define,
    For,
    Guard,
    If,
    Library,
    Map,
    Node,
    View,
)
from docc.ir.scalars import memlets
from docc.ir.traversal import (
    bodies,
    declared,
    map_symbolic,
    memlets_written,
    rewrite,
    values_read,
    walk,
    with_bodies,
)
from docc.session import Pass, Session
from docc.symbolic import Cond, symbol
from docc_sdk.model.kinds import CONTRACTION, SOFTMAX
from docc_sdk.pipeline.lowering import ExpandLibraries
from docc_sdk.pipeline.models.arena import with_arena
from docc_sdk.pipeline.models.rows import MergeRows
from docc_sdk.tensor.speculation import LARGEST_EXTENT
from docc_sdk.transforms.editing import with_names

#: The scheduler's time grows faster than the number of nests that it is given together.
_MOST_NESTS = 12
#: A temporary of up to so many bytes stays on its function's stack.
_SMALL_BYTES = 16 << 10


@frozen
class Outline(Pass):
    """Make calls of all the loops of a model, and run `passes` once on each different function.

    A recipe is about the loops of a whole program, so a compilation that has one is left alone.
    """

    passes: tuple[Pass, ...]
    is_optional = True

    def run(self, sdfg: SDFG, session: Session) -> SDFG:
        options = session.options
        if options.recipe is not None or options.parts or not _is_model(sdfg):
            return sdfg
        b, facts = SDFGBuilder.extending(sdfg), list(Facts.on_entry(sdfg).conditions)
        functions = _Functions(b, self.passes, session, facts, Counter(_uses(sdfg.body)))
        return with_arena(b.finish(functions.outlined(sdfg.body)))


def _is_model(sdfg: SDFG) -> bool:
    """Whether a program has weights or a model's operators, and takes no scalars."""
    kinds = {node.kind for node in walk(sdfg.body) if isinstance(node, Library)}
    is_model = bool(sdfg.constants or kinds & {CONTRACTION.name, SOFTMAX.name})
    given = (sdfg.containers[name] for name in sdfg.arguments if name in sdfg.containers)
    return is_model and not sdfg.functions and all(each.kind == "array" for each in given)


def _is_mapped(node: Node) -> bool:
    """Whether a node has maps, and no loop outside them."""

    def is_done(inner: Node) -> bool:
        if isinstance(inner, If):
            return all(map(is_done, inner.then + inner.otherwise))
        return isinstance(inner, Map) or not effects(inner).has_loops

    return Map in effects(node).kinds and is_done(node)


def _stays(node: Node) -> bool:
    """Whether a node remains with the caller. The bodies inside it are then cut in their turn."""
    inside = effects(node)
    is_mixed = Map in inside.kinds and not _is_mapped(node)
    return (
        isinstance(node, Define | Guard) or bool(inside.jumps) or Bind in inside.kinds or is_mixed
    )


def _pieces(body: Sequence[Node]) -> Iterator[Node | list[Node]]:
    """The nodes that stay, and the runs that become functions."""
    run: list[Node] = []
    nests = 0
    for node in body:
        stays, is_mapped = _stays(node), _is_mapped(node)
        if stays or is_mapped or nests >= _MOST_NESTS:
            yield run
            run, nests = [], 0
        if stays or is_mapped:
            yield node if stays else [node]
        else:
            run.append(node)
            nests += effects(node).has_loops
    yield run


def _uses(body: Sequence[Node]) -> Iterator[str]:
    """What each piece declares or uses. Views stay outside, so their bases count twice."""
    for piece in _pieces(body):
        nodes = [piece] if isinstance(piece, Node) else piece
        if isinstance(piece, Node) and bodies(piece):
            for inner in bodies(piece):
                yield from _uses(inner)
            continue
        inside = combined(nodes)
        yield from inside.containers | inside.declares
        yield from (node.base for node in nodes if isinstance(node, View))


@define
class _Functions:
    b: SDFGBuilder
    passes: Sequence[Pass]
    session: Session
    #: What holds where the next call goes.
    facts: list[Cond]
    #: How many pieces have each name.
    users: Counter[str]
    _known: dict[SDFG, SDFG] = field(factory=dict)

    def outlined(self, body: Sequence[Node]) -> tuple[Node, ...]:
        b, known = self.b, len(self.facts)
        with b.scope() as scope:
            for piece in _pieces(body):
                if isinstance(piece, Node):
                    b.append(with_bodies(piece, map(self.outlined, bodies(piece))))
                    self.facts += piece.condition.conjuncts if isinstance(piece, Guard) else ()
                    continue
                code = [node for node in piece if not self._declare(node)]
                if not all(isinstance(node, Allocate) for node in code):
                    self.call(code)
        del self.facts[known:]
        return tuple(scope.nodes)

    def _declare(self, node: Node) -> bool:
        """Keep a declaration with the caller, if it is not one function's own."""
        if not isinstance(node, Allocate | View):
            return False
        container = self.b.containers[node.container]
        if isinstance(node, Allocate) and self.users[node.container] < 2:
            return False
        if container.kind == "scalar":  # It is passed by its address, as an array without axes.
            self.b.register(evolve(container, kind="array"))
        self.b.append(node)
        return True

    def call(self, code: Sequence[Node]) -> None:
        b, inside = self.b, combined(code)
        names = list(dict.fromkeys(_names(code)))
        arrays = [name for name in names if name in b.containers and name not in inside.declares]
        outer = names_used(inside, b.containers) - inside.declares
        integers = sorted(name for name in outer if name not in b.containers)
        plain = self._function(code, names, arrays, integers)
        if plain not in self._known:
            self._known[plain] = self._optimized(plain)
            b.functions.append(self._known[plain])
        function = self._known[plain]
        values = dict(zip(function.symbols, map(symbol, integers), strict=True))
        written = [
            name for name in arrays if name in inside.writes or self._is_viewed(name, inside.writes)
        ]
        for name in function.arguments[len(arrays) : len(function.arguments) - len(integers)]:
            own = map_symbolic(function.containers[name], lambda each: each.subs(values))
            arrays.append(b.temporary(name, own.dtype, own.shape, own.strides).name)
            written.append(arrays[-1])
        location = next((node.location for node in code if node.location), None)
        operands = tuple(arrays), tuple(values.values()), tuple(written)
        b.append(Call(function.name, *operands, location=location))

    def _is_viewed(self, name: str, writes: frozenset[str]) -> bool:
        """Whether an array may be written through a view that is declared inside a loop."""
        is_constant = name in self.b.embedded
        return not is_constant and any(name in self.b.containers[each].overlaps for each in writes)

    def _function(
        self,
        code: Sequence[Node],
        names: Sequence[str],
        arrays: Sequence[str],
        integers: Sequence[str],
    ) -> SDFG:
        """The code with names that do not depend on where it stands."""
        old, writes, fresh = self.b.containers, combined(code).writes, SDFGBuilder("names").fresh
        new = {name: fresh(name if name in self.b.symbols else _stem(name)) for name in integers}
        new |= {name: fresh("target" if name in writes else "source") for name in arrays}
        new |= {name: fresh(_stem(name)) for name in names if name not in new}
        values = {name: symbol(to) for name, to in new.items() if name not in old}
        containers = {
            to: _renamed(map_symbolic(old[name], lambda each: each.subs(values)), new)
            for name, to in new.items()
            if name in old
        }
        body = rewrite(
            tuple(code),
            lambda node: [map_symbolic(with_names(node, new), lambda e: e.subs(values))],
        )
        sizes = (symbol(n) for n in integers if n in self.b.symbols and n not in self.b.arguments)
        bounds = (each for n in sizes for each in (n >= -LARGEST_EXTENT, n <= LARGEST_EXTENT))
        facts = dict.fromkeys(
            c for c in (*self.facts, *bounds) if c.symbols and c.symbols <= {*integers}
        )
        symbols = tuple(new[name] for name in integers)
        arguments = (*(new[name] for name in arrays), *symbols)
        assumptions = tuple(each.subs(values) for each in facts)
        return SDFG("function", arguments, symbols, containers, body, assumptions)

    def _optimized(self, plain: SDFG) -> SDFG:
        session = Session(self.session.options, self.session.provided, self.session.remarks)
        session.current_try = self.session.current_try
        is_mapped = Map in combined(plain.body).kinds
        passes = [ExpandLibraries()] if is_mapped else [*self.passes, MergeRows()]
        function = evolve(session.run(passes, plain), name=f"part_{len(self._known) + 1}")
        # The caller provides the temporaries, so that they can lie in its arena.
        lent = [
            node.container
            for node in function.body
            if isinstance(node, Allocate)
            and _is_lent(function.containers[node.container], function)
        ]
        body = tuple(
            n for n in function.body if not (isinstance(n, Allocate) and n.container in lent)
        )
        arrays = function.arguments[: len(function.arguments) - len(function.symbols)]
        arguments = (*arrays, *lent, *function.symbols)
        return used_containers(evolve(function, arguments=arguments, body=body))


def _is_lent(array: Container, function: SDFG) -> bool:
    size = array.size * array.dtype.itemsize
    is_small = size.is_constant and size.constant <= _SMALL_BYTES
    symbols = {name for each in array.shape + array.strides for name in each.symbols}
    return array.kind == "array" and not is_small and symbols <= set(function.symbols)


def _names(code: Sequence[Node]) -> Iterator[str]:
    """The containers and the declared symbols, in an order that follows from the code's shape."""
    for node in walk(code):
        if name := declared(node):
            yield name
        if isinstance(node, For):
            yield node.variable
        elif isinstance(node, Library):
            yield from (name for name, _ in node.indices)
        elif isinstance(node, View):
            yield node.base
        for value in (*values_read(node), *memlets_written(node)):
            yield from (each.container for each in memlets(value))


def _stem(name: str) -> str:
    return re.sub(r"(?<=.)(_\d+)+$", "", name)


def _renamed(container: Container, names: Mapping[str, str]) -> Container:
    overlaps = frozenset(names[each] for each in container.overlaps if each in names)
    return evolve(container, name=names[container.name], overlaps=overlaps)
