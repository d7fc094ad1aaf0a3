"""What the model layer works out while it builds, and what it leaves lazy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from docc import DType
from docc.ir import For, Scalar, op
from docc.symbolic import expr
from docc_sdk.model import normalization, shapes
from docc_sdk.model.builder import ModelBuilder, NeedsValue
from docc_sdk.tensor import astype, elementwise, flip, pick, rearrange
from docc_sdk.testing.interpreter import interpret
from support.models import assert_close, build, floats, run
from support.shares import examples


def nests(sdfg):
    return sum(isinstance(node, For) for node in sdfg.body)


def test_arithmetic_on_constants_is_folded_and_a_transpose_is_not_copied():
    b, w = ModelBuilder("m"), floats(6, 4)
    turned = b.constant(w.T)
    assert np.shares_memory(b.known(turned), w)
    value = elementwise(
        b, lambda x, y: op("sqrt", x * x + y), DType.FLOAT32, turned, b.constant(np.float32(2))
    )
    folded = b.settle(flip(value, 1))
    np.testing.assert_array_equal(b.known(folded), np.sqrt(w * w + np.float32(2)).T[:, ::-1])
    assert folded.container and not b.scopes[0].nodes


def test_a_broadcast_is_not_folded_into_a_large_constant():
    b = ModelBuilder("m")
    table = elementwise(
        b, Scalar.__add__, DType.FLOAT32, b.constant(floats(900, 1)), b.constant(floats(900))
    )
    assert b.settle(table).container is None


def test_arithmetic_on_sizes_stays_symbolic():
    b = ModelBuilder("m")
    n = b.dimension("n", 5)
    x = b.input("x", DType.FLOAT32, [n, 6])
    sizes = b.listed(x.shape)
    doubled = b.settle(elementwise(b, lambda s: op("truncdiv", s * 4, 2), DType.INT64, sizes))
    joined = shapes.concatenate(b, [astype(doubled, DType.INT64), b.constant(np.array([7, -1]))], 0)
    assert b.integers(joined) == [2 * n, expr(12), expr(7), expr(-1)]
    assert b.fixed(pick(doubled, 0, expr(1)), "the width") == 12
    assert not b.scopes[0].nodes


def test_a_value_that_is_needed_names_its_inputs():
    b = ModelBuilder("m")
    _, axes = (b.input(name, DType.INT64, [2]) for name in ("x", "axes"))
    with pytest.raises(NeedsValue, match="the axes must be known") as caught:
        b.fixed(b.copy(axes), "the axes")
    assert caught.value.inputs == {"axes"}


def test_a_batch_norm_of_constants_is_one_multiply_add():
    x, (mean, variance, scale, bias) = floats(2, 5, 3), np.abs(floats(4, 5))

    def model(b, x):
        return normalization.batch_norm(b, x, *map(b.constant, (mean, variance, scale, bias)), 1e-3)

    sdfg = build(model, x)
    assert nests(sdfg) == 1 and "sqrt" not in str(sdfg)
    expected = (x - mean[:, None]) * (scale / np.sqrt(variance + 1e-3))[:, None] + bias[:, None]
    assert_close(interpret(sdfg, x)[0], expected)


def test_results_share_no_memory_with_each_other_or_with_inputs():
    x = floats(3, 4)

    def model(b, x):
        y = b.copy(x)
        return [x, y, y, shapes.reshape(b, y, [12]), b.constant(floats(3, 4))]

    arrays = [x, *run(model, x, target="none")]
    assert all(each.flags.writeable and (each.ravel() == x.ravel()).all() for each in arrays)
    assert not any(np.shares_memory(p, q) for k, p in enumerate(arrays) for q in arrays[:k])


@settings(max_examples=examples(60, 1000))
@given(st.data())
def test_chains_of_reshapes_and_transposes(data):
    factors = data.draw(st.lists(st.sampled_from([1, 2, 2, 3, 5]), min_size=1, max_size=4))
    x = floats(*factors)
    b = ModelBuilder("m")
    value, expected = b.input("x", DType.FLOAT32, factors), x
    for _ in range(4):
        if data.draw(st.booleans()):
            value, expected = elementwise(b, lambda v: v + 1, DType.FLOAT32, value), expected + 1
        axes = data.draw(st.permutations(range(expected.ndim)))
        shape = [1]
        for factor in data.draw(st.permutations(factors)):
            shape[-1:] = [shape[-1] * factor] if data.draw(st.booleans()) else [shape[-1], factor]
        value = b.settle(shapes.reshape(b, b.settle(rearrange(value, axes)), shape))
        expected = expected.transpose(axes).reshape(shape)
    b.outputs([value])
    np.testing.assert_array_equal(interpret(b.finish(), x)[0], expected)


def test_long_chains_of_operators_do_not_recurse():
    def model(b, x):
        for step in range(1600):
            lazy = elementwise(b, Scalar.__neg__, x.dtype, x) if step >= 1100 else x
            x = b.settle(rearrange(lazy, [1, 0]))
        return x

    x = floats(2, 3)
    np.testing.assert_array_equal(run(model, x, target="none"), x)
