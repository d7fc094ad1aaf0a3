"""The target riscv under QEMU. `tox -e riscv` runs all of the kit and of the shared cases."""

import os
import re

import numpy as np
import pytest

import docc
from docc import DType, SDFGBuilder
from docc_onnx import InferenceSession
from docc_sdk.testing import CASES as KIT
from docc_sdk.testing import conformance
from support import onnx_models
from support.backend import build, mapped
from support.models import floats
from support.numpy_semantics import CASES
from support.oracle import check, compare
from support.riscv import LENGTHS, RVV, children, disassembly, each_length, thread_ticks
from support.shares import IS_ALL, share


@pytest.fixture(params=LENGTHS if IS_ALL else LENGTHS[:1])
def small_jobs_in_threads(request, monkeypatch):
    monkeypatch.setenv("DOCC_RISCV_VLEN", str(request.param))
    flags = "-Wall -Werror -DDOCC_START_WORK=1 -DDOCC_THREAD_WORK=1"
    monkeypatch.setenv("DOCC_RISCV_CFLAGS", flags)


test_conformance = pytest.mark.usefixtures("small_jobs_in_threads")(
    conformance("riscv", complete=True, cases=share(KIT, 12, 2))
)


@pytest.mark.parametrize("name", share(CASES, 25))
def test_case(name, small_jobs_in_threads):
    function, make_arguments = CASES[name]
    check(function, *make_arguments(), target="riscv")


def mixture(table, places, x, out):
    total = 0.0
    for i in range(len(x)):
        if x[i] > 0:
            out[i] = table[places[i]] * x[i]
            total += out[i]
    return total, x[::-3] + 1


def test_one_binary_has_masks_strides_and_gathers_and_suits_any_length():
    def arguments(n):
        return np.arange(16.0), np.arange(n) * 7 % 32 - 16, floats(n, dtype=float), np.zeros(n)

    compiled = docc.native(mixture, target="riscv")
    code = disassembly(compiled.compile(*arguments(100)).binary)
    assert {"vsetvli", "vlse64.v", "vluxei64.v", "vfredusum.vs"} <= {name for _, name, _ in code}
    assert any(name == "vse64.v" and "v0.t" in operands for _, name, operands in code)
    for _ in each_length((128, 256, 512, 1024)):
        for n in (100, 37, 5):
            compare(mixture, compiled, arguments(n))


def products(a, b, c):
    c[::2] += a @ b
    return b.T @ a.T


@pytest.mark.parametrize("dtype", share([np.float32, np.float64], 2))
def test_products_run_through_the_micro_kernel(dtype):
    def arguments(m, n, k):
        random = np.random.default_rng(m)
        shapes = (m, k), (k, n), (2 * m, n)
        return [random.integers(-3, 4, shape).astype(dtype) for shape in shapes]

    compiled = docc.native(products, target="riscv")
    kernel = compiled.compile(*arguments(20, 30, 40))
    assert "riscv.matmul" in str(kernel.report.remarks) and "scipy_" not in kernel.source
    for _ in each_length():
        for sizes in [(99, 131, 7), (9, 35, 130), (7, 5, 0)]:
            compare(products, compiled, arguments(*sizes), rtol=0)


@pytest.mark.parametrize("name", share(["transformer", "convolutional"], 2))
def test_the_tiles_of_models_run_through_the_micro_kernel(name):
    model = getattr(onnx_models, name)()
    feed = onnx_models.tokens(2, 37) if name == "transformer" else {"x": floats(2, 3, 12, 12)}
    session = InferenceSession(model, target="riscv")
    for _ in each_length():
        onnx_models.assert_same(session.run(None, feed), onnx_models.expected(model, feed))
    kernel = session._variants[0].kernel
    assert re.search(r"docc_rvv_dense_f32\(&", kernel.source) and "docc_tile_" not in kernel.source


def test_two_threads_share_a_loop():
    compiled, x = docc.native(lambda x: np.sin(x).sum(), target="riscv"), np.arange(150_000.0)
    for _ in each_length():
        compiled(x[:1000])
        (pid,) = children()
        before = thread_ticks(pid)
        assert compiled(x) == pytest.approx(np.sin(x).sum())
        spent = [ticks - before.get(task, 0) for task, ticks in thread_ticks(pid).items()]
        assert os.environ["OMP_NUM_THREADS"] == "2" and sorted(spent)[-2] > sum(spent) / 10, spent


def test_a_loop_without_a_vector_form_gets_a_remark():
    z = np.arange(20) * (1 + 2j)
    remarks = check(lambda z: z * z, z, target="riscv").compile(z).report.remarks
    assert any("left to the C compiler: it computes with complex128" in str(r) for r in remarks)


def test_float16_needs_no_routine_of_the_compiler():
    check(lambda x: (np.sin(x > 0), np.rint(np.isnan(x))), floats(9), target="riscv")


def test_vector_schedules_stay_with_their_processors():
    def doubling(*schedules):
        b = SDFGBuilder("doubling")
        x = b.argument("x", DType.FLOAT64, [99])
        with mapped(b, "i", 0, 99, *schedules) as i:
            b.assign(x[i], x[i] * 2.0)
        return b

    recipe = docc.Recipe().then("vectorize", loop=[0])  # Its default kind is the host's.
    files = docc.Compiler().emit(doubling().finish(), "riscv", recipe=recipe)
    assert "__riscv_vsetvl" in files["doubling.c"]
    with pytest.raises(docc.CompileError, match="only the target 'riscv'"):
        build(doubling(RVV))
