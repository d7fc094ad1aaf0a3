"""Models that arrive in the torch dialect, against ONNX Runtime and NumPy."""

import numpy as np
import onnx
import onnxruntime
from iree.compiler.tools.import_onnx import __main__ as importer
from onnx import helper, numpy_helper

import docc
from support.mlir_text import check, load, remarks
from support.models import floats


class Graph:
    """``g.Relu(x)`` adds a node. An array or a list among its inputs becomes a weight."""

    def __init__(self):
        self.nodes, self.weights = [], []

    def __getattr__(self, operator):
        def add(*inputs, **attributes):
            names = [each if isinstance(each, str) else self.weight(each) for each in inputs]
            result = f"v{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [result], **attributes))
            return result

        return add

    def weight(self, data):
        self.weights.append(numpy_helper.from_array(np.asarray(data), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def random(self, *shape):
        return floats(*shape, seed=len(self.weights) + len(self.nodes)) / np.float32(3)

    def compare(self, folder, inputs, shape, feeds):
        """Compile once through IREE's importer, and check the last node for each feed."""
        ports = [helper.make_tensor_value_info(name, *each) for name, each in inputs.items()]
        result = helper.make_tensor_value_info(self.nodes[-1].output[0], FLOAT, shape)
        graph = helper.make_graph(self.nodes, "model", ports, [result], self.weights)
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        source, text = str(folder / "m.onnx"), str(folder / "m.mlir")
        onnx.save(model, source)
        importer.main(importer.parse_arguments([source, "-o", text]))
        kernel, session = docc.compile(docc.load(text)), onnxruntime.InferenceSession(source)
        for feed in feeds:
            check(kernel(*feed), session.run(None, dict(zip(inputs, feed, strict=True))))
        return kernel


FLOAT, INT64 = onnx.TensorProto.FLOAT, onnx.TensorProto.INT64


def fused(kernel):
    return sum("fused with the nest" in each for each in remarks(kernel))


def test_an_mlp(tmp_path):
    g = Graph()
    hidden = g.Relu(g.Gemm("x", g.random(24, 10), g.random(24), transB=1))
    g.Softmax(g.Add(g.MatMul(hidden, g.random(24, 5)), g.random(5)))
    feeds = [[floats(n, 10)] for n in (1, 7)]
    assert fused(g.compare(tmp_path, {"x": (FLOAT, ["n", 10])}, ["n", 5], feeds)) == 2


def test_a_cnn(tmp_path):
    g = Graph()
    x = g.Conv("x", g.random(8, 3, 3, 3), g.random(8), pads=[1, 0, 2, 1], strides=[2, 1])
    x = g.BatchNormalization(x, *floats(3, 8), np.abs(floats(8)) + 1)
    x = g.MaxPool(g.Relu(x), kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
    x = g.Add(x, g.Conv(x, g.random(8, 1, 3, 3), pads=[1, 1, 1, 1], group=8))
    x = g.AveragePool(g.Relu(g.Conv(x, g.random(6, 4, 1, 1), group=2)), kernel_shape=[2, 2])
    g.Gemm(g.Flatten(x), g.random(6 * 3 * 5, 4), g.random(4))
    feeds = [[floats(n, 3, 13, 12)] for n in (1, 3)]
    kernel = g.compare(tmp_path, {"x": (FLOAT, ["n", 3, 13, 12])}, ["n", 4], feeds)
    assert fused(kernel) == 3
    assert "sqrt" not in str(kernel.report.sdfg)  # The batch norm's root is a constant.


def test_a_transformer_block_of_any_batch_and_length(tmp_path):
    g, one = Graph(), np.float32(1)
    x = g.LayerNormalization(g.Gather(g.random(30, 16), "ids"), g.random(16), g.random(16))

    def dense(value, rows, columns):
        return g.Add(g.MatMul(value, g.random(rows, columns)), g.random(columns))

    def heads(order):
        shape = g.Concat(g.Shape("ids"), [2, 8], axis=0)
        return g.Transpose(g.Reshape(dense(x, 16, 16), shape), perm=order)

    hidden = g.Mul(g.Sub(one, g.Unsqueeze("mask", [1, 2])), -1e4 * one)
    scores = g.Add(g.Div(g.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), 3 * one), hidden)
    mixed = g.Transpose(g.MatMul(g.Softmax(scores), heads([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = g.Add(x, dense(g.Reshape(mixed, g.Shape(x)), 16, 16))
    g.Add(x, dense(g.Gelu(dense(x, 16, 32)), 32, 16))
    random, shapes = np.random.default_rng(0), [(1, 1), (3, 5), (2, 140)]
    feeds = [[random.integers(-30, 30, s), (random.random(s) < 0.8).astype("f")] for s in shapes]
    feeds[0][1][:] = 1
    inputs = {"ids": (INT64, ["n", "l"]), "mask": (FLOAT, ["n", "l"])}
    kernel = g.compare(tmp_path, inputs, ["n", "l", 16], feeds)
    assert any("online softmax" in each for each in remarks(kernel))


def test_aten_operators_keep_their_unsigned_types():
    t = "!torch.vtensor<[?],ui8>"
    sdfg = load(f"""func.func @main(%x: {t}, %y: {t}) -> {t} {{
      %r = torch.aten.maximum %x, %y : {t}, {t} -> {t}
      return %r : {t}
    }}""")
    x, y = np.array([200, 1], np.uint8), np.array([3, 130], np.uint8)
    (result,) = docc.compile(sdfg, "none")(x, y)
    assert result.dtype == np.uint8
    assert result.tolist() == [200, 130]
