"""The times of regions, as a table and as a trace for Chrome or Perfetto."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from attrs import define, field

from docc.errors import Location
from docc.ir import Node
from docc_tune.text import duration, table

#: The trace keeps so many runs of regions. The table counts them all.
MOST_EVENTS = 100_000


@define(eq=False)
class RegionProfile:
    name: str
    location: Location | None
    calls: int = 0
    seconds: float = 0.0
    counters: dict[str, int] = field(factory=dict)
    #: What is timed, in the SDFG of the kernel's report.
    node: Node | None = field(default=None, repr=False)


@define(eq=False)
class Profile:
    """The sums over all calls so far. It prints as a table."""

    #: Why there are no hardware counters, or nothing if there are.
    missing_counters: str = ""
    #: All regions of the kernels, and the thread, the start and the end of each run in nanoseconds.
    known: list[RegionProfile] = field(factory=list)
    events: list[tuple[RegionProfile, int, int, int]] = field(factory=list)

    @property
    def regions(self) -> list[RegionProfile]:
        """Those that have run, the hottest first."""
        return sorted((each for each in self.known if each.calls), key=lambda r: -r.seconds)

    def clear(self) -> None:
        self.events.clear()
        for each in self.known:
            each.calls, each.seconds, each.counters = 0, 0.0, {}

    def trace(self) -> dict[str, Any]:
        """In Chrome's trace event format."""
        origin = min((start for _, _, start, _ in self.events), default=0)
        events = [
            {
                "name": region.name,
                "cat": "region",
                "ph": "X",
                "ts": (start - origin) / 1000,
                "dur": (end - start) / 1000,
                "pid": os.getpid(),
                "tid": thread,
                "args": {"source": _place(region.location)},
            }
            for region, thread, start, end in self.events
        ]
        return {"traceEvents": events, "displayTimeUnit": "ms"}

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(json.dumps(self.trace()), encoding="utf-8")

    def __str__(self) -> str:
        regions = self.regions
        total = sum(each.seconds for each in regions) or 1
        names = list(dict.fromkeys(name for each in regions for name in each.counters))
        rows = [
            [
                each.name,
                _place(each.location),
                f"{each.calls:,}",
                duration(each.seconds),
                f"{each.seconds / total:.1%}",
                *(f"{each.counters.get(name, 0):,}" for name in names),
            ]
            for each in regions
        ]
        heads = ["region", "source", "runs", "time", "share", *names]
        lines = [table(heads, rows, numbers_from=2) if rows else "No region has run."]
        if self.missing_counters:
            lines.append(f"No hardware counters: {self.missing_counters}.")
        if sum(each.calls for each in regions) > len(self.events):
            lines.append(f"The trace has only the first {len(self.events):,} runs.")
        return "\n".join(lines)


def _place(location: Location | None) -> str:
    return f"{Path(location.file).name}:{location.line}" if location else ""
