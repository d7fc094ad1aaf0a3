"""The optimizers of ai.onnx.preview.training. Each updates several tensors and their states."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from docc.errors import CompileError
from docc.ir import DType, Scalar, cast, const, op
from docc_onnx.operators.checks import chosen, only
from docc_onnx.operators.table import Node, operator
from docc_sdk.tensor import Tensor, astype, elementwise

_DOMAIN = "ai.onnx.preview.training"


@operator("Momentum", domain=_DOMAIN)
def momentum(node: Node) -> list[Tensor]:
    alpha, beta = node.attributes["alpha"], node.attributes["beta"]
    looks_ahead = chosen(node, "mode", {"standard": False, "nesterov": True})
    rate, time = _schedule(node)

    def update(x: Scalar, gradient: Scalar, velocity: Scalar) -> list[Scalar]:
        factor = op("select", op("gt", time, 0), const(beta, x.dtype), 1)
        velocity = alpha * velocity + factor * gradient
        step = gradient + alpha * velocity if looks_ahead else velocity
        return [x - cast(rate, x.dtype) * step, velocity]

    return _updated(node, update, 1)


@operator("Adagrad", domain=_DOMAIN)
def adagrad(node: Node) -> list[Tensor]:
    rate, time = _schedule(node)
    rate = node.b.hold(rate / (1 + time * node.attributes["decay_factor"]), "rate")

    def update(x: Scalar, gradient: Scalar, squares: Scalar) -> list[Scalar]:
        squares = squares + gradient * gradient
        step = gradient / (op("sqrt", squares) + node.attributes["epsilon"])
        return [x - cast(rate, x.dtype) * step, squares]

    return _updated(node, update, 1)


@operator("Adam", domain=_DOMAIN)
def adam(node: Node) -> list[Tensor]:
    attributes = node.attributes
    alpha, beta = attributes["alpha"], attributes["beta"]
    rate, time = _schedule(node)
    correction = op("sqrt", 1 - op("pow", beta, time)) / (1 - op("pow", alpha, time))
    rate = node.b.hold(op("select", op("gt", time, 0), rate * correction, rate), "rate")

    def update(x: Scalar, gradient: Scalar, mean: Scalar, squares: Scalar) -> list[Scalar]:
        mean = alpha * mean + (1 - alpha) * gradient
        squares = beta * squares + (1 - beta) * gradient * gradient
        step = cast(rate, x.dtype) * mean / (op("sqrt", squares) + attributes["epsilon"])
        return [(x - step) * (1 - attributes["norm_coefficient_post"]), mean, squares]

    return _updated(node, update, 2)


def _schedule(node: Node) -> tuple[Scalar, Scalar]:
    """The learning rate and the number of updates so far."""
    rate, time = (cast(only(node, node[k], name), DType.FLOAT64) for k, name in enumerate("RT"))
    return node.b.hold(rate, "rate"), node.b.hold(time, "time")


def _updated(node: Node, update: Callable[..., Sequence[Scalar]], states: int) -> list[Tensor]:
    """The inputs are all the tensors, then all their gradients, and then each kind of state."""
    count, rest = divmod(len(node.inputs) - 2, states + 2)
    if rest:
        raise CompileError(f"it needs {states + 2} inputs for each tensor that it updates")

    def result(part: int, number: int) -> Tensor:
        def element(x: Scalar, gradient: Scalar, *others: Scalar) -> Scalar:
            return update(x, node.attributes["norm_coefficient"] * x + gradient, *others)[part]

        dtype = node[2 + number].dtype
        operands = (astype(node[2 + number + k * count], dtype) for k in range(states + 2))
        return elementwise(node.b, element, dtype, *operands)

    return [result(part, number) for part in range(states + 1) for number in range(count)]
