"""A model's inputs and outputs, and the checks of a call. A warm start imports this."""

from __future__ import annotations

import importlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from docc.errors import ArgumentError, CompileError

__all__ = ["Array", "Feed", "InputError", "Interface", "NodeArg", "Port"]

Array: TypeAlias = np.ndarray[Any, Any]
#: Checked inputs by name, in the model's order. None is an optional input without a value.
Feed: TypeAlias = dict[str, Array | list[Array] | None]
#: What an input or output holds: one tensor (-1), a sequence of so many, or nothing.
Count: TypeAlias = int | None
TENSOR = -1

_ONNX_NAMES = {"float32": "float", "float64": "double"}
#: Exporters write these for extents that have nothing to do with each other.
_NO_NAMES = (None, "?", "None")


class InputError(CompileError, ArgumentError, ValueError):
    """A model was given inputs, or asked for outputs, that it does not declare."""


class NodeArg(NamedTuple):
    """An input or output, as ONNX Runtime describes it."""

    name: str
    type: str
    shape: list[int | str | None]


class Port(NamedTuple):
    name: str
    #: NumPy's name. An output may leave it empty.
    dtype: str
    #: None if not even the rank is declared.
    shape: tuple[int | str | None, ...] | None
    is_sequence: bool = False
    is_optional: bool = False
    #: Whether an initializer stands in when it is not given.
    has_default: bool = False

    def described(self) -> NodeArg:
        text = tensor_type(self.dtype)
        text = f"seq({text})" if self.is_sequence else text
        shape = [] if self.is_sequence else list(self.shape or ())
        return NodeArg(self.name, f"optional({text})" if self.is_optional else text, shape)

    def dimension(self, axis: int) -> str | None:
        """The name of an extent, which is the same wherever the name stands."""
        extent = self.shape[axis] if self.shape and not self.is_sequence else None
        return extent if isinstance(extent, str) and extent not in _NO_NAMES else None


class Interface(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def checked(self, given: Mapping[str, Any]) -> Feed:
        """The inputs of a call as dense arrays; InputError unless they are as declared."""
        if not isinstance(given, Mapping):
            raise InputError(f"the inputs must be a dict by name, not {type(given).__name__}")
        feed: Feed = {}
        extents: dict[str, tuple[int, str]] = {}
        names = [port.name for port in self.inputs]
        if unknown := [name for name in given if name not in names]:
            wanted = (port.name for port in self.inputs if not port.has_default)
            raise InputError(
                f"there is no input {listed(unknown)}; the inputs are {listed(wanted)}"
            )
        for port in self.inputs:
            value = given.get(port.name)
            if value is None:
                if not (port.has_default or port.is_optional):
                    raise InputError(f"the input {port.name!r} is missing")
                if not port.has_default:
                    feed[port.name] = None
            elif not port.is_sequence:
                feed[port.name] = array = _dense(port, value)
                _check_shape(port, array.shape, extents)
            elif isinstance(value, list | tuple):
                feed[port.name] = [_dense(port, each) for each in value]
            else:
                raise InputError(f"the input {port.name!r} is a sequence, so it must be a list")
        return feed


def listed(names: Iterable[Any]) -> str:
    return ", ".join(map(repr, names)) or "none"


def tensor_type(dtype: str) -> str:
    """ONNX's spelling, from NumPy's name."""
    return f"tensor({_ONNX_NAMES.get(dtype, dtype)})"


def numpy_dtype(name: str) -> np.dtype[Any]:
    return np.dtype(importlib.import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name)


def tensors(value: Array | Sequence[Array] | None) -> Sequence[Array]:
    return () if value is None else (value,) if isinstance(value, np.ndarray) else value


def arguments(feed: Feed, fixed: Sequence[str]) -> Iterator[Array]:
    """What a kernel takes that has the values of the `fixed` inputs built in."""
    for name, value in feed.items():
        for array in () if name in fixed else tensors(value):
            yield array.view(np.uint16) if array.dtype.kind == "V" else array


def _dense(port: Port, value: Any) -> Array:
    dtype = numpy_dtype(port.dtype)
    if isinstance(value, list | tuple | int | float) and not isinstance(value, np.generic):
        value = _converted(port, value, dtype)
    array = np.asarray(value)
    if array.dtype != dtype and array.dtype.newbyteorder() != dtype:
        raise InputError(f"the input {port.name!r} must be of {dtype}, but is of {array.dtype}")
    if array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned:
        return array
    return np.array(array, dtype, order="C")


def _converted(port: Port, value: Any, dtype: np.dtype[Any]) -> Array:
    """Python's numbers have no width, so they take the declared type if it holds them."""
    try:
        plain = np.array(value)
        if plain.dtype.kind in "biuf":
            array = np.array(value, dtype)
            if dtype.kind not in "biu" or np.array_equal(array, plain):
                return array
    except (ValueError, TypeError, OverflowError):
        pass
    raise InputError(f"the input {port.name!r} cannot be made an array of {dtype}")


def _check_shape(port: Port, shape: Sequence[int], extents: dict[str, tuple[int, str]]) -> None:
    if port.shape is None:
        return
    if len(shape) != len(port.shape):
        raise InputError(
            f"the input {port.name!r} must have rank {len(port.shape)} and shape "
            f"{list(port.shape)}, but has shape {list(shape)}"
        )
    for axis, (declared, extent) in enumerate(zip(port.shape, shape, strict=True)):
        if isinstance(declared, int):
            if declared != extent:
                raise InputError(
                    f"the input {port.name!r} must have shape {list(port.shape)}, but has shape "
                    f"{list(shape)}: axis {axis} differs"
                )
        elif name := port.dimension(axis):
            first, owner = extents.setdefault(name, (extent, port.name))
            if first != extent:
                raise InputError(
                    f"the dimension {name!r} is {first} in the shape of the input {owner!r}, but "
                    f"{extent} in that of {port.name!r}"
                )
