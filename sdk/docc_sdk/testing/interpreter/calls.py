"""A call of the interpreter: from NumPy's arrays into its memory, and back."""

from __future__ import annotations

import ast
import builtins
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from attrs import field, frozen
from numpy.lib.stride_tricks import as_strided

from docc.compiler import default_compiler
from docc.errors import ArgumentError
from docc.ir import SDFG, ArrayResult, Return, ScalarResult
from docc.ir.sdfg import may_overlap
from docc.session import Session
from docc.symbolic import Expr
from docc_sdk.native import weights
from docc_sdk.pipeline.lowering import ExpandLibraries
from docc_sdk.testing.arrays import Array, address, decoded, encoded, regions, stored_as
from docc_sdk.testing.interpreter.expressions import tasklet
from docc_sdk.testing.interpreter.machine import GuardFailed, Machine, Returned
from docc_sdk.testing.interpreter.memory import Fault, Window
from docc_sdk.testing.interpreter.operators import typed

__all__ = ["Outcome", "execute", "interpret"]

_ERRORS_OF_NUMPY = {"AxisError": np.exceptions, "LinAlgError": np.linalg}


@frozen
class Outcome:
    """The error of the guard that failed, or the `Return` that was reached and its values."""

    error: Exception | None = None
    site: Return = field(factory=Return)
    values: Sequence[Any] = ()


def interpret(sdfg: SDFG, *arguments: Any) -> Any:
    """Do what a kernel does: write to the arguments, and return results or raise a guard's error.

    A bfloat16 array is one of uint16, and a bfloat16 scalar is returned as a float32.
    """
    outcome = execute(sdfg, *arguments)
    if outcome.error is not None:
        raise outcome.error
    return _arranged(ast.literal_eval(outcome.site.layout), outcome.values)


def execute(sdfg: SDFG, *arguments: Any) -> Outcome:
    """Like `interpret`, but the program's own errors are returned, and only a misuse is raised."""
    session = Session(provided=default_compiler().provided)
    call = _Call(Machine(ExpandLibraries(everything=True).run(sdfg, session)))
    site = Return()
    with np.errstate(all="ignore"):
        call.receive((*arguments, *_constants(call.sdfg)))
        try:
            call.machine.run(call.machine.sdfg.body)
        except GuardFailed as failure:
            name, message = failure.args
            return Outcome(getattr(_ERRORS_OF_NUMPY.get(name, builtins), name)(message))
        except Returned as reached:
            site = reached.args[0]
        call.write_back()
        return Outcome(None, site, [call.result(each) for each in site.results])


def _constants(sdfg: SDFG) -> list[Array]:
    names = sdfg.arguments[len(sdfg.parameters) :]
    return [
        np.frombuffer(sdfg.constants[name].read(), dtype).reshape(shape)
        for name, (dtype, shape, _) in zip(names, weights.layout(sdfg), strict=True)
    ]


def _arranged(layout: Any, values: Sequence[Any]) -> Any:
    if isinstance(layout, tuple | list):
        return type(layout)(_arranged(item, values) for item in layout)
    if isinstance(layout, dict):
        return {key: _arranged(item, values) for key, item in layout.items()}
    return values[layout] if type(layout) is int else layout


class _Call:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.sdfg = machine, machine.sdfg
        self.arrays: dict[int, Array] = {}
        #: The real memory behind each list of the machine that the caller can see, by its id.
        self.buffers: dict[int, Array] = {}

    def receive(self, arguments: Sequence[Any]) -> None:
        names = self.sdfg.arguments
        if len(arguments) != len(names):
            raise ArgumentError(f"{len(arguments)} arguments were given for ({', '.join(names)})")
        for position, (name, value) in enumerate(zip(names, arguments, strict=True)):
            container = self.sdfg.containers.get(name)
            if container is None:
                self.machine.symbols[name] = int(value)
            elif container.kind == "scalar":
                self.machine.windows[name] = Window([typed(value, container.dtype)])
            else:
                dtype, rank = stored_as(container.dtype), len(container.shape)
                if not isinstance(value, np.ndarray) or (value.dtype, value.ndim) != (dtype, rank):
                    raise ArgumentError(f"`{name}` must be a {rank}-d numpy.ndarray of {dtype}")
                self.arrays[position] = value
                self.machine.windows[name] = Window([], 0, value.shape, _steps(value))
        self._bind_symbols()
        containers = self.sdfg.containers
        dtypes = {position: containers[names[position]].dtype for position in self.arrays}
        for region in regions(self.arrays):
            for p, q in itertools.combinations(region.members, 2):
                if dtypes[p] is not dtypes[q] and may_overlap(containers, names[p], names[q]):
                    raise NotImplementedError("arguments of different types overlap")
        for each in set(dtypes.values()):
            self._load({k: array for k, array in self.arrays.items() if dtypes[k] is each})

    def _bind_symbols(self) -> None:
        """Take extents and strides from the arrays. A stride that is never used may be anything."""
        used: list[tuple[str, Expr, int]] = []
        unused: list[tuple[str, Expr, int]] = []
        for position, array in self.arrays.items():
            container = self.sdfg.containers[self.sdfg.arguments[position]]
            for axis, step in enumerate(_steps(array)):
                used.append((container.name, container.shape[axis], array.shape[axis]))
                stride = container.name, container.strides[axis], step
                (used if array.size and array.shape[axis] > 1 else unused).append(stride)
        for _, part, number in used + unused:
            if part.name:
                self.machine.symbols.setdefault(part.name, number)
        for name, part, number in used:
            if self.machine.evaluate(part) != number:
                raise ArgumentError(f"`{name}` has an extent or stride of {number}, not {part}")
        for condition in self.sdfg.assumptions:
            if not self.machine.evaluate(condition):
                raise ArgumentError(f"the arguments break the assumption {condition}")

    def _load(self, arrays: dict[int, Array]) -> None:
        """Give arrays of one type their memory. The gaps between elements count as unwritten."""
        for region in regions(arrays):
            lowest = arrays[region.members[0]]
            size = lowest.itemsize
            memory: list[Any] = [None] * ((region.high - region.low) // size)
            corner = lowest[None, *(slice(None, None, -1 if s < 0 else 1) for s in lowest.strides)]
            self.buffers[id(memory)] = as_strided(corner, (len(memory),), (size,))
            for position in region.members:
                name, array = self.sdfg.arguments[position], arrays[position]
                offset = (address(array) - region.low) // size
                window = Window(memory, offset, array.shape, _steps(array))
                numbers = decoded(array, self.sdfg.containers[name].dtype)
                for place, number in zip(window.places(), numbers.flat, strict=True):
                    memory[place] = number
                self.machine.windows[name] = window

    def write_back(self) -> None:
        for position, array in self.arrays.items():
            name = self.sdfg.arguments[position]
            elements = self.machine.windows[name].elements()
            if array.flags.writeable:
                array[...] = encoded(elements, self.sdfg.containers[name].dtype).reshape(
                    array.shape
                )

    def result(self, result: ScalarResult | ArrayResult) -> Any:
        machine = self.machine
        if isinstance(result, ScalarResult):
            value = tasklet(result.value, machine.symbols, machine.windows)()
            if value is None:
                raise Fault("a result is made from memory that was never written")
            return value.item() if result.builtin else value
        dtype = self.sdfg.containers[result.container].dtype
        shape, strides = machine.evaluate(result.shape), machine.evaluate(result.strides)
        window = machine.view(result.container, result.offset, shape, strides)
        elements = encoded(window.elements(), dtype)
        if not elements.size:
            return elements.reshape(shape)
        if id(window.memory) not in self.buffers:
            self.buffers[id(window.memory)] = np.zeros(len(window.memory), elements.dtype)
        buffer, size = self.buffers[id(window.memory)], elements.itemsize
        if buffer.flags.writeable:
            buffer[window.places()] = elements
        steps = [stride * size for stride in strides]
        return np.ndarray(shape, elements.dtype, buffer, window.offset * size, steps)


def _steps(array: Array) -> list[int]:
    return [stride // array.itemsize for stride in array.strides]
