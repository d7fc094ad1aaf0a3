"""One compilation: its options, the pass manager, and what was done on the way."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from attrs import define, field, frozen

from docc.choices import Choice, Part
from docc.errors import InvalidSDFGError, Location
from docc.failures import Failure, Optimization, Try, is_fault
from docc.ir import SDFG
from docc.recipe import Recipe, Step
from docc.symbolic import Expr
from docc.validation import validate

__all__ = ["Options", "Pass", "Remark", "Report", "Session"]

T = TypeVar("T")

#: A remark is compared with so many others at once, and with the rest for the report.
_RECENT_REMARKS = 200


@frozen
class Options:
    target: str = "auto"
    #: Forbid reordering float reductions and fusing multiply-adds.
    strict: bool = False
    #: Validate the SDFG after every pass that changes it, not only before and after them all.
    verify: bool = False
    #: The steps to take instead of those of the target's scheduler.
    recipe: Recipe | None = None
    #: Without a recipe: how to schedule the first loops. The others get the default.
    parts: tuple[Part, ...] = ()
    #: Whether the code may need libraries, such as BLAS.
    links: bool = True


@frozen
class Remark:
    """A decision of the optimizer, for people to read."""

    message: str
    location: Location | None = None
    #: A number that the message gives as a formula, for readers who know the sizes.
    amount: Expr | None = None

    def __str__(self) -> str:
        place = self.location
        return f"{place.file}:{place.line}: {self.message}" if place else self.message


@frozen
class Report:
    """The optimized SDFG, and how it came about. Timings are in seconds, by stage."""

    sdfg: SDFG
    recipe: Recipe
    remarks: tuple[Remark, ...]
    timings: tuple[tuple[str, float], ...]
    #: What the recipe's first step was applied to, if the target takes a recipe.
    unscheduled: SDFG | None = field(default=None, repr=False)


class Pass(ABC):
    """A rewrite of a whole SDFG. It returns its input if it finds nothing to do."""

    priority: int = 0
    #: Whether a target's pipeline is still right without it, so that it is left out if it fails.
    is_optional: bool = False

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def run(self, sdfg: SDFG, session: Session) -> SDFG: ...


@define(eq=False)
class Session:
    """What passes and targets share during one compilation."""

    options: Options = field(factory=Options)
    #: Gives what the plugins provide through one hook, such as ``"docc_schedule_kinds"``.
    provided: Callable[[str], list[Any]] = lambda hook: []
    remarks: list[Remark] = field(factory=list)
    steps: list[Step] = field(factory=list)
    timings: list[tuple[str, float]] = field(factory=list)
    #: The program as the scheduler got it.
    unscheduled: SDFG | None = None
    #: Whether a pass has applied the recipe of the options.
    has_replayed: bool = False
    #: The choices that the scheduler has come to, by name.
    asked: dict[str, Choice] = field(factory=dict)
    #: Whether the scheduler is to find out which values of its choices are legal.
    is_surveying: bool = False
    #: Set if failing optimizations are to be passed over. Without it, their errors are raised.
    current_try: Try | None = None
    _analyses: dict[Callable[[SDFG], Any], tuple[SDFG, Any]] = field(factory=dict, init=False)

    def remark(self, message: str, location: Location | None, amount: Expr | None = None) -> None:
        if (remark := Remark(message, location, amount)) not in self.remarks[-_RECENT_REMARKS:]:
            self.remarks.append(remark)

    def implementations(self) -> list[Any]:
        """The implementations of library nodes that the target takes."""
        offered = self.provided("docc_library_implementations")
        for target in self.provided("docc_targets"):
            if target.name == self.options.target:
                offered = list(target.implementations(offered))
        usable = (each for each in offered if self.options.links or not each.links)
        this = self.current_try
        return [e for e in usable if not this or this.admits(Optimization(f"the routine {e.name}"))]

    def analysis(self, analyse: Callable[[SDFG], T], sdfg: SDFG) -> T:
        """The result of a whole-program analysis, computed again only when the SDFG is new."""
        known = self._analyses.get(analyse)
        if known is None or known[0] is not sdfg:
            known = self._analyses[analyse] = (sdfg, analyse(sdfg))
        result: T = known[1]
        return result

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timings.append((stage, time.perf_counter() - start))

    def run(self, passes: Iterable[Pass], sdfg: SDFG, *, are_optional: bool = False) -> SDFG:
        for each in passes:
            work = partial(self._run, each, sdfg)
            # A user's recipe is about the loops as the target's passes leave them.
            if are_optional or (each.is_optional and self.options.recipe is None):
                name = f"the pass {each.name}"
                sdfg = self.attempt(name, sdfg.location, work, may_refuse=True) or sdfg
            else:
                sdfg = work()
        return sdfg

    def attempt(
        self, name: str, place: Location | None, work: Callable[[], T], *, may_refuse: bool = False
    ) -> T | None:
        """The result of an optimization, or None if the compile is to go on without it.

        If it `may_refuse`, a CompileError is about the program, and ends the compile.
        """
        this, optimization = self.current_try, Optimization(name, place)
        if this is None:
            return work()
        if not this.admits(optimization):
            return None
        options, steps, remarks = self.options, len(self.steps), len(self.remarks)
        try:
            return work()
        except Exception as error:
            if not is_fault(error, may_refuse=may_refuse):
                raise
            self.options = options
            del self.steps[steps:], self.remarks[remarks:]
            this.failures.append(Failure(optimization, error))
            return None

    def _run(self, each: Pass, sdfg: SDFG) -> SDFG:
        with self.timed(each.name):
            result = each.run(sdfg, self)
        if not isinstance(result, SDFG):
            raise TypeError(f"the pass {each.name} returned {type(result).__name__}, not an SDFG")
        if self.options.verify and result is not sdfg:
            self.check(result, f"the pass {each.name}")
        return result

    def check(self, sdfg: SDFG, culprit: str) -> None:
        """Validate an SDFG that the compiler made, where a fault is the compiler's own."""
        try:
            self.analysis(validate, sdfg)
        except InvalidSDFGError as error:
            raise InvalidSDFGError(
                f"{culprit} made an invalid SDFG: {error.message}",
                error.location,
                "This is a fault of docc or of a plugin; please report it.",
            ) from error

    def report(self, sdfg: SDFG) -> Report:
        remarks, timings = tuple(dict.fromkeys(self.remarks)), tuple(self.timings)
        return Report(sdfg, Recipe(self.steps), remarks, timings, self.unscheduled)
