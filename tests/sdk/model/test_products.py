"""Tiled products, convolutions and attention, against NumPy in double precision."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import docc
from docc.ir import Allocate, op
from docc_sdk.model import activations, normalization, products
from docc_sdk.model.convolution import convolution
from docc_sdk.model.windows import Window
from docc_sdk.native.machine import Machine
from docc_sdk.tensor import elementwise, narrow, rearrange
from support.models import assert_close, build, convolve, floats, run, softmax
from support.shares import examples


def add(b, x, y):
    return elementwise(b, lambda p, q: p + q, x.dtype, x, y)


def remarks(kernel):
    return " ".join(remark.message for remark in kernel.report.remarks)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_build_multiplies_all_sizes_and_layouts(dtype):
    def model(b, x, w, wt):
        swapped = rearrange(wt, [1, 0])
        return [
            products.matmul(b, x, w),
            products.matmul(b, x, swapped),
            products.matmul(b, swapped, wt),
        ]

    sample = floats(5, 7, dtype=dtype), floats(7, 9, dtype=dtype), floats(9, 7, dtype=dtype)
    kernel = docc.compile(build(model, *sample, free=[5, 7, 9]))
    sizes = [(1, 1, 1), (0, 3, 4), (3, 0, 4), (3, 4, 0), (6, 16, 64), (7, 145, 65), (300, 15, 130)]
    sizes += [(133, depth, 20) for depth in (144, 288, 289, 513)]  # At the ends of blocks.
    for m, k, n in [*sizes, (530, 290, 17), *((rows, 33, 48) for rows in range(2, 13))]:
        x, w, wt = (floats(*shape, dtype=dtype) for shape in ((m, k), (k, n), (n, k)))
        wide = wt.astype(np.float64)
        expected = x @ w.astype(np.float64), x @ wide.T, wide.T @ wide
        for actual, wanted in zip(kernel(x, w, wt), expected):
            assert_close(actual, wanted, 3e-6 if dtype is np.float32 else 1e-14)


def test_constant_weights_are_packed_and_the_epilogue_is_fused():
    weights = [floats(40, n) for n in (3, 20, 40, 96, 200)]
    x = floats(3, 50, 40)

    def model(b, x):
        results = (products.matmul(b, x, b.constant(w)) for w in weights)
        biased = (add(b, y, b.constant(w[0])) for y, w in zip(results, weights))
        return [activations.activate(b, activations.relu, y) for y in biased]

    kernel = docc.compile(build(model, x, free=[3, 50]))
    for actual, w in zip(kernel(x), weights):
        assert_close(actual, np.maximum(x @ w + w[0], 0))
    lowered = kernel.report.sdfg
    assert sum(name.startswith("constant") and "panels" in name for name in lowered.constants) == 5
    assert sum(isinstance(node, Allocate) for node in lowered.body) == 5  # Only the results.


def test_a_result_that_is_read_twice_or_in_part_is_not_fused_away():
    x, w = floats(20, 20), floats(20, 20, seed=1)

    def model(b, x):
        y, z, v = (products.matmul(b, x, b.constant(w * k)) for k in (1, 2, 3))
        part = narrow(z, 1, docc.symbolic.expr(2), docc.symbolic.expr(9))
        return [add(b, y, rearrange(y, [1, 0])), part, v, add(b, v, v)]

    y = x @ w
    for actual, expected in zip(run(model, x), [y + y.T, 2 * y[:, 2:11], 3 * y, 6 * y]):
        assert_close(actual, expected)


@st.composite
def convolutions(draw):
    rank = draw(st.integers(1, 3))

    def each(low, high):
        return draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    groups = draw(st.sampled_from([1, 1, 2, 3]))
    inputs, outputs = (draw(st.sampled_from([1, 3, 16, 21, 70][: 6 - rank])) for _ in range(2))
    kernel, strides, dilations = each(1, 3), each(1, 2), each(1, 2)
    shape = (draw(st.integers(1, 2)), groups * inputs, *each(5, 12))
    weight = (groups * outputs, inputs, *kernel)
    return shape, weight, (strides, dilations, each(0, 2), each(0, 2)), groups


@settings(max_examples=examples(4, 150))
@given(convolutions(), st.booleans())
def test_random_convolutions(case, has_free_sizes):
    shape, weight, steps, groups = case
    x, w, bias = floats(*shape), floats(*weight), floats(weight[0])

    def model(b, x, given):
        window = Window.of(weight[2:], *steps)
        both = given, b.constant(w)
        return [convolution(b, x, each, b.constant(bias), window, groups) for each in both]

    free = sorted({shape[0], *shape[2:]} - {shape[1], *weight}) * has_free_sizes
    expected = convolve(x, w, *steps, groups) + bias.reshape(-1, *[1] * (x.ndim - 2))
    for actual in run(model, x, w, free=free):
        assert_close(actual, expected)


def test_attention_stores_no_scores_and_keeps_nan_and_masks():
    def model(b, q, k, v, mask):
        scores = add(b, products.matmul(b, q, rearrange(k, [0, 1, 3, 2])), mask)
        plain = products.matmul(b, normalization.softmax(b, scores, 3), v)
        scores = add(b, products.matmul(b, q, rearrange(k, [0, 1, 3, 2])), mask)
        weights = normalization.softmax(b, scores, 3)
        cleaned = elementwise(b, lambda p: op("select", op("isnan", p), 0, p), q.dtype, weights)
        return [plain, products.matmul(b, cleaned, v), products.attention(b, q, k, v, mask=mask)]

    def arrays(batch, queries, keys):
        q, k, v = (
            floats(batch, 2, queries, 8),
            floats(batch, 2, keys, 8),
            floats(batch, 2, keys, 20),
        )
        mask = np.where(floats(batch, 1, queries, keys) > 1, -np.inf, 0).astype(np.float32)
        mask[0, 0, 0], mask[0, 0, -1, : keys // 2] = -np.inf, -np.inf
        q[-1, 1, -1, 0] = np.nan
        return q, k, v, mask

    kernel = docc.compile(build(model, *arrays(3, 5, 7), free=[3, 5, 7]))
    lowered = kernel.report.sdfg
    assert "online softmax" in remarks(kernel)
    assert sum(isinstance(node, Allocate) for node in lowered.body) == 3
    for sizes in [(3, 5, 7), (1, 1, 1), (2, 140, 300), (1, 3, 128)]:
        q, k, v, mask = arrays(*sizes)
        scores = q.astype(np.float64) @ k.swapaxes(2, 3)
        weights, scaled = softmax(scores + mask), scores / np.sqrt(8) + mask
        safe = np.where(np.isneginf(scaled).all(-1, keepdims=True), 0, softmax(scaled))
        for actual, p in zip(kernel(q, k, v, mask), [weights, np.nan_to_num(weights), safe]):
            assert_close(actual, p @ v)


def test_weights_of_attention_that_are_returned_are_stored():
    q = floats(2, 9, 8)

    def model(b, q):
        weights = normalization.softmax(b, products.matmul(b, q, rearrange(q, [0, 2, 1])), 2)
        return [weights, products.matmul(b, weights, q)]

    weights = softmax(q @ q.swapaxes(1, 2))
    for actual, expected in zip(run(model, q), [weights, weights @ q]):
        assert_close(actual, expected)


@pytest.mark.parametrize("machine", [Machine(8, 16, vector_registers=16), Machine(1, 32)])
def test_the_vectors_of_other_machines(machine, monkeypatch):
    monkeypatch.setattr(Machine, "host", lambda: machine)
    x, w = floats(1, 40, 6, 9), floats(37, 40, 3, 3)

    def model(b, x, given):
        return [convolution(b, x, each, None, Window.of([3, 3])) for each in (given, b.constant(w))]

    kernel = docc.compile(build(model, x, w))
    assert f"vector_size({machine.vector_bytes})" in kernel.source
    for actual in kernel(x, w):
        assert_close(actual, convolve(x, w, [1, 1], [1, 1], [0, 0], [0, 0]))


def test_strict_mode_keeps_the_order_of_sums():
    x, w = floats(4, 300), floats(300, 20)
    sdfg = build(lambda b, x: products.matmul(b, x, b.constant(w)), x)
    expected = np.zeros((4, 20), np.float32)
    for k in range(300):
        expected += x[:, k, None] * w[k]
    np.testing.assert_array_equal(docc.compile(sdfg, strict=True)(x)[0], expected)


def test_winograd_is_right_at_odd_edges_and_leaves_infinities_to_the_plain_sum():
    w, residue = floats(70, 35, 3, 3), floats(70, 1, 1)
    steps = [1, 1], [1, 1], [1, 0], [1, 1]

    def model(b, x, given):
        window = Window.of([3, 3], *steps)
        results = (convolution(b, x, each, None, window) for each in (given, b.constant(w)))
        return [add(b, y, b.constant(residue)) for y in results]

    kernel = docc.compile(build(model, floats(2, 35, 9, 11), w, free=[2, 9, 11]))
    assert "Winograd" in remarks(kernel)
    for n, height, width in [(1, 3, 4), (1, 13, 14), (2, 20, 21), (3, 15, 17), (200, 1, 2)]:
        x = floats(n, 35, height, width)
        for special in (1.0, np.inf, np.nan):
            x[-1, 3, height // 2, -1] = special
            with np.errstate(invalid="ignore"):
                expected = convolve(x, w, *steps) + residue
            for actual in kernel(x, w):
                assert_close(actual, expected, 2e-6)
