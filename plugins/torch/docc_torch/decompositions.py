"""The operators that are written in terms of others while a graph is traced."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

from docc_torch.formulas import FORMULAS
from docc_torch.operators import OPERATORS

__all__ = ["decompositions"]

aten = torch.ops.aten

#: PyTorch can decompose these too, though it counts them as core ATen or leaves them out of it.
_FURTHER = """
    _addmm_activation _batch_norm_no_update _batch_norm_with_update_functional addmv
    batch_norm_backward dist elu grid_sampler_2d linalg_vector_norm narrow_copy
    native_batch_norm permute_copy tril_indices triu_indices unbind_copy upsample_bicubic2d
    upsample_bilinear2d upsample_trilinear3d view_copy as_strided_copy mish_backward silu_backward
    new_empty_strided
"""


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = {
        **core_aten_decompositions(),
        **get_decompositions([getattr(aten, name) for name in _FURTHER.split()]),
        **FORMULAS,
    }
    return {
        target: function
        for target, function in table.items()
        if str(target).removesuffix(".default") not in OPERATORS
    }
