"""Matrix products and Einstein summation."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable

from docc.errors import CompileError
from docc.ir import DType, Scalar
from docc_onnx.operators.operands import require_rank, tensors
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import widened
from docc_sdk.model.products import contract, matmul
from docc_sdk.tensor import Raises, Tensor, astype, broadcast, elementwise, rearrange
from docc_sdk.tensor.einstein import einsum

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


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
    terms, arrow, goal = node.attributes["equation"].replace(" ", "").partition("->")
    if terms.count(",") + 1 != len(operands):
        raise CompileError(f"its equation does not have {len(operands)} operands")
    labelled = [
        (_factor(b, value), _labels(term, value.ndim))
        for term, value in zip(terms.split(","), operands, strict=True)
    ]
    counts = Counter(label for _, own in labelled for label in own)
    hidden = sum(isinstance(label, int) for label in counts)
    if not arrow:
        goal = "..." + "".join(sorted(x for x in counts if isinstance(x, str) and counts[x] == 1))
    labels = _labels(goal, len(goal.replace("...", "")) + hidden * ("..." in goal))
    if len(set(labels)) < len(labels) or not counts.keys() >= set(labels):
        raise CompileError("the result of its equation repeats a label, or has an unknown one")
    return astype(einsum(b, labelled, labels, contract), node[0].dtype)


def _labels(term: str, ndim: int) -> list[Hashable]:
    """The letters of a term, and for the axes of its ellipsis the numbers up to -1."""
    parts = _TERM.fullmatch(term)
    if parts is None:
        raise CompileError(f"{term!r} is not a term of an equation")
    hidden = ndim - len(parts[1] + parts[3])
    if hidden < 0 or (hidden and not parts[2]):
        raise Raises("ValueError", f"the term {term!r} does not fit {ndim} dimensions")
    return [*parts[1], *range(-hidden, 0), *parts[3]]
