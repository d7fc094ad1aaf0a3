"""Finding loops by their role, and the base of the transformations that rewrite them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, compress
from typing import ClassVar, TypeAlias, cast, overload

import attrs
from attrs import evolve, field, frozen

from docc.analysis import Facts
from docc.analysis.memo import difference, per_node
from docc.analysis.uses import Uses
from docc.errors import CompileError
from docc.ir import SDFG, Body, Container, For, Guard, Node
from docc.ir.text import lines
from docc.ir.traversal import bodies, with_bodies
from docc.recipe import Step
from docc.symbolic import Cond

__all__ = ["LoopRole", "Nest", "Refusal", "Site", "Transformation"]

#: (1, 0) is the first loop inside the second outermost loop. Branches and whiles do not count.
LoopRole: TypeAlias = tuple[int, ...]
#: From the outermost body inwards: the position of a node, and which of its bodies is entered.
Path: TypeAlias = tuple[tuple[int, int], ...]


@frozen
class Refusal:
    """Why a transformation does not apply."""

    reason: str


@frozen
class Site:
    """A loop in its place: it is ``siblings[position]``, and `facts` hold just before it."""

    loop: For
    siblings: Body
    position: int
    path: Path
    facts: Facts


@frozen
class Nest:
    """The loops of a program under transformation. `strict` keeps the order of float sums."""

    sdfg: SDFG
    strict: bool = False
    _found: dict[LoopRole, _Sites] = field(factory=dict, init=False, eq=False, repr=False)
    # For each depth, what is known of the body that was last looked at, here or before some steps.
    _tallies: dict[int, _Tally] = field(factory=dict, init=False, eq=False, repr=False)
    _uses: dict[int, Uses] = field(factory=dict, init=False, eq=False, repr=False)

    @property
    def containers(self) -> Mapping[str, Container]:
        return self.sdfg.containers

    def children(self, role: LoopRole = ()) -> Sequence[Site]:
        """The loops directly inside a loop, or the outermost ones."""
        if role not in self._found:
            self._found[role] = self._children(role)
        return self._found[role]

    def loops(self, parent: LoopRole = ()) -> Iterator[tuple[LoopRole, Site]]:
        """All loops with their roles, in program order."""
        for number, site in enumerate(self.children(parent)):
            yield (*parent, number), site
            yield from self.loops((*parent, number))

    def outline(self) -> list[str]:
        """A line for each loop, for people: its role, its head and its place in the source."""
        found = list(self.loops())
        width = max((len(str(list(role))) for role, _ in found), default=0)
        result = []
        for role, site in found:
            head = next(lines([site.loop], self.containers, "  " * len(role))).removesuffix(":")
            place = f"  # line {site.loop.location.line}" if site.loop.location else ""
            result.append(f"{list(role)!s:{width}}{head}{place}")
        return result

    def find(self, role: LoopRole) -> Site | None:
        if not role or (len(role) > 1 and self.find(role[:-1]) is None):
            return None
        sites = self.children(role[:-1])
        return sites[role[-1]] if 0 <= role[-1] < len(sites) else None

    def site(self, role: LoopRole) -> Site:
        site = self.find(role)
        if site is None:
            raise CompileError(f"{self.sdfg.name} has no loop with the role {list(role)}")
        return site

    def uses(self, site: Site) -> Uses:
        """Where the body that a loop stands in allocates and uses each container."""
        known = self._uses.get(len(site.path))
        if known is None or known.body is not site.siblings:
            known = self._uses[len(site.path)] = Uses(site.siblings, known)
        return known

    def replace(
        self, site: Site, nodes: Sequence[Node], containers: Iterable[Container] = ()
    ) -> Nest:
        """Put nodes in the place of a loop, and add or replace containers."""
        before, after = site.siblings[: site.position], site.siblings[site.position + 1 :]
        return self.replace_siblings(site, (*before, *nodes, *after), containers)

    def replace_siblings(
        self, site: Site, body: Sequence[Node], containers: Iterable[Container] = ()
    ) -> Nest:
        """Replace the whole body that a loop stands in, and add or replace containers."""
        old = self.containers
        changed = {each.name: each for each in containers if old.get(each.name) is not each}
        table = {**old, **changed} if changed else old
        new = _replace(self.sdfg.body, site.path, tuple(body))
        nest = evolve(self, sdfg=evolve(self.sdfg, body=new, containers=table))
        nest._tallies.update(self._tallies)
        nest._uses.update(self._uses)
        return nest

    def _children(self, role: LoopRole) -> _Sites:
        if not role:
            return _Sites(self.sdfg.body, (), Facts.on_entry(self.sdfg), self._tallies)
        site = self.site(role)
        path = (*site.path, (site.position, 0))
        return _Sites(site.loop.body, path, site.facts.inside(site.loop), self._tallies)


class Transformation(ABC):
    """A frozen attrs class whose fields are the parameters of a recipe step."""

    name: ClassVar[str]

    @abstractmethod
    def check(self, nest: Nest) -> Refusal | None:
        """Nothing if the transformation is legal here, or else the reason why not."""

    @abstractmethod
    def apply(self, nest: Nest) -> Nest:
        """The transformed nest. Only for a nest that passes `check`."""

    def attempt(self, nest: Nest) -> Nest | Refusal:
        """The transformed nest, or the reason why there is none."""
        return self.check(nest) or self.apply(nest)

    @property
    def step(self) -> Step:
        return Step(self.name, attrs.asdict(self, recurse=False))  # type: ignore[arg-type]


class _Tally:
    """The loops and guards of a body. Only nodes that a `similar` one lacks are looked at."""

    def __init__(self, body: Body, similar: _Tally | None) -> None:
        self.body = body
        self._loops: list[int] = similar._loops.copy() if similar else []
        self._is_guard: list[bool] = similar._is_guard.copy() if similar else []
        old, new = difference(similar.body if similar else (), body)
        self._loops[old] = map(_count_loops, body[new])
        self._is_guard[old] = [isinstance(node, Guard) for node in body[new]]
        #: For each position, how many loops come before it.
        self.starts = [0, *accumulate(self._loops)]
        self._guards = list(compress(range(len(body)), self._is_guard))
        self._conditions = [cast(Guard, body[position]).condition for position in self._guards]

    def checked(self, position: int) -> list[Cond]:
        """The conditions of the guards before a position."""
        return self._conditions[: bisect(self._guards, position - 1)]


class _Sites(Sequence[Site]):
    """The loops of a body. A step looks at few of them, so each is made when it is asked for."""

    def __init__(self, body: Body, path: Path, facts: Facts, tallies: dict[int, _Tally]) -> None:
        self._path, self._facts, self._tallies = path, facts, tallies
        known = tallies.get(len(path))
        if known is None or known.body is not body:
            known = tallies[len(path)] = _Tally(body, known)
        self._tally = known
        self._made: dict[int, Site] = {}
        #: The loops in the bodies of a branch or a while, by its position.
        self._inner: dict[int, list[_Sites]] = {}

    def __len__(self) -> int:
        return self._tally.starts[-1]

    @overload
    def __getitem__(self, number: int) -> Site: ...
    @overload
    def __getitem__(self, number: slice) -> list[Site]: ...
    def __getitem__(self, number: int | slice) -> Site | list[Site]:
        if isinstance(number, slice):
            return [self[each] for each in range(len(self))[number]]
        if number not in self._made:
            self._made[number] = self._site(range(len(self))[number])
        return self._made[number]

    def _site(self, number: int) -> Site:
        tally = self._tally
        position = bisect(tally.starts, number) - 1
        node, number = tally.body[position], number - tally.starts[position]
        facts = self._facts.given(*tally.checked(position))
        if isinstance(node, For):
            return Site(node, tally.body, position, self._path, facts)
        if position not in self._inner:
            self._inner[position] = [
                _Sites(body, (*self._path, (position, k)), facts.inside(node, k), self._tallies)
                for k, body in enumerate(bodies(node))
            ]
        for inner in self._inner[position]:
            if number < len(inner):
                break
            number -= len(inner)
        return inner[number]


@per_node
def _count_loops(node: Node) -> int:
    """How many loops a node is, or holds outside other loops."""
    if isinstance(node, For):
        return 1
    return sum(_count_loops(inner) for body in bodies(node) for inner in body)


def _replace(body: Body, path: Path, new: Body) -> Body:
    if not path:
        return new
    position, branch = path[0]
    inner = list(bodies(body[position]))
    inner[branch] = _replace(inner[branch], path[1:], new)
    return (*body[:position], with_bodies(body[position], inner), *body[position + 1 :])
