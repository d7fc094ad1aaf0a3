"""The process of one job. It has limits and a folder of its own, and is not told of the database.

It talks to its worker in lines of JSON:

    worker: {"problem": ..., "seconds": ..., "memory": ..., "trials": ...}
    child:  {"nest": the record of the nest on this machine}
    worker: {"known": the records of this nest and of its neighbours, "model": base64}
    child:  {"trials": [...]}, after each batch
    child:  {"done": the outcome in words}, or at any point {"refused": why}
"""

from __future__ import annotations

import base64
import json
import os
import resource
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import Any

from docc.compiler import default_compiler
from docc.errors import CompileError
from docc.tuning import Workload
from docc_server.farm import inputs
from docc_server.farm.admission import admit
from docc_server.farm.guarding import guarded
from docc_tune.describing import describe
from docc_tune.lab import Candidate, Lab
from docc_tune.learning.network import Model
from docc_tune.learning.transfer import Experience, seed_nests
from docc_tune.measuring.bench import Failure, OutOfTime
from docc_tune.measuring.snapshot import Snapshot
from docc_tune.pipeline import Pipeline
from docc_tune.search.exploring import explore
from docc_tune.store.coding import decode, encode
from docc_tune.store.records import NestRecord, Trial

#: The seconds for building and running the default, before the search's own begin.
PREPARING_SECONDS = 120.0
_LARGEST_FILE = 256 << 20


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Its own children are then stopped too.
    order = _receive()
    seconds = int(order["seconds"] + PREPARING_SECONDS) * len(os.sched_getaffinity(0))
    limits = {
        resource.RLIMIT_AS: order["memory"],
        resource.RLIMIT_CPU: seconds,
        resource.RLIMIT_FSIZE: _LARGEST_FILE,
        resource.RLIMIT_CORE: 0,
    }
    for kind, most in limits.items():
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(kind, (most, most))
    try:
        _send(done=_tune(order))
    except CompileError as error:
        _send(refused=error.message)
    except Failure as failure:
        if failure.status in ("crashed", "unbuilt"):  # This may be the machine's fault.
            raise
        _send(refused=f"it fails on made-up data: {failure.detail}")
    except OutOfTime:
        _send(refused=f"it takes over {PREPARING_SECONDS:.0f} s to build and run once")
    except MemoryError:
        _send(refused="it needs too much memory")


def _tune(order: dict[str, Any]) -> str:
    problem, compiler = order["problem"], default_compiler()
    sdfg, settings = admit(problem), (compiler, problem["target"], problem["strict"])
    values = inputs.symbol_values(sdfg, problem["sizes"])
    # It is filed as its sender knows it, and runs with its guards.
    record = describe(Pipeline(Workload(sdfg, (), *settings)), sdfg, values)
    _send(nest=encode(record))
    told = _receive()
    known = [decode(each, NestRecord) for each in told["known"]]
    experience = Experience([*known, *seed_nests()], Model.loads(base64.b64decode(told["model"])))
    # The arrays, their snapshot, and in the measuring process these and the expected results.
    snapshot = Snapshot.of(inputs.arguments(sdfg, values, order["memory"] // 10))
    pipeline = Pipeline(Workload(guarded(sdfg), (), *settings))
    deadline = time.monotonic() + PREPARING_SECONDS
    with closing(Lab(pipeline, pipeline.simplified(), snapshot, deadline)) as lab:
        lab.record, lab.bench.deadline = record, time.monotonic() + order["seconds"]

        def run(candidates: Sequence[Candidate]) -> list[Trial | None]:
            before, found = len(lab.trials), lab.run(candidates)
            _send(trials=[encode(each.without_data()) for each in lab.trials[before:]])
            return found

        explore(lab, run, experience, int(time.time()), order["trials"])
    return f"{len(lab.trials)} trials, the best at {lab.best:.2f}x"


def _send(**message: object) -> None:
    print(json.dumps(message), flush=True)


def _receive() -> Any:
    return json.loads(sys.stdin.readline())


if __name__ == "__main__":
    main()
