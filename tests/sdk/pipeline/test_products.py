"""Products and convolutions get a tile in registers, however they are written."""

import numpy as np
import pytest

import docc
from support import products
from support.oracle import check, compare
from support.shares import share

pytestmark = pytest.mark.usefixtures("small_machine")


def values(*shape, dtype=np.float64):
    """Whole numbers, whose sums are the same in any order."""
    return np.random.default_rng(len(shape)).integers(-4, 5, shape).astype(dtype)


def check_product(program, arguments, *sizes):
    """Compare at each size, and give the names of the steps."""
    compiled = check(program, *arguments(*sizes[0]))
    for others in sizes[1:]:
        compare(program, compiled, arguments(*others))
    report = compiled.compile(*arguments(*sizes[0])).report
    assert any("is a matrix product" in str(remark) for remark in report.remarks)
    return {step.transformation for step in report.recipe.steps}


def matrices(m, k, n):
    return values(m, k), values(k, n)


@pytest.mark.parametrize("program", share(products.IN_LOOPS, 2), ids=lambda f: f.__name__)
def test_each_spelling_is_packed(program):
    assert "pack" in check_product(program, matrices, (23, 37, 19), (6, 0, 9), (0, 5, 7))


def layers(x, w, bias, out):
    for sample in range(len(x)):
        hidden = np.maximum(w @ x[sample] + bias, 0)
        out[sample] += hidden @ w


def test_a_loop_of_layers_keeps_the_temporaries_of_one_tile():
    def arguments(count, width, hidden):
        return values(count, width), values(hidden, width), values(hidden), values(count, width)

    assert "expand" in check_product(layers, arguments, (250, 19, 21), (7, 5, 6))


def test_a_product_that_feeds_the_next_stays_in_order():
    def recurrent(states, w):
        for t in range(1, len(states)):
            states[t] = (states[t - 1] @ w) % 5

    check(recurrent, values(30, 20), values(20, 20))


def test_an_output_that_is_an_operand_stays_in_order():
    def rows(a, b, c):
        for i in range(len(a)):
            c[i] = a[i] @ b % 5

    a, b = matrices(20, 20, 20)
    compiled = docc.native(rows)
    for output in (np.zeros((20, 20)), a, b):
        compare(rows, compiled, (a, b, output))


def test_a_prologue_is_computed_while_packing():
    def attention(scores, v):
        out = np.empty((scores.shape[0], v.shape[1]))
        for i in range(scores.shape[0]):
            for j in range(v.shape[1]):
                out[i, j] = 0
                for k in range(scores.shape[1]):
                    out[i, j] += np.exp2(scores[i, k]) * v[k, j]
                out[i, j] = max(out[i, j], 0)
        return out

    check_product(attention, matrices, (23, 37, 19))
    text = str(docc.native(attention).compile(*matrices(23, 37, 19)).report.sdfg)
    (line,) = (line for line in text.splitlines() if "exp2" in line)
    assert line.strip().startswith("scores_packed[")


def channels_first(x, w, step):
    size = w.shape[2]
    height, width = ((n - size) // step + 1 for n in x.shape[1:])
    y = np.zeros((len(w), height, width), x.dtype)
    for o in range(len(w)):
        for i in range(height):
            for j in range(width):
                y[o, i, j] = np.sum(
                    x[:, i * step : i * step + size, j * step : j * step + size] * w[o]
                )
    return y


def dense(x, w):
    return channels_first(x, w, 1)


def strided(x, w):
    return channels_first(x, w, 2)


@pytest.mark.parametrize(("program", "dtype"), [(dense, np.float32), (strided, np.float64)])
def test_a_convolution_with_the_channels_first(program, dtype):
    def arguments(channels, width, filters):
        return values(channels, 9, width, dtype=dtype), values(filters, channels, 3, 3, dtype=dtype)

    assert "unroll_and_jam" in check_product(program, arguments, (5, 21, 10), (6, 5, 5))


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_convolution_with_the_channels_last(dtype):
    def convolve(x, w):
        size = len(w)
        y = np.empty((len(x), x.shape[1] - size + 1, x.shape[2] - size + 1, w.shape[3]), x.dtype)
        for i in range(y.shape[1]):
            for j in range(y.shape[2]):
                y[:, i, j] = np.sum(x[:, i : i + size, j : j + size, :, None] * w, axis=(1, 2, 3))
        return y

    def arguments(channels, width, filters):
        return values(5, 6, width, channels, dtype=dtype), values(
            2, 2, channels, filters, dtype=dtype
        )

    assert "pack" in check_product(convolve, arguments, (5, 11, 21), (6, 5, 5))


def upper_gram(a, b, out):
    for i in range(a.shape[1]):
        out[i, i:] = a[:, i] @ b[:, i:] / 4


def strictly_upper_gram(a, b, out):
    for i in range(1, a.shape[1] - 1):
        out[i + 1 :, i] = b[:, i + 1 :].T @ a[:, i]


def lower_update(a, b, out):
    for i in range(a.shape[1]):
        for j in range(i + 1):
            for k in range(a.shape[0]):
                out[i, j] -= a[k, i] * b[k, j] - b[k, i] * a[k, j] * out.shape[0]


def shifted_scales(a, b, out):
    for i in range(a.shape[1]):
        for j in range(a.shape[1] - i):
            for k in range(a.shape[0]):
                out[i, j] += a[k, i] * b[k, i + j] * j


def best_later_match(a, b, out):
    for i in range(a.shape[1]):
        out[i, 0] = (a[:, i] @ b[:, i:]).max()


@pytest.mark.parametrize(
    "program", [upper_gram, strictly_upper_gram, lower_update, shifted_scales, best_later_match]
)
def test_a_triangle_is_multiplied_in_strips(program):
    def arguments(depth, size):
        return values(depth, size), values(depth, size)[::-1] + 1, values(size, size)

    steps = check_product(program, arguments, (9, 300), (5, 128), (7, 129), (0, 6), (5, 0))
    assert {"tile", "call_matmul"} <= steps


def sampled(a, b, mask):
    total = 0.0
    for i in range(a.shape[0]):
        for j in range(b.shape[0]):
            if mask[i, j]:
                total += abs(a[i] @ b[j])
    return total


def test_a_product_that_is_mostly_skipped_is_not_made():
    arguments = values(20, 30), values(25, 30), values(20, 25) > 3
    report = check(sampled, *arguments).compile(*arguments).report
    assert "call_matmul" not in str(report.recipe)
