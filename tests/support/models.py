"""Small models written straight in the model layer, and plain NumPy versions of its operators."""

import itertools

import numpy as np

import docc
from docc import DType
from docc_sdk.model.builder import ModelBuilder


def floats(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def build(function, *arrays, free=()):
    """The SDFG of `function(b, *tensors)`. Extents whose value is in `free` become symbols."""
    b = ModelBuilder("model")
    symbols = {n: b.dimension(f"n{k}", n) for k, n in enumerate(free)}
    inputs = [
        b.input("x", DType(a.dtype.name), [symbols.get(n, n) for n in a.shape]) for a in arrays
    ]
    results = function(b, *inputs)
    b.outputs(list(results) if isinstance(results, list | tuple) else [results])
    return b.finish()


def run(function, *arrays, target="auto", free=()):
    results = docc.compile(build(function, *arrays, free=free), target)(*arrays)
    return results[0] if len(results) == 1 else results


def assert_close(actual, expected, tolerance=2e-5):
    """Within a share of the largest finite value, and with NaN and infinity in the same places."""
    assert actual.shape == expected.shape
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=1.0)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)


def convolve(x, w, strides, dilations, before, after, groups=1):
    x = np.pad(x.astype(np.float64), [(0, 0), (0, 0), *zip(before, after)])
    axes = zip(x.shape[2:], w.shape[2:], strides, dilations)
    counts = [(n - (k - 1) * d - 1) // s + 1 for n, k, s, d in axes]
    x = x.reshape(x.shape[0], groups, -1, *x.shape[2:])
    grouped = w.reshape(groups, -1, *w.shape[1:])
    result = 0
    for tap in itertools.product(*map(range, w.shape[2:])):
        axes = zip(tap, counts, strides, dilations)
        part = x[(..., *(slice(k * d, k * d + (n - 1) * s + 1, s) for k, n, s, d in axes))]
        result = result + np.einsum("ngc...,goc->ngo...", part, grouped[(..., *tap)], optimize=True)
    return result.reshape(x.shape[0], w.shape[0], *counts)


def softmax(x, axis=-1):
    with np.errstate(invalid="ignore"):
        weights = np.exp(x - x.max(axis, keepdims=True))
        return weights / weights.sum(axis, keepdims=True)
