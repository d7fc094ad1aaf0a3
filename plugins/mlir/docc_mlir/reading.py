"""From a file to one function as `syntax`, or to a list of all in it that is not supported."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from iree.compiler import ir
from iree.compiler.dialects import linalg

from docc.errors import CompileError, Location
from docc.ir import DType
from docc.limits import NESTING
from docc_mlir.attributes import Unsupported, constant_of, type_of, value_of
from docc_mlir.parsing import located, lowered, parse
from docc_mlir.syntax import Block, Function, Operation, Type, Value, refusal, together

_FUNCTIONS = ("func.func", "util.func")
_CALLS = ("func.call", "util.call")
_CONSTANTS = ("arith.constant", "util.unfoldable_constant", "flow.tensor.constant")
_LOADS = ("util.global.load", "ml_program.global_load", "ml_program.global_load_const")
_TERMINATORS = (".yield", ".return", "scf.condition")
#: All that the operations look at. They are asked for by name: the bindings abort on odd names.
_ATTRIBUTES = (
    *("cases", "dim", "dimension", "dimension_map", "inclusive", "indexing_maps", "map", "msg"),
    *("predicate", "reassociation", "roundingmode", "scale", "unsignedCmp", "static_output_shape"),
    *("static_low", "static_high", "static_offsets", "static_sizes", "static_strides"),
)


def read(path: Path, name: str | None, supported: Container[str]) -> Function:
    module = parse(path)
    name, function = _chosen(path, module, name)
    signature = str(function.attributes["function_type"])
    if (result := lowered(path, module)) is not module:
        function = _chosen(path, result, name)[1]
    reader = _Reader(str(path), supported)
    body = reader.function(function)
    if reader.errors:
        raise together(list(reader.errors.values()))
    before, _, after = signature.rpartition(" -> ")
    dtypes = _dtypes(before, body.arguments), _dtypes(after, body.yielded)
    return Function(name, str(path), located(function.location), body, *dtypes)


def _dtypes(signature: str, values: list[Value]) -> tuple[DType, ...]:
    """Lowering makes PyTorch's unsigned types signless, but callers still have unsigned arrays."""
    written = re.findall(r"!torch\.\w+(?:<\[[^]]*\],(\w+)>)?", signature)
    if len(written) != len(values):
        return tuple(value.type.dtype for value in values)
    return tuple(
        DType(f"uint{text[2:]}") if text.startswith("ui") else value.type.dtype
        for text, value in zip(written, values, strict=True)
    )


def _members(module: Any) -> Iterator[Any]:
    for each in module.regions[0].blocks[0].operations:
        if each.operation.name == "builtin.module":
            yield from _members(each.operation)
        else:
            yield each.operation


def _chosen(path: Path, module: Any, name: str | None) -> tuple[str, Any]:
    found = {
        value_of(each.attributes["sym_name"]): each
        for each in _members(module.operation)
        if each.name in _FUNCTIONS and len(each.regions[0].blocks)
    }
    public = [
        key
        for key, each in found.items()
        if value_of(each.attributes.get("sym_visibility")) in (None, "public")
    ]
    if name is None and len(public or found) == 1:
        (name,) = public or found
    if name is None or name not in found:
        cause = "name a function" if name is None and found else "there is no function"
        remedy = f"The choices are: {', '.join(found)}." if found else "The file defines none."
        raise CompileError(f"{path}: {cause}{f' `{name}`' if name else ''}", remedy=remedy)
    return name, found[name]


class _Reader:
    def __init__(self, file: str, supported: Container[str]) -> None:
        self.file, self.supported = file, supported
        #: One error for each cause, at its first place.
        self.errors: dict[str, CompileError] = {}
        self._values: dict[Any, Value] = {}
        self._types: dict[Any, Type] = {}
        self._constants: dict[Any, Any] = {}
        #: None for a function that is still being read.
        self._bodies: dict[Any, Block | None] = {}
        self._depth = 0

    def function(self, function: Any) -> Block:
        if function not in self._bodies:
            self._bodies[function] = None
            self._bodies[function] = self._region(function.regions[0], located(function.location))
        if (body := self._bodies[function]) is None:
            raise Unsupported(f"the function {function.attributes['sym_name']} calls itself")
        return body

    @contextmanager
    def _noting(self, location: Location | None) -> Iterator[None]:
        try:
            yield
        except Unsupported as cause:
            if str(cause) not in self.errors:
                self.errors[str(cause)] = refusal(self.file, location, str(cause))

    def _value(self, value: Any, block: Block, position: int, location: Location | None) -> Value:
        kind = value.type
        if kind not in self._types:
            self._types[kind] = Type(DType.BOOL)  # In case it is refused.
            with self._noting(location):
                self._types[kind] = type_of(kind)
        result = self._values[value] = Value(self._types[kind], block, position)
        return result

    def _region(self, region: Any, location: Location | None) -> Block:
        """Further blocks are read for their errors: no branch to them is supported."""
        if self._depth > NESTING.most:
            raise refusal(self.file, location, NESTING.exceeded("a call or region"))
        self._depth += 1
        blocks = []
        for source in region.blocks:
            blocks.append(block := Block())
            block.arguments = [self._value(a, block, -1, location) for a in source.arguments]
            for each in source.operations:
                block.operations.append(self._operation(each.operation, block))
        self._depth -= 1
        return blocks[0]

    def _operation(self, source: Any, block: Block) -> Operation:
        name, location, position = source.name, located(source.location), len(block.operations)
        operands = [self._values[each] for each in source.operands if each in self._values]
        result = Operation(name, location, block, position, {}, operands)
        result.results = [self._value(each, block, position, location) for each in source.results]
        if name.startswith("linalg.") and (maps := linalg.get_indexing_maps(source)) is not None:
            result.name, result.attributes = "linalg.generic", {"maps": value_of(maps)}
        with self._noting(location):
            if result.name not in self.supported and not name.endswith(_TERMINATORS):
                raise Unsupported(f"the operation `{name}` is not supported")
            self._details(source, result)
        if name not in _CALLS:
            result.bodies = [self._region(r, location) for r in source.regions if len(r.blocks)]
        _note_uses(result)
        return result

    def _details(self, source: Any, result: Operation) -> None:
        if result.name in _CALLS:
            callee = _symbol(source, source.attributes["callee"])
            if callee.name not in _FUNCTIONS or not len(callee.regions[0].blocks):
                raise Unsupported(f"the function {source.attributes['callee']} has no body")
            result.bodies = [self.function(callee)]
        elif result.name in (*_CONSTANTS, *_LOADS):
            kind = type_of(source.result.type)
            data = source.attributes["value"] if result.name in _CONSTANTS else _initial(source)
            if data not in self._constants:
                self._constants[data] = constant_of(data, kind)
            result.attributes["value"] = self._constants[data]
        elif result.name != "linalg.generic" and len(given := source.attributes):
            result.attributes = {key: value_of(given[key]) for key in _ATTRIBUTES if key in given}


def _symbol(user: Any, reference: Any) -> Any:
    table = user
    while table.name != "builtin.module":
        table = table.parent
    if not isinstance(reference, ir.FlatSymbolRefAttr):
        raise Unsupported(f"{reference} lies in another module, which is not supported")
    return ir.SymbolTable(table)[reference.value].operation


def _initial(load: Any) -> Any:
    """The value of a global. A function that stores to one is refused, so it never changes."""
    reference = load.attributes["global"]
    variable = _symbol(load, reference)
    value = variable.attributes.get("initial_value", variable.attributes.get("value"))
    if any(each.name == "util.initializer" for each in _members(variable.parent)):
        raise Unsupported("the globals of a module with a `util.initializer` are not supported")
    if value is None:
        raise Unsupported(f"the global {reference} has no value")
    return value


def _note_uses(operation: Operation) -> None:
    inner = [each for body in operation.bodies for each in body.operations]
    used = dict.fromkeys(value for each in inner for value in each.uses)
    operation.captured = [value for value in used if value.block not in operation.bodies]
    reads = operation.operands
    if operation.name in ("tensor.dim", "tensor.rank"):
        reads = reads[1:]
    elif operation.name == "linalg.generic":
        pairs = zip(reads, operation.bodies[0].arguments, strict=False)
        reads = [operand for operand, argument in pairs if argument.readers]
    operation.reads = {*reads, *(v for each in inner for v in each.reads & {*operation.captured})}
    for value in operation.reads:
        value.readers += value.block is operation.block
    for value in operation.uses:
        if value.block is operation.block:
            value.last_use = operation.position
