"""The back end of `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition
from torch._guards import TracingContext
from torch.fx import GraphModule

from docc.errors import CompileError
from docc_torch.decompositions import decompositions
from docc_torch.graphs import compile_graph
from docc_torch.nodes import example, name_of
from docc_torch.operators import objection
from docc_torch.options import Options

__all__ = ["backend"]


def backend(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """What ``torch.compile(model, backend="docc", options={...})`` calls for each graph."""
    if mode is not None:
        raise CompileError(f"docc has no mode {mode!r}", remedy="Pass `options` instead.")
    compilers = _Compilers(Options.of(options or {}))
    return aot_autograd(
        inference_compiler=compilers.inference,
        fw_compiler=compilers.forward,
        bw_compiler=compilers.backward,
        partition_fn=compilers.partition,
        decompositions=decompositions(),
    )(module, example_inputs)


class _Compilers:
    """For the graphs that AOTAutograd makes of one graph of Dynamo's."""

    def __init__(self, options: Options) -> None:
        self._options = options
        #: Where the saved activations start among the forward graph's outputs, if they may keep
        #: the layout that suits docc.
        self._saved: int | None = None

    def partition(self, joint: GraphModule, inputs: Any, **settings: Any) -> Any:
        if not any("stride" in name_of(node) or objection(node) for node in joint.graph.nodes):
            self._saved = settings["num_fwd_outputs"]
        return default_partition(joint, inputs, **settings)

    def inference(self, module: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        weights = _weights(module) if self._options.freeze else []
        return _deferred(partial(compile_graph, "inference", module, self._options, weights))

    def forward(self, module: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        return _deferred(partial(compile_graph, "forward", module, self._options, (), self._saved))

    def backward(self, module: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        return _deferred(partial(compile_graph, "backward", module, self._options))


def _weights(module: GraphModule) -> list[int]:
    """The numbers of the inputs that are parameters or buffers, and that are not written."""
    traced, inputs = TracingContext.get().fw_metadata, module.graph.find_nodes(op="placeholder")
    assert traced is not None
    return [
        position
        for position in traced.static_input_indices
        if torch.is_tensor(example(inputs[position]))
        and not traced.input_info[position].mutates_data
    ]


def _deferred(compile: Callable[[], Callable[..., Any]]) -> Callable[..., Any]:
    """Compile at the first call: Dynamo would wrap a refusal in its own error, or suppress it."""
    compiled = cache(compile)

    def run(inputs: list[Any]) -> Any:
        return compiled()(*inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run
