"""Matrix products and Einstein summation."""

from __future__ import annotations

from docc.ir import DType, Scalar
from docc_onnx.operators.operands import require_rank, tensors
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import widened
from docc_sdk.model.products import contract, matmul
from docc_sdk.tensor import Tensor, astype, broadcast, elementwise, rearrange
from docc_sdk.tensor.einstein import einsum, parse_equation


def _factor(b: ModelBuilder, value: Tensor) -> Tensor:
    """An operand in its working type. Weights are converted once, when the model is compiled."""
    return value if value.dtype.bits > 16 else b.settle(widened(value))


@operator("MatMul")
def product(node: Node) -> Tensor:
    b = node.b
    return astype(matmul(b, _factor(b, node[0]), _factor(b, node[1])), node[0].dtype)


@operator("Gemm")
def general_product(node: Node) -> Tensor:
    b, alpha, beta = node.b, node.attributes["alpha"], node.attributes["beta"]
    left, right, bias = _factor(b, node[0]), _factor(b, node[1]), node.optional(2)
    require_rank(left, 1 if node.version >= 29 else 2, exactly=node.version < 29)
    require_rank(right, 2, exactly=True)
    if node.attributes["transA"] and left.ndim > 1:
        left = rearrange(left, [*range(left.ndim - 2), left.ndim - 1, left.ndim - 2])
    result = matmul(b, left, rearrange(right, [1, 0]) if node.attributes["transB"] else right)
    if result.dtype.is_integer and not all(n % 1 == 0 and n >= 0 for n in (alpha, beta)):
        result = astype(result, DType.FLOAT64)

    def scaled(value: Tensor, factor: float) -> Tensor:
        value = astype(value, result.dtype)
        return value if factor == 1 else elementwise(b, lambda x: x * factor, value.dtype, value)

    result = scaled(result, alpha)
    if bias is not None and beta != 0:
        added = broadcast(b, b.settle(scaled(bias, beta)), result.shape)
        result = elementwise(b, Scalar.__add__, result.dtype, result, added)
    return astype(result, node[0].dtype)


@operator("Einsum")
def summation(node: Node) -> Tensor:
    b, operands = node.b, tensors(node)
    ranks = [value.ndim for value in operands]
    terms, labels = parse_equation(node.attributes["equation"], ranks, may_sum_ellipsis=True)
    labelled = [(_factor(b, value), own) for value, own in zip(operands, terms, strict=True)]
    return astype(einsum(b, labelled, labels, contract), node[0].dtype)
