"""A contest between the default and a few neighbours' recipes, on a program's own calls."""

from __future__ import annotations

import random
import statistics
import time
from contextlib import closing, suppress
from functools import partial

from attrs import define, evolve, field

from docc.choices import Choices
from docc.recipe import Recipe
from docc.runtime import Kernel, reopen
from docc.tuning import Workload
from docc_tune.campaign import FEW, Campaign
from docc_tune.measuring import guard
from docc_tune.measuring.bench import Failure, OutOfTime, ratio
from docc_tune.measuring.forks import run_apart
from docc_tune.program import Contender
from docc_tune.store.records import NestRecord, Trial

#: A round calls each entrant once. After the first rounds, those that are clearly slower leave.
_FIRST_ROUNDS, _ROUNDS, _SLOWER = 2, 9, 0.9
_PREPARING_SECONDS = 600.0


@define(eq=False)
class _Entrant:
    kernel: Kernel
    #: None for the default and its control.
    contender: Contender | None = None
    trial: Trial | None = None
    times: list[float] = field(factory=list)


@define(eq=False)
class Contest:
    """The entrants differ in the hottest region. Each has passed the check in a child process."""

    _campaign: Campaign
    _nest: NestRecord
    #: The hottest region's share of the time.
    _share: float
    _entrants: list[_Entrant]
    _waiting: list[_Entrant] = field(factory=list)

    @classmethod
    def prepare(cls, workload: Workload) -> Contest | None:
        """None if these sizes are settled, or if there is nothing to try."""
        deadline = time.monotonic() + _PREPARING_SECONDS
        campaign = Campaign(workload, deadline)
        program = campaign.program
        with closing(program.bench), suppress(Failure, OutOfTime):
            for region, share in [] if campaign.earlier else campaign.survey()[:1]:
                if not (lab := program.lab(region, deadline)):
                    return None
                lab.close()
                advice = campaign.advisor(region).advise(lab.record, lab.space, FEW)
                jobs = [partial(program.build_with, {region: each}) for each in advice]
                built = zip(advice, run_apart(jobs, deadline), strict=True)
                entrants = [_checked(campaign, lab.record, *each) for each in built]
                default = program.bench.default and reopen(program.bench.default)
                if default and (passed := list(filter(None, entrants))):
                    return cls(
                        campaign, lab.record, share, [_Entrant(default), _Entrant(default), *passed]
                    )
        return None

    @property
    def next(self) -> Kernel:
        if not self._waiting:
            shuffler = random.Random(len(self._entrants[0].times))
            self._waiting = shuffler.sample(self._entrants, len(self._entrants))
        return self._waiting[-1].kernel

    def add(self, seconds: float) -> bool:
        """Take the time of a call of `next`. Gives whether the contest is over."""
        self._waiting.pop().times.append(seconds)
        default, control, *others = self._entrants
        if self._waiting or len(default.times) < _FIRST_ROUNDS:
            return False
        is_over = len(default.times) >= _ROUNDS
        leaving = [e for e in others if is_over or ratio(default.times, e.times) < _SLOWER]
        if leaving:
            self._campaign.notebook.add(self._nest, list(map(self._trial, leaving)))
        if is_over or leaving == others:
            self._decide(default, control, others if is_over else [])
            self._campaign.flush()
            return True
        self._entrants = [each for each in self._entrants if each not in leaving]
        return False

    def _trial(self, entrant: _Entrant) -> Trial:
        """What the region has gained, if all of the change in the whole call is its own."""
        assert entrant.trial
        default = self._entrants[0].times
        left = max(self._share - 1 + 1 / ratio(default, entrant.times), self._share / 100)
        seconds = statistics.median(default) * left
        return evolve(entrant.trial, seconds=seconds, speedup=self._share / left)

    def _decide(self, default: _Entrant, control: _Entrant, others: list[_Entrant]) -> None:
        outcomes = [(guard.judge(default.times, control.times, e.times), e) for e in others]
        confirmed = [
            (o.speedup, e.contender) for o, e in outcomes if o.is_confirmed and e.contender
        ]
        if confirmed:
            speedup, winner = max(confirmed, key=lambda each: each[0])
            self._campaign.report.recipe = winner.built.recipe
            self._campaign.settle(winner.steps, speedup)
            self._campaign.adopt()
        else:
            self._campaign.settle(Recipe(), 1.0)


def _checked(
    campaign: Campaign, nest: NestRecord, choices: Choices, built: Contender | Failure | None
) -> _Entrant | None:
    try:
        if isinstance(built, Failure):
            raise built
        if built and (ticket := built.built.ticket):
            campaign.program.bench.check(ticket)
            kernel = reopen(ticket)
            return _Entrant(kernel, built, Trial(choices, built.steps)) if kernel else None
    except Failure as failure:
        campaign.notebook.add(nest, [Trial(choices, None, failure.status, detail=failure.detail)])
    return None
