"""Activation functions, each as one expression."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from docc.ir import DType, Scalar, op
from docc_onnx.operators.checks import chosen, shaped
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.activations import activate, gelu, gelu_tanh, relu, sigmoid, softplus
from docc_sdk.tensor import Tensor, astype, broadcast

_GELUS: dict[object, Callable[[Scalar], Scalar]] = {"none": gelu, "tanh": gelu_tanh}


def _below_zero(x: Scalar, value: Scalar) -> Scalar:
    return op("select", op("lt", x, 0), value, x)


def _hard_sigmoid(x: Scalar, alpha: float = 1 / 6, beta: float = 0.5) -> Scalar:
    line = relu(alpha * x + beta)
    return op("select", op("gt", line, 1), 1, line)


def _swish(x: Scalar, alpha: float) -> Scalar:
    return x * sigmoid(x if alpha == 1 else alpha * x)


#: They take the node's attributes by name.
_FUNCTIONS: dict[str, Callable[..., Scalar]] = {
    "Relu": relu,
    "Sigmoid": sigmoid,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + op("abs", x)),
    "Swish": _swish,
    "Mish": lambda x: x * op("tanh", softplus(x)),
    "HardSigmoid": _hard_sigmoid,
    "HardSwish": lambda x: x * _hard_sigmoid(x),
    "LeakyRelu": lambda x, alpha: _below_zero(x, alpha * x),
    "Elu": lambda x, alpha: _below_zero(x, alpha * op("expm1", x)),
    "Celu": lambda x, alpha: _below_zero(x, alpha * op("expm1", x / alpha)),
    "Selu": lambda x, alpha, gamma: gamma * _below_zero(x, alpha * op("expm1", x)),
    "ThresholdedRelu": lambda x, alpha: op("select", op("gt", x, alpha), x, 0),
}


@operator(*_FUNCTIONS)
def activation(node: Node) -> Tensor:
    return activate(node.b, partial(_FUNCTIONS[node.op_type], **node.attributes), node[0])


@operator("Gelu")
def gaussian(node: Node) -> Tensor:
    return activate(node.b, chosen(node, "approximate", _GELUS), node[0])


@operator("GeGLU", "SwiGLU")
def gated(node: Node) -> Tensor:
    shaped(node, node[1], "B", *node[0].shape)
    if node.op_type == "GeGLU":
        gate = chosen(node, "approximate", _GELUS)
    else:
        gate = partial(_swish, alpha=node.attributes["alpha"])
    return activate(node.b, lambda x, y: gate(x) * y, node[0], node[1])


@operator("PRelu")
def parametric(node: Node) -> Tensor:
    slope = broadcast(node.b, node[1], node[0].shape)
    return activate(node.b, lambda x, s: _below_zero(x, s * x), node[0], slope)


@operator("Shrink")
def shrink(node: Node) -> Tensor:
    bias, limit = node.attributes["bias"], node.attributes["lambd"]

    def shrunk(x: Scalar) -> Scalar:
        above = op("select", op("gt", x, limit), x - bias, 0)
        return op("select", op("lt", x, -limit), x + bias, above)

    value = node[0] if node[0].dtype.is_float else astype(node[0], DType.FLOAT64)
    return astype(activate(node.b, shrunk, value), node[0].dtype)
