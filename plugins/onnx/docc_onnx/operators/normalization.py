"""Softmax and its kin, and the norms of batches, layers, groups and neighbouring channels."""

from __future__ import annotations

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op, symbolic
from docc.symbolic import ONE, ZERO, Expr, equal, expr, product
from docc_onnx.operators.checks import chosen, shaped
from docc_onnx.operators.operands import require_rank
from docc_onnx.operators.reductions import norm
from docc_onnx.operators.table import Node, operator
from docc_onnx.reading import dtype_of
from docc_sdk.model import normalization
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.normalization import (
    affine,
    along_channels,
    batch_norm,
    moments,
    reduced,
    standardize,
)
from docc_sdk.model.precision import widened
from docc_sdk.model.ranking import position_of_extreme
from docc_sdk.model.shapes import axis_of, pad, reshape
from docc_sdk.tensor import Tensor, astype, broadcast, elementwise, rearrange, view
from docc_sdk.tensor.values import Index


def _hardmax(b: ModelBuilder, value: Tensor, axis: int) -> Tensor:
    if not b.expect(value.shape[axis] > 0, retry=False) and b.decide(equal(value.size, 0)):
        return value
    best = position_of_extreme(b, value, axis, largest=True)

    def element(index: Index) -> Scalar:
        found = best.element(index[:axis] + index[axis + 1 :])
        return cast(op("eq", found, symbolic(index[axis])), value.dtype)

    return Tensor(value.shape, value.dtype, element)


_ALONG_AN_AXIS = {
    "Softmax": normalization.softmax,
    "LogSoftmax": normalization.log_softmax,
    "Hardmax": _hardmax,
}


@operator(*_ALONG_AN_AXIS)
def along_an_axis(node: Node) -> Tensor:
    """Before opset 13, all axes from the given one on count as one."""
    b, value, function = node.b, node[0], _ALONG_AN_AXIS[node.op_type]
    axis = axis_of(node.attributes["axis"], value.ndim)
    if node.version >= 13 or all(extent is ONE for extent in value.shape[axis + 1 :]):
        return function(b, value, axis)
    rows = reshape(b, value, [*value.shape[:axis], product(value.shape[axis:])])
    return reshape(b, function(b, rows, axis), value.shape)


@operator("BatchNormalization")
def over_batch(node: Node) -> list[Tensor]:
    b, value, momentum = node.b, node[0], node.attributes["momentum"]
    require_rank(value, 1)
    shape, vectors = value.shape, [node[position] for position in range(1, 5)]
    is_spatial = node.attributes.get("spatial", 1)
    features = (shape[1:2] if is_spatial else shape[1:]) or (ONE,)
    for name, each in zip(("scale", "B", "mean", "var"), vectors, strict=True):
        shaped(node, each, name, *features)
    is_flattened = value.ndim == 1 or len(features) > 1
    if is_flattened:
        value = reshape(b, value, [shape[0], product(features)])
        vectors = [reshape(b, each, [product(features)]) for each in vectors]
    scale, bias, *used = vectors
    running = []
    if node.attributes.get("training_mode", len(node.wanted) > 1):
        value, axes = b.reusable(value), [0, *range(2, value.ndim)]
        own = [rearrange(each, [1]) for each in moments(b, value, axes)]
        for old, new in zip(used, own, strict=True):
            mixed = elementwise(
                b,
                lambda x, y: x * momentum + y * (1 - momentum),
                new.dtype,
                astype(old, new.dtype),
                new,
            )
            running.append(reshape(b, astype(mixed, old.dtype), features))
        used = own
    result = batch_norm(b, value, used[0], used[1], scale, bias, node.attributes["epsilon"])
    return [reshape(b, result, shape) if is_flattened else result, *running]


@operator("InstanceNormalization")
def over_instance(node: Node) -> Tensor:
    b, value = node.b, node[0]
    require_rank(value, 2)
    scale, bias = (along_channels(each, value.ndim) for each in _vectors(node, value.shape[1]))
    result = standardize(b, value, range(2, value.ndim), node.attributes["epsilon"])[0]
    return astype(affine(b, result, scale, bias), value.dtype)


@operator("GroupNormalization")
def over_groups(node: Node) -> Tensor:
    """In opset 18 the scale and the bias have one value for each group."""
    b, value, groups = node.b, node[0], expr(node.attributes["num_groups"])
    require_rank(value, 2)
    batch, channels, *space = value.shape
    message = "{} channels cannot be shared among {} groups"
    b.require((groups > 0) & equal(channels % groups, 0), "ValueError", message, channels, groups)
    share = channels // groups
    grouped = view(
        b.reusable(value),
        (batch, groups, share, *space),
        lambda i: (i[0], i[1] * share + i[2], *i[3:]),
        [new for a in value.order for new in ([0], [1, 2], [a + 1])[min(a, 2)]],
    )
    own = share if node.version >= 21 else ONE
    scale, bias = (
        view(each, (groups, own, *[ONE] * len(space)), lambda i: [i[0] * own + i[1]])
        for each in _vectors(node, channels if node.version >= 21 else groups)
    )
    result = standardize(b, grouped, range(2, grouped.ndim), node.attributes["epsilon"])[0]
    return reshape(b, astype(affine(b, result, scale, bias), value.dtype), value.shape)


def _vectors(node: Node, length: Expr) -> tuple[Tensor, Tensor]:
    shaped(node, node[1], "the scale", length)
    shaped(node, node[2], "the bias", length)
    return node[1], node[2]


@operator("LayerNormalization")
def over_layer(node: Node) -> list[Tensor]:
    b, value, axes = node.b, node[0], _last_axes(node)
    result, *statistics = standardize(b, _stashed(node), axes, node.attributes["epsilon"])
    scale, bias = (each and _fitted(b, each, value) for each in (node[1], node.optional(2)))
    stash = dtype_of(node.attributes["stash_type"])
    result = astype(affine(b, result, scale, bias), value.dtype)
    return [result, *(astype(each, stash) for each in statistics)]


@operator("RMSNormalization")
def over_squares(node: Node) -> Tensor:
    b, epsilon = node.b, node.attributes["epsilon"]
    result = normalization.root_mean_square_norm(b, _stashed(node), _last_axes(node), epsilon)
    return astype(affine(b, result, _fitted(b, node[1], node[0]), None), node[1].dtype)


def _last_axes(node: Node) -> range:
    return range(axis_of(node.attributes["axis"], node[0].ndim), node[0].ndim)


def _stashed(node: Node) -> Tensor:
    """The input, such that its working type is at least as exact as the node asks for."""
    stash = dtype_of(node.attributes["stash_type"])
    if not stash.is_float:
        raise CompileError("its stash_type must be a floating-point type")
    return astype(node[0], stash) if stash is DType.FLOAT64 else node[0]


def _fitted(b: ModelBuilder, operand: Tensor, value: Tensor) -> Tensor:
    """An operand that is known not to enlarge the value that it is broadcast to."""
    operand = b.reusable(operand)
    broadcast(b, operand, value.shape)
    return operand


@operator("MeanVarianceNormalization")
def over_axes(node: Node) -> Tensor:
    b, value, epsilon = node.b, node.b.reusable(node[0]), node.attributes.get("epsilon", 1e-9)
    axes = {axis_of(axis, value.ndim) for axis in node.attributes["axes"] or range(value.ndim)}
    centre, variance = moments(b, value, axes)
    spread = elementwise(b, lambda v: op("sqrt", v) + epsilon, centre.dtype, variance)
    result = elementwise(
        b, lambda x, m, s: (x - m) / s, centre.dtype, widened(value), centre, spread
    )
    return astype(result, value.dtype)


@operator("LpNormalization")
def to_unit_length(node: Node) -> Tensor:
    b, value = node.b, widened(node.b.reusable(node[0]))
    axis = axis_of(node.attributes["axis"], value.ndim)
    length = norm(chosen(node, "p", {1: 1, 2: 2}), b, value, [axis])
    result = elementwise(
        b, lambda x, n: op("select", op("eq", n, 0), 0, x / n), value.dtype, value, length
    )
    return astype(result, node[0].dtype)


@operator("LRN")
def over_neighbours(node: Node) -> Tensor:
    b, value = node.b, widened(node.b.reusable(node[0]))
    alpha, beta, bias, size = (node.attributes[name] for name in ("alpha", "beta", "bias", "size"))
    require_rank(value, 2)
    if not 0 < size < 1 << 31:
        raise CompileError("its size is out of range")
    dtype, ndim, widths = value.dtype, value.ndim, [(ZERO, ZERO)] * value.ndim
    widths[1] = expr((size - 1) // 2), expr(size // 2)
    squares = pad(b, elementwise(b, lambda x: x * x, dtype, value), widths, const(0, dtype))
    order = [*value.order[:-1], ndim, value.order[-1]]
    near = view(
        squares, (*value.shape, expr(size)), lambda i: (i[0], i[1] + i[-1], *i[2:-1]), order
    )
    sums = reduced(b, "add", near, [ndim], keep=False)
    result = elementwise(
        b, lambda x, s: x / op("pow", bias + alpha / size * s, beta), dtype, value, sums
    )
    return astype(result, node[0].dtype)
