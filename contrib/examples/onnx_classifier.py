"""ONNX: a small convolutional classifier, compiled once for any size of batch."""

import numpy as np
import onnx.parser
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

from docc_onnx import InferenceSession

model = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["": 21]>
    classifier (float[batch, 3, 16, 16] images) => (float[batch, 10] shares) {
        edges = Conv<pads = [1, 1, 1, 1]>(images, filters)
        active = Relu(edges)
        pooled = GlobalAveragePool(active)
        features = Flatten(pooled)
        scores = Gemm(features, weights)
        shares = Softmax(scores)
    }
""")
random = np.random.default_rng(0)
for name, shape in ("filters", (8, 3, 3, 3)), ("weights", (8, 10)):
    values = random.standard_normal(shape, np.float32) / 4
    model.graph.initializer.append(numpy_helper.from_array(values, name))

session = InferenceSession(model)  # Or the path of a file, as with ONNX Runtime.

for batch in 2, 5:
    inputs = {"images": random.standard_normal((batch, 3, 16, 16), np.float32)}
    (shares,) = session.run(None, inputs)
    (expected,) = ReferenceEvaluator(model).run(None, inputs)
    np.testing.assert_allclose(shares, expected, rtol=1e-4)
    print(f"A batch of {batch} gives what ONNX's reference gives")
