"""Translating the nodes of graphs and functions into the model layer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from attrs import define, evolve, field
from onnx import (
    AttributeProto,
    FunctionProto,
    GraphProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    helper,
)

from docc.errors import CompileError
from docc_onnx.graphs import label, schedule
from docc_onnx.operators.table import Node, Tensors, Unfit, Value
from docc_onnx.reading import Model, about
from docc_onnx.schemas import Definition, Definitions, Opsets, opsets_of
from docc_sdk.model.builder import ModelBuilder
from docc_sdk.tensor import Raises, Tensor

__all__ = ["Translator"]


@define(eq=False)
class _Frame:
    """The names of one graph or one call of a function."""

    opsets: Opsets
    #: The attributes of the call, which the nodes of a function may refer to.
    attributes: Mapping[str, AttributeProto] = field(factory=dict)
    outer: _Frame | None = None
    values: dict[str, Value] = field(factory=dict)
    #: Each is read when it is first used.
    initializers: dict[str, Callable[[], Tensor]] = field(factory=dict)

    def __getitem__(self, name: str) -> Value:
        if name not in self.values and name in self.initializers:
            self.values[name] = self.initializers[name]()
        if name in self.values:
            return self.values[name]
        if self.outer is None:
            raise CompileError(f"nothing defines {name!r}")
        return self.outer[name]


class Translator:
    """The line of each node that it builds is the number of an ONNX node in the main graph."""

    def __init__(self, b: ModelBuilder, model: Model, definitions: Definitions) -> None:
        self._b, self._model, self._definitions = b, model, definitions

    def main(self, inputs: Mapping[str, Value]) -> list[Value]:
        frame = _Frame(opsets_of(self._model.proto), values=dict(inputs))
        return self._graph(self._model.proto.graph, frame, is_main=True)

    def _subgraph(self, outer: _Frame, graph: GraphProto, inputs: Sequence[Value]) -> list[Value]:
        defaults = {each.name for each in graph.initializer}
        names = [each.name for each in graph.input]
        if len(names) != len(inputs):
            names = [name for name in names if name not in defaults]
        if len(names) != len(inputs):
            raise CompileError(f"its graph takes {len(names)} inputs, but is given {len(inputs)}")
        values = dict(zip(names, inputs, strict=True))
        return self._graph(graph, evolve(outer, outer=outer, values=values, initializers={}))

    def _graph(self, graph: GraphProto, frame: _Frame, *, is_main: bool = False) -> list[Value]:
        def constant(name: str, tensor: TensorProto | SparseTensorProto) -> Tensor:
            return self._b.constant(self._model.array(tensor, is_main=is_main), name)

        for dense in graph.initializer:
            frame.initializers[dense.name] = partial(constant, dense.name, dense)
        for sparse in graph.sparse_initializer:
            frame.initializers[sparse.values.name] = partial(constant, sparse.values.name, sparse)
        return self._nodes(graph, [each.name for each in graph.output], frame, is_main=is_main)

    def _nodes(
        self,
        graph: GraphProto | FunctionProto,
        outputs: Sequence[str],
        frame: _Frame,
        *,
        is_main: bool = False,
    ) -> list[Value]:
        b = self._b
        nodes, uses = schedule(graph, outputs)
        for position, node in nodes:
            if is_main and b.location:
                b.location = b.location._replace(line=position + 1)
            with about(label(node)):
                wanted = [bool(name) and name in uses for name in node.output]
                try:
                    results = self._node(node, wanted, frame)
                    for number, name in enumerate(node.output):
                        if wanted[number] and number >= len(results):
                            raise CompileError(f"its output {number} is not supported")
                        if wanted[number]:
                            frame.values[name] = self._settled(results[number], uses[name])
                except Raises as error:
                    raise Unfit(error.text) from None
                except RecursionError:
                    raise CompileError("it ends a chain of views that is too long") from None
        return [frame[name] if name else None for name in outputs]

    def _node(self, node: NodeProto, wanted: list[bool], frame: _Frame) -> Sequence[Value]:
        definition = self._definitions.find(node, frame.opsets)
        if definition is None:
            raise CompileError("the operator is not supported")
        inputs = [frame[name] if name else None for name in node.input]
        definition.check(node, inputs)
        attributes = definition.attributes(_resolved(node, frame.attributes))
        if definition.operator is None:
            return self._call(definition, node, inputs, attributes, wanted, frame.opsets)
        assert definition.schema is not None
        plain = {name: self._plain(helper.get_attribute_value(a)) for name, a in attributes.items()}
        version, subgraph = definition.schema.since_version, partial(self._subgraph, frame)
        result = definition.operator(
            Node(self._b, node.op_type, version, inputs, plain, wanted, subgraph)
        )
        return result if isinstance(result, Sequence) else [result]

    def _call(
        self,
        definition: Definition,
        node: NodeProto,
        inputs: list[Value],
        attributes: Mapping[str, AttributeProto],
        wanted: list[bool],
        opsets: Opsets,
    ) -> list[Value]:
        names = [name * (value is not None) for name, value in zip(node.input, inputs, strict=True)]
        call = NodeProto(
            op_type=node.op_type, input=names, output=node.output, attribute=attributes.values()
        )
        function = definition.body(call, inputs)
        if len(inputs) > len(function.input):
            raise CompileError(f"its function takes {len(function.input)} inputs")
        values = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
        frame = _Frame({**opsets, **opsets_of(function)}, attributes, values=values)
        outputs = [name * is_read for name, is_read in zip(function.output, wanted, strict=False)]
        return self._nodes(function, outputs, frame)

    def _settled(self, value: Value, uses: int) -> Value:
        if isinstance(value, Tensors):
            return evolve(value, items=tuple(self._b.settle(each, uses) for each in value.items))
        return None if value is None else self._b.settle(value, uses)

    def _plain(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._plain(each) for each in value]
        if isinstance(value, TensorProto | SparseTensorProto):
            return self._model.array(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value


def _resolved(node: NodeProto, outer: Mapping[str, AttributeProto]) -> list[AttributeProto]:
    """The attributes of a node, with those of the call in place of references."""
    found = []
    for attribute in node.attribute:
        if not attribute.ref_attr_name:
            found.append(attribute)
        elif attribute.ref_attr_name in outer:
            found.append(copy := AttributeProto())
            copy.CopyFrom(outer[attribute.ref_attr_name])
            copy.name = attribute.name
    return found
