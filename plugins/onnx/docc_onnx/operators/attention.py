"""Attention, rotary position embeddings, and the caches of keys and values."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import ONE, ZERO, Cond, Expr, equal, expr, minimum, select
from docc_onnx.operators.checks import chosen, in_range, positive, shaped
from docc_onnx.operators.table import Node, Value, operator
from docc_onnx.reading import dtype_of
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.normalization import softmax
from docc_sdk.model.precision import widened, working_type
from docc_sdk.model.products import attention, matmul
from docc_sdk.model.resampling import as_float
from docc_sdk.model.shapes import axis_of, concatenate, pad, reshape
from docc_sdk.tensor import Raises, Tensor, astype, broadcast, elementwise, rearrange, view
from docc_sdk.tensor.values import Index, Shape


@operator("Attention")
def attend(node: Node) -> list[Value]:
    b, dtype = node.b, node[0].dtype
    query = _by_heads(node, node[0], "Q", "q_num_heads")
    batch, heads, rows, depth = query.shape
    key = shaped(node, _by_heads(node, node[1], "K", "kv_num_heads"), "K", batch, None, None, depth)
    value = shaped(node, _by_heads(node, node[2], "V", "kv_num_heads"), "V", *key.shape[:3], None)
    message = "{} heads of queries cannot share {} heads of keys"
    is_shared = (key.shape[1] > 0) & equal(heads % key.shape[1], 0)
    b.require(is_shared, "ValueError", message, heads, key.shape[1])
    past = ZERO
    if node.optional(4) or node.optional(5):
        if node.optional(6):
            raise CompileError("nonpad_kv_seqlen cannot be given with past_key and past_value")
        old = shaped(node, node[4], "past_key", *key.shape[:2], None, depth)
        key, past = concatenate(b, [old, key], 2), old.shape[2]
        old = shaped(node, node[5], "past_value", *old.shape[:3], value.shape[3])
        value = concatenate(b, [old, value], 2)
    masks = _masks(node, (batch, heads, rows, key.shape[2]), past)
    kind = working_type(dtype)
    scale = node.attributes.get("scale")
    factor = 1 / op("sqrt", as_float(depth, kind)) if scale is None else const(scale, kind)
    precision = node.attributes.get("softmax_precision")
    is_wider = precision is not None and dtype_of(precision).bits > kind.bits
    if node.wants(3) or node.attributes["softcap"] or is_wider:
        result, stages = _in_stages(node, (query, key, value), factor, masks, is_wider=is_wider)
        shown = astype(chosen(node, "qk_matmul_output_mode", dict(enumerate(stages))), dtype)
    else:
        mask = reduce(lambda x, y: _masked(b, x, y), masks) if masks else None
        operands = (astype(each, kind) for each in (query, key, value))
        result, shown = attention(b, *operands, mask=mask, scale=factor), None
    return [_like(b, astype(result, dtype), node[0]), key, value, shown]


def _in_stages(
    node: Node, operands: tuple[Tensor, ...], factor: Scalar, masks: list[Tensor], *, is_wider: bool
) -> tuple[Tensor, list[Tensor]]:
    """The result, and the scores when scaled, capped, masked and normalized."""
    b, kind, cap = node.b, factor.dtype, node.attributes["softcap"]
    query, key, value = (astype(each, kind) for each in operands)
    key, value = (_repeated(b, each, query.shape[1]) for each in (key, value))
    products = matmul(b, query, rearrange(key, [0, 1, 3, 2]))
    scaled = elementwise(b, lambda x: x * factor, kind, products)
    capped = elementwise(b, lambda x: op("tanh", x / cap) * cap, kind, scaled) if cap else scaled
    masked = reduce(lambda x, y: _masked(b, x, y), masks, capped)
    weights = softmax(b, astype(masked, DType.FLOAT64 if is_wider else kind), 3, safe=True)
    return matmul(b, astype(weights, kind), value), [scaled, capped, masked, weights]


def _repeated(b: ModelBuilder, value: Tensor, heads: Expr) -> Tensor:
    if value.shape[1] in (ONE, heads):
        return value
    group, shape = heads // value.shape[1], (value.shape[0], heads, *value.shape[2:])
    return b.copy(view(value, shape, lambda i: (i[0], i[1] // group, *i[2:])))


def _masked(b: ModelBuilder, scores: Tensor, mask: Tensor) -> Tensor:
    """Apply a mask to scores, or to another mask. Only the first of several may be of floats."""
    kind = scores.dtype
    combine: Callable[[Scalar, Scalar], Scalar] = (
        Scalar.__and__
        if kind is DType.BOOL
        else (lambda x, m: op("select", m, x, const(-math.inf, kind)))
        if mask.dtype is DType.BOOL
        else (lambda x, m: x + cast(m, kind))
    )
    result = elementwise(b, combine, kind, scores, mask)
    result.cheap = scores.cheap and mask.cheap
    return result


def _masks(node: Node, shape: Shape, past: Expr) -> list[Tensor]:
    """The given mask, and the one that follows from the positions, if there are such."""
    b, attributes, masks = node.b, node.attributes, []
    if mask := node.optional(3):
        if not (mask.dtype.is_float or mask.dtype is DType.BOOL):
            mask = astype(mask, working_type(node[0].dtype))
        is_short = mask.ndim and not b.expect(mask.shape[-1] >= shape[3], retry=False)
        if is_short and (node.version >= 24 or not b.expect(equal(mask.shape[-1], 1), retry=False)):
            missing = shape[3] - mask.shape[-1]
            b.require(missing >= 0, "ValueError", "attn_mask is longer than the {} keys", shape[3])
            hidden = const(-math.inf if mask.dtype.is_float else False, mask.dtype)
            mask = pad(b, mask, [*[(ZERO, ZERO)] * (mask.ndim - 1), (ZERO, missing)], hidden)
        masks.append(broadcast(b, mask, shape))
    left, right = (attributes.get(f"{side}_window_size", -1) for side in ("left", "right"))
    if min(left, right) < -1:
        raise CompileError("the size of a window must be -1 or more")
    right = 0 if attributes["is_causal"] else right
    lengths = node.optional(6) and b.reusable(shaped(node, node[6], "nonpad_kv_seqlen", shape[0]))

    def is_seen(index: Index) -> Scalar:
        ahead = symbolic(index[3] - index[2] - past)
        tests = []
        if lengths:
            ahead = ahead + symbolic(shape[2]) - lengths.at(index[0])
            tests.append(op("lt", symbolic(index[3]), lengths.at(index[0])))
        tests += [op("le", ahead, right)] * (right >= 0) + [op("ge", ahead, -left)] * (left >= 0)
        return reduce(Scalar.__and__, tests)

    if lengths or max(left, right) >= 0:
        masks.append(Tensor(shape, DType.BOOL, is_seen, cheap=True))
    return masks


def _by_heads(node: Node, value: Tensor, what: str, attribute: str) -> Tensor:
    """[batch, heads, sequence, depth], from that or from [batch, sequence, heads * depth]."""
    if value.ndim != 3:
        return shaped(node, value, what, None, None, None, None)
    heads, width = positive(node, attribute), value.shape[2]
    message = f"the {{}} columns of {what} cannot be shared among {heads} heads"
    node.b.require(equal(width % heads, 0), "ValueError", message, width)
    split = reshape(node.b, value, (*value.shape[:2], heads, width // heads))
    return rearrange(split, [0, 2, 1, 3])


def _like(b: ModelBuilder, value: Tensor, original: Tensor) -> Tensor:
    """The inverse of `_by_heads`."""
    if original.ndim != 3:
        return value
    batch, heads, rows, depth = value.shape
    return reshape(b, rearrange(value, [0, 2, 1, 3]), (batch, rows, heads * depth))


@operator("RotaryEmbedding")
def rotary_embedding(node: Node) -> Tensor:
    b = node.b
    value = widened(b.reusable(_by_heads(node, node[0], "X", "num_heads")))
    batch, _, rows, depth = value.shape
    width = expr(node.attributes["rotary_embedding_dim"] or depth)
    is_valid = (width >= 0) & (width <= depth) & equal(width % 2, 0)
    b.require(is_valid, "ValueError", "cannot rotate {} of {} columns in pairs", width, depth)
    half = width // 2
    if b.facts.proves(equal(half, 0)):
        return node[0]
    b.require(half > 0, "ValueError", "there are no columns to rotate")
    cosines, sines = (_angles(node, position, (batch, rows, half)) for position in (1, 2))

    def element(index: Index) -> Scalar:
        column = index[3] if width is depth else minimum(index[3], width - 1)
        is_first: Cond
        if node.attributes["interleaved"]:
            is_first, pair = equal(column % 2, 0), column // 2
            other = column + 1 - 2 * (column % 2)
        else:
            is_first = column < half
            pair, other = (select(is_first, column + n, column - half) for n in (ZERO, half))
        own, angle = value.element(index), (index[0], index[2], pair)
        turn = sines.element(angle) * value.at(*index[:3], other)
        turned = cosines.element(angle) * own + op("select", symbolic(is_first), -turn, turn)
        return turned if width is depth else op("select", symbolic(index[3] < width), turned, own)

    rotated = Tensor(value.shape, value.dtype, element, order=value.order)
    return _like(b, b.copy(astype(rotated, node[0].dtype), "rotated"), node[0])


def _angles(node: Node, position: int, shape: Shape) -> Tensor:
    """The cosines or sines, as [batch, sequence, pairs]."""
    b, table = node.b, node[position]
    if not node.optional(3):
        table = shaped(node, table, "a cache of angles", None, *shape[1:])
        return widened(b.reusable(broadcast(b, table, shape)))
    table = b.reusable(shaped(node, table, "a cache of angles", None, shape[2]))
    ids = shaped(node, node[3], "position_ids", None, shape[1])
    rows = b.allocate((*ids.shape, shape[2]), working_type(table.dtype), "angles")
    with b.nest(ids.shape) as index:
        row = in_range(node, ids.element(index), table.shape[0], "a position")
        with b.loop("pair", 0, shape[2]) as pair:
            b.assign(rows.memlet(*index, pair), cast(table.at(row, pair), rows.dtype))
    return broadcast(b, rows, shape)


@operator("TensorScatter")
def tensor_scatter(node: Node) -> Tensor:
    b, cache = node.b, node[0]
    is_circular = chosen(node, "mode", {"linear": False, "circular": True})
    if not (axis := axis_of(node.attributes["axis"], cache.ndim)):
        raise Raises("ValueError", "the axis of the sequence cannot be that of the batch")
    update = shaped(node, node[1], "update", *cache.shape[:axis], None, *cache.shape[axis + 1 :])
    room, length = cache.shape[axis], update.shape[axis]
    b.require(length <= room, "ValueError", "{} places do not fit into a cache of {}", length, room)
    starts = node.optional(2) and shaped(node, node[2], "write_indices", cache.shape[0])
    result = b.copy(cache, "cache")
    with b.loop("sample", 0, cache.shape[0]) as sample:
        start = ZERO
        if starts and is_circular:
            start = b.integer(op("mod", starts.at(sample), symbolic(room)))
        elif starts:
            start = in_range(node, starts.at(sample), room - length + 1, "a write index")
        with b.nest(update.shape[1:]) as rest:
            index = [sample, *rest]
            new = update.at(*index)
            index[axis] = (start + index[axis]) % room if is_circular else start + index[axis]
            b.assign(result.memlet(*index), new)
    return result
