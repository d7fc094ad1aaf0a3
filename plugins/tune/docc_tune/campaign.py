"""One tuning of one workload: its regions from the hottest on, and then the guard."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import cached_property, partial

from docc.recipe import Recipe
from docc.tuning import Workload
from docc_tune.lab import Candidate, Lab
from docc_tune.learning.transfer import Experience
from docc_tune.machines import this_machine
from docc_tune.measuring import guard
from docc_tune.measuring.bench import Failure, OutOfTime, ratio
from docc_tune.measuring.forks import run_apart
from docc_tune.program import Contender, Program
from docc_tune.regions import Region
from docc_tune.report import RegionReport, TuningReport
from docc_tune.search.exploring import Run, explore
from docc_tune.sharing.asking import Answer, Inquiry
from docc_tune.sharing.client import Client
from docc_tune.sizes import covers
from docc_tune.store.notebook import Notebook
from docc_tune.store.records import Trial, Verdict

#: How many neighbours' recipes a transfer tries.
FEW = 3
#: A region with less than this share of the time is left as it is.
LEAST_SHARE = 0.04
#: The best of many noisy timings is too good, so that many leaders are timed again.
_FINALISTS, _PLAYOFF_SECONDS = 4, 0.25

_Work = Callable[[Lab, Region, Run], None]


class Campaign:
    def __init__(
        self,
        workload: Workload,
        deadline: float,
        *,
        exact: bool = False,
        show: Callable[[str], None] = lambda status: None,
    ) -> None:
        self._start, self._deadline, self._show = time.monotonic(), deadline, show
        self.program, self._client = Program(workload, deadline, exact=exact), Client.named()
        self.notebook = Notebook(self._client.report if self._client else None)
        self.report = TuningReport(workload.sdfg.name, self.program.label)
        self.machine = this_machine()
        self._winners: dict[Region, Candidate] = {}
        self._shares: list[float] = []
        self._is_exact, self._is_settled = exact, False

    @cached_property
    def experience(self) -> Experience:
        return Experience.gather(self.notebook)

    @cached_property
    def inquiry(self) -> Inquiry | None:
        return Inquiry(self._client, self.program) if self._client else None

    def answer(self, region: Region) -> Answer:
        """What the server knows of a region."""
        return self.inquiry.answer(region) if self.inquiry else Answer()

    def advisor(self, region: Region) -> Experience:
        return self.experience.hearing(self.answer(region).heard)

    def flush(self) -> bool:
        """Send the results that wait for the server. Gives whether no more can be done."""
        return not self._client or self._client.flush()

    @cached_property
    def earlier(self) -> list[Verdict]:
        """The verdicts that cover the sizes of this call, the latest first."""
        program = self.program
        found = self.notebook.verdicts(program.key, self.machine)
        return [v for v in found if covers(v.sizes, program.workload.sdfg, program.values)]

    def survey(self) -> list[tuple[Region, float]]:
        """The regions that are worth tuning, with their shares of the time, the hottest first."""
        if not self._shares:
            self._show(f"{self.report.name}: timing the default")
            self._shares = self.program.survey()
            self.report.default_seconds = self.program.bench.seconds
            self.report.recipe = self.program.default
        ranked = sorted(zip(self.program.regions, self._shares, strict=True), key=lambda p: -p[1])
        return [
            (region, share)
            for rank, (region, share) in enumerate(ranked)
            if region.loops and (share >= LEAST_SHARE or not rank)
        ]

    def limit(self, deadline: float) -> None:
        self._deadline = self.program.bench.deadline = deadline

    def recall(self) -> TuningReport:
        """The report of the latest verdict for these sizes. Nothing is measured."""
        verdict = self.earlier[0]
        return TuningReport(self.report.name, verdict.label, verdict.speedup, steps=verdict.recipe)

    def search(self, seed: int = 0) -> TuningReport:
        def work(lab: Lab, region: Region, run: Run) -> None:
            if recipes := self.answer(region).recipes(lab.record):
                run(recipes)
            explore(lab, run, self.advisor(region), seed)

        return self._run(work)

    def transfer(self) -> TuningReport:
        return self._run(self._transfer)

    def settle(self, recipe: Recipe, speedup: float) -> None:
        """Keep the guard's verdict. It replaces those that it was measured against."""
        program, name = self.program, self.report.name
        verdict = Verdict(
            program.key,
            self.machine,
            program.sizes,
            name,
            program.label,
            recipe,
            speedup,
            time.time(),
        )
        self._keep(verdict)

    def adopt(self) -> None:
        """Have the workload's later calls follow the verdict."""
        if (adopt := self.program.workload.adopt) and self._is_settled:
            # From the store, a compile gets the recipes for other sizes too.
            adopt(None if self.notebook.is_usable else self.report.recipe)

    def _keep(self, verdict: Verdict) -> None:
        self.notebook.settle(verdict, self.earlier)
        self._is_settled = True

    def _run(self, work: _Work) -> TuningReport:
        report = self.report
        with closing(self.program.bench):
            try:
                self._regions(work)
            except KeyboardInterrupt:
                report.is_interrupted = True
            except OutOfTime:
                report.notes.append("The budget has ended before all regions were tried.")
            try:
                if report.default_seconds is not None:
                    self._confirm()
            except OutOfTime:
                report.notes.append("The budget has ended before a winner could be confirmed.")
                report.notes.append("Another tuning starts from the best of these trials.")
            except Failure as failure:
                report.notes.append(f"The winner has failed in the whole program: {failure.detail}")
        if not report.steps.steps:
            for each in report.regions:
                each.choices, each.speedup = {}, 1.0
        if self.inquiry and not report.is_interrupted:
            self.inquiry.mark_used()
        self.flush()
        self.adopt()
        report.elapsed = time.monotonic() - self._start
        return report

    def _regions(self, work: _Work) -> None:
        hot, program = self.survey(), self.program
        answers = [self.answer(region) for region, _ in hot]
        if advised := sum(bool(each.heard) for each in answers):
            self.report.notes.append(f"The server has advice for {advised} of its regions.")
        if not hot:
            self.report.notes.append("It has no loops to tune.")
        # The last build holds the program twice, for these sizes and for all others.
        kernels = 1 + sum(bool(each.recipe.steps) for each in self.earlier)
        reserve = 4 * program.build_seconds + guard.duration(program.bench.seconds, kernels) + 1
        end, overhead = self._deadline - reserve, 0.0
        for position, (region, share) in enumerate(hot):
            now = time.monotonic()
            allowed = (end - now) * share / sum(each for _, each in hot[position:])
            # Rather one region with a few trials than several with none.
            allowed = min(max(allowed, 3 * (overhead or program.build_seconds)), end - now)
            if allowed <= overhead:
                raise OutOfTime
            outcome = RegionReport(region.location, share)
            try:
                lab = program.lab(region, end)
            except Failure as failure:
                self.report.notes.append(f"{region.location}: not tuned: {failure.detail}")
                continue
            overhead = time.monotonic() - now
            if lab:
                self.report.regions.append(outcome)
                self._region(lab, region, outcome, now + allowed, work)

    def _region(
        self, lab: Lab, region: Region, outcome: RegionReport, end: float, work: _Work
    ) -> None:
        outcome.trials, hard_end = lab.trials, lab.bench.deadline

        def run(candidates: Sequence[Candidate]) -> list[Trial | None]:
            known = len(lab.trials)
            try:
                return lab.run(candidates)
            finally:
                self.notebook.add(lab.record, lab.trials[known:])
                place = f":{region.location.line}" if region.location else ""
                self._show(f"{self.report.name}{place}: {len(lab.trials)} trials, {lab.best:.2f}x")

        with closing(lab):
            playoff = 0.5 + max(_PLAYOFF_SECONDS, 4 * (_FINALISTS + 1) * lab.bench.seconds)
            lab.bench.deadline = end - min(playoff, (end - time.monotonic()) / 4)
            try:
                work(lab, region, run)
            finally:
                lab.bench.deadline = hard_end
                if winner := self._playoff(lab):
                    trial, outcome.speedup = winner
                    outcome.choices = trial.choices
                    assert trial.recipe is not None
                    self._winners[region] = trial.recipe if trial.choices is None else trial.choices

    def _transfer(self, lab: Lab, region: Region, run: Run) -> None:
        advice = self.advisor(region).advise(lab.record, lab.space, FEW)
        recipes = [*self.answer(region).recipes(lab.record), *lab.proposals()]
        candidates: list[Candidate] = [*advice, *recipes]
        if candidates:
            run(candidates)
        elif lab.space.choices:
            self.report.notes.append("No similar nest has gained by a recipe, so none was tried.")

    def _playoff(self, lab: Lab) -> tuple[Trial, float] | None:
        leaders = sorted(lab.trials, key=lambda each: -each.gain)[:_FINALISTS]
        leaders = [each for each in leaders if each.gain > max(1.02, 0.85 * lab.best)]
        gains = [each.gain for each in leaders]
        if len(leaders) > 1 and lab.bench.default:
            with suppress(Failure, OutOfTime):
                tickets = [lab.bench.default, *map(lab.ticket, leaders)]
                default, *times = lab.bench.race(tickets, _PLAYOFF_SECONDS, 3)
                gains = [ratio(default, each) for each in times]
        best = max(zip(leaders, gains, strict=True), key=lambda each: each[1], default=None)
        return best if best and best[1] > 1.02 else None

    def _confirm(self) -> None:
        """The new recipe, and any earlier one for these sizes, against the default."""
        program, report = self.program, self.report
        self._show(f"{report.name}: timing the winner afresh")
        # With exact sizes compiled in, even the default's choices may gain.
        is_new = bool(self._winners) or (self._is_exact and bool(program.sizes))
        jobs = [partial(program.build_with, self._winners)] * is_new
        jobs += [partial(program.rebuild, each) for each in self.earlier if each.recipe.steps]
        contenders: list[Contender] = []
        for result in run_apart(jobs, self._deadline):
            if result is None:
                raise OutOfTime
            if isinstance(result, Failure):
                report.notes.append(f"A winner does not fit the whole program: {result.detail}")
            else:
                contenders.append(result)
        tickets = [built.ticket for _, built, _ in contenders if built.ticket]
        outcomes = guard.confirm(program.bench, tickets) if tickets else []
        confirmed = [(o, c) for o, c in zip(outcomes, contenders, strict=True) if o.is_confirmed]
        if not confirmed:
            if outcomes:
                gain, noise = outcomes[0].speedup, outcomes[0].noise - 1
                found = f"The best gave {gain:.2f}x afresh, with {noise:.1%} of noise"
                report.notes.append(f"{found}: too little, or not in every process.")
            if (report.trials or outcomes) and not report.is_interrupted:
                self.settle(Recipe(), 1.0)
            return
        outcome, (steps, built, verdict) = max(confirmed, key=lambda each: each[0].speedup)
        report.speedup, report.noise = outcome.speedup, outcome.noise
        report.steps, report.recipe = steps, built.recipe
        if verdict:
            report.sizes = verdict.label
            report.notes.append("The winner is that of an earlier tuning.")
            self._keep(verdict)
        else:
            self.settle(steps, outcome.speedup)
