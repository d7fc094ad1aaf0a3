"""Compare docc-cc with gcc on many random C programs.

    python tests/sweeps/random_c.py --count 2000 --jobs 8 --keep failures
    python tests/sweeps/random_c.py --count 200 --self-check

--self-check tests the programs instead of docc-cc: gcc must agree with clang, which may reorder
and contract unless the program is strict, and with a build under ASan and UBSan.

Each failing program is saved with what went wrong at its end. The exit status is 1 if any failed.
"""

import argparse
import collections
import functools
import os
import re
import shutil
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.c_programs import program
from support.c_programs.referee import compare_seed


def save(folder, seed, outcome):
    folder.mkdir(parents=True, exist_ok=True)
    report = f"{outcome.kind}: {outcome.detail}".splitlines()
    comments = "".join(f"// {line}".rstrip() + "\n" for line in report)
    (folder / f"program_{seed}.c").write_text(f"{program(seed)}\n{comments}")


def sweep(options):
    kinds, reasons, lifted = collections.Counter(), collections.Counter(), 0
    seeds = range(options.start, options.start + options.count)
    compare = functools.partial(
        compare_seed, self_check=options.self_check, timeout=options.timeout
    )
    pool = ProcessPoolExecutor(options.jobs)
    try:
        for seed, outcome in zip(seeds, pool.map(compare, seeds)):
            kinds[outcome.kind] += 1
            lifted += outcome.lifted
            # Names and numbers vary from one program to the next.
            reasons.update(re.sub(r"`.*?`|'.*?'|\d+", "#", reason) for reason in outcome.refusals)
            if outcome.kind != "ok":
                save(options.keep, seed, outcome)
                headline = outcome.detail.partition("\n")[0][:200]
                print(f"seed {seed}: {outcome.kind}: {headline}", flush=True)
            if kinds.total() % 50 == 0:
                failed = kinds.total() - kinds["ok"]
                print(f"{kinds.total()}/{options.count}, {failed} failed", flush=True)
    except KeyboardInterrupt:
        print("interrupted")
    finally:
        pool.shutdown(cancel_futures=True)

    print(f"\n{kinds.total()} programs: " + ", ".join(f"{n} {k}" for k, n in kinds.most_common()))
    if not options.self_check:
        print(f"{lifted} nests lifted, {reasons.total()} not lifted")
        for reason, count in reasons.most_common(15):
            print(f"{count:6} {reason}")
    if kinds["ok"] != kinds.total():
        print(f"The failing programs are in {options.keep}")
    return int(kinds["ok"] != options.count)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--start", type=int, default=0, help="the first seed")
    add("--count", type=int, default=200)
    add("--jobs", type=int, default=1)
    add("--keep", type=Path, metavar="DIR", help="for failing programs (default: a new folder)")
    add("--timeout", type=float, default=120, help="seconds for one build or run")
    add("--self-check", action="store_true", help="look for undefined behaviour in the programs")
    options = parser.parse_args()
    if options.jobs < 1 or options.count < 1:
        parser.error("--jobs and --count must be at least 1")
    for compiler in ["gcc", "clang-19" if options.self_check else "docc-cc"]:
        if not shutil.which(compiler):
            parser.error(f"{compiler} is not on the PATH")
    options.keep = options.keep or Path(tempfile.gettempdir(), f"docc-failures-{os.getpid()}")
    return sweep(options)


if __name__ == "__main__":
    sys.exit(main())
