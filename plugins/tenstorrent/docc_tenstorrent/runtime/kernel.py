"""Loading built programs, and serving what their C code asks of the device."""

from __future__ import annotations

import ctypes
import threading
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from ctypes import POINTER, c_char, c_float, c_int64, c_void_p
from pathlib import Path
from typing import Any

from docc.errors import DeviceError
from docc_sdk.offload import OffloadKernel
from docc_sdk.offload.memory import DEVICE_FAILED, DEVICE_FULL
from docc_tenstorrent.runtime.descriptions import restored
from docc_tenstorrent.runtime.device import device
from docc_tenstorrent.runtime.process import require_card
from docc_tenstorrent.runtime.records import recording

#: The file with the TT-Lang of a program.
SOURCE = "kernels.py"
_OPEN, _ALLOCATE, _FREE, _UPLOAD, _DOWNLOAD, _LAUNCH = range(6)
#: The time that a Wormhole's DRAM, at its nominal 288 GB/s, takes for a float32 tile.
_TILE_SECONDS = 4096 / 288e9


class HostWarning(RuntimeWarning):
    """Some loops of a program run on the host, since the device cannot take them."""


class PrecisionWarning(RuntimeWarning):
    """A card computes float32 less exactly than NumPy and the simulator do."""


class _Message(ctypes.Structure):
    """``docc_message`` of c/device.c."""

    _fields_ = (
        ("task", c_int64),
        ("words", POINTER(c_int64)),
        ("numbers", POINTER(c_float)),
        ("code", c_int64),
        ("message", c_char * 400),
    )


#: Its attribute `error` is what has ended the thread's last request.
_failure = threading.local()


class _Server:
    def __init__(self, library: str, manifest: Mapping[str, Any], source: str) -> None:
        self._is_card = manifest["device"][0] == "tenstorrent"
        self._device = device("card" if self._is_card else "simulator")
        self._kernels, self._source = list(map(restored, manifest["kernels"])), source
        self._entry = ctypes.CFUNCTYPE(None, POINTER(_Message))(self._serve)
        pointer = c_void_p.in_dll(ctypes.CDLL(library), "docc_server")
        pointer.value = ctypes.cast(self._entry, c_void_p).value

    def _serve(self, pointer: Any) -> None:
        message = pointer.contents
        try:
            # The collector frees at any time.
            with nullcontext() if message.task in (_OPEN, _FREE) else self._device.lock:
                self._do(message.task, message.words, message.numbers)
            message.code = 0
        except BaseException as error:
            _failure.error = error
            message.code = DEVICE_FULL if isinstance(error, MemoryError) else DEVICE_FAILED
            message.message = (str(error) or type(error).__name__).encode()[:399]

    def _do(self, task: int, words: Any, numbers: Any) -> None:
        memory = self._device.memory
        if task == _OPEN and self._is_card:
            require_card()
        elif task == _ALLOCATE:
            words[0] = memory.allocate(words[1])
        elif task == _FREE:
            memory.free(words[0])
        elif task in (_UPLOAD, _DOWNLOAD):
            data = memory.bytes_at(words[0], words[2], writes=task == _UPLOAD)
            ends = (data.ctypes.data, words[1]) if task == _UPLOAD else (words[1], data.ctypes.data)
            ctypes.memmove(ends[0], ends[1], data.size)
        elif task == _LAUNCH:
            kernel = self._kernels[words[0]]
            given = words[: kernel.words], numbers[: kernel.numbers]
            self._device.launch(self._source, kernel, *given)


#: A library stays loaded, and so must what it calls.
_servers: dict[str, _Server] = {}


class TileKernel(OffloadKernel):
    def __init__(self, key: str, folder: Path) -> None:
        super().__init__(key, folder)
        if self.binary not in _servers:
            _servers[self.binary] = _Server(self.binary, self._manifest, self.source)
        if notes := self._manifest["on_host"]:
            more = f" (and {len(notes) - 1} more: see `docc explain`)" * (len(notes) > 1)
            warnings.warn(notes[0] + more, HostWarning, stacklevel=1)
        if self._manifest["kernels"] and self.memory.target == "tenstorrent":
            message = (
                f"`{self._manifest['name']}`: a card's matrix unit rounds float32 to 10 bits of "
                "fraction, and does not keep NaN and infinity"
            )
            warnings.warn(message, PrecisionWarning, stacklevel=1)

    @property
    def files(self) -> Mapping[str, str]:
        return {SOURCE: self._files[SOURCE], **self._files}

    @property
    def ticket(self) -> Mapping[str, str]:
        return {**super().ticket, "loader": f"{__name__}:reopen", "target": self.memory.target}

    def error(self, code: int, values: Sequence[int]) -> BaseException:
        raised: BaseException | None = vars(_failure).pop("error", None)
        # A DeviceError may say more than the message of the C code can hold.
        is_better = isinstance(raised, DeviceError) or not isinstance(raised, Exception)
        if raised and is_better and code == DEVICE_FAILED:
            return raised
        return super().error(code, values)


class SimulatedKernel(TileKernel):
    def _attempt(self, *args: Any) -> Any:
        with recording() as record:
            result = super()._attempt(*args)
        tiles = sum(run.counted.cost for run in record.runs if run.counted)
        self.cost = max(tiles, 1) * _TILE_SECONDS
        return result


KERNELS = {"tenstorrent": TileKernel, "tenstorrent-sim": SimulatedKernel}


def reopen(ticket: Mapping[str, str]) -> TileKernel | None:
    return KERNELS[ticket["target"]].cached(ticket["key"])
