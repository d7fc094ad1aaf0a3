"""Where kernels run. A warm start imports this, so it stays light."""

from __future__ import annotations

import os
import re
from pathlib import Path

from docc.errors import DeviceError
from docc_sdk.native.programs import words

__all__ = ["launcher"]

_VECTOR_LENGTHS = ("128", "256", "512", "1024")
_DEBIAN_LIBRARIES = "/usr/riscv64-linux-gnu"


def launcher() -> tuple[str, ...]:
    """The command that runs the RISC-V program named after it. Empty if this process can."""
    if chosen := words("DOCC_RISCV_LAUNCHER"):
        return tuple(chosen)
    if os.uname().machine == "riscv64" and _has_vectors():
        return ()
    length = os.environ.get("DOCC_RISCV_VLEN") or "256"
    if length not in _VECTOR_LENGTHS:
        raise DeviceError(
            f"DOCC_RISCV_VLEN is {length!r}", remedy=f"Set it to {' or '.join(_VECTOR_LENGTHS)}."
        )
    libraries = os.environ.get("QEMU_LD_PREFIX", _DEBIAN_LIBRARIES)
    # Lanes that may hold anything are filled with ones, as some processors do.
    processor = f"rv64,v=true,vlen={length},vext_spec=v1.0,rvv_ta_all_1s=true,rvv_ma_all_1s=true"
    return "qemu-riscv64", "-L", libraries, "-cpu", processor


def _has_vectors() -> bool:
    try:
        text = Path("/proc/cpuinfo").read_text(errors="replace")
    except OSError:
        return False
    return bool(re.search(r"^isa\s*:\s*rv64[a-uw]*v", text, re.MULTILINE))
