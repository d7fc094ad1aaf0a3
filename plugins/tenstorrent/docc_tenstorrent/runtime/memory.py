"""Flat buffers, as the host's code sees the device's memory, over the chip's tiled tensors.

Kernels can reach only tiled tensors. One is made from a buffer when a kernel first needs that view
of it, and is kept until the buffer changes. A result stays tiled until its elements are asked for,
by a download or by a kernel that needs another view. Those changes of layout go through the host.
"""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from docc.errors import DeviceError
from docc_tenstorrent import chip
from docc_tenstorrent.runtime import records
from docc_tenstorrent.runtime.descriptions import Steps
from docc_tenstorrent.runtime.process import Mode, Worker

Array = np.ndarray[Any, Any]

#: An address is the number of a buffer, and then so many bits for the place in it.
_PLACE_BITS = 35
#: How many views of one buffer stay tiled. A model's weights are all in one.
_VIEWS = 4096


class Layout(NamedTuple):
    """A view of a buffer as a stack of matrices. The offset is in bytes."""

    offset: int
    dtype: str
    matrices: Steps
    rows: Steps
    columns: Steps

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(math.prod(extent for extent, _ in each) for each in self[2:])

    @property
    def padded(self) -> tuple[int, int]:
        """The shape of the tensor."""
        matrices, rows, columns = self.shape
        return matrices * _whole(rows), _whole(columns)

    def view(self, data: Array) -> Array:
        size, steps = chip.ITEMSIZES[self.dtype], self.matrices + self.rows + self.columns
        shape, strides = [n for n, _ in steps], [stride * size for _, stride in steps]
        return np.ndarray(shape, f"u{size}", data, self.offset, strides)


def _whole(count: int) -> int:
    return -(-count // chip.TILE) * chip.TILE


def merged(steps: Steps) -> Steps:
    """The fewest axes that reach the same elements in the same order."""
    result: list[tuple[int, int]] = []
    for extent, stride in steps:
        if result and result[-1][1] == extent * stride:
            result[-1] = result[-1][0] * extent, stride
        elif extent != 1:
            result.append((extent, stride))
    return tuple(result)


class Tensor(NamedTuple):
    key: int
    dtype: str
    shape: tuple[int, int]


class _Buffer:
    def __init__(self, size: int) -> None:
        self.data = np.empty(size, np.uint8)
        self.tensors: dict[Layout, Tensor] = {}
        #: The view whose tensor is newer than `data`.
        self.newer: Layout | None = None


class Memory:
    """Only `free` may be called while another method runs."""

    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self._worker: Worker | None = None
        self._buffers: dict[int, _Buffer] = {}
        self._numbers = itertools.count()
        #: The bytes of each tensor that the worker has, and the keys of those that it may drop.
        self._sizes: dict[int, int] = {}
        self._unused: list[int] = []

    @property
    def worker(self) -> Worker:
        if not (self._worker and self._worker.is_alive):
            self._sizes.clear()
            self._worker = Worker(self.mode)
        return self._worker

    def allocate(self, size: int) -> int:
        if size > chip.DRAM_BYTES:
            raise MemoryError(f"the card's DRAM has no room for {size} bytes")
        while (number := 1 + next(self._numbers) % (1 << 27)) in self._buffers:
            pass
        self._buffers[number] = _Buffer(size)
        return number << _PLACE_BITS

    def free(self, address: int) -> None:
        if buffer := self._buffers.pop(address >> _PLACE_BITS, None):
            self._forget(buffer)

    def bytes_at(self, address: int, size: int, *, writes: bool) -> Array:
        buffer, offset = self._find(address)
        self._untile(buffer)
        if writes:
            self._forget(buffer)
        return buffer.data[offset : offset + size]

    def operand(self, address: int, layout: Layout) -> Tensor:
        buffer, offset = self._find(address)
        layout = layout._replace(offset=offset)
        known = buffer.tensors.get(layout)
        if self.worker and known and known.key in self._sizes:
            return known
        self._untile(buffer)
        if len(buffer.tensors) >= _VIEWS:
            self._forget(buffer)
        self._require_room(layout.dtype, layout.padded)
        _, rows, columns = layout.shape
        widths = (0, 0), (0, _whole(rows) - rows), (0, _whole(columns) - columns)
        values = np.pad(layout.view(buffer.data).reshape(layout.shape), widths, "edge")
        buffer.tensors[layout] = tensor = self.tensor(layout.dtype, layout.padded, values)
        for record in records.OPEN.get():
            record.tilings += 1
        return tensor

    def adopt(self, address: int, layout: Layout, tensor: Tensor) -> None:
        """A kernel has made a tensor that stands for a view from now on."""
        buffer, offset = self._find(address)
        layout = layout._replace(offset=offset)
        if buffer.newer != layout:
            self._untile(buffer)
        self._forget(buffer)
        buffer.tensors[layout], buffer.newer = tensor, layout

    def tensor(self, dtype: str, shape: tuple[int, int], values: Array | None = None) -> Tensor:
        """A tensor that belongs to no buffer."""
        size, key = self._require_room(dtype, shape), next(self._numbers)
        self.worker.tell("put", key, dtype, shape, None if values is None else values.tobytes())
        self._sizes[key] = size
        return Tensor(key, dtype, shape)

    def release(self, tensor: Tensor) -> None:
        self._unused.append(tensor.key)

    def _require_room(self, dtype: str, shape: tuple[int, int]) -> int:
        keys = [self._unused.pop() for _ in range(len(self._unused))]
        if keys := [key for key in keys if self._sizes.pop(key, None)]:
            self.worker.tell("drop", keys)
        size = math.prod(shape) * chip.ITEMSIZES[dtype]
        if size + sum(self._sizes.values()) > chip.DRAM_BYTES:
            raise MemoryError(f"the card's DRAM has no room for {size} more bytes of tiles")
        return size

    def _find(self, address: int) -> tuple[_Buffer, int]:
        number, offset = divmod(address, 1 << _PLACE_BITS)
        return self._buffers[number], offset

    def _forget(self, buffer: _Buffer) -> None:
        self._unused += [tensor.key for tensor in buffer.tensors.values()]
        buffer.tensors.clear()
        buffer.newer = None

    def _untile(self, buffer: _Buffer) -> None:
        if (layout := buffer.newer) is None:
            return
        worker, tensor = self.worker, buffer.tensors[layout]
        if tensor.key not in self._sizes:
            raise DeviceError(
                "an array was lost: the process that held it has ended, or is a parent's"
            )
        (matrices, rows, columns), view = layout.shape, layout.view(buffer.data)
        values = np.frombuffer(worker.ask("get", tensor.key), view.dtype)
        stack = values.reshape(matrices, _whole(rows), _whole(columns))
        view[...] = stack[:, :rows, :columns].reshape(view.shape)
        buffer.newer = None
        for record in records.OPEN.get():
            record.untilings += 1
