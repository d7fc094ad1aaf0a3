"""TfIdfVectorizer, for tokens that are integers."""

from __future__ import annotations

from itertools import accumulate, pairwise

import numpy as np

from docc.errors import CompileError
from docc.ir import DType, Scalar, const, op
from docc.symbolic import Expr, expr, minimum
from docc_onnx.operators.checks import chosen, positive, shaped
from docc_onnx.operators.operands import checked_shape
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.evaluation import Array
from docc_sdk.model.resampling import place
from docc_sdk.tensor import Tensor, astype, rearrange, splat
from docc_sdk.tensor.searching import bisect


@operator("TfIdfVectorizer")
def tf_idf_vectorizer(node: Node) -> Tensor:
    b, attributes = node.b, node.attributes
    combine, is_weighted = chosen(
        node, "mode", {"TF": ("add", False), "IDF": (None, True), "TFIDF": ("add", True)}
    )
    rows = rearrange(node[0], [None, 0]) if node[0].ndim == 1 else node[0]
    rows = astype(b.stored(shaped(node, rows, "X", None, None)), DType.INT64)
    pools, columns = _pools(node), np.array(attributes["ngram_indexes"], np.int64)
    if not len(columns) or columns.min() < 0 or len(columns) != sum(map(len, pools)):
        raise CompileError("ngram_indexes must give a column for each n-gram of the pool")
    weights = np.array((is_weighted and attributes.get("weights")) or [1] * len(columns))
    if len(weights) != len(columns):
        raise CompileError("it needs a weight for each n-gram of the pool")
    shape = checked_shape(b, (rows.shape[0], expr(int(columns.max()) + 1)))
    result = b.copy(splat(const(0, DType.FLOAT32), shape), "counts")
    lengths = range(positive(node, "min_gram_length"), positive(node, "max_gram_length") + 1)
    for pool, first in zip(pools, accumulate(map(len, pools), initial=0), strict=False):
        if (n := pool.shape[1]) not in lengths or not len(pool):
            continue
        ordered, numbers = np.unique(pool, axis=0, return_index=True)
        grams, places = (
            b.constant(ordered, "grams"),
            b.constant(columns[first + numbers], "columns"),
        )
        factors = b.constant(weights[first + numbers], "weights", result.dtype)
        widest = minimum(attributes["max_skip_count"] + 1, rows.shape[1]) if n > 1 else expr(1)
        with (
            b.loop("row", 0, shape[0]) as row,
            b.loop("step", 1, widest + 1) as step,
            b.loop("start", 0, rows.shape[1] - (n - 1) * step) as start,
        ):
            found, is_known = _search(b, grams, [rows.at(row, start + k * step) for k in range(n)])
            with b.when(b.condition(is_known)):
                cell, weight = result.memlet(row, place(b, places.at(found))), factors.at(found)
                b.assign(cell, op(combine, cell, weight) if combine else weight)
    return rearrange(result, [1]) if node[0].ndim == 1 else result


def _pools(node: Node) -> list[Array]:
    """For n from 1, the n-grams as rows."""
    if "pool_int64s" not in node.attributes:
        raise CompileError("its pool must hold integers: strings are not supported")
    tokens = np.array(node.attributes["pool_int64s"], np.int64)
    spans = list(enumerate(pairwise([*node.attributes["ngram_counts"], len(tokens)]), 1))
    if any(not 0 <= start <= end or (end - start) % n for n, (start, end) in spans):
        raise CompileError("ngram_counts does not divide the pool into n-grams")
    return [tokens[start:end].reshape(-1, n) for n, (start, end) in spans]


def _search(b: ModelBuilder, grams: Tensor, tokens: list[Scalar]) -> tuple[Expr, Scalar]:
    """A row of a sorted table, and whether it holds the tokens, as it does if any row does."""

    def is_before(row: Expr) -> Scalar:
        result: Scalar = const(False, DType.BOOL)
        for k, token in reversed(list(enumerate(tokens))):
            result = op("lt", grams.at(row, k), token) | (
                op("eq", grams.at(row, k), token) & result
            )
        return result

    found = minimum(bisect(b, grams.shape[0], is_before), grams.shape[0] - 1)
    is_known: Scalar = const(True, DType.BOOL)
    for k, token in enumerate(tokens):
        is_known &= op("eq", grams.at(found, k), token)
    return found, is_known
