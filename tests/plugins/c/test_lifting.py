"""The programs beside this file print what they do under the plain compiler.

A comment on a loop's line gives the verdict that docc must report for it.
"""

import re
from pathlib import Path

import pytest

from support.backend import compilers_in_turn
from support.c_driver import Project
from support.c_programs.referee import compare_seed
from support.shares import share

PROGRAMS = Path(__file__).with_name("programs")


@compilers_in_turn("name", ["memory", "arithmetic", "algebra", "corners", "entry"])
def test_a_program_is_lifted_and_prints_the_same(name, cc, tmp_path):
    project, path = Project(tmp_path), PROGRAMS / f"{name}.c"
    flags = ["-w", "-O2", "-march=native", "-ffp-contract=off", "-fno-strict-aliasing", path, "-lm"]
    project.run(cc, *flags, "-o", "plain")
    report = project.cc(*flags, "-fdocc-min-work=0", "-fdocc-report", DOCC_CC=cc).stderr
    assert "docc: warning" not in report
    assert project.run("./a.out").stdout == project.run("./plain").stdout
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if verdict := line.partition("// ")[2]:
            assert re.search(rf"{name}\.c:{number}: {verdict}", report), (line, report)


def test_strict_keeps_the_first_of_two_zeros(tmp_path):
    project = Project(tmp_path)
    program = """#include "harness.h"
    KERNEL double high(int n) {
        double m = -1;
        for (int i = 0; i < n; i++) m = x[i] > m ? x[i] : m, y[i] = x[i] * 3;
        return m;
    }
    int main(void) {
        for (volatile int first = 1; first < 70; first++) x[first - 1] = -2, x[first] = -0.0,
            printf("%g\\n", high(SIZE));
    }
    """
    flags = ["-O2", "-march=native", "-fdocc-strict", f"-I{PROGRAMS}"]
    project.cc(*flags, project.write("zeros.c", program))
    assert project.run("./a.out").stdout == "-0\n" * 69


@pytest.mark.parametrize("seed", share(range(24), 6))
def test_a_random_program_prints_the_same(seed):
    outcome = compare_seed(seed)
    assert outcome.kind == "ok", outcome.detail
