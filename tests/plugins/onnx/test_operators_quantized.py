"""Quantized operators, whose integers must be exactly those of ONNX Runtime."""

import numpy as np
import pytest

from support.onnx_operators import Graph, numbers
from support.shares import share


def codes(dtype, *shape, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max + 1, shape, dtype)


def scales(*shape):
    return np.asarray(0.01 + np.abs(numbers(*shape)) / 20)


@pytest.mark.parametrize("opset", share([21, 10, 13], 3))
def test_there_and_back(opset):
    g = Graph(opset)
    x = g.input(3 * numbers(2, 3, 7), ["n", 3, 7])
    cases = [((), np.uint8, {}), ((), np.int8, {})]
    cases += [((3,), np.int8, {}), ((7,), np.uint8, {"axis": -1})] * (opset >= 13)
    cases += [((3,), np.int16, {})] * (opset >= 21)
    for shape, dtype, options in cases:
        parameters = scales(*shape), codes(dtype, *shape)
        g.DequantizeLinear(g.QuantizeLinear(x, *parameters, **options), *parameters, **options)
    g.QuantizeLinear(x, np.float32(0.5))
    g.DequantizeLinear(g.input(numbers(4, dtype=np.int32)), scales())
    if opset >= 21:
        blocks = scales(2, 3, 3), codes(np.uint8, 2, 3, 3)
        y = g.QuantizeLinear(g.input(numbers(2, 3, 7)), *blocks, axis=2, block_size=3)
        g.DequantizeLinear(y, *blocks, axis=2, block_size=3)
    ties = np.resize(np.float32([0.25, 0.75, 1.25, -0.25, 1e30, -1e30, np.inf]), (1, 3, 7))
    g.check({x: ties}, compiles_once=True)


def test_dynamic_quantization():
    g = Graph(11)
    x = g.input(numbers(5, 40), ["n", 40])
    y, _, zero = g.DynamicQuantizeLinear(x, results=3)
    g.MatMulInteger(y, codes(np.uint8, 40, 9), zero, codes(np.uint8, 9))
    g.check({x: np.zeros((1, 40), np.float32)}, {x: 1 + numbers(3, 40) ** 2}, compiles_once=True)


@pytest.mark.parametrize("target", ["none", "auto"])
def test_long_sums_are_exact(target):
    g = Graph(10)
    for depth in 258, 3000:
        x = g.input(codes(np.uint8, 3, depth) | 0xF0, ["n", depth])
        g.MatMulInteger(x, codes(np.uint8, depth, 5) | 0xF0)
    for channels in 28, 48:
        image = g.input(codes(np.uint8, 1, channels, 16, 16) | 0xE0)
        g.ConvInteger(image, codes(np.uint8, 32, channels, 3, 3) | 0xE0)
    g.check(target=target)


def test_products_and_convolutions():
    g, u8 = Graph(10), np.uint8
    x, image = (
        g.input(codes(u8, 2, 5, 30), ["n", 5, 30]),
        g.input(codes(u8, 2, 4, 7, 6), ["n", 4, "h", 6]),
    )
    first, last = (scales(), u8(120)), (np.float32(9), u8(100))
    g.QLinearMatMul(x, *first, codes(u8, 30, 6), scales(), u8(131), *last)
    g.QLinearMatMul(x, *first, codes(u8, 30, 6), scales(6), codes(u8, 6), *last)
    weight, window = codes(u8, 6, 2, 3, 3), {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1]}
    g.ConvInteger(image, weight, u8(7), u8(200), **window)
    bias = 1000 * numbers(6, dtype=np.int32)
    g.QLinearConv(image, *first, weight, scales(6), np.full(6, 128, u8), *last, bias, **window)
    g.QLinearConv(
        image, *first, codes(u8, 4, 1, 2, 2), *first, *last, group=4, auto_pad="SAME_LOWER"
    )
    g.check({x: codes(u8, 1, 5, 30), image: codes(u8, 1, 4, 12, 6)}, compiles_once=True)
