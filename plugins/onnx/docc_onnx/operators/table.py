"""The table of operators, and what an operator sees of its node."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from attrs import frozen
from onnx.defs import OpSchema

from docc.errors import CompileError
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.tensor import Tensor


class Unfit(CompileError):
    """A node fails whenever it is reached, with the shapes that it is given."""


@frozen
class Tensors:
    """An ONNX sequence, whose length is known when the model is compiled."""

    items: tuple[Tensor, ...]


#: None is an omitted input or output, or an optional value that is empty.
Value: TypeAlias = Tensor | Tensors | None


@frozen
class Node:
    """One use of an operator.

    `attributes` has the defaults of the node's opset filled in. Strings are str, tensors are
    ndarrays, and lists are lists. An error raised while it is translated gets the node's name.
    """

    b: ModelBuilder
    op_type: str
    #: The opset in which the operator last changed, at or before the model's.
    version: int
    inputs: Sequence[Value]
    attributes: Mapping[str, Any]
    #: For each output that the node lists, whether anything reads it.
    wanted: Sequence[bool]
    #: Translates the graph of an attribute, for these inputs, into the current body.
    subgraph: Callable[[Any, Sequence[Value]], list[Value]]

    def __getitem__(self, position: int) -> Tensor:
        value = self.optional(position)
        if value is None:
            raise CompileError(f"input {position} is missing")
        return value

    def optional(self, position: int) -> Tensor | None:
        value = self.inputs[position] if position < len(self.inputs) else None
        if isinstance(value, Tensors):
            raise CompileError(f"input {position} is a sequence, and must be a tensor")
        return value

    def wants(self, position: int) -> bool:
        return position < len(self.wanted) and self.wanted[position]


#: It gives one value, or a list or tuple with one for each output. Unwanted ones may be left out.
Operator: TypeAlias = Callable[[Node], Value | Sequence[Value]]
F = TypeVar("F", bound=Operator)

#: By domain ("" is ai.onnx) and name. An operator that is not here runs through its function body.
OPERATORS: dict[tuple[str, str], Operator] = {}
#: The schemas of those operators in the table that the onnx package does not know.
SCHEMAS: dict[tuple[str, str], OpSchema] = {}


def operator(*names: str, domain: str = "") -> Callable[[F], F]:
    def register(function: F) -> F:
        for name in names:
            # A module whose import was cut short enters its own again.
            assert OPERATORS.get((domain, name), function).__module__ == function.__module__, name
            OPERATORS[domain, name] = function
        return function

    return register
