"""What a node means in its opset: an operator of the table or a function, with its signature."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from onnx import AttributeProto, FunctionProto, ModelProto, NodeProto, TypeProto, defs, helper

from docc.errors import CompileError
from docc_onnx.graphs import label, schedule, subgraphs
from docc_onnx.interface import tensor_type
from docc_onnx.operators import OPERATORS, SCHEMAS
from docc_onnx.operators.table import Operator, Tensors, Value
from docc_onnx.reading import element_type
from docc_sdk.tensor import Tensor

__all__ = ["Definition", "Definitions", "Opsets", "opsets_of"]

#: The version of each domain.
Opsets: TypeAlias = Mapping[str, int]

OLDEST_OPSET = 7
_DEEPEST_CALL = 64
_NAMED_NODES = 4


def opsets_of(owner: ModelProto | FunctionProto) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in owner.opset_import}


class Definition(NamedTuple):
    schema: defs.OpSchema | None
    operator: Operator | None = None
    #: Without this or an operator, the schema makes a body for each node.
    function: FunctionProto | None = None
    opset: int = 0

    def attributes(self, given: Iterable[AttributeProto]) -> dict[str, AttributeProto]:
        """A node's attributes, checked, and with the defaults."""
        found = {each.name: each for each in given}
        if self.schema is None:
            assert self.function is not None
            return {each.name: each for each in self.function.attribute_proto} | found
        declared: Mapping[str, Any] = self.schema.attributes
        for name, each in found.items():
            if name not in declared and not name.startswith("_"):
                raise CompileError(f"it has no attribute {name!r} in opset {self.opset}")
            if name in declared and each.type != int(declared[name].type):
                raise CompileError(f"its attribute {name!r} must be {declared[name].type.name}")
        for name, wanted in declared.items():
            if name not in found and wanted.required:
                raise CompileError(f"its attribute {name!r} is missing")
            if name not in found and wanted.default_value.type:
                found[name] = wanted.default_value
        return {name: each for name, each in found.items() if name in declared}

    def check(self, node: NodeProto, inputs: Sequence[Value]) -> None:
        """Refuse the wrong number of inputs or outputs, and inputs of the wrong type."""
        if (schema := self.schema) is None:
            return
        if not schema.min_input <= len(inputs) <= schema.max_input:
            raise CompileError(f"it cannot have {len(inputs)} inputs in opset {self.opset}")
        if len(node.output) > schema.max_output:
            raise CompileError(f"it cannot have {len(node.output)} outputs in opset {self.opset}")
        formals, bound = schema.inputs, dict[str, Tensor]()
        allowed = {each.type_param_str: each.allowed_type_strs for each in schema.type_constraints}
        for position, value in enumerate(inputs):
            formal = formals[min(position, len(formals) - 1)]
            if not isinstance(value, Tensor):
                continue
            types = allowed.get(formal.type_str, [formal.type_str])
            if tensor_type(value.dtype.value) not in types:
                raise CompileError(
                    f"its input {formal.name} cannot be a tensor of {value.dtype.value} in opset "
                    f"{self.opset}"
                )
            first = bound.setdefault(formal.type_str, value) if formal.is_homogeneous else value
            if first.dtype is not value.dtype:
                kinds = f"{first.dtype.value} and {value.dtype.value}"
                raise CompileError(f"its inputs must have one type, but are {kinds}")

    def body(self, node: NodeProto, inputs: Sequence[Value]) -> FunctionProto:
        """The function for a node, whose attributes refer to no others."""
        if self.function is not None:
            return self.function
        assert self.schema is not None
        version = _nearest(self.schema.context_dependent_function_opset_versions, self.opset)  # type: ignore[attr-defined]
        types = [_type_of(value).SerializeToString() for value in inputs]
        try:
            data = self.schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
                version, node.SerializeToString(), types
            )
        except (ValueError, RuntimeError, IndexError) as error:
            raise CompileError(f"its function body cannot be made: {error}") from None
        function: FunctionProto = FunctionProto.FromString(data)
        if not function.output:
            raise CompileError("it is not supported with these attributes and types")
        return function


class Definitions:
    """The operators that one model can use."""

    def __init__(self, model: ModelProto) -> None:
        self._model = model
        self._functions = {(_domain(f.domain), f.name, f.overload): f for f in model.functions}

    def find(self, node: NodeProto, opsets: Opsets) -> Definition | None:
        domain = _domain(node.domain)
        standard = _standard(domain, node.op_type, opsets[domain]) if domain in opsets else None
        function = self._functions.get((domain, node.op_type, node.overload))
        return standard or (Definition(None, None, function) if function else None)

    def check(self, name: str) -> None:
        """Refuse a model with unsupported operators, and list them all."""
        opsets, graph = opsets_of(self._model), self._model.graph
        if opsets.get("", 0) > (newest := defs.onnx_opset_version()):
            raise CompileError(f"opset {opsets['']} is not supported: the newest is {newest}")
        missing: dict[str, list[str]] = {}
        nodes = schedule(graph, [each.name for each in graph.output]).nodes
        for kind, place in self._unsupported(nodes, opsets, (), set()):
            missing.setdefault(kind, []).append(place)
        problems = []
        for kind, places in missing.items():
            more = f" and {len(places) - _NAMED_NODES} more" * (len(places) > _NAMED_NODES)
            shown = ", ".join(places[:_NAMED_NODES])
            problems.append(f"the operator {kind} is not supported: {shown}{more}")
        if problems:
            others = [CompileError(f"{name}: {each}") for each in problems[1:]]
            raise CompileError(problems[0], others=others)

    def _unsupported(
        self,
        nodes: Sequence[tuple[int, NodeProto]],
        opsets: Opsets,
        callers: tuple[FunctionProto, ...],
        seen: set[int],
    ) -> Iterator[tuple[str, str]]:
        for _, node in nodes:
            found, domain = self.find(node, opsets), _domain(node.domain)
            if found is None:
                version = f"opset {opsets[domain]}" if domain in opsets else "no opset imported"
                yield f"{domain}{'.' * bool(domain)}{node.op_type} ({version})", label(node)
            parts = [(g, [o.name for o in g.output], opsets, callers) for g in subgraphs(node)]
            if found and (function := found.function):
                if any(function is each for each in callers) or len(callers) > _DEEPEST_CALL:
                    raise CompileError(f"the function {function.name!r} is recursive or too deep")
                if id(function) not in seen:
                    seen.add(id(function))
                    own = {**opsets, **opsets_of(function)}
                    parts.append((function, list(function.output), own, (*callers, function)))
            for graph, outputs, inner, path in parts:
                within = self._unsupported(schedule(graph, outputs).nodes, inner, path, seen)
                yield from ((kind, f"{place} in {label(node)}") for kind, place in within)


@cache
def _standard(domain: str, name: str, opset: int) -> Definition | None:
    try:
        schema = SCHEMAS.get((domain, name)) or defs.get_schema(name, opset, domain)
    except (defs.SchemaError, TypeError):
        return None
    if not domain and opset < OLDEST_OPSET:
        if defs.get_schema(name, OLDEST_OPSET).since_version != schema.since_version:
            return None
    if operator := OPERATORS.get((domain, name)):
        return Definition(schema, operator, None, opset)
    if schema.has_context_dependent_function:  # type: ignore[attr-defined]
        return Definition(schema, None, None, opset)
    if versions := schema.function_opset_versions:  # type: ignore[attr-defined]
        data = schema.get_function_with_opset_version(_nearest(versions, opset))  # type: ignore[attr-defined]
        return Definition(schema, None, FunctionProto.FromString(data), opset)
    return None


def _nearest(versions: Sequence[int], opset: int) -> int:
    return max((each for each in versions if each <= opset), default=min(versions))


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _type_of(value: Value) -> TypeProto:
    if isinstance(value, Tensors):
        return helper.make_sequence_type_proto(_type_of(value.items[0] if value.items else None))
    if value is None:
        return TypeProto()
    shape = [extent.constant if extent.is_constant else None for extent in value.shape]
    return helper.make_tensor_type_proto(element_type(value.dtype), shape)
