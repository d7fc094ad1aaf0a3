"""The SDFG of a model, for inputs like those of one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from docc.collecting import seldom_collecting
from docc.errors import CompileError, Location
from docc.ir import SDFG, DType, Guard
from docc.symbolic import Expr, ExprLike
from docc_onnx.examples import likely_feed
from docc_onnx.files import ModelFiles
from docc_onnx.graphs import label
from docc_onnx.interface import TENSOR, Array, Count, Feed, Port, arguments, tensors
from docc_onnx.operators.table import Tensors, Unfit, Value
from docc_onnx.reading import Model, about
from docc_onnx.schemas import Definitions
from docc_onnx.translation import Translator
from docc_onnx.variants import Calling
from docc_sdk.model.builder import ModelBuilder, NeedsValue
from docc_sdk.tensor import Tensor

__all__ = ["Importer", "Program"]


class Program(NamedTuple):
    sdfg: SDFG
    calling: Calling

    def sizes(self, feed: Feed) -> dict[str, int]:
        """The values that a call gives to the symbols."""
        sdfg, sizes = self.sdfg, {}
        for name, array in zip(sdfg.parameters, arguments(feed, self.calling.fixed), strict=True):
            extents = zip(sdfg.containers[name].shape, array.shape, strict=True)
            sizes.update({symbol.name: n for symbol, n in extents if symbol.name})
        return sizes


class Importer:
    def __init__(self, files: ModelFiles) -> None:
        self._model = Model(files)
        self._definitions = Definitions(self._model.proto)
        self.interface = self._model.interface
        with about(files.name):
            self._definitions.check(files.name)

    def labels(self) -> list[str]:
        """What the lines of the SDFG stand for, from line 1."""
        return [label(node) for node in self._model.proto.graph.node]

    def program(self, feed: Feed) -> Program:
        """With open extents and no values built in, as far as the operators allow."""
        fixed: frozenset[str] = frozenset()
        is_sized = False
        while True:
            try:
                return self._build(feed, sorted(fixed), is_sized=is_sized)
            except CompileError as error:
                if isinstance(error, NeedsValue) and error.inputs:
                    fixed |= error.inputs
                elif is_sized or not self._has_open_extents(feed):
                    raise
                else:
                    is_sized = True

    def general(self) -> Program | None:
        """The program that calls will probably need, or None if only a call can tell.

        It raises what would be raised for any call.
        """
        if (feed := likely_feed(self.interface)) is None:
            return None
        is_open = self._has_open_extents(feed)
        for is_sized in (False, True):
            try:
                program = self._build(feed, (), is_sized=is_sized)
            except CompileError as error:
                is_about_sizes = is_open and isinstance(error, Unfit)
                if is_about_sizes or (isinstance(error, NeedsValue) and error.inputs):
                    break
                if is_sized or not is_open:
                    raise
            else:
                return None if is_sized or _fails(program.sdfg, program.sizes(feed)) else program
        return None

    def preferred(self, feed: Feed) -> Program:
        """The one that a new session would run a call with."""
        if (general := self.general()) and general.calling.takes(feed):
            sizes = general.sizes(feed)
            if all(each.evaluate(sizes) for each in general.sdfg.assumptions):
                return general
        return self.program(feed)

    def _has_open_extents(self, feed: Feed) -> bool:
        return any(
            port.shape is None or port.is_sequence or not all(type(n) is int for n in port.shape)
            for port in self.interface.inputs
            if port.name in feed
        )

    @seldom_collecting()
    def _build(self, feed: Feed, fixed: Sequence[str], *, is_sized: bool) -> Program:
        files = self._model.files
        # Angle brackets say that there is no text to quote.
        b = ModelBuilder("model", Location("<model>", 0))
        named: dict[str, Expr] = {}
        owners: dict[str, str] = {}

        def extent(port: Port, axis: int, sample: int) -> ExprLike:
            if is_sized or (port.shape and not port.is_sequence and port.shape[axis] == sample):
                return sample
            if (name := port.dimension(axis)) is None:
                return b.dimension(f"{port.name}_extent{axis}", sample)
            if name not in named:
                named[name] = b.dimension(name, sample)
            return named[name]

        def declare(port: Port, array: Array) -> Tensor:
            if port.name in fixed:
                return b.constant(array.copy(), port.name)
            shape = [extent(port, axis, n) for axis, n in enumerate(array.shape)]
            tensor = b.input(port.name, DType(port.dtype), shape)
            owners[b.arguments[-1]] = port.name
            return tensor

        inputs: dict[str, Value] = {}
        for port in self.interface.inputs:
            if port.name in feed:
                items = tuple(declare(port, array) for array in tensors(feed[port.name]))
                is_list = isinstance(feed[port.name], list)
                inputs[port.name] = Tensors(items) if is_list else items[0] if items else None
        try:
            with about(files.name):
                outputs = Translator(b, self._model, self._definitions).main(inputs)
                pairs = zip(self.interface.outputs, outputs, strict=True)
                flat = [tensor for port, value in pairs for tensor in _flat(port, value)]
        except NeedsValue as error:
            error.inputs = frozenset(owners[name] for name in error.inputs)
            raise
        b.outputs(flat)
        halves = [number for number, each in enumerate(flat) if each.dtype is DType.BFLOAT16]
        return Program(b.finish(), Calling.of(feed, fixed, [*map(_count, outputs)], halves))


def _count(value: Value) -> Count:
    return len(value.items) if isinstance(value, Tensors) else None if value is None else TENSOR


def _flat(port: Port, value: Value) -> tuple[Tensor, ...]:
    items = value.items if isinstance(value, Tensors) else () if value is None else (value,)
    for each in items:
        if port.dtype and each.dtype.value != port.dtype:
            raise CompileError(
                f"the output {port.name!r} is declared as {port.dtype}, but is {each.dtype.value}"
            )
    return items


def _fails(sdfg: SDFG, sizes: Mapping[str, int]) -> bool:
    guards = (node.condition for node in sdfg.body if isinstance(node, Guard))
    return any(each.symbols <= sizes.keys() and not each.evaluate(sizes) for each in guards)
