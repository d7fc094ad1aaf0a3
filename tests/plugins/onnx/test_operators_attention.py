"""Attention, recurrent layers and the fused layers of com.microsoft, against ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

import docc
from support.onnx_operators import Graph, ints, numbers, reference
from support.shares import share


def heads(g, count, length, depth, name, seed=0):
    return g.input(numbers(2, count, length, depth, seed=seed), ["n", count, name, depth])


def resized(g, **extents):
    """New data for the inputs of rank 4, whose axis 2 has one of these lengths."""
    changed = {int(key[1:]): value for key, value in extents.items()}
    return {
        name: numbers(3, x.shape[1], changed[x.shape[2]], x.shape[3], seed=number)
        for number, (name, x) in enumerate(g.feed.items())
    }


@pytest.mark.parametrize("target", ["none", "auto"])
def test_attention_with_a_cache_and_open_extents(target):
    g = Graph(23)
    q, k, v = heads(g, 4, 5, 8, "new"), heads(g, 2, 5, 8, "new", 1), heads(g, 2, 5, 6, "new")
    old = heads(g, 2, 3, 8, "old"), heads(g, 2, 3, 6, "old")
    g.Attention(q, k, v, is_causal=1)
    g.Attention(q, k, v, None, *old, is_causal=1, scale=0.3, results=3)
    g.check(resized(g, n5=1, n3=20), resized(g, n5=37, n3=0), target=target, compiles_once=True)


def test_attention_with_masks():
    g = Graph(24)
    q, k = (
        g.input(numbers(2, 5, 16), ["n", "rows", 16]),
        g.input(numbers(2, 7, 8), ["n", "keys", 8]),
    )
    attend = partial(g.Attention, q, k, k, q_num_heads=4, kv_num_heads=2)
    seen = g.input(numbers(5, 7) > -0.5, ["rows", "keys"])
    added = g.input(numbers(2, 1, 5, 7), ["n", 1, "rows", "keys"])
    lengths = g.input(ints(7, 6), ["n"])
    attend(seen)
    attend(added, softcap=2.0, is_causal=1)
    attend(added, None, None, lengths, is_causal=1)
    g.check({seen: numbers(5, 7) > 1, lengths: ints(2, 5)}, compiles_once=True)


def test_windows_and_the_stages_of_scores():
    g = Graph(25)
    q, k, short = heads(g, 2, 5, 4, "rows"), heads(g, 1, 7, 4, "keys"), g.input(numbers(5, 6))
    for mode in range(4):
        options = {"left_window_size": mode, "right_window_size": 1, "softcap": 1.5 * (mode > 0)}
        g.Attention(q, k, k, short, results=4, qk_matmul_output_mode=mode, **options)
    g.check(oracle=reference)


def test_rotary_embedding_and_tensor_scatter():
    g = Graph(24)
    x, ids = heads(g, 3, 4, 8, "length"), g.input(ints(3, 0, 9, 1, 2, 2, 5, 7).reshape(2, 4))
    flat, starts = g.input(numbers(2, 4, 16)), g.input(ints(1, 5))
    for interleaved in 0, 1:
        rotate = partial(g.RotaryEmbedding, interleaved=interleaved)
        rotate(x, numbers(10, 4), numbers(10, 4, seed=1), ids)
        rotate(
            flat, numbers(2, 4, 2), numbers(2, 4, 2, seed=1), num_heads=2, rotary_embedding_dim=4
        )
    g.TensorScatter(heads(g, 3, 9, 8, "room"), x, starts)
    g.TensorScatter(heads(g, 3, 6, 8, "ring"), x, starts, mode="circular")
    session = g.check()
    for change in {ids: np.full((2, 4), 10)}, {starts: ints(6, 0)}, {starts: ints(0, -1)}:
        with pytest.raises(IndexError, match="must be at least 0 and below"):
            session.run(None, g.feed | change)


def layer(g, kind, x, lengths=None, *, direction="forward", states=(), extra=(), **attributes):
    count, gates = 1 + (direction == "bidirectional"), {"RNN": 5, "GRU": 15, "LSTM": 20}[kind]
    weights = numbers(count, gates, 4) / 2, numbers(count, gates, 5) / 2, numbers(count, 2 * gates)
    options = {"direction": direction, "hidden_size": 5, "results": 2 + (kind == "LSTM")}
    g.node(kind, x, *weights, lengths, *states, *extra, **options, **attributes)


@pytest.mark.parametrize(("opset", "target"), share([(7, "none"), (22, "auto"), (14, "auto")], 3))
def test_recurrent_layers(opset, target):
    g = Graph(opset)
    x, lengths = g.input(numbers(6, 3, 4), ["t", "n", 4]), g.input(np.int32([6, 0, 4]), ["n"])
    first = g.input(numbers(2, 3, 5), [2, "n", 5])
    both = {"direction": "bidirectional", "states": [first]}
    layer(
        g, "RNN", x, lengths, **both, activations=["Relu", "LeakyRelu"], activation_alpha=[0.0, 0.3]
    )
    layer(g, "GRU", x, lengths, **both, clip=0.8)
    layer(g, "GRU", x, direction="reverse", linear_before_reset=1)
    layer(g, "LSTM", x, lengths, **both, extra=[first, numbers(2, 15)])
    others = {"activation_alpha": [0.3, 0.7], "activation_beta": [0.4, 1.2], "input_forget": 1}
    layer(g, "LSTM", x, activations=["HardSigmoid", "ScaledTanh", "Softsign"], **others)
    other = {x: numbers(9, 1, 4), lengths: np.int32([7]), first: numbers(2, 1, 5)}
    session = g.check(other, target=target, compiles_once=True)
    with pytest.raises(IndexError, match="a sequence's length is 7"):
        session.run(None, g.feed | {lengths: np.int32([1, 7, 1])})


def test_fused_layers():
    g = Graph(17)
    x, skip = (g.input(numbers(2, 5, 12, seed=k), ["n", "length", 12]) for k in range(2))
    ids = g.input(numbers(2, 5, dtype=np.int32) % 7, ["n", "length"])
    mask = g.input(np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]]), ["n", "length"])
    fused, (scale, shift, bias) = partial(g.node, domain="com.microsoft"), numbers(3, 12)
    fused("Gelu", x)
    fused("BiasGelu", x, bias)
    fused("FastGelu", x, bias)
    fused("QuickGelu", x, alpha=1.5)
    fused("FusedMatMul", x, skip, transB=1, alpha=0.5)
    fused("FusedMatMul", x, skip, transA=1, transBatchA=1, transBatchB=1)
    fused("SkipLayerNormalization", x, skip, scale, shift, bias)
    fused("SkipSimplifiedLayerNormalization", x, skip, scale, epsilon=1e-3)
    tables = numbers(7, 12), numbers(9, 12), numbers(2, 12)
    counts = fused("EmbedLayerNormalization", ids, mask, *tables, scale, shift, mask, results=2)[1]
    weights = numbers(12, 36) / 3, numbers(36)
    fused("Attention", x, *weights, mask, num_heads=3)
    fused("Attention", x, *weights, counts, num_heads=2, unidirectional=1, scale=0.2)
    square = g.input(numbers(2, 5, 5, dtype=np.int32) % 2 | np.eye(5, dtype=np.int32))
    added = g.input(numbers(1, 2, 5, 5))
    fused("Attention", x, *weights, square, None, added, num_heads=2, qkv_hidden_sizes=[10, 10, 16])
    g.check()


@pytest.mark.parametrize(
    ("shapes", "attributes", "message"),
    [
        ([(1, 2, 8)] * 3, {}, "'q_num_heads' must be given"),
        ([(1, 2, 8)] * 3, {"q_num_heads": 3, "kv_num_heads": 1}, "cannot be shared among 3"),
        ([(1, 3, 2, 4), (1, 2, 2, 4), (1, 2, 2, 4)], {}, "3 heads of queries cannot share 2"),
        ([(1, 2, 2, 4), (1, 2, 2, 4), (1, 2, 3, 4)], {}, "V must have length 2 along axis 2"),
        ([(1, 2, 2, 4)] * 3 + [(2, 3)], {}, "broadcast"),
    ],
)
def test_bad_attention(shapes, attributes, message):
    g = Graph(24)
    g.Attention(*(g.input(numbers(*shape)) for shape in shapes), **attributes)
    with pytest.raises(docc.CompileError, match=message):
        g.run()
