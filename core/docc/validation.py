"""The rules that every SDFG keeps. Checking them takes one walk and no solver."""

from __future__ import annotations

import ast
import keyword
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NoReturn

from docc import limits
from docc.analysis.effects import combined
from docc.errors import InvalidSDFGError
from docc.ir import (
    SDFG,
    Allocate,
    ArrayResult,
    Bind,
    Block,
    Body,
    Break,
    Call,
    Const,
    Container,
    Continue,
    Define,
    DType,
    For,
    Guard,
    If,
    Library,
    Map,
    Memlet,
    Node,
    Op,
    Return,
    Scalar,
    Symbolic,
    View,
    While,
)
from docc.ir.nodes import GUARD_ERRORS
from docc.ir.operators import OPERATORS, REDUCTIONS, result_type
from docc.ir.sdfg import dense_strides, may_overlap
from docc.symbolic import Cond, Expr

__all__ = ["validate"]

_CONSTANT_TYPES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}
_KINDS = {"scalar": "a scalar", "array": "an array", "handle": "a handle"}


@limits.deep_stack("the SDFG")
def validate(sdfg: SDFG) -> None:
    """Raise InvalidSDFGError unless the SDFG is well formed, or LimitError if it is too large."""
    checker = _Checker(sdfg)
    checker.signature()
    checker.constants()
    checker.body(sdfg.body)
    for function in sdfg.functions:
        checker.function(function)


class _Checker:
    def __init__(self, sdfg: SDFG) -> None:
        self.sdfg = sdfg
        self.location = sdfg.location
        self.arguments = frozenset(sdfg.arguments)
        self.functions = {function.name: function for function in sdfg.functions}
        self.declared: set[str] = set()
        self.symbols: set[str] = set()
        self.containers: dict[str, Container] = {}
        #: The names in scope, in the order of their declarations.
        self.scope: list[str] = []
        self.loops: list[For | While] = []
        self.nesting = self.size = 0

    def fail(self, cause: str) -> NoReturn:
        raise InvalidSDFGError(f"invalid SDFG {self.sdfg.name!r}: {cause}", self.location)

    def signature(self) -> None:
        sdfg = self.sdfg
        if not sdfg.name.isidentifier():
            self.fail("its name is not an identifier")
        for name, container in sdfg.containers.items():
            self.description(name, container)
        for name in sdfg.symbols:
            self.declare_symbol(name)
        given: set[str | None] = set()
        for name in sdfg.arguments:
            if name in sdfg.containers:
                container = self.declare_container(name)
                if container.kind == "handle":
                    self.fail(f"the argument `{name}` is a handle")
                given.update(value.name for value in container.shape + container.strides)
            elif name not in self.symbols:
                self.fail(f"the argument `{name}` is neither a container nor an entry symbol")
        if len(self.arguments) != len(sdfg.arguments):
            twice = Counter(sdfg.arguments).most_common(1)[0][0]
            self.fail(f"`{twice}` is declared twice")
        for name in sdfg.symbols:
            if name not in self.arguments and name not in given:
                self.fail(
                    f"the entry symbol `{name}` has no value: it is not an argument, "
                    "nor by itself an extent or a stride of one"
                )
        for assumption in sdfg.assumptions:
            self.condition(assumption, "an assumption")

    def constants(self) -> None:
        sdfg = self.sdfg
        if sdfg.constants.keys() != set(sdfg.arguments[len(sdfg.parameters) :]):
            self.fail("its constants are not its last arguments")
        for name in sdfg.constants:
            array = self.container(name, "a constant", "array")
            is_fixed = all(extent.is_constant and extent.constant >= 0 for extent in array.shape)
            if not (array.readonly and is_fixed and array.strides == dense_strides(array.shape)):
                self.fail(f"the constant `{name}` is not read-only, of fixed size and in C order")

    def function(self, function: SDFG) -> None:
        if self.functions[function.name] is not function:
            self.fail(f"it has two functions `{function.name}`")
        if function.constants or function.functions or Return in combined(function.body).kinds:
            self.fail(f"the function `{function.name}` has constants, functions or a return")
        validate(function)

    def call(self, node: Call) -> None:
        self.outside_maps(f"a call of `{node.function}`")
        function = self.functions.get(node.function)
        if function is None:
            self.fail(f"there is no function `{node.function}`")
        self.integers(node.integers, f"a call of `{node.function}`")
        given = [self.container(name, "an operand of a call", "array") for name in node.arrays]
        taken = [function.containers.get(name) for name in function.arguments[: len(given)]]
        fits = [each and (each.kind, each.dtype) for each in taken] == [
            (each.kind, each.dtype) for each in given
        ]
        rest = function.arguments[len(given) :]
        if not fits or rest != function.symbols or len(rest) != len(node.integers):
            self.fail(f"a call does not fit the arguments of `{node.function}`")
        if not set(node.written) <= set(node.arrays) - self.sdfg.constants.keys():
            self.fail(f"a call of `{node.function}` writes a constant, or what it does not take")

    def description(self, name: str, container: Container) -> None:
        if container.name != name:
            self.fail(f"the container `{container.name}` is listed under the name `{name}`")
        if container.kind not in _KINDS:
            self.fail(f"`{name}` has the unknown kind {container.kind!r}")
        rank, strides = len(container.shape), len(container.strides)
        limits.RANK.check(rank, f"`{name}`", self.location)
        if container.kind != "array" and (rank or strides):
            self.fail(f"`{name}` is {_KINDS[container.kind]}, but has a shape or strides")
        if rank != strides:
            self.fail(f"`{name}` has rank {rank}, but {strides} strides")

    def declare(self, name: str) -> None:
        if not name.isidentifier() or keyword.iskeyword(name):
            self.fail(f"the name {name!r} is not an identifier")
        if name in self.declared:
            self.fail(f"`{name}` is declared twice")
        self.declared.add(name)
        self.scope.append(name)

    def declare_symbol(self, name: str) -> None:
        self.declare(name)
        if name in self.sdfg.containers:
            self.fail(f"`{name}` names both a symbol and a container")
        self.symbols.add(name)

    def declare_container(self, name: str) -> Container:
        container = self.sdfg.containers.get(name)
        if container is None:
            self.fail(f"there is no container `{name}`")
        self.integers(container.shape, f"the shape of `{name}`")
        self.integers(container.strides, f"the strides of `{name}`")
        self.declare(name)
        self.containers[name] = container
        return container

    def leave(self, depth: int) -> None:
        for name in self.scope[depth:]:
            self.symbols.discard(name)
            self.containers.pop(name, None)
        del self.scope[depth:]

    def container(self, name: str, role: str, *kinds: str) -> Container:
        container = self.containers.get(name)
        if container is None:
            known = name in self.sdfg.containers
            self.fail(f"`{name}` is not in scope" if known else f"there is no container `{name}`")
        if container.kind not in kinds:
            wanted = " or ".join(_KINDS[kind] for kind in kinds)
            self.fail(f"{role} must be {wanted}, but `{name}` is {_KINDS[container.kind]}")
        return container

    def in_scope(self, value: Expr | Cond, role: str) -> None:
        if not value.symbols <= self.symbols:
            self.fail(f"the symbol `{min(value.symbols - self.symbols)}` in {role} is not in scope")

    def integers(self, values: Iterable[object], role: str) -> None:
        for value in values:
            if not isinstance(value, Expr):
                self.fail(f"`{value!r}` in {role} is not a symbolic integer")
            self.in_scope(value, role)

    def condition(self, value: object, role: str) -> None:
        if not isinstance(value, Cond):
            self.fail(f"`{value!r}` in {role} is not a symbolic condition")
        self.in_scope(value, role)

    def memlet(self, memlet: Memlet) -> None:
        name = memlet.container
        container = self.container(name, "the container of a memlet", "scalar", "array")
        rank, count = len(container.shape), len(memlet.subscripts)
        if rank != count:
            self.fail(f"`{name}` has rank {rank}, but a memlet has {count} subscripts")
        if memlet.dtype is not container.dtype:
            self.fail(f"`{name}` holds {container.dtype}, but a memlet carries {memlet.dtype}")
        self.integers(memlet.subscripts, f"a subscript of `{name}`")

    def written(self, memlet: Memlet) -> None:
        self.memlet(memlet)
        name = memlet.container
        if name in self.arguments and self.containers[name].kind == "scalar":
            self.fail(f"the scalar argument `{name}` is written")
        if name in self.sdfg.constants:
            self.fail(f"the constant `{name}` is written")

    def scalar(self, root: Scalar) -> None:
        pending, seen = [root], set()
        while pending:
            value = pending.pop()
            if isinstance(value, Op):
                if id(value) not in seen:
                    seen.add(id(value))
                    self.operator(value)
                    pending += value.args
            elif isinstance(value, Memlet):
                self.memlet(value)
            elif isinstance(value, Const):
                self.constant(value)
            elif isinstance(value, Symbolic):
                dtype = DType.BOOL if isinstance(value.value, Cond) else DType.INT64
                if value.dtype is not dtype:
                    self.fail(f"`{value.value}` is {dtype}, but is marked as {value.dtype}")
                self.in_scope(value.value, "a tasklet")
            else:
                self.fail(f"`{value!r}` is not a scalar expression")

    def operator(self, value: Op) -> None:
        try:
            dtype = result_type(value.name, [arg.dtype for arg in value.args])
        except TypeError as error:
            self.fail(str(error))
        if dtype is not value.dtype and value.name != "cast":
            self.fail(f"operator {value.name!r} gives {dtype} here, not {value.dtype}")

    def constant(self, constant: Const) -> None:
        value, dtype = constant.value, constant.dtype
        wanted = _CONSTANT_TYPES[dtype.kind]
        if type(value) is not wanted:
            self.fail(f"a constant of {dtype} must be a Python {wanted.__name__}, not {value!r}")
        if isinstance(value, int) and not dtype.limits[0] <= value <= dtype.limits[1]:
            self.fail(f"the constant {value} is out of range for {dtype}")

    def body(self, body: Body) -> None:
        depth, around = len(self.scope), self.location
        self.size += len(body)
        limits.NODES.check(self.size, "the program", around)
        limits.NESTING.check(self.nesting, "the program", around)
        self.nesting += 1
        for node in body:
            if not isinstance(node, Node):
                self.fail(f"a body holds a {type(node).__name__}, which is not a node")
            self.location = node.location or around
            self.node(node)
        self.location, self.nesting = around, self.nesting - 1
        self.leave(depth)

    def node(self, node: Node) -> None:
        match node:
            case Block():
                self.written(node.target)
                self.scalar(node.value)
                if node.value.dtype is not node.target.dtype:
                    name, dtype = node.target.container, node.target.dtype
                    self.fail(f"`{name}` holds {dtype}, but is assigned {node.value.dtype}")
            case For():
                self.loop(node)
            case Allocate():
                self.declare_container(node.container)
            case Define():
                self.scalar(node.value)
                if node.value.dtype not in (DType.INT64, DType.BOOL):
                    self.fail(
                        f"the symbol `{node.symbol}` is {node.value.dtype}, not int64 or bool"
                    )
                self.declare_symbol(node.symbol)
            case Guard():
                self.guard(node)
            case If():
                self.condition(node.condition, "a branch")
                self.body(node.then)
                self.body(node.otherwise)
            case While():
                self.loops.append(node)
                self.body(node.body)
                self.loops.pop()
            case Library():
                self.library(node)
            case Call():
                self.call(node)
            case View():
                self.view(node)
            case Bind():
                self.bind(node)
            case Break() | Continue():
                if not self.loops:
                    self.fail(f"`{type(node).__name__.lower()}` is outside any loop")
                if isinstance(node, Break) and isinstance(self.loops[-1], Map):
                    self.fail(f"`break` leaves the map over `{self.loops[-1].variable}`")
            case Return():
                self.returns(node)
            case _:
                self.fail(f"{type(node).__name__} is not a kind of node")

    def loop(self, node: For) -> None:
        self.integers((node.start, node.stop), f"the bounds of `{node.variable}`")
        reduced: set[str] = set()
        for reduction in node.reductions if isinstance(node, Map) else ():
            name, operator = reduction.container, reduction.operator
            dtype = self.container(name, "the target of a reduction", "scalar", "array").dtype
            if operator not in REDUCTIONS or dtype.kind not in OPERATORS[operator].kinds:
                self.fail(f"{operator!r} is not a reduction of {dtype}, which `{name}` holds")
            if name in reduced:
                self.fail(f"the map over `{node.variable}` reduces into `{name}` twice")
            reduced.add(name)
        depth = len(self.scope)
        self.declare_symbol(node.variable)
        self.loops.append(node)
        self.body(node.body)
        self.loops.pop()
        self.leave(depth)

    def outside_maps(self, what: str) -> None:
        for loop in self.loops:
            if isinstance(loop, Map):
                self.fail(f"{what} is inside the map over `{loop.variable}`")

    def guard(self, node: Guard) -> None:
        self.condition(node.condition, "a guard")
        self.integers(node.values, "the values of a guard")
        if node.error not in GUARD_ERRORS:
            known = ", ".join(sorted(GUARD_ERRORS))
            self.fail(f"a guard cannot raise {node.error!r}; it can raise {known}")
        if (places := node.message.count("{}")) != len(node.values):
            self.fail(f"a guard has {len(node.values)} values for {places} `{{}}` in its message")

    def library(self, node: Library) -> None:
        self.integers((extent for _, extent in node.indices), f"the extents of {node.kind!r}")
        depth = len(self.scope)
        for name, _ in node.indices:
            self.declare_symbol(name)
        for memlet in node.inputs:
            self.memlet(memlet)
        for memlet in node.outputs:
            self.written(memlet)
        self.leave(depth)

    def view(self, node: View) -> None:
        base = self.container(node.base, "the base of a view", "array", "handle")
        self.integers([node.offset], f"the offset of `{node.container}`")
        self.declare_container(node.container)
        view = self.container(node.container, "a view", "array")
        self.same_dtype(view, base)
        if base.kind == "array" and not may_overlap(self.containers, view.name, base.name):
            self.fail(f"the view `{view.name}` does not list its base `{base.name}` in `overlaps`")

    def bind(self, node: Bind) -> None:
        self.outside_maps(f"a bind of `{node.handle}`")
        handle = self.container(node.handle, "the target of a bind", "handle")
        self.same_dtype(handle, self.container(node.source, "the source of a bind", "array"))
        self.integers([node.offset], f"the offset of `{node.handle}`")

    def same_dtype(self, alias: Container, base: Container) -> None:
        if alias.dtype is not base.dtype:
            self.fail(f"`{alias.name}` holds {alias.dtype}, but `{base.name}` holds {base.dtype}")

    def returns(self, node: Return) -> None:
        self.outside_maps("`return`")
        for result in node.results:
            if isinstance(result, ArrayResult):
                self.container(result.container, "an array result", "array")
                role = f"the returned view of `{result.container}`"
                self.integers((result.offset, *result.shape, *result.strides), role)
                rank, strides = len(result.shape), len(result.strides)
                limits.RANK.check(rank, role, self.location)
                if rank != strides:
                    self.fail(f"{role} has rank {rank}, but {strides} strides")
            else:
                self.scalar(result.value)
        limits.EXPRESSION_LENGTH.check(len(node.layout), "the layout of a return", self.location)
        if problem := _layout_problem(node.layout, len(node.results)):
            self.fail(f"the layout {node.layout!r} of a return {problem}")


@lru_cache(maxsize=256)
def _layout_problem(layout: str, count: int) -> str | None:
    try:
        pending = [ast.literal_eval(layout)]
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return "is not a Python literal"
    while pending:
        item = pending.pop()
        if isinstance(item, tuple | list):
            pending += item
        elif isinstance(item, dict):
            if not all(isinstance(key, str) for key in item):
                return "has a key that is not a string"
            pending += item.values()
        elif type(item) is int:
            if not 0 <= item < count:
                return f"names result {item}, but there are {count} results"
        elif item is not None and not isinstance(item, str):
            return f"holds {item!r}; it may hold result numbers, None, str, tuple, list and dict"
    return None
