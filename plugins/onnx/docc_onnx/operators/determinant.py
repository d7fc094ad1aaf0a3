"""Det, from an LU factorization."""

from __future__ import annotations

from docc.ir import DType, Scalar, cast, op, symbolic
from docc_onnx.operators.checks import shaped
from docc_onnx.operators.table import Node, operator
from docc_sdk.tensor import Raises, Tensor, astype, reduce
from docc_sdk.tensor.factorizations import lu
from docc_sdk.tensor.values import Index


@operator("Det")
def det(node: Node) -> Tensor:
    if node[0].ndim < 2:
        raise Raises("ValueError", "X must have at least 2 dimensions")
    matrices = shaped(node, node[0], "X", *node[0].shape[:-1], node[0].shape[-2])
    factors, pivots = lu(node.b, astype(matrices, DType.FLOAT64))

    def term(index: Index) -> Scalar:
        is_swapped = op("ne", cast(pivots.element(index), DType.INT64), symbolic(index[-1] + 1))
        diagonal = factors.at(*index, index[-1])
        return op("select", is_swapped, -diagonal, diagonal)

    terms = Tensor(pivots.shape, factors.dtype, term)
    return astype(reduce(node.b, "mul", terms, [terms.ndim - 1]), node[0].dtype)
