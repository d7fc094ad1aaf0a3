"""Building for the target riscv, and looking at what was built and at what runs it."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import docc
from docc.ir import Schedule
from docc_riscv.launch import child
from docc_riscv.target import RiscV
from docc_sdk.pipeline.lowering import ExpandLibraries

RVV = Schedule("riscv.vector")
LENGTHS = (128, 256)


class Verbatim(RiscV):
    name = "verbatim riscv"

    def passes(self, session):
        return [ExpandLibraries()]


@functools.cache
def _compiler():
    targets = docc.hookimpl(lambda: [Verbatim()])
    return docc.Compiler({"test": SimpleNamespace(DOCC_API=1, docc_targets=targets)})


def build(b, strict=False):
    """The kernel of a builder's SDFG, with no optimizer. Any warning of clang is an error."""
    with mock.patch.dict(os.environ, DOCC_RISCV_CFLAGS="-Wall -Werror -O1"):
        return _compiler().compile(b.finish(), Verbatim.name, strict=strict)


def each_length(lengths=LENGTHS):
    """Run a loop's body at each vector length. Kernels stay the same."""
    for length in lengths:
        with mock.patch.dict(os.environ, DOCC_RISCV_VLEN=str(length)):
            yield length


def is_all_vectors(kernel):
    return not any("left to the C compiler" in each.message for each in kernel.report.remarks)


def children():
    return sorted(each.pid for each in child._all)


def thread_ticks(pid):
    """The CPU time of each thread of a process, by its id."""
    found = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        fields = (task / "stat").read_text().rpartition(")")[2].split()
        found[task.name] = int(fields[11]) + int(fields[12])
    return found


def disassembly(path):
    """The address, mnemonic and operands of each instruction."""
    with tempfile.NamedTemporaryFile() as copy:
        # The start files' mapping symbols would tell objdump that there are no vectors.
        strip = ["riscv64-linux-gnu-objcopy", "--wildcard", "--strip-symbol=$*", path, copy.name]
        subprocess.run(strip, check=True)
        command = ["riscv64-linux-gnu-objdump", "-d", "--no-show-raw-insn", copy.name]
        text = subprocess.check_output(command, text=True)
    rows = re.findall(r"^\s*([0-9a-f]+):\t(\S+)[ \t]*(.*)$", text, re.MULTILINE)
    return [(int(address, 16), name, operands) for address, name, operands in rows]


def entry_shift(library):
    """How far from its own addresses the one child has loaded its one library."""
    (running,) = child._all
    (entry,) = running.entries.values()
    symbols = subprocess.check_output(["riscv64-linux-gnu-nm", "-D", library], text=True)
    return entry - int(re.search(r"(\w+) T docc_enter_words", symbols)[1], 16)
