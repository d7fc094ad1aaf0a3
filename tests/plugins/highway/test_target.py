"""The target highway, and Highway's part in the target auto."""

import math

import numpy as np
import pytest

import docc
from docc import DType, SDFGBuilder
from docc.ir import Schedule
from docc_sdk.native.cache import Cache
from support.backend import build, mapped
from support.highway import is_all_highway, needs_highway
from support.numpy_semantics import CASES
from support.oracle import check, check_case
from support.shares import share

#: Each case costs a C++ build, so all of them run only on request.
SOME_CASES = share(CASES, 8)


def stencil(u, v):
    v[1:-1] = np.exp(u[:-2]) + u[2:]


def newton(targets, roots):
    for i in range(len(targets)):
        x = targets[i]
        for _ in range(50):
            step = (x - 0.5 * math.sin(x) - targets[i]) / (1 - 0.5 * math.cos(x))
            x -= step
            if abs(step) < 1e-12:
                break
        roots[i] = x


def arguments(length=101):
    return np.linspace(0, 6, length), np.zeros(length)


def uses_highway(function, *args):
    return is_all_highway(function.compile(*args))


@needs_highway
@pytest.mark.parametrize("name", SOME_CASES)
def test_case(name):
    check_case(*CASES[name], target="highway")


@needs_highway
def test_threads_share_vector_loops_and_the_header_is_precompiled():
    args = arguments(100_001)
    compiled = check(stencil, *args, target="highway").compile(*args)
    assert is_all_highway(compiled) and "omp parallel" in compiled.source
    assert "highway.vectorize" in [step.transformation for step in compiled.report.recipe.steps]
    assert any(any(entry.path.glob("*.gch")) for entry in Cache().entries())


@needs_highway
def test_strict_code_rounds_as_scalar_code_does():
    x = np.linspace(0.1, 6, 101)
    actual = docc.native(lambda x: np.sin(x) * x + x, "highway", strict=True)(x)
    assert actual.tolist() == [math.sin(each) * each + each for each in x.tolist()]


@needs_highway
def test_a_loop_that_highway_cannot_express_gets_a_remark():
    z = np.arange(20) * (1 + 2j)
    remarks = check(lambda z: z * z, z, target="highway").compile(z).report.remarks
    assert any("left to the C compiler: it computes with complex128" in str(r) for r in remarks)


@needs_highway
def test_auto_takes_highway_only_where_it_gains():
    assert uses_highway(check(newton, *arguments()), *arguments())
    assert not uses_highway(check(stencil, *arguments()), *arguments())


def test_without_headers_auto_works_and_highway_refuses(tmp_path, monkeypatch):
    wrapper = tmp_path / "c++"
    wrapper.write_text('#!/bin/sh\nexec gcc -nostdinc "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CXX", str(wrapper))
    assert not uses_highway(check(newton, *arguments()), *arguments())
    with pytest.raises(docc.CompileError, match="apt install g\\+\\+ libhwy-dev"):
        docc.native(stencil, "highway")(*arguments())
    [finding] = docc.Compiler().target("highway").diagnose()
    assert not finding.ok and not finding.required and "libhwy-dev" in finding.remedy


def test_a_bad_option_is_refused():
    b = SDFGBuilder("bad")
    x = b.argument("x", DType.FLOAT64, [99])
    with mapped(b, "i", 0, 99, Schedule("highway.simd", (("vectors", 0),))) as i:
        b.assign(x[i], 0)
    with pytest.raises(docc.CompileError, match="from 1 to 8, not 0"):
        build(b)
