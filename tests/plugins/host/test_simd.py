"""The schedule host.simd keeps the answer, at every length around that of a strip."""

import numpy as np
import pytest

from docc import DType, SDFGBuilder
from docc.ir import cast, op, symbolic
from docc.ir.operators import OPERATORS, REDUCTIONS
from docc.symbolic import unequal
from support.backend import SIMD, build, compilers_in_turn, each_compiler, mapped

F = DType.FLOAT64
LENGTHS = [0, 1, 7, 15, 16, 17, 32, 33, 100, 257]
ORACLES = {
    "add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum, "fmin": np.fmin,
    "fmax": np.fmax, "keep_min": min, "keep_max": max, "and": np.bitwise_and, "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}  # fmt: skip


@compilers_in_turn("name", ["bool", "int8", "int64", "float32", "float64", "complex128"])
def test_every_reduction(name, cc):
    dtype = DType(name)
    operators = sorted(each for each in REDUCTIONS if dtype.kind in OPERATORS[each].kinds)
    b = SDFGBuilder("reductions")
    n = b.symbol("n")
    x, start = b.argument("x", dtype, [n]), b.argument("start", dtype)
    totals = [b.temporary(operator, dtype) for operator in operators]
    for operator, total in zip(operators, totals):
        b.assign(total[()], start[()])
        with mapped(b, "i", 0, n, SIMD, reductions=[(total, operator)]) as i:
            b.assign(total[()], op(operator, total[()], x[i]))
    b.returns(*totals)
    kernel = build(b, cc)

    random = np.random.default_rng(0)
    for length in LENGTHS:
        # Sums and products of these are exact in any order.
        data = random.choice([-2, -1, 1, 1, 1, 1, 1, 2], length).astype(name)
        samples = [data, np.arange(length) == length // 2] if dtype is DType.BOOL else [data]
        for at in {0, length // 2, length - 1} if dtype.is_float and length else ():
            samples.append(np.where(np.arange(length) == at, np.nan, data))
        for sample in samples:
            for operator, actual in zip(operators, kernel(sample, np.dtype(name).type(1))):
                expected = np.dtype(name).type(1)
                for value in sample:
                    expected = ORACLES[operator](expected, value)
                np.testing.assert_array_equal(actual, expected, f"{operator} of {length}")


@each_compiler
def test_fixed_elements_branches_and_histograms(cc):
    b = SDFGBuilder("elements")
    n, m = b.symbol("n"), b.symbol("m")
    x, sums, counts = b.argument("x", F, [n]), b.argument("sums", F, [m]), b.argument("c", F, [4])
    with mapped(b, "i", 0, n, SIMD, reductions=[(sums, "add")]) as i:
        square = b.temporary("square", F)
        b.assign(square[()], x[i] * x[i])
        with b.when(unequal(b.define("is_large", op("gt", x[i], 1)), 0)):
            b.assign(sums[0], sums[0] + square[()])
            b.assign(sums[1], sums[1] - x[i])
    with mapped(b, "i", 0, n, SIMD, reductions=[(counts, "add")]) as i:
        k = b.define("k", cast(x[i], DType.INT64))
        b.assign(counts[k], counts[k] + 1)
    kernel = build(b, cc)
    for length in LENGTHS:
        data, totals, bins = np.arange(length) % 4.0, np.ones(2), np.zeros(4)
        kernel(data, totals, bins)
        large = data[data > 1]
        assert totals.tolist() == [1 + (large**2).sum(), 1 - large.sum()]
        assert bins.tolist() == np.bincount(data.astype(int), minlength=4).tolist()
    around = np.full(3, -0.0)
    kernel(np.zeros(40), around[1:1], np.zeros(4))
    assert np.signbit(around).all()


@each_compiler
def test_maps_with_inner_loops(cc):
    b = SDFGBuilder("outer")
    n, m = b.symbol("n"), b.symbol("m")
    a, depth = b.argument("a", F, [m, n]), b.argument("depth", DType.INT64)
    out, ragged, total = b.temporary("out", F, [n]), b.temporary("r", F, [n]), b.temporary("t", F)
    b.assign(total[()], 0)
    with mapped(b, "j", 0, n, SIMD, reductions=[(total, "add")]) as j:
        s = b.temporary("s", F)
        b.assign(s[()], 1)
        mirror = b.define("mirror", symbolic(n - 1 - j))
        with b.loop("k", 0, b.define("stop", depth[()])) as k:
            b.assign(s[()], s[()] * 2 + a[k, mirror])
            with b.when(k > 0), b.loop("l", 0, k):
                b.assign(total[()], total[()] + a[k, j])
        b.assign(out[j], s[()])
    with mapped(b, "j", 0, n, SIMD) as j:
        b.assign(ragged[j], 0)
        with b.loop("k", 0, j % 3) as k:
            b.assign(ragged[j], ragged[j] + a[k, j])
    b.returns(out, total, ragged)
    kernel = build(b, cc)
    for length in LENGTHS:
        data = np.arange(3.0 * length).reshape(3, length)
        horner, weighted, partial = kernel(data, 3)
        assert horner.tolist() == (8 + [4, 2, 1] @ data)[::-1].tolist()
        assert weighted == ([0, 1, 2] @ data).sum()
        assert partial.tolist() == [data[: j % 3, j].sum() for j in range(length)]


def test_recurrences_along_rows_keep_their_vectors():
    b = SDFGBuilder("rows")
    n, m = b.symbol("n"), b.symbol("m")
    a, c = b.argument("a", F, [n, m]), b.argument("c", F, [n, m])
    with mapped(b, "i", 0, n, SIMD) as i:
        b.assign(a[i, 0], 1)
        with b.loop("j", 0, m - 1) as j:
            b.assign(a[i, j + 1], a[i, j] + 1)
            b.assign(c[i, j + 1], c[i, j] + a[i, j])
    kernel, steps, sums = build(b), np.zeros((37, 5)), np.zeros((37, 5))
    kernel(steps, sums)
    assert (sums == [0, 1, 3, 6, 10]).all()
    assert kernel.source.count("#pragma omp simd") == kernel.source.count("for (int64_t i = ") > 0


def test_a_map_with_a_guard_runs_in_order():
    b = SDFGBuilder("guarded")
    n = b.symbol("n")
    x = b.argument("x", DType.INT64, [n])
    with mapped(b, "i", 0, n, SIMD) as i:
        b.guard(b.define("k", x[i]) < 20, "ValueError", "at {}", i)
    with pytest.raises(ValueError, match="at 20"):
        build(b)(np.arange(50))
