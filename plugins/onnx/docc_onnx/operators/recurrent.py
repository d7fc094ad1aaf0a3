"""RNN, GRU and LSTM. The inputs of all steps go through one product, ahead of the loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeAlias

from attrs import frozen

from docc.errors import CompileError
from docc.ir import DType, Scalar, const, op, symbolic
from docc.symbolic import TRUE, ZERO, Expr, expr
from docc_onnx.operators.checks import chosen, in_range, shaped
from docc_onnx.operators.table import Node, operator
from docc_sdk.model.activations import relu, sigmoid, softplus
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.model.precision import widened
from docc_sdk.model.products import contract
from docc_sdk.tensor import Tensor, astype, elementwise, narrow, pick, rearrange, splat
from docc_sdk.tensor.values import Index

_Function: TypeAlias = Callable[[Scalar], Scalar]
#: The new states at an index [sample, unit].
_Update: TypeAlias = Callable[[Index], list[Scalar]]

#: Each takes x, and then as many of alpha and beta as it has defaults for.
_ACTIVATIONS: dict[str, tuple[Callable[..., Scalar], tuple[float, ...]]] = {
    "relu": (relu, ()),
    "tanh": (partial(op, "tanh"), ()),
    "sigmoid": (sigmoid, ()),
    "softplus": (softplus, ()),
    "softsign": (lambda x: x / (1 + op("abs", x)), ()),
    "affine": (lambda x, a, c: a * x + c, (1, 0)),
    "scaledtanh": (lambda x, a, c: a * op("tanh", c * x), (1, 1)),
    "hardsigmoid": (lambda x, a, c: op("min", op("max", a * x + c, 0), 1), (0.2, 0.5)),
    "leakyrelu": (lambda x, a: op("select", op("lt", x, 0), a * x, x), (0.01,)),
    "thresholdedrelu": (lambda x, a: op("select", op("gt", x, a), x, 0), (1,)),
    "elu": (lambda x, a: op("select", op("lt", x, 0), a * op("expm1", x), x), (1,)),
}


@frozen
class _Cell:
    """One direction of a layer. Its tensors hold the gates side by side."""

    node: Node
    size: Expr
    functions: Sequence[_Function]
    weights: Tensor
    bias: Tensor
    peepholes: Tensor | None

    def recurrence(self, state: Tensor, first: int, count: int) -> Callable[..., Scalar]:
        """The product of a state with the weights of some gates, by gate and index."""
        weights = narrow(self.weights, 0, first * self.size, count * self.size)
        sums = contract(self.node.b, state, "nk", weights, "gk", "ng")

        def at(gate: int, index: Index) -> Scalar:
            column = gate * self.size + index[1]
            return sums.at(index[0], column - first * self.size) + self.bias.at(column)

        return at

    def gate(self, function: int, value: Scalar) -> Scalar:
        b = self.node.b
        if (limit := self.node.attributes.get("clip")) is not None:
            value = op("min", op("max", value, -limit), limit)
        return b.hold(self.functions[function](b.hold(value, "sum")), "gate")


def _rnn(cell: _Cell, given: Callable[..., Scalar], hidden: Tensor) -> _Update:
    carried = cell.recurrence(hidden, 0, 1)
    return lambda index: [cell.gate(0, given(0, index) + carried(0, index))]


def _gru(cell: _Cell, given: Callable[..., Scalar], hidden: Tensor) -> _Update:
    resets_late = cell.node.attributes.get("linear_before_reset")
    carried = candidate = cell.recurrence(hidden, 0, 3 if resets_late else 2)

    def gate(number: int, index: Index) -> Scalar:
        return cell.gate(0, given(number, index) + carried(number, index))

    if not resets_late:
        reset = Tensor(hidden.shape, hidden.dtype, lambda i: gate(1, i) * hidden.element(i))
        candidate = cell.recurrence(cell.node.b.copy(reset, "reset"), 2, 1)

    def update(index: Index) -> list[Scalar]:
        keep, rest = gate(0, index), candidate(2, index)
        new = cell.gate(1, given(2, index) + (gate(1, index) * rest if resets_late else rest))
        return [(1 - keep) * new + keep * hidden.element(index)]

    return update


def _lstm(cell: _Cell, given: Callable[..., Scalar], hidden: Tensor, memory: Tensor) -> _Update:
    b, carried = cell.node.b, cell.recurrence(hidden, 0, 4)

    def update(index: Index) -> list[Scalar]:
        def gate(number: int, seen: Scalar) -> Scalar:
            total = given(number, index) + carried(number, index)
            if cell.peepholes:
                total += cell.peepholes.at(number * cell.size + index[1]) * seen
            return cell.gate(0, total)

        old = memory.element(index)
        admit = gate(0, old)
        keep = 1 - admit if cell.node.attributes["input_forget"] else gate(2, old)
        new = b.hold(keep * old + admit * cell.gate(1, given(3, index) + carried(3, index)), "cell")
        return [gate(1, new) * cell.functions[2](new), new]

    return update


#: A step, the numbers of gates and of states, and the default activations.
_KINDS: dict[str, tuple[Callable[..., _Update], int, int, list[str]]] = {
    "RNN": (_rnn, 1, 1, ["Tanh"]),
    "GRU": (_gru, 3, 1, ["Sigmoid", "Tanh"]),
    "LSTM": (_lstm, 4, 2, ["Sigmoid", "Tanh", "Tanh"]),
}


@operator(*_KINDS)
def recurrent(node: Node) -> list[Tensor]:
    b, (step, gates, state_count, defaults) = node.b, _KINDS[node.op_type]
    directions = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
    reversals = chosen(node, "direction", directions)
    swap = chosen(node, "layout", {0: [0, 1, 2], 1: [1, 0, 2]}, 0)
    source = b.stored(widened(rearrange(shaped(node, node[0], "X", None, None, None), swap)))
    (steps, batch, width), count = source.shape, len(reversals)
    size = shaped(node, node[2], "R", count, None, node.attributes.get("hidden_size")).shape[2]
    zero = const(0, source.dtype)

    def parameter(position: int, what: str, *shape: Expr) -> Tensor:
        if not node.optional(position):
            return splat(zero, (expr(count), *shape))
        value = node[position]
        value = rearrange(value, swap) if what.startswith("initial") and value.ndim == 3 else value
        return b.stored(b.settle(widened(shaped(node, value, what, count, *shape))))

    forward, backward = (
        parameter(1, "W", gates * size, width),
        parameter(2, "R", gates * size, size),
    )
    bias = parameter(3, "B", 2 * gates * size)
    peepholes = node.optional(7) and parameter(7, "P", 3 * size)
    lengths = node.optional(4) and _lengths(node, steps, batch)
    initial = (parameter(5 + k, f"initial_{'hc'[k]}", batch, size) for k in range(state_count))
    states = [b.copy(each, "state", range(3)) for each in initial]
    history = b.allocate((steps, count, batch, size), source.dtype, "history")
    functions = list(_functions(node, defaults * count))
    for number, is_reversed in enumerate(reversals):
        own_bias = pick(bias, 0, expr(number))
        sums = contract(b, source, "tnk", pick(forward, 0, expr(number)), "gk", "tng")
        first_half = narrow(own_bias, 0, ZERO, gates * size)
        sums = elementwise(b, Scalar.__add__, sums.dtype, sums, first_half)
        cell = _Cell(
            node,
            size,
            functions[number * len(defaults) :],
            pick(backward, 0, expr(number)),
            narrow(own_bias, 0, gates * size, gates * size),
            peepholes and pick(peepholes, 0, expr(number)),
        )
        own = [pick(each, 0, expr(number)) for each in states]
        with b.loop("step", 0, steps) as turn:
            time = steps - 1 - turn if is_reversed else turn
            update = step(cell, partial(_given, pick(sums, 0, time), size), *own)
            _advance(b, update, own, pick(pick(history, 1, expr(number)), 0, time), lengths, time)
    if lengths:
        states = [_unless_empty(b, each, lengths) for each in states]
    results = [rearrange(history, [2, 0, 1, 3]) if swap[0] else history]
    results += (rearrange(each, swap) for each in states)
    return [astype(each, node[0].dtype) for each in results]


def _given(sums: Tensor, size: Expr, gate: int, index: Index) -> Scalar:
    return sums.at(index[0], gate * size + index[1])


def _advance(
    b: ModelBuilder,
    update: _Update,
    states: Sequence[Tensor],
    output: Tensor,
    lengths: Tensor | None,
    time: Expr,
) -> None:
    """A sample that has ended keeps its states, and gives zeros."""
    with b.nest(output.shape) as index:
        is_live = op("lt", symbolic(time), lengths.at(index[0])) if lengths else symbolic(TRUE)
        values = [b.hold(each, "next") for each in update(index)]
        b.assign(output.memlet(*index), op("select", is_live, values[0], const(0, output.dtype)))
        for state, value in zip(states, values, strict=True):
            b.assign(state.memlet(*index), op("select", is_live, value, state.element(index)))


def _unless_empty(b: ModelBuilder, state: Tensor, lengths: Tensor) -> Tensor:
    column = rearrange(lengths, [0, None])
    return elementwise(
        b, lambda x, n: op("select", op("gt", n, 0), x, 0), state.dtype, state, column
    )


def _lengths(node: Node, steps: Expr, batch: Expr) -> Tensor:
    lengths = shaped(node, node[4], "sequence_lens", batch)

    def element(index: Index) -> Scalar:
        return symbolic(in_range(node, lengths.element(index), steps + 1, "a sequence's length"))

    return node.b.copy(Tensor((batch,), DType.INT64, element), "lengths")


def _functions(node: Node, defaults: list[str]) -> Iterator[_Function]:
    names = node.attributes.get("activations") or defaults
    # RNN's own default lists two, whatever the direction.
    if len(names) != len(defaults) and not (node.op_type == "RNN" and len(names) == 2):
        raise CompileError(f"it needs {len(defaults)} activations, but has {len(names)}")
    lists = [iter(node.attributes.get(f"activation_{name}", ())) for name in ("alpha", "beta")]
    for name in names:
        if name.lower() not in _ACTIVATIONS:
            raise CompileError(f"the activation {name!r} is not supported")
        function, usual = _ACTIVATIONS[name.lower()]
        yield _bound(function, [next(*pair) for pair in zip(lists, usual, strict=False)])


def _bound(function: Callable[..., Scalar], parameters: list[float]) -> _Function:
    return lambda x: function(x, *parameters)
