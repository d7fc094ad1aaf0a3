"""Speedups, their geometric means, and the JSON form of a run."""

import os
import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import geometric_mean
from typing import Any

from docc_cli.benchmark.contenders import REFERENCE
from docc_cli.benchmark.records import Peaks, Row, Settings
from docc_cli.benchmark.roofline import roofline
from docc_cli.machine import available_cores, processor_name


@dataclass(frozen=True)
class Mean:
    """The geometric mean of a contender's speedups, and the number of cases it covers."""

    contender: str
    over: tuple[str, ...]
    speedup: float
    cases: int


def case_labels(cases: Sequence[tuple[str, str]]) -> list[str]:
    """For each path and name, the name alone unless another case has it too."""
    uses = Counter(name for _, name in cases)
    return [name if uses[name] == 1 else f"{path}:{name}" for path, name in cases]


def speedup(row: Row, contender: str, over: Sequence[str] = (REFERENCE,)) -> float | None:
    """How many times faster `contender` is than the fastest of `over` that gave right answers."""
    time = row.best(contender)
    baselines = [best for name in over if (best := row.best(name))]
    return min(baselines) / time if time and baselines else None


def means(rows: Sequence[Row], contenders: Sequence[str], reference: str = REFERENCE) -> list[Mean]:
    """Each contender against the reference, then docc against the fastest of all the others."""
    pairs: list[tuple[str, tuple[str, ...]]]
    pairs = [(name, (reference,)) for name in contenders if name != reference]
    peers = tuple(name for name in contenders if name != "docc")
    if "docc" in contenders and len(peers) > 1:
        pairs.append(("docc", peers))
    found = []
    for contender, over in pairs:
        if ratios := [ratio for row in rows if (ratio := speedup(row, contender, over))]:
            found.append(Mean(contender, over, geometric_mean(ratios), len(ratios)))
    return found


def as_json(
    rows: Sequence[Row],
    contenders: Sequence[str],
    settings: Settings,
    peaks: Peaks | None,
    reference: str = REFERENCE,
) -> dict[str, Any]:
    return {
        "machine": {
            "processor": processor_name(),
            "cores": available_cores(),
            "omp_num_threads": os.environ.get("OMP_NUM_THREADS"),
            "python": platform.python_version(),
            "peaks": asdict(peaks) if peaks else None,
        },
        "settings": asdict(settings),
        "cases": [
            {
                "name": row.name,
                "path": row.path,
                "contenders": {
                    name: {
                        **asdict(result),
                        "best": result.best,
                        "speedup": speedup(row, name, [reference]),
                    }
                    for name, result in row.measurements.items()
                },
                "roofline": (
                    asdict(row.work) | asdict(roofline(row.work, peaks, row.best("docc")))
                    if row.work and peaks
                    else None
                ),
            }
            for row in rows
        ],
        "geometric_means": [asdict(mean) for mean in means(rows, contenders, reference)],
    }
