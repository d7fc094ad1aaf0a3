"""How far this process's resident memory rises during a call, whichever allocator it uses."""

import ctypes
import re
from pathlib import Path

__all__ = ["MemoryWatch", "greatest_size"]

_PROCESS = Path("/proc/self")


class MemoryWatch:
    """Watches from when it is made."""

    def __init__(self) -> None:
        # The call could otherwise reuse freed pages that are still resident, and go unseen.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(ctypes.c_size_t(0))
        try:
            (_PROCESS / "clear_refs").write_text("5")  # Resets the high-water mark.
            self._start = _status("VmRSS")
        except OSError:
            self._start = None

    def peak(self) -> int | None:
        """The greatest rise so far in bytes, or None on a system that does not tell."""
        if self._start is None or (mark := _status("VmHWM")) is None:
            return None
        return max(mark - self._start, 0)


def greatest_size() -> int | None:
    """The most bytes that this process has held, or None on a system that does not tell."""
    return _status("VmHWM") if _PROCESS.exists() else None


def _status(field: str) -> int | None:
    text = (_PROCESS / "status").read_text(errors="replace")
    found = re.search(rf"^{field}:\s*(\d+) kB", text, re.MULTILINE)
    return int(found[1]) * 1024 if found else None
