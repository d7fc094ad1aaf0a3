"""Fuzz docc's own parsers with atheris, each for so many seconds of CPU time.

    python tests/sweeps/fuzz_parsers.py --seconds 600 --folder fuzzing
    python tests/sweeps/fuzz_parsers.py recipe --replay fuzzing/recipe-crash-1f3a...

The folder keeps the inputs that reached new code, for the next run, and those that failed. An
input fails if it breaks a rule of tests/support/parsers.py, takes over 3 seconds of CPU time, or
takes over 2 GB. The exit status is 1 if any failed.
"""

import argparse
import gc
import os
import subprocess
import sys
import time
import types
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

#: The modules whose coverage guides the fuzzer, and the longest input.
PARSERS = {
    "sdfg": (["docc.serialization", "docc.validation", "docc.ir", "docc.symbolic.parsing"], 12_000),
    "expression": (["docc.symbolic"], 400),
    "recipe": (["docc.recipe", "docc_sdk.pipeline.replay", "docc_sdk.transforms"], 1_000),
    "einsum": (["docc_sdk.tensor.einstein"], 40),
    "command_line": (["docc_c.driver"], 400),
}
SLOWEST = 3


def fuzz(name, seconds, folder):
    from support import parsers

    guides, longest = PARSERS[name]
    check, corpus = parsers.CHECKS[name], folder / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(parsers.seeds(name)):
        (corpus / f"seed-{number}").write_bytes(seed)
    check(b"")
    instrument((*guides, "docc.files"))
    runs = accepted = slowest = 0
    start = time.process_time()

    def one(data):
        nonlocal runs, accepted, slowest
        before = time.process_time()
        runs, accepted = runs + 1, accepted + check(data)
        now = time.process_time()
        slowest = max(slowest, now - before)
        assert slowest < SLOWEST, f"this input took {slowest:.1f} s"
        if now - start > seconds:
            counts = f"{runs:,} inputs, {accepted:,} accepted, in {now - start:.0f} s of CPU time"
            print(f"{name}: no fault in {counts}; the slowest took {slowest:.2f} s", flush=True)
            os._exit(0)  # libFuzzer can count only the time on the clock.

    options = [f"-max_len={longest}", "-timeout=120", "-rss_limit_mb=2048", "-verbosity=0"]
    atheris.Setup([sys.argv[0], str(corpus), f"-artifact_prefix={corpus}-", *options], one)
    atheris.Fuzz()


def instrument(prefixes):
    """atheris's own import hook takes whole packages only."""
    for function in [each for each in gc.get_objects() if type(each) is types.FunctionType]:
        is_outermost = "<locals>" not in function.__qualname__
        if is_outermost and (function.__globals__.get("__name__") or "").startswith(prefixes):
            atheris.instrument_func(function)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"of {', '.join(PARSERS)}; by default all")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--folder", type=Path, default=Path("fuzzing"))
    parser.add_argument("--replay", type=Path, help="run one saved input")
    options = parser.parse_args()
    names = options.names or list(PARSERS)
    if unknown := set(names) - PARSERS.keys():
        parser.error(f"there is no parser {min(unknown)}")
    if options.replay:
        from support.parsers import CHECKS

        print("accepted" if CHECKS[names[0]](options.replay.read_bytes()) else "refused")
    elif len(names) == 1:
        fuzz(names[0], options.seconds, options.folder)
    else:
        rest = ["--seconds", str(options.seconds), "--folder", str(options.folder)]
        statuses = [subprocess.call([sys.executable, __file__, name, *rest]) for name in names]
        sys.exit(any(statuses))


if __name__ == "__main__":
    main()
