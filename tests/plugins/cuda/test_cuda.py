"""The CUDA back end: its code on the simulator, and its builds for a real GPU."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from attrs import evolve

import docc
from docc.choices import Part
from docc.compiler import default_compiler
from docc.errors import DeviceError
from docc.session import Options, Session
from docc_cuda import libraries, simulator
from docc_sdk.offload import DeviceArray, counting, lending, to_device
from docc_sdk.testing import CASES, conformance
from support.device_nests import check_on_device
from support.numpy_semantics import CASES as SEMANTICS
from support.oracle import check, check_case, compare
from support.shares import share
from support.whole_results import check_whole_results

SIM = "cuda-sim"
rng = np.random.default_rng(0)

test_conformance = conformance(SIM, complete=True, cases=share(CASES, 4))


@pytest.fixture(autouse=True)
def generated_products(monkeypatch):
    monkeypatch.setenv("DOCC_CUBLAS", "0")


@pytest.mark.parametrize("name", share(SEMANTICS, 10))
def test_numpy_semantics(name):
    before = simulator.allocated()
    check_case(*SEMANTICS[name], target=SIM)
    assert simulator.allocated() <= before


@pytest.mark.parametrize("seed", share(range(40), 8))
def test_a_random_nest(seed):
    check_on_device(seed)


def product(a, b, c):
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]


def matrices(rows, depth, columns, dtype="float32"):
    shapes = (rows, depth), (depth, columns), (rows, columns)
    return [rng.integers(-4, 5, shape).astype(dtype) for shape in shapes]


def statistics(x, labels):
    shifted = np.exp(x - x.max(axis=1, keepdims=True))
    counts = np.zeros(5, np.int8)
    for i in range(len(labels)):
        counts[labels[i]] += 1
    halves = (x.astype(np.float16) * 2).sum(axis=0)
    return shifted / shifted.sum(axis=1, keepdims=True), np.cumsum(labels), counts, halves, x**1j


def statistics_inputs(n=300):
    return rng.random((7, n)) + 1, rng.integers(0, 5, n)


def test_three_loops_become_the_tiled_product():
    compiled = check(product, *matrices(131, 19, 140), target=SIM)
    compare(product, compiled, matrices(5, 8, 129))
    built = compiled.compile(*matrices(131, 19, 140))
    steps = [step.transformation for step in built.report.recipe.steps]
    assert steps[:3] == ["tile_registers", "share", "share"]
    assert built.source.count("__shared__") == 2 and "float c_own[64];" in built.source


def test_a_recipe_of_ones_own_tiles_the_product():
    recipe = docc.Recipe().then("tile_registers", loop=[0], rows=4, columns=8, each_rows=3, depth=5)
    recipe = recipe.then("share", loop=[0, 0, 1], operand=1)
    for role in ([0], [1, 0], [1, 1], [2], [3]):
        recipe = recipe.then("parallelize", loop=[0, 0, *role], kind="cuda.block")
        recipe = recipe.then("parallelize", loop=[0, 0, *role, 0], kind="cuda.block")
    for role in ([0], [0, 0]):
        recipe = recipe.then("parallelize", loop=role, kind="cuda.grid")
    compiled = docc.native(product, target=SIM, recipe=recipe)
    compare(product, compiled, matrices(30, 13, 70))
    assert "__launch_bounds__(32, 2)" in compiled.compile(*matrices(30, 13, 70)).source


def test_the_tiles_are_choices_for_the_tuner():
    """Also behind the test of sizes that a tuned recipe adds, which makes the proofs harder."""
    arguments, compiler = matrices(40, 37, 40), default_compiler()
    sizes = [[position, 50, 99] for position in (0, 1, 3)]
    tuned = Part(None, recipe=docc.Recipe().then("when_sized", loop=[0], sizes=sizes))
    chosen = Part(0, {"group.rows": 8, "registers.columns": 2, "shared.depth": 16})
    session = Session(Options(SIM, parts=(tuned, chosen)), compiler.provided)
    target = compiler.target(SIM)
    sdfg = docc.native(product, target="none").compile(*arguments).sdfg
    lowered = session.run(target.passes(session), sdfg)
    assert {"registers", "group.columns", "registers.rows", "shared"} <= session.asked.keys()
    tiles = [step.parameters for step in session.steps if step.transformation == "tile_registers"]
    assert [(t["rows"], t["each_columns"], t["depth"]) for t in tiles] == [(8, 2, 16)]
    compare(product, target.build(lowered, target.emit(lowered, session), session), arguments)


def test_a_profile_has_the_kernels_and_the_transfers():
    compiled = docc.native(product, target=SIM, profile=True)
    compare(product, compiled, matrices(131, 19, 140))
    assert "for i_tile -> c" in str(compiled.profile) and "offload.upload" in str(compiled.profile)


def rows_and_columns(x):
    return x.sum(axis=1), x.sum(axis=0), x.max()


@pytest.mark.parametrize(
    ("function", "arguments"),
    [(product, matrices(40, 24, 40)), (rows_and_columns, [rng.random((9, 300))])],
    ids=["product", "reduction"],
)
def test_the_simulator_catches_a_barrier_that_was_removed(function, arguments):
    sdfg = docc.native(function, target="none").compile(*arguments).sdfg
    compiler = default_compiler()
    lowered, target = compiler.optimize(sdfg, SIM).sdfg, compiler.target(SIM)
    session = Session(Options(SIM), compiler.provided)
    program = target.emit(lowered, session)
    compare(function, target.build(lowered, program, session), arguments)

    (name, source), *_ = program.items()
    barriers = [found.span() for found in re.finditer(r"__syncthreads\(\);", source)]
    # In the product, the barrier after the copies; in a reduction, that after the warps' totals.
    start, end = barriers[1 if function is product else 0]
    broken = evolve(program, files={**program.files, name: source[:start] + source[end:]})
    with pytest.raises(DeviceError, match="has a race"):
        target.build(lowered, broken, session)(*arguments)


def test_reductions_scans_and_scatters_use_the_warp_and_atomics():
    compiled = check(statistics, *statistics_inputs(), target=SIM)
    compare(statistics, compiled, statistics_inputs(3000), rtol=1e-2)
    built = compiled.compile(*statistics_inputs())
    for word in ("__shfl_down_sync", "docc_scan_pieces", "atomicCAS"):
        assert word in built.source
    assert not any("on the host" in remark.message for remark in built.report.remarks)


def running(x, out):
    total = 1
    for i in range(len(x)):
        total += x[i]
        out[len(x) - 1 - i] = total
    return total


@pytest.mark.parametrize("n", [0, 1, 257, 300_000])
def test_a_scan_in_a_scalar(n):
    compiled = docc.native(running, target=SIM)
    arguments = rng.integers(-9, 9, n).astype(float), np.zeros(n)
    with counting() as counts:
        compare(running, compiled, arguments) if n else compiled(*arguments)
    assert counts.launches < 10


def test_a_running_product_of_floats_keeps_its_order():
    """The product of the second half alone would overflow."""
    check(lambda a: np.cumprod(a), np.repeat(np.float32([0.1, 20]), 32), target=SIM)


def test_whole_results_are_exact():
    check_whole_results(SIM)


def test_strict_mode_keeps_the_order_of_a_sum():
    def total(x):
        s = 0.0
        for i in range(len(x)):
            s += x[i] * x[i]
        return s, np.cumsum(x)

    x = rng.standard_normal(2000)
    for ours, theirs in zip(docc.native(total, target=SIM, strict=True)(x), total(x)):
        np.testing.assert_array_equal(ours, theirs)


def gather(x, index):
    out = np.zeros(len(index))
    for i in range(len(index)):
        for j in range(index.shape[1]):
            out[i] += x[index[i, j]]
    return out, x[index]


def test_a_guard_raises_what_the_host_raises_for_the_first_bad_element():
    x, index = rng.random(10), rng.integers(0, 10, (20, 300))
    index[7, 290], index[7, 41], index[15, 0] = 11, -(2**40) - 3, 12
    errors = []
    for target in ("host", SIM):
        with pytest.raises(IndexError) as caught:
            docc.native(gather, target=target)(x, index)
        errors.append(str(caught.value))
    assert errors[0] == errors[1] and str(-(2**40) - 3) in errors[1]


def test_shapes_beyond_the_limits_of_a_grid():
    def number(a):
        for i in range(a.shape[0]):
            for j in range(a.shape[1]):
                for k in range(a.shape[2]):
                    a[i, j, k] = i + 2 * j + 3 * k

    def tall(a):
        return a.sum(axis=2)

    a = np.zeros((70_000 * 64, 1, 1), np.int32)
    docc.native(number, target=SIM)(a)
    np.testing.assert_array_equal(a.ravel(), np.arange(len(a)))
    check(tall, rng.random((70_000, 2, 5)), target=SIM)


def test_iterations_are_counted_in_64_bits():
    def last(start, out):
        for i in range(start, start + len(out)):
            out[i - start] = i

    check(last, 2**40 - 3, np.zeros(300, np.int64), target=SIM)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_large_products_go_to_cublas(dtype, monkeypatch):
    def products(a, b, c):
        return a @ b, b.T @ a.T, a[1:, 2:] @ b[2:, :-1], c.T @ a

    monkeypatch.setenv("DOCC_CUBLAS", "1")
    a, b, c = matrices(33, 20, 45, dtype)
    compiled = check(products, a, np.asfortranarray(b), c, target=SIM)
    source = compiled.compile(a, np.asfortranarray(b), c).source
    assert source.count("docc_code = docc_gemm(") == 4


def test_cublas_gets_aligned_complex_matrices(monkeypatch):
    monkeypatch.setenv("DOCC_CUBLAS", "1")
    memory = rng.random(3203)
    first = int(memory.ctypes.data % 16 == 0)
    z = memory[first : first + 3200].view(complex).reshape(40, 40)
    np.testing.assert_allclose(docc.native(lambda a: a @ a.T, target=SIM)(z), z @ z.T)


def test_an_array_on_the_device_may_be_larger_than_the_hosts_memory():
    small = to_device(np.ones(4), SIM)
    huge = np.lib.stride_tricks.as_strided(small._layout, (2**40,), (8,))
    with lending([DeviceArray(huge, small._memory)]) as (stand_in,):
        assert stand_in.shape == (2**40,)


def test_too_little_memory_is_an_error_that_says_so():
    compiled, x = docc.native(rows_and_columns, target=SIM), np.ones((500, 500))
    compiled.compile(x)
    before = simulator.allocated()
    with simulator.memory_limit(before + x.nbytes + 1000):
        with pytest.raises(MemoryError, match=r"GPU has too little memory: \d+ more bytes"):
            compiled(x)
    assert simulator.allocated() == before
    assert compiled(x)[2] == 1


def test_another_librarys_array_passes_through_dlpack():
    class Foreign:
        """A producer from before DLPack 1.0."""

        def __init__(self, array):
            self.__dlpack = lambda stream: array.__dlpack__(stream=stream)
            self.device = array.__dlpack_device__()

        def __dlpack__(self, stream=None):
            return self.__dlpack(stream)

        def __dlpack_device__(self):
            return self.device

    arguments = matrices(131, 19, 140)
    arrays = [to_device(each, SIM) for each in arguments]
    with counting() as counts:
        docc.native(product, target=SIM)(*map(Foreign, arrays))
    product_of = arguments[2] + arguments[0] @ arguments[1]
    assert (counts.uploads, counts.downloads) == (0, 0)
    np.testing.assert_array_equal(arrays[2].numpy(), product_of)
    with pytest.raises((RuntimeError, BufferError), match="device"):
        np.from_dlpack(arrays[2])


def test_the_same_source_builds_to_a_cubin(monkeypatch):
    monkeypatch.setenv("DOCC_CUDA_ARCH", "sm_90")
    for function, arguments in (statistics, statistics_inputs()), (product, matrices(131, 19, 140)):
        real, simulated = (
            docc.native(function, target=each).compile(*arguments) for each in ("cuda", SIM)
        )
        assert real.source == simulated.source
        cubin = Path(real.binary).with_name("kernels.cubin").read_bytes()
        assert cubin.startswith(b"\x7fELF") and b"sm_90" in cubin


@pytest.mark.skipif(libraries.gpu() is not None, reason="this machine has a GPU")
def test_without_a_gpu_a_call_says_so():
    with pytest.raises(DeviceError, match="no NVIDIA driver was found|no CUDA GPU was found"):
        docc.native(product, target="cuda")(*matrices(131, 19, 140))


def test_names_that_cuda_has_too():
    def norm(threadIdx, blockDim, warpSize, template):
        sqrt = threadIdx * warpSize
        return (sqrt + blockDim * template).sum(axis=1)

    arguments = rng.random((3, 40)), rng.random(40), 2.0, 3
    check(norm, *arguments, target=SIM)
    assert docc.native(norm, target="cuda").compile(*arguments).binary


CALLER = """
#include <stdio.h>
#include "statistics.h"

int main(void) {
    double x[2] = {1, 2};
    int64_t labels[2] = {0, 1};
    statistics_result result;
    docc_status status = {0};
    const int code = statistics(x, labels, 1, 2, 2, &result, &status);
    printf("%d %s", code, statistics_error());
}
"""


def test_the_file_stands_alone_under_nvcc(tmp_path):
    """Two such files go into one program, which says so if there is no GPU."""
    folders = importlib.util.find_spec("nvidia").submodule_search_locations
    home = next(Path(each, "cu13") for each in folders if Path(each, "cu13/bin/nvcc").exists())
    for function, arguments in (
        (statistics, statistics_inputs()),
        (running, [np.ones(9), np.ones(9)]),
    ):
        sdfg = docc.native(function, target="none").compile(*arguments).sdfg
        for name, text in default_compiler().emit(sdfg, "cuda").items():
            (tmp_path / name).write_text(text)
    (tmp_path / "main.c").write_text(CALLER)
    options = ["-std=c++17", f"-arch={libraries.architecture()}", f"-L{home / 'lib'}"]
    files = ["statistics.cu", "running.cu", "main.c", "-o", "main"]
    subprocess.run([home / "bin" / "nvcc", *options, *files], cwd=tmp_path, check=True)
    said = subprocess.run([tmp_path / "main"], check=True, capture_output=True, text=True).stdout
    assert re.match("0 $" if libraries.gpu() else "-3 no (NVIDIA driver|CUDA GPU) was found", said)


def test_the_command_writes_one_file_and_lists_the_transfers(tmp_path):
    (tmp_path / "p.py").write_text("def f(a, b):\n    return (a * b).sum(axis=1)\n")
    program = ["p.py:f", "float32[10,200]", "float32[200]", "--target", "cuda"]

    def run(*words):
        command = [sys.executable, "-m", "docc_cli", *words]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)

    explained = run("explain", *program).stdout
    assert re.search(r"uploads `a`: .* bytes \(8,000 here\)", explained)
    assert re.search(r"downloads `\w+`: .* bytes \(40 here\)", explained)
    run("compile", *program, "-o", "f.cu")
    source = (tmp_path / "f.cu").read_text()
    assert "__global__" in source and "int f(" in source and '#include "' not in source
