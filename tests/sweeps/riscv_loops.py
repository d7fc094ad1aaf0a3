"""Which programs of contrib/benchmarks have vector instructions in their hot loops, on `riscv`.

Each runs on its small inputs, is compared with NumPy, and has QEMU log every block that it enters.
A loop is the range of a backward branch in the library's disassembly. Each executed instruction
counts once, vector or not, for the shortest loop around it. The loop with the most is the hot one.
"""

import argparse
import bisect
import os
import re
import runpy
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

sys.path.insert(0, str(Path(__file__).parents[1]))

import docc
from docc_riscv.settings import launcher
from docc_sdk.compare import Comparison, Effects
from support.riscv import disassembly, entry_shift

BENCHMARKS = Path(__file__).parents[2] / "contrib" / "benchmarks"
GOAL = 0.8


def is_vector(name):
    return name.startswith("v") and not name.startswith("vset")


def executed(code, trace, shift):
    """How often each instruction has run. A block ends with its first jump."""
    starts = Counter(re.findall(r"\[\w+/(\w+)/", trace))
    places, counts = {address: k for k, (address, _, _) in enumerate(code)}, Counter()
    for start, times in starts.items():
        for address, name, _ in code[places.get(int(start, 16) - shift, len(code)) :]:
            counts[address] += times
            if name.startswith(("b", "j", "ret", "vset", "csr")):  # QEMU ends a block here.
                break
    return counts


def loops(code, counts):
    """The instructions that have run in each innermost loop, with how often."""
    ranges = []
    for address, name, operands in code:
        goal = re.search(r"([0-9a-f]+) <[^>]*\+", operands)
        if (name == "j" or name.startswith("b")) and goal and int(goal[1], 16) <= address:
            ranges += [(int(goal[1], 16), address)] * bool(counts[address])
    addresses, found, taken = [each[0] for each in code], [], set()
    for low, high in sorted(ranges, key=lambda each: each[1] - each[0]):
        inside = code[bisect.bisect_left(addresses, low) : bisect.bisect_right(addresses, high)]
        own = [(at, name) for at, name, _ in inside if counts[at] and at not in taken]
        taken.update(at for at, _ in own)
        found.append([(name, counts[at]) for at, name in own])
    return found


def measure(path, small):
    names = runpy.run_path(str(path))
    function, inputs = names[path.stem], names[f"{path.stem}_inputs"]
    compiled, expected = docc.native(function, target="riscv"), inputs(small=small)
    kernel = compiled.compile(*expected)
    with tempfile.NamedTemporaryFile("r") as log:
        command = shlex.join([*launcher(), "-d", "exec,nochain", "-D", log.name])
        with mock.patch.dict(os.environ, DOCC_RISCV_LAUNCHER=command, OMP_NUM_THREADS="1"):
            given = inputs(small=small)
            actual = Effects(compiled(*given), given)
        code = disassembly(kernel.binary)
        counts = executed(code, log.read(), entry_shift(kernel.binary))
    difference = Comparison().difference(Effects(function(*expected), expected), actual)
    assert difference is None, difference
    found = [
        (sum(n for _, n in each), any(is_vector(name) for name, _ in each))
        for each in loops(code, counts)
    ]
    return max(found)[1], sum(n for n, has in found if has) / sum(n for n, _ in found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    chosen = parser.parse_args().names
    paths = [
        each for each in sorted(BENCHMARKS.glob("*/*.py")) if each.stem in (chosen or [each.stem])
    ]
    print(f"{'program':22}{'hot loop':10}share of instructions in loops with vectors")
    good = 0
    for path in paths:
        is_hot, part = measure(path, True)
        good += is_hot
        print(f"{path.stem:22}{'vectors' if is_hot else 'scalar':10}{part:.0%}", flush=True)
    print(f"{good} of {len(paths)} have vectors in their hot loop")
    return good < GOAL * len(paths)


if __name__ == "__main__":
    sys.exit(main())
