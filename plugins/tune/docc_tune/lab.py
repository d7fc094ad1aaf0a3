"""One region on its own arguments: building its candidates, and measuring them."""

from __future__ import annotations

import time
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any

from attrs import evolve

from docc.choices import Choices, Part
from docc.ir import SDFG
from docc.nest import Nest
from docc.recipe import Recipe
from docc_tune.describing import outline, with_choices
from docc_tune.measuring.bench import Bench, Failure, OutOfTime, Ticket
from docc_tune.measuring.forks import run_apart
from docc_tune.measuring.snapshot import Memory, Snapshot
from docc_tune.pipeline import Built, Pipeline
from docc_tune.search.space import Space
from docc_tune.sizes import symbol_values
from docc_tune.store.records import Trial

Candidate = Choices | Recipe

#: A candidate may take so many times as long to build as the default, and so many seconds more.
_BUILD_FACTOR, _BUILD_SLACK = 4, 5.0


class Lab:
    """Raises Failure if the default itself cannot be built or run, and OutOfTime."""

    def __init__(self, pipeline: Pipeline, sdfg: SDFG, snapshot: Snapshot, deadline: float) -> None:
        self._pipeline, self.sdfg = pipeline, sdfg
        self.bench = Bench(snapshot, pipeline.workload.strict, deadline)
        #: Each distinct code that has been tried, apart from the default's.
        self.trials: list[Trial] = []
        self._by_code: dict[str, Trial] = {}
        self._built: dict[str, Built | Failure | None] = {}
        self._tickets: dict[int, Ticket] = {}
        start = time.monotonic()
        values = symbol_values(sdfg, Memory(snapshot).arguments)
        jobs = [self._survey, partial(outline, pipeline.workload, pipeline.machine, sdfg, values)]
        default, record = settled(jobs, deadline)
        self.build_seconds = time.monotonic() - start
        self._asked = default.asked
        self.forget()
        self.record = with_choices(record, self._asked.values())
        self.bench.set_default(default.ticket)
        own = self._by_code[default.code] = Trial({}, default.recipe, "ok", self.bench.seconds, 1.0)
        self._tickets[id(own)] = default.ticket

    @property
    def best(self) -> float:
        return max([1.0, *(each.gain for each in self.trials)])

    def forget(self) -> None:
        """Give a new search the space as it was at first. What has been measured is reused."""
        self.space = Space(self._asked.values())
        self.space.note({}, self._asked)

    def ticket(self, trial: Trial) -> Ticket:
        return self._tickets[id(trial)]

    def run(self, candidates: Sequence[Candidate]) -> list[Trial | None]:
        """Build all at once, and then measure one by one. None for those that time has cut off."""
        limit = _BUILD_FACTOR * self.build_seconds + _BUILD_SLACK
        names = [repr(c if isinstance(c, Recipe) else sorted(c.items())) for c in candidates]
        new = {n: c for n, c in zip(names, candidates, strict=True) if not self._built.get(n)}
        jobs = [partial(self._build, each) for each in new.values()]
        self._built.update(zip(new, run_apart(jobs, self.bench.deadline, limit), strict=True))
        results: list[Trial | None] = []
        for candidate, each in zip(candidates, map(self._built.get, names), strict=True):
            try:
                results.append(None if each is None else self._trial(candidate, each))
            except OutOfTime:
                results.append(None)
        return results

    def proposals(self) -> list[Recipe]:
        """What plugins would have tried."""
        options, found = self._pipeline.session().options, []
        for name, recipes in self._call("docc_propose_recipes", options=options):
            if all(isinstance(each, Recipe) for each in recipes):
                found += recipes
            else:
                warnings.warn(f"docc plugin {name!r} has proposed what is no recipe", stacklevel=1)
        return found

    def close(self) -> None:
        self.bench.close()

    def _trial(self, candidate: Candidate, built: Built | Failure) -> Trial:
        recipe = candidate if isinstance(candidate, Recipe) else None
        choices = None if isinstance(candidate, Recipe) else candidate
        if isinstance(built, Failure):
            return self._noted(Trial(choices, recipe, built.status, detail=built.detail))
        if choices is not None:
            choices = self.space.note(choices, built.asked)
        if built.code in self._by_code:
            return self._by_code[built.code]
        assert built.ticket
        bench, trial = self.bench, Trial(choices, recipe or built.recipe)
        try:
            speedup = bench.speedup(built.ticket, self.best)
            trial = evolve(
                trial, seconds=_rounded(bench.seconds / speedup), speedup=_rounded(speedup)
            )
        except Failure as failure:
            trial = evolve(trial, status=failure.status, detail=failure.detail)
        self._by_code[built.code], self._tickets[id(trial)] = trial, built.ticket
        return self._noted(trial)

    def _noted(self, trial: Trial) -> Trial:
        self.trials.append(trial)
        if trial.recipe is not None:
            self._call("docc_measured", recipe=trial.recipe, seconds=trial.seconds)
        return trial

    def _call(self, hook: str, **given: Any) -> list[tuple[str, list[Any]]]:
        workload, found = self._pipeline.workload, []
        given["nest"] = Nest(self.sdfg, workload.strict)
        for each in getattr(workload.compiler.hook, hook).get_hookimpls():
            try:
                result = each.function(*(given[name] for name in each.argnames))
                found.append((each.plugin_name, list(result or ())))
            except Exception as error:  # One broken plugin must not stop the others.
                message = f"docc plugin {each.plugin_name!r} failed in {hook}: {error!r}"
                warnings.warn(message, stacklevel=1)
        return found

    def _build(self, candidate: Candidate) -> Built:
        session = self._pipeline.session([part_of(candidate, 0)])
        return self._pipeline.build(self.sdfg, session, self._by_code)

    def _survey(self) -> Built:
        session = self._pipeline.session([Part()])
        session.is_surveying = True
        return self._pipeline.build(self.sdfg, session)


def part_of(candidate: Candidate, after: int) -> Part:
    return (
        Part(after, recipe=candidate) if isinstance(candidate, Recipe) else Part(after, candidate)
    )


def settled(jobs: Sequence[Any], deadline: float) -> list[Any]:
    """The results of jobs that must all succeed."""
    results: list[Any] = run_apart(jobs, deadline)
    for each in results:
        if each is None or isinstance(each, Failure):
            raise each or OutOfTime
    return results


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")
