"""`docc tune` on a C program, and what `docc cc` makes of the store."""

import math

import pytest

from docc_c.frontend import CFiles
from docc_tune.campaign import Campaign
from docc_tune.store.database import Store
from support.c_driver import Project

PROGRAM = """\
#include <stdio.h>
#include <stdlib.h>

static void smooth(int n, double (*a)[200], double (*b)[200]) {
    for (int i = 1; i < n - 1; i++)
        for (int j = 1; j < n - 1; j++)
            b[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] * a[i][j + 1];
}

static double a[200][200], b[200][200];

int main(int count, char **words) {
    unsigned long sum = 0;
    for (int i = 0; i < 200; i++)
        for (int j = 0; j < 200; j++) a[i][j] = (i * 7 + j) % 11;
    smooth(count > 1 ? atoi(words[1]) : 190, a, b);
    for (int i = 0; i < 200; i++)
        for (int j = 0; j < 200; j++) sum = 31 * sum + (unsigned long)b[i][j];
    printf("%lu\\n", sum);
}
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("CC", raising=False)  # A verdict is for one compiler.
    project = Project(tmp_path)
    project.write("smooth.c", PROGRAM)
    project.run("gcc", "-O2", "smooth.c", "-o", "plain")
    return project


def same_as_gcc(project, sizes):
    for size in sizes:
        assert project.run("./tuned", size).stdout == project.run("./plain", size).stdout


@pytest.mark.parametrize("exact", [False, True])
def test_a_build_uses_the_verdict_on_a_recorded_call(project, exact):
    (workload,) = CFiles().workloads(project.folder / "smooth.c", function="smooth", flags="-O2")
    assert 190 in [each for each in workload.arguments if not getattr(each, "shape", ())]
    campaign = Campaign(workload, math.inf, exact=exact)
    winners = {campaign.survey()[0][0]: {"jam": 3, "vector.edges": "aligned"}}
    campaign.settle(campaign.program.build_with(winners).steps, 1.5)
    report = project.cc("-O2", "-fdocc-report", "smooth.c", "-o", "tuned").stderr
    assert "smooth.c:5: lifted, with a tuned recipe" in report
    same_as_gcc(project, [190, 189, 200, 70, 0])
    other = project.cc("-O2", "-march=native", "-fdocc-report", "-c", "smooth.c").stderr
    assert "tuned" not in other


def test_the_flag_tunes_while_it_builds(project):
    report = project.cc("-O2", "-fdocc-tune", "-fdocc-report", "smooth.c", "-o", "tuned").stderr
    assert "tuned: `" in report
    same_as_gcc(project, [190, 200, 3])
    with Store.open() as store:
        assert any(each.trials for each in store.contents().nests)


def test_the_command_says_why_a_program_cannot_be_tuned(cli, project):
    project.write("fails.c", PROGRAM.replace('printf("%lu\\n", sum);', "return 3;"))
    assert "status 3" in cli("tune", "fails.c", status=1)
    assert "main" in cli("tune", "scale.c", status=1)
