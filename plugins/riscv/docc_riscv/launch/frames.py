"""One call's memory: its arguments on their way to a child, and its effects on their way back."""

from __future__ import annotations

import operator
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from docc_riscv.launch.child import Child
from docc_sdk.native import process
from docc_sdk.native.calling import array_fields

__all__ = ["OUT_OF_MEMORY", "Frame"]

#: What an entry gives if it has no room even for the record of a failure.
OUT_OF_MEMORY = 1

_ALIGNMENT = 64
#: As in c/entry.c, where an array's description starts with room for the C side.
_ROOM = [0] * 16
_ALIGNED, _WRITABLE = 0x100, 0x400

_ffi = process.ffi
_malloc = _ffi.load_library(None).load_function(
    process.function_type("uint64_t", ["uint64_t"]), "malloc"
)


@dataclass
class _Span:
    """Bytes of this process that hold one or more arrays, and where the child has them."""

    low: int
    high: int
    is_written: bool
    there: int = 0


def _memory(address: int, size: int) -> np.ndarray[Any, Any]:
    return np.frombuffer(_ffi.buffer(_ffi.cast(process.BYTES, address), size), np.uint8)


def _is_array(value: Any) -> bool:
    return type(value) in (np.ndarray, np.memmap) and value.dtype.isnative and value.dtype.num < 24


def _word(kind: str, value: Any) -> int:
    """OverflowError if an integer does not fit."""
    if kind == "double":
        return int(np.float64(value).view(np.int64))
    limits = np.iinfo(kind.removesuffix("_t"))
    number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    if not limits.min <= number <= limits.max:
        raise OverflowError
    return number - (number >> 63 << 64 if number > 0 else 0)


class Frame:
    """Takes what ``docc_enter`` takes after its first parameter, with arrays as they are.

    Arrays that overlap travel as one span, so they overlap in the same way in the child.
    """

    def __init__(
        self, manifest: Mapping[str, Any], passed: Sequence[Any], constants: int, *, checks: bool
    ) -> None:
        self._manifest, self._checks = manifest, checks
        kinds = manifest["passed"]
        self._record = _ffi.buffer(passed[-1]) if manifest["sites"] else bytearray()
        pairs = list(zip(kinds, passed, strict=False))
        self._words = [0 if kind == "uintptr_t" else _word(kind, value) for kind, value in pairs]
        numbers = (n for n, (_, kind, _) in enumerate(manifest["arguments"]) if kind == "array")
        places = (place for place, kind in enumerate(kinds) if kind == "uintptr_t")
        #: By the number of the argument: its place among the words, and its value.
        self._arrays = {n: (at, passed[at]) for n, at in zip(numbers, places, strict=True)}
        self._first_constant = len(manifest["arguments"]) - constants
        self._spans: list[_Span] = []
        self._homes: dict[int, _Span] = {}
        bounds = {
            number: byte_bounds(value) if value.size else (value.ctypes.data,) * 2
            for number, (_, value) in self._arrays.items()
            if number < self._first_constant and _is_array(value)
        }
        for number, (low, high) in sorted(bounds.items(), key=lambda item: item[1]):
            if not self._spans or low >= self._spans[-1].high:
                self._spans.append(_Span(low, high, False))
            span = self._homes[number] = self._spans[-1]
            span.high = max(span.high, high)
            span.is_written |= manifest["written"][number]

    def run(self, child: Child, entry: int, constants_shift: int) -> int:
        """What ``docc_enter`` gives, with all that it points to brought into this process."""
        #: How far the child's copy of each array lies from the array.
        self._shifts = dict.fromkeys(self._arrays, constants_shift)
        size = len(self._header(0)) + len(self._record)
        for span in self._spans:
            span.there = size + (span.low - size) % _ALIGNMENT
            size = span.there + span.high - span.low
        base = child.allocate(size)
        if not base:
            return OUT_OF_MEMORY
        for span in self._spans:
            span.there += base
        self._shifts.update((n, span.there - span.low) for n, span in self._homes.items())
        child.write(base, header := self._header(base))
        sent = []
        for span in () if self._checks else self._spans:
            data = _memory(span.low, span.high - span.low)
            child.write(span.there, data := data.copy() if span.is_written else data)
            sent += [(span, data)] * span.is_written
        outcome = child.call(entry, base)
        if outcome >= 0 and not self._checks:
            for span, before in sent:
                child.read(span.there, after := np.empty_like(before))
                # Other threads may have written between the elements, or to some of them.
                np.copyto(_memory(span.low, len(after)), after, where=after != before)
            if outcome > OUT_OF_MEMORY:
                size = 8 * (1 + self._manifest["guard_values"])
                outcome = _fetch(child, outcome, size) or OUT_OF_MEMORY
            elif not outcome and len(self._record):
                child.read(base + len(header), self._record)
                outcome = self._fetch_results(child)
        child.free(base)
        return outcome

    def _header(self, base: int) -> bytes:
        """The words for the entry, and then the arrays that they point to. The record follows."""
        words = [int(self._checks), *self._words, 0]
        last = len(words) - 1
        for number, (place, value) in self._arrays.items():
            words[1 + place] = base + 8 * len(words)
            if not _is_array(value):
                words += [*_ROOM, 0, 0, 0, 0, 0, 0]
                continue
            flags = _ALIGNED * value.flags.aligned | _WRITABLE * value.flags.writeable
            data, dtype = value.ctypes.data + self._shifts[number], value.dtype
            words += [*_ROOM, 1, data, value.ndim, ord(dtype.kind), dtype.itemsize, flags]
            words += [*value.shape, *value.strides]
        words[last] = base + 8 * len(words)
        return struct.pack(f"<{len(words)}q", *words)

    def _fetch_results(self, child: Child) -> int:
        record, blocks = self._record, dict[int, int]()
        (site,) = struct.unpack_from("<q", record)
        for at in array_fields(self._manifest["sites"][site]["results"]) if site >= 0 else ():
            data, block, size, argument = struct.unpack_from("<4q", record, at)
            if block:
                if block not in blocks:
                    blocks[block] = _fetch(child, block, size)
                struct.pack_into("<2q", record, at, data - block + blocks[block], blocks[block])
            elif argument >= 0:
                struct.pack_into("<q", record, at, data - self._shifts[argument])
        if all(blocks.values()):
            return 0
        for each in blocks.values():
            process.free(_ffi.cast(process.BYTES, each))
        return OUT_OF_MEMORY


def _fetch(child: Child, address: int, size: int) -> int:
    """Move a block from the child's heap to this process's. 0 if there is no room."""
    here: int = _malloc(size)
    try:
        if here:
            child.read(address, _memory(here, size))
        child.free(address)
    except BaseException:
        process.free(_ffi.cast(process.BYTES, here))
        raise
    return here
