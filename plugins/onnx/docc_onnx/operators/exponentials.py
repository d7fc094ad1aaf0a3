"""Exp and Log. The logarithm of a sum of exponentials is one operation, with no rounded sum.

That is how exporters and ONNX's own function body spell a log-softmax, whose sum is so close to 1
for a likely class that the sum's rounding would leave nothing of the logarithm.
"""

from __future__ import annotations

from functools import partial
from weakref import WeakKeyDictionary

from docc.ir import op
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.activations import activate
from docc_sdk.model.normalization import log_sum_of_exponentials
from docc_sdk.tensor import Tensor, astype, rearrange

__all__ = ["note_sum"]

#: For a result of Exp its operand, and for a sum of one that operand and the axes.
_EXPONENTS: WeakKeyDictionary[Tensor, Tensor] = WeakKeyDictionary()
_SUMS: WeakKeyDictionary[Tensor, tuple[Tensor, list[int]]] = WeakKeyDictionary()


def note_sum(result: Tensor, terms: Tensor, axes: list[int]) -> None:
    if terms in _EXPONENTS and result is not terms:
        _SUMS[result] = _EXPONENTS[terms], axes


@operator("Exp")
def exponential(node: Node) -> Tensor:
    result = activate(node.b, partial(op, "exp"), node[0])
    _EXPONENTS[result] = node[0]
    return result


@operator("Log")
def logarithm(node: Node) -> Tensor:
    value = node[0]
    if value not in _SUMS:
        return activate(node.b, partial(op, "log"), value)
    exponents, axes = _SUMS[value]
    result = astype(log_sum_of_exponentials(node.b, exponents, axes), value.dtype)
    if result.ndim == value.ndim:
        return result
    return rearrange(result, [axis for axis in range(result.ndim) if axis not in axes])
