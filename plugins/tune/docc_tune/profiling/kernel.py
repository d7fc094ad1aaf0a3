"""A kernel that adds the times of its regions to a profile."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import Any

from docc.analysis import effects
from docc.ir import Call, For, Library, Node
from docc.ir.traversal import walk
from docc.recipe import Recipe
from docc.runtime import MISMATCH, Kernel
from docc.tuning import Workload
from docc_tune.pipeline import Pipeline
from docc_tune.profiling import counters
from docc_tune.profiling.marks import Ledger, instrumented
from docc_tune.profiling.profile import MOST_EVENTS, Profile, RegionProfile


class ProfiledKernel(Kernel):
    """The code is that of an ordinary compile, with marks between its regions."""

    def __init__(self, workload: Workload, recipe: Recipe | None, profile: Profile | None) -> None:
        self.report = workload.compiler.optimize(
            workload.sdfg, workload.target, strict=workload.strict, recipe=recipe
        )
        marked, nodes = instrumented(self.report.sdfg)
        pipeline = Pipeline(workload)
        self._kernel = pipeline.kernel(marked, pipeline.session())
        self._regions = [
            RegionProfile(f"{workload.sdfg.name}: {_title(node)}", _location(node), node=node)
            for node in nodes
        ]
        self.profile = profile or Profile(counters.available()[1])
        self.profile.known += self._regions
        self._lock = threading.Lock()
        self.attempt = self._attempt

    @property
    def files(self) -> Mapping[str, str]:
        return self._kernel.files

    @property
    def binary(self) -> str | None:
        return self._kernel.binary

    def mismatch(self, *args: Any) -> str:
        return self._kernel.mismatch(*args, Ledger.new(0).argument)

    def _attempt(self, *args: Any) -> Any:
        names, room = counters.available()[0], max(MOST_EVENTS - len(self.profile.events), 0)
        with counters.counting() as files:
            ledger = Ledger.new(len(self._regions), len(names), files, room)
            result = self._kernel.attempt(*args, ledger.argument)
        if result is not MISMATCH:
            with self._lock:
                self._add(ledger, names)
        return result

    def _add(self, ledger: Ledger, names: tuple[str, ...]) -> None:
        for region, row in zip(self._regions, ledger.totals.tolist(), strict=True):
            region.calls += row[0]
            region.seconds += row[1] / 1e9
            for name, count in zip(names, row[2:], strict=True):
                region.counters[name] = region.counters.get(name, 0) + count
        thread = threading.get_native_id()
        self.profile.events += (
            (self._regions[n], thread, start, end) for n, start, end in ledger.log.tolist()
        )


def _title(node: Node) -> str:
    if isinstance(node, Library):
        return node.kind
    written = sorted(effects(node).writes - effects(node).declares)
    head = f"for {node.variable}" if isinstance(node, For) else "while"
    head = node.function if isinstance(node, Call) else head
    return f"{head} -> {', '.join(written[:3])}" if written else head


def _location(node: Node) -> Any:
    return next(filter(None, (each.location for each in walk([node]))), None)
