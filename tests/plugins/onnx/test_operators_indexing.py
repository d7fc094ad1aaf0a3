"""Gathers, scatters, searches, reductions and scans."""

import itertools

import numpy as np
import pytest

from support.onnx_operators import Graph, assert_matches, ints, numbers, reference
from support.shares import share

REDUCTIONS = "Sum Prod Min Max Mean L1 L2 SumSquare LogSum LogSumExp".split()


def test_gathers():
    g = Graph(13)
    x = g.input(numbers(3, 4, 5), ["n", 4, 5])
    rows = g.input(np.int32([[0, -1], [2, 1]]), ["i", "j"])
    each = g.input(numbers(2, 3, 4, dtype=np.int64) % 5 - 2)
    for axis in 0, 1, -1:
        g.Gather(x, rows, axis=axis), g.Gather(x, np.int64(-1), axis=axis)
        g.Gather(x, ints(2, 0, -2), axis=axis), g.GatherElements(x, each, axis=axis)
    g.Gather(x, g.input(np.int64(1))), g.Gather(x, ints(), axis=1), g.Gather(numbers(3, 40), rows)
    g.Gather(numbers(3, 4), ints(3, -4), axis=1), g.Gather(g.Exp(x), ints(1))
    g.GatherND(x, g.input(ints(0, 1, -1, -4).reshape(2, 2))), g.GatherND(x, ints(1, 2, 3))
    g.GatherND(numbers(2, 3, 5, 2), g.Slice(each, ints(0), ints(1), ints(2)), batch_dims=2)
    g.check({x: numbers(6, 4, 5), rows: np.int32([[1]])}, {rows: np.zeros((0, 3), np.int32)})


def test_indices_out_of_range_raise():
    g, wrong = Graph(18), [3, -4, 2**62, -(2**63)]
    x, places = g.input(numbers(3, 3)), [g.input(ints(0, 1).reshape(2, 1)) for _ in range(5)]
    g.Gather(x, places[0]), g.GatherElements(x, places[1]), g.GatherND(x, places[2])
    g.ScatterElements(x, places[3], numbers(2, 1)), g.ScatterND(x, places[4], numbers(2, 3))
    session = g.check()
    for (number, name), index in itertools.product(enumerate(places), wrong):
        with pytest.raises(IndexError, match=f"n{number}.*index {index} is out of bounds"):
            session.run(None, g.feed | {name: ints(0, index).reshape(2, 1)})


@pytest.mark.parametrize("dtype", share([np.float32, np.int32], 2))
def test_scatters(dtype):
    g = Graph(18)
    x = g.input(numbers(3, 4, 2, dtype=dtype), ["n", 4, 2])
    repeated, rows = g.input(ints(0, -1, 0, 2, 0, 1).reshape(1, 3, 2)), g.input(ints(1, 1)[:, None])
    for reduction in "add", "mul", "min", "max":
        g.ScatterElements(x, repeated, numbers(1, 3, 2, dtype=dtype), axis=1, reduction=reduction)
        g.ScatterND(x, rows, numbers(2, 4, 2, dtype=dtype), reduction=reduction)
    g.ScatterElements(x, np.int32([[[1, -1]]]), numbers(1, 1, 2, dtype=dtype))
    g.ScatterND(x, ints(0, 1, 1, -1, 0, 0).reshape(2, 3), numbers(2, dtype=dtype)), g.Identity(x)
    g.check({x: numbers(5, 4, 2, dtype=dtype)}, compiles_once=True)


def test_scattered_means_and_running_products():
    g = Graph(29)
    for dtype in np.float32, np.int8:
        x = g.input(numbers(3, 2, dtype=dtype))
        g.ScatterND(x, ints(1, 1, -1)[:, None], numbers(3, 2, dtype=dtype), reduction="mean")
    x = g.input(numbers(3, 4))
    g.CumProd(x, np.int64(1)), g.CumProd(x, np.int32(0), exclusive=1, reverse=1)
    g.LogCumSumExp(g.input(np.float32([-np.inf, -np.inf, 500, 500, np.inf, np.inf, np.nan, 0])))
    g.check(oracle=reference)


def test_searches_of_old_opsets():
    g = Graph(9)
    x = g.input(numbers(3, 6))
    g.TopK(x, k=2, results=2), g.TopK(x, k=1, axis=0, results=2), g.ArgMax(x), g.ArgMin(x, axis=1)
    g.Scatter(x, ints(2, 0).reshape(1, 2), numbers(1, 2)), g.NonZero(g.Relu(x))
    g.OneHot(g.input(ints(0, 2, 5)), np.int64(4), np.float32([-1, 3]))
    g.NonZero(g.ConstantOfShape(g.Shape(g.input(numbers(4), ["n"])), value=ints(1)))
    for kind in REDUCTIONS:
        g.node(f"Reduce{kind}", g.Abs(x, hidden=True), axes=[1])
    g.check()


def test_searches_with_ties():
    g = Graph(13)
    x, count = g.input(numbers(4, 200, dtype=np.int32), ["n", 200]), g.input(ints(3))
    for largest in 0, 1:
        for k in ints(1), ints(20), ints(150), count:
            g.TopK(x, k, largest=largest, results=2)
        g.TopK(x, ints(2), axis=0, largest=largest, results=2)
    for kind, last, axis in itertools.product(["ArgMax", "ArgMin"], [0, 1], [0, -1]):
        g.node(kind, x, axis=axis, select_last_index=last, keepdims=last)
    g.check({count: ints(200), x: numbers(2, 200, dtype=np.int32)}, compiles_once=True)


def test_nan_is_the_extreme_of_searches_and_reductions():
    g, values = Graph(13), np.float32([[1, np.nan, 5, np.nan], [2, -np.inf, np.inf, 0]])
    x = g.input(values)
    for kind in "ArgMax", "ArgMin":
        g.node(kind, x, axis=1, keepdims=0)
    g.ReduceMax(x, axes=[1], keepdims=0), g.ReduceMin(x, axes=[1], keepdims=0)
    g.TopK(x, ints(3), results=2)
    best = np.float32([[np.nan, np.nan, 5], [np.inf, 2, 0]]), np.int64([[1, 3, 2], [2, 0, 3]])
    expected = values.argmax(1), values.argmin(1), values.max(1), values.min(1), *best
    for pair in zip(g.run(), expected, strict=True):
        assert_matches(*pair)


def test_results_whose_size_depends_on_data():
    g = Graph(13)
    x, mask = g.input(numbers(3, 4, dtype=np.int32) // 5), g.input([True, False, True])
    depth = g.input(np.int64(3))
    g.Add(g.Transpose(g.NonZero(x)), ints(1)), g.NonZero(numbers(2, 3, dtype=bool))
    g.Compress(x, mask), g.Compress(x, mask, axis=0), g.Compress(x, mask, axis=-1)
    g.Compress(x, np.array([False, True]), axis=1)
    for axis in 0, 1, -1:
        g.OneHot(g.input(np.int64([[0, -1], [2, -4]])), depth, np.float32([0.5, 2]), axis=axis)
    none = {x: np.zeros((3, 4), np.int32), mask: [False] * 3, depth: np.int64(5)}
    g.check(none, compiles_once=True)


@pytest.mark.parametrize("opset", share([18, 11, 13], 3))
def test_reductions(opset):
    g = Graph(opset)
    x = g.input(numbers(3, 4, 5) ** 2, ["n", 4, "m"])
    for kind in REDUCTIONS:
        is_input = opset >= (13 if kind == "Sum" else 18)
        g.node(f"Reduce{kind}", x, keepdims=0)
        for value, axes, keep in (x, [-1, 0], 1), (x, [1], 0), (numbers(2, 3) ** 2, [1], 1):
            given = ([ints(*axes)], {}) if is_input else ([], {"axes": axes})
            g.node(f"Reduce{kind}", value, *given[0], **given[1], keepdims=keep)
    g.check({x: numbers(1, 4, 1) ** 2}, compiles_once=True)


def test_reductions_over_nothing():
    g = Graph(20)
    x, empty, scalar = g.input(numbers(2, 3) ** 2), g.input(numbers(2, 0)), g.input(np.float32(2))
    for kind in REDUCTIONS:
        g.node(f"Reduce{kind}", x, ints()), g.node(f"Reduce{kind}", empty, ints(0))
        g.node(f"Reduce{kind}", x, ints(), noop_with_empty_axes=1), g.node(f"Reduce{kind}", scalar)
        if kind != "Mean":
            g.node(f"Reduce{kind}", empty, ints(1))
    g.check()


def test_reductions_of_other_types_and_running_sums():
    g = Graph(20)
    x, flags = g.input(numbers(3, 4, dtype=np.int32), ["n", 4]), g.input(numbers(4, 2, dtype=bool))
    for kind in "Sum", "Prod", "Min", "Max", "Mean", "L1", "L2", "SumSquare":
        g.node(f"Reduce{kind}", x, ints(1))
    g.ReduceMax(flags, ints(1)), g.ReduceMin(flags, ints(1))
    g.ReduceLogSumExp(g.input(np.float32([[900, 901], [-np.inf, -np.inf], [0, -900]])), ints(1))
    g.ReduceSum(g.input(np.ones(5000, np.float16)))
    for exclusive, reverse, axis in itertools.product([0, 1], [0, 1], [0, -1]):
        g.CumSum(x, np.int64(axis), exclusive=exclusive, reverse=reverse)
    g.check({x: numbers(1, 4, dtype=np.int32)}, compiles_once=True)
