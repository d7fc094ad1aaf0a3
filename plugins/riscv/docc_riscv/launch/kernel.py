"""Kernels for RISC-V, loaded into this process or else called through the launcher."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from docc_riscv.launch.child import Child, borrowed
from docc_riscv.launch.frames import OUT_OF_MEMORY, Frame
from docc_riscv.settings import launcher
from docc_sdk.native import process
from docc_sdk.native.loader import NativeKernel

__all__ = ["RiscvKernel", "reopen"]


class RiscvKernel(NativeKernel):
    def entry(self, manifest: Mapping[str, Any]) -> Callable[..., int]:
        self._launched = _Launched(self._key, Path(self.binary).read_bytes(), manifest)
        if not launcher():
            return super().entry(manifest)
        self.identify = lambda array: array
        return self._launched

    def hold(self, data: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        self._launched.constants = data
        return data

    @property
    def ticket(self) -> Mapping[str, str]:
        return {**super().ticket, "loader": f"{__name__}:reopen"}


def reopen(ticket: Mapping[str, str]) -> RiscvKernel | None:
    return RiscvKernel.cached(ticket["key"])


class _Launched:
    """Stands in for a library's ``docc_enter``. A child gets the library and constants once."""

    def __init__(self, key: str, library: bytes, manifest: Mapping[str, Any]) -> None:
        self._key, self._library, self._manifest = key, library, manifest
        self._count = len(manifest["constants"][1]) if "constants" in manifest else 0
        self.constants: np.ndarray[Any, Any] | None = None

    def __call__(self, host: Any, *passed: Any) -> int:
        frame = Frame(self._manifest, passed, self._count, checks=host is process.CHECKING)
        with borrowed(launcher(), self._manifest["server"]) as child:
            for gone in [each for each in child.constants if each() is None]:
                child.free(child.constants.pop(gone))
            if self._key not in child.entries:
                if not (address := _sent(child, self._library)):
                    return OUT_OF_MEMORY
                child.entries[self._key] = child.load(address, len(self._library))
                child.free(address)
            shift = 0
            if self.constants is not None:
                if (own := weakref.ref(self)) not in child.constants:
                    if not (address := _sent(child, self.constants)):
                        return OUT_OF_MEMORY
                    child.constants[own] = address
                shift = child.constants[own] - self.constants.ctypes.data
            return frame.run(child, child.entries[self._key], shift)


def _sent(child: Child, data: Any) -> int:
    if address := child.allocate(len(data)):
        child.write(address, data)
    return address
