"""The constants of a kernel, in one file. A warm start imports this, so it stays light."""

from __future__ import annotations

import math
import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from docc_sdk.native.cache import BULK, Cache, digest
from docc_sdk.native.contents import release_pages

if TYPE_CHECKING:
    from docc.ir import SDFG

__all__ = ["Layout", "arrays", "layout", "mapped", "store", "write"]

#: For each constant, in the order of the arguments: NumPy's dtype, the shape, and the first byte.
Layout: TypeAlias = Sequence[tuple[str, tuple[int, ...], int]]

_ALIGNMENT = 64
_FILE = f"constants{BULK}"


def layout(sdfg: SDFG) -> Layout:
    places, start = [], 0
    for name in sdfg.arguments[len(sdfg.parameters) :]:
        array = sdfg.containers[name]
        dtype = "uint16" if array.dtype.value == "bfloat16" else array.dtype.value
        places.append((dtype, tuple(extent.constant for extent in array.shape), start))
        start += -(-array.size.constant * array.dtype.itemsize // _ALIGNMENT) * _ALIGNMENT
    return places


def write(sdfg: SDFG, path: Path) -> None:
    """Write the constants of an SDFG at the places that `layout` gives."""
    names = sdfg.arguments[len(sdfg.parameters) :]
    with path.open("wb") as file:
        for name, (_, _, start) in zip(names, layout(sdfg), strict=True):
            file.write(bytes(start - file.tell()))
            file.write(sdfg.constants[name].read())
            release_pages()
        file.write(bytes(_ALIGNMENT))  # An empty file could not be mapped.


def store(sdfg: SDFG) -> str:
    """Put the constants into an entry of the cache, which kernels may share, and give its key."""
    keys = []
    for name in sdfg.arguments[len(sdfg.parameters) :]:
        keys.append(sdfg.constants[name].key)
        release_pages()
    key = digest("constants", repr(layout(sdfg)), *keys)
    if not Cache().lookup(key):
        Cache().store(key, lambda folder: write(sdfg, folder / _FILE))
    return key


def mapped(key: str) -> np.ndarray[Any, Any]:
    """The bytes of an entry; OSError if it has left the cache."""
    folder = Cache().lookup(key)
    if folder is None:
        raise FileNotFoundError("its constants have left the cache; DOCC_CACHE_SIZE may be too low")
    with (folder / _FILE).open("rb") as file:
        return np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)


def arrays(data: np.ndarray[Any, Any], places: Layout) -> tuple[np.ndarray[Any, Any], ...]:
    return tuple(
        data[start : start + math.prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)
        for dtype, shape, start in places
    )
