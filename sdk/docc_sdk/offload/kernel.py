"""Calling an offloaded program. A warm start imports this, so it stays light."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from docc.errors import ArgumentError
from docc_sdk.native.loader import NativeKernel
from docc_sdk.offload import dlpack
from docc_sdk.offload.arrays import LENT, DeviceArray, StandIn, lending, resident, resident_address
from docc_sdk.offload.counts import collect
from docc_sdk.offload.dlpack import Array
from docc_sdk.offload.memory import DEVICE_FAILED, DEVICE_FULL, Allocation, Memory

__all__ = ["OffloadKernel"]

_ON_DEVICE, _ON_BOTH = 2, 3


class _Place(NamedTuple):
    """Addresses on the host that stand for memory on the device, which `owner` keeps alive."""

    owner: object
    low: int
    high: int
    distance: int


class OffloadKernel(NativeKernel):
    """It takes arrays on its device too. If all array arguments are there, the results are."""

    takes_device_arrays = True

    def __init__(self, key: str, folder: Path) -> None:
        super().__init__(key, folder)
        self.memory = Memory(self.binary, *self._manifest["device"])
        self.attempt = self._attempt
        self._most_results = max((len(s["results"]) for s in self._manifest["sites"]), default=0)

    @property
    def ticket(self) -> Mapping[str, str]:
        return {**super().ticket, "loader": f"{__name__}:reopen"}

    def hold(self, data: Array) -> Array:
        return resident(data)

    def mismatch(self, *args: Any) -> str:
        with lending(args) as others:
            return super().mismatch(*others)

    def error(self, code: int, values: Sequence[int]) -> BaseException:
        if code in (DEVICE_FAILED, DEVICE_FULL):
            return self.memory.error(code)
        return super().error(code, values)

    def _attempt(self, *args: Any) -> Any:
        if any(map(dlpack.is_on_a_device, args)):
            with lending(args) as others:
                return self._attempt(*others)
        args += self._constants
        known, lent, has_host_arrays = LENT.get(), list[StandIn](), False
        loans = (ctypes.c_int64 * (2 * len(args)))()
        for index, value in enumerate(args):
            if stand_in := known.get(id(value)):
                self._require_here(stand_in.value)
                lent.append(stand_in)
                loans[2 * index], loans[2 * index + 1] = stand_in.address, _ON_DEVICE
            elif isinstance(value, np.ndarray):
                address = 0 if value.flags.writeable else resident_address(value, self.memory)
                loans[2 * index], loans[2 * index + 1] = address, _ON_BOTH * bool(address)
                has_host_arrays |= not address
        keeps = bool(lent) and not has_host_arrays
        kept = (ctypes.c_int64 * (3 * self._most_results + 1))()
        caller = self.memory.caller
        # A signal handler may make a call within a call.
        outer = caller.loans, caller.kept, caller.kept_count
        caller.loans, caller.kept = ctypes.addressof(loans), keeps * ctypes.addressof(kept)
        caller.kept_count = 0
        places = [_Place(each.layout, each.low, each.high, each.distance) for each in lent]
        try:
            result = self._call(*args)
        finally:
            for device, host, size in (kept[3 * n : 3 * n + 3] for n in range(caller.kept_count)):
                owner = Allocation(self.memory, device)
                places.append(_Place(owner, host, host + size, device - host))
            caller.loans, caller.kept, caller.kept_count = outer
            collect(caller)
        return _mapped(result, partial(self._moved, places, keeps), {}) if lent else result

    def _moved(self, places: Sequence[_Place], keeps: bool, array: Array) -> Any:
        """The array on the device that a result stands for, or else the result."""
        if stand_in := LENT.get().get(id(array)):
            return stand_in.value
        address, is_writable = array.ctypes.data, array.flags.writeable
        for owner, low, high, distance in places:
            if low <= address < high or (keeps and not array.size):
                layout = dlpack.layout_at(address + distance, array, owner, is_writable=is_writable)
                return DeviceArray(layout, self.memory)
        return array

    def _require_here(self, value: Any) -> None:
        kind, number = value.__dlpack_device__()
        other = value.target if isinstance(value, DeviceArray) else self.memory.target
        if (kind, number, other) != (self.memory.dlpack_device, 0, self.memory.target):
            where = f"DLPack device ({int(kind)}, {number})"
            raise ArgumentError(
                f"the target {self.memory.target!r} cannot reach an array on "
                f"{repr(other) if isinstance(value, DeviceArray) else where}"
            )


def reopen(ticket: Mapping[str, str]) -> OffloadKernel | None:
    return OffloadKernel.cached(ticket["key"])


def _mapped(value: Any, change: Callable[[Array], Any], done: dict[int, Any]) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(_mapped(item, change, done) for item in value)
    if isinstance(value, dict):
        return {key: _mapped(item, change, done) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return done.setdefault(id(value), change(value))
    return value
