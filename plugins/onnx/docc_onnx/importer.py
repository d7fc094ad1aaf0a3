"""The SDFG of a model, for inputs like those of one call."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from docc.errors import CompileError, Location
from docc.ir import SDFG, DType, Guard
from docc.symbolic import Expr, ExprLike
from docc_onnx.files import ModelFiles
from docc_onnx.graphs import label
from docc_onnx.interface import TENSOR, Array, Count, Feed, Port, numpy_dtype, tensors
from docc_onnx.operators.table import Tensors, Unfit, Value
from docc_onnx.reading import Model, about
from docc_onnx.schemas import Definitions
from docc_onnx.translation import Translator
from docc_sdk.model.builder import ModelBuilder, NeedsValue
from docc_sdk.tensor import Tensor

__all__ = ["Importer", "Program"]

#: What an open extent is taken to be before the first call: along the first axis, and the others.
_LIKELY_BATCH, _LIKELY_EXTENT = 2, 64


class Program(NamedTuple):
    sdfg: SDFG
    #: The inputs whose values are built in. The SDFG takes the tensors of the others.
    fixed: tuple[str, ...]
    #: How the arrays that it returns make up the outputs.
    counts: tuple[Count, ...]
    #: Where the arrays of bfloat16 are among them.
    halves: tuple[int, ...]
    #: The value of each of its symbols in the call that it was made for.
    sizes: dict[str, int]


class _NeedsInputs(CompileError):
    names: frozenset[str] = frozenset()


class Importer:
    def __init__(self, files: ModelFiles) -> None:
        self.model = Model(files)
        self.interface = self.model.interface
        self._definitions = Definitions(self.model.proto)
        with about(files.name):
            self._definitions.check(files.name)

    def labels(self) -> list[str]:
        """What the lines of the SDFG stand for, from line 1."""
        return [label(node) for node in self.model.proto.graph.node]

    def program(self, feed: Feed) -> Program:
        """With open extents and no values built in, as far as the operators allow."""
        fixed: frozenset[str] = frozenset()
        is_sized = False
        while True:
            try:
                return self._build(feed, fixed, is_sized=is_sized)
            except _NeedsInputs as error:
                fixed |= error.names
            except CompileError:
                if is_sized or not self._has_open_extents(feed):
                    raise
                is_sized = True

    def likely_feed(self) -> Feed | None:
        """Inputs of the declared shapes, without data. None if too little is declared."""
        feed: Feed = {}
        named: dict[str | None, int] = {}
        for port in self.interface.inputs:
            if port.has_default:
                continue
            if port.shape is None or port.is_sequence or port.is_optional:
                return None
            shape = []
            for axis, extent in enumerate(port.shape):
                likely, name = _LIKELY_EXTENT if axis else _LIKELY_BATCH, port.dimension(axis)
                likely = named.setdefault(name, likely) if name else likely
                shape.append(extent if isinstance(extent, int) else likely)
            try:
                feed[port.name] = np.broadcast_to(np.zeros((), numpy_dtype(port.dtype)), shape)
            except ValueError:
                raise self.model.files.error(f"the input {port.name!r} is too large") from None
        return feed

    def general(self) -> Program | None:
        """The program that calls will probably need, or None if only a call can tell.

        It raises what would be raised for any call.
        """
        if (feed := self.likely_feed()) is None:
            return None
        is_open = self._has_open_extents(feed)
        for is_sized in (False, True):
            try:
                program = self._build(feed, (), is_sized=is_sized)
            except _NeedsInputs:
                return None
            except CompileError as error:
                if is_open and isinstance(error, Unfit):
                    return None
                if is_sized or not is_open:
                    raise
            else:
                return None if is_sized or _fails(program) else program
        return None

    def _has_open_extents(self, feed: Feed) -> bool:
        return any(
            port.shape is None or port.is_sequence or not all(type(n) is int for n in port.shape)
            for port in self.interface.inputs
            if port.name in feed
        )

    def _build(self, feed: Feed, fixed: Collection[str], *, is_sized: bool) -> Program:
        files = self.model.files
        # Angle brackets say that there is no text to quote.
        place = Location(f"<{files.path.name if files.path else 'model'}>", 0)
        b = ModelBuilder("model", place)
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
                outputs = Translator(b, self.model, self._definitions).main(inputs)
                flat = [each for pair in zip(self.interface.outputs, outputs, strict=True) for each in _flat(*pair)]
        except NeedsValue as error:
            if not error.inputs:
                raise
            needs = _NeedsInputs(error.message)
            needs.names = frozenset(owners[name] for name in error.inputs)
            raise needs from None
        b.outputs(flat)
        counts = (
            len(each.items) if isinstance(each, Tensors) else None if each is None else TENSOR
            for each in outputs
        )
        halves = (number for number, each in enumerate(flat) if each.dtype is DType.BFLOAT16)
        return Program(b.finish(), tuple(sorted(fixed)), tuple(counts), tuple(halves), b.samples)


def _flat(port: Port, value: Value) -> tuple[Tensor, ...]:
    items = value.items if isinstance(value, Tensors) else () if value is None else (value,)
    for each in items:
        if port.dtype and each.dtype.value != port.dtype:
            raise CompileError(
                f"the output {port.name!r} is declared as {port.dtype}, but is {each.dtype.value}"
            )
    return items


def _fails(program: Program) -> bool:
    """Whether the sizes that it was made for are wrong for the model."""
    guards = (node.condition for node in program.sdfg.body if isinstance(node, Guard))
    return any(c.symbols <= program.sizes.keys() and not c.evaluate(program.sizes) for c in guards)
