"""Operators that move elements, and arithmetic on shapes."""

import numpy as np
import pytest
from onnx import TensorProto

import docc
from docc.ir.traversal import walk
from support.onnx_operators import Graph, assert_matches, ints, numbers

LAST, FIRST = 2**63 - 1, -(2**63)


def test_reshape_with_0_and_minus_1():
    g = Graph(14)
    x, empty = g.input(numbers(2, 3, 4), ["n", 3, "m"]), g.input(numbers(0, 3, 4))
    turned = g.Transpose(x, perm=[2, 0, 1])
    for shape in (0, -1), (-1, 0), (0, 0, 0, 1), (-1,), (3, -1), (0, 1, -1, 1), (1, -1, 3):
        g.Reshape(x, ints(*shape)), g.Reshape(turned, ints(*shape))
    g.Reshape(empty, ints(3, 4, 0), allowzero=1), g.Reshape(empty, ints(0, 12))
    g.Reshape(empty, ints(-1, 2)), g.Reshape(g.input(numbers(1, 1)), ints())
    g.check({x: numbers(1, 3, 1)}, {x: numbers(5, 3, 2)}, compiles_once=True)


def test_shapes_that_come_at_run_time():
    g = Graph(18)
    x, shape, counts = g.input(numbers(2, 1, 6)), g.input(ints(4, 3)), g.input(ints(1, 2, 1))
    parts = g.input(ints(2, 4))
    g.Relu(g.Reshape(x, shape)), g.Tile(x, counts), g.Expand(x, counts)
    g.Split(x, parts, axis=-1, results=2)
    changes = [{shape: ints(*each)} for each in ((0, -1), (-1, 0), (-1, 4), (12, 1))]
    changes += [{counts: ints(2, 0, 6), parts: ints(6, 0)}]
    session = g.check(*changes, compiles_once=True)
    for name, wrong in [
        *((shape, each) for each in (ints(5, 2), ints(-1, -1), ints(-2, 6), ints(5, -1))),
        (shape, ints(2**62 + 3, 4)),
        *((counts, each) for each in (ints(1, -1, 1), ints(3, 1, 1), ints(1, 2**60, 1))),
        *((parts, each) for each in (ints(2, 5), ints(-1, 7), ints(LAST, LAST))),
    ]:
        with pytest.raises(ValueError, match="node"):
            session.run(None, g.feed | {name: wrong})


def test_shapes_that_are_worked_out_in_floats():
    g = Graph(18)
    x = g.input(numbers(2, 6), [2, "n"])
    length = g.Cast(g.Shape(x, start=1), to=TensorProto.FLOAT)
    half = g.Cast(g.Floor(g.Mul(length, np.float32(0.5))), to=TensorProto.INT64)
    g.MatMul(g.Reshape(x, g.Concat(ints(-1), half, ints(2), axis=0)), numbers(2, 3))
    g.check({x: numbers(2, 2)}, compiles_once=True)


@pytest.mark.parametrize("opset", [11, 13])
def test_axes_as_attribute_or_as_input(opset):
    g = Graph(opset)
    x = g.input(numbers(3, 1, 4, 1), ["n", 1, 4, 1])

    def add(kind, name, values, **options):
        given = ([ints(*values)], {}) if opset >= 13 else ([], {name: values})
        g.node(kind, x, *given[0], **given[1], **options)

    for axes in [1], [-1, 1]:
        add("Squeeze", "axes", axes)
    for axes in [0], [-1], [5, 0], [-2, 1, 2]:
        add("Unsqueeze", "axes", axes)
    for axes in [0], [-2, 0]:
        add("ReduceSum", "axes", axes), add("ReduceSum", "axes", axes, keepdims=0)
    add("Split", "split", [1, 0, 3], axis=2, results=3)
    g.Squeeze(x), g.Split(x, axis=-2, results=2)
    g.check({x: numbers(1, 1, 4, 1)})


def test_axes_that_come_at_run_time():
    g = Graph(18)
    x, axes = g.input(numbers(1, 3, 1)), g.input(ints(0))
    g.Squeeze(x, axes), g.Unsqueeze(x, axes), g.ReduceMax(x, axes, keepdims=0)
    g.check({axes: ints(-1)})


def test_moves_of_the_oldest_opset():
    g = Graph(7)
    x = g.input(numbers(2, 8, 4, 6))
    g.Slice(x, starts=[1, -3], ends=[LAST, -1]), g.Slice(x, starts=[2], ends=[100], axes=[3])
    for mode in "constant", "edge", "reflect":
        g.Pad(x, pads=[0, 0, 1, 2, 0, 1, 3, 0], mode=mode, value=1.5)
    g.Transpose(x), g.Flatten(x), g.Concat(x, x, axis=2), g.Tile(x, ints(2, 1, 1, 3))
    g.DepthToSpace(x, blocksize=2), g.SpaceToDepth(x, blocksize=2), g.Shape(x), g.Size(x)
    g.check()


def test_moves_with_open_extents():
    g = Graph(19)
    x = g.input(numbers(2, 8, 4, 6, dtype=np.int32), ["n", 8, 4, "m"])
    y = g.Cast(x, to=TensorProto.FLOAT, hidden=True)
    for axis in 0, 2, 4, -1:
        g.Flatten(x, axis=axis)
    g.Shape(x, start=-2), g.Shape(x, start=1, end=-1), g.Shape(x, start=9), g.Size(x)
    g.Concat(x, g.Neg(x), g.Slice(x, ints(0), ints(0), ints(3)), axis=-1)
    g.Split(x, num_outputs=3, axis=1, results=3), g.Tile(x, ints(1, 1, 2, 2))
    g.Expand(x, ints(2, 1, 1, 4, 1)), g.Expand(np.float32(2), g.Shape(x))
    g.DepthToSpace(y, blocksize=2, mode="CRD"), g.DepthToSpace(y, blocksize=2)
    for k in -1, 0, 2, 100:
        g.Trilu(y, np.int64(k)), g.Trilu(y, g.input(np.int64(k)), upper=0)
    g.check({x: numbers(1, 8, 4, 1, dtype=np.int32)}, compiles_once=True)


BOUNDS = [
    *((0, LAST, 1), (1, -1, 1), (-2, 100, 1), (-100, 3, 2), (4, 2, 1), (100, 200, 3)),
    *((-1, FIRST, -1), (LAST, FIRST + 1, -2), (3, 0, -1), (-100, FIRST, -1), (100, -100, -4)),
    *((0, 2**31 - 1, 1), (0, 5, LAST), (1, 3, -1)),
]


def test_slices():
    g = Graph(13)
    x, open_ = g.input(numbers(2, 5)), g.input(numbers(2, 5), [2, "n"])
    for start, stop, step in BOUNDS:
        for value in x, open_, ints(1, 2, 3, 4, 5):
            g.Slice(value, ints(start), ints(stop), ints(-1), ints(step))
    g.Slice(x, np.int32([1, 1]), np.int32([2, 4]))
    g.check({open_: numbers(2, 1)}, {open_: numbers(2, 0)})


def test_slices_whose_bounds_come_at_run_time():
    g = Graph(13)
    start, stop, step = (g.input(ints(n)) for n in (0, 1, 1))
    g.Slice(g.input(numbers(2, 5)), start, stop, ints(1), step)
    changes = [dict(zip((start, stop, step), map(ints, each))) for each in BOUNDS]
    session = g.check(*changes, compiles_once=True)
    with pytest.raises(ValueError, match="step"):
        session.run(None, g.feed | {step: ints(0)})


def test_pads():
    g = Graph(19)
    x, pads = g.input(numbers(4, 5), ["n", 5]), g.input(ints(1, 0, 2, 3))
    for mode in "constant", "edge", "reflect", "wrap":
        g.Pad(x, ints(1, 2, 0, 3), mode=mode), g.Pad(x, ints(-1, 2, 1, -1), mode=mode)
        g.Pad(x, pads, mode=mode), g.Pad(numbers(3, 3), ints(1, 0, 0, 2), mode=mode)
        g.Pad(x, ints(2, 1), None, ints(-1), mode=mode)
    g.Pad(x, ints(0, -1, 0, -2)), g.Pad(x, pads, g.input(np.float32(np.nan)))
    g.Pad(g.input(numbers(2, dtype=np.int64)), ints(1, 1), np.int64(2**60 + 1))
    g.Pad(g.input(numbers(0, 2)), ints(1, 0, 1, 1), np.float32(3))
    session = g.check({x: numbers(7, 5), pads: ints(-2, 1, 0, -1)}, compiles_once=True)
    for wrong in ints(-3, 0, -3, 0), ints(LAST, 0, LAST, 0), ints(-4, 0, 1, 0):
        with pytest.raises(ValueError, match="node"):
            session.run(None, g.feed | {pads: wrong})


def test_pads_that_are_wider_than_the_tensor():
    g, expected = Graph(19), [np.float32([2, 2])]
    x = g.input(numbers(1, 3))
    g.Pad(g.input(numbers(3)), ints(-5, 4), np.float32(2))
    for mode in "edge", "reflect", "wrap":
        g.Pad(x, ints(2, 7, 1, 8), mode=mode)
        expected.append(np.pad(g.feed[x], [(2, 1), (7, 8)], mode))
    for pair in zip(g.run(), expected, strict=True):
        assert_matches(*pair)


def test_arithmetic_on_shapes_needs_no_code(tmp_path):
    g = Graph(17)
    x = g.input(numbers(3, 5, 8), ["batch", "length", 8])

    def add(kind, *inputs, **attributes):
        return g.node(kind, *inputs, hidden=True, **attributes)

    shape = add("Shape", x)
    batch, length = (add("Unsqueeze", add("Gather", shape, np.int64(n)), ints(0)) for n in (0, -2))
    half = add("Div", add("Slice", shape, ints(-1), ints(LAST)), ints(2))
    asked = add("Concat", batch, ints(-1), ints(-1), axis=0)
    ones = add("ConstantOfShape", add("Shape", asked), value=ints(1))
    kept = add("Where", add("Equal", asked, add("Mul", ones, ints(-1))), ones, asked)
    rows = add("ReduceProd", add("Gather", shape, ints(0, 1)))
    narrow = add("Cast", add("Cast", length, to=TensorProto.INT32), to=TensorProto.INT64)
    count = add("Shape", add("Range", np.int64(0), add("Squeeze", narrow), np.int64(1)))
    y = add("Slice", add("Expand", x, kept), ints(0), count, ints(1))
    y = add("Reshape", add("Reshape", y, add("Concat", rows, ints(2), half, axis=0)), shape)
    g.Neg(y)
    g.check({x: numbers(1, 1, 8)}, {x: numbers(2, 9, 8)}, compiles_once=True)
    (tmp_path / "model.onnx").write_bytes(g.model().SerializeToString())
    kinds = [type(node).__name__ for node in walk(docc.load(tmp_path / "model.onnx").body)]
    assert kinds.count("Block") == 1
    assert set(kinds) <= {"Allocate", "View", "For", "Block", "Return"}


@pytest.mark.parametrize(
    ("kind", "inputs", "attributes", "message"),
    [
        ("Reshape", [ints(4, 2)], {}, "cannot reshape"),
        ("Reshape", [ints(-2, 3)], {}, "extent of -2"),
        ("Reshape", [ints(2, 3, 0)], {}, "lacks"),
        ("Squeeze", [ints(0)], {}, "cannot squeeze"),
        ("Unsqueeze", [ints(0, -4)], {}, "repeat"),
        ("Transpose", [], {"perm": [0, 0]}, "permutation"),
        ("Concat", [numbers(2, 2)], {"axis": 0}, "lengths 3 and 2"),
        ("Expand", [ints(2**40, 2**40, 1, 1)], {}, "too large"),
        ("Pad", [ints(1, 1, 1, 1)], {"mode": "mirror"}, "mirror"),
        ("Flatten", [], {"axis": 3}, "out of range"),
        ("Tile", [ints(2)], {}, "repeats"),
        ("Gather", [ints(0, 2)], {}, "out of bounds"),
        ("Gather", [np.int64(-3)], {}, "out of bounds"),
        ("MatMul", [numbers(2, 3)], {}, "inner dimensions"),
        ("Einsum", [], {"equation": "ij->ik"}, "no operand has"),
        ("Softmax", [], {"axis": 2}, "out of range"),
        ("ArgMax", [], {"keepdims": 2}, "keepdims"),
        ("TopK", [ints(4)], {"results": 2}, "4 of 3"),
        ("Cast", [], {"to": TensorProto.STRING}, "string"),
    ],
)
def test_a_node_that_cannot_work_is_refused_by_name(kind, inputs, attributes, message):
    g = Graph(18)
    g.node(kind, g.input(numbers(2, 3)), *inputs, **attributes)
    with pytest.raises(docc.CompileError, match=f"n0.*{message}"):
        g.run()
