"""Finding loops by their role, and the base of the transformations that rewrite them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import ClassVar, TypeAlias, overload

import attrs
from attrs import evolve, field, frozen

from docc.analysis import Facts
from docc.analysis.memo import per_node
from docc.errors import CompileError
from docc.ir import SDFG, Body, Container, For, Guard, Node
from docc.ir.text import lines
from docc.ir.traversal import bodies, with_bodies
from docc.recipe import Step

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
        changed = {container.name: container for container in containers}
        table = {**self.containers, **changed} if changed else self.containers
        new = _replace(self.sdfg.body, site.path, tuple(body))
        return evolve(self, sdfg=evolve(self.sdfg, body=new, containers=table))

    def _children(self, role: LoopRole) -> _Sites:
        if not role:
            return _Sites(self.sdfg.body, (), Facts.on_entry(self.sdfg))
        site = self.site(role)
        path = (*site.path, (site.position, 0))
        return _Sites(site.loop.body, path, site.facts.inside(site.loop))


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


class _Sites(Sequence[Site]):
    """The loops of a body. A step looks at few of them, so each is made when it is asked for."""

    def __init__(self, body: Body, path: Path, facts: Facts) -> None:
        self._body, self._path, self._facts = body, path, facts
        #: For each position, how many loops come before it.
        self._starts = [0, *accumulate(map(_count_loops, body))]
        self._guards = [(p, node.condition) for p, node in enumerate(body) if type(node) is Guard]
        self._made: dict[int, Site] = {}

    def __len__(self) -> int:
        return self._starts[-1]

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
        position = bisect(self._starts, number) - 1
        node, number = self._body[position], number - self._starts[position]
        facts = self._facts.given(*[condition for p, condition in self._guards if p < position])
        if isinstance(node, For):
            return Site(node, self._body, position, self._path, facts)
        for branch, body in enumerate(bodies(node)):
            inner = _Sites(body, (*self._path, (position, branch)), facts.inside(node, branch))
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
