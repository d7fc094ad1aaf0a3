"""MLIR: a function of linalg on tensors, loaded as an SDFG and called with NumPy's arrays."""

from pathlib import Path

import numpy as np

import docc

layer = docc.compile(docc.load(Path(__file__).with_suffix(".mlir")))

random = np.random.default_rng(0)
x, w, b = (random.standard_normal(shape, np.float32) for shape in ((50, 64), (64, 24), 24))
(result,) = layer(x, w, b)

np.testing.assert_allclose(result, np.maximum(x @ w + b, 0), atol=1e-4)
print("The layer gives NumPy's answer, of shape", result.shape)
