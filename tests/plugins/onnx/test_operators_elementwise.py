"""Arithmetic, logic, activations, casts and constants."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper

import docc
from support.onnx_operators import Graph, assert_matches, ints, numbers, reference
from support.shares import share

SPECIAL = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 30, -30, np.inf, -np.inf, np.nan]
OLD_UNARY = "Abs Neg Floor Ceil Sqrt Exp Log Sin Cos Tan Asin Acos Atan Tanh Reciprocal".split()
OLD_ACTIVATIONS = "Relu Sigmoid Softplus Softsign Elu Selu LeakyRelu HardSigmoid".split()
NEW_UNARY = "Sinh Cosh Asinh Acosh Atanh Erf Round IsNaN IsInf Sign".split()
NEW_ACTIVATIONS = "Celu Mish HardSwish Gelu ThresholdedRelu Shrink".split()
COMPARISONS = "Equal Less Greater LessOrEqual GreaterOrEqual".split()


def test_functions_of_the_oldest_opset():
    g = Graph(7)
    x, y = g.input(numbers(3, 5) * 2), g.input(numbers(5))
    for kind in OLD_UNARY + OLD_ACTIVATIONS:
        g.node(kind, x)
    for kind in "Add", "Sub", "Mul", "Div", "Pow", "Less", "Greater", "PRelu":
        g.node(kind, x, y)
    g.Clip(x, min=-0.5), g.Clip(x, max=0.25), g.Clip(x, min=-1.0, max=1.0), g.Clip(x)
    g.Dropout(x, ratio=0.75), g.Identity(x)
    g.Elu(x, alpha=0.3), g.Selu(x, alpha=2.0, gamma=3.0), g.HardSigmoid(x, alpha=0.7, beta=0.1)
    g.check()


def test_functions_of_special_values():
    g = Graph(22)
    x = g.input(np.array(SPECIAL, np.float32))
    column = g.input(np.array(SPECIAL, np.float32)[:, None])
    for kind in [*OLD_UNARY, *NEW_UNARY, "Relu", "Sigmoid", "Softplus", "Elu", "Selu", "LeakyRelu"]:
        g.node(kind, x)
    for kind in "Add", "Mul", "Div", "Pow", "Min", "Max", *COMPARISONS:
        g.node(kind, x, column)
    g.Mod(x, column, fmod=1), g.Clip(x, np.float32(-1), np.float32(2))
    g.IsInf(x, detect_negative=0), g.IsInf(x, detect_positive=0)
    g.IsInf(x, detect_negative=0, detect_positive=0)
    g.Cast(x, to=TensorProto.BOOL), g.Cast(x, to=TensorProto.FLOAT16)
    g.check()


def test_activations_with_attributes_and_open_extents():
    g = Graph(22)
    x = g.input(numbers(3, 4, 5) * 3, ["n", 4, "m"])
    for kind in NEW_ACTIVATIONS:
        g.node(kind, x)
    g.Celu(x, alpha=2.0), g.Gelu(x, approximate="tanh"), g.ThresholdedRelu(x, alpha=0.3)
    g.Shrink(x, bias=1.5, lambd=1.0), g.PRelu(x, numbers(4, 1)), g.Dropout(x, results=2)
    g.Clip(x, None, g.input(np.float32(0.5))), g.Clip(x, np.float32(1), np.float32(-1))
    for kind in "Sum", "Mean", "Min", "Max":
        g.node(kind, x), g.node(kind, x, numbers(4, 1), np.float32(0.5))
    g.Sum(*[x] * 70)
    g.Where(g.Greater(x, np.float32(0)), numbers(4, 1), x)
    g.check({x: numbers(1, 4, 1)}, {x: numbers(0, 4, 7)}, compiles_once=True)


def test_operators_of_the_newest_opsets():
    g = Graph(29)
    x, y = g.input(numbers(3, 5)), g.input(numbers(3, 5, seed=1))
    g.Swish(x, alpha=0.5), g.SwiGLU(x, y), g.GeGLU(x, y, approximate="tanh"), g.Expm1(x)
    g.Log1p(x), g.Mod(x, y)
    small, counts = g.input(np.array([-128, -7, 0, 127], np.int8)), np.int8([[-1], [0], [3], [8]])
    g.BitShift(small, counts, direction="LEFT"), g.BitShift(small, counts, direction="RIGHT")
    g.check(oracle=reference)


@pytest.mark.parametrize("dtype", share(["int32", "uint8", "int64", "int8", "uint64", "uint16"], 3))
def test_integers(dtype):
    g = Graph(19)
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = g.input(np.array([0, 1, 7, 100, low + 1, low // 3, high], dtype))
    y = g.input(np.array([[1], [3], [low // 5 or 2], [high]], dtype))
    for kind in "Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", *COMPARISONS:
        g.node(kind, x, y)
    for kind in "And", "Or", "Xor":
        g.node(f"Bitwise{kind}", x, y)
    g.Mod(x, y, fmod=1), g.BitwiseNot(x), g.Abs(x), g.Sign(x)
    g.Clip(x, np.array(1, dtype), np.array(50, dtype)), g.CastLike(x, np.float32(0))
    for to in TensorProto.INT8, TensorProto.UINT32, TensorProto.BOOL, TensorProto.DOUBLE:
        g.Cast(x, to=to)
    g.check(oracle=reference)


def test_powers_of_mixed_types_and_logic():
    g = Graph(15)
    x, n = g.input(numbers(6) * 2), g.input(np.int32([-3, -1, 1, 2, 5, 7]))
    for exponent in 0, 1, 2, 3, 0.5, -1, 7:
        g.Pow(x, np.float32(exponent))
    g.Pow(x, n), g.Pow(x, np.int64(2)), g.Pow(x, g.input(np.float64(3))), g.Pow(n, np.int32(3))
    g.Pow(n, g.input(ints(0, 1, 4, -1, -2)[:, None])), g.Pow(g.Abs(n), np.float32(1.5))
    g.Pow(np.float32(-1), g.input(ints(2**24 + 1)))
    p, q = g.input(numbers(4, 1, dtype=bool)), g.input(numbers(5, dtype=bool))
    g.And(p, q), g.Or(p, q), g.Xor(p, q), g.Not(q), g.Equal(p, q)
    g.check()


@pytest.mark.parametrize("dtype", share([np.float16, np.float64, ml_dtypes.bfloat16], 2))
def test_other_floats(dtype):
    g = Graph(22)
    x, y = g.input(numbers(4, 5, dtype=dtype)), numbers(5, dtype=dtype)
    for kind in "Tanh", "Exp", "Relu", "Abs", "Floor":
        g.node(kind, x)
    for kind in "Add", "Mul", "Div", "Max", "Less":
        g.node(kind, x, y)
    g.Cast(x, to=TensorProto.FLOAT), g.Where(g.Less(x, y), x, y), g.Pow(x, np.array(2, dtype))
    g.check(oracle=reference)


def test_constants_and_ranges():
    g = Graph(20)
    x = g.input(numbers(3, 5), ["n", "m"])
    g.Constant(value=numbers(2, 3)), g.Constant(value_int=3), g.Constant(value_ints=[1, 2])
    g.Constant(value_float=0.5), g.Constant(value_floats=[0.5, 2.0])
    g.ConstantOfShape(g.Shape(x)), g.ConstantOfShape(ints(), value=np.int32([7]))
    g.EyeLike(x), g.EyeLike(x, k=-1, dtype=TensorProto.INT64), g.EyeLike(x, k=2)
    length = g.Gather(g.Shape(x), np.int64(1))
    g.Range(np.int64(0), length, np.int64(1)), g.Range(length, np.int64(-1), np.int64(-2))
    g.Range(np.float32(0), g.Cast(length, to=TensorProto.FLOAT), np.float32(1))
    g.Range(np.float32(0.1), np.float32(1.0), np.float32(0.25))
    g.Range(np.int64(2**62), np.int64(2**62 + 5), np.int64(2))
    whole = [g.input(np.int64(n)) for n in (1, 10, 3)]
    halves = [g.input(np.float32(n)) for n in (1.5, -2, -0.5)]
    shape = g.input(ints(2, 3))
    g.Range(*whole), g.Range(*halves), g.ConstantOfShape(shape, value=np.array([True]))
    others = {x: numbers(1, 1), whole[2]: np.int64(-1), halves[1]: np.float32(9), shape: ints(0, 4)}
    session = g.check(others, {whole[0]: np.int64(20), whole[2]: np.int64(-4)}, compiles_once=True)
    for change, message in [
        ({whole[2]: np.array(0)}, "delta"),
        ({halves[1]: np.array(np.nan, np.float32)}, "delta"),
        ({shape: ints(-1, 2)}, "extent of -1"),
        ({shape: ints(2**32, 2**32)}, "too large"),
    ]:
        with pytest.raises(ValueError, match=message):
            session.run(None, g.feed | change)


def test_bit_casts_keep_every_bit():
    g, expected = Graph(26), []
    for kind, bits in ("float16", "uint16"), ("float32", "int32"), ("float64", "uint64"):
        rng, info = np.random.default_rng(0), np.finfo(kind)
        edges = [0.0, -0.0, np.inf, -np.inf, 1, info.max, info.tiny, info.smallest_subnormal]
        values = np.append(rng.integers(0, 256, 4000, np.uint8).view(kind), np.array(edges, kind))
        values = values[~np.isnan(values)]
        values = np.append(values, np.nextafter(values, np.zeros((), kind)))
        for source, goal in (values, bits), (values.view(bits), kind):
            g.BitCast(g.input(source), to=helper.np_dtype_to_tensor_dtype(np.dtype(goal)))
            expected.append(source.view(goal))
    session = g.session()
    for actual, wanted in zip(session.run(None, g.feed), expected, strict=True):
        assert (actual.dtype, actual.tobytes()) == (wanted.dtype, wanted.tobytes())
    with pytest.raises(ValueError, match="NaN"):
        session.run(None, g.feed | {"x0": g.feed["x0"] * np.float16("nan")})


def test_dropout_only_trains_with_a_ratio_of_zero():
    g = Graph(13)
    x, ratio = g.input(numbers(4)), g.input(np.float32(0))
    g.Dropout(x, ratio, np.True_)
    assert_matches(g.run()[0], g.feed[x])
    g.feed[ratio] = np.array(0.5, np.float32)
    with pytest.raises(docc.CompileError, match="training mode"):
        g.run()
