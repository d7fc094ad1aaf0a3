"""Models of many small nodes, all of whose results are compared with an oracle's."""

import warnings

import numpy as np
import onnxruntime
from onnx import ValueInfoProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from docc_onnx import InferenceSession
from support.shares import IS_ALL

#: What an operator means does not depend on the optimizer, which the random graphs test.
TARGET = "auto" if IS_ALL else "none"
_VERSIONS = {"ai.onnx.ml": 5}
_TOLERANCES = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-5, "float64": 1e-12}


def ints(*values):
    return np.array(values, np.int64)


def numbers(*shape, dtype=np.float32, seed=0):
    """Normal floats, or integers and bools with many ties."""
    rng, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    if dtype.kind in "biu":
        return rng.integers(-9 * (dtype.kind == "i"), 2 if dtype.kind == "b" else 10, shape, dtype)
    return np.asarray(rng.standard_normal(shape)).astype(dtype)


def runtime(model, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def reference(model, feed):
    with warnings.catch_warnings(action="ignore"):
        return ReferenceEvaluator(model).run(None, feed)


class Graph:
    """``g.Add(x, array)`` adds a node. Its results are outputs of the model, unless `hidden`."""

    def __init__(self, opset):
        self.opset, self.feed, self.outputs = opset, {}, {}
        self._nodes, self._inputs, self._constants = [], [], []

    def input(self, array, shape=None):
        """`shape` may have names for the extents that are to stay open."""
        array, name = np.asarray(array), f"x{len(self.feed)}"
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape or array.shape))
        self.feed[name] = array
        return name

    def node(self, kind, *inputs, results=1, hidden=False, domain="", **attributes):
        names = [f"y{len(self._nodes)}_{n}" for n in range(results)]
        node = helper.make_node(kind, list(map(self._name, inputs)), names, f"n{len(self._nodes)}")
        node.domain = domain
        for key, value in attributes.items():
            value = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
            node.attribute.append(helper.make_attribute(key, value))
        self._nodes.append(node)
        if not hidden:
            self.outputs |= {name: f"{name} of {kind}{inputs!r} {attributes}" for name in names}
        return names[0] if results == 1 else names

    def __getattr__(self, kind):
        if not kind[0].isupper():
            raise AttributeError(kind)
        return lambda *inputs, **options: self.node(kind, *inputs, **options)

    def model(self):
        outputs = [ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self._nodes, "test", self._inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", self.opset)]
        others = {node.domain for node in self._nodes} - {""}
        opsets += (helper.make_opsetid(name, _VERSIONS.get(name, 1)) for name in others)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def session(self, target=TARGET):
        return InferenceSession(self.model().SerializeToString(), target=target)

    def run(self, target=TARGET):
        return self.session(target).run(None, self.feed)

    def check(self, *changes, oracle=runtime, target=TARGET, compiles_once=False):
        """Run on the inputs as given, and then with each of the changes to them."""
        model, session = self.model(), self.session(target)
        source = session.source
        for change in ({}, *changes):
            feed = self.feed | {name: np.asarray(each) for name, each in change.items()}
            results = session.run(None, feed), oracle(model, feed), self.outputs.values()
            for actual, expected, label in zip(*results, strict=True):
                assert_matches(actual, np.asarray(expected), label)
        assert not compiles_once or session.source == source
        return session

    def _name(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def assert_matches(actual, expected, label=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if tolerance := _TOLERANCES.get(expected.dtype.name):
        pair = actual.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_allclose(*pair, rtol=tolerance, atol=tolerance, err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)
