"""Long programs of the scaling benchmark: the work of optimizing them, and their results."""

import cProfile
import runpy
from pathlib import Path
from random import Random

import numpy as np
import pytest

import docc
from docc.analysis import accesses
from docc.ir import For
from docc_sdk.native.target import NativeTarget
from docc_sdk.pipeline.scheduler import temporaries
from support.shares import share

SCALING = runpy.run_path(str(Path(__file__).parents[2] / "contrib" / "benchmarks" / "scaling.py"))


class Emitted(BaseException):
    """Ends a compile before the C compiler runs."""


@pytest.fixture
def emit(tmp_path, monkeypatch):
    """Gives the optimized SDFG of a shape of program, and how many calls it took to get there."""

    def stop(target, sdfg, files, session):
        raise Emitted(sdfg)

    def run(name, count):
        kind, shape = SCALING["SHAPES"][name]
        (folder := tmp_path / str(count)).mkdir()
        compiled, _ = kind(shape, count, folder)
        with pytest.raises(Emitted) as caught, cProfile.Profile(builtins=False) as profile:
            compiled()
        return caught.value.args[0], sum(each.callcount for each in profile.getstats())

    monkeypatch.setattr(NativeTarget, "build", stop)
    return run


@pytest.mark.parametrize(
    "name", share(["lookups", "branches", "stores", "loop_body", "nests", "updates"], 2)
)
def test_work_grows_in_step_with_the_program(emit, name):
    _, small, large = (emit(name, count)[1] for count in (8, 30, 150))
    assert small < large < 1.5 * 5 * small


def test_fusion_stops_at_a_loop_through_many_arrays(emit, monkeypatch):
    monkeypatch.setattr(temporaries, "_MOST_STREAMS", 6)
    loops = (node for node in emit("arrays", 40)[0].body if isinstance(node, For))
    counts = [len({a.container for a in accesses([n]) if a.subscripts}) for n in loops]
    assert 6 <= max(counts) <= 8


def function_of(lines, folder):
    path = folder / "program.py"
    path.write_text("\n    ".join(["def program(a, v):", *lines]) + "\n")
    return runpy.run_path(str(path))["program"]


def test_a_long_function_keeps_its_result_and_its_last_check(tmp_path):
    *lines, _ = SCALING["lookups"](Random(0), 120)
    function = function_of([*lines, "return s + a[int(v[1]), 0]"], tmp_path)
    a, v, compiled = np.random.default_rng(0).random((24, 24)), np.ones(2), docc.native(function)
    for v[1] in (1, 23, -24):
        assert compiled(a, v) == pytest.approx(function(a, v), rel=1e-12)
    for v[1] in (24, -25):
        with pytest.raises(IndexError, match=f"index {v[1]:.0f} is out of bounds"):
            compiled(a, v)
    assert "docc_long int program(" in compiled.compile(a, v).source


def test_a_long_function_with_a_loop_of_its_own_is_fully_optimized(tmp_path, monkeypatch):
    monkeypatch.setattr("docc_sdk.cgen.program._LONG_KERNEL", 1)
    lines = ["s = 0.0", "for x in v: s = 0.5 * s + x", "return s"]
    source = docc.native(function_of(lines, tmp_path)).compile(np.ones(2), np.ones(9)).source
    assert "__attribute__((noinline)) int program(" in source
