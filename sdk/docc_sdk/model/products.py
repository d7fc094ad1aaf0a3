"""Sums of products, and attention. A target finds them again, and fuses what follows them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import ONE, ZERO, Expr, equal, symbol
from docc_sdk import tensor
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.kinds import Contraction
from docc_sdk.model.normalization import softmax
from docc_sdk.model.precision import widened
from docc_sdk.tensor import Tensor, astype, elementwise, rearrange, view
from docc_sdk.tensor.contraction import matmul_operands
from docc_sdk.tensor.nodes import addressable
from docc_sdk.tensor.values import Index

Labels = Sequence[Hashable]


def contract(
    b: ModelBuilder,
    left: Tensor,
    left_labels: Labels,
    right: Tensor,
    right_labels: Labels,
    labels: Labels,
    order: Labels | None = None,
) -> Tensor:
    """Multiply two tensors of one type, and sum over the labels that the result does not have.

    Axes with the same label must have the same length. `order` lists the result's labels as they
    are to lie in memory. The last one that only `right` has is the one that runs in vectors.
    """
    dtype = left.dtype
    extents = dict(zip([*right_labels, *left_labels], right.shape + left.shape, strict=True))
    long = [x for x in order or labels if extents[x] is not ONE]
    columns = [x for x in long if x not in left_labels]
    summed = [x for x in dict.fromkeys(left_labels) if x not in labels]
    is_plain = all(x in labels or x in left_labels for x in right_labels)
    if not (dtype.is_float and columns and is_plain and set(summed) <= set(right_labels)):
        return tensor.contract(b, left, left_labels, right, right_labels, labels)
    left, right = (addressable(b, b.settle(widened(each))) for each in (left, right))
    rows = [x for x in long if x not in right_labels]
    batch = [x for x in long if x not in rows and x != columns[-1]]
    depth = [x for x in summed if extents[x] is not ONE]
    laid = iter(long if order else [*batch, *rows, columns[-1]])
    axes = [labels.index(x if extents[x] is ONE else next(laid)) for x in order or labels]
    result = b.allocate([extents[x] for x in labels], left.dtype, "product", axes)
    names = {x: b.fresh("i") for x in (*batch, *rows, columns[-1], *depth)}

    def indices(group: Labels) -> tuple[tuple[str, Expr], ...]:
        return tuple((names[x], extents[x]) for x in group)

    memlets = (
        value.memlet(*(symbol(names[x]) if x in names else ZERO for x in own))
        for value, own in ((left, left_labels), (right, right_labels), (result, labels))
    )
    depths = indices(depth) or ((b.fresh("i"), ONE),)
    parts = Contraction(indices(batch), indices(rows), indices(columns[-1:])[0], depths, *memlets)
    b.append(parts.node())
    return astype(result, dtype)


def matmul(b: ModelBuilder, left: Tensor, right: Tensor) -> Tensor:
    """``left @ right`` for tensors of one type, with stacks of matrices broadcast together."""
    # Stored here and not through a view, a lazy operand is found again by its other readers.
    first, second = (b.stored(b.settle(widened(each))) for each in (left, right))
    return astype(contract(b, *matmul_operands(b, first, second)), left.dtype)


def attention(
    b: ModelBuilder,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    mask: Tensor | None = None,
    scale: Scalar | None = None,
    is_causal: bool = False,
) -> Tensor:
    """``softmax(scale * query @ key.T + mask) @ value``, over the last two axes.

    A bool mask keeps the places where it is true. With `is_causal`, query i sees the keys up to i.
    A query that sees no key gives zeros. Keys and values may have fewer heads, along axis -3.
    """
    dtype = query.dtype
    query, key, value = map(widened, (query, key, value))
    if query.ndim > 2:
        key, value = (_with_heads(b, each, query.shape[-3]) for each in (key, value))
    scores = matmul(b, query, rearrange(key, [*range(key.ndim - 2), key.ndim - 1, key.ndim - 2]))
    kind, depth = scores.dtype, query.shape[-1]
    if scale is None and depth.is_constant and depth.constant:
        scale = const(1 / math.sqrt(depth.constant), kind)
    elif scale is None:
        scale = 1 / op("sqrt", cast(symbolic(depth), kind))
    factor, hidden = cast(scale, kind), const(-math.inf, kind)
    scores = elementwise(b, lambda x: x * factor, kind, scores)
    masks = [] if mask is None else [mask]
    if is_causal:
        masks.append(Tensor(scores.shape[-2:], DType.BOOL, _is_seen, cheap=True))
    for each in masks:
        if each.dtype is DType.BOOL:
            scores = elementwise(b, lambda x, m: op("select", m, x, hidden), kind, scores, each)
        else:
            scores = elementwise(b, lambda x, m: x + cast(m, kind), kind, scores, each)
    return astype(matmul(b, softmax(b, scores, scores.ndim - 1, safe=True), value), dtype)


def _is_seen(index: Index) -> Scalar:
    return symbolic(index[1] <= index[0])


def _with_heads(b: ModelBuilder, value: Tensor, heads: Expr) -> Tensor:
    """Keys or values, each head of which serves several neighbouring heads of the queries."""
    own = value.shape[-3] if value.ndim > 2 else ONE
    if own is ONE or heads is ONE or b.expect(equal(own, heads), retry=False):
        return value
    message = "{} heads of queries cannot share {} heads of keys"
    b.require((own > 0) & equal(heads % own, 0), "ValueError", message, heads, own)
    shape = (*value.shape[:-3], heads, *value.shape[-2:])
    return b.copy(view(value, shape, lambda i: (*i[:-3], i[-3] // (heads // own), *i[-2:])))
