"""A workload in one class of sizes: its regions, and the recipe that their winners make."""

from __future__ import annotations

import time
import warnings
from collections.abc import Mapping
from functools import cached_property, partial
from typing import NamedTuple

from attrs import evolve

from docc.analysis import Facts, work
from docc.choices import Part
from docc.errors import CompileError
from docc.ir import SDFG
from docc.nest import Nest
from docc.recipe import Recipe
from docc.tuning import Workload
from docc_sdk.pipeline.simplify import Tidy
from docc_sdk.transforms import WhenSized
from docc_sdk.transforms.when_sized import Sizes, size_condition
from docc_tune.lab import Candidate, Lab, part_of, settled
from docc_tune.measuring.bench import Bench, Failure
from docc_tune.measuring.snapshot import Snapshot
from docc_tune.pipeline import Built, Pipeline
from docc_tune.profiling.marks import Ledger, instrumented
from docc_tune.recall import program_key, recalled
from docc_tune.regions import HANDOVER, Region, find_regions, locations
from docc_tune.sizes import describe, size_class, symbol_values
from docc_tune.store.records import Verdict


class Contender(NamedTuple):
    """The whole program with steps for some sizes, and the verdict that these come from, if any."""

    steps: Recipe
    built: Built
    verdict: Verdict | None


class Program:
    """The arguments are copied before anything runs, and the workload's own are never touched."""

    def __init__(self, workload: Workload, deadline: float, *, exact: bool = False) -> None:
        self.workload, self.pipeline = workload, Pipeline(workload)
        self.key = program_key(workload.sdfg, workload.target, workload.strict)
        self.values = symbol_values(workload.sdfg, workload.arguments)
        self._deadline = deadline
        self._simplified = self.pipeline.simplified()
        session = self.pipeline.session([Part(recipe=Recipe())])
        general = self.pipeline.scheduled(self._simplified, session)
        self._prepared = len(session.steps)
        self._loops = len(Nest(general).children())
        self.sizes = size_class(general, self.values, exact=exact) if self._loops else ()
        self.label = describe(self.sizes, general)
        if Facts.on_entry(general).proves(size_condition(self.sizes, general.symbols)):
            self.sizes = ()  # It takes no other sizes, as a captured region does.
        self.sized = self._narrowed(general)
        self.regions: list[Region] = []
        #: The default's recipe, and how long it took to build.
        self.default, self.build_seconds = Recipe(), 0.0

    @cached_property
    def bench(self) -> Bench:
        workload = self.workload
        snapshot = Snapshot.of(workload.arguments, workload.surroundings)
        return Bench(snapshot, workload.strict, self._deadline)

    def cut(self) -> list[Region]:
        """The regions that `survey` would find. Nothing is built."""
        return find_regions(self.sized, self.pipeline.lowered(self.sized, self.pipeline.session()))

    def survey(self) -> list[float]:
        """Build and time the default, and find the regions. Gives each one's share of the time."""
        start = time.monotonic()
        jobs = [self._default, self._survey]
        default, (ends, marked, owners) = settled(jobs, self.bench.deadline)
        self.default, self.build_seconds = default.recipe, time.monotonic() - start
        self.regions = [Region(self.sized, *each) for each in ends]
        try:
            self.bench.set_default(default.ticket)
        except Failure as failure:
            name = self.workload.sdfg.name
            message = f"`{name}` cannot be tuned on these arguments: {failure.detail}"
            raise CompileError(message, self.workload.sdfg.location) from None
        amounts = [1.0] * len(self.regions)
        if marked:
            ledger = Ledger(self.bench.observe(marked.ticket, Ledger.new(len(owners)).data))
            times = list(zip(owners, ledger.totals[:, 1].tolist(), strict=True))
            amounts = [sum(t for owner, t in times if owner == n) for n in range(len(ends))]
        elif len(ends) > 1:  # The target cannot be profiled.
            amounts = [max(work(r.nodes).subs(self.values).constant, 1) for r in self.regions]
        self.bench.close()
        return [each / (sum(amounts) or 1) for each in amounts]

    def arguments(self, region: Region) -> Snapshot | None:
        """Those of the region alone, or None if the call returns before it."""
        if not region.start:
            return self.bench.snapshot
        build = partial(self.pipeline.build, region.lead_in(), self.pipeline.session())
        try:
            return self.bench.advance(settled([build], self.bench.deadline)[0].ticket, HANDOVER)
        finally:
            self.bench.close()

    def lab(self, region: Region, deadline: float) -> Lab | None:
        snapshot = self.arguments(region)
        return snapshot and Lab(self.pipeline, region.alone(), snapshot, deadline)

    def assemble(self, winners: Mapping[Region, Candidate]) -> Recipe:
        """The steps for this class of sizes, which leave all other sizes as they were."""
        after, parts = sum(each.loops for each in self.regions), []
        if self.sizes:
            after += self._loops
            parts.append(Part(after, recipe=Recipe([WhenSized((0,), self.sizes), Tidy()])))
        for previous, region in zip([None, *self.regions], self.regions, strict=False):
            if previous and region not in winners and previous not in winners:
                parts.pop()
            after -= region.loops
            parts.append(part_of(winners.get(region, {}), after))
        session = self.pipeline.session([*parts, Part(recipe=Recipe())])
        self.pipeline.scheduled(self._simplified, session)
        return Recipe(session.steps[self._prepared :])

    def build_with(self, winners: Mapping[Region, Candidate]) -> Contender:
        steps = self.assemble(winners)
        return Contender(steps, self._recalling(steps, self.sizes), None)

    def rebuild(self, verdict: Verdict) -> Contender:
        return Contender(verdict.recipe, self._recalling(verdict.recipe, verdict.sizes), verdict)

    def _default(self) -> Built:
        """The code that a winner must beat is the code that would run without it."""
        session = self.pipeline.session()
        flat = self.pipeline.lowered(self._simplified, session)
        return self.pipeline.finish(self.pipeline.outlined() or flat, session)

    def _recalling(self, steps: Recipe, sizes: Sizes) -> Built:
        """The whole program, as a compile makes it that finds these steps in the store."""
        session = self.pipeline.session([recalled(steps, sizes)])
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            return self.pipeline.build(self._simplified, session)

    def _narrowed(self, general: SDFG) -> SDFG:
        """What the branch of `when_sized` holds, as a program."""
        if not self.sizes:
            return general
        known = (*general.assumptions, *size_condition(self.sizes, general.symbols).conjuncts)
        sized = evolve(general, assumptions=known)
        return Tidy().apply(Nest(sized, self.workload.strict)).sdfg

    def _survey(self) -> tuple[list[tuple[int, int]], Built | None, list[int]]:
        """The ends of the regions; a kernel with marks, and the region that each mark lies in."""
        session = self.pipeline.session()
        lowered = self.pipeline.lowered(self.sized, session)
        regions = find_regions(self.sized, lowered)
        ends = [(each.start, each.stop) for each in regions]
        if len(regions) < 2:
            return ends, None, []
        marked, nodes = instrumented(lowered)
        places = [locations(each.nodes) for each in regions]
        owners = [
            next((n for n, own in enumerate(places) if own & locations([node])), -1)
            for node in nodes
        ]
        try:
            return ends, self.pipeline.finish(marked, session), owners
        except CompileError:
            return ends, None, []
