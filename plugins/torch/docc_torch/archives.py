"""An archive from `torch.export.save` as one SDFG, with the weights as constants."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils import _pytree as pytree

from docc.errors import ArgumentError, CompileError, Location
from docc.ir import SDFG
from docc_torch.arrays import as_array, as_tensor
from docc_torch.exported import WRITTEN, check_inputs, lowered, user_inputs, weights_of
from docc_torch.nodes import example, is_item, location, name_of, results
from docc_torch.partition import Region, refuse_or_warn
from docc_torch.rewrites import simplify
from docc_torch.translation import Source, Translation

__all__ = ["Archive"]

_REMEDY = "docc_torch.compile_exported can run such a program."


class Archive:
    """Inputs are arrays and numbers by name. float32 stands for bfloat16, which NumPy lacks.

    With `by_layer`, locations count the `layers`, since one line of Python may serve them all.
    """

    def __init__(self, path: Path, *, by_layer: bool = False) -> None:
        log = logging.getLogger("torch.export")
        was_disabled, log.disabled = log.disabled, True  # It would print a traceback.
        try:
            with path.open("rb") as file:
                self._program = torch.export.load(file)
        except Exception as error:  # A damaged archive fails in many ways.
            cause = "it is damaged, or another version of PyTorch wrote it"
            cause = getattr(error, "strerror", None) or cause
            raise CompileError(f"{path}: not a program from torch.export.save: {cause}") from error
        finally:
            log.disabled = was_disabled
        self._path, self._by_layer = path, by_layer
        self._given = {node.name: node for node in user_inputs(self._program)}

    @property
    def sdfg(self) -> SDFG:
        """It takes the user's tensors and sizes, and returns the outputs."""
        return self._translated[0]

    @property
    def layers(self) -> list[str]:
        """For each operator: the module that it is in, its name, and its line of Python."""
        found = []
        for node in self._operators():
            around = node.meta.get("nn_module_stack", {}).values()
            module = next((path for path, _ in reversed(around)), "")
            place = location(node)
            source = f"({Path(place.file).name}:{place.line})" if place else ""
            found.append(f"{module} {name_of(node).removeprefix('aten.')} {source}".strip())
        return found

    @property
    def outputs(self) -> list[str]:
        count = len(results(self._program.graph))
        return ["result"] if count == 1 else [f"result_{n + 1}" for n in range(count)]

    def inputs(self, first: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """Those that are not given are the examples in the archive, or else random."""
        names = ", ".join(self._given) or "none"
        if len(first) > len(self._given):
            raise ArgumentError(f"{len(first)} inputs are given, but {self._path} has {names}")
        found = dict(zip(self._given, first, strict=False))
        for name in named:
            if name in found:
                raise ArgumentError(f"the input {name!r} is given twice")
            if name not in self._given:
                raise ArgumentError(f"{self._path} has no input {name!r}; its inputs are {names}")
        saved = pytree.tree_leaves(self._program.example_inputs)
        if self._program.example_inputs is None or len(saved) != len(self._given):
            saved = [*map(_sample, self._given.values())]
        inputs = dict(zip(self._given, map(_plain, saved), strict=True)) | found | dict(named)
        self._checked(inputs)
        return inputs

    def arguments(self, inputs: Mapping[str, Any]) -> tuple[Any, ...]:
        """What the SDFG is called with."""
        values = self._checked(inputs)
        chosen = (0 if kind == "seed" else values[k] for kind, k in self._translated[1])
        return tuple(np.array(as_array(x)) if torch.is_tensor(x) else x for x in chosen)

    def named(self, arrays: Sequence[Any]) -> dict[str, Any]:
        """What the SDFG returned, by name."""
        dtypes = (getattr(example(node), "dtype", None) for node in results(self._program.graph))
        return {
            name: _plain(as_tensor(array, dtype)) if dtype is torch.bfloat16 else array
            for name, array, dtype in zip(self.outputs, arrays, dtypes, strict=True)
        }

    def _checked(self, inputs: Mapping[str, Any]) -> list[Any]:
        values = []
        for name, node in self._given.items():
            value, traced = inputs[name], example(node)
            if torch.is_tensor(traced):
                array = np.asarray(value)
                if array.dtype.kind not in "biufc":
                    raise ArgumentError(f"{self._path}: `{name}` must be an array of numbers")
                value = torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))
                if traced.dtype is torch.bfloat16 and value.dtype is torch.float32:
                    value = value.to(traced.dtype)
            values.append(value)
        keys: list[Any] = [(pytree.SequenceKey(1), pytree.MappingKey(name)) for name in self._given]
        try:
            check_inputs(self._program, list(zip(keys, values, strict=True)))
        except ArgumentError as error:
            raise ArgumentError(f"{self._path}: {error}") from None
        return values

    @cached_property
    def _lowered(self) -> ExportedProgram:
        program = lowered(self._program)
        if any(spec.kind in WRITTEN for spec in program.graph_signature.output_specs):
            message = f"{self._path}: the program writes to its inputs or buffers"
            raise CompileError(message, remedy=_REMEDY)
        simplify(program.graph)
        refuse_or_warn(program.graph, fallback=False)
        return program

    def _operators(self) -> list[Node]:
        nodes = self._lowered.graph.nodes
        return [node for node in nodes if node.op == "call_function" and not is_item(node)]

    @cached_property
    def _translated(self) -> tuple[SDFG, Sequence[Source]]:
        """The SDFG, and the sources of its arguments among the user's inputs."""
        path, graph = self._path, self._lowered.graph
        weights = weights_of(self._lowered, self._program)
        inputs, outputs = graph.find_nodes(op="placeholder"), results(graph)
        if not all(isinstance(each, Node) for each in outputs):
            raise CompileError(f"{path}: the program returns something other than tensors")
        nodes = [node for node in graph.nodes if node.op not in ("placeholder", "output")]
        region = Region(nodes, inputs, outputs)
        samples = [*weights, *map(_sample, inputs[len(weights) :])]
        places = {node: Location(str(path), n) for n, node in enumerate(self._operators(), 1)}
        locate = places.get if self._by_layer else location
        translation = Translation(path.stem, region, samples, range(len(weights)), locate)
        sdfg = translation.sdfg()
        if any(kind == "storage" for kind, _ in translation.sources):
            message = f"{path}: the program applies as_strided to an input"
            raise CompileError(message, remedy=_REMEDY)
        return sdfg, [(kind, k - len(weights)) for kind, k in translation.sources]


def _sample(node: Node) -> Any:
    """A value in C order with the sizes that the program was exported with, and no data."""

    def size(value: Any) -> Any:
        if not isinstance(value, torch.SymInt):
            return value
        return 2 if value.node.hint is None else int(value.node.hint)

    traced = example(node)
    if not isinstance(traced, torch.Tensor):
        return size(traced)
    return torch.empty([*map(size, traced.shape)], dtype=traced.dtype, device="meta")


def _plain(value: Any) -> Any:
    """A tensor as an array. One with no data gets floats from 0 to 1, or integers of 0 and 1."""
    if not torch.is_tensor(value):
        return value
    if value.is_meta:
        drawn = torch.rand(value.shape, generator=torch.Generator().manual_seed(0))
        value = (drawn if value.is_floating_point() else drawn < 0.5).to(value.dtype)
    return np.array(as_array(value.float() if value.dtype is torch.bfloat16 else value), order="C")
