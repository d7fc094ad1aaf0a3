"""A recipe in the making."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from attrs import Factory, define, evolve, field

from docc.analysis import Parallelism, parallelism
from docc.choices import AUTO, Choice, Choices, Value
from docc.errors import Location
from docc.ir import For
from docc.nest import LoopRole, Nest, Refusal, Site, Transformation
from docc.recipe import Step
from docc.session import Session
from docc_sdk.native.machine import Machine
from docc_sdk.pipeline.simplify import Tidy
from docc_sdk.transforms import LoopStep


@define(eq=False)
class Plan:
    """The nest as the steps so far have left it."""

    nest: Nest
    session: Session
    thread: str | None
    vector: str | None
    machine: Machine
    #: What a tuner has chosen, or None if there is no tuner.
    choices: Choices | None = None
    #: How many outermost loops, before and after those that are being scheduled, are left alone.
    before: int = 0
    after: int = 0
    steps: list[Step] = field(factory=list)
    #: Why the last step that was tried did not apply.
    refusal: str = ""
    #: Whether the nest was simplified after the steps that came before this plan.
    is_tidy: bool = True
    _given: Container[str] = Factory(lambda self: self.nest.containers, takes_self=True)
    _tidied: int = 0
    _parallel: dict[tuple[For, object], Parallelism] = field(factory=dict)

    @property
    def is_surveying(self) -> bool:
        return self.session.is_surveying

    def has_made(self, container: str) -> bool:
        return container not in self._given

    def choose(self, choice: Choice) -> Value:
        """The tuner's value, or else the default. The tuner learns that this choice matters."""
        if self.choices is None:
            return choice.default
        known = self.session.asked.setdefault(choice.name, choice)
        if known.values != choice.values:
            values = tuple(dict.fromkeys((*known.values, *choice.values)))
            self.session.asked[choice.name] = evolve(known, values=values)
        value = self.choices.get(choice.name, choice.default)
        return value if value in choice.values else choice.default

    def number(self, choice: Choice, automatic: int = 0) -> int:
        value = self.choose(choice)
        assert value == AUTO or isinstance(value, int)
        return value if isinstance(value, int) else automatic

    def scaled(self, choice: Choice, unit: float, automatic: int = 0) -> int:
        value = self.choose(choice)
        return max(int(value * unit), 1) if isinstance(value, int | float) else automatic

    def numbers(self, parent: LoopRole = ()) -> range:
        """Those of the loops directly in a loop, or of the outermost that are being scheduled."""
        count = len(self.nest.children(parent))
        return range(count) if parent else range(self.before, count - self.after)

    def take(self, step: LoopStep, remark: str = "") -> bool:
        """Apply a step if it is legal. The remark says what it does for the loop."""
        result = self._attempt(step, self._place(step.loop))
        if isinstance(result, Refusal):
            self.refusal = result.reason
            return False
        if remark:
            self.say(self.nest.site(step.loop), remark)
        self.nest = result
        self.steps.append(step.step)
        return True

    def visit(self, visit: Callable[[Plan, LoopRole], object], role: LoopRole) -> None:
        """Let one part of the scheduler work on a loop. If it fails, the loop stays as it was."""
        name = f"the scheduler's {getattr(visit, '__name__', 'visit').strip('_')}"
        with self.all_or_nothing() as steps:
            steps.ok = self.session.attempt(name, self._place(role), lambda: [visit(self, role)])

    def _attempt(self, step: Transformation, place: Location | None) -> Nest | Refusal:
        def work() -> Nest | Refusal:
            result = step.attempt(self.nest)
            if self.session.options.verify and isinstance(result, Nest):
                self.session.check(result.sdfg, f"the step {step.step}")
            return result

        result = self.session.attempt(f"the step {step.name}", place, work)
        return Refusal(f"the step {step.name} has failed") if result is None else result

    def _place(self, role: LoopRole) -> Location | None:
        return site.loop.location if (site := self.nest.find(role)) else None

    @contextmanager
    def all_or_nothing(self) -> Iterator[SimpleNamespace]:
        """The steps taken inside are undone, unless `ok` is set on what this gives."""
        nest, count, outcome = self.nest, len(self.steps), SimpleNamespace(ok=False)
        yield outcome
        if not outcome.ok:
            self.nest = nest
            del self.steps[count:]

    def say(self, site: Site, remark: str) -> None:
        self.session.remark(f"loop `{site.loop.variable}` {remark}", site.loop.location)

    def tidy(self) -> bool:
        """Simplify, if a step has been taken since the last time."""
        if self.is_tidy and len(self.steps) == self._tidied:
            return False
        if isinstance(result := self._attempt(Tidy(), self.nest.sdfg.location), Refusal):
            return False
        self.nest = result
        self.steps.append(Tidy().step)
        self.is_tidy, self._tidied = True, len(self.steps)
        return True

    def parallelism(self, site: Site) -> Parallelism:
        key = site.loop, tuple(site.facts.conditions)
        if key not in self._parallel:
            nest = self.nest
            self._parallel[key] = parallelism(site.loop, site.facts, nest.containers, nest.strict)
        return self._parallel[key]

    def is_parallel(self, site: Site) -> bool:
        return self.parallelism(site).obstacle is None

    def top_down(self, visit: Callable[[Plan, LoopRole], object], parent: LoopRole = ()) -> None:
        """Visit each loop before those in it. A visit may change its loop and the later ones."""
        number = self.numbers(parent).start
        while self.nest.find(role := (*parent, number)) and number in self.numbers(parent):
            self.visit(visit, role)
            if self.nest.find(role) and number in self.numbers(parent):
                self.top_down(visit, role)
            number += 1

    def bottom_up(self, visit: Callable[[Plan, LoopRole], object], parent: LoopRole = ()) -> None:
        """Visit each loop after those in it and after it, so that a visit may replace its loop."""
        for number in reversed(self.numbers(parent)):
            self.bottom_up(visit, (*parent, number))
            self.visit(visit, (*parent, number))
