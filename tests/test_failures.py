"""An optimization that fails costs one warning and a reproducer, and the answer stays right."""

import operator
import os
import re
import subprocess
import tempfile
import warnings

import numpy as np
import pytest
from attrs import evolve

import docc
from docc.errors import BuildError, FailureWarning, InternalError
from docc.ir import Break
from docc.recipe import RecipeError
from docc.session import Pass
from docc_python.frontend import calls
from docc_sdk.model.products import matmul
from docc_sdk.pipeline.lowering import ExpandLibraries
from docc_sdk.pipeline.scheduler import mapping, order
from docc_sdk.pipeline.simplify import Simplify
from docc_sdk.tensor import elementwise
from docc_sdk.transforms import Parallelize
from support import faults, models
from support.c_driver import Project
from support.shares import share


def two_loops(a, b):
    for i in range(len(a)):
        a[i] = a[i] * 2 + 1
    for j in range(len(b)):
        b[j] = b[j] * 3


FIRST = two_loops.__code__.co_firstlineno + 1
SECRET = 271828.125


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "it's témp"
    folder.mkdir()
    monkeypatch.delenv("DOCC_FATAL_FAILURES")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


class Plugin:
    DOCC_API = 1

    def __init__(self, *passes):
        self.passes = passes

    @docc.hookimpl
    def docc_passes(self):
        return self.passes


class Spoil(Pass):
    def run(self, sdfg, session):
        return evolve(sdfg, body=(Break(), *sdfg.body))


class Forget(Pass):
    def run(self, sdfg, session):
        session.remark("half done", None)


class Refuse(Pass):
    def run(self, sdfg, session):
        raise docc.CompileError("not allowed here")


def degraded(*passes, target="host"):
    """The one warning, and the report, of a function that has given the right answer."""
    function = docc.native(two_loops, target, compiler=docc.Compiler({"own": Plugin(*passes)}))
    a, b = np.full(50, SECRET), np.arange(70.0)
    with pytest.warns(FailureWarning) as caught:
        function(a, b)
    assert len(caught) == 1
    assert (a == SECRET * 2 + 1).all() and (b == np.arange(70.0) * 3).all()
    return str(caught[0].message), function.compile(a, b).report


def vector_lines(report):
    return [r.location.line for r in report.remarks if re.search("` runs in vectors", r.message)]


def repeated(message, **variables):
    """What the printed command writes as it fails."""
    command = message.partition("This repeats it: ")[2]
    environment = {**os.environ, **variables}
    done = subprocess.run(command, shell=True, env=environment, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stderr


@pytest.mark.parametrize(
    "how, cause",
    [
        ("raises", "KeyError: 'boom'"),
        ("invalid", "invalid SDFG"),
        ("rejected", "C compiler.*error:"),
    ],
)
def test_a_failing_step_is_left_out_of_its_loop_only(how, cause, monkeypatch):
    monkeypatch.setattr(*faults.STEPS[how](FIRST))
    message, report = degraded()
    assert re.search(
        f"test_failures.py:{FIRST}: the step vectorize is left out: .*{cause}", message
    )
    assert vector_lines(report) == [FIRST + 2]


def test_code_that_is_rejected_everywhere_is_left_out_everywhere(monkeypatch):
    for line in (FIRST, FIRST + 2):
        monkeypatch.setattr(*faults.bad_code_on_line(line))
    message, report = degraded()
    assert message.count("the step vectorize") == 2 and not vector_lines(report)


def test_a_failing_part_of_the_scheduler_costs_its_loop_only(monkeypatch):
    vectorize = mapping.vectorize
    monkeypatch.setattr(mapping, "vectorize", lambda p, role: vectorize(p, role) or 1 / role[0])
    message, report = degraded()
    assert f":{FIRST}: the scheduler's" in message and vector_lines(report) == [FIRST + 2]
    assert [step.parameters["loop"] for step in report.recipe.steps] == [(1,)]


@pytest.mark.parametrize("broken", [faults.Crash(), Spoil(), Forget()], ids=lambda each: each.name)
def test_a_plugins_failing_pass_is_left_out(broken):
    message, report = degraded(broken)
    assert f"the pass {broken.name} is left out" in message and message.count("left out") == 1
    assert vector_lines(report) == [FIRST, FIRST + 2] and "half done" not in str(report.remarks)


def test_the_reproducer_repeats_it_and_holds_no_data(scratch, monkeypatch):
    monkeypatch.setenv("DOCC_TOKEN", "hush-hush")
    compiler = docc.Compiler({"own": faults})
    monkeypatch.setenv("BREAK", "pass")
    weights, x = np.full((40, 40), SECRET, np.float32), np.ones((3, 40), np.float32)
    sdfg = models.build(lambda b, x: matmul(b, x, b.constant(weights)), x)
    assert sdfg.constants
    with pytest.warns(FailureWarning) as caught:
        compiler.emit(sdfg, "none")
    (folder,) = scratch.iterdir()
    saved = b"".join(each.read_bytes() for each in folder.iterdir())
    assert len(saved) < weights.nbytes * 2 and b"hush" not in saved and b"27182" not in saved
    assert not docc.load(folder / "program.json").constants
    assert "KeyError: 'boom'" in repeated(str(caught[0].message))


@pytest.mark.parametrize("how", share(faults.STEPS, 3))
def test_the_reproducer_of_a_step_repeats_it(how, monkeypatch):
    monkeypatch.setattr(*faults.STEPS[how](FIRST))
    with pytest.warns(FailureWarning) as caught:
        docc.Compiler({"own": faults}).compile(traced(), "host")
    output = repeated(str(caught[0].message), BREAK=f"{how}:{FIRST}")
    assert re.search("boom|the step vectorize.*invalid SDFG|C compiler.*failed", output)


def test_a_degraded_kernel_is_not_what_later_processes_start_from(monkeypatch):
    monkeypatch.setattr(Simplify, "run", faults.crash)
    for _ in range(2):
        with pytest.warns(FailureWarning, match="the pass Simplify"):
            docc.native(two_loops, "host")(np.zeros(3, np.float32), np.zeros(3))


def test_a_function_of_a_model_does_without_a_failing_step(monkeypatch):
    monkeypatch.setattr(order, "push_updates", faults.crash)
    x, weights = models.floats(5, 40), models.floats(5, 40, seed=1)

    def scaled(b, x):
        return elementwise(b, operator.mul, x.dtype, x, b.constant(weights))

    with pytest.warns(FailureWarning, match="boom") as caught:
        result = models.run(scaled, x, target="host")
    assert len(caught) == 1 and "the pass" not in str(caught[0].message)
    models.assert_close(result, x * weights)


def traced():
    return docc.native(two_loops, "none").compile(np.zeros(9), np.zeros(9)).sdfg


def test_users_errors_stay_errors(scratch, monkeypatch):
    with pytest.raises(docc.CompileError, match="^not allowed here$"):
        docc.Compiler({"own": Plugin(Refuse())}).compile(traced(), "host")
    with pytest.raises(RecipeError, match="no loop with the role"):
        docc.compile(traced(), "host", recipe=docc.Recipe().then("tile", loop=[7], size=4))
    sdfg = traced()
    monkeypatch.setenv("DOCC_CFLAGS", "--no-such-flag")
    with pytest.raises(BuildError, match="Check CC and DOCC_CFLAGS"):
        docc.compile(sdfg, "host")
    assert not list(scratch.iterdir())


def test_what_cannot_be_left_out_is_an_error_with_a_reproducer(monkeypatch):
    sdfg, compiler = traced(), docc.Compiler()
    monkeypatch.setattr(*faults.on_line(FIRST, faults.crash))
    recipe = docc.Recipe().then("vectorize", loop=[0])
    with pytest.raises(InternalError, match="(?s)failed on `two_loops`: KeyError.*reproduce.py"):
        compiler.optimize(sdfg, "host", recipe=recipe)
    monkeypatch.setattr(ExpandLibraries, "run", faults.crash)
    with pytest.raises(InternalError, match="boom"):
        compiler.optimize(sdfg, "host")


def test_a_fault_of_the_front_end_names_the_line_and_allows_the_fallback(monkeypatch):
    def doubled(a):
        return np.cumsum(a) * 2

    monkeypatch.setattr(calls, "_implemented", faults.crash)
    line = doubled.__code__.co_firstlineno + 1
    with pytest.raises(InternalError, match=f"py:{line}:16: docc has failed on this: KeyError"):
        docc.native(doubled, "none")(np.ones(2))
    with pytest.warns(RuntimeWarning, match="runs in Python"):
        assert docc.native(doubled, "none", fallback=True)(np.ones(2)).tolist() == [2, 4]


def test_a_device_does_without_an_optimization_but_never_uses_the_host_instead(monkeypatch):
    sdfg, compiler = traced(), docc.Compiler()
    monkeypatch.setattr(order, "order", faults.crash)
    monkeypatch.setattr(Simplify, "run", faults.crash)
    with pytest.warns(FailureWarning):
        assert str(compiler.optimize(sdfg, "cuda-sim").sdfg).count("cuda.grid") == 2
    monkeypatch.setattr(Parallelize, "rewritten", faults.crash)
    with pytest.raises(InternalError, match="(?s)would run on the host.*the step parallelize"):
        compiler.optimize(sdfg, "cuda-sim")


def test_the_setting_and_a_bare_session_make_failures_fatal(monkeypatch):
    from docc.tuning import Workload
    from docc_tune.pipeline import Pipeline

    sdfg, compiler = traced(), docc.Compiler()
    monkeypatch.setattr(*faults.on_line(FIRST, faults.crash))
    pipeline = Pipeline(Workload(sdfg, (), compiler, "host", False))
    with pytest.raises(KeyError):
        pipeline.lowered(pipeline.simplified(), pipeline.session())
    monkeypatch.setenv("DOCC_FATAL_FAILURES", "1")
    with pytest.raises(KeyError), warnings.catch_warnings(action="error"):
        compiler.optimize(sdfg, "host")


TWO_NESTS = """\
#include <stdio.h>
static double a[9000], b[9000];
void first(int n) { for (int i = 0; i < n; i++) a[i] = a[i] * 2 + i; }
void second(int n) { for (int i = 0; i < n; i++) b[i] = b[i] * 3 + i; }
int main(void) { first(9000); second(9000); printf("%g", a[7] + b[8]); }
"""


@pytest.mark.parametrize("how", share(["rejected", "raises", "invalid"], 3))
def test_docc_cc_keeps_the_other_nests_and_saves_the_source(how, tmp_path, scratch):
    project = Project(tmp_path)
    project.write("two.c", TWO_NESTS)
    broken = {"BREAK": f"{how}:3", "PYTHONPATH": faults.install(tmp_path), "TMPDIR": str(scratch)}
    warning, note = project.cc("-O2", "two.c", **broken).stderr.splitlines()
    assert warning.startswith("docc: warning: two.c:3: the step vectorize is left out: ")
    assert project.run("./a.out").stdout == "15" and b"lifted_second" in project.read("a.out")
    (tmp_path / "two.c").unlink()
    assert re.search(
        "boom|invalid SDFG|compiling the kernels failed", repeated(note, BREAK=broken["BREAK"])
    )
