"""``DOCC_VERIFY=1``: the results of a kernel against those of its operators in PyTorch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.node import map_arg

from docc_sdk.compare import Comparison, disagreement
from docc_torch.nodes import attribute, location
from docc_torch.partition import Region

__all__ = ["verify"]

#: The tolerance for a type that NumPy lacks.
_BFLOAT16 = 8e-2


def verify(name: str, region: Region, inputs: Sequence[Any], results: Sequence[Any]) -> None:
    """Raise VerificationError if they differ. A region writes none of its inputs."""
    values = dict(zip(region.inputs, inputs, strict=True))
    with torch.no_grad():
        for node in region.nodes:
            args, kwargs = map_arg((node.args, node.kwargs), values.__getitem__)
            target: Any = node.target
            values[node] = attribute(node) if node.op == "get_attr" else target(*args, **kwargs)
    for node, result in zip(region.outputs, results, strict=True):
        is_rough = getattr(result, "dtype", None) is torch.bfloat16
        rules = Comparison.for_verifying(_BFLOAT16 if is_rough else None)
        if found := rules.values(f"`{node.name}`", _plain(values[node]), _plain(result)):
            raise disagreement(name, "PyTorch", found, location(node))


def _plain(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return (value.float() if value.dtype is torch.bfloat16 else value).numpy(force=True)
