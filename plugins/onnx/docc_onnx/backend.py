"""The interface of `onnx.backend.base`. Options, such as `target`, go to `InferenceSession`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, defs, helper
from onnx.backend import base

from docc.errors import CompileError
from docc_onnx.interface import InputError
from docc_onnx.session import InferenceSession

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run_model",
    "run_node",
    "supports_device",
]

_OPTIONS = ("target", "strict", "recipe")


class BackendRep(base.BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """`inputs` is a dict by name, a list in the model's order, or the only array."""
        if not isinstance(inputs, Mapping):
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            ports = [*self.session.get_inputs(), *self.session.get_overridable_initializers()]
            if len(values) > len(ports):
                raise InputError(f"the model has {len(ports)} inputs, but is given {len(values)}")
            inputs = {port.name: value for port, value in zip(ports, values, strict=False)}
        names = [each.name for each in self.session.get_outputs()]
        outputs: tuple[Any, ...] = base.namedtupledict("Outputs", names)(
            *self.session.run(None, inputs)
        )
        return outputs


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Any, device: str = "CPU", **kwargs: Any) -> BackendRep:
        if not cls.supports_device(device):
            raise CompileError(
                f"the device {device!r} is not supported", remedy="Name a target: target='cuda'."
            )
        options = {name: kwargs[name] for name in _OPTIONS if name in kwargs}
        return BackendRep(InferenceSession(model, **options))

    @classmethod
    def run_model(
        cls, model: Any, inputs: Any, device: str = "CPU", **kwargs: Any
    ) -> tuple[Any, ...]:
        return cls.prepare(model, device, **kwargs).run(inputs)

    @classmethod
    def run_node(
        cls,
        node: NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """`inputs` has a value for each input that the node names. `opset_version` may be given."""
        if not isinstance(inputs, Mapping):
            names = [name for name in node.input if name or len(inputs) == len(node.input)]
            if len(names) != len(inputs):
                raise InputError(f"the node has {len(names)} inputs, but is given {len(inputs)}")
            inputs = {name: value for name, value in zip(names, inputs, strict=True) if name}
        outputs = [ValueInfoProto(name=name) for name in node.output if name]
        graph = helper.make_graph(
            [node], "node", [_info(*each) for each in inputs.items()], outputs
        )
        version = kwargs.get("opset_version", defs.onnx_opset_version())
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, version)])
        return cls.run_model(model, inputs, device, **kwargs)


def _info(name: str, value: Any) -> ValueInfoProto:
    is_sequence = isinstance(value, list) and all(isinstance(each, np.ndarray) for each in value)
    array = np.asarray(next(iter(value), np.float32(0)) if is_sequence else value)
    code = helper.np_dtype_to_tensor_dtype(array.dtype)
    if is_sequence:
        return helper.make_tensor_sequence_value_info(name, code, None)
    return helper.make_tensor_value_info(name, code, array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
