"""Run ONNX's node tests, and sort them into passed, refused, wrong and crashed."""

import argparse
import json
import queue
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import onnx

from support.onnx_nodes import (
    CACHE,
    KINDS,
    Outcome,
    Worker,
    all_cases,
    check,
    in_double,
    unexpanded,
)
from support.onnx_table import page


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="auto")
    parser.add_argument("--operators", nargs="+", metavar="NAME", help="only the tests of these")
    parser.add_argument("-k", "--match", default="", help="only names with this regular expression")
    parser.add_argument("--skip", help="no names with this regular expression")
    parser.add_argument(
        "--again",
        nargs="*",
        choices=[*KINDS, "new"],
        help="only tests with these recorded outcomes; by default, all that have not passed",
    )
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--pause", type=Path, metavar="FILE", help="wait while this file exists")
    parser.add_argument("--record", type=Path, metavar="FILE", help="where outcomes are kept")
    parser.add_argument("--table", type=Path, metavar="FILE", help="write the table of operators")
    parser.add_argument("-v", "--verbose", action="store_true", help="print reasons in full")
    return parser.parse_args()


def recorded(path):
    """The latest outcome of each test."""
    rows = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {name: Outcome(kind, reason) for name, kind, reason in rows}


def chosen(cases, outcomes, options):
    again = [*KINDS, "new"] if options.again is None else options.again or [*KINDS[1:], "new"]
    return [
        case
        for case in cases
        if (not options.operators or case.operator in options.operators)
        and re.search(options.match, case.name)
        and not (options.skip and re.search(options.skip, case.name))
        and outcomes.get(case.name, Outcome("new")).kind in again
    ]


def sweep(cases, options):
    """Each case with its outcome."""
    idle = queue.SimpleQueue()

    def run(case):
        while options.pause and options.pause.exists():
            time.sleep(1)
        worker = idle.get()
        outcome = worker.check(case)
        idle.put(worker)
        return case, outcome

    with ExitStack() as stack:
        for _ in range(options.workers):
            idle.put(stack.enter_context(Worker(options.target)))
        yield from stack.enter_context(ThreadPoolExecutor(options.workers)).map(run, cases)


def write_table(cases, outcomes, options):
    """Only if each result is right: as the test expects it, or else as it is in float64."""
    by_name = {case.name: case for case in cases}
    for case in cases:
        kind = outcomes.get(case.name, Outcome("not run")).kind
        if kind == "wrong":
            kind = check(in_double(case, by_name[unexpanded(case.name)]), options.target).kind
        if kind not in ("passed", "refused"):
            sys.exit(f"no table is written: {case.name} is {kind}")
    options.table.write_text(page(cases, outcomes, options.target))


def main():
    options = arguments()
    record = options.record or CACHE / f"onnx-{onnx.__version__}-{options.target}.jsonl"
    cases, counts = all_cases(), Counter()
    with record.open("a", buffering=1) as log:
        for case, outcome in sweep(chosen(cases, recorded(record), options), options):
            log.write(json.dumps([case.name, *outcome]) + "\n")
            counts[outcome.kind] += 1
            if outcome.kind != "passed":
                line = " ".join(outcome.reason.split())
                short = line[-240:] if outcome.kind == "crashed" else line[:240]
                reason = outcome.reason if options.verbose else short
                print(f"{outcome.kind:8}{case.name}: {reason}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in KINDS))
    if options.table:
        write_table(cases, recorded(record), options)
    return int(bool(counts["wrong"] or counts["crashed"]))


if __name__ == "__main__":
    sys.exit(main())
