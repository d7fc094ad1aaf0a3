"""A graph of ATen operators as a function."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from torch.fx import GraphModule, Node

from docc_torch.kernels import CompiledRegion
from docc_torch.options import Options
from docc_torch.partition import Partition, Region, refuse_or_warn
from docc_torch.rewrites import simplify

__all__ = ["compile_graph"]


def compile_graph(
    name: str,
    module: GraphModule,
    options: Options,
    weights: Collection[int] = (),
    saved: int | None = None,
) -> Callable[..., Any]:
    """A function of the graph's inputs, for a graph that writes none of them.

    With the option `freeze`, the inputs numbered in `weights` become constants. The outputs from
    number `saved` on may have any layout.
    """
    graph = module.graph
    simplify(graph)
    inputs: list[Node] = graph.find_nodes(op="placeholder")
    frozen = {inputs[position] for position in weights if options.freeze}

    def compile_region(region: Region) -> CompiledRegion:
        return CompiledRegion(name, region, options, frozen)

    return Partition(module, refuse_or_warn(graph, options.fallback), saved).function(
        compile_region
    )
