"""Products, convolutions, pools and norms."""

import itertools

import numpy as np
import pytest

import docc
from support.onnx_operators import Graph, assert_matches, ints, numbers, reference
from support.shares import share

SAME = "SAME_UPPER", "SAME_LOWER"


def test_matrix_products():
    g = Graph(13)
    x, v = g.input(numbers(2, 3, 4), ["n", "m", 4]), g.input(numbers(4))
    for right in numbers(4, 5), v, numbers(3, 1, 4, 2), numbers(4, 1), numbers(4, 0):
        g.MatMul(x, right)
    g.MatMul(v, v), g.MatMul(v, g.Transpose(x, perm=[0, 2, 1]))
    g.MatMul(g.input(numbers(2, 0)), numbers(0, 3))
    g.MatMul(g.input(numbers(2, 3, dtype=np.int64)), numbers(3, 2, dtype=np.int64))
    a = g.input(numbers(4, 4))
    for left, right in itertools.product([0, 1], repeat=2):
        g.Gemm(a, numbers(4, 4, seed=1), numbers(4, 1), transA=left, transB=right, alpha=0.5)
    g.Gemm(a, a), g.Gemm(a, a, np.float32(2), beta=-0.5), g.Gemm(a, a, v, alpha=0.0)
    g.Gemm(a, a, np.float32([np.nan]), beta=0.0)
    g.check({x: numbers(1, 1, 4)}, compiles_once=True)


def test_einsum():
    g = Graph(12)
    x, y = g.input(numbers(2, 3, 4), ["n", 3, 4]), g.input(numbers(2, 4, 3), ["n", 4, 3])
    for equation in "bij,bjk->bik", "...ij, ...jk", "bij,bji->b", "bij,cjk->kcbi", "bij,bkl->":
        g.Einsum(x, y, equation=equation)
    for equation in "ijk->kji", "jki", "...k->...", "i...->...i":
        g.Einsum(x, equation=equation)
    square = g.input(numbers(3, 3))
    g.Einsum(square, equation="ii->i"), g.Einsum(square, equation="ii")
    g.Einsum(x, y, square, equation="bij,bjk,kl->bil")
    g.Einsum(x, numbers(1, 4, 2), equation="...ij,...jk->...ik")
    g.check({x: numbers(1, 3, 4), y: numbers(1, 4, 3)})


def test_grouped_and_dilated_convolutions():
    g = Graph(11)
    x = g.input(numbers(2, 4, 7, 8), ["n", 4, "h", 8])
    for groups, outputs in (1, 3), (2, 6), (4, 4), (4, 8):
        w = numbers(outputs, 4 // groups, 3, 2)
        g.Conv(x, w, numbers(outputs), group=groups, dilations=[2, 3], pads=[1, 0, 2, 1])
        g.Conv(x, w, group=groups, strides=[2, 3], kernel_shape=[3, 2], auto_pad="VALID")
    g.Conv(g.input(numbers(1, 2, 9)), g.input(numbers(4, 1, 3)), group=2, dilations=[2])
    g.Conv(g.input(numbers(1, 2, 4, 3, 4)), numbers(3, 2, 2, 1, 2), pads=[1, 0, 0, 0, 1, 1])
    g.check({x: numbers(1, 4, 4, 8)}, {x: numbers(0, 4, 4, 8)})


def test_same_upper_against_same_lower():
    g = Graph(11)
    x = g.input(numbers(1, 2, 6, 7), [1, 2, "h", 7])
    for strides, mode in itertools.product([[1, 1], [2, 3]], SAME):
        options = {"auto_pad": mode, "strides": strides, "kernel_shape": [3, 4]}
        g.Conv(x, numbers(3, 2, 3, 4), **options), g.MaxPool(x, **options), g.LpPool(x, **options)
        g.AveragePool(x, **options), g.AveragePool(x, count_include_pad=1, **options)
    results = g.check({x: numbers(1, 2, 5, 7)}, compiles_once=True).run(None, g.feed)
    for upper, lower in zip(results[:5], results[5:10], strict=True):
        assert not np.allclose(upper, lower)


def test_same_pads_count_dilations():
    g = Graph(19)
    x = g.input(numbers(1, 2, 8))
    for mode, pads in zip(SAME, ([1, 2], [2, 1])):
        for padding in {"auto_pad": mode}, {"pads": pads}:
            options = {"kernel_shape": [2], "dilations": [3], **padding}
            g.Conv(x, numbers(3, 2, 2), **options), g.MaxPool(x, **options)
    results = g.run()
    for first in 0, 1, 4, 5:
        assert_matches(results[first], results[first + 2])


def test_output_sizes_of_transposed_convolutions():
    g = Graph(11)
    x, w = g.input(numbers(2, 4, 3, 4), ["n", 4, 3, 4]), numbers(4, 3, 3, 2)
    g.ConvTranspose(x, w), g.ConvTranspose(x, w, numbers(6), group=2, dilations=[2, 3])
    for options in [
        {"pads": [1, 0, 2, 1]},
        {"output_padding": [1, 2]},
        {"output_padding": [1, 1], "pads": [1, 1, 1, 1]},
        *({"output_shape": shape} for shape in ([7, 11], [6, 8], [8, 12], [8, 13])),
        {"output_shape": [7, 11], "output_padding": [1, 1]},
        *({"auto_pad": mode} for mode in (*SAME, "VALID")),
        *({"auto_pad": mode, "output_shape": [6, 10]} for mode in SAME),
    ]:
        g.ConvTranspose(x, w, strides=[2, 3], **options)
    g.ConvTranspose(g.input(numbers(1, 2, 5)), numbers(2, 1, 4), strides=[2], auto_pad=SAME[0])
    g.check({x: numbers(1, 4, 3, 4)}, compiles_once=True)


@pytest.mark.parametrize("opset", share([19, 10], 2))
def test_ceil_mode(opset):
    g = Graph(opset)
    x = g.input(numbers(1, 2, 6, 5), [1, 2, "h", 5])
    windows = ([3, 2], [2, 2], [0] * 4), ([3, 3], [2, 3], [1] * 4), ([2, 2], [3, 3], [1, 0, 0, 1])
    for (kernel, strides, pads), ceil in itertools.product(windows, [0, 1]):
        options = {"kernel_shape": kernel, "strides": strides, "pads": pads, "ceil_mode": ceil}
        g.MaxPool(x, **options), g.AveragePool(x, **options)
        g.AveragePool(x, count_include_pad=1, **options)
        if opset >= 18:
            g.LpPool(x, p=3, **options)
    g.MaxPool(x, kernel_shape=[3, 2], strides=[2, 2], auto_pad="VALID", ceil_mode=1)
    g.check({x: numbers(1, 2, 7, 5)}, {x: numbers(1, 2, 8, 5)})


def test_an_average_on_which_onnx_and_its_runtime_disagree_is_refused():
    g = Graph(19)
    options = {"kernel_shape": [3], "strides": [2], "dilations": [2], "count_include_pad": 1}
    g.AveragePool(g.input(numbers(1, 1, 6)), ceil_mode=1, **options)
    with pytest.raises(docc.CompileError, match="ambiguous"):
        g.run()


def test_pools():
    g = Graph(19)
    x, small = g.input(numbers(2, 3, 7, 6), ["n", 3, 7, 6]), g.input(numbers(1, 2, 9, dtype="int8"))
    for order in 0, 1:
        options = {"strides": [2, 1], "pads": [1, 0, 1, 1], "storage_order": order}
        g.MaxPool(x, kernel_shape=[3, 2], dilations=[1, 2], results=2, **options)
    g.MaxPool(small, kernel_shape=[3], pads=[1, 1]), g.MaxPool(x, kernel_shape=[6, 5])
    g.AveragePool(x, kernel_shape=[2, 3], dilations=[2, 2], pads=[1, 1, 0, 1])
    g.LpPool(x, kernel_shape=[2, 2], dilations=[2, 1], p=1)
    g.GlobalAveragePool(x), g.GlobalMaxPool(x), g.GlobalLpPool(x), g.GlobalLpPool(x, p=3)
    g.check({x: numbers(1, 3, 7, 6)}, compiles_once=True)


@pytest.mark.parametrize("opset", [7, 11, 13])
def test_softmax_before_and_since_opset_13(opset):
    g = Graph(opset)
    x = g.input(numbers(2, 3, 4) * 30, ["n", 3, "m"])
    for kind in "Softmax", "LogSoftmax", "Hardmax":
        g.node(kind, x), g.node(kind, x, axis=0), g.node(kind, x, axis=2 if opset < 11 else -1)
    session = g.check({x: numbers(1, 3, 1)}, compiles_once=True)
    sums = session.run(None, g.feed)[0].sum((1, 2))
    np.testing.assert_allclose(sums, 1 if opset < 13 else 3, rtol=1e-5)


def test_the_logarithm_of_a_likely_class_keeps_its_digits():
    g, values = Graph(13), np.float32([[0, -18, -20], [3, 3, -4], [-1, -2, -3]])
    x, exact = g.input(values), np.exp(values.astype(np.float64)).sum(1)
    g.Log(g.ReduceSum(g.Exp(x, hidden=True), ints(1), keepdims=0, hidden=True))
    g.LogSoftmax(x)
    sums, logarithms = g.run()
    np.testing.assert_allclose(sums, np.log(exact), rtol=1e-5)
    np.testing.assert_allclose(logarithms, values - np.log(exact)[:, None], rtol=1e-5)


def test_norms_of_old_opsets():
    g = Graph(7)
    x = g.input(numbers(2, 6, 3, 4) + 2, ["n", 6, 3, 4])
    for shape, spatial in ((6,), 1), ((6, 3, 4), 0):
        vectors = (numbers(*shape, seed=n) ** 2 for n in range(4))
        g.BatchNormalization(x, *vectors, spatial=spatial, epsilon=0.01)
    g.InstanceNormalization(x, numbers(6), numbers(6, seed=1), epsilon=0.1)
    g.LRN(x, size=3), g.LRN(x, size=5, alpha=0.5, beta=0.6, bias=2.0)
    g.LpNormalization(x), g.LpNormalization(x, axis=1, p=1), g.LpNormalization(g.Sub(x, x))
    g.check({x: numbers(1, 6, 3, 4)}, compiles_once=True)


def test_norms():
    g = Graph(23)
    x = g.input(numbers(2, 6, 3, 4) + 2, ["n", 6, "m", 4])
    vectors = [numbers(6, seed=n) ** 2 for n in range(4)]
    g.BatchNormalization(x, *vectors, training_mode=1, momentum=0.7, results=3)
    g.BatchNormalization(g.input(numbers(3, 6)), *map(g.input, vectors))
    g.LayerNormalization(x, numbers(4), numbers(4, seed=1), results=3)
    g.LayerNormalization(x, numbers(6, 1, 4), axis=1, epsilon=0.1)
    g.RMSNormalization(x, numbers(4)), g.RMSNormalization(x, numbers(6, 1, 4), axis=-3)
    for groups in 1, 3, 6:
        g.GroupNormalization(x, *vectors[:2], num_groups=groups)
    g.MeanVarianceNormalization(x), g.MeanVarianceNormalization(x, axes=[1, -1])
    g.check({x: numbers(1, 6, 1, 4)}, compiles_once=True)


def test_group_norm_of_opset_18_scales_whole_groups():
    results = []
    for opset, repeats in (18, 1), (21, 2):
        g = Graph(opset)
        vectors = (numbers(3, seed=n).repeat(repeats) for n in range(2))
        g.GroupNormalization(g.input(numbers(2, 6, 5)), *vectors, num_groups=3)
        results += g.run()
    assert_matches(*results)


def test_half_precision_and_stacked_products():
    g = Graph(29)
    x, w = g.input(numbers(1, 2, 4, 4, dtype=np.float16)), numbers(4, 3, dtype=np.float16)
    g.MatMul(x, w), g.Softmax(x), g.Conv(x, numbers(3, 2, 2, 2, dtype=np.float16))
    g.AveragePool(x, kernel_shape=[2, 2]), g.ReduceMean(x, ints(1))
    g.Gemm(g.input(numbers(2, 4, 3)), numbers(4, 5), numbers(5), transA=1)
    g.Gemm(g.input(numbers(2, 3, dtype=np.int32)), numbers(3, 2, dtype=np.int32), alpha=2.0)
    g.check(oracle=reference)
