"""Tensors as NumPy arrays and back, without a copy."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np
import torch

from docc.errors import CompileError

__all__ = ["Array", "Views", "as_array", "as_tensor", "whole_storage"]

Array: TypeAlias = np.ndarray[Any, Any]


def as_array(tensor: torch.Tensor) -> Array:
    """A read-only view that keeps the tensor alive, or if need be a copy. bfloat16 is uint16."""
    tensor = tensor.resolve_conj().resolve_neg()
    if tensor.data_ptr() % tensor.element_size():
        storage: Any = tensor.untyped_storage()
        moved = tensor.new_empty(0).set_(storage.clone())
        tensor = moved.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    return _view(tensor, tensor)


def as_tensor(array: Array, dtype: torch.dtype) -> torch.Tensor:
    tensor = torch.from_numpy(array)
    return tensor.view(dtype) if dtype is torch.bfloat16 else tensor


def whole_storage(tensor: torch.Tensor) -> torch.Tensor:
    """All the memory that a tensor lies in, as a vector."""
    length = tensor.untyped_storage().nbytes() // tensor.element_size()
    return tensor.detach().as_strided([length], [1], 0)


class Views:
    """Remembers the array for each argument, since most are the same weights in every call.

    Its arrays own nothing, so a tensor is freed as usual. One is good while its tensor is alive.
    """

    def __init__(self) -> None:
        self._last: dict[int, tuple[object, Array]] = {}

    def get(self, position: int, tensor: torch.Tensor) -> Array:
        if tensor.is_neg() or tensor.is_conj():
            return as_array(tensor)
        facts = tensor.data_ptr(), tensor.shape, tensor.stride(), tensor.dtype
        last = self._last.get(position)
        if last is None or last[0] != facts:
            if tensor.data_ptr() % tensor.element_size():
                if isinstance(tensor, torch.nn.Parameter):
                    _move(tensor.untyped_storage())
                return as_array(tensor)
            last = self._last[position] = facts, _view(tensor, None)
        return last[1]


def _move(storage: Any) -> None:
    """Give a storage, and so all tensors that share it, new memory with the same contents.

    Weights that are mapped from a file may lie at any address, but C needs elements aligned.
    """
    old = storage.clone()
    storage._swap_data_ptr_(old)
    storage._docc_old_memory = old  # A NumPy array may still point there.


def _view(tensor: torch.Tensor, owner: object) -> Array:
    # Tensor.numpy would forbid the user ever to resize the tensor again.
    if not tensor.is_cpu:
        raise CompileError(f"docc takes tensors on the CPU, but one is on {tensor.device}")
    name = str(tensor.dtype).removeprefix("torch.")
    dtype = np.dtype("uint16" if tensor.dtype is torch.bfloat16 else name)
    if not tensor.numel():
        return np.empty(tensor.shape, dtype)
    if not tensor.data_ptr():
        raise CompileError("a tensor has elements, but no memory for them")
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), True),
        "shape": tuple(tensor.shape),
        "strides": tuple(step * dtype.itemsize for step in tensor.stride()),
        "typestr": dtype.str,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
