"""Small ONNX models in the text syntax, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from docc_onnx import InferenceSession
from support.models import assert_close, floats


def parsed(text, opset=21, weights=None):
    """A graph, which functions of the domain `local` may follow."""
    head = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{head}\n{text}")
    for name, array in (weights or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model


def saved(model, path, location=None):
    """With `location`, the weights go into that file."""
    copy = onnx.ModelProto.FromString(model.SerializeToString())
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(copy, path, save_as_external_data=bool(location), location=location, size_threshold=0)
    return path


def expected(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def assert_same(actual, wanted):
    assert type(actual) is type(wanted)
    if isinstance(wanted, list):
        for pair in zip(actual, wanted, strict=True):
            assert_same(*pair)
    elif wanted is not None:
        assert actual.dtype == wanted.dtype
        assert_close(actual.astype(np.float64), wanted.astype(np.float64))


def check(model, *feeds, target="none"):
    """The session, after it has given ONNX Runtime's results."""
    session = InferenceSession(model, target=target)
    for feed in feeds:
        assert_same(session.run(None, feed), expected(model, feed))
    return session


def dense():
    text = """
    dense (float[batch, 8] x) => (float[batch, 4] y, int64[batch] best) {
        product = MatMul(x, w)
        sum = Add(product, bias)
        y = Tanh(sum)
        best = ArgMax<axis = 1, keepdims = 0>(y)
    }"""
    return parsed(text, weights={"w": floats(8, 4) / 4, "bias": floats(4)})


def convolutional():
    text = """
    cnn (float[batch, 3, 12, 12] x) => (float[batch, 5] y) {
        a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)
        n = BatchNormalization(a, scale, b1, b1, scale)
        r = Relu(n)
        p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r)
        c = Conv<pads = [1, 1, 1, 1]>(p, w2)
        s = Add(c, p)
        g = GlobalAveragePool(s)
        f = Flatten(g)
        y = Gemm<transB = 1>(f, w3)
    }"""
    shapes = {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (8, 8, 3, 3), "w3": (5, 8)}
    weights = {name: floats(*shape) / 4 for name, shape in shapes.items()}
    return parsed(text, weights={**weights, "scale": 1 + floats(8) ** 2})


def transformer():
    text = """
    block (int64[batch, length] ids) => (float[batch, length, 16] y)
    <int64[4] heads = {0, 0, 2, 8}> {
        x = Gather(table, ids)
        q0 = MatMul(x, wq)
        k0 = MatMul(x, wk)
        q1 = Reshape(q0, heads)
        k1 = Reshape(k0, heads)
        q = Transpose<perm = [0, 2, 1, 3]>(q1)
        k = Transpose<perm = [0, 2, 3, 1]>(k1)
        scores = MatMul(q, k)
        shares = Softmax(scores)
        mixed = MatMul(shares, q)
        back = Transpose<perm = [0, 2, 1, 3]>(mixed)
        shape = Shape(x)
        joined = Reshape(back, shape)
        sum = Add(joined, x)
        n = LayerNormalization(sum, gain)
        up = MatMul(n, wu)
        y = Gelu(up)
    }"""
    weights = {name: floats(16, 16, seed=n) / 4 for n, name in enumerate(["wq", "wk", "wu"])}
    return parsed(text, weights={**weights, "table": floats(10, 16), "gain": floats(16)})


def tokens(batch, length):
    return {"ids": np.random.default_rng(length).integers(0, 10, (batch, length))}
