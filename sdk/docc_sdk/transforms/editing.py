"""What transformations share: copying code, changing its symbols, and questions about loops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import cast

from attrs import evolve, frozen

from docc.analysis import Access, Dependence, Facts, combined, effects
from docc.analysis.facts import unbounded_arguments
from docc.analysis.memo import per_node
from docc.analysis.parallelism import may_reorder
from docc.analysis.uses import Uses
from docc.builder import SDFGBuilder
from docc.ir import (
    SDFG,
    Allocate,
    Bind,
    Body,
    Break,
    Call,
    Container,
    Define,
    For,
    Guard,
    Library,
    Map,
    Memlet,
    Node,
    Return,
    Scalar,
    View,
)
from docc.ir.nodes import ArrayResult
from docc.ir.traversal import bodies, map_scalars, map_symbolic, rewrite, walk
from docc.nest import LoopRole, Nest, Refusal, Site, Transformation
from docc.symbolic import ONE, ZERO, Cond, Expr, ExprLike, all_of, equal, maximum, symbol


class Refused(Exception):
    """Raised by `LoopStep.rewritten`, with the reason."""


@frozen
class LoopStep(Transformation):
    """A transformation of the loop with one role, written as one function that may refuse."""

    loop: LoopRole

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        raise NotImplementedError

    def attempt(self, nest: Nest) -> Nest | Refusal:
        site = nest.find(self.loop)
        if site is None:
            return Refusal(f"there is no loop with the role {list(self.loop)}")
        try:
            self.require_unmapped(nest, site)
            return self.rewritten(nest, site)
        except Refused as refusal:
            return Refusal(str(refusal))

    def require_unmapped(self, nest: Nest, site: Site) -> None:
        """A map's proof is about its code as it is, so loops are mapped last."""
        if is_mapped(nest, self.loop):
            raise Refused("the nest is already mapped to threads or vectors")

    def check(self, nest: Nest) -> Refusal | None:
        result = self.attempt(nest)
        return result if isinstance(result, Refusal) else None

    def apply(self, nest: Nest) -> Nest:
        result = self.attempt(nest)
        if isinstance(result, Refusal):
            raise ValueError(f"{self.name} does not apply: {result.reason}")
        return result


@frozen
class InnerStep(LoopStep):
    """A step after which its loop touches the same elements, so proofs of maps around it hold."""

    def require_unmapped(self, nest: Nest, site: Site) -> None:
        if Map in effects(site.loop).kinds:
            raise Refused("the nest is already mapped to threads or vectors")


class Editor(SDFGBuilder):
    """New names and containers for a nest under change."""

    _sdfg: SDFG

    @classmethod
    def of(cls, nest: Nest) -> Editor:
        editor = cls(nest.sdfg.name)
        editor.containers, editor._sdfg = dict(nest.containers), nest.sdfg
        del editor.names
        return editor

    @cached_property
    def names(self) -> set[str]:  # type: ignore[override]
        """Those that are taken. Many steps need no new one, and are spared this look at all."""
        declared = [effects(node).declares for node in self._sdfg.body]
        return {*self._sdfg.symbols, *self._sdfg.containers}.union(*declared)

    def substituted(self, body: Sequence[Node], values: Mapping[str, ExprLike]) -> Body:
        """Replace symbols, in the containers that the body declares too."""

        def change(node: Node) -> Iterable[Node]:
            if isinstance(node, Allocate | View):
                old = self.containers[node.container]
                self.register(map_symbolic(old, lambda part: part.subs(values)))
            return [map_symbolic(node, lambda part: part.subs(values))]

        return rewrite(tuple(body), change)

    def cloned(
        self,
        body: Sequence[Node],
        values: Mapping[str, ExprLike] | None = None,
        names: Mapping[str, str] | None = None,
    ) -> Body:
        """A copy with symbols replaced, and new names for what it declares (or those given)."""
        declared = sorted(combined(body).declares)
        new = {name: self.fresh(_stem(name)) for name in declared} if names is None else names
        old = self.containers.copy()
        aliases = [each for each in old.values() if each.overlaps]
        for name in declared:
            if name in old:
                others = {each.name for each in aliases if name in each.overlaps}
                others = (others | (old[name].overlaps & old.keys())) - {name}
                overlaps = frozenset(others | {new[n] for n in others if n in new})
                self.register(evolve(old[name], name=new[name], overlaps=overlaps))
        symbols = {name: symbol(to) for name, to in new.items() if name not in old}
        renamed = rewrite(tuple(body), lambda node: [with_names(node, new)])
        return self.substituted(renamed, {**symbols, **(values or {})})

    def put(self, nest: Nest, site: Site, nodes: Sequence[Node]) -> Nest:
        return nest.replace(site, nodes, self.containers.values())


def _stem(name: str) -> str:
    stem, _, number = name.rpartition("_")
    return stem if stem and number.isdigit() else name


def with_names(node: Node, names: Mapping[str, str]) -> Node:
    """A node with other names for its containers and for what it declares."""

    def get(name: str) -> str:
        return names.get(name, name)

    def memlet(part: Scalar) -> Scalar:
        if isinstance(part, Memlet) and part.container in names:
            return evolve(part, container=names[part.container])
        return part

    node = map_scalars(node, memlet)
    match node:
        case Allocate():
            return evolve(node, container=get(node.container))
        case View():
            return evolve(node, container=get(node.container), base=get(node.base))
        case Bind():
            return evolve(node, handle=get(node.handle), source=get(node.source))
        case Call():
            arrays, written = tuple(map(get, node.arrays)), tuple(map(get, node.written))
            return evolve(node, arrays=arrays, written=written)
        case Define():
            return evolve(node, symbol=get(node.symbol))
        case Map():
            reductions = tuple(evolve(r, container=get(r.container)) for r in node.reductions)
            return evolve(node, variable=get(node.variable), reductions=reductions)
        case For():
            return evolve(node, variable=get(node.variable))
        case Library():
            return evolve(node, indices=tuple((get(name), n) for name, n in node.indices))
        case Return():
            results = tuple(
                evolve(r, container=get(r.container)) if isinstance(r, ArrayResult) else r
                for r in node.results
            )
            return evolve(node, results=results)
    return node


def replace_memlets(body: Sequence[Node], change: Callable[[Memlet], Scalar]) -> Body:
    def leaf(part: Scalar) -> Scalar:
        return change(part) if isinstance(part, Memlet) else part

    return rewrite(tuple(body), lambda node: [map_scalars(node, leaf)])


def band(loop: For) -> list[For]:
    """A loop and those that are perfectly nested in it."""
    loops = [loop]
    while len(loops[-1].body) == 1 and isinstance(inner := loops[-1].body[0], For):
        loops.append(inner)
    return loops


def is_mapped(nest: Nest, role: LoopRole) -> bool:
    """Whether there is a map in a loop or around it."""
    around = (nest.site(role[:depth]).loop for depth in range(1, len(role)))
    return Map in effects(nest.site(role).loop).kinds or any(isinstance(n, Map) for n in around)


def trips(loop: For) -> Expr:
    return loop.stop - loop.start


def safe_trips(loop: For, nest: Nest) -> Expr:
    """`trips` for use in code, where a stop far below the start must not wrap around."""
    if loop.start is ZERO or trips(loop).symbols.isdisjoint(free_symbols(nest)):
        return trips(loop)
    return maximum(loop.stop, loop.start) - loop.start


def most_trips(loop: For, varying: frozenset[str], facts: Facts) -> Expr:
    """A limit on the length of a loop that has none of the `varying` symbols."""
    for monomial, scale in loop.stop.terms:
        if scale == 1 and len(monomial) == 1 and monomial[0].kind == "min":
            counts = (trips(loop) - monomial[0].expr + arg for arg in monomial[0].args)
            if fixed := [count.constant for count in counts if count.is_constant]:
                return maximum(min(fixed), 0)
    if not varying.isdisjoint(trips(loop).symbols):
        raise Refused(f"the length of loop `{loop.variable}` has no fixed limit")
    return facts.simplify(maximum(trips(loop), 0))


def in_bounds(memlet: Memlet, facts: Facts, containers: Mapping[str, Container]) -> bool:
    """Whether an element can be read wherever the facts hold."""
    return facts.proves(bounds_check(memlet, containers))


def bounds_check(memlet: Memlet, containers: Mapping[str, Container]) -> Cond:
    pairs = zip(memlet.subscripts, containers[memlet.container].shape, strict=True)
    return all_of((index >= 0) & (index < extent) for index, extent in pairs)


def stays_in_bounds(access: Access, facts: Facts, containers: Mapping[str, Container]) -> bool:
    """Whether an access is safe wherever the facts hold, without the guards before it."""
    if not access.subscripts:
        return True
    element = containers[access.container][access.subscripts]
    return in_bounds(element, facts.given(*access.conditions), containers)


def free_symbols(nest: Nest) -> frozenset[str]:
    """The symbols that may hold any int64, unlike extents, strides and loop variables."""
    return unbounded_arguments(nest.sdfg).union(*map(_defined, nest.sdfg.body))


@per_node
def _defined(node: Node) -> frozenset[str]:
    inner = (_defined(each) for body in bodies(node) for each in body)
    return frozenset([node.symbol] if isinstance(node, Define) else []).union(*inner)


def no_overflow(values: Iterable[Expr], nest: Nest) -> Cond:
    """A test under which sums that a step has made up fit in 64 bits."""
    bounds: list[Cond] = []
    for value in values:
        limit = 2**24 if any(len(monomial) > 1 for monomial, _ in value.terms) else 2**48
        for name in () if value.name else value.symbols & free_symbols(nest):
            bounds += [symbol(name) >= -limit, symbol(name) <= limit]
    return all_of(bounds)


def sole_temporaries(nest: Nest, site: Site) -> list[Allocate]:
    """The declarations beside a loop of what nothing else uses, or reaches by another name."""
    own, uses = effects(site.loop), nest.uses(site)
    names = (name for name in own.containers - own.escapes - own.declares if uses.count(name) == 1)
    positions = sorted(place for place in map(uses.allocation, names) if place is not None)
    return [cast(Allocate, site.siblings[position]) for position in positions]


def with_own(site: Site, moved: Sequence[Allocate], body: Body) -> Body:
    """The siblings of a loop whose new body starts with declarations that stood before it."""
    gone = set(map(id, moved))
    before = [node for node in site.siblings[: site.position] if id(node) not in gone]
    return *before, evolve(site.loop, body=(*moved, *body)), *site.siblings[site.position + 1 :]


def private_temporaries(loop: For) -> list[str]:
    return [node.container for node in loop.body if isinstance(node, Allocate)]


def private_temporary(loop: For, number: int, nest: Nest) -> Container:
    """One of the scalars and arrays that the body of a loop itself declares."""
    names = private_temporaries(loop)
    if not 0 <= number < len(names):
        raise Refused(f"loop `{loop.variable}` has {len(names)} temporaries of its own")
    container = nest.containers[names[number]]
    if container.kind == "handle" or not Uses(loop.body).is_plain_temporary(container.name):
        raise Refused(f"`{container.name}` is also reached by other names")
    return container


def require_each_element_once(
    element: Memlet, loops: Sequence[For], facts: Facts, nest: Nest
) -> None:
    """The loops must take an element through all of its array, each along one axis."""
    name = element.container
    by_name: dict[str | None, For] = {loop.variable: loop for loop in loops}
    for index, extent in zip(element.subscripts, nest.containers[name].shape, strict=True):
        loop = by_name.pop(index.name, None)
        start, stop = (loop.start, loop.stop) if loop else (index, ONE)
        if start is not ZERO or not facts.proves(equal(stop, extent)):
            raise Refused(f"the nest does not go through all of `{name}`")
    if by_name:
        raise Refused(f"the nest goes through elements of `{name}` several times")


def require_whole_iterations(loop: For) -> None:
    inside = combined(loop.body)
    if not inside.jumps.isdisjoint((Break, Return)):
        raise Refused(f"loop `{loop.variable}` may be left early")
    if Bind in inside.kinds:
        raise Refused(f"an array variable is rebound in loop `{loop.variable}`")


def error_class(guard: Guard) -> str:
    """What a guard raises. A message that starts with ``<tag>`` stands for a front end's class."""
    return guard.error + (guard.message.partition(">")[0] if guard.message[:1] == "<" else "")


def require_one_kind_of_error(body: Sequence[Node]) -> None:
    """Where guards change their order, the class of the exception must not depend on it."""
    if Guard in combined(body).kinds:
        if len({error_class(node) for node in walk(body) if isinstance(node, Guard)}) > 1:
            raise Refused("it would change which of two errors is raised first")


def require_none(dependences: Iterator[Dependence], nest: Nest) -> None:
    """Refuse with the first dependence that is not a reduction which may be reordered."""
    for each in dependences:
        operator, container = each.source.reduction, nest.containers[each.source.container]
        if not (operator and each.is_reduction and may_reorder(operator, container, nest.strict)):
            raise Refused(str(each))
