"""The operators of com.microsoft into which ONNX Runtime's tools fuse transformers' layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from onnx import helper
from onnx.defs import OpSchema

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import ONE, Expr, equal, expr
from docc_onnx.operators.checks import positive, shaped
from docc_onnx.operators.operands import require_rank
from docc_onnx.operators.table import SCHEMAS, F, Node, Value, operator
from docc_sdk.model.activations import activate, gelu, gelu_tanh, sigmoid
from docc_sdk.model.indexing import take
from docc_sdk.model.normalization import affine, reduced, root_mean_square_norm, standardize
from docc_sdk.model.precision import widened
from docc_sdk.model.products import attention, matmul
from docc_sdk.model.shapes import reshape
from docc_sdk.tensor import (
    Tensor,
    astype,
    broadcast,
    coordinate,
    elementwise,
    narrow,
    rearrange,
    splat,
)
from docc_sdk.tensor.values import Index

_DOMAIN = "com.microsoft"
_TYPES = [
    ("T", [f"tensor({name})" for name in ("float", "double", "float16", "bfloat16")], ""),
    ("I", ["tensor(int32)"], ""),
]


def _declared(name: str, inputs: str, outputs: int = 1, **attributes: Any) -> Callable[[F], F]:
    """Register an operator with a schema, which the onnx package does not have.

    An input is of floats or, with "#", of int32. With "?" it is optional. An attribute is given by
    its default or, if it has none, by its type.
    """
    options = OpSchema.FormalParameterOption

    def formal(text: str) -> OpSchema.FormalParameter:
        option = options.Optional if "?" in text else options.Single
        kind = "I" if "#" in text else "T"
        return OpSchema.FormalParameter(text.strip("#?"), kind, param_option=option)

    def attribute(key: str, value: Any) -> OpSchema.Attribute:
        if isinstance(value, OpSchema.AttrType):
            return OpSchema.Attribute(key, value, required=False)
        return OpSchema.Attribute(key, helper.make_attribute(key, value))

    SCHEMAS[_DOMAIN, name] = OpSchema(
        name,
        _DOMAIN,
        1,
        inputs=[formal(each) for each in inputs.split()],
        outputs=[formal(f"Y{k}{'?' * bool(k)}") for k in range(outputs)],
        type_constraints=_TYPES,
        attributes=[attribute(*each) for each in attributes.items()],
    )
    return operator(name, domain=_DOMAIN)


@_declared("Gelu", "X")
@_declared("BiasGelu", "A B")
@_declared("FastGelu", "X bias?")
def biased_gelu(node: Node) -> Tensor:
    function = gelu_tanh if node.op_type == "FastGelu" else gelu
    value = _with_bias(node, widened(node[0]), 1)
    return astype(activate(node.b, function, value), node[0].dtype)


@_declared("QuickGelu", "X", alpha=1.702)
def quick_gelu(node: Node) -> Tensor:
    return activate(node.b, lambda x: x * sigmoid(x * node.attributes["alpha"]), node[0])


@_declared("FusedMatMul", "A B", alpha=1.0, transA=0, transB=0, transBatchA=0, transBatchB=0)
def fused_matmul(node: Node) -> Tensor:
    b, factors = node.b, []
    for position, name in enumerate("AB"):
        value = b.settle(widened(node[position]))
        axes = list(range(value.ndim))
        if node.attributes[f"transBatch{name}"] and value.ndim > 2:
            axes = [*axes[1:-1], 0, axes[-1]]
        if node.attributes[f"trans{name}"]:
            axes[-2:] = reversed(axes[-2:])
        factors.append(rearrange(value, axes))
    sums = matmul(b, *factors)
    return astype(activate(b, lambda x: x * node.attributes["alpha"], sums), node[0].dtype)


@_declared("SkipLayerNormalization", "input skip gamma beta? bias?", 4, epsilon=1e-12)
@_declared("SkipSimplifiedLayerNormalization", "input skip gamma bias?", 4, epsilon=1e-12)
def skip_layer_norm(node: Node) -> list[Value]:
    b, value, is_plain = node.b, widened(node[0]), node.op_type == "SkipLayerNormalization"
    require_rank(value, 1)
    skip = broadcast(b, widened(node[1]), value.shape)
    value = _with_bias(node, value, 4 if is_plain else 3)
    value = b.stored(elementwise(b, Scalar.__add__, value.dtype, value, skip), "sum")
    if node.wants(1) or node.wants(2):
        raise CompileError("its outputs mean and inv_std_var are not supported")
    if is_plain:
        result = _layer_norm(node, value, 2)
    else:
        result = root_mean_square_norm(b, value, [value.ndim - 1], node.attributes["epsilon"])
        result = affine(b, result, shaped(node, node[2], "gamma", value.shape[-1]), None)
    return [astype(result, node[0].dtype), None, None, astype(value, node[0].dtype)]


@_declared(
    "EmbedLayerNormalization",
    "input_ids# segment_ids#? word_embedding position_embedding segment_embedding? gamma beta "
    "mask#? position_ids#?",
    3,
    epsilon=1e-12,
    mask_index_type=OpSchema.AttrType.INT,
)
def embed_layer_norm(node: Node) -> list[Tensor]:
    b, dtype, ids = node.b, node[2].dtype, shaped(node, node[0], "input_ids", None, None)
    width = shaped(node, node[2], "word_embedding", None, None).shape[1]
    lookups = [(2, ids), (3, node.optional(8) or coordinate((ONE, ids.shape[1]), 1))]
    if node.optional(1) or node.optional(4):
        lookups.append((4, node[1]))
    rows = []
    for position, indices in lookups:
        table = shaped(node, node[position], "an embedding", None, width)
        rows.append(widened(take(b, table, broadcast(b, indices, ids.shape), 0, wraps=False)))
    value = b.stored(elementwise(b, lambda x, *rest: sum(rest, x), rows[0].dtype, *rows), "sum")
    counts = splat(const(0, DType.INT32), ids.shape[:1])
    if mask := node.optional(7):
        mask = shaped(node, mask, "mask", *ids.shape)
        ones = astype(elementwise(b, lambda x: op("eq", x, 1), DType.BOOL, mask), DType.INT32)
        counts = reduced(b, "add", ones, [1], keep=False)
    return [astype(_layer_norm(node, value, 5), dtype), counts, astype(value, dtype)]


@_declared(
    "Attention",
    "input weights bias? mask_index#? past? attention_bias? past_sequence_length#?",
    2,
    num_heads=OpSchema.AttrType.INT,
    qkv_hidden_sizes=OpSchema.AttrType.INTS,
    unidirectional=0,
    scale=0.0,
    mask_filter_value=-10000.0,
    do_rotary=0,
    rotary_embedding_dim=0,
    past_present_share_buffer=0,
)
def self_attention(node: Node) -> Tensor:
    b, attributes, heads = node.b, node.attributes, positive(node, "num_heads")
    if node.optional(4) or node.optional(6) or attributes["do_rotary"]:
        raise CompileError("a past state and rotary embeddings are not supported")
    value = widened(shaped(node, node[0], "input", None, None, None))
    weights = b.settle(widened(shaped(node, node[1], "weights", value.shape[2], None)))
    widths = list(map(expr, attributes.get("qkv_hidden_sizes") or [weights.shape[1] // 3] * 3))
    if len(widths) != 3:
        raise CompileError("qkv_hidden_sizes must hold 3 numbers")
    weights, start, parts = shaped(node, weights, "weights", None, sum(widths)), expr(0), []
    projected = b.stored(_with_bias(node, matmul(b, value, weights), 2), "projected")
    for width in widths:
        message = f"{{}} columns cannot be shared among {heads} heads"
        b.require((width > 0) & equal(width % heads, 0), "ValueError", message, width)
        shape = (*value.shape[:2], expr(heads), width // heads)
        parts.append(rearrange(reshape(b, narrow(projected, 2, start, width), shape), [0, 2, 1, 3]))
        start += width
    scale = const(attributes["scale"], value.dtype) if attributes["scale"] else None
    mask = _score_bias(node, value.shape[0], value.shape[1], heads, value.dtype)
    mixed = attention(
        b, *parts, mask=mask, scale=scale, is_causal=bool(attributes["unidirectional"])
    )
    joined = reshape(b, rearrange(mixed, [0, 2, 1, 3]), (*value.shape[:2], widths[2]))
    return astype(joined, node[0].dtype)


def _score_bias(node: Node, batch: Expr, length: Expr, heads: int, dtype: DType) -> Tensor | None:
    """The mask holds lengths, or a 0 for each hidden key, of each sample or of each query."""
    b, shape = node.b, (batch, expr(heads), length, length)
    bias = node.optional(5) and broadcast(b, widened(node[5]), shape)
    if not (given := node.optional(3)):
        return bias
    if not 1 <= given.ndim <= 3:
        raise CompileError(f"a mask of {given.ndim} dimensions is not supported")
    mask = b.reusable(shaped(node, given, "mask_index", *(batch, length, length)[: given.ndim]))

    def element(index: Index) -> Scalar:
        entry = mask.at(index[0], *index[5 - mask.ndim :])
        place = cast(symbolic(index[3]), entry.dtype) if mask.ndim == 1 else 0
        hidden = const(node.attributes["mask_filter_value"], dtype)
        term = op("select", op("gt", entry, place), 0, hidden)
        return bias.element(index) + term if bias else term

    return Tensor(shape, dtype, element, cheap=True)


def _with_bias(node: Node, value: Tensor, position: int) -> Tensor:
    if not (bias := node.optional(position)):
        return value
    require_rank(value, 1)
    return affine(node.b, value, None, shaped(node, bias, "the bias", value.shape[-1]))


def _layer_norm(node: Node, value: Tensor, position: int) -> Tensor:
    """The scale is the input at a position, and the bias the next."""
    result = standardize(node.b, value, [value.ndim - 1], node.attributes["epsilon"])[0]
    scale = shaped(node, node[position], "gamma", value.shape[-1])
    return _with_bias(node, affine(node.b, result, scale, None), position + 1)
