"""The tuner that front ends find through the hook."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from docc.errors import CompileError
from docc.recipe import Recipe
from docc.runtime import Kernel
from docc.symbolic import FALSE
from docc.tuning import Tuner, Workload
from docc_tune.campaign import LEAST_SHARE, Campaign
from docc_tune.captures import write_captures
from docc_tune.measuring.bench import OutOfTime
from docc_tune.profiling.kernel import ProfiledKernel
from docc_tune.progress import progress_bar
from docc_tune.report import TuningReport
from docc_tune.sharing.asking import SETTLED_SECONDS
from docc_tune.sharing.connection import Server
from docc_tune.sizes import symbol_values
from docc_tune.watching import Watcher

#: A transfer that has not ended after so many seconds keeps the default.
_TRANSFER_SECONDS = 600.0


class LearningTuner(Tuner):
    name = "tune"

    def tune(
        self,
        workloads: Sequence[Workload],
        budget: float,
        *,
        exact: bool = False,
        seed: int = 0,
        progress: bool = True,
        start: float | None = None,
        **unknown: Any,
    ) -> list[TuningReport]:
        """The budget runs from `start`, by `time.monotonic`. The hottest workload comes first."""
        if unknown:
            raise TypeError(f"tuning takes no option {', '.join(map(repr, unknown))}")
        if (
            isinstance(budget, bool)
            or not isinstance(budget, int | float)
            or not 0 < budget < math.inf
        ):
            raise CompileError(f"the budget must be a number of seconds above 0, not {budget!r}")
        deadline = (start or time.monotonic()) + budget
        with progress_bar(budget, progress) as show:
            campaigns = [Campaign(each, deadline, exact=exact, show=show) for each in workloads]
            for each in campaigns if len(campaigns) > 1 else ():
                with suppress(OutOfTime):
                    each.survey()
            campaigns.sort(key=lambda each: -(each.report.default_seconds or 0))
            times = [each.report.default_seconds or 1e-9 for each in campaigns]
            times = [each for each in times if each >= LEAST_SHARE * sum(times)] or times[:1]
            for position, campaign in enumerate(campaigns[: len(times)]):
                now = time.monotonic()
                campaign.limit(now + (deadline - now) * times[position] / sum(times[position:]))
                campaign.search(seed)
                if campaign.report.is_interrupted:
                    break
            for each in campaigns[len(times) :]:
                each.report.notes.append("It takes too little of the time to be tuned.")
        for each in campaigns:
            workload = each.program.workload
            if caveat := workload.compiler.target(workload.target).timing_caveat():
                each.report.notes.append(caveat)
        return [each.report for each in campaigns]

    def transfer(self, workload: Workload) -> TuningReport:
        campaign = Campaign(workload, time.monotonic() + _TRANSFER_SECONDS)
        if campaign.earlier and not (campaign.inquiry and campaign.inquiry.has_news):
            campaign.flush()
            return campaign.recall()
        return _transferred(campaign)

    def consult(self, workload: Workload) -> float:
        sdfg = workload.sdfg
        values = symbol_values(sdfg, workload.arguments)
        if not Server.named() or any(each.subs(values) is FALSE for each in sdfg.assumptions):
            return SETTLED_SECONDS
        try:
            campaign = Campaign(workload, time.monotonic() + _TRANSFER_SECONDS)
            assert campaign.inquiry
            if campaign.inquiry.has_news:
                _transferred(campaign)
        except CompileError:  # The target is not tuned, or the call itself will raise.
            return 0.0
        return campaign.inquiry.seconds if campaign.flush() else 0.0

    def watch(self, workload: Workload, kernel: Kernel, mode: str) -> Callable[..., Any]:
        return Watcher(workload, kernel, None if mode == "online" else self.transfer)

    def profile(self, workload: Workload, recipe: Recipe | None, profile: Any = None) -> Kernel:
        return ProfiledKernel(workload, recipe, profile)

    def capture(self, workload: Workload, folder: str | os.PathLike[str]) -> list[Path]:
        return write_captures(workload, Path(folder))


def _transferred(campaign: Campaign) -> TuningReport:
    report = campaign.transfer()
    if report.is_interrupted:
        raise KeyboardInterrupt
    return report
