"""Sequences, signals, losses, orderings and the classical operators, against ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

import docc
from support.onnx_operators import Graph, assert_matches, ints, numbers, reference
from support.shares import share


def test_sequences():
    g = Graph(18)
    x, position = g.input(numbers(5, 6), ["n", 6]), g.input(np.int64(-2))
    step = partial(g.node, hidden=True)
    columns = step("SplitToSequence", x, axis=1, keepdims=0)
    g.SequenceAt(columns, position)
    g.ConcatFromSequence(step("SequenceErase", columns, np.int64(1)), axis=-1, new_axis=1)
    parts = step("SplitToSequence", x, ints(1, 0, 5), axis=1)
    parts = step("SequenceInsert", parts, x, np.int64(-1))
    g.ConcatFromSequence(step("SequenceErase", step("SequenceInsert", parts, x)), axis=1)
    g.SequenceLength(parts)
    g.SequenceLength(step("SequenceEmpty"))
    g.SequenceAt(step("SplitToSequence", x, np.int64(2)), np.int64(-1))
    g.SequenceAt(step("SequenceConstruct", numbers(2), x), np.int32(1))
    g.OptionalGetElement(full := step("Optional", x))
    g.OptionalHasElement(full)
    session = g.check({x: numbers(8, 6), position: np.int64(0)})
    with pytest.raises(IndexError, match="out of bounds"):
        session.run(None, g.feed | {position: np.array(6)})


@pytest.mark.parametrize("opset", share([20, 17], 2))
def test_fourier_transforms(opset):
    g = Graph(opset)
    real = g.input(numbers(2, 12, 3, 1, dtype=np.float64), ["n", "length", 3, 1])
    both = g.input(numbers(2, 12, 3, 2, dtype=np.float64), ["n", "length", 3, 2])
    axis = [np.int64(1)] * (opset >= 20)
    g.DFT(real, None, *axis, onesided=1)
    g.DFT(both, np.int64(10), *axis, inverse=1)
    g.DFT(both, np.int64(15), *axis, inverse=1, onesided=1)
    g.DFT(both)
    other = {name: numbers(1, 7, 3, n, dtype=np.float64) for name, n in ((real, 1), (both, 2))}
    g.check(other, oracle=reference)


def test_a_mel_spectrogram():
    g = Graph(17)
    x, step = g.input(numbers(2, 50, 1) / 4, ["n", "length", 1]), g.input(np.int64(4))
    g.STFT(x, step, g.HannWindow(np.int64(16)))
    g.STFT(x, np.int64(3), None, np.int64(7), onesided=0)
    g.MelWeightMatrix(*ints(8, 64, 16000), np.float32(20), np.float32(7600))
    session = g.check({x: numbers(1, 16, 1) / 4, step: np.int64(9)}, compiles_once=True)
    with pytest.raises(ValueError, match="frame_step is 0"):
        session.run(None, g.feed | {step: np.array(0)})


@pytest.mark.parametrize("opset", share([13, 12], 2))
def test_losses(opset):
    g = Graph(opset)
    scores = g.input(numbers(4, 5, 3), ["n", 5, 3])
    labels = g.input(numbers(4, 3, dtype=np.int64) % 5, ["n", 3])
    for reduction in "none", "mean":
        g.SoftmaxCrossEntropyLoss(scores, labels, reduction=reduction, ignore_index=2, results=2)
        g.NegativeLogLikelihoodLoss(scores, labels, numbers(5) ** 2, reduction=reduction)
    g.check({scores: numbers(1, 5, 3), labels: ints(4, 0, 1)[None]})


def test_orderings_and_determinants():
    g = Graph(11)
    x = g.input(numbers(9, 2, 2, dtype=np.int64) % 2, ["n", 2, "m"])
    for is_sorted in 0, 1:
        g.Unique(g.input(numbers(4, 6).round()), sorted=is_sorted, results=4)
        g.Unique(x, axis=0, sorted=is_sorted, results=4)
    g.Unique(x, axis=-1, results=4)
    lengths = g.input(ints(2, 1), [2])
    g.ReverseSequence(x, lengths)
    g.Det(g.input(numbers(3, 4, 4)))
    g.Det(g.input(np.float32([[1, 2], [2, 4]])))
    session = g.check({x: numbers(30, 2, 3, dtype=np.int64) % 2, lengths: ints(30, 7)})
    with pytest.raises(IndexError, match="a length is 10"):
        session.run(None, g.feed | {lengths: ints(10, 1)})


def test_features():
    g = Graph(17)
    x, counts = (
        g.input(numbers(4, 3).round(1), ["n", 3]),
        g.input(numbers(2, 9, dtype=np.int64) % 3),
    )
    ml = partial(g.node, domain="ai.onnx.ml")
    ml("Scaler", x, offset=[1.0, 2.0, 3.0], scale=[0.5, 2.0, 1.0])
    ml("Binarizer", x, threshold=0.3)
    ml("Imputer", g.Sqrt(x), imputed_value_floats=[7.0, 8.0, 9.0], replaced_value_float=np.nan)
    for norm in "MAX", "L1", "L2":
        ml("Normalizer", x, norm=norm)
    ml("LinearRegressor", x, coefficients=numbers(6).tolist(), intercepts=[1.0, 2.0], targets=2)
    ml("ArrayFeatureExtractor", x, ints(2, 0))
    ml(
        "LabelEncoder",
        counts,
        keys_int64s=[2, 0, 5],
        values_floats=[0.5, 1.5, 2.5],
        default_float=9.0,
    )
    pool = {"pool_int64s": [2, 0, 1, 0, 0, 2, 2, 2, 0, 1, 2], "ngram_counts": [0, 2, 8]}
    grams = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2, **pool}
    for mode in "TF", "IDF", "TFIDF":
        weights = numbers(6).tolist()
        g.TfIdfVectorizer(
            counts, mode=mode, ngram_indexes=[1, 0, 5, 3, 2, 4], weights=weights, **grams
        )
    g.check({x: np.float32([[0, 0, 0], [-1, -2, -3]])})


FOREST = {
    "n_targets": 2,
    "tree_roots": [0, 3],
    "nodes_modes": np.uint8([0, 3, 5, 1, 2]),
    "nodes_featureids": [0, 1, 2, 1, 0],
    "nodes_splits": np.float32([0, 1, 0, -1, 1]),
    "nodes_truenodeids": [1, 0, 2, 4, 4],
    "nodes_trueleafs": [0, 1, 1, 1, 1],
    "nodes_falsenodeids": [2, 1, 3, 4, 5],
    "nodes_falseleafs": [0, 1, 1, 0, 1],
    "nodes_missing_value_tracks_true": [1, 0, 0, 0, 1],
    "leaf_targetids": [0, 1, 0, 1, 0, 1],
    "leaf_weights": numbers(6),
}


def test_tree_ensemble():
    g, rows = Graph(17), numbers(60, 3).round()
    rows.flat[::7] = np.nan
    x = g.input(rows, ["n", 3])
    predict = partial(g.TreeEnsemble, x, domain="ai.onnx.ml", **FOREST)
    for aggregate in range(4):
        predict(aggregate_function=aggregate)
    sums = g.check().run(None, g.feed)[1]
    # ONNX Runtime 1.32 numbers the transforms differently from the specification.
    g.outputs.clear()
    predict(post_transform=1), predict(post_transform=2)
    shares, odds = g.run()
    assert_matches(shares, np.exp(sums) / np.exp(sums).sum(1, keepdims=True))
    assert_matches(odds, 1 / (1 + np.exp(-sums)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_trueleafs": [0, 0, 1, 1, 1]}, "cycle"),
        (
            {"leaf_targetids": [0, 1, 0, 1, 0, 2]},
            "'leaf_targetids' has a wrong length, or a number",
        ),
        ({"nodes_featureids": [0, 1, 3, 1, 0]}, "the trees read 4 features"),
    ],
)
def test_bad_trees(change, message):
    g = Graph(17)
    g.TreeEnsemble(g.input(numbers(2, 3)), domain="ai.onnx.ml", **(FOREST | change))
    with pytest.raises(docc.CompileError, match=message):
        g.run()
