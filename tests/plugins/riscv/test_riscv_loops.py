"""Strips whose lanes take different ways: early exits, ragged loops, checks and histograms."""

import math

import numpy as np
import pytest

import docc
from docc import DType, SDFGBuilder
from docc.ir import Break, Continue, Guard
from docc.symbolic import equal
from docc_sdk.testing import interpret
from support.backend import mapped
from support.oracle import compare
from support.riscv import RVV, build, each_length, is_all_vectors


def test_lanes_leave_loops_at_different_times():
    b = SDFGBuilder("ragged")
    n = b.symbol("n")
    x, out = b.argument("x", DType.INT64, [n]), b.argument("out", DType.INT64, [n])
    with mapped(b, "i", 0, n, RVV) as i:
        total, own = b.temporary("total", DType.INT64)[()], b.define("own", x[i])
        b.assign(total, 0)
        with b.loop("j", own // 2, own) as j:
            with b.when(equal(j % 3, 0)):
                b.append(Continue())
            with b.repeat():
                b.assign(total, total + x[j % n])
                with b.when(b.define("now", total) % 4 < 2):
                    b.append(Break())
                b.assign(total, total + 1)
                with b.when(b.define("again", total) > 50):
                    b.append(Break())
            with b.when(j > 14):
                b.append(Break())
            b.assign(total, total + 2)
        b.assign(out[i], total)
    kernel, given = build(b), np.random.default_rng(0).integers(0, 20, 37)
    assert is_all_vectors(kernel)
    interpret(b.finish(), given, expected := np.zeros(37, int))
    for _ in each_length():
        kernel(given, actual := np.zeros(37, int))
        np.testing.assert_array_equal(actual, expected)


def test_a_failed_check_keeps_its_lane_from_the_memory_after_it():
    b = SDFGBuilder("far")
    n, k = b.symbol("n"), b.symbol("k", argument=True)
    x = b.argument("x", DType.FLOAT64, [n])
    table = b.argument("table", DType.FLOAT64, [4])
    with mapped(b, "i", 0, n, RVV) as i:
        with b.when(i > 1), b.loop("j", 0, 3):
            b.append(Guard((k >= 0) & (k < 4), "IndexError", "{} in iteration {}", (k, i)))
            b.assign(x[i], x[i] + table[k])
    kernel = build(b)
    kernel(3, result := np.zeros(5), np.arange(4.0))
    assert is_all_vectors(kernel) and result.tolist() == [0, 0, 9, 9, 9]
    with pytest.raises(IndexError, match=f"{2**50} in iteration 2"):
        kernel(2**50, result, np.arange(4.0))


def test_checks_are_exact_beyond_64_bits():
    b = SDFGBuilder("wide")
    n, k = b.symbol("n"), b.symbol("k", argument=True)
    x = b.argument("x", DType.INT64, [n])
    with mapped(b, "i", 0, n, RVV) as i:
        own = b.define("own", x[i])
        b.append(Guard((own + 2 * k >= 0) & (own - 4 * k <= 9), "ValueError", "at {}", (i,)))
    kernel, given = build(b), np.array([9, 0, -2, 2**63 - 1])
    assert is_all_vectors(kernel) and kernel(2**62 + 1, given) is None
    for k, first in [(-(2**62) - 9, 0), (0, 2), (1, 3)]:
        with pytest.raises(ValueError, match=f"at {first}"):
            kernel(k, given)


def histogram(x, places, weights, counts):
    for i in range(len(x)):
        root = math.sqrt(x[i])
        if root < 6:
            counts[int(root)] += weights[places[i]] * root


def test_the_first_iteration_to_fail_is_reported_and_updates_of_one_element_add_up():
    def arguments():
        x = np.arange(45.0) % 8
        return x * x, np.arange(45) % 7 - 3, np.arange(4.0), np.zeros(6)

    compiled = docc.native(histogram, target="riscv")
    kernel = compiled.compile(*arguments())
    assert "riscv.vectorize" in [step.transformation for step in kernel.report.recipe.steps]
    assert is_all_vectors(kernel)
    for _ in each_length():
        compare(histogram, compiled, arguments())
        x, places, *rest = arguments()
        x[11], places[10], places[9] = -1, 77, 55
        with pytest.raises(IndexError, match="index 55 is out"):
            compiled(x, places, *rest)
        x[8] = -1
        with pytest.raises(ValueError, match="math domain"):
            compiled(x, places, *rest)
