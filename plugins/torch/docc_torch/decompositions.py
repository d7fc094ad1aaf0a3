"""The operators that are written in terms of others while a graph is traced."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from docc_torch.operators import OPERATORS

__all__ = ["decompositions"]

aten = torch.ops.aten

#: PyTorch can decompose these too, though it counts them as core ATen or leaves them out of it.
_FURTHER = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional addmv
    batch_norm_backward dist elu grid_sampler_2d lcm linalg_vector_norm narrow_copy
    native_batch_norm permute_copy tril_indices triu_indices unbind_copy upsample_bicubic2d
    upsample_bilinear2d upsample_trilinear3d view_copy as_strided_copy mish_backward silu_backward
    new_empty_strided
"""


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = {
        **core_aten_decompositions(),
        **get_decompositions([getattr(aten, name) for name in _FURTHER.split()]),
        aten._scaled_dot_product_flash_attention_for_cpu_backward.default: _attention_backward,
    }
    return {
        target: function
        for target, function in table.items()
        if str(target).removesuffix(".default") not in OPERATORS
    }


def _attention_backward(
    gradient: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    result: torch.Tensor,
    logsumexp: torch.Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: torch.Tensor | None = None,
    scale: float | None = None,
) -> tuple[torch.Tensor, ...]:
    """The weights are computed again, so the forward graph keeps neither them nor `logsumexp`."""
    dtype, heads = query.dtype, key.shape[1]
    wide = torch.promote_types(dtype, torch.float32)
    factor = 1 / math.sqrt(query.shape[-1]) if scale is None else scale

    def grouped(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(wide).unflatten(1, (heads, -1))

    gradient, query, key, value, result = map(grouped, (gradient, query, key, value, result))
    scores = (query @ key.mT).flatten(1, 2) * factor
    if attn_mask is not None:
        scores = scores + attn_mask
    if is_causal:
        rows, columns = (torch.arange(n, device=scores.device) for n in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    weights = grouped(aten._safe_softmax(scores, -1))
    slopes = weights * (gradient @ value.mT - (gradient * result).sum(-1, keepdim=True)) * factor
    of_query = (slopes @ key).flatten(1, 2)
    of_key, of_value = (slopes.mT @ query).sum(2), (weights.mT @ gradient).sum(2)
    return of_query.to(dtype), of_key.to(dtype), of_value.to(dtype)
