"""The steps that turn a loop into a map, and give it a schedule."""

from __future__ import annotations

from typing import Literal

from attrs import frozen

from docc.analysis import combined, parallelism
from docc.ir import Allocate, Block, Define, For, If, Map, Schedule
from docc.nest import Nest, Site
from docc_sdk.transforms.editing import LoopStep, Refused

_IN_LANES = frozenset([Allocate, Block, Define, For, If])


@frozen
class MappingStep(LoopStep):
    def require_unmapped(self, nest: Nest, site: Site) -> None:
        """Mapping changes no code, so it leaves the proofs of other maps good."""


def as_map(nest: Nest, site: Site, schedules: tuple[Schedule, ...]) -> Map:
    """A loop as a map with these schedules. It is refused if its iterations are not independent."""
    loop = site.loop
    if isinstance(loop, Map):
        reductions = loop.reductions
    else:
        found = parallelism(loop, site.facts, nest.containers, nest.strict)
        if found.obstacle:
            raise Refused(found.obstacle)
        reductions = found.reductions
    parts = loop.variable, loop.start, loop.stop, loop.body
    return Map(*parts, reductions, schedules, location=loop.location)


@frozen
class Parallelize(MappingStep):
    """Share the iterations of a loop among threads, by the schedule of this `kind`."""

    name = "parallelize"
    kind: str = "openmp.parallel"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        others = getattr(site.loop, "schedules", ())
        if any(each.kind == self.kind for each in others):
            raise Refused(f"loop `{site.loop.variable}` already runs in threads")
        return nest.replace(site, [as_map(nest, site, (Schedule(self.kind), *others))])


@frozen
class Vectorize(MappingStep):
    """Run the iterations of a loop in the lanes of vectors, through any loops inside it.

    `lanes` is how many run side by side; with 0 the schedule of this `kind` decides. `edges` says
    how those run that do not fill a vector.
    """

    name = "vectorize"
    kind: str = "host.simd"
    lanes: int = 0
    edges: Literal["plain", "masked", "aligned"] = "plain"

    def rewritten(self, nest: Nest, site: Site) -> Nest:
        others = getattr(site.loop, "schedules", ())
        if any(each.kind == self.kind for each in others):
            raise Refused(f"loop `{site.loop.variable}` already runs in vectors")
        if reason := outside_lanes(site.loop, nest):
            raise Refused(reason)
        attributes: tuple[tuple[str, int | str], ...] = (("lanes", self.lanes),) * bool(self.lanes)
        attributes += (("edges", self.edges),) * (self.edges != "plain")
        return nest.replace(site, [as_map(nest, site, (*others, Schedule(self.kind, attributes)))])


def outside_lanes(loop: For, nest: Nest) -> str | None:
    """What in a loop's body cannot run in lanes, whatever its dependences."""
    inside = combined(loop.body)
    if inside.may_raise:
        return "it has a check that could not be proved"
    if not inside.kinds <= _IN_LANES:
        return f"it holds a {min(kind.__name__ for kind in inside.kinds - _IN_LANES).lower()}"
    arrays = (
        n for n in inside.declares & nest.containers.keys() if nest.containers[n].kind != "scalar"
    )
    return next((f"each iteration has its own array `{name}`" for name in sorted(arrays)), None)
