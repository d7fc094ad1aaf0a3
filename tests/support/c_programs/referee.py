"""Build a random C program in several ways, and compare what the builds print."""

import itertools
import os
import re
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from . import program

ORACLE = ["gcc", "-O1", "-ffp-contract=off"]
DOCC = ["docc-cc", "-O2", "-march=native", "-fdocc-min-work=0", "-fdocc-report"]
SANITIZED = [*ORACLE, "-O0", "-fsanitize=undefined,address,float-cast-overflow"]
SANITIZED += ["-fno-sanitize-recover", "-std=c11", "-pedantic-errors"]


class Outcome(NamedTuple):
    kind: str  # ok, difference, crash, hang, build failure, fallback or bad program
    detail: str = ""
    lifted: int = 0
    refusals: tuple = ()  # the reason for each nest that was not lifted


class Failure(Exception):
    """Its arguments are the kind and the detail of an Outcome."""


def flags_of(source):
    line = re.match(r"// flags:(.*)", source)
    return line[1].split() if line else []


def execute(command, timeout):
    environment = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive", **os.environ}
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, errors = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # with any compiler that it started
            raise Failure("hang", f"{Path(command[0]).name} took over {timeout} s") from None
    return process.returncode, output, errors


def build(compiler, path, timeout):
    """The executable, and what the compiler printed."""
    flags = flags_of(path.read_text())
    if compiler is not DOCC:
        flags = [flag for flag in flags if not flag.startswith("-fdocc")]
    elif "-fdocc-strict" in flags:  # That flag is about kernels, and this about the code around.
        flags.append("-ffp-contract=off")
    executable = path.with_name(f"built-by-{compiler[0]}")
    status, _, log = execute([*compiler, *flags, path, "-o", executable, "-lm"], timeout)
    if status:
        raise Failure("build failure", f"{compiler[0]}: exit status {status}\n{log}")
    return executable, log


def output_of(executable, timeout):
    status, output, errors = execute([executable], timeout)
    if status:
        last = "".join(output.splitlines()[-1:])
        raise Failure("crash", f"{executable.name}: exit status {status} after [{last}]\n{errors}")
    return output


def compare_source(source, self_check=False, timeout=120):
    """Compare docc-cc with gcc, or with `self_check`, clang and a sanitized build with gcc."""
    contract = "off" if "-fdocc-strict" in flags_of(source) else "fast"
    clang = ["clang-19", "-O3", "-march=native", f"-ffp-contract={contract}"]
    if contract == "fast":
        clang += ["-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"]
    lifted, refusals = 0, ()
    with tempfile.TemporaryDirectory(prefix="docc-c-") as folder:
        path = Path(folder, "program.c")
        path.write_text(source)
        try:
            expected = output_of(build(ORACLE, path, timeout)[0], timeout)
        except Failure as failure:
            return Outcome("bad program", failure.args[1])
        try:
            for compiler in [clang, SANITIZED] if self_check else [DOCC]:
                executable, log = build(compiler, path, timeout)
                lifted = len(re.findall(r"^.*?:\d+: lifted\b", log, re.M))
                refusals = tuple(re.findall(r"^.*?:\d+: not lifted: (.*)", log, re.M))
                actual = output_of(executable, timeout)
                for want, got in itertools.zip_longest(expected.splitlines(), actual.splitlines()):
                    if want != got:
                        raise Failure("difference", f"{compiler[0]} gave [{got}], not [{want}]")
                if warning := re.search(r".*docc: warning:.*", log):
                    raise Failure("fallback", f"{warning[0]}\n{log}")
        except Failure as failure:
            return Outcome(*failure.args, lifted, refusals)
    return Outcome("ok", "", lifted, refusals)


def compare_seed(seed, self_check=False, timeout=120):
    return compare_source(program(seed), self_check, timeout)
