"""Where code is built: the processor, its cores, and the user's store of tuned recipes.

A warm start imports this, so it stays light.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

__all__ = ["core_count", "processor", "store_path", "thread_count"]

_FACTS = re.compile(
    r"^(?:vendor_id|cpu family|model|model name|cache size|flags|Features|CPU \w+|isa)\s*:.*", re.M
)


def store_path() -> Path:
    """``DOCC_STORE``, or else ``docc/store.sqlite`` in the XDG data folder."""
    if chosen := os.environ.get("DOCC_STORE"):
        path = Path(os.path.expanduser(chosen)).absolute()  # noqa: PTH111  (this never raises)
        return path / "store.sqlite" if os.path.isdir(path) else path  # noqa: PTH112
    data = Path(os.environ.get("XDG_DATA_HOME", ""))
    if not data.is_absolute():
        data = Path(os.path.expanduser("~/.local/share"))  # noqa: PTH111
    return data.absolute() / "docc" / "store.sqlite"


def thread_count() -> int:
    """How many threads a kernel would start. A recipe is confirmed for one such number."""
    with suppress(ValueError):
        if (count := int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0])) > 0:
            return count
    return core_count()


def core_count() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def processor() -> str:
    """Text that differs between processors for which ``-march=native`` or a schedule differs."""
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as stream:
        return repr(_FACTS.findall(stream.read(8192).partition("\n\n")[0]))
    return os.uname().nodename
