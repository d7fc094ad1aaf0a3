"""Models as calls of shared functions, with their temporaries in one arena."""

import numpy as np
import pytest

import docc
from docc import DType
from docc.ir import Allocate, Call, op
from docc_sdk.model import activations, normalization, products, shapes
from docc_sdk.model.convolution import convolution
from docc_sdk.model.windows import Window
from docc_sdk.pipeline.models import regions
from docc_sdk.tensor import Lookup, compress, elementwise, gather, rearrange
from support.models import assert_close, build, convolve, floats, run, softmax

WIDTH = 32


def layers(count):
    def model(b, x):
        for layer in range(count):
            w = b.constant(floats(WIDTH, WIDTH, seed=layer) / 6)
            y = products.matmul(b, normalization.standardize(b, x, [2], 1e-5)[0], w)
            heads = rearrange(shapes.reshape(b, y, [*x.shape[:2], 4, -1]), [0, 2, 1, 3])
            mixed = rearrange(products.attention(b, heads, heads, heads), [0, 2, 1, 3])
            y = activations.activate(b, activations.relu, shapes.reshape(b, mixed, x.shape))
            x = b.settle(elementwise(b, lambda p, q: p + q, x.dtype, x, y), 2)
        return x

    return model


def reference(count, x):
    for layer in range(count):
        y = (x - x.mean(2, keepdims=True)) / np.sqrt(x.var(2, keepdims=True) + 1e-5)
        y = y @ (floats(WIDTH, WIDTH, seed=layer) / 6)
        heads = y.reshape(*x.shape[:2], 4, -1).swapaxes(1, 2)
        mixed = softmax(heads @ heads.swapaxes(2, 3) / np.sqrt(WIDTH // 4)) @ heads
        x = x + np.maximum(mixed.swapaxes(1, 2).reshape(x.shape), 0)
    return x


def test_more_layers_add_calls_but_neither_functions_nor_memory():
    sample = floats(3, 7, WIDTH)
    short = docc.Compiler().optimize(build(layers(4), sample, free=[3, 7])).sdfg
    kernel = docc.compile(build(layers(9), sample, free=[3, 7]))
    long = kernel.report.sdfg
    assert long.functions == short.functions
    assert long.containers["arena"].shape == short.containers["arena"].shape
    assert sum(isinstance(node, Allocate) for node in long.body) == 2  # The arena and the result.
    assert sum(isinstance(node, Call) for node in long.body) > 3 * 8
    assert docc.loads(docc.dumps(long)) == long
    for x in (sample, floats(1, 1, WIDTH), floats(2, 150, WIDTH)):
        assert_close(kernel(x)[0], reference(9, x.astype(np.float64)))


def test_tiles_survive_the_scheduler_when_a_program_is_not_cut(monkeypatch):
    monkeypatch.setattr(regions, "_is_model", lambda sdfg: False)
    x, image, w = floats(3, 50, WIDTH), floats(3, 32, 12, 12), floats(32, 32, 3, 3)

    def model(b, x, image):
        return [layers(1)(b, x), convolution(b, image, b.constant(w), None, Window.of([3, 3]))]

    first, second = run(model, x, image, free=[3, 50])
    assert_close(first, reference(1, x))
    assert_close(second, convolve(image, w, [1, 1], [1, 1], [0, 0], [0, 0]))


def test_scalars_sizes_from_data_and_guards_cross_functions():
    x, w, index = floats(9, 20), floats(20, 20), np.array([3, 0, -1])

    def model(b, x, index):
        total = normalization.reduced(b, "add", x, [0, 1], keep=False)
        y = b.stored(products.matmul(b, x, b.constant(w)))
        (kept,) = compress(b, elementwise(b, lambda v: op("gt", v, 0), DType.BOOL, y), y)
        picked = gather(b, y, Lookup.of(b, y, {0: index}, 0))
        return [elementwise(b, lambda p, q: p * q, x.dtype, each, total) for each in (kept, picked)]

    kernel, y = docc.compile(build(model, x, index, free=[9])), x @ w
    assert kernel.report.sdfg.functions
    for actual, expected in zip(kernel(x, index), (y[y > 0], y[index])):
        assert_close(actual, expected * x.sum())
    with pytest.raises(IndexError, match="index 9 is out of bounds"):
        kernel(x, np.array([0, 9, 0]))


def test_the_body_of_a_loop_with_a_product_is_cut_and_vectorized():
    x, w = floats(5, 20), floats(20, 20) / 4

    def model(b, x):
        state = b.copy(x)
        with b.loop("step", 0, 7):
            y = b.stored(products.matmul(b, state, b.constant(w)))
            b.fill(state, b.stored(normalization.standardize(b, y, [1], 1e-5)[0]))
        return state

    kernel, expected = docc.compile(build(model, x)), x.astype(np.float64)
    for _ in range(7):
        y = expected @ w
        expected = (y - y.mean(1, keepdims=True)) / np.sqrt(y.var(1, keepdims=True) + 1e-5)
    assert_close(kernel(x)[0], expected)
    assert any("add) @host.simd" in str(each) for each in kernel.report.sdfg.functions)


def test_the_parts_of_a_long_concatenation_are_not_all_fused():
    parts = [floats(2, seed=k) for k in range(40)]
    sdfg = build(lambda b, *given: shapes.concatenate(b, given, 0), *parts)
    kernel = docc.compile(sdfg)
    np.testing.assert_array_equal(kernel(*parts)[0], np.concatenate(parts))
    assert sum(step.transformation == "fuse" for step in kernel.report.recipe.steps) < 39
