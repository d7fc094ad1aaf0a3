"""Reading a model: its protobuf, the types of its inputs and outputs, and its tensors."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]
from onnx import SparseTensorProto, TensorProto, ValueInfoProto, numpy_helper

from docc.errors import CompileError
from docc.ir import DType
from docc_onnx import wire
from docc_onnx.files import ModelFiles
from docc_onnx.interface import Array, Interface, Port, numpy_dtype

__all__ = ["Model", "about", "dtype_of", "element_type"]

_RENAMED = {"FLOAT": "float32", "DOUBLE": "float64"}
_UNREAD = ("doc_string", "metadata_props", "value_info", "training_info")
_NAMES = {code: _RENAMED.get(name, name.lower()) for name, code in TensorProto.DataType.items()}
_CODES = {name: code for code, name in _NAMES.items()}


def dtype_of(code: int) -> DType:
    """The type that a number of TensorProto.DataType stands for."""
    name = _NAMES.get(code, str(code))
    try:
        return DType(name)
    except ValueError:
        raise CompileError(f"the data type {name} is not supported") from None


def element_type(dtype: DType) -> int:
    return int(_CODES[dtype.value])


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say what the refusals in a block are about."""
    try:
        yield
    except CompileError as error:
        error.message, error.location = f"{subject}: {error.message}", None
        error.args = (error.message,)
        raise


class Model:
    """A parsed model. Its large tensors stay in the files, and are read where they lie."""

    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        for contents in files.all:
            contents.check()
        try:
            stripped, raw = wire.strip(memoryview(files.main.data))
            self.proto = onnx.ModelProto.FromString(stripped)
        except (ValueError, DecodeError):
            raise files.error("it is not an ONNX model, or it is truncated or corrupt") from None
        graph = self.proto.graph
        if not (graph.output and self.proto.opset_import):
            part = "opset" if graph.output else "graph with outputs"
            raise files.error(f"it is not an ONNX model, or it is truncated: it has no {part}")
        #: The raw data of the main graph's initializers, which `proto` lacks.
        self._raw = dict(zip((each.name for each in graph.initializer), raw, strict=True))
        defaults = {*self._raw, *(each.values.name for each in graph.sparse_initializer)}
        # Before version 4 of the format, every initializer had to be listed as an input.
        hidden = defaults if self.proto.ir_version < 4 else ()
        with about(files.name):
            for each in _messages(self.proto):
                if isinstance(each, TensorProto) and each.data_location == TensorProto.EXTERNAL:
                    with about(f"the tensor {each.name!r}"):
                        self._external(each, 0)
            inputs = [_port(each, "input") for each in graph.input if each.name not in hidden]
            if len({port.name for port in inputs}) < len(inputs):
                raise CompileError("two inputs have the same name")
            self.interface = Interface(
                tuple(port._replace(has_default=port.name in defaults) for port in inputs),
                tuple(_port(each, "output") for each in graph.output),
            )

    def array(self, tensor: TensorProto | SparseTensorProto, *, is_main: bool = False) -> Array:
        """The elements of a tensor. `is_main` says that it initializes the main graph."""
        if isinstance(tensor, SparseTensorProto):
            with about(f"the sparse tensor {tensor.values.name!r}"):
                return self._filled(tensor)
        with about(f"the tensor {tensor.name!r}"):
            dtype, shape = numpy_dtype(dtype_of(tensor.data_type).value), tuple(tensor.dims)
            if min(shape, default=0) < 0:
                raise CompileError(f"its shape is {list(shape)}")
            size = math.prod(shape) * dtype.itemsize
            data: Any = self._raw[tensor.name] if is_main else None
            if tensor.data_location == TensorProto.EXTERNAL:
                data = self._external(tensor, size)
            elif tensor.HasField("raw_data"):
                data = tensor.raw_data
            if data is not None and len(data) != size:
                raise CompileError(f"it has {len(data)} bytes, but its shape needs {size}")
            try:
                if data is None:
                    return numpy_helper.to_array(tensor)
                array = np.frombuffer(data, dtype).reshape(shape)
            except (ValueError, TypeError) as error:
                raise CompileError(f"its data does not fit its shape: {error}") from None
            if dtype.kind == "b":
                return np.asarray(array.view(np.uint8) != 0)
            return array if sys.byteorder == "little" else array.byteswap()

    def _external(self, tensor: TensorProto, size: int) -> memoryview:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        data = self.files.external(location).data
        numbers = [entries.get("offset", "0"), entries.get("length", str(size))]
        if not all(n.isdecimal() and len(n) < 20 for n in numbers):
            raise CompileError(f"the offset and length of its weights are {numbers}")
        offset, length = map(int, numbers)
        if offset + length > len(data):
            raise CompileError(
                f"the weights file {location!r} is too short: it has {len(data)} bytes, and the "
                f"tensor's offset and length are {offset} and {length}"
            )
        return memoryview(data)[offset : offset + (length or size)]

    def _filled(self, tensor: SparseTensorProto) -> Array:
        values, places = self.array(tensor.values), self.array(tensor.indices)
        try:
            result = np.zeros(tuple(tensor.dims), values.dtype)
            rows = np.unravel_index(places, result.shape) if places.ndim == 1 else tuple(places.T)
            result.reshape(-1)[np.ravel_multi_index(rows, result.shape)] = values
        except (ValueError, TypeError, MemoryError) as error:
            raise CompileError(f"its indices do not fit its shape: {error}") from None
        return result


def _messages(message: Message) -> Iterator[Message]:
    """A message and all those in it. A name that is not UTF-8 is refused."""
    yield message
    for field in message.DESCRIPTOR.fields:
        if (field.message_type or field.type == field.TYPE_STRING) and field.name not in _UNREAD:
            value = getattr(message, field.name)
            if isinstance(value, Message) and not message.HasField(field.name):
                continue
            for each in [value] if isinstance(value, Message | str | bytes) else value:
                if isinstance(each, bytes):
                    raise CompileError(f"it is corrupt: the {field.name} {each!r:.40} is not text")
                if isinstance(each, Message):
                    yield from _messages(each)


def _port(info: ValueInfoProto, role: str) -> Port:
    kind = info.type
    if is_optional := kind.HasField("optional_type"):
        kind = kind.optional_type.elem_type
    if is_sequence := kind.HasField("sequence_type"):
        kind = kind.sequence_type.elem_type
    with about(f"the {role} {info.name!r}"):
        if (which := kind.WhichOneof("value")) not in ("tensor_type", None):
            raise CompileError(f"{'a sequence of ' * is_sequence}{which} is not supported")
        code, shape = kind.tensor_type.elem_type, None
        dtype = dtype_of(code).value if code or role == "input" else ""
    if kind.tensor_type.HasField("shape"):
        shape = tuple(
            d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else d.dim_param or None
            for d in kind.tensor_type.shape.dim
        )
    return Port(info.name, dtype, shape, is_sequence, is_optional)
